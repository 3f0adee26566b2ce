/* The files that a result was made from, and what became of each record in them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct lp_left_out {
    char *reason; /* "other_tag" */
    uint64_t count;
};

struct lp_input_summary {
    char *name;
    char *format;  /* "longpole", "hlog" or "fio" */
    char *id;      /* The same for the same measurement, whatever its file is called. */
    char *latency; /* What the samples were taken to be; NULL for longpole's own. */
    uint64_t used;
    struct lp_left_out *left_out;
    size_t reason_count;
};

struct lp_inputs {
    struct lp_input_summary *items;
    size_t count;
};

void lp_inputs_done(struct lp_inputs *inputs);
void lp_inputs_add_copy(struct lp_inputs *inputs, const struct lp_input_summary *account);
/* Does nothing for a count of 0. */
void lp_input_leave_out(struct lp_input_summary *account, const char *reason, uint64_t count);
uint64_t lp_input_left_out(const struct lp_input_summary *account);
