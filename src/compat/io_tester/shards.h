/* An io_tester file is written for one machine and run on another, so it may name shards that a
 * run does not have. */
#pragma once

#include "base/node.h"
#include "result/result.h"

/* How many shards the plan will have. */
int lp_io_tester_count_shards(const struct lp_node *document, uint32_t usable_cpus, uint32_t *out,
                              struct lp_error *err);
/* Drops, with a warning, the shard numbers from `shards` up, and the jobs that this leaves with
 * none. Such a job stays, idle, if another names it. */
int lp_io_tester_fit_shards(struct lp_node *jobs, uint32_t shards, struct lp_warnings *warnings,
                            struct lp_error *err);
