/* Which bytes of which file each shard of a job covers. */
#pragma once

#include "plan/plan.h"
#include "workloads/disk/keys.h"

struct lp_extent {
    uint64_t start, bytes;
};

/* The job that owns the file that this one syncs, or else the job itself. */
const struct lp_job *lp_layout_owner(const struct lp_plan *plan, const struct lp_job *job);
/* Whether this job and one before it both append to the same file. */
bool lp_layout_appends_with_another(const struct lp_plan *plan, const struct lp_job *job);
/* Whether no other job can run on one of this job's shards while it does. */
bool lp_layout_has_shards_to_itself(const struct lp_plan *plan, const struct lp_job *job);
/* The name of file `number` of the job's shard number `index`; new. */
char *lp_layout_name(const struct lp_job *job, uint32_t index, uint32_t number);

/* Fails if the job could write outside its storage: by a path, or because one of those names is a
 * link. */
int lp_layout_admit(const struct lp_job *job, struct lp_error *err);

/* In its file. `given_bytes` is the size of a file or area that is used as it is, else 0. */
struct lp_extent lp_layout_extent(const struct lp_job *job, uint32_t index, uint64_t given_bytes);
/* The area of a block device that stands for that file: jobs lie one after another, and those with
 * no data_size divide what the others leave. It may reach past the device's end. */
struct lp_extent lp_layout_device_extent(const struct lp_plan *plan, const struct lp_job *job,
                                         uint32_t index, uint64_t device_bytes);
