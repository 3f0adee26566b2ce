#include "engine/collect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Flows keep the monotonic clock, which means nothing on another machine. */
static struct lp_span span_of(const struct lp_flow *flow, uint64_t epoch_ns)
{
    uint64_t start_ns = epoch_ns + flow->window.start_ns;
    return (struct lp_span){start_ns, start_ns + lp_flow_active_ns(flow)};
}

static void collect_flow(const struct lp_flow *flow, uint32_t shard, uint64_t epoch_ns,
                         struct lp_row *rows)
{
    double active_s = lp_seconds(lp_flow_active_ns(flow));
    for (uint32_t op = 0; op < flow->op_count; op++) {
        struct lp_row *row = &rows[op];
        struct lp_source *source =
            lp_counters_collect(&flow->counters[op], lp_flow_has_service(flow), shard, row);
        source->detail.active_s = active_s;
        lp_depth_log_collect(&flow->depth_log, &source->detail);
        row->parallelism += flow->slots_in_use;
        row->active_s = fmax(row->active_s, active_s);
        if (active_s > 0)
            lp_spans_add(&row->ran, span_of(flow, epoch_ns));
        if (flow->workload->collect && flow->state)
            flow->workload->collect(flow, row);
    }
}

static void find_rate(const struct lp_job *job, struct lp_row *row)
{
    uint64_t ended = 0;
    for (size_t i = 0; i < row->source_count; i++)
        ended += row->sources[i].detail.ended;
    if (row->active_s > 0)
        row->per_second = (double)ended / row->active_s;
    else
        row->per_second = job->slots == 0 ? 0 : NAN;
}

static void warn_of_flow(const struct lp_flow *flow, struct lp_warnings *warnings)
{
    const struct lp_job *job = flow->job;
    if (flow->outgrown)
        lp_warnings_add(warnings, "generator_limit",
                        "%s: the answers slowed, and requests waited while longpole raised its "
                        "parallelism; that wait is in the latency, so set parallelism higher",
                        job->name);
    /* Some jobs, such as unlink, are meant to run out inside the window. */
    if (flow->out_of_supply && lp_flow_active_ns(flow) == 0)
        lp_warnings_add(warnings, "ended_early", "%s used up its %s during the warm-up", job->name,
                        job->supply_key);
    else if (flow->out_of_supply && !job->drains_supply)
        lp_warnings_add(warnings, "ended_early", "%s reached its %s before the window's end",
                        job->name, job->supply_key);
}

/* Gives the time for which the job ran. */
static double collect_job(const struct lp_job *job, const struct lp_shard *shards,
                          size_t shard_count, struct lp_step *step, struct lp_warnings *warnings)
{
    for (uint32_t op = 0; op < job->op_count; op++)
        *LP_APPEND(step->rows, step->row_count) =
            (struct lp_row){.name = lp_strdup(job->name),
                            .op = lp_strdup(job->ops[op].name),
                            .rate = lp_job_op_rate(job, op)};
    struct lp_row *rows = &step->rows[step->row_count - job->op_count];

    uint64_t epoch_ns = lp_clock_ns(CLOCK_REALTIME) - lp_now_ns();
    for (const struct lp_shard *shard = shards; shard < shards + shard_count; shard++) {
        for (size_t i = 0; i < shard->flow_count; i++) {
            if (shard->flows[i].job == job) {
                collect_flow(&shard->flows[i], shard->id, epoch_ns, rows);
                warn_of_flow(&shard->flows[i], warnings);
            }
        }
    }
    for (uint32_t op = 0; op < job->op_count; op++)
        find_rate(job, &rows[op]);
    return rows[0].active_s;
}

static bool spins(const struct lp_shard *shard)
{
    for (size_t i = 0; i < shard->flow_count; i++)
        if (shard->flows[i].job->resource == LP_RESOURCE_CPU ||
            shard->flows[i].job->sleep_type == LP_SLEEP_BUSYLOOP)
            return true;
    return false;
}

static void collect_shard(const struct lp_shard *shard, struct lp_machine_use before,
                          struct lp_machine_use after, struct lp_step *step,
                          struct lp_warnings *warnings)
{
    if (!shard->path.ops)
        return;
    if (!step->backend || shard->path.ops == &lp_io_epoll) {
        free(step->backend);
        step->backend = lp_strdup(shard->path.ops->name);
    }
    step->registered_buffers |= shard->path.registered_buffers;
    if (shard->path.fallback[0])
        lp_warnings_add(warnings, "fallback", "%s", shard->path.fallback);

    const struct lp_cpu_use *start = &shard->use_at_start;
    const struct lp_cpu_use *stop = &shard->use_at_stop;
    if (start->at_ns == 0 || stop->at_ns <= start->at_ns) {
        step->cpu_s = NAN;
        return;
    }
    uint64_t running_ns = stop->running_ns - start->running_ns;
    double wanted_ns = (double)(running_ns + stop->waiting_ns - start->waiting_ns +
                                lp_cpus_stolen_ns(running_ns, before, after));
    step->cpu_s += lp_seconds(running_ns);
    /* A shard that was told to spin is busy by design, which says nothing of its limit. */
    if (!spins(shard))
        step->busy = fmax(step->busy, fmin(wanted_ns / (double)(stop->at_ns - start->at_ns), 1));
}

void lp_collect_step(const struct lp_shard_group_config *group, const struct lp_shard *shards,
                     size_t shard_count, struct lp_machine_use before, struct lp_step *step,
                     struct lp_warnings *warnings)
{
    const struct lp_machine_use after = lp_cpus_machine_use();
    for (size_t i = 0; i < shard_count; i++)
        collect_shard(&shards[i], before, after, step, warnings);
    double window_s = 0;
    for (size_t i = 0; i < group->job_count; i++)
        window_s =
            fmax(window_s, collect_job(group->jobs[i].job, shards, shard_count, step, warnings));
    step->window_s += window_s;
}

int lp_collect_error(const struct lp_shard *shard, struct lp_error *err)
{
    if (shard->rc < 0)
        return lp_error_set(err, shard->rc, "shard %u: %s", shard->id, shard->error.text);
    for (const struct lp_flow *flow = shard->flows; flow < shard->flows + shard->flow_count;
         flow++) {
        if (flow->fault)
            return lp_error_set(err, -EIO, "job \"%s\": %s", flow->job->name,
                                flow->fault == LP_FAILURE_SHORT
                                    ? "the disk moved fewer bytes than asked; is it full?"
                                    : strerror(flow->fault));
        if (shard->stuck && flow->out.count > 0 && !flow->workload->cancel)
            return lp_error_set(
                err, -ETIMEDOUT, "job \"%s\": the disk never answered %u request%s of shard %u",
                flow->job->name, flow->out.count, flow->out.count == 1 ? "" : "s", shard->id);
    }
    return shard->stuck ? lp_error_set(err, -ETIMEDOUT, "shard %u hangs", shard->id) : 0;
}
