#include "engine/intervals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "engine/interval_balance.h"

/* One row of the stage. */
struct track {
    struct lp_row_id id;
    struct lp_row published; /* The sum of its intervals so far. */
    uint64_t ended;
};

struct lp_intervals {
    const struct lp_step_config *config;
    const struct lp_shard *shards;
    size_t shard_count;
    struct track *tracks;
    size_t *row_indexes; /* One for each track. */
    size_t count;
    uint64_t taken_ns; /* How far into the window the intervals reach. */
};

static bool has_job(const struct lp_shard_group_config *group, const struct lp_job *job)
{
    for (size_t i = 0; i < group->job_count; i++)
        if (group->jobs[i].job == job)
            return true;
    return false;
}

struct lp_intervals *lp_intervals_new(const struct lp_step_config *config,
                                      const struct lp_shard_group_config *group,
                                      const struct lp_shard *shards, size_t shard_count)
{
    size_t row_count = 0;
    LP_AUTO(lp_freep) struct lp_row_id *rows = lp_plan_list_rows(config->plan, &row_count);
    struct lp_intervals *intervals = lp_alloc(sizeof *intervals);
    *intervals = (struct lp_intervals){
        .config = config,
        .shards = shards,
        .shard_count = shard_count,
        .tracks = lp_alloc_array(row_count, sizeof *intervals->tracks),
        .row_indexes = lp_alloc_array(row_count, sizeof *intervals->row_indexes),
    };
    for (size_t i = 0; config->subscribers && i < row_count; i++) {
        if (has_job(group, rows[i].job)) {
            intervals->tracks[intervals->count].id = rows[i];
            intervals->row_indexes[intervals->count++] = i;
        }
    }
    return intervals;
}

void lp_intervals_freep(struct lp_intervals **intervals)
{
    for (size_t i = 0; i < (*intervals)->count; i++)
        lp_row_done(&(*intervals)->tracks[i].published);
    free((*intervals)->tracks);
    free((*intervals)->row_indexes);
    free(*intervals);
}

/* Gives the successes that ended inside the window. */
static uint64_t observe(const struct lp_intervals *intervals, const struct track *track,
                        struct lp_row *row)
{
    uint64_t ended = 0;
    for (size_t i = 0; i < intervals->shard_count; i++) {
        for (size_t j = 0; j < intervals->shards[i].flow_count; j++) {
            const struct lp_flow *flow = &intervals->shards[i].flows[j];
            if (flow->job != track->id.job)
                continue;
            const struct lp_counters *counters = &flow->counters[track->id.op_index];
            ended += LP_OBSERVE(counters->ended_in_window);
            lp_counters_observe(counters, lp_flow_has_service(flow), row);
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

/* A counter may be read just before its sample lands; what does not fit waits for the next
 * interval. */
static void subtract_published(struct lp_row *interval, const struct lp_row *published)
{
    uint64_t at_least_ns = interval->latency.at_least_ns;
    lp_histogram_subtract(&interval->latency, &published->latency);
    lp_histogram_subtract(&interval->service, &published->service);
    interval->timed_out -= published->timed_out;
    interval->unsent -= published->unsent;
    lp_interval_balance(interval);
    interval->latency.at_least_ns = interval->timed_out + interval->unsent > 0 ? at_least_ns : 0;
    if (interval->timed_out == 0)
        interval->service.at_least_ns = 0;
    for (size_t i = 0; i < interval->cause_count; i++) {
        interval->causes[i].count -= count_of_cause(published, interval->causes[i].name);
        interval->failed += interval->causes[i].count;
    }
    interval->due = interval->latency.count + interval->failed;
    interval->sent_in_window = interval->due - interval->unsent;
    interval->bytes -= published->bytes;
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
    subtract_published(&interval, &track->published);
    uint64_t duration_ns = track->id.job->duration_ns;
    interval.active_s =
        lp_seconds(LP_MIN(until_ns, duration_ns) - LP_MIN(intervals->taken_ns, duration_ns));
    interval.per_second =
        interval.active_s > 0 ? (double)(ended - track->ended) / interval.active_s : NAN;
    lp_row_add(&track->published, &interval);
    track->ended = ended;
    return interval;
}

/* Publishes what has ended since the last reading, as the interval that holds `at_ns`. */
static void publish(struct lp_intervals *intervals, uint64_t at_ns, uint64_t until_ns)
{
    LP_AUTO(lp_step_done) struct lp_step figures = {0};
    for (size_t i = 0; i < intervals->count; i++)
        *LP_APPEND(figures.rows, figures.row_count) =
            read_interval(intervals, &intervals->tracks[i], until_ns);
    intervals->taken_ns = until_ns;
    const struct lp_interval_event event = {
        .at_ns = at_ns,
        .rows = figures.rows,
        .row_indexes = intervals->row_indexes,
        .row_count = figures.row_count,
    };
    lp_interval_publish(intervals->config->subscribers, &event);
}

uint64_t lp_intervals_tick(struct lp_intervals *intervals, const struct lp_window *window,
                           uint64_t now_ns)
{
    if (!intervals->config->subscribers)
        return LP_NEVER;
    uint64_t length_ns = intervals->config->interval_ns;
    if (now_ns <= window->start_ns)
        return window->start_ns + length_ns;
    uint64_t until_ns = now_ns - window->start_ns;
    uint64_t completed = until_ns / length_ns;
    if (completed > intervals->taken_ns / length_ns)
        publish(intervals, (completed - 1) * length_ns, until_ns);
    return window->start_ns + (completed + 1) * length_ns;
}

void lp_intervals_finish(struct lp_intervals *intervals)
{
    uint64_t ran_ns = 0;
    for (size_t i = 0; i < intervals->shard_count; i++)
        for (size_t j = 0; j < intervals->shards[i].flow_count; j++)
            ran_ns = LP_MAX(ran_ns, lp_flow_active_ns(&intervals->shards[i].flows[j]));
    publish(intervals, ran_ns ? ran_ns - 1 : 0, LP_MAX(ran_ns, intervals->taken_ns));
}
