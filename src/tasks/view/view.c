#include "tasks/view/view.h"

#include <math.h>

#include "tasks/tasks.h"
#include "tasks/view/charts.h"
#include "tasks/view/findings.h"
#include "tasks/view/labels.h"
#include "tasks/view/tables.h"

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

static void put_class(struct lp_table *records, const char *of, const struct lp_task_class *class)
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
    for (size_t i = 0; i < tasks->pool_count; i++)
        put_class(records, "pool", &tasks->pools[i].all);
    for (size_t i = 0; i < tasks->version_count; i++)
        put_version(records, &tasks->versions[i]);
    for (size_t i = 0; i < tasks->breakdown_count; i++) {
        LP_AUTO(lp_freep) char *of = lp_format("by %s", tasks->breakdowns[i].by);
        for (size_t j = 0; j < tasks->breakdowns[i].class_count; j++)
            put_class(records, of, &tasks->breakdowns[i].classes[j]);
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
    lp_tasks_add_tables(tasks, view);
    add_facts(tasks, view);
    if (!view->omits.charts)
        lp_tasks_add_charts(tasks, view);
    if (!view->omits.records)
        add_records(tasks, &view->records);
}
