#include "stats/histogram_sum.h"

#include <stdlib.h>

#include "base/memory.h"

#define PAGE_SLOTS 256
#define PAGE_COUNT (LP_HISTOGRAM_SLOTS / PAGE_SLOTS)

void lp_histogram_sum_add(struct lp_histogram_sum *sum, const struct lp_histogram *part)
{
    struct lp_histogram overflow = *part;
    overflow.bins = NULL;
    overflow.bin_count = 0;
    if (!sum->pages)
        sum->pages = lp_alloc_array(PAGE_COUNT, sizeof *sum->pages);
    for (size_t i = 0; i < part->bin_count; i++) {
        const struct lp_bin bin = part->bins[i];
        uint32_t **page = &sum->pages[bin.slot / PAGE_SLOTS];
        if (!*page)
            *page = lp_alloc_array(PAGE_SLOTS, sizeof **page);
        uint32_t *count = &(*page)[bin.slot % PAGE_SLOTS];
        if (bin.count <= UINT32_MAX - *count)
            *count += (uint32_t)bin.count;
        else
            *LP_APPEND(overflow.bins, overflow.bin_count) = bin;
    }
    lp_histogram_merge(&sum->rest, &overflow);
    free(overflow.bins);
}

struct lp_histogram lp_histogram_sum_take(struct lp_histogram_sum *sum)
{
    struct lp_histogram whole = sum->rest;
    whole.bin_count = 0;
    size_t used = 0;
    for (uint32_t page = 0; sum->pages && page < PAGE_COUNT; page++)
        for (uint32_t i = 0; sum->pages[page] && i < PAGE_SLOTS; i++)
            used += sum->pages[page][i] > 0;
    /* Each slot is written, and kept if it has samples, so one more may be. */
    whole.bins = lp_resize(NULL, used + 1, sizeof *whole.bins);
    for (uint32_t page = 0; sum->pages && page < PAGE_COUNT; page++) {
        for (uint32_t i = 0; sum->pages[page] && i < PAGE_SLOTS; i++) {
            whole.bins[whole.bin_count] =
                (struct lp_bin){page * PAGE_SLOTS + i, sum->pages[page][i]};
            whole.bin_count += sum->pages[page][i] > 0;
        }
    }
    lp_histogram_merge_bins(&whole, sum->rest.bins, sum->rest.bin_count);
    lp_histogram_sum_done(sum);
    return whole;
}

void lp_histogram_sum_done(struct lp_histogram_sum *sum)
{
    for (uint32_t page = 0; sum->pages && page < PAGE_COUNT; page++)
        free(sum->pages[page]);
    free(LP_TAKE(sum->pages));
    lp_histogram_done(&sum->rest);
}
