/* What the readers of task files share. */
#pragma once

#include "tasks/readers/ci_jobs.h"
#include "tasks/readers/file.h"
#include "tasks/readers/ninja.h"

struct lp_task_reading {
    const struct lp_task_file_options *options;
    struct lp_task_set *set;
    struct lp_error *err;
    /* Jobs wait here until every page has been read, since only then are their edges known. */
    struct lp_ci_jobs github, gitlab, buildkite;
    struct lp_ninja ninja;
    /* Taskcluster's groups: all, those with a page that another follows, and those with a last. */
    struct lp_interner groups, continued, ended;
};

/* These add the jobs that waited. */
int lp_github_finish(struct lp_task_reading *reading);
void lp_gitlab_finish(struct lp_task_reading *reading);
void lp_buildkite_finish(struct lp_task_reading *reading);
void lp_taskcluster_finish(struct lp_task_reading *reading);

extern const struct lp_file_format lp_evergreen_format, lp_task_table_format;
