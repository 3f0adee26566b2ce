/* Recorded tasks from any file that we know, told apart by how it starts: Evergreen, GitHub
 * Actions, GitLab, WfFormat, a plain table, or the staging records of a result. Only fields that a
 * reader knows, or that the user names, are kept. */
#pragma once

#include "tasks/set.h"
#include "text/locale.h"
#include "text/stream.h"

struct lp_task_file_options {
    /* --workflow: GitHub workflow files, for the `needs` of their jobs. */
    const char *const *workflows;
    size_t workflow_count;
    struct lp_locale locale; /* --date-order and --decimal */
};

/* Adds the files' tasks to the set, whose `column_names` say which further fields to keep. Give
 * all files in one call: the jobs of one pipeline may be spread over several pages. After an error
 * the set is only fit to be released. */
int lp_task_files_read(const char *const *paths, size_t count,
                       const struct lp_task_file_options *options, struct lp_task_set *set,
                       struct lp_error *err);
