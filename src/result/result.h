/* What a run found: plain data that owns all it points to. A zeroed struct is an empty result.
 * NAN in a double means "not measured", which is null in JSON. */
#pragma once

#include "gate/gate.h"
#include "load/load.h"
#include "plan/probes.h"
#include "result/staging.h"
#include "scale/scale.h"
#include "scale/timings.h"
#include "tasks/tasks.h"

#define LP_RESULT_VERSION 1

enum lp_kind {
    LP_KIND_LOAD,
    LP_KIND_SCALE,
    LP_KIND_TASKS,
    LP_KIND_GATE,
};
extern const char *const lp_kind_names[]; /* Ends with NULL. */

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
};

void lp_origin_done(struct lp_origin *origin);
/* A copy of the machine, the build and the start time; not of the command or the seed. */
struct lp_origin lp_origin_copy_machine(const struct lp_origin *origin);

struct lp_warning {
    char *code; /* For programs: "rate_missed". */
    char *message;
};

struct lp_warnings {
    struct lp_warning *items;
    size_t count;
};

struct lp_result {
    enum lp_kind kind;
    enum lp_status status;
    char *run_id;
    struct lp_origin origin;
    struct lp_warnings warnings;
    char *error;               /* What made it incomplete, or NULL. */
    struct lp_staging staging; /* Where a provider made hosts. */
    struct lp_probe_records probes;
    struct lp_timings samples; /* What `grow` measured. */

    /* Only the member of its kind holds anything. */
    struct lp_load load;
    struct lp_scale scale;
    struct lp_tasks tasks;
    struct lp_gate gate;
};

void lp_result_done(struct lp_result *result);
/* Whether origin.seed means anything: it does not where the figures came from other files. */
bool lp_result_has_seed(const struct lp_result *result);

/* Adds a warning, unless the list has the very same one. */
void lp_warnings_add(struct lp_warnings *warnings, const char *code, const char *format, ...)
    LP_PRINTF(3, 4);
void lp_warnings_done(struct lp_warnings *warnings);
