/* Dotted names for a plan's keys, as --set, `vary` and `limits` use them: "duration",
 * "reads.parallelism", "reads.options.direct", "limits.reads.p99", "steps.values". */
#pragma once

#include "plan/plan.h"

/* The job whose name starts `path`; *rest is what follows its dot, or NULL if nothing does. */
int lp_plan_path_job(const struct lp_node *document, const char *path, size_t *index,
                     const char **rest, struct lp_error *err);
/* The row for a key of the plan or of one of its jobs. */
int lp_plan_path_key(const struct lp_node *document, const char *path, const struct lp_key **out,
                     struct lp_error *err);
/* Whether two paths lead to the same key, however they spell it. */
bool lp_plan_path_same(const struct lp_node *document, const char *a, const char *b);
/* Puts a copy of the value there; a null value removes the key. A job's key that stands in
 * `shard_info` is changed there, and stays per shard. The value is checked only when the document
 * is read. */
int lp_plan_path_set(struct lp_node *document, const char *path, const struct lp_node *value,
                     struct lp_error *err);
