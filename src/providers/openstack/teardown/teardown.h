/* Removes all that a run has in its clouds. The end of a run and `longpole cleanup` both come here,
 * and work from what the clouds list, not from what the run believes it made: so whatever a lost
 * answer or a kill left behind goes too. It ends when a sweep finds nothing. */
#pragma once

#include "base/progress.h"
#include "providers/openstack/resource_tracker.h"

/* Where there is no plan to say. */
#define LP_OS_TEARDOWN_CONCURRENCY 8

struct lp_os_teardown {
    uint32_t concurrency;
    struct lp_progress *progress; /* May be NULL. */
    bool dry_run;
    /* Told of each thing that was removed, or would be. May be NULL. */
    void (*removed)(void *context, const char *kind, const char *name);
    void *context;
};

/* Ctrl-C does not stop it. An error means that something may remain, and says what. */
int lp_os_tear_down(struct lp_os_tracker *ledger, const struct lp_os_teardown *how,
                    struct lp_error *err);
