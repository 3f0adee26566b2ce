#include "run/staged_fleet.h"

#include <string.h>

#include "base/clock.h"

#define WATCH_GAP_NS LP_S

static void make_empty(struct lp_plan_bundle *bundle)
{
    lp_plan_bundle_done(bundle);
    *bundle = (struct lp_plan_bundle){
        .plan = json_object(), .settings = json_array(), .files = json_object()};
}

int lp_staged_fleet_start(struct lp_staged_fleet *staged, struct lp_progress *progress,
                          struct lp_error *err)
{
    make_empty(&staged->fleet->bundle);
    return lp_fleet_run_start(staged->fleet, progress, err);
}

int lp_staged_fleet_reset(struct lp_staged_fleet *staged, struct lp_error *err)
{
    return lp_coordinator_prepare(staged->fleet->coordinator, &staged->fleet->bundle, err);
}

/* Of the agents that `run` needs. Where they are processes here, one that has ended is known at
 * once; any other is lost when it has been silent for the timeout. */
static int check_agents(const struct lp_fleet_run *staged, const struct lp_fleet_run *run,
                        struct lp_error *err)
{
    struct lp_fleet needed = *run->stage.fleet;
    needed.agents = run->stage.needs.agents;
    if (lp_providers[needed.provider]->runs_here)
        lp_coordinator_lose_explained(staged->coordinator);
    LP_AUTO(lp_freep) char *first = NULL;
    const uint32_t lost = lp_coordinator_count_lost(staged->coordinator, needed.agents, &first);
    if (lp_fleet_tolerates(&needed, needed.agents - lost))
        return 0;
    return lp_error_set(err, -EIO, "the staged fleet has lost %u of %u agents%s %s", lost,
                        needed.agents, lost == 1 ? ":" : ", among them", first);
}

int lp_staged_fleet_watch(struct lp_staged_fleet *staged, struct lp_error *err)
{
    if (lp_now_ns() - staged->watched_ns < WATCH_GAP_NS)
        return 0;
    staged->watched_ns = lp_now_ns();
    int rc = lp_stage_check_hosts(&staged->fleet->stage, LP_STAGE_IDLE, err);
    return rc < 0 ? rc : check_agents(staged->fleet, staged->fleet, err);
}

/* Each list is NULL, or ends with NULL. */
static const char *first_missing(const char *const *wanted, const char *const *present)
{
    for (; wanted && *wanted; wanted++) {
        const char *const *found = present;
        while (found && *found && strcmp(*found, *wanted) != 0)
            found++;
        if (!found || !*found)
            return *wanted;
    }
    return NULL;
}

/* Without the keys that each run may set for itself. */
static json_t *fixed_keys(const struct lp_fleet *fleet)
{
    LP_AUTO(lp_node_freep) struct lp_node *keys = lp_fleet_write(fleet);
    lp_node_remove(keys, "agents");
    lp_node_remove(keys, "interval");
    return lp_json_from_node(keys);
}

static int check_needs(const struct lp_fleet_run *run, const struct lp_fleet_run *staged,
                       struct lp_error *err)
{
    const struct lp_needs *needs = &run->stage.needs;
    const struct lp_needs *has = &staged->stage.needs;
    json_auto_t *keys = fixed_keys(run->stage.fleet);
    json_auto_t *staged_keys = fixed_keys(staged->stage.fleet);
    if (!json_equal(keys, staged_keys))
        return lp_error_invalid(err, "with other keys under fleet");
    if (needs->agents > has->agents)
        return lp_error_invalid(err, "with %u agent%s, and this run needs %u", has->agents,
                                has->agents == 1 ? "" : "s", needs->agents);
    if (needs->servers && lp_providers[run->stage.fleet->provider]->stages_servers &&
        (!has->servers || needs->body_bytes != has->body_bytes))
        return lp_error_invalid(err, "without servers of this body_size");
    if (needs->scripts && !has->scripts)
        return lp_error_invalid(err, "without leave to run scripts");
    const char *missing = first_missing(needs->hosts, has->hosts);
    if (missing)
        return lp_error_invalid(err, "without leave to send load to %s", missing);
    if ((missing = first_missing(needs->groups, has->groups)))
        return lp_error_invalid(err, "without the multicast groups %s", missing);
    if ((missing = first_missing(run->storage_paths, staged->storage_paths)))
        return lp_error_invalid(err, "without the storage %s", missing);
    if (first_missing(needs->destroy, has->destroy) || first_missing(has->destroy, needs->destroy))
        return lp_error_invalid(err, "with another --destroy");
    return 0;
}

int lp_staged_run_check(struct lp_fleet_run *run, struct lp_error *err)
{
    const struct lp_fleet_run *staged = run->staged->fleet;
    if (check_needs(run, staged, err) < 0) {
        const struct lp_error lack = *err;
        return lp_error_invalid(err, "--staged: the fleet was staged %s; stage it again",
                                lack.text);
    }
    run->description = lp_strdup("use the fleet that is staged, and leave it standing\n");
    const struct lp_warnings *warnings = staged->stage.warnings;
    for (size_t i = 0; i < warnings->count; i++)
        if (strcmp(warnings->items[i].code, "ignored") != 0) /* Those are of the staged plan. */
            lp_warnings_add(run->stage.warnings, warnings->items[i].code, "%s",
                            warnings->items[i].message);
    return 0;
}

/* Agents that refuse a plan stay for the next. */
static bool is_damage(int rc)
{
    return rc < 0 && rc != -EINTR && rc != LP_PLAN_REFUSED;
}

int lp_staged_run_start(struct lp_fleet_run *run, struct lp_progress *progress,
                        struct lp_error *err)
{
    struct lp_coordinator *coordinator = run->staged->fleet->coordinator;
    lp_coordinator_redirect(coordinator, progress, run->stage.warnings);
    int rc = lp_stage_check_hosts(&run->staged->fleet->stage, LP_STAGE_REUSE, err);
    if (rc == 0)
        rc = check_agents(run->staged->fleet, run, err);
    if (rc == 0)
        rc = lp_coordinator_prepare(coordinator, &run->bundle, err);
    if (rc == 0) /* Preparing waits for every agent that has only just fallen silent. */
        rc = check_agents(run->staged->fleet, run, err);
    run->staged->is_damaged |= is_damage(rc);
    return rc;
}

int lp_staged_run_step(struct lp_fleet_run *run, const struct lp_step_config *config,
                       const struct lp_node *setting, struct lp_step *step, struct lp_error *err)
{
    const uint32_t lost = lp_coordinator_count_lost(run->staged->fleet->coordinator,
                                                    config->plan->fleet.agents, NULL);
    int rc = lp_fleet_run_step(run->staged->fleet, config, setting, step, err);
    /* A report that came late could be taken for that of the next run's step. */
    run->staged->is_damaged |=
        is_damage(rc) || step->agents_reported + lost < step->agents_expected;
    return rc;
}

int lp_staged_run_stop(struct lp_fleet_run *run, struct lp_staging *staging)
{
    const struct lp_fleet_run *staged = run->staged->fleet;
    const struct lp_staging *made = &staged->stage.timer.staging;
    lp_staging_done(staging);
    for (size_t i = 0; i < made->cloud_count; i++) {
        const struct lp_staging_cloud *cloud = &made->clouds[i];
        *LP_APPEND(staging->clouds, staging->cloud_count) = (struct lp_staging_cloud){
            lp_strdup(cloud->side), lp_strdup(cloud->name), lp_strdup(cloud->region)};
    }
    lp_coordinator_redirect(staged->coordinator, &lp_progress_silent, staged->stage.warnings);
    return 0;
}
