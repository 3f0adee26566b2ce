#include "gate/baseline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void lp_baseline_done(struct lp_baseline *baseline)
{
    free(baseline->origin);
    free(baseline->reason);
    lp_metrics_done(&baseline->metrics);
    lp_bands_done(&baseline->bands);
    *baseline = (struct lp_baseline){0};
}

static int compare_jobs(const void *a, const void *b)
{
    return strverscmp(((const struct lp_metric_job *)a)->name,
                      ((const struct lp_metric_job *)b)->name);
}

static int compare_metrics(const void *a, const void *b)
{
    return strverscmp(((const struct lp_metric *)a)->name, ((const struct lp_metric *)b)->name);
}

/* An optional percentile beside a usual one was put in the old file on purpose. Other optional
 * metrics have stopped meaning anything, as the latency of a step that now breaks its limits. */
static bool is_wanted(const struct lp_metric *metric, bool beside_usual,
                      const struct lp_metric_job *before)
{
    if (isnan(metric->value))
        return false;
    return !(metric->marks & LP_MARK_OPTIONAL) ||
           (beside_usual && lp_metric_rule(metric->name)->tail &&
            lp_metric_find(before, metric->name));
}

static void keep_wanted(struct lp_metrics *kept, struct lp_metric_job *job,
                        const struct lp_metric_job *before)
{
    struct lp_metric_job own = {0};
    for (size_t i = 0; i < job->count; i++)
        if (is_wanted(&job->metrics[i], own.count > 0, before))
            *LP_APPEND(own.metrics, own.count) = LP_MOVE(job->metrics[i]);
    if (own.count == 0)
        return;
    qsort(own.metrics, own.count, sizeof *own.metrics, compare_metrics);
    own.name = lp_strdup(job->name);
    *LP_APPEND(kept->jobs, kept->job_count) = own;
}

struct lp_baseline lp_baseline_make(struct lp_metrics *runs, const struct lp_baseline *replaced)
{
    struct lp_baseline baseline = {.metrics = LP_MOVE(*runs)};
    struct lp_metrics *kept = &baseline.metrics;
    LP_AUTO(lp_metrics_done)
    struct lp_metrics all = {.jobs = LP_TAKE(kept->jobs), .job_count = LP_MOVE(kept->job_count)};
    for (size_t i = 0; i < all.job_count; i++)
        keep_wanted(kept, &all.jobs[i], lp_metrics_find_job(&replaced->metrics, all.jobs[i].name));
    if (kept->jobs)
        qsort(kept->jobs, kept->job_count, sizeof *kept->jobs, compare_jobs);
    lp_metrics_index_jobs(kept);
    for (size_t i = 0; i < replaced->bands.count; i++)
        lp_bands_add(&baseline.bands, replaced->bands.items[i].pattern,
                     replaced->bands.items[i].band);
    return baseline;
}
