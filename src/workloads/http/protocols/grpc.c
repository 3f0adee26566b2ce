#include "workloads/http/protocols/grpc.h"

#include <endian.h>

#include "engine/counters.h"
#include "net/url.h"
#include "workloads/http/protocols/parser.h"

enum {
    PREFIX_BYTES = 5, /* Whether the message is compressed, and its length. */
    DECODED_BYTES_MAX = 16 << 20
};

struct lp_grpc_call {
    const struct lp_protobuf_method *method; /* NULL if it is not known. */
    struct lp_buffer body;
    struct lp_buffer message; /* The one that is arriving, if it is to be decoded. */
    uint8_t prefix[PREFIX_BYTES];
    uint32_t prefix_size, left;
    uint64_t messages;
    int failure;
};

static bool is_json(const struct lp_http_request *request)
{
    for (struct lp_slice rest = request->headers, name, value;
         lp_http_next_header(&rest, &name, &value);)
        if (lp_slice_is_like(name, "content-type"))
            return lp_slice_starts(value, "application/json");
    return false;
}

static int encode(const struct lp_protobuf_method *method, struct lp_slice text,
                  struct lp_buffer *body, struct lp_error *err)
{
    if (!method)
        return lp_error_invalid(err, "the method is not in the schema");
    json_error_t problem;
    json_t *value = json_loadb(text.data, text.size, JSON_DECODE_ANY, &problem);
    if (!value) /* jansson's message quotes the text, which may hold a secret. */
        return lp_error_invalid(err, "it is not valid JSON, at byte %d", problem.position);
    int rc = lp_protobuf_encode(method->input, value, false, body, err);
    json_decref(value);
    return rc;
}

static int make_body(const struct lp_protobuf_method *method, const struct lp_http_request *request,
                     struct lp_buffer *body, struct lp_error *err)
{
    body->size = 0;
    lp_buffer_add(body, (struct lp_slice){"\0\0\0\0", PREFIX_BYTES});
    int rc = 0;
    if (request->body.size > 0 && is_json(request))
        rc = encode(method, request->body, body, err);
    else if (request->body.size > 0)
        lp_buffer_add(body, request->body);
    uint32_t length = htobe32((uint32_t)(body->size - PREFIX_BYTES));
    memcpy(body->data + 1, &length, sizeof length);
    if (rc < 0)
        body->size = 0;
    return rc;
}

int lp_grpc_start(struct lp_grpc_call **call_at, const struct lp_protobuf *schema,
                  const struct lp_http_request *request, struct lp_grpc_shape *shape,
                  struct lp_slice *body, struct lp_error *err)
{
    if (!*call_at)
        *call_at = lp_alloc(sizeof **call_at);
    struct lp_grpc_call *call = *call_at;
    call->messages = call->message.size = call->prefix_size = call->left = 0;
    call->failure = 0;
    struct lp_grpc_shape own = {.body = {0}};
    if (!shape || request->varies & LP_HTTP_PATH_VARIES)
        shape = &own;
    if (schema && !shape->method)
        shape->method = lp_protobuf_find_method(schema, request->path);
    call->method = shape->method;

    bool is_kept = shape != &own && !(request->varies & LP_HTTP_BODY_VARIES);
    struct lp_buffer *made = is_kept ? &shape->body : &call->body;
    int rc = is_kept && made->size > 0 ? 0 : make_body(call->method, request, made, err);
    *body = (struct lp_slice){made->data, made->size};
    return rc;
}

void lp_grpc_call_free(struct lp_grpc_call *call)
{
    if (!call)
        return;
    lp_buffer_done(&call->body);
    lp_buffer_done(&call->message);
    free(call);
}

static int tell_piece(const char *data, size_t size, void *argument)
{
    struct lp_http_exchange *exchange = argument;
    exchange->events->body(exchange, (struct lp_slice){data, size});
    return 0;
}

static void tell_message(struct lp_grpc_call *call, struct lp_http_exchange *exchange)
{
    const struct lp_slice bytes = {call->message.size ? call->message.data : "",
                                   call->message.size};
    json_t *value = lp_protobuf_decode(call->method->output, bytes);
    if (!value) {
        call->failure = LP_FAILURE_MALFORMED;
        return;
    }
    if (call->method->streams_replies)
        tell_piece(call->messages == 0 ? "[" : ",", 1, exchange);
    json_dump_callback(value, tell_piece, exchange, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

static void take_prefix_byte(struct lp_grpc_call *call, bool decodes, char byte)
{
    call->prefix[call->prefix_size++] = (uint8_t)byte;
    if (call->prefix_size < PREFIX_BYTES)
        return;
    memcpy(&call->left, call->prefix + 1, sizeof call->left);
    call->left = be32toh(call->left);
    call->message.size = 0;
    /* A compressed message can be counted, but not read. */
    if (call->prefix[0] > (decodes ? 0 : 1))
        call->failure = LP_FAILURE_MALFORMED;
    else if (decodes && call->left > DECODED_BYTES_MAX)
        call->failure = LP_FAILURE_OVERSIZED;
}

void lp_grpc_receive(struct lp_grpc_call *call, struct lp_http_exchange *exchange,
                     struct lp_slice piece)
{
    bool decodes = exchange->wants_body && call->method;
    while (piece.size > 0 && !call->failure) {
        struct lp_slice taken = {piece.data, 1};
        if (call->prefix_size < PREFIX_BYTES) {
            take_prefix_byte(call, decodes, piece.data[0]);
        } else {
            taken.size = LP_MIN(piece.size, call->left);
            call->left -= (uint32_t)taken.size;
            exchange->body_bytes += taken.size;
            if (decodes)
                lp_buffer_add(&call->message, taken);
            else if (exchange->wants_body)
                exchange->events->body(exchange, taken);
        }
        piece = lp_slice_after(piece, taken.size);
        if (call->prefix_size == PREFIX_BYTES && call->left == 0 && !call->failure) {
            if (decodes)
                tell_message(call, exchange);
            call->messages++;
            call->prefix_size = 0;
        }
    }
}

static void tell_failure(struct lp_http_exchange *exchange, struct lp_slice encoded)
{
    if (encoded.size == 0 || !(exchange->wants_body || exchange->wants_failed_body))
        return;
    LP_AUTO(lp_freep) char *text = lp_url_decode(encoded.data, encoded.size);
    exchange->events->body(exchange, lp_slice_of(text));
}

int lp_grpc_finish(struct lp_grpc_call *call, struct lp_http_exchange *exchange, int32_t status,
                   struct lp_slice grpc_message)
{
    if (status > 0) {
        tell_failure(exchange, grpc_message);
        return LP_FAILURE_GRPC + (status > LP_GRPC_STATUS_LAST ? LP_GRPC_UNKNOWN : status);
    }
    if (exchange->status != 200)
        return LP_FAILURE_HTTP + exchange->status;
    if (status < 0) {
        tell_failure(exchange, lp_slice_of("the reply has no grpc-status"));
        return LP_FAILURE_GRPC + LP_GRPC_UNKNOWN;
    }
    if (call->failure || call->prefix_size > 0)
        return call->failure ? call->failure : LP_FAILURE_TRUNCATED;
    if (!call->method)
        return 0;
    if (!call->method->streams_replies)
        return call->messages == 1 ? 0 : LP_FAILURE_MALFORMED;
    if (exchange->wants_body)
        exchange->events->body(exchange, lp_slice_of(call->messages ? "]" : "[]"));
    return 0;
}
