#include "tasks/tasks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "result/metrics.h"
#include "tasks/tasks_json.h"
#include "tasks/view/view.h"

const char *const lp_task_event_names[] = {"host_cap", "capacity_loss", "failures_under_load",
                                           NULL};

static void class_done(struct lp_task_class *class)
{
    free(class->name);
    free(class->over);
}

static void pool_done(struct lp_task_pool *pool)
{
    class_done(&pool->all);
    free(pool->bins);
    free(pool->moments);
}

static void breakdown_done(struct lp_task_breakdown *breakdown)
{
    for (size_t i = 0; i < breakdown->class_count; i++)
        class_done(&breakdown->classes[i]);
    free(breakdown->classes);
    free(breakdown->by);
}

void lp_task_version_drop_chain(struct lp_task_version *version)
{
    for (size_t i = 0; i < version->chain_count; i++) {
        free(version->chain[i].id);
        free(version->chain[i].name);
        free(version->chain[i].pool);
    }
    free(version->chain);
    version->chain = NULL;
    version->chain_count = 0;
}

void lp_task_version_done(struct lp_task_version *version)
{
    for (size_t i = 0; i < version->pool_wait_count; i++)
        free(version->pool_waits[i].pool);
    lp_task_version_drop_chain(version);
    lp_free_texts(version->critical_path, version->critical_path_count);
    lp_free_texts(version->critical_names, version->critical_name_count);
    lp_free_texts(version->cycle, version->cycle_count);
    free(version->pool_waits);
    free(version->id);
    *version = (struct lp_task_version){0};
}

static void row_done(struct lp_task_row *row)
{
    free(row->id);
    free(row->name);
    free(row->version);
    free(row->pool);
}

static void comparison_done(struct lp_task_comparison *comparison)
{
    for (size_t i = 0; i < comparison->difference_count; i++)
        free(comparison->differences[i].measure);
    free(comparison->differences);
    free(comparison->first);
    free(comparison->second);
}

static void what_if_done(struct lp_what_if *what_if)
{
    free(what_if->change);
    free(what_if->pool);
}

static void input_done(struct lp_task_input *input)
{
    free(input->name);
    free(input->format);
}

static void event_done(struct lp_task_event *event)
{
    free(event->pool);
}

#define RELEASE(items, count, done)                                                                \
    for (size_t i = 0; i < (count); i++)                                                           \
        done(&(items)[i]);                                                                         \
    free(items)

void lp_tasks_done(struct lp_tasks *tasks)
{
    RELEASE(tasks->inputs, tasks->input_count, input_done);
    RELEASE(tasks->pools, tasks->pool_count, pool_done);
    RELEASE(tasks->breakdowns, tasks->breakdown_count, breakdown_done);
    RELEASE(tasks->versions, tasks->version_count, lp_task_version_done);
    RELEASE(tasks->rows, tasks->row_count, row_done);
    RELEASE(tasks->events, tasks->event_count, event_done);
    RELEASE(tasks->comparisons, tasks->comparison_count, comparison_done);
    RELEASE(tasks->what_ifs, tasks->what_if_count, what_if_done);
    pool_done(&tasks->overall);
    lp_reasons_done(&tasks->left_out);
    free(tasks->gantt.bars);
    *tasks = (struct lp_tasks){0};
}

static void done(struct lp_result *result)
{
    lp_tasks_done(lp_tasks_of(result));
}

static void add_metrics(const struct lp_result *result, const char *result_name,
                        struct lp_metrics *metrics)
{
    (void)result_name;
    const struct lp_tasks *tasks = lp_tasks_of(result);
    for (size_t i = 0; i < tasks->pool_count; i++) {
        const struct lp_task_class *pool = &tasks->pools[i].all;
        for (size_t j = 0; j < pool->over_count; j++) {
            LP_AUTO(lp_freep)
            char *name = lp_format("waits_over_%.15gs", pool->over[j].threshold_s);
            lp_metric_add_run(lp_metrics_job(metrics, pool->name ? pool->name : ""), name,
                              (struct lp_metric_run){.value = pool->over[j].share});
        }
    }
    if (tasks->version_total == 0)
        return;
    struct lp_metric_job *job = lp_metrics_job(metrics, "versions");
    lp_metric_add_run(job, "slowdown_p50", (struct lp_metric_run){.value = tasks->slowdown.p50});
    lp_metric_add_run(job, "slowdown_mean", (struct lp_metric_run){.value = tasks->slowdown.mean});
}

const struct lp_result_kind lp_tasks_kind = {
    .name = "tasks",
    .body_size = sizeof(struct lp_tasks),
    .done = done,
    .view = lp_tasks_view,
    .write = lp_tasks_json_write,
    .read = lp_tasks_json_read,
    .metrics = add_metrics,
};
