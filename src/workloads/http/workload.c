#include "workloads/http/client.h"
#include "workloads/http/target.h"

static const char *http_op(const struct lp_job *job)
{
    (void)job;
    return "http";
}

const struct lp_workload lp_workload_http = {
    .types = LP_TYPE(HTTP),
    .op = http_op,
    .resources_size = sizeof(struct lp_http_resources),
    .init = lp_http_init,
    .preflight = lp_http_preflight,
    .describe = lp_http_describe,
    .reads = lp_http_reads,
    .release = lp_http_release,
    .begin = lp_http_begin,
    .end = lp_http_end,
    .need = lp_http_need,
    .open = lp_http_open,
    .get_ready = lp_http_get_ready,
    .send = lp_http_send,
    .cancel = lp_http_cancel,
    .collect = lp_http_collect,
    .close = lp_http_close,
};
