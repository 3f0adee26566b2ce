/* Eight periods of the schedule are compared, and a change must exceed four standard errors.
 * Waits show a backlog if they:
 *
 * - rise, and still rise at the end (a queue that grows);
 * - fall throughout, with the oldest answered long after the end (a queue that serves the newest
 *   first);
 * - from some time on all end together after the schedule (a target that has stopped answering);
 * - rise until requests time out, in a job whose `errors` limit allows that. The backlog is then
 *   the share that timed out.
 *
 * Waits that stay level, rise once and stay, or rise and fall back show none. A growth of under
 * 100 ms breaks no limit; for a limit below 10%, the floor is that share of a second, down to 10
 * ms. */
#include "load/backlog.h"

#include <math.h>

#include "base/memory.h"

/* The slices are judged in this many periods of equal length, or in fewer if some are empty. */
#define PERIODS 8
#define FEWEST_PERIODS 3
/* Standard errors by which a change in the wait must exceed chance. */
#define BEYOND_CHANCE 4
/* Of its mean slope, how much a rising wait must keep at the end to be still growing. */
#define STILL_GROWING 0.25

static void add_slice(struct lp_backlog_slice *sum, const struct lp_backlog_slice *part)
{
    sum->count += part->count;
    sum->sum_ns += part->sum_ns;
    sum->squares += part->squares;
}

void lp_backlog_widen(struct lp_backlog *backlog, uint64_t due_ns)
{
    for (; due_ns >> backlog->shift >= LP_BACKLOG_SLICES; backlog->shift++) {
        for (size_t i = 1; i < LP_BACKLOG_SLICES; i++) {
            const struct lp_backlog_slice slice = LP_MOVE(backlog->slices[i]);
            add_slice(&backlog->slices[i / 2], &slice);
        }
    }
}

void lp_backlog_merge(struct lp_backlog *sum, const struct lp_backlog *part)
{
    sum->last_due_ns = LP_MAX(sum->last_due_ns, part->last_due_ns);
    sum->last_end_ns = LP_MAX(sum->last_end_ns, part->last_end_ns);
    lp_backlog_widen(sum, sum->last_due_ns);
    for (uint64_t i = 0; i < LP_BACKLOG_SLICES; i++)
        add_slice(&sum->slices[i >> (sum->shift - part->shift)], &part->slices[i]);
}

static size_t slices_used(const struct lp_backlog *backlog)
{
    return backlog->last_end_ns ? (size_t)(backlog->last_due_ns >> backlog->shift) + 1 : 0;
}

struct period {
    double at_ns, wait_ns; /* Means over its requests. */
    double count;
    double scatter; /* The sum of the waits' squared distances from their mean. */
};

/* Of the slices from `first` up to `end`. */
static struct period period_of(const struct lp_backlog *backlog, size_t first, size_t end)
{
    const double length_ns = ldexp(1, (int)backlog->shift);
    struct lp_backlog_slice sum = {0};
    double at_ns = 0;
    for (size_t i = first; i < end; i++) {
        const double end_ns = fmin((double)(i + 1) * length_ns, (double)backlog->last_due_ns);
        at_ns += backlog->slices[i].count * ((double)i * length_ns + end_ns) / 2;
        add_slice(&sum, &backlog->slices[i]);
    }
    return (struct period){at_ns / sum.count, sum.sum_ns / sum.count, sum.count,
                           fmax(sum.squares - sum.sum_ns * sum.sum_ns / sum.count, 0)};
}

static size_t find_periods(const struct lp_backlog *backlog, struct period *periods)
{
    const size_t used = slices_used(backlog);
    size_t count = 0;
    for (size_t p = 0; p < PERIODS; p++) {
        periods[count] = period_of(backlog, p * used / PERIODS, (p + 1) * used / PERIODS);
        count += periods[count].count > 0;
    }
    return count;
}

static double slope(const struct period *from, const struct period *to)
{
    return (to->wait_ns - from->wait_ns) / (to->at_ns - from->at_ns);
}

/* Of one wait about the trend: from the scatter inside the periods, and from how far each period
 * lies off the line between its neighbours, which is all there is when requests are few. */
static double variance_of(const struct period *periods, size_t count)
{
    double scatter = 0, freedom = 0;
    for (size_t i = 0; i < count; i++) {
        scatter += periods[i].scatter;
        freedom += periods[i].count - 1;
        if (i == 0 || i == count - 1)
            continue;
        const struct period *before = &periods[i - 1];
        const double off_ns = periods[i].wait_ns - before->wait_ns -
                              slope(before, &periods[i + 1]) * (periods[i].at_ns - before->at_ns);
        scatter += off_ns * off_ns / 1.5;
        freedom++;
    }
    /* A variance from few samples may well be too low. */
    return scatter / freedom * (1 + 12 / freedom);
}

static bool differ(const struct period *a, const struct period *b, double variance)
{
    return fabs(a->wait_ns - b->wait_ns) >
           BEYOND_CHANCE * sqrt(variance * (1 / a->count + 1 / b->count));
}

/* Between the halves of the last period; NAN if one is empty. */
static double final_slope(const struct lp_backlog *backlog)
{
    const size_t used = slices_used(backlog);
    const size_t first = (PERIODS - 1) * used / PERIODS;
    const struct period early = period_of(backlog, first, (first + used) / 2);
    const struct period late = period_of(backlog, (first + used) / 2, used);
    return slope(&early, &late);
}

/* A queue that is served in order, or by turns: the later a request, the longer its wait. A stall
 * or a step to a slower level raises the wait once; a backlog raises it period after period. One
 * period may fall back, since a stall on top of a backlog leaves a peak. */
static double rising_ns(const struct lp_backlog *backlog, const struct period *periods,
                        size_t count, double variance)
{
    const struct period *last = &periods[count - 1];
    const struct period *lowest = periods;
    for (const struct period *period = periods; period < last; period++)
        if (period->wait_ns < lowest->wait_ns)
            lowest = period;
    const double rise_ns = last->wait_ns - lowest->wait_ns;
    if (rise_ns <= 0 || !differ(lowest, last, variance))
        return 0;

    const double span_ns = (double)backlog->last_due_ns;
    const double least = STILL_GROWING * rise_ns / span_ns;
    size_t rises = 0;
    for (size_t i = 1; i < count; i++)
        rises += slope(&periods[i - 1], &periods[i]) > least;
    const bool lately = slope(last - 1, last) > least && slope(last - 2, last - 1) > least &&
                        !(final_slope(backlog) <= least);
    const bool throughout = 2 * rises > count && slope(&periods[(count - 1) / 2], last) > least &&
                            slope(last - 2, last) > least;
    if (!lately && !throughout)
        return 0;
    /* The means stand for the middles of their periods, so the ends lie half a period further. */
    return rise_ns * span_ns / (last->at_ns - periods->at_ns);
}

/* A queue that serves the newest first: the earlier a request, the longer its wait, and the oldest
 * are answered long after the schedule has ended. A target that was slow to start shows the first
 * sign but not the second. */
static double starving_ns(const struct lp_backlog *backlog, const struct period *periods,
                          size_t count, double variance)
{
    const struct period *middle = &periods[count / 2];
    const struct period *last = &periods[count - 1];
    const double span_ns = (double)backlog->last_due_ns;
    const double fall = -fmax(slope(periods, middle), slope(middle, last));
    const double drain_ns = (double)backlog->last_end_ns - span_ns - last->wait_ns;
    const bool falls = differ(periods, middle, variance) && differ(middle, last, variance);
    return falls ? fmax(fmin(fall * span_ns, drain_ns), 0) : 0;
}

/* A target that stopped answering until the schedule had ended: from some time on, each request
 * waits for the same moment, and far longer than any did before. */
static double frozen_ns(const struct lp_backlog *backlog, const struct period *periods,
                        size_t count, double variance)
{
    const double span_ns = (double)backlog->last_due_ns;
    const struct period *last = &periods[count - 1];
    const struct period *first = last;
    while (first > periods && first[-1].at_ns + first[-1].wait_ns > span_ns &&
           slope(first - 1, first) < -0.5)
        first--;
    if (first == last || !differ(first, last, variance))
        return 0;
    /* The period just before holds the start of the freeze. */
    for (const struct period *earlier = periods; earlier + 1 < first; earlier++)
        if (2 * earlier->wait_ns > first->wait_ns)
            return 0;
    return span_ns - first->at_ns + span_ns / (double)count / 2;
}

double lp_backlog_growth_ns(const struct lp_backlog *backlog)
{
    struct period periods[PERIODS];
    const size_t count = find_periods(backlog, periods);
    if (count < FEWEST_PERIODS)
        return count ? 0 : NAN;
    const double variance = variance_of(periods, count);
    return fmax(fmax(rising_ns(backlog, periods, count, variance),
                     starving_ns(backlog, periods, count, variance)),
                frozen_ns(backlog, periods, count, variance));
}

bool lp_backlog_rose(const struct lp_backlog *backlog)
{
    struct period periods[PERIODS];
    const size_t count = find_periods(backlog, periods);
    return count >= FEWEST_PERIODS && periods[count - 1].wait_ns > periods->wait_ns &&
           differ(periods, &periods[count - 1], variance_of(periods, count));
}

double lp_backlog_share(const struct lp_backlog *backlog)
{
    const double growth_ns = lp_backlog_growth_ns(backlog);
    return growth_ns > 0 ? growth_ns / (growth_ns + (double)backlog->last_due_ns) : growth_ns;
}

#define LP_JSON_STRUCT struct lp_backlog_slice
static const struct lp_json_field slice_fields[] = {
    LP_JSON_FIELD(ROUNDED, count, .required = true),
    LP_JSON_FIELD(QUANTITY, sum_ns, .required = true),
    LP_JSON_FIELD(QUANTITY, squares, .required = true),
    {0},
};
#undef LP_JSON_STRUCT

struct saved {
    double share;
    uint64_t last_due_ns, last_end_ns;
    struct lp_backlog_slice *slices;
    size_t count;
};

#define LP_JSON_STRUCT struct saved
static const struct lp_json_field saved_fields[] = {
    LP_JSON_FIELD(QUANTITY, share),
    LP_JSON_FIELD(COUNT, last_due_ns, .required = true),
    LP_JSON_FIELD(COUNT, last_end_ns, .required = true),
    LP_JSON_FIELD_ARRAY("slices", COLUMNS, slices, count, .fields = slice_fields),
    {0},
};
#undef LP_JSON_STRUCT

void lp_backlog_write(struct lp_json_writer *writer, const struct lp_backlog *backlog)
{
    struct lp_backlog copy = *backlog;
    const struct saved saved = {lp_backlog_share(backlog), copy.last_due_ns, copy.last_end_ns,
                                copy.slices, slices_used(backlog)};
    if (saved.count > 0)
        lp_json_write_struct(writer, "backlog", saved_fields, &saved);
}

void lp_backlog_read(struct lp_cursor row, struct lp_backlog *backlog)
{
    struct lp_cursor at = lp_cursor_field(row, "backlog");
    if (!lp_cursor_has(at) || !lp_cursor_is_object(at))
        return;
    struct saved saved = {0};
    lp_json_fields_read(at, saved_fields, &saved);
    backlog->last_due_ns = saved.last_due_ns;
    backlog->last_end_ns = saved.last_end_ns;
    lp_backlog_widen(backlog, saved.last_due_ns);
    if (saved.count != slices_used(backlog))
        lp_cursor_fail(at, "expected %zu slices, to reach last_due_ns", slices_used(backlog));
    for (size_t i = 0; i < LP_MIN(saved.count, LP_BACKLOG_SLICES); i++)
        backlog->slices[i] = saved.slices[i];
    lp_json_fields_free(saved_fields, &saved);
}
