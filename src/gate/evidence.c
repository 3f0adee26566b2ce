#include "gate/evidence.h"

#include <math.h>

#include "result/metrics.h"
#include "stats/median.h"
#include "stats/student.h"

/* 1.1 against 1 is on the edge of 10%, though not in binary. */
#define EDGE_SLACK 1e-12
/* A median wanders more than the trimmed mean whose error is worked out here. With this much added,
 * each end of the interval is wrong about one time in ten, for 2 to 30 runs of normal noise. */
#define MEDIAN_ALLOWANCE 1.1
/* A resolution is the half-width of a two-sided 95% interval. */
#define RESOLUTION_QUANTILE 0.975

/* The line on which differences are taken, pointing the bad way. */
struct axis {
    bool logarithmic; /* Or linear, in units of `unit`. */
    double unit, sign;
};

/* One side's runs, or the pairs' differences. With fewer than two, the value is taken as exact. */
struct scatter {
    double median;
    double variance; /* Of one run: that of the median is this over `count`. */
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
        .unit = rule->absolute ? 1 : judgement->want.value,
        .sign = rule->higher_is_better ? -1 : 1,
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

/* How many runs at each end are pulled in: a tenth, to the nearest. */
static size_t pulled_in(size_t count)
{
    return (count + 5) / 10;
}

/* Overwrites the values. */
static struct scatter scatter_of(double *values, size_t count)
{
    struct scatter scatter = {.median = lp_median(values, count), .count = count};
    if (count < 2)
        return scatter;
    lp_sort_values(values, count);
    size_t ends = pulled_in(count);
    for (size_t i = 0; i < ends; i++) {
        values[i] = values[ends];
        values[count - 1 - i] = values[count - 1 - ends];
    }
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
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
        weighed += own * own / (double)(sides[i].count - 2 * pulled_in(sides[i].count) - 1);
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

static bool straddles(struct axis axis, struct lp_band band, double distance, double half)
{
    return verdict_of(band, regression_at(axis, distance - half), 0,
                      regression_at(axis, distance + half)) == LP_GATE_INCONCLUSIVE;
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
             straddles(axis, judgement->band, distance,
                       half_width(more, more_wanted, LP_EVIDENCE_CONFIDENCE)));
    judgement->repeats_needed = (uint32_t)(more.count - got.count);
    judgement->baseline_repeats_needed = (uint32_t)(more_wanted.count - want.count);
}

static void weigh_repeats(struct lp_gate_metric *judgement, struct axis axis, bool paired)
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
    double half = half_width(got, want, LP_EVIDENCE_CONFIDENCE);
    judgement->low = fmin(regression_at(axis, distance - half), judgement->regression);
    judgement->high = fmax(regression_at(axis, distance + half), judgement->regression);
    judgement->resolution = regression_at(axis, half_width(got, want, RESOLUTION_QUANTILE));
    judgement->verdict =
        verdict_of(judgement->band, judgement->low, judgement->regression, judgement->high);
    if (judgement->verdict == LP_GATE_INCONCLUSIVE)
        count_repeats_needed(judgement, axis, distance, got, want);
}

void lp_evidence_weigh(struct lp_gate_metric *judgement, bool paired)
{
    const struct lp_metric_rule *rule = lp_metric_rule(judgement->name);
    const struct axis axis = axis_of(judgement, rule);
    double moved = axis.sign * (judgement->got.value - judgement->want.value) / axis.unit;
    judgement->regression = moved = fabs(moved) < EDGE_SLACK ? 0 : moved;
    judgement->verdict = verdict_of(judgement->band, moved, moved, moved);
    if (rule->unit == LP_METRIC_RATE && judgement->got.value == 0)
        judgement->verdict = LP_GATE_FAIL;
    else if (rule->unit != LP_METRIC_GROWTH)
        weigh_repeats(judgement, axis, paired);
}
