/* The figures of a step that is still running, as far as its intervals tell them. */
#pragma once

#include "engine/interval_stream.h"

struct lp_interval_sum {
    bool is_from_start;  /* The caller's: it gets every interval since the window opened. */
    struct lp_step step; /* Partial. It has a row for each that any interval had. */
    /* The rest is private. */
    struct lp_interval_sum_row *totals; /* By the index in lp_plan_list_rows(). */
    size_t count;
    uint32_t agents;
};

void lp_interval_sum_init(struct lp_interval_sum *sum, const struct lp_plan *plan);
void lp_interval_sum_done(struct lp_interval_sum *sum);
void lp_interval_sum_add(struct lp_interval_sum *sum, const struct lp_interval_event *event);
/* The row with this index in lp_plan_list_rows(); NULL if no interval has had it. */
struct lp_row *lp_interval_sum_row(const struct lp_interval_sum *sum, size_t index);
