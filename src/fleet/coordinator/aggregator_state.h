/* What ledger.c enters, and ledger_close.c adds up. */
#pragma once

#include "fleet/coordinator/aggregator.h"
#include "load/merge_step.h"

/* One row of the step. */
struct lp_aggregator_column {
    const struct lp_job *job;
    const char *op;
    struct lp_timeline timeline;
    uint64_t errors;
};

/* One agent's part of it. */
struct lp_aggregator_share {
    /* The sum of its laps. Once it has reported: the report's name, op, ok and latency. */
    struct lp_row row;
    double ended;      /* Successes inside the window, over its laps. */
    double per_second; /* In the latest. */
};

struct lp_aggregator_account {
    struct lp_aggregator_share *shares; /* By column. */
    uint64_t *late_ns;                  /* By stage. */
    double worst_late_ns, clock_error_ns;
    uint64_t laps_taken; /* By the agent, as far as is known. */
    uint64_t laps_entered;
    bool has_lap[LP_LAPS_KEPT]; /* Of the latest taken, by their numbers' remainders. */
    bool has_bad_lap;           /* Sending it again would not help. */
    bool reported;
    bool whole; /* With no error. */
};

struct lp_aggregator {
    const struct lp_plan *plan;
    struct lp_aggregator_column *columns;
    size_t column_count;
    struct lp_aggregator_account *accounts; /* By seat. */
    uint32_t agents;
    uint64_t *agreed_ns; /* By stage. */
    uint32_t stages_open;
    struct lp_step_sum sum;
    struct lp_progress_job *live;
};

/* `column_count` if the plan has no such row. */
size_t lp_aggregator_find_column(const struct lp_aggregator *ledger, const struct lp_row *row);
/* Adds an agent's rows to the sum, dated by the fleet's clock and not by its own. */
void lp_aggregator_add_part(struct lp_aggregator *ledger,
                            const struct lp_aggregator_account *account, struct lp_step *part);
