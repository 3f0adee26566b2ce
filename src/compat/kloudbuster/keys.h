/* Every key of KloudBuster's files, with KloudBuster's defaults. */
#pragma once

#include "compat/kloudbuster/config.h"

/* The first three fill an lp_kb_config, and the last an lp_kb_case. */
extern const struct lp_key lp_kb_scale_keys[], lp_kb_topology_keys[], lp_kb_tenants_keys[];
extern const struct lp_key lp_kb_case_keys[];

/* The default of client.storage_tool_configs, as a new list. */
struct lp_node *lp_kb_default_cases(void);
/* A scale file of the defaults. */
void lp_kb_defaults_write(FILE *out);
