/* A step is marked `disturbed` for these reasons:
 *
 * - Paused: longpole or an agent was stopped for 150 ms or more, and either that is 0.1% of the
 *   window or a limit broke; or for less, and the limits that broke would hold on service times.
 * - The limit, or late: A shard was busy 90% of the time, or longpole's own lateness is half of
 *   the p99 of a job, a request or a phase; and the limits that broke would hold on service times.
 *   Or its own sockets dropped multicast packets, without which the limits would hold.
 * - Out of data: The `unique` rows ran out before the window began; or, in a run of several
 *   steps, before it ended with no limit broken. No further step is run.
 * - Starved: A shard had no CPU for three quarters of the window and at least 2 s; or for a
 *   tenth of it, with a p99 lateness of 250 ms.
 *   Neither this nor a pause excuses a limit that broke by more than it can explain.
 * - Start skew: A fleet's agents started half of the window apart, and at least 300 ms, and no
 *   limit broke. */
#include "run/judge.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "engine/suspension.h"
#include "engine/workload.h"
#include "load/limits.h"
#include "load/packets.h"
#include "run/own_delay.h"

#define OWN_LIMIT "longpole was the limit, not the target"
#define RAN_OUT "the " LP_UNIQUE_DATA " ran out"
/* A shorter pause reaches no percentile below p99.9. */
#define PAUSE_SHARE 0.001
/* Of a fleet's agents. As large a share of the requests may go unsent without a warning. */
#define NEGLIGIBLE_LOSS 0.0100001

static void judge_limits(const struct lp_plan *plan, struct lp_step *step)
{
    for (const struct lp_row *row = step->rows; row < step->rows + step->row_count; row++) {
        const struct lp_limits *limits = &lp_plan_find_job(plan, row->name)->limits;
        lp_limits_judge(limits, row, step);
        lp_limits_judge_unmeasured(limits, row, step);
    }
}

/* Shallow copies, in a new array. */
static struct lp_row *rows_with_outcomes(const struct lp_row *rows, size_t *count)
{
    struct lp_row *kept = lp_alloc_array(*count, sizeof *kept);
    const size_t all = LP_MOVE(*count);
    for (size_t i = 0; i < all; i++)
        if (rows[i].due > 0)
            kept[(*count)++] = rows[i];
    return kept;
}

/* A row, a request or a phase that nothing ended in has nothing to hold. */
static void judge_what_was_due(const struct lp_plan *plan, struct lp_step *step, bool with_phases)
{
    struct lp_step busy = *step;
    busy.rows = rows_with_outcomes(step->rows, &busy.row_count);
    for (struct lp_row *row = busy.rows; row < busy.rows + busy.row_count; row++) {
        row->requests = rows_with_outcomes(row->requests, &row->request_count);
        row->phase_count = with_phases ? row->phase_count : 0;
        row->phases = rows_with_outcomes(row->phases, &row->phase_count);
    }
    for (const struct lp_row *row = busy.rows; row < busy.rows + busy.row_count; row++)
        lp_limits_judge(&lp_plan_find_job(plan, row->name)->limits, row, &busy);
    for (size_t i = 0; i < busy.row_count; i++) {
        free(busy.rows[i].requests);
        free(busy.rows[i].phases);
    }
    free(busy.rows);
    step->broken_limits = busy.broken_limits;
    step->broken_count = busy.broken_count;
}

void lp_judge_slice(const struct lp_plan *plan, struct lp_step *slice)
{
    judge_what_was_due(plan, slice, false);
}

bool lp_step_has_cpu_job(const struct lp_step *step)
{
    for (size_t i = 0; i < step->row_count; i++)
        if (strcmp(step->rows[i].op, "cpu") == 0 && step->rows[i].due > 0)
            return true;
    return false;
}

/* Whether the limits would hold if longpole had delayed and dropped nothing. */
static bool holds_without_delay(const struct lp_plan *plan, const struct lp_step *step)
{
    LP_AUTO(lp_step_copy_done) struct lp_step ideal = lp_step_without_delay(step);
    judge_limits(plan, &ideal);
    return ideal.broken_count == 0;
}

/* Whether a limit broke by more than a long pause or starvation can explain. */
static bool breaks_without_stall(const struct lp_plan *plan, const struct lp_step *step)
{
    LP_AUTO(lp_step_copy_done) struct lp_step ideal = lp_step_without_stall(step);
    judge_what_was_due(plan, &ideal, true);
    return ideal.broken_count > 0;
}

static struct lp_label time_label(double seconds)
{
    return lp_units_round(seconds * 1e9, LP_UNIT_DURATION);
}

/* Starvation that spoils the figures even if the limits held. */
static bool was_badly_starved(const struct lp_step *step, uint64_t own_tail_ns)
{
    return (own_tail_ns >= 250 * LP_MS && step->starved_s >= step->window_s / 10) ||
           (step->starved_s >= 2 && step->starved_s >= 0.75 * step->window_s);
}

/* `may_be_ours` says that what broke is in the step's own figures, and can be traced there. */
static char *find_disturbance(const struct lp_plan *plan, const struct lp_step *step,
                              bool may_be_ours)
{
    const bool was_paused = step->suspended_s >= LP_PAUSE_MIN_S;
    if (was_paused && may_be_ours && breaks_without_stall(plan, step))
        return NULL;
    if (was_paused && (may_be_ours || step->suspended_s >= PAUSE_SHARE * step->window_s))
        return lp_format("longpole was paused for at least %s", time_label(step->suspended_s).text);
    /* What broke under less load would have broken under all of it, but what held may not have. */
    if (step->broken_count == 0 &&
        step->agents_reported < (1 - NEGLIGIBLE_LOSS) * step->agents_expected)
        return lp_format(
            "only %u of %u agents ran it all, so the load that was asked for was not tried",
            step->agents_reported, step->agents_expected);
    /* Limits that held for part of a fleet at a time say nothing of the whole. */
    double skew_s = step->roll.count > 1 ? lp_agents_skew_ns(&step->roll) / 1e9 : 0;
    if (step->broken_count == 0 && skew_s >= fmax(step->window_s / 2, 2 * LP_PAUSE_MIN_S))
        return lp_format(
            "the agents started %s apart, so the whole load ran for less than half of the window",
            time_label(skew_s).text);
    if (lp_step_has_cpu_job(step))
        return NULL;
    uint64_t own_tail_ns = 0; /* Of a whole job. */
    uint64_t late_ns = 0;     /* Of any part of one. */
    uint64_t overflows = 0;
    for (size_t i = 0; i < step->row_count; i++) {
        own_tail_ns = LP_MAX(own_tail_ns, lp_row_own_tail_ns(&step->rows[i]));
        late_ns = LP_MAX(late_ns, lp_row_part_own_tail_ns(&step->rows[i]));
        overflows += lp_row_overflows(&step->rows[i]);
    }
    bool is_saturated = step->busy >= LP_BUSY_SATURATED;
    const struct lp_throttling *throttling = &step->throttling;
    bool broke_by_us = may_be_ours &&
                       (late_ns > 0 || is_saturated || throttling->throttled_periods > 0 ||
                        step->suspended_s > 0 || overflows > 0) &&
                       holds_without_delay(plan, step);
    if (broke_by_us && throttling->throttled_periods > 0)
        return lp_format(
            OWN_LIMIT ": its CPU quota throttled it in %" PRIu64 " of %" PRIu64 " periods (%s)",
            throttling->throttled_periods, throttling->periods, step->broken_limits[0]);
    if (broke_by_us && overflows > 0)
        return lp_format(OWN_LIMIT ": its sockets had no room for %" PRIu64 " packets (%s)",
                         overflows, step->broken_limits[0]);
    if (broke_by_us && is_saturated)
        return lp_format(OWN_LIMIT ": a shard was busy or without a CPU %.0f%% of the time (%s)",
                         step->busy * 100, step->broken_limits[0]);
    if (broke_by_us && late_ns == 0)
        return lp_format("longpole was paused for at least %s (%s)",
                         time_label(step->suspended_s).text, step->broken_limits[0]);
    if (broke_by_us)
        return lp_format("longpole itself sent 1%% of the %s %s late or more (%s)",
                         lp_step_noun(step), time_label(lp_seconds(late_ns)).text,
                         step->broken_limits[0]);
    if (was_badly_starved(step, own_tail_ns) && !(may_be_ours && breaks_without_stall(plan, step)))
        return lp_format("longpole was starved: a shard had no CPU for %s of %s",
                         time_label(step->starved_s).text, time_label(step->window_s).text);
    return NULL;
}

void lp_judge_step(const struct lp_plan *plan, struct lp_step *step)
{
    if (step->partial)
        return;
    bool was_stopped = step->broken_count > 0;
    if (!was_stopped)
        judge_limits(plan, step);
    step->disturbed = find_disturbance(plan, step, !was_stopped && step->broken_count > 0);
    if (step->disturbed)
        lp_free_texts(LP_TAKE(step->broken_limits), LP_MOVE(step->broken_count));
}

bool lp_step_hit_own_limit(const struct lp_step *step)
{
    return step->disturbed && strncmp(step->disturbed, OWN_LIMIT, strlen(OWN_LIMIT)) == 0;
}

static bool has_run_out(const struct lp_warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        if (strcmp(warnings->items[i].code, "ended_early") == 0 &&
            strstr(warnings->items[i].message, "its " LP_UNIQUE_DATA))
            return true;
    return false;
}

void lp_judge_lack_of_data(const struct lp_plan *plan, const struct lp_warnings *warnings,
                           struct lp_step *step)
{
    if (step->partial || !has_run_out(warnings))
        return;
    bool is_empty = false;
    for (const struct lp_row *row = step->rows; row < step->rows + step->row_count; row++)
        is_empty |= row->due == 0 && lp_plan_find_job(plan, row->name)->supply_key;
    bool has_others = step->values[0].text || plan->repeat > 1;
    if (!is_empty && (!has_others || step->broken_count > 0))
        return;
    free(step->disturbed);
    step->disturbed = lp_format(RAN_OUT " before the window %s", is_empty ? "began" : "ended");
    lp_free_texts(LP_TAKE(step->broken_limits), LP_MOVE(step->broken_count));
}

bool lp_step_ran_out_of_data(const struct lp_step *step)
{
    return step->disturbed && strncmp(step->disturbed, RAN_OUT, strlen(RAN_OUT)) == 0;
}

bool lp_load_is_inconclusive(const struct lp_load *load)
{
    bool any_judged = false;
    for (size_t i = 0; i < load->step_count; i += lp_load_repeats(load, i)) {
        const struct lp_step *step = &load->steps[i];
        bool is_judged = lp_steps_verdict(step, lp_load_repeats(load, i)) != LP_VERDICT_UNJUDGED;
        if (!is_judged && !lp_step_hit_own_limit(step))
            return true;
        any_judged |= is_judged;
    }
    return !any_judged;
}
