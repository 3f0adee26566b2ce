/* The source of a job whose requests are the same each time, chosen by the weights of its URLs. */
#include <stdlib.h>

#include "workloads/http/pool.h"
#include "workloads/http/target.h"

struct choice {
    struct lp_http_request message;
    uint64_t weight_so_far; /* Its own and that of those before it. */
};

struct choices {
    size_t count;
    struct choice items[];
};

struct sender {
    struct lp_http_exchange exchange;
    struct lp_flow *flow;
};

struct state {
    uint64_t turn;
    struct sender senders[];
};

static bool applies(const struct lp_job *job)
{
    (void)job;
    return true;
}

static int preflight(struct lp_http_resources *resources, const struct lp_plan *plan,
                     const struct lp_job *job, struct lp_error *err)
{
    (void)plan;
    struct lp_http_body body = {0};
    int rc = lp_http_resources_body(resources, job, &body, err);
    return rc < 0 ? rc : lp_http_request_check(job, body, err);
}

static int begin(struct lp_http_resources *resources, const struct lp_plan *plan,
                 const struct lp_job *job, struct lp_http_target *target, void **shared,
                 struct lp_error *err)
{
    (void)plan;
    struct lp_http_body body = {0};
    int rc = lp_http_resources_body(resources, job, &body, err);
    if (rc < 0)
        return rc;
    struct choices *choices = *shared =
        lp_alloc(sizeof *choices + target->urls.count * sizeof(struct choice));
    const char *method = lp_http_method(job);
    uint64_t weight = 0;
    for (; choices->count < target->urls.count; choices->count++) {
        const struct lp_http_url *url = &target->urls.items[choices->count];
        struct choice *choice = &choices->items[choices->count];
        choice->message = (struct lp_http_request){
            .wire = lp_http_request(job, &url->parts, body),
            .shape = LP_HTTP_NO_SHAPE,
            .is_head = strcmp(method, "HEAD") == 0,
            .is_idempotent = strcmp(method, "HEAD") == 0 || strcmp(method, "GET") == 0,
            .closes = !target->keep_alive,
        };
        choice->weight_so_far = weight += url->weight;
        lp_http_target_find_origin(target, &url->parts, &choice->message.origin);
    }
    return 0;
}

static void end(void *shared)
{
    struct choices *choices = shared;
    for (size_t i = 0; i < choices->count; i++)
        free(choices->items[i].message.wire.head);
    free(choices);
}

static void open_flow(struct lp_flow *flow, struct lp_http_client *client)
{
    struct state *state = client->state =
        lp_alloc(sizeof *state + flow->slot_count * sizeof(struct sender));
    state->turn = lp_random_next(&flow->random);
}

static void on_ended(struct lp_http_exchange *exchange, int failure, uint64_t now_ns)
{
    struct lp_flow *flow = LP_CONTAINER(exchange, struct sender, exchange)->flow;
    if (!failure && exchange->status >= 400)
        failure = LP_FAILURE_HTTP + exchange->status;
    if (failure)
        lp_flow_fail(flow, exchange->request, failure, now_ns);
    else
        lp_flow_succeed(flow, exchange->request, exchange->body_bytes, now_ns);
}

/* Steps of the golden ratio round a circle cover it more evenly than chance does, so the mix is
 * right to within a few requests over any part of the run. */
static const struct choice *choose(const struct choices *choices, uint64_t *turn)
{
    size_t low = 0;
    size_t high = choices->count - 1;
    *turn += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t point =
        (uint64_t)(((unsigned __int128)*turn * choices->items[high].weight_so_far) >> 64);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (point < choices->items[middle].weight_so_far)
            high = middle;
        else
            low = middle + 1;
    }
    return &choices->items[low];
}

static void send_request(struct lp_flow *flow, struct lp_request *request)
{
    static const struct lp_http_reply_events events = {.ended = on_ended};
    const struct lp_http_client *client = flow->state;
    struct state *state = client->state;
    struct sender *sender = &state->senders[request->slot];
    *sender = (struct sender){
        {request, &choose(client->shared, &state->turn)->message, .events = &events}, flow};
    lp_pool_send(client->pool, &sender->exchange);
}

static void close_flow(struct lp_flow *flow, struct lp_http_client *client)
{
    (void)flow;
    free(client->state);
}

static const struct lp_http_source source = {
    .applies = applies,
    .preflight = preflight,
    .begin = begin,
    .end = end,
    .open = open_flow,
    .send = send_request,
    .close = close_flow,
};

const struct lp_http_source *const lp_http_request_sources[] = {&source, NULL};
