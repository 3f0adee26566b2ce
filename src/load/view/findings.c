#include "load/view/findings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "load/packets.h"
#include "load/view/knee.h"
#include "load/view/summary.h"

#define LIMITS_NAMED 4
/* A shard that is this busy may be what limits the rate. */
#define SATURATED 0.9
/* A smaller share may only be connections that were being opened again. */
#define CONNECTIONS_LACKING 0.05
/* A shorter time without load lets a target catch up on nothing that matters. */
#define NOTICEABLE_PAUSE_S 0.1

/* Of the settings at which the job ran. `first` and `last` mean nothing while `count` is 0. */
struct setting_range {
    size_t count, first, last;
};

struct answer {
    FILE *out;
    const struct lp_summary *summary;
    const struct lp_summary_job *job;
    struct lp_load_shape shape;
    size_t bad_from; /* Where the sentence on a broken limit begins, after one on what held. */
    struct setting_range ran, held;
    struct setting_range own;    /* Broken by this job. */
    struct setting_range others; /* Broken, but not by this job. */
};

static void count_in(struct setting_range *range, size_t setting)
{
    if (range->count++ == 0)
        range->first = setting;
    range->last = setting;
}

static void count_settings(struct answer *answer)
{
    for (size_t i = 0; i < answer->summary->setting_count; i++) {
        if (answer->job->all.at[i].repeats == 0)
            continue;
        count_in(&answer->ran, i);
        enum lp_verdict verdict = answer->summary->settings[i].verdict;
        if (verdict == LP_VERDICT_HELD)
            count_in(&answer->held, i);
        else if (lp_blame_falls_on(answer->summary, i, answer->job->name))
            count_in(&answer->own, i);
        else if (verdict == LP_VERDICT_BROKEN)
            count_in(&answer->others, i);
    }
}

/* In a job's own sentence its key needs no job in front. */
static const char *without_job(const struct answer *answer, const char *text)
{
    const struct lp_load *load = answer->summary->load;
    size_t size = strlen(answer->job->name);
    bool is_own =
        load->varied_count == 1 && strncmp(text, answer->job->name, size) == 0 && text[size] == '.';
    return is_own ? text + size + 1 : text;
}

static const char *label_of(const struct answer *answer, size_t setting)
{
    return without_job(answer, answer->summary->settings[setting].label);
}

/* " at parallelism 16", or nothing when nothing varies. */
static void say_where(const struct answer *answer, size_t setting)
{
    if (*label_of(answer, setting))
        fprintf(answer->out, " at %s", label_of(answer, setting));
}

/* Where it would be said more than once, the tables' mark and its one legend tell of few samples.
 */
static struct lp_label p99_of(const struct answer *answer, const struct lp_histogram *histogram)
{
    struct lp_figure figure = lp_summary_percentile(histogram, 99);
    const bool marked = figure.scarce && (answer->summary->job_count > 1 || answer->job->paced);
    figure.scarce &= !marked;
    return lp_words_label("%s%s", lp_figure_words(figure).text, marked ? "*" : "");
}

static void say_rate(FILE *out, const struct lp_outcome *outcome)
{
    const struct lp_rate_change *change = &outcome->change;
    if (lp_summary_is_unsteady(outcome))
        fprintf(out, "%s, then %s from %s",
                lp_quantity_label(change->before_per_s, LP_QUANTITY_RATE).text,
                lp_quantity_label(change->after_per_s, LP_QUANTITY_RATE).text,
                lp_quantity_label(change->at_s * LP_S, LP_QUANTITY_DURATION).text);
    else if (isnan(outcome->per_second.median))
        fputs("no rate measured", out);
    else
        fputs(lp_quantity_label(outcome->per_second.median, LP_QUANTITY_RATE).text, out);
}

static void say_outcome(const struct answer *answer, const struct lp_outcome *outcome)
{
    FILE *out = answer->out;
    const struct lp_row *sum = &outcome->sum;
    say_rate(out, outcome);
    if (!isnan(sum->rate))
        fprintf(out, " of %s asked", lp_quantity_label(sum->rate, LP_QUANTITY_RATE).text);
    if (answer->job->by_bandwidth)
        fprintf(out, ", %s",
                lp_quantity_label(outcome->bandwidth.median, LP_QUANTITY_BANDWIDTH).text);
    if (sum->latency.count == 0)
        fputs(", no latency measured", out);
    else
        fprintf(out, ", p99 %s", p99_of(answer, &sum->latency).text);
    if (!isnan(sum->rate) && sum->service.count > 0)
        fprintf(out, ", service p99 %s", p99_of(answer, &sum->service).text);
    if (lp_row_errors(sum) > 0)
        fprintf(out, ", %s errors",
                lp_quantity_label(lp_row_errors(sum), LP_QUANTITY_FRACTION).text);
    if (lp_connections_lack(&sum->connections) > CONNECTIONS_LACKING)
        fprintf(out, ", with only %.0f of %.0f connections open",
                sum->connections.held / (double)outcome->repeats,
                (double)sum->connections.asked / (double)outcome->repeats);
    if (sum->warmup_held_ns > sum->latency.max_ns)
        fprintf(out, ", but a warm-up request hung for %s of the window",
                lp_quantity_label((double)sum->warmup_held_ns, LP_QUANTITY_DURATION).text);
}

/* In a closed loop the rate is then longpole's own, and says only what the target can do at least.
 */
static bool is_out_of_cpu(const struct answer *answer, size_t setting)
{
    const struct lp_summary_setting *at = &answer->summary->settings[setting];
    const struct lp_outcome *outcome = &answer->job->all.at[setting];
    size_t saturated = 0;
    for (size_t i = 0; i < at->step_count; i++)
        saturated += lp_summary_counts(at, &at->steps[i]) && at->steps[i].busy >= SATURATED;
    return !answer->job->paced && outcome->sum.ok > 0 && 2 * saturated > outcome->repeats;
}

/* ": 41k/s, p99 1.2 ms", for each operation. */
static void say_figures(const struct answer *answer, size_t setting)
{
    const struct lp_summary_job *job = answer->job;
    const char *separator = ": ";
    for (size_t i = 0; i < job->op_count; i++) {
        if (job->ops[i].at[setting].repeats == 0)
            continue;
        fputs(separator, answer->out);
        if (job->op_count > 1)
            fprintf(answer->out, "%s ", job->ops[i].op);
        say_outcome(answer, &job->ops[i].at[setting]);
        separator = "; ";
    }
    if (is_out_of_cpu(answer, setting))
        fputs(" (longpole was out of CPU, so the target may do more)", answer->out);
}

/* The limits of `job` that broke at a setting; everyone's, with their names, for NULL. */
static void say_limits(const struct answer *answer, size_t setting, const char *job)
{
    const struct lp_step *step = lp_blame_first_step(&answer->summary->settings[setting], job);
    size_t count = 0;
    for (size_t i = 0; i < step->broken_count; i++) {
        const char *text =
            job ? lp_blame_text(step->broken_limits[i], job) : step->broken_limits[i];
        if (text && count++ < LIMITS_NAMED)
            fprintf(answer->out, "%s%s", count > 1 ? "; " : "", text);
    }
    if (count > LIMITS_NAMED)
        fprintf(answer->out, "; and %zu more", count - LIMITS_NAMED);
}

static void say_beyond_knee(const struct answer *answer)
{
    const struct lp_summary_job *job = answer->job;
    const struct lp_outcome *end = &job->all.at[answer->shape.last];
    enum lp_quantity quantity = lp_summary_quantity(job);
    switch (answer->shape.beyond) {
    case LP_BEYOND_ONLY_LATENCY:
        fputs("; beyond it only latency grows", answer->out);
        break;
    case LP_BEYOND_LEVEL:
        fputs("; beyond it throughput stays level", answer->out);
        break;
    case LP_BEYOND_FALLS:
        fprintf(answer->out, "; beyond it throughput falls, to %s at %s",
                lp_quantity_label(lp_summary_throughput(job, end).median, quantity).text,
                label_of(answer, answer->shape.last));
        break;
    case LP_BEYOND_UNCLEAR:
        break;
    }
}

static void say_knee(const struct answer *answer)
{
    size_t knee = answer->shape.knee;
    if (knee > answer->held.last) {
        say_figures(answer, answer->held.last);
        fprintf(answer->out, "; its knee, at %s, is past the limit", label_of(answer, knee));
        return;
    }
    if (knee < answer->held.last)
        fprintf(answer->out, "; %s %s",
                knee == 0 ? "it is near its peak already at" : "its knee is at",
                label_of(answer, knee));
    say_figures(answer, knee);
    say_beyond_knee(answer);
}

static void say_disagreement(const struct answer *answer)
{
    const struct lp_load_shape *shape = &answer->shape;
    fprintf(answer->out, ". The repeats disagree about the knee (%s ",
            without_job(answer, lp_load_key_name(answer->summary->load, 0)));
    for (size_t i = 0; i < shape->repeat_count; i++)
        fprintf(answer->out, "%s%s", lp_words_joint(i, shape->repeat_count),
                answer->summary->settings[shape->repeat_knees[i]].steps->values[0].text);
    fputs("): longer steps or a quieter machine would settle it", answer->out);
}

static void say_progression(const struct answer *answer)
{
    fprintf(answer->out, " holds its limits up to %s", label_of(answer, answer->held.last));
    if (answer->shape.kind == LP_SHAPE_KNEE) {
        say_knee(answer);
        return;
    }
    if (answer->shape.kind == LP_SHAPE_UNDECIDED && answer->shape.knee < answer->held.last) {
        fprintf(answer->out, "; by the medians it is near its peak at %s",
                label_of(answer, answer->shape.knee));
        say_figures(answer, answer->shape.knee);
        say_beyond_knee(answer);
        say_disagreement(answer);
        return;
    }
    say_figures(answer, answer->held.last);
    if (answer->shape.kind == LP_SHAPE_RISING) {
        fputs("; throughput was still rising at the last step", answer->out);
    } else if (answer->shape.kind == LP_SHAPE_UNDECIDED) {
        say_disagreement(answer);
    } else if (answer->held.count > 1 && lp_shape_varies_other_jobs(answer->summary, answer->job)) {
        fprintf(answer->out, " (at %s", label_of(answer, answer->held.first));
        say_figures(answer, answer->held.first);
        fputc(')', answer->out);
    }
}

static bool is_held(const struct answer *answer, size_t setting)
{
    return answer->job->all.at[setting].repeats > 0 &&
           answer->summary->settings[setting].verdict == LP_VERDICT_HELD;
}

/* Where the same rate is asked throughout, settings can differ only in latency. */
static bool asks_one_rate(const struct answer *answer)
{
    const struct lp_outcome *at = answer->job->all.at;
    for (size_t i = answer->held.first; i <= answer->held.last; i++)
        if (is_held(answer, i) && at[i].sum.rate != at[answer->held.first].sum.rate)
            return false;
    return !answer->job->by_bandwidth;
}

/* Higher is better. */
static double score(const struct answer *answer, size_t setting, bool by_latency)
{
    const struct lp_outcome *outcome = &answer->job->all.at[setting];
    double value = by_latency ? -lp_summary_percentile(&outcome->sum.latency, 99).value
                              : lp_summary_throughput(answer->job, outcome).median;
    return isnan(value) ? -INFINITY : value;
}

static void say_ties(const struct answer *answer, size_t best)
{
    const struct lp_summary_job *job = answer->job;
    double low = lp_summary_throughput(job, &job->all.at[best]).low;
    struct setting_range ties = {0};
    for (size_t i = answer->held.first; i <= answer->held.last; i++)
        if (i != best && is_held(answer, i) &&
            lp_summary_throughput(job, &job->all.at[i]).high >= low)
            count_in(&ties, i);
    if (ties.count == 1)
        fprintf(answer->out, "; the repeats do not tell it from %s", label_of(answer, ties.first));
    else if (ties.count > 1)
        fprintf(answer->out, "; the repeats do not tell it from %zu other settings", ties.count);
}

static void say_best(const struct answer *answer)
{
    bool by_latency = asks_one_rate(answer);
    size_t best = answer->held.first;
    for (size_t i = best; i <= answer->held.last; i++)
        if (is_held(answer, i) && score(answer, i, by_latency) > score(answer, best, by_latency))
            best = i;

    if (answer->held.count == 2 && answer->ran.count == 2)
        fputs(" holds its limits at both settings", answer->out);
    else if (answer->held.count == answer->ran.count)
        fprintf(answer->out, " holds its limits at all %zu settings", answer->ran.count);
    else
        fprintf(answer->out, " holds its limits at %zu of %zu settings", answer->held.count,
                answer->ran.count);
    fputs(by_latency ? " and has its lowest p99" : " and is fastest", answer->out);
    say_where(answer, best);
    say_figures(answer, best);
    if (!by_latency && answer->job->all.at[best].repeats > 1)
        say_ties(answer, best);
}

static bool is_warned_of(const struct lp_summary *summary, const char *code)
{
    for (size_t i = 0; summary->warnings && i < summary->warnings->count; i++)
        if (strcmp(summary->warnings->items[i].code, code) == 0)
            return true;
    return false;
}

/* Another tool's file brings no limits to hold, and may not say what its samples are. */
static void say_merged(const struct answer *answer)
{
    fputs(", merged", answer->out);
    if (is_warned_of(answer->summary, "assumed_unit"))
        fputs(" (taking a log's values for nanoseconds)", answer->out);
    if (is_warned_of(answer->summary, "mixed_latency"))
        fputs(" (from latencies of different kinds)", answer->out);
}

static void say_held(const struct answer *answer)
{
    if (lp_shape_is_progression(answer->summary)) {
        say_progression(answer);
    } else if (answer->held.count > 1) {
        say_best(answer);
    } else {
        if (answer->summary->load->inputs.count)
            say_merged(answer);
        else
            fputs(" holds its limits", answer->out);
        say_where(answer, answer->held.first);
        say_figures(answer, answer->held.first);
    }
}

static void say_own_break(const struct answer *answer)
{
    fputs(" breaks a limit", answer->out);
    say_where(answer, answer->own.first);
    if (answer->own.count > 1)
        fprintf(answer->out, " (and at %zu more setting%s)", answer->own.count - 1,
                lp_words_plural(answer->own.count - 1));
    fputs(": ", answer->out);
    say_limits(answer, answer->own.first, answer->job->name);
}

static void say_others_break(const struct answer *answer)
{
    size_t setting = answer->others.first;
    fputs(" is not the job whose limit broke", answer->out);
    say_where(answer, setting);
    /* A limit that is a job's is named in that job's answer. */
    for (size_t i = 0; i < answer->summary->job_count; i++)
        if (lp_blame_falls_on(answer->summary, setting, answer->summary->jobs[i].name))
            return;
    fputs(" (", answer->out);
    say_limits(answer, setting, NULL);
    fputc(')', answer->out);
}

static size_t broken_repeats(const struct lp_summary_setting *setting)
{
    size_t count = 0;
    for (size_t i = 0; i < setting->step_count; i++)
        count += lp_step_is_judged(&setting->steps[i]) && setting->steps[i].broken_count > 0;
    return count;
}

static bool is_mostly_redirected(const struct lp_outcome *outcome)
{
    return lp_row_redirected(&outcome->sum) > 0.5;
}

/* Green says that limits were checked and held, and that the figures are of real work. */
static enum lp_tone tone_of_held(const struct answer *answer)
{
    const struct lp_summary_job *job = answer->job;
    const size_t last = answer->held.last;
    bool doubtful = answer->shape.kind == LP_SHAPE_UNDECIDED ||
                    broken_repeats(&answer->summary->settings[last]) > 0 ||
                    is_mostly_redirected(&job->all.at[last]) ||
                    lp_row_errors(&job->all.at[last].sum) > 0.5;
    for (size_t i = 0; i < job->op_count; i++)
        doubtful |= lp_summary_is_unsteady(&job->ops[i].at[last]);
    if (doubtful)
        return LP_TONE_DOUBT;
    const bool unchecked =
        job->all.at[last].sum.unknown.outcomes || answer->summary->load->inputs.count > 0;
    return unchecked ? LP_TONE_PLAIN : LP_TONE_GOOD;
}

static enum lp_tone say_some_held(struct answer *answer)
{
    say_held(answer);
    if (answer->own.count > 0) {
        fputs(". ", answer->out);
        answer->bad_from = (size_t)ftell(answer->out);
        fputs("It", answer->out);
        say_own_break(answer);
    } else if (answer->others.count > 0) {
        fputs(". It", answer->out);
        say_others_break(answer);
    }
    return tone_of_held(answer);
}

static enum lp_tone say_none_held(const struct answer *answer)
{
    if (answer->own.count > 0) {
        say_own_break(answer);
        fputs(". Measured there", answer->out);
        say_figures(answer, answer->own.first);
        return LP_TONE_BAD;
    }
    if (answer->others.count > 0) {
        say_others_break(answer);
        say_figures(answer, answer->others.first);
        return LP_TONE_DOUBT;
    }
    const char *cause = lp_summary_disturbance(&answer->summary->settings[answer->ran.first]);
    fputs(cause ? " was not judged" : " was cut short", answer->out);
    say_where(answer, answer->ran.first);
    if (cause)
        fprintf(answer->out, ": %s. Measured there", cause);
    else
        fputs(", before its limits could be judged", answer->out);
    say_figures(answer, answer->ran.first);
    return LP_TONE_DOUBT;
}

void lp_load_add_answer(struct lp_view *view, const struct lp_summary *summary,
                        const struct lp_summary_job *job)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    struct answer answer = {.out = lp_phrase_open(&phrase), .summary = summary, .job = job};
    count_settings(&answer);
    lp_shape_init(&answer.shape, summary, job);
    enum lp_tone tone = answer.held.count > 0 ? say_some_held(&answer) : say_none_held(&answer);
    lp_view_add_finding(view, tone, "%s%s.", job->name, lp_phrase_text(&phrase));
    if (answer.bad_from) { /* Making the text safe can change its length. */
        LP_AUTO(lp_freep)
        char *held = lp_words("%s%.*s", job->name, (int)answer.bad_from, lp_phrase_text(&phrase));
        view->findings[view->finding_count - 1].bad_from = strlen(held);
    }
    lp_shape_done(&answer.shape);
}

void lp_load_add_unnamed_jobs(struct lp_view *view, const struct lp_summary *summary)
{
    if (summary->job_count <= LP_SUMMARY_JOBS_NAMED)
        return;
    size_t broke = 0;
    for (const struct lp_summary_job *job = summary->jobs; job < summary->jobs + summary->job_count;
         job++)
        broke +=
            job->rank >= LP_SUMMARY_JOBS_NAMED && lp_blame_falls_on(summary, job->focus, job->name);
    LP_AUTO(lp_freep)
    char *faults = lp_format(", of which %s broke a limit,", lp_words_count(broke).text);
    const size_t rest = summary->job_count - LP_SUMMARY_JOBS_NAMED;
    lp_view_add_finding(view, broke ? LP_TONE_BAD : LP_TONE_PLAIN,
                        "Those are the %d worst of %s jobs, by limits, errors and p99. The other "
                        "%s%s %s only in the tables.",
                        LP_SUMMARY_JOBS_NAMED, lp_words_count(summary->job_count).text,
                        lp_words_count(rest).text, broke ? faults : "", rest == 1 ? "is" : "are");
}

static void add_redirects(struct lp_view *view, const struct lp_summary *summary,
                          const struct lp_summary_job *job)
{
    for (size_t i = 0; i < summary->setting_count; i++) {
        if (!is_mostly_redirected(&job->all.at[i]))
            continue;
        const struct lp_row *sum = &job->all.at[i].sum;
        const struct lp_cause *usual = NULL;
        for (const struct lp_cause *at = sum->statuses; at < sum->statuses + sum->status_count;
             at++)
            if (at->name[0] == '3' && (!usual || at->count > usual->count))
                usual = at;
        LP_AUTO(lp_freep) char *where = lp_summary_where(&summary->settings[i]);
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "%s of the replies were redirects (%s) in job %s%s. Its figures are of "
                            "those, not of where they lead; `redirects` follows them.",
                            lp_quantity_label(lp_row_redirected(sum), LP_QUANTITY_FRACTION).text,
                            usual ? usual->name : "3xx", job->name, where);
        return;
    }
}

static void add_search(struct lp_view *view, const struct lp_load *load)
{
    const struct lp_search *search = &load->search;
    const char *held = search->highest_held.text;
    const char *broke = search->lowest_broken.text;
    enum lp_tone tone = broke ? LP_TONE_BAD : LP_TONE_DOUBT;
    if (held && broke)
        tone = LP_TONE_GOOD;
    if (search->answer)
        lp_view_add_finding(view, tone, "%s", search->answer);
    else
        lp_view_add_finding(
            view, tone, "The highest %s that held is %s; the lowest that broke, %s.",
            lp_load_key_name(load, 0), held ? held : "none", broke ? broke : "none");
}

void lp_load_add_lead(struct lp_view *view, const struct lp_summary *summary)
{
    for (size_t i = 0; i < summary->job_count; i++)
        add_redirects(view, summary, &summary->jobs[i]);
    if (summary->load->search.ran)
        add_search(view, summary->load);
}

static void say_disputed(FILE *out, const struct lp_summary_setting *setting)
{
    fprintf(out, "%s%s: one broke in %zu of %zu", *setting->label ? " at " : "", setting->label,
            broken_repeats(setting), setting->complete_count);
    const char *separator = " (";
    for (size_t i = 0; i < setting->step_count; i++) {
        const struct lp_step *step = &setting->steps[i];
        if (lp_step_is_judged(step) && step->broken_count > 0) {
            fprintf(out, "%srepeat %" PRIu32 ", %s", separator, step->repeat,
                    step->broken_limits[0]);
            separator = "; ";
        }
    }
    fputc(')', out);
}

static void add_disputed_limits(struct lp_view *view, const struct lp_summary *summary)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    size_t disputed = 0;
    for (size_t i = 0; i < summary->setting_count; i++) {
        const struct lp_summary_setting *setting = &summary->settings[i];
        size_t broken = broken_repeats(setting);
        if (broken > 0 && broken < setting->complete_count && disputed++ == 0)
            say_disputed(out, setting);
    }
    if (disputed > 1)
        fprintf(out, ", and at %zu more setting%s", disputed - 1, lp_words_plural(disputed - 1));
    if (disputed > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "The repeats disagree about a limit%s. More repeats or longer steps "
                            "would settle it.",
                            lp_phrase_text(&phrase));
}

static void add_cut_short(struct lp_view *view, const struct lp_summary_setting *setting)
{
    size_t cut = setting->step_count - setting->complete_count;
    const char *at = *setting->label ? " at " : "";
    const char *cause = lp_summary_disturbance(setting);
    if (cause && setting->complete_count == 0)
        lp_view_add_finding(view, LP_TONE_DOUBT, "The step%s%s is shown but not judged: %s.", at,
                            setting->label, cause);
    else if (cause)
        lp_view_add_finding(view, LP_TONE_PLAIN, "Left out%s%s: %zu repeat%s, since %s.", at,
                            setting->label, cut, lp_words_plural(cut), cause);
    else if (setting->complete_count == 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "The step%s%s was cut short, and is shown but not judged.", at,
                            setting->label);
    else if (cut > 0)
        lp_view_add_finding(view, LP_TONE_PLAIN, "Left out%s%s: %zu repeat%s cut short.", at,
                            setting->label, cut, lp_words_plural(cut));
}

static void add_reach(struct lp_view *view, const struct lp_summary *summary)
{
    if (summary->setting_count == 0)
        lp_view_add_finding(view, LP_TONE_BAD, "No step was measured.");
    const bool any_judged = lp_load_any_judged(summary->load);
    if (summary->setting_count + summary->load->skipped > 1 && !lp_load_any_held(summary->load))
        lp_view_add_finding(view, any_judged ? LP_TONE_BAD : LP_TONE_DOUBT, "No setting %s.",
                            any_judged ? "held its limits" : "was judged");
    bool any_broken = false;
    for (size_t i = 0; i < summary->setting_count; i++)
        any_broken |= summary->settings[i].verdict == LP_VERDICT_BROKEN;
    size_t skipped = summary->load->skipped;
    if (skipped > 0)
        lp_view_add_finding(view, LP_TONE_PLAIN, "%zu setting%s beyond %s %s skipped.", skipped,
                            lp_words_plural(skipped),
                            any_broken ? "a broken limit" : "the last step",
                            skipped == 1 ? "was" : "were");
    for (size_t i = 0; i < summary->setting_count; i++)
        if (summary->setting_count > 1 || summary->settings[i].complete_count > 0)
            add_cut_short(view, &summary->settings[i]);
}

static void add_pauses(struct lp_view *view, const struct lp_load *load)
{
    double pause_s = 0, drain_s = 0;
    bool has_packets = false;
    for (size_t i = 0; i < load->step_count; i++) {
        has_packets |= lp_step_packet_rows(&load->steps[i]) > 0;
        pause_s = fmax(pause_s, load->steps[i].pause_s);
        drain_s = fmax(drain_s, load->steps[i].drain_s);
    }
    if (drain_s >= NOTICEABLE_PAUSE_S)
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            has_packets
                                ? "Receivers waited %s%s for late packets, with no load due."
                                : "The target had %s%s to drain, with no load due.",
                            load->step_count > 1 ? "up to " : "",
                            lp_quantity_label(drain_s * LP_S, LP_QUANTITY_DURATION).text);
    if (pause_s >= NOTICEABLE_PAUSE_S)
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "The load paused for up to %s between steps; `phases` keep it on.",
                            lp_quantity_label(pause_s * LP_S, LP_QUANTITY_DURATION).text);
}

static bool ran_earlier(const struct lp_load *load, size_t step)
{
    for (size_t i = 0; i < step; i++)
        if (load->steps[i].backend &&
            strcmp(load->steps[i].backend, load->steps[step].backend) == 0)
            return true;
    return false;
}

static void say_backends(FILE *out, const struct lp_load *load)
{
    const char *separator = " on ";
    for (size_t i = 0; i < load->step_count; i++) {
        if (load->steps[i].backend && !ran_earlier(load, i)) {
            fprintf(out, "%s%s", separator, load->steps[i].backend);
            separator = " and ";
        }
    }
}

static void set_method(struct lp_view *view, const struct lp_summary *summary)
{
    size_t repeats = 0;
    for (size_t i = 0; i < summary->setting_count; i++)
        repeats = LP_MAX(repeats, summary->settings[i].complete_count);
    LP_AUTO(lp_phrase_done) struct lp_phrase backends = {0};
    say_backends(lp_phrase_open(&backends), summary->load);
    size_t inputs = summary->load->inputs.count;
    if (inputs > 0)
        view->method = lp_words("Merged from %zu input%s: percentiles are of all samples%s.",
                                inputs, lp_words_plural(inputs),
                                repeats > 1 ? ", rates are medians of the repeats" : "");
    else if (repeats > 1)
        view->method = lp_words("%zu repeats%s: rates are medians, percentiles are of all %s.",
                                repeats, lp_phrase_text(&backends), lp_load_noun(summary->load));
    else
        view->method = lp_words("A single run%s: only repeats tell a finding from noise.",
                                lp_phrase_text(&backends));
}

void lp_load_add_caveats(struct lp_view *view, const struct lp_summary *summary)
{
    add_reach(view, summary);
    add_disputed_limits(view, summary);
    add_pauses(view, summary->load);
    if (summary->setting_count > 0)
        set_method(view, summary);
}
