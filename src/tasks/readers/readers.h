/* What the readers of task files share. Each has a sniff and a read; task_file.c lists them. */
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

bool lp_evergreen_sniff(struct lp_slice head);
int lp_evergreen_read(struct lp_task_reading *reading, struct lp_stream *stream);

bool lp_github_sniff(struct lp_slice head);
int lp_github_read(struct lp_task_reading *reading, struct lp_stream *stream);
int lp_github_finish(struct lp_task_reading *reading);

bool lp_gitlab_sniff(struct lp_slice head);
int lp_gitlab_read(struct lp_task_reading *reading, struct lp_stream *stream);
void lp_gitlab_finish(struct lp_task_reading *reading);

bool lp_wfformat_sniff(struct lp_slice head);
int lp_wfformat_read(struct lp_task_reading *reading, struct lp_stream *stream);

bool lp_staging_tasks_sniff(struct lp_slice head);
int lp_staging_tasks_read(struct lp_task_reading *reading, struct lp_stream *stream);

bool lp_task_table_sniff(struct lp_slice head);
int lp_task_table_read(struct lp_task_reading *reading, struct lp_stream *stream);
