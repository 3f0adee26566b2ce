/* A run's fleet: what its steps need of the provider, staged once, with a coordinator over it. A
 * zeroed struct is no fleet. */
#pragma once

#include "fleet/coordinator/coordinator.h"
#include "providers/provider.h"

struct lp_fleet_run {
    struct lp_stage stage;
    struct lp_plan_bundle bundle;
    struct lp_node *addresses; /* The set of those that jobs' URLs lead to, as a map's keys. */
    struct lp_node *storage;   /* Likewise, the places that disk jobs work in. */
    struct lp_node *hosts;     /* And the hosts that they name. */
    struct lp_node *groups;    /* And the ranges of multicast groups. */
    const char **allow, **group_ranges, **host_names, **storage_paths, **destroy;
    char *description; /* Lines, each to follow "It would". */
    struct lp_coordinator *coordinator;
    struct lp_staged_fleet *staged; /* Set before the check, to use that in place of staging. */
};

/* Whether the agents see this machine's storage and network just as this process does. */
bool lp_fleet_run_is_local(const struct lp_fleet *fleet);

/* For the plan of each setting in turn. */
int lp_fleet_run_preflight(struct lp_fleet_run *run, const struct lp_plan *plan,
                           struct lp_error *err);
/* Then asks the provider, which changes nothing. Borrows all the arguments. */
int lp_fleet_run_check(struct lp_fleet_run *run, const struct lp_fleet *fleet, const char *run_id,
                       const struct lp_permissions *permissions, struct lp_warnings *warnings,
                       struct lp_error *err);

/* Stages, waits for the agents and sends them the plans. Gives -EINVAL only if the provider finds
 * the plan at fault. */
int lp_fleet_run_start(struct lp_fleet_run *run, struct lp_progress *progress,
                       struct lp_error *err);
/* As lp_coordinator_run_step(). It is an error too if a server or Redis's host was lost. */
int lp_fleet_run_step(struct lp_fleet_run *run, const struct lp_step_config *config,
                      const struct lp_node *setting, struct lp_step *step, struct lp_error *err);
/* However far the start got. An error means that something remains. */
int lp_fleet_run_stop(struct lp_fleet_run *run, struct lp_staging *staging, struct lp_error *err);
void lp_fleet_run_done(struct lp_fleet_run *run);
