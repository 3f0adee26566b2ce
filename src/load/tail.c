#include "load/tail.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Standard deviations. Among ten thousand equal agents, chance alone seldom reaches it. */
#define BEYOND_CHANCE 6

void lp_tail_done(struct lp_tail *tail)
{
    for (size_t i = 0; i < tail->count; i++)
        lp_histogram_done(&tail->owners[i].latency);
    free(tail->owners);
    *tail = (struct lp_tail){0};
}

struct named {
    const char *name;
    const struct lp_histogram *latency;
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

static int by_share(const void *a, const void *b)
{
    const struct lp_tail_owner *first = a;
    const struct lp_tail_owner *second = b;
    if (first->in_tail != second->in_tail)
        return first->in_tail > second->in_tail ? -1 : 1;
    return strverscmp(first->name, second->name);
}

static void gather_owners(struct lp_tail *tail, const struct lp_row *const *rows, size_t count,
                          enum lp_tail_by by)
{
    LP_AUTO(lp_freep) struct named *all = NULL;
    size_t all_count = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < rows[i]->source_count; j++) {
            const struct lp_source *source = &rows[i]->sources[j];
            const char *name = by == LP_TAIL_BY_HOST ? source->host : source->agent;
            if (name)
                *LP_APPEND(all, all_count) = (struct named){name, &source->latency};
        }
    }
    if (all_count > 0)
        qsort(all, all_count, sizeof *all, by_name);
    for (size_t i = 0; i < all_count; i++) {
        if (i == 0 || by_name(&all[i - 1], &all[i]) != 0)
            LP_APPEND(tail->owners, tail->count)->name = all[i].name;
        lp_histogram_merge(&tail->owners[tail->count - 1].latency, all[i].latency);
    }
}

static uint64_t count_from(const struct lp_histogram *histogram, uint32_t slot)
{
    uint64_t count = 0;
    for (size_t i = histogram->bin_count; i > 0 && histogram->bins[i - 1].slot >= slot; i--)
        count += histogram->bins[i - 1].count;
    return count;
}

/* A timeout or a fixed delay puts many samples into the p99's own slot, and leaves few or none
 * beyond it. These ties then count, unless they are what most requests take. */
static uint32_t first_slot_of_tail(const struct lp_histogram *all)
{
    uint64_t p99_ns = lp_histogram_percentile(all, 99);
    uint32_t slot = lp_histogram_slot(p99_ns);
    uint64_t slower = count_from(all, slot + 1);
    bool most_are_tied = 2 * slower < lp_histogram_beyond(all, 99);
    bool is_usual = p99_ns == lp_histogram_percentile(all, 50);
    return slower == 0 || (most_are_tied && !is_usual) ? slot : slot + 1;
}

/* Five times the fair odds: 83% of the tail for one of two, or 0.5% for one of a thousand. */
static bool stands_out(const struct lp_tail_owner *owner, uint64_t tail_samples)
{
    double fair = owner->fair_share;
    double deviation = sqrt(fair * (1 - fair) / (double)tail_samples);
    return owner->in_tail >= LP_HISTOGRAM_ENOUGH_BEYOND &&
           owner->share - fair > BEYOND_CHANCE * deviation &&
           owner->share * (1 - fair) >= 5 * fair * (1 - owner->share);
}

struct lp_tail lp_tail_find(const struct lp_row *const *rows, size_t count, enum lp_tail_by by)
{
    struct lp_tail tail = {0};
    gather_owners(&tail, rows, count, by);
    LP_AUTO(lp_histogram_done) struct lp_histogram all = {0};
    for (size_t i = 0; i < count; i++)
        lp_histogram_merge(&all, &rows[i]->latency);
    if (all.count == 0 || tail.count == 0)
        return tail;

    uint32_t slot = first_slot_of_tail(&all);
    tail.from_ns = lp_histogram_slot_low(slot);
    tail.samples = count_from(&all, slot);
    for (struct lp_tail_owner *owner = tail.owners; owner < tail.owners + tail.count; owner++) {
        owner->samples = owner->latency.count;
        owner->in_tail = count_from(&owner->latency, slot);
        owner->share = (double)owner->in_tail / (double)tail.samples;
        owner->fair_share = (double)owner->samples / (double)all.count;
        owner->stands_out = stands_out(owner, tail.samples);
    }
    qsort(tail.owners, tail.count, sizeof *tail.owners, by_share);
    return tail;
}
