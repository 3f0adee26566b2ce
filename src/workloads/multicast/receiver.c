#include "workloads/multicast/receiver.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock_offset.h"
#include "load/packets.h"
#include "workloads/multicast/lossy.h"
#include "workloads/multicast/overflow.h"
#include "workloads/multicast/tracker.h"

/* Clocks drift apart by up to 10 us in this time. */
#define PROBE_PAUSE_NS (100 * LP_MS)
#define FIRST_PROBE_PAUSE_NS (5 * LP_MS)
/* Every agent hears all probes and replies, so a large fleet makes them no more often than this. */
#define CONTROL_GAP_NS LP_MS
/* Beyond the timeout: a sender that has been silent for this long after the window is gone. */
#define SILENCE_NS (3 * LP_S)
/* Data that has been owed for this long, which is five of a sender's statuses, is in an outage. */
#define OUTAGE_NS (500 * LP_MS)
#define OUTAGE_COUNT_PAUSE_NS (20 * LP_MS)

enum {
    FIRST_REPLIES = 3,
    PROBES_KEPT = 64,
    /* For a batch, or a burst of random arrivals. */
    BURST_PACKETS = 1 << 16,
};

/* While no data comes, what is owed is counted as lost at once, so that a timeline shows an outage
 * when it happens. The sender's numbers then confirm each such loss, or it is taken back. */
struct outage {
    uint64_t owed_since_ns; /* When data that has not come was first announced; or 0. */
    uint64_t next_sequence; /* After the highest that has come. */
    uint64_t presumed_to;   /* The sequence number up to which this outage has been counted. */
    uint64_t counted_ns;
    uint64_t unconfirmed; /* Counted as lost, and not yet found missing; */
    uint64_t confirm_by;  /* which they must be once all before this number are settled. */
    uint64_t unconfirmed_since_ns;
};

/* A sender. */
struct peer {
    struct lp_packet_tracker tracker;
    struct lp_overflows overflows;
    struct outage outage;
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
    uint32_t *drops_used; /* By stream. */
    uint64_t mistaken;    /* Presumed lost, but they came after all or were never sent. */
    uint64_t mistaken_since_ns;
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
    receiver->mistaken_since_ns = LP_NEVER;
    receiver->peers = lp_alloc_array(endpoint->senders, sizeof *receiver->peers);
    receiver->drops_used = lp_alloc_array(streams, sizeof *receiver->drops_used);
    for (uint32_t i = 0; i < endpoint->senders; i++) {
        struct peer *peer = &receiver->peers[i];
        lp_packet_tracker_init(&peer->tracker, streams, most_packets(job, 2 * job->timeout_ns),
                               job->timeout_ns);
        lp_overflows_init(&peer->overflows, streams, receiver->drops_used);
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
        lp_overflows_done(&receiver->peers[i].overflows);
        free(receiver->peers[i].heard);
    }
    free(receiver->peers);
    free(receiver->drops_used);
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
                      const struct lp_packet *packet, const struct lp_delivery *delivery)
{
    const uint64_t arrived_ns = delivery->arrived_ns;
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
    lp_overflows_note_arrival(&peer->overflows, packet->sequence, delivery->drops);
    const struct lp_request request = {.op = LP_MULTICAST_RECEIVE,
                                       .due_ns = arrived_ns - latency_ns,
                                       .sent_ns = arrived_ns - latency_ns,
                                       .amount = receiver->endpoint->keys->packet_bytes,
                                       .measured = packet->sequence >= packet->warmup_count};
    const int failure = delivery->bytes < request.amount ? LP_FAILURE_TRUNCATED : 0;
    if (arrival.kind == LP_ARRIVAL_IN_ORDER || arrival.kind == LP_ARRIVAL_REORDERED)
        lp_flow_count_follow_up(receiver->flow, &request, failure, arrived_ns);
    if (!request.measured || failure)
        return;
    receiver->reordered += arrival.kind == LP_ARRIVAL_REORDERED;
    receiver->duplicates += arrival.kind == LP_ARRIVAL_DUPLICATE;
    if (arrival.has_jitter)
        lp_recorder_add(&receiver->jitter, arrival.jitter_ns);
    uint64_t error_ns = is_exact ? 0 : lp_offset_error_ns(&peer->offset, arrived_ns);
    receiver->clock_error_ns = LP_MAX(receiver->clock_error_ns, error_ns);
}

static void note_progress(struct peer *peer, const struct lp_packet *packet, uint64_t arrived_ns)
{
    struct outage *outage = &peer->outage;
    if (packet->type == LP_PACKET_DATA && packet->sequence >= outage->next_sequence) {
        outage->next_sequence = packet->sequence + 1;
        outage->owed_since_ns = 0;
        if (outage->presumed_to)
            outage->confirm_by = LP_MAX(outage->presumed_to, peer->tracker.sent);
        outage->presumed_to = 0;
    } else if (!outage->owed_since_ns && peer->tracker.sent > outage->next_sequence) {
        outage->owed_since_ns = arrived_ns;
    }
}

void lp_receiver_handle(struct lp_receiver *receiver, const struct lp_packet *packet,
                        const struct lp_delivery *delivery)
{
    const uint32_t stream = delivery->stream;
    const uint64_t arrived_ns = delivery->arrived_ns;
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
    note_progress(peer, packet, arrived_ns);
    if (is_data)
        take_data(receiver, peer, packet, delivery);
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

static void count_failure(const struct lp_receiver *receiver, int failure, bool measured,
                          uint64_t now_ns)
{
    const struct lp_request request = {
        .op = LP_MULTICAST_RECEIVE, .due_ns = now_ns, .sent_ns = now_ns, .measured = measured};
    lp_flow_count_follow_up(receiver->flow, &request, failure, now_ns);
}

/* Those that our own sockets did not drop are put down to the network. */
static void count_missing(struct lp_receiver *receiver, struct peer *peer, uint64_t now_ns)
{
    const struct lp_missing_packets missing = LP_MOVE(peer->tracker.missing);
    if (missing.warmup + missing.measured == 0)
        return;
    for (uint32_t i = 0; i < peer->overflows.stream_count; i++)
        if (peer->overflows.streams[i].from < peer->tracker.settled)
            lp_overflows_note_silence(&peer->overflows, i, peer->tracker.settled,
                                      lp_endpoint_drops(receiver->endpoint, i));
    for (uint64_t i = 0; i < missing.warmup + missing.measured; i++) {
        bool measured = i >= missing.warmup;
        if (peer->overflows.uncounted > 0) {
            peer->overflows.uncounted--;
            count_failure(receiver, LP_FAILURE_RECEIVE_OVERFLOW, measured, now_ns);
        } else if (measured && peer->outage.unconfirmed > 0) {
            peer->outage.unconfirmed--;
        } else {
            count_failure(receiver, LP_FAILURE_LOST, measured, now_ns);
        }
    }
}

/* How many the sender must have sent by now, if its data has stopped coming; otherwise 0. One that
 * is not heard at all is taken to keep to its rate. */
static uint64_t sent_in_outage(const struct lp_flow *flow, const struct peer *peer,
                               uint64_t read_ns)
{
    uint64_t heard_ns = LP_MAX(peer->heard_ns, flow->window.begin_ns);
    uint64_t owed_since_ns = peer->outage.owed_since_ns;
    if (peer->has_ended || read_ns < heard_ns || read_ns - heard_ns < OUTAGE_NS)
        return owed_since_ns && read_ns >= owed_since_ns + OUTAGE_NS ? peer->tracker.sent : 0;
    uint64_t from_ns = LP_MAX(heard_ns, flow->window.start_ns);
    uint64_t to_ns = LP_MAX(from_ns, LP_MIN(read_ns, flow->window.stop_ns));
    return peer->tracker.sent + (uint64_t)(flow->job->total_rate * lp_seconds(to_ns - from_ns));
}

static void count_outage(struct lp_receiver *receiver, struct peer *peer, uint64_t read_ns,
                         uint64_t now_ns)
{
    struct outage *outage = &peer->outage;
    const struct lp_packet_tracker *tracker = &peer->tracker;
    if (outage->unconfirmed > 0 &&
        ((peer->has_ended && lp_packet_tracker_is_settled(tracker)) ||
         (!outage->presumed_to && tracker->settled >= outage->confirm_by))) {
        receiver->mistaken += LP_MOVE(outage->unconfirmed);
        receiver->mistaken_since_ns =
            LP_MIN(receiver->mistaken_since_ns, outage->unconfirmed_since_ns);
    }

    uint64_t to = sent_in_outage(receiver->flow, peer, read_ns);
    uint64_t from = LP_MAX(outage->next_sequence, LP_MAX(tracker->settled, tracker->warmup_count));
    if (to <= from || now_ns < outage->counted_ns + OUTAGE_COUNT_PAUSE_NS)
        return;
    outage->counted_ns = now_ns;
    if (outage->unconfirmed == 0)
        outage->unconfirmed_since_ns = now_ns;
    /* What our own sockets dropped, while this process was stopped for example, is no outage. */
    for (uint32_t i = 0; i < tracker->stream_count; i++)
        from +=
            lp_overflows_unexplained(&peer->overflows, i, lp_endpoint_drops(receiver->endpoint, i));
    for (from = LP_MAX(from, outage->presumed_to); from < to; outage->presumed_to = ++from) {
        outage->unconfirmed++;
        count_failure(receiver, LP_FAILURE_LOST, true, now_ns);
    }
}

/* Without the sender's count, the figure for loss is only an estimate. */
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
                      "known, and is estimated from the rate",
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
        count_missing(receiver, peer, now_ns);
        count_outage(receiver, peer, read_ns, now_ns);
        check_silence(receiver, peer, read_ns);
        goes_on |= !peer->has_ended || !lp_packet_tracker_is_settled(&peer->tracker);
    }
    return goes_on && !receiver->flow->fault;
}

static void take_back_losses(struct lp_row *row, uint64_t count)
{
    row->due -= count;
    row->sent_in_window -= count;
    row->failed -= count;
    row->sources[row->source_count - 1].failed -= count;
    for (struct lp_cause *cause = row->causes; cause != row->causes + row->cause_count; cause++) {
        if (strcmp(cause->name, "lost") != 0)
            continue;
        cause->count -= count;
        if (cause->count == 0) {
            free(cause->name);
            *cause = row->causes[--row->cause_count];
        }
        return;
    }
}

static void find_lossy(const struct lp_receiver *receiver, struct lp_packets *packets)
{
    const struct lp_endpoint *endpoint = receiver->endpoint;
    const uint32_t streams = endpoint->keys->streams;
    LP_AUTO(lp_freep)
    struct lp_loss *losses = lp_alloc_array((size_t)endpoint->senders * streams, sizeof *losses);
    for (uint32_t i = 0; i < endpoint->senders * streams; i++) {
        const struct peer *peer = &receiver->peers[i / streams];
        const struct lp_packet_tracker *tracker = &peer->tracker;
        const uint32_t stream = i % streams;
        const uint64_t missing = tracker->streams[stream].missing;
        losses[i].expected = lp_stream_packets_before(stream, streams, tracker->settled) -
                             lp_stream_packets_before(
                                 stream, streams, LP_MIN(tracker->warmup_count, tracker->settled));
        losses[i].lost =
            LP_MIN(losses[i].expected,
                   missing - LP_MIN(missing, peer->overflows.streams[stream].overflowed));
    }
    lp_multicast_find_lossy(endpoint->keys, losses, endpoint->senders, packets);
}

void lp_receiver_collect(const struct lp_receiver *receiver, struct lp_row *row)
{
    struct lp_packets *packets = &row->packets;
    if (receiver->mistaken > 0) {
        const uint64_t start_ns = receiver->flow->window.start_ns;
        take_back_losses(row, receiver->mistaken);
        lp_packets_note_correction(packets,
                                   LP_MAX(receiver->mistaken_since_ns, start_ns + 1) - start_ns);
    }
    packets->receivers++;
    packets->reordered += receiver->reordered;
    packets->duplicates += receiver->duplicates;
    packets->clock_error_ns = LP_MAX(packets->clock_error_ns, receiver->clock_error_ns);
    lp_recorder_collect(&receiver->jitter, &packets->jitter);
    find_lossy(receiver, packets);
}
