/* A disk job's files, opened the way one step wants them, and the check that what the job did
 * reached the device.
 *
 * A file that has had a whole pass, in order or shuffled, waits for the others; so `file_order:
 * sequential` with other offsets stays in the first. */
#pragma once

#include "workloads/disk/device.h"
#include "workloads/disk/logs.h"
#include "workloads/disk/storage.h"
#include "workloads/disk/verify.h"

struct lp_open_file {
    int fd;
    struct lp_extent extent;
    bool is_growing;         /* Writes make it longer. */
    struct lp_write_log log; /* With verify. The shard keeps it, and it outlives the flow. */
};

struct lp_open_shard {
    struct lp_member member;
    struct lp_log log;
};

struct lp_open_files {
    struct lp_storage *storage;
    const struct lp_job *job;
    struct lp_warnings *warnings;
    bool is_null;   /* Every request counts as done in full. */
    bool is_cached; /* Requests go through the page cache, whether or not they ask to. */
    bool is_device;
    bool in_memory; /* There is no device under it. */
    bool has_shards_to_itself, is_only_job;
    struct lp_row_storage identity;

    /* The device's count before the step, if the job's requests should all show in it. */
    bool is_counted;
    uint64_t device_bytes;
    uint64_t moved_bytes; /* The job's own, which the workload adds up after the step. */
    bool missed_end_sync; /* A shard was cut off before it could ask for that. */

    struct lp_open_shard *shards;
    uint32_t count;
    struct lp_open_file items[]; /* Those of the job's first shard, then of its second. */
};

/* The workload's begin(), finish() and end(). */
int lp_open_files_begin(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                        void **shared, struct lp_warnings *warnings, struct lp_error *err);
int lp_open_files_finish(void *shared, const struct lp_row *rows, struct lp_error *err);
void lp_open_files_end(void *shared);
