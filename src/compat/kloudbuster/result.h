/* A load result in KloudBuster's JSON, which docs/kloudbuster.md describes. */
#pragma once

#include "compat/kloudbuster/config.h"
#include "load/load.h"
#include "text/json/json.h"

/* Adds an entry of `kb_result` to the list for each step. `label` may be NULL. */
void lp_kb_result_add_stages(json_t *list, const struct lp_kb_config *config,
                             const struct lp_load *load, const char *label);
/* The whole document, new. Takes `stages`, which that has filled. */
json_t *lp_kb_result_json(const struct lp_kb_config *config, const struct lp_result *result,
                          json_t *stages);
