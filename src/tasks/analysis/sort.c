#include "tasks/analysis/sort.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "stats/median.h"

#define FEW 48
#define MOST_BUCKET_BITS 18

static void sort_few(int64_t *times, uint32_t *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        int64_t time = times[i];
        uint32_t item = items ? items[i] : 0;
        size_t at = i;
        for (; at > 0 && times[at - 1] > time; at--) {
            times[at] = times[at - 1];
            if (items)
                items[at] = items[at - 1];
        }
        times[at] = time;
        if (items)
            items[at] = item;
    }
}

/* Spreads the times over about count / 4 buckets of equal width, and gives where each ends.
 * Recorded times are nearly in order, so this writes nearly in order too. */
static uint32_t *distribute(int64_t *times, uint32_t *items, size_t count, int64_t least,
                            uint64_t range, size_t *out_buckets)
{
    const int bits = LP_MIN(62 - __builtin_clzll(count), MOST_BUCKET_BITS);
    const int shift = LP_MAX(64 - __builtin_clzll(range) - bits, 0);
    *out_buckets = (size_t)(range >> shift) + 1;
    uint32_t *places = lp_alloc_array(*out_buckets + 1, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[(((uint64_t)times[i] - (uint64_t)least) >> shift) + 1]++;
    for (size_t bucket = 1; bucket < *out_buckets; bucket++)
        places[bucket] += places[bucket - 1];
    LP_AUTO(lp_freep) int64_t *from_times = lp_resize(NULL, count, sizeof *times);
    LP_AUTO(lp_freep) uint32_t *from_items = items ? lp_resize(NULL, count, sizeof *items) : NULL;
    memcpy(from_times, times, count * sizeof *times);
    if (items)
        memcpy(from_items, items, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        const uint32_t at = places[((uint64_t)from_times[i] - (uint64_t)least) >> shift]++;
        times[at] = from_times[i];
        if (items)
            items[at] = from_items[i];
    }
    return places;
}

/* Each level divides the range by 8 or more, which bounds the depth. */
void lp_sort_times(int64_t *times, uint32_t *items, size_t count)
{
    if (count <= FEW) {
        sort_few(times, items, count);
        return;
    }
    int64_t least = times[0];
    int64_t most = times[0];
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        sorted &= times[i] >= most;
        least = LP_MIN(least, times[i]);
        most = LP_MAX(most, times[i]);
    }
    if (sorted)
        return;
    size_t buckets = 0;
    LP_AUTO(lp_freep)
    uint32_t *ends =
        distribute(times, items, count, least, (uint64_t)most - (uint64_t)least, &buckets);
    for (size_t bucket = 0, from = 0; bucket < buckets; from = ends[bucket++])
        if (ends[bucket] - from > 1)
            lp_sort_times(times + from, items ? items + from : NULL, ends[bucket] - from);
}

struct lp_buckets lp_buckets_of(const uint32_t *keys, uint32_t count, uint32_t key_count)
{
    /* Sizes are counted two places up, so that filling leaves each start where it belongs. */
    uint32_t *start = lp_alloc_array((size_t)key_count + 2, sizeof *start);
    for (uint32_t i = 0; i < count; i++)
        if (keys[i] < key_count)
            start[keys[i] + 2]++;
    for (size_t key = 2; key < (size_t)key_count + 2; key++)
        start[key] += start[key - 1];
    uint32_t *items = lp_alloc_array(start[key_count + 1], sizeof *items);
    for (uint32_t i = 0; i < count; i++)
        if (keys[i] < key_count)
            items[start[keys[i] + 1]++] = i;
    return (struct lp_buckets){start, items};
}

void lp_buckets_done(struct lp_buckets *buckets)
{
    free(buckets->start);
    free(buckets->items);
    *buckets = (struct lp_buckets){0};
}

struct lp_task_spread lp_task_spread_of(double *values, size_t count)
{
    if (count == 0)
        return (struct lp_task_spread){NAN, NAN, NAN, NAN, NAN};
    double sum = 0;
    struct lp_task_spread spread = {.max = values[0]};
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
        spread.max = LP_MAX(spread.max, values[i]);
    }
    spread.mean = sum / (double)count;
    size_t p50 = (count * 50 - 1) / 100;
    size_t p90 = (count * 90 - 1) / 100;
    size_t p99 = (count * 99 - 1) / 100;
    spread.p50 = lp_select_rank(values, count, p50);
    spread.p90 = lp_select_rank(values + p50, count - p50, p90 - p50);
    spread.p99 = lp_select_rank(values + p90, count - p90, p99 - p90);
    return spread;
}

size_t lp_activity_merge(int64_t *from_ns, int64_t *to_ns, size_t count)
{
    /* Nothing is active just after the n-th end unless the next start has come by then. */
    lp_sort_times(from_ns, NULL, count);
    lp_sort_times(to_ns, NULL, count);
    size_t merged = 0;
    for (size_t i = 0; i < count; i++) {
        if (merged == 0 || from_ns[i] > to_ns[merged - 1])
            from_ns[merged++] = from_ns[i];
        to_ns[merged - 1] = to_ns[i];
    }
    return merged;
}

int64_t lp_activity_within(const int64_t *from_ns, const int64_t *to_ns, size_t count,
                           int64_t since_ns, int64_t until_ns)
{
    size_t first = 0;
    for (size_t past = count; first < past;) {
        size_t middle = first + (past - first) / 2;
        if (to_ns[middle] <= since_ns)
            first = middle + 1;
        else
            past = middle;
    }
    int64_t sum_ns = 0;
    for (size_t i = first; i < count && from_ns[i] < until_ns; i++)
        sum_ns += LP_MIN(to_ns[i], until_ns) - LP_MAX(from_ns[i], since_ns);
    return sum_ns;
}
