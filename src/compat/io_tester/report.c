#include "compat/io_tester/report.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/sanitize.h"
#include "load/load.h"
#include "plan/plan.h"
#include "workloads/cpu.h"
#include "workloads/disk/keys.h"
#include "workloads/http/keys.h"

/* Both reports show the rows in the order of the plan, each with its figures on one shard in
 * the units of io_tester. NAN is a figure that was not measured. */
struct entry {
    const struct lp_job *job;
    const struct lp_row *row; /* NULL for a job that did not run. */
    char *name;               /* Unique, printable, and neither "shard" nor "statistics". */
};

struct entries {
    struct entry *items;
    size_t count;
};

#define QUANTILE_COUNT 4

struct latency {
    double us;
    bool at_least; /* It lies among requests that were given up on. */
};

struct figures {
    bool moves_data;
    uint32_t loops;
    double kib_per_s, per_second, requests;
    struct latency average, max, quantiles[QUANTILE_COUNT];
    const struct lp_source_detail *detail; /* NULL where the job did not run. */
};

static const double quantiles[QUANTILE_COUNT] = {0.5, 0.95, 0.99, 0.999};

/* The syncs of sync_every, as against those that are a job's own requests. */
static bool is_extra(const struct lp_job *job, const struct lp_row *row)
{
    return row && job->type != LP_JOB_SYNC && strcmp(row->op, "sync") == 0;
}

static bool is_taken(const struct lp_plan *plan, const struct entries *entries,
                     const struct lp_job *job, const char *name)
{
    for (size_t i = 0; i < entries->count; i++)
        if (strcmp(entries->items[i].name, name) == 0)
            return true;
    const struct lp_job *owner = lp_plan_find_job(plan, name);
    return (owner && owner != job) || strcmp(name, "shard") == 0 || strcmp(name, "statistics") == 0;
}

static void add_entry(const struct lp_plan *plan, struct entries *entries, const struct lp_job *job,
                      const struct lp_row *row)
{
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(job->name);
    bool has_siblings = row && (lp_job_is(job, LP_TYPES_MIXED) || is_extra(job, row));
    char *name = has_siblings ? lp_format("%s_%s", plain, row->op) : lp_strdup(plain);
    while (is_taken(plan, entries, job, name)) {
        LP_AUTO(lp_freep) char *taken = name;
        name = lp_format("%s_", taken);
    }
    *LP_APPEND(entries->items, entries->count) = (struct entry){job, row, name};
}

static struct entries list_entries(const struct lp_plan *plan, const struct lp_step *step)
{
    struct entries entries = {0};
    for (const struct lp_job *job = plan->jobs; job < plan->jobs + plan->job_count; job++) {
        size_t before = entries.count;
        for (size_t i = 0; i < step->row_count; i++)
            if (strcmp(step->rows[i].name, job->name) == 0)
                add_entry(plan, &entries, job, &step->rows[i]);
        if (entries.count == before)
            add_entry(plan, &entries, job, NULL);
    }
    return entries;
}

static void entries_done(struct entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        free(entries->items[i].name);
    free(entries->items);
}

static struct latency in_us(const struct lp_histogram *histogram, double value_ns, double percent)
{
    if (histogram->count == 0)
        return (struct latency){NAN, false};
    /* A percentile is the top of its slot, which can lie above the exact maximum. */
    return (struct latency){round(fmin(value_ns, (double)histogram->max_ns) / LP_US),
                            lp_histogram_is_at_least(histogram, percent)};
}

static void set_latencies(struct figures *figures, const struct lp_histogram *latency)
{
    figures->average = in_us(latency, lp_histogram_mean(latency), 100);
    figures->max = in_us(latency, (double)latency->max_ns, 100);
    for (size_t i = 0; i < QUANTILE_COUNT; i++) {
        double percent = 100 * quantiles[i];
        figures->quantiles[i] =
            in_us(latency, (double)lp_histogram_percentile(latency, percent), percent);
    }
}

static void set_counts(struct figures *figures, const struct lp_source *source)
{
    double active_s = source->detail.active_s > 0 ? source->detail.active_s : NAN;
    figures->kib_per_s = (double)source->detail.bytes / 1024 / active_s;
    figures->per_second = (double)source->detail.ended / active_s;
    figures->requests = (double)source->ok;
    figures->detail = &source->detail;
}

static const struct lp_source *find_source(const struct lp_row *row, uint32_t shard)
{
    for (size_t i = 0; row && i < row->source_count; i++)
        if (row->sources[i].shard == shard)
            return &row->sources[i];
    return NULL;
}

/* False if the job does not list the shard. */
static bool figures_of(const struct entry *entry, uint32_t shard, struct figures *out)
{
    static const struct lp_histogram empty = {0};
    const struct lp_job *job = entry->job;
    uint32_t index = 0;
    while (index < job->listed_shards && job->shard_ids[index] != shard)
        index++;
    if (index == job->listed_shards)
        return false;

    bool idle = index >= job->shard_count;
    *out = (struct figures){
        .moves_data = lp_job_is(job, LP_TYPES_DATA) && !is_extra(job, entry->row),
        .loops = idle ? 0 : (uint32_t)lp_job_shard_part(job, job->slots / job->batch, index),
    };
    /* An idle job is known to have done nothing; one that a fault kept from running is unknown. */
    out->kib_per_s = out->per_second = out->requests = idle ? 0 : NAN;
    const struct lp_source *source = find_source(entry->row, shard);
    set_latencies(out, source ? &source->latency : &empty);
    if (source)
        set_counts(out, source);
    return true;
}

/* The text report. */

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
    fprintf(out, "%s, %u concurrent requests, ",
            job->type < LP_COUNT(kinds) ? kinds[job->type] : lp_job_type_names[job->type], loops);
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

static void write_latency_row(FILE *out, const char *label, struct latency latency)
{
    write_row(out, label, latency.us, latency.at_least ? " usec at least" : " usec");
}

static void write_figures(FILE *out, const struct lp_job *job, const struct figures *figures)
{
    if (job->type == LP_JOB_CPU) {
        write_row(out, "Throughput", figures->per_second, " continuations/s");
        return;
    }
    if (figures->moves_data)
        write_row(out, "Throughput", figures->kib_per_s, " KB/s");
    write_row(out, "IOPS", figures->per_second, "");
    write_latency_row(out, "Lat average", figures->average);
    for (size_t i = 0; i < QUANTILE_COUNT; i++) {
        LP_AUTO(lp_freep) char *label = lp_format("Lat quantile=%5g", quantiles[i]);
        write_latency_row(out, label, figures->quantiles[i]);
    }
    write_latency_row(out, "Lat max", figures->max);
}

static void write_shard(FILE *out, const struct lp_plan *plan, const struct entries *entries,
                        uint32_t shard)
{
    fprintf(out, "Shard %2u\n", shard);
    uint32_t number = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = &entries->items[i];
        struct figures figures;
        if (!figures_of(entry, shard, &figures))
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
    LP_AUTO(entries_done)
    struct entries entries = list_entries(plan, step);
    for (uint32_t shard = 0; shard < plan->shards; shard++)
        write_shard(out, plan, &entries, shard);
}

/* The YAML report is written by hand, since libyaml cannot emit the comments that carry the units.
 */

static bool reads_back_as_text(const char *name)
{
    static const char *const words[] = {"true", "false", "yes", "no",  "on",
                                        "off",  "y",     "n",   "null"};
    for (size_t i = 0; i < LP_COUNT(words); i++)
        if (strcasecmp(name, words[i]) == 0)
            return false;
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_-", *c))
            return false;
    return isalpha((unsigned char)*name);
}

static void write_name(FILE *out, const char *name)
{
    const char *quote = reads_back_as_text(name) ? "" : "'";
    fprintf(out, "  %s", quote);
    for (const char *c = name; *c; c++)
        fprintf(out, "%s%c", *c == '\'' ? "'" : "", *c);
    fprintf(out, "%s:\n", quote);
}

/* `key` carries its indentation, and `rest` follows the value. */
static void write_number(FILE *out, const char *key, double value, int decimals, const char *rest)
{
    if (isnan(value))
        fprintf(out, "%s: null%s\n", key, rest);
    else
        fprintf(out, "%s: %.*f%s\n", key, decimals, value, rest);
}

static void write_latency(FILE *out, const char *key, struct latency latency)
{
    fputs("      ", out);
    write_number(out, key, latency.us, 0, latency.at_least ? "  # at least" : "");
}

static void write_latencies(FILE *out, const struct figures *figures)
{
    fputs("    latencies:  # usec\n", out);
    write_latency(out, "average", figures->average);
    for (size_t i = 0; i < QUANTILE_COUNT; i++) {
        LP_AUTO(lp_freep) char *key = lp_format("p%g", quantiles[i]);
        write_latency(out, key, figures->quantiles[i]);
    }
    write_latency(out, "max", figures->max);
}

static void write_queue(FILE *out, const struct figures *figures, uint32_t shares)
{
    const struct lp_source_detail *detail = figures->detail;
    /* With no fair queue, nothing puts a price on a request. */
    double cost_s = detail->cost_s > 0 ? detail->cost_s : NAN;
    const struct {
        const char *key;
        double value;
        int decimals;
    } rows[] = {
        {"io_queue_total_exec_sec", detail->service_s, 9},
        {"io_queue_total_delay_sec", detail->queued_s, 9},
        {"io_queue_total_operations", figures->requests, 0},
        {"io_queue_starvation_time_sec", detail->starved_s, 9},
        {"io_queue_consumption", cost_s, 9},
        {"io_queue_adjusted_consumption", cost_s / shares, 12},
        {"io_queue_activations", (double)detail->activations, 0},
        {"reactor_aio_outsizes", NAN, 0},
    };
    for (size_t i = 0; i < LP_COUNT(rows); i++) {
        fputs("      ", out);
        write_number(out, rows[i].key, rows[i].value, rows[i].decimals, "");
    }
    fprintf(out, "      disk_queue_length:\n        p0.5: %u\n        p0.9: %u\n        max: %u\n",
            detail->depth_p50, detail->depth_p90, detail->depth_max);
    write_number(out, "      file_size_overflows", (double)detail->wraps, 0, "");
}

static void write_entry(FILE *out, const struct lp_plan *plan, const struct entry *entry,
                        uint32_t shard)
{
    struct figures figures;
    if (!figures_of(entry, shard, &figures))
        return;
    write_name(out, entry->name);
    if (entry->job->type == LP_JOB_CPU) {
        write_number(out, "    throughput", figures.per_second, 3, "");
        return;
    }
    if (figures.moves_data)
        write_number(out, "    throughput", figures.kib_per_s, 3, "  # kB/s");
    write_number(out, "    IOPS", figures.per_second, 3, "");
    write_latencies(out, &figures);
    write_number(out, "    stats:\n      total_requests", figures.requests, 0, "");
    if (figures.moves_data && figures.detail)
        write_queue(out, &figures, plan->classes[entry->job->class_index].shares);
}

void lp_io_tester_write_yaml(FILE *out, const struct lp_plan *plan, const struct lp_step *step)
{
    LP_AUTO(entries_done)
    struct entries entries = list_entries(plan, step);
    /* With io_tester the marker is never the first line, and a script may count on that. */
    fputs("# longpole " LP_VERSION "\n---\n", out);
    for (uint32_t shard = 0; shard < plan->shards; shard++) {
        fprintf(out, "- shard: %u\n", shard);
        for (size_t i = 0; i < entries.count; i++)
            write_entry(out, plan, &entries.items[i], shard);
        fputs("  statistics:\n    aio_retries: null\n", out);
    }
    fputs("...\n", out);
}
