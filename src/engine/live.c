#include "engine/live.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"

/* The figures cover about this much time, or one interval if that is longer. */
#define SPAN_NS LP_S
#define SLICES 4
#define SILENT_INTERVALS 2.5
/* Less than this part of a request, or of the span, is only what rounding has left. */
#define NEGLIGIBLE 0.05

/* One agent's successes and running time, in which older intervals count for less. */
struct rate {
    double ended, active_s;
    uint64_t seen_ns;
};

struct lp_live_row {
    struct {
        uint64_t number; /* From the opening of the window. */
        struct lp_histogram latency;
    } slices[SLICES]; /* Of the span, as a ring. */
    uint64_t newest;  /* The highest number so far. */
    /* By agent, so that the sum does not dip while only some agents have sent an interval. */
    struct rate *rates;
    uint64_t errors, seen_ns;
};

static void add_latency(struct lp_live_row *row, uint64_t at_ns, const struct lp_histogram *latency)
{
    uint64_t number = at_ns / (SPAN_NS / SLICES);
    row->newest = LP_MAX(row->newest, number);
    if (number + SLICES <= row->newest)
        return;
    if (row->slices[number % SLICES].number != number)
        lp_histogram_done(&row->slices[number % SLICES].latency);
    row->slices[number % SLICES].number = number;
    lp_histogram_merge(&row->slices[number % SLICES].latency, latency);
}

static void add_rate(const struct lp_live *live, struct rate *rate, const struct lp_row *interval)
{
    rate->seen_ns = live->clock_ns;
    if (!(interval->active_s > 0) || isnan(interval->per_second)) {
        if (live->left_ns > SPAN_NS) /* The job has ended, and others go on. */
            rate->ended = 0;
        return;
    }
    double kept = 1 - interval->active_s / lp_seconds(SPAN_NS);
    kept = kept < NEGLIGIBLE ? 0 : kept;
    rate->ended = kept * rate->ended + interval->per_second * interval->active_s;
    rate->ended = rate->ended < NEGLIGIBLE ? 0 : rate->ended;
    rate->active_s = kept * rate->active_s + interval->active_s;
}

static void receive(struct lp_interval_subscriber *subscriber,
                    const struct lp_interval_event *event)
{
    struct lp_live *live = LP_CONTAINER(subscriber, struct lp_live, subscriber);
    for (size_t i = 0; i < event->row_count; i++) {
        const struct lp_row *interval = &event->rows[i];
        struct lp_live_row *row = &live->rows[event->row_indexes[i]];
        live->stage = LP_MAX(live->stage, live->ids[event->row_indexes[i]].job->stage);
        add_latency(row, event->at_ns, &interval->latency);
        add_rate(live, &row->rates[event->agent], interval);
        row->errors += interval->due - interval->ok;
        row->seen_ns = live->clock_ns;
    }
}

static void set_p99(struct lp_progress_job *job, const struct lp_histogram *latency)
{
    job->p99_ns = latency->count
                      ? (double)LP_MIN(lp_histogram_percentile(latency, 99), latency->max_ns)
                      : NAN;
    job->at_least = lp_histogram_is_at_least(latency, 99);
}

static struct lp_progress_job read_row(const struct lp_live *live, size_t index)
{
    const struct lp_row_id *id = &live->ids[index];
    const struct lp_live_row *row = &live->rows[index];
    struct lp_progress_job job = {id->job->name, id->job->op_count > 1 ? id->op : NULL,
                                  .per_second = NAN, .errors = row->errors};
    for (const struct rate *rate = row->rates; rate < row->rates + live->agents; rate++)
        if (rate->active_s > 0 && live->clock_ns - rate->seen_ns <= live->silence_ns)
            job.per_second = fmax(job.per_second, 0) + rate->ended / rate->active_s;

    LP_AUTO(lp_histogram_done) struct lp_histogram latency = {0};
    for (size_t i = 0; i < SLICES && live->clock_ns - row->seen_ns <= live->silence_ns; i++)
        if (row->slices[i].number + SLICES > row->newest)
            lp_histogram_merge(&latency, &row->slices[i].latency);
    set_p99(&job, &latency);
    return job;
}

static void show(struct lp_progress *progress, const struct lp_progress_event *event)
{
    struct lp_live *live = LP_CONTAINER(progress, struct lp_live, progress);
    live->clock_ns += live->left_ns - LP_MIN(event->left_ns, live->left_ns);
    live->left_ns = event->left_ns;
    struct lp_progress_event full = *event;
    LP_AUTO(lp_freep) struct lp_progress_job *jobs = NULL;
    if (event->phase == LP_PHASE_MEASURE || event->phase == LP_PHASE_DRAIN) {
        for (size_t i = 0; i < live->row_count; i++)
            if (live->ids[i].job->stage == live->stage)
                *LP_APPEND(jobs, full.job_count) = read_row(live, i);
        full.jobs = jobs;
    }
    live->display->show(live->display, &full);
}

void lp_live_init(struct lp_live *live, const struct lp_plan *plan, uint32_t agents,
                  uint64_t interval_ns, struct lp_progress *display,
                  struct lp_interval_subscriber *next)
{
    *live = (struct lp_live){{receive, next}, {show}, display, .agents = agents};
    live->silence_ns = (uint64_t)(SILENT_INTERVALS * (double)LP_MAX(interval_ns, SPAN_NS));
    live->ids = lp_plan_list_rows(plan, &live->row_count);
    live->rows = lp_alloc_array(live->row_count, sizeof *live->rows);
    for (size_t i = 0; i < live->row_count; i++)
        live->rows[i].rates = lp_alloc_array(agents, sizeof(struct rate));
}

void lp_live_finish(const struct lp_live *live, struct lp_progress_event event,
                    const struct lp_step *step)
{
    LP_AUTO(lp_freep) struct lp_progress_job *jobs = lp_alloc_array(step->row_count, sizeof *jobs);
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *row = &step->rows[i];
        jobs[i] = (struct lp_progress_job){
            .name = row->name,
            .op = lp_step_rows_of(step, row->name) > 1 ? row->op : NULL,
            .per_second = row->per_second,
            .errors = row->due - row->ok,
        };
        set_p99(&jobs[i], &row->latency);
    }
    event.phase = LP_PHASE_DONE;
    event.jobs = jobs;
    event.job_count = step->row_count;
    live->display->show(live->display, &event);
}

void lp_live_done(struct lp_live *live)
{
    for (size_t i = 0; i < live->row_count; i++) {
        for (size_t j = 0; j < SLICES; j++)
            lp_histogram_done(&live->rows[i].slices[j].latency);
        free(live->rows[i].rates);
    }
    free(live->rows);
    free(live->ids);
}
