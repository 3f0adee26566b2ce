/* KloudBuster's multicast test: its cases, their jobs, and its figures. The first agent sends, and
 * each count of `receivers` is a step that runs every case in turn. */
#pragma once

#include "compat/kloudbuster/config.h"
#include "load/load.h"
#include "text/json/json.h"

/* Lists the cases, from the keys that have been read. */
int lp_kb_multicast_read(struct lp_kb_config *config, struct lp_error *err);
/* Adds the jobs, the steps and the fleet's size to a plan's document. */
void lp_kb_multicast_plan(const struct lp_kb_config *config, struct lp_node *plan,
                          struct lp_warnings *warnings);
/* A step's entry of `kb_result`, new. Each case gets a copy of the fields in `common`. */
json_t *lp_kb_multicast_stage(const struct lp_kb_config *config, const struct lp_step *step,
                              json_t *common);
/* A line for each case of those entries. */
void lp_kb_multicast_write_csv(FILE *out, json_t *stages);
