#include "compat/fio/figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "load/view/summary.h"

const char *const lp_fio_op_names[LP_FIO_OP_COUNT] = {"read", "write", "trim", "sync"};

static struct lp_fio_spread latency_spread(const struct lp_histogram *latency)
{
    if (latency->count == 0)
        return (struct lp_fio_spread){0};
    double mean = lp_histogram_mean(latency);
    double squares = 0;
    for (const struct lp_bin *bin = latency->bins; bin < latency->bins + latency->bin_count;
         bin++) {
        uint64_t ends = lp_histogram_slot_low(bin->slot) + lp_histogram_slot_high(bin->slot);
        squares += pow((double)ends / 2 - mean, 2) * (double)bin->count;
    }
    return (struct lp_fio_spread){(double)latency->min_ns, (double)latency->max_ns, mean,
                                  sqrt(squares / (double)LP_MAX(latency->count - 1, 1)),
                                  latency->count};
}

/* The requests of an entry's rows in each whole interval. */
struct samples {
    double counts[LP_TIMELINE_MAX];
    size_t count;
    uint64_t length_ns;
    bool is_unknown;
};

static void add_samples(struct samples *samples, const struct lp_row *row, bool is_whole_row)
{
    const struct lp_timeline *timeline = &row->timeline;
    samples->is_unknown |= !is_whole_row || timeline->count == 0 ||
                           (samples->length_ns && samples->length_ns != timeline->length_ns);
    if (samples->is_unknown)
        return;
    size_t whole = (size_t)fmin((double)timeline->count,
                                row->active_s / lp_seconds(timeline->length_ns) + 1e-6);
    samples->count = samples->length_ns ? LP_MIN(samples->count, whole) : whole;
    samples->length_ns = timeline->length_ns;
    for (size_t i = 0; i < whole; i++)
        samples->counts[i] += (double)timeline->items[i].latency.count;
}

static struct lp_fio_spread samples_spread(const struct samples *samples, double unit)
{
    if (samples->is_unknown || samples->count == 0)
        return (struct lp_fio_spread){0};
    struct lp_fio_spread spread = {.min = INFINITY, .count = samples->count};
    unit /= lp_seconds(samples->length_ns);
    for (size_t i = 0; i < samples->count; i++) {
        spread.min = fmin(spread.min, samples->counts[i] * unit);
        spread.max = fmax(spread.max, samples->counts[i] * unit);
        spread.mean += samples->counts[i] * unit / (double)samples->count;
    }
    for (size_t i = 0; i < samples->count; i++)
        spread.deviation += pow(samples->counts[i] * unit - spread.mean, 2);
    spread.deviation = sqrt(spread.deviation / (double)LP_MAX(samples->count - 1, 1));
    return spread;
}

/* fio counts what it does to small files as reads or writes. */
static const char *row_op(const struct lp_fio_job_section *section, enum lp_fio_op op)
{
    return section->small_op && op == (section->only_writes ? LP_FIO_OP_WRITE : LP_FIO_OP_READ)
               ? section->small_op
               : lp_fio_op_names[op];
}

static void add_clone(struct lp_fio_entry *entry, struct samples *samples, enum lp_fio_op op,
                      const struct lp_fio_job_section *section, uint32_t clone, bool is_grouped,
                      const struct lp_step *step)
{
    struct lp_fio_op_figures *figures = &entry->ops[op];
    double runtime_s = 0;
    for (size_t i = 0; i < section->job_names->count; i++) {
        const struct lp_row *row =
            lp_step_find_row(step, section->job_names->items[i]->text, row_op(section, op));
        for (size_t j = 0; j < step->broken_count; j++)
            entry->broke_a_limit |=
                lp_blame_text(step->broken_limits[j], section->job_names->items[i]->text) != NULL;
        if (row && entry->depth == 0) {
            entry->depth = row->parallelism;
            entry->steady = row->steady;
        }
        for (size_t j = 0; row && j < row->source_count; j++) {
            const struct lp_source *source = &row->sources[j];
            if (source->shard != section->first_shard + clone)
                continue;
            figures->ios += source->detail.ended;
            figures->bytes += source->detail.bytes;
            lp_histogram_merge(&figures->latency, &source->latency);
            runtime_s = section->files_take_turns ? runtime_s + source->detail.active_s
                                                  : fmax(runtime_s, source->detail.active_s);
            if (j == 0 || !is_grouped)
                add_samples(samples, row,
                            !section->files_take_turns && (is_grouped || row->source_count == 1));
        }
    }
    figures->runtime_s = fmax(figures->runtime_s, runtime_s);
}

/* Of one clone, or of all clones of `count` sections. */
static void add_entry(struct lp_fio_figures *figures, const struct lp_fio_job_section *first,
                      size_t count, uint32_t clone, const struct lp_step *step)
{
    struct lp_fio_entry *entry = LP_APPEND(figures->entries, figures->count);
    *entry = (struct lp_fio_entry){.section = first};
    for (enum lp_fio_op op = 0; op < LP_FIO_OP_COUNT; op++) {
        struct lp_fio_op_figures *sum = &entry->ops[op];
        struct samples samples = {0};
        entry->clones = 0;
        for (const struct lp_fio_job_section *section = first; section < first + count; section++) {
            uint32_t end = first->is_grouped ? section->clones : clone + 1;
            for (uint32_t i = clone; i < end; i++, entry->clones++)
                add_clone(entry, &samples, op, section, i, first->is_grouped, step);
        }
        if (sum->ios == 0 || sum->runtime_s == 0)
            continue;
        sum->iops = (double)sum->ios / sum->runtime_s;
        sum->bytes_per_s = (double)sum->bytes / sum->runtime_s;
        sum->latency_ns = latency_spread(&sum->latency);
        sum->iops_samples = samples_spread(&samples, 1);
        sum->kib_per_s_samples =
            samples_spread(&samples, (double)sum->bytes / (double)sum->ios / 1024);
    }
}

static void find_shares(struct lp_fio_figures *figures)
{
    struct lp_fio_entry *end = figures->entries + figures->count;
    for (struct lp_fio_entry *entry = figures->entries; entry != end; entry++) {
        for (enum lp_fio_op op = 0; op < LP_FIO_OP_SYNC; op++) {
            double total = 0;
            for (const struct lp_fio_entry *other = figures->entries; other != end; other++)
                total +=
                    other->section->group == entry->section->group ? other->ops[op].bytes_per_s : 0;
            entry->ops[op].group_share = total > 0 ? entry->ops[op].bytes_per_s / total : 0;
        }
    }
}

void lp_fio_figures_init(struct lp_fio_figures *figures, const struct lp_fio_job *job,
                         const struct lp_step *step)
{
    *figures = (struct lp_fio_figures){.job = job};
    for (size_t i = 0, count = 1; i < job->section_count; i += count, count = 1) {
        const struct lp_fio_job_section *section = &job->sections[i];
        while (section->is_grouped && i + count < job->section_count && section[count].is_grouped &&
               section[count].group == section->group)
            count++;
        for (uint32_t clone = 0; clone < (section->is_grouped ? 1 : section->clones); clone++)
            add_entry(figures, section, count, clone, step);
    }
    find_shares(figures);
}

void lp_fio_figures_done(struct lp_fio_figures *figures)
{
    for (size_t i = 0; i < figures->count; i++)
        for (enum lp_fio_op op = 0; op < LP_FIO_OP_COUNT; op++)
            lp_histogram_done(&figures->entries[i].ops[op].latency);
    free(figures->entries);
}

size_t lp_fio_figures_percentiles(const struct lp_fio_entry *entry,
                                  double out[LP_FIO_PERCENTILES_MAX])
{
    const char *text = entry->section->percentile_list;
    if (!text)
        text = "1:5:10:20:30:40:50:60:70:80:90:95:99:99.5:99.9:99.95:99.99";
    size_t count = 0;
    for (char *end = NULL; *text && count < LP_FIO_PERCENTILES_MAX; text = end + (*end != '\0')) {
        double percent = strtod(text, &end);
        size_t at = 0;
        while (at < count && out[at] < percent)
            at++;
        if (!(percent > 0 && percent <= 100) || (at < count && out[at] == percent))
            continue;
        memmove(out + at + 1, out + at, (count++ - at) * sizeof *out);
        out[at] = percent;
    }
    return count;
}
