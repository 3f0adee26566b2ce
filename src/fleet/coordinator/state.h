/* What the coordinator's files share: coordinator.c enlists, drill.c runs a step, and inbox.c hears
 * the agents during both. */
#pragma once

#include "fleet/coordinator/aggregator.h"
#include "fleet/coordinator/coordinator.h"
#include "fleet/coordinator/transport.h"

struct lp_coordinator {
    struct lp_coordinator_config terms;
    struct lp_post post;
    struct lp_registry muster;
    bool has_blob;
    char *refusal;  /* The first agent to leave with an error, and the error. */
    char *stranger; /* What is wrong with the first agent of another protocol. */
    uint64_t garbage;
    struct lp_error first_garbage;
    struct lp_interner relayed; /* The agents' warnings that have been passed on. */
    uint32_t explained;         /* Faults that the provider was asked about. */
    uint64_t judged_ns;

    /* Of the step in hand. */
    struct lp_aggregator *ledger; /* NULL between steps. */
    uint64_t step;
    uint32_t agents;
    uint32_t *stages_ready; /* By seat. */
};

/* The post's `deliver`. */
void lp_coordinator_hear(struct lp_post *post, const struct lp_entry *news);
/* A turn of the post, after which agents that have been silent too long have a fault. */
int lp_coordinator_turn(struct lp_coordinator *coordinator, uint64_t wait_ns, struct lp_error *err);
/* Adds to the member's fault whatever its provider knows. */
void lp_coordinator_explain(struct lp_coordinator *coordinator, struct lp_member *member);
