#include "workloads/cpu.h"

#include "engine/flow.h"

struct keys {
    struct lp_distribution execution_ns;
};

/* clang-format off */
static const struct lp_key keys[] = {
    {"execution_time", LP_FIELD(struct keys, execution_ns), .unit = LP_UNIT_DURATION,
     .scope = LP_TYPE(CPU), .default_value = "1ms", .min = "100ns", .max = "1s",
     .traits = LP_KEY_SHARD_INFO, .help = "How long one request spins, holding its shard."},
    {0},
};
/* clang-format on */

static int finish(struct lp_job *job, struct lp_error *err)
{
    (void)err;
    const struct keys *own = (const void *)job->own;
    lp_job_add_op(job, &(struct lp_op){"cpu", .share = 1, .amounts = own->execution_ns});
    return 0;
}

const struct lp_job_kind lp_job_kind_cpu = {
    .types = (const char *const[]){"cpu", NULL},
    .first_type = LP_JOB_CPU,
    .keys = keys,
    .cpu_types = LP_TYPE(CPU),
    .default_timeout_ns = 30 * LP_S,
    .finish = finish,
};

static void cpu_send(struct lp_flow *flow, struct lp_request *request)
{
    uint64_t now_ns = lp_now_ns();
    while (now_ns < request->sent_ns + request->amount)
        now_ns = lp_now_ns();
    lp_flow_succeed(flow, request, 0, now_ns);
}

const struct lp_workload lp_workload_cpu = {
    .send = cpu_send,
};
