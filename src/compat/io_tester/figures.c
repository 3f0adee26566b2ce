#include "compat/io_tester/figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/sanitize.h"
#include "workloads/disk/keys.h"

const double lp_io_tester_quantiles[LP_IO_TESTER_QUANTILES] = {0.5, 0.95, 0.99, 0.999};

/* The syncs of sync_every, as against those that are a job's own requests. */
static bool is_extra(const struct lp_job *job, const struct lp_row *row)
{
    return row && job->type != LP_JOB_SYNC && strcmp(row->op, "sync") == 0;
}

static bool is_taken(const struct lp_plan *plan, const struct lp_io_tester_entries *entries,
                     const struct lp_job *job, const char *name)
{
    for (size_t i = 0; i < entries->count; i++)
        if (strcmp(entries->items[i].name, name) == 0)
            return true;
    const struct lp_job *owner = lp_plan_find_job(plan, name);
    return (owner && owner != job) || strcmp(name, "shard") == 0 || strcmp(name, "statistics") == 0;
}

static void add_entry(const struct lp_plan *plan, struct lp_io_tester_entries *entries,
                      const struct lp_job *job, const struct lp_row *row)
{
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(job->name);
    bool has_siblings = row && (lp_job_is(job, LP_TYPES_MIXED) || is_extra(job, row));
    char *name = has_siblings ? lp_format("%s_%s", plain, row->op) : lp_strdup(plain);
    while (is_taken(plan, entries, job, name)) {
        LP_AUTO(lp_freep) char *taken = name;
        name = lp_format("%s_", taken);
    }
    *LP_APPEND(entries->items, entries->count) = (struct lp_io_tester_entry){job, row, name};
}

struct lp_io_tester_entries lp_io_tester_entries(const struct lp_plan *plan,
                                                 const struct lp_step *step)
{
    struct lp_io_tester_entries entries = {0};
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

void lp_io_tester_entries_done(struct lp_io_tester_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        free(entries->items[i].name);
    free(entries->items);
}

static struct lp_io_tester_latency in_us(const struct lp_histogram *histogram, double value_ns,
                                         double percent)
{
    if (histogram->count == 0)
        return (struct lp_io_tester_latency){NAN, false};
    /* A percentile is the top of its slot, which can lie above the exact maximum. */
    return (struct lp_io_tester_latency){round(fmin(value_ns, (double)histogram->max_ns) / LP_US),
                                         lp_histogram_is_at_least(histogram, percent)};
}

static void set_latencies(struct lp_io_tester_figures *figures, const struct lp_histogram *latency)
{
    figures->average = in_us(latency, lp_histogram_mean(latency), 100);
    figures->max = in_us(latency, (double)latency->max_ns, 100);
    for (size_t i = 0; i < LP_IO_TESTER_QUANTILES; i++) {
        double percent = 100 * lp_io_tester_quantiles[i];
        figures->quantiles[i] =
            in_us(latency, (double)lp_histogram_percentile(latency, percent), percent);
    }
}

static void set_counts(struct lp_io_tester_figures *figures, const struct lp_source *source)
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

bool lp_io_tester_figures(const struct lp_io_tester_entry *entry, uint32_t shard,
                          struct lp_io_tester_figures *out)
{
    static const struct lp_histogram empty = {0};
    const struct lp_job *job = entry->job;
    uint32_t index = 0;
    while (index < job->listed_shards && job->shard_ids[index] != shard)
        index++;
    if (index == job->listed_shards)
        return false;

    bool idle = index >= job->shard_count;
    *out = (struct lp_io_tester_figures){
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
