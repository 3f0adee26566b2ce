#include "workloads/http/script/source.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "engine/shard.h"
#include "workloads/http/fixed_headers.h"
#include "workloads/http/pool.h"
#include "workloads/http/protocols/parser.h"
#include "workloads/http/script/script.h"
#include "workloads/http/target.h"

/* How often wrk samples each thread's rate for done(). */
#define SAMPLE_NS (100 * LP_MS)
#define CALL_LIMIT_NS (60 * LP_S)
#define BODY_BYTES_MAX ((size_t)256 << 20)

/* For one step. */
struct scripted {
    struct lp_script script;
    struct lp_script_config config;
    struct lp_fixed_headers headers;
    bool keep_alive;
    struct lp_histogram rates;
};

struct slot {
    struct lp_http_exchange exchange;
    struct lp_http_request message;
    struct lp_buffer wire;
    struct lp_buffer headers, body; /* Of the reply, for response(). */
    struct runner *runner;
};

/* For one flow. */
struct runner {
    struct lp_flow *flow;
    struct lp_script_thread *thread;
    bool failed; /* Nothing more is asked of the script. */
    uint64_t sample_start_ns, sample_count;
    struct lp_histogram rates;
    struct slot slots[];
};

static bool applies(const struct lp_job *job)
{
    return lp_http_keys(job)->script != NULL;
}

static int finish(struct lp_job *job, struct lp_error *err)
{
    static const char *const of_requests[] = {"urls",    "session",   "setup",         "expect",
                                              "cookies", "redirects", "body_template", NULL};
    static const char *const of_protocols[] = {"protocol", NULL};
    lp_job_add_op(job, &(struct lp_op){"http", .share = 1});
    const struct lp_node *arguments = lp_http_keys(job)->script_args;
    bool is_list = !arguments || arguments->kind != LP_NODE_MAP;
    for (size_t i = 0; arguments && i < arguments->count; i++)
        is_list &= arguments->items[i]->text != NULL;
    if (!is_list)
        return lp_node_invalid(arguments, err, "script_args: expected a list of words");
    int rc = lp_http_refuse_beside(job, "script", of_requests,
                                   "the script makes the requests and reads the replies", err);
    return rc < 0 ? rc
                  : lp_http_refuse_beside(job, "script", of_protocols, "a script writes HTTP/1.1",
                                          err);
}

static int read_code(struct lp_http_resources *resources, const struct lp_job *job,
                     struct lp_slice *out, struct lp_error *err)
{
    const struct lp_node *place = lp_job_location(job, "script");
    const struct lp_agent_restrictions *restrictions = resources->permissions->restrictions;
    if (restrictions && !restrictions->allows_scripts)
        return lp_error_invalid(err, "script: this agent runs no scripts, since it was started "
                                     "without --allow-scripts");
    if (lp_http_input(&resources->inputs, lp_http_keys(job)->script, out, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: script", place->location);
    return 0;
}

/* Its data is NULL if the job has none. */
static int read_body(struct lp_http_resources *resources, const struct lp_job *job,
                     struct lp_slice *out, struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    *out = keys->body ? lp_slice_of(keys->body) : (struct lp_slice){0};
    if (keys->body && strstr(keys->body, "{{"))
        return lp_node_invalid(
            lp_job_location(job, "body"), err,
            "body: with a script it can hold no template; body_file is sent as it is");
    if (keys->body_file && lp_http_input(&resources->inputs, keys->body_file, out, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: body_file",
                             lp_job_location(job, "body_file")->location);
    return 0;
}

static int preflight(struct lp_http_resources *resources, const struct lp_plan *plan,
                     const struct lp_job *job, struct lp_error *err)
{
    (void)plan;
    LP_AUTO(lp_fixed_headers_done) struct lp_fixed_headers headers = {0};
    struct lp_slice code;
    struct lp_slice body;
    int rc = read_code(resources, job, &code, err);
    if (rc == 0)
        rc = lp_script_check(lp_http_keys(job)->script, code, err);
    if (rc == 0)
        rc = read_body(resources, job, &body, err);
    return rc < 0 ? rc : lp_fixed_headers_read(&resources->inputs, job, NULL, &headers, err);
}

static bool only_reads(struct lp_slice request)
{
    return lp_slice_starts(request, "GET ") || lp_slice_starts(request, "HEAD ");
}

/* Finds how many requests the bytes hold, so that each reply is counted. */
static int describe(struct lp_script_thread *thread, struct lp_slice bytes,
                    struct lp_http_request *out, struct lp_error *err)
{
    *out = (struct lp_http_request){.shape = LP_HTTP_NO_SHAPE, .is_idempotent = true};
    const char *fault = NULL;
    uint32_t count = 0;
    do {
        struct lp_http_parser parser;
        size_t left = bytes.size;
        lp_http_parser_start(&parser, LP_HTTP_REQUEST, NULL);
        enum lp_http_progress progress = lp_http_parse(&parser, bytes.data, &left);
        if (progress != LP_HTTP_DONE)
            fault = progress == LP_HTTP_MORE && count == 0
                        ? "an unfinished request; wrk.format() makes a whole one"
                    : count == 0 ? "no valid HTTP/1 request; wrk.format() makes one"
                                 : "a request followed by more than its Content-Length";
        out->is_head |= count == 0 && parser.is_head;
        out->is_idempotent &= only_reads(bytes);
        out->closes = !parser.keep_alive && !parser.is_old;
        out->pipelined = count++;
        bytes = lp_slice_after(bytes, bytes.size - left);
    } while (!fault && lp_slice_trim(bytes).size > 0);
    if (!fault)
        return 0;
    lp_error_write(err, 0, "the script gave %s", fault);
    return lp_script_blame_request(thread, err);
}

static void add_arguments(struct lp_script_config *config, const struct lp_job *job)
{
    const struct lp_url *url = config->url;
    const struct lp_node *given = lp_http_keys(job)->script_args;
    *LP_APPEND(config->arguments, config->argument_count) =
        lp_format("%s://%s%s", url->tls ? "https" : "http", url->authority, url->target);
    if (given && given->text)
        *LP_APPEND(config->arguments, config->argument_count) = lp_strdup(given->text);
    for (size_t i = 0; given && i < given->count; i++)
        *LP_APPEND(config->arguments, config->argument_count) = lp_strdup(given->items[i]->text);
}

/* As wrk does, this asks the first thread for a request that is checked and never sent. */
static int check_script(struct scripted *scripted, const struct lp_job *job, struct lp_error *err)
{
    struct lp_script_thread *thread = scripted->script.threads;
    if (thread->has_delay && (job->total_rate > 0 || job->think_ns.highest > 0))
        return lp_error_invalid(err, "%s: its delay() sets the pace, so the job can have no %s",
                                scripted->config.name, job->total_rate > 0 ? "rate" : "think_time");
    struct lp_slice bytes;
    struct lp_http_request message;
    int rc = lp_script_request(thread, &bytes, err);
    return rc < 0 ? rc : describe(thread, bytes, &message, err);
}

static void end(void *shared)
{
    struct scripted *scripted = shared;
    lp_script_close(&scripted->script);
    lp_fixed_headers_done(&scripted->headers);
    lp_free_texts(scripted->config.arguments, scripted->config.argument_count);
    lp_histogram_done(&scripted->rates);
    free(scripted);
}

static int begin(struct lp_http_resources *resources, const struct lp_plan *plan,
                 const struct lp_job *job, struct lp_http_target *target, void **shared,
                 struct lp_error *err)
{
    (void)plan;
    const struct lp_agent_restrictions *restrictions = resources->permissions->restrictions;
    const struct lp_url *url = target->origins[0].url;
    struct scripted *scripted = lp_alloc(sizeof *scripted);
    struct lp_slice code = {0};
    struct lp_slice body = {0};
    int rc = read_code(resources, job, &code, err);
    if (rc == 0)
        rc = read_body(resources, job, &body, err);
    if (rc == 0)
        rc = lp_fixed_headers_read(&resources->inputs, job, url, &scripted->headers, err);
    scripted->keep_alive = target->keep_alive;
    scripted->config = (struct lp_script_config){
        .name = lp_http_keys(job)->script,
        .code = code,
        .url = url,
        .method = lp_http_method(job),
        .body = body,
        .headers = scripted->headers.lines,
        .header_count = scripted->headers.count,
        .address = target->origins[0].addresses[0],
        .thread_count = job->shard_count,
        .call_limit_ns = LP_MAX(CALL_LIMIT_NS, job->timeout_ns),
        .allowed = restrictions ? restrictions->allowed : NULL,
    };
    add_arguments(&scripted->config, job);
    if (rc == 0)
        rc = lp_script_open(&scripted->script, &scripted->config, err);
    if (rc == 0)
        rc = check_script(scripted, job, err);
    if (rc == 0)
        lp_script_release_threads(&scripted->script);
    fflush(stdout);
    if (rc < 0)
        end(scripted);
    else
        *shared = scripted;
    return rc;
}

static int report(void *shared, const struct lp_row *row, struct lp_error *err)
{
    struct scripted *scripted = shared;
    return lp_script_report(&scripted->script, row, &scripted->rates, err);
}

/* A shard. */

static void follow_address(struct runner *runner)
{
    const struct lp_http_client *client = runner->flow->state;
    if (runner->thread->moved)
        lp_pool_set_address(client->pool, &runner->thread->address);
    runner->thread->moved = false;
}

/* Ends a call to the script, which began with lp_shard_enter(), and acts on what it came to. */
static void after_call(struct runner *runner, int rc, const struct lp_error *err)
{
    lp_shard_leave(runner->flow);
    follow_address(runner);
    if (rc < 0) {
        runner->failed = true;
        lp_flow_abort(runner->flow, "%s", err->text);
    } else if (runner->thread->stopped) {
        lp_flow_end(runner->flow, lp_now_ns());
    }
}

static uint64_t pause_ns(struct lp_flow *flow)
{
    const struct lp_http_client *client = flow->state;
    struct runner *runner = client->state;
    struct lp_error err;
    uint64_t delay_ns = 0;
    if (runner->failed || runner->thread->stopped)
        return 0;
    lp_shard_enter(flow, "the script's delay()", lp_now_ns());
    after_call(runner, lp_script_delay(runner->thread, &delay_ns, &err), &err);
    return delay_ns;
}

static struct slot *slot_of(struct lp_http_exchange *exchange)
{
    return LP_CONTAINER(exchange, struct slot, exchange);
}

static void keep_header(struct lp_http_exchange *exchange, struct lp_slice name,
                        struct lp_slice value)
{
    const struct lp_slice parts[] = {name, value};
    for (size_t i = 0; i < LP_COUNT(parts); i++) {
        lp_buffer_add(&slot_of(exchange)->headers,
                      (struct lp_slice){parts[i].data, strnlen(parts[i].data, parts[i].size)});
        lp_buffer_add_byte(&slot_of(exchange)->headers, '\0');
    }
}

static void keep_body(struct lp_http_exchange *exchange, struct lp_slice piece)
{
    struct lp_buffer *body = &slot_of(exchange)->body;
    if (body->size <= BODY_BYTES_MAX)
        lp_buffer_add(body, piece);
}

static void sample_rate(struct runner *runner, uint64_t now_ns)
{
    if (now_ns < runner->flow->window.start_ns)
        return;
    runner->sample_count++;
    uint64_t elapsed_ns = now_ns - LP_MAX(runner->sample_start_ns, runner->flow->window.start_ns);
    if (elapsed_ns < SAMPLE_NS)
        return;
    lp_histogram_add(&runner->rates, runner->sample_count * LP_S / elapsed_ns, 1);
    runner->sample_start_ns = now_ns;
    runner->sample_count = 0;
}

/* Gives the reply's failure, or 0. As in wrk, a thread that has stopped hears no more. */
static int take_reply(struct slot *slot, uint64_t now_ns)
{
    struct runner *runner = slot->runner;
    const struct lp_http_exchange *exchange = &slot->exchange;
    int failure = exchange->status >= 400 ? LP_FAILURE_HTTP + exchange->status : 0;
    sample_rate(runner, now_ns);
    if (slot->body.size > BODY_BYTES_MAX) {
        failure = LP_FAILURE_OVERSIZED;
    } else if (exchange->wants_body && !runner->failed && !runner->thread->stopped) {
        struct lp_error err;
        lp_shard_enter(runner->flow, "the script's response()", now_ns);
        int rc =
            lp_script_response(runner->thread, exchange->status, lp_buffer_slice(&slot->headers),
                               lp_buffer_slice(&slot->body), &err);
        after_call(runner, rc, &err);
        failure = rc < 0 ? LP_FAILURE_OTHER : failure;
    }
    lp_flow_count_status(runner->flow, exchange->request, exchange->status);
    slot->headers.size = slot->body.size = 0;
    return failure;
}

static void replied(struct lp_http_exchange *exchange, uint64_t now_ns)
{
    struct slot *slot = slot_of(exchange);
    lp_flow_count_reply(slot->runner->flow, exchange->request, take_reply(slot, now_ns),
                        exchange->body_bytes, now_ns);
}

static void ended(struct lp_http_exchange *exchange, int failure, uint64_t now_ns)
{
    struct slot *slot = slot_of(exchange);
    struct lp_flow *flow = slot->runner->flow;
    if (!failure)
        failure = take_reply(slot, now_ns);
    if (failure)
        lp_flow_fail(flow, exchange->request, failure, now_ns);
    else
        lp_flow_succeed(flow, exchange->request, exchange->body_bytes, now_ns);
}

static void open_runner(struct lp_flow *flow, struct lp_http_client *client)
{
    static const struct lp_http_reply_events events = {keep_header, keep_body, replied, ended};
    const struct scripted *scripted = client->shared;
    struct lp_script_thread *thread = &scripted->script.threads[flow->index];
    struct runner *runner = client->state =
        lp_alloc(sizeof *runner + flow->slot_count * sizeof *runner->slots);
    *runner = (struct runner){.flow = flow, .thread = thread};
    for (struct slot *slot = runner->slots; slot < runner->slots + flow->slot_count; slot++)
        *slot = (struct slot){{.message = &slot->message,
                               .events = &events,
                               .header_initials = thread->has_response ? UINT32_MAX : 0,
                               .wants_body = thread->has_response},
                              .runner = runner};
    /* wrk ignores a stop from before the thread runs. */
    thread->stopped = false;
    follow_address(runner);
    if (thread->has_delay)
        flow->pause = pause_ns;
}

/* The bytes are copied, since Lua may free them while the kernel still reads. */
static int next_message(struct slot *slot, const struct scripted *scripted, struct lp_error *err)
{
    struct lp_script_thread *thread = slot->runner->thread;
    if (!thread->has_request && slot->wire.size > 0)
        return 0;
    struct lp_slice bytes;
    int rc = lp_script_request(thread, &bytes, err);
    if (rc < 0 || (bytes.size > 0 && lp_slice_equal(bytes, lp_buffer_slice(&slot->wire))))
        return rc;
    rc = describe(thread, bytes, &slot->message, err);
    if (rc < 0)
        return rc;
    slot->wire.size = 0;
    lp_buffer_add(&slot->wire, bytes);
    slot->message.wire = (struct lp_message){.head = slot->wire.data, .head_size = bytes.size};
    slot->message.closes |= !scripted->keep_alive;
    return 0;
}

static void send_next(struct lp_flow *flow, struct lp_request *request)
{
    const struct lp_http_client *client = flow->state;
    struct runner *runner = client->state;
    struct slot *slot = &runner->slots[request->slot];
    if (!runner->failed) {
        struct lp_error err;
        lp_shard_enter(flow, "the script's request()", request->sent_ns);
        after_call(runner, next_message(slot, client->shared, &err), &err);
    }
    if (runner->failed) {
        lp_flow_fail(flow, request, LP_FAILURE_OTHER, request->sent_ns);
        return;
    }
    request->replies = slot->message.pipelined + 1;
    slot->exchange.request = request;
    slot->headers.size = slot->body.size = 0;
    lp_pool_send(client->pool, &slot->exchange);
}

static void collect(const struct lp_flow *flow, struct lp_row *row)
{
    (void)row;
    const struct lp_http_client *client = flow->state;
    struct scripted *scripted = client->shared;
    const struct runner *runner = client->state;
    lp_histogram_merge(&scripted->rates, &runner->rates);
}

static void close_runner(struct lp_flow *flow, struct lp_http_client *client)
{
    struct runner *runner = client->state;
    for (struct slot *slot = runner->slots; slot < runner->slots + flow->slot_count; slot++) {
        lp_buffer_done(&slot->wire);
        lp_buffer_done(&slot->headers);
        lp_buffer_done(&slot->body);
    }
    lp_histogram_done(&runner->rates);
    free(runner);
}

const struct lp_http_source lp_http_source_script = {
    .applies = applies,
    .finish = finish,
    .preflight = preflight,
    .begin = begin,
    .report = report,
    .end = end,
    .open = open_runner,
    .send = send_next,
    .collect = collect,
    .close = close_runner,
};
