#include "load/schedule.h"

#include <string.h>

#include "load/calibrate.h"
#include "load/disk/volume.h"

/* With fewer requests out than this, a job cannot be assumed to fill a device alone. */
enum {
    DEEP = 32
};

static bool share_a_shard(const struct lp_job *a, const struct lp_job *b)
{
    for (uint32_t i = 0; i < a->shard_count; i++)
        for (uint32_t j = 0; j < b->shard_count; j++)
            if (a->shard_ids[i] == b->shard_ids[j])
                return true;
    return false;
}

/* The jobs that use one disk at the same time as a job, itself included. */
struct rivalry {
    bool elsewhere; /* Another class has other shares, but no shard in common. */
    bool contested; /* Another class shares a shard. */
    bool unequal;   /* And has other shares. */
    struct lp_depths depths;
};

static struct rivalry find_rivalry(const struct lp_plan *plan, const struct lp_job *job)
{
    struct rivalry rivalry = {0};
    for (const struct lp_job *other = plan->jobs; other < plan->jobs + plan->job_count; other++) {
        if (other->stage != job->stage || other->slots == 0 || !lp_job_is(other, LP_TYPES_DATA) ||
            strcmp(lp_plan_storage(plan, other), lp_plan_storage(plan, job)) != 0)
            continue;
        bool unequal =
            plan->classes[other->class_index].shares != plan->classes[job->class_index].shares;
        if (!share_a_shard(job, other)) {
            rivalry.elsewhere |= unequal;
            continue;
        }
        rivalry.contested |= other->class_index != job->class_index;
        rivalry.unequal |= unequal;
        uint32_t depth = (other->first_slots + other->shard_count - 1) / other->shard_count;
        rivalry.depths.largest = LP_MAX(rivalry.depths.largest, depth);
        rivalry.depths.total += depth;
    }
    return rivalry;
}

static int find_disk_terms(const struct lp_step_order *order, const struct lp_job *job,
                           struct lp_terms *terms, struct lp_error *err)
{
    const struct lp_plan *plan = order->plan;
    const struct rivalry rivalry = find_rivalry(plan, job);
    bool has_properties = plan->device.read_iops > 0;
    bool divides = rivalry.contested && (plan->has_shares || has_properties);
    if (rivalry.elsewhere && !rivalry.contested)
        lp_warnings_add(
            order->warnings, "shares",
            "%s: shares act among the jobs of one shard, and it has no rival on its own",
            job->name);

    terms->simulated = has_properties && lp_volume_is_null(lp_plan_storage(plan, job));
    terms->metered = has_properties;
    terms->queued = divides || terms->simulated || plan->classes[job->class_index].bandwidth > 0;
    if (!divides || terms->simulated)
        return 0;
    if (has_properties) {
        /* Should the properties promise too much, the queue still forms here and not in the device.
         */
        terms->load = rivalry.depths.largest >= DEEP ? 1.0 / rivalry.depths.largest : 0;
        return 0;
    }

    struct lp_calibration found = {0};
    int rc = lp_calibrate(order, job, rivalry.depths, &found, err);
    if (rc < 0)
        return rc;
    terms->cost_s = found.cost_s;
    terms->load = 1.0 / found.depth;
    if (rivalry.unequal && found.depth >= rivalry.depths.total)
        lp_warnings_add(order->warnings, "shares",
                        "%s: the device has room for all its rivals' requests at once, so shares "
                        "have little to divide; raise parallelism",
                        job->name);
    return 0;
}

int lp_schedule_find_terms(const struct lp_step_order *order, uint32_t stage,
                           struct lp_terms *terms, struct lp_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < order->plan->job_count; i++) {
        const struct lp_job *job = &order->plan->jobs[i];
        if (job->stage != stage || job->slots == 0)
            continue;
        if (job->type == LP_JOB_CPU)
            terms[i].queued = true;
        else if (lp_job_is(job, LP_TYPES_DATA))
            rc = find_disk_terms(order, job, &terms[i], err);
        else if (job->shares || job->class_name)
            lp_warnings_add(order->warnings, "shares",
                            "%s: %s requests are not scheduled by shares", job->name,
                            lp_job_type_names[job->type]);
    }
    return rc;
}
