#include "compat/fio/output/load.h"

#include "load/load.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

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
static double start_of(const struct lp_fio_report *report, const struct lp_fio_entry *entry)
{
    if (!isnan(entry->start_s))
        return entry->start_s;
    struct timeline line = timeline_of(report, entry);
    if (report->of_clients)
        return report->time_s + line.before_s;
    if (line.total_s > report->elapsed_s)
        return report->time_s - line.longest_s;
    return report->time_s - line.total_s + line.before_s;
}

static void fill_histogram(const struct lp_fio_latency *latency, struct lp_histogram *histogram)
{
    for (size_t i = 0; i < latency->bin_count; i++) {
        /* The middle of an outer bucket can lie beyond every sample in it. */
        const struct lp_fio_bin *bin = &latency->bins[i];
        uint64_t value_ns = LP_MIN(LP_MAX(bin->value_ns, latency->min_ns), latency->max_ns);
        lp_histogram_add(histogram, value_ns, bin->count);
        if (bin->value_ns >= latency->clip_ns && !histogram->at_least_ns)
            histogram->at_least_ns = value_ns;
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

static const char *cure_for(const struct lp_fio_latency *latency)
{
    if (latency->max_ns == 0)
        return "--output-format=json+ and without gtod_reduce or disable_clat";
    return latency->has_percentiles ? "--output-format=json+"
                                    : "--output-format=json+ and --clat_percentiles=1";
}

static int add_entry(const struct lp_fio_report *report, const struct lp_fio_entry *entry,
                     struct lp_step *step, struct lp_error *err)
{
    for (size_t i = 0; i < entry->op_count; i++) {
        const struct lp_fio_op *op = &entry->ops[i];
        if (op->latency.count == 0 && i > 0 && strcmp(op->name, "sync") == 0)
            continue;
        if (op->latency.count == 0)
            return lp_error_invalid(err,
                                    "job \"%s\" has no latency bins, and percentiles cannot be "
                                    "merged; run fio with %s",
                                    entry->name, cure_for(&op->latency));
        fill_row(entry, op, start_of(report, entry), LP_APPEND(step->rows, step->row_count));
    }
    return 0;
}

static uint32_t count_hosts(const struct lp_fio_report *report)
{
    uint32_t hosts = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        size_t first = 0;
        while (!on_one_host(&report->entries[first], &report->entries[i]))
            first++;
        hosts += first == i;
    }
    return hosts;
}

void lp_fio_json_account(const struct lp_fio_report *report, struct lp_input_summary *account,
                         struct lp_warnings *warnings)
{
    const char *kind = NULL;
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        if (entry->op_count == 0) {
            lp_input_leave_out(account, "no_io", 1);
            continue;
        }
        const char *own = entry->ops[0].latency.kind;
        kind = kind && strcmp(kind, own) != 0 ? "clat and lat" : own;
        account->used++;
    }
    account->latency = lp_strdup(kind);
    lp_input_leave_out(account, "earlier_status", report->superseded);
    lp_input_leave_out(account, "all_clients", report->totals);
    if (report->notices > 0)
        lp_warnings_add(warnings, "fio_notice",
                        "%s: fio printed %" PRIu64 " note%s beside its JSON; see the file",
                        account->name, report->notices, report->notices == 1 ? "" : "s");
}

int lp_fio_json_load(const struct lp_input *input, struct lp_result *result,
                     struct lp_input_summary *account, struct lp_error *err)
{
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
    for (size_t i = 0; rc == 0 && i < report.entry_count; i++)
        rc = add_entry(&report, &report.entries[i], step, err);
    if (rc == 0 && step->row_count == 0 && !result->error)
        rc = lp_error_invalid(err, "no job did any I/O");
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s", input->name);

    account->id = report.opening ? lp_format("%016" PRIx64, report.opening) : NULL;
    lp_fio_json_account(&report, account, &result->warnings);
    return 0;
}
