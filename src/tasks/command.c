#include <stdlib.h>

#include "base/atomic_file.h"
#include "command/flag_values.h"
#include "command/outputs.h"
#include "result/origin.h"
#include "tasks/analysis/analyse.h"
#include "tasks/analysis/breakdowns.h"
#include "tasks/flags.h"
#include "tasks/readers/file.h"
#include "tasks/view/task_rows.h"

struct inputs {
    const char **paths; /* The operands, then the workflow files. */
    size_t count;
    struct lp_task_file_options options;
};

static void inputs_done(struct inputs *inputs)
{
    free(inputs->paths);
}

static void find_inputs(const struct lp_arguments *arguments, struct inputs *inputs)
{
    for (size_t i = 0; i < arguments->operand_count; i++)
        *LP_APPEND(inputs->paths, inputs->count) = arguments->operands[i];
    for (size_t i = 0; i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].option->name, "workflow") == 0)
            *LP_APPEND(inputs->paths, inputs->count) = arguments->given[i].value;
    inputs->options.workflows = inputs->paths + arguments->operand_count;
    inputs->options.workflow_count = inputs->count - arguments->operand_count;
    inputs->options.spelling = lp_locale_from(arguments);
}

/* A breakdown prints its column's values, so it must not be one that holds secrets or addresses. */
static int name_columns(const struct lp_task_patterns *by, struct lp_task_set *set,
                        struct lp_error *err)
{
    static const char *const private[] = {"secret", "token", "password", "mail", "credential"};
    for (size_t i = 0; i < by->count; i++) {
        if (lp_task_breakdown_is_built_in(by->items[i]))
            continue;
        for (size_t j = 0; j < LP_COUNT(private); j++)
            if (strcasestr(by->items[i], private[j]))
                return lp_error_invalid(err,
                                        "--by: \"%s\" may hold secrets or addresses, which are "
                                        "never shown",
                                        by->items[i]);
        if (set->column_count == LP_TASK_MAX_COLUMNS)
            return lp_error_invalid(err, "--by: at most %d columns can be named",
                                    LP_TASK_MAX_COLUMNS);
        set->column_names[set->column_count++] = by->items[i];
    }
    return 0;
}

/* The tasks are released before anything is drawn, so the two peaks of memory do not add up. */
static int analyse(const struct inputs *inputs, const struct lp_task_query *query,
                   struct lp_result *result, struct lp_error *err)
{
    LP_AUTO(lp_task_set_done) struct lp_task_set set = {0};
    lp_prefer_huge_pages();
    int rc = name_columns(&query->by, &set, err);
    if (rc == 0)
        rc = lp_task_files_read(inputs->paths, inputs->count - inputs->options.workflow_count,
                                &inputs->options, &set, err);
    return rc < 0 ? rc : lp_tasks_analyse(&set, query, result, err);
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    struct lp_outputs outputs = lp_outputs_from(arguments);
    const char *rows_path = lp_arguments_value(arguments, "per-task");
    outputs.more[0] = (struct lp_output){"--per-task", rows_path};
    LP_AUTO(inputs_done) struct inputs inputs = {0};
    LP_AUTO(lp_task_query_done) struct lp_task_query query = lp_task_query_default();
    find_inputs(arguments, &inputs);
    int rc = lp_tasks_flags_read(arguments, &query, &err);
    if (rc == 0)
        rc = lp_outputs_check(&outputs, inputs.paths, inputs.count, &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    LP_AUTO(lp_freep) char *rows = NULL;
    size_t rows_size = 0;
    if (rows_path) {
        query.each_row = lp_task_rows_write;
        query.context = lp_memory_stream(&rows, &rows_size);
        lp_task_rows_begin(query.context);
    }
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    rc = analyse(&inputs, &query, &result, &err);
    if (rows_path)
        fclose(query.context);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    lp_origin_record(&result, arguments->command_line);
    rc = rows_path ? lp_atomic_file_write(rows_path, rows, rows_size, &err) : 0;
    int status = lp_outputs_deliver(&outputs, &result);
    return rc < 0 ? lp_command_fail(LP_EXIT_INCOMPLETE, &err) : status;
}

const struct lp_command lp_command_tasks = {
    .name = "tasks",
    .summary = "Find waits, critical paths and slowdown in recorded CI tasks",
    .about = "A file is a table with the columns id, version, pool, scheduled, start, finish and "
             "depends_on; an export of Evergreen, GitHub Actions, GitLab or WfFormat; or a result "
             "of ours that staged hosts.",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {lp_tasks_flags, lp_locale_flags, lp_output_flags},
    .example = "longpole tasks tasks.json.gz --by hour --what-if hosts:rhel62-large=2x",
    .run = run,
};
