/* Lets a command that measures be watched: --listen serves the live page, the metrics and the API,
 * and --metrics and --jsonl write the same to files. Without those flags the monitor is NULL, which
 * every function here accepts. All calls come on the command's own thread. A viewer can keep that
 * thread waiting only while a reply is put together in memory, and never holds up a shard. */
#pragma once

#include "base/progress.h"
#include "command/arguments.h"
#include "engine/interval_stream.h"

extern const struct lp_flag lp_monitor_flags[];

struct lp_coordinator;
struct lp_monitor;

/* Finds what is wrong with the flags, and changes nothing. */
int lp_monitor_check(const struct lp_arguments *arguments, struct lp_error *err);
/* Checks, binds the address, prints where to watch and empties the files. `result`, which tells the
 * run's id, and `name` may be NULL. Call it before any thread starts. */
int lp_monitor_open(const struct lp_arguments *arguments, const struct lp_result *result,
                    const char *name, struct lp_monitor **out, struct lp_error *err);
/* Starts its threads, unless it has. That is apart from the opening because a process with threads
 * cannot enter a user namespace. */
void lp_monitor_start(struct lp_monitor *monitor);
/* Gives what to send progress to, so that both the monitor and `display` get it. */
struct lp_progress *lp_monitor_progress(struct lp_monitor *monitor, struct lp_progress *display);

/* In a comparison: 'A' or 'B', for the jobs and timings that follow. */
void lp_monitor_set_arm(struct lp_monitor *monitor, char arm);
/* Before the step's first progress event. Gives `next` with the monitor in front. */
struct lp_interval_subscriber *lp_monitor_begin_step(struct lp_monitor *monitor,
                                                     const struct lp_plan *plan,
                                                     uint64_t interval_ns,
                                                     const struct lp_coordinator *coordinator,
                                                     struct lp_interval_subscriber *next);
/* These two, and the arguments above, are as in run_state.h. */
void lp_monitor_end_step(struct lp_monitor *monitor, const struct lp_step *step);
void lp_monitor_add_timing(struct lp_monitor *monitor, const char *name, uint64_t duration_ns,
                           bool is_ok);
/* So is this, which alone may be called on any thread. */
void lp_monitor_add_attempt(struct lp_monitor *monitor, const char *name, const char *breach);

/* Completes the files, hands the report to open pages, lingers if that was asked for, and frees the
 * monitor. The result may be empty, and is ignored after LP_EXIT_USAGE. Gives the exit status,
 * which becomes LP_EXIT_INCOMPLETE if a file could not be written. */
int lp_monitor_close(struct lp_monitor *monitor, const struct lp_result *result, int exit_status);
