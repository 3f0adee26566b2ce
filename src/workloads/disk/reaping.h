/* How fio's posixaio engine sees buffered calls end. A write that waited behind another call has
 * ended too before fio wakes. fio then takes them in the order of its own slots, not of their ends,
 * and the last one decides whether a sync is due. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lp_reaping {
    /* fio's free slots, and above them those that have ended since it last woke: twice the slot's
     * number, plus 1 for a sync. */
    uint32_t *stack;
    uint32_t free_count, ended_count;
};

void lp_reaping_init(struct lp_reaping *reaping, uint32_t depth);
void lp_reaping_done(struct lp_reaping *reaping);
/* The number of the slot that fio would use next. */
uint32_t lp_reaping_take(struct lp_reaping *reaping);
/* Once for each number that was taken. */
void lp_reaping_note_ended(struct lp_reaping *reaping, uint32_t number, bool is_sync);
/* Frees the slots that have ended, of which there is at least one. Whether the last was a sync. */
bool lp_reaping_wake(struct lp_reaping *reaping);
