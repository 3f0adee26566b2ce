#include "engine/step.h"

#include <math.h>

#include "base/interrupt.h"
#include "engine/scheduler/parameters.h"

static int run_stage(const struct lp_step_config *order, uint32_t stage, struct lp_step *step,
                     struct lp_error *err)
{
    const struct lp_plan *plan = order->plan;
    LP_AUTO(lp_freep)
    struct lp_scheduler_parameters *terms = lp_alloc_array(plan->job_count, sizeof *terms);
    int rc = lp_scheduler_find_parameters(order, stage, terms, err);
    if (rc < 0)
        return rc;

    LP_AUTO(lp_freep)
    struct lp_shard_group_job *jobs = lp_alloc_array(plan->job_count, sizeof *jobs);
    struct lp_shard_group_config task = {jobs, .warmup_ns = plan->warmup_ns};
    for (size_t i = 0; i < plan->job_count; i++)
        if (plan->jobs[i].stage == stage)
            jobs[task.job_count++] =
                (struct lp_shard_group_job){&plan->jobs[i], &plan->jobs[i], terms[i]};
    return lp_shard_group_run(order, &task, step, err);
}

int lp_step_run(const struct lp_step_config *order, struct lp_step *step, struct lp_error *err)
{
    step->agents_expected = step->agents_reported = 1;
    step->busy = NAN;
    int rc = 0;
    uint32_t stage = 0;
    for (; rc == 0 && stage < order->plan->stage_count && !lp_interrupt_signal(); stage++)
        rc = run_stage(order, stage, step, err);
    step->partial |= rc < 0 || stage < order->plan->stage_count;
    return rc == -EINTR ? 0 : rc;
}
