#include "workloads/asked.h"

#include "workloads/multicast/keys.h"

double lp_asked_of_agent(const struct lp_job *job, uint32_t op, uint32_t agent)
{
    bool only_listens = job->type == LP_JOB_MULTICAST && op == LP_MULTICAST_SEND &&
                        agent >= lp_multicast_keys(job)->senders;
    return only_listens ? 0 : lp_job_op_rate(job, op);
}
