#include "workloads/http/client.h"
#include "workloads/http/replay/replay.h"
#include "workloads/http/requests/scenario.h"
#include "workloads/http/script/source.h"
#include "workloads/http/target.h"

const struct lp_http_source *const lp_http_request_sources[] = {
    &lp_http_source_replay, &lp_http_source_script, &lp_http_source_scenario, NULL};

static void use_target(const struct lp_job *job, struct lp_node *entry, const char *url)
{
    if (!lp_http_has_own_target(job))
        return;
    lp_node_put(entry, "url", lp_node_string(url, entry->location));
    lp_node_remove(entry, "body_size");
}

static void shape(const void *shared, struct lp_job_shape *out)
{
    const struct lp_http_target *target = shared;
    if (target->source->shape)
        target->source->shape(target->source_shared, out);
}

static int finish(void *shared, const struct lp_row *rows, struct lp_error *err)
{
    const struct lp_http_target *target = shared;
    return target->source->report ? target->source->report(target->source_shared, rows, err) : 0;
}

const struct lp_workload lp_workload_http = {
    .use_target = use_target,
    .resources_size = sizeof(struct lp_http_resources),
    .init = lp_http_init,
    .preflight = lp_http_preflight,
    .describe = lp_http_describe,
    .reads = lp_http_reads,
    .release = lp_http_release,
    .begin = lp_http_begin,
    .shape = shape,
    .finish = finish,
    .end = lp_http_end,
    .need = lp_http_need,
    .open = lp_http_open,
    .get_ready = lp_http_get_ready,
    .send = lp_http_send,
    .cancel = lp_http_cancel,
    .collect = lp_http_collect,
    .close = lp_http_close,
};
