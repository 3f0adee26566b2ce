/* GitHub's workflow files, for their jobs' `needs`. A recorded job does not say which job of the
 * file it came from; only its display name can tell.
 *
 * Expressions are not evaluated: jobs share a group if they agree in what its expression
 * mentions (branch, run, matrix leg or workflow), and a limit that the times contradict is
 * dropped.
 *
 * Each run uses the workflow file with its `workflow_name`, or else one that matches more than
 * half of its jobs.
 *
 * Jobs are matched to the workflow by name. `${{ ... }}` matches anything, a matrix leg may add
 * ` (a, b)`, and the match with the most literal text wins. A job with no match, or two equal
 * ones, gets inferred edges and a warning. A job that needs a matrix job needs all its legs. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Workflows that call workflows. GitHub allows no more. */
#define LP_WORKFLOW_DEPTH 10

struct lp_workflow_job {
    char *key;
    char *pattern;  /* Its display name for fnmatch(), with "*" for each expression. */
    size_t literal; /* How much of that is not "*". */
    size_t *needs;  /* Among its workflow's jobs. */
    size_t need_count;
    char *uses;         /* The file name of the workflow that it calls, or NULL. */
    char *concurrency;  /* Its group, as it is written, or NULL. */
    char *max_parallel; /* Likewise. */
};

struct lp_workflow {
    char *file;               /* Without its folders. */
    char *name, *concurrency; /* May be NULL. */
    struct lp_workflow_job *jobs;
    size_t job_count;
};

struct lp_workflows {
    struct lp_workflow *items;
    size_t count;
};

/* The job that a name is of, then the job of the workflow that that one calls, and so on. */
struct lp_workflow_match {
    struct lp_workflow_level {
        const struct lp_workflow *workflow;
        size_t job;
        size_t offset; /* Where this level's part of "caller / callee" starts. */
    } levels[LP_WORKFLOW_DEPTH];
    size_t depth; /* 0 if no job fits, or two fit equally well. */
    size_t literal;
};

/* `out` starts zeroed, and is the caller's to release even after an error. */
int lp_workflows_read(const char *const *paths, size_t count, struct lp_workflows *out,
                      struct lp_error *err);
void lp_workflows_done(struct lp_workflows *workflows);

/* The fit with the most literal text wins. Callees are found among `all` by their file names. */
struct lp_workflow_match lp_workflow_match(const struct lp_workflows *all,
                                           const struct lp_workflow *workflow, const char *name);
