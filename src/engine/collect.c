#include "engine/collect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/rates.h"

/* Flows keep the monotonic clock, which means nothing on another machine. */
static struct lp_span span_of(const struct lp_flow *flow, uint64_t epoch_ns)
{
    uint64_t warmup_ns = lp_flow_only_warmup_ns(flow);
    uint64_t start_ns = epoch_ns + (warmup_ns ? flow->window.begin_ns : flow->window.start_ns);
    return (struct lp_span){start_ns, start_ns + warmup_ns + lp_flow_active_ns(flow)};
}

static void collect_flow(const struct lp_flow *flow, uint32_t shard, uint64_t epoch_ns,
                         struct lp_row *rows)
{
    uint64_t warmup_ns = lp_flow_only_warmup_ns(flow);
    const struct lp_counters *counters = warmup_ns ? flow->warmup_counters : flow->counters;
    double active_s = lp_seconds(warmup_ns + lp_flow_active_ns(flow));
    for (uint32_t op = 0; op < flow->op_count; op++) {
        struct lp_row *row = &rows[op];
        struct lp_source *source =
            lp_counters_collect(&counters[op], lp_flow_has_service(flow) && !warmup_ns, shard, row);
        source->detail.active_s = active_s;
        lp_depth_log_collect(&flow->depth_log, &source->detail);
        row->parallelism += flow->slots_in_use;
        row->active_s = fmax(row->active_s, active_s);
        if (active_s > 0) {
            lp_spans_add(&row->ran, span_of(flow, epoch_ns));
            row->concurrency += lp_seconds(counters[op].out_ns);
        }
        if (flow->workload->collect && flow->state)
            flow->workload->collect(flow, row);
    }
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
    if (lp_flow_only_warmup_ns(flow))
        lp_warnings_add(warnings, "ended_early",
                        "%s ended during the warm-up, so its figures are the warm-up's", job->name);
    else if (flow->out_of_supply && lp_flow_active_ns(flow) == 0)
        lp_warnings_add(warnings, "ended_early", "%s used up its %s before the window began",
                        job->name, job->supply_key);
    else if (flow->out_of_supply && !job->drains_supply)
        lp_warnings_add(warnings, "ended_early", "%s used up its %s before the window's end",
                        job->name, job->supply_key);
}

/* Times on the monotonic clock, over the flows of a stage. */
struct extent {
    uint64_t load_ends_ns;   /* When the last window closed, */
    uint64_t answers_end_ns; /* and when the last request ended. */
};

static void extend(struct extent *extent, const struct lp_flow *flow)
{
    uint64_t active_ns = lp_flow_active_ns(flow);
    if (active_ns == 0)
        return;
    extent->load_ends_ns = LP_MAX(extent->load_ends_ns, flow->window.start_ns + active_ns);
    extent->answers_end_ns = LP_MAX(extent->answers_end_ns, flow->ends_ns);
}

static void collect_job(const struct lp_job_run *run, const struct lp_shard *shards,
                        size_t shard_count, struct extent *extent, struct lp_step *step,
                        struct lp_warnings *warnings)
{
    const struct lp_job *job = run->breakdown.job;
    for (uint32_t op = 0; op < job->op_count; op++)
        *LP_APPEND(step->rows, step->row_count) =
            (struct lp_row){.name = lp_strdup(job->name),
                            .op = lp_strdup(job->ops[op].name),
                            .rate = lp_job_op_rate(job, op)};
    struct lp_row *rows = &step->rows[step->row_count - job->op_count];

    uint64_t epoch_ns = lp_clock_ns(CLOCK_REALTIME) - lp_now_ns();
    struct lp_offer offer = {0};
    for (const struct lp_shard *shard = shards; shard < shards + shard_count; shard++) {
        for (size_t i = 0; i < shard->flow_count; i++) {
            const struct lp_flow *flow = &shard->flows[i];
            if (flow->job != job)
                continue;
            collect_flow(flow, shard->id, epoch_ns, rows);
            warn_of_flow(flow, warnings);
            extend(extent, flow);
            offer.length_s = fmax(offer.length_s, lp_seconds(lp_flow_only_warmup_ns(flow) +
                                                             lp_flow_offered_ns(flow)));
            offer.is_open_loop = flow->owes;
            offer.had_warmup = flow->window.begin_ns < flow->window.start_ns && !job->is_timed;
        }
    }
    for (uint32_t op = 0; op < job->op_count; op++) {
        if (rows[op].active_s > 0) /* Until here, it was the requests' time. */
            rows[op].concurrency /= rows[op].active_s;
        lp_breakdown_collect(&run->breakdown, op, &rows[op]);
        lp_rates_find(&run->breakdown, op, &offer, &rows[op]);
    }
}

static bool spins(const struct lp_shard *shard)
{
    for (size_t i = 0; i < shard->flow_count; i++)
        if (shard->flows[i].job->resource == LP_RESOURCE_CPU ||
            shard->flows[i].job->sleep_type == LP_SLEEP_BUSYLOOP)
            return true;
    return false;
}

/* Gives the time for which it was ready to run, and had no CPU. */
static uint64_t collect_shard(const struct lp_shard *shard, struct lp_machine_use before,
                              struct lp_machine_use after, struct lp_step *step,
                              struct lp_warnings *warnings)
{
    if (!shard->path.ops)
        return 0;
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
        return 0;
    }
    uint64_t running_ns = stop->running_ns - start->running_ns;
    uint64_t starved_ns =
        lp_cpus_waited_ns(*start, *stop) + lp_cpus_stolen_ns(running_ns, before, after);
    double wanted_ns = (double)(running_ns + starved_ns);
    step->cpu_s += lp_seconds(running_ns);
    /* A shard that was told to spin is busy by design, which says nothing of its limit. */
    if (!spins(shard))
        step->busy = fmax(step->busy, fmin(wanted_ns / (double)(stop->at_ns - start->at_ns), 1));
    return starved_ns;
}

void lp_collect_step(const struct lp_shard_group_config *group, const struct lp_job_run *runs,
                     const struct lp_shard *shards, size_t shard_count,
                     struct lp_machine_use before, struct lp_step *step,
                     struct lp_warnings *warnings)
{
    const struct lp_machine_use after = lp_cpus_machine_use();
    double starved_s = 0;
    for (size_t i = 0; i < shard_count; i++)
        starved_s =
            fmax(starved_s, lp_seconds(collect_shard(&shards[i], before, after, step, warnings)));
    step->starved_s += starved_s;
    struct extent extent = {0};
    for (size_t i = 0; i < group->job_count; i++)
        collect_job(&runs[i], shards, shard_count, &extent, step, warnings);
    if (extent.load_ends_ns > 0)
        step->window_s += lp_seconds(extent.load_ends_ns - shards->signals->window.start_ns);
    if (extent.answers_end_ns > extent.load_ends_ns)
        step->drain_s += lp_seconds(extent.answers_end_ns - extent.load_ends_ns);
}

int lp_collect_error(const struct lp_shard *shard, struct lp_error *err)
{
    if (shard->rc < 0)
        return lp_error_set(err, shard->rc, "shard %u: %s", shard->id, shard->error.text);
    for (const struct lp_flow *flow = shard->flows; flow < shard->flows + shard->flow_count;
         flow++) {
        if (flow->fault_text.text[0])
            return lp_error_set(err, -EIO, "job \"%s\": %s", flow->job->name,
                                flow->fault_text.text);
        if (flow->fault)
            return lp_error_set(err, -EIO, "job \"%s\": %s", flow->job->name,
                                flow->fault == LP_FAILURE_SHORT
                                    ? "the disk moved fewer bytes than asked; is it full?"
                                    : strerror(flow->fault));
        if (shard->stuck && flow->held_by)
            return lp_error_set(err, -ETIMEDOUT, "job \"%s\": %s did not return", flow->job->name,
                                flow->held_by);
        if (shard->stuck && flow->out.count > 0 && !flow->workload->cancel)
            return lp_error_set(
                err, -ETIMEDOUT, "job \"%s\": the disk never answered %u request%s of shard %u",
                flow->job->name, flow->out.count, flow->out.count == 1 ? "" : "s", shard->id);
    }
    return shard->stuck ? lp_error_set(err, -ETIMEDOUT, "shard %u hangs", shard->id) : 0;
}
