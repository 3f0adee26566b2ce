/* Chrome's trace events, as clang's -ftime-trace, Bazel's --profile and many others write them. A
 * document is one trace. Its events name no parents, so they are nested by their times. */
#include <stdlib.h>

#include "scale/trace/calls.h"
#include "scale/trace/readers/reading.h"

/* clang rounds an event's start and its length apart. */
#define ROUNDING_NS 1000
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Until its document ends, an event is a span whose `id` is the lane that it is paired in, whose
 * `parent_id` is the lane that it is nested in, and whose `kind` is one of these. */
enum event {
    COMPLETE,
    BEGIN,
    END,
    BAZEL_PATH, /* It repeats an action, to say that this is on the critical path. */
    CLANG_TOTAL,
    DROPPED,
};

static bool sniff(const struct lp_file_format_sample *sample)
{
    return lp_span_sniff(sample, "traceEvents") ||
           (lp_span_sniff(sample, "ph") &&
            (lp_span_sniff(sample, "ts") || lp_span_sniff(sample, "pid")));
}

struct fields {
    char phase;
    uint64_t process, thread, category, id;
    int64_t duration_ns;
    bool is_bazel_path, is_source, has_average;
};

static void read_arguments(struct lp_span_reading *reading, struct lp_span *span,
                           struct fields *fields)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);) {
        fields->has_average |= lp_slice_is(key, "avg ms");
        if (reading->scale_key && lp_slice_is(key, reading->scale_key))
            lp_pull_double(reading->pull, &span->scale);
    }
}

static void read_field(struct lp_span_reading *reading, struct lp_slice key, struct lp_span *span,
                       struct fields *fields)
{
    struct lp_pull *pull = reading->pull;
    struct lp_slice text;
    if (lp_slice_is(key, "name")) {
        lp_span_read_name(reading, &span->name);
    } else if (lp_slice_is(key, "ph") && lp_pull_text(pull, &text) && text.size == 1) {
        fields->phase = *text.data;
    } else if (lp_slice_is(key, "ts")) {
        lp_span_read_microseconds(reading, &span->start_ns);
    } else if (lp_slice_is(key, "dur")) {
        lp_span_read_microseconds(reading, &fields->duration_ns);
    } else if (lp_slice_is(key, "pid")) {
        lp_span_read_id(reading, &fields->process);
    } else if (lp_slice_is(key, "tid")) {
        lp_span_read_id(reading, &fields->thread);
    } else if (lp_slice_is(key, "id")) {
        lp_span_read_id(reading, &fields->id);
    } else if (lp_slice_is(key, "id2") && lp_pull_object(pull)) {
        while (lp_pull_key(pull, &key))
            lp_span_read_id(reading, &fields->id);
    } else if (lp_slice_is(key, "cat") && lp_pull_text(pull, &text)) {
        fields->is_bazel_path = lp_slice_is(text, "critical path component");
        fields->is_source = lp_slice_is(text, "Source");
        fields->category = lp_span_id_of(text);
    } else if (lp_slice_is(key, "args")) {
        read_arguments(reading, span, fields);
    }
}

static uint64_t combine(uint64_t a, uint64_t b)
{
    return (a ^ a >> 32) * GOLDEN_RATIO + b;
}

static bool is_clang_total(const struct lp_span_set *spans, const struct lp_span *span)
{
    return span->start_ns == 0 && span->name != LP_NO_NAME &&
           lp_slice_starts(lp_interner_slice(&spans->names, span->name), "Total ");
}

static void add_event(struct lp_span_reading *reading, struct lp_span *span,
                      const struct fields *fields)
{
    if (!fields->phase || !strchr("XBEbeSF", fields->phase)) {
        lp_span_leave_out(reading, "not_a_timing");
        return;
    }
    const bool is_total = fields->phase == 'X' && is_clang_total(reading->spans, span);
    if (is_total && fields->has_average) {
        lp_span_leave_out(reading, "aggregate");
        return;
    }
    span->id = span->parent_id = combine(fields->process, fields->thread);
    if (strchr("beSF", fields->phase)) {
        span->id = combine(combine(fields->process + 1, fields->category), fields->id);
        /* Newer clangs write #includes so, though they run on their thread like the rest. */
        span->parent_id = fields->is_source ? span->parent_id : span->id;
        span->flags = fields->is_source ? 0 : LP_SPAN_BESIDE;
    }
    if (fields->phase == 'X')
        span->kind = fields->is_bazel_path ? BAZEL_PATH : is_total ? CLANG_TOTAL : COMPLETE;
    else
        span->kind = strchr("BbS", fields->phase) ? BEGIN : END;
    lp_span_end_after(span, fields->phase == 'X' ? fields->duration_ns : 0);
    lp_span_add(reading, span);
}

static void read_event(struct lp_span_reading *reading)
{
    struct lp_span span = lp_span_start(reading);
    struct fields fields = {.duration_ns = LP_NO_TIME};
    struct lp_slice key;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);)
        read_field(reading, key, &span, &fields);
    add_event(reading, &span, &fields);
}

/* The events of one document. */

struct place {
    uint64_t lane;
    int64_t start_ns, end_ns;
    uint32_t event;
};

struct document {
    struct lp_span_reading *reading;
    struct lp_span *events;
    uint32_t count;
    struct place *places; /* Of the events at hand, by lane and time. */
    uint32_t place_count;
    uint32_t *stack;
};

static inline int by_place(const struct place *a, const struct place *b)
{
    if (a->lane != b->lane)
        return a->lane < b->lane ? -1 : 1;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    if (a->end_ns != b->end_ns)
        return a->end_ns > b->end_ns ? -1 : 1;
    return (a->event > b->event) - (a->event < b->event);
}

/* Events are written nearly in order. Unlike qsort(), this moves only the part of each half that
 * overlaps the other. `spare` has room for half of the places. */
static void merge_sort(struct place *places, size_t count, struct place *spare)
{
    if (count < 2)
        return;
    size_t right = count / 2, to = right;
    merge_sort(places, right, spare);
    merge_sort(places + right, count - right, spare);
    size_t left = 0;
    while (to > 0 && by_place(&places[to - 1], &places[right]) > 0)
        spare[left++] = places[--to];
    while (left > 0)
        places[to++] = right < count && by_place(&places[right], &spare[left - 1]) < 0
                           ? places[right++]
                           : spare[--left];
}

static void sort_places(struct document *document, bool for_pairing)
{
    document->place_count = 0;
    for (uint32_t i = 0; i < document->count; i++) {
        const struct lp_span *event = &document->events[i];
        const bool is_half = event->kind == BEGIN || event->kind == END;
        if (!event->fault && (for_pairing ? is_half : event->kind == COMPLETE))
            document->places[document->place_count++] = (struct place){
                for_pairing ? event->id : event->parent_id, event->start_ns, event->end_ns, i};
    }
    LP_AUTO(lp_freep)
    struct place *spare = lp_resize(NULL, document->place_count / 2 + 1, sizeof *spare);
    merge_sort(document->places, document->place_count, spare);
}

static void pair_halves(struct document *document)
{
    sort_places(document, true);
    uint32_t depth = 0;
    for (uint32_t i = 0; i < document->place_count; i++) {
        struct lp_span *event = &document->events[document->places[i].event];
        if (i > 0 && document->places[i].lane != document->places[i - 1].lane)
            depth = 0;
        if (event->kind == BEGIN) {
            event->fault = LP_SPAN_NO_END;
            document->stack[depth++] = document->places[i].event;
        } else if (depth == 0) {
            event->fault = LP_SPAN_NO_START;
        } else {
            struct lp_span *begin = &document->events[document->stack[--depth]];
            begin->end_ns = event->start_ns;
            begin->kind = COMPLETE;
            begin->fault = LP_SPAN_SOUND;
            event->kind = DROPPED;
        }
    }
}

static void drop_repeat(const struct document *document, struct lp_span *event)
{
    event->kind = DROPPED;
    lp_reasons_count(document->reading->left_out, "aggregate",
                     document->reading->pull->stream->name, event->line);
}

static void resolve_totals(const struct document *document)
{
    const struct lp_interner *names = &document->reading->spans->names;
    const bool is_clangs = lp_interner_find(names, lp_slice_of("ExecuteCompiler")) != LP_NO_NAME ||
                           lp_interner_find(names, lp_slice_of("Frontend")) != LP_NO_NAME;
    for (struct lp_span *event = document->events; event < document->events + document->count;
         event++) {
        if (event->kind == CLANG_TOTAL && is_clangs)
            drop_repeat(document, event);
        else if (event->kind == CLANG_TOTAL)
            event->kind = COMPLETE;
    }
}

static bool contains(const struct lp_span *outer, const struct lp_span *inner)
{
    return outer->start_ns <= inner->start_ns && inner->end_ns <= outer->end_ns + ROUNDING_NS &&
           (inner->start_ns < outer->end_ns || inner->end_ns == outer->end_ns);
}

/* Sets each event's `parent`. Gives the longest event on a thread, or NULL. */
static const struct lp_span *nest(struct document *document)
{
    sort_places(document, false);
    const struct lp_span *longest = NULL;
    uint32_t depth = 0;
    for (uint32_t i = 0; i < document->place_count; i++) {
        struct lp_span *event = &document->events[document->places[i].event];
        if (i > 0 && document->places[i].lane != document->places[i - 1].lane)
            depth = 0;
        while (depth > 0 && !contains(&document->events[document->stack[depth - 1]], event))
            depth--;
        event->parent = depth > 0 ? document->stack[depth - 1] : LP_NO_SPAN;
        document->stack[depth++] = document->places[i].event;
        if (!(event->flags & LP_SPAN_BESIDE) &&
            (!longest || event->end_ns - event->start_ns > longest->end_ns - longest->start_ns))
            longest = event;
    }
    return longest;
}

/* The innermost event of the lane that contains this one, or LP_NO_SPAN. */
static uint32_t find_container(const struct document *document, uint64_t lane,
                               const struct lp_span *event)
{
    const struct place wanted = {lane, event->start_ns, INT64_MIN, 0};
    uint32_t low = 0;
    for (uint32_t high = document->place_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (by_place(&document->places[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || document->places[low - 1].lane != lane)
        return LP_NO_SPAN;
    uint32_t found = document->places[low - 1].event;
    while (found != LP_NO_SPAN && !contains(&document->events[found], event))
        found = document->events[found].parent;
    return found;
}

/* The name X in "action 'X'"; LP_NO_NAME if no event has it. */
static uint32_t action_named_by(const struct lp_interner *names, const struct lp_span *step)
{
    struct lp_slice name = lp_interner_slice(names, step->name);
    if (!lp_slice_starts(name, "action '") || name.size == strlen("action '"))
        return step->name;
    name = lp_slice_after(name, strlen("action '"));
    name.size--;
    return lp_interner_find(names, name);
}

/* A new array: for each name, the step of Bazel's path that repeats it, plus one. NULL if there is
 * no such path. */
static uint32_t *index_steps(const struct document *document)
{
    const struct lp_interner *names = &document->reading->spans->names;
    uint32_t *steps = NULL;
    for (uint32_t i = 0; i < document->count; i++) {
        if (document->events[i].kind != BAZEL_PATH || document->events[i].fault)
            continue;
        steps = steps ? steps : lp_alloc_array(names->count, sizeof *steps);
        const uint32_t name = action_named_by(names, &document->events[i]);
        if (name != LP_NO_NAME)
            steps[name] = i + 1;
    }
    return steps;
}

/* Bazel knows its actions' dependencies, so its own path is the one that the main thread waited
 * for. A step stands in for its action only where the profile lacks that. */
static void follow_bazel(const struct document *document, uint64_t main_lane)
{
    LP_AUTO(lp_freep) uint32_t *steps = index_steps(document);
    for (uint32_t i = 0; steps && i < document->place_count; i++) {
        struct lp_span *event = &document->events[document->places[i].event];
        struct lp_span *step =
            steps[event->name] ? &document->events[steps[event->name] - 1] : NULL;
        const bool is_main = event->parent_id == main_lane;
        if (step && step->kind == BAZEL_PATH && step->start_ns <= event->end_ns &&
            event->start_ns <= step->end_ns) {
            drop_repeat(document, step);
            if (!is_main)
                event->parent = find_container(document, main_lane, event);
        } else if (event->parent == LP_NO_SPAN && !is_main) {
            event->flags |= LP_SPAN_BESIDE;
        }
    }
    for (uint32_t i = 0; steps && i < document->count; i++)
        if (document->events[i].kind == BAZEL_PATH && !document->events[i].fault)
            document->events[i].parent = find_container(document, main_lane, &document->events[i]);
}

/* Turns the events from `first` on into the spans of a new trace. */
static void finish_document(struct lp_span_reading *reading, size_t first)
{
    struct lp_span_set *spans = reading->spans;
    const uint32_t count = (uint32_t)(spans->count - first);
    if (count == 0)
        return;
    LP_AUTO(lp_freep) struct place *places = lp_alloc_array(count, sizeof *places);
    LP_AUTO(lp_freep) uint32_t *stack = lp_alloc_array(count, sizeof *stack);
    struct document document = {reading, spans->items + first, count, places, 0, stack};
    /* Each pass over a large document is slow, so those that would find nothing are left out. */
    bool has[DROPPED] = {0};
    for (uint32_t i = 0; i < count; i++) {
        has[document.events[i].kind] = true;
        document.events[i].parent = LP_NO_SPAN;
    }
    if (has[BEGIN] || has[END])
        pair_halves(&document);
    if (has[CLANG_TOTAL])
        resolve_totals(&document);
    const struct lp_span *longest = nest(&document);
    if (longest && has[BAZEL_PATH])
        follow_bazel(&document, longest->parent_id);

    const uint32_t trace = lp_span_new_trace(reading, reading->pull->stream->name);
    uint32_t *members = stack; /* Each event's place among those that are kept. */
    const bool may_drop = has[END] || has[CLANG_TOTAL] || has[BAZEL_PATH];
    for (uint32_t i = 0, kept = 0; may_drop && i < count; i++) {
        members[i] = kept;
        kept += document.events[i].kind != DROPPED;
    }
    spans->count = first;
    for (uint32_t i = 0; i < count; i++) {
        struct lp_span span = document.events[i];
        if (span.kind == DROPPED)
            continue;
        span.trace = trace;
        span.id = i + 1;
        span.parent_id = span.parent == LP_NO_SPAN ? 0 : span.parent + 1;
        span.kind = LP_SPAN_INTERNAL;
        if (!longest || span.parent_id)
            span.flags = 0;
        span.flags |= LP_SPAN_JOINED;
        if (may_drop && span.parent != LP_NO_SPAN)
            span.parent = members[span.parent];
        spans->items[spans->count++] = span;
    }
}

/* An object holds a list of events, or is one. Gives whether it was the former. */
static bool read_object(struct lp_span_reading *reading)
{
    struct lp_span span = lp_span_start(reading);
    struct fields fields = {.duration_ns = LP_NO_TIME};
    bool has_list = false;
    struct lp_slice key;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);) {
        if (lp_slice_is(key, "traceEvents")) {
            has_list = true;
            lp_span_read_items(reading, read_event);
        } else {
            read_field(reading, key, &span, &fields);
        }
    }
    if (!has_list)
        add_event(reading, &span, &fields);
    return has_list;
}

static void read_spans(struct lp_span_reading *reading)
{
    size_t first = reading->spans->count;
    while (lp_pull_document(reading->pull)) {
        if (!lp_pull_at_object(reading->pull))
            lp_span_read_open_items(reading, read_event);
        else if (!read_object(reading))
            continue;
        finish_document(reading, first);
        first = reading->spans->count;
    }
    finish_document(reading, first);
}

const struct lp_file_format lp_chrome_format = {
    .name = "chrome",
    .sniff = sniff,
    .read_spans = read_spans,
    .read_timings = lp_spans_read_timings,
};
