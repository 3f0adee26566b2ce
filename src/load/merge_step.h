/* Adds up what several inputs measured at one step, row by row. */
#pragma once

#include "load/merge_row.h"

/* A zeroed struct is an empty sum. */
struct lp_step_sum {
    struct lp_step step; /* All but the rows. */
    struct lp_row_sum *rows;
    size_t row_count;
    size_t parts;
};

void lp_step_sum_done(struct lp_step_sum *sum);
/* `name` says whose limits broke. */
void lp_step_sum_add(struct lp_step_sum *sum, const struct lp_step *part, const char *name);
/* Moves the step out. `together` is as for a row. */
struct lp_step lp_step_sum_take(struct lp_step_sum *sum, bool together);
