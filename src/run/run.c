#include "run/run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/cpus.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "engine/step.h"
#include "load/load.h"
#include "result/origin.h"
#include "result/result_json.h"
#include "run/self_check.h"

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

static int preflight(struct lp_run *run, const struct lp_plan *plan, struct lp_error *err)
{
    int rc = plan->fleet_map ? lp_fleet_run_preflight(&run->fleet, plan, err) : 0;
    if (rc == 0 && (!plan->fleet_map || plan->fleet.provider == LP_PROVIDER_LOCAL))
        rc = lp_resources_preflight(&run->resources, plan, err);
    return rc;
}

int lp_run_init(struct lp_run *run, const struct lp_node *document, const char *command,
                struct lp_error *err)
{
    lp_resources_init(&run->resources);
    int rc = lp_progression_read_plan(document, lp_cpus_usable(), &run->plan, err);
    if (rc == 0)
        rc = lp_progression_read(&run->plan, &run->progression, err);
    for (size_t i = 0; rc == 0 && i < run->progression.setting_count; i++) {
        LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
        rc = lp_progression_plan(&run->progression, &run->plan, i, &plan, err);
        if (rc == 0)
            rc = preflight(run, &plan, err);
        if (rc == 0)
            warn_of_idle_shards(run, &plan);
    }
    if (rc < 0)
        return rc;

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

static void show_step_done(const struct lp_step_config *order, const struct lp_step *step)
{
    LP_AUTO(lp_freep) struct lp_progress_job *jobs = lp_alloc_array(step->row_count, sizeof *jobs);
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *row = &step->rows[i];
        jobs[i] = (struct lp_progress_job){
            .name = row->name,
            .op = lp_step_rows_of(step, row->name) > 1 ? row->op : NULL,
            .at_least = lp_histogram_is_at_least(&row->latency, 99),
            .per_second = row->per_second,
            .p99_ns = row->latency.count
                          ? (double)LP_MIN(lp_histogram_percentile(&row->latency, 99),
                                           row->latency.max_ns)
                          : NAN,
            .errors = row->due - row->ok,
        };
    }
    struct lp_progress_event event = order->event;
    event.phase = LP_PHASE_DONE;
    event.jobs = jobs;
    event.job_count = step->row_count;
    order->progress->show(order->progress, &event);
}

static int run_step(struct lp_run *run, const struct lp_plan *plan, size_t setting, uint32_t repeat,
                    struct lp_progress *progress, struct lp_error *err)
{
    struct lp_load *load = lp_load_of(&run->result);
    LP_AUTO(lp_step_done) struct lp_step step = {.repeat = repeat};
    lp_progression_values(&run->progression, setting, step.values);
    LP_AUTO(lp_freep) char *label = lp_load_label(load, step.values);
    LP_AUTO(lp_freep)
    char *subject = plan->repeat > 1 ? lp_format("%s%srepeat %u", label, *label ? ", " : "", repeat)
                                     : lp_strdup(label);
    size_t number = setting * plan->repeat + repeat;
    const struct lp_step_config order = {
        .plan = plan,
        .resources = &run->resources,
        /* Offsets that an earlier step read may still be in the device's cache. */
        .seed = lp_random_derive(plan->seed, number),
        .progress = progress,
        .event = {.phase = LP_PHASE_STEP,
                  .subject = subject,
                  .step = number,
                  .step_count = run->progression.setting_count * plan->repeat},
        .warnings = &run->step_warnings,
    };
    progress->show(progress, &order.event);
    int rc = plan->fleet_map ? lp_fleet_run_step(&run->fleet, &order, setting, &step, err)
                             : lp_step_run(&order, &step, err);
    if (step.row_count == 0 && (rc == 0 || step.roll.count == 0))
        return rc;

    for (size_t i = 0; !step.partial && i < step.row_count; i++)
        lp_limits_judge(&lp_plan_find_job(plan, step.rows[i].name)->limits, &step.rows[i], &step);
    show_step_done(&order, &step);
    *LP_APPEND(load->steps, load->step_count) = LP_MOVE(step);
    return rc;
}

static int save(struct lp_run *run, const char *path, struct lp_error *err)
{
    /* Only the last word goes down a pipe. */
    if (!path || lp_atomic_file_is_stream(path))
        return 0;
    lp_prober_read(run->prober, &run->result.probes);
    renew_warnings(run);
    return lp_result_json_save(path, &run->result, err);
}

static int run_setting(struct lp_run *run, size_t setting, struct lp_progress *progress,
                       const char *save_path, struct lp_error *err)
{
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    int rc = lp_progression_plan(&run->progression, &run->plan, setting, &plan, err);
    for (uint32_t repeat = 1; rc == 0 && repeat <= plan.repeat && !lp_interrupt_signal();
         repeat++) {
        if (lp_load_of(&run->result)->step_count > 0)
            rc = save(run, save_path, err);
        if (rc == 0)
            rc = run_step(run, &plan, setting, repeat, progress, err);
    }
    return rc;
}

static int run_settings(struct lp_run *run, struct lp_progress *progress, const char *save_path,
                        struct lp_error *err)
{
    struct lp_load *load = lp_load_of(&run->result);
    LP_AUTO(lp_freep) size_t *broken = NULL;
    size_t broken_count = 0;
    for (size_t setting = 0; setting < run->progression.setting_count; setting++) {
        bool hopeless = false;
        for (size_t i = 0; i < broken_count; i++)
            hopeless |= lp_progression_is_beyond(&run->progression, setting, broken[i]);
        if (hopeless) {
            load->skipped++;
            continue;
        }
        size_t first = load->step_count;
        int rc = run_setting(run, setting, progress, save_path, err);
        if (rc < 0 || lp_interrupt_signal())
            return rc;
        const struct lp_step *repeats = load->steps + first;
        size_t count = load->step_count - first;
        if (lp_steps_verdict(repeats, count) == LP_VERDICT_BROKEN &&
            (lp_load_any_held(load) || !lp_limits_only_too_slow(repeats, count)))
            *LP_APPEND(broken, broken_count) = setting;
    }
    return 0;
}

static int run_rounds(struct lp_run *run, struct lp_progress *progress, const char *save_path,
                      struct lp_error *err)
{
    int rc = 0;
    while (rc == 0 && (rc = lp_rounds_await(run->rounds, &run->fleet, &run->result, err)) > 0) {
        rc = run_settings(run, progress, save_path, err);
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
        rc = (run->rounds ? run_rounds : run_settings)(run, progress, save_path, err);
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
