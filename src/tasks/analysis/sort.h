/* Sorting, grouping, percentiles and unions of intervals in linear time, which a million tasks call
 * for. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tasks/tasks.h"

/* Stable, by rising time. `items` move with their times, and may be NULL. */
void lp_sort_times(int64_t *times, uint32_t *items, size_t count);

/* The numbers below `count`, grouped by a key. Those of key k are items[start[k]] up to
 * items[start[k + 1]], rising. */
struct lp_buckets {
    uint32_t *start, *items;
};

/* A number whose key is not below `key_count` is in no bucket. */
struct lp_buckets lp_buckets_of(const uint32_t *keys, uint32_t count, uint32_t key_count);
void lp_buckets_done(struct lp_buckets *buckets);

static inline uint32_t lp_buckets_size(const struct lp_buckets *buckets, uint32_t key)
{
    return buckets->start[key + 1] - buckets->start[key];
}

static inline uint32_t *lp_buckets_items(const struct lp_buckets *buckets, uint32_t key)
{
    return buckets->items + buckets->start[key];
}

/* Reorders the values. All NAN if there are none. */
struct lp_task_spread lp_task_spread_of(double *values, size_t count);

/* Adds an interval to `count` others, and gives how many there are then. Most overlap the one
 * before, and joining those at once leaves little to sort. */
static inline size_t lp_activity_add(int64_t *from_ns, int64_t *to_ns, size_t count,
                                     int64_t since_ns, int64_t until_ns)
{
    if (count > 0 && since_ns <= to_ns[count - 1] && until_ns >= from_ns[count - 1]) {
        count--;
        since_ns = LP_MIN(since_ns, from_ns[count]);
        until_ns = LP_MAX(until_ns, to_ns[count]);
    }
    from_ns[count] = since_ns;
    to_ns[count] = until_ns;
    return count + 1;
}

/* Merges `count` intervals, given as their starts and their ends in any order, into spans that
 * neither overlap nor touch. These replace the first elements of the arrays; gives how many. */
size_t lp_activity_merge(int64_t *from_ns, int64_t *to_ns, size_t count);
/* How much of [since, until] such spans cover. */
int64_t lp_activity_within(const int64_t *from_ns, const int64_t *to_ns, size_t count,
                           int64_t since_ns, int64_t until_ns);
