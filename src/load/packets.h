/* A multicast job's rows count packets, which nothing answers, and reports word them so. */
#pragma once

#include <string.h>

#include "load/load.h"

static inline bool lp_op_is_of_packets(const char *op)
{
    return op && (strcmp(op, "send") == 0 || strcmp(op, "receive") == 0);
}

static inline const char *lp_op_noun(const char *op)
{
    return lp_op_is_of_packets(op) ? "packets" : "requests";
}

/* How many of the step's rows count packets. */
static inline size_t lp_step_packet_rows(const struct lp_step *step)
{
    size_t count = 0;
    for (size_t i = 0; i < step->row_count; i++)
        count += lp_op_is_of_packets(step->rows[i].op);
    return count;
}

static inline const char *lp_step_noun(const struct lp_step *step)
{
    size_t count = lp_step_packet_rows(step);
    return count > 0 && count == step->row_count ? "packets" : "requests";
}

/* Every step has the same jobs. */
static inline const char *lp_load_noun(const struct lp_load *load)
{
    return load->step_count > 0 ? lp_step_noun(load->steps) : "requests";
}

/* Keeps the earliest time; 0 is none. */
void lp_packets_note_correction(struct lp_packets *packets, uint64_t from_ns);
/* A receiver charts a silent sender's packets as lost, and its totals leave out those that came
 * after all or were never sent. This takes the same ones out of the `receive` row's timeline. */
void lp_step_correct_presumed_loss(const struct lp_step *step, struct lp_row *received);
