/* Finds what someone else has put in or on a run's resource, and would lose if that were deleted.
 *
 * - A network takes its subnets with it.
 * - A router takes its routes, and an interface may be that of someone else's subnet.
 * - A security group takes its rules, and the rules of other groups that admit it.
 * - A server takes the volumes that were attached with `delete_on_termination`.
 * - A project takes nothing, but leaves what it held with no owner.
 *
 * The cloud itself refuses to delete a network or a group that a port uses, a router with an
 * interface, and a volume with a snapshot. */
#pragma once

#include "providers/openstack/resources.h"

/* Whether deleting one of the kind can harm anything else. */
bool lp_os_foreign_is_possible(enum lp_os_kind kind);
/* -ENOTEMPTY, naming the first few, if there are any. A project is searched in this one region. */
int lp_os_foreign_check(const struct lp_tracker *tracker, struct lp_os_cloud *cloud,
                        enum lp_os_kind kind, const json_t *object, struct lp_error *err);
