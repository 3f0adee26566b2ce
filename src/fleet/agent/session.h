/* An agent's part in one run: it checks and prepares, then runs each step that it is needed for. */
#pragma once

#include "fleet/agent/transport.h"

/* Returns once the run is over for this agent and its files are removed. Gives -EAGAIN if it was
 * never given a part, and another error if it refused the plan, failed or was orphaned. */
int lp_agent_session_run(const struct lp_agent *agent, struct lp_redis *redis,
                         const struct lp_invitation *invitation, struct lp_error *err);
