/* Finds from a device's own behaviour what a job's requests cost it, and how many it needs at
 * once: the job runs alone, briefly, at falling depths.
 *
 * A sequential writer stays within its limit. The best rate gives the cost. The device is then
 * kept at the lowest depth that nearly reaches that rate, and further requests wait in the fair
 * queue. If a closed-loop job has too few requests to fill its part of that depth, longpole
 * lowers the depth, giving up at most a fifth of the throughput, and warns if that is not
 * enough. */
#pragma once

#include "engine/shard_group.h"

/* Requests out on one shard: of the deepest job, and of all jobs. */
struct lp_depths {
    uint32_t largest, total;
};

/* Each kind of request is measured once a run, and kept in the resources, so jobs that ask the same
 * are charged the same. Gives -EINTR on a signal. */
int lp_calibrate(const struct lp_step_config *config, const struct lp_job *job,
                 struct lp_depths depths, struct lp_calibration *out, struct lp_error *err);
