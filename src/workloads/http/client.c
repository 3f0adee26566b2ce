/* The HTTP workload on a shard: keeps the flow's pool, and leaves each request to the job's source.
 */
#include "workloads/http/client.h"

#include <stdlib.h>

#include "base/clock.h"
#include "workloads/http/pool.h"
#include "workloads/http/target.h"

void lp_http_need(const struct lp_flow *flow, struct lp_io_needs *needs)
{
    needs->sockets += (uint32_t)lp_pool_size(flow, flow->slot_count);
}

void lp_http_open(struct lp_flow *flow, void *buffers)
{
    (void)buffers;
    const struct lp_http_target *target = flow->shared;
    struct lp_http_client *client = flow->state = lp_alloc(sizeof *client);
    *client = (struct lp_http_client){
        .pool = lp_pool_new(flow), .source = target->source, .shared = target->source_shared};
    if (client->source->open)
        client->source->open(flow, client);
}

bool lp_http_get_ready(struct lp_flow *flow)
{
    const struct lp_http_target *target = flow->shared;
    struct lp_http_client *client = flow->state;
    return lp_pool_connect(client->pool, target->keep_alive ? flow->slots_in_use : 0) &&
           (!client->source->get_ready || client->source->get_ready(flow, client));
}

void lp_http_send(struct lp_flow *flow, struct lp_request *request)
{
    const struct lp_http_client *client = flow->state;
    client->source->send(flow, request);
}

void lp_http_cancel(struct lp_flow *flow, struct lp_request *request)
{
    const struct lp_http_client *client = flow->state;
    lp_pool_cancel(client->pool, request, lp_now_ns());
    if (client->source->cancelled)
        client->source->cancelled(flow, request);
}

void lp_http_collect(const struct lp_flow *flow, struct lp_row *row)
{
    const struct lp_http_target *target = flow->shared;
    const struct lp_http_client *client = flow->state;
    struct lp_connections figures = lp_pool_figures(client->pool);
    /* Without a parallelism, a job with a rate opens connections only as it needs them. */
    if (target->keep_alive && (flow->job->parallelism > 0 || !flow->paced))
        figures.asked = lp_pool_size(flow, flow->slot_count);
    LP_AUTO(lp_freep)
    char *protocol = lp_strdup(target->protocol == &lp_protocol_http2 ? "h2" : "http1");
    if (lp_http_keys(flow->job)->protocol.version == LP_HTTP_BY_ALPN)
        figures.protocol = protocol;
    lp_connections_add(&row->connections, &figures);
    lp_pool_report(client->pool, row, target->warnings);
    if (client->source->collect)
        client->source->collect(flow, row);
}

void lp_http_close(struct lp_flow *flow)
{
    struct lp_http_client *client = flow->state;
    if (client->source->close)
        client->source->close(flow, client);
    lp_pool_free(client->pool);
    free(client);
}
