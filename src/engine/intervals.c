#include "engine/intervals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "engine/interval_balance.h"

/* One row of the stage. Its intervals count from the opening of its job's window. */
struct track {
    struct lp_row_id id;
    size_t row_index; /* In lp_plan_list_rows(). */
    const struct lp_job_run *run;
    uint64_t taken_ns; /* How far into that window the intervals reach. */
    uint64_t ended;
    struct lp_row published;        /* The sum of its intervals so far, without sub-rows. */
    struct lp_step published_parts; /* Its rows are those sums: the requests, then the phases. */
};

struct lp_intervals {
    const struct lp_step_config *config;
    const struct lp_shard *shards;
    size_t shard_count;
    struct track *tracks;
    size_t count;
};

struct lp_intervals *lp_intervals_new(const struct lp_step_config *config,
                                      const struct lp_shard_group_config *group,
                                      const struct lp_job_run *runs, const struct lp_shard *shards,
                                      size_t shard_count)
{
    size_t row_count = 0;
    LP_AUTO(lp_freep) struct lp_row_id *rows = lp_plan_list_rows(config->plan, &row_count);
    struct lp_intervals *intervals = lp_alloc(sizeof *intervals);
    *intervals = (struct lp_intervals){config, shards, .shard_count = shard_count};
    for (size_t i = 0; config->subscribers && i < row_count; i++)
        for (size_t job = 0; job < group->job_count; job++)
            if (group->jobs[job].job == rows[i].job)
                *LP_APPEND(intervals->tracks, intervals->count) =
                    (struct track){.id = rows[i], .row_index = i, .run = &runs[job]};
    return intervals;
}

void lp_intervals_freep(struct lp_intervals **intervals)
{
    for (size_t i = 0; i < (*intervals)->count; i++) {
        lp_row_done(&(*intervals)->tracks[i].published);
        lp_step_done(&(*intervals)->tracks[i].published_parts);
    }
    free((*intervals)->tracks);
    free(*intervals);
}

/* The track's flow on a shard; NULL if it has none there. */
static const struct lp_flow *flow_of(const struct lp_shard *shard, const struct track *track)
{
    for (size_t i = 0; i < shard->flow_count; i++)
        if (shard->runs[i] == track->run)
            return &shard->flows[i];
    return NULL;
}

/* Gives the successes that ended inside the window. */
static uint64_t observe(const struct lp_intervals *intervals, const struct track *track,
                        struct lp_row *row)
{
    uint64_t ended = 0;
    for (size_t i = 0; i < intervals->shard_count; i++) {
        const struct lp_flow *flow = flow_of(&intervals->shards[i], track);
        if (!flow)
            continue;
        const struct lp_counters *counters = &flow->counters[track->id.op_index];
        ended += LP_OBSERVE(counters->ended_in_window);
        lp_counters_observe(counters, lp_flow_has_service(flow), row);
    }
    return ended;
}

/* Gives the sum of what is left. */
static uint64_t subtract_counts(struct lp_cause *counts, size_t length,
                                const struct lp_cause *earlier, size_t earlier_length)
{
    uint64_t left = 0;
    for (size_t i = 0; i < length; i++) {
        for (size_t j = 0; j < earlier_length; j++)
            if (strcmp(counts[i].name, earlier[j].name) == 0)
                counts[i].count -= earlier[j].count;
        left += counts[i].count;
    }
    return left;
}

static void subtract_sessions(struct lp_sessions *sessions, const struct lp_sessions *earlier)
{
    lp_histogram_subtract(&sessions->latency, &earlier->latency);
    sessions->started -= earlier->started;
    sessions->completed -= earlier->completed;
    sessions->failed -= earlier->failed;
    sessions->unfinished -= earlier->unfinished;
    sessions->skipped_steps -= earlier->skipped_steps;
}

/* Turns a reading into what is new since the last, and adds that to `published`. A counter may be
 * read just before its sample lands; what does not fit waits for the next interval. False if
 * nothing is new. */
static bool take_news(struct lp_row *interval, struct lp_row *published,
                      void (*balance)(struct lp_row *interval))
{
    uint64_t at_least_ns = interval->latency.at_least_ns;
    lp_histogram_subtract(&interval->latency, &published->latency);
    lp_histogram_subtract(&interval->service, &published->service);
    interval->timed_out -= published->timed_out;
    interval->unsent -= published->unsent;
    balance(interval);
    interval->latency.at_least_ns = interval->timed_out + interval->unsent > 0 ? at_least_ns : 0;
    if (interval->timed_out == 0)
        interval->service.at_least_ns = 0;
    interval->failed = subtract_counts(interval->causes, interval->cause_count, published->causes,
                                       published->cause_count);
    uint64_t replies = subtract_counts(interval->statuses, interval->status_count,
                                       published->statuses, published->status_count);
    interval->due = interval->latency.count + interval->failed;
    interval->sent_in_window = interval->due - interval->unsent;
    interval->bytes -= published->bytes;
    interval->reply_bytes -= published->reply_bytes;
    subtract_sessions(&interval->sessions, &published->sessions);
    lp_row_add(published, interval);
    return interval->due > 0 || replies > 0 || interval->reply_bytes > 0;
}

/* Keeps the sub-rows that have news, and gives their number. */
static size_t take_sub_row_news(struct lp_row *rows, size_t count, struct lp_step *published,
                                size_t first)
{
    while (published->row_count < first + count)
        (void)LP_APPEND(published->rows, published->row_count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct lp_row row = LP_MOVE(rows[i]);
        if (take_news(&row, &published->rows[first + i], lp_interval_balance_sub_row))
            rows[kept++] = row;
        else
            lp_row_done(&row);
    }
    return kept;
}

/* How far into its window the job ran, if it has reached a limit on every shard; or LP_NEVER. */
static uint64_t early_end_ns(const struct lp_intervals *intervals, const struct track *track)
{
    uint64_t end_ns = 0;
    for (size_t i = 0; i < intervals->shard_count; i++) {
        const struct lp_flow *flow = flow_of(&intervals->shards[i], track);
        if (flow && !LP_OBSERVE(flow->exhausted))
            return LP_NEVER;
        const uint64_t flow_end_ns = flow ? LP_OBSERVE(flow->ends_ns) : 0;
        end_ns = LP_MAX(end_ns, flow_end_ns);
    }
    uint64_t start_ns =
        intervals->shards->signals->window.start_ns + atomic_load(&track->run->start_ns);
    return end_ns > 0 ? end_ns - LP_MIN(start_ns, end_ns) : LP_NEVER;
}

static struct lp_row read_interval(const struct lp_intervals *intervals, struct track *track,
                                   uint64_t until_ns)
{
    struct lp_row interval = {
        .name = lp_strdup(track->id.job->name),
        .op = lp_strdup(track->id.op),
        .rate = lp_job_op_rate(track->id.job, track->id.op_index),
    };
    uint64_t ended = observe(intervals, track, &interval);
    take_news(&interval, &track->published, lp_interval_balance);

    lp_breakdown_observe(&track->run->breakdown, track->id.op_index, &interval);
    size_t names = interval.request_count;
    interval.request_count =
        take_sub_row_news(interval.requests, names, &track->published_parts, 0);
    interval.phase_count =
        take_sub_row_news(interval.phases, interval.phase_count, &track->published_parts, names);

    uint64_t duration_ns = track->id.job->duration_ns;
    const uint64_t end_ns = early_end_ns(intervals, track);
    if (end_ns > track->taken_ns || ended == track->ended) /* Successes need a time to count in. */
        duration_ns = LP_MIN(duration_ns, end_ns);
    until_ns = LP_MAX(until_ns, track->taken_ns);
    interval.active_s =
        lp_seconds(LP_MIN(until_ns, duration_ns) - LP_MIN(track->taken_ns, duration_ns));
    interval.per_second =
        interval.active_s > 0 ? (double)(ended - track->ended) / interval.active_s : NAN;
    track->ended = ended;
    track->taken_ns = until_ns;
    return interval;
}

static uint64_t start_of(const struct track *track)
{
    return atomic_load(&track->run->start_ns);
}

/* For the jobs that start at `start_ns`: publishes what has ended since the last reading, as the
 * interval that holds `at_ns`. */
static void publish(struct lp_intervals *intervals, uint64_t start_ns, uint64_t at_ns,
                    uint64_t until_ns)
{
    LP_AUTO(lp_step_done) struct lp_step figures = {0};
    LP_AUTO(lp_freep) size_t *row_indexes = lp_alloc_array(intervals->count, sizeof *row_indexes);
    for (size_t i = 0; i < intervals->count; i++) {
        struct track *track = &intervals->tracks[i];
        if (start_of(track) != start_ns)
            continue;
        row_indexes[figures.row_count] = track->row_index;
        *LP_APPEND(figures.rows, figures.row_count) = read_interval(intervals, track, until_ns);
    }
    const struct lp_interval_event event = {
        .at_ns = at_ns,
        .rows = figures.rows,
        .row_indexes = row_indexes,
        .row_count = figures.row_count,
    };
    lp_interval_publish(intervals->config->subscribers, &event);
}

uint64_t lp_intervals_tick(struct lp_intervals *intervals, uint64_t opened_ns, uint64_t now_ns)
{
    uint64_t length_ns = intervals->config->interval_ns;
    uint64_t next_ns = LP_NEVER;
    for (size_t i = 0; i < intervals->count; i++) {
        const struct track *track = &intervals->tracks[i];
        if (start_of(track) == LP_NEVER)
            continue;
        uint64_t start_ns = opened_ns + start_of(track);
        uint64_t until_ns = LP_MAX(now_ns, start_ns) - start_ns;
        uint64_t completed = until_ns / length_ns;
        if (completed > track->taken_ns / length_ns)
            publish(intervals, start_of(track), (completed - 1) * length_ns, until_ns);
        next_ns = LP_MIN(next_ns, start_ns + (completed + 1) * length_ns);
    }
    return next_ns;
}

/* For how long the jobs ran that start at `start_ns`. */
static uint64_t longest_run_ns(const struct lp_intervals *intervals, uint64_t start_ns)
{
    uint64_t ran_ns = 0;
    for (const struct lp_shard *shard = intervals->shards;
         shard < intervals->shards + intervals->shard_count; shard++)
        for (size_t i = 0; i < shard->flow_count; i++)
            if (atomic_load(&shard->runs[i]->start_ns) == start_ns)
                ran_ns = LP_MAX(ran_ns, lp_flow_active_ns(&shard->flows[i]));
    return ran_ns;
}

void lp_intervals_finish(struct lp_intervals *intervals)
{
    for (size_t i = 0; i < intervals->count; i++) {
        uint64_t start_ns = start_of(&intervals->tracks[i]);
        size_t first = 0;
        while (start_of(&intervals->tracks[first]) != start_ns)
            first++;
        if (first < i || start_ns == LP_NEVER)
            continue;
        uint64_t ran_ns = longest_run_ns(intervals, start_ns);
        publish(intervals, start_ns, ran_ns ? ran_ns - 1 : 0, ran_ns);
    }
}
