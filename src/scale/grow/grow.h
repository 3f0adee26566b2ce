/* Runs a grow plan: adds the items one by one, removes them in reverse, and analyses the times.
 * After a failure or Ctrl-C it adds no more, and removes what there is.
 *
 * A signal can hit a command just as it starts. A `remove` or `teardown` command that dies of
 * one without printing anything is restarted, up to four times.
 *
 * After kill -9, `cleanup` takes a command that was running to have succeeded, but a value that
 * it would have saved is lost. A command that fails is kept for the next `cleanup`, except for
 * the last item, which may be only half there.
 *
 * If none of a half-made item's commands succeeded, nothing of `remove` runs for it. `teardown`
 * after a failed `setup` follows the rules of a half-made item. */
#pragma once

#include "base/progress.h"
#include "scale/analysis/analyse.h"
#include "scale/grow/plan.h"
#include "web/monitor.h"

struct lp_grow {
    /* The caller's. */
    const struct lp_grow_plan *plan;
    struct lp_scale_options options;
    struct lp_progress *progress;
    struct lp_monitor *monitor; /* May be NULL. It is started once the run is isolated. */
    const char
        *save_path; /* The result is saved here now and then; the last save is the caller's. */

    struct lp_result result; /* The caller records its origin. */
    /* What a command wrote as it failed, or NULL. It may hold secrets, so is not in the result. */
    char *error_output;
};

/* Fails only before any command has run: with -EINVAL for bad input, or with the cloud's error. Any
 * other trouble is told by the result's status. */
int lp_grow_run(struct lp_grow *grow, struct lp_error *err);
void lp_grow_done(struct lp_grow *grow);
