/* Spans from any number of files, and their joining into traces. A zeroed struct holds none. One
 * thread at a time. */
#pragma once

#include <stdint.h>

#include "base/interner.h"

#define LP_NO_SPAN UINT32_MAX
/* Times lie within this of 0, so that their sums and differences cannot overflow. */
#define LP_SPAN_TIME_MOST_NS ((int64_t)1 << 61)

enum lp_span_kind {
    LP_SPAN_INTERNAL, /* Or not stated. */
    LP_SPAN_SERVER,
    LP_SPAN_CLIENT,
    LP_SPAN_PRODUCER,
    LP_SPAN_CONSUMER,
};

enum lp_span_flag {
    LP_SPAN_FAILED = 1 << 0,
    LP_SPAN_FOLLOWS = 1 << 1, /* The file says that its parent does not wait for it. */
    LP_SPAN_BESIDE = 1 << 2,  /* The file says that the critical path lies elsewhere. */
    LP_SPAN_WHOLE = 1 << 3,   /* It does no work, and only covers all of its trace. */
    LP_SPAN_JOINED = 1 << 4,  /* Its reader set `parent`, as for all of its trace. */
};

/* Why a span's times cannot be used. */
enum lp_span_fault {
    LP_SPAN_SOUND,
    LP_SPAN_DUPLICATE,
    LP_SPAN_NO_TIME,
    LP_SPAN_NEGATIVE_TIME,
    LP_SPAN_ABSURD_TIME,
    LP_SPAN_NO_END,
    LP_SPAN_NO_START,
    LP_SPAN_CYCLE,
};
/* The reasons under which they are counted; NULL for a sound span. */
extern const char *const lp_span_fault_names[];

struct lp_span {
    int64_t start_ns, end_ns;
    uint64_t id, parent_id; /* Within its trace; 0 for none. */
    double scale;           /* Or NAN. */
    uint32_t trace;         /* Among `trace_ids`; once joined, among `traces`. */
    uint32_t name, service; /* Among `names`. The service may be LP_NO_NAME. */
    uint32_t parent;        /* Once joined: its place among its trace's members, or LP_NO_SPAN. */
    uint32_t file, line;
    uint8_t kind, flags, fault;
};

struct lp_span_trace {
    const char *id; /* As it was first written. */
    const uint32_t *members;
    uint32_t count;
};

struct lp_span_set {
    struct lp_span *items;
    size_t count, capacity;
    struct lp_interner names;
    /* Text after a NUL tells apart traces that must not be joined, and is not shown. */
    struct lp_interner trace_ids;

    /* Set by lp_span_set_join(). In the order in which they were first seen. */
    struct lp_span_trace *traces;
    size_t trace_count;
    uint32_t *members;
    uint64_t orphans; /* Spans whose parent is in no file. */
};

void lp_span_set_done(struct lp_span_set *spans);

/* Room for `count` more spans, which the caller fills. Adding moves earlier ones. */
struct lp_span *lp_span_set_add(struct lp_span_set *spans, size_t count);
void lp_span_set_append(struct lp_span_set *spans, const struct lp_span_set *more);

/* A number for a span's id, which is the same however the id is spelled: in hex of either case,
 * with or without leading zeros, or in base64. 0 for the id of no span. */
uint64_t lp_span_id_of(struct lp_slice text);
/* Whether two ids of traces are the same in that sense. */
bool lp_trace_id_is(const char *id, const char *other);

/* Once, after all files: takes ids out of names, groups the spans by trace, finds their parents,
 * and marks duplicates and cycles. */
void lp_span_set_join(struct lp_span_set *spans);

static inline struct lp_span *lp_span_member(const struct lp_span_set *spans,
                                             const struct lp_span_trace *trace, uint32_t member)
{
    return &spans->items[trace->members[member]];
}
