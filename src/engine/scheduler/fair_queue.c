#include "engine/scheduler/fair_queue.h"

#include <math.h>
#include <stdlib.h>

/* A class counts as a rival for this long after its last request. */
#define RIVALRY_NS (250 * LP_MS)
/* A meter may be spent this far ahead, so that small requests go in batches, and this far back, so
 * that a late wake-up loses no capacity. */
#define LEAD_NS (250 * LP_US)
#define SLACK_NS (10 * LP_MS)

struct account {
    double charged;    /* Seconds of cost for each share. */
    double level;      /* Of a parent, or the root: the charge of the child that went last. */
    uint64_t ready_ns; /* When its bandwidth cap allows more. */
};

struct member {
    struct lp_flow *flow;
    struct lp_scheduler_parameters parameters;
    uint32_t class_index, top_index; /* The same, unless the class has a parent. */
    uint64_t active_ns;
};

struct lp_fair_queue {
    const struct lp_plan *plan;
    struct lp_meters *meters;
    struct account root;
    struct account *accounts; /* For each class. */
    uint64_t device_ready_ns[2];
    bool ends_turn;
    struct member *members;
    size_t count;
};

struct lp_fair_queue *lp_fair_queue_new(const struct lp_plan *plan, struct lp_meters *meters)
{
    struct lp_fair_queue *queue = lp_alloc(sizeof *queue);
    queue->plan = plan;
    queue->meters = meters;
    queue->accounts = lp_alloc_array(plan->class_count, sizeof *queue->accounts);
    return queue;
}

void lp_fair_queue_free(struct lp_fair_queue *queue)
{
    if (!queue)
        return;
    free(queue->accounts);
    free(queue->members);
    free(queue);
}

void lp_fair_queue_add(struct lp_fair_queue *queue, struct lp_flow *flow,
                       const struct lp_scheduler_parameters *parameters)
{
    uint32_t index = flow->job->class_index;
    uint32_t parent = queue->plan->classes[index].parent;
    flow->scheduled = true;
    *LP_APPEND(queue->members, queue->count) =
        (struct member){flow, *parameters, index, parent == LP_NO_CLASS ? index : parent, 0};
}

/* A shard sends first and then waits out its own booking, so shards take turns. */
static uint64_t book(struct lp_meter *meter, double cost_s, uint64_t now_ns)
{
    uint64_t before_ns = atomic_load_explicit(&meter->spent_until_ns, memory_order_relaxed);
    uint64_t after_ns = 0;
    do {
        uint64_t from_ns =
            before_ns == 0 ? now_ns : LP_MAX(before_ns + SLACK_NS, now_ns) - SLACK_NS;
        after_ns = from_ns + (uint64_t)(cost_s * 1e9 + 0.5);
    } while (!atomic_compare_exchange_weak(&meter->spent_until_ns, &before_ns, after_ns));
    return after_ns;
}

static bool writes(const struct member *member)
{
    const struct lp_flow *flow = member->flow;
    return flow->job->ops[lp_request_list_first(&flow->queued)->op].writes;
}

static size_t direction(const struct lp_fair_queue *queue, const struct member *member)
{
    return queue->plan->device.duplex && writes(member);
}

static double start_of(const struct account *account, const struct account *parent)
{
    return LP_MAX(account->charged, parent->level);
}

static bool goes_before(const struct lp_fair_queue *queue, const struct member *a,
                        const struct member *b)
{
    const struct account *accounts = queue->accounts;
    if (a->top_index != b->top_index)
        return start_of(&accounts[a->top_index], &queue->root) <
               start_of(&accounts[b->top_index], &queue->root);
    if (a->class_index != b->class_index)
        return start_of(&accounts[a->class_index], &accounts[a->top_index]) <
               start_of(&accounts[b->class_index], &accounts[a->top_index]);
    return lp_request_list_first(&a->flow->queued)->due_ns <
           lp_request_list_first(&b->flow->queued)->due_ns;
}

static void charge(struct lp_fair_queue *queue, uint32_t index, struct account *parent,
                   double cost_s)
{
    struct account *account = &queue->accounts[index];
    parent->level = start_of(account, parent);
    account->charged = parent->level + cost_s / queue->plan->classes[index].shares;
}

static double cost_of(const struct lp_fair_queue *queue, const struct member *member,
                      const struct lp_request *request)
{
    if (member->flow->job->resource == LP_RESOURCE_CPU)
        return lp_seconds(request->amount);
    if (member->parameters.metered)
        return lp_io_properties_cost(&queue->plan->device, writes(member), request->amount);
    return member->parameters.cost_s;
}

static void send_from(struct lp_fair_queue *queue, const struct member *member, bool contested,
                      uint64_t now_ns)
{
    struct lp_flow *flow = member->flow;
    const struct lp_request *request = lp_request_list_first(&flow->queued);
    double cost_s = cost_of(queue, member, request);
    charge(queue, member->top_index, &queue->root, cost_s);
    if (member->class_index != member->top_index)
        charge(queue, member->class_index, &queue->accounts[member->top_index], cost_s);
    if (lp_flow_measures(flow, request->due_ns))
        flow->counters[request->op].cost_s += cost_s;

    if (member->parameters.metered && (contested || member->parameters.simulated)) {
        size_t way = direction(queue, member);
        queue->device_ready_ns[way] = book(&queue->meters->device[way], cost_s, now_ns);
    }
    uint64_t bandwidth = queue->plan->classes[member->class_index].bandwidth;
    if (bandwidth && flow->job->resource != LP_RESOURCE_CPU)
        queue->accounts[member->class_index].ready_ns =
            book(&queue->meters->classes[member->class_index],
                 (double)request->amount / (double)bandwidth, now_ns);
    lp_flow_send_queued(flow, now_ns);
    /* After a late wake-up the meter has much to give at once. A class that has just run dry gets
     * to look for its answers before its rivals take the rest. */
    queue->ends_turn = contested && member->parameters.metered && flow->queued.count == 0;
}

/* Whether two classes want the resource; also adds up how full the device is. */
static bool is_contested(struct lp_fair_queue *queue, uint64_t now_ns, double *load)
{
    const struct member *first = NULL;
    bool contested = false;
    for (struct member *member = queue->members; member < queue->members + queue->count; member++) {
        const struct lp_flow *flow = member->flow;
        *load += flow->out.count * member->parameters.load;
        if (flow->queued.count > 0 || flow->out.count > 0)
            member->active_ns = now_ns;
        else if (flow->exhausted || !member->active_ns || now_ns - member->active_ns > RIVALRY_NS)
            continue;
        first = first ? first : member;
        contested |= member->class_index != first->class_index;
    }
    return contested;
}

bool lp_fair_queue_send(struct lp_fair_queue *queue, uint64_t now_ns, uint64_t *retry_ns)
{
    if (queue->ends_turn) {
        queue->ends_turn = false;
        *retry_ns = now_ns;
        return false;
    }
    double load = 0;
    bool contested = is_contested(queue, now_ns, &load);
    if (contested && load > 1 - 1e-9)
        return false;

    const struct member *next = NULL;
    uint64_t soonest_ns = LP_NEVER;
    for (const struct member *member = queue->members; member < queue->members + queue->count;
         member++) {
        if (member->flow->queued.count == 0)
            continue;
        uint64_t ready_ns = queue->accounts[member->class_index].ready_ns;
        if (member->parameters.metered && (contested || member->parameters.simulated))
            ready_ns = LP_MAX(ready_ns, queue->device_ready_ns[direction(queue, member)]);
        if (ready_ns > now_ns + LEAD_NS)
            soonest_ns = LP_MIN(soonest_ns, ready_ns);
        else if (!next || goes_before(queue, member, next))
            next = member;
    }
    if (next)
        send_from(queue, next, contested, now_ns);
    else
        *retry_ns = LP_MIN(*retry_ns, soonest_ns);
    return next != NULL;
}
