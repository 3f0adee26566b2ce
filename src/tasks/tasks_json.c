#include "tasks/tasks_json.h"

#include <stdlib.h>

#include "result/fields.h"
#include "tasks/tasks.h"
#include "text/digits.h"
#include "text/json/cursor.h"

/* A Gantt chart's bars, packed into lines of text since there may be 150,000. A bar is six whole
 * numbers with commas between: milliseconds from the previous bar's ready time to its own, its
 * wait, its run, its pool's and its row's place or -1, and 1 if it is critical. Spaces part the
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

static json_t *gantt_json(const struct lp_gantt *gantt)
{
    json_t *lines = json_array();
    int64_t last_ms = 0;
    for (size_t first = 0; first < gantt->bar_count; first += BARS_A_LINE) {
        char text[BARS_A_LINE * NUMBERS * (LP_DIGITS_MOST + 1)];
        char *end = text;
        for (size_t i = first; i < LP_MIN(first + BARS_A_LINE, gantt->bar_count); i++) {
            end = put_bar(end, &gantt->bars[i], last_ms);
            last_ms = gantt->bars[i].ready_ms;
        }
        end[-1] = '\0';
        json_array_append_new(lines, lp_json_string(text));
    }
    json_t *object = json_object();
    lp_json_put(object, "tasks", lp_json_integer(gantt->tasks));
    lp_json_put(object, "bars", lines);
    return object;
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
static void read_gantt(struct lp_cursor at, struct lp_tasks *tasks)
{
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

/* Rows of a table for the struct that IN names. */
// clang-format off
#define NAMED(name, kind, member) {name, LP_JSON_FIELD_##kind, .offset = offsetof(IN, member)}
#define COUNT(member) NAMED(#member, COUNT, member)
#define DOUBLE(member) NAMED(#member, DOUBLE, member)
#define BOOL(member) NAMED(#member, BOOL, member)
#define TEXT(member) NAMED(#member, TEXT, member)
#define MAYBE(member) NAMED(#member, MAYBE, member)
#define OBJECT(member, table) {#member, LP_JSON_FIELD_OBJECT, offsetof(IN, member), .fields = (table)}
#define ARRAY(name, kind, member, count, table) \
    {name, LP_JSON_FIELD_##kind, offsetof(IN, member), table, offsetof(IN, count), \
     .item_size = sizeof(__typeof__(*((IN *)NULL)->member))}
#define LIST(name, member, count, table) ARRAY(name, LIST, member, count, table)
#define TEXTS(member, count) ARRAY(#member, TEXTS, member, count, NULL)
// clang-format on

#define IN struct lp_task_spread
static const struct lp_json_field seconds[] = {
    NAMED("mean_s", DOUBLE, mean), NAMED("p50_s", DOUBLE, p50), NAMED("p90_s", DOUBLE, p90),
    NAMED("p99_s", DOUBLE, p99),   NAMED("max_s", DOUBLE, max), {0},
};
static const struct lp_json_field ratios[] = {
    DOUBLE(mean), DOUBLE(p50), DOUBLE(p90), DOUBLE(p99), DOUBLE(max), {0},
};
#undef IN

#define IN struct lp_waits_over
static const struct lp_json_field over[] = {
    DOUBLE(threshold_s),
    COUNT(tasks),
    DOUBLE(share),
    {0},
};
#undef IN

#define IN struct lp_task_class
static const struct lp_json_field class[] = {
    TEXT(name),
    COUNT(tasks),
    COUNT(waits),
    OBJECT(wait, seconds),
    OBJECT(naive_wait, seconds),
    DOUBLE(mean_run_s),
    LIST("over", over, over_count, over),
    {0},
};
#undef IN

#define IN struct lp_wait_bin
static const struct lp_json_field bin[] = {
    DOUBLE(from_s), DOUBLE(to_s), COUNT(tasks), COUNT(naive_tasks), {0},
};
#undef IN

#define IN struct lp_pool_moment
static const struct lp_json_field moment[] = {
    DOUBLE(at_s), DOUBLE(mean_wait_s), DOUBLE(max_wait_s), DOUBLE(waiting), DOUBLE(running), {0},
};
#undef IN

#define IN struct lp_task_pool
static const struct lp_json_field pool[] = {
    {"all", LP_JSON_FIELD_INLINE, offsetof(IN, all), .fields = class},
    DOUBLE(peak_running),
    COUNT(never_started),
    DOUBLE(never_started_max_s),
    DOUBLE(held_up_s),
    LIST("histogram", bins, bin_count, bin),
    DOUBLE(interval_s),
    ARRAY("timeline", COLUMNS, moments, moment_count, moment),
    {0},
};
#undef IN

#define IN struct lp_task_breakdown
static const struct lp_json_field breakdown[] = {
    TEXT(by), BOOL(asked), COUNT(class_total), LIST("classes", classes, class_count, class), {0},
};
#undef IN

#define IN struct lp_pool_wait
static const struct lp_json_field pool_wait[] = {
    TEXT(pool),
    DOUBLE(wait_s),
    {0},
};
#undef IN

#define IN struct lp_chain_step
static const struct lp_json_field step[] = {
    TEXT(id), MAYBE(name), TEXT(pool), COUNT(attempt), DOUBLE(wait_s), DOUBLE(run_s), {0},
};
#undef IN

#define IN struct lp_task_version
static const struct lp_json_field version[] = {
    TEXT(id),
    COUNT(tasks),
    DOUBLE(ideal_s),
    DOUBLE(turnaround_s),
    DOUBLE(elapsed_s),
    DOUBLE(slowdown),
    TEXTS(critical_path, critical_path_count),
    TEXTS(critical_names, critical_name_count),
    DOUBLE(chain_slowdown),
    DOUBLE(work_s),
    DOUBLE(mean_run_s),
    DOUBLE(work_per_core_s),
    COUNT(reruns),
    COUNT(missing_dependencies),
    COUNT(broken_edges),
    TEXTS(cycle, cycle_count),
    DOUBLE(running_s),
    DOUBLE(waiting_s),
    DOUBLE(rerun_s),
    DOUBLE(other_s),
    LIST("waiting_by_pool", pool_waits, pool_wait_count, pool_wait),
    COUNT(chain_tasks),
    LIST("chain", chain, chain_count, step),
    {0},
};
#undef IN

#define IN struct lp_task_row
static const struct lp_json_field row[] = {
    TEXT(id),        MAYBE(name),          TEXT(version),
    TEXT(pool),      COUNT(attempt),       DOUBLE(scheduled_s),
    DOUBLE(ready_s), DOUBLE(start_s),      DOUBLE(finish_s),
    DOUBLE(wait_s),  DOUBLE(naive_wait_s), DOUBLE(run_s),
    DOUBLE(slack_s), BOOL(critical),       {0},
};
#undef IN

#define IN struct lp_task_edges
static const struct lp_json_field edges[] = {
    COUNT(given),         COUNT(implied), COUNT(missing),         COUNT(left_out),
    COUNT(other_version), COUNT(broken),  COUNT(uncertain_waits), {0},
};
#undef IN

#define IN struct lp_task_reruns
static const struct lp_json_field reruns[] = {
    COUNT(tasks),   COUNT(attempts),      COUNT(unseen), DOUBLE(run_s),
    DOUBLE(wait_s), DOUBLE(turnaround_s), {0},
};
#undef IN

#define IN struct lp_task_event
static const struct lp_json_field event[] = {
    {"kind", LP_JSON_FIELD_CHOICE, offsetof(IN, kind), .choices = lp_task_event_names},
    MAYBE(pool),
    DOUBLE(from_s),
    DOUBLE(to_s),
    DOUBLE(running),
    DOUBLE(running_after),
    DOUBLE(queue_from),
    DOUBLE(queue_peak),
    DOUBLE(failure_share_below),
    DOUBLE(failure_share_above),
    DOUBLE(p_value),
    {0},
};
#undef IN

#define IN struct lp_task_difference
static const struct lp_json_field difference[] = {
    TEXT(measure),         DOUBLE(threshold_s),
    COUNT(first_versions), COUNT(second_versions),
    DOUBLE(first),         DOUBLE(second),
    DOUBLE(difference),    DOUBLE(low),
    DOUBLE(high),          {0},
};
#undef IN

#define IN struct lp_task_comparison
static const struct lp_json_field comparison[] = {
    TEXT(first),
    TEXT(second),
    LIST("differences", differences, difference_count, difference),
    {0},
};
#undef IN

#define IN struct lp_replay_figures
static const struct lp_json_field replay[] = {
    DOUBLE(mean_wait_s), DOUBLE(p90_wait_s),        DOUBLE(max_wait_s),
    DOUBLE(share_over),  DOUBLE(mean_turnaround_s), {0},
};
#undef IN

#define IN struct lp_what_if
static const struct lp_json_field what_if[] = {
    TEXT(change),
    MAYBE(pool),
    COUNT(tasks),
    DOUBLE(recorded_hosts),
    DOUBLE(hosts),
    OBJECT(recorded, replay),
    OBJECT(unchanged, replay),
    OBJECT(changed, replay),
    DOUBLE(error_s),
    DOUBLE(error_share),
    {0},
};
#undef IN

#define IN struct lp_task_input
static const struct lp_json_field input[] = {
    TEXT(name),
    TEXT(format),
    {0},
};
#undef IN

#define IN struct lp_tasks
static const struct lp_json_field findings[] = {
    LIST("inputs", inputs, input_count, input),
    BOOL(calendar),
    DOUBLE(from_s),
    DOUBLE(to_s),
    OBJECT(edges, edges),
    OBJECT(reruns, reruns),
    LIST("events", events, event_count, event),
    LIST("comparisons", comparisons, comparison_count, comparison),
    LIST("what_ifs", what_ifs, what_if_count, what_if),
    OBJECT(overall, pool),
    COUNT(pool_total),
    LIST("pools", pools, pool_count, pool),
    LIST("breakdowns", breakdowns, breakdown_count, breakdown),
    COUNT(version_total),
    OBJECT(slowdown, ratios),
    LIST("versions", versions, version_count, version),
    LIST("tasks", rows, row_count, row),
    {0},
};
#undef IN

static json_t *records_json(const struct lp_tasks *tasks)
{
    json_t *counts = json_object();
    json_t *locations = json_object();
    for (size_t i = 0; i < tasks->left_out.count; i++) {
        const struct lp_reason *reason = &tasks->left_out.items[i];
        lp_json_put(counts, reason->name, lp_json_integer(reason->count));
        if (reason->first_location)
            lp_json_put(locations, reason->name, lp_json_string(reason->first_location));
    }
    json_t *records = json_object();
    lp_json_put(records, "read", lp_json_integer(tasks->read));
    lp_json_put(records, "used", lp_json_integer(tasks->used));
    lp_json_put(records, "left_out", counts);
    lp_json_put(records, "first_places", locations);
    return records;
}

void lp_tasks_json_write(json_t *root, const struct lp_result *result)
{
    lp_json_put(root, "records", records_json(lp_tasks_of(result)));
    lp_json_fields_write(root, findings, lp_tasks_of(result));
    lp_json_put(root, "gantt", gantt_json(&lp_tasks_of(result)->gantt));
}

static void read_records(struct lp_cursor at, struct lp_tasks *tasks)
{
    tasks->read = lp_cursor_integer(lp_cursor_field(at, "read"), INT64_MAX);
    tasks->used = lp_cursor_integer(lp_cursor_field(at, "used"), INT64_MAX);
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

void lp_tasks_json_read(struct lp_cursor root, struct lp_result *result)
{
    read_records(lp_cursor_field(root, "records"), lp_tasks_of(result));
    lp_json_fields_read(root, findings, lp_tasks_of(result));
    read_gantt(lp_cursor_field(root, "gantt"), lp_tasks_of(result));
}
