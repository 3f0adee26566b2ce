#include "run/run.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "engine/live.h"
#include "engine/step.h"
#include "plan/order.h"
#include "plan/secrets.h"
#include "result/origin.h"
#include "run/early_stop.h"
#include "run/judge.h"
#include "run/search.h"
#include "run/step_iterator.h"
#include "run/warnings.h"

#define PROMPT_POLL_NS (100 * LP_MS)
/* What is saved can be no newer than the latest interval. */
#define INTERVAL_MAX_NS (3 * LP_S)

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
    run->planned_load_ns += lp_plan_step_time_ns(&plan) * plan.repeat;
    return rc;
}

static void copy_warnings(struct lp_run *run)
{
    struct lp_warnings *warnings = &run->result.warnings;
    lp_warnings_done(warnings);
    for (size_t i = 0; i < run->step_warnings.count; i++)
        *LP_APPEND(warnings->items, warnings->count) =
            (struct lp_warning){lp_strdup(run->step_warnings.items[i].code),
                                lp_secrets_hide_known(run->step_warnings.items[i].message)};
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
    copy_warnings(run);
    run->unreachable = rc < 0 && rc != -EINVAL;
    return rc;
}

void lp_run_done(struct lp_run *run)
{
    lp_fleet_run_done(&run->fleet);
    free(run->staging_id);
    lp_result_done(&run->result);
    lp_warnings_done(&run->step_warnings);
    lp_probe_records_done(&run->earlier_probes);
    lp_resources_done(&run->resources);
    lp_progression_done(&run->progression);
    lp_plan_done(&run->plan);
}

static void renew_warnings(struct lp_run *run)
{
    copy_warnings(run);
    lp_run_add_warnings(lp_load_of(&run->result), &run->result.warnings);
}

/* A breach in the run that was resumed still fails this one. */
static void add_earlier_probes(struct lp_run *run)
{
    for (size_t i = 0; i < LP_MIN(run->earlier_probes.count, run->result.probes.count); i++) {
        const struct lp_probe_record *earlier = &run->earlier_probes.items[i];
        struct lp_probe_record *record = &run->result.probes.items[i];
        record->samples += earlier->samples;
        record->breaches += earlier->breaches;
        record->max_ns = LP_MAX(record->max_ns, earlier->max_ns);
        if (earlier->first_breach) {
            free(record->first_breach);
            record->first_breach = lp_strdup(earlier->first_breach);
            record->first_breach_s = earlier->first_breach_s;
        }
    }
}

/* Leaves out the self-check, whose cost grows with the steps. */
static void update_for_checkpoint(struct lp_run *run)
{
    lp_prober_read(run->prober, &run->result.probes);
    add_earlier_probes(run);
    copy_warnings(run);
}

/* The subscriber that saves the step that is running. It comes after the recorder. */
struct step_saver {
    struct lp_interval_subscriber subscriber;
    struct lp_run *run;
    const struct lp_step *step;
    const struct lp_timeline_recorder *recorder;
    struct lp_interval_sum sum;
};

static void step_saver_done(struct step_saver *saver)
{
    lp_interval_sum_done(&saver->sum);
}

static void save_interval(struct lp_interval_subscriber *subscriber,
                          const struct lp_interval_event *event)
{
    struct step_saver *saver = LP_CONTAINER(subscriber, struct step_saver, subscriber);
    struct lp_interval_sum *sum = &saver->sum;
    if (!saver->run->checkpoint)
        return;
    lp_interval_sum_add(sum, event);
    if (sum->step.window_s < 0.9 || !lp_checkpoint_is_due(saver->run->checkpoint))
        return;
    struct lp_step running = sum->step;
    LP_AUTO(lp_freep) struct lp_row *rows = lp_alloc_array(running.row_count, sizeof *rows);
    LP_AUTO(lp_freep)
    struct lp_source *sources = lp_alloc_array(running.row_count, sizeof *sources);
    static char all[] = "all"; /* A sum of intervals does not keep its shards or agents apart. */
    running.rows = rows;
    running.row_count = 0;
    for (size_t i = 0; i < saver->recorder->count; i++) {
        if (!lp_interval_sum_row(sum, i))
            continue;
        struct lp_row *row = &rows[running.row_count];
        *row = *lp_interval_sum_row(sum, i);
        row->timeline = saver->recorder->timelines[i];
        row->sources = &sources[running.row_count++];
        row->source_count = 1;
        *row->sources = (struct lp_source){.agent = all,
                                           .shard = LP_ALL_SHARDS,
                                           .ok = row->ok,
                                           .failed = row->failed,
                                           .latency = row->latency};
    }
    running.repeat = saver->step->repeat;
    memcpy(running.values, saver->step->values, sizeof running.values);
    update_for_checkpoint(saver->run);
    lp_checkpoint_save_running(saver->run->checkpoint, &running);
}

/* Runs the step here or on the fleet, with the same subscribers to its intervals. */
static int measure_step(struct lp_run *run, const struct lp_step_iterator *next,
                        const struct lp_plan *plan, struct lp_progress *progress,
                        struct lp_step *step, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *label = lp_load_label(lp_load_of(&run->result), step->values);
    LP_AUTO(lp_freep)
    char *subject = plan->repeat > 1 || next->repeat > 1
                        ? lp_format("%s%srepeat %u", label, *label ? ", " : "", next->repeat)
                        : lp_strdup(label);
    uint64_t interval_ns =
        plan->fleet_map ? plan->fleet.interval_ns : lp_timeline_length_ns(plan->duration_ns);
    uint64_t parts = (interval_ns + INTERVAL_MAX_NS - 1) / INTERVAL_MAX_NS;
    uint64_t part_ns = (interval_ns + parts - 1) / parts;
    LP_AUTO(lp_early_stop_done) struct lp_early_stop stop = {0};
    lp_early_stop_init(&stop, plan, NULL);
    LP_AUTO(lp_timeline_recorder_done) struct lp_timeline_recorder recorder = {0};
    LP_AUTO(step_saver_done)
    struct step_saver saver = {{save_interval, &stop.subscriber}, run, step, .recorder = &recorder};
    lp_interval_sum_init(&saver.sum, plan);
    saver.sum.is_from_start = true;
    lp_timeline_recorder_init(&recorder, plan, interval_ns, &saver.subscriber);
    LP_AUTO(lp_live_done) struct lp_live live = {0};
    lp_live_init(&live, plan, plan->fleet_map ? plan->fleet.agents : 1, part_ns, progress,
                 &recorder.subscriber);
    bool is_search = run->progression.axes[0].search > 0;
    const struct lp_step_config config = {
        .plan = plan,
        .resources = &run->resources,
        /* Offsets that an earlier step read may still be in the device's cache. */
        .seed = lp_random_derive(plan->seed, next->number),
        .progress = &live.progress,
        .event = {.phase = LP_PHASE_STEP,
                  .subject = subject,
                  .step = next->number,
                  .step_count = is_search ? 0 : run->progression.setting_count * plan->repeat},
        .warnings = &run->step_warnings,
        .subscribers = lp_monitor_begin_step(run->monitor, plan, part_ns, run->fleet.coordinator,
                                             &live.subscriber),
        .interval_ns = part_ns,
    };
    progress->show(progress, &config.event);
    int rc = plan->fleet_map ? lp_fleet_run_step(&run->fleet, &config, next->setting, step, err)
                             : lp_step_run(&config, step, err);
    lp_early_stop_finish(&stop, step);
    step->partial |= rc < 0;
    lp_timeline_recorder_finish(&recorder, step);
    if (step->row_count > 0)
        lp_live_finish(&live, config.event, step);
    return rc;
}

/* For how long nothing was due before the step, so that the target could drain. */
static void note_pause(struct lp_run *run, const struct lp_plan *plan, struct lp_step *step)
{
    uint64_t start_ns = LP_NEVER;
    uint64_t end_ns = 0;
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_spans *ran = &step->rows[i].ran;
        if (ran->count > 0) {
            start_ns = LP_MIN(start_ns, ran->items[0].start_ns - plan->warmup_ns);
            end_ns = LP_MAX(end_ns, ran->items[ran->count - 1].end_ns);
        }
    }
    if (run->load_end_ns > 0 && end_ns > 0 && start_ns > run->load_end_ns)
        step->pause_s = lp_seconds(start_ns - run->load_end_ns);
    run->load_end_ns = end_ns;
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
    if (step.row_count == 0 && (rc == 0 || step.roll.count == 0)) {
        lp_monitor_end_step(run->monitor, &step);
        return rc;
    }

    note_pause(run, &plan, &step);
    lp_judge_step(&plan, &step);
    lp_judge_lack_of_data(&plan, &run->step_warnings, &step);
    lp_monitor_end_step(run->monitor, &step);
    struct lp_load *load = lp_load_of(&run->result);
    size_t later = load->step_count - next->position;
    *LP_APPEND(load->steps, load->step_count) = (struct lp_step){0};
    struct lp_step *place = &load->steps[next->position];
    memmove(place + 1, place, later * sizeof *place);
    *place = LP_MOVE(step);
    if (later > 0 && run->checkpoint)
        lp_checkpoint_forget_steps(run->checkpoint);
    return rc;
}

static int save(struct lp_run *run, struct lp_error *err)
{
    if (!run->checkpoint || lp_load_of(&run->result)->step_count == 0)
        return 0;
    update_for_checkpoint(run);
    return lp_checkpoint_save(run->checkpoint, err);
}

static int run_steps(struct lp_run *run, struct lp_progress *progress, struct lp_error *err)
{
    struct lp_load *load = lp_load_of(&run->result);
    LP_AUTO(lp_step_iterator_done)
    struct lp_step_iterator next = {.progression = &run->progression, .repeats = run->plan.repeat};
    int rc = 0;
    while (rc == 0 && !lp_interrupt_signal()) {
        bool has_next = lp_step_iterator_next(&next, load);
        load->skipped = next.skipped;
        /* Tearing a fleet down may take minutes. */
        if (has_next || run->plan.fleet_map)
            rc = save(run, err);
        if (!has_next)
            break;
        if (rc == 0)
            rc = run_step(run, &next, progress, err);
    }
    if (rc == 0 && run->progression.axes[0].search > 0)
        lp_search_conclude(&run->progression.axes[0], run->plan.repeat, load);
    return rc;
}

static void drop_steps(struct lp_run *run)
{
    struct lp_load *load = lp_load_of(&run->result);
    for (size_t i = 0; i < load->step_count; i++)
        lp_step_done(&load->steps[i]);
    free(LP_TAKE(load->steps));
    load->step_count = load->skipped = run->load_end_ns = 0;
    if (run->checkpoint)
        lp_checkpoint_forget_steps(run->checkpoint);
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
static int run_rounds(struct lp_run *run, struct lp_progress *progress, struct lp_error *err)
{
    int rc = 0;
    while (rc == 0 && (rc = await_user(run, progress, err)) > 0) {
        drop_steps(run);
        rc = run_steps(run, progress, err);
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

static void tell_of_attempt(void *monitor, const char *probe, const char *breach)
{
    lp_monitor_add_attempt(monitor, probe, breach);
}

int lp_run_execute(struct lp_run *run, struct lp_progress *progress,
                   struct lp_checkpoint *checkpoint, struct lp_error *err)
{
    run->checkpoint = checkpoint;
    lp_monitor_start(run->monitor);
    int rc = run->plan.fleet_map ? lp_fleet_run_start(&run->fleet, progress, err)
                                 : lp_resources_prepare(&run->resources, progress, err);
    if (rc == 0)
        rc = lp_prober_start(&run->plan, tell_of_attempt, run->monitor, &run->prober, err);
    bool is_runnable = rc != -EINVAL;
    if (rc == 0) {
        rc = (run->rounds ? run_rounds : run_steps)(run, progress, err);
        lp_prober_stop(LP_TAKE(run->prober), &run->result.probes);
        add_earlier_probes(run);
        /* Some input, such as a script, shows its faults only as the first step begins. */
        is_runnable = run->plan.fleet_map || lp_load_of(&run->result)->step_count > 0 ||
                      lp_interrupt_signal();
    }
    run->checkpoint = NULL;
    if (run->plan.fleet_map)
        rc = stop_fleet(run, rc, err);
    if (!is_runnable && rc == -EINVAL)
        return rc;

    struct lp_result *result = &run->result;
    if (rc < 0 && rc != -EINTR)
        result->error = lp_secrets_hide_known(err->text);
    result->status = lp_interrupt_signal() ? LP_STATUS_INTERRUPTED
                     : rc < 0              ? LP_STATUS_INCOMPLETE
                                           : LP_STATUS_COMPLETE;
    renew_warnings(run);
    return 0;
}
