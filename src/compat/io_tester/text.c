/* io_tester's text report. */
#include <math.h>

#include "base/clock.h"
#include "compat/io_tester/figures.h"
#include "compat/io_tester/report.h"
#include "workloads/cpu.h"
#include "workloads/disk/keys.h"
#include "workloads/http/keys.h"

static const char *const kinds[] = {
    [LP_JOB_RANDREAD] = "RAND READ",
    [LP_JOB_RANDWRITE] = "RAND WRITE",
    [LP_JOB_SEQREAD] = "SEQ READ",
    [LP_JOB_SEQWRITE] = "SEQ WRITE",
    [LP_JOB_OVERWRITE] = "SEQ WRITE",
    [LP_JOB_APPEND] = "APPEND",
    [LP_JOB_RANDRW] = "RAND READ/WRITE",
    [LP_JOB_RW] = "SEQ READ/WRITE",
    [LP_JOB_SYNC] = "SYNC",
    [LP_JOB_CREATE] = "CREATE",
    [LP_JOB_UNLINK] = "UNLINK",
    [LP_JOB_CPU] = "CPU execution time",
    [LP_JOB_HTTP] = "HTTP",
};

/* A drawn quantity is shown as its range. */
static void write_amount(FILE *out, const struct lp_distribution *amount, double unit,
                         const char *rest)
{
    if (amount->lowest < amount->highest)
        fprintf(out, "%.12g..", (double)amount->lowest / unit);
    fprintf(out, "%.12g%s", (double)amount->highest / unit, rest);
}

static void write_settings(FILE *out, const struct lp_job *job, uint32_t loops)
{
    if (job->type == LP_JOB_CPU)
        write_amount(out, &job->ops[0].amounts, LP_US, " us ");
    else if (lp_job_is(job, LP_TYPES_DATA))
        write_amount(out, &job->ops[0].amounts, 1, "-byte ");
    fprintf(out, "%s, %u concurrent requests, ", kinds[job->type], loops);
    if (job->think_ns.highest > 0)
        write_amount(out, &job->think_ns, LP_US, " us think time");
    else
        fputs("NO think time", out);
}

static void write_row(FILE *out, const char *label, double value, const char *unit)
{
    if (isnan(value))
        fprintf(out, "  %-19s: %8s%s\n", label, "-", unit);
    else
        fprintf(out, "  %-19s: %8.0f%s\n", label, value, unit);
}

static void write_latency(FILE *out, const char *label, struct lp_io_tester_latency latency)
{
    write_row(out, label, latency.us, latency.at_least ? " usec at least" : " usec");
}

static void write_figures(FILE *out, const struct lp_job *job,
                          const struct lp_io_tester_figures *figures)
{
    if (job->type == LP_JOB_CPU) {
        write_row(out, "Throughput", figures->per_second, " continuations/s");
        return;
    }
    if (figures->moves_data)
        write_row(out, "Throughput", figures->kib_per_s, " KB/s");
    write_row(out, "IOPS", figures->per_second, "");
    write_latency(out, "Lat average", figures->average);
    for (size_t i = 0; i < LP_IO_TESTER_QUANTILES; i++) {
        LP_AUTO(lp_freep) char *label = lp_format("Lat quantile=%5g", lp_io_tester_quantiles[i]);
        write_latency(out, label, figures->quantiles[i]);
    }
    write_latency(out, "Lat max", figures->max);
}

static void write_shard(FILE *out, const struct lp_plan *plan,
                        const struct lp_io_tester_entries *entries, uint32_t shard)
{
    fprintf(out, "Shard %2u\n", shard);
    uint32_t number = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const struct lp_io_tester_entry *entry = &entries->items[i];
        struct lp_io_tester_figures figures;
        if (!lp_io_tester_figures(entry, shard, &figures))
            continue;
        fprintf(out, " Class %u(%s: %u shares, ", number++, entry->name,
                plan->classes[entry->job->class_index].shares);
        write_settings(out, entry->job, figures.loops);
        fputs(")\n", out);
        write_figures(out, entry->job, &figures);
    }
}

void lp_io_tester_write_text(FILE *out, const struct lp_plan *plan, const struct lp_step *step)
{
    LP_AUTO(lp_io_tester_entries_done)
    struct lp_io_tester_entries entries = lp_io_tester_entries(plan, step);
    for (uint32_t shard = 0; shard < plan->shards; shard++)
        write_shard(out, plan, &entries, shard);
}
