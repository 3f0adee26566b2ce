/* Judges runs against a baseline, or one arm of a comparison against the other.
 *
 * Of the metrics that a baseline lacks, the report lists `read_iops`, `write_iops`,
 * `read_p99_9_ms`, `write_p99_9_ms` and the metrics of a new job, as unmeasured. So it does for
 * times, statuses and reply sizes that a recorded baseline lacks.
 *
 * For `growth`, a power counts as its nearest class, a step as the growth that follows it if
 * that is worse, and a higher term as linear until the line is ruled out. `undecided` is
 * unmeasured, except that a modest rise in one sweep is gated as the growth that it seems to be.
 * Fits are noisy, so they get these allowances:
 *
 * - One stall can multiply a least-squares slope. For `linear` growth, a slope or doubling scale
 *   more than 10% outside the interval of the robust line is replaced by that line's, in both
 *   baselines and runs.
 * - A baseline keeps `doubling_scale` only if the intercept is at least a tenth of the time at
 *   the largest scale, and is known to within 25%.
 * - In a single run, a slope or doubling scale fails only if its whole 95% interval is beyond
 *   the band. Otherwise it is inconclusive (`loose_fit`).
 * - An operation that the run does not show to grow is likewise inconclusive on these figures
 *   (`growth_not_shown`), unless it ends in a cliff: the last two samples, or all of three or
 *   more at the largest scale, take over three times as long as the smaller half of the scales.
 *   `time_s` can always fail.
 * - Either doubt only warns if `time_s` held and the figure moved by less than twice its fail
 *   band.
 *
 * The noise of a single run comes from whichever of these the two sides show:
 *
 * - The baseline's repeats: Their scatter.
 * - A load result's intervals: The scatter of the figure over up to eight parts of the run or,
 *   if it is larger, the jackknife's error, which is large when one stall made a tail.
 * - fio: `iops_stddev` over `iops_mean`, scaled to an eighth of the run, from four samples on.
 * - Scale: The scatter of the points about their neighbours, and of the samples at the scale
 *   compared.
 * - Tasks: The scatter between versions, and the rounding of whole seconds.
 *
 * Files that show none of these are judged by the exact edges of the bands, and so is any run
 * against a baseline written by hand. No noise excuses a run in which 5% of the requests took
 * ten times the baseline's percentile, nor an operation or a job that took twenty times as long.
 *
 * With repeats, each run is one observation, however many requests it made.
 *
 * 1. Values are converted to logarithms, because noise is multiplicative. Absolute metrics, and
 *    metrics with a value of zero or less, are not.
 * 2. The estimate is the difference between the two medians.
 * 3. Each side's standard error is Yuen's, from the variance winsorized by a tenth of the runs
 *    at each end (rounded, so by one from five runs on). One wild run therefore has little
 *    effect. A baseline with no spread is taken as exact.
 * 4. The half-width is 1.1 * t * the combined error, where t is Student's 90% quantile at
 *    Welch's degrees of freedom. The 1.1 allows for a median varying more than a trimmed mean.
 *    Each end of the interval is wrong about one time in ten.
 * 5. Whether it is a change at all is decided by Student's test or, where a wild run blinds
 *    that, by Yuen's. Both are one-sided, and each gets half of the doubt.
 * 6. A few runs in a row see only one state of the machine. So unless they are paired, or each
 *    side has eight or more, a failure must also exceed 50 times the variance of the runs'
 *    logarithms, or 12 standard deviations if that is less. This is 13% at 5% noise and 65% at
 *    10%.
 * 7. One figure can be steady by luck, so the job's other figures count too. If its rate or
 *    median has a deviation above 6% and a tail has one above 12%, such a failure must exceed 6
 *    of the former in a median, 10 in a rate and 40 in a tail. Tails with few samples are no
 *    such sign. Without tails, the former must be above 8%. Neither rule excuses a ratio of 5,
 *    or of 200 in a tail.
 *
 * Eight or more runs a side switch off rule 6. They switch off rule 7 too, unless the two sides'
 * first runs began over ten minutes apart; fio's files are not dated in this way. A machine that
 * is steady during each side's runs but changes between them still looks like a regression. Only
 * pairs tell the two apart.
 *
 * The repeats needed, up to 1000, are those at which the interval would clear the threshold if
 * the estimate and the scatter stayed the same and the baseline had as many runs. `growth` has
 * no interval, and its median class is judged. */
#pragma once

#include "gate/bands.h"
#include "gate/gate.h"
#include "result/metrics.h"

struct lp_judge_options {
    const struct lp_bands *bands;
    bool strict;
    bool paired; /* Run i of each side ran beside run i of the other. */
    /* `want` is the other arm of a comparison and not a baseline: its optional metrics are passed
     * over, its breach counts too, and only most runs breaking their limits is a failure. */
    bool arms;
};

/* Fills the kind, status, error and gate of a result, and adds to its warnings. Both sides are
 * finalized. */
void lp_judge(const struct lp_metrics *got, const struct lp_metrics *want,
              const struct lp_judge_options *options, struct lp_result *result);
/* Sets the whole gate's verdict from its metrics', as lp_judge() does last. */
void lp_judge_conclude(struct lp_gate *gate);
