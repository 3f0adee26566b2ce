/* What a layout needs of each project, against what the project may have. */
#pragma once

#include "providers/openstack/layout.h"

/* Compares the needs with the quotas of each project that exists, and with the external network's
 * free addresses where the user may see those. -EINVAL, naming each shortfall, if they do not fit.
 * If `description` is not NULL, writes the comparison to it either way. */
int lp_os_quotas_check(const struct lp_os_layout *layout, FILE *description, struct lp_error *err);
/* Gives a project that was made for the side the quotas that it needs. */
int lp_os_quotas_set(struct lp_work *work, const struct lp_os_layout *layout,
                     const struct lp_os_side *side, uint32_t project, const char *project_id,
                     struct lp_error *err);
