#include "run/fleet.h"

#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "fleet/redis.h"
#include "run/staged_fleet.h"
#include "workloads/http/keys.h"
#include "workloads/http/requests/scenario.h"
#include "workloads/multicast/keys.h"

static bool runs_here(const struct lp_fleet *fleet)
{
    return lp_providers[fleet->provider]->runs_here;
}

bool lp_fleet_run_is_local(const struct lp_fleet *fleet)
{
    return runs_here(fleet) && !lp_providers[fleet->provider]->stages_servers;
}

static void add_to_set(struct lp_node **set, const char *text)
{
    if (!*set)
        *set = lp_node_new(LP_NODE_MAP, "fleet");
    lp_node_put(*set, text, lp_node_new(LP_NODE_NULL, "fleet"));
}

/* A new array that borrows from the set, and ends with NULL. */
static const char **list_set(const struct lp_node *set)
{
    const char **list = lp_alloc_array((set ? set->count : 0) + 1, sizeof *list);
    for (size_t i = 0; set && i < set->count; i++)
        list[i] = set->items[i]->key;
    return list;
}

/* The agents that this process starts are allowed exactly where its user sends them. */
static int allow_host(struct lp_fleet_run *run, const struct lp_fleet *fleet, const char *name,
                      struct lp_error *err)
{
    add_to_set(&run->hosts, name);
    if (!runs_here(fleet)) /* The name may mean something else there, or only there. */
        return 0;
    size_t count = 0;
    LP_AUTO(lp_freep) struct lp_address *all = lp_address_resolve_all(name, &count);
    LP_AUTO(lp_ranges_done) struct lp_ranges ranges = {0};
    for (size_t i = 0; i < count; i++) {
        LP_AUTO(lp_freep) char *host = lp_address_format_host(&all[i]);
        if (lp_ranges_add(&ranges, host, err) == 0)
            add_to_set(&run->addresses, host);
    }
    return lp_address_resolve_within(&ranges, name, 0, AF_UNSPEC, false, &(struct lp_address){0},
                                     err);
}

static int allow_urls(struct lp_fleet_run *run, const struct lp_fleet *fleet,
                      const struct lp_http_urls *urls, struct lp_error *err)
{
    for (const struct lp_http_url *url = urls->items; url != urls->items + urls->count; url++)
        if (allow_host(run, fleet, url->parts.host, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: url", url->node->location);
    return 0;
}

/* Whether it names addresses, which then stand in for the URLs'. The agents refuse a bad one. */
static bool allow_connect_to(struct lp_fleet_run *run, const struct lp_fleet *fleet,
                             const struct lp_node *node)
{
    if (!node || (node->text && strcmp(node->text, "all") == 0))
        return false;
    LP_AUTO(lp_freep) char *host = NULL;
    struct lp_error unused;
    if (node->text && lp_url_split_authority(node->text, &host, &(int32_t){0}, &unused) == 0)
        allow_host(run, fleet, host, &unused);
    for (size_t i = 0; i < node->count; i++)
        allow_connect_to(run, fleet, node->items[i]);
    return true;
}

static int add_needs_of(struct lp_fleet_run *run, const struct lp_plan *plan,
                        const struct lp_job *job, struct lp_error *err)
{
    struct lp_needs *needs = &run->stage.needs;
    if (job->uses_storage) {
        needs->storage = true;
        add_to_set(&run->storage, lp_plan_storage(plan, job));
    }
    for (uint32_t next = 0;
         job->type == LP_JOB_MULTICAST && next < lp_multicast_keys(job)->groups;) {
        LP_AUTO(lp_freep) char *range = lp_multicast_next_range(lp_multicast_keys(job), &next);
        add_to_set(&run->groups, range);
    }
    if (job->type == LP_JOB_MULTICAST)
        return lp_multicast_check_step(job, plan->fleet.agents, err);
    if (!lp_job_is(job, LP_HTTP_TYPES))
        return 0;
    needs->scripts |= lp_job_given(job, "script") != NULL;
    if (allow_connect_to(run, &plan->fleet, lp_job_given(job, "connect_to")))
        return 0;
    LP_AUTO(lp_http_urls_done) struct lp_http_urls urls = lp_http_urls(job);
    if (urls.count > 0)
        return allow_urls(run, &plan->fleet, &urls, err);
    bool is_staged = lp_providers[plan->fleet.provider]->stages_servers;
    if (is_staged && needs->servers && needs->body_bytes != lp_http_keys(job)->body_bytes)
        return lp_node_invalid(lp_job_location(job, "body_size"), err,
                               "body_size: this fleet's servers are staged once, so it is the same "
                               "for every job and step");
    needs->servers = true;
    needs->body_bytes = lp_http_keys(job)->body_bytes;
    return 0;
}

int lp_fleet_run_preflight(struct lp_fleet_run *run, const struct lp_plan *plan,
                           struct lp_error *err)
{
    bool is_first = run->stage.needs.agents == 0;
    run->stage.needs.agents = LP_MAX(run->stage.needs.agents, plan->fleet.agents);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < plan->job_count; i++)
        rc = add_needs_of(run, plan, &plan->jobs[i], err);
    /* Agents would find a bad template or data file only after staging, and without its place. */
    for (size_t i = 0;
         rc == 0 && is_first && !lp_fleet_run_is_local(&plan->fleet) && i < plan->job_count; i++) {
        const struct lp_job *job = &plan->jobs[i];
        if (lp_job_is(job, LP_HTTP_TYPES) && !lp_job_given(job, "script") &&
            !lp_job_given(job, "replay"))
            rc = lp_http_scenario_check(job, err);
    }
    return rc;
}

static void list_needs(struct lp_fleet_run *run, const struct lp_permissions *permissions)
{
    struct lp_needs *needs = &run->stage.needs;
    needs->allow = run->allow = list_set(run->addresses);
    needs->hosts = run->host_names = list_set(run->hosts);
    needs->groups = run->group_ranges = list_set(run->groups);
    run->storage_paths = list_set(run->storage);
    for (const char **path = run->storage_paths; *path; path++) {
        if (strcmp(*path, ".") == 0) { /* A job that names no storage gets an agent's first. */
            *path = run->storage_paths[0];
            run->storage_paths[0] = ".";
        }
    }
    needs->storage_path = run->storage_paths[0];
    needs->more_storage = needs->storage_path ? run->storage_paths + 1 : NULL;
    needs->destroy = run->destroy = lp_alloc_array(permissions->count + 1, sizeof *run->destroy);
    for (size_t i = 0; i < permissions->count; i++)
        run->destroy[i] = permissions->paths[i];
}

int lp_fleet_run_check(struct lp_fleet_run *run, const struct lp_fleet *fleet, const char *run_id,
                       const struct lp_permissions *permissions, struct lp_warnings *warnings,
                       struct lp_error *err)
{
    if (permissions->count > 0 && !runs_here(fleet))
        return lp_error_invalid(err,
                                "--destroy: an agent takes that only from its own command line");
    run->stage.fleet = fleet;
    run->stage.run_id = run_id;
    run->stage.warnings = warnings;
    list_needs(run, permissions);
    if (run->staged)
        return lp_staged_run_check(run, err);
    size_t size = 0;
    FILE *out = lp_memory_stream(&run->description, &size);
    int rc = lp_stage_check(&run->stage, out, err);
    fclose(out);
    LP_AUTO(lp_redis_freep) struct lp_redis *redis = NULL;
    if (rc == 0 && run->stage.redis_url && lp_redis_new(run->stage.redis_url, &redis, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: redis",
                             lp_fleet_location(fleet, "redis")->location);
    return rc;
}

static char *explain(void *stage, const char *agent)
{
    return lp_stage_explain(stage, agent);
}

static int check_joining(void *stage, struct lp_error *err)
{
    return lp_stage_check_hosts(stage, LP_STAGE_JOINING, err);
}

/* Puts in front of a failure whatever loss of a host may have caused it. */
static int blame_hosts(struct lp_fleet_run *run, int rc, struct lp_error *err)
{
    struct lp_error loss;
    if (rc == 0 || rc == -EINTR || lp_stage_check_hosts(&run->stage, LP_STAGE_FAULT, &loss) == 0 ||
        strcmp(loss.text, err->text) == 0)
        return rc;
    const struct lp_error first = *err;
    return lp_error_set(err, -EIO, "%s; and %s", loss.text, first.text);
}

static int open_coordinator(struct lp_fleet_run *run, struct lp_error *err)
{
    struct lp_stage *stage = &run->stage;
    const struct lp_coordinator_config config = {
        .redis_url = stage->redis_url,
        .fleet = stage->fleet_name,
        .run_id = stage->run_id,
        .agents = stage->needs.agents,
        .timeout_ns = stage->fleet->timeout_ns,
        .progress = stage->progress,
        .warnings = stage->warnings,
        .explain = explain,
        .check_joining = check_joining,
        .context = stage,
    };
    int rc = lp_coordinator_open(&config, stage->redis_timeout_ns, &run->coordinator, err);
    if (rc == 0 && stage->blob_path)
        rc = lp_coordinator_upload(run->coordinator, stage->blob_path, err);
    return rc == -EINVAL ? -EIO : rc;
}

int lp_fleet_run_start(struct lp_fleet_run *run, struct lp_progress *progress, struct lp_error *err)
{
    if (run->staged)
        return lp_staged_run_start(run, progress, err);
    struct lp_stage *stage = &run->stage;
    stage->progress = progress;
    int rc = lp_stage_redis(stage, err);
    if (rc == 0)
        rc = open_coordinator(run, err);
    if (rc == 0)
        rc = lp_stage_hosts(stage, err);
    for (size_t i = 0; rc == 0 && i < stage->host_count; i++)
        lp_coordinator_expect(run->coordinator, stage->hosts[i].agent, stage->hosts[i].host);
    if (rc == 0)
        rc = lp_coordinator_await_agents(run->coordinator, stage->join_timeout_ns, err);
    if (rc == 0)
        rc = lp_coordinator_prepare(run->coordinator, &run->bundle, err);
    return blame_hosts(run, rc, err);
}

int lp_fleet_run_step(struct lp_fleet_run *run, const struct lp_step_config *config,
                      const struct lp_node *setting, struct lp_step *step, struct lp_error *err)
{
    if (run->staged)
        return lp_staged_run_step(run, config, setting, step, err);
    int rc = lp_coordinator_run_step(run->coordinator, config, setting, step, err);
    if (rc < 0 || lp_interrupt_signal())
        return blame_hosts(run, rc, err);
    bool has_errors = false;
    for (size_t i = 0; i < step->row_count; i++)
        has_errors |= step->rows[i].ok < step->rows[i].due;
    return lp_stage_check_hosts(&run->stage, has_errors ? LP_STAGE_ERRORS : LP_STAGE_STEP, err);
}

int lp_fleet_run_stop(struct lp_fleet_run *run, struct lp_staging *staging, struct lp_error *err)
{
    if (run->staged)
        return lp_staged_run_stop(run, staging);
    lp_coordinator_close(LP_TAKE(run->coordinator));
    int rc = lp_stage_down(&run->stage, err);
    lp_staging_done(staging);
    *staging = lp_staging_timer_take(&run->stage.timer);
    return rc;
}

void lp_fleet_run_done(struct lp_fleet_run *run)
{
    lp_stage_done(&run->stage);
    lp_plan_bundle_done(&run->bundle);
    lp_node_free(run->addresses);
    lp_node_free(run->storage);
    lp_node_free(run->hosts);
    lp_node_free(run->groups);
    free(run->group_ranges);
    free(run->host_names);
    free(run->allow);
    free(run->storage_paths);
    free(run->destroy);
    free(run->description);
    *run = (struct lp_fleet_run){0};
}
