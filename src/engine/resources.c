#include "engine/resources.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "net/descriptors.h"

void lp_resources_init(struct lp_resources *resources)
{
    size_t count = 0;
    for (size_t i = 0; lp_workloads[i]; i++) {
        *LP_APPEND(resources->parts, count) = lp_alloc(lp_workloads[i]->resources_size);
        if (lp_workloads[i]->init)
            lp_workloads[i]->init(resources->parts[i], &resources->permissions);
    }
}

void lp_resources_done(struct lp_resources *resources)
{
    for (size_t i = 0; resources->parts && lp_workloads[i]; i++) {
        if (lp_workloads[i]->release)
            lp_workloads[i]->release(resources->parts[i]);
        free(resources->parts[i]);
    }
    for (size_t i = 0; i < resources->calibration_count; i++)
        free(resources->calibrations[i].kind);
    free(resources->parts);
    free(resources->calibrations);
    free(resources->permissions.paths);
    *resources = (struct lp_resources){0};
}

/* A plan that insists on io_uring is refused before its files are filled. */
static int check_backend(const struct lp_plan *plan, struct lp_error *err)
{
    if (plan->backend != LP_BACKEND_IO_URING)
        return 0;
    LP_AUTO(lp_closep) int wake_fd = eventfd(0, EFD_CLOEXEC);
    LP_AUTO(lp_io_closep) struct lp_io *io = NULL;
    int rc = lp_io_open(plan->backend, &(struct lp_io_needs){.wake_fd = wake_fd}, &io, err);
    return rc < 0
               ? lp_error_wrap(err, rc, "%s: backend", lp_plan_location(plan, "backend")->location)
               : 0;
}

/* For each shard its loop, and for each disk job there a file or two. HTTP counts its own. */
static int check_descriptors(const struct lp_plan *plan, struct lp_error *err)
{
    uint64_t needed = 16 + 5 * (uint64_t)plan->shards;
    for (size_t i = 0; i < plan->job_count; i++)
        needed += plan->jobs[i].uses_storage ? 3 * plan->jobs[i].shard_count : 0;
    /* Files being created are open for a moment too, and earlier settings may have left others. */
    if (lp_descriptors_raise(LP_MAX(2 * needed, 4096)) >= needed)
        return 0;
    return lp_node_invalid(lp_plan_location(plan, "shards"), err,
                           "shards: they need %" PRIu64
                           " open files; raise the limit with: ulimit -n %" PRIu64,
                           needed, needed);
}

int lp_resources_preflight(struct lp_resources *resources, const struct lp_plan *plan,
                           struct lp_error *err)
{
    int rc = check_backend(plan, err);
    for (size_t i = 0; rc == 0 && i < plan->job_count; i++) {
        size_t kind = plan->jobs[i].kind_index;
        if (lp_workloads[kind]->preflight && plan->jobs[i].slots > 0)
            rc = lp_workloads[kind]->preflight(resources->parts[kind], plan, &plan->jobs[i], err);
    }
    return rc < 0 ? rc : check_descriptors(plan, err);
}

bool lp_resources_reads(const struct lp_resources *resources, const char *path)
{
    for (size_t i = 0; lp_workloads[i]; i++)
        if (lp_workloads[i]->reads && lp_workloads[i]->reads(resources->parts[i], path))
            return true;
    return false;
}

void lp_resources_describe(const struct lp_resources *resources, FILE *out)
{
    for (size_t i = 0; lp_workloads[i]; i++)
        if (lp_workloads[i]->describe)
            lp_workloads[i]->describe(resources->parts[i], out);
}

int lp_resources_prepare(struct lp_resources *resources, struct lp_progress *progress,
                         struct lp_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && lp_workloads[i]; i++)
        if (lp_workloads[i]->prepare)
            rc = lp_workloads[i]->prepare(resources->parts[i], progress, err);
    return rc;
}
