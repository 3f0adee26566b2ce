/* The multicast workload; docs/multicast.md is its manual. The flow's schedule drives a sender, and
 * a receiver counts its packets by itself. Their sockets are not on the event loop: the kernel
 * dates each arrival, so reading them once a millisecond loses nothing, and saves a wake-up for
 * each. */
#include <inttypes.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "net/descriptors.h"
#include "workloads/multicast/receiver.h"
#include "workloads/multicast/sender.h"

#define POLL_NS LP_MS
/* Under a heavy load, so that a socket's buffer of the usual 208 KiB lasts. */
#define BUSY_POLL_NS (100 * LP_US)

enum {
    BUSY_PACKETS = 8,
    OTHER_DESCRIPTORS = 256,
};

struct resources {
    const struct lp_permissions *permissions;
    int interface;
    struct lp_node *descriptions; /* A set, as a map's keys. */
};

struct shared {
    int interface;
    struct lp_warnings *warnings;
    const struct lp_job *job;
};

struct state {
    struct lp_endpoint endpoint;
    struct lp_sender sender;      /* It has no endpoint unless this agent sends. */
    struct lp_receiver *receiver; /* NULL unless it receives. */
    uint64_t next_poll_ns;
};

/* Once a run. */

static void init(void *resources, const struct lp_permissions *permissions)
{
    *(struct resources *)resources = (struct resources){
        .permissions = permissions, .descriptions = lp_node_new(LP_NODE_MAP, "multicast")};
}

static void release(void *resources)
{
    lp_node_free(((struct resources *)resources)->descriptions);
}

/* No plan chooses it: only an agent's own command line takes the packets off the machine. */
static int find_interface(const struct lp_agent_restrictions *restrictions, int *out,
                          struct lp_error *err)
{
    const char *name = restrictions ? restrictions->multicast_interface : NULL;
    if (name && strcmp(name, "auto") == 0) {
        *out = 0;
        return 0;
    }
    *out = (int)if_nametoindex(name ? name : "lo");
    return *out ? 0 : lp_error_invalid(err, "multicast: there is no interface %s", name ?: "lo");
}

static int check_descriptors(const struct lp_plan *plan, const struct lp_job *job,
                             struct lp_error *err)
{
    uint64_t needed = OTHER_DESCRIPTORS;
    for (const struct lp_job *other = plan->jobs; other < plan->jobs + plan->job_count; other++)
        if (other->type == LP_JOB_MULTICAST && other->stage == job->stage)
            needed += lp_multicast_keys(other)->streams + 4;
    if (lp_descriptors_raise(2 * needed) >= needed)
        return 0;
    return lp_node_invalid(lp_job_location(job, "groups"), err,
                           "each port of each group needs an open file; raise the limit with: "
                           "ulimit -n %" PRIu64,
                           needed);
}

static int preflight(void *pointer, const struct lp_plan *plan, const struct lp_job *job,
                     struct lp_error *err)
{
    struct resources *resources = pointer;
    const struct lp_agent_restrictions *restrictions = resources->permissions->restrictions;
    const struct lp_multicast_keys *keys = lp_multicast_keys(job);
    int rc = lp_multicast_check_groups(job, restrictions ? restrictions->allowed : NULL, err);
    if (rc == 0 && !restrictions && !plan->fleet_map)
        rc = lp_multicast_check_step(job, 1, err);
    if (rc == 0)
        rc = find_interface(restrictions, &resources->interface, err);
    if (rc == 0)
        rc = check_descriptors(plan, job, err);
    LP_AUTO(lp_freep)
    char *line = lp_format("send and receive on loopback: %u multicast group%s from %s, UDP ports "
                           "%u to %u",
                           keys->groups, keys->groups == 1 ? "" : "s", keys->group, keys->port,
                           keys->port + keys->ports);
    lp_node_put(resources->descriptions, line, lp_node_new(LP_NODE_NULL, "multicast"));
    return rc;
}

static void describe(const void *pointer, FILE *out)
{
    const struct resources *resources = pointer;
    for (size_t i = 0; i < resources->descriptions->count; i++)
        fprintf(out, "%s\n", resources->descriptions->items[i]->key);
}

/* Once a step. */

static int begin(void *pointer, const struct lp_plan *plan, const struct lp_job *job, void **out,
                 struct lp_warnings *warnings, struct lp_error *err)
{
    (void)plan;
    const struct resources *resources = pointer;
    const struct lp_agent_restrictions *restrictions = resources->permissions->restrictions;
    /* A search's steps have had no preflight of their own. */
    int rc = lp_multicast_check_groups(job, restrictions ? restrictions->allowed : NULL, err);
    if (rc < 0)
        return rc;
    struct shared *shared = *out = lp_alloc(sizeof *shared);
    *shared = (struct shared){resources->interface, warnings, job};
    return 0;
}

static int finish(void *pointer, const struct lp_row *rows, struct lp_error *err)
{
    (void)err;
    const struct shared *shared = pointer;
    const struct lp_row *received = &rows[LP_MULTICAST_RECEIVE];
    if (lp_row_cause_count(received, "receive_overflow") > 0)
        lp_warnings_add(shared->warnings, "generator_limit",
                        "%s: packets arrived that longpole's own sockets had no room for; they are "
                        "counted as receive_overflow, not as lost; raise socket_buffer, and "
                        "without root net.core.rmem_max",
                        shared->job->name);
    uint64_t median_ns = lp_histogram_percentile(&received->latency, 50);
    if (received->ok > 0 && received->packets.clock_error_ns > median_ns / 2)
        lp_warnings_add(shared->warnings, "clock_error",
                        "%s: the agents' clocks are known only to over half of the median latency; "
                        "the figures are true if the path is as quick in both directions",
                        shared->job->name);
    return 0;
}

/* On the shard. */

static uint64_t hold_for_ever(struct lp_flow *flow, uint64_t now_ns)
{
    (void)flow;
    (void)now_ns;
    return LP_NEVER;
}

static void open_flow(struct lp_flow *flow, void *buffers)
{
    (void)buffers;
    const struct shared *shared = flow->shared;
    struct state *state = flow->state = lp_alloc(sizeof *state);
    uint32_t senders = lp_multicast_keys(flow->job)->senders;
    bool sends = flow->agent < senders;
    bool receives = !sends || senders > 1 || flow->agent_count == 1;
    struct lp_error err;
    if (lp_endpoint_open(&state->endpoint, flow, shared->interface, receives, &err) < 0)
        lp_flow_abort(flow, "%s", err.text);
    if (sends) {
        state->sender.endpoint = &state->endpoint;
        /* A send frees its slot at once, so more would only make the turns of the loop longer. */
        flow->slot_count = flow->slots_in_use;
    } else { /* It keeps its window, in which nothing falls due. */
        flow->paced = flow->owes = false;
        flow->hold = hold_for_ever;
    }
    state->receiver = receives ? lp_receiver_new(&state->endpoint) : NULL;
    flow->ready_timeout_ns = LP_RECEIVER_READY_NS;
}

static bool get_ready(struct lp_flow *flow)
{
    const struct state *state = flow->state;
    return !state->receiver || lp_receiver_is_ready(state->receiver);
}

static void send_packet(struct lp_flow *flow, struct lp_request *request)
{
    struct state *state = flow->state;
    lp_sender_send(&state->sender, request);
}

static void handle(void *context, const struct lp_packet *packet,
                   const struct lp_delivery *delivery)
{
    struct state *state = context;
    if (packet->type == LP_PACKET_PROBE && state->sender.endpoint)
        lp_sender_answer_probe(&state->sender, packet, delivery->arrived_ns);
    else if (state->receiver)
        lp_receiver_handle(state->receiver, packet, delivery);
}

static uint64_t poll_sockets(struct lp_flow *flow, uint64_t now_ns)
{
    struct state *state = flow->state;
    if (flow->fault)
        return LP_NEVER;
    if (now_ns < state->next_poll_ns)
        return state->next_poll_ns;
    const struct lp_endpoint_reading reading = lp_endpoint_read(&state->endpoint, handle, state);
    bool goes_on = state->sender.endpoint && lp_sender_poll(&state->sender, now_ns);
    goes_on |= state->receiver && lp_receiver_poll(state->receiver, reading.until_ns, lp_now_ns());
    uint64_t pause_ns = reading.count >= BUSY_PACKETS ? BUSY_POLL_NS : POLL_NS;
    return state->next_poll_ns = goes_on ? now_ns + pause_ns : LP_NEVER;
}

static void collect(const struct lp_flow *flow, struct lp_row *row)
{
    const struct state *state = flow->state;
    if (strcmp(row->op, flow->job->ops[LP_MULTICAST_SEND].name) == 0)
        row->rate = state->sender.endpoint ? row->rate : 0;
    else if (state->receiver)
        lp_receiver_collect(state->receiver, row);
}

static void close_flow(struct lp_flow *flow)
{
    struct state *state = flow->state;
    lp_receiver_free(state->receiver);
    lp_endpoint_close(&state->endpoint);
    free(state);
}

const struct lp_workload lp_workload_multicast = {
    .resources_size = sizeof(struct resources),
    .init = init,
    .preflight = preflight,
    .describe = describe,
    .release = release,
    .begin = begin,
    .finish = finish,
    .end = free,
    .open = open_flow,
    .get_ready = get_ready,
    .send = send_packet,
    .poll = poll_sockets,
    .collect = collect,
    .close = close_flow,
};
