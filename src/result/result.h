/* What a run found: plain data that owns all it points to. A zeroed struct is an empty result.
 * NAN in a double means "not measured", which is null in JSON. */
#pragma once

#include <assert.h>

#include "base/error.h"
#include "base/interner.h"
#include "result/probe_records.h"
#include "result/staging.h"

#define LP_RESULT_VERSION 1

enum lp_status {
    LP_STATUS_COMPLETE,
    LP_STATUS_INCOMPLETE, /* Cut short by a fault, or saved while the run was still going. */
    LP_STATUS_INTERRUPTED,
};
extern const char *const lp_status_names[]; /* Ends with NULL. */

/* Where and how a result was made. Any text may be NULL. */
struct lp_origin {
    char *host;
    char *kernel;
    char *cpu;
    uint32_t cpus;
    char *build;
    char *command; /* Quoted for a shell, secrets removed. */
    uint64_t seed;
    char *start_time; /* RFC 3339, UTC. */
    /* Of the user's code; see result/revision.h. */
    char *commit, *branch;
    char *runner;
    struct lp_node *labels; /* A map of texts, or NULL. */
};

void lp_origin_done(struct lp_origin *origin);
/* A copy of all but the command and the seed. */
struct lp_origin lp_origin_copy_machine(const struct lp_origin *origin);

struct lp_warning {
    char *code; /* For programs: "rate_missed". */
    char *message;
};

struct lp_warnings {
    struct lp_warning *items;
    size_t count;
    /* Private: the texts of the first `seen_count`. */
    struct lp_interner seen;
    size_t seen_count;
};

/* The member "warnings". */
extern const struct lp_json_field lp_warnings_fields[];

struct lp_result {
    const struct lp_result_kind *kind; /* NULL until lp_result_set_kind(). */
    void *body;                        /* The figures, in the kind's own struct. */
    enum lp_status status;
    char *run_id;
    struct lp_origin origin;
    struct lp_warnings warnings;
    char *error; /* What made it incomplete, or NULL. */

    struct lp_staging staging; /* Where a provider made hosts. */
    struct lp_probe_records probes;
};

struct lp_metrics;
struct lp_view;

/* All that `report` and `gate` need of a kind of result. Each lives in its feature's kind.c. */
struct lp_result_kind {
    const char *name;
    size_t body_size;
    /* Frees what the body points to. */
    void (*done)(struct lp_result *result);
    /* Of the body: the fields that the kind adds to those of every result. */
    const struct lp_json_field *fields;
    void (*view)(const struct lp_result *result, struct lp_view *view);
    /* Adds a value for each repeat. `name` is what messages call the result. NULL for a gate's
     * verdict, which cannot be gated again. */
    void (*metrics)(const struct lp_result *result, const char *name, struct lp_metrics *metrics);
    /* Whether any step held its limits. NULL for a kind that has none. */
    bool (*held)(const struct lp_result *result);
    /* Whether any step was judged by them. Set with `held`. */
    bool (*judged)(const struct lp_result *result);
    /* Whether origin.seed is the one that was used. If NULL, any seed but 0 is. */
    bool (*has_seed)(const struct lp_result *result);
};

/* Ends with NULL. cli/tables.c defines it. */
extern const struct lp_result_kind *const lp_result_kinds[];

/* Gives the result an empty body of that kind, in place of any that it had, and returns it. */
void *lp_result_set_kind(struct lp_result *result, const struct lp_result_kind *kind);
void lp_result_done(struct lp_result *result);

static inline void *lp_result_body(const struct lp_result *result,
                                   const struct lp_result_kind *kind)
{
    assert(result->kind == kind);
    return result->body;
}

/* Whether origin.seed means anything: it does not where the figures came from other files. */
bool lp_result_has_seed(const struct lp_result *result);

/* Adds a warning, unless the list has the very same one. */
void lp_warnings_add(struct lp_warnings *warnings, const char *code, const char *format, ...)
    LP_PRINTF(3, 4);
void lp_warnings_done(struct lp_warnings *warnings);
