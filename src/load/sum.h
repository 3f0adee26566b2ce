/* Adds up the parts of a step, row by row: files, or what agents report. Counts and histograms are
 * added without loss. A rate is the parts' requests over the time in which any of them ran, so
 * rates add up where the parts overlap, and average where they follow one another.
 * A zeroed struct is an empty sum. */
#pragma once

#include "base/interner.h"
#include "load/load.h"

/* Intervals can be added only where they cover the same times. The sum of any others is "not
 * recorded". */
struct lp_timeline_sum {
    struct lp_timeline timeline;
    uint64_t first_ns, last_ns; /* The earliest and the latest start of a part. */
    size_t parts;
    bool undated, mismatched;
};

struct lp_row_sum {
    struct lp_row row;
    struct lp_interner agents; /* Of the row's sources, in their order. */
    struct lp_timeline_sum intervals;
    size_t parts;
    bool undated;               /* Some part does not say when it ran. */
    double active_s, longest_s; /* Of the parts: added, and the most. */
    double ended, asked;        /* Requests: each part's rates times its time. */
    double held_s;              /* Connections times their time. */
    double out_s;               /* Requests times their time. */
    uint64_t parallelism;
    bool lacks_parallelism, lacks_concurrency, lacks_connections;
};

void lp_row_sum_done(struct lp_row_sum *sum);
/* `active_s` is how long the part ran, or NAN. Sources of one agent become one source. The caller
 * sees to it that the counts stay below 2^63. */
void lp_row_sum_add(struct lp_row_sum *sum, const struct lp_row *part, double active_s);
/* How many parts ran at once, on average; NAN if that is not known. `together` takes them to have
 * started at the same moment, whatever their clocks say. */
double lp_row_sum_overlap(const struct lp_row_sum *sum, bool together);
/* Whether all of them did, or very nearly. */
bool lp_row_sum_is_simultaneous(const struct lp_row_sum *sum, bool together);
/* Works out the rates and moves the row out. */
struct lp_row lp_row_sum_take(struct lp_row_sum *sum, bool together);

struct lp_step_sum {
    struct lp_step step; /* All but the rows. */
    struct lp_row_sum *rows;
    size_t row_count;
    struct lp_interner row_names; /* With their operations, in the rows' order. */
    size_t parts;
};

void lp_step_sum_done(struct lp_step_sum *sum);
/* `name` says whose limits broke. */
void lp_step_sum_add(struct lp_step_sum *sum, const struct lp_step *part, const char *name);
/* Moves the step out. `together` is as for a row. */
struct lp_step lp_step_sum_take(struct lp_step_sum *sum, bool together);
