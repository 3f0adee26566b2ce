#include "engine/shard_group.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/cpu_quota.h"
#include "base/interrupt.h"
#include "engine/collect.h"
#include "engine/intervals.h"
#include "engine/suspension.h"

#define TICK_NS (250 * LP_MS)
/* Time for every shard to wake and see the window before it begins. */
#define LEAD_NS (3 * LP_MS)
/* Added to the longest wait that a healthy shard can be in, before it counts as blocked. */
#define GRACE_NS (2 * LP_S)

/* On the heap, since a stuck shard keeps pointing at it. */
struct shard_group {
    const struct lp_step_config *step;
    const struct lp_shard_group_config *config;
    struct lp_signals signals;
    struct lp_meters meters;
    struct lp_job_run *runs; /* For each job. */
    struct lp_shard *shards;
    size_t shard_count;
    struct lp_suspension suspension;
    uint64_t halted_ns;
    bool start_noted;
    struct lp_cpu_quota quota; /* As the window opened, once `quota_noted`. */
    bool quota_noted;
};

static const struct lp_workload *workload_of(const struct shard_group *group, size_t job)
{
    return lp_workload_of(group->config->jobs[job].job);
}

static bool is_stuck(const struct shard_group *group)
{
    for (size_t i = 0; i < group->shard_count; i++)
        if (group->shards[i].stuck)
            return true;
    return false;
}

static void group_freep(struct shard_group **pointer)
{
    static struct shard_group *volatile abandoned; /* Reachable, so not reported as a leak. */
    struct shard_group *group = *pointer;
    for (size_t i = 0; i < group->shard_count; i++)
        lp_shard_done(&group->shards[i]);
    if (is_stuck(group)) {
        abandoned = group;
        (void)abandoned;
        return;
    }
    for (size_t i = 0; i < group->config->job_count; i++) {
        lp_breakdown_done(&group->runs[i].breakdown);
        if (group->runs[i].shared)
            workload_of(group, i)->end(group->runs[i].shared);
    }
    free(group->meters.classes);
    lp_closep(&group->signals.event_fd);
    free(group->runs);
    free(group->shards);
    free(group);
}

static int begin_job(struct shard_group *group, size_t index, struct lp_error *err)
{
    const struct lp_step_config *step_config = group->step;
    const struct lp_shard_group_job *entry = &group->config->jobs[index];
    const struct lp_workload *workload = workload_of(group, index);
    struct lp_job_run *run = &group->runs[index];
    if (entry->declared->slots > 0 && workload->begin) {
        int rc = workload->begin(step_config->resources->parts[entry->declared->kind_index],
                                 step_config->plan, entry->declared, &run->shared,
                                 step_config->warnings, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "job \"%s\"", entry->declared->name);
        if (workload->shape)
            workload->shape(run->shared, &run->shape);
    }
    lp_breakdown_init(&run->breakdown, entry->job, run->shape.names, run->shape.name_count);
    atomic_store(&run->start_ns, entry->job->waits ? LP_NEVER : entry->job->start_ns);
    atomic_store(&run->flows_left, entry->job->shard_count);
    group->signals.some_job_waits |= entry->job->waits;
    return 0;
}

/* The shard's queue for the job's resource: its CPU, or one of its disks. `disks` names those. */
static struct lp_fair_queue *queue_for(struct shard_group *group, struct lp_shard *shard,
                                       const struct lp_shard_group_job *entry, dev_t *disks)
{
    struct lp_fair_queue **queue = &shard->cpu_queue;
    if (entry->job->resource != LP_RESOURCE_CPU) {
        size_t i = 0;
        while (i < shard->disk_queue_count && disks[i] != entry->parameters.disk)
            i++;
        disks[i] = entry->parameters.disk;
        queue = i < shard->disk_queue_count
                    ? &shard->disk_queues[i]
                    : LP_APPEND(shard->disk_queues, shard->disk_queue_count);
    }
    if (!*queue)
        *queue = lp_fair_queue_new(group->step->plan, &group->meters);
    return *queue;
}

static void place_in_fleet(struct lp_flow *flow, const struct lp_step_hooks *hooks,
                           uint64_t job_index)
{
    uint32_t agents = LP_MAX(hooks->agent_count, 1);
    flow->pacer.stagger = hooks->stagger;
    flow->agent = hooks->agent_index;
    flow->agent_count = agents;
    flow->fleet_id = lp_random_derive(hooks->step_id, job_index);
    flow->fleet_index = hooks->agent_index + (uint64_t)agents * flow->index;
    flow->fleet_count *= agents;
}

static void add_flows(struct shard_group *group, struct lp_shard *shard)
{
    const struct lp_plan *plan = group->step->plan;
    dev_t disks[LP_JOBS_MAX] = {0};
    for (size_t i = 0; i < group->config->job_count; i++) {
        const struct lp_shard_group_job *entry = &group->config->jobs[i];
        uint32_t index = 0;
        while (index < entry->job->shard_count && entry->job->shard_ids[index] != shard->id)
            index++;
        if (index == entry->job->shard_count)
            continue;
        if (!shard->flows) { /* Flows point into themselves, so the array cannot grow. */
            shard->flows = lp_alloc_array(group->config->job_count, sizeof *shard->flows);
            shard->runs = lp_alloc_array(group->config->job_count, sizeof(struct lp_job_run *));
        }
        struct lp_job_run *run = shard->runs[shard->flow_count] = &group->runs[i];
        struct lp_flow *flow = &shard->flows[shard->flow_count++];
        uint64_t job_index = (uint64_t)(entry->declared - plan->jobs);
        uint64_t job_seed = lp_random_derive(group->step->seed, job_index);
        lp_flow_init(flow, entry->job, workload_of(group, i), index,
                     lp_random_derive(job_seed, shard->id));
        flow->shared = run->shared;
        flow->length_ns = run->shape.length_ns;
        flow->breakdown = run->breakdown.shards[index];
        if (group->step->hooks)
            place_in_fleet(flow, group->step->hooks, job_index);
        flow->timer_grain_ns =
            entry->job->sleep_type == LP_SLEEP_LOWRES ? plan->task_quota_ns : entry->job->tick_ns;
        if (entry->parameters.queued)
            lp_fair_queue_add(queue_for(group, shard, entry, disks), flow, &entry->parameters);
    }
}

static int start_shards(struct shard_group *group, struct lp_error *err)
{
    const struct lp_plan *plan = group->step->plan;
    for (uint32_t id = 0; id < plan->shards; id++) {
        struct lp_shard *shard = &group->shards[group->shard_count];
        *shard = (struct lp_shard){.id = id, .plan = plan, .signals = &group->signals};
        add_flows(group, shard);
        if (shard->flow_count == 0)
            continue;
        int rc = lp_shard_start(shard, err);
        if (rc < 0) {
            lp_shard_done(shard);
            return rc;
        }
        group->shard_count++;
    }
    return 0;
}

static void wake_all(const struct shard_group *group)
{
    for (size_t i = 0; i < group->shard_count; i++)
        lp_shard_wake(&group->shards[i]);
}

static void halt(struct shard_group *group)
{
    if (group->halted_ns)
        return;
    group->halted_ns = lp_now_ns();
    atomic_store(&group->signals.halt, true);
    wake_all(group);
}

/* Halts the others if a shard has failed, or on a signal. */
static bool all_reached(struct shard_group *group, enum lp_shard_phase phase)
{
    bool all = true;
    for (size_t i = 0; i < group->shard_count; i++) {
        enum lp_shard_phase reached = atomic_load(&group->shards[i].phase);
        /* A job that waits for a stuck one would never start. */
        if (reached == LP_SHARD_MEASURED &&
            (group->shards[i].rc < 0 || (group->shards[i].stuck && group->signals.some_job_waits)))
            halt(group);
        all = all && reached >= phase;
    }
    if (lp_interrupt_signal() || atomic_load(&group->signals.halt))
        halt(group);
    return all;
}

static void await_shards(const struct shard_group *group, uint64_t wait_ns)
{
    struct pollfd wakeup = {.fd = group->signals.event_fd, .events = POLLIN};
    const struct timespec timeout = lp_timespec(wait_ns);
    if (ppoll(&wakeup, 1, &timeout, NULL) > 0)
        eventfd_read(wakeup.fd, &(eventfd_t){0});
}

/* When the last job's window is expected to close. */
static uint64_t stage_stop_ns(const struct shard_group *group, uint64_t now_ns)
{
    uint64_t opened_ns = group->signals.window.start_ns;
    uint64_t stop_ns = opened_ns;
    for (size_t i = 0; i < group->config->job_count; i++) {
        const struct lp_job *job = group->config->jobs[i].job;
        uint64_t offset_ns = atomic_load(&group->runs[i].start_ns);
        uint64_t start_ns = offset_ns == LP_NEVER ? LP_MAX(now_ns, opened_ns + job->start_ns)
                                                  : opened_ns + offset_ns;
        uint64_t length_ns = job->is_timed ? group->runs[i].shape.length_ns : LP_NEVER;
        stop_ns = LP_MAX(stop_ns, start_ns + LP_MIN(job->duration_ns, length_ns));
    }
    return stop_ns;
}

/* Of the jobs that have a start. One that waits for a blocked shard never gets any. */
static uint64_t latest_known_stop_ns(const struct shard_group *group)
{
    uint64_t latest_ns = 0;
    for (size_t i = 0; i < group->config->job_count; i++) {
        uint64_t offset_ns = atomic_load(&group->runs[i].start_ns);
        if (offset_ns != LP_NEVER)
            latest_ns = LP_MAX(latest_ns, offset_ns + group->config->jobs[i].job->duration_ns);
    }
    return group->signals.window.start_ns + latest_ns;
}

static bool must_wait(const struct shard_group *group, const struct lp_job *job)
{
    for (size_t i = 0; i < group->config->job_count; i++) {
        const struct lp_job_run *run = &group->runs[i];
        if (atomic_load(&run->start_ns) != LP_NEVER && atomic_load(&run->flows_left) == 0)
            continue;
        for (uint32_t j = 0; j < job->predecessor_count; j++)
            if (group->config->jobs[i].job == &group->step->plan->jobs[job->predecessors[j]])
                return true;
    }
    return false;
}

/* Gives a start to each job whose predecessors have ended. */
static void start_waiting_jobs(struct shard_group *group, uint64_t now_ns)
{
    uint64_t opened_ns = group->signals.window.start_ns;
    uint64_t offset_ns = LP_MAX(now_ns, opened_ns) + LEAD_NS - opened_ns;
    for (size_t i = 0; i < group->config->job_count; i++) {
        const struct lp_job *job = group->config->jobs[i].job;
        if (atomic_load(&group->runs[i].start_ns) != LP_NEVER || must_wait(group, job))
            continue;
        atomic_store(&group->runs[i].start_ns, offset_ns + job->start_after_ns);
        wake_all(group);
        /* An idle job ends as it starts, which may free another. */
        eventfd_write(group->signals.event_fd, 1);
    }
}

/* Once the window has closed, a healthy shard wakes at least once a timeout, or soon after a halt.
 */
static void rescue_blocked_shards(struct shard_group *group, uint64_t now_ns)
{
    uint64_t stop_ns = latest_known_stop_ns(group);
    uint64_t grace_ns = GRACE_NS;
    for (size_t i = 0; !group->halted_ns && i < group->config->job_count; i++)
        grace_ns = LP_MAX(grace_ns, GRACE_NS + group->config->jobs[i].job->timeout_ns);
    uint64_t from_ns = group->halted_ns ? group->halted_ns + GRACE_NS : stop_ns + GRACE_NS;
    if (now_ns < from_ns || now_ns < grace_ns)
        return;
    for (size_t i = 0; i < group->shard_count; i++)
        lp_shard_rescue(&group->shards[i], now_ns - grace_ns,
                        group->halted_ns ? group->halted_ns : stop_ns);
}

static void open_window(struct shard_group *group)
{
    const struct lp_shard_group_config *config = group->config;
    struct lp_window *window = &group->signals.window;
    struct lp_step_hooks *hooks = group->step->hooks;
    uint64_t agreed_ns = hooks ? hooks->await_start(hooks) : 0;
    if (agreed_ns == LP_NEVER) {
        halt(group);
        return;
    }
    uint64_t soonest_ns = lp_now_ns() + LEAD_NS;
    window->begin_ns = LP_MAX(agreed_ns, soonest_ns);
    window->start_ns = window->begin_ns + config->warmup_ns;
    atomic_store(&group->signals.go, true);
    wake_all(group);
}

static void note_start(struct shard_group *group)
{
    struct lp_step_hooks *hooks = group->step->hooks;
    uint64_t first_ns = LP_NEVER;
    for (size_t i = 0; i < group->shard_count; i++) {
        uint64_t began_ns = atomic_load(&group->shards[i].began_ns);
        first_ns = began_ns ? LP_MIN(first_ns, began_ns) : first_ns;
    }
    if (hooks && first_ns != LP_NEVER && !group->start_noted) {
        group->start_noted = true;
        hooks->note_start(hooks, first_ns);
    }
}

static void note_quota(struct shard_group *group, uint64_t now_ns)
{
    if (group->quota_noted || now_ns + LP_SUSPENSION_SLEEP_NS < group->signals.window.start_ns)
        return;
    group->quota_noted = true;
    group->quota = lp_cpu_quota_read("");
}

static void add_throttling(const struct lp_cpu_quota *before, struct lp_throttling *sum)
{
    const struct lp_cpu_quota after = before->cpus > 0 ? lp_cpu_quota_read("") : *before;
    if (after.cpus == 0 || after.periods < before->periods ||
        after.throttled_periods < before->throttled_periods)
        return;
    sum->cpus = after.cpus;
    sum->period_s = lp_seconds(after.period_ns);
    sum->periods += after.periods - before->periods;
    sum->throttled_periods += after.throttled_periods - before->throttled_periods;
}

/* Ticks keep time with the window, so that one waking serves an interval too. */
static uint64_t next_tick_ns(const struct shard_group *group, uint64_t now_ns)
{
    uint64_t start_ns = group->signals.window.start_ns;
    if (!atomic_load(&group->signals.go) || now_ns + TICK_NS < start_ns)
        return now_ns + TICK_NS;
    return start_ns + ((LP_MAX(now_ns, start_ns) - start_ns) / TICK_NS + 1) * TICK_NS;
}

/* Or less, so as to notice when the process is stopped. */
static void sleep_until(struct shard_group *group, uint64_t due_ns)
{
    uint64_t now_ns = lp_now_ns();
    uint64_t wait_ns = LP_MIN(LP_MAX(due_ns, now_ns) - now_ns, LP_SUSPENSION_SLEEP_NS);
    await_shards(group, wait_ns);
    if (atomic_load(&group->signals.go))
        lp_suspension_note(&group->suspension, group->signals.window.start_ns, now_ns + wait_ns,
                           lp_now_ns());
}

static void watch(struct shard_group *group, struct lp_intervals *intervals)
{
    const struct lp_step_config *step_config = group->step;
    const struct lp_window *window = &group->signals.window;
    uint64_t tick_ns = next_tick_ns(group, lp_now_ns());
    while (!all_reached(group, LP_SHARD_MEASURED)) {
        uint64_t now_ns = lp_now_ns();
        uint64_t interval_ns = LP_NEVER;
        if (atomic_load(&group->signals.go) && !group->halted_ns) {
            note_start(group);
            note_quota(group, now_ns);
            start_waiting_jobs(group, now_ns);
            interval_ns = lp_intervals_tick(intervals, window->start_ns, now_ns);
        }
        if (now_ns < tick_ns) {
            sleep_until(group, LP_MIN(tick_ns, interval_ns));
            continue;
        }
        /* If this thread was paused, the shards may have been too, and no disk is to blame. */
        bool on_time = now_ns - tick_ns < TICK_NS;
        tick_ns = next_tick_ns(group, now_ns);
        if (!atomic_load(&group->signals.go))
            continue;
        if (!group->halted_ns)
            lp_step_show_progress(step_config, window->start_ns, stage_stop_ns(group, now_ns),
                                  now_ns);
        if (on_time)
            rescue_blocked_shards(group, now_ns);
    }
}

static bool window_opened(const struct shard_group *group)
{
    if (!atomic_load(&group->signals.go))
        return false;
    for (size_t i = 0; i < group->shard_count; i++)
        if (group->shards[i].stop_ns > group->signals.window.start_ns)
            return true;
    return group->shard_count == 0; /* Every job is idle. */
}

/* `rows` are those of the group's jobs, in their order. */
static int finish_jobs(const struct shard_group *group, const struct lp_row *rows,
                       struct lp_error *err)
{
    for (size_t i = 0; i < group->config->job_count; i++) {
        const struct lp_job *job = group->config->jobs[i].job;
        void *shared = group->runs[i].shared;
        int rc = shared && workload_of(group, i)->finish
                     ? workload_of(group, i)->finish(shared, rows, err)
                     : 0;
        if (rc < 0)
            return lp_error_wrap(err, rc, "job \"%s\"", job->name);
        rows += job->op_count;
    }
    return 0;
}

int lp_shard_group_run(const struct lp_step_config *step_config,
                       const struct lp_shard_group_config *config, struct lp_step *step,
                       struct lp_error *err)
{
    LP_AUTO(group_freep) struct shard_group *group = lp_alloc(sizeof *group);
    group->step = step_config;
    group->config = config;
    group->runs = lp_alloc_array(config->job_count, sizeof *group->runs);
    group->shards = lp_alloc_array(step_config->plan->shards, sizeof *group->shards);
    group->meters.classes = lp_alloc_array(step_config->plan->class_count, sizeof(struct lp_meter));
    group->signals.event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (group->signals.event_fd < 0)
        return lp_error_errno(err, errno, "start the step");

    int rc = 0;
    for (size_t i = 0; rc == 0 && i < config->job_count; i++)
        rc = begin_job(group, i, err);
    if (rc == 0)
        rc = start_shards(group, err);
    if (rc < 0)
        halt(group);
    while (!all_reached(group, LP_SHARD_READY))
        await_shards(group, TICK_NS);
    const struct lp_machine_use use = lp_cpus_machine_use();
    if (!group->halted_ns)
        open_window(group);
    LP_AUTO(lp_intervals_freep)
    struct lp_intervals *intervals =
        lp_intervals_new(step_config, config, group->runs, group->shards, group->shard_count);
    watch(group, intervals);
    note_start(group);
    add_throttling(&group->quota, &step->throttling);
    step->suspended_s += lp_seconds(group->suspension.total_ns);

    step->partial |= group->halted_ns != 0;
    const struct lp_row *rows = NULL;
    if (window_opened(group)) {
        size_t first_row = step->row_count;
        lp_collect_step(config, group->runs, group->shards, group->shard_count, use, step,
                        step_config->warnings);
        lp_intervals_finish(intervals);
        rows = step->rows + first_row;
    }
    for (size_t i = 0; rc == 0 && i < group->shard_count; i++)
        rc = lp_collect_error(&group->shards[i], err);
    return rc == 0 && rows ? finish_jobs(group, rows, err) : rc;
}
