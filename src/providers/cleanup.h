/* Finds the runs that died and left something, and has each one's provider remove it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct lp_cleanup_request {
    const char *run_id; /* NULL is every dead run. */
    bool dry_run;
    const char *cloud; /* For a cloud's credentials; may be NULL. */
};

struct lp_cleanup_thing {
    char *kind, *name;
};

struct lp_cleanup_run {
    char *run_id;
    char *provider; /* NULL where it had none, or that is not known. */
    bool has_journal;
    bool alive; /* And so left alone. */
    struct lp_cleanup_thing *things;
    size_t thing_count;
    char *error; /* Why something may remain, or NULL. */
};

struct lp_cleanup_report {
    struct lp_cleanup_run *runs;
    size_t count;
};

/* One run's failure is in the report, and does not stop the others. A run that has no journal is
 * looked for by its id, in the cloud that the request or the environment names. */
int lp_cleanup_perform(const struct lp_cleanup_request *request, struct lp_cleanup_report *report,
                       struct lp_error *err);
void lp_cleanup_report_done(struct lp_cleanup_report *report);
