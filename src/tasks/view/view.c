#include "tasks/view/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/view.h"
#include "tasks/tasks.h"
#include "tasks/view/findings.h"
#include "tasks/view/labels.h"

/* The tables of a tasks result. The terminal gets the head of each ranking, and the rest is detail.
 */

#define HEAD_ROWS 10
#define ASKED_ROWS 31
#define DETAIL_ROWS 200
#define LONGEST_WAITS 25
#define NARROW 26
#define WIDE 60
/* With fewer tasks the Gantt chart shows every wait, and distributions would only repeat it. */
#define FEW_TASKS 50

static bool is_small(const struct lp_tasks *tasks)
{
    return tasks->terse && tasks->used < FEW_TASKS;
}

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

static void add_tables(const struct lp_tasks *tasks, struct lp_view *view)
{
    if (tasks->overall.all.waits > 0) {
        add_pools(tasks, 0, HEAD_ROWS, view);
        add_pools(tasks, HEAD_ROWS, DETAIL_ROWS, view);
    }
    add_versions(tasks, 0, HEAD_ROWS, view);
    add_versions(tasks, HEAD_ROWS, DETAIL_ROWS / 4, view);
    if (tasks->version_count > 0) {
        add_chain(&tasks->versions[0], view);
        if (!tasks->terse || tasks->versions[0].tasks > tasks->versions[0].chain_count)
            add_rows(tasks, tasks->versions[0].id, view);
    }
    for (size_t i = 0; i < tasks->breakdown_count; i++) {
        if (is_small(tasks) && !tasks->breakdowns[i].asked)
            continue;
        add_classes(&tasks->breakdowns[i], 0, ASKED_ROWS, view);
        add_classes(&tasks->breakdowns[i], ASKED_ROWS, DETAIL_ROWS, view);
    }
    add_events(tasks, view);
    if (!is_small(tasks))
        add_rows(tasks, NULL, view);
}

/* Gantt charts, and for all pools and each of the worst: the histogram of waits, waits over time,
 * and the waiting and running counts. */

#define DRAWN_POOLS 6
#define CROWDED_BARS 200
#define BIN_TICK_EVERY 2
#define FEW_MOMENTS 4
#define FEW_IN_POOL 20

static struct lp_axis time_axis(const struct lp_tasks *tasks)
{
    return (struct lp_axis){
        .title = lp_words("%s", tasks->calendar ? "time, UTC" : "time"),
        .quantity = tasks->calendar ? LP_QUANTITY_TIME : LP_QUANTITY_DURATION,
    };
}

static double place_of(const struct lp_tasks *tasks, double at_s)
{
    return tasks->calendar ? at_s : at_s * 1e9;
}

static struct lp_chart gantt_of(const struct lp_tasks *tasks, char *title)
{
    return (struct lp_chart){
        .kind = LP_CHART_GANTT,
        .title = title,
        .x = time_axis(tasks),
        .bad_means = "on its version's critical path",
    };
}

static void add_bar(const struct lp_tasks *tasks, const struct lp_gantt_bar *bar, bool marked,
                    bool with_version, struct lp_chart *chart)
{
    const struct lp_task_row *row = bar->row >= 0 ? &tasks->rows[bar->row] : NULL;
    const char *pool = bar->pool >= 0 ? tasks->pools[bar->pool].all.name : "a task";
    const char *name = row && row->name ? row->name : row ? row->id : pool;
    const struct lp_short_name own = lp_words_shorten(name, 60);
    char *label = row && with_version
                      ? lp_words("%s: %s", lp_words_shorten(row->version, 14).text, own.text)
                      : lp_words("%s", own.text);
    lp_chart_add_bar(chart,
                     (struct lp_bar){
                         .name = label,
                         .hover = row ? lp_words("%s in %s, slack %s", row->pool, row->version,
                                                 lp_task_duration_label(row->slack_s).text)
                                      : NULL,
                         .from = place_of(tasks, (double)bar->ready_ms / 1e3),
                         .middle = place_of(tasks, (double)bar->start_ms / 1e3),
                         .to = place_of(tasks, (double)bar->finish_ms / 1e3),
                         .doubt_from = NAN,
                         .bad_from = NAN,
                         .tone = marked ? LP_TONE_BAD : LP_TONE_PLAIN,
                     });
}

static bool is_in_worst_version(const struct lp_tasks *tasks, const struct lp_gantt_bar *bar)
{
    return bar->row >= 0 && tasks->version_count > 0 &&
           strcmp(tasks->rows[bar->row].version, tasks->versions[0].id) == 0;
}

static void add_gantt(const struct lp_tasks *tasks, struct lp_view *view)
{
    const struct lp_gantt *gantt = &tasks->gantt;
    struct lp_chart chart = gantt_of(tasks, lp_words("Tasks by scheduled time"));
    LP_AUTO(lp_freep)
    char *thinned = lp_format(" Of %s tasks, the longest wait among each few neighbours is drawn; "
                              "--from, --to and --pool show them all.",
                              lp_words_count(gantt->tasks).text);
    chart.caption = lp_words("A bar begins when nothing blocked the task any more.%s",
                             gantt->bar_count < gantt->tasks ? thinned : "");
    /* The marks of every version would cover a crowded chart. */
    const bool crowded = gantt->bar_count > CROWDED_BARS && tasks->version_total > 1;
    if (crowded)
        chart.bad_means = "on the worst version's critical path";
    for (const struct lp_gantt_bar *bar = gantt->bars; bar < gantt->bars + gantt->bar_count; bar++)
        add_bar(tasks, bar, bar->critical && (!crowded || is_in_worst_version(tasks, bar)),
                !crowded && tasks->version_total > 1, &chart);
    lp_view_add_chart(view, &chart);
}

static void add_worst_version(const struct lp_tasks *tasks, struct lp_view *view)
{
    if (tasks->version_total < 2 || tasks->version_count == 0 ||
        (tasks->terse && tasks->versions[0].tasks < 2))
        return;
    const struct lp_task_version *worst = &tasks->versions[0];
    struct lp_chart chart = gantt_of(tasks, lp_words("The worst version, %s", worst->id));
    for (size_t i = 0; i < tasks->gantt.bar_count; i++) {
        const struct lp_gantt_bar *bar = &tasks->gantt.bars[i];
        if (is_in_worst_version(tasks, bar))
            add_bar(tasks, bar, bar->critical, false, &chart);
    }
    if (chart.bar_count < worst->tasks)
        chart.caption = lp_words("%zu of its %s tasks are drawn.", chart.bar_count,
                                 lp_words_count(worst->tasks).text);
    lp_view_add_chart(view, &chart);
}

static void add_histogram(const struct lp_task_pool *pool, const char *name, struct lp_view *view)
{
    struct lp_chart chart = {
        .title = lp_words("Waits in %s", name),
        .x = {.title = lp_words("wait")},
        .y = {.title = lp_words("tasks"), .whole = true},
    };
    for (size_t i = 0; i < pool->bin_count; i += BIN_TICK_EVERY)
        lp_ticks_add(&chart.x.ticks, (double)i, lp_task_duration_label(pool->bins[i].from_s).text);
    if (pool->bin_count > 0)
        lp_ticks_add(&chart.x.ticks, (double)pool->bin_count,
                     lp_task_duration_label(pool->bins[pool->bin_count - 1].to_s).text);
    for (int naive = 0; naive < 2; naive++) {
        struct lp_series *series =
            lp_chart_add_series(&chart, naive ? LP_SERIES_GUIDE : LP_SERIES_BARS,
                                naive ? "naive, with time blocked" : "corrected");
        for (size_t i = 0; i < pool->bin_count; i++) {
            const struct lp_wait_bin *bin = &pool->bins[i];
            const uint64_t count = naive ? bin->naive_tasks : bin->tasks;
            lp_series_add(series, (struct lp_point){
                                      .x = (double)i + (naive ? 0.5 : 0),
                                      .x_end = (double)i + 1,
                                      .y = (double)count,
                                      .hover = lp_words("%s, %s to %s: %s", series->name,
                                                        lp_task_duration_label(bin->from_s).text,
                                                        lp_task_duration_label(bin->to_s).text,
                                                        lp_words_count(count).text),
                                  });
        }
    }
    lp_view_add_chart(view, &chart);
}

struct curve {
    const char *name;
    size_t offset; /* Of a double in a moment. */
    bool is_count; /* It is zero where there is no moment, and otherwise a time in seconds. */
};

static void add_curve(const struct lp_tasks *tasks, const struct lp_task_pool *pool,
                      struct curve curve, struct lp_chart *chart)
{
    struct lp_series *series = lp_chart_add_series(chart, LP_SERIES_CURVE, curve.name);
    double last_s = NAN;
    for (size_t i = 0; i < pool->moment_count; i++) {
        const double at_s = pool->moments[i].at_s;
        double value = 0;
        memcpy(&value, (const char *)&pool->moments[i] + curve.offset, sizeof value);
        if (isnan(value))
            continue;
        const bool after_gap = at_s - last_s > 1.5 * pool->interval_s;
        if (after_gap && curve.is_count) {
            lp_series_add(series,
                          (struct lp_point){.x = place_of(tasks, last_s + pool->interval_s)});
            lp_series_add(series, (struct lp_point){.x = place_of(tasks, at_s - pool->interval_s)});
        }
        lp_series_add(series, (struct lp_point){.x = place_of(tasks, at_s),
                                                .y = curve.is_count ? value : value * 1e9,
                                                .after_gap = after_gap && !curve.is_count});
        last_s = at_s;
    }
}

static void mark_events(const struct lp_tasks *tasks, const struct lp_task_pool *pool,
                        struct lp_chart *chart)
{
    for (size_t i = 0; i < tasks->event_count; i++) {
        const struct lp_task_event *event = &tasks->events[i];
        if (event->kind != LP_EVENT_FAILURES_UNDER_LOAD && event->pool &&
            strcmp(event->pool, pool->all.name) == 0)
            lp_ticks_add(&chart->rules, place_of(tasks, event->from_s),
                         event->kind == LP_EVENT_HOST_CAP ? "cap" : "loss");
    }
}

static void add_timelines(const struct lp_tasks *tasks, const struct lp_task_pool *pool,
                          const char *name, struct lp_view *view)
{
    if (pool->moment_count < (tasks->terse ? FEW_MOMENTS : 2))
        return;
    const struct lp_label interval = lp_task_duration_label(pool->interval_s);
    struct lp_chart waits = {
        .title = lp_words("Waits over time in %s", name),
        .caption = lp_words("Of the tasks that started in each %s.", interval.text),
        .x = time_axis(tasks),
        .y = {.title = lp_words("wait"), .quantity = LP_QUANTITY_DURATION},
    };
    add_curve(tasks, pool,
              (struct curve){"mean", offsetof(struct lp_pool_moment, mean_wait_s), false}, &waits);
    add_curve(tasks, pool,
              (struct curve){"longest", offsetof(struct lp_pool_moment, max_wait_s), false},
              &waits);
    if (!tasks->terse || (pool->all.wait.max > 0 && waits.series->point_count > 1))
        lp_view_add_chart(view, &waits);
    lp_chart_done(&waits);

    struct lp_chart counts = {
        .title = lp_words("Tasks waiting and running in %s", name),
        .caption = lp_words("Means over each %s.", interval.text),
        .x = time_axis(tasks),
        .y = {.title = lp_words("tasks")},
    };
    add_curve(tasks, pool,
              (struct curve){"running", offsetof(struct lp_pool_moment, running), true}, &counts);
    if (pool->all.waits > 0)
        add_curve(tasks, pool,
                  (struct curve){"waiting", offsetof(struct lp_pool_moment, waiting), true},
                  &counts);
    mark_events(tasks, pool, &counts);
    lp_view_add_chart(view, &counts);
}

static void add_pool(const struct lp_tasks *tasks, const struct lp_task_pool *pool,
                     const char *name, struct lp_view *view)
{
    if (is_small(tasks) || (tasks->terse && pool->all.tasks < FEW_IN_POOL))
        return;
    if (!tasks->terse || pool->bin_count > 1)
        add_histogram(pool, name, view);
    add_timelines(tasks, pool, name, view);
}

static void add_charts(const struct lp_tasks *tasks, struct lp_view *view)
{
    add_gantt(tasks, view);
    add_worst_version(tasks, view);
    if (tasks->pool_total > 1)
        add_pool(tasks, &tasks->overall, "all pools", view);
    for (size_t i = 0; i < LP_MIN(tasks->pool_count, DRAWN_POOLS); i++)
        add_pool(tasks, &tasks->pools[i], tasks->pools[i].all.name, view);
}

#define NAMED_INPUTS 5

static void put_record(struct lp_table *records, const char *of, const char *name,
                       const char *measure, double value)
{
    lp_table_add_row(records, LP_TONE_PLAIN);
    lp_table_put_text(records, "of", "%s", of);
    lp_table_put_text(records, "name", "%s", name);
    lp_table_put_text(records, "measure", "%s", measure);
    lp_table_put_number(records, "value", value, LP_QUANTITY_NUMBER);
}

static void put_class_record(struct lp_table *records, const char *of,
                             const struct lp_task_class *class)
{
    put_record(records, of, class->name, "tasks", (double)class->tasks);
    put_record(records, of, class->name, "mean_wait_s", class->wait.mean);
    put_record(records, of, class->name, "p50_wait_s", class->wait.p50);
    put_record(records, of, class->name, "p90_wait_s", class->wait.p90);
    put_record(records, of, class->name, "p99_wait_s", class->wait.p99);
    put_record(records, of, class->name, "max_wait_s", class->wait.max);
    put_record(records, of, class->name, "mean_naive_wait_s", class->naive_wait.mean);
    for (size_t i = 0; i < class->over_count; i++) {
        LP_AUTO(lp_freep) char *measure = lp_format("share_over_%gs", class->over[i].threshold_s);
        put_record(records, of, class->name, measure, class->over[i].share);
    }
}

static void put_version(struct lp_table *records, const struct lp_task_version *version)
{
    put_record(records, "version", version->id, "tasks", (double)version->tasks);
    put_record(records, "version", version->id, "slowdown", version->slowdown);
    put_record(records, "version", version->id, "turnaround_s", version->turnaround_s);
    put_record(records, "version", version->id, "elapsed_s", version->elapsed_s);
    put_record(records, "version", version->id, "ideal_s", version->ideal_s);
    put_record(records, "version", version->id, "running_s", version->running_s);
    put_record(records, "version", version->id, "waiting_s", version->waiting_s);
    put_record(records, "version", version->id, "rerun_s", version->rerun_s);
    put_record(records, "version", version->id, "other_s", version->other_s);
}

static void add_records(const struct lp_tasks *tasks, struct lp_table *records)
{
    for (size_t i = 0; i < tasks->advice_count; i++)
        put_record(records, "advice", tasks->advice[i].text, "saves_s", tasks->advice[i].saves_s);
    for (size_t i = 0; i < tasks->pool_count; i++)
        put_class_record(records, "pool", &tasks->pools[i].all);
    for (size_t i = 0; i < tasks->version_count; i++)
        put_version(records, &tasks->versions[i]);
    for (size_t i = 0; i < tasks->breakdown_count; i++) {
        LP_AUTO(lp_freep) char *of = lp_format("by %s", tasks->breakdowns[i].by);
        for (size_t j = 0; j < tasks->breakdowns[i].class_count; j++)
            put_class_record(records, of, &tasks->breakdowns[i].classes[j]);
    }
}

static void add_facts(const struct lp_tasks *tasks, struct lp_view *view)
{
    for (size_t i = 0; i < LP_MIN(tasks->input_count, NAMED_INPUTS); i++)
        lp_view_add_fact(view, "Input", "%s (%s)", tasks->inputs[i].name, tasks->inputs[i].format);
    if (tasks->input_count > NAMED_INPUTS)
        lp_view_add_fact(view, "Input", "%zu more", tasks->input_count - NAMED_INPUTS);
    if (!isnan(tasks->from_s))
        lp_view_add_fact(view, "Period", "%s to %s", lp_task_time_label(tasks, tasks->from_s).text,
                         lp_task_time_label(tasks, tasks->to_s).text);
}

void lp_tasks_view(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_tasks *tasks = lp_tasks_of(result);
    view->title = lp_words("Waits and slowdown of %s task%s", lp_words_count(tasks->used).text,
                           lp_words_plural(tasks->used));
    view->method = lp_words("A wait runs from when a task was scheduled and its dependencies had "
                            "finished, to its start. Turnaround is the time in which anything of a "
                            "version was scheduled or running; slowdown is that over its critical "
                            "path's run time.");
    lp_tasks_add_findings(tasks, view);
    add_tables(tasks, view);
    add_facts(tasks, view);
    if (!view->omits.charts)
        add_charts(tasks, view);
    if (!view->omits.records)
        add_records(tasks, &view->records);
}
