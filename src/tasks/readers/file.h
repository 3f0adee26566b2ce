/* Recorded tasks from any file that we know, told apart by how it starts. Only fields that a reader
 * knows, or that the user names, are kept. */
#pragma once

#include "tasks/set.h"
#include "text/locale.h"
#include "text/stream.h"

struct lp_task_file_options {
    /* --workflow: GitHub workflow files, for the `needs` of their jobs. */
    const char *const *workflows;
    size_t workflow_count;
    struct lp_locale locale; /* --date-order and --decimal */
    /* --column: "scheduled=Submitted", for a table. */
    const char *const *columns;
    size_t column_count;
    const char *time_unit; /* --unit: of a table's bare numbers, or NULL. */
};

/* Checks one of `columns`. */
int lp_task_column_check(const char *text, struct lp_error *err);

/* Adds the files' tasks to the set, whose `column_names` say which further fields to keep. Give
 * all files in one call: the jobs of one pipeline may be spread over several pages. After an error
 * the set is only fit to be released. */
int lp_task_files_read(const char *const *paths, size_t count,
                       const struct lp_task_file_options *options, struct lp_task_set *set,
                       struct lp_error *err);
