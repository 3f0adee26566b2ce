#include "engine/shard.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"

/* After a halt: how long what was due is still sent, and how long answers are waited for. */
#define HALT_SENDING_NS (200 * LP_MS)
#define HALT_GRACE_NS LP_S
/* Before the disk is blamed: it may be this thread that was held up, with the answers waiting. */
#define FINAL_POLL_NS (100 * LP_MS)
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

/* Values of waits_since_ns that are no time. Whoever swaps a time for one of them owns the flows:
 * the shard as it returns from the kernel, or its rescuer. */
#define NOT_WAITING UINT64_C(0)
#define RESCUED UINT64_C(1)

static void set_phase(struct lp_shard *shard, enum lp_shard_phase phase)
{
    int event_fd = shard->signals->event_fd;
    atomic_store(&shard->phase, phase);
    eventfd_write(event_fd, 1);
}

/* In huge pages where that wastes little: a large request is then one segment, not hundreds. Every
 * page is touched now, so that no request pays for that. */
static void *new_buffers(size_t size)
{
    size_t grain = size >= HUGE_PAGE_BYTES / 8 ? HUGE_PAGE_BYTES : (size_t)getpagesize();
    size = (size + grain - 1) / grain * grain;
    void *buffers = aligned_alloc(grain, size);
    if (buffers && grain == HUGE_PAGE_BYTES)
        madvise(buffers, size, MADV_HUGEPAGE);
    return buffers ? memset(buffers, 0, size) : NULL;
}

static int open_flows(struct lp_shard *shard, struct lp_error *err)
{
    struct lp_io_needs needs = {.wake_fd = shard->wake_fd};
    LP_AUTO(lp_freep) size_t *offsets = lp_alloc_array(shard->flow_count, sizeof *offsets);
    for (size_t i = 0; i < shard->flow_count; i++) {
        offsets[i] = needs.buffer_bytes;
        if (shard->flows[i].workload->need)
            shard->flows[i].workload->need(&shard->flows[i], &needs);
    }
    if (needs.buffer_bytes > 0) {
        shard->buffers = needs.buffers = new_buffers(needs.buffer_bytes);
        if (!shard->buffers)
            return lp_error_errno(err, ENOMEM, "get %zu bytes of buffers", needs.buffer_bytes);
    }

    int rc = lp_io_open(shard->plan->backend, &needs, &shard->io, err);
    if (rc < 0)
        return rc;
    shard->path = *shard->io;
    for (size_t i = 0; i < shard->flow_count; i++) {
        struct lp_flow *flow = &shard->flows[i];
        flow->io = shard->io;
        flow->waits_since_ns = &shard->waits_since_ns;
        if (flow->workload->open)
            flow->workload->open(flow, shard->buffers ? shard->buffers + offsets[i] : NULL);
    }
    return 0;
}

static uint64_t poll_flow(struct lp_flow *flow, uint64_t now_ns)
{
    return flow->workload->poll ? flow->workload->poll(flow, now_ns) : LP_NEVER;
}

/* A turn of the loop before the window is known. */
static int wait_for_io(struct lp_shard *shard, uint64_t deadline_ns, struct lp_error *err)
{
    struct lp_io *io = shard->io;
    for (size_t i = 0; i < shard->flow_count; i++) {
        uint64_t poll_ns = poll_flow(&shard->flows[i], lp_now_ns());
        deadline_ns = LP_MIN(deadline_ns, poll_ns);
    }
    int rc = io->ops->wait(io, lp_now_ns(), deadline_ns);
    if (rc < 0)
        return lp_error_errno(err, -rc, "wait on %s", io->ops->name);
    io->ops->dispatch(io, lp_now_ns());
    return 0;
}

/* A flow that is not ready within its timeout starts as it is: its requests will tell why. */
static int get_ready(struct lp_shard *shard, struct lp_error *err)
{
    uint64_t opened_ns = lp_now_ns();
    for (;;) {
        uint64_t deadline_ns = 0;
        for (size_t i = 0; i < shard->flow_count; i++) {
            struct lp_flow *flow = &shard->flows[i];
            uint64_t timeout_ns = LP_MAX(flow->job->timeout_ns, flow->ready_timeout_ns);
            if (flow->workload->get_ready && !flow->workload->get_ready(flow))
                deadline_ns = LP_MAX(deadline_ns, opened_ns + timeout_ns);
            if (flow->fault)
                atomic_store(&shard->signals->halt, true);
        }
        if (deadline_ns <= lp_now_ns() || atomic_load(&shard->signals->halt))
            return 0;
        int rc = wait_for_io(shard, deadline_ns, err);
        if (rc < 0)
            return rc;
    }
}

static void stop_at(struct lp_shard *shard, uint64_t stop_ns)
{
    shard->stop_ns = LP_MIN(shard->stop_ns, stop_ns);
    for (size_t i = 0; i < shard->flow_count; i++)
        lp_flow_stop_at(&shard->flows[i], stop_ns);
}

/* As a rule, only a job that starts with its stage has a warm-up. False while it waits for
 * others. */
static bool start_flow(struct lp_shard *shard, size_t index)
{
    uint64_t offset_ns = atomic_load(&shard->runs[index]->start_ns);
    if (offset_ns == LP_NEVER)
        return false;
    struct lp_flow *flow = &shard->flows[index];
    const struct lp_window *stage = &shard->signals->window;
    uint64_t start_ns = stage->start_ns + offset_ns;
    bool warms_up = offset_ns == 0 || (flow->delays_warmup && !flow->job->waits);
    lp_flow_start(flow, &(struct lp_window){warms_up ? stage->begin_ns + offset_ns : start_ns,
                                            start_ns, start_ns + flow->job->duration_ns});
    return true;
}

static void start_flows(struct lp_shard *shard)
{
    if (shard->signals->some_job_waits)
        shard->has_ended = lp_alloc_array(shard->flow_count, sizeof *shard->has_ended);
    for (size_t i = 0; i < shard->flow_count; i++) {
        start_flow(shard, i);
        shard->stop_ns = LP_MAX(shard->stop_ns, shard->flows[i].window.stop_ns);
    }
}

/* For a flow with nothing to do: starts it if its turn has come, or else reports its end. Gives the
 * time to look again. */
static uint64_t pass_on(struct lp_shard *shard, size_t index, uint64_t now_ns)
{
    const struct lp_flow *flow = &shard->flows[index];
    if (flow->window.stop_ns == LP_NEVER)
        return start_flow(shard, index) ? now_ns : now_ns + LP_S;
    if (!shard->has_ended[index] && flow->out.count == 0) {
        shard->has_ended[index] = true;
        atomic_fetch_sub(&shard->runs[index]->flows_left, 1);
        eventfd_write(shard->signals->event_fd, 1);
    }
    /* The disk never answered, so those who wait for this job must not start. */
    if (flow->out.count > 0 && !atomic_exchange(&shard->signals->halt, true))
        eventfd_write(shard->signals->event_fd, 1);
    return LP_NEVER;
}

/* Whether the kernel still has requests that cannot be taken back. */
static bool awaits_the_disk(const struct lp_shard *shard)
{
    for (size_t i = 0; i < shard->flow_count; i++)
        if (shard->flows[i].out.count > 0 && !shard->flows[i].workload->cancel)
            return true;
    return false;
}

static void give_up_flows(struct lp_shard *shard, uint64_t now_ns)
{
    for (size_t i = 0; i < shard->flow_count; i++)
        lp_flow_give_up(&shard->flows[i], now_ns);
    shard->stuck = awaits_the_disk(shard);
}

/* Gives the next time at which the window's edge calls for a reading. */
static uint64_t read_cpu_use(struct lp_shard *shard, uint64_t now_ns)
{
    const struct lp_window *window = &shard->signals->window;
    /* With no warm-up, a reading at the very start would make the first requests late. */
    if (now_ns < LP_MIN(window->begin_ns, shard->stop_ns)) {
        shard->use_at_start = lp_cpus_thread_use();
        return window->begin_ns;
    }
    if (now_ns >= window->begin_ns && atomic_load(&shard->began_ns) == 0)
        atomic_store(&shard->began_ns, now_ns);
    if (now_ns >= shard->stop_ns) {
        shard->use_at_stop = lp_cpus_thread_use();
        return LP_NEVER;
    }
    if (now_ns < window->start_ns)
        return window->start_ns;
    if (window->begin_ns < window->start_ns || shard->use_at_start.at_ns == 0)
        shard->use_at_start = lp_cpus_thread_use();
    else /* It has slept since that reading. */
        shard->use_at_start.at_ns = window->start_ns;
    return shard->stop_ns;
}

/* Sends all that is due and may go; gives the time to do so again, or LP_NEVER at the end. */
static uint64_t advance_flows(struct lp_shard *shard, uint64_t now_ns, uint64_t sending_ends_ns)
{
    struct lp_flow *end = shard->flows + shard->flow_count;
    uint64_t deadline_ns = LP_NEVER;
    for (struct lp_flow *flow = shard->flows; flow < end; flow++) {
        if (flow->fault || now_ns >= sending_ends_ns) {
            lp_flow_stop_at(flow, now_ns);
            lp_flow_drop_backlog(flow, now_ns);
        }
        uint64_t next_ns = lp_flow_advance(flow, now_ns);
        uint64_t poll_ns = poll_flow(flow, now_ns);
        if (next_ns == LP_NEVER && shard->has_ended &&
            (poll_ns == LP_NEVER || flow->window.stop_ns == LP_NEVER))
            next_ns = pass_on(shard, (size_t)(flow - shard->flows), now_ns);
        deadline_ns = LP_MIN(deadline_ns, LP_MIN(next_ns, poll_ns));
        if (flow->job->resource == LP_RESOURCE_CPU && flow->queued.count > 0)
            deadline_ns = now_ns;
        if (flow->fault && !atomic_exchange(&shard->signals->halt, true)) {
            eventfd_write(shard->signals->event_fd, 1);
            deadline_ns = now_ns;
        }
    }
    for (size_t i = 0; i < shard->disk_queue_count; i++)
        while (lp_fair_queue_send(shard->disk_queues[i], now_ns, &deadline_ns))
            continue;
    for (struct lp_flow *flow = shard->flows; flow < end; flow++)
        if (now_ns >= flow->window.start_ns && now_ns < flow->window.stop_ns && !flow->exhausted)
            lp_depth_log_note(&flow->depth_log, flow->out.count, flow->queued.count, now_ns);
    return deadline_ns;
}

/* Lets cpu jobs hold the shard for a task quota, or one spin if that is longer. */
static void spin(struct lp_shard *shard)
{
    uint64_t now_ns = lp_now_ns();
    uint64_t until_ns = now_ns + shard->plan->task_quota_ns;
    for (uint64_t unused = LP_NEVER; now_ns < until_ns; now_ns = lp_now_ns()) {
        for (size_t i = 0; i < shard->flow_count; i++)
            if (shard->flows[i].job->resource == LP_RESOURCE_CPU)
                lp_flow_advance(&shard->flows[i], now_ns);
        if (!lp_fair_queue_send(shard->cpu_queue, now_ns, &unused))
            return;
    }
}

/* Each is LP_NEVER until it is known. */
struct ending {
    uint64_t sending_ns, give_up_ns; /* After a halt. */
    uint64_t last_look_ns;
};

/* Sends what is due; gives the time to wait until, or LP_NEVER once the shard is done. */
static uint64_t take_turn(struct lp_shard *shard, struct ending *ending, uint64_t now_ns)
{
    if (now_ns < ending->give_up_ns) {
        uint64_t deadline_ns = advance_flows(shard, now_ns, ending->sending_ns);
        if (deadline_ns != LP_NEVER)
            return LP_MIN(deadline_ns, ending->give_up_ns);
    }
    ending->last_look_ns = LP_MIN(ending->last_look_ns, now_ns + FINAL_POLL_NS);
    return now_ns < ending->last_look_ns && awaits_the_disk(shard) ? ending->last_look_ns
                                                                   : LP_NEVER;
}

/* The hot loop. Gives -ECANCELED if the shard was rescued, and must then touch nothing. */
static int measure(struct lp_shard *shard, struct lp_error *err)
{
    struct lp_io *io = shard->io;
    struct ending ending = {LP_NEVER, LP_NEVER, LP_NEVER};
    uint64_t reading_ns = 0;
    for (;;) {
        uint64_t now_ns = lp_now_ns();
        if (ending.give_up_ns == LP_NEVER &&
            atomic_load_explicit(&shard->signals->halt, memory_order_relaxed)) {
            stop_at(shard, now_ns);
            ending.sending_ns = now_ns + HALT_SENDING_NS;
            ending.give_up_ns = now_ns + HALT_GRACE_NS;
            reading_ns = reading_ns == LP_NEVER ? LP_NEVER : 0;
        }
        if (now_ns >= reading_ns) {
            reading_ns = read_cpu_use(shard, now_ns);
            continue; /* That took microseconds, which are not the target's. */
        }
        uint64_t deadline_ns = take_turn(shard, &ending, now_ns);
        if (deadline_ns == LP_NEVER)
            return 0;

        atomic_store_explicit(&shard->waits_since_ns, now_ns, memory_order_release);
        int rc = io->ops->wait(io, now_ns, deadline_ns);
        if (atomic_exchange(&shard->waits_since_ns, NOT_WAITING) == RESCUED)
            return -ECANCELED;
        if (rc < 0)
            return lp_error_errno(err, -rc, "wait on %s", io->ops->name);
        io->ops->dispatch(io, lp_now_ns());
        if (shard->cpu_queue)
            spin(shard);
    }
}

static void *run(void *argument)
{
    struct lp_shard *shard = argument;
    const struct lp_signals *signals = shard->signals;
    struct lp_error *err = &shard->error;
    const struct lp_plan *plan = shard->plan;
    int rc = plan->cpu_count ? lp_cpus_pin(plan->cpus[shard->id % plan->cpu_count], err) : 0;
    if (rc == 0)
        rc = open_flows(shard, err);
    if (rc == 0)
        rc = get_ready(shard, err);
    if (rc == 0)
        set_phase(shard, LP_SHARD_READY);
    while (rc == 0 && !atomic_load(&signals->go) && !atomic_load(&signals->halt))
        rc = wait_for_io(shard, LP_NEVER, err);

    if (rc == 0 && atomic_load(&signals->go)) {
        start_flows(shard);
        rc = measure(shard, err);
        if (rc == -ECANCELED)
            return NULL;
        if (shard->use_at_stop.at_ns == 0) /* Its jobs came to their own end. */
            shard->use_at_stop = lp_cpus_thread_use();
        give_up_flows(shard, lp_now_ns());
    }
    shard->rc = rc;
    bool stuck = shard->stuck;
    set_phase(shard, LP_SHARD_MEASURED);
    if (!stuck)
        lp_io_closep(&shard->io);
    return NULL;
}

int lp_shard_start(struct lp_shard *shard, struct lp_error *err)
{
    shard->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (shard->wake_fd < 0)
        return lp_error_errno(err, errno, "start shard %u", shard->id);
    LP_AUTO(lp_freep) char *name = lp_format("shard %u", shard->id);
    int rc = lp_interrupt_start_thread(&shard->thread, name, run, shard);
    if (rc < 0) {
        lp_closep(&shard->wake_fd);
        return lp_error_errno(err, -rc, "start shard %u", shard->id);
    }
    shard->started = true;
    return 0;
}

void lp_shard_wake(const struct lp_shard *shard)
{
    if (shard->started)
        eventfd_write(shard->wake_fd, 1);
}

void lp_shard_enter(struct lp_flow *flow, const char *name, uint64_t now_ns)
{
    flow->held_by = name;
    atomic_store_explicit(flow->waits_since_ns, now_ns, memory_order_release);
}

void lp_shard_leave(struct lp_flow *flow)
{
    if (atomic_exchange(flow->waits_since_ns, NOT_WAITING) == RESCUED)
        pthread_exit(NULL);
    flow->held_by = NULL;
}

void lp_shard_rescue(struct lp_shard *shard, uint64_t before_ns, uint64_t stop_ns)
{
    uint64_t since_ns = atomic_load(&shard->waits_since_ns);
    if (since_ns <= RESCUED || since_ns >= before_ns ||
        !atomic_compare_exchange_strong(&shard->waits_since_ns, &since_ns, RESCUED))
        return;
    stop_at(shard, stop_ns);
    give_up_flows(shard, lp_now_ns());
    shard->stuck = true;
    atomic_store(&shard->phase, LP_SHARD_MEASURED);
}

void lp_shard_done(struct lp_shard *shard)
{
    if (shard->stuck) {
        pthread_detach(shard->thread);
        return;
    }
    if (shard->started) {
        pthread_join(shard->thread, NULL);
        lp_closep(&shard->wake_fd);
    }
    for (size_t i = 0; i < shard->flow_count; i++) {
        if (shard->flows[i].state)
            shard->flows[i].workload->close(&shard->flows[i]);
        lp_flow_done(&shard->flows[i]);
    }
    free(shard->buffers);
    for (size_t i = 0; i < shard->disk_queue_count; i++)
        lp_fair_queue_free(shard->disk_queues[i]);
    lp_fair_queue_free(shard->cpu_queue);
    free(shard->disk_queues);
    free(shard->flows);
    free(shard->runs);
    free(shard->has_ended);
}
