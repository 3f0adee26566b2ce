/* A CPU wakes slowly from a long sleep, so by default a wait of over 2 ms is split into two
 * sleeps, the second of 0.4 ms.
 *
 * A job with a `rate` and no `parallelism` starts with room for 64 concurrent requests and can
 * grow to 4096. It adds whatever the rate needs until its first 32 requests on a shard have been
 * answered, and from then on while the target takes at most twice as long as the slowest of
 * those. Slower answers double the room once per round trip, with a warning if requests had to
 * wait for it. The room does not grow while the target has stopped answering. A job of sessions
 * has room for its pausing users besides, and it and a replay add room as soon as a request
 * would wait. */
#include "engine/flow.h"

#include <assert.h>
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
/* A shard that sleeps for long after the window would be taken for blocked. */
#define LONGEST_LATE_SLEEP_NS LP_S
/* Bounds one turn of the loop, so that an absurd rate cannot keep it from the answers. */
enum {
    EXPIRIES_A_TURN = 65536
};

static bool wakes_sooner(struct lp_request *const *a, struct lp_request *const *b)
{
    return (*a)->sent_ns < (*b)->sent_ns;
}

LP_HEAP(paused, struct lp_request *, wakes_sooner)

uint64_t lp_flow_only_warmup_ns(const struct lp_flow *flow)
{
    const struct lp_window *window = &flow->window;
    return flow->warmup_counters && flow->exhausted && !flow->fault &&
                   flow->ends_ns > window->begin_ns && flow->ends_ns <= window->start_ns
               ? flow->ends_ns - window->begin_ns
               : 0;
}

void lp_flow_start(struct lp_flow *flow, const struct lp_window *window)
{
    const struct lp_job *job = flow->job;
    flow->window = *window;
    flow->warming_up = true;
    flow->plain = !flow->breakdown.requests && !flow->breakdown.phases;
    flow->pauses_slots = !flow->paced && (job->think_ns.highest > 0 || flow->pause);
    while (flow->pauses_slots && flow->pause && flow->idle.count > 0) {
        struct lp_request *request = lp_request_list_first(&flow->idle);
        lp_request_list_remove(&flow->idle, request);
        request->sent_ns = window->begin_ns + flow->pause(flow);
        paused_push(flow->paused, &flow->paused_count, request);
    }
    if (job->total_rate == 0 || flow->exhausted)
        return;
    /* Phases warm up at the rate with which they begin. */
    double rate = job->phases ? job->phases[0].from : job->total_rate;
    flow->pacer.schedule = (struct lp_schedule){.per_second = rate / job->batch};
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

uint64_t lp_flow_offered_ns(const struct lp_flow *flow)
{
    const struct lp_window *window = &flow->window;
    uint64_t end_ns = flow->exhausted ? flow->schedule_ends_ns : window->stop_ns;
    if (!flow->owes && !flow->workload->poll) /* One that polls outlasts its requests. */
        end_ns = flow->exhausted ? flow->ends_ns : LP_MAX(flow->ends_ns, window->stop_ns);
    return end_ns > window->start_ns ? end_ns - window->start_ns : 0;
}

/* The thread that cuts intervals reads this end, and whether the flow is exhausted. */
static void end_no_sooner(struct lp_flow *flow, uint64_t end_ns)
{
    const uint64_t latest_ns = LP_MAX(flow->ends_ns, end_ns);
    LP_PUBLISH(flow->ends_ns, latest_ns);
}

/* Nothing more falls due. `end_ns` is where the schedule, if there is one, has come to. */
static void exhaust(struct lp_flow *flow, uint64_t end_ns)
{
    if (!flow->exhausted && flow->paced) {
        flow->schedule_ends_ns = LP_MIN(end_ns, flow->window.stop_ns);
        end_no_sooner(flow, flow->schedule_ends_ns);
    }
    LP_PUBLISH(flow->exhausted, true);
    lp_pacer_end_at(&flow->pacer, 0);
}

void lp_flow_end(struct lp_flow *flow, uint64_t now_ns)
{
    flow->supply.requests = 0;
    exhaust(flow, now_ns);
}

void lp_flow_abort(struct lp_flow *flow, const char *format, ...)
{
    if (flow->fault)
        return;
    flow->fault = LP_FAILURE_OTHER;
    flow->supply.requests = 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(flow->fault_text.text, sizeof flow->fault_text.text, format, arguments);
    va_end(arguments);
}

/* Counting. */

static uint32_t phase_at(const struct lp_flow *flow, uint64_t at_ns)
{
    return lp_phases_find(flow->job->phases, flow->job->phase_count, at_ns - flow->window.start_ns);
}

static struct lp_phase_counters *phase_counters(const struct lp_flow *flow, uint32_t op,
                                                uint32_t phase)
{
    return &flow->breakdown.phases[op * flow->job->phase_count + phase];
}

void lp_flow_count_sub_status(struct lp_flow *flow, const struct lp_request *request, int status)
{
    if (flow->breakdown.requests)
        lp_codes_add(flow->breakdown.requests[request->name].statuses, LP_SUB_ROW_CODES, status);
    if (flow->breakdown.phases)
        lp_codes_add(
            phase_counters(flow, request->op, phase_at(flow, request->due_ns))->outcomes.statuses,
            LP_SUB_ROW_CODES, status);
}

/* Follow-ups are on no schedule, and nor are the steps of a session after the window. */
static inline bool is_on_schedule(const struct lp_flow *flow, const struct lp_request *request)
{
    return flow->owes && request->due_ns < flow->window.stop_ns &&
           !flow->job->ops[request->op].is_follow_up;
}

/* `start_ns` is when the sub-row's time begins. */
static inline void count_in_sub_row(const struct lp_flow *flow, const struct lp_request *request,
                                    struct lp_sub_counters *counters, uint64_t start_ns,
                                    enum lp_outcome outcome, uint64_t detail, uint64_t now_ns)
{
    const uint64_t wait_ns = now_ns - request->due_ns;
    counters->sent_late += request->sent_late;
    lp_sub_counters_add(counters, outcome, detail, wait_ns);
    if (lp_flow_has_service(flow))
        lp_sub_counters_add_service(counters, outcome, now_ns - request->sent_ns);
    if (is_on_schedule(flow, request))
        lp_backlog_add(&counters->backlog, request->due_ns - start_ns, wait_ns);
}

static void count_in_sub_rows(struct lp_flow *flow, const struct lp_request *request,
                              enum lp_outcome outcome, uint64_t detail, uint64_t now_ns)
{
    if (flow->breakdown.requests && request->op == 0)
        count_in_sub_row(flow, request, &flow->breakdown.requests[request->name],
                         flow->window.start_ns, outcome, detail, now_ns);
    if (!flow->breakdown.phases)
        return;
    uint32_t index = phase_at(flow, request->due_ns);
    count_in_sub_row(flow, request, &phase_counters(flow, request->op, index)->outcomes,
                     flow->window.start_ns + flow->job->phases[index].start_ns, outcome, detail,
                     now_ns);
    if (outcome == LP_OUTCOME_OK && now_ns < flow->window.stop_ns)
        phase_counters(flow, request->op, phase_at(flow, now_ns))->ended++;
}

static void keep_warmup(struct lp_counters *kept, const struct lp_request *request, uint64_t bytes,
                        uint64_t now_ns)
{
    kept->sent_in_window = kept->ended_in_window = ++kept->ok;
    kept->reply_bytes = kept->bytes += bytes;
    kept->out_ns += now_ns - request->sent_ns;
    lp_recorder_add(&kept->latency, now_ns - request->due_ns);
}

static void count_warmup(struct lp_flow *flow, const struct lp_request *request,
                         enum lp_outcome outcome, uint64_t detail, uint64_t now_ns)
{
    if (flow->warmup_counters && outcome == LP_OUTCOME_OK)
        keep_warmup(&flow->warmup_counters[request->op], request, detail, now_ns);
    struct lp_counters *counters = &flow->counters[request->op];
    uint64_t from_ns = LP_MAX(flow->window.start_ns, request->sent_ns);
    uint64_t end_ns = LP_MIN(now_ns, flow->window.stop_ns);
    if (outcome == LP_OUTCOME_UNSENT) {
        counters->warmup_dropped++;
    } else if (end_ns > from_ns) {
        counters->warmup_timed_out +=
            outcome == LP_OUTCOME_OVERDUE || outcome == LP_OUTCOME_UNANSWERED;
        counters->warmup_held_ns = LP_MAX(counters->warmup_held_ns, end_ns - from_ns);
    }
}

/* Gives a request its one outcome. `detail` is the bytes of a success, or the failure. It is always
 * inlined, so that each caller keeps only its own outcome's part. */
__attribute__((always_inline)) static inline void count(struct lp_flow *flow,
                                                        const struct lp_request *request,
                                                        enum lp_outcome outcome, uint64_t detail,
                                                        uint64_t now_ns)
{
    struct lp_counters *counters = &flow->counters[request->op];
    if (outcome == LP_OUTCOME_OK && now_ns >= flow->window.start_ns &&
        now_ns < flow->window.stop_ns) {
        LP_PUBLISH(counters->ended_in_window, counters->ended_in_window + 1);
        LP_PUBLISH(counters->bytes, counters->bytes + detail);
    }
    if (!request->measured) {
        count_warmup(flow, request, outcome, detail, now_ns);
        return;
    }
    if (outcome == LP_OUTCOME_OK) {
        counters->ok++;
        LP_PUBLISH(counters->reply_bytes, counters->reply_bytes + detail);
    } else if (outcome == LP_OUTCOME_FAILED) {
        lp_counters_fail(counters, (int)detail);
    } else if (outcome == LP_OUTCOME_UNSENT) {
        LP_COUNTERS_GIVE_UP(counters->unsent);
    } else {
        LP_COUNTERS_GIVE_UP(counters->timed_out);
    }

    uint64_t wait_ns = now_ns - request->due_ns;
    if (lp_outcome_is_lower_bound(outcome))
        lp_recorder_add_at_least(&counters->latency, wait_ns);
    else if (outcome != LP_OUTCOME_FAILED)
        lp_recorder_add(&counters->latency, wait_ns);
    if (lp_flow_has_service(flow)) {
        if (outcome == LP_OUTCOME_UNANSWERED)
            lp_recorder_add_at_least(&counters->service, now_ns - request->sent_ns);
        else if (outcome == LP_OUTCOME_OK || outcome == LP_OUTCOME_OVERDUE)
            lp_recorder_add(&counters->service, now_ns - request->sent_ns);
        if (is_on_schedule(flow, request))
            lp_backlog_add(&counters->backlog, request->due_ns - flow->window.start_ns, wait_ns);
    }
    if (!flow->plain)
        count_in_sub_rows(flow, request, outcome, detail, now_ns);
}

/* The count of what was sent that the request is in. */
static inline uint64_t *sent_count(struct lp_flow *flow, const struct lp_request *request)
{
    struct lp_counters *counters = &flow->counters[request->op];
    return request->measured ? &counters->sent_in_window : &counters->warmup_sent;
}

static void count_one_of_many(struct lp_flow *flow, struct lp_request *request,
                              enum lp_outcome outcome, uint64_t detail, uint64_t now_ns)
{
    request->replies--;
    *sent_count(flow, request) += !request->sent_late;
    count(flow, request, outcome, detail, now_ns);
}

/* Any end but a plain success: all of the request's replies share it. */
static void count_all(struct lp_flow *flow, struct lp_request *request, enum lp_outcome outcome,
                      uint64_t detail, uint64_t now_ns)
{
    while (request->replies > 1)
        count_one_of_many(flow, request, outcome, outcome == LP_OUTCOME_OK ? 0 : detail, now_ns);
    count(flow, request, outcome, detail, now_ns);
}

/* Sessions. */

enum session_end {
    COMPLETED,
    FAILED,
    UNFINISHED
};

/* `request` is the last step that was due. */
static void end_session(struct lp_flow *flow, struct lp_request *request, enum session_end end,
                        uint64_t now_ns)
{
    uint32_t skipped = flow->job->request_count - 1 - request->name;
    request->name = 0;
    if (!request->measured)
        return;
    __typeof__(flow->counters->sessions) *sessions = &flow->counters->sessions;
    LP_PUBLISH(sessions->skipped_steps, sessions->skipped_steps + skipped);
    if (end == COMPLETED) {
        const uint64_t took_ns = now_ns - request->began_ns;
        lp_recorder_add(&sessions->completed, took_ns);
        lp_recorder_add(&sessions->service, took_ns - LP_MIN(took_ns, request->waited_ns));
    } else if (end == FAILED) {
        LP_PUBLISH(sessions->failed, sessions->failed + 1);
    } else {
        LP_PUBLISH(sessions->unfinished, sessions->unfinished + 1);
    }
}

/* After a step: true if the session keeps its slot for another. Otherwise, in a closed loop, the
 * last step's pause comes before the slot's next session. */
static bool continue_session(struct lp_flow *flow, struct lp_request *request, bool succeeded,
                             uint64_t now_ns)
{
    const struct lp_job *job = flow->job;
    uint64_t next_ns =
        now_ns + lp_distribution_draw(&job->requests[request->name].think_ns, &flow->pauses);
    bool is_last = request->name + 1 == job->request_count;
    if (succeeded && !is_last && next_ns <= flow->window.stop_ns + LP_SESSION_GRACE_NS) {
        request->name++;
        request->sent_ns = next_ns;
        flow->paused_sessions++;
        paused_push(flow->paused, &flow->paused_count, request);
        return true;
    }
    end_session(flow, request, !succeeded ? FAILED : is_last ? COMPLETED : UNFINISHED, now_ns);
    if (!flow->paced)
        request->sent_ns = next_ns;
    return false;
}

/* Ends the sessions that are between two steps. Their slots stay paused. */
static void abandon_sessions(struct lp_flow *flow, uint64_t now_ns)
{
    for (size_t i = 0; flow->paused_sessions > 0 && i < flow->paused_count; i++) {
        if (flow->paused[i]->name > 0) {
            flow->paused[i]->name--;
            flow->paused_sessions--;
            end_session(flow, flow->paused[i], UNFINISHED, now_ns);
        }
    }
}

/* Freeing a slot. */

/* Without think_after every answer is followed by a pause; with it, those between two bursts. */
static uint64_t pause_ns(struct lp_flow *flow, uint64_t now_ns)
{
    const struct lp_job *job = flow->job;
    if (flow->pause)
        return flow->pause(flow);
    uint64_t period_ns = job->think_after_ns + job->think_ns.values[0];
    if (job->think_after_ns && (now_ns - flow->window.begin_ns) % period_ns < job->think_after_ns)
        return 0;
    return lp_distribution_draw(&job->think_ns, &flow->pauses);
}

static void release_slowly(struct lp_flow *flow, struct lp_request *request, bool succeeded,
                           uint64_t now_ns)
{
    request->waited_ns += request->sent_ns - request->due_ns;
    request->sent_ns = now_ns;
    if (flow->job->is_session && continue_session(flow, request, succeeded, now_ns))
        return;
    /* A follow-up that is owed goes before the pause. */
    if (flow->pauses_slots && flow->follow_ups == 0)
        request->sent_ns += pause_ns(flow, now_ns);
    if (request->sent_ns > now_ns)
        paused_push(flow->paused, &flow->paused_count, request);
    else
        lp_request_list_add(&flow->idle, request);
}

static inline void add_to_concurrency(struct lp_flow *flow, const struct lp_request *request,
                                      uint64_t now_ns)
{
    uint64_t from_ns = LP_MAX(request->sent_ns, flow->window.start_ns);
    uint64_t to_ns = LP_MIN(now_ns, flow->window.stop_ns);
    if (to_ns > from_ns)
        flow->counters[request->op].out_ns += to_ns - from_ns;
}

static inline void release(struct lp_flow *flow, struct lp_request *request, bool succeeded,
                           uint64_t now_ns)
{
    lp_request_list_remove(&flow->out, request);
    add_to_concurrency(flow, request, now_ns);
    end_no_sooner(flow, now_ns);
    if (flow->plain && !flow->pauses_slots) {
        request->sent_ns = now_ns;
        lp_request_list_add(&flow->idle, request);
    } else {
        release_slowly(flow, request, succeeded, now_ns);
    }
}

static void add_slot(struct lp_flow *flow, uint64_t now_ns)
{
    struct lp_request *request = &flow->requests[flow->slots_in_use++];
    request->sent_ns = now_ns;
    lp_request_list_add(&flow->idle, request);
}

/* With no parallelism given, answers that are slow but coming earn more slots, doubling them each
 * round trip. A target that has stopped answering earns none. */
static void earn_slot(struct lp_flow *flow, uint64_t service_ns, uint64_t now_ns)
{
    flow->has_answered = true;
    if (now_ns - service_ns <= flow->first_sent_by_ns)
        flow->usual_ns = LP_MAX(flow->usual_ns, service_ns);
    double needed = flow->job->total_rate / flow->job->shard_count * lp_seconds(service_ns);
    if (2 * needed <= flow->slots_in_use)
        return;
    add_slot(flow, now_ns);
    uint64_t oldest_ns = flow->pacer.next_ns;
    flow->outgrown |= oldest_ns < now_ns && lp_flow_measures(flow, oldest_ns) &&
                      now_ns - oldest_ns > service_ns / 10 &&
                      now_ns - oldest_ns > NOTICEABLE_WAIT_NS;
}

static inline void release_answered(struct lp_flow *flow, struct lp_request *request,
                                    bool succeeded, uint64_t now_ns)
{
    uint64_t service_ns = now_ns - request->sent_ns;
    release(flow, request, succeeded, now_ns);
    if (flow->slots_in_use < flow->slot_count)
        earn_slot(flow, service_ns, now_ns);
}

/* An answer that comes after the timeout is no success, but its true latency is known. */
static inline enum lp_outcome outcome_of(const struct lp_flow *flow,
                                         const struct lp_request *request, int failure,
                                         uint64_t now_ns)
{
    if (now_ns - request->sent_ns >= flow->job->timeout_ns)
        return LP_OUTCOME_OVERDUE;
    return failure ? LP_OUTCOME_FAILED : LP_OUTCOME_OK;
}

static void end_slowly(struct lp_flow *flow, struct lp_request *request, enum lp_outcome outcome,
                       uint64_t detail, uint64_t now_ns)
{
    count_all(flow, request, outcome, detail, now_ns);
    if (outcome == LP_OUTCOME_OK || outcome == LP_OUTCOME_FAILED)
        release_answered(flow, request, outcome == LP_OUTCOME_OK, now_ns);
    else
        release(flow, request, false, now_ns);
}

void lp_flow_succeed(struct lp_flow *flow, struct lp_request *request, uint64_t bytes,
                     uint64_t now_ns)
{
    enum lp_outcome outcome = outcome_of(flow, request, 0, now_ns);
    if (outcome != LP_OUTCOME_OK || request->replies > 1) {
        end_slowly(flow, request, outcome, bytes, now_ns);
        return;
    }
    count(flow, request, LP_OUTCOME_OK, bytes, now_ns);
    release_answered(flow, request, true, now_ns);
}

void lp_flow_fail(struct lp_flow *flow, struct lp_request *request, int failure, uint64_t now_ns)
{
    end_slowly(flow, request, outcome_of(flow, request, LP_FAILURE_OTHER, now_ns),
               (uint64_t)failure, now_ns);
}

void lp_flow_count_reply(struct lp_flow *flow, struct lp_request *request, int failure,
                         uint64_t bytes, uint64_t now_ns)
{
    assert(request->replies > 1);
    count_one_of_many(flow, request, outcome_of(flow, request, failure, now_ns),
                      failure ? (uint64_t)failure : bytes, now_ns);
}

void lp_flow_count_follow_up(struct lp_flow *flow, const struct lp_request *request, int failure,
                             uint64_t now_ns)
{
    ++*sent_count(flow, request);
    if (failure)
        count(flow, request, LP_OUTCOME_FAILED, (uint64_t)failure, now_ns);
    else
        count(flow, request, LP_OUTCOME_OK, request->amount, now_ns);
}

void lp_flow_run_out(struct lp_flow *flow, struct lp_request *request)
{
    *sent_count(flow, request) -= !request->sent_late;
    lp_request_list_remove(&flow->out, request);
    lp_request_list_add(&flow->idle, request);
    flow->out_of_supply = true;
    lp_flow_end(flow, request->due_ns);
}

static void count_unsent(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    count_all(flow, request, LP_OUTCOME_UNSENT, 0, now_ns);
    if (flow->job->is_session)
        end_session(flow, request, FAILED, now_ns);
}

/* Sending. */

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

static void name_request(struct lp_flow *flow, struct lp_request *request)
{
    request->began_ns = request->due_ns;
    request->waited_ns = 0;
    request->name = flow->mix.count > 0 ? lp_mix_pick(&flow->mix) : flow->claimed_name;
}

static inline void make_request(struct lp_flow *flow, struct lp_request *request, uint32_t op,
                                uint64_t due_ns)
{
    request->op = op;
    request->amount = lp_distribution_draw(&flow->job->ops[op].amounts, &flow->sizes);
    request->due_ns = due_ns;
    request->measured = lp_flow_measures(flow, due_ns);
    request->sent_late = false;
}

static void reach_own_end(struct lp_flow *flow, const struct lp_request *request)
{
    if (!flow->exhausted && !flow->fault)
        flow->out_of_supply =
            !request->measured || allows(&flow->limit, LP_MAX(request->amount, 1));
    /* N requests at a rate take N gaps, though the last is answered before its gap ends. */
    exhaust(flow, request->due_ns - lp_pacer_stagger_ns(&flow->pacer));
}

/* Makes the next request, due at `due_ns`; false if the job has come to its own end instead. */
static inline bool next_request(struct lp_flow *flow, struct lp_request *request, uint64_t due_ns)
{
    make_request(flow, request, flow->mixed ? choose_op(flow) : 0, due_ns);
    /* The request that crosses limit_bytes is still sent; one that the supply lacks cannot be. */
    if ((request->measured && !allows(&flow->limit, 1)) ||
        !allows(&flow->supply, request->amount)) {
        reach_own_end(flow, request);
        return false;
    }
    if (request->measured)
        spend(&flow->limit, request->amount);
    if (!flow->plain)
        name_request(flow, request);
    return true;
}

static inline void hand_to_workload(struct lp_flow *flow, struct lp_request *request,
                                    uint64_t now_ns)
{
    *sent_count(flow, request) += !request->sent_late;
    request->sent_ns = now_ns;
    lp_request_list_add(&flow->out, request);
    flow->workload->send(flow, request);
}

static inline void submit(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    /* Only a schedule can be fallen short of. */
    if (now_ns >= flow->window.stop_ns)
        request->sent_late =
            request->measured && flow->owes && !flow->job->ops[request->op].is_follow_up;
    hand_to_workload(flow, request, now_ns);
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
    if (request->measured)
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

/* Asks the workload for the next request of its recording. */
static void claim_next(struct lp_flow *flow)
{
    struct lp_pacer *pacer = &flow->pacer;
    const struct lp_window *window = &flow->window;
    pacer->next_ns = LP_NEVER;
    if (flow->exhausted || window->stop_ns <= window->start_ns)
        return;
    uint64_t offset_ns = flow->next_due(flow, &flow->claimed_name);
    if (offset_ns == LP_NEVER)
        exhaust(flow, window->start_ns + flow->length_ns);
    else if (offset_ns < window->stop_ns - window->start_ns)
        pacer->next_ns = window->start_ns + offset_ns;
}

/* After the request has been dealt with, a recording needs claim_next(). */
static inline uint64_t take_due(struct lp_flow *flow)
{
    return flow->next_due ? flow->pacer.next_ns : lp_pacer_take(&flow->pacer);
}

static void skip_due(struct lp_flow *flow, uint64_t now_ns)
{
    struct lp_request request = {0};
    if (next_request(flow, &request, take_due(flow)))
        count_unsent(flow, &request, now_ns);
    if (flow->next_due)
        claim_next(flow);
}

static void start_schedule(struct lp_flow *flow)
{
    const struct lp_job *job = flow->job;
    if (flow->next_due) {
        flow->pacer.end_ns = flow->window.stop_ns;
        claim_next(flow);
        return;
    }
    flow->pacer.schedule = (struct lp_schedule){job->total_rate / job->batch, job->phases,
                                                job->phase_count, job->batch};
    lp_pacer_start(&flow->pacer, flow->window.start_ns, flow->window.stop_ns);
}

static void end_warmup(struct lp_flow *flow, uint64_t now_ns)
{
    flow->warming_up = false;
    if (!flow->paced)
        return;
    while (flow->queued.count > 0)
        skip_queued(flow, now_ns);
    uint64_t owed = flow->owes ? lp_pacer_drop_rest(&flow->pacer) : 0;
    uint64_t left = owed;
    for (uint32_t op = 1; op < flow->op_count; op++) {
        uint64_t part = (uint64_t)((double)owed * flow->job->ops[op].share);
        flow->counters[op].warmup_dropped += part;
        left -= part;
    }
    flow->counters[0].warmup_dropped += left;
    if (!flow->exhausted)
        start_schedule(flow);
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
        end_slowly(flow, request, LP_OUTCOME_UNANSWERED, 0, now_ns);
    }
}

static void send_follow_ups(struct lp_flow *flow, uint64_t now_ns)
{
    for (uint32_t op = 0; flow->follow_ups > 0 && op < flow->op_count; op++) {
        while (flow->debts[op].follow_ups > 0 && flow->idle.count > 0) {
            flow->debts[op].follow_ups--;
            flow->follow_ups--;
            struct lp_request *request = lp_request_list_first(&flow->idle);
            make_request(flow, request, op, now_ns);
            enqueue(flow, request, now_ns);
        }
    }
}

static uint64_t wake_time(const struct lp_flow *flow, uint64_t due_ns, uint64_t now_ns)
{
    if (due_ns == LP_NEVER)
        return due_ns;
    if (flow->timer_grain_ns)
        return (due_ns + flow->timer_grain_ns - 1) / flow->timer_grain_ns * flow->timer_grain_ns;
    if (flow->job->sleep_type == LP_SLEEP_BUSYLOOP)
        return now_ns;
    /* A CPU is slow to wake from a long sleep, and that would count as latency. */
    return due_ns > now_ns + LONG_SLEEP_NS ? due_ns - LAST_SLEEP_NS : due_ns;
}

/* Sends the follow-ups that the workload asks for, and gives what it says of the next request. */
static uint64_t held_until(struct lp_flow *flow, uint64_t now_ns)
{
    while (flow->idle.count > 0 && !flow->exhausted) {
        uint64_t until_ns = flow->hold(flow, now_ns);
        if (flow->follow_ups == 0)
            return flow->exhausted ? LP_NEVER : until_ns;
        send_follow_ups(flow, now_ns);
    }
    return LP_NEVER;
}

/* Both kinds of loop count the idle slots first: a send that fails at once frees its slot again. */
static uint64_t send_closed_loop(struct lp_flow *flow, uint64_t now_ns)
{
    if (now_ns >= flow->window.stop_ns || flow->exhausted)
        return LP_NEVER;
    for (uint32_t left = flow->idle.count; left > 0; left--) {
        uint64_t until_ns = flow->hold ? held_until(flow, now_ns) : 0;
        if (until_ns > 0)
            return until_ns;
        struct lp_request *request = lp_request_list_first(&flow->idle);
        if (!next_request(flow, request, now_ns))
            return LP_NEVER;
        spend(&flow->supply, request->amount);
        enqueue(flow, request, now_ns);
    }
    return flow->idle.count > 0 ? now_ns : LP_NEVER;
}

/* A request that is held back is not owed: it is due when it goes. Time that was lost to a stall is
 * made up, as in fio. */
static uint64_t send_under_cap(struct lp_flow *flow, uint64_t now_ns)
{
    struct lp_pacer *pacer = &flow->pacer;
    if (now_ns >= flow->window.stop_ns)
        lp_pacer_end_at(pacer, 0);
    for (uint32_t left = flow->idle.count; left > 0; left--) {
        uint64_t until_ns =
            flow->hold && now_ns < flow->window.stop_ns ? held_until(flow, now_ns) : 0;
        if (until_ns > 0)
            return until_ns;
        if (pacer->next_ns > now_ns)
            break;
        struct lp_request *request = lp_request_list_first(&flow->idle);
        lp_pacer_take(pacer);
        if (!next_request(flow, request, now_ns))
            break;
        spend(&flow->supply, request->amount);
        enqueue(flow, request, now_ns);
    }
    return flow->idle.count > 0 ? wake_time(flow, pacer->next_ns, now_ns) : LP_NEVER;
}

/* Whether a request that finds no slot gets a new one at once. It does while nothing says how many
 * the rate takes, which for sessions and recordings is always; and while the target is no slower
 * than it was at first, so that the need is the schedule's own. */
static bool may_grow(const struct lp_flow *flow, uint64_t now_ns)
{
    if (flow->slots_in_use == flow->slot_count)
        return false;
    if (!flow->has_answered || flow->job->is_session || flow->next_due)
        return true;
    if (flow->out.count == 0 || flow->scheduled)
        return false;
    uint64_t oldest_ns = lp_request_list_first(&flow->out)->sent_ns;
    if (oldest_ns <= flow->first_sent_by_ns)
        return true;
    /* The backlog of a stall is no such need, and would open its connections all at once. */
    oldest_ns = LP_MIN(oldest_ns, flow->pacer.next_ns);
    return now_ns - oldest_ns <= 2 * flow->usual_ns;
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
    if (flow->idle.count == 0 && pacer->next_ns <= now_ns && may_grow(flow, now_ns))
        add_slot(flow, pacer->next_ns);
    for (uint32_t left = flow->idle.count; left > 0 && pacer->next_ns <= now_ns; left--) {
        struct lp_request *request = lp_request_list_first(&flow->idle);
        if (!next_request(flow, request, take_due(flow)))
            break;
        if (request->measured)
            lp_recorder_add(&flow->counters[request->op].lateness,
                            now_ns - LP_MAX(request->due_ns, request->sent_ns));
        spend(&flow->supply, request->amount);
        if (flow->first_left > 0) {
            flow->first_left--;
            flow->first_sent_by_ns = now_ns;
        }
        enqueue(flow, request, now_ns);
        if (flow->next_due)
            claim_next(flow);
    }
    if (pacer->next_ns == LP_NEVER || flow->idle.count > 0 || may_grow(flow, now_ns))
        return wake_time(flow, pacer->next_ns, now_ns);
    return pacer->next_ns + timeout_ns + EXPIRY_GRAIN_NS;
}

/* Frees the slots whose pause is over, and sends the next step of those that hold a session. */
static void end_pauses(struct lp_flow *flow, uint64_t now_ns)
{
    while (flow->paused_count > 0 && flow->paused[0]->sent_ns <= now_ns) {
        struct lp_request *request = paused_pop(flow->paused, &flow->paused_count);
        if (!flow->job->is_session || request->name == 0) {
            lp_request_list_add(&flow->idle, request);
            continue;
        }
        flow->paused_sessions--;
        request->due_ns = flow->paced ? request->sent_ns : now_ns;
        request->waited_ns += request->due_ns - request->sent_ns;
        if (flow->paced && request->measured)
            lp_recorder_add(&flow->counters->lateness, now_ns - request->due_ns);
        hand_to_workload(flow, request, now_ns);
    }
}

static uint64_t next_pause_end(const struct lp_flow *flow, uint64_t now_ns)
{
    bool is_open = now_ns < flow->window.stop_ns;
    if (flow->paused_sessions == 0 && (!is_open || flow->exhausted))
        return LP_NEVER;
    uint64_t end_ns = wake_time(flow, flow->paused[0]->sent_ns, now_ns);
    return LP_MIN(end_ns, LP_MAX(now_ns, flow->window.stop_ns) + LONGEST_LATE_SLEEP_NS);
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
    end_pauses(flow, now_ns);

    uint64_t next_ns = !flow->paced ? send_closed_loop(flow, now_ns)
                       : flow->owes ? send_on_schedule(flow, now_ns)
                                    : send_under_cap(flow, now_ns);
    if (flow->paused_count > 0) {
        uint64_t pause_end_ns = next_pause_end(flow, now_ns);
        next_ns = LP_MIN(next_ns, pause_end_ns);
    }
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
    abandon_sessions(flow, now_ns);
    if (!flow->owes)
        lp_pacer_end_at(&flow->pacer, 0);
    while (flow->pacer.next_ns != LP_NEVER)
        skip_due(flow, now_ns);
}

void lp_flow_give_up(struct lp_flow *flow, uint64_t now_ns)
{
    if (!flow->exhausted || flow->out.count > 0 || flow->queued.count > 0) {
        lp_flow_stop_at(flow, now_ns);
        end_no_sooner(flow, now_ns);
    }
    lp_flow_drop_backlog(flow, now_ns);
    for (struct lp_request *request = lp_request_list_first(&flow->out); request != &flow->out.head;
         request = request->next) {
        count_all(flow, request, LP_OUTCOME_UNANSWERED, 0, now_ns);
        add_to_concurrency(flow, request, now_ns);
        if (flow->job->is_session)
            end_session(flow, request, UNFINISHED, now_ns);
    }
}
