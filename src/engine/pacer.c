#include "engine/pacer.h"

#include <math.h>

#include "base/clock.h"

static uint32_t own_slots(const struct lp_pacer *pacer)
{
    return (pacer->slots - pacer->shard + pacer->shard_count - 1) / pacer->shard_count;
}

static void find_next(struct lp_pacer *pacer)
{
    if (pacer->poisson) {
        double mean_step = (double)pacer->slots / own_slots(pacer);
        pacer->count -= mean_step * log(1 - lp_random_fraction(&pacer->random));
    } else {
        /* From the request's number, not by adding gaps, whose rounding would add up. */
        pacer->count = (double)(pacer->round + pacer->turn) + pacer->stagger;
        pacer->count -= pacer->given_back;
    }
    double offset_ns = lp_schedule_time_ns(&pacer->schedule, pacer->count) + 0.5;
    pacer->next_ns =
        pacer->end_ns > pacer->start_ns && offset_ns < (double)(pacer->end_ns - pacer->start_ns)
            ? pacer->start_ns + (uint64_t)offset_ns
            : LP_NEVER;
}

void lp_pacer_start(struct lp_pacer *pacer, uint64_t start_ns, uint64_t end_ns)
{
    pacer->start_ns = start_ns;
    pacer->end_ns = end_ns;
    pacer->round = 0;
    pacer->taken = 0;
    pacer->turn = pacer->shard;
    pacer->count = pacer->given_back = 0;
    find_next(pacer);
}

void lp_pacer_give_back(struct lp_pacer *pacer, double requests)
{
    if (pacer->poisson)
        return;
    pacer->given_back += fmin(requests * pacer->slots / own_slots(pacer), pacer->count);
    find_next(pacer);
}

uint64_t lp_pacer_stagger_ns(const struct lp_pacer *pacer)
{
    const struct lp_schedule *schedule = &pacer->schedule;
    if (pacer->poisson || schedule->phases || schedule->per_second == 0)
        return 0;
    return (uint64_t)lp_schedule_time_ns(schedule, pacer->stagger);
}

uint64_t lp_pacer_take(struct lp_pacer *pacer)
{
    uint64_t due_ns = pacer->next_ns;
    if (++pacer->taken < pacer->batch)
        return due_ns;
    pacer->taken = 0;
    pacer->turn += pacer->shard_count;
    if (pacer->turn >= pacer->slots) {
        pacer->turn = pacer->shard;
        pacer->round += pacer->slots;
    }
    find_next(pacer);
    return due_ns;
}

void lp_pacer_end_at(struct lp_pacer *pacer, uint64_t end_ns)
{
    if (end_ns < pacer->end_ns)
        pacer->end_ns = end_ns;
    if (pacer->next_ns >= pacer->end_ns)
        pacer->next_ns = LP_NEVER;
}

uint64_t lp_pacer_drop_rest(struct lp_pacer *pacer)
{
    uint64_t count = 0;
    if (!pacer->poisson && pacer->next_ns != LP_NEVER) {
        /* Whole rounds at once: a backlog of millions must not hold up the window's start. */
        double total =
            lp_schedule_count(&pacer->schedule, (double)(pacer->end_ns - pacer->start_ns));
        double left = (total - pacer->count) / pacer->slots;
        uint64_t rounds = left > 2 ? (uint64_t)left - 1 : 0;
        pacer->round += rounds * pacer->slots;
        count = rounds * own_slots(pacer) * pacer->batch;
    }
    for (; pacer->next_ns != LP_NEVER; count++)
        lp_pacer_take(pacer);
    return count;
}
