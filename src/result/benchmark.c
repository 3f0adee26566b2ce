#include "result/benchmark.h"

#include <math.h>
#include <stdlib.h>

#include "base/time_unit.h"
#include "stats/median.h"

/* More repeats than this are kept as evenly spaced quantiles, of which the median is one. */
#define REPEATS_MAX 500
#define QUANTILES 101

/* 0 if it is no unit of size. Go and criterion count "MB" in powers of ten. */
static double bytes_in(struct lp_slice unit)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {
        {"B", 1},        {"bytes", 1},       {"kB", 1e3},        {"MB", 1e6},
        {"GB", 1e9},     {"kilobytes", 1e3}, {"megabytes", 1e6}, {"gigabytes", 1e9},
        {"KiB", 0x1p10}, {"MiB", 0x1p20},    {"GiB", 0x1p30},
    };
    /* "Mb" is bits. */
    for (size_t i = 0; i < LP_COUNT(units); i++)
        if (lp_slice_is_like(unit, units[i].name) && unit.data[unit.size - 1] != 'b')
            return units[i].bytes;
    return 0;
}

static double seconds_in(struct lp_slice unit)
{
    return lp_slice_is(unit, "ps") ? 1e-12 : lp_time_unit_seconds(unit);
}

/* `what`, or else `otherwise`, with the ending unless it has it. */
static struct lp_measure_name named(struct lp_slice what, struct lp_slice otherwise,
                                    const char *ending, double factor)
{
    struct lp_measure_name name = {.factor = factor};
    what = what.size > 0 ? what : otherwise;
    what.size = LP_MIN(what.size, sizeof name.text - 60);
    const bool has_ending = what.size >= strlen(ending) &&
                            lp_slice_is(lp_slice_after(what, what.size - strlen(ending)), ending);
    snprintf(name.text, sizeof name.text, "%.*s%.50s", LP_SLICE_ARGUMENTS(what),
             has_ending ? "" : ending);
    return name;
}

struct lp_measure_name lp_benchmark_measure(struct lp_slice what, struct lp_slice unit)
{
    const char *slash = memrchr(unit.data, '/', unit.size);
    const struct lp_slice top = {unit.data, slash ? (size_t)(slash - unit.data) : unit.size};
    const struct lp_slice per = lp_slice_after(unit, slash ? top.size + 1 : top.size);
    const bool each = !slash || lp_slice_is(per, "op") || lp_slice_starts(per, "iter");
    if (seconds_in(per) > 0 && bytes_in(top) > 0)
        return named(what, lp_slice_of("bytes"), "_per_second", bytes_in(top) / seconds_in(per));
    if (seconds_in(per) > 0)
        return named(what, top.size > 0 ? top : lp_slice_of("ops"), "_per_second",
                     1 / seconds_in(per));
    if (each && seconds_in(top) > 0)
        return named(what, lp_slice_of("time"), "_s", seconds_in(top));
    if (each && bytes_in(top) > 0)
        return named(what, lp_slice_of(slash ? "allocated" : "size"), "_bytes", bytes_in(top));
    if (each && lp_slice_is(top, "allocs"))
        return named(what, lp_slice_of("allocations"), "", 1);
    if (what.size == 0 || unit.size == 0)
        return named(what, unit.size == 0 ? lp_slice_of("value") : each ? top : unit, "", 1);
    LP_AUTO(lp_freep) char *ending = lp_format(" (%.*s)", LP_SLICE_ARGUMENTS(unit));
    return named(what, what, ending, 1);
}

void lp_benchmark_add_estimate(const struct lp_metrics_reading *reading, const char *job,
                               const char *name, double value, double error)
{
    if (!(fabs(value) <= LP_BENCHMARK_VALUE_MAX))
        return;
    /* These mean a class or a share to the gate, which another tool's figure is not. */
    const bool is_taken =
        lp_metric_rule(name)->absolute && strcmp(reading->account->format, "k6") != 0;
    LP_AUTO(lp_freep) char *other = is_taken ? lp_format("%s (value)", name) : NULL;
    for (char *at = other; at && (at = strchr(at, '_'));)
        *at = ' ';
    lp_metric_add_run(lp_metrics_job(reading->metrics, job), other ? other : name,
                      (struct lp_metric_run){.value = value, .noise = error / value});
}

void lp_benchmark_add(const struct lp_metrics_reading *reading, const char *job, const char *name,
                      double value)
{
    lp_benchmark_add_estimate(reading, job, name, value, 0);
}

void lp_benchmark_fail(const struct lp_metrics_reading *reading, const char *job)
{
    lp_metrics_job(reading->metrics, job)->was_idle = true;
}

static void thin(struct lp_metric *metric)
{
    if (metric->run_count <= REPEATS_MAX)
        return;
    const size_t count = metric->run_count;
    LP_AUTO(lp_freep) double *values = lp_alloc_array(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = metric->runs[i].value;
    lp_sort_values(values, count);
    for (size_t i = 0; i < QUANTILES; i++)
        metric->runs[i].value = values[(2 * i + 1) * count / (2 * (size_t)QUANTILES)];
    metric->runs[QUANTILES / 2].value = lp_median(values, count);
    metric->run_count = QUANTILES;
}

int lp_benchmark_finish(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    struct lp_metrics *metrics = reading->metrics;
    const char *file = reading->input->name;
    LP_AUTO(lp_metrics_done) struct lp_metrics failed = {0};
    size_t kept = 0;
    for (size_t i = 0; i < metrics->job_count; i++) {
        const struct lp_metric_job job = metrics->jobs[i];
        if (job.was_idle) {
            *LP_APPEND(failed.jobs, failed.job_count) = job;
            continue;
        }
        metrics->jobs[kept++] = job;
        for (size_t j = 0; j < job.count; j++)
            thin(&job.metrics[j]);
    }
    reading->account->used = metrics->job_count = kept;
    lp_metrics_index_jobs(metrics);
    metrics->kind = lp_strdup(LP_METRICS_BENCHMARK);
    metrics->run_count = 1;
    lp_reasons_add(&reading->account->reasons, "failed", failed.job_count, NULL);
    if (kept == 0 && failed.job_count == 0)
        return lp_error_invalid(err, "%s: read as the output of %s, it holds no figure", file,
                                reading->account->format);
    if (kept == 0 && !metrics->fault)
        metrics->fault = lp_format("%s: \"%s\" failed", file, failed.jobs[0].name);
    for (size_t i = 0; kept > 0 && i < LP_MIN(failed.job_count, 10); i++)
        lp_warnings_add(reading->warnings, "benchmark_failed",
                        "%s: \"%s\" failed, so its figures are left out", file,
                        failed.jobs[i].name);
    return 0;
}
