/* fio's logs of bandwidth, IOPS and latency. A shard keeps its samples in memory, so that logging
 * does not load the disk, and they are written after the step. */
#pragma once

#include "workloads/disk/keys.h"

/* One request, or those of one operation that ended in one interval. */
struct lp_log_sample {
    uint64_t at_ns, bytes, latency_ns, offset;
    uint32_t count;
    uint16_t priority;
    uint8_t op; /* An lp_disk_op, which is also fio's number for it. */
};

struct lp_log {
    struct lp_log_sample *samples;
    size_t count;
    uint64_t active_ns; /* How long the shard ran the job; set it before writing. */
};

static inline bool lp_logs_are_wanted(const struct lp_disk_keys *keys)
{
    return keys->logs.bw || keys->logs.iops || keys->logs.lat;
}

/* `at_ns` is from the opening of the window. */
void lp_log_add(struct lp_log *log, const struct lp_disk_keys *keys,
                const struct lp_log_sample *request);
/* Says what would stop the files of the job's shard number `index` from being written. */
int lp_log_check(const struct lp_job *job, uint32_t index, struct lp_error *err);
int lp_log_write(const struct lp_log *log, const struct lp_job *job, uint32_t index,
                 struct lp_error *err);
