#include "run/run.h"

#include <stdlib.h>
#include <string.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/cpus.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "engine/live.h"
#include "engine/step.h"
#include "load/limits.h"
#include "plan/secrets.h"
#include "result/origin.h"
#include "result/result_json.h"
#include "run/self_check.h"
#include "run/step_iterator.h"

#define PROMPT_POLL_NS (100 * LP_MS)

/* Steps over shards that have nothing to do would present noise as a trend. */
static void warn_of_idle_shards(struct lp_run *run, const struct lp_plan *plan)
{
    for (size_t i = 0; i < plan->job_count; i++)
        for (uint32_t j = 0; j < plan->jobs[i].shard_count; j++)
            if (plan->jobs[i].shard_ids[j] == plan->shards - 1)
                return;
    for (size_t i = 0; i < run->progression.axis_count; i++)
        if (strcmp(run->progression.axes[i].path, "shards") == 0)
            lp_warnings_add(
                &run->step_warnings, "ignored",
                "the steps add shards that stay idle: a job's parallelism is its total, "
                "so raise it, or put it in shard_info");
}

static int preflight(struct lp_run *run, const struct lp_node *setting, struct lp_error *err)
{
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    int rc = lp_setting_plan(setting, &run->plan, &plan, err);
    if (rc == 0 && plan.fleet_map)
        rc = lp_plan_bundle_add_setting(&run->fleet.bundle, &run->plan, setting, &plan, err);
    if (rc == 0 && plan.fleet_map)
        rc = lp_fleet_run_preflight(&run->fleet, &plan, err);
    if (rc == 0 && (!plan.fleet_map || lp_fleet_run_is_local(&plan.fleet)))
        rc = lp_resources_preflight(&run->resources, &plan, err);
    if (rc == 0)
        warn_of_idle_shards(run, &plan);
    return rc;
}

int lp_run_init(struct lp_run *run, const struct lp_node *document, const char *command,
                struct lp_error *err)
{
    lp_resources_init(&run->resources);
    int rc = lp_secrets_refuse_masks(document, err);
    if (rc == 0)
        rc = lp_progression_read_plan(document, lp_cpus_usable(), &run->plan, err);
    if (rc == 0)
        rc = lp_progression_read(&run->plan, &run->progression, err);
    for (size_t i = 0; rc == 0 && i < run->progression.setting_count; i++) {
        LP_AUTO(lp_node_freep)
        struct lp_node *setting = lp_progression_setting(&run->progression, i);
        rc = preflight(run, setting, err);
    }
    if (rc < 0)
        return rc;

    lp_secrets_remember_all(document);
    struct lp_result *result = &run->result;
    lp_result_set_kind(result, &lp_load_kind);
    result->status = LP_STATUS_INCOMPLETE;
    lp_origin_record(result, command);
    result->origin.seed = run->plan.seed;
    lp_load_of(result)->name = lp_strdup(run->plan.name);
    lp_load_of(result)->plan = lp_plan_write(&run->plan);
    lp_progression_describe(&run->progression, lp_load_of(result));
    if (run->plan.fleet_map)
        rc = lp_fleet_run_check(&run->fleet, &run->plan.fleet, result->run_id,
                                &run->resources.permissions, &run->step_warnings, err);
    run->unreachable = rc < 0 && rc != -EINVAL;
    return rc;
}

void lp_run_done(struct lp_run *run)
{
    lp_fleet_run_done(&run->fleet);
    lp_result_done(&run->result);
    lp_warnings_done(&run->step_warnings);
    lp_resources_done(&run->resources);
    lp_progression_done(&run->progression);
    lp_plan_done(&run->plan);
}

static void renew_warnings(struct lp_run *run)
{
    struct lp_warnings *warnings = &run->result.warnings;
    lp_warnings_done(warnings);
    for (size_t i = 0; i < run->step_warnings.count; i++)
        lp_warnings_add(warnings, run->step_warnings.items[i].code, "%s",
                        run->step_warnings.items[i].message);
    lp_self_check(lp_load_of(&run->result), warnings);
}

/* Runs the step here or on the fleet, with the same subscribers to its intervals. */
static int measure_step(struct lp_run *run, const struct lp_step_iterator *next,
                        const struct lp_plan *plan, struct lp_progress *progress,
                        struct lp_step *step, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *label = lp_load_label(lp_load_of(&run->result), step->values);
    LP_AUTO(lp_freep)
    char *subject = plan->repeat > 1
                        ? lp_format("%s%srepeat %u", label, *label ? ", " : "", next->repeat)
                        : lp_strdup(label);
    uint64_t interval_ns =
        plan->fleet_map ? plan->fleet.interval_ns : lp_timeline_length_ns(plan->duration_ns);
    LP_AUTO(lp_timeline_recorder_done) struct lp_timeline_recorder recorder = {0};
    lp_timeline_recorder_init(&recorder, plan, interval_ns, NULL);
    LP_AUTO(lp_live_done) struct lp_live live = {0};
    lp_live_init(&live, plan, plan->fleet_map ? plan->fleet.agents : 1, progress,
                 &recorder.subscriber);
    const struct lp_step_config config = {
        .plan = plan,
        .resources = &run->resources,
        /* Offsets that an earlier step read may still be in the device's cache. */
        .seed = lp_random_derive(plan->seed, next->number),
        .progress = &live.progress,
        .event = {.phase = LP_PHASE_STEP,
                  .subject = subject,
                  .step = next->number,
                  .step_count = run->progression.setting_count * plan->repeat},
        .warnings = &run->step_warnings,
        .subscribers = &live.subscriber,
        .interval_ns = interval_ns,
    };
    progress->show(progress, &config.event);
    int rc = plan->fleet_map ? lp_coordinator_run_step(run->fleet.coordinator, &config,
                                                       next->setting, step, err)
                             : lp_step_run(&config, step, err);
    lp_timeline_recorder_finish(&recorder, step);
    if (step->row_count > 0)
        lp_live_finish(&live, config.event, step);
    return rc;
}

static int run_step(struct lp_run *run, const struct lp_step_iterator *next,
                    struct lp_progress *progress, struct lp_error *err)
{
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    int rc = lp_setting_plan(next->setting, &run->plan, &plan, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_step_done) struct lp_step step = {.repeat = next->repeat};
    lp_progression_values(&run->progression, next->setting, step.values);
    rc = measure_step(run, next, &plan, progress, &step, err);
    /* A step with no figures is kept only if it can say which agents failed. */
    if (step.row_count == 0 && (rc == 0 || step.roll.count == 0))
        return rc;

    for (size_t i = 0; !step.partial && i < step.row_count; i++)
        lp_limits_judge(&lp_plan_find_job(&plan, step.rows[i].name)->limits, &step.rows[i], &step);
    struct lp_load *load = lp_load_of(&run->result);
    *LP_APPEND(load->steps, load->step_count) = LP_MOVE(step);
    return rc;
}

static int save(struct lp_run *run, const char *path, struct lp_error *err)
{
    /* A pipe gets only the final result. */
    if (!path || lp_atomic_file_is_stream(path))
        return 0;
    lp_prober_read(run->prober, &run->result.probes);
    renew_warnings(run);
    return lp_result_json_save(path, &run->result, err);
}

static int run_steps(struct lp_run *run, struct lp_progress *progress, const char *save_path,
                     struct lp_error *err)
{
    struct lp_load *load = lp_load_of(&run->result);
    LP_AUTO(lp_step_iterator_done)
    struct lp_step_iterator next = {.progression = &run->progression, .repeats = run->plan.repeat};
    int rc = 0;
    while (rc == 0 && !lp_interrupt_signal()) {
        bool has_next = lp_step_iterator_next(&next, load);
        load->skipped = next.skipped;
        if (!has_next)
            break;
        if (load->step_count > 0)
            rc = save(run, save_path, err);
        if (rc == 0)
            rc = run_step(run, &next, progress, err);
    }
    return rc;
}

static void drop_steps(struct lp_load *load)
{
    for (size_t i = 0; i < load->step_count; i++)
        lp_step_done(&load->steps[i]);
    free(LP_TAKE(load->steps));
    load->step_count = load->skipped = 0;
}

/* Keeps the agents connected until the user answers. Gives 1 for another round, and 0 to stop. */
static int await_user(struct lp_run *run, struct lp_progress *progress, struct lp_error *err)
{
    if (lp_interrupt_signal())
        return -EINTR;
    run->rounds->pause(run->rounds, &run->result, progress);
    enum lp_round_word answer = LP_ROUND_WAIT;
    while ((answer = run->rounds->ask(run->rounds)) == LP_ROUND_WAIT) {
        int rc = lp_coordinator_poll(run->fleet.coordinator, PROMPT_POLL_NS, err);
        if (rc < 0 || lp_interrupt_signal())
            return lp_interrupt_signal() ? -EINTR : rc;
    }
    if (answer == LP_ROUND_STOP && lp_load_of(&run->result)->step_count == 0)
        return lp_error_set(err, -ECANCELED, "it was ended before anything was measured");
    return answer == LP_ROUND_GO;
}

/* The result keeps the last round. */
static int run_rounds(struct lp_run *run, struct lp_progress *progress, const char *save_path,
                      struct lp_error *err)
{
    int rc = 0;
    while (rc == 0 && (rc = await_user(run, progress, err)) > 0) {
        drop_steps(lp_load_of(&run->result));
        rc = run_steps(run, progress, save_path, err);
        renew_warnings(run);
    }
    return rc;
}

/* Gives the run's own error if it has one, with what the teardown left beside it. */
static int stop_fleet(struct lp_run *run, int rc, struct lp_error *err)
{
    struct lp_error left;
    int left_rc = lp_fleet_run_stop(&run->fleet, &run->result.staging, &left);
    if (left_rc == 0)
        return rc;
    const struct lp_error first = *err;
    if (rc < 0 && rc != -EINTR)
        return lp_error_set(err, -EIO, "%s; and %s", first.text, left.text);
    return lp_error_set(err, -EIO, "%s", left.text);
}

int lp_run_execute(struct lp_run *run, struct lp_progress *progress, const char *save_path,
                   struct lp_error *err)
{
    int rc = run->plan.fleet_map ? lp_fleet_run_start(&run->fleet, progress, err)
                                 : lp_resources_prepare(&run->resources, progress, err);
    if (rc == 0)
        rc = lp_prober_start(&run->plan, &run->prober, err);
    bool is_runnable = rc != -EINVAL;
    if (rc == 0) {
        rc = (run->rounds ? run_rounds : run_steps)(run, progress, save_path, err);
        lp_prober_stop(LP_TAKE(run->prober), &run->result.probes);
    }
    if (run->plan.fleet_map)
        rc = stop_fleet(run, rc, err);
    if (!is_runnable && rc == -EINVAL)
        return rc;

    struct lp_result *result = &run->result;
    if (rc < 0 && rc != -EINTR)
        result->error = lp_strdup(err->text);
    result->status = lp_interrupt_signal() ? LP_STATUS_INTERRUPTED
                     : rc < 0              ? LP_STATUS_INCOMPLETE
                                           : LP_STATUS_COMPLETE;
    renew_warnings(run);
    return 0;
}
