/* The figures of a step while it runs, read from the shards' tallies without disturbing them. */
#pragma once

#include "engine/shard.h"
#include "engine/shard_group.h"

struct lp_live;

/* The task and the shards must outlive it. */
struct lp_live *lp_live_new(const struct lp_shard_group_config *task, const struct lp_shard *shards,
                            size_t shard_count);
void lp_live_freep(struct lp_live **live);
/* Fills in the event's phase, time left and jobs, which stay valid until the next call. */
void lp_live_read(struct lp_live *live, const struct lp_window *window, uint64_t now_ns,
                  struct lp_progress_event *event);
