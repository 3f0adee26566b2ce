#include "result/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stats/median.h"

void lp_metrics_done(struct lp_metrics *metrics)
{
    for (size_t i = 0; i < metrics->job_count; i++) {
        struct lp_metric_job *job = &metrics->jobs[i];
        for (size_t j = 0; j < job->count; j++) {
            free(job->metrics[j].name);
            free(job->metrics[j].runs);
        }
        free(job->metrics);
        free(job->name);
    }
    free(metrics->jobs);
    free(metrics->kind);
    lp_node_free(metrics->workload);
    free(metrics->latency);
    lp_origin_done(&metrics->origin);
    free(metrics->fault);
    free(metrics->breach);
    lp_inputs_done(&metrics->inputs);
    *metrics = (struct lp_metrics){0};
}

struct lp_metric_job *lp_metrics_find_job(const struct lp_metrics *metrics, const char *name)
{
    for (size_t i = 0; i < metrics->job_count; i++)
        if (strcmp(metrics->jobs[i].name, name) == 0)
            return &metrics->jobs[i];
    return NULL;
}

struct lp_metric *lp_metric_find(const struct lp_metric_job *job, const char *name)
{
    for (size_t i = 0; job && i < job->count; i++)
        if (strcmp(job->metrics[i].name, name) == 0)
            return &job->metrics[i];
    return NULL;
}

struct lp_metric_job *lp_metrics_job(struct lp_metrics *metrics, const char *name)
{
    struct lp_metric_job *job = lp_metrics_find_job(metrics, name);
    if (!job) {
        job = LP_APPEND(metrics->jobs, metrics->job_count);
        job->name = lp_strdup(name);
    }
    return job;
}

struct lp_metric *lp_metric_get(struct lp_metric_job *job, const char *name)
{
    struct lp_metric *metric = lp_metric_find(job, name);
    if (!metric) {
        metric = LP_APPEND(job->metrics, job->count);
        *metric = (struct lp_metric){.name = lp_strdup(name), .value = NAN};
    }
    return metric;
}

void lp_metric_add_run(struct lp_metric_job *job, const char *name, struct lp_metric_run run)
{
    struct lp_metric *metric = lp_metric_get(job, name);
    run.value = isfinite(run.value) ? run.value : NAN;
    *LP_APPEND(metric->runs, metric->run_count) = run;
}

void lp_metric_add_rate(struct lp_metric_job *job, const char *op, struct lp_metric_run per_second)
{
    bool is_io = strcmp(op, "read") == 0 || strcmp(op, "write") == 0 || strcmp(op, "trim") == 0 ||
                 strcmp(op, "mixed") == 0;
    LP_AUTO(lp_freep) char *name = lp_format("%s_%s", op, is_io ? "iops" : "per_second");
    lp_metric_add_run(job, name, per_second);
}

void lp_metric_add_percentile(struct lp_metric_job *job, const char *op,
                              const struct lp_percentile *percentile, struct lp_metric_run ns)
{
    double percent = percentile->percent;
    bool usual = percent == 50 || percent == 99 || percent == 99.9;
    LP_AUTO(lp_freep) char *name = lp_format("%s_%s_ms", op, percentile->field);
    lp_metric_add_run(
        job, name,
        (struct lp_metric_run){ns.value / 1e6, ns.marks | (usual ? 0 : LP_MARK_OPTIONAL)});
}

void lp_metrics_set_workload(struct lp_metrics *metrics, const char *job, const char *key,
                             const char *value)
{
    if (!metrics->workload)
        metrics->workload = lp_node_new(LP_NODE_MAP, "workload");
    struct lp_node *settings = lp_node_get(metrics->workload, job);
    if (!settings)
        settings = lp_node_put(metrics->workload, job, lp_node_new(LP_NODE_MAP, "workload"));
    lp_node_put(settings, key, lp_node_string(value, "workload"));
}

/* A run that is NAN and unmarked only holds the place of one that lacked the metric. */
static uint32_t marks_of_most(const struct lp_metric *metric)
{
    uint32_t marks = 0;
    for (uint32_t mark = LP_MARK_SCARCE; mark <= LP_MARK_NO_BINS; mark <<= 1) {
        size_t with = 0;
        size_t all = 0;
        for (size_t i = 0; i < metric->run_count; i++) {
            with += (metric->runs[i].marks & mark) != 0;
            all += metric->runs[i].marks || !isnan(metric->runs[i].value);
        }
        marks |= 2 * with > all ? mark : 0;
    }
    return marks;
}

static void finalize(struct lp_metric *metric)
{
    LP_AUTO(lp_freep) double *values = lp_alloc_array(metric->run_count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < metric->run_count; i++)
        if (!isnan(metric->runs[i].value))
            values[count++] = metric->runs[i].value;
    metric->value = lp_median(values, count);
    lp_sort_values(values, count);
    metric->marks = marks_of_most(metric);
    /* No class lies between two others. */
    if (count > 0 && lp_metric_rule(metric->name)->unit == LP_METRIC_GROWTH)
        metric->value = values[(count - 1) / 2];
    /* A lower bound above the middle leaves the median where it is. */
    for (size_t i = 0; count > 0 && i < metric->run_count; i++)
        if (metric->runs[i].value <= values[count / 2])
            metric->marks |= metric->runs[i].marks & LP_MARK_AT_LEAST;
}

void lp_metrics_finalize(struct lp_metrics *metrics)
{
    for (size_t i = 0; i < metrics->job_count; i++)
        for (size_t j = 0; j < metrics->jobs[i].count; j++)
            finalize(&metrics->jobs[i].metrics[j]);
}

static char *breach_of(const struct lp_result *result, const char *name)
{
    const struct lp_probe_record *probe = lp_probe_records_breached(&result->probes);
    if (!probe)
        return NULL;
    return lp_format("the liveness probe \"%s\" was breached in %s%s%s", probe->name, name,
                     probe->first_breach ? ": " : "",
                     probe->first_breach ? probe->first_breach : "");
}

int lp_metrics_from_result(const struct lp_result *result, const char *name,
                           struct lp_metrics *metrics, struct lp_error *err)
{
    if (!result->kind->metrics)
        return lp_error_invalid(err, "%s is a gate's verdict; give the results that it judged",
                                name);
    if (result->status != LP_STATUS_COMPLETE)
        metrics->fault =
            lp_format("%s %s%s%s", name,
                      result->status == LP_STATUS_INTERRUPTED ? "was interrupted" : "is incomplete",
                      result->error ? ": " : "", result->error ? result->error : "");
    result->kind->metrics(result, name, metrics);
    metrics->kind = lp_strdup(result->kind->name);
    metrics->origin = lp_origin_copy_machine(&result->origin);
    metrics->run_count = 1;
    metrics->breach = breach_of(result, name);
    return 0;
}
