#include "workloads/multicast/tracker.h"

#include <stdlib.h>

#include "base/memory.h"

enum {
    WORD_BITS = 64,
    MARKS_A_TIMEOUT = LP_PACKET_MARKS / 2,
};

void lp_packet_tracker_init(struct lp_packet_tracker *tracker, uint32_t streams, uint64_t in_flight,
                            uint64_t timeout_ns)
{
    uint64_t capacity = WORD_BITS;
    while (capacity < in_flight)
        capacity *= 2;
    *tracker = (struct lp_packet_tracker){
        .timeout_ns = timeout_ns,
        .received = lp_alloc_array(capacity / WORD_BITS, sizeof *tracker->received),
        .capacity = capacity,
        .streams = lp_alloc_array(streams, sizeof *tracker->streams),
        .stream_count = streams,
    };
}

void lp_packet_tracker_done(struct lp_packet_tracker *tracker)
{
    free(tracker->received);
    free(tracker->streams);
}

static uint64_t *word_of(const struct lp_packet_tracker *tracker, uint64_t sequence)
{
    return &tracker->received[(sequence & (tracker->capacity - 1)) / WORD_BITS];
}

static uint64_t bit_of(uint64_t sequence)
{
    return UINT64_C(1) << sequence % WORD_BITS;
}

static bool has_come(const struct lp_packet_tracker *tracker, uint64_t sequence)
{
    return *word_of(tracker, sequence) & bit_of(sequence);
}

static void settle_before(struct lp_packet_tracker *tracker, uint64_t end)
{
    for (; tracker->settled < end; tracker->settled++) {
        uint64_t sequence = tracker->settled;
        if (has_come(tracker, sequence)) {
            *word_of(tracker, sequence) &= ~bit_of(sequence);
        } else if (sequence < tracker->warmup_count) {
            tracker->missing.warmup++;
        } else {
            tracker->missing.measured++;
            tracker->streams[sequence % tracker->stream_count].missing++;
        }
    }
}

void lp_packet_tracker_note_sent(struct lp_packet_tracker *tracker, uint64_t sent,
                                 uint64_t warmup_count)
{
    tracker->sent = LP_MAX(tracker->sent, sent);
    tracker->warmup_count = LP_MAX(tracker->warmup_count, warmup_count);
}

struct lp_packet_arrival lp_packet_tracker_receive(struct lp_packet_tracker *tracker,
                                                   uint64_t sequence, uint64_t latency_ns)
{
    if (sequence < tracker->settled || latency_ns >= tracker->timeout_ns)
        return (struct lp_packet_arrival){.kind = LP_ARRIVAL_LATE};
    if (sequence - tracker->settled >= tracker->capacity)
        settle_before(tracker, sequence - tracker->capacity + 1);
    if (has_come(tracker, sequence))
        return (struct lp_packet_arrival){.kind = LP_ARRIVAL_DUPLICATE};
    *word_of(tracker, sequence) |= bit_of(sequence);

    struct lp_packet_stream *stream = &tracker->streams[sequence % tracker->stream_count];
    const struct lp_packet_arrival arrival = {
        .kind = sequence < stream->next ? LP_ARRIVAL_REORDERED : LP_ARRIVAL_IN_ORDER,
        .has_jitter = stream->next > 0,
        .jitter_ns =
            LP_MAX(latency_ns, stream->latency_ns) - LP_MIN(latency_ns, stream->latency_ns),
    };
    stream->next = LP_MAX(stream->next, sequence + 1);
    stream->latency_ns = latency_ns;
    return arrival;
}

static struct lp_packet_mark *mark_at(struct lp_packet_tracker *tracker, uint64_t number)
{
    return &tracker->marks[number % LP_PACKET_MARKS];
}

void lp_packet_tracker_expire(struct lp_packet_tracker *tracker, uint64_t read_ns, uint64_t now_ns)
{
    for (; tracker->marks_used < tracker->marks_made; tracker->marks_used++) {
        const struct lp_packet_mark *mark = mark_at(tracker, tracker->marks_used);
        if (mark->at_ns + tracker->timeout_ns > read_ns)
            break;
        settle_before(tracker, mark->sent);
    }
    const struct lp_packet_mark *last = mark_at(tracker, tracker->marks_made - 1);
    if (tracker->sent > last->sent &&
        now_ns >= last->at_ns + tracker->timeout_ns / MARKS_A_TIMEOUT &&
        tracker->marks_made - tracker->marks_used < LP_PACKET_MARKS)
        *mark_at(tracker, tracker->marks_made++) = (struct lp_packet_mark){now_ns, tracker->sent};
}

bool lp_packet_tracker_is_settled(const struct lp_packet_tracker *tracker)
{
    return tracker->settled == tracker->sent;
}
