/* When something ran, by the wall clock. A zeroed struct is "not known". */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The year 2255: room for any clock, and for a sum of two times. */
#define LP_SPAN_MAX_S 9e9

struct lp_span {
    uint64_t start_ns, end_ns; /* Since 1970. */
};

struct lp_spans {
    struct lp_span *items; /* Rising, and apart from each other. */
    size_t count;
};

void lp_spans_done(struct lp_spans *spans);
/* Joins the span with those that it touches. Quick for rising spans. */
void lp_spans_add(struct lp_spans *spans, struct lp_span span);
void lp_spans_merge(struct lp_spans *spans, const struct lp_spans *other);
/* The time that they cover, without the gaps. */
double lp_spans_length_s(const struct lp_spans *spans);
/* Seconds from 0 to LP_SPAN_MAX_S, to the microsecond, which is what a double holds of a date. */
uint64_t lp_span_ns(double seconds);
