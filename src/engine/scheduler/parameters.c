#include "engine/scheduler/parameters.h"

#include <math.h>

#include "engine/scheduler/calibrate.h"

/* With fewer requests out than this, a job cannot be assumed to fill a device alone. */
enum {
    DEEP = 32
};
/* A job that can claim less of its share than this is told so. */
#define SHARE_MISSED 0.9

static bool share_a_shard(const struct lp_job *a, const struct lp_job *b)
{
    for (uint32_t i = 0; i < a->shard_count; i++)
        for (uint32_t j = 0; j < b->shard_count; j++)
            if (a->shard_ids[i] == b->shard_ids[j])
                return true;
    return false;
}

static uint32_t depth_of(const struct lp_job *job)
{
    return (job->first_slots + job->shard_count - 1) / job->shard_count;
}

static bool share_a_disk(const struct lp_plan *plan,
                         const struct lp_scheduler_parameters *parameters, size_t a, size_t b)
{
    const struct lp_job *other = &plan->jobs[b];
    return other->stage == plan->jobs[a].stage && other->slots > 0 &&
           other->resource == LP_RESOURCE_DISK && parameters[a].disk == parameters[b].disk;
}

/* The jobs that use one disk at the same time as a job, itself included. */
struct contention {
    bool elsewhere; /* Another class that would have a say has no shard in common. */
    bool contested; /* Another class shares a shard. */
    bool unequal;   /* And has other shares. */
    double share;   /* The job's part, were all to want all. Groups count as if they were flat. */
    struct lp_depths depths;
};

static struct contention find_contention(const struct lp_plan *plan,
                                         const struct lp_scheduler_parameters *parameters,
                                         size_t index)
{
    const struct lp_job *job = &plan->jobs[index];
    uint32_t own_shares = plan->classes[job->class_index].shares;
    struct contention contention = {0};
    double all_shares = 0;
    for (size_t i = 0; i < plan->job_count; i++) {
        const struct lp_job *other = &plan->jobs[i];
        if (!share_a_disk(plan, parameters, index, i))
            continue;
        uint32_t shares = plan->classes[other->class_index].shares;
        bool is_rival = other->class_index != job->class_index;
        if (!share_a_shard(job, other)) {
            contention.elsewhere |=
                is_rival && (shares != own_shares || plan->device.read_iops > 0);
            continue;
        }
        contention.contested |= is_rival;
        contention.unequal |= shares != own_shares;
        all_shares += shares;
        contention.depths.largest = LP_MAX(contention.depths.largest, depth_of(other));
        contention.depths.total += depth_of(other);
    }
    contention.share = own_shares / all_shares;
    return contention;
}

static int find_disk_parameters(const struct lp_step_config *config, size_t index,
                                struct lp_scheduler_parameters *all, struct lp_calibration *found,
                                struct lp_error *err)
{
    const struct lp_plan *plan = config->plan;
    const struct lp_job *job = &plan->jobs[index];
    struct lp_scheduler_parameters *parameters = &all[index];
    const struct contention contention = find_contention(plan, all, index);
    bool has_properties = plan->device.read_iops > 0;
    bool divides = contention.contested && (plan->has_shares || has_properties);
    if (contention.elsewhere && !contention.contested)
        lp_warnings_add(
            config->warnings, "shares",
            "%s: shares act among the jobs of one shard, and it has no rival on its own",
            job->name);

    parameters->simulated = has_properties && lp_workload_of(job)->device(plan, job).is_null;
    parameters->metered = has_properties;
    parameters->queued =
        divides || parameters->simulated || plan->classes[job->class_index].bandwidth > 0;
    if (!divides || parameters->simulated)
        return 0;
    if (has_properties) {
        /* Should the properties promise too much, the queue still forms here, not in the device. */
        parameters->load = contention.depths.largest >= DEEP ? 1.0 / contention.depths.largest : 0;
        return 0;
    }

    int rc = lp_calibrate(config, job, contention.depths, found, err);
    if (rc < 0)
        return rc;
    parameters->cost_s = found->cost_s;
    parameters->load = 1.0 / found->depth;
    if (contention.unequal && found->depth >= contention.depths.total)
        lp_warnings_add(config->warnings, "shares",
                        "%s: the device has room for all its rivals' requests at once, so shares "
                        "have little to divide; raise parallelism",
                        job->name);
    return 0;
}

/* Rounded down: the queue fills any fraction of a slot, and would give it to a rival. */
static double load_at(double depth, const struct lp_calibration *found)
{
    return 1 / fmax(floor(depth + 1e-9), found->least_depth);
}

/* A job that always wants more, but has too few requests to fill its part of the device's depth,
 * loses the rest to its rivals. A shallower depth gives it back, as far as throughput allows. */
static void make_room_for(const struct lp_step_config *config, size_t index,
                          struct lp_scheduler_parameters *parameters,
                          const struct lp_calibration *found)
{
    const struct lp_plan *plan = config->plan;
    const struct lp_job *job = &plan->jobs[index];
    const struct contention contention = find_contention(plan, parameters, index);
    double short_by = contention.share / (depth_of(job) * parameters[index].load);
    if (job->total_rate > 0 || job->think_ns.highest > 0 || short_by <= 1 ||
        found[index].depth >= contention.depths.total)
        return;
    for (size_t i = 0; i < plan->job_count; i++)
        if (found[i].depth && share_a_disk(plan, parameters, index, i))
            parameters[i].load = load_at(1 / (parameters[i].load * short_by), &found[i]);
    if (depth_of(job) * parameters[index].load < SHARE_MISSED * contention.share)
        lp_warnings_add(config->warnings, "shares",
                        "%s: it has too few requests out to claim its whole share, and its rivals "
                        "get the rest; raise its parallelism",
                        job->name);
}

int lp_scheduler_find_parameters(const struct lp_step_config *config, uint32_t stage,
                                 struct lp_scheduler_parameters *parameters, struct lp_error *err)
{
    const struct lp_plan *plan = config->plan;
    LP_AUTO(lp_freep) struct lp_calibration *found = lp_alloc_array(plan->job_count, sizeof *found);
    for (size_t i = 0; i < plan->job_count; i++)
        if (plan->jobs[i].resource == LP_RESOURCE_DISK)
            parameters[i].disk = lp_workload_of(&plan->jobs[i])->device(plan, &plan->jobs[i]).id;

    int rc = 0;
    for (size_t i = 0; rc == 0 && i < plan->job_count; i++) {
        const struct lp_job *job = &plan->jobs[i];
        if (job->stage != stage || job->slots == 0)
            continue;
        if (job->resource == LP_RESOURCE_CPU)
            parameters[i].queued = true;
        else if (job->resource == LP_RESOURCE_DISK)
            rc = find_disk_parameters(config, i, parameters, &found[i], err);
        else if (job->shares || job->class_name)
            lp_warnings_add(config->warnings, "shares",
                            "%s: %s requests are not scheduled by shares", job->name,
                            lp_job_type_names[job->type]);
    }
    for (size_t i = 0; rc == 0 && i < plan->job_count; i++)
        if (found[i].depth)
            make_room_for(config, i, parameters, found);
    return rc;
}
