/* Scale for inputs that do not state it: the ordinal of a run, or a running count of what has been
 * created and not yet deleted. */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "scale/readers/options.h"

/* Zeroed, it gives ordinals. */
struct lp_counter {
    uint64_t created;
    /* The rest is private. */
    struct lp_pattern *creates, *deletes;
    uint64_t alive;
    struct lp_interner names;
    struct lp_counted *counted; /* For each name. */
    size_t counted_count;
};

int lp_counter_init(struct lp_counter *counter, const struct lp_timings_options *options,
                    struct lp_error *err);
void lp_counter_done(struct lp_counter *counter);

/* The scale of the next run of this top-level operation; call it in the order of the runs. The
 * running count includes the item that is being created or deleted, and is NAN for a delete that
 * finds nothing left. A run that `failed` has an ordinal, but creates and deletes nothing. */
double lp_counter_next(struct lp_counter *counter, struct lp_slice name, bool failed);
