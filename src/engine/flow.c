#include "engine/flow.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/heap.h"

#define LONG_SLEEP_NS (2 * LP_MS)
#define LAST_SLEEP_NS (400 * LP_US)
/* Waking for each expiry of a large backlog would be a busy loop. */
#define EXPIRY_GRAIN_NS LP_MS
/* How long past its timeout the step waits for a request that cannot be cancelled. */
#define GRACE_NS LP_S
#define NOTICEABLE_WAIT_NS (50 * LP_MS)
/* Bounds one turn of the loop, so that an absurd rate cannot keep it from the answers. */
enum {
    EXPIRIES_A_TURN = 65536
};

enum stream {
    ARRIVALS,
    SIZES,
    PAUSES
};

static bool wakes_sooner(struct lp_request *const *a, struct lp_request *const *b)
{
    return (*a)->sent_ns < (*b)->sent_ns;
}

LP_HEAP(paused, struct lp_request *, wakes_sooner)

/* How many of the job's first `count` requests its schedule gives this shard; see pacer.h. */
static uint64_t scheduled_part(const struct lp_flow *flow, uint64_t count)
{
    const struct lp_job *job = flow->job;
    uint64_t loops = flow->pacer.slots;
    uint64_t batches = count / job->batch;
    uint64_t own = batches / loops * lp_job_shard_part(job, loops, flow->index) +
                   lp_job_shard_part(job, batches % loops, flow->index);
    bool has_the_rest = batches % loops % job->shard_count == flow->index;
    return own * job->batch + (has_the_rest ? count % job->batch : 0);
}

/* A total is dealt in whole units, so that shards add up to it. At a rate it follows the schedule,
 * or a shard would end early and leave the rate short. */
static uint64_t own_part(const struct lp_flow *flow, const char *key, uint64_t count, uint64_t unit)
{
    const struct lp_job *job = flow->job;
    if (count == 0)
        return UINT64_MAX;
    uint64_t units = (count + unit - 1) / unit;
    if (!lp_node_get(job->shard_info, key))
        units =
            flow->paced ? scheduled_part(flow, units) : lp_job_shard_part(job, units, flow->index);
    return units * unit;
}

static void init_slots(struct lp_flow *flow)
{
    const struct lp_job *job = flow->job;
    flow->slot_count =
        (uint32_t)lp_job_shard_part(job, job->slots / job->batch, flow->index) * job->batch;
    flow->slots_in_use =
        (uint32_t)lp_job_shard_part(job, job->first_slots / job->batch, flow->index) * job->batch;
    flow->requests = lp_alloc_array(flow->slot_count, sizeof *flow->requests);
    if (job->think_ns.highest > 0)
        flow->paused = lp_alloc_array(flow->slot_count, sizeof(struct lp_request *));
    lp_request_list_init(&flow->idle);
    lp_request_list_init(&flow->queued);
    lp_request_list_init(&flow->out);
    for (uint32_t slot = 0; slot < flow->slot_count; slot++) {
        flow->requests[slot].slot = slot;
        if (slot < flow->slots_in_use)
            lp_request_list_add(&flow->idle, &flow->requests[slot]);
    }
}

void lp_flow_init(struct lp_flow *flow, const struct lp_job *job,
                  const struct lp_workload *workload, uint32_t index, uint64_t seed)
{
    *flow = (struct lp_flow){
        .job = job,
        .workload = workload,
        .index = index,
        .random = {seed},
        .supply = {UINT64_MAX, UINT64_MAX},
        .paced = job->total_rate > 0,
        .pacer = {.schedule = {job->total_rate / job->batch},
                  .slots = job->first_slots / job->batch,
                  .batch = job->batch,
                  .shard = index,
                  .shard_count = job->shard_count,
                  .poisson = job->arrivals == LP_ARRIVALS_POISSON,
                  .random = {lp_random_derive(seed, ARRIVALS)},
                  .next_ns = LP_NEVER},
        .sizes = {lp_random_derive(seed, SIZES)},
        .pauses = {lp_random_derive(seed, PAUSES)},
        .op_count = job->op_count,
        .debts = lp_alloc_array(job->op_count, sizeof *flow->debts),
        .counters = lp_alloc_array(job->op_count, sizeof *flow->counters),
    };
    flow->limit.requests = own_part(flow, "limit", job->limit, 1);
    flow->limit.bytes =
        own_part(flow, "limit_bytes", job->limit_bytes, LP_MAX(job->block_bytes, 1));
    init_slots(flow);

    for (uint32_t op = 0; op < flow->op_count; op++) {
        lp_counters_init(&flow->counters[op], job->ops[op].name);
        flow->mixed |= op > 0 && job->ops[op].share > 0;
    }
    lp_depth_log_init(&flow->depth_log);
}

void lp_flow_done(struct lp_flow *flow)
{
    free(flow->requests);
    free(flow->paused);
    for (uint32_t op = 0; op < flow->op_count; op++)
        lp_counters_done(&flow->counters[op]);
    free(flow->counters);
    free(flow->debts);
    lp_depth_log_done(&flow->depth_log);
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
    lp_pacer_end_at(&flow->pacer, stop_ns);
}

uint64_t lp_flow_active_ns(const struct lp_flow *flow)
{
    const struct lp_window *window = &flow->window;
    uint64_t end_ns = flow->exhausted ? LP_MIN(flow->ends_ns, window->stop_ns) : window->stop_ns;
    return end_ns > window->start_ns ? end_ns - window->start_ns : 0;
}

/* Without think_after every answer is followed by a pause; with it, those in the pausing phase. */
static uint64_t pause_ns(struct lp_flow *flow, uint64_t now_ns)
{
    const struct lp_job *job = flow->job;
    uint64_t period_ns = job->think_after_ns + job->think_ns.values[0];
    if (job->think_after_ns && (now_ns - flow->window.begin_ns) % period_ns < job->think_after_ns)
        return 0;
    return lp_distribution_draw(&job->think_ns, &flow->pauses);
}

static void release(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    lp_request_list_remove(&flow->out, request);
    flow->ends_ns = LP_MAX(flow->ends_ns, now_ns);
    request->sent_ns = now_ns;
    /* A follow-up that is owed goes before the pause. */
    if (flow->paused && flow->follow_ups == 0)
        request->sent_ns += pause_ns(flow, now_ns);
    if (request->sent_ns > now_ns)
        paused_push(flow->paused, &flow->paused_count, request);
    else
        lp_request_list_add(&flow->idle, request);
}

static inline void record(struct lp_flow *flow, const struct lp_request *request, uint64_t now_ns)
{
    struct lp_counters *counters = &flow->counters[request->op];
    lp_recorder_add(&counters->latency, now_ns - request->due_ns);
    if (lp_flow_has_service(flow))
        lp_recorder_add(&counters->service, now_ns - request->sent_ns);
}

static void note_warmup_end(struct lp_flow *flow, const struct lp_request *request, bool timed_out,
                            uint64_t now_ns)
{
    struct lp_counters *counters = &flow->counters[request->op];
    uint64_t end_ns = LP_MIN(now_ns, flow->window.stop_ns);
    if (end_ns <= flow->window.start_ns)
        return;
    counters->warmup_timed_out += timed_out;
    counters->warmup_held_ns = LP_MAX(counters->warmup_held_ns, end_ns - flow->window.start_ns);
}

static bool is_overdue(const struct lp_flow *flow, const struct lp_request *request,
                       uint64_t now_ns)
{
    return now_ns - request->sent_ns >= flow->job->timeout_ns;
}

/* An answer that comes after the timeout is no success, but its true latency is known. */
static void end_overdue(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    struct lp_counters *counters = &flow->counters[request->op];
    if (lp_flow_measures(flow, request->due_ns)) {
        LP_COUNTERS_GIVE_UP(counters->timed_out);
        record(flow, request, now_ns);
    } else {
        note_warmup_end(flow, request, true, now_ns);
    }
    release(flow, request, now_ns);
}

static void add_slot(struct lp_flow *flow, uint64_t now_ns)
{
    struct lp_request *request = &flow->requests[flow->slots_in_use++];
    request->sent_ns = now_ns;
    lp_request_list_add(&flow->idle, request);
}

/* With no parallelism given, answers that are slow but coming earn more slots, doubling them each
 * round trip. A target that has stopped answering earns none. */
static void release_answered(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    uint64_t service_ns = now_ns - request->sent_ns;
    release(flow, request, now_ns);
    if (flow->slots_in_use == flow->slot_count)
        return;
    flow->has_answered = true;
    double needed = flow->job->total_rate / flow->job->shard_count * lp_seconds(service_ns);
    if (2 * needed <= flow->slots_in_use)
        return;
    add_slot(flow, now_ns);
    uint64_t oldest_ns = flow->pacer.next_ns;
    flow->outgrown |= oldest_ns < now_ns && lp_flow_measures(flow, oldest_ns) &&
                      now_ns - oldest_ns > service_ns / 10 &&
                      now_ns - oldest_ns > NOTICEABLE_WAIT_NS;
}

void lp_flow_succeed(struct lp_flow *flow, struct lp_request *request, uint64_t bytes,
                     uint64_t now_ns)
{
    if (is_overdue(flow, request, now_ns)) {
        end_overdue(flow, request, now_ns);
        return;
    }
    struct lp_counters *counters = &flow->counters[request->op];
    if (lp_flow_measures(flow, request->due_ns)) {
        counters->ok++;
        record(flow, request, now_ns);
    } else {
        note_warmup_end(flow, request, false, now_ns);
    }
    if (now_ns >= flow->window.start_ns && now_ns < flow->window.stop_ns) {
        LP_PUBLISH(counters->ended_in_window, counters->ended_in_window + 1);
        LP_PUBLISH(counters->bytes, counters->bytes + bytes);
    }
    release_answered(flow, request, now_ns);
}

void lp_flow_fail(struct lp_flow *flow, struct lp_request *request, int failure, uint64_t now_ns)
{
    if (is_overdue(flow, request, now_ns)) {
        end_overdue(flow, request, now_ns);
        return;
    }
    if (lp_flow_measures(flow, request->due_ns))
        lp_counters_fail(&flow->counters[request->op], failure);
    else
        note_warmup_end(flow, request, false, now_ns);
    release_answered(flow, request, now_ns);
}

static void count_unanswered(struct lp_flow *flow, const struct lp_request *request,
                             uint64_t now_ns)
{
    struct lp_counters *counters = &flow->counters[request->op];
    if (!lp_flow_measures(flow, request->due_ns)) {
        note_warmup_end(flow, request, true, now_ns);
        return;
    }
    LP_COUNTERS_GIVE_UP(counters->timed_out);
    lp_recorder_add_at_least(&counters->latency, now_ns - request->due_ns);
    if (lp_flow_has_service(flow))
        lp_recorder_add_at_least(&counters->service, now_ns - request->sent_ns);
}

static void count_unsent(struct lp_flow *flow, const struct lp_request *request, uint64_t now_ns)
{
    struct lp_counters *counters = &flow->counters[request->op];
    if (!lp_flow_measures(flow, request->due_ns)) {
        counters->warmup_dropped++;
        return;
    }
    LP_COUNTERS_GIVE_UP(counters->unsent);
    lp_recorder_add_at_least(&counters->latency, now_ns - request->due_ns);
}

/* The operation that is furthest behind its share. The mix is kept by counting, not by chance, so
 * it holds over any run of requests. */
static uint32_t choose_op(struct lp_flow *flow)
{
    struct lp_op_debt *debts = flow->debts;
    uint32_t chosen = 0;
    for (uint32_t op = 0; op < flow->op_count; op++) {
        debts[op].share += flow->job->ops[op].share;
        if (debts[op].share > debts[chosen].share)
            chosen = op;
    }
    debts[chosen].share--;
    return chosen;
}

static bool allows(const struct lp_allowance *allowance, uint64_t bytes)
{
    return allowance->requests > 0 && allowance->bytes >= bytes;
}

static void spend(struct lp_allowance *allowance, uint64_t bytes)
{
    allowance->requests--;
    allowance->bytes -= LP_MIN(bytes, allowance->bytes);
}

/* Makes the next request, due at `due_ns`; false if the job has come to its own end instead. */
static inline bool next_request(struct lp_flow *flow, struct lp_request *request, uint64_t due_ns)
{
    request->op = flow->mixed ? choose_op(flow) : 0;
    request->amount = lp_distribution_draw(&flow->job->ops[request->op].amounts, &flow->sizes);
    request->due_ns = due_ns;
    bool measured = lp_flow_measures(flow, due_ns);
    /* The request that crosses limit_bytes is still sent; one that the supply lacks cannot be. */
    if ((measured && !allows(&flow->limit, 1)) || !allows(&flow->supply, request->amount)) {
        flow->out_of_supply = !measured || allows(&flow->limit, LP_MAX(request->amount, 1));
        flow->exhausted = true;
        /* N requests at a rate take N gaps, though the last is answered before its gap ends. */
        if (flow->paced)
            flow->ends_ns = LP_MAX(flow->ends_ns, due_ns - lp_pacer_stagger_ns(&flow->pacer));
        lp_pacer_end_at(&flow->pacer, 0);
        return false;
    }
    if (measured)
        spend(&flow->limit, request->amount);
    return true;
}

static inline void submit(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    struct lp_counters *counters = &flow->counters[request->op];
    if (!lp_flow_measures(flow, request->due_ns))
        counters->warmup_sent++;
    else if (now_ns < flow->window.stop_ns || !flow->paced ||
             flow->job->ops[request->op].is_follow_up)
        counters->sent_in_window++; /* Only a schedule can be fallen short of. */
    request->sent_ns = now_ns;
    lp_request_list_add(&flow->out, request);
    flow->workload->send(flow, request);
}

/* Takes the oldest idle slot, whose request has been made. */
static inline void enqueue(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    lp_request_list_remove(&flow->idle, request);
    if (!flow->scheduled) {
        submit(flow, request, now_ns);
        return;
    }
    flow->counters[request->op].activations += flow->queued.count == 0;
    request->sent_ns = now_ns;
    lp_request_list_add(&flow->queued, request);
}

void lp_flow_send_queued(struct lp_flow *flow, uint64_t now_ns)
{
    struct lp_request *request = lp_request_list_first(&flow->queued);
    lp_request_list_remove(&flow->queued, request);
    if (lp_flow_measures(flow, request->due_ns))
        flow->counters[request->op].queued_ns += now_ns - request->sent_ns;
    submit(flow, request, now_ns);
}

static void skip_queued(struct lp_flow *flow, uint64_t now_ns)
{
    struct lp_request *request = lp_request_list_first(&flow->queued);
    count_unsent(flow, request, now_ns);
    lp_request_list_remove(&flow->queued, request);
    request->sent_ns = now_ns;
    lp_request_list_add(&flow->idle, request);
}

static void skip_due(struct lp_flow *flow, uint64_t now_ns)
{
    struct lp_request request = {0};
    if (next_request(flow, &request, lp_pacer_take(&flow->pacer)))
        count_unsent(flow, &request, now_ns);
}

static void end_warmup(struct lp_flow *flow, uint64_t now_ns)
{
    flow->warming_up = false;
    if (!flow->paced)
        return;
    while (flow->queued.count > 0)
        skip_queued(flow, now_ns);
    uint64_t owed = lp_pacer_drop_rest(&flow->pacer);
    uint64_t left = owed;
    for (uint32_t op = 1; op < flow->op_count; op++) {
        uint64_t part = (uint64_t)((double)owed * flow->job->ops[op].share);
        flow->counters[op].warmup_dropped += part;
        left -= part;
    }
    flow->counters[0].warmup_dropped += left;
    if (!flow->exhausted)
        lp_pacer_start(&flow->pacer, flow->window.start_ns, flow->window.stop_ns);
}

static void expire(struct lp_flow *flow, uint64_t now_ns)
{
    uint64_t timeout_ns = flow->job->timeout_ns;
    while (flow->queued.count > 0 &&
           now_ns - lp_request_list_first(&flow->queued)->due_ns >= timeout_ns)
        skip_queued(flow, now_ns);
    while (flow->workload->cancel && flow->out.count > 0 &&
           now_ns - lp_request_list_first(&flow->out)->sent_ns >= timeout_ns) {
        struct lp_request *request = lp_request_list_first(&flow->out);
        flow->workload->cancel(flow, request);
        count_unanswered(flow, request, now_ns);
        release(flow, request, now_ns);
    }
}

static void send_follow_ups(struct lp_flow *flow, uint64_t now_ns)
{
    for (uint32_t op = 0; flow->follow_ups > 0 && op < flow->op_count; op++) {
        while (flow->debts[op].follow_ups > 0 && flow->idle.count > 0) {
            flow->debts[op].follow_ups--;
            flow->follow_ups--;
            struct lp_request *request = lp_request_list_first(&flow->idle);
            request->op = op;
            request->amount = lp_distribution_draw(&flow->job->ops[op].amounts, &flow->sizes);
            request->due_ns = now_ns;
            enqueue(flow, request, now_ns);
        }
    }
}

static uint64_t wake_time(const struct lp_flow *flow, uint64_t due_ns, uint64_t now_ns)
{
    if (due_ns == LP_NEVER)
        return due_ns;
    /* A CPU is slow to wake from a long sleep, and that would count as latency. */
    if (flow->job->sleep_type == LP_SLEEP_STEADY)
        return due_ns > now_ns + LONG_SLEEP_NS ? due_ns - LAST_SLEEP_NS : due_ns;
    if (flow->job->sleep_type == LP_SLEEP_BUSYLOOP)
        return now_ns;
    return (due_ns + flow->timer_grain_ns - 1) / flow->timer_grain_ns * flow->timer_grain_ns;
}

/* Both kinds of loop count the idle slots first: a send that fails at once frees its slot again. */
static uint64_t send_closed_loop(struct lp_flow *flow, uint64_t now_ns)
{
    if (now_ns >= flow->window.stop_ns || flow->exhausted)
        return LP_NEVER;
    while (flow->paused_count > 0 && flow->paused[0]->sent_ns <= now_ns)
        lp_request_list_add(&flow->idle, paused_pop(flow->paused, &flow->paused_count));
    for (uint32_t left = flow->idle.count; left > 0; left--) {
        struct lp_request *request = lp_request_list_first(&flow->idle);
        if (!next_request(flow, request, now_ns))
            return LP_NEVER;
        spend(&flow->supply, request->amount);
        enqueue(flow, request, now_ns);
    }
    if (flow->idle.count > 0)
        return now_ns;
    return flow->paused_count > 0 ? wake_time(flow, flow->paused[0]->sent_ns, now_ns) : LP_NEVER;
}

static uint64_t send_on_schedule(struct lp_flow *flow, uint64_t now_ns)
{
    struct lp_pacer *pacer = &flow->pacer;
    uint64_t timeout_ns = flow->job->timeout_ns;
    for (int i = 0; pacer->next_ns <= now_ns && now_ns - pacer->next_ns >= timeout_ns; i++) {
        if (i == EXPIRIES_A_TURN)
            return now_ns;
        skip_due(flow, now_ns);
    }
    /* Until the first answer, nothing says how many slots the rate takes: none is waited for. */
    bool may_grow = !flow->has_answered && flow->slots_in_use < flow->slot_count;
    if (may_grow && flow->idle.count == 0 && pacer->next_ns <= now_ns)
        add_slot(flow, pacer->next_ns);
    for (uint32_t left = flow->idle.count; left > 0 && pacer->next_ns <= now_ns; left--) {
        struct lp_request *request = lp_request_list_first(&flow->idle);
        if (!next_request(flow, request, lp_pacer_take(pacer)))
            break;
        if (lp_flow_measures(flow, request->due_ns))
            lp_recorder_add(&flow->counters[request->op].lateness,
                            now_ns - LP_MAX(request->due_ns, request->sent_ns));
        spend(&flow->supply, request->amount);
        enqueue(flow, request, now_ns);
    }
    if (pacer->next_ns == LP_NEVER || flow->idle.count > 0 || may_grow)
        return wake_time(flow, pacer->next_ns, now_ns);
    return pacer->next_ns + timeout_ns + EXPIRY_GRAIN_NS;
}

static uint64_t next_expiry(const struct lp_flow *flow, uint64_t now_ns)
{
    uint64_t timeout_ns = flow->job->timeout_ns;
    uint64_t queued_ns =
        flow->queued.count ? lp_request_list_first(&flow->queued)->due_ns + timeout_ns : LP_NEVER;
    if (flow->out.count == 0)
        return queued_ns;
    if (flow->workload->cancel)
        return LP_MIN(queued_ns, lp_request_list_first(&flow->out)->sent_ns + timeout_ns);
    uint64_t give_up_ns = flow->out.head.previous->sent_ns + timeout_ns + GRACE_NS;
    return give_up_ns > now_ns ? LP_MIN(queued_ns, give_up_ns) : queued_ns;
}

uint64_t lp_flow_advance(struct lp_flow *flow, uint64_t now_ns)
{
    const struct lp_window *window = &flow->window;
    if (now_ns < LP_MIN(window->begin_ns, window->stop_ns))
        return window->begin_ns;
    if (flow->warming_up && now_ns >= window->start_ns)
        end_warmup(flow, now_ns);
    expire(flow, now_ns);
    send_follow_ups(flow, now_ns);

    uint64_t next_ns =
        flow->paced ? send_on_schedule(flow, now_ns) : send_closed_loop(flow, now_ns);
    uint64_t expiry_ns = next_expiry(flow, now_ns);
    next_ns = LP_MIN(next_ns, expiry_ns);
    if (now_ns < window->stop_ns && !flow->exhausted)
        next_ns = LP_MIN(next_ns, flow->warming_up ? window->start_ns : window->stop_ns);
    return next_ns;
}

void lp_flow_drop_backlog(struct lp_flow *flow, uint64_t now_ns)
{
    if (flow->warming_up)
        end_warmup(flow, now_ns);
    flow->follow_ups = 0;
    for (uint32_t op = 0; op < flow->op_count; op++)
        flow->debts[op].follow_ups = 0;
    while (flow->queued.count > 0)
        skip_queued(flow, now_ns);
    while (flow->pacer.next_ns != LP_NEVER)
        skip_due(flow, now_ns);
}

void lp_flow_give_up(struct lp_flow *flow, uint64_t now_ns)
{
    if (!flow->exhausted || flow->out.count > 0 || flow->queued.count > 0) {
        lp_flow_stop_at(flow, now_ns);
        flow->ends_ns = LP_MAX(flow->ends_ns, now_ns);
    }
    lp_flow_drop_backlog(flow, now_ns);
    for (const struct lp_request *request = lp_request_list_first(&flow->out);
         request != &flow->out.head; request = request->next)
        count_unanswered(flow, request, now_ns);
}
