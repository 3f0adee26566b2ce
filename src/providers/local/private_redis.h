/* A redis-server (or valkey-server) on this machine, for one run. */
#pragma once

#include "providers/local/processes.h"

/* Whether there is such a program, and whether it could take the fleet's connections. */
int lp_private_redis_check(const struct lp_stage *stage, struct lp_error *err);
/* Returns once it takes connections, with the machine's `redis`, `agent_url` and `agent_password`
 * filled in. It runs in the machine's folder. A port of 0 is any free one, and is filled in. */
int lp_private_redis_start(struct lp_stage *stage, struct lp_redis_listening *listening,
                           const struct lp_machine_place *place, struct lp_error *err);
