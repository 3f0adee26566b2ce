/* A fleet that stays staged for one run after another, whatever its provider. It is one fleet run
 * with one coordinator, which sends the agents each run's plan in turn. Between runs they hold an
 * empty plan, so every run starts as it would on a new fleet. */
#pragma once

#include "run/fleet.h"

struct lp_staged_fleet {
    struct lp_fleet_run *fleet; /* Borrowed: checked, and not yet started. */
    bool is_damaged;            /* It has lost an agent or a host, and is of no more use. */
    uint64_t watched_ns;
};

/* Stages it. The caller tears it down with lp_fleet_run_stop(), however far this got. */
int lp_staged_fleet_start(struct lp_staged_fleet *staged, struct lp_progress *progress,
                          struct lp_error *err);
/* Call it often between runs. Fails once a server or Redis's host is lost, or more agents than
 * `max_lost` allows. */
int lp_staged_fleet_watch(struct lp_staged_fleet *staged, struct lp_error *err);
/* Has the agents remove the last run's files and forget its plan. */
int lp_staged_fleet_reset(struct lp_staged_fleet *staged, struct lp_error *err);

/* These stand in for their namesakes in run/fleet.h, for a run whose `staged` is set. The check
 * gives -EINVAL if the run needs anything that was not staged. */
int lp_staged_run_check(struct lp_fleet_run *run, struct lp_error *err);
int lp_staged_run_start(struct lp_fleet_run *run, struct lp_progress *progress,
                        struct lp_error *err);
int lp_staged_run_step(struct lp_fleet_run *run, const struct lp_step_config *config,
                       const struct lp_node *setting, struct lp_step *step, struct lp_error *err);
int lp_staged_run_stop(struct lp_fleet_run *run, struct lp_staging *staging);

/* `longpole run` with these arguments, on that fleet if it is not NULL. Gives the exit status. */
struct lp_arguments;
int lp_run_command_execute(const struct lp_arguments *arguments, struct lp_staged_fleet *staged);
