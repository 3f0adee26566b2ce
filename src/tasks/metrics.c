#include "tasks/metrics.h"

#include <math.h>
#include <string.h>

#include "base/interner.h"
#include "tasks/analysis/sort.h"
#include "tasks/tasks.h"

/* A baseline keeps this many jobs. A result lists more, so that none goes missing by its rank. */
#define JOBS_KEPT 500
/* A job that runs this often for each version is expected to keep doing so. */
#define STEADY_RUNS 0.9
/* The 90th percentile of a normal distribution, in standard deviations. */
#define NORMAL_P90 1.2816
/* Neighbouring versions share the state of their pools, so more count as no more than this. */
#define INDEPENDENT_MAX 8

static void add_waits(const struct lp_tasks *tasks, struct lp_metrics *metrics)
{
    for (size_t i = 0; i < tasks->pool_count; i++) {
        const struct lp_task_class *pool = &tasks->pools[i].all;
        for (size_t j = 0; j < pool->over_count; j++) {
            LP_AUTO(lp_freep)
            char *name = lp_format("waits_over_%.15gs", pool->over[j].threshold_s);
            lp_metric_add_run(lp_metrics_job(metrics, pool->name ? pool->name : ""), name,
                              (struct lp_metric_run){.value = pool->over[j].share});
        }
    }
}

static double noise_of_average(double variation, uint64_t count)
{
    return variation / sqrt((double)LP_MIN(count, INDEPENDENT_MAX));
}

static void add_spread(struct lp_metric_job *job, const char *median, const char *mean,
                       struct lp_task_spread spread, uint64_t count)
{
    double noise = noise_of_average(log(spread.p90 / spread.p50) / NORMAL_P90, count);
    lp_metric_add_run(job, median, (struct lp_metric_run){.value = spread.p50, .noise = noise});
    lp_metric_add_run(job, mean, (struct lp_metric_run){.value = spread.mean, .noise = noise});
}

/* An older result has no such figure, but may list every version. */
static struct lp_task_spread turnaround_of(const struct lp_tasks *tasks)
{
    if (tasks->turnaround.mean > 0)
        return tasks->turnaround;
    LP_AUTO(lp_freep) double *times_s = lp_alloc_array(tasks->version_count, sizeof *times_s);
    size_t count = 0;
    for (size_t i = 0; tasks->version_count == tasks->version_total && i < tasks->version_count;
         i++)
        if (!isnan(tasks->versions[i].turnaround_s) && !tasks->versions[i].partial)
            times_s[count++] = tasks->versions[i].turnaround_s;
    return lp_task_spread_of(times_s, count);
}

static void add_job(const struct lp_tasks *tasks, const struct lp_task_job *job, size_t rank,
                    struct lp_metrics *metrics)
{
    /* Most CI systems stamp whole seconds, and each end of a run is then off by up to one. */
    const double total_s = job->mean_run_s * (double)job->runs;
    const double rounding_s2 = fabs(total_s - round(total_s)) < 1e-6 ? 1.0 / 6 : 0;
    const double variation = sqrt(job->variance_s2 + rounding_s2) / job->mean_run_s;
    /* A job that most versions lack may well be absent from the next input. */
    const bool regular = rank < JOBS_KEPT && 2 * job->runs > tasks->version_total && total_s > 0;
    LP_AUTO(lp_freep) char *name = lp_format("job %s", job->name);
    lp_metric_add_run(lp_metrics_job(metrics, name), "run_mean_s",
                      (struct lp_metric_run){job->mean_run_s, regular ? 0 : LP_MARK_OPTIONAL,
                                             noise_of_average(variation, job->runs)});
    /* Work that is skipped makes a pipeline faster. A job that comes and goes anyway is not held to
     * its count. */
    const double runs = (double)job->runs / (double)tasks->version_total;
    lp_metric_add_run(
        lp_metrics_job(metrics, name), "runs_per_version",
        (struct lp_metric_run){.value = runs,
                               .marks = regular && runs >= STEADY_RUNS ? 0 : LP_MARK_OPTIONAL});
}

/* An older result has no jobs, but may list every task. */
static void add_jobs_of_rows(const struct lp_tasks *tasks, struct lp_metrics *metrics)
{
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    LP_AUTO(lp_freep) struct lp_task_job *jobs = lp_alloc_array(tasks->row_count, sizeof *jobs);
    for (size_t i = 0; i < tasks->row_count; i++) {
        const struct lp_task_row *row = &tasks->rows[i];
        char *name = row->name ? row->name : row->id;
        struct lp_task_job *job = &jobs[lp_interner_add(&names, lp_slice_of(name))];
        job->name = name;
        lp_task_job_add_run(job, row->run_s);
    }
    for (size_t i = 0; i < LP_MIN(names.count, LP_TASK_JOBS_MAX); i++)
        add_job(tasks, &jobs[i], i, metrics);
}

void lp_tasks_metrics(const struct lp_result *result, const char *name, struct lp_metrics *metrics)
{
    (void)name;
    const struct lp_tasks *tasks = lp_tasks_of(result);
    add_waits(tasks, metrics);
    if (tasks->version_total == 0)
        return;
    struct lp_metric_job *job = lp_metrics_job(metrics, "versions");
    add_spread(job, "turnaround_p50_s", "turnaround_mean_s", turnaround_of(tasks),
               tasks->version_total);
    add_spread(job, "slowdown_p50", "slowdown_mean", tasks->slowdown, tasks->version_total);
    for (size_t i = 0; i < LP_MIN(tasks->job_count, LP_TASK_JOBS_MAX); i++)
        add_job(tasks, &tasks->jobs[i], i, metrics);
    if (tasks->job_count == 0 && tasks->row_count == tasks->used)
        add_jobs_of_rows(tasks, metrics);
}
