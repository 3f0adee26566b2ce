#include "run/own_delay.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "engine/suspension.h"

#define NOTICEABLY_LATE_NS LP_MS

/* `part` is the row, or one of its requests or phases, which keep no lateness of their own. */
static uint64_t own_tail_of(const struct lp_row *row, const struct lp_row *part)
{
    const struct lp_histogram *latency = &part->latency;
    uint64_t late_ns = lp_histogram_percentile(&row->lateness, 99);
    bool ours = latency->count > 0 && 2 * late_ns >= lp_histogram_percentile(latency, 99);
    return late_ns >= NOTICEABLY_LATE_NS && ours ? late_ns : 0;
}

uint64_t lp_row_own_tail_ns(const struct lp_row *row)
{
    return own_tail_of(row, row);
}

uint64_t lp_row_part_own_tail_ns(const struct lp_row *row)
{
    uint64_t late_ns = own_tail_of(row, row);
    for (size_t i = 0; late_ns == 0 && i < row->request_count; i++)
        late_ns = own_tail_of(row, &row->requests[i]);
    for (size_t i = 0; late_ns == 0 && i < row->phase_count; i++)
        late_ns = own_tail_of(row, &row->phases[i]);
    return late_ns;
}

/* For a shallow copy of a row or a sub-row: as if each request had been sent when it was due. */
static void undo_delay(const struct lp_step *step, struct lp_row *copy, struct lp_histogram service)
{
    copy->due -= copy->unsent;
    copy->unsent = 0;
    copy->sent_in_window = copy->due;
    copy->latency = service;
    copy->backlog = (struct lp_backlog){0};
    if (step->busy >= LP_BUSY_SATURATED && copy->ok > 0)
        copy->per_second = isnan(copy->rate) ? INFINITY : copy->rate;
}

/* Otherwise its requests waited for the target, whatever delayed those of other rows or parts. */
static bool was_delayed_by_us(const struct lp_step *step, const struct lp_row *row,
                              const struct lp_row *part)
{
    return step->busy >= LP_BUSY_SATURATED || step->throttling.throttled_periods > 0 ||
           own_tail_of(row, part) > 0 ||
           (step->suspended_s > 0 &&
            lp_seconds(lp_histogram_percentile(&part->latency, 99)) <= 2 * LP_PAUSE_MIN_S);
}

/* A new histogram of the service times. A CPU quota stops us while replies wait, which makes those
 * too long as well: by up to a period, and for no more of them than met a throttled period. */
static struct lp_histogram unthrottled_service(const struct lp_step *step, const struct lp_row *row)
{
    const struct lp_histogram *service = &row->service;
    const double share = lp_throttling_share(&step->throttling);
    struct lp_histogram shorter = {0};
    if (share == 0 || service->at_least_ns) {
        lp_histogram_merge(&shorter, service);
        return shorter;
    }
    const uint64_t period_ns = (uint64_t)(step->throttling.period_s * 1e9);
    const uint64_t unharmed_ns = lp_histogram_percentile(service, 100 * fmax(1 - share, 0.01));
    for (const struct lp_bin *bin = service->bins; bin < service->bins + service->bin_count;
         bin++) {
        const uint64_t value_ns = lp_histogram_slot_low(bin->slot);
        lp_histogram_add(
            &shorter, LP_MAX(value_ns - LP_MIN(value_ns, period_ns), LP_MIN(value_ns, unharmed_ns)),
            bin->count);
    }
    return shorter;
}

/* Counts a histogram's samples from the top down. */
struct samples_above {
    const struct lp_histogram *histogram;
    size_t bins;
    uint64_t count;
};

/* The slot must not rise between calls. */
static uint64_t count_from(struct samples_above *above, uint32_t slot)
{
    const struct lp_histogram *histogram = above->histogram;
    while (above->bins < histogram->bin_count &&
           histogram->bins[histogram->bin_count - 1 - above->bins].slot >= slot)
        above->count += histogram->bins[histogram->bin_count - ++above->bins].count;
    return above->count;
}

/* A request or a phase keeps no service times, so this is a new histogram of the least that they
 * can have been. For any time, the job's histograms tell how many requests passed it only because
 * they were sent late. At most so many of the part's did, and the rest were that slow. */
static struct lp_histogram least_service(const struct lp_row *row,
                                         const struct lp_histogram *service,
                                         const struct lp_row *part)
{
    struct samples_above of_part = {.histogram = &part->latency};
    struct samples_above of_job = {.histogram = &row->latency};
    struct samples_above served = {.histogram = service};
    LP_AUTO(lp_freep) struct lp_bin *bins = lp_alloc_array(service->bin_count, sizeof *bins);
    size_t first = service->bin_count; /* They are filled from the top. */
    uint64_t placed = 0;
    for (size_t i = service->bin_count; i-- > 0 && placed < part->latency.count;) {
        const uint32_t slot = service->bins[i].slot;
        const uint64_t others = count_from(&of_job, slot) - count_from(&of_part, slot);
        const uint64_t slow = count_from(&served, slot);
        /* What was never sent goes with the quickest. */
        const uint64_t count = i == 0 ? part->latency.count : slow - LP_MIN(slow, others);
        if (count > placed)
            bins[--first] = (struct lp_bin){slot, count - placed};
        placed = LP_MAX(placed, count);
    }
    struct lp_histogram least = {.at_least_ns = part->timed_out ? service->at_least_ns : 0};
    lp_histogram_merge_bins(&least, bins + first, service->bin_count - first);
    lp_histogram_estimate_totals(&least);
    return lp_histogram_within(&least, service);
}

static struct lp_histogram copy_of(const struct lp_histogram *histogram)
{
    struct lp_histogram copy = {0};
    lp_histogram_merge(&copy, histogram);
    return copy;
}

/* Shallow copies in a new array, each with a new `latency`. */
static struct lp_row *parts_without_delay(const struct lp_step *step, const struct lp_row *row,
                                          const struct lp_histogram *service,
                                          const struct lp_row *parts, size_t count)
{
    const bool all_delayed = was_delayed_by_us(step, row, row);
    struct lp_row *copies = lp_alloc_array(count, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        copies[i] = parts[i];
        if (all_delayed || was_delayed_by_us(step, row, &parts[i]))
            undo_delay(step, &copies[i], least_service(row, service, &parts[i]));
        else
            copies[i].latency = copy_of(&parts[i].latency);
    }
    return copies;
}

static void free_parts(struct lp_row *copies, size_t count)
{
    for (size_t i = 0; i < count; i++)
        lp_histogram_done(&copies[i].latency);
    free(copies);
}

/* With a new `latency`. No session's own delay is kept, so each is taken to have had the mean delay
 * of its steps, and one at the p99. A step that was never sent stopped one session. */
static struct lp_sessions sessions_without_delay(const struct lp_row *row,
                                                 const struct lp_histogram *service)
{
    struct lp_sessions sessions = row->sessions;
    sessions.latency = (struct lp_histogram){0};
    sessions.failed -= LP_MIN(sessions.failed, row->unsent);
    const double all_ns = (double)row->latency.sum_ns - (double)service->sum_ns;
    const double p99_ns = (double)lp_histogram_percentile(&row->latency, 99) -
                          (double)lp_histogram_percentile(service, 99);
    const double delay_ns = fmax(all_ns / (double)LP_MAX(sessions.started, 1) + p99_ns, 0);
    const struct lp_histogram *latency = &row->sessions.latency;
    for (size_t i = 0; i < latency->bin_count; i++) {
        const double value_ns = (double)lp_histogram_slot_low(latency->bins[i].slot);
        lp_histogram_add(&sessions.latency, (uint64_t)fmax(value_ns - delay_ns, 0),
                         latency->bins[i].count);
    }
    return sessions;
}

uint64_t lp_row_overflows(const struct lp_row *row)
{
    return lp_row_cause_count(row, "receive_overflow");
}

/* For a shallow copy: as if our own sockets had had room for every packet. */
static void undo_overflows(struct lp_row *copy)
{
    const uint64_t count = lp_row_overflows(copy);
    if (copy->ok > 0)
        copy->per_second *= (double)(copy->ok + count) / (double)copy->ok;
    copy->ok += count;
    copy->failed -= count;
}

/* A shallow copy, in which the parts and the latencies of the row and its sessions are new. */
static struct lp_row row_without_delay(const struct lp_step *step, const struct lp_row *row)
{
    struct lp_row copy = *row;
    LP_AUTO(lp_histogram_done) struct lp_histogram service = unthrottled_service(step, row);
    copy.requests = parts_without_delay(step, row, &service, row->requests, row->request_count);
    copy.phases = parts_without_delay(step, row, &service, row->phases, row->phase_count);
    if (was_delayed_by_us(step, row, row)) {
        undo_delay(step, &copy, copy_of(&service));
        copy.sessions = sessions_without_delay(row, &service);
    } else {
        copy.latency = copy_of(&row->latency);
        copy.sessions.latency = copy_of(&row->sessions.latency);
    }
    undo_overflows(&copy);
    return copy;
}

struct lp_step lp_undelayed_step(const struct lp_step *step)
{
    struct lp_step copy = {.window_s = step->window_s, .row_count = step->row_count};
    copy.rows = lp_alloc_array(step->row_count, sizeof *copy.rows);
    for (size_t i = 0; i < step->row_count; i++)
        copy.rows[i] = row_without_delay(step, &step->rows[i]);
    return copy;
}

void lp_undelayed_step_done(struct lp_step *copy)
{
    for (struct lp_row *row = copy->rows; row < copy->rows + copy->row_count; row++) {
        free_parts(row->requests, row->request_count);
        free_parts(row->phases, row->phase_count);
        lp_histogram_done(&row->latency);
        lp_histogram_done(&row->sessions.latency);
    }
    free(copy->rows);
    lp_free_texts(copy->broken_limits, copy->broken_count);
}
