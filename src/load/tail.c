/* Samples are pooled over repeats. The tail is the slowest 1%, with the p99's ties if most of
 * that hundredth tie, unless the median is among them and something is slower. If nobody stands
 * out there, these are tried in turn: what lies past the widest gap among the slowest tenth, and
 * the slowest 0.1%, 10% and 50%. Whoever owns the samples past such a gap is named even if
 * another owns the rest of the tail.
 *
 * An agent or host *stands out* if Fisher's exact test rules out chance at 1%, corrected for the
 * number of agents and of cuts, and either of these holds:
 *
 * - Its odds of owning a tail sample are five times its odds of owning any sample, and there it
 *   is at least 20% slower than the rest are at the same percentile.
 * - Its median is four times the typical agent's.
 *
 * A difference of up to 50 ms names nobody if the agents' own lateness can explain it, as on a
 * machine where they take turns to wait for a CPU. One longer stall of an agent can name it. An
 * agent or host is named as failing if it had no success while most of the others' requests
 * succeeded, or if its errors pass the same test and odds. */
#include "load/tail.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stats/median.h"

/* Among equal owners, chance alone names one in fewer than this share of the runs. */
#define FALSE_BLAME 0.01
/* Five times the fair odds: 83% of the tail for one of two, or 0.5% for one of a thousand. */
#define ODDS 5
/* An owner of the tail is this much slower there than the rest are at the same percentile. */
#define SLOWER 1.2
/* Many owners can be slow at once, and then none has such odds; but each has this many times the
 * typical owner's median. */
#define FAR_SLOWER 4
/* A gap of this factor sets the far end of the tail apart. */
#define WIDE_GAP 2
/* On a busy machine, agents take turns to wait for a CPU. Up to this much, a difference that their
 * own lateness can explain names nobody; a longer wait is a fault of the agent. */
#define SCHEDULING_NS 50e6
#define CUTS_MAX 5

void lp_tail_done(struct lp_tail *tail)
{
    for (size_t i = 0; i < tail->count; i++)
        lp_histogram_done(&tail->owners[i].sum);
    free(tail->owners);
    free(tail->parts);
    *tail = (struct lp_tail){0};
}

struct lp_tail_part {
    const char *name;
    const struct lp_source *source;
};

const struct lp_histogram *lp_tail_latency(struct lp_tail_owner *owner)
{
    if (owner->part_count == 1)
        return &owner->parts->source->latency;
    if (owner->sum.count == 0)
        for (size_t i = 0; i < owner->part_count; i++)
            lp_histogram_merge(&owner->sum, &owner->parts[i].source->latency);
    return &owner->sum;
}

static double median_ns(struct lp_tail_owner *owner)
{
    const double ns = (double)lp_histogram_percentile(lp_tail_latency(owner), 50);
    lp_histogram_done(&owner->sum); /* Every owner's may be asked for. */
    return ns;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct lp_tail_part *)a)->name, ((const struct lp_tail_part *)b)->name);
}

static int by_share(const void *a, const void *b)
{
    const struct lp_tail_owner *first = a;
    const struct lp_tail_owner *second = b;
    if (first->stands_out != second->stands_out)
        return first->stands_out ? -1 : 1;
    if (first->in_tail != second->in_tail)
        return first->in_tail > second->in_tail ? -1 : 1;
    return strverscmp(first->name, second->name);
}

static void gather_owners(struct lp_tail *tail, const struct lp_row *const *rows, size_t count,
                          enum lp_tail_by by)
{
    struct lp_tail_part *all = NULL;
    size_t all_count = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < rows[i]->source_count; j++) {
            const struct lp_source *source = &rows[i]->sources[j];
            const char *name = by == LP_TAIL_BY_HOST ? source->host : source->agent;
            if (name)
                *LP_APPEND(all, all_count) = (struct lp_tail_part){name, source};
        }
    }
    if (all_count > 0)
        qsort(all, all_count, sizeof *all, by_name);
    tail->parts = all;
    for (size_t i = 0; i < all_count; i++) {
        if (i == 0 || by_name(&all[i - 1], &all[i]) != 0)
            *LP_APPEND(tail->owners, tail->count) =
                (struct lp_tail_owner){.name = all[i].name, .parts = &all[i]};
        struct lp_tail_owner *owner = &tail->owners[tail->count - 1];
        const struct lp_source *source = all[i].source;
        owner->part_count++;
        owner->samples += source->latency.count;
        owner->ok += source->ok;
        owner->errors +=
            source->failed + source->latency.count - LP_MIN(source->ok, source->latency.count);
    }
}

static uint64_t count_from(const struct lp_histogram *histogram, uint32_t slot)
{
    if (slot == 0)
        return histogram->count;
    uint64_t count = 0;
    for (size_t i = histogram->bin_count; i > 0 && histogram->bins[i - 1].slot >= slot; i--)
        count += histogram->bins[i - 1].count;
    return count;
}

static uint64_t count_own_from(const struct lp_tail_owner *owner, uint32_t slot)
{
    uint64_t count = 0;
    for (size_t i = 0; i < owner->part_count; i++)
        count += count_from(&owner->parts[i].source->latency, slot);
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

/* The slot past the widest gap among the slowest tenth; 0 if none is wide. */
static uint32_t first_slot_far_out(const struct lp_histogram *all)
{
    uint32_t slot = 0;
    double widest = WIDE_GAP;
    uint64_t beyond = 0;
    for (size_t i = all->bin_count - 1; i > 0; i--) {
        beyond += all->bins[i].count;
        if (beyond > all->count / 10)
            break;
        double gap = (double)lp_histogram_slot_low(all->bins[i].slot) /
                     (double)(lp_histogram_slot_high(all->bins[i - 1].slot) + 1);
        if (gap >= widest) {
            widest = gap;
            slot = all->bins[i].slot;
        }
    }
    return slot;
}

/* With the percentile's ties, unless nothing is faster. */
static uint32_t first_slot_from(const struct lp_histogram *all, double percent)
{
    uint32_t slot = lp_histogram_slot(lp_histogram_percentile(all, percent));
    return slot == all->bins[0].slot ? slot + 1 : slot;
}

/* Of `all` things, of which `marked` are special, an owner has `own`, with `got` special ones. */
struct draw {
    double all, marked, own, got;
};

static double log_choose(double n, double k)
{
    int sign = 0;
    return lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign);
}

/* Fisher's exact test, as one of `tests`. The hypergeometric terms fall ever faster from `got` on,
 * so a geometric series bounds their sum. */
static bool is_beyond_chance(struct draw draw, double tests)
{
    const double others = draw.all - draw.marked;
    const double missed = draw.own - draw.got;
    if (draw.got * draw.all <= draw.own * draw.marked || draw.got > draw.marked || missed > others)
        return false;
    const double first = exp(log_choose(draw.marked, draw.got) + log_choose(others, missed) -
                             log_choose(draw.all, draw.own));
    const double ratio =
        (draw.marked - draw.got) * missed / ((draw.got + 1) * (others - missed + 1));
    return first < (1 - ratio) * FALSE_BLAME / tests;
}

static bool has_long_odds(struct draw draw)
{
    return draw.got * (draw.all - draw.own) >= ODDS * draw.own * (draw.marked - draw.got);
}

struct search {
    struct lp_tail *tail;
    struct lp_histogram all, lateness;
    double typical_ns; /* The lower median of the owners' medians; NAN until it is needed. */
};

static double typical_median_ns(const struct lp_tail *tail)
{
    LP_AUTO(lp_freep) double *medians = lp_alloc_array(tail->count, sizeof *medians);
    size_t count = 0;
    for (size_t i = 0; i < tail->count; i++)
        if (tail->owners[i].samples > 0)
            medians[count++] = median_ns(&tail->owners[i]);
    lp_sort_values(medians, count);
    return count ? medians[(count - 1) / 2] : NAN;
}

/* How much of a difference between the slowest `samples` and the rest may be the agents' own. */
static double noise_ns(const struct search *search, uint64_t samples)
{
    const double percent = 100 - 50 * (double)samples / (double)search->all.count;
    return fmin(3 * (double)lp_histogram_percentile(&search->lateness, percent), SCHEDULING_NS);
}

/* Compares the middle of the owner's part of the tail with the same percentile of all the rest. */
static bool is_slower(const struct search *search, struct lp_tail_owner *owner, uint64_t in_tail)
{
    LP_AUTO(lp_histogram_done) struct lp_histogram rest = {0};
    lp_histogram_merge(&rest, &search->all);
    lp_histogram_subtract(&rest, lp_tail_latency(owner));
    const double percent = 100 - 50 * (double)in_tail / (double)owner->samples;
    const double rest_ns = (double)lp_histogram_percentile(&rest, percent);
    return (double)lp_histogram_percentile(lp_tail_latency(owner), percent) >=
           fmax(SLOWER * rest_ns, rest_ns + noise_ns(search, in_tail));
}

/* Whether it owns a tail of `samples`, of which it has `in_tail`. */
static bool owns(struct search *search, struct lp_tail_owner *owner, uint64_t in_tail,
                 uint64_t samples)
{
    const struct draw draw = {(double)search->all.count, (double)samples, (double)owner->samples,
                              (double)in_tail};
    if (!is_beyond_chance(draw, CUTS_MAX * (double)search->tail->count))
        return false;
    if (isnan(search->typical_ns))
        search->typical_ns = typical_median_ns(search->tail);
    return median_ns(owner) >=
               fmax(FAR_SLOWER * search->typical_ns, noise_ns(search, owner->samples)) ||
           (has_long_odds(draw) && is_slower(search, owner, in_tail));
}

/* Takes the tail to begin at `slot`, and says whether anyone stands out in it. */
static bool cut_at(struct search *search, uint32_t slot)
{
    struct lp_tail *tail = search->tail;
    tail->from_ns = lp_histogram_slot_low(slot);
    tail->samples = count_from(&search->all, slot);
    bool any = false;
    for (struct lp_tail_owner *owner = tail->owners; owner < tail->owners + tail->count; owner++) {
        owner->in_tail = count_own_from(owner, slot);
        owner->share = (double)owner->in_tail / (double)tail->samples;
        owner->fair_share = (double)owner->samples / (double)search->all.count;
        owner->stands_out = owns(search, owner, owner->in_tail, tail->samples);
        any |= owner->stands_out;
    }
    return any;
}

/* One owner's many slow samples must not hide another's few that are far slower. */
static void find_far_owners(struct search *search, uint32_t slot)
{
    struct lp_tail *tail = search->tail;
    const uint64_t samples = count_from(&search->all, slot);
    tail->far_from_ns = lp_histogram_slot_low(slot);
    for (struct lp_tail_owner *owner = tail->owners; owner < tail->owners + tail->count; owner++) {
        const uint64_t far_out = count_own_from(owner, slot);
        if (!owner->stands_out && owns(search, owner, far_out, samples)) {
            owner->stands_out = true;
            owner->far_out = far_out;
        }
    }
}

/* The slowest hundredth comes first. Narrower cuts find a few very slow samples among many, and
 * wider ones a slow owner in a short run, whose hundredth is too small to show anything. */
static void find_slow_owners(struct search *search)
{
    const struct lp_histogram *all = &search->all;
    const uint32_t far = first_slot_far_out(all);
    const uint32_t cuts[CUTS_MAX] = {first_slot_of_tail(all), far, first_slot_from(all, 99.9),
                                     first_slot_from(all, 90), first_slot_from(all, 50)};
    for (size_t i = 0; i < CUTS_MAX; i++) {
        if (!cut_at(search, cuts[i]))
            continue;
        if (far > cuts[i])
            find_far_owners(search, far);
        return;
    }
    cut_at(search, cuts[0]);
}

bool lp_tail_errors_stand_out(uint64_t all, uint64_t all_errors, uint64_t own, uint64_t own_errors,
                              size_t owners)
{
    const struct draw draw = {(double)all, (double)all_errors, (double)own, (double)own_errors};
    return is_beyond_chance(draw, (double)owners) && has_long_odds(draw);
}

/* Results that have no count of failures for each source still show who had no success. */
static void find_failing_owners(struct lp_tail *tail, bool any_failed)
{
    double ok = 0, errors = 0;
    for (size_t i = 0; i < tail->count; i++) {
        ok += (double)tail->owners[i].ok;
        errors += (double)tail->owners[i].errors;
    }
    for (struct lp_tail_owner *owner = tail->owners; owner < tail->owners + tail->count; owner++) {
        const struct draw draw = {ok + errors, errors, (double)(owner->ok + owner->errors),
                                  (double)owner->errors};
        if (owner->ok == 0 && (owner->errors > 0 || (any_failed && errors == 0)))
            owner->fails = ok > errors - draw.got || is_beyond_chance(draw, (double)tail->count);
        else
            owner->fails = is_beyond_chance(draw, (double)tail->count) && has_long_odds(draw);
    }
}

struct lp_tail lp_tail_find(const struct lp_row *const *rows, size_t count, enum lp_tail_by by)
{
    struct lp_tail tail = {0};
    gather_owners(&tail, rows, count, by);
    struct search search = {.tail = &tail, .typical_ns = NAN};
    bool any_failed = false;
    for (size_t i = 0; i < count; i++) {
        lp_histogram_merge(&search.all, &rows[i]->latency);
        lp_histogram_merge(&search.lateness, &rows[i]->lateness);
        any_failed |= rows[i]->failed > 0;
    }
    find_failing_owners(&tail, any_failed);
    if (search.all.count > 0 && tail.count > 0) {
        find_slow_owners(&search);
        qsort(tail.owners, tail.count, sizeof *tail.owners, by_share);
    }
    lp_histogram_done(&search.all);
    lp_histogram_done(&search.lateness);
    return tail;
}
