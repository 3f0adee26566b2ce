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

uint64_t lp_row_overflows(const struct lp_row *row)
{
    return lp_row_cause_count(row, "receive_overflow");
}

/* Copies. */

/* Corrects the copy of `part`, which is the row or one of its requests or phases. */
typedef void correction(const struct lp_step *step, const struct lp_row *row,
                        const struct lp_row *part, struct lp_row *copy);

static struct lp_histogram copy_of(const struct lp_histogram *histogram)
{
    struct lp_histogram copy = {0};
    lp_histogram_merge(&copy, histogram);
    return copy;
}

/* Samples that break no limit. */
static struct lp_histogram instant(uint64_t count)
{
    struct lp_histogram histogram = {0};
    if (count > 0)
        lp_histogram_add(&histogram, 0, count);
    return histogram;
}

static void replace(struct lp_histogram *histogram, struct lp_histogram with)
{
    lp_histogram_done(histogram);
    *histogram = with;
}

/* Shallow, except for the latencies. */
static struct lp_row *copy_rows(const struct lp_step *step, const struct lp_row *row,
                                const struct lp_row *parts, size_t count, correction *correct)
{
    struct lp_row *copies = lp_alloc_array(count, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        const struct lp_row *part = &parts[i];
        struct lp_row *copy = &copies[i];
        *copy = *part;
        copy->latency = copy_of(&part->latency);
        copy->sessions.latency = copy_of(&part->sessions.latency);
        if (!row) {
            copy->requests = copy_rows(step, part, part->requests, part->request_count, correct);
            copy->phases = copy_rows(step, part, part->phases, part->phase_count, correct);
        }
        correct(step, row ? row : part, part, copy);
    }
    return copies;
}

static struct lp_step copy_step(const struct lp_step *step, correction *correct)
{
    return (struct lp_step){.window_s = step->window_s,
                            .rows = copy_rows(step, NULL, step->rows, step->row_count, correct),
                            .row_count = step->row_count};
}

static void free_rows(struct lp_row *copies, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free_rows(copies[i].requests, copies[i].request_count);
        free_rows(copies[i].phases, copies[i].phase_count);
        lp_histogram_done(&copies[i].latency);
        lp_histogram_done(&copies[i].sessions.latency);
    }
    free(copies);
}

void lp_step_copy_done(struct lp_step *copy)
{
    free_rows(copy->rows, copy->row_count);
    lp_free_texts(copy->broken_limits, copy->broken_count);
}

/* Our delay. */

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
static struct lp_histogram unthrottled(const struct lp_step *step,
                                       const struct lp_histogram *service)
{
    const double share = lp_throttling_share(&step->throttling);
    if (share == 0 || service->at_least_ns)
        return copy_of(service);
    struct lp_histogram shorter = {0};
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

static double longest_pause_s(const struct lp_step *step)
{
    return step->suspended_s > 0 ? step->suspended_s + lp_seconds(LP_SUSPENSION_SLEEP_NS) : 0;
}

/* What was held up at the end of a window or a phase was answered outside it. */
static double undelayed_rate(const struct lp_step *step, const struct lp_row *row,
                             const struct lp_row *part)
{
    const double asked = isnan(part->rate) ? INFINITY : part->rate;
    const double held_s =
        fmax(longest_pause_s(step), lp_seconds(lp_histogram_percentile(&row->lateness, 99)));
    const double active_s = lp_row_active_s(step, part);
    if (step->busy >= LP_BUSY_SATURATED || held_s >= active_s)
        return asked;
    return fmax(part->per_second, fmin(asked, part->per_second * active_s / (active_s - held_s)));
}

/* As if each request had been sent when it was due. */
static void send_on_time(const struct lp_step *step, const struct lp_row *row,
                         const struct lp_row *part, struct lp_row *copy)
{
    copy->due -= part->unsent;
    copy->unsent = 0;
    copy->sent_in_window = copy->due;
    copy->backlog = (struct lp_backlog){0};
    if (part->ok > 0)
        copy->per_second = undelayed_rate(step, row, part);
    /* A closed loop's parts keep no service times, which are their latencies. */
    if (part->service.count > 0 || part->unsent == 0)
        replace(&copy->latency,
                unthrottled(step, part->service.count > 0 ? &part->service : &part->latency));
    else /* None was sent, so the target broke nothing. */
        replace(&copy->latency, instant(part->unsent));
    copy->sessions.failed -= LP_MIN(part->sessions.failed, part->unsent);
    if (part->sessions.service.count > 0)
        replace(&copy->sessions.latency, unthrottled(step, &part->sessions.service));
}

/* As if our own sockets had had room for every packet. */
static void undo_overflows(struct lp_row *copy)
{
    const uint64_t count = lp_row_overflows(copy);
    if (copy->ok > 0)
        copy->per_second *= (double)(copy->ok + count) / (double)copy->ok;
    copy->ok += count;
    copy->failed -= count;
}

static void undo_delay(const struct lp_step *step, const struct lp_row *row,
                       const struct lp_row *part, struct lp_row *copy)
{
    if (was_delayed_by_us(step, row, row) || was_delayed_by_us(step, row, part))
        send_on_time(step, row, part, copy);
    undo_overflows(copy);
}

struct lp_step lp_step_without_delay(const struct lp_step *step)
{
    return copy_step(step, undo_delay);
}

/* A stall. It delays no request by more than its length, even one that queues at the target. But
 * what was in flight, and the burst that follows, may fail or take any time. */

/* The slowest `spoilt` samples become 0, and `failed` more are added there. */
static struct lp_histogram shortened(const struct lp_histogram *histogram, double stall_s,
                                     uint64_t spoilt, uint64_t failed)
{
    const uint64_t stall_ns = (uint64_t)(stall_s * 1e9);
    uint64_t left = histogram->count - LP_MIN(histogram->count, spoilt);
    struct lp_histogram shorter = instant(histogram->count - left + failed);
    for (const struct lp_bin *bin = histogram->bins; left > 0; bin++) {
        const uint64_t value_ns = lp_histogram_slot_low(bin->slot);
        const uint64_t count = LP_MIN(left, bin->count);
        lp_histogram_add(&shorter, value_ns - LP_MIN(value_ns, stall_ns), count);
        left -= count;
    }
    return shorter;
}

/* Gives how many it took. */
static uint64_t take(uint64_t *count, uint64_t most)
{
    const uint64_t taken = LP_MIN(*count, most);
    *count -= taken;
    return taken;
}

static void undo_stall(const struct lp_step *step, const struct lp_row *row,
                       const struct lp_row *part, struct lp_row *copy)
{
    const double stall_s = longest_pause_s(step) + step->starved_s;
    const double slots_s = lp_row_active_s(step, row) * row->parallelism / (double)row->due;
    const double share = (2 * stall_s + slots_s) / lp_row_active_s(step, part);
    /* Timeouts that it could cause would feed on each other. */
    const bool timed_out_by_it =
        row->timed_out > 0 && lp_seconds(row->service.at_least_ns) <= 2 * stall_s;
    if (!(share < 1) || timed_out_by_it || part->packets.receivers > 0) {
        copy->due = 0;
        return;
    }
    const uint64_t spoilt = (uint64_t)ceil(share * (double)part->due);
    send_on_time(step, row, part, copy);
    const uint64_t failed = take(&copy->failed, spoilt);
    copy->ok += failed + take(&copy->timed_out, spoilt);
    copy->warmup_timed_out = copy->warmup_held_ns = 0;
    copy->per_second = INFINITY;
    replace(&copy->latency, shortened(&copy->latency, stall_s, spoilt, failed));

    /* Any spoilt step spoils its session. */
    struct lp_sessions *sessions = &copy->sessions;
    const uint64_t stopped = take(&sessions->failed, 2 * spoilt);
    sessions->completed += stopped;
    replace(&sessions->latency, shortened(&sessions->latency, stall_s, spoilt, stopped));
}

struct lp_step lp_step_without_stall(const struct lp_step *step)
{
    return copy_step(step, undo_stall);
}
