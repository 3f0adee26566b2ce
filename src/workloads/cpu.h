/* The cpu workload: a request is a spin that holds the shard, as a task that never yields would. */
#pragma once

#include "plan/job.h"

enum {
    LP_JOB_CPU = 11
};
