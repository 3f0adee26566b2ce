/* Waiting for what runs inside a server: by its console log where that shows its script, and for
 * the Redis host also by connecting to it.
 *
 * The script writes its progress to `/dev/console`, and also to the first serial port if the
 * console is a screen. Where the log still shows none of it, no server is replaced for being
 * silent. The Redis host is then ready once it takes a connection, and an agent that never
 * registers ends the run. */
#pragma once

#include "providers/openstack/staging.h"

/* 0 once the guest is ready, or once it is clear that its console will not tell. If it failed to
 * boot, -ENOTRECOVERABLE or -ETIMEDOUT. */
int lp_os_guest_await(struct lp_work *work, struct lp_os_host *host, struct lp_error *err);
/* A task, for the Redis host: waits until it takes a connection from this machine. */
int lp_os_redis_reach(struct lp_work *work, void *data, struct lp_error *err);
/* The range in which the cloud is taken to see this machine. */
int lp_os_coordinator_range(const struct lp_os_staging *staging, struct lp_os_range *out,
                            struct lp_error *err);

/* Fails, naming it, if Nova says that the Redis host, or with `servers` an HTTP server, has been
 * deleted, stopped or restarted. A Nova that does not answer soon is no failure. */
int lp_os_hosts_check(struct lp_os_staging *staging, bool servers, struct lp_error *err);
