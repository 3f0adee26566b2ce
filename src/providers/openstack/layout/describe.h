#pragma once

#include "providers/openstack/layout/layout.h"

/* Writes what a layout is, in a few lines, for a dry run. */
void lp_os_layout_describe(const struct lp_os_layout *layout, FILE *out);
