/* Runs two plans in shuffled pairs and judges B against A, pair by pair. What the machine does in
 * the meantime then falls on both alike. */
#pragma once

#include "gate/bands.h"
#include "result/metric_rules.h"
#include "run/run.h"
#include "scale/grow/plan.h"

/* All is borrowed. */
struct lp_arm {
    const char *label;
    const struct lp_node *document;
    const struct lp_run *checked; /* After lp_run_init() of that document; it is not carried out. */
    const struct lp_grow_plan *grow; /* In place of that, where both are grow plans. */
};

struct lp_comparison {
    struct lp_arm arms[2]; /* A and B. */
    uint32_t pairs;
    const struct lp_bands *bands;
    bool strict;
    const char *command;
    struct lp_monitor *monitor; /* May be NULL. */
    const char *save_path;      /* For the result after each pair but the last; may be NULL. */
};

/* Fails if the plans have no job to compare. Two plans of one job each may name it differently. */
int lp_compare_check(const struct lp_comparison *comparison, struct lp_error *err);
/* Fills a zeroed result, which is the caller's to release. Fails only if a plan turns out not to
 * be runnable here, in the first pair; any other trouble is told by the result's status. */
int lp_compare_execute(const struct lp_comparison *comparison, struct lp_progress *progress,
                       struct lp_result *result, struct lp_error *err);