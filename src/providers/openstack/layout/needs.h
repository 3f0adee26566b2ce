/* How much of each quota a project needs for its part of a layout. */
#pragma once

#include "providers/openstack/layout/layout.h"

enum lp_os_quota {
    LP_OS_QUOTA_SERVERS,
    LP_OS_QUOTA_VCPUS,
    LP_OS_QUOTA_RAM,
    LP_OS_QUOTA_VOLUMES,
    LP_OS_QUOTA_VOLUME_GIB,
    LP_OS_QUOTA_ROUTERS,
    LP_OS_QUOTA_NETWORKS,
    LP_OS_QUOTA_SUBNETS,
    LP_OS_QUOTA_PORTS,
    LP_OS_QUOTA_FLOATING_IPS,
    LP_OS_QUOTA_GROUPS,
    LP_OS_QUOTA_RULES,
    LP_OS_QUOTA_COUNT,
};

struct lp_os_needs {
    int64_t of[LP_OS_QUOTA_COUNT];
};

/* Adds those of the side's project number `project`. */
void lp_os_needs_add(struct lp_os_needs *needs, const struct lp_os_layout *layout,
                     const struct lp_os_side *side, uint32_t project);
