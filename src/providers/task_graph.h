/* Runs tasks that depend on each other, several at a time. A task has a thread to itself, so it
 * makes its calls and its waits one after another, and a wait is timed from the very answer that
 * began it. Of the tasks that could start, the one added first does. */
#pragma once

#include "base/progress.h"
#include "providers/openstack/resource_tracker.h"

#define LP_OS_NO_TASK SIZE_MAX

typedef int lp_os_task_run(struct lp_os_work *work, void *data, struct lp_error *err);

struct lp_os_graph {
    struct lp_os_tracker *ledger;
    uint32_t concurrency;
    /* After a failure: go on with all that does not depend on it. Else the rest is abandoned. */
    bool keep_going;
    struct lp_progress *progress; /* May be NULL. */

    struct lp_os_task **tasks;
    size_t count;
    size_t run_count; /* Those before this have had their turn. */
};

/* Gives the task's number. Takes `subject`, which its records and errors are named by. */
size_t lp_os_graph_add(struct lp_os_graph *graph, lp_os_task_run *run, void *data, char *subject);
/* `before` is an earlier task, or LP_OS_NO_TASK for nothing. */
void lp_os_graph_after(struct lp_os_graph *graph, size_t task, size_t before);
/* For a task that only looks now and then. */
void lp_os_graph_lighten(struct lp_os_graph *graph, size_t task);

/* Runs the tasks added since the last time, and gives the first failure. They are recorded as
 * following all of the earlier ones, as indeed they do. `title` heads the progress bar; it may be
 * NULL for none. */
int lp_os_graph_run(struct lp_os_graph *graph, const char *title, struct lp_error *err);
bool lp_os_graph_succeeded(const struct lp_os_graph *graph, size_t task);
/* Work that follows all that has run, for the caller's own thread. */
struct lp_os_work lp_os_graph_follow(const struct lp_os_graph *graph, const char *subject);
void lp_os_graph_done(struct lp_os_graph *graph);
