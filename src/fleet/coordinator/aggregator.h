/* The figures of one step, as agents send them. Laps make latency over time. An agent's report is
 * its part of the totals; for one that sends none, the sum of its laps is. Laps may come in any
 * order, and whatever comes twice counts once. What makes no sense fails the message's reading and
 * changes nothing. */
#pragma once

#include "base/progress.h"
#include "fleet/coordinator/registry.h"
#include "plan/plan.h"

struct lp_aggregator;

/* The plan must outlive it. */
struct lp_aggregator *lp_aggregator_new(const struct lp_plan *plan, uint32_t agents,
                                        uint64_t interval_ns);
void lp_aggregator_freep(struct lp_aggregator **pointer);

/* The time agreed for the next stage, by Redis's clock. */
void lp_aggregator_open_stage(struct lp_aggregator *ledger, uint64_t at_ns);
/* A message of type began, lap or report. */
void lp_aggregator_enter(struct lp_aggregator *ledger, uint32_t seat, const struct lp_heard *heard);
bool lp_aggregator_has_report(const struct lp_aggregator *ledger, uint32_t seat);

/* The latest figures of the running stage's rows, valid until the next call. */
void lp_aggregator_read_live(struct lp_aggregator *ledger, struct lp_progress_event *event);
/* Warns if laps that agents are known to have taken never came. `step` is its number. */
void lp_aggregator_warn_of_gaps(const struct lp_aggregator *ledger, struct lp_member *const *seats,
                                uint64_t step, struct lp_warnings *warnings);
/* Fills in all of the step but its setting and its repeat. Only once. */
void lp_aggregator_close(struct lp_aggregator *ledger, struct lp_member *const *seats,
                         struct lp_step *step);
