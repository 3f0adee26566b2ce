#include "compat/fio/output/metrics.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "compat/fio/number.h"
#include "compat/fio/output/load.h"
#include "text/json/syntax_error.h"

/* One direction of one job, over its entries. */
struct direction {
    const struct lp_fio_op *first;
    size_t entries;
    double per_second;
    bool has_bins; /* In every entry. */
    struct lp_fio_bin *bins;
    size_t bin_count;
    uint64_t count;
};

static void direction_done(struct direction *direction)
{
    free(direction->bins);
}

static bool same_job(const struct lp_fio_entry *a, const struct lp_fio_entry *b)
{
    return a->group == b->group && strcmp(a->name, b->name) == 0;
}

static void add_op(struct direction *direction, const struct lp_fio_op *op)
{
    direction->first = direction->first ? direction->first : op;
    direction->entries++;
    direction->per_second += op->per_second;
    direction->has_bins &= op->latency.count > 0;
    for (size_t i = 0; i < op->latency.bin_count; i++)
        *LP_APPEND(direction->bins, direction->bin_count) = op->latency.bins[i];
    direction->count += LP_MIN(op->latency.count, UINT64_MAX - direction->count);
}

static struct direction direction_of(const struct lp_fio_report *report,
                                     const struct lp_fio_entry *job, const char *name)
{
    struct direction direction = {.has_bins = true};
    for (size_t i = 0; i < report->entry_count; i++)
        for (size_t j = 0; j < report->entries[i].op_count; j++)
            if (same_job(&report->entries[i], job) &&
                strcmp(report->entries[i].ops[j].name, name) == 0)
                add_op(&direction, &report->entries[i].ops[j]);
    lp_fio_bins_sort(direction.bins, direction.bin_count);
    return direction;
}

static double rank_of(double percent, double samples)
{
    return ceil(samples * percent / 100 - 1e-6);
}

static double from_bins(const struct direction *direction, double percent)
{
    double rank = rank_of(percent, (double)direction->count);
    double seen = 0;
    for (size_t i = 0; i < direction->bin_count; i++)
        if ((seen += (double)direction->bins[i].count) >= rank)
            return (double)direction->bins[i].value_ns;
    return NAN;
}

static double from_map(const struct lp_fio_percentiles *map, double percent)
{
    /* Old versions hold the percentile as a float: 99.900002. */
    for (size_t i = 0; i < map->count; i++)
        if (fabs(map->items[i].percent - percent) < 1e-4)
            return map->items[i].value_ns;
    return NAN;
}

static bool is_scarce(double percent, double samples)
{
    return samples - rank_of(percent, samples) < LP_HISTOGRAM_ENOUGH_BEYOND;
}

/* Every sample in the last bucket may lie beyond a clipped percentile, whatever its rank. */
static bool many_are_clipped(const struct direction *direction, double samples)
{
    const struct lp_fio_percentiles *map = &direction->first->percentiles;
    uint64_t clip_ns = direction->first->latency.clip_ns;
    double clipped = 0;
    for (size_t i = 0; i < direction->bin_count; i++)
        clipped += direction->bins[i].value_ns >= clip_ns ? (double)direction->bins[i].count : 0;
    for (size_t i = 0; direction->entries == 1 && i < map->count; i++)
        if (map->items[i].value_ns >= (double)clip_ns && !is_scarce(map->items[i].percent, samples))
            return true;
    return clipped >= LP_HISTOGRAM_ENOUGH_BEYOND;
}

/* Sets *kind to that of the latency which it came from. */
static struct lp_metric_run percentile_of(const struct direction *direction, double percent,
                                          const char **kind)
{
    const struct lp_fio_op *first = direction->first;
    double value_ns = direction->entries == 1 ? from_map(&first->percentiles, percent) : NAN;
    double samples = first->percentiles.samples;
    const char *from = first->percentiles.kind;
    if (isnan(value_ns) && direction->has_bins) {
        value_ns = from_bins(direction, percent);
        samples = (double)direction->count;
        from = first->latency.kind;
    }
    if (!(value_ns > 0))
        return (struct lp_metric_run){NAN, direction->entries > 1 && from ? LP_MARK_NO_BINS : 0};
    *kind = *kind ? *kind : from;
    uint32_t marks = value_ns >= (double)first->latency.clip_ns ? LP_MARK_AT_LEAST : 0;
    if (is_scarce(percent, samples) && !(marks && many_are_clipped(direction, samples)))
        marks |= LP_MARK_SCARCE;
    return (struct lp_metric_run){value_ns, marks};
}

static void add_directions(const struct lp_fio_report *report, const struct lp_fio_entry *entry,
                           struct lp_metric_job *job, const char **kind)
{
    static const char *const names[] = {"read", "write", "trim", "mixed", "sync"};
    for (size_t i = 0; i < LP_COUNT(names); i++) {
        LP_AUTO(direction_done) struct direction direction = direction_of(report, entry, names[i]);
        if (!direction.first)
            continue;
        /* It moved data, so a rate of 0 is one that fio could not tell. */
        double per_second = direction.per_second > 0 ? direction.per_second : NAN;
        lp_metric_add_rate(job, names[i], (struct lp_metric_run){.value = per_second});
        for (size_t j = 0; j < LP_PERCENTILE_COUNT; j++)
            lp_metric_add_percentile(job, names[i], &lp_percentiles[j],
                                     percentile_of(&direction, lp_percentiles[j].percent, kind));
    }
}

/* One spelling for each value, so that "4k" and "4096" are one workload. New. */
static char *spell(const char *key, const char *text)
{
    uint64_t number = 0;
    struct lp_error unread;
    if (strcmp(key, "thinktime") != 0 && lp_fio_number_parse(text, 1024, &number, &unread) == 0)
        return lp_format("%" PRIu64, number);
    return lp_strdup(strcmp(text, "readwrite") == 0 ? "rw" : text);
}

static void add_workload(const struct lp_fio_report *report, const struct lp_fio_entry *entry,
                         const char *job, struct lp_metrics *metrics)
{
    static const char *const defaults[][2] = {
        {"rw", "read"}, {"bs", "4096"}, {"iodepth", "1"}, {"numjobs", "1"}, {"direct", "0"},
    };
    if (!entry->workload)
        return;
    lp_metrics_set_workload(metrics, job, "tool", "fio");
    for (size_t i = 0; i < LP_COUNT(defaults); i++)
        lp_metrics_set_workload(metrics, job, defaults[i][0], defaults[i][1]);
    for (size_t i = 0; i < entry->workload->count; i++) {
        const struct lp_node *option = entry->workload->items[i];
        LP_AUTO(lp_freep) char *value = spell(option->key, option->text);
        lp_metrics_set_workload(metrics, job, option->key, value);
    }
    size_t entries = 0;
    for (size_t i = 0; i < report->entry_count; i++)
        entries += same_job(&report->entries[i], entry);
    /* A client that was lost leaves no other trace. */
    if (report->of_clients)
        lp_metrics_set_workload(metrics, job, "client_entries",
                                lp_units_exact_integer(entries, LP_UNIT_COUNT).text);
}

static bool is_first_of_job(const struct lp_fio_report *report, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (same_job(&report->entries[i], &report->entries[index]))
            return false;
    return true;
}

static void add_jobs(const struct lp_fio_report *report, struct lp_metrics *metrics)
{
    const char *kind = NULL;
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        if (!is_first_of_job(report, i))
            continue;
        /* A later group of the same name may have run afterwards, so its rate does not add. */
        LP_AUTO(lp_freep)
        char *name = lp_metrics_find_job(metrics, entry->name)
                         ? lp_format("%s (group %" PRIu32 ")", entry->name, entry->group)
                         : lp_strdup(entry->name);
        add_directions(report, entry, lp_metrics_job(metrics, name), &kind);
        add_workload(report, entry, name, metrics);
    }
    metrics->latency = lp_strdup(kind);
}

int lp_fio_json_metrics(const struct lp_input *input, struct lp_metrics *metrics,
                        struct lp_input_summary *account, struct lp_warnings *warnings,
                        struct lp_error *err)
{
    LP_AUTO(lp_fio_report_done) struct lp_fio_report report = {0};
    int rc = lp_fio_json_read(input, &report, err);
    if (rc < 0)
        return rc;
    /* An earlier status report is no stand-in for the figures that were cut off. */
    if (report.truncated)
        return lp_error_invalid(err, "%s: " LP_JSON_ENDS_EARLY, input->name);
    add_jobs(&report, metrics);
    lp_fio_json_account(&report, account, warnings);
    free(account->latency);
    account->latency = lp_strdup(metrics->latency);

    LP_AUTO(lp_freep) char *fault = lp_fio_report_fault(&report);
    if (fault || account->used == 0)
        metrics->fault = lp_format("%s: %s", input->name, fault ? fault : "no job did any I/O");
    metrics->kind = lp_strdup(lp_load_kind.name);
    metrics->origin.build = lp_strdup(report.version);
    metrics->run_count = 1;
    return 0;
}
