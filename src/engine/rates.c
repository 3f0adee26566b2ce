#include "engine/rates.h"

#include <math.h>

#include "base/clock.h"

/* With more of the requests given up on than this, the waits only show the timeout. */
#define GIVEN_UP_MAX 0.01
/* The wait at an end of a schedule is the mean of this many, if that quarter of it has them. */
#define END_REQUESTS 100

static double wait_at_end_s(const struct lp_backlog *backlog, bool last)
{
    size_t used = (size_t)(backlog->last_due_ns >> backlog->shift) + 1;
    double count = 0;
    double sum_ns = 0;
    for (size_t i = 0; i < used && count < END_REQUESTS && (i < used / 4 || count == 0); i++) {
        const struct lp_backlog_slice *slice = &backlog->slices[last ? used - 1 - i : i];
        count += slice->count;
        sum_ns += slice->sum_ns;
    }
    return count > 0 ? sum_ns / count / 1e9 : 0;
}

/* How long after the opening of a window its answers come at their full rate, if the target is
 * steady. A stall at either end is not that. */
static double idle_s(const struct lp_job *job, const struct lp_row *row, bool is_open_loop)
{
    if (!is_open_loop)
        return lp_seconds(row->latency.min_ns);
    if ((double)(row->timed_out + row->unsent) > GIVEN_UP_MAX * (double)row->due)
        return 0;
    double wait_s = fmin(wait_at_end_s(&row->backlog, false), wait_at_end_s(&row->backlog, true));
    return wait_s * (job->is_session ? job->request_count : 1) +
           lp_seconds(lp_job_session_pause_ns(job));
}

/* All the successes over the time that the target needed for them, but no more than those that
 * `ended` in the row's time bear out. */
static double achieved(const struct lp_row *row, double ended, double offered_s, double idle_s)
{
    const struct lp_backlog *backlog = &row->backlog;
    double growth_s = fmax(lp_backlog_growth_ns(backlog), 0) / 1e9;
    /* Where the target kept up, chance alone may have made the measured wait short. */
    double busy_s = row->active_s - (growth_s > 0 ? idle_s : 2 * idle_s);
    if (busy_s > 0)
        return fmin((double)row->ok / (offered_s + growth_s), ended / busy_s);
    /* The window is too short to bear anything out, so a stall that has passed counts too. */
    double fall_s = wait_at_end_s(backlog, false) - wait_at_end_s(backlog, true);
    return (double)row->ok / (offered_s + (fall_s > idle_s / 4 ? fall_s : growth_s));
}

static void find_row_rate(const struct lp_job *job, const struct lp_offer *offer,
                          struct lp_row *row)
{
    double ended = 0;
    for (size_t i = 0; i < row->source_count; i++)
        ended += (double)row->sources[i].detail.ended;
    if (!(row->active_s > 0)) {
        row->per_second = job->slots == 0 ? 0 : NAN;
        return;
    }
    row->per_second = ended / row->active_s;
    if (offer->length_s == 0 || (offer->had_warmup && !offer->is_open_loop))
        return;
    double rate = achieved(row, ended, offer->length_s, idle_s(job, row, offer->is_open_loop));
    /* Where the rate changes, the start of the window says little of what is out at its end. */
    double in_phases = 0;
    for (size_t i = 0; i < row->phase_count && row->phases[i].active_s > 0; i++)
        in_phases += row->phases[i].per_second * row->phases[i].active_s;
    rate = fmax(rate, in_phases / row->active_s);
    double late = fmin(round(rate * row->active_s), (double)row->ok) - ended;
    if (late > 0 && row->reply_bytes > row->bytes)
        row->bytes +=
            (uint64_t)(late * (double)(row->reply_bytes - row->bytes) / ((double)row->ok - ended));
    row->per_second = fmax(row->per_second, rate);
}

static void find_request_rates(const struct lp_job *job, struct lp_row *row)
{
    double weights = 0;
    for (uint32_t i = 0; i < job->request_count; i++)
        weights += job->requests[i].weight;
    for (size_t i = 0; i < row->request_count; i++) {
        struct lp_row *request = &row->requests[i];
        request->active_s = row->active_s;
        request->per_second = row->per_second * (double)request->ok / (double)LP_MAX(row->ok, 1);
        if (job->is_timed)
            request->rate = row->rate * (double)request->due / (double)LP_MAX(row->due, 1);
        else if (job->is_session)
            request->rate = row->rate / job->request_count;
        else if (i < job->request_count)
            request->rate = row->rate * job->requests[i].weight / weights;
    }
}

/* The steps that sessions take after the window are in the last phase, but not in its time. */
static double share_in_window(const struct lp_row *phase)
{
    double count = 0;
    for (size_t i = 0; i < LP_BACKLOG_SLICES; i++)
        count += phase->backlog.slices[i].count;
    return count / (double)LP_MAX(phase->due, 1);
}

static void find_phase_rates(const struct lp_breakdown *breakdown, uint32_t op,
                             const struct lp_offer *offer, struct lp_row *row)
{
    const struct lp_job *job = breakdown->job;
    for (uint32_t i = 0; i < job->phase_count; i++) {
        const struct lp_job_phase *asked = &job->phases[i];
        struct lp_row *phase = &row->phases[i];
        double mean_rate =
            job->phases[job->phase_count - 1].due_by_end / lp_seconds(job->duration_ns);
        phase->rate = row->rate * (asked->from + asked->to) / 2 / mean_rate;
        double left_s = fmin(offer->length_s, row->active_s) - lp_seconds(asked->start_ns);
        phase->active_s = fmax(fmin(lp_seconds(asked->duration_ns), left_s), 0);
        if (phase->active_s > 0)
            phase->per_second = achieved(phase, (double)lp_breakdown_ended(breakdown, op, i),
                                         phase->active_s, idle_s(job, phase, true)) *
                                (job->is_session ? share_in_window(phase) : 1);
    }
}

void lp_rates_find(const struct lp_breakdown *breakdown, uint32_t op, const struct lp_offer *offer,
                   struct lp_row *row)
{
    const struct lp_job *job = breakdown->job;
    if (job->is_timed && offer->length_s > 0)
        row->rate = (double)row->due / offer->length_s;
    find_phase_rates(breakdown, op, offer, row);
    find_row_rate(job, offer, row);
    find_request_rates(job, row);
}
