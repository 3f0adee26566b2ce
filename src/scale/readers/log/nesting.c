#include "scale/readers/log/nesting.h"

#include <inttypes.h>
#include <stdlib.h>

/* Calls are numbered from the log's first. Each thread and context has a list of the calls that
 * may still be open, newest first. */
struct nesting {
    struct lp_call *calls;
    struct lp_log_place *places;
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

static int outermost_first(const void *left, const void *right, void *places)
{
    uint32_t i = *(const uint32_t *)left;
    uint32_t j = *(const uint32_t *)right;
    const struct lp_log_place *a = (const struct lp_log_place *)places + i;
    const struct lp_log_place *b = (const struct lp_log_place *)places + j;
    if (a->open_line != b->open_line)
        return a->open_line < b->open_line ? -1 : 1;
    return (a->close_line < b->close_line) - (a->close_line > b->close_line);
}

static bool encloses(const struct lp_log_place *outer, const struct lp_log_place *inner)
{
    return outer->close_line > (inner->finished ? inner->close_line : inner->open_line);
}

/* The next call of a list that is open at the line; those that have closed are unlinked. */
static uint32_t next_open(const struct nesting *nesting, uint32_t *link, uint64_t line)
{
    while (*link != LP_NO_CALL && nesting->places[*link].close_line < line)
        *link = nesting->older[*link];
    return *link;
}

static void push(struct nesting *nesting, uint32_t list, uint32_t call)
{
    nesting->older[call] = nesting->newest[list];
    nesting->newest[list] = call;
}

/* Gives the line of the first call that outlasts one which it began inside, or 0. */
static uint64_t nest_in_threads(struct nesting *nesting, const uint32_t *order)
{
    uint64_t crossing = 0;
    for (size_t i = 0; i < nesting->count; i++) {
        struct lp_log_place *place = &nesting->places[order[i]];
        uint32_t outer = next_open(nesting, &nesting->newest[place->thread], place->open_line);
        while (outer != LP_NO_CALL && !encloses(&nesting->places[outer], place)) {
            if (!crossing && nesting->places[outer].finished)
                crossing = place->open_line;
            outer = next_open(nesting, &nesting->older[outer], place->open_line);
        }
        nesting->parents[order[i]] = outer;
        if (outer != LP_NO_CALL && !place->finished)
            place->close_line = LP_MIN(place->close_line, nesting->places[outer].close_line);
        push(nesting, place->thread, order[i]);
    }
    return crossing;
}

/* The innermost call of another thread that could have made this one. */
static uint32_t find_host(struct nesting *nesting, const struct lp_log_place *place, bool *doubt)
{
    uint32_t host = LP_NO_CALL;
    for (uint32_t outer = next_open(nesting, &nesting->newest[place->context], place->open_line);
         outer != LP_NO_CALL && !*doubt;
         outer = next_open(nesting, &nesting->older[outer], place->open_line)) {
        const struct lp_log_place *candidate = &nesting->places[outer];
        if (!encloses(candidate, place) || (candidate->level >= place->level && !place->by_request))
            continue;
        if (host == LP_NO_CALL)
            host = outer;
        /* Two that enclose it are no doubt if the inner one was itself made by the outer. */
        *doubt = outer != host && candidate->thread != nesting->places[host].thread &&
                 candidate->level >= nesting->places[host].level;
    }
    return host;
}

/* A routine that is ever in doubt stays top-level throughout: were it nested only at times, its
 * parent would seem not to have called it at the others. */
static void nest_in_contexts(struct nesting *nesting, const uint32_t *order, bool *doubtful)
{
    unsigned top_level = UINT32_MAX;
    for (size_t i = 0; i < nesting->count; i++)
        top_level = LP_MIN(top_level, nesting->places[i].level);
    LP_AUTO(lp_freep) bool *hosted = lp_alloc_array(nesting->count, sizeof(*hosted));
    for (size_t i = 0; i < nesting->count; i++) {
        uint32_t call = order[i];
        const struct lp_log_place *place = &nesting->places[call];
        hosted[call] =
            nesting->parents[call] == LP_NO_CALL && (place->level > top_level || place->by_request);
        if (hosted[call])
            nesting->parents[call] =
                find_host(nesting, place, &doubtful[nesting->calls[call].name]);
        if (place->finished)
            push(nesting, place->context, call);
    }
    for (size_t i = 0; i < nesting->count; i++)
        if (hosted[i] && doubtful[nesting->calls[i].name])
            nesting->parents[i] = LP_NO_CALL;
}

/* A lost exit leaves its call open over whatever follows. What is top-level elsewhere is not taken
 * to lie inside it. */
static void free_from_unfinished(struct nesting *nesting, size_t name_count)
{
    LP_AUTO(lp_freep) bool *is_top = lp_alloc_array(name_count, sizeof(*is_top));
    for (size_t i = 0; i < nesting->count; i++)
        is_top[nesting->calls[i].name] |=
            nesting->parents[i] == LP_NO_CALL && nesting->places[i].finished;
    for (size_t i = 0; i < nesting->count; i++)
        if (nesting->parents[i] != LP_NO_CALL && !nesting->places[nesting->parents[i]].finished &&
            is_top[nesting->calls[i].name])
            nesting->parents[i] = LP_NO_CALL;
}

static void warn(const struct lp_timings_reading *reading, uint64_t crossing, const bool *doubtful)
{
    if (crossing)
        lp_warnings_add(reading->warnings, "crossed_calls",
                        "%s:%" PRIu64 ": calls overlap without nesting, so threads share a key and "
                        "the tree may be wrong; tell them apart with --key",
                        reading->name, crossing);
    for (uint32_t i = 0; i < reading->calls->names.count; i++)
        if (doubtful[i])
            lp_warnings_add(reading->warnings, "unknown_parent",
                            "%s: %s is shown at the top level: its lines lack the key that would "
                            "say which of several open calls made it",
                            reading->name, lp_interner_text(&reading->calls->names, i));
}

void lp_log_nest(struct lp_timings_reading *reading, size_t first, struct lp_log_place *places,
                 size_t thread_count)
{
    size_t count = reading->calls->count - first;
    if (count == 0)
        return;
    LP_AUTO(nesting_done)
    struct nesting nesting = {
        .calls = reading->calls->items + first,
        .places = places,
        .count = count,
        .parents = lp_alloc_array(count, sizeof(uint32_t)),
        .newest = lp_alloc_array(thread_count, sizeof(uint32_t)),
        .older = lp_alloc_array(count, sizeof(uint32_t)),
    };
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(count, sizeof(*order));
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), outermost_first, places);

    LP_AUTO(lp_freep) bool *doubtful = lp_alloc_array(reading->calls->names.count, sizeof(bool));
    memset(nesting.newest, 0xff, thread_count * sizeof(uint32_t));
    uint64_t crossing = nest_in_threads(&nesting, order);
    memset(nesting.newest, 0xff, thread_count * sizeof(uint32_t));
    nest_in_contexts(&nesting, order, doubtful);
    free_from_unfinished(&nesting, reading->calls->names.count);
    for (size_t i = 0; i < count; i++)
        if (nesting.parents[i] != LP_NO_CALL)
            nesting.calls[i].parent = (uint32_t)first + nesting.parents[i];
    warn(reading, crossing, doubtful);
}
