#include "gate/judge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gate/counts.h"
#include "gate/gate.h"
#include "gate/scales.h"
#include "gate/sides.h"
#include "result/metrics.h"
#include "stats/median.h"
#include "stats/student.h"
#include "text/timestamp.h"

/* How far a metric moved, and how sure the runs make that. The unit of evidence is a run.
 *
 * Ratios are worked on as logarithms, since noise multiplies. The estimate is a difference of
 * medians or, of pairs, the median difference. Its error comes from the runs' winsorized variance,
 * as in Yuen's test, so that one wild run in five or more costs little. */

/* How sure each end of an interval is. */
#define CONFIDENCE 0.9
/* How sure it must be that anything changed at all before repeats fail or warn. A gate has many
 * metrics, and a few runs can agree by chance. */
#define CONFIDENCE_TO_FAIL 0.998
#define CONFIDENCE_TO_WARN 0.995
/* A few runs in a row see one state of the machine, and a baseline's saw another. The more they
 * scatter, the further apart such states lie. With fewer runs than DRIFT_RUNS, a change must exceed
 * DRIFT_FACTOR times their variance, up to a limit in deviations and one in the ratio itself. */
#define DRIFT_RUNS 8
#define DRIFT_APART_S 600
#define DRIFT_FACTOR 50
#define DRIFT_DEVIATIONS_MAX 12
#define DRIFT_RATIO_MAX 5
#define DRIFT_RATIO_MAX_OF_A_TAIL 200
/* One figure can be steady by luck on a machine that is not. The machine counts as unsteady if a
 * job's rate or median scatters by the first of these and a tail by the second; or, of a job with
 * no tails, if the figure itself does by the third. */
#define UNSTEADY_LEVEL 0.06
#define UNSTEADY_TAIL 0.12
#define UNSTEADY_ALONE 0.08
/* Its states then lie up to this many of those deviations apart. Waiting for a CPU moves a median
 * least, and a tail most. */
#define UNSTEADY_DEVIATIONS 10
#define UNSTEADY_DEVIATIONS_OF_A_MEDIAN 6
#define UNSTEADY_DEVIATIONS_OF_A_TAIL 40
/* The noise within a run is worked out from about this many parts of it. */
#define NOISE_PARTS 8
/* No noise excuses this share of the requests taking this many times the baseline's percentile. */
#define GROSS_SHARE 0.05
#define GROSS_FACTOR 10
/* Nor a plain time of this many times the baseline's, though it rests on one sample. */
#define GROSS_FACTOR_OF_A_TIME 20
/* No clock's tick rounds a time of this many seconds down to 0. */
#define SECONDS_ABOVE_A_TICK 0.05
/* A job that is this many times faster may be doing something else. */
#define SUSPICIOUS_GAIN 2
/* A run with fewer than this share of the baseline's samples may have missed its tail. */
#define LEAST_SHARE_OF_SAMPLES 0.1

/* 1.1 against 1 is on the edge of 10%, though not in binary. */
#define EDGE_SLACK 1e-12
/* A median wanders more than the trimmed mean whose error is worked out here. With this much added,
 * each end of the interval is wrong about one time in ten, for 2 to 30 runs of normal noise. */
#define MEDIAN_ALLOWANCE 1.1
/* A resolution is the half-width of a two-sided 95% interval. */
#define RESOLUTION_QUANTILE 0.975

struct drift {
    double allowance; /* How far the job's figures show that the machine alone may move one. */
    bool apart;       /* The sides were measured at different times, which more runs do not mend. */
};

/* The line on which differences are taken, pointing the bad way. */
struct axis {
    bool logarithmic; /* Or linear, in units of `unit`. */
    bool absolute, tail;
    double unit, sign;
    struct drift drift;
};

/* One side's runs, or the pairs' differences. With fewer than two, the value is taken as exact. */
struct scatter {
    double median;
    double variance;       /* Of one run: that of the median is this over `count`. */
    double plain_variance; /* The same without winsorizing, which makes better use of few runs. */
    size_t count;
};

static bool is_positive(const struct lp_gate_side *side)
{
    for (size_t i = 0; i < side->run_count; i++)
        if (side->runs[i] <= 0)
            return false;
    return side->value > 0;
}

static struct axis axis_of(const struct lp_gate_metric *judgement,
                           const struct lp_metric_rule *rule)
{
    return (struct axis){
        .logarithmic =
            !rule->absolute && is_positive(&judgement->got) && is_positive(&judgement->want),
        .absolute = rule->absolute,
        .tail = rule->tail,
        .unit = rule->absolute ? 1 : judgement->want.value,
        .sign = (rule->either_way ? judgement->got.value < judgement->want.value
                                  : rule->higher_is_better)
                    ? -1
                    : 1,
    };
}

static double location(struct axis axis, double value)
{
    return axis.sign * (axis.logarithmic ? log(value) : value / axis.unit);
}

static double regression_at(struct axis axis, double distance)
{
    double regression = axis.logarithmic ? axis.sign * expm1(axis.sign * distance) : distance;
    return fabs(regression) < EDGE_SLACK ? 0 : regression;
}

/* How many runs at each end are winsorized: a tenth, to the nearest. */
static size_t winsorized_count(size_t count)
{
    return (count + 5) / 10;
}

static double squares_about_mean(const double *values, size_t count)
{
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return squares;
}

/* Overwrites the values. */
static struct scatter scatter_of(double *values, size_t count)
{
    struct scatter scatter = {.median = lp_median(values, count), .count = count};
    if (count < 2)
        return scatter;
    scatter.plain_variance = squares_about_mean(values, count) / (double)(count - 1);
    lp_sort_values(values, count);
    size_t ends = winsorized_count(count);
    for (size_t i = 0; i < ends; i++) {
        values[i] = values[ends];
        values[count - 1 - i] = values[count - 1 - ends];
    }
    double squares = squares_about_mean(values, count);
    double kept = (double)(count - 2 * ends);
    scatter.variance = (double)count * squares / (kept * (kept - 1));
    return scatter;
}

/* With `against`, of the differences from its runs. */
static struct scatter scatter_along(struct axis axis, const struct lp_gate_side *side,
                                    const struct lp_gate_side *against)
{
    size_t most = against ? LP_MIN(side->run_count, against->run_count) : side->run_count;
    LP_AUTO(lp_freep) double *values = lp_alloc_array(most, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < most; i++) {
        double value =
            location(axis, side->runs[i]) - (against ? location(axis, against->runs[i]) : 0);
        if (!isnan(value))
            values[count++] = value;
    }
    return scatter_of(values, count);
}

/* With Welch's degrees of freedom. */
static double half_width(struct scatter got, struct scatter want, double quantile)
{
    const struct scatter sides[] = {got, want};
    double variance = 0;
    double weighed = 0;
    for (size_t i = 0; i < LP_COUNT(sides); i++) {
        if (sides[i].count < 2)
            continue;
        double own = sides[i].variance / (double)sides[i].count;
        variance += own;
        weighed += own * own / (double)(sides[i].count - 2 * winsorized_count(sides[i].count) - 1);
    }
    if (!(weighed > 0))
        return 0;
    return MEDIAN_ALLOWANCE * lp_student_quantile(quantile, variance * variance / weighed) *
           sqrt(variance);
}

static enum lp_gate_verdict verdict_of(struct lp_band band, double low, double estimate,
                                       double high)
{
    if (low > band.fail + EDGE_SLACK)
        return LP_GATE_FAIL;
    if (high > band.fail + EDGE_SLACK)
        return LP_GATE_INCONCLUSIVE;
    return estimate > band.warn + EDGE_SLACK ? LP_GATE_WARN : LP_GATE_OK;
}

/* By Student's test or, where a wild run blinds that, by Yuen's. Each gets half of the doubt. */
static bool is_surely_a_change(double distance, struct scatter got, struct scatter want,
                               double confidence)
{
    const double quantile = (1 + confidence) / 2;
    double freedom = (double)got.count - 1;
    double squares = got.plain_variance * freedom;
    double weight = 1 / (double)got.count;
    if (want.count > 1) {
        freedom += (double)want.count - 1;
        squares += want.plain_variance * ((double)want.count - 1);
        weight += 1 / (double)want.count;
    }
    const double error = MEDIAN_ALLOWANCE * sqrt(squares / freedom * weight);
    return distance > lp_student_quantile(quantile, freedom) * error ||
           distance > half_width(got, want, quantile);
}

/* Pairs share their drift, and `want` then has no runs of its own. */
static bool may_be_drift(struct axis axis, double distance, struct scatter got, struct scatter want)
{
    const bool few = LP_MIN(got.count, want.count) < DRIFT_RUNS;
    if (!axis.logarithmic || want.count < 2 || !(few || axis.drift.apart))
        return false;
    const double variance = (got.plain_variance + want.plain_variance) / 2;
    const double own = fmin(DRIFT_FACTOR * variance, DRIFT_DEVIATIONS_MAX * sqrt(variance));
    return distance < fmax(few ? own : 0, axis.drift.allowance) &&
           distance < log(axis.tail ? DRIFT_RATIO_MAX_OF_A_TAIL : DRIFT_RATIO_MAX);
}

/* A ratio fails when it is beyond the band, is surely a change, and its interval stays above the
 * middle between the two bands. Asking for the whole interval to clear the fail band would miss
 * plain regressions on a quiet machine, and still fail too many unchanged runs on a noisy one. */
static enum lp_gate_verdict verdict_of_repeats(struct axis axis, struct lp_band band,
                                               double distance, struct scatter got,
                                               struct scatter want)
{
    const double half = half_width(got, want, CONFIDENCE);
    const double low = regression_at(axis, distance - half);
    const double estimate = regression_at(axis, distance);
    const double high = regression_at(axis, distance + half);
    const enum lp_gate_verdict verdict = verdict_of(band, low, estimate, high);
    if (axis.absolute)
        return verdict;
    if (verdict == LP_GATE_WARN && !is_surely_a_change(distance, got, want, CONFIDENCE_TO_WARN))
        return LP_GATE_OK;
    if (estimate <= band.fail + EDGE_SLACK)
        return verdict;
    bool clear = low > (band.warn + band.fail) / 2 && !may_be_drift(axis, distance, got, want) &&
                 is_surely_a_change(distance, got, want, CONFIDENCE_TO_FAIL);
    return clear ? LP_GATE_FAIL : LP_GATE_INCONCLUSIVE;
}

/* Supposes that the estimate and the scatter stay as they are. A baseline with a spread is
 * recorded again with as many runs, or its own error could leave the question open for ever. */
static void count_repeats_needed(struct lp_gate_metric *judgement, struct axis axis,
                                 double distance, struct scatter got, struct scatter want)
{
    struct scatter more = got;
    struct scatter more_wanted = want;
    do {
        more.count++;
        more_wanted.count = want.count < 2 ? want.count : LP_MAX(want.count, more.count);
    } while (more.count < LP_GATE_RUNS_MAX &&
             verdict_of_repeats(axis, judgement->band, distance, more, more_wanted) ==
                 LP_GATE_INCONCLUSIVE);
    judgement->repeats_needed = (uint32_t)(more.count - got.count);
    judgement->baseline_repeats_needed = (uint32_t)(more_wanted.count - want.count);
}

static void estimate_interval(struct lp_gate_metric *judgement, struct axis axis, bool paired)
{
    struct scatter got = scatter_along(axis, &judgement->got, paired ? &judgement->want : NULL);
    if (got.count < 2)
        return;
    struct scatter want =
        paired ? (struct scatter){0} : scatter_along(axis, &judgement->want, NULL);
    double distance =
        paired ? got.median
               : location(axis, judgement->got.value) - location(axis, judgement->want.value);
    if (paired)
        judgement->regression = regression_at(axis, distance);
    double half = half_width(got, want, CONFIDENCE);
    judgement->low = fmin(regression_at(axis, distance - half), judgement->regression);
    judgement->high = fmax(regression_at(axis, distance + half), judgement->regression);
    judgement->resolution = regression_at(axis, half_width(got, want, RESOLUTION_QUANTILE));
    judgement->verdict = verdict_of_repeats(axis, judgement->band, distance, got, want);
    if (judgement->verdict == LP_GATE_INCONCLUSIVE)
        count_repeats_needed(judgement, axis, distance, got, want);
}

/* From the judgement's name, sides and band, sets its regression and verdict; and with two or more
 * runs the interval, the resolution and the repeats needed. Both values are known, and `want` is
 * positive unless the rule is absolute. If `paired`, run i of one side belongs with run i of the
 * other. */
static void estimate_regression(struct lp_gate_metric *judgement, bool paired, struct drift drift)
{
    const struct lp_metric_rule *rule = lp_metric_rule(judgement->name);
    if (rule->from_zero && judgement->want.value == 0) {
        judgement->regression = judgement->got.value > 0 ? NAN : 0;
        judgement->verdict = judgement->got.value > 0 ? LP_GATE_FAIL : LP_GATE_OK;
        return;
    }
    struct axis axis = axis_of(judgement, rule);
    axis.drift = drift;
    double moved = axis.sign * (judgement->got.value - judgement->want.value) / axis.unit;
    judgement->regression = moved = fabs(moved) < EDGE_SLACK ? 0 : moved;
    judgement->verdict = verdict_of(judgement->band, moved, moved, moved);
    if (rule->unit == LP_METRIC_RATE && judgement->got.value == 0)
        judgement->verdict = LP_GATE_FAIL;
    else if (rule->unit != LP_METRIC_GROWTH)
        estimate_interval(judgement, axis, paired);
}

struct judging {
    const struct lp_judge_options *options;
    struct lp_result *result;
    bool recorded;  /* `want` comes from results, and was not written by hand. */
    bool has_times; /* `want` has the plain time of something, as older baselines do not. */
    bool apart, other_storage; /* The sides were measured at other times, or on other disks. */
    bool from_fio;             /* `got` does, which leaves out figures in the ordinary course. */
    bool from_benchmark;       /* `got` is another tool's benchmark, or a table. */
};

/* One metric of one job. Either side may be NULL, but not both. */
struct match {
    const char *job, *name;
    const struct lp_metric *got, *want;
    const struct lp_metric_job *got_job, *wanted_job;
    bool job_missing, scales_apart;
    double scale; /* Of an operation's time; otherwise 0. */
};

static struct lp_gate_side side_of(const struct lp_metric *metric)
{
    if (!metric)
        return (struct lp_gate_side){.value = NAN};
    struct lp_gate_side side = {
        .value = metric->value,
        .at_least = metric->marks & LP_MARK_AT_LEAST,
        .scarce = metric->marks & LP_MARK_SCARCE,
    };
    for (size_t i = 0; i < metric->run_count; i++)
        *LP_APPEND(side.runs, side.run_count) = metric->runs[i].value;
    return side;
}

static bool is_reference(const struct lp_metric *want)
{
    if (!want || want->value > 0)
        return want;
    const struct lp_metric_rule *rule = lp_metric_rule(want->name);
    return rule->absolute ? !isnan(want->value) : rule->from_zero && want->value == 0;
}

static bool has_mark(const struct lp_metric *metric, uint32_t mark)
{
    return metric && metric->marks & mark;
}

static bool is_disturbed(const struct lp_metric *metric)
{
    return metric && metric->marks & LP_MARK_DISTURBED && isnan(metric->value);
}

static double variance_of_logarithms(const struct lp_metric *metric)
{
    LP_AUTO(lp_freep) double *values = lp_alloc_array(metric->run_count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < metric->run_count; i++)
        if (metric->runs[i].value > 0)
            values[count++] = log(metric->runs[i].value);
    return count < 2 ? 0 : squares_about_mean(values, count) / (double)(count - 1);
}

static double deviation_of_both(const struct lp_metric *got, const struct lp_metric *want)
{
    return sqrt((variance_of_logarithms(got) + variance_of_logarithms(want)) / 2);
}

static bool is_speed(const struct lp_metric_rule *rule)
{
    return rule->per_op && (rule->unit == LP_METRIC_RATE || rule->unit == LP_METRIC_MS);
}

/* As a difference of logarithms; 0 on a steady machine. */
static double drift_of(const struct match *match)
{
    const struct lp_metric_rule *rule = lp_metric_rule(match->name);
    double level = rule->tail || rule->either_way ? 0 : deviation_of_both(match->got, match->want);
    double tail = NAN;
    for (size_t i = 0; is_speed(rule) && match->got_job && i < match->got_job->count; i++) {
        const struct lp_metric *got = &match->got_job->metrics[i];
        const struct lp_metric *want = lp_metric_find(match->wanted_job, got->name);
        /* With few samples, a percentile scatters on any machine. */
        if (!want || !is_speed(lp_metric_rule(got->name)) || has_mark(got, LP_MARK_SCARCE))
            continue;
        double *largest = lp_metric_rule(got->name)->tail ? &tail : &level;
        *largest = fmax(*largest, deviation_of_both(got, want));
    }
    if (isnan(tail) ? level <= UNSTEADY_ALONE : level <= UNSTEADY_LEVEL || tail <= UNSTEADY_TAIL)
        return 0;
    if (!is_speed(rule) || rule->unit == LP_METRIC_RATE)
        return level * UNSTEADY_DEVIATIONS;
    return level * (rule->tail ? UNSTEADY_DEVIATIONS_OF_A_TAIL : UNSTEADY_DEVIATIONS_OF_A_MEDIAN);
}

static bool is_time(const char *name)
{
    return lp_metric_rule(name)->expected && lp_metric_rule(name)->unit == LP_METRIC_SECONDS;
}

static bool is_of_replies(const char *name)
{
    return lp_metric_rule(name)->expected && lp_metric_rule(name)->per_op;
}

static bool describes_a_curve(const char *name)
{
    static const char *const names[] = {"growth", "slope_s", "doubling_scale", "rise"};
    for (size_t i = 0; i < LP_COUNT(names); i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

/* Whether the baseline was recorded before this kind of figure was kept. */
static bool predates(const struct judging *judging, const struct match *match)
{
    if (!judging->recorded || judging->options->arms)
        return false;
    if (is_time(match->name))
        return !judging->has_times;
    return is_of_replies(match->name) && match->wanted_job &&
           !lp_metric_find_any_status(match->wanted_job, match->name);
}

/* A script writes 0 or -1 for the time of a benchmark that broke. */
static bool is_void_time(const struct judging *judging, const struct lp_gate_metric *judgement)
{
    const enum lp_metric_unit unit = lp_metric_rule(judgement->name)->unit;
    const double unit_s = unit == LP_METRIC_SECONDS ? 1 : unit == LP_METRIC_MS ? 1e-3 : 0;
    return judging->from_benchmark && judgement->got.value <= 0 &&
           judgement->want.value * unit_s >= SECONDS_ABOVE_A_TICK;
}

/* What stands in the way of comparing the two at all. */
static enum lp_gate_reason why_not_comparable(const struct judging *judging,
                                              const struct match *match)
{
    if (match->job_missing)
        return LP_GATE_MISSING_JOB;
    if (match->scales_apart)
        return LP_GATE_NO_SHARED_SCALE;
    if (is_disturbed(match->want) || (is_disturbed(match->got) && is_reference(match->want)))
        return LP_GATE_DISTURBED;
    if (!match->got || isnan(match->got->value))
        return has_mark(match->got, LP_MARK_NO_BINS) ? LP_GATE_NO_BINS : LP_GATE_NOT_REPORTED;
    if (is_reference(match->want))
        return LP_GATE_BY_BANDS;
    return predates(judging, match) ? LP_GATE_OLD_BASELINE : LP_GATE_NO_BASELINE;
}

/* A lower bound on one side leaves only one of the answers certain. */
static bool is_open_ended(const struct lp_gate_metric *judgement)
{
    bool higher_is_better = lp_metric_rule(judgement->name)->higher_is_better;
    bool may_be_worse = higher_is_better ? false : judgement->got.at_least;
    bool may_be_better = higher_is_better ? judgement->got.at_least : judgement->want.at_least;
    return (may_be_worse && judgement->verdict < LP_GATE_INCONCLUSIVE) ||
           (may_be_better && judgement->verdict != LP_GATE_OK);
}

/* With repeats, their spread says more than any one fit does. */
static bool fails_only_by_a_loose_fit(const struct lp_gate_metric *judgement, double fit_error)
{
    if (judgement->verdict != LP_GATE_FAIL || !isnan(judgement->low) || fit_error == 0)
        return false;
    double ratio = judgement->got.value / judgement->want.value;
    double at_best = lp_metric_rule(judgement->name)->higher_is_better
                         ? 1 - ratio * (1 + fit_error)
                         : ratio / (1 + fit_error) - 1;
    return at_best <= judgement->band.fail;
}

static void overrule(struct lp_gate_metric *judgement, enum lp_gate_verdict verdict,
                     enum lp_gate_reason reason)
{
    judgement->verdict = verdict;
    judgement->reason = reason;
    judgement->repeats_needed = judgement->baseline_repeats_needed = 0;
}

static struct scatter scatter_within(double noise)
{
    return (struct scatter){.variance = noise * noise * NOISE_PARTS, .count = NOISE_PARTS};
}

/* One run that is beyond the band fails only if it is so by more than the noise that is known: that
 * of the baseline's runs, and that within each side's run. A baseline that was written by hand has
 * only its bands. */
static void allow_for_noise(const struct judging *judging, const struct match *match,
                            struct lp_gate_metric *judgement)
{
    const struct axis axis = axis_of(judgement, lp_metric_rule(match->name));
    if (!axis.logarithmic || !isnan(judgement->low))
        return;
    struct scatter got = scatter_within(judging->recorded ? match->got->noise : 0);
    struct scatter want = scatter_along(axis, &judgement->want, NULL);
    if (want.count < 2)
        want = scatter_within(match->want->noise);
    else if (want.variance > got.variance / NOISE_PARTS)
        got = (struct scatter){.variance = want.variance * (double)want.count, .count = want.count};
    const double half = half_width(got, want, CONFIDENCE);
    const double distance =
        location(axis, judgement->got.value) - location(axis, judgement->want.value);
    if (half == 0)
        return;
    judgement->low = regression_at(axis, distance - half);
    judgement->high = regression_at(axis, distance + half);
    if (judgement->low <= judgement->band.fail + EDGE_SLACK)
        overrule(judgement, LP_GATE_INCONCLUSIVE, LP_GATE_NOISY_RUN);
}

static bool is_gross(const struct match *match, double fail_factor)
{
    if (is_time(match->name))
        return match->got->value > fmax(GROSS_FACTOR_OF_A_TIME, fail_factor) * match->want->value;
    const double factor = fmax(GROSS_FACTOR, fail_factor);
    return match->got->value > factor * match->want->value &&
           lp_counts_share_beyond(match->got, factor * match->want->value) >= GROSS_SHARE &&
           lp_counts_chance_of_slower(match->got, match->want, factor) < LP_COUNTS_SHOWN;
}

/* With few samples, a percentile can be moved by one request. Only the counts show whether more
 * requests are slow. */
static void weigh_few_samples(const struct match *match, struct lp_gate_metric *judgement)
{
    const double edge =
        judgement->verdict == LP_GATE_WARN ? judgement->band.warn : judgement->band.fail;
    const double chance = lp_counts_chance_of_slower(match->got, match->want, 1 + edge);
    const bool has_outliers =
        lp_counts_has_outliers(match->got, match->want, 1 + edge, LP_COUNTS_SUSPECTED) ||
        lp_counts_has_outliers(match->got, match->want, GROSS_FACTOR, LP_COUNTS_POSSIBLE);
    const bool suspected =
        chance < LP_COUNTS_SUSPECTED || (has_outliers && judgement->verdict > LP_GATE_WARN);
    if (!suspected && lp_metric_rule(match->name)->tail)
        overrule(judgement, LP_GATE_UNMEASURED, LP_GATE_FEW_SAMPLES);
    else if (chance >= LP_COUNTS_SHOWN && judgement->verdict == LP_GATE_FAIL)
        overrule(judgement, LP_GATE_INCONCLUSIVE, LP_GATE_FEW_SAMPLES);
}

/* What more is known of a figure that is not `ok` by its bands. */
static void weigh_evidence(const struct judging *judging, const struct match *match,
                           struct lp_gate_metric *judgement)
{
    if (judgement->verdict == LP_GATE_FAIL)
        allow_for_noise(judging, match, judgement);
    if (judgement->got.scarce || judgement->want.scarce)
        weigh_few_samples(match, judgement);
    if (judgement->verdict == LP_GATE_FAIL && lp_metric_is_status(match->name) &&
        lp_counts_chance_of_share(match->got, match->want) >= LP_COUNTS_SHOWN)
        overrule(judgement, LP_GATE_INCONCLUSIVE, LP_GATE_FEW_SAMPLES);
    if (judgement->reason == LP_GATE_NOISY_RUN && is_gross(match, 1 + judgement->band.fail))
        overrule(judgement, LP_GATE_FAIL, LP_GATE_BY_BANDS);
}

/* Three requests that were fast say nothing of a tail that the baseline found in thousands. */
static bool is_too_short(const struct match *match)
{
    const struct lp_metric *got = match->got;
    const double wanted = match->want->samples / (double)LP_MAX(match->want->run_count, 1);
    return lp_metric_rule(match->name)->tail && got->samples > 0 &&
           got->samples * (100 - got->percent) < 100 &&
           got->samples < LEAST_SHARE_OF_SAMPLES * wanted;
}

/* Where the replies cannot be compared, these are the signs that they are not what they were:
 * redirects, or a job that has become much faster. */
static bool may_do_something_else(const struct match *match, struct lp_band band)
{
    if (!match->got || !lp_metric_is_status(match->name))
        return false;
    if (match->got->value > band.fail && strstr(match->name, "_status_3"))
        return true;
    for (size_t i = 0; i < match->got_job->count; i++) {
        const struct lp_metric *got = &match->got_job->metrics[i];
        const struct lp_metric *want = lp_metric_find(match->wanted_job, got->name);
        const struct lp_metric_rule *rule = lp_metric_rule(got->name);
        if (!is_reference(want) || !is_speed(rule) || rule->tail)
            continue;
        const double gain =
            rule->higher_is_better ? got->value / want->value : want->value / got->value;
        if (gain > SUSPICIOUS_GAIN)
            return true;
    }
    return false;
}

/* Whether a regression could hide behind a metric that was not judged. It cannot in what is new,
 * nor in a figure of a fit, beside which the time is judged. fio's gaps and a baseline's zeros
 * pass. */
static bool prevents_a_pass(const struct judging *judging, const struct match *match,
                            const struct lp_gate_metric *judgement)
{
    const struct lp_metric_rule *rule = lp_metric_rule(match->name);
    switch (judgement->reason) {
    case LP_GATE_OLD_BASELINE:
        return is_time(match->name) || may_do_something_else(match, judgement->band);
    case LP_GATE_NOT_REPORTED:
        return judging->recorded && !judging->from_fio && is_reference(match->want) &&
               !describes_a_curve(match->name);
    case LP_GATE_LOWER_BOUND:
        return !judging->from_fio &&
               (rule->higher_is_better || !(judgement->got.at_least && judgement->want.at_least));
    default:
        return judgement->reason == LP_GATE_NO_SHARED_SCALE ||
               judgement->reason == LP_GATE_SHORT_RUN;
    }
}

/* A fit that may be beyond its band only warns if it is not far beyond, and the operation's plain
 * time, which was judged before it, held. */
static enum lp_gate_verdict verdict_of_doubtful_fit(const struct judging *judging,
                                                    const struct lp_gate_metric *judgement)
{
    const struct lp_gate_metric *first = lp_gate_of(judging->result)->metrics;
    bool time_held = false;
    for (const struct lp_gate_metric *other = judgement;
         other > first && strcmp(other[-1].job, judgement->job) == 0; other--)
        time_held |= is_time(other[-1].name) &&
                     (other[-1].verdict == LP_GATE_OK || other[-1].verdict == LP_GATE_WARN);
    return time_held && judgement->regression < 2 * judgement->band.fail ? LP_GATE_WARN
                                                                         : LP_GATE_INCONCLUSIVE;
}

/* A faster disk could hide slower code. A comparison of two disks is meant to differ. */
static void discount_another_disk(const struct judging *judging, struct lp_gate_metric *judgement)
{
    const struct lp_metric_rule *rule = lp_metric_rule(judgement->name);
    if (!judging->other_storage || judging->options->arms || !is_speed(rule) ||
        judgement->verdict != LP_GATE_OK || !(judgement->regression < 0))
        return;
    const bool faster = !rule->tail && -judgement->regression > judgement->band.warn;
    overrule(judgement, faster ? LP_GATE_INCONCLUSIVE : LP_GATE_OK, LP_GATE_OTHER_STORAGE);
    judgement->regression = judgement->low = judgement->high = NAN;
}

static void judge_figures(const struct judging *judging, const struct match *match,
                          struct lp_gate_metric *judgement)
{
    assert(match->got && match->want);
    estimate_regression(judgement, judging->options->paired,
                        (struct drift){drift_of(match), judging->apart});
    if (judgement->verdict > LP_GATE_OK)
        weigh_evidence(judging, match, judgement);
    if (judgement->got.at_least && judgement->want.at_least &&
        !lp_metric_rule(match->name)->higher_is_better)
        judgement->regression = judgement->low = judgement->high = judgement->resolution = NAN;
    if (judging->result->status != LP_STATUS_COMPLETE)
        overrule(judgement, LP_GATE_UNMEASURED, LP_GATE_INCOMPLETE);
    else if (is_open_ended(judgement))
        overrule(judgement, LP_GATE_UNMEASURED, LP_GATE_LOWER_BOUND);
    else if (judgement->verdict <= LP_GATE_WARN && is_too_short(match))
        overrule(judgement, LP_GATE_UNMEASURED, LP_GATE_SHORT_RUN);
    else if (has_mark(match->got, LP_MARK_UNPROVEN) && judgement->verdict > LP_GATE_WARN)
        overrule(judgement, verdict_of_doubtful_fit(judging, judgement), LP_GATE_UNPROVEN);
    else if (fails_only_by_a_loose_fit(judgement, match->got->fit_error))
        overrule(judgement, verdict_of_doubtful_fit(judging, judgement), LP_GATE_LOOSE_FIT);
    else
        discount_another_disk(judging, judgement);
}

static struct lp_band band_of(const struct judging *judging, const struct match *match)
{
    const bool has_own = match->want && match->want->band.fail > 0;
    return lp_bands_find_or(judging->options->bands, match->job, match->name,
                            has_own ? match->want->band : lp_metric_rule(match->name)->band);
}

static void judge_metric(const struct judging *judging, const struct match *match)
{
    const struct lp_band band = band_of(judging, match);
    if (isnan(band.fail))
        return;
    struct lp_gate *gate = lp_gate_of(judging->result);
    struct lp_gate_metric *judgement = LP_APPEND(gate->metrics, gate->count);
    *judgement = (struct lp_gate_metric){
        .job = lp_strdup(match->job),
        .name = lp_strdup(match->name),
        .got = side_of(match->got),
        .want = side_of(match->want),
        .regression = NAN,
        .low = NAN,
        .high = NAN,
        .resolution = NAN,
        .scale = match->scale > 0 ? match->scale : NAN,
        .band = band,
        .reason = why_not_comparable(judging, match),
    };
    if (judgement->reason == LP_GATE_DISTURBED && judging->result->status == LP_STATUS_COMPLETE)
        judgement->verdict = LP_GATE_INCONCLUSIVE;
    if (judgement->reason == LP_GATE_BY_BANDS && is_void_time(judging, judgement))
        judgement->reason = LP_GATE_NOT_REPORTED;
    if (judgement->reason == LP_GATE_BY_BANDS)
        judge_figures(judging, match, judgement);
    judgement->required = prevents_a_pass(judging, match, judgement);
}

static const struct lp_metric *find_wanted(const struct judging *judging,
                                           const struct lp_metric_job *job, const char *name)
{
    const struct lp_metric *metric = lp_metric_find(job, name);
    return judging->options->arms && has_mark(metric, LP_MARK_OPTIONAL) ? NULL : metric;
}

static bool has_basic_metric(const struct lp_metric_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        if (lp_metric_is_basic(job->metrics[i].name))
            return true;
    return false;
}

/* At the largest scale that both sides reached, unless it is much slower only below that. An older
 * baseline has no times, but may have a line. */
static void judge_time(const struct judging *judging, struct match match)
{
    const struct lp_metric none = {.name = match.got->name};
    match.scale = lp_scales_largest_shared(match.got, match.want ? match.want : &none);
    match.scales_apart = isnan(match.scale);
    if (match.scales_apart) {
        judge_metric(judging, &match);
        return;
    }
    if (match.want && match.want->time_count > 0)
        match.scale =
            lp_scales_to_judge(match.got, match.want, match.scale, band_of(judging, &match).fail);
    struct lp_metric got = lp_scales_metric_at(match.got, match.scale);
    struct lp_metric want = match.want ? *match.want : none;
    LP_AUTO(lp_freep) struct lp_metric_run *got_runs = got.runs;
    const bool owns_want = want.time_count > 0;
    if (!match.want) {
        want = lp_scales_time_on_line(match.wanted_job, match.scale);
        want.name = none.name;
    } else if (owns_want) {
        want = lp_scales_metric_at(match.want, match.scale);
    }
    LP_AUTO(lp_freep) struct lp_metric_run *wanted_runs = owns_want ? want.runs : NULL;
    match.got = &got;
    match.want = &want;
    judge_metric(judging, &match);
}

/* A baseline that counted other statuses had none of this one. */
static void judge_new_status(const struct judging *judging, struct match match,
                             const struct lp_metric *other)
{
    const struct lp_metric none = {.name = match.got->name, .samples = other->samples};
    match.want = &none;
    judge_metric(judging, &match);
}

/* A baseline chooses what is gated, but cannot hide an expected metric or a whole job by silence.
 */
static void judge_measured(const struct judging *judging, const struct lp_metric_job *got,
                           const struct lp_metric_job *want)
{
    bool show_all = !want && !has_basic_metric(got);
    for (size_t i = 0; i < got->count; i++) {
        const struct lp_metric *metric = &got->metrics[i];
        const struct match match = {
            got->name,      metric->name,
            metric,         .want = find_wanted(judging, want, metric->name),
            .got_job = got, .wanted_job = want};
        /* What has stopped growing has no scale at which it doubles, and is none the worse. */
        bool moot = isnan(metric->value) && has_mark(metric, LP_MARK_UNPROVEN) &&
                    lp_metric_rule(metric->name)->unit != LP_METRIC_GROWTH;
        bool expected = !has_mark(metric, LP_MARK_OPTIONAL) &&
                        (show_all || lp_metric_is_basic(metric->name) ||
                         (judging->recorded && lp_metric_rule(metric->name)->expected));
        const struct lp_metric *other_status = !match.want && lp_metric_is_status(metric->name)
                                                   ? lp_metric_find_any_status(want, metric->name)
                                                   : NULL;
        if (other_status && !has_mark(other_status, LP_MARK_OPTIONAL))
            judge_new_status(judging, match, other_status);
        else if (moot || !(match.want || expected))
            continue;
        else if (metric->time_count > 0)
            judge_time(judging, match);
        else
            judge_metric(judging, &match);
    }
}

static bool is_idle(const struct lp_metric_job *got, const char *name)
{
    size_t size = strcspn(name, "_") + 1;
    for (size_t i = 0; i < got->count; i++)
        if (strncmp(got->metrics[i].name, name, size) == 0)
            return false;
    return lp_metric_rule(name)->per_op;
}

/* The baseline measured an operation that the job no longer makes. */
static void note_idle(const struct judging *judging, const char *job, const char *name)
{
    struct lp_gate *gate = lp_gate_of(judging->result);
    LP_AUTO(lp_freep) char *missing = lp_format("%s (%.*s)", job, (int)strcspn(name, "_"), name);
    for (size_t i = 0; i < gate->missing_count; i++)
        if (strcmp(gate->missing_jobs[i], missing) == 0)
            return;
    if (!isnan(lp_bands_find(judging->options->bands, job, name).fail))
        *LP_APPEND(gate->missing_jobs, gate->missing_count) = LP_TAKE(missing);
}

/* `got` is NULL where no run has the job. */
static void judge_absent(const struct judging *judging, const struct lp_metric_job *got,
                         const struct lp_metric_job *want)
{
    for (size_t i = 0; i < want->count; i++) {
        const char *name = want->metrics[i].name;
        const struct match match = {want->name,
                                    name,
                                    .want = find_wanted(judging, want, name),
                                    .got_job = got,
                                    .wanted_job = want,
                                    .job_missing = !got};
        if (lp_metric_find(got, name) || !is_reference(match.want))
            continue;
        /* A status that is gone has given way to another, which is judged. */
        if (lp_metric_is_status(name) && lp_metric_find_any_status(got, name))
            continue;
        if (got && is_idle(got, name) && judging->recorded)
            note_idle(judging, want->name, name);
        else if (got && is_idle(got, name))
            lp_warnings_add(&judging->result->warnings, "idle",
                            "job \"%s\" made no %.*s requests, so the figures to compare them "
                            "with were not used",
                            want->name, (int)strcspn(name, "_"), name);
        else
            judge_metric(judging, &match);
    }
}

/* Not so if every metric that it has is switched off, or is a zero that stands for no figure. */
static bool is_expected(const struct judging *judging, const struct lp_metric_job *want)
{
    for (size_t i = 0; i < want->count; i++) {
        const char *name = want->metrics[i].name;
        if (is_reference(find_wanted(judging, want, name)) &&
            !isnan(lp_bands_find(judging->options->bands, want->name, name).fail))
            return true;
    }
    return want->count == 0;
}

/* New, or NULL. */
static char *fault_of(const struct lp_metrics *got, const struct lp_metrics *want)
{
    if (got->fault || want->fault)
        return lp_strdup(got->fault ? got->fault : want->fault);
    for (size_t i = 0; i < got->job_count; i++) {
        const struct lp_metric_job *job = &got->jobs[i];
        const struct lp_metric_job *wanted = lp_metrics_find_job(want, job->name);
        if (job->was_idle && wanted && wanted->count > 0)
            return lp_format("job \"%s\" moved no data%s", job->name,
                             job->count > 0 ? " in one of its runs" : "");
    }
    return NULL;
}

static void note_failures(const struct judging *judging, const struct lp_metrics *got,
                          const struct lp_metrics *want)
{
    struct lp_gate *gate = lp_gate_of(judging->result);
    bool arms = judging->options->arms;
    const char *const breaches[] = {got->breach, want->breach};
    for (size_t i = 0; i < LP_COUNT(breaches); i++)
        if (breaches[i])
            *LP_APPEND(gate->failures, gate->failure_count) = lp_strdup(breaches[i]);
    if (got->unheld_count > (arms ? got->run_count / 2 : 0))
        *LP_APPEND(gate->failures, gate->failure_count) =
            got->run_count == 1
                ? lp_strdup("no step of the run held its limits")
                : lp_format("no step held its limits in %zu of %s %zu runs", got->unheld_count,
                            arms ? "B's" : "the", got->run_count);
    if (want->unheld_count > 0)
        lp_warnings_add(&judging->result->warnings, "limits",
                        "no step held its limits in %zu of A's %zu runs", want->unheld_count,
                        want->run_count);
}

static bool has_times(const struct lp_metrics *metrics)
{
    for (size_t i = 0; i < metrics->job_count; i++)
        for (size_t j = 0; j < metrics->jobs[i].count; j++)
            if (is_time(metrics->jobs[i].metrics[j].name))
                return true;
    return false;
}

static double start_s(const struct lp_origin *origin)
{
    struct lp_timestamp start;
    const bool known = origin->start_time && lp_timestamp_parse(lp_slice_of(origin->start_time),
                                                                LP_DATE_ORDER_AUTO, &start);
    return known ? (double)start.ns / 1e9 : NAN;
}

static bool are_apart(const struct lp_origin *a, const struct lp_origin *b)
{
    return fabs(start_s(a) - start_s(b)) > DRIFT_APART_S;
}

static bool is_from_fio(const struct lp_metrics *metrics)
{
    return metrics->inputs.count > 0 && strcmp(metrics->inputs.items[0].format, "fio") == 0;
}

void lp_judge(const struct lp_metrics *got, const struct lp_metrics *want,
              const struct lp_judge_options *options, struct lp_result *result)
{
    const struct judging judging = {
        options,
        result,
        .recorded = want->kind != NULL,
        .has_times = has_times(want),
        .from_fio = is_from_fio(got),
        .from_benchmark = got->kind && strcmp(got->kind, LP_METRICS_BENCHMARK) == 0,
        .apart = are_apart(&got->origin, &want->origin),
        .other_storage = got->storage && want->storage && strcmp(got->storage, want->storage) != 0};
    struct lp_gate *gate = lp_result_set_kind(result, &lp_gate_kind);
    result->error = fault_of(got, want);
    result->status = result->error ? LP_STATUS_INCOMPLETE : LP_STATUS_COMPLETE;
    gate->strict = options->strict;
    gate->paired = options->paired;
    note_failures(&judging, got, want);
    if (got->job_count > 0)
        lp_sides_check_bands(options->bands, got, want, &result->warnings);

    for (size_t i = 0; i < got->job_count; i++) {
        const struct lp_metric_job *wanted = lp_metrics_find_job(want, got->jobs[i].name);
        judge_measured(&judging, &got->jobs[i], wanted);
        if (wanted)
            judge_absent(&judging, &got->jobs[i], wanted);
    }
    for (size_t i = 0; i < want->job_count; i++) {
        if (lp_metrics_find_job(got, want->jobs[i].name) || !is_expected(&judging, &want->jobs[i]))
            continue;
        *LP_APPEND(gate->missing_jobs, gate->missing_count) = lp_strdup(want->jobs[i].name);
        judge_absent(&judging, NULL, &want->jobs[i]);
    }
    lp_judge_conclude(gate);
}

void lp_judge_conclude(struct lp_gate *gate)
{
    gate->verdict = gate->failure_count > 0 ? LP_GATE_FAIL : LP_GATE_UNMEASURED;
    for (size_t i = 0; i < gate->count; i++)
        gate->verdict = LP_MAX(gate->verdict, lp_gate_weight(gate, &gate->metrics[i]));
    if (gate->missing_count + lp_gate_count_required(gate) > 0 && gate->verdict != LP_GATE_FAIL)
        gate->verdict = LP_GATE_UNMEASURED;
}
