/* `longpole tasks`: its flags, the --per-task file, and the command itself. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/sanitize.h"
#include "command/arguments.h"
#include "command/flag_values.h"
#include "command/outputs.h"
#include "report/csv.h"
#include "result/origin.h"
#include "tasks/analysis/analyse.h"
#include "tasks/analysis/pools.h"
#include "tasks/query.h"
#include "tasks/readers/file.h"
#include "tasks/tasks.h"
#include "text/number.h"
#include "text/timestamp.h"

/* The flags of `longpole tasks`, and the query that they make. */

#define LONGEST_NS 1e18

static const char *const time_units[] = {"ns", "us", "ms", "s", "min", "h", "day", NULL};

static const struct lp_flag tasks_flags[] = {
    {"threshold", .value = "TIME",
     .help = "Count waits over this; repeat it. Default: 10m, 1h, 8h."},
    {"by", .value = "WHAT",
     .help = "Break waits down by pool, hour, day, priority, group, grouped, version, kind (patch "
             "or mainline), name, status, host, attempt or a column of the input; repeat it."},
    {"from", .value = "TIME", .help = "Only tasks scheduled at or after this date or second."},
    {"to", .value = "TIME", .help = "Only tasks scheduled before this."},
    {"pool", .value = "NAME", .help = "Only this pool; repeat it. Names may hold * and ?."},
    {"version", .value = "ID", .help = "Only this version; repeat it."},
    {"exclude-group", .value = "NAME",
     .help = "Leave this task group out of the waits; repeat it."},
    {"exclude-groups", .help = "Leave every task group out of the waits."},
    {"compare", .value = "SIDE",
     .help = "Given twice, compares two of: a pool, FROM..TO, version:ID."},
    {"what-if", .value = "CHANGE",
     .help = "Replay with hosts:POOL=200 (or +50, -10, 2x), task:NAME=2x (as fast; or 90s, "
             "-30s) or step:NAME=2x. Join changes with ';'; repeat it."},
    {"workflow", .value = "FILE", .help = "A GitHub workflow, for its jobs' needs; repeat it."},
    {"graph", .value = "FILE", .help = "The output of `ninja -t graph`, for a .ninja_log's edges."},
    {"column", .value = "ROLE=NAME",
     .help = "A table's own column for id, name, version, pool, scheduled, ready, wait, start, "
             "finish, duration or depends_on; repeat it."},
    {"unit", .value = "UNIT", .choices = time_units,
     .help = "Of a table's bare numbers; day is a spreadsheet's dates."},
    {"no-implied-edges", .help = "Add no edges for generated tasks and task groups."},
    {"stated-ready", .help = "Start each wait no earlier than the input says the task was ready."},
    {"interval", .value = "TIME",
     .help = "Of the charts over time, in whole minutes. Default: 5m."},
    {"per-task", .value = "FILE", .help = "Write every task's wait and slack as CSV."},
    {"max-versions", .value = "N", .help = "List only the worst N in the result. Default: 10k."},
    {"max-tasks", .value = "N", .help = "List only N tasks in the result. Default: 5k."},
    {0},
};

static int read_duration(const char *text, int64_t *out_ns, struct lp_error *err)
{
    double ns = 0;
    int rc = lp_flag_time_read(text, &ns, err);
    if (rc == 0 && ns > LONGEST_NS)
        rc = lp_error_invalid(err, "%s is too long", text);
    if (rc == 0)
        *out_ns = llround(ns);
    return rc;
}

static int read_time(const char *text, int64_t *out_ns, struct lp_error *err)
{
    struct lp_timestamp timestamp;
    if (lp_timestamp_parse_number(lp_slice_of(text), out_ns))
        return 0;
    if (lp_timestamp_parse(lp_slice_of(text), LP_DATE_ORDER_AUTO, &timestamp) &&
        timestamp.has_year && !timestamp.ambiguous) {
        *out_ns = timestamp.ns;
        return 0;
    }
    if (read_duration(text, out_ns, err) == 0)
        return 0;
    return lp_error_invalid(err, "\"%s\" is not a time such as 2024-03-05, 2024-03-05T14:00 or 90m",
                            text);
}

static void add_pattern(struct lp_task_patterns *patterns, const char *pattern)
{
    *LP_APPEND(patterns->items, patterns->count) = pattern;
}

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static int read_side(const char *text, struct lp_task_filter *side, struct lp_error *err)
{
    *side = lp_task_filter_all();
    side->text = text;
    const char *dots = strstr(text, "..");
    if (after(text, "version:")) {
        add_pattern(&side->versions, after(text, "version:"));
    } else if (after(text, "pool:") || !dots) {
        add_pattern(&side->pools, after(text, "pool:") ? after(text, "pool:") : text);
    } else {
        LP_AUTO(lp_freep) char *from = lp_strndup(text, (size_t)(dots - text));
        int rc = *from ? read_time(from, &side->from_ns, err) : 0;
        return rc == 0 && dots[2] ? read_time(dots + 2, &side->to_ns, err) : rc;
    }
    return 0;
}

static int add_side(const char *text, struct lp_task_query *query, struct lp_error *err)
{
    struct lp_task_sides *last =
        query->comparison_count > 0 ? &query->comparisons[query->comparison_count - 1] : NULL;
    if (last && !last->second.text)
        return read_side(text, &last->second, err);
    return read_side(text, &LP_APPEND(query->comparisons, query->comparison_count)->first, err);
}

/* "2x", or an amount that is added if it has a sign and otherwise replaces what there was. */
static int read_amount(const char *text, struct lp_task_change *change, struct lp_error *err)
{
    const bool hosts = change->kind == LP_CHANGE_HOSTS;
    double times = 0;
    size_t size = lp_number_scan(lp_slice_of(text), &times);
    if (size > 0 && strcmp(text + size, "x") == 0) {
        change->factor = hosts ? times : 1 / times;
        return times >= 1e-6 && times <= 1e6 ? 0
                                             : lp_error_invalid(err, "%s is out of range", text);
    }
    const bool relative = *text == '+' || *text == '-';
    uint64_t count = 0;
    int64_t ns = 0;
    int rc = hosts ? lp_units_parse_integer(text + relative, LP_UNIT_COUNT, &count, err)
                   : read_duration(text + relative, &ns, err);
    change->factor = relative;
    change->amount = (*text == '-' ? -1 : 1) * (hosts ? (double)count : (double)ns / 1e9);
    return rc;
}

static int add_change(const char *text, struct lp_task_scenario *scenario, struct lp_error *err)
{
    const char *pool = after(text, "hosts:");
    const char *step = after(text, "step:");
    const char *name = pool ? pool : step ? step : after(text, "task:");
    const char *equals = strrchr(text, '=');
    if (!name || !equals || equals <= name)
        return lp_error_invalid(
            err, "\"%s\" is none of hosts:POOL=N, task:NAME=2x and step:NAME=2x", text);
    struct lp_task_change *change = LP_APPEND(scenario->changes, scenario->change_count);
    change->kind = pool ? LP_CHANGE_HOSTS : step ? LP_CHANGE_STEP_TIME : LP_CHANGE_RUN_TIME;
    change->pattern = lp_strndup(name, (size_t)(equals - name));
    return read_amount(equals + 1, change, err);
}

static int add_scenario(const char *text, struct lp_task_query *query, struct lp_error *err)
{
    struct lp_task_scenario *scenario = LP_APPEND(query->scenarios, query->scenario_count);
    scenario->text = text;
    LP_AUTO(lp_freep) char *copy = lp_strdup(text);
    int rc = 0;
    for (char *rest = copy; rc == 0 && rest;) {
        const char *change = strsep(&rest, ";");
        rc = add_change(change + strspn(change, " "), scenario, err);
    }
    return rc;
}

static int add_threshold(const char *text, struct lp_task_query *query, struct lp_error *err)
{
    if (query->threshold_count == LP_TASK_MAX_THRESHOLDS)
        return lp_error_invalid(err, "at most %d can be given", LP_TASK_MAX_THRESHOLDS);
    return read_duration(text, &query->thresholds_ns[query->threshold_count++], err);
}

static int read_interval(const char *text, struct lp_task_query *query, struct lp_error *err)
{
    int rc = read_duration(text, &query->interval_ns, err);
    if (rc == 0 && (query->interval_ns == 0 || query->interval_ns % LP_MINUTE_NS != 0))
        return lp_error_invalid(err, "%s is not a whole number of minutes", text);
    return rc;
}

static int read_flag(struct lp_slice name, const char *text, struct lp_task_query *query,
                     struct lp_error *err)
{
    struct lp_task_filter *filter = &query->filter;
    if (lp_slice_is(name, "threshold"))
        return add_threshold(text, query, err);
    if (lp_slice_is(name, "from") || lp_slice_is(name, "to"))
        return read_time(text, lp_slice_is(name, "to") ? &filter->to_ns : &filter->from_ns, err);
    if (lp_slice_is(name, "compare"))
        return add_side(text, query, err);
    if (lp_slice_is(name, "what-if"))
        return add_scenario(text, query, err);
    if (lp_slice_is(name, "column"))
        return lp_task_column_check(text, err);
    if (lp_slice_is(name, "interval"))
        return read_interval(text, query, err);
    if (lp_slice_is(name, "max-versions"))
        return lp_units_parse_integer(text, LP_UNIT_COUNT, &query->max_versions, err);
    if (lp_slice_is(name, "max-tasks"))
        return lp_units_parse_integer(text, LP_UNIT_COUNT, &query->max_rows, err);
    if (lp_slice_is(name, "by"))
        add_pattern(&query->by, text);
    else if (lp_slice_is(name, "pool"))
        add_pattern(&filter->pools, text);
    else if (lp_slice_is(name, "version"))
        add_pattern(&filter->versions, text);
    else if (lp_slice_starts(name, "exclude-group"))
        add_pattern(&filter->excluded_groups, lp_slice_is(name, "exclude-groups") ? "*" : text);
    return 0;
}

/* Adds to a default query, which then borrows from the arguments. */
static int read_query(const struct lp_arguments *arguments, struct lp_task_query *query,
                      struct lp_error *err)
{
    query->no_implied_edges = lp_arguments_has(arguments, "no-implied-edges");
    query->stated_ready = lp_arguments_has(arguments, "stated-ready");
    if (lp_arguments_has(arguments, "threshold"))
        query->threshold_count = 0;
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        int rc = read_flag(lp_slice_of(given->option->name), given->value, query, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "%s", given->location);
    }
    if (query->filter.from_ns >= query->filter.to_ns)
        return lp_error_invalid(err, "--from is not before --to");
    if (query->comparison_count > 0 && !query->comparisons[query->comparison_count - 1].second.text)
        return lp_error_invalid(err, "--compare needs a second side: --compare A --compare B");
    return 0;
}

/* Every task as a line of CSV, for --per-task. It is written as the rows go by, since a million do
 * not fit in a view. Unknown is an empty cell. */

static void write_csv_header(FILE *out)
{
    fputs("id,name,version,pool,attempt,scheduled_s,ready_s,start_s,finish_s,wait_s,naive_wait_s,"
          "run_s,slack_s,critical\r\n",
          out);
}

/* `out` is a FILE, so that this can be a query's each_row. */
static void write_csv_row(const struct lp_task_row *row, void *out)
{
    const char *const texts[] = {row->id, row->name ? row->name : "", row->version, row->pool};
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        LP_AUTO(lp_freep) char *plain = lp_sanitize_line(texts[i]);
        lp_csv_write_text(out, plain);
        fputc(',', out);
    }
    fprintf(out, "%" PRIu64 ",", row->attempt);
    const double seconds[] = {row->scheduled_s, row->ready_s,      row->start_s, row->finish_s,
                              row->wait_s,      row->naive_wait_s, row->run_s,   row->slack_s};
    for (size_t i = 0; i < LP_COUNT(seconds); i++) {
        if (!isnan(seconds[i]))
            fprintf(out, "%.15g", seconds[i]);
        fputc(',', out);
    }
    fputs(row->critical ? "true\r\n" : "false\r\n", out);
}

struct inputs {
    const char **paths; /* The operands and graphs, then the workflow files. */
    size_t count;
    const char **columns;
    struct lp_task_file_options options;
};

static void inputs_done(struct inputs *inputs)
{
    free(inputs->paths);
    free(inputs->columns);
}

static void add_values(const struct lp_arguments *arguments, const char *flag, const char ***values,
                       size_t *count)
{
    for (size_t i = 0; i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].option->name, flag) == 0)
            *LP_APPEND(*values, *count) = arguments->given[i].value;
}

static void find_inputs(const struct lp_arguments *arguments, struct inputs *inputs)
{
    for (size_t i = 0; i < arguments->operand_count; i++)
        *LP_APPEND(inputs->paths, inputs->count) = arguments->operands[i];
    add_values(arguments, "graph", &inputs->paths, &inputs->count);
    const size_t files = inputs->count;
    add_values(arguments, "workflow", &inputs->paths, &inputs->count);
    inputs->options.workflows = inputs->paths + files;
    inputs->options.workflow_count = inputs->count - files;
    add_values(arguments, "column", &inputs->columns, &inputs->options.column_count);
    inputs->options.columns = inputs->columns;
    inputs->options.time_unit = lp_arguments_value(arguments, "unit");
    inputs->options.locale = lp_locale_from(arguments);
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
    lp_task_ids_seal(&set.ids);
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
    int rc = read_query(arguments, &query, &err);
    if (rc == 0)
        rc = lp_outputs_check(&outputs, inputs.paths, inputs.count, &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    LP_AUTO(lp_freep) char *rows = NULL;
    size_t rows_size = 0;
    if (rows_path) {
        query.each_row = write_csv_row;
        query.context = lp_memory_stream(&rows, &rows_size);
        write_csv_header(query.context);
    }
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    rc = analyse(&inputs, &query, &result, &err);
    if (rows_path)
        fclose(query.context);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    lp_origin_record(&result, arguments->command_line);
    rc = rows_path ? lp_output_write(rows_path, rows, rows_size, &err) : 0;
    int status = lp_outputs_deliver(&outputs, &result);
    return rc < 0 ? lp_command_fail(LP_EXIT_INCOMPLETE, &err) : status;
}

const struct lp_command lp_command_tasks = {
    .name = "tasks",
    .summary = "Say what to fix first in recorded CI tasks, from waits and critical paths",
    .about =
        "A file is a table with the columns id, version, pool, scheduled, start, finish and "
        "depends_on; an export of Evergreen, GitHub Actions, GitLab, Buildkite, Taskcluster or "
        "Slurm's sacct; a .ninja_log; WfFormat or the Standard Workload Format; or a result of "
        "ours that staged hosts.",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {tasks_flags, lp_locale_flags, lp_output_flags},
    .example = "longpole tasks tasks.json.gz --by hour --what-if hosts:rhel62-large=2x",
    .run = run,
};
