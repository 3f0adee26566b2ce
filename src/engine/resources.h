/* What stays prepared on this machine from one step to the next: files, addresses. Preflight
 * every setting of a run first, so that each thing is checked before any load and made only once.
 */
#pragma once

#include "engine/workload.h"

/* What one kind of request was found to cost; see calibrate.h. */
struct lp_calibration {
    char *kind;
    double cost_s;
    uint32_t depth;       /* On each shard, enough to keep the device busy, */
    uint32_t least_depth; /* and to keep it mostly so. */
};

struct lp_resources {
    struct lp_calibration *calibrations;
    size_t calibration_count;
    void **parts;                      /* Each workload's own, by a job's kind_index. */
    struct lp_permissions permissions; /* Fill it before the preflight; its array is owned. */
};

void lp_resources_init(struct lp_resources *resources);
/* Removes all that was made. */
void lp_resources_done(struct lp_resources *resources);

/* Changes nothing on the machine. */
int lp_resources_preflight(struct lp_resources *resources, const struct lp_plan *plan,
                           struct lp_error *err);
/* Whether the run reads this file. */
bool lp_resources_reads(const struct lp_resources *resources, const char *path);
void lp_resources_describe(const struct lp_resources *resources, FILE *out);
/* Gives -EINTR on a signal, and -EINVAL if it turns out that the plan cannot run here. */
int lp_resources_prepare(struct lp_resources *resources, struct lp_progress *progress,
                         struct lp_error *err);
