#include "workloads/multicast/receiver.h"

#include <stdlib.h>

#include "base/clock_offset.h"
#include "workloads/multicast/tracker.h"

/* Clocks drift apart by up to 10 us in this time. */
#define PROBE_PAUSE_NS (100 * LP_MS)
#define FIRST_PROBE_PAUSE_NS (5 * LP_MS)
/* Every agent hears all probes and replies, so a large fleet makes them no more often than this. */
#define CONTROL_GAP_NS LP_MS
/* Beyond the timeout: a sender that has been silent for this long after the window is gone. */
#define SILENCE_NS (3 * LP_S)

enum {
    FIRST_REPLIES = 3,
    PROBES_KEPT = 64,
    /* For a batch, or a burst of random arrivals. */
    BURST_PACKETS = 1 << 16,
};

/* A sender. */
struct peer {
    struct lp_packet_tracker tracker;
    bool *heard; /* For each stream. */
    uint32_t unheard;
    uint64_t heard_ns; /* When it last was; 0 if never. */
    bool has_ended;
    bool claims_our_clock;
    struct lp_offset offset;
    uint32_t replies;
};

struct lp_receiver {
    struct lp_endpoint *endpoint;
    struct lp_flow *flow;
    struct peer *peers; /* By agent. */
    uint64_t opened_ns, probed_ns;
    uint64_t probes_ns[PROBES_KEPT]; /* When the last were sent. */
    uint32_t probe_count;
    uint64_t overflows_counted;
    uint64_t reordered, duplicates, clock_error_ns;
    struct lp_recorder jitter;
};

/* NULL for an agent that is not listened to. */
static struct peer *peer_of(const struct lp_receiver *receiver, uint32_t agent)
{
    bool is_self = agent == receiver->flow->agent && receiver->flow->agent_count > 1;
    return agent < receiver->endpoint->senders && !is_self ? &receiver->peers[agent] : NULL;
}

/* More than a sender can send in this time, even if it is catching up on a timeout's backlog. */
static uint64_t most_packets(const struct lp_job *job, uint64_t time_ns)
{
    return (uint64_t)(1.25 * job->total_rate * lp_seconds(time_ns + job->timeout_ns)) +
           BURST_PACKETS;
}

struct lp_receiver *lp_receiver_new(struct lp_endpoint *endpoint)
{
    const struct lp_job *job = endpoint->flow->job;
    uint32_t streams = endpoint->keys->streams;
    struct lp_receiver *receiver = lp_alloc(sizeof *receiver);
    receiver->endpoint = endpoint;
    receiver->flow = endpoint->flow;
    receiver->opened_ns = lp_now_ns();
    receiver->peers = lp_alloc_array(endpoint->senders, sizeof *receiver->peers);
    for (uint32_t i = 0; i < endpoint->senders; i++) {
        struct peer *peer = &receiver->peers[i];
        lp_packet_tracker_init(&peer->tracker, streams, most_packets(job, 2 * job->timeout_ns),
                               job->timeout_ns);
        peer->heard = lp_alloc_array(streams, sizeof *peer->heard);
        peer->unheard = streams;
    }
    lp_recorder_init(&receiver->jitter);
    return receiver;
}

void lp_receiver_free(struct lp_receiver *receiver)
{
    if (!receiver)
        return;
    for (uint32_t i = 0; i < receiver->endpoint->senders; i++) {
        lp_packet_tracker_done(&receiver->peers[i].tracker);
        free(receiver->peers[i].heard);
    }
    free(receiver->peers);
    lp_recorder_done(&receiver->jitter);
    free(receiver);
}

/* Clocks. */

/* Virtual machines that were restored from one snapshot claim one clock too, so the probes must
 * bear the claim out. */
static bool shares_clock(const struct peer *peer)
{
    return peer->claims_our_clock &&
           LP_MIN(peer->offset.ahead_ns, -peer->offset.ahead_ns) <= peer->offset.error_ns;
}

static void take_reply(const struct lp_receiver *receiver, struct peer *peer,
                       const struct lp_packet *reply, uint64_t arrived_ns)
{
    bool is_ours = false;
    for (uint32_t i = 0; i < LP_MIN(receiver->probe_count, PROBES_KEPT); i++)
        is_ours |= receiver->probes_ns[i] == reply->asked_ns;
    if (!is_ours || arrived_ns < reply->asked_ns || arrived_ns - reply->asked_ns < reply->held_ns)
        return;
    /* As if the sender had answered at once. */
    lp_offset_learn(&peer->offset, reply->asked_ns + reply->held_ns, reply->sent_ns, arrived_ns);
    peer->replies++;
}

static void probe_clocks(struct lp_receiver *receiver, uint64_t now_ns)
{
    struct lp_endpoint *endpoint = receiver->endpoint;
    uint64_t pause_ns = PROBE_PAUSE_NS;
    for (uint32_t i = 0; i < endpoint->senders; i++)
        if (receiver->peers[i].heard_ns && receiver->peers[i].replies < FIRST_REPLIES &&
            receiver->flow->window.begin_ns == LP_NEVER)
            pause_ns = FIRST_PROBE_PAUSE_NS;
    uint64_t fleet_ns = CONTROL_GAP_NS * receiver->flow->agent_count * (endpoint->senders + 1);
    if (now_ns < receiver->probed_ns + LP_MAX(pause_ns, fleet_ns))
        return;
    receiver->probed_ns = now_ns;
    uint64_t sent_ns = receiver->probes_ns[receiver->probe_count++ % PROBES_KEPT] = lp_now_ns();
    lp_endpoint_send_control(endpoint,
                             (struct lp_packet){.type = LP_PACKET_PROBE, .sent_ns = sent_ns});
}

/* Packets. */

static void take_data(struct lp_receiver *receiver, struct peer *peer,
                      const struct lp_packet *packet, uint64_t arrived_ns)
{
    bool is_exact = shares_clock(peer);
    if (!is_exact && peer->replies == 0) {
        lp_flow_abort(receiver->flow,
                      "the sender's clock is not known, as no probe of it was answered; multicast "
                      "must pass both ways, on the port after the job's last");
        return;
    }
    uint64_t sent_ns = packet->sent_ns - (is_exact ? 0 : peer->offset.ahead_ns);
    uint64_t latency_ns = (uint64_t)LP_MAX((int64_t)(arrived_ns - sent_ns), 0);
    const struct lp_packet_arrival arrival =
        lp_packet_tracker_receive(&peer->tracker, packet->sequence, latency_ns);
    const struct lp_request request = {.op = LP_MULTICAST_RECEIVE,
                                       .due_ns = arrived_ns - latency_ns,
                                       .sent_ns = arrived_ns - latency_ns,
                                       .amount = receiver->endpoint->keys->packet_bytes,
                                       .measured = packet->sequence >= packet->warmup_count};
    if (arrival.kind == LP_ARRIVAL_IN_ORDER || arrival.kind == LP_ARRIVAL_REORDERED)
        lp_flow_count_follow_up(receiver->flow, &request, 0, arrived_ns);
    if (!request.measured)
        return;
    receiver->reordered += arrival.kind == LP_ARRIVAL_REORDERED;
    receiver->duplicates += arrival.kind == LP_ARRIVAL_DUPLICATE;
    if (arrival.has_jitter)
        lp_recorder_add(&receiver->jitter, arrival.jitter_ns);
    uint64_t error_ns = is_exact ? 0 : lp_offset_error_ns(&peer->offset, arrived_ns);
    receiver->clock_error_ns = LP_MAX(receiver->clock_error_ns, error_ns);
}

void lp_receiver_handle(struct lp_receiver *receiver, const struct lp_packet *packet,
                        uint32_t stream, uint64_t arrived_ns)
{
    struct peer *peer = peer_of(receiver, packet->agent);
    if (!peer || packet->type > LP_PACKET_REPLY || packet->type == LP_PACKET_PROBE)
        return;
    if (packet->type == LP_PACKET_REPLY) {
        take_reply(receiver, peer, packet, arrived_ns);
        return;
    }
    /* Each missing packet is counted in turn, so a forged number must not be believed. */
    uint64_t open_ns = arrived_ns - LP_MIN(arrived_ns, receiver->opened_ns);
    if (packet->sequence > most_packets(receiver->flow->job, open_ns + SILENCE_NS))
        return;
    peer->heard_ns = LP_MAX(peer->heard_ns, arrived_ns);
    peer->claims_our_clock = packet->clock_id == receiver->endpoint->clock_id;
    if (stream < receiver->endpoint->keys->streams && !peer->heard[stream]) {
        peer->heard[stream] = true;
        peer->unheard--;
    }
    bool is_data = packet->type == LP_PACKET_DATA;
    lp_packet_tracker_note_sent(&peer->tracker, packet->sequence + is_data, packet->warmup_count);
    peer->has_ended |= packet->type == LP_PACKET_END;
    if (is_data)
        take_data(receiver, peer, packet, arrived_ns);
}

bool lp_receiver_is_ready(const struct lp_receiver *receiver)
{
    for (uint32_t i = 0; i < receiver->endpoint->senders; i++) {
        const struct peer *peer = peer_of(receiver, i);
        if (peer && (peer->unheard > 0 || peer->replies < FIRST_REPLIES))
            return false;
    }
    return true;
}

/* The kernel counts what a socket had no room for, but cannot say which packets those were. So that
 * many of the missing ones are put down to it, and only the rest to the network. */
static void count_missing(struct lp_receiver *receiver, struct lp_missing_packets missing,
                          uint64_t now_ns)
{
    if (missing.warmup + missing.measured == 0)
        return;
    uint64_t overflows = lp_endpoint_overflows(receiver->endpoint);
    for (uint64_t i = 0; i < missing.warmup + missing.measured; i++) {
        bool overflowed = receiver->overflows_counted < overflows;
        receiver->overflows_counted += overflowed;
        const struct lp_request request = {.op = LP_MULTICAST_RECEIVE,
                                           .due_ns = now_ns,
                                           .sent_ns = now_ns,
                                           .measured = i >= missing.warmup};
        lp_flow_count_follow_up(receiver->flow, &request,
                                overflowed ? LP_FAILURE_RECEIVE_OVERFLOW : LP_FAILURE_LOST, now_ns);
    }
}

/* Without the sender's count, a figure for loss would be a guess. */
static void check_silence(const struct lp_receiver *receiver, const struct peer *peer,
                          uint64_t read_ns)
{
    struct lp_flow *flow = receiver->flow;
    const struct lp_multicast_keys *keys = receiver->endpoint->keys;
    uint64_t since_ns =
        peer->heard_ns ? LP_MAX(peer->heard_ns, flow->window.stop_ns) : flow->window.begin_ns;
    if (peer->has_ended || read_ns < since_ns ||
        read_ns - since_ns < flow->job->timeout_ns + (peer->heard_ns ? SILENCE_NS : 0))
        return;
    if (peer->heard_ns)
        lp_flow_abort(flow,
                      "a sender's last count never came to %s:%u, so the loss at the end is not "
                      "known",
                      keys->group, keys->port + keys->ports);
    else
        lp_flow_abort(flow,
                      "nothing at all came from a sender to %s, UDP ports %u to %u; check the "
                      "agents' --multicast-interface, their firewalls, and the job's ttl",
                      keys->group, keys->port, keys->port + keys->ports);
}

bool lp_receiver_poll(struct lp_receiver *receiver, uint64_t read_ns, uint64_t now_ns)
{
    probe_clocks(receiver, now_ns);
    bool goes_on = false;
    for (uint32_t i = 0; i < receiver->endpoint->senders; i++) {
        struct peer *peer = peer_of(receiver, i);
        if (!peer)
            continue;
        lp_packet_tracker_expire(&peer->tracker, read_ns, now_ns);
        count_missing(receiver, LP_MOVE(peer->tracker.missing), now_ns);
        check_silence(receiver, peer, read_ns);
        goes_on |= !peer->has_ended || !lp_packet_tracker_is_settled(&peer->tracker);
    }
    return goes_on && !receiver->flow->fault;
}

void lp_receiver_collect(const struct lp_receiver *receiver, struct lp_packets *packets)
{
    packets->receivers++;
    packets->reordered += receiver->reordered;
    packets->duplicates += receiver->duplicates;
    packets->clock_error_ns = LP_MAX(packets->clock_error_ns, receiver->clock_error_ns);
    lp_recorder_collect(&receiver->jitter, &packets->jitter);
}
