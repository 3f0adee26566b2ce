#include "scale/trace/spans.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/base64.h"
#include "base/memory.h"
#include "scale/readers/calls.h"

const char *const lp_span_fault_names[] = {
    [LP_SPAN_SOUND] = NULL,
    [LP_SPAN_DUPLICATE] = "duplicate",
    [LP_SPAN_NO_TIME] = "no_time_stamp",
    [LP_SPAN_NEGATIVE_TIME] = "negative_time",
    [LP_SPAN_ABSURD_TIME] = "absurd_time",
    [LP_SPAN_NO_END] = "unmatched_entry",
    [LP_SPAN_NO_START] = "unmatched_exit",
    [LP_SPAN_CYCLE] = "parent_cycle",
};

void lp_span_set_done(struct lp_span_set *spans)
{
    free(spans->items);
    lp_interner_done(&spans->names);
    lp_interner_done(&spans->trace_ids);
    free(spans->traces);
    free(spans->members);
    *spans = (struct lp_span_set){0};
}

struct lp_span *lp_span_set_add(struct lp_span_set *spans, size_t count)
{
    if (!spans->items || spans->count + count > spans->capacity) {
        spans->capacity = 2 * (spans->count + count);
        spans->items = lp_resize(spans->items, spans->capacity, sizeof *spans->items);
    }
    spans->count += count;
    return &spans->items[spans->count - count];
}

/* A new array of the number that each of the names has in `into`. */
static uint32_t *add_names(struct lp_interner *into, const struct lp_interner *names)
{
    uint32_t *numbers = lp_alloc_array(names->count, sizeof *numbers);
    for (uint32_t i = 0; i < names->count; i++)
        numbers[i] = lp_interner_add(into, lp_interner_slice(names, i));
    return numbers;
}

void lp_span_set_append(struct lp_span_set *spans, const struct lp_span_set *more)
{
    LP_AUTO(lp_freep) uint32_t *names = add_names(&spans->names, &more->names);
    LP_AUTO(lp_freep) uint32_t *traces = add_names(&spans->trace_ids, &more->trace_ids);
    struct lp_span *added = lp_span_set_add(spans, more->count);
    for (size_t i = 0; i < more->count; i++) {
        struct lp_span span = more->items[i];
        span.trace = span.trace == LP_NO_NAME ? LP_NO_NAME : traces[span.trace];
        span.name = names[span.name];
        span.service = span.service == LP_NO_NAME ? LP_NO_NAME : names[span.service];
        added[i] = span;
    }
}

/* Ids. */

typedef unsigned __int128 wide_id;

#define HALF_DIGITS 16
#define NOT_HEX 0x10

static bool parse_hex(struct lp_slice text, uint64_t *out)
{
    /* Each digit's value, with NOT_HEX turned over. */
    static const uint8_t values[256] = {
        ['0'] = 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, //
        ['A'] = 26, 27, 28, 29, 30, 31,                 //
        ['a'] = 26, 27, 28, 29, 30, 31,
    };
    uint64_t value = 0;
    unsigned seen = 0;
    for (size_t i = 0; i < text.size; i++) {
        const unsigned digit = values[(unsigned char)text.data[i]] ^ NOT_HEX;
        seen |= digit;
        value = value << 4 | digit;
    }
    *out = value;
    return !(seen & NOT_HEX);
}

/* Protocol buffers' own JSON has ids of 8 or 16 bytes so. */
static bool parse_base64(struct lp_slice text, wide_id *out)
{
    if ((text.size != 12 && text.size != 24) || text.data[text.size - 1] != '=')
        return false;
    LP_AUTO(lp_freep) char *copy = lp_strndup(text.data, text.size);
    LP_AUTO(lp_freep) uint8_t *bytes = NULL;
    size_t size = 0;
    struct lp_error ignored;
    if (lp_base64_decode(copy, &bytes, &size, &ignored) < 0)
        return false;
    *out = 0;
    for (size_t i = 0; i < size; i++)
        *out = *out << 8 | bytes[i];
    return true;
}

static wide_id value_of(struct lp_slice text)
{
    const size_t high_digits = text.size > HALF_DIGITS ? text.size - HALF_DIGITS : 0;
    uint64_t high, low;
    wide_id value;
    if (high_digits <= HALF_DIGITS && parse_hex((struct lp_slice){text.data, high_digits}, &high) &&
        parse_hex(lp_slice_after(text, high_digits), &low))
        return (wide_id)high << 64 | low;
    if (parse_base64(text, &value))
        return value;
    const XXH128_hash_t hash = XXH3_128bits(text.data, text.size);
    return (wide_id)hash.high64 << 64 | hash.low64;
}

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

uint64_t lp_span_id_of(struct lp_slice text)
{
    const wide_id value = value_of(text);
    return (uint64_t)value + (uint64_t)(value >> 64) * GOLDEN_RATIO;
}

bool lp_trace_id_is(const char *id, const char *other)
{
    return value_of(lp_slice_of(id)) == value_of(lp_slice_of(other));
}

/* Joining. */

static void fold_names(struct lp_span_set *spans)
{
    LP_AUTO(lp_freep) uint32_t *folded = lp_alloc_array(spans->names.count, sizeof *folded);
    for (struct lp_span *span = spans->items; span < spans->items + spans->count; span++) {
        uint32_t *number_plus_one = &folded[span->name];
        if (*number_plus_one == 0) {
            LP_AUTO(lp_freep)
            char *name = lp_call_name_without_ids(lp_interner_slice(&spans->names, span->name));
            *number_plus_one = lp_interner_add(&spans->names, lp_slice_of(name)) + 1;
        }
        span->name = *number_plus_one - 1;
    }
}

static void group_by_trace(struct lp_span_set *spans)
{
    LP_AUTO(lp_interner_done) struct lp_interner values = {0};
    LP_AUTO(lp_freep) uint32_t *numbers = lp_alloc_array(spans->trace_ids.count, sizeof *numbers);
    spans->traces = lp_alloc_array(spans->trace_ids.count, sizeof *spans->traces);
    for (uint32_t i = 0; i < spans->trace_ids.count; i++) {
        const struct lp_slice text = lp_interner_slice(&spans->trace_ids, i);
        const wide_id value = value_of(text);
        numbers[i] =
            lp_interner_add(&values, (struct lp_slice){(const char *)&value, sizeof value});
        if (numbers[i] == spans->trace_count)
            spans->traces[spans->trace_count++].id = text.data;
    }
    for (size_t i = 0; i < spans->count; i++) {
        spans->items[i].trace = numbers[spans->items[i].trace];
        spans->traces[spans->items[i].trace].count++;
    }
    spans->members = lp_alloc_array(spans->count, sizeof *spans->members);
    uint32_t *next = numbers;
    for (uint32_t i = 0, first = 0; i < spans->trace_count; first += spans->traces[i++].count) {
        spans->traces[i].members = spans->members + first;
        next[i] = first;
    }
    for (uint32_t i = 0; i < spans->count; i++)
        spans->members[next[spans->items[i].trace]++] = i;
}

/* The members of one trace by id. In Zipkin the two sides of a call may share one. */
struct id_slot {
    uint64_t id;
    uint32_t caller, server; /* Members plus one. */
};

struct joining {
    struct lp_span_set *spans;
    const struct lp_span_trace *trace;
    struct id_slot *slots;
    unsigned bits;
    uint32_t *visits; /* For each member. */
    size_t capacity;
};

static struct lp_span *member_of(const struct joining *joining, uint32_t member)
{
    return lp_span_member(joining->spans, joining->trace, member);
}

static struct id_slot *slot_of(const struct joining *joining, uint64_t id)
{
    for (size_t i = (id ^ id >> 32) * GOLDEN_RATIO >> (64 - joining->bits);; i++) {
        struct id_slot *slot = &joining->slots[i & (((size_t)1 << joining->bits) - 1)];
        if (slot->id == id || slot->id == 0)
            return slot;
    }
}

static void index_member(const struct joining *joining, uint32_t member)
{
    struct lp_span *span = member_of(joining, member);
    struct id_slot *slot = slot_of(joining, span->id);
    uint32_t *holder = span->kind == LP_SPAN_SERVER ? &slot->server : &slot->caller;
    struct lp_span *earlier = *holder ? member_of(joining, *holder - 1) : NULL;
    slot->id = span->id;
    /* Zipkin may send a span's tags apart from its times, and a retried call has two servers. */
    if (!earlier || (earlier->fault && !span->fault)) {
        *holder = member + 1;
        if (earlier)
            earlier->fault = LP_SPAN_DUPLICATE;
    } else if (span->fault || span->kind != LP_SPAN_SERVER || span->start_ns == earlier->start_ns) {
        span->fault = LP_SPAN_DUPLICATE;
    }
}

static uint32_t find_parent(const struct joining *joining, const struct lp_span *span)
{
    if (span->kind == LP_SPAN_SERVER && span->id && slot_of(joining, span->id)->caller)
        return slot_of(joining, span->id)->caller - 1;
    if (span->parent_id == 0 || span->parent_id == span->id)
        return LP_NO_SPAN;
    const struct id_slot *slot = slot_of(joining, span->parent_id);
    if (!slot->caller && !slot->server) {
        joining->spans->orphans++;
        return LP_NO_SPAN;
    }
    if (!slot->caller || !slot->server)
        return (slot->caller | slot->server) - 1;
    const bool is_callers = span->service == member_of(joining, slot->caller - 1)->service &&
                            span->service != member_of(joining, slot->server - 1)->service;
    return (is_callers ? slot->caller : slot->server) - 1;
}

/* Climbs from each member as far as an earlier climb. One that meets itself is in a cycle. */
static void mark_cycles(const struct joining *joining)
{
    uint32_t *visits = memset(joining->visits, 0, joining->trace->count * sizeof *visits);
    for (uint32_t first = 0; first < joining->trace->count; first++) {
        uint32_t at = first;
        for (; at != LP_NO_SPAN && visits[at] == 0; at = member_of(joining, at)->parent)
            visits[at] = first + 1;
        if (at == LP_NO_SPAN ||
            (visits[at] != first + 1 && member_of(joining, at)->fault != LP_SPAN_CYCLE))
            continue;
        for (at = first; member_of(joining, at)->fault != LP_SPAN_CYCLE;
             at = member_of(joining, at)->parent)
            member_of(joining, at)->fault = LP_SPAN_CYCLE;
    }
}

static void join_trace(struct joining *joining)
{
    const uint32_t count = joining->trace->count;
    joining->bits = 65 - (unsigned)__builtin_clzll(count | 1);
    const size_t slot_count = (size_t)1 << joining->bits;
    if (!joining->slots || slot_count > joining->capacity) {
        joining->capacity = slot_count;
        joining->slots = lp_resize(joining->slots, slot_count, sizeof *joining->slots);
        joining->visits = lp_resize(joining->visits, slot_count, sizeof *joining->visits);
    }
    memset(joining->slots, 0, slot_count * sizeof *joining->slots);
    for (uint32_t i = 0; i < count; i++)
        if (member_of(joining, i)->id)
            index_member(joining, i);
    for (uint32_t i = 0; i < count; i++) {
        struct lp_span *span = member_of(joining, i);
        span->parent = span->fault == LP_SPAN_DUPLICATE ? LP_NO_SPAN : find_parent(joining, span);
    }
    mark_cycles(joining);
}

void lp_span_set_join(struct lp_span_set *spans)
{
    if (spans->count == 0)
        return;
    fold_names(spans);
    group_by_trace(spans);
    struct joining joining = {.spans = spans};
    for (size_t i = 0; i < spans->trace_count; i++) {
        joining.trace = &spans->traces[i];
        if (joining.trace->count > 0 && !(member_of(&joining, 0)->flags & LP_SPAN_JOINED))
            join_trace(&joining);
    }
    free(joining.slots);
    free(joining.visits);
}
