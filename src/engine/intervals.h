/* Cuts a running window into intervals, by reading the shards' tallies without disturbing them.
 * A lap is what ended between two readings. Laps go to the order's pilot, or else into the rows. */
#pragma once

#include "engine/shard_group.h"
#include "engine/shard.h"

struct lp_laps;

/* The arguments must outlive it. */
struct lp_laps *lp_laps_new(const struct lp_step_order *order, const struct lp_crew_task *task,
                            const struct lp_shard *shards, size_t shard_count);
void lp_laps_freep(struct lp_laps **laps);
/* Takes a lap if an interval has ended. Gives the time at which the next will. */
uint64_t lp_laps_tick(struct lp_laps *laps, const struct lp_window *window, uint64_t now_ns);
/* Once the shards are measured and gathered: takes the last, which holds all the rest. */
void lp_laps_finish(struct lp_laps *laps, struct lp_step *step);
