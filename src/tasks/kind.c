/* Results of the kind "tasks". */
#include "result/metrics.h"
#include "tasks/tasks.h"
#include "tasks/tasks_json.h"
#include "tasks/view/view.h"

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
