/* Cuts a running window into intervals, by reading the shards' tallies without disturbing them.
 * A lap is what ended between two readings. Laps go to the order's pilot, or else into the rows. */
#pragma once

#include "engine/shard.h"
#include "engine/shard_group.h"

struct lp_intervals;

/* The arguments must outlive it. */
struct lp_intervals *lp_intervals_new(const struct lp_step_config *order,
                                      const struct lp_shard_group_config *task,
                                      const struct lp_shard *shards, size_t shard_count);
void lp_intervals_freep(struct lp_intervals **laps);
/* Takes a lap if an interval has ended. Gives the time at which the next will. */
uint64_t lp_intervals_tick(struct lp_intervals *laps, const struct lp_window *window,
                           uint64_t now_ns);
/* Once the shards are measured and gathered: takes the last, which holds all the rest. */
void lp_intervals_finish(struct lp_intervals *laps, struct lp_step *step);
