/* One step: the order, an agreed start for each of its stages, and the reports. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "fleet/coordinator/state.h"

/* Time for the order to reach every agent: a base, and Redis's work for each. */
#define LEAD_NS (150 * LP_MS)
#define LEAD_AN_AGENT_NS (500 * LP_US)
/* While the load runs, news is fetched in batches, to leave the CPU to it. */
#define BREATH_NS (20 * LP_MS)
#define SHOWING_GAP_NS (250 * LP_MS)
/* Beyond what requests may take, for an agent that still beats but does not end its step. */
#define OVERTIME_NS (30 * LP_S)
#define HALTING_NS (4 * LP_S)

struct drill {
    struct lp_coordinator *coordinator;
    const struct lp_step_config *order;
    uint32_t stages_open;
    uint64_t start_ns, stop_ns; /* Of the open stage's window, by our clock. */
    uint64_t deadline_ns;       /* For it to end. */
    uint64_t shown_ns;
    bool halted;
};

/* The agents that are still to report, and those of them that wait for the next stage. */
struct count {
    uint32_t busy, ready;
};

static struct count count_agents(const struct drill *drill)
{
    const struct lp_coordinator *coordinator = drill->coordinator;
    struct count count = {0};
    for (uint32_t seat = 0; seat < coordinator->agents; seat++) {
        bool busy = !coordinator->muster.seats[seat]->fault &&
                    !lp_aggregator_has_report(coordinator->ledger, seat);
        count.busy += busy;
        count.ready += busy && coordinator->stages_ready[seat] > drill->stages_open;
    }
    return count;
}

static void order_step(const struct drill *drill, size_t plan_index)
{
    struct lp_coordinator *coordinator = drill->coordinator;
    json_t *message = lp_say(LP_SAY_STEP);
    lp_say_whole(message, "step", coordinator->step);
    lp_say_whole(message, "plan", plan_index);
    lp_say_whole(message, "agents", coordinator->agents);
    lp_say_whole(message, "seed", drill->order->seed >> 1);
    lp_say_whole(message, "lap_ns", coordinator->terms.interval_ns);
    lp_post_order(&coordinator->post, LP_SAY_STEP, message);
}

static void open_stage(struct drill *drill)
{
    struct lp_coordinator *coordinator = drill->coordinator;
    const struct lp_plan *plan = drill->order->plan;
    const struct lp_offset *offset = &coordinator->post.redis->offset;
    uint64_t at_ns = lp_now_ns() + LEAD_NS + LEAD_AN_AGENT_NS * coordinator->muster.wanted +
                     4 * offset->error_ns;
    json_t *message = lp_say(LP_SAY_GO);
    lp_say_whole(message, "step", coordinator->step);
    lp_say_whole(message, "stage", drill->stages_open);
    lp_say_whole(message, "at_ns", (at_ns + offset->ahead_ns) & INT64_MAX);
    lp_post_order(&coordinator->post, LP_SAY_GO, message);
    lp_aggregator_open_stage(coordinator->ledger, at_ns + offset->ahead_ns);

    uint64_t timeout_ns = 0;
    drill->stop_ns = drill->start_ns = at_ns + plan->warmup_ns;
    for (const struct lp_job *job = plan->jobs; job < plan->jobs + plan->job_count; job++) {
        if (job->stage == drill->stages_open) {
            drill->stop_ns = LP_MAX(drill->stop_ns, drill->start_ns + job->duration_ns);
            timeout_ns = LP_MAX(timeout_ns, job->timeout_ns);
        }
    }
    /* Getting ready for another stage may take any time. */
    bool is_last = ++drill->stages_open == plan->stage_count;
    drill->deadline_ns =
        is_last ? drill->stop_ns + 2 * timeout_ns + coordinator->terms.timeout_ns + OVERTIME_NS
                : LP_NEVER;
}

static void show(struct drill *drill, uint64_t now_ns)
{
    if (drill->stages_open == 0 || drill->halted || now_ns - drill->shown_ns < SHOWING_GAP_NS)
        return;
    drill->shown_ns = now_ns;
    struct lp_progress_event event = drill->order->event;
    if (now_ns < drill->start_ns) {
        event.phase = drill->order->plan->warmup_ns ? LP_PHASE_WARMUP : LP_PHASE_STEP;
        event.left_ns = drill->start_ns - now_ns;
    } else {
        event.phase = now_ns < drill->stop_ns ? LP_PHASE_MEASURE : LP_PHASE_DRAIN;
        event.left_ns = drill->stop_ns - LP_MIN(now_ns, drill->stop_ns);
        lp_aggregator_read_live(drill->coordinator->ledger, &event);
    }
    drill->order->progress->show(drill->order->progress, &event);
}

static void halt(struct drill *drill)
{
    struct lp_coordinator *coordinator = drill->coordinator;
    drill->halted = true;
    drill->deadline_ns = lp_now_ns() + HALTING_NS + 2 * LEAD_AN_AGENT_NS * coordinator->agents;
    lp_post_order(&coordinator->post, LP_SAY_HALT, lp_say(LP_SAY_HALT));
}

static bool is_overdue(const struct drill *drill)
{
    const struct lp_post *post = &drill->coordinator->post;
    if (drill->halted)
        return lp_now_ns() > drill->deadline_ns;
    return post->caught_up_ns > LP_MAX(drill->deadline_ns, post->restored_ns + post->timeout_ns);
}

static int watch(struct drill *drill, struct lp_error *err)
{
    for (struct count count; (count = count_agents(drill)).busy > 0 && !is_overdue(drill);) {
        if (lp_interrupt_signal() && !drill->halted)
            halt(drill);
        if (!drill->halted && count.ready == count.busy &&
            drill->stages_open < drill->order->plan->stage_count)
            open_stage(drill);
        int rc = lp_coordinator_turn(drill->coordinator, SHOWING_GAP_NS, err);
        if (rc < 0)
            return rc;
        uint64_t now_ns = lp_now_ns();
        show(drill, now_ns);
        if (now_ns < drill->stop_ns && now_ns - drill->coordinator->post.caught_up_ns < LP_S)
            nanosleep(&(struct timespec){.tv_nsec = BREATH_NS}, NULL);
    }
    return 0;
}

int lp_coordinator_step(struct lp_coordinator *coordinator, const struct lp_step_config *order,
                        size_t plan_index, uint32_t agents, struct lp_step *step,
                        struct lp_error *err)
{
    coordinator->step = order->event.step;
    coordinator->agents = agents;
    coordinator->ledger = lp_aggregator_new(order->plan, agents, coordinator->terms.interval_ns);
    coordinator->stages_ready = lp_alloc_array(agents, sizeof *coordinator->stages_ready);
    struct drill drill = {coordinator, order, .deadline_ns = LP_NEVER};
    order_step(&drill, plan_index);
    int rc = watch(&drill, err);
    lp_aggregator_warn_of_gaps(coordinator->ledger, coordinator->muster.seats, coordinator->step,
                               coordinator->terms.warnings);
    lp_aggregator_close(coordinator->ledger, coordinator->muster.seats, step);
    lp_aggregator_freep(&coordinator->ledger);
    free(LP_TAKE(coordinator->stages_ready));

    LP_AUTO(lp_freep) char *faults = lp_agents_faults(&step->roll);
    if (rc < 0 || !faults || drill.halted)
        return rc;
    return lp_error_set(err, -EIO, "%u of %u agents reported; lost: %s", step->agents_reported,
                        agents, faults);
}
