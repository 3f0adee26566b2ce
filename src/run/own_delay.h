/* How much of a step's latency and loss is longpole's own, and the step as it would have been
 * without that. */
#pragma once

#include "load/load.h"

/* A shard that is busy for this share of the window may be the limit. */
#define LP_BUSY_SATURATED 0.9

/* The p99 of longpole's own lateness, if it is noticeable and at least half of the row's p99 of
 * latency; or 0. */
uint64_t lp_row_own_tail_ns(const struct lp_row *row);
/* The same, if it is half of the p99 of the row or of any of its requests or phases. */
uint64_t lp_row_part_own_tail_ns(const struct lp_row *row);
/* Multicast packets for which longpole's own sockets had no room. */
uint64_t lp_row_overflows(const struct lp_row *row);

/* A copy to judge the limits by, as if longpole had delayed and dropped nothing. It borrows from
 * the step. */
struct lp_step lp_step_without_delay(const struct lp_step *step);
/* The same for a long pause or starvation, which also upsets the target: without all the harm that
 * it may have done. A row or part that it may have spoilt altogether has nothing due. */
struct lp_step lp_step_without_stall(const struct lp_step *step);
void lp_step_copy_done(struct lp_step *copy);
