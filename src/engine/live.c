#include "engine/live.h"

#include <math.h>
#include <stdlib.h>

/* Figures cover the time since this many readings ago. */
enum {
    SPAN = 4
};

struct reading {
    uint64_t at_ns;
    uint64_t ended, errors;
    struct lp_histogram latency;
};

struct lp_live {
    const struct lp_shard_group_config *task;
    const struct lp_shard *shards;
    size_t shard_count;
    struct reading (*past)[SPAN]; /* For each job. */
    size_t turn;
    struct lp_progress_job *jobs;
};

struct lp_live *lp_live_new(const struct lp_shard_group_config *task, const struct lp_shard *shards,
                            size_t shard_count)
{
    struct lp_live *live = lp_alloc(sizeof *live);
    *live = (struct lp_live){
        .task = task,
        .shards = shards,
        .shard_count = shard_count,
        .past = lp_alloc_array(task->job_count, sizeof *live->past),
        .jobs = lp_alloc_array(task->job_count, sizeof *live->jobs),
    };
    return live;
}

void lp_live_freep(struct lp_live **live)
{
    for (size_t job = 0; job < (*live)->task->job_count; job++)
        for (size_t i = 0; i < SPAN; i++)
            lp_histogram_done(&(*live)->past[job][i].latency);
    free((*live)->past);
    free((*live)->jobs);
    free(*live);
}

static void add_tally(struct reading *reading, const struct lp_counters *tally)
{
    reading->ended += LP_OBSERVE(tally->ended_in_window);
    reading->errors +=
        LP_OBSERVE(tally->failed) + LP_OBSERVE(tally->timed_out) + LP_OBSERVE(tally->unsent);
    lp_recorder_snapshot(&tally->latency, &reading->latency);
}

static void read_job(struct lp_live *live, size_t index, const struct lp_window *window,
                     uint64_t now_ns)
{
    const struct lp_job *job = live->task->jobs[index].job;
    struct reading now = {.at_ns = LP_MIN(now_ns, window->stop_ns)};
    for (const struct lp_shard *shard = live->shards; shard < live->shards + live->shard_count;
         shard++)
        for (size_t i = 0; i < shard->flow_count; i++)
            for (uint32_t op = 0; shard->flows[i].job == job && op < shard->flows[i].op_count; op++)
                add_tally(&now, &shard->flows[i].counters[op]);

    struct reading *then = &live->past[index][live->turn % SPAN];
    LP_AUTO(lp_histogram_done) struct lp_histogram recent = {0};
    lp_histogram_merge(&recent, &now.latency);
    lp_histogram_subtract(&recent, &then->latency);
    double span_ns = (double)(now.at_ns - LP_MAX(then->at_ns, window->start_ns));
    live->jobs[index] = (struct lp_progress_job){
        .name = job->name,
        .per_second = span_ns > 0 ? (double)(now.ended - then->ended) * 1e9 / span_ns : NAN,
        .p99_ns = recent.count ? (double)lp_histogram_percentile(&recent, 99) : NAN,
        .at_least = lp_histogram_is_at_least(&recent, 99),
        .errors = now.errors,
    };
    lp_histogram_done(&then->latency);
    *then = now;
}

void lp_live_read(struct lp_live *live, const struct lp_window *window, uint64_t now_ns,
                  struct lp_progress_event *event)
{
    if (now_ns <= window->start_ns) {
        event->phase = LP_PHASE_WARMUP;
        event->left_ns = window->start_ns - now_ns;
        return;
    }
    event->phase = now_ns < window->stop_ns ? LP_PHASE_MEASURE : LP_PHASE_DRAIN;
    event->left_ns = window->stop_ns - LP_MIN(now_ns, window->stop_ns);
    for (size_t i = 0; i < live->task->job_count; i++)
        read_job(live, i, window, now_ns);
    live->turn++;
    event->jobs = live->jobs;
    event->job_count = live->task->job_count;
}
