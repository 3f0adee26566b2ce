/* Builds each side of a judgement from separate runs, and finds what makes two sides unlike. */
#pragma once

#include "gate/bands.h"
#include "result/metrics.h"

/* Each repeat inside `run` becomes a repeat in `all`. Fails if its kind or workload differs from
 * that of the runs before it. */
int lp_sides_add_repeats(struct lp_metrics *all, const struct lp_metrics *run,
                         struct lp_error *err);
/* The finalized `run` gives one value to each metric, at the same index in all of them, so that two
 * sets which are gathered in step are paired. */
void lp_sides_add_pair(struct lp_metrics *all, const struct lp_metrics *run);

/* Fails, naming the differences, unless both are of one kind and the jobs that both know have the
 * same settings. `other` is what the message calls `want`. */
int lp_sides_check_workload(const struct lp_metrics *got, const struct lp_metrics *want,
                            const char *other, struct lp_error *err);
/* Warns of another machine, or another kind of fio latency. */
void lp_sides_check_machine(const struct lp_metrics *got, const struct lp_metrics *want,
                            const char *other, struct lp_warnings *warnings);
/* Warns of each choice that matches no metric on either side. */
void lp_sides_check_bands(const struct lp_bands *bands, const struct lp_metrics *got,
                          const struct lp_metrics *want, struct lp_warnings *warnings);
