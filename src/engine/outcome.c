/* The half of a flow that ends requests: each gets one outcome, and its slot is freed. */
#include "base/clock.h"
#include "engine/flow.h"

#define NOTICEABLE_WAIT_NS (50 * LP_MS)

/* Without think_after every answer is followed by a pause; with it, those in the pausing phase. */
static uint64_t pause_ns(struct lp_flow *flow, uint64_t now_ns)
{
    const struct lp_job *job = flow->job;
    uint64_t period_ns = job->think_after_ns + job->think_ns.values[0];
    if (job->think_after_ns && (now_ns - flow->window.begin_ns) % period_ns < job->think_after_ns)
        return 0;
    return lp_distribution_draw(&job->think_ns, &flow->pauses);
}

void lp_flow_release(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    lp_request_list_remove(&flow->out, request);
    flow->ends_ns = LP_MAX(flow->ends_ns, now_ns);
    request->sent_ns = now_ns;
    /* A sync that is owed goes before the pause. */
    if (flow->resting.heap && flow->syncs_owed == 0)
        request->sent_ns += pause_ns(flow, now_ns);
    if (request->sent_ns > now_ns)
        lp_resting_add(&flow->resting, request);
    else
        lp_request_list_add(&flow->idle, request);
}

static inline void record(struct lp_flow *flow, const struct lp_request *request, uint64_t now_ns)
{
    struct lp_counters *tally = &flow->counters[request->op];
    lp_recorder_add(&tally->latency, now_ns - request->due_ns);
    if (lp_flow_has_service(flow))
        lp_recorder_add(&tally->service, now_ns - request->sent_ns);
}

static void note_warmup_end(struct lp_flow *flow, const struct lp_request *request, bool timed_out,
                            uint64_t now_ns)
{
    struct lp_counters *tally = &flow->counters[request->op];
    uint64_t end_ns = LP_MIN(now_ns, flow->window.stop_ns);
    if (end_ns <= flow->window.start_ns)
        return;
    tally->warmup_timed_out += timed_out;
    tally->warmup_held_ns = LP_MAX(tally->warmup_held_ns, end_ns - flow->window.start_ns);
}

static bool is_overdue(const struct lp_flow *flow, const struct lp_request *request,
                       uint64_t now_ns)
{
    return now_ns - request->sent_ns >= flow->job->timeout_ns;
}

/* An answer that comes after the timeout is no success, but its true latency is known. */
static void end_overdue(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    struct lp_counters *tally = &flow->counters[request->op];
    if (lp_flow_measures(flow, request->due_ns)) {
        LP_COUNTERS_GIVE_UP(tally->timed_out);
        record(flow, request, now_ns);
    } else {
        note_warmup_end(flow, request, true, now_ns);
    }
    lp_flow_release(flow, request, now_ns);
}

void lp_flow_add_slot(struct lp_flow *flow, uint64_t now_ns)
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
    lp_flow_release(flow, request, now_ns);
    if (flow->slots_in_use == flow->slot_count)
        return;
    flow->has_answered = true;
    double needed = flow->job->total_rate / flow->job->shard_count * lp_seconds(service_ns);
    if (2 * needed <= flow->slots_in_use)
        return;
    lp_flow_add_slot(flow, now_ns);
    uint64_t oldest_ns = flow->pacer.next_ns;
    flow->outgrown |= oldest_ns < now_ns && lp_flow_measures(flow, oldest_ns) &&
                      now_ns - oldest_ns > service_ns / 10 &&
                      now_ns - oldest_ns > NOTICEABLE_WAIT_NS;
}

void lp_flow_succeed(struct lp_flow *flow, struct lp_request *request, uint64_t bytes,
                     uint64_t now_ns)
{
    if (request->op == flow->write_op && ++flow->writes_since_sync == flow->job->sync_every) {
        flow->writes_since_sync = 0;
        flow->syncs_owed += flow->job->sync_every > 0;
    }
    if (is_overdue(flow, request, now_ns)) {
        end_overdue(flow, request, now_ns);
        return;
    }
    struct lp_counters *tally = &flow->counters[request->op];
    if (lp_flow_measures(flow, request->due_ns)) {
        tally->ok++;
        record(flow, request, now_ns);
    } else {
        note_warmup_end(flow, request, false, now_ns);
    }
    if (now_ns >= flow->window.start_ns && now_ns < flow->window.stop_ns) {
        LP_PUBLISH(tally->ended_in_window, tally->ended_in_window + 1);
        LP_PUBLISH(tally->bytes, tally->bytes + bytes);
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

void lp_flow_count_unanswered(struct lp_flow *flow, const struct lp_request *request,
                              uint64_t now_ns)
{
    struct lp_counters *tally = &flow->counters[request->op];
    if (!lp_flow_measures(flow, request->due_ns)) {
        note_warmup_end(flow, request, true, now_ns);
        return;
    }
    LP_COUNTERS_GIVE_UP(tally->timed_out);
    lp_recorder_add_at_least(&tally->latency, now_ns - request->due_ns);
    if (lp_flow_has_service(flow))
        lp_recorder_add_at_least(&tally->service, now_ns - request->sent_ns);
}

void lp_flow_count_unsent(struct lp_flow *flow, const struct lp_request *request, uint64_t now_ns)
{
    struct lp_counters *tally = &flow->counters[request->op];
    if (!lp_flow_measures(flow, request->due_ns)) {
        tally->warmup_dropped++;
        return;
    }
    LP_COUNTERS_GIVE_UP(tally->unsent);
    lp_recorder_add_at_least(&tally->latency, now_ns - request->due_ns);
}
