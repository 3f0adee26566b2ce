/* What the readers of task files share. */
#pragma once

#include "tasks/readers/ci_jobs.h"
#include "tasks/readers/file.h"

struct lp_task_reading {
    const struct lp_task_file_options *options;
    struct lp_task_set *set;
    struct lp_error *err;
    /* Jobs wait here until every page has been read, since only then are their edges known. */
    struct lp_ci_jobs github, gitlab;
};

/* These add the jobs that waited. */
int lp_github_finish(struct lp_task_reading *reading);
void lp_gitlab_finish(struct lp_task_reading *reading);
