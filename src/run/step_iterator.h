/* Chooses each step of a run from the steps so far: every listed setting in turn, as often as the
 * plan repeats it, except those beyond a setting that broke a limit; or what a search asks for.
 * A step that is already there, from a run that is resumed, is passed over. */
#pragma once

#include "load/load.h"
#include "plan/steps.h"

/* Set the first two members, and zero the rest. */
struct lp_step_iterator {
    const struct lp_progression *progression;
    uint32_t repeats;

    /* The step to run, after lp_step_iterator_next() has given true. */
    struct lp_node *setting;
    uint32_t repeat; /* From 1. */
    size_t number;   /* From 1, and the same whichever steps are skipped. */
    size_t position; /* Where to insert it among the steps so far. */
    size_t skipped;  /* Settings so far that lay beyond one that broke a limit. */

    /* The rest is private. */
    size_t index;
    size_t first_repeat; /* Of the current setting, as an index into the steps so far. */
    size_t *broken;      /* The indexes of settings that broke a limit. */
    size_t broken_count;
};

/* Chooses the next step; false if there is none. `so_far` holds the judged steps that it chose
 * before. It reads nothing else, so the same steps always lead to the same choice. */
bool lp_step_iterator_next(struct lp_step_iterator *iterator, const struct lp_load *so_far);
void lp_step_iterator_done(struct lp_step_iterator *iterator);

/* Fill in, for a result, what is varied and what it is at a setting. The caller owns the texts. */
void lp_progression_describe(const struct lp_progression *progression, struct lp_load *load);
void lp_progression_values(const struct lp_progression *progression, const struct lp_node *setting,
                           struct lp_value *values);
