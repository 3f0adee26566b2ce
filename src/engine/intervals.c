#include "engine/intervals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "engine/collect.h"
#include "engine/interval_balance.h"

/* One row of the step. */
struct track {
    const struct lp_job *job;
    uint32_t op;
    struct lp_row given; /* All laps so far. */
    uint64_t ended;
    struct lp_timeline timeline;
};

struct lp_intervals {
    const struct lp_step_config *order;
    const struct lp_shard *shards;
    size_t shard_count;
    struct track *tracks;
    size_t count;
    uint64_t length_ns;
    uint64_t taken_ns; /* How far into the window the laps reach. */
};

struct lp_intervals *lp_intervals_new(const struct lp_step_config *order,
                                      const struct lp_shard_group_config *task,
                                      const struct lp_shard *shards, size_t shard_count)
{
    struct lp_intervals *laps = lp_alloc(sizeof *laps);
    *laps = (struct lp_intervals){
        .order = order,
        .shards = shards,
        .shard_count = shard_count,
        .length_ns = order->hooks ? order->hooks->interval_ns
                                  : lp_timeline_length_ns(order->plan->duration_ns),
    };
    for (size_t i = 0; i < task->job_count; i++) {
        const struct lp_job *job = task->jobs[i].job;
        const char *ops[LP_FLOW_OPS];
        uint32_t op_count = lp_flow_ops(job, lp_workloads[lp_workload_index(job)], ops);
        for (uint32_t op = 0; op < op_count; op++)
            *LP_APPEND(laps->tracks, laps->count) = (struct track){
                job, op, .given = {.name = lp_strdup(job->name), .op = lp_strdup(ops[op])},
                .timeline.length_ns = laps->length_ns};
    }
    return laps;
}

void lp_intervals_freep(struct lp_intervals **laps)
{
    for (size_t i = 0; i < (*laps)->count; i++) {
        lp_row_done(&(*laps)->tracks[i].given);
        lp_timeline_done(&(*laps)->tracks[i].timeline);
    }
    free((*laps)->tracks);
    free(*laps);
}

/* Gives the successes that ended inside the window. */
static uint64_t observe(const struct lp_intervals *laps, const struct track *track,
                        struct lp_row *row)
{
    uint64_t ended = 0;
    for (size_t i = 0; i < laps->shard_count; i++) {
        for (size_t j = 0; j < laps->shards[i].flow_count; j++) {
            const struct lp_flow *flow = &laps->shards[i].flows[j];
            if (flow->job != track->job)
                continue;
            const struct lp_counters *tally = &flow->counters[track->op];
            ended += LP_OBSERVE(tally->ended_in_window);
            lp_counters_observe(tally, laps->order->hooks && lp_flow_has_service(flow), row);
        }
    }
    return ended;
}

static uint64_t count_of_cause(const struct lp_row *row, const char *name)
{
    for (size_t i = 0; i < row->cause_count; i++)
        if (strcmp(row->causes[i].name, name) == 0)
            return row->causes[i].count;
    return 0;
}

/* A counter may be read just before its sample lands; what does not fit waits for the next lap. */
static void subtract_given(struct lp_row *lap, const struct lp_row *given)
{
    uint64_t at_least_ns = lap->latency.at_least_ns;
    lp_histogram_subtract(&lap->latency, &given->latency);
    lp_histogram_subtract(&lap->service, &given->service);
    lap->timed_out -= given->timed_out;
    lap->unsent -= given->unsent;
    lp_interval_balance(lap);
    lap->latency.at_least_ns = lap->timed_out + lap->unsent > 0 ? at_least_ns : 0;
    if (lap->timed_out == 0)
        lap->service.at_least_ns = 0;
    for (size_t i = 0; i < lap->cause_count; i++) {
        lap->causes[i].count -= count_of_cause(given, lap->causes[i].name);
        lap->failed += lap->causes[i].count;
    }
    lap->due = lap->latency.count + lap->failed;
    lap->sent_in_window = lap->due - lap->unsent;
    lap->bytes -= given->bytes;
}

static struct lp_row read_lap(const struct lp_intervals *laps, struct track *track,
                              uint64_t until_ns)
{
    struct lp_row lap = {
        .name = lp_strdup(track->given.name),
        .op = lp_strdup(track->given.op),
        .rate = lp_gather_asked_rate(track->job, track->given.op),
    };
    uint64_t ended = observe(laps, track, &lap);
    subtract_given(&lap, &track->given);
    uint64_t duration_ns = track->job->duration_ns;
    lap.active_s = lp_seconds(LP_MIN(until_ns, duration_ns) - LP_MIN(laps->taken_ns, duration_ns));
    lap.per_second = lap.active_s > 0 ? (double)(ended - track->ended) / lap.active_s : NAN;
    lp_row_add_outcomes(&track->given, &lap);
    track->given.bytes += lap.bytes;
    track->ended = ended;
    return lap;
}

/* What ended since the last lap is filed under the time `at_ns`. */
static void take_interval(struct lp_intervals *laps, uint64_t at_ns, uint64_t until_ns)
{
    LP_AUTO(lp_step_done) struct lp_step lap = {0};
    for (struct track *track = laps->tracks; track < laps->tracks + laps->count; track++) {
        struct lp_row *row = LP_APPEND(lap.rows, lap.row_count);
        *row = read_lap(laps, track, until_ns);
        if (!laps->order->hooks)
            lp_timeline_add(&track->timeline, LP_MIN(at_ns, track->job->duration_ns - 1),
                            row->due - row->ok, &row->latency);
    }
    laps->taken_ns = until_ns;
    if (laps->order->hooks)
        laps->order->hooks->take_interval(laps->order->hooks, at_ns, &lap);
}

uint64_t lp_intervals_tick(struct lp_intervals *laps, const struct lp_window *window,
                           uint64_t now_ns)
{
    if (now_ns <= window->start_ns)
        return window->start_ns + laps->length_ns;
    uint64_t until_ns = now_ns - window->start_ns;
    uint64_t whole = until_ns / laps->length_ns;
    if (whole > laps->taken_ns / laps->length_ns)
        take_interval(laps, (whole - 1) * laps->length_ns, until_ns);
    return window->start_ns + (whole + 1) * laps->length_ns;
}

void lp_intervals_finish(struct lp_intervals *laps, struct lp_step *step)
{
    uint64_t ran_ns = 0;
    for (size_t i = 0; i < laps->shard_count; i++)
        for (size_t j = 0; j < laps->shards[i].flow_count; j++)
            ran_ns = LP_MAX(ran_ns, lp_flow_active_ns(&laps->shards[i].flows[j]));
    take_interval(laps, ran_ns ? ran_ns - 1 : 0, LP_MAX(ran_ns, laps->taken_ns));
    for (struct track *track = laps->tracks; track < laps->tracks + laps->count; track++)
        lp_step_find_row(step, track->given.name, track->given.op)->timeline =
            LP_MOVE(track->timeline);
}
