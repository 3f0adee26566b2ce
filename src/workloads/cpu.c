/* The cpu workload: a request is a spin that holds the shard, as a task that does not yield would.
 */
#include "engine/flow.h"

static const char *cpu_op(const struct lp_job *job)
{
    (void)job;
    return "cpu";
}

static void cpu_send(struct lp_flow *flow, struct lp_request *request)
{
    uint64_t now_ns = lp_now_ns();
    while (now_ns < request->sent_ns + request->amount)
        now_ns = lp_now_ns();
    lp_flow_succeed(flow, request, 0, now_ns);
}

const struct lp_workload lp_workload_cpu = {
    .types = LP_TYPE(CPU),
    .op = cpu_op,
    .send = cpu_send,
};
