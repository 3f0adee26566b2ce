/* Times what a provider does, into staging records. Operations may overlap; one thread. */
#pragma once

#include "result/staging.h"

struct lp_staging_timer {
    struct lp_staging staging; /* A record that has not finished has NAN for finish_s. */
    uint64_t origin_ns;        /* When staging began. */
    bool teardown;             /* Marks the records begun from now on. */
};

/* Begins a record now and gives its index. `scale` is how many of its kind there are, itself
 * included; 0 counts the records of the same operation. */
size_t lp_staging_timer_begin(struct lp_staging_timer *timer, const char *id, const char *operation,
                              uint64_t scale);
/* A record of what has happened already, between two times of lp_now_ns(). */
size_t lp_staging_timer_add(struct lp_staging_timer *timer, const char *id, const char *operation,
                            uint64_t scale, uint64_t start_ns, uint64_t finish_ns);
/* Says that `index` had to wait for `before`, which has finished. */
void lp_staging_timer_depend(struct lp_staging_timer *timer, size_t index, size_t before);
void lp_staging_timer_finish(struct lp_staging_timer *timer, size_t index, bool failed);
/* Gives the records away. Any that are still open end now, as failed. */
struct lp_staging lp_staging_timer_take(struct lp_staging_timer *timer);
