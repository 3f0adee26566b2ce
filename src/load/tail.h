/* Who owns the slow tail of a row: its samples beyond the merged p99, by agent or by host. Where
 * most of the slowest hundredth tie with the p99, the ties are part of it; see docs/fleet.md. */
#pragma once

#include "load/load.h"

struct lp_tail_owner {
    const char *name;  /* Borrowed from a source. */
    uint64_t samples;  /* All of its own. */
    uint64_t in_tail;  /* Those of them in the tail. */
    double share;      /* Of the tail. */
    double fair_share; /* Of all samples. */
    bool stands_out;   /* Its share is far above the fair one, by more than chance gives. */
    struct lp_histogram latency;
};

struct lp_tail {
    uint64_t from_ns; /* The tail is what took at least this long. */
    uint64_t samples;
    struct lp_tail_owner *owners; /* By falling share, then by name. */
    size_t count;
};

enum lp_tail_by {
    LP_TAIL_BY_AGENT,
    LP_TAIL_BY_HOST,
};

/* The rows are repeats of one. Sources without such a name are left out. */
struct lp_tail lp_tail_find(const struct lp_row *const *rows, size_t count, enum lp_tail_by by);
void lp_tail_done(struct lp_tail *tail);
