#include "fleet/agent/admission.h"

#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/cpus.h"

#define PLACE "the plan"

void lp_admission_done(struct lp_admission *admission)
{
    lp_resources_done(&admission->resources);
    for (size_t i = 0; i < admission->count; i++)
        lp_node_free(admission->documents[i]);
    free(admission->documents);
    for (size_t i = 0; i < admission->restrictions.file_count; i++) {
        free(admission->restrictions.files[i].path);
        free(admission->restrictions.files[i].data);
    }
    free(admission->restrictions.files);
    *admission = (struct lp_admission){0};
}

static int unpack_files(struct lp_agent_restrictions *restrictions, struct lp_cursor files,
                        struct lp_error *err)
{
    const char *path = NULL;
    json_t *text = NULL;
    json_object_foreach (files.value, path, text) {
        uint8_t *data = NULL;
        size_t size = 0;
        if (!json_is_string(text) ||
            lp_base64_decode(json_string_value(text), &data, &size, err) < 0)
            return lp_error_invalid(err, "a file that came with the plan is damaged");
        *LP_APPEND(restrictions->files, restrictions->file_count) =
            (struct lp_attachment){lp_strdup(path), (char *)data, size};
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

/* The plan's storage is the coordinator's guess, and gives way. A job's own says that it is meant
 * for another disk than the rest, so putting it anywhere else would measure the wrong thing. */
static int resolve_storage(const struct lp_agent *agent, const struct lp_plan *plan, size_t index,
                           struct lp_node *entry, struct lp_warnings *warnings,
                           struct lp_error *err)
{
    const struct lp_job *job = &plan->jobs[index];
    if (agent->storage_count == 0)
        return lp_error_invalid(err, "job \"%s\" needs a disk, and the agent has no --storage",
                                job->name);
    const char *asked = job->storage ? job->storage : plan->storage;
    const char *own = asked ? own_storage(agent, asked) : agent->storage[0];
    if (!own && job->storage)
        return lp_error_invalid(err, "job \"%s\": storage: %s is not one of the agent's --storage",
                                job->name, asked);
    if (!own)
        lp_warnings_add(warnings, "ignored", "storage: %s is not the agent's --storage; it used %s",
                        asked, agent->storage[0]);
    lp_node_put(entry, "storage", lp_node_string(own ? own : agent->storage[0], PLACE));
    return 0;
}

static int adapt_to_agent(const struct lp_agent *agent, struct lp_node *document,
                          struct lp_warnings *warnings, struct lp_error *err)
{
    if (lp_node_get(document, "probes") || lp_node_get(document, "fleet"))
        return lp_error_invalid(err, "probes and fleet are not for an agent");
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    int rc = lp_plan_read(document, lp_cpus_usable(), &plan, err);
    for (size_t i = 0; rc == 0 && i < plan.job_count; i++) {
        const struct lp_job *job = &plan.jobs[i];
        struct lp_node *entry = lp_node_get(document, "jobs")->items[i];
        if (job->uses_storage)
            rc = resolve_storage(agent, &plan, i, entry, warnings, err);
        if (agent->target && lp_workload_of(job)->use_target)
            lp_workload_of(job)->use_target(job, entry, agent->target);
    }
    lp_node_remove(document, "storage");
    return rc;
}

int lp_admission_plan(const struct lp_admission *admission, size_t index, struct lp_plan *out,
                      struct lp_error *err)
{
    if (index >= admission->count)
        return lp_error_invalid(err, "the step's plan was never sent");
    return lp_plan_read(admission->documents[index], lp_cpus_usable(), out, err);
}

static int preflight(struct lp_admission *admission, size_t index, struct lp_error *err)
{
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    int rc = lp_admission_plan(admission, index, &plan, err);
    for (size_t i = 0; rc == 0 && i < plan.job_count; i++)
        if (lp_workload_of(&plan.jobs[i])->admit)
            rc = lp_workload_of(&plan.jobs[i])->admit(&plan.jobs[i], err);
    return rc < 0 ? rc : lp_resources_preflight(&admission->resources, &plan, err);
}

int lp_admission_clear(struct lp_admission *admission, const struct lp_agent *agent,
                       struct lp_cursor body, struct lp_warnings *warnings, struct lp_error *err)
{
    struct lp_permissions *permissions = &admission->resources.permissions;
    lp_resources_init(&admission->resources);
    admission->restrictions.allowed = &agent->allowed;
    permissions->restrictions = &admission->restrictions;
    for (size_t i = 0; i < agent->destroy_count; i++)
        *LP_APPEND(permissions->paths, permissions->count) = agent->destroy[i];

    int rc = unpack_files(&admission->restrictions, lp_cursor_field(body, "files"), err);
    struct lp_cursor plans = lp_cursor_field(body, "plans");
    for (size_t i = 0; rc == 0 && i < lp_cursor_length(plans); i++) {
        struct lp_node *document = lp_json_to_node(lp_cursor_item(plans, i).value, PLACE);
        *LP_APPEND(admission->documents, admission->count) = document;
        rc = adapt_to_agent(agent, document, warnings, err);
        if (rc == 0)
            rc = preflight(admission, i, err);
    }
    return rc == 0 && admission->count == 0 ? lp_error_invalid(err, "the coordinator sent no plan")
                                            : rc;
}
