#include "result/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stats/median.h"

/* Samples further apart than this factor are never in one group. */
#define GROUP_GAP 1.1

void lp_metrics_done(struct lp_metrics *metrics)
{
    for (size_t i = 0; i < metrics->job_count; i++) {
        struct lp_metric_job *job = &metrics->jobs[i];
        for (size_t j = 0; j < job->count; j++) {
            free(job->metrics[j].name);
            free(job->metrics[j].runs);
            free(job->metrics[j].groups);
            free(job->metrics[j].times);
        }
        free(job->metrics);
        free(job->name);
    }
    free(metrics->jobs);
    lp_interner_done(&metrics->job_names);
    free(metrics->kind);
    lp_node_free(metrics->workload);
    lp_interner_done(&metrics->workload_jobs);
    free(metrics->latency);
    free(metrics->storage);
    free(metrics->device);
    lp_origin_done(&metrics->origin);
    free(metrics->fault);
    free(metrics->breach);
    lp_inputs_done(&metrics->inputs);
    *metrics = (struct lp_metrics){0};
}

void lp_metrics_index_jobs(struct lp_metrics *metrics)
{
    lp_interner_done(&metrics->job_names);
    for (size_t i = 0; i < metrics->job_count; i++)
        lp_interner_add(&metrics->job_names, lp_slice_of(metrics->jobs[i].name));
}

struct lp_metric_job *lp_metrics_find_job(const struct lp_metrics *metrics, const char *name)
{
    assert(metrics->job_names.count == metrics->job_count);
    const uint32_t index = lp_interner_find(&metrics->job_names, lp_slice_of(name));
    return index == LP_NO_NAME ? NULL : &metrics->jobs[index];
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
        lp_interner_add(&metrics->job_names, lp_slice_of(name));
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
    run.noise = isfinite(run.noise) ? fabs(run.noise) : 0;
    *LP_APPEND(metric->runs, metric->run_count) = run;
}

void lp_metric_add_rate(struct lp_metric_job *job, const char *op, struct lp_metric_run per_second)
{
    bool is_io = strcmp(op, "read") == 0 || strcmp(op, "write") == 0 || strcmp(op, "trim") == 0 ||
                 strcmp(op, "mixed") == 0;
    LP_AUTO(lp_freep) char *name = lp_format("%s_%s", op, is_io ? "iops" : "per_second");
    lp_metric_add_run(job, name, per_second);
}

static bool is_gap(uint32_t lower_slot, uint32_t upper_slot)
{
    /* From slot 1024 on, each is at most a 1024th higher than the last. */
    if (lower_slot >= 1024 && upper_slot - lower_slot < 512 * fmin(GROUP_GAP - 1, 1))
        return false;
    return (double)lp_histogram_slot_low(lower_slot) / 1e6 <
           (double)lp_histogram_slot_low(upper_slot) / 1e6 / GROUP_GAP;
}

/* From the slowest down, each group an eighth of those before it, so that about a hundred serve for
 * any number of samples. */
static void add_groups(struct lp_metric *metric, const struct lp_histogram *samples)
{
    uint64_t seen = 0;
    uint64_t gathered = 0;
    for (size_t i = samples->bin_count; i-- > 0;) {
        gathered += samples->bins[i].count;
        if (i > 0 && gathered < seen / 8 &&
            !is_gap(samples->bins[i - 1].slot, samples->bins[i].slot))
            continue;
        const double value = (double)lp_histogram_slot_low(samples->bins[i].slot) / 1e6;
        *LP_APPEND(metric->groups, metric->group_count) =
            (struct lp_metric_samples){value, (double)gathered};
        seen += LP_MOVE(gathered);
    }
    metric->samples += (double)samples->count;
    metric->max = fmax(metric->max, (double)samples->max_ns / 1e6);
}

void lp_metric_add_percentile(struct lp_metric_job *job, const char *op,
                              const struct lp_percentile *percentile, struct lp_metric_run ns,
                              const struct lp_histogram *samples)
{
    double percent = percentile->percent;
    bool usual = percent == 50 || percent == 99 || percent == 99.9;
    LP_AUTO(lp_freep) char *name = lp_format("%s_%s_ms", op, percentile->field);
    lp_metric_add_run(job, name,
                      (struct lp_metric_run){ns.value / 1e6,
                                             ns.marks | (usual ? 0 : LP_MARK_OPTIONAL), ns.noise});
    struct lp_metric *metric = lp_metric_get(job, name);
    metric->percent = percent;
    if (!isnan(ns.value))
        add_groups(metric, samples);
}

void lp_metric_add_evidence(struct lp_metric *sum, const struct lp_metric *part)
{
    sum->fit_error = part->fit_error;
    sum->percent = part->percent;
    sum->samples += part->samples;
    sum->max = fmax(sum->max, part->max);
    for (size_t i = 0; i < part->group_count; i++)
        *LP_APPEND(sum->groups, sum->group_count) = part->groups[i];
    for (size_t i = 0; i < part->time_count; i++) {
        struct lp_metric_time time = part->times[i];
        time.run += sum->run_count;
        *LP_APPEND(sum->times, sum->time_count) = time;
    }
}

static bool is_status_beside(const char *name, const char *status)
{
    return lp_metric_is_status(name) && strncmp(name, status, strcspn(status, "_") + 1) == 0;
}

const struct lp_metric *lp_metric_find_any_status(const struct lp_metric_job *job, const char *name)
{
    for (size_t i = 0; job && i < job->count; i++)
        if (is_status_beside(job->metrics[i].name, name))
            return &job->metrics[i];
    return NULL;
}

struct lp_node *lp_metrics_workload_of(const struct lp_metrics *metrics, const char *job)
{
    const uint32_t index = lp_interner_find(&metrics->workload_jobs, lp_slice_of(job));
    return index == LP_NO_NAME ? NULL : metrics->workload->items[index];
}

void lp_metrics_set_workload(struct lp_metrics *metrics, const char *job, const char *key,
                             const char *value)
{
    if (!metrics->workload)
        metrics->workload = lp_node_new(LP_NODE_MAP, "workload");
    struct lp_node *settings = lp_metrics_workload_of(metrics, job);
    if (!settings) {
        /* lp_node_put() would search all the jobs again. */
        settings = lp_node_append(metrics->workload, lp_node_new(LP_NODE_MAP, "workload"));
        settings->key = lp_strdup(job);
        lp_interner_add(&metrics->workload_jobs, lp_slice_of(job));
    }
    lp_node_put(settings, key, lp_node_string(value, "workload"));
}

/* A run that is NAN and unmarked only holds the place of one that lacked the metric. */
static uint32_t marks_of_most(const struct lp_metric *metric)
{
    uint32_t marks = 0;
    for (uint32_t mark = LP_MARK_SCARCE; mark <= LP_MARK_DISTURBED; mark <<= 1) {
        size_t with = 0;
        size_t all = 0;
        for (size_t i = 0; i < metric->run_count; i++) {
            if (mark != LP_MARK_DISTURBED && metric->runs[i].marks & LP_MARK_DISTURBED &&
                !isnan(metric->value))
                continue;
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
    for (size_t i = 0; i < metric->run_count; i++)
        values[i] = metric->runs[i].noise;
    metric->noise = metric->run_count > 0 ? lp_median(values, metric->run_count) : 0;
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

/* A run that counted other statuses had none of this one. The operation's errors, which every run
 * reports, show how many runs there were. */
static void complete_status(struct lp_metric_job *job, struct lp_metric *status)
{
    LP_AUTO(lp_freep)
    char *name = lp_format("%.*s_errors", (int)strcspn(status->name, "_"), status->name);
    const struct lp_metric *errors = lp_metric_find(job, name);
    for (size_t i = 0; errors && i < errors->run_count; i++) {
        if (i == status->run_count)
            LP_APPEND(status->runs, status->run_count)->value = NAN;
        if (isnan(status->runs[i].value) && !isnan(errors->runs[i].value))
            status->runs[i].value = 0;
    }
    for (size_t i = 0; i < job->count; i++)
        if (is_status_beside(job->metrics[i].name, status->name))
            status->samples = fmax(status->samples, job->metrics[i].samples);
}

void lp_metrics_finalize(struct lp_metrics *metrics)
{
    for (size_t i = 0; i < metrics->job_count; i++) {
        struct lp_metric_job *job = &metrics->jobs[i];
        for (size_t j = 0; j < job->count; j++) {
            if (lp_metric_is_status(job->metrics[j].name))
                complete_status(job, &job->metrics[j]);
            finalize(&job->metrics[j]);
        }
    }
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
