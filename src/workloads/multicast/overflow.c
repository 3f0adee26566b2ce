#include "workloads/multicast/overflow.h"

#include <stdlib.h>

#include "base/memory.h"

void lp_overflows_init(struct lp_overflows *overflows, uint32_t streams, uint32_t *drops_used)
{
    *overflows = (struct lp_overflows){
        .streams = lp_alloc_array(streams, sizeof *overflows->streams), .stream_count = streams};
    overflows->drops_used = drops_used;
}

void lp_overflows_done(struct lp_overflows *overflows)
{
    free(overflows->streams);
}

/* The kernel's count wraps, and one that came with a packet may be older than one that was read. */
static uint32_t drops_since(uint32_t earlier, uint32_t drops)
{
    return drops - earlier <= INT32_MAX ? drops - earlier : 0;
}

uint32_t lp_overflows_unexplained(const struct lp_overflows *overflows, uint32_t stream,
                                  uint32_t drops)
{
    return LP_MIN(drops_since(overflows->streams[stream].drops_seen, drops),
                  drops_since(overflows->drops_used[stream], drops));
}

void lp_overflows_note_silence(struct lp_overflows *overflows, uint32_t stream, uint64_t end,
                               uint32_t drops)
{
    struct lp_overflow_stream *own = &overflows->streams[stream];
    if (end <= own->from)
        return;
    const uint64_t gap = lp_stream_packets_before(stream, overflows->stream_count, end) -
                         lp_stream_packets_before(stream, overflows->stream_count, own->from);
    const uint32_t count =
        (uint32_t)LP_MIN(gap, lp_overflows_unexplained(overflows, stream, drops));
    own->from = end;
    own->drops_seen += count;
    own->overflowed += count;
    overflows->drops_used[stream] += count;
    overflows->uncounted += count;
}

void lp_overflows_note_arrival(struct lp_overflows *overflows, uint64_t sequence, uint32_t drops)
{
    const uint32_t stream = (uint32_t)(sequence % overflows->stream_count);
    struct lp_overflow_stream *own = &overflows->streams[stream];
    if (sequence < own->from)
        return;
    if (drops != own->drops_seen)
        lp_overflows_note_silence(overflows, stream, sequence, drops);
    own->from = sequence + 1;
    own->drops_seen += drops_since(own->drops_seen, drops);
}
