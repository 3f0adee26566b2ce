/* Runs tasks that depend on each other, several at a time. A task has a thread to itself, so it
 * makes its calls and its waits one after another, and a wait is timed from the very answer that
 * began it. Of the tasks that could start, the one added first does. */
#pragma once

#include "base/progress.h"
#include "providers/tracker.h"

#define LP_NO_STAGING_TASK SIZE_MAX

typedef int lp_staging_task_run(struct lp_work *work, void *data, struct lp_error *err);

struct lp_staging_graph {
    struct lp_tracker *tracker;
    uint32_t concurrency;
    /* After a failure: go on with all that does not depend on it. Else the rest is cancelled. */
    bool keep_going;
    struct lp_progress *progress; /* May be NULL. */

    struct lp_staging_task **tasks;
    size_t count;
    size_t run_count; /* Those before this have been run. */
};

/* Gives the task's number. Takes `subject`, which its records and errors are named by. */
size_t lp_staging_graph_add(struct lp_staging_graph *graph, lp_staging_task_run *run, void *data,
                            char *subject);
/* `before` is an earlier task, or LP_NO_STAGING_TASK for nothing. */
void lp_staging_graph_after(struct lp_staging_graph *graph, size_t task, size_t before);
/* For a task that only polls: several of these count as one against the concurrency. */
void lp_staging_graph_mark_polling(struct lp_staging_graph *graph, size_t task);

/* Runs the tasks added since the last time, and gives the first failure. They are recorded as
 * following all of the earlier ones. `title` heads the progress bar; it may be
 * NULL for none. */
int lp_staging_graph_run(struct lp_staging_graph *graph, const char *title, struct lp_error *err);
bool lp_staging_graph_succeeded(const struct lp_staging_graph *graph, size_t task);
/* Work that follows all that has run, for the caller's own thread. */
struct lp_work lp_staging_graph_follow(const struct lp_staging_graph *graph, const char *subject);
void lp_staging_graph_done(struct lp_staging_graph *graph);
