/* A plan file, ours or another tool's, as the document that plan/plan.h reads. */
#pragma once

#include "base/node.h"
#include "result/result.h"

/* Translates what depends on keys that the command line can still change, such as the number of
 * shards. Called once, when those edits are done; `usable_cpus` is the default for `shards`. */
typedef int lp_plan_resolve(struct lp_node *document, uint32_t usable_cpus,
                            struct lp_warnings *warnings, struct lp_error *err);

struct lp_plan_file {
    struct lp_node *document;
    struct lp_warnings warnings; /* What the file has that means nothing here. */
    lp_plan_resolve *resolve;    /* NULL if the format needs none. */
};

/* The content tells the format. Call lp_plan_file_done() on the zeroed file in any case. */
int lp_plan_file_read(const char *path, struct lp_plan_file *file, struct lp_error *err);
void lp_plan_file_done(struct lp_plan_file *file);
