/* The HTTP workload on a shard: chooses each request, and gives it to the flow's pool. */
#include "workloads/http/client.h"

#include <stdlib.h>

#include "base/clock.h"
#include "workloads/http/pool.h"
#include "workloads/http/target.h"

static const struct lp_protocol *const protocol = &lp_protocol_http1;

struct client {
    struct lp_pool *pool;
    uint64_t turn;
};

void lp_http_need(const struct lp_flow *flow, struct lp_io_needs *needs)
{
    needs->sockets += (uint32_t)lp_pool_size(flow, protocol, flow->slot_count);
}

void lp_http_open(struct lp_flow *flow, void *buffers)
{
    (void)buffers;
    struct client *client = flow->state = lp_alloc(sizeof *client);
    client->pool = lp_pool_new(flow, protocol);
    client->turn = lp_random_next(&flow->random);
}

bool lp_http_get_ready(struct lp_flow *flow)
{
    const struct lp_http_target *target = flow->shared;
    const struct client *client = flow->state;
    return lp_pool_connect(client->pool, target->keep_alive ? flow->slots_in_use : 0);
}

void lp_http_send(struct lp_flow *flow, struct lp_request *request)
{
    struct client *client = flow->state;
    lp_pool_send(client->pool, request, lp_http_choose(flow->shared, &client->turn));
}

void lp_http_cancel(struct lp_flow *flow, struct lp_request *request)
{
    const struct client *client = flow->state;
    lp_pool_cancel(client->pool, request, lp_now_ns());
}

void lp_http_collect(const struct lp_flow *flow, struct lp_row *row)
{
    const struct lp_http_target *target = flow->shared;
    const struct client *client = flow->state;
    struct lp_connections figures = lp_pool_figures(client->pool);
    /* Without a parallelism, a job with a rate opens connections only as it needs them. */
    if (target->keep_alive && (flow->job->parallelism > 0 || !flow->paced))
        figures.asked = lp_pool_size(flow, protocol, flow->slot_count);
    lp_connections_add(&row->connections, &figures);

    const char *tls_reason = lp_pool_tls_reason(client->pool);
    if (tls_reason)
        lp_warnings_add(target->warnings, "tls", "%s: TLS failed: %s", flow->job->name, tls_reason);
}

void lp_http_close(struct lp_flow *flow)
{
    struct client *client = flow->state;
    lp_pool_free(client->pool);
    free(client);
}
