#include "workloads/http/protocols/protocol.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "workloads/http/pool.h"
#include "workloads/http/protocols/grpc.h"
#include "workloads/http/protocols/protobuf.h"
#include "workloads/http/requests/entries.h"

/* Fields of reflection.proto. */
enum {
    ASK_FILE_BY_NAME = 3,
    ASK_FILE_BY_SYMBOL = 4,
    ANSWER_FILES = 4
};

enum {
    REFLECTION_BYTES_MAX = 64 << 20,
    IMPORTS_MAX = 10000
};

#define INTERRUPT_POLL_NS (100 * LP_MS)

static bool is_grpc(const struct lp_job *job)
{
    return job->type == LP_JOB_GRPC;
}

uint32_t lp_protocol_streams(const struct lp_job *job)
{
    const struct lp_protocol_keys *keys = &lp_http_keys(job)->protocol;
    return is_grpc(job) || keys->version == LP_HTTP_2 ? keys->streams : 1;
}

/* A pool of one slot on a loop of its own, for questions to the server before the load. */
struct asker {
    struct lp_flow flow;
    struct lp_pool *pool;
    int wake_fd;
    struct lp_http_exchange exchange;
    struct lp_buffer reply;
    bool has_ended;
    int failure;
};

static int asker_open(struct asker *asker, struct lp_http_target *target,
                      const struct lp_plan *plan, const struct lp_job *job, struct lp_error *err)
{
    lp_flow_init(&asker->flow, job, lp_workload_of(job), 0, 0);
    asker->flow.slot_count = 1;
    asker->flow.shared = target;
    asker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    const struct lp_io_needs needs = {.wake_fd = asker->wake_fd, .sockets = target->origin_count};
    int rc = lp_io_open(plan->backend, &needs, &asker->flow.io, err);
    asker->pool = lp_pool_new(&asker->flow);
    return rc;
}

static void asker_done(struct asker *asker)
{
    if (!asker->pool)
        return;
    lp_io_closep(&asker->flow.io);
    lp_pool_free(asker->pool);
    lp_flow_done(&asker->flow);
    lp_closep(&asker->wake_fd);
    lp_buffer_done(&asker->reply);
}

/* One turn of the loop; false once there is no more to wait for. */
static bool asker_wait(const struct asker *asker, uint64_t began_ns)
{
    struct lp_io *io = asker->flow.io;
    uint64_t deadline_ns = began_ns + asker->flow.job->timeout_ns;
    uint64_t now_ns = lp_now_ns();
    if (now_ns >= deadline_ns || lp_interrupt_signal() ||
        io->ops->wait(io, now_ns, LP_MIN(deadline_ns, now_ns + INTERRUPT_POLL_NS)) < 0)
        return false;
    io->ops->dispatch(io, lp_now_ns());
    return true;
}

/* One job speaks one protocol, so it is HTTP/2 only if every origin agrees to that. */
static int choose_by_alpn(struct lp_http_target *target, const struct lp_plan *plan,
                          const struct lp_job *job, bool *is_http2, struct lp_error *err)
{
    *is_http2 = false;
    for (uint32_t i = 0; i < target->given_origin_count; i++)
        if (!target->origins[i].url->tls)
            return 0;
    LP_AUTO(asker_done) struct asker asker = {0};
    int rc = asker_open(&asker, target, plan, job, err);
    uint64_t began_ns = lp_now_ns();
    while (rc == 0 && !lp_pool_connect(asker.pool, 1) && asker_wait(&asker, began_ns))
        continue;
    *is_http2 = lp_pool_figures(asker.pool).held == target->given_origin_count;
    return rc;
}

static void on_reflection_body(struct lp_http_exchange *exchange, struct lp_slice piece)
{
    struct asker *asker = LP_CONTAINER(exchange, struct asker, exchange);
    if (asker->reply.size < REFLECTION_BYTES_MAX)
        lp_buffer_add(&asker->reply, piece);
}

static void on_reflection_end(struct lp_http_exchange *exchange, int failure, uint64_t now_ns)
{
    (void)now_ns;
    struct asker *asker = LP_CONTAINER(exchange, struct asker, exchange);
    asker->has_ended = true;
    asker->failure = failure;
}

/* Gives 0 or a failure. */
static int ask(struct asker *asker, const struct lp_http_request *message)
{
    static const struct lp_http_reply_events events = {.body = on_reflection_body,
                                                       .ended = on_reflection_end};
    struct lp_request *request = asker->flow.requests;
    request->sent_ns = lp_now_ns();
    asker->exchange =
        (struct lp_http_exchange){request, message, .events = &events, .wants_body = true};
    asker->has_ended = false;
    asker->reply.size = 0;
    lp_pool_send(asker->pool, &asker->exchange);
    while (!asker->has_ended)
        if (!asker_wait(asker, request->sent_ns))
            return ETIMEDOUT;
    return asker->failure;
}

/* `message` has the origin, the authority and the headers. */
static int reflect(struct asker *asker, struct lp_http_request message, uint32_t question,
                   const char *name, struct lp_protobuf *schema, struct lp_error *err)
{
    static const char *const paths[] = {
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    };
    LP_AUTO(lp_buffer_done) struct lp_buffer body = {0};
    lp_wire_add_bytes(&body, question, lp_slice_of(name));
    message.body = lp_buffer_slice(&body);
    int failure = LP_FAILURE_GRPC + LP_GRPC_UNIMPLEMENTED;
    for (size_t i = 0; i < LP_COUNT(paths) && failure == LP_FAILURE_GRPC + LP_GRPC_UNIMPLEMENTED;
         i++) {
        message.path = lp_slice_of(paths[i]);
        failure = ask(asker, &message);
    }
    if (failure) {
        LP_AUTO(lp_freep) char *cause = lp_failure_name(failure);
        return lp_error_set(err, -EIO,
                            "ask the server's reflection for %s: %s; if it has none, give "
                            "a descriptor set as protoset",
                            name, cause);
    }
    struct lp_slice answer = lp_buffer_slice(&asker->reply);
    for (struct lp_wire_field field; lp_wire_next(&answer, &field);)
        if (field.number == ANSWER_FILES)
            return lp_protobuf_add_files(schema, field.bytes, err);
    return lp_error_invalid(err, "the server's reflection does not know %s", name);
}

/* The job's headers, for a server that wants a token even for this. Those with a template of
 * anything but the environment have no value yet. */
static void add_plain_headers(struct lp_http_inputs *inputs, const struct lp_job *job,
                              struct lp_buffer *out)
{
    const struct lp_node *headers = lp_http_keys(job)->headers;
    for (size_t i = 0; i < lp_http_item_count(headers); i++) {
        LP_AUTO(lp_freep) char *line = lp_http_headers_line(headers, i);
        size_t start = out->size;
        char *rest = line;
        for (char *open = NULL, *end = NULL;
             (open = strstr(rest, "{{env.")) && (end = strstr(open, "}}")); rest = end + 2) {
            struct lp_slice value = lp_slice_of("");
            struct lp_error err; /* The job's own check reports it. */
            *end = '\0';
            lp_http_inputs_env(inputs, open + strlen("{{env."), &value, &err);
            lp_buffer_add(out, (struct lp_slice){rest, (size_t)(open - rest)});
            lp_buffer_add(out, value);
        }
        lp_buffer_add(out, lp_slice_of(rest));
        lp_buffer_add(out, lp_slice_of("\r\n"));
        if (strncasecmp(line, "host:", 5) == 0 || strncasecmp(line, "content-type:", 13) == 0 ||
            memmem(out->data + start, out->size - start, "{{", 2))
            out->size = start;
    }
}

/* "/shop.Cart/Add" gives "shop.Cart", new; NULL if the path is not of that form. */
static char *service_of(const char *path)
{
    const char *method = strrchr(path, '/');
    const char *service = method ? memrchr(path, '/', (size_t)(method - path)) : NULL;
    if (!service || !method[1] || method == service + 1)
        return NULL;
    return lp_strndup(service + 1, (size_t)(method - service - 1));
}

static int reflect_entry(struct asker *asker, struct lp_http_inputs *inputs,
                         const struct lp_http_location *location, struct lp_protobuf *schema,
                         struct lp_error *err)
{
    struct lp_http_target *target = asker->flow.shared;
    const struct lp_url *url = location->origin.host ? &location->origin : target->origins->url;
    LP_AUTO(lp_buffer_done) struct lp_buffer headers = {0};
    add_plain_headers(inputs, asker->flow.job, &headers);
    struct lp_http_request message = {.authority = lp_slice_of(url->authority),
                                      .headers = lp_buffer_slice(&headers),
                                      .shape = LP_HTTP_NO_SHAPE};
    if (lp_http_target_find_origin(target, url, &message.origin) < 0)
        return lp_error_invalid(err, "%s has no address that may be loaded", url->host);
    LP_AUTO(lp_freep) char *service = service_of(location->path);
    int rc = reflect(asker, message, ASK_FILE_BY_SYMBOL, service, schema, err);
    /* Most servers send the imported files unasked. One that is missed shows as a missing type. */
    for (size_t i = 0; rc == 0 && i < LP_MIN(schema->import_count, IMPORTS_MAX); i++)
        if (!lp_protobuf_has_file(schema, schema->imports[i]) &&
            reflect(asker, message, ASK_FILE_BY_NAME, schema->imports[i], schema, err) < 0 &&
            !asker->has_ended)
            rc = -EIO;
    return rc;
}

static bool reads_json(const struct lp_node *expect, const struct lp_node *save)
{
    bool reads = lp_node_get(expect, "json") != NULL;
    for (size_t i = 0; save && i < save->count; i++)
        reads |= lp_node_get(save->items[i], "json") != NULL;
    return reads;
}

static bool needs_schema(const struct lp_job *job, const struct lp_http_entry *entry)
{
    return entry->message || reads_json(entry->expect, entry->save) ||
           reads_json(lp_http_keys(job)->expect, NULL);
}

static int check_message(const struct lp_protobuf *schema, const struct lp_http_entry *entry,
                         const char *path, struct lp_error *err)
{
    const struct lp_protobuf_method *method = lp_protobuf_find_method(schema, lp_slice_of(path));
    const struct lp_node *place = entry->url_node ? entry->url_node : entry->node;
    if (!method) {
        LP_AUTO(lp_buffer_done) struct lp_buffer known = {0};
        for (size_t i = 0; i < LP_MIN(schema->method_count, 12); i++) {
            lp_buffer_add(&known, lp_slice_of(i ? ", " : "; it has "));
            lp_buffer_add(&known, lp_slice_of(schema->methods[i].path));
        }
        return lp_node_invalid(place, err, "url: the schema has no method %s%.*s", path,
                               LP_SLICE_ARGUMENTS(lp_buffer_slice(&known)));
    }
    if (!entry->message)
        return 0;
    LP_AUTO(lp_buffer_done) struct lp_buffer encoded = {0};
    json_t *value = lp_json_from_node(entry->message);
    int rc = lp_protobuf_encode(method->input, value, true, &encoded, err);
    json_decref(value);
    return rc < 0 ? lp_error_wrap(err, rc, "%s: message", entry->message->location) : 0;
}

/* What is done for each of a job's requests in turn. */
enum pass {
    CHECK_PATHS,
    REFLECT,
    CHECK_MESSAGES
};

static int visit_entries(enum pass pass, struct lp_http_inputs *inputs, const struct lp_job *job,
                         struct asker *asker, struct lp_protobuf *schema, struct lp_error *err)
{
    LP_AUTO(lp_http_entries_done) struct lp_http_entries entries = {0};
    int rc = lp_http_entries_read(job, &entries, err);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const struct lp_http_entry *entry = &entries.items[i];
        const struct lp_node *place = entry->url_node ? entry->url_node : entry->node;
        LP_AUTO(lp_http_location_done) struct lp_http_location location = {0};
        rc = lp_http_entry_locate(job, entry, inputs, &location, err);
        if (rc < 0)
            break;
        LP_AUTO(lp_freep) char *service = service_of(location.path);
        bool is_needed = needs_schema(job, entry);
        if (!service && (location.origin.host || is_needed))
            rc = lp_node_invalid(place, err, "url: a gRPC path is /PACKAGE.SERVICE/METHOD");
        else if (pass == REFLECT && is_needed &&
                 !lp_protobuf_find_method(schema, lp_slice_of(location.path)) &&
                 (rc = reflect_entry(asker, inputs, &location, schema, err)) < 0)
            lp_error_prefix(err, "%s", place->location);
        else if (pass == CHECK_MESSAGES && service && !strstr(location.path, "{{") &&
                 (is_needed || lp_http_keys(job)->protocol.protoset))
            rc = check_message(schema, entry, location.path, err);
    }
    return rc;
}

static int read_protoset(struct lp_http_inputs *inputs, const struct lp_job *job,
                         struct lp_protobuf *schema, struct lp_error *err)
{
    struct lp_slice set;
    int rc = lp_http_input(inputs, lp_http_keys(job)->protocol.protoset, &set, err);
    if (rc == 0)
        rc = lp_protobuf_add_files(schema, set, err);
    if (rc == 0)
        rc = lp_protobuf_link(schema, err);
    if (rc < 0)
        return lp_error_wrap(err, -EINVAL, "%s: protoset",
                             lp_job_location(job, "protoset")->location);
    return visit_entries(CHECK_MESSAGES, inputs, job, NULL, schema, err);
}

static int read_reflection(struct lp_http_target *target, struct lp_http_inputs *inputs,
                           const struct lp_plan *plan, const struct lp_job *job,
                           struct lp_protobuf *schema, struct lp_error *err)
{
    LP_AUTO(asker_done) struct asker asker = {0};
    int rc = asker_open(&asker, target, plan, job, err);
    if (rc == 0)
        rc = visit_entries(REFLECT, inputs, job, &asker, schema, err);
    if (rc == 0)
        rc = lp_protobuf_link(schema, err);
    return rc < 0 ? rc : visit_entries(CHECK_MESSAGES, inputs, job, NULL, schema, err);
}

int lp_protocol_preflight(struct lp_http_inputs *inputs, const struct lp_job *job,
                          struct lp_error *err)
{
    LP_AUTO(lp_protobuf_done) struct lp_protobuf schema = {0};
    if (!is_grpc(job))
        return 0;
    return lp_http_keys(job)->protocol.protoset
               ? read_protoset(inputs, job, &schema, err)
               : visit_entries(CHECK_PATHS, inputs, job, NULL, NULL, err);
}

int lp_protocol_choose(struct lp_http_target *target, struct lp_http_inputs *inputs,
                       const struct lp_plan *plan, const struct lp_job *job, struct lp_error *err)
{
    const struct lp_protocol_keys *keys = &lp_http_keys(job)->protocol;
    target->protocol = &lp_protocol_http2;
    target->streams = keys->streams;
    if (is_grpc(job)) {
        target->grpc_deadline_ns = job->timeout_ns;
        struct lp_protobuf *schema = lp_alloc(sizeof *schema);
        int rc = keys->protoset ? read_protoset(inputs, job, schema, err)
                                : read_reflection(target, inputs, plan, job, schema, err);
        target->schema = schema;
        return rc;
    }
    bool is_http2 = keys->version == LP_HTTP_2;
    int rc =
        keys->version == LP_HTTP_BY_ALPN ? choose_by_alpn(target, plan, job, &is_http2, err) : 0;
    if (!is_http2) {
        target->protocol = &lp_protocol_http1;
        target->streams = 1;
    }
    return rc;
}
