/* What an HTTP/2 or gRPC server can send: frames, descriptors and messages. */
#include "targets.h"
#include "workloads/http/pool.h"
#include "workloads/http/protocols/protobuf.h"
#include "workloads/http/target.h"

enum {
    SLOTS = 4
};

static struct client {
    struct lp_socket *newest;
    struct lp_http_exchange exchanges[SLOTS];
    struct outcome {
        int ends, failure;
        uint16_t status;
        uint64_t body_bytes, told_bytes;
    } outcomes[SLOTS];
} client;

static void note_connect(struct lp_io *io, struct lp_socket *socket, const struct lp_address *to)
{
    (void)io, (void)to;
    client.newest = socket;
}

static void close_socket(struct lp_io *io, struct lp_socket *socket)
{
    (void)io;
    lp_socket_close(socket);
}

static void note_header(struct lp_http_exchange *exchange, struct lp_slice name,
                        struct lp_slice value)
{
    (void)value;
    assert(exchange->status >= 200 && name.size > 0);
}

static void note_body(struct lp_http_exchange *exchange, struct lp_slice piece)
{
    client.outcomes[exchange->request->slot].told_bytes += piece.size;
}

static void note_end(struct lp_http_exchange *exchange, int failure, uint64_t now_ns)
{
    (void)now_ns;
    struct outcome *outcome = &client.outcomes[exchange->request->slot];
    assert(++outcome->ends == 1);
    assert(failure || (exchange->status >= 200 && outcome->told_bytes == exchange->body_bytes));
    outcome->failure = failure;
    outcome->status = exchange->status;
    outcome->body_bytes = exchange->body_bytes;
}

static void send_all(struct lp_flow *flow, struct lp_pool *pool)
{
    static const struct lp_http_reply_events events = {
        .header = note_header, .body = note_body, .ended = note_end};
    static const char upload[70000];
    static const struct lp_http_request messages[] = {
        {.method = {"GET", 3}, .path = {"/", 1}, .authority = {"a", 1}, .is_idempotent = true},
        {.method = {"PUT", 3},
         .path = {"/", 1},
         .authority = {"a", 1},
         .body = {upload, sizeof upload}},
    };
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        client.exchanges[slot] = (struct lp_http_exchange){
            &flow->requests[slot], &messages[slot == 1], &events,
            .header_initials = slot == 2 ? UINT32_MAX : 0, .wants_body = true};
        lp_pool_send(pool, &client.exchanges[slot]);
    }
}

static void converse(struct lp_slice bytes, bool is_grpc, size_t piece_size)
{
    static const struct lp_socket_ops sockets = {.connect = note_connect, .close = close_socket};
    static const struct lp_io_ops ops = {.sockets = &sockets};
    static const struct lp_address address = {.v4.sin_family = AF_INET};
    static const struct lp_job job = {0};
    static struct lp_counters counters;
    if (!counters.op)
        lp_counters_init(&counters, "http");
    struct lp_io io = {.ops = &ops};
    struct lp_http_origin origin = {&(struct lp_url){0}, &address, .address_count = 1};
    struct lp_http_target target = {.origins = &origin,
                                    .origin_count = 1,
                                    .address_count = 1,
                                    .protocol = &lp_protocol_http2,
                                    .streams = SLOTS,
                                    .grpc_deadline_ns = is_grpc};
    struct lp_request requests[SLOTS];
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        requests[slot] = (struct lp_request){.slot = slot, .sent_ns = 1};
    struct lp_flow flow = {.job = &job,
                           .shared = &target,
                           .io = &io,
                           .slot_count = SLOTS,
                           .requests = requests,
                           .counters = &counters};
    client = (struct client){0};
    struct lp_pool *pool = lp_pool_new(&flow);
    send_all(&flow, pool);

    struct lp_socket *socket = client.newest;
    uint16_t generation = socket->generation;
    socket->events->connected(socket, 2);
    while (bytes.size > 0 && socket->generation == generation) {
        size_t size = LP_MIN(bytes.size, piece_size);
        socket->events->received(socket, bytes.data, size, 3);
        bytes = lp_slice_after(bytes, size);
    }
    if (socket->generation == generation)
        socket->events->ended(socket, 0, 4);
    if (client.newest->fd >= 0)
        client.newest->events->ended(client.newest, ECONNREFUSED, 5);
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        assert(client.outcomes[slot].ends == 1);
    lp_pool_free(pool);
}

/* Each request has exactly one outcome, and what succeeds does so however the bytes are split. */
static void fuzz_http2(struct lp_slice bytes)
{
    for (int is_grpc = 0; is_grpc < 2; is_grpc++) {
        converse(bytes, is_grpc, SIZE_MAX);
        const struct client whole = client;
        converse(bytes, is_grpc, fuzz_position(bytes) % 11 + 1);
        for (size_t slot = 0; slot < SLOTS; slot++) {
            const struct outcome *a = &whole.outcomes[slot];
            const struct outcome *b = &client.outcomes[slot];
            assert(a->failure == b->failure);
            assert(a->failure || (a->status == b->status && a->body_bytes == b->body_bytes));
        }
    }
}

/* A descriptor set, the byte 0xFE, and a message, which is read as each of the types. */
static void fuzz_protobuf(struct lp_slice bytes)
{
    LP_AUTO(lp_protobuf_done) struct lp_protobuf schema = {0};
    struct lp_error err;
    if (lp_protobuf_add_files(&schema, fuzz_cut(&bytes, '\xfe'), &err) < 0 ||
        lp_protobuf_link(&schema, &err) < 0)
        return;
    for (size_t i = 0; i < schema.type_count; i++) {
        LP_AUTO(lp_buffer_done) struct lp_buffer encoded = {0};
        json_t *value = lp_protobuf_decode(&schema.types[i], bytes);
        if (value)
            lp_protobuf_encode(&schema.types[i], value, false, &encoded, &err);
        json_decref(value);
    }
}

const struct fuzz_target fuzz_http2_targets[] = {
    {"http2", fuzz_http2},
    {"protobuf", fuzz_protobuf},
    {0},
};
