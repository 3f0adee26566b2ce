#include "engine/mix.h"

#include <stdlib.h>

#include "base/heap.h"

struct lp_mix_turn {
    double at, gap;
    uint32_t name;
};

static bool is_sooner(const struct lp_mix_turn *a, const struct lp_mix_turn *b)
{
    return a->at < b->at;
}

LP_HEAP(turns, struct lp_mix_turn, is_sooner)

void lp_mix_init(struct lp_mix *mix, const struct lp_job *job, uint64_t seed)
{
    *mix = (struct lp_mix){.turns = lp_alloc_array(job->request_count, sizeof *mix->turns)};
    struct lp_random random = {seed};
    for (uint32_t name = 0; !job->is_session && !job->is_timed && name < job->request_count;
         name++) {
        double gap = 1 / job->requests[name].weight;
        turns_push(mix->turns, &mix->count,
                   (struct lp_mix_turn){gap * lp_random_fraction(&random), gap, name});
    }
}

void lp_mix_done(struct lp_mix *mix)
{
    free(mix->turns);
}

uint32_t lp_mix_pick(struct lp_mix *mix)
{
    struct lp_mix_turn turn = turns_pop(mix->turns, &mix->count);
    turn.at += turn.gap;
    turns_push(mix->turns, &mix->count, turn);
    return turn.name;
}
