/* The calls that stage a cloud, one at a time and by name: the built-in operations of `grow`.
 *
 *     - {name: router, openstack: router_create, with: {project: "{project}"}, save: router}
 *
 * Whatever a session makes carries the run id and is journalled first, so `longpole cleanup`
 * removes it; and an operation changes or deletes only what its own session made. */
#pragma once

#include <stdint.h>

#include "base/node.h"
#include "base/progress.h"
#include "providers/operation.h"
#include "result/staging.h"

struct lp_openstack_session;

/* Checks the name, a scalar, and the keys of `arguments`, a map of scalars or NULL. Asks no cloud.
 * Messages begin with the place of the node at fault. */
int lp_openstack_operation_check(const struct lp_node *name, const struct lp_node *arguments,
                                 struct lp_error *err);

/* Logs in to a cloud of clouds.yaml or an openrc file; NULL is OS_CLOUD or the OS_* variables.
 * -EINVAL is bad input; any other error is the cloud's. */
int lp_openstack_session_open(const char *cloud, const char *run_id,
                              struct lp_openstack_session **out, struct lp_error *err);
/* Adds the cloud and its region to a result. */
void lp_openstack_session_describe(const struct lp_openstack_session *session,
                                   struct lp_staging *staging);
/* Runs a checked operation, whose arguments are filled in, to its end. Ctrl-C ends it with -EINTR,
 * unless it is `undoing`. `out` is filled in after a failure too: a server that did not boot has an
 * id, and is there to be deleted. */
int lp_openstack_session_run(struct lp_openstack_session *session, const char *name,
                             const struct lp_node *arguments, bool undoing,
                             struct lp_operation_outcome *out, struct lp_error *err);
/* Removes whatever the session made that is still there, also after Ctrl-C, and frees it. On
 * failure the journal stays, for `longpole cleanup`. `session` and `progress` may be NULL. */
int lp_openstack_session_close(struct lp_openstack_session *session, struct lp_progress *progress,
                               struct lp_error *err);
