/* Times what a provider does, into staging records. Operations may overlap; one thread. */
#pragma once

#include "model/staging.h"

struct lp_recorder {
    struct lp_staging staging; /* A record that has not finished has NAN for finish_s. */
    uint64_t origin_ns;        /* When staging began. */
    bool teardown;             /* Marks the records begun from now on. */
};

/* Begins a record now and gives its index. `scale` is how many of its kind there are, itself
 * included; 0 counts the records of the same operation. */
size_t lp_recorder_begin(struct lp_recorder *recorder, const char *id, const char *operation,
                         uint64_t scale);
/* Says that `index` had to wait for `before`, which has finished. */
void lp_recorder_depend(struct lp_recorder *recorder, size_t index, size_t before);
void lp_recorder_finish(struct lp_recorder *recorder, size_t index, bool failed);
/* Gives the records away. Any that are still open end now, as failed. */
struct lp_staging lp_recorder_take(struct lp_recorder *recorder);
