#include "tasks/view/charts.h"

#include <math.h>
#include <string.h>

#include "tasks/view/labels.h"

#define DRAWN_POOLS 6
#define CROWDED_BARS 200
#define BIN_TICK_EVERY 2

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
    if (tasks->version_total < 2 || tasks->version_count == 0)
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
    if (pool->moment_count < 2)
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
    lp_view_add_chart(view, &waits);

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
    add_histogram(pool, name, view);
    add_timelines(tasks, pool, name, view);
}

void lp_tasks_add_charts(const struct lp_tasks *tasks, struct lp_view *view)
{
    add_gantt(tasks, view);
    add_worst_version(tasks, view);
    if (tasks->pool_total > 1)
        add_pool(tasks, &tasks->overall, "all pools", view);
    for (size_t i = 0; i < LP_MIN(tasks->pool_count, DRAWN_POOLS); i++)
        add_pool(tasks, &tasks->pools[i], tasks->pools[i].all.name, view);
}
