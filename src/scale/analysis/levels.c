#include "scale/analysis/levels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "stats/median.h"

static inline size_t bins_size(const struct lp_bins *bins, size_t bin)
{
    return bins->start[bin + 1] - bins->start[bin];
}

#define QUANTILE_SAMPLES 1024 /* Scales enough to place the edges of bins of about equal size. */
#define EDGE_SLOTS 32         /* A power of two, for the search. */
/* A bin's level is found from at most so many of its samples, spread evenly. More would make it no
 * surer than the machine's drift allows. */
#define LEVEL_SAMPLES 4096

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
    double sampled[QUANTILE_SAMPLES];
    size_t size = LP_MIN(bins->samples, QUANTILE_SAMPLES);
    struct lp_random random = {0};
    for (size_t i = 0; i < size; i++) {
        /* At random within each range, since a fixed stride could match the period of a sweep. */
        size_t from = i * bins->samples / size, to = (i + 1) * bins->samples / size;
        sampled[i] = bins->scales[from + lp_random_below(&random, to - from)];
    }
    lp_sort_values(sampled, size);

    /* The median of three samples is safe from one outlier. A scale that has most of the samples
     * takes one bin, and the others share the rest. */
    size_t wanted = LP_MIN(LP_MAX_BINS, size / 3), count = 0;
    for (size_t at = 0; at < size && count < wanted; count++) {
        edges[count] = sampled[at];
        at += LP_MAX((size - at) / (wanted - count), 1);
        while (at < size && sampled[at] == sampled[at - 1])
            at++;
    }
    return count;
}

static void assign(struct lp_bins *bins, const double *edges)
{
    size_t sizes[EDGE_SLOTS] = {0};
    const double *scales = bins->scales;
    uint8_t *bin_of = bins->bin_of;
    double least = scales[0], most = scales[0];
    for (size_t i = 0, count = bins->samples; i < count; i++) {
        const double scale = scales[i];
        size_t bin = 0;
#pragma GCC unroll 5
        for (size_t step = EDGE_SLOTS / 2; step > 0; step /= 2)
            bin += step * (edges[bin + step] <= scale);
        bin_of[i] = (uint8_t)bin;
        sizes[bin]++;
        least = LP_MIN(least, scale);
        most = LP_MAX(most, scale);
    }
    bins->min_scale = least;
    bins->max_scale = most;
    for (size_t bin = 0; bin < bins->count; bin++)
        bins->start[bin + 1] = bins->start[bin] + sizes[bin];
}

/* Drift can pass for growth if the bins were visited in few passes, or mostly in one order. */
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
    bins->one_sweep = travel < 2 * (bins->count - 1) - 1 || fabs(r) > 0.9;
}

/* Puts one value for each sample in `work`. Within a bin they keep their order. */
static void bins_fill(struct lp_bins *bins, const double *values)
{
    size_t next[LP_MAX_BINS];
    memcpy(next, bins->start, sizeof(next));
    for (size_t i = 0; i < bins->samples; i++)
        bins->work[next[bins->bin_of[i]]++] = values[i];
}

/* Lists the samples that levels are found from. */
static void pick_samples(struct lp_bins *bins)
{
    size_t next[LP_MAX_BINS], seen[LP_MAX_BINS] = {0}, due[LP_MAX_BINS] = {0};
    for (size_t bin = 0; bin < bins->count; bin++) {
        next[bin] = bins->picked_start[bin];
        bins->picked_start[bin + 1] = next[bin] + LP_MIN(bins_size(bins, bin), LEVEL_SAMPLES);
    }
    bins->picked = lp_resize(NULL, bins->picked_start[bins->count], sizeof(*bins->picked));
    struct lp_random random = {0};
    for (size_t i = 0; i < bins->samples; i++) {
        const size_t bin = bins->bin_of[i];
        if (seen[bin]++ != due[bin])
            continue;
        bins->picked[next[bin]++] = i;
        /* At random within each range, since a fixed stride could match a period in the times. */
        const size_t size = bins_size(bins, bin), wanted = LP_MIN(size, LEVEL_SAMPLES);
        const size_t turn = next[bin] - bins->picked_start[bin], from = turn * size / wanted;
        due[bin] = size == wanted
                       ? turn
                       : from + lp_random_below(&random, (turn + 1) * size / wanted - from);
    }
}

static size_t picked_size(const struct lp_bins *bins, size_t bin)
{
    return bins->picked_start[bin + 1] - bins->picked_start[bin];
}

/* Puts the values of a bin's picked samples at its place in `work`, and gives that. */
static double *fill_picked(struct lp_bins *bins, size_t bin, const double *values)
{
    double *work = bins->work + bins->start[bin];
    for (size_t i = 0; i < picked_size(bins, bin); i++)
        work[i] = values[bins->picked[bins->picked_start[bin] + i]];
    return work;
}

void lp_bins_init(struct lp_bins *bins, const double *scales, size_t samples)
{
    *bins = (struct lp_bins){
        .scales = scales,
        .samples = samples,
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

    pick_samples(bins);
    for (size_t i = 0; i < bins->count; i++)
        bins->scale[i] =
            distinct > 0 ? edges[i] : lp_median(fill_picked(bins, i, scales), picked_size(bins, i));
}

void lp_bins_done(struct lp_bins *bins)
{
    free(bins->bin_of);
    free(bins->picked);
    free(bins->work);
    *bins = (struct lp_bins){0};
}

/* In standard deviations: a sample is clipped at the first, and rejected beyond the second. A bin
 * is set aside beyond the third. */
#define CLIP 1.5
#define REJECT 5.0
#define OUTLIER_BIN 3.5
#define LEAST_OUTLIER 0.05 /* In log time: a smaller bump does no harm. */

#define OWN_SPREAD_FROM 16  /* Samples that a bin needs to go by its own spread. */
#define SHARED_FREEDOM 12.0 /* The weight, in samples, of all bins' variance in each one's. */
#define MAX_GAPS 512

static struct lp_scale_point describe(const struct lp_bins *bins, size_t bin, double *values,
                                      size_t size)
{
    double least = values[0], most = values[0];
    for (size_t i = 1; i < size; i++) {
        least = LP_MIN(least, values[i]);
        most = LP_MAX(most, values[i]);
    }
    return (struct lp_scale_point){
        .scale = bins->scale[bin],
        .samples = size,
        .median_s = lp_median(values, size),
        .min_s = least,
        .max_s = most,
        .judged_s = NAN,
        .throughput = NAN,
    };
}

void lp_bin_summary_describe(struct lp_bin_summary *summary, struct lp_bins *bins,
                             const double *seconds)
{
    bins_fill(bins, seconds);
    for (size_t bin = 0; bin < bins->count; bin++)
        summary->points[bin] =
            describe(bins, bin, bins->work + bins->start[bin], bins_size(bins, bin));
}

/* A time of zero is one below the clock's resolution, or a call that was not made. The more there
 * are, the less the logarithm should make of the gap between them and the rest. */
static double find_offset(const struct lp_bin_summary *summary, const struct lp_bins *bins,
                          const double *seconds)
{
    bool any_zero = false;
    for (size_t bin = 0; bin < bins->count; bin++)
        any_zero |= summary->points[bin].min_s == 0;
    if (!any_zero)
        return 0;

    double least = INFINITY, sum = 0, zeros = 0, count = (double)bins->samples;
    for (size_t i = 0; i < bins->samples; i++) {
        sum += seconds[i];
        zeros += seconds[i] == 0;
        least = seconds[i] > 0 ? LP_MIN(least, seconds[i]) : least;
    }
    return sum > 0 ? fmax(least, sum / count * zeros / count) : 1e-9;
}

/* Leaves in `work` the log of each time, moved along a first rough curve to its bin's own scale, so
 * that growth within a bin is not taken for scatter. */
static void fill_logs(const struct lp_bin_summary *summary, struct lp_bins *bins,
                      const double *seconds)
{
    struct lp_levels medians = {.count = bins->count};
    for (size_t bin = 0; bin < bins->count; bin++)
        medians.items[bin] = (struct lp_level){
            bins->scale[bin], log(summary->points[bin].median_s + summary->offset_s), 1};
    struct lp_curve curves[LP_GROWTH_COUNT];
    const struct lp_curve *rough = &curves[lp_curve_fit_classes(&medians, curves)];
    const enum lp_growth term = rough->shape.term;
    const double factor = lp_curve_factor(rough, false);
    const double base = exp(rough->log_first) - factor * lp_growth_term(term, rough->first_scale);

    for (size_t bin = 0; bin < bins->count; bin++) {
        const double centre = base + factor * lp_growth_term(term, bins->scale[bin]);
        double *values = fill_picked(bins, bin, seconds);
        for (size_t i = 0; i < picked_size(bins, bin); i++) {
            double scale = bins->scales[bins->picked[bins->picked_start[bin] + i]];
            double time = values[i] + summary->offset_s;
            if (scale != bins->scale[bin]) {
                double here = base + factor * lp_growth_term(term, scale);
                time *= here > 0 && centre > 0 ? centre / here : 1;
            }
            values[i] = log(time);
        }
    }
}

/* Distances between samples that follow one another in a bin. Unlike distances from the median,
 * they give a fair spread even when bins hold two or three samples. */
struct gaps {
    double items[MAX_GAPS];
    size_t count;
};

static void add_gaps(struct gaps *gaps, const double *values, size_t size, size_t wanted)
{
    size_t count = LP_MIN(size - 1, wanted);
    for (size_t i = 0; i < count; i++) {
        size_t at = i * (size - 1) / count;
        gaps->items[gaps->count++] = fabs(values[at + 1] - values[at]);
    }
}

static double spread_of(struct gaps *gaps)
{
    double sum = 0;
    for (size_t i = 0; i < gaps->count; i++)
        sum += gaps->items[i];
    /* The factors make each a normal distribution's standard deviation. A coarse clock gives
     * mostly equal times, and then only the mean sees the spread. */
    double by_median = 1.048 * lp_median(gaps->items, gaps->count);
    double by_mean = 0.886 * sum / (double)gaps->count;
    return gaps->count == 0 ? 0 : by_median > by_mean / 100 ? by_median : by_mean;
}

struct location {
    double log_s;
    double kept, inside; /* Samples not rejected, and those not clipped either. */
    double squares;      /* Of the clipped distances. */
};

/* Huber's estimate, started from the median, with gross outliers rejected. */
static struct location locate(double *values, size_t size, double spread)
{
    double median = lp_median(values, size), clip = CLIP * spread + 1e-12;
    if (size == 2 && fabs(values[0] - median) > REJECT * spread)
        median = fmin(values[0], values[1]); /* Interference only ever adds time. */

    struct location found = {.log_s = median};
    for (int round = 0; round < 4; round++) {
        double pull = 0, squares = 0;
        size_t kept = 0, inside = 0;
        for (size_t i = 0; i < size; i++) {
            if (fabs(values[i] - median) > clip * (REJECT / CLIP))
                continue;
            double distance = values[i] - found.log_s;
            double clipped = LP_MIN(distance, clip);
            clipped = LP_MAX(clipped, -clip);
            kept++;
            inside += clipped == distance;
            pull += clipped;
            squares += clipped * clipped;
        }
        double step = kept > 0 ? pull / (double)LP_MAX(inside, (kept + 1) / 2) : 0;
        found =
            (struct location){found.log_s + step, fmax((double)kept, 1), (double)inside, squares};
        if (fabs(step) <= clip / 50)
            break;
    }
    return found;
}

static void locate_all(struct lp_bins *bins, struct location *locations)
{
    struct gaps gaps;
    gaps.count = 0;
    for (size_t bin = 0; bin < bins->count; bin++)
        add_gaps(&gaps, bins->work + bins->start[bin], picked_size(bins, bin),
                 MAX_GAPS / LP_MAX_BINS);
    double shared = spread_of(&gaps);

    for (size_t bin = 0; bin < bins->count; bin++) {
        double *values = bins->work + bins->start[bin], spread = shared;
        size_t size = picked_size(bins, bin);
        if (size >= OWN_SPREAD_FROM) {
            gaps.count = 0;
            add_gaps(&gaps, values, size, MAX_GAPS);
            spread = fmax(spread_of(&gaps), shared / 2);
        }
        locations[bin] = locate(values, size, spread);
    }
}

/* Each bin's variance is its own, drawn towards that of all by as much as it lacks samples. */
static void set_levels(struct lp_levels *levels, const struct lp_bins *bins,
                       const struct location *locations)
{
    double squares = 0, freedom = 0, kept = 0, inside = 0;
    for (size_t bin = 0; bin < bins->count; bin++) {
        if (locations[bin].kept < 2)
            continue;
        squares += locations[bin].squares;
        freedom += locations[bin].kept - 1;
        kept += locations[bin].kept;
        inside += locations[bin].inside;
    }
    /* Huber's variance: clipping hides spread, by the square of the share left unclipped. */
    double share = kept > 0 ? fmax(inside / kept, 0.5) : 1;
    *levels = (struct lp_levels){
        .count = bins->count,
        .squares = squares / (share * share),
        .freedom = freedom,
        .sequential = bins->sequential,
    };
    for (size_t bin = 0; bin < bins->count; bin++) {
        const struct location *at = &locations[bin];
        double own = squares > 0 && at->kept > 1 ? at->squares * freedom / squares : at->kept - 1;
        double relative = (own + SHARED_FREEDOM) / (at->kept - 1 + SHARED_FREEDOM);
        levels->items[bin] = (struct lp_level){bins->scale[bin], at->log_s, relative / at->kept};
    }
}

/* How far a level may stand from its neighbours by chance. */
static double outlier_limit(const struct lp_levels *levels)
{
    double bends[LP_MAX_BINS], variance = 0;
    const struct lp_level *at = levels->items;
    for (size_t i = 1; i + 1 < levels->count; i++)
        bends[i - 1] = fabs(at[i].log_s - (at[i - 1].log_s + at[i + 1].log_s) / 2);
    for (size_t i = 0; levels->freedom > 0 && i < levels->count; i++)
        variance += at[i].variance * levels->squares / levels->freedom / (double)levels->count;

    /* With few levels, an outlier is in most of the bends, so the repeats are the better guide. */
    double by_bends = 1.21 * lp_median(bends, levels->count - 2);
    double deviation = levels->count < 10 && levels->freedom >= 6 ? sqrt(variance)
                                                                  : fmax(sqrt(variance), by_bends);
    return fmax(OUTLIER_BIN * deviation, LEAST_OUTLIER);
}

/* Whether level i stands above most of the next few. */
static bool tops_what_follows(const struct lp_levels *levels, size_t i, size_t few, double limit)
{
    double next[LP_MAX_BINS];
    few = LP_MIN(few, levels->count - 1 - i);
    for (size_t j = 0; j < few; j++)
        next[j] = levels->items[i + 1 + j].log_s;
    return few > 0 && levels->items[i].log_s > lp_median(next, few) + limit;
}

/* A warm-up fades rather than ends, so where levels are plenty it is taken to last twice as long as
 * it can be seen. */
static size_t count_warm_up(const struct lp_levels *levels, double limit)
{
    size_t seen = 0, most = levels->count / 4;
    while (seen < most && tops_what_follows(levels, seen, 3, limit))
        seen++;
    return levels->count >= 10 ? LP_MIN(2 * seen, most) : seen;
}

/* Every curve is monotonic, so none explains a start that is slower than what follows, a run of
 * levels above what comes both before and after it, or a level below both its neighbours. */
static void set_aside_outliers(struct lp_bin_summary *summary)
{
    struct lp_levels *levels = &summary->levels;
    if (levels->count < 5)
        return;
    const struct lp_levels all = *levels;
    double limit = outlier_limit(&all);
    size_t warm_up = count_warm_up(&all, limit), allowed = all.count / 3;

    levels->count = 0;
    for (size_t i = 0; i < all.count; i++) {
        const struct lp_level *at = &all.items[i];
        bool outlier = i < warm_up;
        if (levels->count > 0 && i + 1 < all.count) {
            double before = levels->items[levels->count - 1].log_s;
            outlier = at->log_s > before + limit
                          ? tops_what_follows(&all, i, 1, limit) ||
                                tops_what_follows(&all, i, all.count / 3, limit)
                          : at->log_s < fmin(before, at[1].log_s) - limit;
        }
        summary->points[i].set_aside = outlier && i - levels->count < allowed;
        if (!summary->points[i].set_aside)
            levels->items[levels->count++] = *at;
    }
}

void lp_bin_summary_make(struct lp_bin_summary *summary, struct lp_bins *bins,
                         const double *seconds)
{
    for (size_t bin = 0; bin < bins->count; bin++)
        summary->points[bin] =
            describe(bins, bin, fill_picked(bins, bin, seconds), picked_size(bins, bin));
    summary->offset_s = find_offset(summary, bins, seconds);
    fill_logs(summary, bins, seconds);

    struct location locations[LP_MAX_BINS];
    locate_all(bins, locations);
    set_levels(&summary->levels, bins, locations);
    for (size_t bin = 0; bin < bins->count; bin++)
        summary->points[bin].judged_s = fmax(exp(locations[bin].log_s) - summary->offset_s, 0);
    set_aside_outliers(summary);
}

/* Shares of the run: between a bin's halves, for it to count as revisited; and between the two end
 * bins, for drift to matter. */
#define LEAST_GAP 0.25
#define LEAST_LAG 0.125

/* When each half of a bin's samples was taken, on average, as a share of the run. */
struct visit {
    double early, late;
};

static struct visit visit_of(const struct lp_bins *bins, size_t bin)
{
    const size_t *picked = bins->picked + bins->picked_start[bin];
    const size_t size = picked_size(bins, bin), half = size / 2;
    struct visit visit = {0};
    for (size_t i = 0; i < half; i++) {
        visit.early += (double)picked[i];
        visit.late += (double)picked[size - half + i];
    }
    double whole = half > 0 ? (double)half * (double)bins->samples : NAN;
    return (struct visit){visit.early / whole, visit.late / whole};
}

static bool is_revisited(struct visit visit)
{
    return visit.late - visit.early >= LEAST_GAP;
}

double lp_bins_drift(struct lp_bins *bins, const double *seconds, double offset_s)
{
    struct visit visits[LP_MAX_BINS] = {0};
    for (size_t bin = 0; bin < bins->count; bin++)
        visits[bin] = visit_of(bins, bin);
    const struct visit first = visits[0], last = visits[bins->count - 1];
    double lag = (last.early + last.late - first.early - first.late) / 2;
    if (!is_revisited(first) || !is_revisited(last) || fabs(lag) < LEAST_LAG)
        return 0;

    double rates[LP_MAX_BINS];
    size_t count = 0;
    for (size_t bin = 0; bin < bins->count; bin++) {
        if (!is_revisited(visits[bin]))
            continue;
        double *values = fill_picked(bins, bin, seconds);
        size_t size = picked_size(bins, bin), half = size / 2;
        double early = lp_median(values, half), late = lp_median(values + size - half, half);
        rates[count++] =
            log((late + offset_s) / (early + offset_s)) / (visits[bin].late - visits[bin].early);
    }
    return lp_median(rates, count) * lag;
}
