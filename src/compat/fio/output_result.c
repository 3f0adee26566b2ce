/* fio's output as a load result, for `merge`, and as metrics, for the gate. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "compat/fio/number.h"
#include "compat/fio/output_json.h"
#include "load/file.h"
#include "load/load.h"
#include "result/metrics.h"
#include "result/origin.h"
#include "result/result.h"
#include "text/format.h"
#include "text/input.h"
#include "text/json/syntax_error.h"

/* fio's json+ as a load result of one step. Each entry gives a row for each of its directions, so
 * rows repeat a name, for clones and hosts, until they are merged. */

static bool on_one_host(const struct lp_fio_entry *a, const struct lp_fio_entry *b)
{
    return a->host && b->host ? strcmp(a->host, b->host) == 0 : a->host == b->host;
}

/* Of the groups on one entry's host, each of which lasts as long as its longest job. */
struct timeline {
    double before_s, total_s, longest_s;
};

static struct timeline timeline_of(const struct lp_fio_report *report,
                                   const struct lp_fio_entry *entry)
{
    struct timeline line = {0};
    uint32_t group = 0;
    double group_s = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *other = &report->entries[i];
        if (!on_one_host(other, entry))
            continue;
        group_s = other->group == group ? group_s : 0;
        group = other->group;
        double added_s = fmax(other->runtime_s - group_s, 0);
        group_s += added_s;
        line.total_s += added_s;
        line.before_s += group < entry->group ? added_s : 0;
        line.longest_s = fmax(line.longest_s, group_s);
    }
    return line;
}

/* Older output dates only the report, from which the groups are counted off one after another;
 * unless the run was too short for that, and so they ran side by side. */
static double start_of_group(const struct lp_fio_report *report, const struct lp_fio_entry *entry)
{
    struct timeline line = timeline_of(report, entry);
    if (report->of_clients)
        return report->time_s + line.before_s;
    if (line.total_s > report->elapsed_s)
        return report->time_s - line.longest_s;
    return report->time_s - line.total_s + line.before_s;
}

static void fill_histogram(const struct lp_fio_latency *latency, struct lp_histogram *histogram)
{
    struct lp_bin *bins = histogram->bins = lp_resize(NULL, latency->bin_count, sizeof *bins);
    for (size_t i = 0; i < latency->bin_count; i++) {
        /* The middle of an outer bucket can lie beyond every sample in it. */
        const struct lp_fio_bin *bin = &latency->bins[i];
        const uint64_t value_ns = LP_MIN(LP_MAX(bin->value_ns, latency->min_ns), latency->max_ns);
        const uint32_t slot = lp_histogram_slot(value_ns);
        if (i == 0 || bins[histogram->bin_count - 1].slot != slot)
            bins[histogram->bin_count++] = (struct lp_bin){slot, 0};
        bins[histogram->bin_count - 1].count += bin->count;
        histogram->count += bin->count;
        if (!histogram->at_least_ns &&
            (bin->value_ns >= latency->clip_ns || value_ns > LP_HISTOGRAM_HIGHEST_NS))
            histogram->at_least_ns = LP_MIN(value_ns, LP_HISTOGRAM_HIGHEST_NS);
    }
    unsigned __int128 count = histogram->count;
    unsigned __int128 sum_ns =
        (unsigned __int128)round(fmin(latency->mean_ns, 0x1p63) * (double)count);
    histogram->min_ns = latency->min_ns;
    histogram->max_ns = latency->max_ns;
    histogram->sum_ns = LP_MIN(LP_MAX(sum_ns, count * latency->min_ns), count * latency->max_ns);
}

static void fill_row(const struct lp_fio_entry *entry, const struct lp_fio_op *op, double start_s,
                     struct lp_row *row)
{
    uint64_t count = op->latency.count;
    *row = (struct lp_row){
        .name = lp_strdup(entry->name),
        .op = lp_strdup(op->name),
        .due = count,
        .ok = count,
        .sent_in_window = count,
        .bytes = op->bytes,
        .per_second = op->runtime_s > 0 ? op->per_second : NAN,
        .active_s = op->runtime_s > 0 ? op->runtime_s : NAN,
        .rate = NAN,
        /* fio does not say in which direction requests failed. */
        .unknown = {.outcomes = entry->error != 0, .warmup = true},
    };
    fill_histogram(&op->latency, &row->latency);
    lp_histogram_merge(&row->service, &row->latency);
    if (!isnan(start_s))
        lp_spans_add(&row->ran,
                     (struct lp_span){lp_span_ns(start_s), lp_span_ns(start_s + op->runtime_s)});
    struct lp_source *source = LP_APPEND(row->sources, row->source_count);
    *source = (struct lp_source){.agent = lp_strdup(entry->host), .ok = count};
    lp_histogram_merge(&source->latency, &row->latency);
}

static const char *advice_for(const struct lp_fio_latency *latency)
{
    if (latency->max_ns == 0)
        return "--output-format=json+ and without gtod_reduce or disable_clat";
    return latency->has_percentiles ? "--output-format=json+"
                                    : "--output-format=json+ and --clat_percentiles=1";
}

static int add_entry(const struct lp_fio_entry *entry, double start_s, struct lp_step *step,
                     struct lp_error *err)
{
    for (size_t i = 0; i < entry->op_count; i++) {
        const struct lp_fio_op *op = &entry->ops[i];
        if (op->latency.count == 0 && i > 0 && strcmp(op->name, "sync") == 0)
            continue;
        if (op->latency.count == 0)
            return lp_error_invalid(err,
                                    "job \"%s\" has no latency bins, and percentiles cannot be "
                                    "merged; run fio with %s",
                                    entry->name, advice_for(&op->latency));
        fill_row(entry, op, start_s, LP_APPEND(step->rows, step->row_count));
    }
    return 0;
}

static int add_entries(const struct lp_fio_report *report, struct lp_step *step,
                       struct lp_error *err)
{
    int rc = 0;
    const struct lp_fio_entry *dated = NULL;
    double group_start_s = NAN;
    for (size_t i = 0; rc == 0 && i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        if (isnan(entry->start_s) &&
            !(dated && dated->group == entry->group && on_one_host(dated, entry)))
            group_start_s = start_of_group(report, dated = entry);
        rc = add_entry(entry, isnan(entry->start_s) ? group_start_s : entry->start_s, step, err);
    }
    return rc;
}

static uint32_t count_hosts(const struct lp_fio_report *report)
{
    LP_AUTO(lp_interner_done) struct lp_interner hosts = {0};
    bool has_unnamed = false;
    for (size_t i = 0; i < report->entry_count; i++) {
        if (report->entries[i].host)
            lp_interner_add(&hosts, lp_slice_of(report->entries[i].host));
        has_unnamed |= !report->entries[i].host;
    }
    return hosts.count + has_unnamed;
}

/* Counts each entry in a summary that has its name, and warns of fio's own notes. */
static void count_entries(const struct lp_fio_report *report, struct lp_input_summary *summary,
                          struct lp_warnings *warnings)
{
    const char *kind = NULL;
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        if (entry->op_count == 0) {
            lp_reasons_add(&summary->reasons, "no_io", 1, NULL);
            continue;
        }
        const char *own = entry->ops[0].latency.kind;
        kind = kind && strcmp(kind, own) != 0 ? "clat and lat" : own;
        summary->used++;
    }
    summary->latency = lp_strdup(kind);
    lp_reasons_add(&summary->reasons, "earlier_status", report->superseded, NULL);
    lp_reasons_add(&summary->reasons, "all_clients", report->totals, NULL);
    if (report->notices > 0)
        lp_warnings_add(warnings, "fio_notice",
                        "%s: fio printed %" PRIu64 " note%s beside its JSON; see the file",
                        summary->name, report->notices, report->notices == 1 ? "" : "s");
}

/* Fills a zeroed result, which is the caller's to release even after an error, and counts each
 * entry in `summary`, whose id it sets to that of the first report. Output without bins is an error
 * that says how to run fio. */
static int read_load(const struct lp_load_reading *reading, struct lp_error *err)
{
    const struct lp_input *input = reading->input;
    struct lp_result *result = reading->result;
    struct lp_input_summary *summary = reading->account;
    LP_AUTO(lp_fio_report_done) struct lp_fio_report report = {0};
    int rc = lp_fio_json_read(input, &report, err);
    if (rc < 0)
        return rc;
    result->error = lp_fio_report_fault(&report);
    result->status = result->error ? LP_STATUS_INCOMPLETE : LP_STATUS_COMPLETE;
    struct lp_step *step = LP_APPEND(lp_load_of(result)->steps, lp_load_of(result)->step_count);
    *step = (struct lp_step){
        .repeat = 1, .partial = result->error != NULL, .window_s = NAN, .cpu_s = NAN, .busy = NAN};
    step->agents_expected = step->agents_reported = count_hosts(&report);
    rc = add_entries(&report, step, err);
    if (rc == 0 && step->row_count == 0 && !result->error)
        rc = lp_error_invalid(err, "no job did any I/O");
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s", input->name);

    summary->id = report.first_hash ? lp_format("%016" PRIx64, report.first_hash) : NULL;
    count_entries(&report, summary, &result->warnings);
    return 0;
}

/* fio's JSON as the metrics of one run. The entries of one name and group, which are clones and
 * hosts, make one job: their rates add, and their percentiles are known only from bins. */

/* One direction of one job, over its entries. */
struct direction {
    const struct lp_fio_op *first;
    size_t entries;
    double per_second;
    double noise;  /* Of the noisiest entry. */
    bool has_bins; /* In every entry. */
    struct lp_fio_bin *bins;
    size_t bin_count;
    uint64_t count;
};

static void direction_done(struct direction *direction)
{
    free(direction->bins);
}

struct job {
    const struct lp_fio_entry **entries;
    size_t count;
};

/* As for our own runs, a whole run is taken to vary as much as an eighth of it does. */
static double noise_of(const struct lp_fio_op *op)
{
    return op->rate_samples >= 4 ? op->rate_variation / sqrt(fmax(op->rate_samples / 8, 1)) : 0;
}

static void add_op(struct direction *direction, const struct lp_fio_op *op)
{
    direction->first = direction->first ? direction->first : op;
    direction->entries++;
    direction->per_second += op->per_second;
    direction->noise = fmax(direction->noise, noise_of(op));
    direction->has_bins &= op->latency.count > 0;
    for (size_t i = 0; i < op->latency.bin_count; i++)
        *LP_APPEND(direction->bins, direction->bin_count) = op->latency.bins[i];
    direction->count += LP_MIN(op->latency.count, UINT64_MAX - direction->count);
}

static struct direction direction_of(const struct job *job, const char *name)
{
    struct direction direction = {.has_bins = true};
    for (size_t i = 0; i < job->count; i++)
        for (size_t j = 0; j < job->entries[i]->op_count; j++)
            if (strcmp(job->entries[i]->ops[j].name, name) == 0)
                add_op(&direction, &job->entries[i]->ops[j]);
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
        return (struct lp_metric_run){
            .value = NAN, .marks = direction->entries > 1 && from ? LP_MARK_NO_BINS : 0};
    *kind = *kind ? *kind : from;
    uint32_t marks = value_ns >= (double)first->latency.clip_ns ? LP_MARK_AT_LEAST : 0;
    if (is_scarce(percent, samples) && !(marks && many_are_clipped(direction, samples)))
        marks |= LP_MARK_SCARCE;
    return (struct lp_metric_run){value_ns, marks, direction->noise};
}

/* Without bins, each sample is taken to be as quick as fio's percentiles allow. */
static struct lp_histogram samples_of(const struct direction *direction)
{
    struct lp_histogram samples = {0};
    for (size_t i = 0; direction->has_bins && i < direction->bin_count; i++)
        lp_histogram_add(&samples, direction->bins[i].value_ns, direction->bins[i].count);
    const struct lp_fio_percentiles *map = &direction->first->percentiles;
    if (direction->has_bins || direction->entries > 1 || !(map->samples < 0x1p62))
        return samples;
    double value_ns = 0;
    for (size_t i = 0; i <= map->count; i++) {
        double below =
            i < map->count ? rank_of(map->items[i].percent, map->samples) - 1 : map->samples;
        if (below >= (double)samples.count + 1)
            lp_histogram_add(&samples, (uint64_t)value_ns, (uint64_t)below - samples.count);
        if (i < map->count)
            value_ns = fmin(fmax(value_ns, map->items[i].value_ns), 0x1p62);
    }
    samples.max_ns = direction->first->latency.max_ns;
    return samples;
}

static void add_directions(const struct job *from, struct lp_metric_job *job, const char **kind)
{
    static const char *const names[] = {"read", "write", "trim", "mixed", "sync"};
    for (size_t i = 0; i < LP_COUNT(names); i++) {
        LP_AUTO(direction_done) struct direction direction = direction_of(from, names[i]);
        if (!direction.first)
            continue;
        /* It moved data, so a rate of 0 is one that fio could not tell. */
        double per_second = direction.per_second > 0 ? direction.per_second : NAN;
        lp_metric_add_rate(job, names[i],
                           (struct lp_metric_run){.value = per_second, .noise = direction.noise});
        LP_AUTO(lp_histogram_done) struct lp_histogram samples = samples_of(&direction);
        for (size_t j = 0; j < LP_PERCENTILE_COUNT; j++)
            lp_metric_add_percentile(job, names[i], &lp_percentiles[j],
                                     percentile_of(&direction, lp_percentiles[j].percent, kind),
                                     &samples);
    }
}

/* A new string with the value in one form, so that "4k" and "4096" are one workload. */
static char *normalize_option(const char *key, const char *text)
{
    uint64_t number = 0;
    struct lp_error unread;
    if (strcmp(key, "thinktime") != 0 && lp_fio_number_parse(text, 1024, &number, &unread) == 0)
        return lp_format("%" PRIu64, number);
    return lp_strdup(strcmp(text, "readwrite") == 0 ? "rw" : text);
}

static void add_workload(const struct lp_fio_report *report, const struct job *from,
                         const char *job, struct lp_metrics *metrics)
{
    static const char *const defaults[][2] = {
        {"rw", "read"}, {"bs", "4096"}, {"iodepth", "1"}, {"numjobs", "1"}, {"direct", "0"},
    };
    const struct lp_fio_entry *entry = from->entries[0];
    if (!entry->workload)
        return;
    lp_metrics_set_workload(metrics, job, "tool", "fio");
    for (size_t i = 0; i < LP_COUNT(defaults); i++)
        lp_metrics_set_workload(metrics, job, defaults[i][0], defaults[i][1]);
    for (size_t i = 0; i < entry->workload->count; i++) {
        const struct lp_node *option = entry->workload->items[i];
        LP_AUTO(lp_freep) char *value = normalize_option(option->key, option->text);
        lp_metrics_set_workload(metrics, job, option->key, value);
    }
    /* A client that was lost leaves no other trace. */
    if (report->of_clients)
        lp_metrics_set_workload(metrics, job, "client_entries",
                                lp_units_exact_integer(from->count, LP_UNIT_COUNT).text);
}

static void add_jobs(const struct lp_fio_report *report, struct lp_metrics *metrics)
{
    LP_AUTO(lp_interner_done) struct lp_interner keys = {0};
    LP_AUTO(lp_freep) struct job *jobs = lp_alloc_array(report->entry_count, sizeof *jobs);
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        LP_AUTO(lp_freep) char *key = lp_format("%" PRIu32 " %s", entry->group, entry->name);
        struct job *job = &jobs[lp_interner_add(&keys, lp_slice_of(key))];
        *LP_APPEND(job->entries, job->count) = entry;
    }
    const char *kind = NULL;
    for (const struct job *job = jobs; job < jobs + keys.count; job++) {
        const struct lp_fio_entry *entry = job->entries[0];
        /* A later group of the same name may have run afterwards, so its rate does not add. */
        LP_AUTO(lp_freep)
        char *name = lp_metrics_find_job(metrics, entry->name)
                         ? lp_format("%s (group %" PRIu32 ")", entry->name, entry->group)
                         : lp_strdup(entry->name);
        add_directions(job, lp_metrics_job(metrics, name), &kind);
        add_workload(report, job, name, metrics);
        free((void *)job->entries);
    }
    metrics->latency = lp_strdup(kind);
}

/* Fills zeroed metrics, which are the caller's to release even after an error, and counts each
 * entry in `summary`. */
static int read_metrics(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    const struct lp_input *input = reading->input;
    struct lp_metrics *metrics = reading->metrics;
    struct lp_input_summary *summary = reading->account;
    LP_AUTO(lp_fio_report_done) struct lp_fio_report report = {0};
    int rc = lp_fio_json_read(input, &report, err);
    if (rc < 0)
        return rc;
    /* An earlier status report cannot replace the figures that were cut off. */
    if (report.truncated)
        return lp_error_invalid(err, "%s: " LP_JSON_ENDS_EARLY, input->name);
    add_jobs(&report, metrics);
    count_entries(&report, summary, reading->warnings);
    free(summary->latency);
    summary->latency = lp_strdup(metrics->latency);

    LP_AUTO(lp_freep) char *fault = lp_fio_report_fault(&report);
    if (fault || summary->used == 0)
        metrics->fault = lp_format("%s: %s", input->name, fault ? fault : "no job did any I/O");
    metrics->kind = lp_strdup(lp_load_kind.name);
    metrics->origin.build = lp_strdup(report.version);
    if (report.time_s > 0 && report.time_s < 9e9)
        metrics->origin.start_time = lp_origin_time_text((time_t)report.time_s);
    metrics->device = lp_strdup(report.device);
    metrics->run_count = 1;
    return 0;
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    return strstr(sample->text.data, "\"fio version\"") || strstr(sample->text.data, "\"jobname\"");
}

const struct lp_file_format lp_fio_output_format = {
    .name = "fio",
    .sniff = sniff,
    .read_load = read_load,
    .read_metrics = read_metrics,
};
