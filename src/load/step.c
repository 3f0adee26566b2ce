#include "load/step.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "load/live.h"

#define TICK_NS (250 * LP_MS)
/* Time for every shard to wake and see the window before it begins. */
#define LEAD_NS (3 * LP_MS)
/* Added to the longest wait that a healthy shard can be in, before it counts as held. */
#define PATIENCE_NS (2 * LP_S)

/* On the heap, since a stuck shard keeps pointing at it. */
struct crew {
    const struct lp_step_order *order;
    struct lp_signals signals;
    void **shared; /* For each job. */
    struct lp_shard *shards;
    size_t shard_count;
    uint64_t halted_ns;
};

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
    const struct lp_plan *plan = crew->order->plan;
    for (size_t i = 0; i < plan->job_count; i++)
        if (crew->shared[i])
            lp_workloads[lp_workload_index(&plan->jobs[i])]->end(crew->shared[i]);
    lp_closep(&crew->signals.news_fd);
    free(crew->shared);
    free(crew->shards);
    free(crew);
}

static int begin_jobs(struct crew *crew, struct lp_error *err)
{
    const struct lp_step_order *order = crew->order;
    for (size_t i = 0; i < order->plan->job_count; i++) {
        const struct lp_job *job = &order->plan->jobs[i];
        size_t kind = lp_workload_index(job);
        int rc = lp_workloads[kind]->begin(order->site->parts[kind], order->plan, job,
                                           &crew->shared[i], order->warnings, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "job \"%s\"", job->name);
    }
    return 0;
}

static void add_flows(struct crew *crew, struct lp_shard *shard)
{
    const struct lp_plan *plan = crew->order->plan;
    for (size_t i = 0; i < plan->job_count; i++) {
        const struct lp_job *job = &plan->jobs[i];
        for (uint32_t index = 0; index < job->shard_count; index++) {
            if (job->shard_ids[index] != shard->id)
                continue;
            if (!shard->flows) /* Flows point into themselves, so the array cannot grow. */
                shard->flows = lp_alloc_array(plan->job_count, sizeof *shard->flows);
            struct lp_flow *flow = &shard->flows[shard->flow_count++];
            lp_flow_init(flow, job, lp_workloads[lp_workload_index(job)], index,
                         lp_random_derive(lp_random_derive(crew->order->seed, i), shard->id));
            flow->shared = crew->shared[i];
        }
    }
}

static int start_shards(struct crew *crew, struct lp_error *err)
{
    const struct lp_plan *plan = crew->order->plan;
    for (uint32_t id = 0; id < plan->shards; id++) {
        struct lp_shard *shard = &crew->shards[crew->shard_count];
        *shard = (struct lp_shard){.id = id, .backend = plan->backend, .signals = &crew->signals};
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
    const struct lp_plan *plan = crew->order->plan;
    uint64_t stop_ns = crew->signals.window.stop_ns;
    uint64_t patience_ns = PATIENCE_NS;
    for (size_t i = 0; !crew->halted_ns && i < plan->job_count; i++)
        patience_ns = LP_MAX(patience_ns, PATIENCE_NS + plan->jobs[i].timeout_ns);
    uint64_t from_ns = crew->halted_ns ? crew->halted_ns + PATIENCE_NS : stop_ns + PATIENCE_NS;
    if (now_ns < from_ns || now_ns < patience_ns)
        return;
    for (size_t i = 0; i < crew->shard_count; i++)
        lp_shard_rescue(&crew->shards[i], now_ns - patience_ns,
                        crew->halted_ns ? crew->halted_ns : stop_ns);
}

static void open_window(struct crew *crew)
{
    const struct lp_plan *plan = crew->order->plan;
    struct lp_window *window = &crew->signals.window;
    window->begin_ns = lp_now_ns() + LEAD_NS;
    window->start_ns = window->begin_ns + plan->warmup_ns;
    window->stop_ns = window->start_ns + plan->duration_ns;
    atomic_store(&crew->signals.go, true);
    wake_all(crew);
}

static void watch(struct crew *crew)
{
    const struct lp_step_order *order = crew->order;
    LP_AUTO(lp_live_freep)
    struct lp_live *live = lp_live_new(order->plan, crew->shards, crew->shard_count);
    uint64_t tick_ns = lp_now_ns() + TICK_NS;
    while (!all_reached(crew, LP_SHARD_MEASURED)) {
        uint64_t now_ns = lp_now_ns();
        if (now_ns < tick_ns) {
            await_news(crew, tick_ns - now_ns);
            continue;
        }
        tick_ns = now_ns + TICK_NS;
        if (!atomic_load(&crew->signals.go))
            continue;
        struct lp_progress_event event = order->event;
        lp_live_read(live, &crew->signals.window, now_ns, &event);
        if (!crew->halted_ns)
            order->progress->show(order->progress, &event);
        rescue_held_shards(crew, now_ns);
    }
}

static void collect_job(const struct crew *crew, const struct lp_job *job, struct lp_step *step)
{
    for (const struct lp_shard *shard = crew->shards; shard < crew->shards + crew->shard_count;
         shard++) {
        for (const struct lp_flow *flow = shard->flows; flow < shard->flows + shard->flow_count;
             flow++) {
            if (flow->job != job)
                continue;
            struct lp_row *row = lp_step_find_row(step, job->name, flow->tally.op);
            if (!row) {
                row = LP_APPEND(step->rows, step->row_count);
                row->name = lp_strdup(job->name);
                row->op = lp_strdup(flow->tally.op);
                row->rate = flow->paced ? job->total_rate : NAN;
            }
            row->parallelism += flow->slots_in_use;
            lp_tally_collect(&flow->tally, flow->paced, shard->id, step->window_s, row);
            if (flow->workload->collect && flow->state)
                flow->workload->collect(flow, row);
        }
    }
}

static void collect_shard(const struct lp_shard *shard, struct lp_warnings *warnings,
                          struct lp_step *step)
{
    if (!shard->path.ops)
        return;
    const char *backend = shard->path.ops->name;
    if (!step->backend || shard->path.ops == &lp_io_epoll) {
        free(step->backend);
        step->backend = lp_strdup(backend);
    }
    step->registered_buffers |= shard->path.registered_buffers;
    if (shard->path.fallback[0])
        lp_warnings_add(warnings, "fallback", "%s", shard->path.fallback);

    const struct lp_cpu_use *start = &shard->use_at_start;
    const struct lp_cpu_use *stop = &shard->use_at_stop;
    if (start->at_ns == 0 || stop->at_ns <= start->at_ns) {
        step->cpu_s = NAN;
        return;
    }
    uint64_t running_ns = stop->running_ns - start->running_ns;
    double wanted_ns = (double)(running_ns + stop->waiting_ns - start->waiting_ns);
    step->cpu_s += lp_seconds(running_ns);
    step->busy = fmax(step->busy, fmin(wanted_ns / (double)(stop->at_ns - start->at_ns), 1));
}

static void collect(const struct crew *crew, struct lp_step *step)
{
    const struct lp_window *window = &crew->signals.window;
    uint64_t stop_ns = 0;
    for (size_t i = 0; i < crew->shard_count; i++)
        stop_ns = LP_MAX(stop_ns, crew->shards[i].stop_ns);
    if (stop_ns <= window->start_ns)
        return;

    step->window_s = lp_seconds(stop_ns - window->start_ns);
    step->partial = crew->halted_ns != 0;
    step->agents_expected = step->agents_reported = 1;
    step->busy = NAN;
    for (size_t i = 0; i < crew->shard_count; i++)
        collect_shard(&crew->shards[i], crew->order->warnings, step);
    for (size_t i = 0; i < crew->order->plan->job_count; i++)
        collect_job(crew, &crew->order->plan->jobs[i], step);
}

static int shard_trouble(const struct lp_shard *shard, struct lp_error *err)
{
    if (shard->rc < 0)
        return lp_error_set(err, shard->rc, "shard %u: %s", shard->id, shard->error.text);
    for (const struct lp_flow *flow = shard->flows; flow < shard->flows + shard->flow_count;
         flow++) {
        if (flow->fault)
            return lp_error_set(err, -EIO, "job \"%s\": %s", flow->job->name,
                                flow->fault == LP_FAILURE_SHORT
                                    ? "the disk moved fewer bytes than asked; is it full?"
                                    : strerror(flow->fault));
        if (shard->stuck && flow->out_count > 0 && !flow->workload->cancel)
            return lp_error_set(
                err, -ETIMEDOUT, "job \"%s\": the disk never answered %u request%s of shard %u",
                flow->job->name, flow->out_count, flow->out_count == 1 ? "" : "s", shard->id);
    }
    return shard->stuck ? lp_error_set(err, -ETIMEDOUT, "shard %u hangs", shard->id) : 0;
}

int lp_step_run(const struct lp_step_order *order, struct lp_step *step, struct lp_error *err)
{
    LP_AUTO(crew_freep) struct crew *crew = lp_alloc(sizeof *crew);
    crew->order = order;
    crew->shared = lp_alloc_array(order->plan->job_count, sizeof *crew->shared);
    crew->shards = lp_alloc_array(order->plan->shards, sizeof *crew->shards);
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
    if (!crew->halted_ns)
        open_window(crew);
    watch(crew);
    collect(crew, step);
    for (size_t i = 0; rc == 0 && i < crew->shard_count; i++)
        rc = shard_trouble(&crew->shards[i], err);
    return rc;
}
