#include "run/early_stop.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "run/judge.h"

#define SLICES 5
/* An interval is read a moment late, so the next is a moment short. */
#define NEARLY 0.98

static bool has_outcomes(const struct lp_step *step)
{
    for (size_t i = 0; i < step->row_count; i++)
        if (step->rows[i].due > 0)
            return true;
    return false;
}

static void open_slice(struct lp_early_stop *stop)
{
    lp_interval_sum_init(&stop->slice, stop->plan);
    stop->heard = lp_alloc_array(stop->slice.step.agents_expected, sizeof *stop->heard);
    stop->heard_count = stop->event_count = 0;
}

/* A slice without the one agent that fails would hold. One that has fallen silent is waited for
 * until the others have been heard about twice. */
static bool has_every_agent(const struct lp_early_stop *stop)
{
    const uint32_t agents = stop->slice.step.agents_expected;
    return stop->heard_count == agents || stop->event_count >= 2 * agents;
}

static void receive(struct lp_interval_subscriber *subscriber,
                    const struct lp_interval_event *event)
{
    struct lp_early_stop *stop = LP_CONTAINER(subscriber, struct lp_early_stop, subscriber);
    double wanted_s = NEARLY * lp_seconds(stop->plan->stop_after_broken_ns);
    if (wanted_s == 0 || stop->has_stopped)
        return;
    lp_interval_sum_add(&stop->slice, event);
    struct lp_step *slice = &stop->slice.step;
    stop->event_count++;
    stop->heard_count += !stop->heard[event->agent];
    stop->heard[event->agent] = true;
    if (slice->window_s < wanted_s / SLICES || !has_every_agent(stop) || !has_outcomes(slice))
        return;
    lp_judge_slice(stop->plan, slice);
    stop->broken_s = slice->broken_count > 0 ? stop->broken_s + slice->window_s : 0;
    stop->has_stopped = stop->broken_s >= wanted_s;
    if (stop->has_stopped) {
        lp_interrupt_simulate(true);
        return;
    }
    lp_early_stop_done(stop);
    open_slice(stop);
}

void lp_early_stop_init(struct lp_early_stop *stop, const struct lp_plan *plan,
                        struct lp_interval_subscriber *next)
{
    *stop = (struct lp_early_stop){.subscriber = {receive, next}, .plan = plan};
    open_slice(stop);
}

void lp_early_stop_done(struct lp_early_stop *stop)
{
    lp_interval_sum_done(&stop->slice);
    free(LP_TAKE(stop->heard));
}

void lp_early_stop_finish(struct lp_early_stop *stop, struct lp_step *step)
{
    if (!stop->has_stopped)
        return;
    lp_interrupt_simulate(false);
    if (lp_interrupt_signal() ||
        (stop->plan->fleet_map && !lp_fleet_tolerates(&stop->plan->fleet, step->agents_reported)))
        return;
    step->partial = false;
    const struct lp_step *slice = &stop->slice.step;
    for (size_t i = 0; i < slice->broken_count; i++)
        *LP_APPEND(step->broken_limits, step->broken_count) = lp_format(
            "%s (stopped early, after %s of broken limits)", slice->broken_limits[i],
            lp_units_round((double)stop->plan->stop_after_broken_ns, LP_UNIT_DURATION).text);
}
