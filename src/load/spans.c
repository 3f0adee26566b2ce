#include "load/spans.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

void lp_spans_done(struct lp_spans *spans)
{
    free(spans->items);
    *spans = (struct lp_spans){0};
}

void lp_spans_add(struct lp_spans *spans, struct lp_span span)
{
    size_t after = spans->count;
    while (after > 0 && spans->items[after - 1].start_ns > span.end_ns)
        after--;
    size_t first = after;
    for (; first > 0 && spans->items[first - 1].end_ns >= span.start_ns; first--) {
        span.start_ns = LP_MIN(span.start_ns, spans->items[first - 1].start_ns);
        span.end_ns = LP_MAX(span.end_ns, spans->items[first - 1].end_ns);
    }

    size_t later = spans->count - after;
    if (first == after)
        spans->items = lp_resize(spans->items, spans->count + 1, sizeof span);
    memmove(&spans->items[first + 1], &spans->items[after], later * sizeof span);
    spans->items[first] = span;
    spans->count = first + 1 + later;
}

void lp_spans_merge(struct lp_spans *spans, const struct lp_spans *other)
{
    if (other->count == 0)
        return;
    /* The later spans are taken out and come back in order, so that each is added at the end. */
    size_t kept = spans->count;
    while (kept > 0 && spans->items[kept - 1].start_ns > other->items->start_ns)
        kept--;
    const size_t later_count = spans->count - kept;
    LP_AUTO(lp_freep) struct lp_span *later = lp_alloc_array(later_count, sizeof *later);
    for (size_t i = 0; i < later_count; i++)
        later[i] = spans->items[kept + i];
    spans->count = kept;
    for (size_t i = 0, j = 0; i < later_count || j < other->count;) {
        const bool is_ours =
            j == other->count || (i < later_count && later[i].start_ns < other->items[j].start_ns);
        lp_spans_add(spans, is_ours ? later[i++] : other->items[j++]);
    }
}

double lp_spans_length_s(const struct lp_spans *spans)
{
    uint64_t length_ns = 0;
    for (size_t i = 0; i < spans->count; i++)
        length_ns += spans->items[i].end_ns - spans->items[i].start_ns;
    return lp_seconds(length_ns);
}

uint64_t lp_span_ns(double seconds)
{
    return (uint64_t)round(fmin(fmax(seconds, 0), LP_SPAN_MAX_S) * 1e6) * LP_US;
}
