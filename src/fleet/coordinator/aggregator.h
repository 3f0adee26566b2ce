/* Adds up the figures of one step as agents send them, and publishes their intervals. An agent's
 * report is its part of the totals; for one that sends none, the sum of its intervals is. Intervals
 * may come in any order, and whatever comes twice counts once. An invalid message has its reading
 * failed and changes nothing. */
#pragma once

#include "engine/interval_stream.h"
#include "fleet/coordinator/registry.h"

struct lp_aggregator;

/* The plan and the subscribers, which may be NULL, must outlive it. */
struct lp_aggregator *lp_aggregator_new(const struct lp_plan *plan, uint32_t agents,
                                        struct lp_interval_subscriber *subscribers);
void lp_aggregator_freep(struct lp_aggregator **pointer);

/* The time agreed for the next stage, by Redis's clock. */
void lp_aggregator_open_stage(struct lp_aggregator *aggregator, uint64_t at_ns);
/* A began, interval or report event from the agent with this index. */
void lp_aggregator_add(struct lp_aggregator *aggregator, uint32_t index,
                       const struct lp_message *message);
bool lp_aggregator_has_report(const struct lp_aggregator *aggregator, uint32_t index);

/* Warns if intervals that agents are known to have taken never came. `step` is its number. */
void lp_aggregator_warn_of_gaps(const struct lp_aggregator *aggregator,
                                struct lp_member *const *members, uint64_t step,
                                struct lp_warnings *warnings);
/* Fills in all of the step but its setting, its repeat and its timelines. Only once. */
void lp_aggregator_close(struct lp_aggregator *aggregator, struct lp_member *const *members,
                         struct lp_step *step);
