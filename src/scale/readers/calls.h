/* Single calls, nested, as logs and traces record them, and their way into samples.
 *
 * Each run of a top-level call gives one sample to every operation under it: the sum of that
 * operation's calls, or none at all. Slopes then add up through the tree, and a constant-time
 * call that is made n times shows as linear. A zeroed struct holds no calls.
 *
 * A call without a scale inherits that of its nearest ancestor, or else that of its children if
 * they agree. A call whose scale differs from its parent's becomes top-level. A call's own time
 * is the part that none of its children covers. Where the zeros would number more than 200,000,
 * as when names hold ids, an operation that is called in under 1 run in 32 is fitted only on its
 * own runs, with the warning `rare_operations`. */
#pragma once

#include "base/slice.h"
#include "scale/readers/reading.h"

#define LP_NO_CALL UINT32_MAX

struct lp_call {
    uint32_t name;
    /* Its service or scenario, shown where several share the name; or LP_NO_NAME. */
    uint32_t owner;
    uint32_t parent; /* Or LP_NO_CALL. Cycles are allowed for. */
    uint32_t file;
    uint64_t line;
    int64_t start_ns; /* Puts the top-level calls in order. */
    double seconds;
    double cpu_s; /* Or NAN. */
    double scale; /* NAN to inherit it. One that differs from its parent's is top-level itself. */
    bool placed;  /* start_ns is by the clock of its parent, so overlaps can be told. */
    /* A span has these: the share of it that its parent waited for, and its time less what it
     * waited for itself. */
    bool has_path;
    double waited, own_s;
    bool asynchronous; /* It is top-level only because its parent did not wait for it. */
    /* Why it is left out, with all that it called; a static string, or NULL. */
    const char *fault;
};

struct lp_calls {
    struct lp_call *items;
    size_t count;
    struct lp_interner names;
};

/* The fault of a call that did not do its work, and so leaves a running count as it was. */
extern const char lp_call_failed[];

void lp_calls_done(struct lp_calls *calls);

/* Adds a top-level call of the reading's file, with no time yet. Adding moves earlier ones.
 */
struct lp_call *lp_calls_add(struct lp_timings_reading *reading, struct lp_slice name,
                             uint64_t line);
static inline uint32_t lp_calls_last(const struct lp_calls *calls)
{
    return (uint32_t)calls->count - 1;
}
/* The time between two timestamps, without overflow. */
static inline double lp_call_seconds(int64_t start_ns, int64_t end_ns)
{
    return (double)((__int128)end_ns - start_ns) / 1e9;
}

/* Adds the samples to the readings' timings, and counts every call in the reading of its file, as
 * used or as left out. The calls stay as they are, but for their names. */
int lp_calls_to_samples(struct lp_timings_reading *readings, struct lp_error *err);

/* Names of operations, made from what a trace says of a call. Ids and values are taken out: they
 * would split one operation into many, and may be secret. */

/* Whether the word is a number, a UUID or a long run of hex digits. */
bool lp_call_name_is_id(struct lp_slice word);
/* A new string without a URL's query or password, and with "{id}" for each id in a path and each
 * UUID elsewhere. */
char *lp_call_name_without_ids(struct lp_slice text);
/* A new string with only the statement's verb and first table: "SELECT ports". */
char *lp_call_name_of_sql(struct lp_slice statement);
