#include "engine/shard_group.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "engine/collect.h"
#include "engine/intervals.h"
#include "engine/live.h"

#define TICK_NS (250 * LP_MS)
/* Time for every shard to wake and see the window before it begins. */
#define LEAD_NS (3 * LP_MS)
/* Added to the longest wait that a healthy shard can be in, before it counts as held. */
#define PATIENCE_NS (2 * LP_S)

/* On the heap, since a stuck shard keeps pointing at it. */
struct crew {
    const struct lp_step_config *order;
    const struct lp_shard_group_config *task;
    struct lp_signals signals;
    struct lp_meters meters;
    void **shared; /* For each job. */
    struct lp_shard *shards;
    size_t shard_count;
    uint64_t halted_ns;
    bool start_noted;
};

static const struct lp_workload *workload_of(const struct crew *crew, size_t job)
{
    return lp_workloads[lp_workload_index(crew->task->jobs[job].job)];
}

static bool is_stuck(const struct crew *crew)
{
    for (size_t i = 0; i < crew->shard_count; i++)
        if (crew->shards[i].stuck)
            return true;
    return false;
}

static void crew_freep(struct crew **pointer)
{
    static struct crew *volatile left_to_the_kernel; /* Reachable, so not reported as a leak. */
    struct crew *crew = *pointer;
    for (size_t i = 0; i < crew->shard_count; i++)
        lp_shard_done(&crew->shards[i]);
    if (is_stuck(crew)) {
        left_to_the_kernel = crew;
        (void)left_to_the_kernel;
        return;
    }
    for (size_t i = 0; i < crew->task->job_count; i++)
        if (crew->shared[i])
            workload_of(crew, i)->end(crew->shared[i]);
    free(crew->meters.classes);
    lp_closep(&crew->signals.news_fd);
    free(crew->shared);
    free(crew->shards);
    free(crew);
}

static int begin_jobs(struct crew *crew, struct lp_error *err)
{
    const struct lp_step_config *order = crew->order;
    for (size_t i = 0; i < crew->task->job_count; i++) {
        const struct lp_job *job = crew->task->jobs[i].declared;
        if (job->slots == 0 || !workload_of(crew, i)->begin)
            continue;
        int rc =
            workload_of(crew, i)->begin(order->resources->parts[lp_workload_index(job)],
                                        order->plan, job, &crew->shared[i], order->warnings, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "job \"%s\"", job->name);
    }
    return 0;
}

/* The shard's queue for the job's resource: its CPU, or one of its disks. `disks` names those. */
static struct lp_fair_queue *queue_for(struct crew *crew, struct lp_shard *shard,
                                       const struct lp_shard_group_job *entry, dev_t *disks)
{
    struct lp_fair_queue **queue = &shard->cpu_queue;
    if (entry->job->type != LP_JOB_CPU) {
        size_t i = 0;
        while (i < shard->disk_queue_count && disks[i] != entry->terms.disk)
            i++;
        disks[i] = entry->terms.disk;
        queue = i < shard->disk_queue_count
                    ? &shard->disk_queues[i]
                    : LP_APPEND(shard->disk_queues, shard->disk_queue_count);
    }
    if (!*queue)
        *queue = lp_fair_queue_new(crew->order->plan, &crew->meters);
    return *queue;
}

static void add_flows(struct crew *crew, struct lp_shard *shard)
{
    const struct lp_plan *plan = crew->order->plan;
    dev_t disks[LP_JOBS_MAX] = {0};
    for (size_t i = 0; i < crew->task->job_count; i++) {
        const struct lp_shard_group_job *entry = &crew->task->jobs[i];
        uint32_t index = 0;
        while (index < entry->job->shard_count && entry->job->shard_ids[index] != shard->id)
            index++;
        if (index == entry->job->shard_count)
            continue;
        if (!shard->flows) /* Flows point into themselves, so the array cannot grow. */
            shard->flows = lp_alloc_array(crew->task->job_count, sizeof *shard->flows);
        struct lp_flow *flow = &shard->flows[shard->flow_count++];
        uint64_t job_seed =
            lp_random_derive(crew->order->seed, (uint64_t)(entry->declared - plan->jobs));
        lp_flow_init(flow, entry->job, workload_of(crew, i), index,
                     lp_random_derive(job_seed, shard->id));
        flow->shared = crew->shared[i];
        flow->pacer.stagger = crew->order->hooks ? crew->order->hooks->stagger : 0;
        flow->timer_grain_ns = plan->task_quota_ns;
        if (entry->terms.queued)
            lp_fair_queue_add(queue_for(crew, shard, entry, disks), flow, &entry->terms);
    }
}

static int start_shards(struct crew *crew, struct lp_error *err)
{
    const struct lp_plan *plan = crew->order->plan;
    for (uint32_t id = 0; id < plan->shards; id++) {
        struct lp_shard *shard = &crew->shards[crew->shard_count];
        *shard = (struct lp_shard){.id = id, .plan = plan, .signals = &crew->signals};
        add_flows(crew, shard);
        if (shard->flow_count == 0)
            continue;
        int rc = lp_shard_start(shard, err);
        if (rc < 0) {
            lp_shard_done(shard);
            return rc;
        }
        crew->shard_count++;
    }
    return 0;
}

static void wake_all(const struct crew *crew)
{
    for (size_t i = 0; i < crew->shard_count; i++)
        lp_shard_wake(&crew->shards[i]);
}

static void halt(struct crew *crew)
{
    if (crew->halted_ns)
        return;
    crew->halted_ns = lp_now_ns();
    atomic_store(&crew->signals.halt, true);
    wake_all(crew);
}

/* Halts the others if a shard has failed, or on a signal. */
static bool all_reached(struct crew *crew, enum lp_shard_phase phase)
{
    bool all = true;
    for (size_t i = 0; i < crew->shard_count; i++) {
        enum lp_shard_phase reached = atomic_load(&crew->shards[i].phase);
        if (reached == LP_SHARD_MEASURED && crew->shards[i].rc < 0)
            halt(crew);
        all = all && reached >= phase;
    }
    if (lp_interrupt_signal() || atomic_load(&crew->signals.halt))
        halt(crew);
    return all;
}

static void await_news(const struct crew *crew, uint64_t wait_ns)
{
    struct pollfd news = {.fd = crew->signals.news_fd, .events = POLLIN};
    const struct timespec timeout = lp_timespec(wait_ns);
    if (ppoll(&news, 1, &timeout, NULL) > 0)
        eventfd_read(news.fd, &(eventfd_t){0});
}

/* Once the window has closed, a healthy shard wakes at least once a timeout, or soon after a halt.
 */
static void rescue_held_shards(struct crew *crew, uint64_t now_ns)
{
    uint64_t stop_ns = crew->signals.window.stop_ns;
    uint64_t patience_ns = PATIENCE_NS;
    for (size_t i = 0; !crew->halted_ns && i < crew->task->job_count; i++)
        patience_ns = LP_MAX(patience_ns, PATIENCE_NS + crew->task->jobs[i].job->timeout_ns);
    uint64_t from_ns = crew->halted_ns ? crew->halted_ns + PATIENCE_NS : stop_ns + PATIENCE_NS;
    if (now_ns < from_ns || now_ns < patience_ns)
        return;
    for (size_t i = 0; i < crew->shard_count; i++)
        lp_shard_rescue(&crew->shards[i], now_ns - patience_ns,
                        crew->halted_ns ? crew->halted_ns : stop_ns);
}

static void open_window(struct crew *crew)
{
    const struct lp_shard_group_config *task = crew->task;
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < task->job_count; i++)
        longest_ns = LP_MAX(longest_ns, task->jobs[i].job->duration_ns);
    struct lp_window *window = &crew->signals.window;
    struct lp_step_hooks *hooks = crew->order->hooks;
    uint64_t agreed_ns = hooks ? hooks->await_start(hooks) : 0;
    if (agreed_ns == LP_NEVER) {
        halt(crew);
        return;
    }
    uint64_t soonest_ns = lp_now_ns() + LEAD_NS;
    window->begin_ns = LP_MAX(agreed_ns, soonest_ns);
    window->start_ns = window->begin_ns + task->warmup_ns;
    window->stop_ns = window->start_ns + longest_ns;
    atomic_store(&crew->signals.go, true);
    wake_all(crew);
}

static void note_start(struct crew *crew)
{
    struct lp_step_hooks *hooks = crew->order->hooks;
    uint64_t first_ns = LP_NEVER;
    for (size_t i = 0; i < crew->shard_count; i++) {
        uint64_t began_ns = atomic_load(&crew->shards[i].began_ns);
        first_ns = began_ns ? LP_MIN(first_ns, began_ns) : first_ns;
    }
    if (hooks && first_ns != LP_NEVER && !crew->start_noted) {
        crew->start_noted = true;
        hooks->note_start(hooks, first_ns);
    }
}

/* Ticks keep time with the window, so that one waking serves an interval too. */
static uint64_t next_tick_ns(const struct crew *crew, uint64_t now_ns)
{
    uint64_t start_ns = crew->signals.window.start_ns;
    if (!atomic_load(&crew->signals.go) || now_ns + TICK_NS < start_ns)
        return now_ns + TICK_NS;
    return start_ns + ((LP_MAX(now_ns, start_ns) - start_ns) / TICK_NS + 1) * TICK_NS;
}

static void watch(struct crew *crew, struct lp_intervals *laps)
{
    const struct lp_step_config *order = crew->order;
    LP_AUTO(lp_live_freep)
    struct lp_live *live = lp_live_new(crew->task, crew->shards, crew->shard_count);
    uint64_t tick_ns = next_tick_ns(crew, lp_now_ns());
    while (!all_reached(crew, LP_SHARD_MEASURED)) {
        uint64_t now_ns = lp_now_ns();
        uint64_t interval_ns = LP_NEVER;
        if (atomic_load(&crew->signals.go) && !crew->halted_ns) {
            note_start(crew);
            interval_ns = lp_intervals_tick(laps, &crew->signals.window, now_ns);
        }
        if (now_ns < tick_ns) {
            await_news(crew, LP_MIN(tick_ns, interval_ns) - now_ns);
            continue;
        }
        /* If this thread was held up too, so may the shards have been, through no disk's fault. */
        bool on_time = now_ns - tick_ns < TICK_NS;
        tick_ns = next_tick_ns(crew, now_ns);
        if (!atomic_load(&crew->signals.go))
            continue;
        struct lp_progress_event event = order->event;
        if (!crew->halted_ns && !order->hooks) {
            lp_live_read(live, &crew->signals.window, now_ns, &event);
            order->progress->show(order->progress, &event);
        }
        if (on_time)
            rescue_held_shards(crew, now_ns);
    }
}

static bool window_opened(const struct crew *crew)
{
    if (!atomic_load(&crew->signals.go))
        return false;
    for (size_t i = 0; i < crew->shard_count; i++)
        if (crew->shards[i].stop_ns > crew->signals.window.start_ns)
            return true;
    return crew->shard_count == 0; /* Every job is idle. */
}

int lp_shard_group_run(const struct lp_step_config *order, const struct lp_shard_group_config *task,
                       struct lp_step *step, struct lp_error *err)
{
    LP_AUTO(crew_freep) struct crew *crew = lp_alloc(sizeof *crew);
    crew->order = order;
    crew->task = task;
    crew->shared = lp_alloc_array(task->job_count, sizeof *crew->shared);
    crew->shards = lp_alloc_array(order->plan->shards, sizeof *crew->shards);
    crew->meters.classes = lp_alloc_array(order->plan->class_count, sizeof(struct lp_meter));
    crew->signals.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (crew->signals.news_fd < 0)
        return lp_error_errno(err, errno, "start the step");

    int rc = begin_jobs(crew, err);
    if (rc == 0)
        rc = start_shards(crew, err);
    if (rc < 0)
        halt(crew);
    while (!all_reached(crew, LP_SHARD_READY))
        await_news(crew, TICK_NS);
    const struct lp_machine_use use = lp_cpus_machine_use();
    unsigned resumptions = lp_interrupt_resumptions();
    if (!crew->halted_ns)
        open_window(crew);
    LP_AUTO(lp_intervals_freep)
    struct lp_intervals *laps = lp_intervals_new(order, task, crew->shards, crew->shard_count);
    watch(crew, laps);
    note_start(crew);
    if (lp_interrupt_resumptions() != resumptions)
        lp_warnings_add(order->warnings, "generator_limit",
                        "longpole was suspended during step %zu; its figures count that pause "
                        "against the target",
                        order->event.step);

    step->partial |= crew->halted_ns != 0;
    if (window_opened(crew)) {
        lp_gather(task, crew->shards, crew->shard_count, use, step, order->warnings);
        lp_intervals_finish(laps, step);
    }
    for (size_t i = 0; rc == 0 && i < crew->shard_count; i++)
        rc = lp_gather_trouble(&crew->shards[i], err);
    return rc;
}
