#include "scale/analysis/bins.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "stats/median.h"

#define SURVEY_SIZE 1024 /* Scales enough to place the edges of bins of about equal size. */
#define EDGE_SLOTS 32    /* A power of two, for the search. */

/* Inserts into a sorted set, unless that is full. Returns whether the set holds the value. */
static bool insert_distinct(double *set, size_t *count, double value)
{
    size_t at = 0;
    while (at < *count && set[at] < value)
        at++;
    if (at < *count && set[at] == value)
        return true;
    if (*count == LP_MAX_BINS)
        return false;
    memmove(set + at + 1, set + at, (*count - at) * sizeof(*set));
    set[at] = value;
    ++*count;
    return true;
}

static size_t edges_at_each_scale(const struct lp_bins *bins, double *edges)
{
    size_t count = 0;
    for (size_t i = 0; i < bins->samples; i++)
        if ((i == 0 || bins->scales[i] != bins->scales[i - 1]) &&
            !insert_distinct(edges, &count, bins->scales[i]))
            return 0;
    return count;
}

static size_t edges_at_quantiles(const struct lp_bins *bins, double *edges)
{
    double preflight[SURVEY_SIZE];
    size_t size = LP_MIN(bins->samples, SURVEY_SIZE);
    struct lp_random random = {0};
    for (size_t i = 0; i < size; i++) {
        /* At random within each stretch, since a fixed stride could keep step with a sweep. */
        size_t from = i * bins->samples / size, to = (i + 1) * bins->samples / size;
        preflight[i] = bins->scales[from + lp_random_below(&random, to - from)];
    }
    lp_sort_values(preflight, size);

    /* Three samples to a bin can outvote a stray one. A scale that has most of the samples takes
     * one bin, and the others share the rest. */
    size_t wanted = LP_MIN(LP_MAX_BINS, size / 3), count = 0;
    for (size_t at = 0; at < size && count < wanted; count++) {
        edges[count] = preflight[at];
        at += LP_MAX((size - at) / (wanted - count), 1);
        while (at < size && preflight[at] == preflight[at - 1])
            at++;
    }
    return count;
}

static void assign(struct lp_bins *bins, const double *edges)
{
    size_t sizes[EDGE_SLOTS] = {0};
    for (size_t i = 0; i < bins->samples; i++) {
        double scale = bins->scales[i];
        size_t bin = 0;
        for (size_t step = EDGE_SLOTS / 2; step > 0; step /= 2)
            bin += step * (edges[bin + step] <= scale);
        bins->bin_of[i] = (uint8_t)bin;
        sizes[bin]++;
        bins->min_scale = LP_MIN(bins->min_scale, scale);
        bins->max_scale = LP_MAX(bins->max_scale, scale);
    }
    for (size_t bin = 0; bin < bins->count; bin++)
        bins->start[bin + 1] = bins->start[bin] + sizes[bin];
}

/* Time and scale are entangled if the bins were visited in few passes, or mostly in one order. */
static void find_order(struct lp_bins *bins)
{
    double n = (double)bins->samples, sum = 0, squares = 0, products = 0;
    size_t travel = 0;
    for (size_t i = 0; i < bins->samples; i++) {
        double bin = bins->bin_of[i];
        sum += bin;
        squares += bin * bin;
        products += bin * ((double)i - (n - 1) / 2);
        travel += i > 0 ? (size_t)abs(bins->bin_of[i] - bins->bin_of[i - 1]) : 0;
    }
    double r = products / sqrt((squares - sum * sum / n) * n * (n * n - 1) / 12);
    bins->sequential = travel <= 3 * (bins->count - 1) || fabs(r) > 0.7;
    bins->descending = bins->sequential && r < -0.5;
}

void lp_bins_init(struct lp_bins *bins, const double *scales, size_t samples)
{
    *bins = (struct lp_bins){
        .scales = scales,
        .samples = samples,
        .min_scale = scales[0],
        .max_scale = scales[0],
        .bin_of = lp_resize(NULL, samples, sizeof(*bins->bin_of)),
        .work = lp_resize(NULL, samples, sizeof(*bins->work)),
    };
    double edges[EDGE_SLOTS];
    size_t distinct = edges_at_each_scale(bins, edges);
    bins->count = distinct > 0 ? distinct : edges_at_quantiles(bins, edges);
    for (size_t i = bins->count; i < EDGE_SLOTS; i++)
        edges[i] = INFINITY;
    assign(bins, edges);
    find_order(bins);

    if (distinct == 0)
        lp_bins_deal(bins, scales);
    for (size_t i = 0; i < bins->count; i++)
        bins->scale[i] =
            distinct > 0 ? edges[i] : lp_median(bins->work + bins->start[i], lp_bins_size(bins, i));
}

void lp_bins_done(struct lp_bins *bins)
{
    free(bins->bin_of);
    free(bins->work);
    *bins = (struct lp_bins){0};
}

void lp_bins_deal(struct lp_bins *bins, const double *values)
{
    size_t next[LP_MAX_BINS];
    memcpy(next, bins->start, sizeof(next));
    for (size_t i = 0; i < bins->samples; i++)
        bins->work[next[bins->bin_of[i]]++] = values[i];
}
