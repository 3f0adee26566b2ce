#include "load/view/summary.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/interner.h"
#include "load/limits.h"
#include "plan/plan.h"
#include "stats/median.h"

/* Mean request sizes that differ by more than this factor were varied on purpose. */
#define SIZES_DIFFER 1.25

/* A sum in which NAN is "nothing yet". */
static double add_known(double sum, double value)
{
    if (isnan(value))
        return sum;
    return isnan(sum) ? value : sum + value;
}

static double row_throughput(const struct lp_step *step, const struct lp_row *row, bool in_bytes)
{
    const double bytes = row->unknown.bytes ? NAN : (double)row->bytes;
    const double active_s = lp_row_active_s(step, row);
    if (!(active_s > 0))
        return NAN;
    return in_bytes ? bytes / active_s : row->per_second;
}

bool lp_summary_counts(const struct lp_summary_setting *setting, const struct lp_step *step)
{
    return lp_step_is_judged(step) || setting->complete_count == 0;
}

/* Reorders the values. */
static struct lp_spread spread_of(double *values, size_t count)
{
    struct lp_spread spread = {NAN, NAN, NAN};
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            continue;
        spread.low = fmin(spread.low, values[i]);
        spread.high = fmax(spread.high, values[i]);
        values[known++] = values[i];
    }
    spread.median = lp_median(values, known);
    return spread;
}

/* From the track's rows at one setting. Gives the first row of the next. */
static size_t fill_outcome(const struct lp_summary *summary, struct lp_track *track, size_t first)
{
    const size_t index = track->rows[first].setting;
    const struct lp_summary_setting *setting = &summary->settings[index];
    struct lp_outcome *outcome = &track->at[index];
    LP_AUTO(lp_freep) double *rates = lp_alloc_array(2 * setting->step_count, sizeof *rates);
    double *bandwidths = rates + setting->step_count;
    double asked = NAN;
    size_t i = first;
    for (; i < track->row_count && track->rows[i].setting == index; i++) {
        const struct lp_step *step = track->rows[i].step;
        const struct lp_row *row = track->rows[i].row;
        if (!lp_summary_counts(setting, step))
            continue;
        if (i == first || step != track->rows[i - 1].step) {
            asked = rates[outcome->repeats] = bandwidths[outcome->repeats] = NAN;
            outcome->repeats++;
        }
        const size_t repeat = outcome->repeats - 1;
        rates[repeat] = add_known(rates[repeat], row_throughput(step, row, false));
        bandwidths[repeat] = add_known(bandwidths[repeat], row_throughput(step, row, true));
        lp_row_add(&outcome->sum, row);
        asked = add_known(asked, row->rate);
        outcome->sum.rate = fmax(outcome->sum.rate, asked);
        struct lp_rate_change change;
        if (track->op && isnan(row->rate) && lp_steady_find_change(row, &change) &&
            outcome->changed++ == 0)
            outcome->change = change;
    }
    outcome->per_second = spread_of(rates, outcome->repeats);
    outcome->bandwidth = spread_of(bandwidths, outcome->repeats);
    return i;
}

static void fill_track(const struct lp_summary *summary, struct lp_track *track)
{
    track->at = lp_alloc_array(summary->setting_count, sizeof *track->at);
    for (size_t i = 0; i < summary->setting_count; i++) {
        track->at[i].sum.rate = NAN;
        track->at[i].per_second = track->at[i].bandwidth = (struct lp_spread){NAN, NAN, NAN};
    }
    for (size_t i = 0; i < track->row_count;)
        i = fill_outcome(summary, track, i);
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
    for (size_t i = 0; i < job->op_count; i++)
        fill_track(summary, &job->ops[i]);
    if (job->op_count == 1)
        job->all.at = job->ops->at;
    else
        fill_track(summary, &job->all);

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

static void note_row(struct lp_summary *summary, struct lp_interner *names,
                     const struct lp_step *step, const struct lp_row *row)
{
    const size_t index = lp_interner_add(names, (struct lp_slice){row->name, strlen(row->name)});
    if (index == summary->job_count)
        LP_APPEND(summary->jobs, summary->job_count)->name = row->name;

    struct lp_summary_job *job = &summary->jobs[index];
    size_t op = 0;
    while (op < job->op_count && strcmp(job->ops[op].op, row->op) != 0)
        op++;
    if (op == job->op_count)
        LP_APPEND(job->ops, job->op_count)->op = row->op;
    const struct lp_track_row entry = {row, step, summary->setting_count - 1};
    *LP_APPEND(job->ops[op].rows, job->ops[op].row_count) = entry;
    *LP_APPEND(job->all.rows, job->all.row_count) = entry;
}

static void add_setting(struct lp_summary *summary, struct lp_interner *names,
                        const struct lp_step *steps, size_t count)
{
    struct lp_summary_setting *setting = LP_APPEND(summary->settings, summary->setting_count);
    *setting = (struct lp_summary_setting){
        .steps = steps,
        .step_count = count,
        .verdict = lp_steps_verdict(steps, count),
        .label = lp_load_label(summary->load, steps->values),
    };
    for (size_t i = 0; i < count; i++) {
        setting->complete_count += lp_step_is_judged(&steps[i]);
        for (size_t j = 0; j < steps[i].row_count; j++)
            note_row(summary, names, &steps[i], &steps[i].rows[j]);
    }
}

static size_t focus_of(const struct lp_summary *summary, const struct lp_summary_job *job)
{
    size_t focus = 0;
    bool held = false;
    for (size_t i = 0; i < summary->setting_count; i++) {
        if (job->all.at[i].repeats == 0)
            continue;
        if (lp_blame_falls_on(summary, i, job->name))
            return i;
        if (!held || summary->settings[i].verdict == LP_VERDICT_HELD)
            focus = i;
        held |= summary->settings[i].verdict == LP_VERDICT_HELD;
    }
    return focus;
}

struct standing {
    size_t job;
    double keys[3];
};

static int worst_first(const void *a, const void *b)
{
    const struct standing *first = a;
    const struct standing *second = b;
    for (size_t i = 0; i < LP_COUNT(first->keys); i++)
        if (first->keys[i] != second->keys[i])
            return first->keys[i] > second->keys[i] ? -1 : 1;
    return first->job < second->job ? -1 : 1;
}

static void rank_jobs(struct lp_summary *summary)
{
    LP_AUTO(lp_freep) struct standing *all = lp_alloc_array(summary->job_count, sizeof *all);
    for (size_t i = 0; i < summary->job_count; i++) {
        struct lp_summary_job *job = &summary->jobs[i];
        job->focus = focus_of(summary, job);
        const struct lp_row *sum = &job->all.at[job->focus].sum;
        all[i] = (struct standing){i,
                                   {lp_blame_falls_on(summary, job->focus, job->name),
                                    fmax(lp_row_errors(sum), 0),
                                    fmax(lp_summary_percentile(&sum->latency, 99).value, 0)}};
    }
    qsort(all, summary->job_count, sizeof *all, worst_first);
    for (size_t i = 0; i < summary->job_count; i++)
        summary->jobs[all[i].job].rank = i;
}

void lp_summary_init(struct lp_summary *summary, const struct lp_load *load)
{
    *summary = (struct lp_summary){.load = load};
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    for (size_t i = 0; i < load->step_count; i += lp_load_repeats(load, i))
        add_setting(summary, &names, &load->steps[i], lp_load_repeats(load, i));
    for (size_t i = 0; i < summary->job_count; i++)
        fill_job(summary, &summary->jobs[i]);
    rank_jobs(summary);
}

static void track_done(struct lp_track *track, size_t setting_count)
{
    for (size_t i = 0; track->at && i < setting_count; i++)
        lp_row_done(&track->at[i].sum);
    free(track->at);
    free(track->rows);
}

void lp_summary_done(struct lp_summary *summary)
{
    for (size_t i = 0; i < summary->job_count; i++) {
        struct lp_summary_job *job = &summary->jobs[i];
        if (job->op_count == 1) /* It is the operation's. */
            job->all.at = NULL;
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

char *lp_summary_name(const struct lp_summary_job *job, const struct lp_track *track)
{
    return job->op_count > 1 ? lp_format("%s (%s)", job->name, track->op) : lp_strdup(job->name);
}

void lp_subject_init(struct lp_subject *subject, const struct lp_summary *summary,
                     const struct lp_summary_job *job, const struct lp_track *track)
{
    *subject = (struct lp_subject){summary, job, track, lp_summary_name(job, track),
                                   .limits = {.errors = 1}};
    struct lp_limits whole = {0};
    lp_plan_saved_limits(summary->load->plan, job->name, LP_LIMIT_OP, track->op, &whole,
                         &subject->limits);
    if (job->op_count == 1) /* Otherwise the job's is for their sum. */
        subject->limits.per_second = fmax(subject->limits.per_second, whole.per_second);
}

void lp_subject_done(struct lp_subject *subject)
{
    free(subject->name);
}

const char *lp_summary_disturbance(const struct lp_summary_setting *setting)
{
    for (size_t i = 0; i < setting->step_count; i++)
        if (setting->steps[i].disturbed)
            return setting->steps[i].disturbed;
    return NULL;
}

bool lp_summary_is_unsteady(const struct lp_outcome *outcome)
{
    return 2 * outcome->changed > outcome->repeats;
}

char *lp_summary_where(const struct lp_summary_setting *setting)
{
    return lp_format("%s%s", *setting->label ? " at " : "", setting->label);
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
    double sum = NAN;
    for (size_t i = 0; i < step->row_count; i++)
        if (strcmp(step->rows[i].name, job->name) == 0)
            sum = add_known(sum, row_throughput(step, &step->rows[i], job->by_bandwidth));
    return sum;
}

struct lp_figure lp_summary_percentile(const struct lp_histogram *histogram, double percent)
{
    if (histogram->count == 0)
        return (struct lp_figure){.value = NAN, .quantity = LP_QUANTITY_DURATION};
    uint64_t value_ns = lp_histogram_percentile(histogram, percent);
    return (struct lp_figure){
        .value = (double)value_ns,
        .quantity = LP_QUANTITY_DURATION,
        .at_least = lp_histogram_is_at_least(histogram, percent),
        .scarce = lp_histogram_beyond(histogram, percent) < LP_HISTOGRAM_ENOUGH_BEYOND,
    };
}

static char *list_counts(const struct lp_cause *items, size_t count, const char *between,
                         const char *separator)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase list = {0};
    FILE *out = lp_phrase_open(&list);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s%s%" PRIu64, i ? separator : "", items[i].name, between, items[i].count);
    return lp_strdup(lp_phrase_text(&list));
}

char *lp_summary_list_counts(const struct lp_cause *items, size_t count, const char *separator)
{
    return list_counts(items, count, " ", separator);
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct lp_cause *)a)->name, ((const struct lp_cause *)b)->name);
}

char *lp_summary_list_statuses(const struct lp_row *row, const char *separator)
{
    LP_AUTO(lp_freep) struct lp_cause *sorted = lp_alloc_array(row->status_count, sizeof *sorted);
    for (size_t i = 0; i < row->status_count; i++)
        sorted[i] = row->statuses[i];
    qsort(sorted, row->status_count, sizeof *sorted, by_name);
    return list_counts(sorted, row->status_count, ": ", separator);
}

char *lp_summary_describe_failure(const struct lp_failure_sample *sample)
{
    char *text =
        lp_format("%s%s%s", sample->detail ? sample->detail : "",
                  sample->detail && sample->reply ? ": " : "", sample->reply ? sample->reply : "");
    size_t size = 0;
    for (const char *at = text; *at; at++) {
        if (!isspace((unsigned char)*at))
            text[size++] = *at;
        else if (size > 0 && text[size - 1] != ' ')
            text[size++] = ' ';
    }
    text[size > 0 && text[size - 1] == ' ' ? size - 1 : size] = '\0';
    return text;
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
        if (lp_step_is_judged(&setting->steps[i]) && count_broken(&setting->steps[i], job) > 0)
            return &setting->steps[i];
    return NULL;
}

const char *lp_blame_of_part(const struct lp_summary_setting *setting, const char *job,
                             const char *op, enum lp_limit_scope scope, const char *part)
{
    for (size_t i = 0; setting->verdict == LP_VERDICT_BROKEN && i < setting->step_count; i++) {
        const struct lp_step *step = &setting->steps[i];
        const struct lp_row *row = lp_step_find_row(step, job, op);
        if (!row || !lp_step_is_judged(step))
            continue;
        LP_AUTO(lp_freep) char *prefix = lp_limits_prefix(step, row, scope, part);
        const size_t size = strlen(prefix);
        for (size_t j = 0; j < step->broken_count; j++)
            if (strncmp(step->broken_limits[j], prefix, size) == 0)
                return step->broken_limits[j] + size;
    }
    return NULL;
}

/* Whether the setting would be broken if the job's limits were the only ones. */
static bool breaks_it_alone(const struct lp_summary_setting *setting, const char *job)
{
    LP_AUTO(lp_freep) struct lp_step *own = lp_alloc_array(setting->step_count, sizeof *own);
    for (size_t i = 0; i < setting->step_count; i++) {
        own[i].partial = !lp_step_is_judged(&setting->steps[i]);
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
