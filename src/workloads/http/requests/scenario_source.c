/* The source of a job whose requests are written in the plan: one URL, a mix or a session. */
#include "workloads/http/pool.h"
#include "workloads/http/protocols/grpc.h"
#include "workloads/http/requests/setup.h"
#include "workloads/http/target.h"

enum {
    STATUS_UNAUTHORIZED = 401
};

struct shared {
    struct lp_http_scenario scenario;
    struct lp_http_setup *setup; /* NULL if the job has none. */
};

struct state {
    struct lp_http_users *users;
    uint64_t setup_version;
};

static bool applies(const struct lp_job *job)
{
    (void)job;
    return true;
}

static int compile(struct lp_http_inputs *inputs, const struct lp_plan *plan,
                   const struct lp_job *job, struct lp_http_scenario *out, struct lp_error *err)
{
    inputs->numbers_skipped = plan->first_n - 1;
    inputs->part = plan->part - 1;
    inputs->parts = plan->parts;
    return lp_http_scenario_compile(job, inputs, plan->seed, out, err);
}

static int preflight(struct lp_http_resources *resources, const struct lp_plan *plan,
                     const struct lp_job *job, struct lp_error *err)
{
    LP_AUTO(lp_http_scenario_done) struct lp_http_scenario scenario = {0};
    return compile(&resources->inputs, plan, job, &scenario, err);
}

static int bind_calls(struct lp_http_scenario *scenario, struct lp_http_target *target,
                      struct lp_error *err)
{
    target->shape_count = (uint32_t)scenario->entries.count;
    for (uint32_t i = 0; i < target->shape_count; i++) {
        struct lp_http_call *call = &scenario->calls[i];
        const struct lp_url *url = target->own ? target->origins->url : &call->origin;
        uint32_t origin = 0;
        if (lp_http_target_find_origin(target, url, &origin) < 0)
            return lp_node_invalid(call->entry->url_node, err,
                                   "url: %s has no address that may be loaded from here",
                                   url->host);
        lp_http_call_bind(call, url, origin, i, lp_http_keys(scenario->job)->cookies);
    }
    return 0;
}

static int begin(struct lp_http_resources *resources, const struct lp_plan *plan,
                 const struct lp_job *job, struct lp_http_target *target, void **out,
                 struct lp_error *err)
{
    struct shared *shared = *out = lp_alloc(sizeof *shared);
    int rc = compile(&resources->inputs, plan, job, &shared->scenario, err);
    if (rc == 0)
        rc = bind_calls(&shared->scenario, target, err);
    if (rc == 0 && shared->scenario.entries.setup_count > 0)
        rc = lp_http_setup_start(&shared->scenario, target, plan->backend, &shared->setup, err);
    return rc;
}

static void end(void *argument)
{
    struct shared *shared = argument;
    lp_http_setup_stop(shared->setup);
    lp_http_scenario_done(&shared->scenario);
    free(shared);
}

static void on_ended(struct lp_flow *flow, const struct lp_http_exchange *exchange, int failure,
                     uint64_t now_ns)
{
    if (!failure) {
        lp_flow_succeed(flow, exchange->request, exchange->body_bytes, now_ns);
        return;
    }
    const struct lp_http_client *client = flow->state;
    const struct shared *shared = client->shared;
    const struct state *state = client->state;
    if (shared->setup && (exchange->status == STATUS_UNAUTHORIZED ||
                          failure == LP_FAILURE_GRPC + LP_GRPC_UNAUTHENTICATED))
        lp_http_setup_refused(shared->setup, state->setup_version);
    lp_flow_fail(flow, exchange->request, failure, now_ns);
}

static void open_flow(struct lp_flow *flow, struct lp_http_client *client)
{
    const struct shared *shared = client->shared;
    struct state *state = client->state = lp_alloc(sizeof *state);
    state->users = lp_http_users_new(&shared->scenario, flow, client->pool, on_ended);
}

static void send_request(struct lp_flow *flow, struct lp_request *request)
{
    const struct lp_http_client *client = flow->state;
    const struct shared *shared = client->shared;
    const struct lp_http_scenario *scenario = &shared->scenario;
    struct state *state = client->state;
    if (shared->setup)
        lp_http_setup_share(shared->setup, state->users, &state->setup_version);
    const struct lp_http_call *call = &scenario->named[request->name];
    bool has_rows = true;
    if (!flow->job->is_session)
        has_rows = lp_http_users_start(state->users, request->slot, call->uses, call->data_files);
    else if (request->name == 0)
        has_rows = lp_http_users_start(state->users, request->slot, scenario->session_uses,
                                       scenario->session_data_files);
    if (has_rows)
        lp_http_users_send(state->users, request, call);
    else
        lp_flow_run_out(flow, request);
}

static void cancelled(struct lp_flow *flow, struct lp_request *request)
{
    const struct lp_http_client *client = flow->state;
    const struct state *state = client->state;
    lp_http_users_cancel(state->users, request->slot);
}

static void collect(const struct lp_flow *flow, struct lp_row *row)
{
    const struct lp_http_target *target = flow->shared;
    const struct lp_http_client *client = flow->state;
    const struct shared *shared = client->shared;
    const struct state *state = client->state;
    size_t count = 0;
    const struct lp_failure_sample *samples = lp_http_users_failures(state->users, &count);
    for (size_t i = 0; i < count; i++)
        lp_row_add_first_failure(row, &samples[i]);
    LP_AUTO(lp_freep)
    char *fault = shared->setup && flow->index == 0 ? lp_http_setup_fault(shared->setup) : NULL;
    if (fault)
        lp_warnings_add(target->warnings, "setup",
                        "%s: a renewal failed, so users kept the values that they had: %s",
                        flow->job->name, fault);
}

static void close_flow(struct lp_flow *flow, struct lp_http_client *client)
{
    (void)flow;
    struct state *state = client->state;
    lp_http_users_free(state->users);
    free(state);
}

const struct lp_http_source lp_http_source_scenario = {
    .applies = applies,
    .finish = lp_http_scenario_finish,
    .preflight = preflight,
    .begin = begin,
    .end = end,
    .open = open_flow,
    .send = send_request,
    .cancelled = cancelled,
    .collect = collect,
    .close = close_flow,
};
