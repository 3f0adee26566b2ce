#include "engine/batcher.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"

/* Of the slots, on average. It leaves a margin below the 15% that the manual promises. */
#define EMPTY_SHARE 0.14
#define EXCESS_MAX 0.8
#define PERIOD_MAX_NS 1e6
/* A sleep that gathers fewer replies saves no wake-up. */
#define REPLIES_MIN 1.5
#define EPOCH_MIN_NS (8 * LP_MS)
/* Trials cannot tell a smaller loss from none. */
#define GAIN_MIN (-0.01)
/* So that a stall in one trial cannot outweigh several others. */
#define GAIN_CLIP 0.1
#define TRIAL_WEIGHT 0.3

enum {
    EPOCH_CYCLES = 4,
    EPOCHS_TO_MAKE_UP = 8,
    BETWEEN_TRIALS_MIN = 2,
    BETWEEN_TRIALS_MAX = 64
};

/* A reply waits for half a period on average, and longer for those that are read before it. */
static void tune(struct lp_batcher *batcher, double cycle_ns, double empty_ns)
{
    /* A stall empties more slots than any period does, so later epochs make up for it. */
    batcher->excess =
        fmin(fmax(batcher->excess + empty_ns / cycle_ns - EMPTY_SHARE, 0), EXCESS_MAX);
    double allowed_ns = (EMPTY_SHARE - batcher->excess / EPOCHS_TO_MAKE_UP) * cycle_ns;
    double period_ns = (double)batcher->tuned_ns;
    if (batcher->period_ns > 0)
        period_ns *= fmin(fmax(allowed_ns / fmax(empty_ns, 1), 0.7), 1.3);
    else if (period_ns == 0)
        period_ns = empty_ns < allowed_ns ? allowed_ns : 0;
    period_ns = fmin(fmin(period_ns, 2 * allowed_ns), PERIOD_MAX_NS);
    bool is_useful = period_ns * batcher->slots >= REPLIES_MIN * cycle_ns;
    batcher->tuned_ns = is_useful ? (uint64_t)period_ns : 0;
}

static bool chooses_batching(const struct lp_batcher *batcher)
{
    return batcher->has_tried && batcher->gain > GAIN_MIN;
}

/* The rate is the slots over the cycle. Trials grow rarer while they confirm the choice. */
static void end_trial(struct lp_batcher *batcher, double cycle_ns)
{
    double ratio = batcher->last_cycle_ns / cycle_ns;
    double gain = (batcher->period_ns > 0 ? ratio : 1 / ratio) - 1;
    gain = fmin(fmax(gain, -GAIN_CLIP), GAIN_CLIP);
    bool confirms = batcher->has_tried && (gain > GAIN_MIN) == chooses_batching(batcher);
    batcher->gain += TRIAL_WEIGHT * (gain - batcher->gain);
    batcher->has_tried = true;
    batcher->epochs = 0;
    batcher->epochs_between_trials =
        confirms ? LP_MIN(4 * batcher->epochs_between_trials, BETWEEN_TRIALS_MAX)
                 : BETWEEN_TRIALS_MIN;
}

static void end_epoch(struct lp_batcher *batcher, double cycle_ns, double empty_ns)
{
    if (batcher->is_trial)
        end_trial(batcher, cycle_ns);
    tune(batcher, cycle_ns, empty_ns);
    batcher->is_trial = batcher->tuned_ns > 0 &&
                        (batcher->period_ns > 0) == chooses_batching(batcher) &&
                        batcher->epochs++ >= batcher->epochs_between_trials;
    batcher->period_ns = chooses_batching(batcher) != batcher->is_trial ? batcher->tuned_ns : 0;
    batcher->last_cycle_ns = cycle_ns;
    batcher->count = batcher->cycles_ns = batcher->empty_ns = 0;
}

void lp_batcher_note(struct lp_batcher *batcher, uint64_t cycle_ns, uint64_t empty_ns)
{
    /* Each slot's first cycle began under the last epoch's period. */
    if (++batcher->count <= batcher->slots)
        return;
    batcher->cycles_ns += cycle_ns;
    batcher->empty_ns += empty_ns;
    uint64_t count = batcher->count - batcher->slots;
    if (batcher->cycles_ns >= EPOCH_MIN_NS * batcher->slots &&
        count >= (uint64_t)EPOCH_CYCLES * batcher->slots)
        end_epoch(batcher, (double)batcher->cycles_ns / (double)count,
                  (double)batcher->empty_ns / (double)count);
}
