#include "workloads/disk/pacing.h"

#include "base/clock.h"

/* The window may close between a request's end and the next send. */
#define END_MARGIN_NS (10 * LP_MS)
/* How soon a waiting shard looks again whether it is to end, and whether others have caught up. */
#define END_POLL_NS (20 * LP_MS)
#define FLOW_POLL_NS (20 * LP_US)

void lp_pacing_init(struct lp_pacing *pacing, const struct lp_flow *flow, struct lp_group *group,
                    struct lp_member *member)
{
    const struct lp_disk_keys *keys = lp_disk_keys(flow->job);
    *pacing = (struct lp_pacing){
        .keys = keys,
        .group = group,
        .member = member,
        .is_plain = !keys->sync_every && !keys->end_sync && !keys->end_together &&
                    !keys->pause_ns && !keys->drain && !keys->flow && !keys->loop_bytes &&
                    !member->watch && keys->trim != LP_TRIM_BEFORE,
        .owes_end_sync = keys->end_sync,
    };
}

bool lp_pacing_ends_singly(const struct lp_pacing *pacing)
{
    return pacing->keys->sync_style != LP_SYNC_COUNTED || pacing->keys->pause_ns > 0;
}

static void ask_for_sync(struct lp_flow *flow)
{
    lp_flow_follow_up(flow, flow->op_count - 1);
}

static uint32_t unfinished(const struct lp_flow *flow)
{
    return flow->out.count + flow->queued.count;
}

static bool has_sent_all(const struct lp_flow *flow)
{
    return flow->exhausted || flow->limit.requests == 0 || flow->limit.bytes == 0 ||
           flow->supply.requests == 0 || flow->supply.bytes < flow->job->block_bytes;
}

static bool is_told_to_end(const struct lp_pacing *pacing)
{
    return (pacing->keys->end_together && pacing->group->one_has_ended) ||
           (pacing->member->watch && pacing->member->watch->is_steady);
}

/* Once nothing else is out. The job's time runs until its last sync has ended, also past its
 * duration. */
static void end_job(struct lp_pacing *pacing, struct lp_flow *flow, uint64_t now_ns)
{
    pacing->member->sends_until_ns = 0;
    if (pacing->keys->end_together)
        pacing->group->one_has_ended = true;
    if (!pacing->owes_end_sync)
        return;
    pacing->owes_end_sync = false;
    pacing->wants_full_sync = true;
    lp_flow_end(flow, now_ns);
    flow->window.stop_ns = now_ns + flow->job->timeout_ns;
    ask_for_sync(flow);
}

static void start_drain(struct lp_pacing *pacing, uint64_t pause_ns)
{
    pacing->is_draining = true;
    pacing->pause_ns = pause_ns;
}

static void plan_breaks(struct lp_pacing *pacing)
{
    const struct lp_disk_keys *keys = pacing->keys;
    if (keys->pause_ns && pacing->ended >= pacing->ended_at_pause + keys->pause_every) {
        pacing->ended_at_pause = pacing->ended;
        start_drain(pacing, keys->pause_ns);
    }
    if (keys->loop_bytes && pacing->loop_bytes >= keys->loop_bytes) {
        pacing->loop_bytes = 0;
        pacing->is_draining = true;
        pacing->owes_loop_sync = keys->end_sync;
    }
}

/* 0 once the queue has emptied and the pause after that is over. */
static uint64_t wait_out_break(struct lp_pacing *pacing, const struct lp_flow *flow,
                               uint64_t now_ns)
{
    if ((pacing->is_draining || pacing->is_blocked) && unfinished(flow) > 0)
        return LP_NEVER;
    if (pacing->is_draining)
        pacing->resume_ns = now_ns + pacing->pause_ns;
    pacing->is_draining = pacing->is_blocked = false;
    pacing->pause_ns = 0;
    return now_ns < pacing->resume_ns ? pacing->resume_ns : 0;
}

static bool sync_is_due(const struct lp_pacing *pacing)
{
    return pacing->keys->sync_style != LP_SYNC_COUNTED && pacing->writes > 0 &&
           pacing->writes % pacing->keys->sync_every == 0 && !pacing->last_was_sync;
}

static uint64_t choose_next(struct lp_pacing *pacing, struct lp_flow *flow, uint64_t now_ns)
{
    const struct lp_disk_keys *keys = pacing->keys;
    if (keys->flow && lp_group_is_ahead(pacing->group, pacing->member, now_ns)) {
        if (!keys->flow_pause_ns)
            return now_ns + FLOW_POLL_NS;
        start_drain(pacing, keys->flow_pause_ns);
        return wait_out_break(pacing, flow, now_ns);
    }
    if (pacing->owes_loop_sync || sync_is_due(pacing)) {
        pacing->wants_full_sync = pacing->owes_loop_sync;
        pacing->is_blocked = pacing->owes_loop_sync || keys->sync_style == LP_SYNC_BLOCKING;
        pacing->owes_loop_sync = false;
        ask_for_sync(flow);
        return 0;
    }
    pacing->is_committed = true;
    /* fio works out how long to sleep before it waits for its queue, and then sleeps all of that.
     */
    const uint64_t next_ns = flow->pacer.next_ns;
    if (keys->drain && flow->paced && next_ns > now_ns)
        start_drain(pacing, next_ns == LP_NEVER ? 0 : next_ns - now_ns);
    return wait_out_break(pacing, flow, now_ns);
}

uint64_t lp_pacing_hold(struct lp_pacing *pacing, struct lp_flow *flow, uint64_t now_ns)
{
    if (is_told_to_end(pacing)) {
        lp_flow_end(flow, now_ns);
        if (unfinished(flow) == 0)
            end_job(pacing, flow, now_ns);
        return LP_NEVER;
    }
    /* fio stops at its last request, whatever would be due. */
    bool is_done = has_sent_all(flow);
    atomic_store_explicit(&pacing->member->sends_until_ns, is_done ? 0 : flow->window.stop_ns,
                          memory_order_relaxed);
    if (!pacing->member->started_ns)
        pacing->member->started_ns = now_ns;
    if (is_done)
        return 0;
    if (pacing->has_sent_data)
        plan_breaks(pacing);
    pacing->has_sent_data = false;
    uint64_t until_ns = wait_out_break(pacing, flow, now_ns);
    if (until_ns == 0 && !pacing->is_committed)
        until_ns = choose_next(pacing, flow, now_ns);
    if (until_ns == LP_NEVER || flow->follow_ups > 0)
        return until_ns;

    uint64_t next_ns = LP_MAX(until_ns, flow->paced ? flow->pacer.next_ns : 0);
    /* Waiting would take it past its window, where it could no longer sync. */
    if (pacing->owes_end_sync && unfinished(flow) == 0 && next_ns >= flow->window.stop_ns &&
        !flow->warming_up) {
        end_job(pacing, flow, now_ns);
        return LP_NEVER;
    }
    bool may_be_told = pacing->keys->end_together || pacing->member->watch;
    return may_be_told && next_ns > now_ns + END_POLL_NS ? now_ns + END_POLL_NS : until_ns;
}

void lp_pacing_note_sent(struct lp_pacing *pacing, enum lp_disk_op op, uint64_t bytes)
{
    /* For `flow`, fio counts its syncs as requests. */
    lp_member_add(&pacing->member->sent,
                  op != LP_DISK_SYNC || pacing->keys->sync_style != LP_SYNC_COUNTED);
    if (op == LP_DISK_SYNC)
        return;
    pacing->writes += op == LP_DISK_WRITE;
    pacing->loop_bytes += bytes;
    pacing->has_sent_data = true;
    pacing->is_committed = false;
    pacing->is_blocked = op == LP_DISK_TRIM && pacing->keys->trim == LP_TRIM_BEFORE;
}

/* Whether the request that is ending is the job's last. */
static bool is_last(const struct lp_flow *flow, uint64_t now_ns)
{
    if (unfinished(flow) > 1 || flow->follow_ups > 0)
        return false;
    return has_sent_all(flow) ||
           (flow->paced && flow->pacer.next_ns == LP_NEVER && !flow->warming_up) ||
           now_ns + flow->job->think_ns.highest >= flow->window.stop_ns;
}

void lp_pacing_note_ended(struct lp_pacing *pacing, struct lp_flow *flow,
                          const struct lp_request *request, enum lp_disk_op op, uint64_t now_ns,
                          uint64_t seen_ns)
{
    const struct lp_disk_keys *keys = pacing->keys;
    pacing->last_was_sync = op == LP_DISK_SYNC;
    pacing->is_blocked &= op < LP_DISK_TRIM;
    pacing->ended += op != LP_DISK_SYNC;
    if (op == LP_DISK_WRITE && keys->sync_style == LP_SYNC_COUNTED &&
        ++pacing->ended_writes == keys->sync_every) {
        pacing->ended_writes = 0;
        ask_for_sync(flow);
    }
    if (pacing->member->watch && op != LP_DISK_SYNC)
        lp_group_count(pacing->group, pacing->member, request->amount, now_ns - request->due_ns,
                       flow->window.start_ns, seen_ns);
    if (!flow->exhausted && is_told_to_end(pacing))
        lp_flow_end(flow, now_ns);
    if (is_last(flow, seen_ns + (pacing->owes_end_sync ? END_MARGIN_NS : 0)))
        end_job(pacing, flow, now_ns);
}
