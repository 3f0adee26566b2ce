#include "fleet/agent/admission.h"

#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/cpus.h"
#include "fleet/plan_bundle.h"
#include "plan/path.h"
#include "plan/secrets.h"
#include "plan/steps.h"

#define PLACE "the plan"

void lp_admission_done(struct lp_admission *admission)
{
    lp_resources_done(&admission->resources);
    lp_ranges_done(&admission->allowed);
    json_decref(admission->bundle);
    json_decref(admission->settings);
    for (size_t i = 0; i < admission->restrictions.file_count; i++) {
        free(admission->restrictions.files[i].path);
        free(admission->restrictions.files[i].data);
    }
    free(admission->restrictions.files);
    *admission = (struct lp_admission){0};
}

static int unpack_files(struct lp_agent_restrictions *restrictions, json_t *files,
                        struct lp_error *err)
{
    const char *path = NULL;
    json_t *text = NULL;
    json_object_foreach (files, path, text) {
        uint8_t *data = NULL;
        size_t size = 0;
        if (!json_is_string(text) ||
            lp_base64_decode(json_string_value(text), &data, &size, err) < 0)
            return lp_error_invalid(err, "a file that came with the plan is damaged");
        *LP_APPEND(restrictions->files, restrictions->file_count) =
            (struct lp_attachment){lp_strdup(path), (char *)data, size};
        if (strncmp(path, LP_ENV_ATTACHMENT, strlen(LP_ENV_ATTACHMENT)) == 0) {
            LP_AUTO(lp_freep) char *value = lp_strndup((const char *)data, size);
            lp_secrets_remember(value);
        }
    }
    return 0;
}

/* The agent's own spelling of the path; NULL if it is none of its storage. */
static const char *own_storage(const struct lp_agent *agent, const char *path)
{
    LP_AUTO(lp_freep) char *asked = realpath(path, NULL);
    for (size_t i = 0; asked && i < agent->storage_count; i++) {
        LP_AUTO(lp_freep) char *own = realpath(agent->storage[i], NULL);
        if (own && strcmp(asked, own) == 0)
            return agent->storage[i];
    }
    return NULL;
}

/* The agent chooses only where the plan names no storage: anywhere else, the figures would be
 * those of another disk than the result says. */
static int resolve_storage(const struct lp_agent *agent, const struct lp_plan *plan, size_t index,
                           struct lp_node *entry, struct lp_error *err)
{
    const struct lp_job *job = &plan->jobs[index];
    if (agent->storage_count == 0)
        return lp_error_invalid(err, "job \"%s\" needs a disk, and the agent has no --storage",
                                job->name);
    const char *asked = job->storage ? job->storage : plan->storage;
    const char *own = asked ? own_storage(agent, asked) : agent->storage[0];
    if (!own)
        return lp_error_invalid(err,
                                "job \"%s\": storage: %s is not one of the agent's --storage; "
                                "without that key, it uses %s",
                                job->name, asked, agent->storage[0]);
    lp_node_put(entry, "storage", lp_node_string(own, PLACE));
    return 0;
}

static int adapt_to_agent(const struct lp_agent *agent, struct lp_node *document,
                          struct lp_error *err)
{
    if (lp_node_get(document, "probes") || lp_node_get(document, "fleet"))
        return lp_error_invalid(err, "probes and fleet are not for an agent");
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    int rc = lp_plan_read(document, lp_cpus_usable(), &plan, err);
    for (size_t i = 0; rc == 0 && i < plan.job_count; i++) {
        const struct lp_job *job = &plan.jobs[i];
        struct lp_node *entry = lp_node_get(document, "jobs")->items[i];
        if (job->uses_storage)
            rc = resolve_storage(agent, &plan, i, entry, err);
        if (agent->target && lp_workload_of(job)->use_target)
            lp_workload_of(job)->use_target(job, entry, agent->target);
    }
    lp_node_remove(document, "storage");
    return rc;
}

static int read_plan(const struct lp_admission *admission, json_t *setting, struct lp_plan *out,
                     struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    int rc =
        lp_plan_bundle_apply(json_object_get(admission->bundle, "plan"), setting, &document, err);
    if (rc < 0)
        return rc;
    lp_secrets_remember_all(document);
    rc = adapt_to_agent(admission->agent, document, err);
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    if (rc == 0)
        rc = lp_plan_read(document, lp_cpus_usable(), &plan, err);
    for (size_t i = 0; rc == 0 && i < plan.job_count; i++)
        if (lp_workload_of(&plan.jobs[i])->admit)
            rc = lp_workload_of(&plan.jobs[i])->admit(&plan.jobs[i], err);
    if (rc == 0)
        *out = LP_MOVE(plan);
    return rc;
}

/* Starts from nothing, because a preflight assumes that no file has been made yet. */
static int prepare_for(struct lp_admission *admission, json_t *settings, struct lp_error *err)
{
    struct lp_resources *resources = &admission->resources;
    lp_resources_done(resources);
    lp_resources_init(resources);
    resources->permissions.restrictions = &admission->restrictions;
    resources->permissions.agent_index = admission->index;
    resources->permissions.agent_limit = admission->agents;
    for (size_t i = 0; i < admission->agent->destroy_count; i++)
        *LP_APPEND(resources->permissions.paths, resources->permissions.count) =
            admission->agent->destroy[i];
    json_decref(LP_TAKE(admission->settings));

    for (size_t i = 0; i < json_array_size(settings); i++) {
        LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
        int rc = read_plan(admission, json_array_get(settings, i), &plan, err);
        if (rc == 0)
            rc = lp_resources_preflight(resources, &plan, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "refused");
    }
    int rc = lp_resources_prepare(resources, &lp_progress_silent, err);
    if (rc == 0)
        admission->settings = json_incref(settings);
    return rc;
}

static void list_allowed(const struct lp_agent *agent, struct lp_ranges *ranges)
{
    for (size_t i = 0; i < agent->allowed.count; i++)
        *LP_APPEND(ranges->items, ranges->count) = agent->allowed.items[i];
    for (size_t i = 0; i < agent->allowed_host_count; i++) {
        size_t count = 0;
        LP_AUTO(lp_freep)
        struct lp_address *all = lp_address_resolve_all(agent->allowed_hosts[i], &count);
        for (size_t j = 0; j < count; j++) {
            LP_AUTO(lp_freep) char *address = lp_address_format_host(&all[j]);
            lp_ranges_add(ranges, address, &(struct lp_error){0});
        }
    }
}

int lp_admission_admit_plan(struct lp_admission *admission, json_t *bundle, struct lp_error *err)
{
    admission->bundle = json_incref(bundle);
    list_allowed(admission->agent, &admission->allowed);
    admission->restrictions.allowed = &admission->allowed;
    admission->restrictions.allows_scripts = admission->agent->allows_scripts;
    admission->restrictions.multicast_interface = admission->agent->multicast_interface;
    int rc = unpack_files(&admission->restrictions, json_object_get(bundle, "files"), err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "refused");
    return prepare_for(admission, json_object_get(bundle, "settings"), err);
}

/* Whether it is one number, between those of the only two settings that are prepared for. */
static bool is_within_bounds(const struct lp_admission *admission, json_t *setting,
                             const struct lp_plan *plan)
{
    const char *path = json_object_iter_key(json_object_iter(setting));
    const struct lp_key *key = NULL;
    struct lp_error unused;
    if (json_array_size(admission->settings) != 2 || json_object_size(setting) != 1 ||
        lp_plan_path_key(plan->document, path, &key, &unused) < 0 || !lp_key_takes_numbers(key))
        return false;
    json_t *const settings[] = {json_array_get(admission->settings, 0), setting,
                                json_array_get(admission->settings, 1)};
    double numbers[LP_COUNT(settings)];
    for (size_t i = 0; i < LP_COUNT(settings); i++) {
        const char *text = json_string_value(json_object_get(settings[i], path));
        if (!text || json_object_size(settings[i]) != 1 ||
            lp_units_parse(text, key->unit, &numbers[i], &unused) < 0)
            return false;
    }
    return numbers[0] <= numbers[1] && numbers[1] <= numbers[2];
}

int lp_admission_admit_step(struct lp_admission *admission, json_t *setting, struct lp_plan *out,
                            struct lp_error *err)
{
    int rc = read_plan(admission, setting, out, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "refused");
    for (size_t i = 0; i < json_array_size(admission->settings); i++)
        if (json_equal(setting, json_array_get(admission->settings, i)))
            return 0;
    if (is_within_bounds(admission, setting, out))
        return 0;
    json_auto_t *settings = json_array();
    json_array_append(settings, setting);
    return prepare_for(admission, settings, err);
}
