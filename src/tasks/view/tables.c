#include "tasks/view/tables.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tasks/view/labels.h"

#define HEAD_ROWS 10
#define ASKED_ROWS 31
#define DETAIL_ROWS 200
#define LONGEST_WAITS 25
#define NARROW 26
#define WIDE 60

static char *title_of(const char *what, size_t from, size_t to, uint64_t total)
{
    if (from == 0 && to == total)
        return lp_words("%s", what);
    return lp_words("%s (%zu to %zu of %s)", what, from + 1, to, lp_words_count(total).text);
}

static void put_class(struct lp_table *table, const char *heading,
                      const struct lp_task_class *class, size_t thresholds)
{
    lp_table_add_row(table, LP_TONE_PLAIN);
    lp_table_put_text(table, heading, "%s",
                      lp_words_shorten(class->name, table->detail ? WIDE : NARROW).text);
    lp_table_put_count(table, "tasks", class->tasks);
    lp_task_put_duration(table, "mean", class->wait.mean);
    lp_task_put_duration(table, "longest", class->wait.max);
    for (size_t i = 0; i < thresholds; i++) {
        struct lp_waits_over over =
            i < class->over_count ? class->over[i] : (struct lp_waits_over){NAN, 0, NAN};
        LP_AUTO(lp_freep)
        char *name = lp_format("> %s", lp_task_duration_label(over.threshold_s).text);
        lp_table_put_number(table, name, over.share, LP_QUANTITY_FRACTION)->optional = i > 0;
    }
    lp_task_put_duration(table, "naive mean", class->naive_wait.mean)->optional = true;
    lp_task_put_duration(table, "p50", class->wait.p50)->optional = true;
    lp_task_put_duration(table, "p90", class->wait.p90)->optional = true;
    lp_task_put_duration(table, "p99", class->wait.p99)->optional = true;
}

static void add_pools(const struct lp_tasks *tasks, size_t from, size_t to, struct lp_view *view)
{
    to = LP_MIN(to, tasks->pool_count);
    struct lp_table table = {.title = title_of("Waits by pool", from, to, tasks->pool_total),
                             .detail = from > 0};
    for (size_t i = from; i < to; i++) {
        const struct lp_task_pool *pool = &tasks->pools[i];
        put_class(&table, "pool", &pool->all, tasks->pools[0].all.over_count);
        lp_task_put_duration(&table, "held versions up", pool->held_up_s)->optional = true;
        lp_table_put_number(&table, "peak running", pool->peak_running, LP_QUANTITY_NUMBER)
            ->optional = true;
    }
    lp_view_add_table(view, &table);
}

static const char *heading_of(const char *by)
{
    static const char *const headings[][2] = {{"hour", "hour scheduled, UTC"},
                                              {"grouped", "task group or none"},
                                              {"kind", "patch or mainline"}};
    for (size_t i = 0; i < LP_COUNT(headings); i++)
        if (strcmp(by, headings[i][0]) == 0)
            return headings[i][1];
    return by;
}

static void add_classes(const struct lp_task_breakdown *breakdown, size_t from, size_t to,
                        struct lp_view *view)
{
    to = LP_MIN(to, breakdown->class_count);
    LP_AUTO(lp_freep) char *what = lp_format("Waits by %s", heading_of(breakdown->by));
    struct lp_table table = {.title = title_of(what, from, to, breakdown->class_total),
                             .detail = from > 0 || !breakdown->asked};
    for (size_t i = from; i < to; i++)
        put_class(&table, breakdown->by, &breakdown->classes[i], breakdown->classes[0].over_count);
    lp_view_add_table(view, &table);
}

static void add_versions(const struct lp_tasks *tasks, size_t from, size_t to, struct lp_view *view)
{
    to = LP_MIN(to, tasks->version_count);
    struct lp_table table = {.title =
                                 title_of("Versions, worst first", from, to, tasks->version_total),
                             .detail = from > 0};
    for (size_t i = from; i < to; i++) {
        const struct lp_task_version *version = &tasks->versions[i];
        lp_table_add_row(&table, version->cycle_count > 0 ? LP_TONE_DOUBT : LP_TONE_PLAIN);
        lp_table_put_text(&table, "version", "%s",
                          lp_words_shorten(version->id, table.detail ? WIDE : NARROW).text);
        lp_table_put_count(&table, "tasks", version->tasks);
        lp_table_put_text(&table, "slowdown", "%s",
                          version->cycle_count > 0 ? "cycle"
                                                   : lp_task_ratio_label(version->slowdown).text)
            ->numeric = true;
        lp_task_put_duration(&table, "turnaround", version->turnaround_s);
        lp_task_put_duration(&table, "elapsed", version->elapsed_s);
        lp_task_put_duration(&table, "ideal", version->ideal_s);
        lp_task_put_duration(&table, "waiting", version->waiting_s)->optional = true;
        lp_task_put_duration(&table, "reruns", version->rerun_s)->optional = true;
        lp_task_put_duration(&table, "running", version->running_s)->optional = true;
        lp_task_put_duration(&table, "other", version->other_s)->optional = true;
        lp_task_put_duration(&table, "mean run", version->mean_run_s)->optional = true;
    }
    lp_view_add_table(view, &table);
}

static void put_task(struct lp_table *table, const char *name, const char *id, uint64_t attempt)
{
    lp_table_add_row(table, LP_TONE_PLAIN);
    LP_AUTO(lp_freep)
    char *suffix = attempt > 0 ? lp_format(" (rerun %s)", lp_words_count(attempt).text) : NULL;
    lp_table_put_text(table, "task", "%s%s",
                      lp_words_shorten(name ? name : id, table->detail ? WIDE : 40).text,
                      suffix ? suffix : "");
}

static void add_chain(const struct lp_task_version *version, struct lp_view *view)
{
    LP_AUTO(lp_freep)
    char *heaviest = lp_format(": the heaviest %zu of %s tasks", version->chain_count,
                               lp_words_count(version->chain_tasks).text);
    struct lp_table table = {
        .title = lp_words("The chain that ended %s%s", lp_words_shorten(version->id, 40).text,
                          version->chain_tasks > version->chain_count ? heaviest : ""),
    };
    for (size_t i = 0; i < version->chain_count; i++) {
        const struct lp_chain_step *step = &version->chain[i];
        put_task(&table, step->name, step->id, step->attempt);
        lp_table_put_text(&table, "pool", "%s", lp_words_shorten(step->pool, NARROW).text);
        lp_task_put_duration(&table, "waited", step->wait_s);
        lp_task_put_duration(&table, "ran", step->run_s);
    }
    lp_view_add_table(view, &table);
}

static int by_longest_wait(const void *left, const void *right)
{
    const struct lp_task_row *a = left;
    const struct lp_task_row *b = right;
    return a->wait_s != b->wait_s ? (a->wait_s < b->wait_s ? 1 : -1) : strcmp(a->id, b->id);
}

static int by_least_slack(const void *left, const void *right)
{
    const struct lp_task_row *a = left;
    const struct lp_task_row *b = right;
    return a->slack_s != b->slack_s ? (a->slack_s > b->slack_s ? 1 : -1) : strcmp(a->id, b->id);
}

/* With a version, its tasks by least slack; without, all tasks by longest wait. */
static void add_rows(const struct lp_tasks *tasks, const char *version, struct lp_view *view)
{
    LP_AUTO(lp_freep) struct lp_task_row *rows = lp_alloc_array(tasks->row_count, sizeof *rows);
    size_t count = 0;
    for (const struct lp_task_row *row = tasks->rows; row < tasks->rows + tasks->row_count; row++)
        if (version ? strcmp(row->version, version) == 0 && !isnan(row->slack_s) : row->wait_s > 0)
            rows[count++] = *row;
    qsort(rows, count, sizeof *rows, version ? by_least_slack : by_longest_wait);
    struct lp_table table = {
        .title = version ? lp_words("Least slack in %s", version) : lp_words("The longest waits"),
        .detail = true,
    };
    for (size_t i = 0; i < LP_MIN(count, version ? DETAIL_ROWS / 4 : LONGEST_WAITS); i++) {
        put_task(&table, rows[i].name, rows[i].id, rows[i].attempt);
        lp_table_put_text(&table, "pool", "%s", rows[i].pool);
        lp_task_put_duration(&table, "waited", rows[i].wait_s);
        lp_task_put_duration(&table, "ran", rows[i].run_s);
        lp_task_put_duration(&table, "slack", rows[i].slack_s);
        if (!version)
            lp_table_put_text(&table, "version", "%s", rows[i].version)->optional = true;
    }
    lp_view_add_table(view, &table);
}

static void add_events(const struct lp_tasks *tasks, struct lp_view *view)
{
    static const char *const names[] = {"host cap", "lost capacity", "failures under load"};
    struct lp_table table = {.title = lp_words("Events"), .detail = true};
    for (size_t i = 0; i < LP_MIN(tasks->event_count, DETAIL_ROWS); i++) {
        const struct lp_task_event *event = &tasks->events[i];
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "event", "%s", names[event->kind]);
        lp_table_put_text(&table, "pool", "%s", event->pool ? event->pool : "all");
        lp_table_put_text(&table, "from", "%s", lp_task_time_label(tasks, event->from_s).text);
        lp_task_put_duration(&table, "for", event->to_s - event->from_s);
        lp_table_put_number(&table, "running", round(event->running), LP_QUANTITY_NUMBER);
        lp_table_put_number(&table, "then", round(event->running_after), LP_QUANTITY_NUMBER);
        lp_table_put_number(&table, "queue", round(event->queue_peak), LP_QUANTITY_NUMBER);
    }
    lp_view_add_table(view, &table);
}

void lp_tasks_add_tables(const struct lp_tasks *tasks, struct lp_view *view)
{
    if (tasks->overall.all.waits > 0) {
        add_pools(tasks, 0, HEAD_ROWS, view);
        add_pools(tasks, HEAD_ROWS, DETAIL_ROWS, view);
    }
    add_versions(tasks, 0, HEAD_ROWS, view);
    add_versions(tasks, HEAD_ROWS, DETAIL_ROWS / 4, view);
    if (tasks->version_count > 0) {
        add_chain(&tasks->versions[0], view);
        add_rows(tasks, tasks->versions[0].id, view);
    }
    for (size_t i = 0; i < tasks->breakdown_count; i++) {
        add_classes(&tasks->breakdowns[i], 0, ASKED_ROWS, view);
        add_classes(&tasks->breakdowns[i], ASKED_ROWS, DETAIL_ROWS, view);
    }
    add_events(tasks, view);
    add_rows(tasks, NULL, view);
}
