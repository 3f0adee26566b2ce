#include "load/view/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stats/median.h"

/* Mean request sizes that differ by more than this factor were varied on purpose. */
#define SIZES_DIFFER 1.25

static bool row_is(const struct lp_row *row, const char *job, const char *op)
{
    return strcmp(row->name, job) == 0 && (!op || strcmp(row->op, op) == 0);
}

/* A sum in which NAN is "nothing yet". */
static double add_known(double sum, double value)
{
    if (isnan(value))
        return sum;
    return isnan(sum) ? value : sum + value;
}

static double step_throughput(const struct lp_step *step, const char *job, const char *op,
                              bool in_bytes)
{
    double sum = NAN;
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *row = &step->rows[i];
        double bytes = row->unknown.bytes ? NAN : (double)row->bytes;
        if (row_is(row, job, op) && lp_row_active_s(step, row) > 0)
            sum = add_known(sum, in_bytes ? bytes / lp_row_active_s(step, row) : row->per_second);
    }
    return sum;
}

static bool counts(const struct lp_summary_setting *setting, const struct lp_step *step)
{
    return !step->partial || setting->complete_count == 0;
}

static struct lp_spread spread_of(const struct lp_summary_setting *setting, const char *job,
                                  const char *op, bool in_bytes)
{
    LP_AUTO(lp_freep) double *values = lp_alloc_array(setting->step_count, sizeof *values);
    size_t count = 0;
    struct lp_spread spread = {NAN, NAN, NAN};
    for (size_t i = 0; i < setting->step_count; i++) {
        double value = step_throughput(&setting->steps[i], job, op, in_bytes);
        if (!counts(setting, &setting->steps[i]) || !isfinite(value))
            continue;
        values[count++] = value;
        spread.low = fmin(spread.low, value);
        spread.high = fmax(spread.high, value);
    }
    spread.median = lp_median(values, count);
    return spread;
}

static void add_step(struct lp_outcome *outcome, const struct lp_step *step, const char *job,
                     const char *op)
{
    bool ran = false;
    double asked = NAN;
    for (size_t i = 0; i < step->row_count; i++) {
        if (!row_is(&step->rows[i], job, op))
            continue;
        lp_row_add(&outcome->sum, &step->rows[i]);
        asked = add_known(asked, step->rows[i].rate);
        ran = true;
    }
    outcome->repeats += ran;
    outcome->sum.rate = fmax(outcome->sum.rate, asked);
}

static void fill_track(const struct lp_summary *summary, const char *job, struct lp_track *track)
{
    track->at = lp_alloc_array(summary->setting_count, sizeof *track->at);
    for (size_t i = 0; i < summary->setting_count; i++) {
        const struct lp_summary_setting *setting = &summary->settings[i];
        struct lp_outcome *outcome = &track->at[i];
        outcome->sum.rate = NAN;
        for (size_t j = 0; j < setting->step_count; j++)
            if (counts(setting, &setting->steps[j]))
                add_step(outcome, &setting->steps[j], job, track->op);
        outcome->per_second = spread_of(setting, job, track->op, false);
        outcome->bandwidth = spread_of(setting, job, track->op, true);
    }
}

static bool varies_a_size(const struct lp_load *load)
{
    for (size_t i = 0; i < load->varied_count; i++)
        if (load->varied[i].numeric && load->varied[i].unit == LP_UNIT_BYTES)
            return true;
    return false;
}

static void fill_job(const struct lp_summary *summary, struct lp_summary_job *job)
{
    fill_track(summary, job->name, &job->all);
    for (size_t i = 0; i < job->op_count; i++)
        fill_track(summary, job->name, &job->ops[i]);

    double smallest = NAN;
    double largest = NAN;
    for (size_t i = 0; i < summary->setting_count; i++) {
        const struct lp_outcome *outcome = &job->all.at[i];
        job->paced |= !isnan(outcome->sum.rate);
        if (outcome->per_second.median > 0) {
            smallest = fmin(smallest, outcome->bandwidth.median / outcome->per_second.median);
            largest = fmax(largest, outcome->bandwidth.median / outcome->per_second.median);
        }
    }
    job->by_bandwidth = varies_a_size(summary->load) && largest > SIZES_DIFFER * smallest;
}

static void note_row(struct lp_summary *summary, const struct lp_row *row)
{
    size_t index = 0;
    while (index < summary->job_count && strcmp(summary->jobs[index].name, row->name) != 0)
        index++;
    if (index == summary->job_count)
        LP_APPEND(summary->jobs, summary->job_count)->name = row->name;

    struct lp_summary_job *job = &summary->jobs[index];
    for (size_t i = 0; i < job->op_count; i++)
        if (strcmp(job->ops[i].op, row->op) == 0)
            return;
    LP_APPEND(job->ops, job->op_count)->op = row->op;
}

static void add_setting(struct lp_summary *summary, const struct lp_step *steps, size_t count)
{
    struct lp_summary_setting *setting = LP_APPEND(summary->settings, summary->setting_count);
    *setting = (struct lp_summary_setting){
        .steps = steps,
        .step_count = count,
        .verdict = lp_steps_verdict(steps, count),
        .label = lp_load_label(summary->load, steps->values),
    };
    for (size_t i = 0; i < count; i++) {
        setting->complete_count += !steps[i].partial;
        for (size_t j = 0; j < steps[i].row_count; j++)
            note_row(summary, &steps[i].rows[j]);
    }
}

void lp_summary_init(struct lp_summary *summary, const struct lp_load *load)
{
    *summary = (struct lp_summary){.load = load};
    for (size_t i = 0; i < load->step_count; i += lp_load_repeats(load, i))
        add_setting(summary, &load->steps[i], lp_load_repeats(load, i));
    for (size_t i = 0; i < summary->job_count; i++)
        fill_job(summary, &summary->jobs[i]);
}

static void track_done(struct lp_track *track, size_t setting_count)
{
    for (size_t i = 0; i < setting_count; i++)
        lp_row_done(&track->at[i].sum);
    free(track->at);
}

void lp_summary_done(struct lp_summary *summary)
{
    for (size_t i = 0; i < summary->job_count; i++) {
        struct lp_summary_job *job = &summary->jobs[i];
        track_done(&job->all, summary->setting_count);
        for (size_t j = 0; j < job->op_count; j++)
            track_done(&job->ops[j], summary->setting_count);
        free(job->ops);
    }
    free(summary->jobs);
    for (size_t i = 0; i < summary->setting_count; i++)
        free(summary->settings[i].label);
    free(summary->settings);
    *summary = (struct lp_summary){0};
}

struct lp_spread lp_summary_throughput(const struct lp_summary_job *job,
                                       const struct lp_outcome *outcome)
{
    return job->by_bandwidth ? outcome->bandwidth : outcome->per_second;
}

enum lp_quantity lp_summary_quantity(const struct lp_summary_job *job)
{
    return job->by_bandwidth ? LP_QUANTITY_BANDWIDTH : LP_QUANTITY_RATE;
}

double lp_summary_step_throughput(const struct lp_summary_job *job, const struct lp_step *step)
{
    return step_throughput(step, job->name, NULL, job->by_bandwidth);
}

struct lp_figure lp_summary_percentile(const struct lp_histogram *histogram, double percent)
{
    if (histogram->count == 0)
        return (struct lp_figure){.value = NAN, .quantity = LP_QUANTITY_DURATION};
    uint64_t value_ns = lp_histogram_percentile(histogram, percent);
    return (struct lp_figure){
        .value = (double)LP_MIN(value_ns, histogram->max_ns),
        .quantity = LP_QUANTITY_DURATION,
        .at_least = lp_histogram_is_at_least(histogram, percent),
        .scarce = lp_histogram_beyond(histogram, percent) < LP_HISTOGRAM_ENOUGH_BEYOND,
    };
}

const char *lp_blame_text(const char *broken_limit, const char *job)
{
    size_t size = strlen(job);
    bool is_its = strncmp(broken_limit, job, size) == 0 && broken_limit[size] == ':' &&
                  broken_limit[size + 1] == ' ';
    return is_its ? broken_limit + size + 2 : NULL;
}

static size_t count_broken(const struct lp_step *step, const char *job)
{
    size_t count = 0;
    for (size_t i = 0; i < step->broken_count; i++)
        count += !job || lp_blame_text(step->broken_limits[i], job) != NULL;
    return count;
}

const struct lp_step *lp_blame_first_step(const struct lp_summary_setting *setting, const char *job)
{
    for (size_t i = 0; i < setting->step_count; i++)
        if (!setting->steps[i].partial && count_broken(&setting->steps[i], job) > 0)
            return &setting->steps[i];
    return NULL;
}

/* Whether the setting would be broken if the job's limits were the only ones. */
static bool breaks_it_alone(const struct lp_summary_setting *setting, const char *job)
{
    LP_AUTO(lp_freep) struct lp_step *own = lp_alloc_array(setting->step_count, sizeof *own);
    for (size_t i = 0; i < setting->step_count; i++) {
        own[i].partial = setting->steps[i].partial;
        own[i].broken_count = count_broken(&setting->steps[i], job);
    }
    return lp_steps_verdict(own, setting->step_count) == LP_VERDICT_BROKEN;
}

bool lp_blame_falls_on(const struct lp_summary *summary, size_t setting, const char *job)
{
    const struct lp_summary_setting *at = &summary->settings[setting];
    if (at->verdict != LP_VERDICT_BROKEN || !lp_blame_first_step(at, job))
        return false;
    if (breaks_it_alone(at, job))
        return true;
    /* Jobs that each broke a limit in different repeats are all reasons, unless another job
     * breaks the setting alone. */
    for (size_t i = 0; i < summary->job_count; i++)
        if (breaks_it_alone(at, summary->jobs[i].name))
            return false;
    return true;
}
