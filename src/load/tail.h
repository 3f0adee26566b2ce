/* Which of a fleet's agents or hosts own the slow tail of a row, and which own its errors.
 * tail.c gives the rules. */
#pragma once

#include "load/load.h"

struct lp_tail_owner {
    const char *name;  /* Borrowed from a source. */
    uint64_t samples;  /* All of its own. */
    uint64_t in_tail;  /* Those of them in the tail. */
    double share;      /* Of the tail. */
    double fair_share; /* Of all samples. */
    bool stands_out;   /* It owns the tail, or its far end, by more than chance gives. */
    uint64_t far_out;  /* If it owns only the far end: its samples there. Otherwise 0. */
    uint64_t ok, errors;
    bool fails; /* It has no success where others have, or far more than its share of errors. */
    /* Private. */
    const struct lp_tail_part *parts;
    size_t part_count;
    struct lp_histogram sum;
};

struct lp_tail {
    uint64_t from_ns; /* The tail is what took at least this long. */
    uint64_t samples;
    uint64_t far_from_ns; /* Where its far end begins, past the widest gap; 0 if it has none. */
    struct lp_tail_owner *owners; /* Those that stand out first; by falling share, then by name. */
    size_t count;
    struct lp_tail_part *parts; /* Private. */
};

enum lp_tail_by {
    LP_TAIL_BY_AGENT,
    LP_TAIL_BY_HOST,
};

/* The rows are repeats of one. Sources without such a name are left out. */
struct lp_tail lp_tail_find(const struct lp_row *const *rows, size_t count, enum lp_tail_by by);
/* All its samples, for as long as the tail and its rows last. Several sources are added up only
 * when this is asked for. */
const struct lp_histogram *lp_tail_latency(struct lp_tail_owner *owner);
void lp_tail_done(struct lp_tail *tail);

/* Whether one of so many owners has far more than its share of the errors, and not by chance. */
bool lp_tail_errors_stand_out(uint64_t all, uint64_t all_errors, uint64_t own, uint64_t own_errors,
                              size_t owners);
