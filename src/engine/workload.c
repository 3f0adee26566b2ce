#include "engine/workload.h"

#include <assert.h>

const struct lp_workload *const lp_workloads[LP_WORKLOAD_COUNT] = {
    &lp_workload_disk,
    &lp_workload_names,
    &lp_workload_cpu,
    &lp_workload_http,
};

size_t lp_workload_index(const struct lp_job *job)
{
    size_t index = 0;
    while (index < LP_WORKLOAD_COUNT - 1 && !lp_job_is(job, lp_workloads[index]->types))
        index++;
    assert(lp_job_is(job, lp_workloads[index]->types));
    return index;
}
