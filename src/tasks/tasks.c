#include "tasks/tasks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "result/fields.h"
#include "tasks/metrics.h"
#include "tasks/view/view.h"
#include "text/digits.h"

const char *const lp_task_event_names[] = {"host_cap", "capacity_loss", "failures_under_load",
                                           NULL};

/* A Gantt chart's bars, packed into lines of text since there may be 150,000. A bar is six whole
 * numbers with commas between: milliseconds from the previous bar's ready time to its own, its
 * wait, its run, its pool's and its row's index or -1, and 1 if it is critical. Spaces separate the
 * bars. */

#define BARS_A_LINE 200
#define NUMBERS 6
#define MOST_MS INT64_C(10000000000000)

/* With a space after it. */
static char *put_bar(char *out, const struct lp_gantt_bar *bar, int64_t last_ms)
{
    const int64_t numbers[NUMBERS] = {bar->ready_ms - last_ms,
                                      bar->start_ms - bar->ready_ms,
                                      bar->finish_ms - bar->start_ms,
                                      bar->pool,
                                      bar->row,
                                      bar->critical};
    for (int i = 0; i < NUMBERS; i++) {
        out = lp_digits_put(out, numbers[i]);
        *out++ = i + 1 < NUMBERS ? ',' : ' ';
    }
    return out;
}

static void write_gantt(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_gantt *gantt = &((const struct lp_tasks *)owner)->gantt;
    lp_json_begin_object(writer, "gantt");
    lp_json_write_integer(writer, "tasks", gantt->tasks);
    lp_json_begin_array(writer, "bars");
    int64_t last_ms = 0;
    for (size_t first = 0; first < gantt->bar_count; first += BARS_A_LINE) {
        char text[BARS_A_LINE * NUMBERS * (LP_DIGITS_MOST + 1)];
        char *end = text;
        for (size_t i = first; i < LP_MIN(first + BARS_A_LINE, gantt->bar_count); i++) {
            end = put_bar(end, &gantt->bars[i], last_ms);
            last_ms = gantt->bars[i].ready_ms;
        }
        end[-1] = '\0';
        lp_json_write_string(writer, NULL, text);
    }
    lp_json_end_array(writer);
    lp_json_end_object(writer);
}

/* Gives what follows the bar, or NULL if there is none. */
static const char *read_bar(const char *text, struct lp_tasks *tasks)
{
    int64_t numbers[NUMBERS];
    for (int i = 0; i < NUMBERS; i++) {
        char *end = NULL;
        numbers[i] = strtoll(text, &end, 10);
        bool parted = i + 1 < NUMBERS ? *end == ',' : *end == ' ' || *end == '\0';
        if (end == text || !parted || numbers[i] < (i == 0 ? -MOST_MS : -1) || numbers[i] > MOST_MS)
            return NULL;
        text = end + (*end != '\0');
    }
    struct lp_gantt *gantt = &tasks->gantt;
    int64_t last_ms = gantt->bar_count > 0 ? gantt->bars[gantt->bar_count - 1].ready_ms : 0;
    int64_t ready_ms = last_ms + numbers[0];
    if (llabs(ready_ms) > MOST_MS || numbers[1] < 0 || numbers[2] < 0 ||
        numbers[3] >= (int64_t)tasks->pool_count || numbers[4] >= (int64_t)tasks->row_count)
        return NULL;
    *LP_APPEND(gantt->bars, gantt->bar_count) = (struct lp_gantt_bar){
        .ready_ms = ready_ms,
        .start_ms = ready_ms + numbers[1],
        .finish_ms = ready_ms + numbers[1] + numbers[2],
        .pool = (int32_t)numbers[3],
        .row = (int32_t)numbers[4],
        .critical = numbers[5] == 1,
    };
    return text;
}

/* After the pools and rows, to which bars refer. */
static void read_gantt(struct lp_cursor root, void *owner)
{
    struct lp_tasks *tasks = owner;
    struct lp_cursor at = lp_cursor_field(root, "gantt");
    tasks->gantt.tasks = lp_cursor_integer_or(lp_cursor_field(at, "tasks"), INT64_MAX, 0);
    struct lp_cursor lines = lp_cursor_field(at, "bars");
    for (size_t i = 0; i < lp_json_field_length(lines); i++) {
        struct lp_cursor line = lp_cursor_item(lines, i);
        const char *text = lp_cursor_text(line);
        while (text && *text)
            text = read_bar(text, tasks);
        if (!text)
            lp_cursor_fail(line, "is not a line of bars");
    }
}

#define LP_JSON_STRUCT struct lp_task_spread
static const struct lp_json_field seconds_fields[] = {
    LP_JSON_FIELD_AS("mean_s", DOUBLE, mean), LP_JSON_FIELD_AS("p50_s", DOUBLE, p50),
    LP_JSON_FIELD_AS("p90_s", DOUBLE, p90),   LP_JSON_FIELD_AS("p99_s", DOUBLE, p99),
    LP_JSON_FIELD_AS("max_s", DOUBLE, max),   {0},
};
static const struct lp_json_field ratios_fields[] = {
    LP_JSON_FIELD(DOUBLE, mean), LP_JSON_FIELD(DOUBLE, p50), LP_JSON_FIELD(DOUBLE, p90),
    LP_JSON_FIELD(DOUBLE, p99),  LP_JSON_FIELD(DOUBLE, max), {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_waits_over
static const struct lp_json_field over_fields[] = {
    LP_JSON_FIELD(DOUBLE, threshold_s),
    LP_JSON_FIELD(COUNT, tasks),
    LP_JSON_FIELD(DOUBLE, share),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_class
static const struct lp_json_field class_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(COUNT, tasks),
    LP_JSON_FIELD(COUNT, waits),
    LP_JSON_FIELD(OBJECT, wait, .fields = seconds_fields),
    LP_JSON_FIELD(OBJECT, naive_wait, .fields = seconds_fields),
    LP_JSON_FIELD(DOUBLE, mean_run_s),
    LP_JSON_FIELD_ARRAY("over", LIST, over, over_count, .fields = over_fields),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_wait_bin
static const struct lp_json_field bin_fields[] = {
    LP_JSON_FIELD(DOUBLE, from_s),
    LP_JSON_FIELD(DOUBLE, to_s),
    LP_JSON_FIELD(COUNT, tasks),
    LP_JSON_FIELD(COUNT, naive_tasks),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_pool_moment
static const struct lp_json_field moment_fields[] = {
    LP_JSON_FIELD(DOUBLE, at_s),       LP_JSON_FIELD(DOUBLE, mean_wait_s),
    LP_JSON_FIELD(DOUBLE, max_wait_s), LP_JSON_FIELD(DOUBLE, waiting),
    LP_JSON_FIELD(DOUBLE, running),    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_pool
static const struct lp_json_field pool_fields[] = {
    LP_JSON_FIELD(INLINE, all, .fields = class_fields),
    LP_JSON_FIELD(DOUBLE, peak_running),
    LP_JSON_FIELD(COUNT, never_started),
    LP_JSON_FIELD(DOUBLE, never_started_max_s),
    LP_JSON_FIELD(DOUBLE, held_up_s),
    LP_JSON_FIELD_ARRAY("histogram", LIST, bins, bin_count, .fields = bin_fields),
    LP_JSON_FIELD(DOUBLE, interval_s),
    LP_JSON_FIELD_ARRAY("timeline", COLUMNS, moments, moment_count, .fields = moment_fields),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_breakdown
static const struct lp_json_field breakdown_fields[] = {
    LP_JSON_FIELD(TEXT, by),
    LP_JSON_FIELD(BOOL, asked),
    LP_JSON_FIELD(COUNT, class_total),
    LP_JSON_FIELD_ARRAY("classes", LIST, classes, class_count, .fields = class_fields),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_pool_wait
static const struct lp_json_field pool_wait_fields[] = {
    LP_JSON_FIELD(TEXT, pool),
    LP_JSON_FIELD(DOUBLE, wait_s),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_chain_step
static const struct lp_json_field step_fields[] = {
    LP_JSON_FIELD(TEXT, id),
    LP_JSON_FIELD(MAYBE, name),
    LP_JSON_FIELD(TEXT, pool),
    LP_JSON_FIELD(COUNT, attempt),
    LP_JSON_FIELD(DOUBLE, wait_s),
    LP_JSON_FIELD(DOUBLE, run_s),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_version
static const struct lp_json_field version_fields[] = {
    LP_JSON_FIELD(TEXT, id),
    LP_JSON_FIELD(COUNT, tasks),
    LP_JSON_FIELD(BOOL, partial, .omit_if_empty = true),
    LP_JSON_FIELD(DOUBLE, ideal_s),
    LP_JSON_FIELD(DOUBLE, turnaround_s),
    LP_JSON_FIELD(DOUBLE, elapsed_s),
    LP_JSON_FIELD(DOUBLE, slowdown),
    LP_JSON_FIELD_ARRAY("critical_path", TEXTS, critical_path, critical_path_count),
    LP_JSON_FIELD_ARRAY("critical_names", TEXTS, critical_names, critical_name_count),
    LP_JSON_FIELD(DOUBLE, chain_slowdown),
    LP_JSON_FIELD(DOUBLE, work_s),
    LP_JSON_FIELD(DOUBLE, mean_run_s),
    LP_JSON_FIELD(DOUBLE, work_per_core_s),
    LP_JSON_FIELD(COUNT, reruns),
    LP_JSON_FIELD(COUNT, missing_dependencies),
    LP_JSON_FIELD(COUNT, broken_edges),
    LP_JSON_FIELD_ARRAY("cycle", TEXTS, cycle, cycle_count),
    LP_JSON_FIELD(DOUBLE, running_s),
    LP_JSON_FIELD(DOUBLE, waiting_s),
    LP_JSON_FIELD(DOUBLE, rerun_s),
    LP_JSON_FIELD(DOUBLE, other_s),
    LP_JSON_FIELD_ARRAY("waiting_by_pool", LIST, pool_waits, pool_wait_count,
                        .fields = pool_wait_fields),
    LP_JSON_FIELD(COUNT, chain_tasks),
    LP_JSON_FIELD_ARRAY("chain", LIST, chain, chain_count, .fields = step_fields),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_row
static const struct lp_json_field row_fields[] = {
    LP_JSON_FIELD(TEXT, id),
    LP_JSON_FIELD(MAYBE, name),
    LP_JSON_FIELD(TEXT, version),
    LP_JSON_FIELD(TEXT, pool),
    LP_JSON_FIELD(COUNT, attempt),
    LP_JSON_FIELD(DOUBLE, scheduled_s),
    LP_JSON_FIELD(DOUBLE, ready_s),
    LP_JSON_FIELD(DOUBLE, start_s),
    LP_JSON_FIELD(DOUBLE, finish_s),
    LP_JSON_FIELD(DOUBLE, wait_s),
    LP_JSON_FIELD(DOUBLE, naive_wait_s),
    LP_JSON_FIELD(DOUBLE, run_s),
    LP_JSON_FIELD(DOUBLE, slack_s),
    LP_JSON_FIELD(BOOL, critical),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_edges
static const struct lp_json_field edges_fields[] = {
    LP_JSON_FIELD(COUNT, given),
    LP_JSON_FIELD(COUNT, implied),
    LP_JSON_FIELD(COUNT, missing),
    LP_JSON_FIELD(COUNT, left_out),
    LP_JSON_FIELD(COUNT, other_version),
    LP_JSON_FIELD(COUNT, broken),
    LP_JSON_FIELD(COUNT, uncertain_waits),
    LP_JSON_FIELD(COUNT, inferred),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_reruns
static const struct lp_json_field reruns_fields[] = {
    LP_JSON_FIELD(COUNT, tasks),
    LP_JSON_FIELD(COUNT, attempts),
    LP_JSON_FIELD(COUNT, unseen),
    LP_JSON_FIELD(DOUBLE, run_s),
    LP_JSON_FIELD(DOUBLE, wait_s),
    LP_JSON_FIELD(DOUBLE, turnaround_s),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_event
static const struct lp_json_field event_fields[] = {
    LP_JSON_FIELD(CHOICE, kind, .choices = lp_task_event_names),
    LP_JSON_FIELD(MAYBE, pool),
    LP_JSON_FIELD(DOUBLE, from_s),
    LP_JSON_FIELD(DOUBLE, to_s),
    LP_JSON_FIELD(DOUBLE, running),
    LP_JSON_FIELD(DOUBLE, running_after),
    LP_JSON_FIELD(DOUBLE, queue_from),
    LP_JSON_FIELD(DOUBLE, queue_peak),
    LP_JSON_FIELD(DOUBLE, failure_share_below),
    LP_JSON_FIELD(DOUBLE, failure_share_above),
    LP_JSON_FIELD(DOUBLE, p_value),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_difference
static const struct lp_json_field difference_fields[] = {
    LP_JSON_FIELD(TEXT, measure),         LP_JSON_FIELD(DOUBLE, threshold_s),
    LP_JSON_FIELD(COUNT, first_versions), LP_JSON_FIELD(COUNT, second_versions),
    LP_JSON_FIELD(DOUBLE, first),         LP_JSON_FIELD(DOUBLE, second),
    LP_JSON_FIELD(DOUBLE, difference),    LP_JSON_FIELD(DOUBLE, low),
    LP_JSON_FIELD(DOUBLE, high),          {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_job_change
static const struct lp_json_field job_change_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(COUNT, first_runs),
    LP_JSON_FIELD(COUNT, second_runs),
    LP_JSON_FIELD(DOUBLE, first_s),
    LP_JSON_FIELD(DOUBLE, second_s),
    LP_JSON_FIELD(DOUBLE, difference_s),
    LP_JSON_FIELD(DOUBLE, low_s),
    LP_JSON_FIELD(DOUBLE, high_s),
    LP_JSON_FIELD(MAYBE, step),
    LP_JSON_FIELD(DOUBLE, step_difference_s),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_comparison
static const struct lp_json_field comparison_fields[] = {
    LP_JSON_FIELD(TEXT, first),
    LP_JSON_FIELD(TEXT, second),
    LP_JSON_FIELD_ARRAY("differences", LIST, differences, difference_count,
                        .fields = difference_fields),
    LP_JSON_FIELD_ARRAY("jobs", LIST, jobs, job_count, .fields = job_change_fields),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_replay_figures
static const struct lp_json_field replay_fields[] = {
    LP_JSON_FIELD(DOUBLE, mean_wait_s),       LP_JSON_FIELD(DOUBLE, p90_wait_s),
    LP_JSON_FIELD(DOUBLE, max_wait_s),        LP_JSON_FIELD(DOUBLE, share_over),
    LP_JSON_FIELD(DOUBLE, mean_turnaround_s), {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_what_if
static const struct lp_json_field what_if_fields[] = {
    LP_JSON_FIELD(TEXT, change),
    LP_JSON_FIELD(MAYBE, pool),
    LP_JSON_FIELD(COUNT, tasks),
    LP_JSON_FIELD(DOUBLE, recorded_hosts),
    LP_JSON_FIELD(DOUBLE, hosts),
    LP_JSON_FIELD(OBJECT, recorded, .fields = replay_fields),
    LP_JSON_FIELD(OBJECT, unchanged, .fields = replay_fields),
    LP_JSON_FIELD(OBJECT, changed, .fields = replay_fields),
    LP_JSON_FIELD(DOUBLE, error_s),
    LP_JSON_FIELD(DOUBLE, error_share),
    LP_JSON_FIELD(BOOL, withheld),
    LP_JSON_FIELD(BOOL, counts_cores),
    LP_JSON_FIELD(DOUBLE, unexplained_share),
    LP_JSON_FIELD(DOUBLE, overhead_s),
    LP_JSON_FIELD(MAYBE, limit),
    {0},
};
#undef LP_JSON_STRUCT

static const char *const advice_kinds[] = {"limit", "pool", "step", "job", "edge", NULL};

#define LP_JSON_STRUCT struct lp_task_advice
static const struct lp_json_field advice_fields[] = {
    LP_JSON_FIELD(TEXT, text),
    LP_JSON_FIELD(CHOICE, kind, .choices = advice_kinds),
    LP_JSON_FIELD(MAYBE, task),
    LP_JSON_FIELD(MAYBE, step),
    LP_JSON_FIELD(MAYBE, pool),
    LP_JSON_FIELD(MAYBE, needs),
    LP_JSON_FIELD(DOUBLE, saves_s),
    LP_JSON_FIELD(DOUBLE, half_saves_s),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_job
static const struct lp_json_field job_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(COUNT, runs),
    LP_JSON_FIELD(QUANTITY, mean_run_s),
    LP_JSON_FIELD(QUANTITY, variance_s2),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_task_input
static const struct lp_json_field input_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(TEXT, format),
    {0},
};
#undef LP_JSON_STRUCT

static void write_left_out(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_reasons *reasons = &((const struct lp_tasks *)owner)->left_out;
    lp_json_begin_object(writer, "left_out");
    for (size_t i = 0; i < reasons->count; i++)
        lp_json_write_integer(writer, reasons->items[i].name, reasons->items[i].count);
    lp_json_end_object(writer);
    lp_json_begin_object(writer, "first_places");
    for (size_t i = 0; i < reasons->count; i++)
        if (reasons->items[i].first_location)
            lp_json_write_string(writer, reasons->items[i].name, reasons->items[i].first_location);
    lp_json_end_object(writer);
}

static void read_left_out(struct lp_cursor at, void *owner)
{
    struct lp_tasks *tasks = owner;
    struct lp_cursor counts = lp_cursor_field(at, "left_out");
    if (!lp_cursor_is_object(counts))
        return;
    const char *name = NULL;
    const json_t *count = NULL;
    json_object_foreach (counts.value, name, count) {
        LP_AUTO(lp_freep)
        char *location =
            lp_cursor_copy_or_null(lp_cursor_field(lp_cursor_field(at, "first_places"), name));
        lp_reasons_add(&tasks->left_out, name,
                       lp_cursor_integer(lp_cursor_field(counts, name), INT64_MAX), location);
    }
}

#define LP_JSON_STRUCT struct lp_tasks
static const struct lp_json_field records_fields[] = {
    LP_JSON_FIELD(COUNT, read, .required = true),
    LP_JSON_FIELD(COUNT, used, .required = true),
    LP_JSON_FIELD_HOOKS(write_left_out, read_left_out),
    {0},
};
static const struct lp_json_field tasks_fields[] = {
    LP_JSON_FIELD_ARRAY("advice", LIST, advice, advice_count, .fields = advice_fields),
    LP_JSON_FIELD(COUNT, advice_versions),
    LP_JSON_FIELD_GROUP("records", records_fields),
    LP_JSON_FIELD_ARRAY("inputs", LIST, inputs, input_count, .fields = input_fields),
    LP_JSON_FIELD(BOOL, calendar),
    LP_JSON_FIELD(BOOL, terse),
    LP_JSON_FIELD(DOUBLE, from_s),
    LP_JSON_FIELD(DOUBLE, to_s),
    LP_JSON_FIELD(OBJECT, edges, .fields = edges_fields),
    LP_JSON_FIELD(OBJECT, reruns, .fields = reruns_fields),
    LP_JSON_FIELD_ARRAY("events", LIST, events, event_count, .fields = event_fields),
    LP_JSON_FIELD_ARRAY("comparisons", LIST, comparisons, comparison_count,
                        .fields = comparison_fields),
    LP_JSON_FIELD_ARRAY("what_ifs", LIST, what_ifs, what_if_count, .fields = what_if_fields),
    LP_JSON_FIELD(OBJECT, overall, .fields = pool_fields),
    LP_JSON_FIELD(COUNT, pool_total),
    LP_JSON_FIELD_ARRAY("pools", LIST, pools, pool_count, .fields = pool_fields),
    LP_JSON_FIELD_ARRAY("breakdowns", LIST, breakdowns, breakdown_count,
                        .fields = breakdown_fields),
    LP_JSON_FIELD(COUNT, version_total),
    LP_JSON_FIELD(COUNT, partial_versions),
    LP_JSON_FIELD(OBJECT, slowdown, .fields = ratios_fields),
    LP_JSON_FIELD(OBJECT, turnaround, .fields = seconds_fields),
    LP_JSON_FIELD_ARRAY("jobs", LIST, jobs, job_count, .fields = job_fields),
    LP_JSON_FIELD_ARRAY("versions", LIST, versions, version_count, .fields = version_fields),
    LP_JSON_FIELD_ARRAY("tasks", LIST, rows, row_count, .fields = row_fields),
    LP_JSON_FIELD_HOOKS(write_gantt, read_gantt),
    {0},
};
#undef LP_JSON_STRUCT

void lp_task_job_add_run(struct lp_task_job *job, double run_s)
{
    const double before_s = run_s - job->mean_run_s;
    const double runs = (double)++job->runs;
    job->mean_run_s += before_s / runs;
    job->variance_s2 += (before_s * (run_s - job->mean_run_s) - job->variance_s2) / runs;
}

void lp_task_version_drop_chain(struct lp_task_version *version)
{
    for (size_t i = 0; i < version->chain_count; i++)
        lp_json_fields_free(step_fields, &version->chain[i]);
    free(LP_TAKE(version->chain));
    version->chain_count = 0;
}

void lp_task_version_done(struct lp_task_version *version)
{
    lp_json_fields_free(version_fields, version);
    *version = (struct lp_task_version){0};
}

static void done(struct lp_result *result)
{
    struct lp_tasks *tasks = lp_tasks_of(result);
    lp_json_fields_free(tasks_fields, tasks);
    lp_reasons_done(&tasks->left_out);
    free(tasks->gantt.bars);
}

const struct lp_result_kind lp_tasks_kind = {
    .name = "tasks",
    .body_size = sizeof(struct lp_tasks),
    .done = done,
    .view = lp_tasks_view,
    .fields = tasks_fields,
    .metrics = lp_tasks_metrics,
};
