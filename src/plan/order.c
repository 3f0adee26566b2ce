#include "plan/order.h"

#include "plan/plan.h"

struct order {
    uint32_t levels[LP_JOBS_MAX]; /* 0, or one more than that of the last job it runs after. */
    uint32_t level_count;
    bool follows[LP_JOBS_MAX][LP_JOBS_MAX]; /* Whether one job runs after another, at any remove. */
};

static int read_after(const struct lp_plan *plan, struct lp_job *job, struct lp_error *err)
{
    const struct lp_node *after = job->after;
    size_t count = !after ? 0 : after->kind == LP_NODE_LIST ? after->count : 1;
    for (size_t i = 0; i < count; i++) {
        const struct lp_node *name = after->kind == LP_NODE_LIST ? after->items[i] : after;
        const struct lp_job *before = name->text ? lp_plan_find_job(plan, name->text) : NULL;
        if (!before)
            return lp_node_invalid(name, err, "after: no job is called \"%s\"",
                                   name->text ? name->text : "");
        *LP_APPEND(job->predecessors, job->predecessor_count) = (uint32_t)(before - plan->jobs);
    }
    return 0;
}

/* Moves the job behind those that it names; 1 if that changed its level. */
static int follow(const struct lp_plan *plan, size_t index, struct order *order,
                  struct lp_error *err)
{
    const struct lp_job *job = &plan->jobs[index];
    int moved = 0;
    for (uint32_t i = 0; i < job->predecessor_count; i++) {
        uint32_t before = job->predecessors[i];
        if (order->levels[index] > order->levels[before])
            continue;
        order->levels[index] = order->levels[before] + 1;
        if (order->levels[index] >= plan->job_count)
            return lp_node_invalid(
                job->after->kind == LP_NODE_LIST ? job->after->items[i] : job->after, err,
                "after: \"%s\" is in a circle of jobs that wait for each other",
                plan->jobs[before].name);
        order->level_count = LP_MAX(order->level_count, order->levels[index] + 1);
        moved = 1;
    }
    return moved;
}

static int find_levels(const struct lp_plan *plan, struct order *order, struct lp_error *err)
{
    order->level_count = 1;
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t i = 0; i < plan->job_count; i++) {
            int rc = follow(plan, i, order, err);
            if (rc < 0)
                return rc;
            moved |= rc > 0;
        }
    }
    return 0;
}

static void inherit_predecessors(const struct lp_plan *plan, size_t index, struct order *order)
{
    const struct lp_job *job = &plan->jobs[index];
    for (uint32_t i = 0; i < job->predecessor_count; i++) {
        order->follows[index][job->predecessors[i]] = true;
        for (size_t other = 0; other < plan->job_count; other++)
            order->follows[index][other] |= order->follows[job->predecessors[i]][other];
    }
}

static bool paces_a_service(const struct lp_job *job)
{
    return job->total_rate > 0 && !job->uses_storage && job->resource == LP_RESOURCE_NONE;
}

/* A service's users do not wait for its queue to drain, so one schedule runs on into the next. */
static bool continues(const struct lp_job *job, const struct lp_job *before)
{
    return paces_a_service(job) && paces_a_service(before) && before->limit == 0 && !before->waits;
}

/* Whether the jobs from this level on wait until all before it have ended. */
static bool begins_a_stage(const struct lp_plan *plan, const struct order *order, uint32_t level)
{
    bool drains = false;
    for (size_t later = 0; later < plan->job_count; later++) {
        for (size_t earlier = 0; order->levels[later] == level && earlier < plan->job_count;
             earlier++) {
            if (order->levels[earlier] >= level)
                continue;
            if (!order->follows[later][earlier])
                return false;
            drains |= order->levels[earlier] == level - 1 &&
                      !continues(&plan->jobs[later], &plan->jobs[earlier]);
        }
    }
    return drains;
}

static void find_start(const struct lp_plan *plan, struct lp_job *job)
{
    for (uint32_t i = 0; i < job->predecessor_count; i++) {
        const struct lp_job *before = &plan->jobs[job->predecessors[i]];
        if (before->stage != job->stage)
            continue;
        job->waits |= !continues(job, before);
        job->start_ns = LP_MAX(job->start_ns, lp_job_end_ns(before));
    }
    job->start_ns += job->start_after_ns;
}

int lp_plan_order_jobs(struct lp_plan *plan, struct lp_error *err)
{
    LP_AUTO(lp_freep) struct order *order = lp_alloc(sizeof *order);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < plan->job_count; i++)
        rc = read_after(plan, &plan->jobs[i], err);
    if (rc == 0)
        rc = find_levels(plan, order, err);
    if (rc < 0)
        return rc;

    plan->stage_count = 1;
    for (uint32_t level = 0; level < order->level_count; level++) {
        for (size_t i = 0; i < plan->job_count; i++)
            if (order->levels[i] == level)
                inherit_predecessors(plan, i, order);
        plan->stage_count += begins_a_stage(plan, order, level);
        for (size_t i = 0; i < plan->job_count; i++) {
            if (order->levels[i] == level) {
                plan->jobs[i].stage = plan->stage_count - 1;
                find_start(plan, &plan->jobs[i]);
            }
        }
    }
    return 0;
}

double lp_plan_step_time_ns(const struct lp_plan *plan)
{
    double total_ns = 0;
    for (uint32_t stage = 0; stage < plan->stage_count; stage++) {
        uint64_t longest_ns = 0;
        for (size_t i = 0; i < plan->job_count; i++)
            if (plan->jobs[i].stage == stage)
                longest_ns = LP_MAX(longest_ns, lp_job_end_ns(&plan->jobs[i]));
        total_ns += (double)(plan->warmup_ns + longest_ns);
    }
    return total_ns;
}
