/* Gives a flow its shard's part of the job: slots, limits, random sequences and counters. flow.c
 * runs it. */
#include <stdlib.h>

#include "base/clock.h"
#include "engine/flow.h"

/* So many first requests show how long the target usually takes. */
enum {
    FIRST_REQUESTS = 32
};

enum stream {
    ARRIVALS,
    SIZES,
    PAUSES,
    NAMES
};

/* How many of the job's first `count` requests its schedule gives this shard; see pacer.h. */
static uint64_t scheduled_part(const struct lp_flow *flow, uint64_t count)
{
    const struct lp_job *job = flow->job;
    uint64_t loops = flow->pacer.slots;
    uint64_t batches = count / job->batch;
    uint64_t own = batches / loops * lp_job_shard_part(job, loops, flow->index) +
                   lp_job_shard_part(job, batches % loops, flow->index);
    bool has_the_rest = batches % loops % job->shard_count == flow->index;
    return own * job->batch + (has_the_rest ? count % job->batch : 0);
}

/* A total is dealt in whole units, so that shards add up to it. At a rate it follows the schedule,
 * or a shard would end early and leave the rate short. */
static uint64_t own_part(const struct lp_flow *flow, const char *key, uint64_t count, uint64_t unit)
{
    const struct lp_job *job = flow->job;
    if (count == 0)
        return UINT64_MAX;
    uint64_t units = (count + unit - 1) / unit;
    if (!lp_node_get(job->shard_info, key))
        units =
            flow->paced ? scheduled_part(flow, units) : lp_job_shard_part(job, units, flow->index);
    return units * unit;
}

static void init_slots(struct lp_flow *flow)
{
    const struct lp_job *job = flow->job;
    flow->slot_count =
        (uint32_t)lp_job_shard_part(job, job->slots / job->batch, flow->index) * job->batch;
    flow->slots_in_use =
        (uint32_t)lp_job_shard_part(job, job->first_slots / job->batch, flow->index) * job->batch;
    flow->requests = lp_alloc_array(flow->slot_count, sizeof *flow->requests);
    flow->paused = lp_alloc_array(flow->slot_count, sizeof(struct lp_request *));
    lp_request_list_init(&flow->idle);
    lp_request_list_init(&flow->queued);
    lp_request_list_init(&flow->out);
    for (uint32_t slot = 0; slot < flow->slot_count; slot++) {
        flow->requests[slot].slot = slot;
        if (slot < flow->slots_in_use)
            lp_request_list_add(&flow->idle, &flow->requests[slot]);
    }
}

void lp_flow_init(struct lp_flow *flow, const struct lp_job *job,
                  const struct lp_workload *workload, uint32_t index, uint64_t seed)
{
    *flow = (struct lp_flow){
        .job = job,
        .workload = workload,
        .index = index,
        .random = {seed},
        .supply = {UINT64_MAX, UINT64_MAX},
        .first_left = FIRST_REQUESTS,
        .fleet_index = index,
        .fleet_count = job->shard_count,
        .agent_count = 1,
        .paced = job->total_rate > 0 || job->is_timed,
        .owes = (job->total_rate > 0 && !job->rate_is_cap) || job->is_timed,
        /* Until it is started. */
        .window = {LP_NEVER, LP_NEVER, LP_NEVER},
        .pacer = {.slots = job->first_slots / job->batch,
                  .batch = job->batch,
                  .shard = index,
                  .shard_count = job->shard_count,
                  .poisson = job->arrivals == LP_ARRIVALS_POISSON,
                  .random = {lp_random_derive(seed, ARRIVALS)},
                  .next_ns = LP_NEVER},
        .sizes = {lp_random_derive(seed, SIZES)},
        .pauses = {lp_random_derive(seed, PAUSES)},
        .op_count = job->op_count,
        .debts = lp_alloc_array(job->op_count, sizeof *flow->debts),
        .counters = lp_alloc_array(job->op_count, sizeof *flow->counters),
    };
    flow->limit.requests = own_part(flow, "limit", job->limit, 1);
    flow->limit.bytes =
        own_part(flow, "limit_bytes", job->limit_bytes, LP_MAX(job->block_bytes, 1));
    init_slots(flow);
    lp_mix_init(&flow->mix, job, lp_random_derive(seed, NAMES));

    for (uint32_t op = 0; op < flow->op_count; op++) {
        lp_counters_init(&flow->counters[op], job->ops[op].name);
        flow->mixed |= op > 0 && job->ops[op].share > 0;
    }
    lp_depth_log_init(&flow->depth_log);
}

void lp_flow_done(struct lp_flow *flow)
{
    free(flow->requests);
    free(flow->paused);
    lp_mix_done(&flow->mix);
    for (uint32_t op = 0; op < flow->op_count; op++)
        lp_counters_done(&flow->counters[op]);
    free(flow->counters);
    for (uint32_t op = 0; flow->warmup_counters && op < flow->op_count; op++)
        lp_counters_done(&flow->warmup_counters[op]);
    free(flow->warmup_counters);
    free(flow->debts);
    lp_depth_log_done(&flow->depth_log);
}

void lp_flow_keep_warmup(struct lp_flow *flow)
{
    flow->warmup_counters = lp_alloc_array(flow->op_count, sizeof *flow->warmup_counters);
    for (uint32_t op = 0; op < flow->op_count; op++)
        lp_counters_init(&flow->warmup_counters[op], flow->job->ops[op].name);
}
