#include "load/flow.h"

#include <stdlib.h>

#include "base/clock.h"

/* Waking for each expiry of a large backlog would be a busy loop. */
#define EXPIRY_GRAIN_NS LP_MS
/* How long past its timeout the step waits for a request that cannot be cancelled. */
#define GRACE_NS LP_S
/* Bounds one turn of the loop, so that an absurd rate cannot keep it from the answers. */
enum {
    EXPIRIES_A_TURN = 65536
};

static void ring_add(struct lp_request *head, struct lp_request *request)
{
    request->next = head;
    request->previous = head->previous;
    head->previous->next = request;
    head->previous = request;
}

static void ring_remove(struct lp_request *request)
{
    request->previous->next = request->next;
    request->next->previous = request->previous;
}

static void make_idle(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    request->sent_ns = now_ns;
    ring_add(&flow->idle, request);
    flow->idle_count++;
}

void lp_flow_init(struct lp_flow *flow, const struct lp_job *job,
                  const struct lp_workload *workload, uint32_t index, uint64_t seed)
{
    *flow = (struct lp_flow){
        .job = job,
        .workload = workload,
        .index = index,
        .random = {seed},
        .slot_count = (uint32_t)lp_job_deal(job, job->slots, index),
        .slots_in_use = (uint32_t)lp_job_deal(job, job->first_slots, index),
        .idle = {.next = &flow->idle, .previous = &flow->idle},
        .out = {.next = &flow->out, .previous = &flow->out},
        .paced = job->total_rate > 0,
        .pacer = {.rate = job->total_rate,
                  .slots = job->first_slots,
                  .shard = index,
                  .shard_count = job->shard_count,
                  .poisson = job->arrivals == LP_ARRIVALS_POISSON,
                  .random = {lp_random_derive(seed, 0)},
                  .next_ns = LP_NEVER},
    };
    flow->requests = lp_alloc_array(flow->slot_count, sizeof *flow->requests);
    for (uint32_t slot = 0; slot < flow->slot_count; slot++)
        flow->requests[slot].slot = slot;
    for (uint32_t slot = 0; slot < flow->slots_in_use; slot++)
        make_idle(flow, &flow->requests[slot], 0);
    lp_tally_init(&flow->tally, workload->op(job));
}

void lp_flow_done(struct lp_flow *flow)
{
    free(flow->requests);
    lp_tally_done(&flow->tally);
}

void lp_flow_start(struct lp_flow *flow, const struct lp_window *window)
{
    flow->window = *window;
    flow->warming_up = true;
    if (flow->paced)
        lp_pacer_start(&flow->pacer, window->begin_ns, window->start_ns);
}

void lp_flow_stop_at(struct lp_flow *flow, uint64_t stop_ns)
{
    flow->window.stop_ns = LP_MIN(flow->window.stop_ns, stop_ns);
    flow->window.start_ns = LP_MIN(flow->window.start_ns, stop_ns);
    lp_pacer_end_at(&flow->pacer, stop_ns);
}

static void end_warmup(struct lp_flow *flow)
{
    flow->warming_up = false;
    if (!flow->paced)
        return;
    flow->tally.warmup_dropped += lp_pacer_drop_rest(&flow->pacer);
    lp_pacer_start(&flow->pacer, flow->window.start_ns, flow->window.stop_ns);
}

static bool is_measured(const struct lp_flow *flow, uint64_t due_ns)
{
    return due_ns >= flow->window.start_ns;
}

static void release(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    ring_remove(request);
    flow->out_count--;
    make_idle(flow, request, now_ns);
}

static void record(struct lp_flow *flow, const struct lp_request *request, uint64_t now_ns)
{
    lp_recorder_add(&flow->tally.latency, now_ns - request->due_ns);
    if (flow->paced)
        lp_recorder_add(&flow->tally.service, now_ns - request->sent_ns);
}

/* An answer that comes after the timeout is no success, but its true latency is known. */
static bool end_if_overdue(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    if (now_ns - request->sent_ns < flow->job->timeout_ns)
        return false;
    if (is_measured(flow, request->due_ns)) {
        LP_PUBLISH(flow->tally.timed_out, flow->tally.timed_out + 1);
        record(flow, request, now_ns);
    }
    release(flow, request, now_ns);
    return true;
}

/* With no parallelism given, answers that are slow but coming earn more slots, doubling them each
 * round trip. A target that has stopped answering earns none. */
static void grow_if_short(struct lp_flow *flow, uint64_t service_ns, uint64_t now_ns)
{
    double needed = flow->job->total_rate / flow->job->shard_count * lp_seconds(service_ns);
    if (2 * needed > flow->slots_in_use)
        make_idle(flow, &flow->requests[flow->slots_in_use++], now_ns);
}

void lp_flow_succeed(struct lp_flow *flow, struct lp_request *request, uint64_t bytes,
                     uint64_t now_ns)
{
    if (end_if_overdue(flow, request, now_ns))
        return;
    struct lp_tally *tally = &flow->tally;
    if (is_measured(flow, request->due_ns)) {
        tally->ok++;
        record(flow, request, now_ns);
    }
    if (now_ns >= flow->window.start_ns && now_ns < flow->window.stop_ns) {
        LP_PUBLISH(tally->ended_in_window, tally->ended_in_window + 1);
        tally->bytes += bytes;
    }
    uint64_t service_ns = now_ns - request->sent_ns;
    release(flow, request, now_ns);
    if (flow->slots_in_use < flow->slot_count)
        grow_if_short(flow, service_ns, now_ns);
}

void lp_flow_fail(struct lp_flow *flow, struct lp_request *request, int failure, uint64_t now_ns)
{
    if (end_if_overdue(flow, request, now_ns))
        return;
    if (is_measured(flow, request->due_ns))
        lp_tally_fail(&flow->tally, failure);
    release(flow, request, now_ns);
}

static void count_unanswered(struct lp_flow *flow, const struct lp_request *request,
                             uint64_t now_ns)
{
    if (!is_measured(flow, request->due_ns))
        return;
    LP_PUBLISH(flow->tally.timed_out, flow->tally.timed_out + 1);
    lp_recorder_add_at_least(&flow->tally.latency, now_ns - request->due_ns);
    if (flow->paced)
        lp_recorder_add_at_least(&flow->tally.service, now_ns - request->sent_ns);
}

static void skip_next(struct lp_flow *flow, uint64_t now_ns)
{
    uint64_t due_ns = lp_pacer_take(&flow->pacer);
    if (!is_measured(flow, due_ns)) {
        flow->tally.warmup_dropped++;
        return;
    }
    LP_PUBLISH(flow->tally.unsent, flow->tally.unsent + 1);
    lp_recorder_add_at_least(&flow->tally.latency, now_ns - due_ns);
}

static void expire_sent(struct lp_flow *flow, uint64_t now_ns)
{
    while (flow->out_count > 0 && now_ns - flow->out.next->sent_ns >= flow->job->timeout_ns) {
        struct lp_request *request = flow->out.next;
        flow->workload->cancel(flow, request);
        count_unanswered(flow, request, now_ns);
        release(flow, request, now_ns);
    }
}

static void send_one(struct lp_flow *flow, uint64_t due_ns, uint64_t now_ns)
{
    struct lp_request *request = flow->idle.next;
    if (!is_measured(flow, due_ns)) {
        flow->tally.warmup_sent++;
    } else {
        flow->tally.sent_in_window += now_ns < flow->window.stop_ns;
        if (flow->paced)
            lp_recorder_add(&flow->tally.lateness, now_ns - LP_MAX(due_ns, request->sent_ns));
    }
    ring_remove(request);
    flow->idle_count--;
    request->due_ns = due_ns;
    request->sent_ns = now_ns;
    ring_add(&flow->out, request);
    flow->out_count++;
    flow->workload->send(flow, request);
}

/* Both kinds of loop count the idle slots first: a send that fails at once frees its slot again. */
static uint64_t send_closed_loop(struct lp_flow *flow, uint64_t now_ns)
{
    if (now_ns >= flow->window.stop_ns)
        return LP_NEVER;
    for (uint32_t left = flow->idle_count; left > 0; left--)
        send_one(flow, now_ns, now_ns);
    return flow->idle_count > 0 ? now_ns : LP_NEVER;
}

static uint64_t send_on_schedule(struct lp_flow *flow, uint64_t now_ns)
{
    struct lp_pacer *pacer = &flow->pacer;
    uint64_t timeout_ns = flow->job->timeout_ns;
    for (int i = 0; pacer->next_ns <= now_ns && now_ns - pacer->next_ns >= timeout_ns; i++) {
        if (i == EXPIRIES_A_TURN)
            return now_ns;
        skip_next(flow, now_ns);
    }
    for (uint32_t left = flow->idle_count; left > 0 && pacer->next_ns <= now_ns; left--)
        send_one(flow, lp_pacer_take(pacer), now_ns);
    if (pacer->next_ns == LP_NEVER || flow->idle_count > 0)
        return pacer->next_ns;
    return pacer->next_ns + timeout_ns + EXPIRY_GRAIN_NS;
}

static uint64_t answers_deadline(const struct lp_flow *flow, uint64_t now_ns)
{
    if (flow->out_count == 0)
        return LP_NEVER;
    if (flow->workload->cancel)
        return flow->out.next->sent_ns + flow->job->timeout_ns;
    uint64_t last_hope_ns = flow->out.previous->sent_ns + flow->job->timeout_ns + GRACE_NS;
    return last_hope_ns > now_ns ? last_hope_ns : LP_NEVER;
}

uint64_t lp_flow_advance(struct lp_flow *flow, uint64_t now_ns)
{
    const struct lp_window *window = &flow->window;
    if (now_ns < LP_MIN(window->begin_ns, window->stop_ns))
        return window->begin_ns;
    if (flow->warming_up && now_ns >= window->start_ns)
        end_warmup(flow);
    if (flow->workload->cancel)
        expire_sent(flow, now_ns);

    uint64_t next_ns =
        flow->paced ? send_on_schedule(flow, now_ns) : send_closed_loop(flow, now_ns);
    uint64_t answers_ns = answers_deadline(flow, now_ns);
    next_ns = LP_MIN(next_ns, answers_ns);
    if (now_ns < window->stop_ns)
        next_ns = LP_MIN(next_ns, flow->warming_up ? window->start_ns : window->stop_ns);
    return next_ns;
}

void lp_flow_give_up(struct lp_flow *flow, uint64_t now_ns)
{
    lp_flow_stop_at(flow, now_ns);
    if (flow->warming_up)
        end_warmup(flow);
    while (flow->pacer.next_ns != LP_NEVER)
        skip_next(flow, now_ns);
    for (struct lp_request *request = flow->out.next; request != &flow->out;
         request = request->next)
        count_unanswered(flow, request, now_ns);
}
