#include "scale/readers/log.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "scale/readers/calls.h"
#include "scale/readers/log_syntax.h"
#include "text/batches.h"
#include "text/format.h"
#include "text/json/sniff.h"
#include "text/lines.h"
#include "text/number.h"
#include "text/table/table.h"

/* Which call of a log lies inside which. A call lies inside the innermost call of its own thread
 * that encloses it; failing that, inside one of a lower level in its process and request, if that
 * one is never ambiguous. */

#define STILL_OPEN UINT64_MAX

/* Where a call stands in its log. */
struct log_extent {
    uint64_t open_line, close_line;
    uint32_t thread;  /* Its key or, with none, its context. */
    uint32_t context; /* Its process and request. */
    unsigned level;
    bool finished;
    bool by_request; /* Its thread is its context, and that has a request id. */
};

/* Calls are numbered from the log's first. Each thread and context has a list of the calls that
 * may still be open, newest first. */
struct nesting {
    struct lp_call *calls;
    struct log_extent *extents;
    size_t count;
    uint32_t *parents;
    uint32_t *newest, *older;
};

static void nesting_done(struct nesting *nesting)
{
    free(nesting->parents);
    free(nesting->newest);
    free(nesting->older);
}

static int outermost_first(const void *left, const void *right, void *extents)
{
    uint32_t i = *(const uint32_t *)left;
    uint32_t j = *(const uint32_t *)right;
    const struct log_extent *a = (const struct log_extent *)extents + i;
    const struct log_extent *b = (const struct log_extent *)extents + j;
    if (a->open_line != b->open_line)
        return a->open_line < b->open_line ? -1 : 1;
    return (a->close_line < b->close_line) - (a->close_line > b->close_line);
}

static bool encloses(const struct log_extent *outer, const struct log_extent *inner)
{
    return outer->close_line > (inner->finished ? inner->close_line : inner->open_line);
}

/* The next call of a list that is open at the line; those that have closed are unlinked. */
static uint32_t next_open(const struct nesting *nesting, uint32_t *link, uint64_t line)
{
    while (*link != LP_NO_CALL && nesting->extents[*link].close_line < line)
        *link = nesting->older[*link];
    return *link;
}

static void push(struct nesting *nesting, uint32_t list, uint32_t call)
{
    nesting->older[call] = nesting->newest[list];
    nesting->newest[list] = call;
}

/* Gives the line of the first call that outlasts one which it began inside, or 0, and marks each
 * thread that has such a call. */
static uint64_t nest_in_threads(struct nesting *nesting, const uint32_t *order, bool *crossed)
{
    uint64_t crossing = 0;
    for (size_t i = 0; i < nesting->count; i++) {
        struct log_extent *extent = &nesting->extents[order[i]];
        uint32_t outer = next_open(nesting, &nesting->newest[extent->thread], extent->open_line);
        while (outer != LP_NO_CALL && !encloses(&nesting->extents[outer], extent)) {
            if (!crossing && nesting->extents[outer].finished)
                crossing = extent->open_line;
            crossed[extent->thread] |= nesting->extents[outer].finished && extent->finished;
            outer = next_open(nesting, &nesting->older[outer], extent->open_line);
        }
        nesting->parents[order[i]] = outer;
        if (outer != LP_NO_CALL && !extent->finished)
            extent->close_line = LP_MIN(extent->close_line, nesting->extents[outer].close_line);
        push(nesting, extent->thread, order[i]);
    }
    return crossing;
}

/* Where calls cross, several threads share a key, and one call can lie inside another by chance.
 * There a routine keeps its caller only if that is always the same one. */
static void free_from_crossed(struct nesting *nesting, const bool *crossed, size_t name_count,
                              bool *ambiguous)
{
    /* For each name: 0 if unseen, 1 if it had no caller, or the caller's name plus 2. */
    LP_AUTO(lp_freep) uint32_t *callers = lp_alloc_array(name_count, sizeof(*callers));
    for (size_t i = 0; i < nesting->count; i++) {
        const uint32_t name = nesting->calls[i].name, parent = nesting->parents[i];
        if (!crossed[nesting->extents[i].thread] || !nesting->extents[i].finished ||
            (parent != LP_NO_CALL && !nesting->extents[parent].finished))
            continue;
        const uint32_t caller = parent == LP_NO_CALL ? 1 : nesting->calls[parent].name + 2;
        ambiguous[name] |= callers[name] && callers[name] != caller;
        callers[name] = caller;
    }
    for (size_t i = 0; i < nesting->count; i++)
        if (crossed[nesting->extents[i].thread] && ambiguous[nesting->calls[i].name])
            nesting->parents[i] = LP_NO_CALL;
}

/* The innermost call of another thread that could have made this one. */
static uint32_t find_caller(struct nesting *nesting, const struct log_extent *extent,
                            bool *ambiguous)
{
    uint32_t caller = LP_NO_CALL;
    for (uint32_t outer = next_open(nesting, &nesting->newest[extent->context], extent->open_line);
         outer != LP_NO_CALL && !*ambiguous;
         outer = next_open(nesting, &nesting->older[outer], extent->open_line)) {
        const struct log_extent *candidate = &nesting->extents[outer];
        if (!encloses(candidate, extent) ||
            (candidate->level >= extent->level && !extent->by_request))
            continue;
        if (caller == LP_NO_CALL)
            caller = outer;
        /* Two that enclose it are not ambiguous if the inner one was itself made by the outer. */
        *ambiguous = outer != caller && candidate->thread != nesting->extents[caller].thread &&
                     candidate->level >= nesting->extents[caller].level;
    }
    return caller;
}

/* A routine whose caller is ever ambiguous stays top-level throughout: were it nested only at
 * times, its parent would seem not to have called it at the others. */
static void nest_in_contexts(struct nesting *nesting, const uint32_t *order, bool *ambiguous)
{
    unsigned top_level = UINT32_MAX;
    for (size_t i = 0; i < nesting->count; i++)
        top_level = LP_MIN(top_level, nesting->extents[i].level);
    LP_AUTO(lp_freep) bool *needs_caller = lp_alloc_array(nesting->count, sizeof(*needs_caller));
    for (size_t i = 0; i < nesting->count; i++) {
        uint32_t call = order[i];
        const struct log_extent *extent = &nesting->extents[call];
        needs_caller[call] = nesting->parents[call] == LP_NO_CALL &&
                             (extent->level > top_level || extent->by_request);
        if (needs_caller[call])
            nesting->parents[call] =
                find_caller(nesting, extent, &ambiguous[nesting->calls[call].name]);
        if (extent->finished)
            push(nesting, extent->context, call);
    }
    for (size_t i = 0; i < nesting->count; i++)
        if (needs_caller[i] && ambiguous[nesting->calls[i].name])
            nesting->parents[i] = LP_NO_CALL;
}

/* A lost exit leaves its call open over whatever follows. What is top-level elsewhere is not taken
 * to lie inside it. */
static void free_from_unfinished(struct nesting *nesting, size_t name_count)
{
    LP_AUTO(lp_freep) bool *is_top = lp_alloc_array(name_count, sizeof(*is_top));
    for (size_t i = 0; i < nesting->count; i++)
        is_top[nesting->calls[i].name] |=
            nesting->parents[i] == LP_NO_CALL && nesting->extents[i].finished;
    for (size_t i = 0; i < nesting->count; i++)
        if (nesting->parents[i] != LP_NO_CALL && !nesting->extents[nesting->parents[i]].finished &&
            is_top[nesting->calls[i].name])
            nesting->parents[i] = LP_NO_CALL;
}

static void warn(const struct lp_timings_reading *reading, uint64_t crossing, const bool *ambiguous)
{
    if (crossing)
        lp_warnings_add(reading->warnings, "crossed_calls",
                        "%s:%" PRIu64
                        ": calls overlap without nesting, so threads share a key, and "
                        "a call is nested only if its caller is always the same; tell the threads "
                        "apart with --key",
                        reading->name, crossing);
    for (uint32_t i = 0; i < reading->calls->names.count; i++)
        if (ambiguous[i])
            lp_warnings_add(reading->warnings, "unknown_parent",
                            "%s: %s is shown at the top level: its lines lack the key that would "
                            "say which of several open calls made it",
                            reading->name, lp_interner_text(&reading->calls->names, i));
}

/* Sets the parent of each of the reading's calls from `first` on, for which `places` has one.
 * Threads and contexts are numbered below `thread_count`. */
static void nest_calls(struct lp_timings_reading *reading, size_t first, struct log_extent *extents,
                       size_t thread_count)
{
    size_t count = reading->calls->count - first;
    if (count == 0)
        return;
    LP_AUTO(nesting_done)
    struct nesting nesting = {
        .calls = reading->calls->items + first,
        .extents = extents,
        .count = count,
        .parents = lp_alloc_array(count, sizeof(uint32_t)),
        .newest = lp_alloc_array(thread_count, sizeof(uint32_t)),
        .older = lp_alloc_array(count, sizeof(uint32_t)),
    };
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(count, sizeof(*order));
    bool sorted = true;
    for (uint32_t i = 0; i < count; i++) {
        order[i] = i;
        sorted &= i == 0 || extents[i - 1].open_line < extents[i].open_line;
    }
    if (!sorted)
        qsort_r(order, count, sizeof(*order), outermost_first, extents);

    LP_AUTO(lp_freep) bool *ambiguous = lp_alloc_array(reading->calls->names.count, sizeof(bool));
    memset(nesting.newest, 0xff, thread_count * sizeof(uint32_t));
    LP_AUTO(lp_freep) bool *crossed = lp_alloc_array(thread_count, sizeof(*crossed));
    uint64_t crossing = nest_in_threads(&nesting, order, crossed);
    if (crossing)
        free_from_crossed(&nesting, crossed, reading->calls->names.count, ambiguous);
    memset(nesting.newest, 0xff, thread_count * sizeof(uint32_t));
    nest_in_contexts(&nesting, order, ambiguous);
    free_from_unfinished(&nesting, reading->calls->names.count);
    for (size_t i = 0; i < count; i++)
        if (nesting.parents[i] != LP_NO_CALL)
            nesting.calls[i].parent = (uint32_t)first + nesting.parents[i];
    warn(reading, crossing, ambiguous);
}

/* Pairs a log's entries with their exits, and makes a call of each pair.
 *
 * Lines pair when they have the same name, level and key. A second entry for an open call replaces
 * the first, whose exit is taken to be lost; should that exit come after all, the calls overlapped,
 * and those paired meanwhile are left out, since they may have crossed. */

/* Times by different clocks cannot be subtracted. */
enum log_clock {
    LOG_CLOCK_NONE,
    LOG_CLOCK_WRITTEN,
    LOG_CLOCK_ARRIVAL,
};

/* An event with its values read. */
struct log_record {
    struct lp_log_event event;
    struct lp_log_prefix prefix;
    uint64_t line;
    /* These two are set once the lines before it are known. */
    enum log_clock clock;
    int64_t ns;
    double stated_s; /* Where the event has a duration; NAN if that is not a time. */
    double scale;    /* Or NAN. */
};

/* Start from {.reading, .first = reading->calls->count}. */
struct log_pairing {
    struct lp_timings_reading *reading;
    size_t first;
    struct log_extent *extents; /* One for each call from `first` on. */
    size_t count;
    struct lp_interner threads;
    /* The rest is private. */
    struct log_links *links;
    size_t link_count;
    struct log_thread *thread_states;
    size_t thread_count;
    struct log_slot *slots;
    size_t slot_count;
    /* For the slots that their threads' lists have no room for. */
    struct lp_interner slot_names;
    uint32_t *named_slots;
    size_t named_count;
    char *context; /* The text of the last line's, and its thread. */
    size_t context_size, context_capacity;
    uint32_t context_thread;
};

/* Most threads have a few slots, which lie together in memory, so a list finds them soonest. */
#define LISTED_SLOTS 8

struct log_thread {
    uint32_t last_ended;
    uint32_t newest_slot, listed;
};

struct log_links {
    uint32_t suspect_before; /* In its slot. */
    uint32_t ended_before;   /* In its thread. */
    enum log_clock clock;
};

/* One name and level in one thread. */
struct log_slot {
    uint32_t name, level, older;
    uint32_t open;
    uint32_t replaced; /* Entries whose exits may yet come. */
    uint32_t suspect;  /* The last call paired since the first of those. */
};

static const char overlapping[] = "overlapping_calls";

static void log_pairing_done(struct log_pairing *pairing)
{
    free(pairing->extents);
    free(pairing->links);
    free(pairing->thread_states);
    free(pairing->named_slots);
    free(pairing->context);
    free(pairing->slots);
    lp_interner_done(&pairing->threads);
    lp_interner_done(&pairing->slot_names);
}

static struct lp_call *call_at(const struct log_pairing *pairing, uint32_t call)
{
    return &pairing->reading->calls->items[pairing->first + call];
}

static uint32_t find_thread(struct log_pairing *pairing, struct lp_slice text)
{
    uint32_t thread = lp_interner_add(&pairing->threads, text);
    if (thread == pairing->thread_count)
        LP_APPEND(pairing->thread_states, pairing->thread_count)->last_ended = LP_NO_CALL;
    return thread;
}

static uint32_t find_context(struct log_pairing *pairing, const struct lp_log_prefix *prefix)
{
    const struct lp_slice process = prefix->process, request = prefix->request;
    const size_t size = process.size + 1 + request.size;
    char *text = pairing->context;
    if (size == pairing->context_size && text[process.size] == '\n' &&
        memcmp(text, process.data, process.size) == 0 &&
        memcmp(text + process.size + 1, request.data, request.size) == 0)
        return pairing->context_thread;
    if (size > pairing->context_capacity) {
        pairing->context_capacity = size;
        text = pairing->context = lp_resize(text, size, 1);
    }
    /* No key has a line's end in it, so none can be taken for a context. */
    *(char *)mempcpy(text, process.data, process.size) = '\n';
    memcpy(text + process.size + 1, request.data, request.size);
    pairing->context_size = size;
    pairing->context_thread = find_thread(pairing, (struct lp_slice){text, size});
    return pairing->context_thread;
}

static struct log_extent extent_of(struct log_pairing *pairing, const struct log_record *record)
{
    struct log_extent extent = {
        .open_line = record->line,
        .close_line = STILL_OPEN,
        .context = find_context(pairing, &record->prefix),
        .level = record->event.level,
        .by_request = record->event.key.size == 0 && record->prefix.request.size > 0,
    };
    extent.thread =
        record->event.key.size ? find_thread(pairing, record->event.key) : extent.context;
    return extent;
}

static struct log_slot *find_slot(struct log_pairing *pairing, const struct log_extent *extent,
                                  struct lp_slice name)
{
    const uint32_t key[] = {lp_interner_add(&pairing->reading->calls->names, name), extent->level,
                            extent->thread};
    struct log_thread *thread = &pairing->thread_states[extent->thread];
    for (uint32_t i = 0, at = thread->newest_slot; i < thread->listed; i++) {
        struct log_slot *slot = &pairing->slots[at];
        if (slot->name == key[0] && slot->level == key[1])
            return slot;
        at = slot->older;
    }
    const struct log_slot added = {key[0], key[1], thread->newest_slot, .open = LP_NO_CALL,
                                   .suspect = LP_NO_CALL};
    if (thread->listed < LISTED_SLOTS) {
        thread->listed++;
        thread->newest_slot = (uint32_t)pairing->slot_count;
    } else {
        uint32_t named = lp_interner_add(&pairing->slot_names,
                                         (struct lp_slice){(const char *)key, sizeof(key)});
        if (named < pairing->named_count)
            return &pairing->slots[pairing->named_slots[named]];
        *LP_APPEND(pairing->named_slots, pairing->named_count) = (uint32_t)pairing->slot_count;
    }
    *LP_APPEND(pairing->slots, pairing->slot_count) = added;
    return &pairing->slots[pairing->slot_count - 1];
}

static uint32_t add_call(struct log_pairing *pairing, const struct log_record *record,
                         const struct log_extent *extent, const char *fault)
{
    struct lp_call *call = lp_calls_add(pairing->reading, record->event.name, record->line);
    call->start_ns = record->ns;
    call->placed = record->clock != LOG_CLOCK_NONE;
    call->scale = record->scale;
    call->fault = fault;
    *LP_APPEND(pairing->extents, pairing->count) = *extent;
    *LP_APPEND(pairing->links, pairing->link_count) =
        (struct log_links){LP_NO_CALL, LP_NO_CALL, record->clock};
    return (uint32_t)pairing->count - 1;
}

static uint32_t close_open(struct log_pairing *pairing, struct log_slot *slot,
                           const struct log_record *record)
{
    uint32_t index = slot->open;
    struct lp_call *call = call_at(pairing, index);
    bool stated = record->event.duration.size > 0;
    bool has_timestamps =
        record->clock != LOG_CLOCK_NONE && record->clock == pairing->links[index].clock;
    call->seconds = stated ? record->stated_s : lp_call_seconds(call->start_ns, record->ns);
    call->fault = stated || has_timestamps ? NULL : "no_time_stamp";
    if (isnan(call->scale))
        call->scale = record->scale;
    if (slot->replaced > 0 && !stated) {
        pairing->links[index].suspect_before = slot->suspect;
        slot->suspect = index;
    }
    slot->open = LP_NO_CALL;
    return index;
}

/* A call that is logged only at its end encloses the deeper ones logged just before it. */
static uint32_t add_stated(struct log_pairing *pairing, const struct log_record *record,
                           struct log_extent *extent)
{
    int64_t start_ns = record->ns;
    if (record->clock != LOG_CLOCK_NONE && record->stated_s > 0 && record->stated_s < 1e9 &&
        record->ns > INT64_MIN / 2)
        start_ns -= (int64_t)(record->stated_s * 1e9);
    for (uint32_t inner = pairing->thread_states[extent->thread].last_ended;
         inner != LP_NO_CALL && pairing->extents[inner].level > extent->level;
         inner = pairing->links[inner].ended_before) {
        const struct lp_call *earlier = call_at(pairing, inner);
        if (record->clock == LOG_CLOCK_WRITTEN &&
            lp_call_seconds(earlier->start_ns, start_ns) > earlier->seconds)
            break;
        extent->open_line = LP_MIN(extent->open_line, pairing->extents[inner].open_line);
    }
    uint32_t index = add_call(pairing, record, extent, NULL);
    call_at(pairing, index)->start_ns = start_ns;
    call_at(pairing, index)->seconds = record->stated_s;
    /* When the line arrived says too little of when such a call ran. */
    call_at(pairing, index)->placed = record->clock == LOG_CLOCK_WRITTEN;
    return index;
}

static uint32_t add_unmatched_exit(struct log_pairing *pairing, struct log_slot *slot,
                                   const struct log_record *record, const struct log_extent *extent)
{
    if (slot->replaced > 0) {
        slot->replaced--;
        for (uint32_t i = slot->suspect; i != LP_NO_CALL; i = pairing->links[i].suspect_before)
            call_at(pairing, i)->fault = overlapping;
        slot->suspect = LP_NO_CALL;
    }
    return add_call(pairing, record, extent, "unmatched_exit");
}

/* Gives the call that the entry or exit belongs to, numbered from `first`. */
static uint32_t pair_record(struct log_pairing *pairing, const struct log_record *record)
{
    struct log_extent extent = extent_of(pairing, record);
    struct log_slot *slot = find_slot(pairing, &extent, record->event.name);
    if (record->event.kind == LP_LOG_ENTRY) {
        if (slot->open != LP_NO_CALL) {
            pairing->extents[slot->open].close_line = record->line;
            slot->replaced++;
        }
        slot->open = add_call(pairing, record, &extent, "unmatched_entry");
        return slot->open;
    }
    uint32_t call = slot->open != LP_NO_CALL ? close_open(pairing, slot, record)
                    : record->event.duration.size > 0
                        ? add_stated(pairing, record, &extent)
                        : add_unmatched_exit(pairing, slot, record, &extent);
    pairing->extents[call].close_line = record->line;
    pairing->extents[call].finished = true;
    pairing->links[call].ended_before = pairing->thread_states[extent.thread].last_ended;
    pairing->thread_states[extent.thread].last_ended = call;
    return call;
}

/* The running count of routers that a log of Neutron's L3 agent implies: those that it has named
 * and not yet deleted. A zeroed struct has seen none. */

struct log_routers {
    struct log_router {
        bool named, deleted;
    } * states; /* By thread, since a router's id is its lines' key. */
    size_t id_count;
    uint64_t alive;
    uint64_t *at_call; /* The count as each call of the log began. */
    size_t call_count;
};

static void log_routers_done(struct log_routers *routers)
{
    free(routers->states);
    free(routers->at_call);
}

/* For every event, once it is paired. Renames a router's update that is its delete. */
static void log_routers_note(struct log_routers *routers, const struct log_pairing *pairing,
                             const struct lp_log_event *event, uint32_t call)
{
    const uint32_t id = pairing->extents[call].thread;
    while (event->router && routers->id_count <= id)
        *LP_APPEND(routers->states, routers->id_count) = (struct log_router){0};
    if (event->router && !routers->states[id].named) {
        routers->states[id].named = true;
        routers->alive++;
    }
    if (call == routers->call_count)
        *LP_APPEND(routers->at_call, routers->call_count) = routers->alive;
    if (event->router != LP_ROUTER_DELETED)
        return;
    struct lp_calls *calls = pairing->reading->calls;
    calls->items[pairing->first + call].name =
        lp_interner_add(&calls->names, lp_slice_of("router_delete"));
    routers->alive -= !routers->states[id].deleted;
    routers->states[id].deleted = true;
}

/* Gives the count to the top-level calls as their scale, unless the log or a flag gives one. */
static void log_routers_apply(const struct log_routers *routers, const struct log_pairing *pairing)
{
    struct lp_timings_reading *reading = pairing->reading;
    if (routers->id_count == 0 || reading->options->scale_from != LP_SCALE_FROM_FIELD ||
        reading->options->scale_field)
        return;
    struct lp_call *calls = reading->calls->items + pairing->first;
    for (size_t i = 0; i < routers->call_count; i++)
        if (!isnan(calls[i].scale))
            return;
    for (size_t i = 0; i < routers->call_count; i++)
        if (calls[i].parent == LP_NO_CALL)
            calls[i].scale = (double)routers->at_call[i];
    lp_reading_name_scale(reading, "routers");
}

#define DAY_NS (INT64_C(86400) * 1000000000)
/* A timestamp without a year is read as of 2000, a leap year. */
#define LEAP_DAY_NS (11016 * DAY_NS)
#define NO_ARRIVAL INT64_MIN

/* Turns lines into records, each of them on its own. */
struct log_parser {
    const struct lp_timings_reading *reading;
    struct lp_reasons *left_out;
    struct lp_log_rules rules;
    char *plain_line, *journal_line;
    struct log_record *records; /* Still to be paired. */
    size_t count, capacity;
    char **texts; /* What they borrow that is not in their lines. */
    size_t text_count;
};

static void forget_records(struct log_parser *parser)
{
    while (parser->text_count > 0)
        free(parser->texts[--parser->text_count]);
    parser->count = 0;
}

static void log_parser_done(struct log_parser *parser)
{
    forget_records(parser);
    lp_log_rules_done(&parser->rules);
    free(parser->plain_line);
    free(parser->journal_line);
    free(parser->records);
    free((void *)parser->texts);
}

struct log {
    struct lp_timings_reading *reading;
    enum lp_log_stock stock;
    struct log_parser parser;
    struct log_pairing pairing;
    struct log_routers routers;
    int64_t last_ns, yearless_ns, yearless_shift_ns;
    bool has_subseconds, subtracts_timestamps, needs_arrivals;
};

static void log_done(struct log *log)
{
    log_parser_done(&log->parser);
    log_pairing_done(&log->pairing);
    log_routers_done(&log->routers);
}

static struct log log_start(struct lp_timings_reading *reading, enum lp_log_stock stock)
{
    return (struct log){reading, stock, .parser = {reading, .left_out = &reading->left_out},
                        .pairing = {reading, .first = reading->calls->count}};
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_timings_options *options = sample->options;
    struct lp_slice head = sample->text;
    if (options->entries.count || options->exits.count || options->durations.count ||
        lp_log_is_journal_record(head))
        return true;
    if (lp_json_sniff(head) || options->time_field ||
        lp_table_sniff(head, "operation|parent|scale|seconds") >= 2)
        return false;
    if (lp_log_has_events(head))
        return true;
    /* Its first timing may lie beyond what a sniff sees. */
    LP_AUTO(lp_freep) char *plain = NULL;
    for (int i = 0; i < 50; i++) {
        struct lp_slice line = lp_log_plain_line(lp_lines_take(&head), &plain);
        if (lp_log_prefix_read(line, LP_DATE_ORDER_AUTO).process.size > 0 &&
            lp_slice_contains(line, "]"))
            return true;
    }
    return false;
}

/* Keeps such timestamps rising over New Year, and over the end of a February of 28 days. */
static int64_t follow_yearless(struct log *log, int64_t ns)
{
    int64_t before = log->yearless_ns;
    if (before && before - ns > 180 * DAY_NS && log->yearless_shift_ns < INT64_MAX / 4)
        log->yearless_shift_ns += 366 * DAY_NS;
    else if (before && before < LEAP_DAY_NS && ns >= LEAP_DAY_NS + DAY_NS)
        log->yearless_shift_ns -= DAY_NS;
    log->yearless_ns = ns;
    return ns + log->yearless_shift_ns;
}

static void set_clock(struct log *log, struct log_record *record, int64_t arrival_ns)
{
    const struct lp_timestamp *timestamp = &record->prefix.timestamp;
    const bool stated = record->event.duration.size > 0;
    record->clock = LOG_CLOCK_NONE;
    if (record->prefix.has_timestamp && !timestamp->ambiguous) {
        record->clock = LOG_CLOCK_WRITTEN;
        log->last_ns = timestamp->has_year ? timestamp->ns : follow_yearless(log, timestamp->ns);
        log->has_subseconds |= timestamp->ns % 1000000000 != 0;
        log->subtracts_timestamps |= record->event.kind == LP_LOG_EXIT && !stated;
    } else if (arrival_ns != NO_ARRIVAL) {
        record->clock = LOG_CLOCK_ARRIVAL;
        log->last_ns = arrival_ns;
        log->needs_arrivals |= !stated;
    }
    record->ns = log->last_ns;
}

static int read_values(struct log_parser *parser, struct lp_slice line, bool has_arrival,
                       struct log_record *record, struct lp_error *err)
{
    const struct lp_timings_options *options = parser->reading->options;
    if (record->event.has_ids) {
        char *name = lp_call_name_without_ids(record->event.name);
        *LP_APPEND(parser->texts, parser->text_count) = name;
        record->event.name = lp_slice_of(name);
    }
    struct lp_log_prefix *prefix = &record->prefix;
    *prefix = lp_log_prefix_read(line, options->locale.date_order);
    if (record->event.time.size > 0)
        prefix->has_timestamp = lp_log_timestamp_parse(
            record->event.time, options->locale.date_order, &prefix->timestamp);
    if (prefix->has_timestamp && prefix->timestamp.ambiguous && !has_arrival)
        return lp_error_invalid(err, "the date " LP_TIMESTAMP_ADVICE);
    record->stated_s = lp_log_duration_of(&record->event, options->unit_s);
    if (!lp_number_parse(record->event.scale, &record->scale))
        record->scale = NAN;
    return 0;
}

/* Adds a record, or counts the line as left out. */
static int parse_line(struct log_parser *parser, struct lp_slice written, uint64_t number,
                      bool has_arrival, struct lp_error *err)
{
    struct lp_slice line = written;
    if (!has_arrival && lp_log_is_journal_record(line) &&
        lp_log_journal_line(&line, &parser->journal_line, err) < 0)
        return -EINVAL;
    line = lp_log_plain_line(line, &parser->plain_line);
    if (parser->count == parser->capacity) {
        parser->capacity = 2 * parser->capacity + 1;
        parser->records = lp_resize(parser->records, parser->capacity, sizeof(*parser->records));
    }
    struct log_record *record = &parser->records[parser->count];
    int rc = lp_log_event_read(&parser->rules, line, &record->event, err);
    if (rc < 0)
        return rc;
    if (record->event.kind == LP_LOG_NOTHING || record->event.kind == LP_LOG_MALFORMED) {
        lp_reasons_count(parser->left_out, record->event.kind ? "unknown_syntax" : "not_a_timing",
                         parser->reading->name, number);
        return 0;
    }
    if (line.data != written.data)
        *LP_APPEND(parser->texts, parser->text_count) = line.data == parser->plain_line
                                                            ? LP_TAKE(parser->plain_line)
                                                            : LP_TAKE(parser->journal_line);
    record->line = number;
    parser->count++;
    return read_values(parser, line, has_arrival, record, err);
}

/* A key is mostly new, so its slot is fetched this many records early. */
#define LOOK_AHEAD 6

static void pair_records(struct log *log, struct log_parser *parser, int64_t arrival_ns)
{
    for (size_t i = 0; i < parser->count; i++) {
        struct log_record *record = &parser->records[i];
        if (i + LOOK_AHEAD < parser->count && record[LOOK_AHEAD].event.key.size > 0)
            lp_interner_prefetch(&log->pairing.threads, record[LOOK_AHEAD].event.key);
        set_clock(log, record, arrival_ns);
        log_routers_note(&log->routers, &log->pairing, &record->event,
                         pair_record(&log->pairing, record));
    }
    forget_records(parser);
}

static int read_line(struct log *log, struct lp_slice line, uint64_t number, int64_t arrival_ns,
                     struct lp_error *err)
{
    int rc = parse_line(&log->parser, line, number, arrival_ns != NO_ARRIVAL, err);
    if (rc == 0)
        pair_records(log, &log->parser, arrival_ns);
    return rc;
}

/* What reads batches of a large log. */
struct log_part {
    struct log_parser parser;
    struct lp_stream *text;
    struct lp_reasons left_out;
    struct lp_error err;
    int rc;
};

static void *fork_part(const void *context, struct lp_stream *text)
{
    const struct log *log = context;
    struct log_part *part = lp_alloc(sizeof(*part));
    part->parser = (struct log_parser){log->reading, .left_out = &part->left_out};
    part->text = text;
    part->rc =
        lp_log_rules_init(&part->parser.rules, log->reading->options, log->stock, &part->err);
    return part;
}

static bool parse_part(void *forked)
{
    struct log_part *part = forked;
    struct lp_slice rest = lp_stream_peek(part->text);
    for (uint64_t number = part->text->line + 1; part->rc == 0 && rest.size > 0; number++)
        part->rc = parse_line(&part->parser, lp_lines_take(&rest), number, false, &part->err);
    return part->rc == 0;
}

static void join_part(void *context, void *forked)
{
    struct log *log = context;
    struct log_part *part = forked;
    pair_records(log, &part->parser, NO_ARRIVAL);
    lp_reasons_merge(&log->reading->left_out, &part->left_out);
    lp_reasons_done(&part->left_out);
}

static void free_part(void *forked)
{
    struct log_part *part = forked;
    log_parser_done(&part->parser);
    lp_reasons_done(&part->left_out);
    free(part);
}

static int read_lines(struct log *log, struct lp_stream *stream, struct lp_error *err)
{
    static const struct lp_batch_reader parts = {fork_part, parse_part, join_part, free_part};
    struct lp_batches batches = {&parts, .context = log};
    for (;;) {
        if (lp_batches_due(&batches, stream))
            lp_batches_read(&batches, stream, lp_batches_cut_lines);
        struct lp_slice line;
        int rc = lp_stream_line(stream, &line, err);
        if (rc <= 0)
            return rc;
        rc = read_line(log, line, stream->line, NO_ARRIVAL, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "%s:%" PRIu64, stream->name, stream->line);
    }
}

static void finish(struct log *log)
{
    const struct log_pairing *pairing = &log->pairing;
    nest_calls(log->reading, pairing->first, pairing->extents, pairing->threads.count);
    log_routers_apply(&log->routers, pairing);
    if (log->subtracts_timestamps && !log->has_subseconds)
        lp_warnings_add(log->reading->warnings, "coarse_stamps",
                        "%s: the time stamps are whole seconds, and so are the times taken from "
                        "them; journalctl -o short-precise gives microseconds",
                        log->reading->name);
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    /* In a log that its owner instrumented, requests would be timed beside or around those calls.
     */
    const bool instrumented = lp_log_is_instrument_line(lp_stream_peek(reading->stream));
    LP_AUTO(log_done)
    struct log log = log_start(reading, instrumented ? LP_LOG_STOCK_NEUTRON : LP_LOG_STOCK_ALL);
    int rc = lp_log_rules_init(&log.parser.rules, reading->options, log.stock, err);
    if (rc == 0)
        rc = read_lines(&log, reading->stream, err);
    if (rc < 0)
        return rc;
    finish(&log);
    if (log.pairing.count > 0 || reading->file_count > 1)
        return 0;
    if (!log.parser.rules.tagged)
        return lp_error_invalid(err, "%s: no line matches the patterns", reading->name);
    return lp_error_invalid(err,
                            "%s: no line reads \"instrument: enter NAME\", \"instrument: exit "
                            "NAME\" or \"instrument: NAME took 12ms\"; describe its lines with "
                            "--entry and --exit, or --duration",
                            reading->name);
}

bool lp_log_read_output(struct lp_timings_reading *reading, struct lp_slice output, uint32_t parent,
                        lp_log_arrival *arrival, const void *context)
{
    struct lp_error err;
    LP_AUTO(log_done) struct log log = log_start(reading, LP_LOG_STOCK_NONE);
    int rc = lp_log_rules_init(&log.parser.rules, reading->options, log.stock, &err);
    struct lp_slice rest = output;
    for (uint64_t number = 1; rc == 0 && rest.size > 0; number++) {
        struct lp_slice line = lp_lines_take(&rest);
        if (lp_log_is_instrument_line(line))
            rc = read_line(&log, line, number, arrival(output.size - rest.size, context), &err);
    }
    assert(rc == 0); /* Only the user's patterns, and a line without an arrival, can fail. */
    finish(&log);
    for (size_t i = log.pairing.first; i < reading->calls->count; i++) {
        struct lp_call *call = &reading->calls->items[i];
        call->scale = NAN;
        if (call->parent == LP_NO_CALL) {
            call->parent = parent;
            call->placed &= log.needs_arrivals;
        }
    }
    return log.needs_arrivals;
}

const struct lp_file_format lp_log_format = {
    .name = "log",
    .sniff = sniff,
    .read_timings = read_timings_file,
};
