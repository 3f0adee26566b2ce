/* A disk job's files, opened the way one step wants them: the step-long half of the workload. */
#pragma once

#include "workloads/disk/storage.h"

struct lp_open_file {
    int fd;
    struct lp_extent extent;
};

struct lp_open_files {
    bool is_null; /* Every request counts as done in full. */

    uint32_t count;
    struct lp_open_file items[]; /* For each of the job's shards. */
};

/* The workload's begin() and end(): `site` is an lp_storage, and *shared an lp_open_files. */
int lp_open_files_open(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                       void **shared, struct lp_warnings *warnings, struct lp_error *err);
void lp_open_files_close(void *shared);
