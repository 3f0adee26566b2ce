/* Whether answers fell further and further behind a schedule. A target that keeps up, however
 * slowly, makes a request wait as long at the end of the window as at its start; one that does not
 * makes the wait depend on when the request was due. So the waits are summed by due time, in
 * slices whose length doubles as needed. Shards, agents and files add up without loss.
 * A zeroed struct is "not recorded". */
#pragma once

#include "result/fields.h"

#define LP_BACKLOG_SLICES 32

struct lp_backlog_slice {
    double count, sum_ns, squares; /* Of the waits of the requests that were due in it. */
};

struct lp_backlog {
    uint32_t shift; /* A slice is 2^shift ns long. */
    uint64_t last_due_ns, last_end_ns;
    struct lp_backlog_slice slices[LP_BACKLOG_SLICES];
};

/* Joins neighbouring slices until they reach `due_ns`. */
void lp_backlog_widen(struct lp_backlog *backlog, uint64_t due_ns);

/* Adds a request of any outcome. `due_ns` counts from the opening of the window, or of the phase;
 * `wait_ns` from then to its answer, or to when it was given up on. */
static inline void lp_backlog_add(struct lp_backlog *backlog, uint64_t due_ns, uint64_t wait_ns)
{
    if (due_ns > backlog->last_due_ns) {
        backlog->last_due_ns = due_ns;
        if (due_ns >> backlog->shift >= LP_BACKLOG_SLICES)
            lp_backlog_widen(backlog, due_ns);
    }
    if (due_ns + wait_ns > backlog->last_end_ns)
        backlog->last_end_ns = due_ns + wait_ns;
    struct lp_backlog_slice *slice = &backlog->slices[due_ns >> backlog->shift];
    const double wait = (double)(int64_t)wait_ns;
    slice->count++;
    slice->sum_ns += wait;
    slice->squares += wait * wait;
}

void lp_backlog_merge(struct lp_backlog *sum, const struct lp_backlog *part);

/* How much longer a request waited at the end than at the start, if that was still growing; else
 * 0. NAN if nothing was recorded. */
double lp_backlog_growth_ns(const struct lp_backlog *backlog);
/* The same as the share of what was due that the target fell behind by: 0.5 at twice its
 * capacity. */
double lp_backlog_share(const struct lp_backlog *backlog);

/* Whether requests waited longer at the end than at the start, still growing or not. */
bool lp_backlog_rose(const struct lp_backlog *backlog);

/* As the member "backlog" of a row. */
void lp_backlog_write(struct lp_json_writer *writer, const struct lp_backlog *backlog);
void lp_backlog_read(struct lp_cursor row, struct lp_backlog *backlog);
