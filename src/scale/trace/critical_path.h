/* The critical path of one trace: at each moment, the one span that its end was waiting for.
 * docs/trace.md gives the rules. A zeroed struct is ready, and may be used for one trace after
 * another.
 *
 * Clocks are coarse, so a child may overrun its parent or its successor a little. The allowance
 * is 1% of the parent or 1 ms, whichever is more, but at most a tenth of the child.
 *
 * A span in another service than its parent, or a client's server, may have another clock. It is
 * moved to the middle of its parent, with its descendants, in these cases:
 *
 * - it starts before its parent;
 * - it is a server, or the child of a client, and ends after its parent although it would fit
 *   inside or starts after the parent's end;
 * - it would fit inside, and at most half of it lies after the parent's end.
 *
 * Children from one service move together if they fit together. A consumer in another service is
 * never moved. */
#pragma once

#include "scale/trace/spans.h"

struct lp_path_node {
    const struct lp_span *span; /* NULL for a root that stands in for several. */
    uint32_t member;            /* The span's place in its trace. */
    uint32_t parent;            /* A node; LP_NO_SPAN for the root. */
    uint32_t first_child, child_count;
    int64_t start_ns, end_ns; /* Corrected for clock skew. */
    /* The stretch of it that its parent waited for; empty if it only ran beside the path. */
    int64_t waited_from_ns, waited_to_ns;
    /* What it would spend itself, if all of it were on the path. */
    int64_t alone_ns;
    /* The stretch of it that is on the path, and how much of that is its own. For unawaited work
     * the path is that of the detached span above it. */
    int64_t from_ns, to_ns, own_ns;
    bool detached;  /* Its parent did not wait for it. */
    bool unawaited; /* It is detached, or lies under a span that is. */
    bool skewed;    /* It was moved against its parent. */
};

struct lp_path {
    /* The root first, and a parent before its children, which stand together, last to end first.
     * A faulty span has no node, and its children take its place. None if all are faulty. */
    struct lp_path_node *nodes;
    uint32_t count;
    /* Set it to leave orphans and detached spans where the files put them. */
    bool as_recorded;
    /* The rest is private. */
    struct lp_path_link *links;
    uint32_t *pending;
    size_t capacity;
};

void lp_path_done(struct lp_path *path);
void lp_path_find(struct lp_path *path, const struct lp_span_set *spans,
                  const struct lp_span_trace *trace);

static inline int64_t lp_path_duration_ns(const struct lp_path_node *node)
{
    return node->end_ns - node->start_ns;
}
