/* Asks a cluster whether it would take a layout, and makes nothing: the user's rights; admission,
 * by a dry run of each kind of object; and the quotas, against the pods as admission would leave
 * them. */
#pragma once

#include "providers/kubernetes/layout.h"

/* -EINVAL, with the cluster's own words, if it would not. Notes in the layout the limits that a
 * quota demands. If `description` is not NULL, writes to it what would be made. */
int lp_kube_preflight(struct lp_kube_layout *layout, bool forwards_port, FILE *description,
                      struct lp_warnings *warnings, struct lp_error *err);
