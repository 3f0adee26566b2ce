#include "engine/step.h"

#include <math.h>

#include "base/interrupt.h"
#include "engine/scheduler/parameters.h"

static int run_stage(const struct lp_step_config *config, uint32_t stage, struct lp_step *step,
                     struct lp_error *err)
{
    const struct lp_plan *plan = config->plan;
    LP_AUTO(lp_freep)
    struct lp_scheduler_parameters *parameters =
        lp_alloc_array(plan->job_count, sizeof *parameters);
    int rc = lp_scheduler_find_parameters(config, stage, parameters, err);
    if (rc < 0)
        return rc;

    LP_AUTO(lp_freep)
    struct lp_shard_group_job *jobs = lp_alloc_array(plan->job_count, sizeof *jobs);
    struct lp_shard_group_config group = {jobs, .warmup_ns = plan->warmup_ns};
    for (size_t i = 0; i < plan->job_count; i++)
        if (plan->jobs[i].stage == stage)
            jobs[group.job_count++] =
                (struct lp_shard_group_job){&plan->jobs[i], &plan->jobs[i], parameters[i]};
    return lp_shard_group_run(config, &group, step, err);
}

int lp_step_run(const struct lp_step_config *config, struct lp_step *step, struct lp_error *err)
{
    step->agents_expected = step->agents_reported = 1;
    step->busy = NAN;
    int rc = 0;
    uint32_t stage = 0;
    for (; rc == 0 && stage < config->plan->stage_count && !lp_interrupt_signal(); stage++)
        rc = run_stage(config, stage, step, err);
    step->partial |= rc < 0 || stage < config->plan->stage_count;
    return rc == -EINTR ? 0 : rc;
}

void lp_step_show_progress(const struct lp_step_config *config, uint64_t start_ns, uint64_t stop_ns,
                           uint64_t now_ns)
{
    struct lp_progress_event event = config->event;
    if (now_ns < start_ns) {
        event.phase = config->plan->warmup_ns ? LP_PHASE_WARMUP : LP_PHASE_STEP;
        event.left_ns = start_ns - now_ns;
    } else {
        event.phase = now_ns < stop_ns ? LP_PHASE_MEASURE : LP_PHASE_DRAIN;
        event.left_ns = stop_ns - LP_MIN(now_ns, stop_ns);
    }
    config->progress->show(config->progress, &event);
}
