#include "workloads/http/server/http2.h"

#include <endian.h>
#include <inttypes.h>
#include <nghttp2/nghttp2.h>

#include "workloads/http/protocols/protobuf.h"

enum {
    STREAMS_MAX = 1024,
    RECEIVE_WINDOW = 1 << 24,
    OUTPUT_BYTES = 128 * 1024
};

struct reply {
    struct reply *next_made, *next_spare;
    uint64_t sent_bytes;
    bool is_head, is_grpc, is_reflection;
};

struct lp_server_http2 {
    nghttp2_session *session;
    struct lp_slice piece;
    uint64_t body_bytes;
    uint64_t *answered;
    char length[24];
    struct lp_buffer grpc_prefix; /* What comes before the body in a message. */
    struct lp_buffer output;
    struct reply *made, *spare;
};

static nghttp2_nv field(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE};
}

static int on_begin(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct lp_server_http2 *server = argument;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct reply *reply = server->spare;
    if (reply) {
        server->spare = reply->next_spare;
    } else {
        reply = lp_alloc(sizeof *reply);
        reply->next_made = server->made;
        server->made = reply;
    }
    *reply = (struct reply){.next_made = reply->next_made};
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, reply);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name_data,
                     size_t name_size, const uint8_t *value_data, size_t value_size, uint8_t flags,
                     void *argument)
{
    (void)flags;
    (void)argument;
    struct reply *reply = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    const struct lp_slice name = {(const char *)name_data, name_size};
    const struct lp_slice value = {(const char *)value_data, value_size};
    if (!reply)
        return 0;
    reply->is_head |= lp_slice_is(name, ":method") && lp_slice_is(value, "HEAD");
    reply->is_reflection |=
        lp_slice_is(name, ":path") && lp_slice_starts(value, "/grpc.reflection");
    reply->is_grpc |=
        lp_slice_is(name, "content-type") && lp_slice_starts(value, "application/grpc");
    return 0;
}

static ssize_t read_body(nghttp2_session *session, int32_t stream_id, uint8_t *out, size_t room,
                         uint32_t *flags, nghttp2_data_source *source, void *argument)
{
    const struct lp_server_http2 *server = argument;
    struct reply *reply = source->ptr;
    size_t prefix_bytes = reply->is_grpc ? server->grpc_prefix.size : 0;
    size_t size = LP_MIN(room, prefix_bytes + server->body_bytes - reply->sent_bytes);
    for (size_t filled = 0; filled < size;) {
        const struct lp_slice rest =
            reply->sent_bytes < prefix_bytes
                ? lp_slice_after(lp_buffer_slice(&server->grpc_prefix), reply->sent_bytes)
                : lp_slice_after(server->piece,
                                 (reply->sent_bytes - prefix_bytes) % server->piece.size);
        size_t taken = LP_MIN(rest.size, size - filled);
        memcpy(out + filled, rest.data, taken);
        filled += taken;
        reply->sent_bytes += taken;
    }
    if (reply->sent_bytes == prefix_bytes + server->body_bytes) {
        *flags = NGHTTP2_DATA_FLAG_EOF | (reply->is_grpc ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
        const nghttp2_nv status = field("grpc-status", "0");
        if (reply->is_grpc && nghttp2_submit_trailer(session, stream_id, &status, 1) != 0)
            return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    return (ssize_t)size;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct lp_server_http2 *server = argument;
    struct reply *reply = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!reply || frame->hd.type > NGHTTP2_HEADERS || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    bool is_refused = reply->is_grpc && reply->is_reflection;
    const nghttp2_nv fields[] = {
        field(":status", "200"),
        field("content-type", reply->is_grpc ? "application/grpc" : "text/plain"),
        is_refused ? field("grpc-status", "12") : field("content-length", server->length),
    };
    const nghttp2_data_provider body = {.source.ptr = reply, .read_callback = read_body};
    ++*server->answered;
    return nghttp2_submit_response(session, frame->hd.stream_id, fields,
                                   LP_COUNT(fields) - (reply->is_grpc && !is_refused),
                                   reply->is_head || is_refused ? NULL : &body);
}

static int on_close(nghttp2_session *session, int32_t stream_id, uint32_t code, void *argument)
{
    (void)code;
    struct lp_server_http2 *server = argument;
    struct reply *reply = nghttp2_session_get_stream_user_data(session, stream_id);
    if (reply) {
        reply->next_spare = server->spare;
        server->spare = reply;
    }
    return 0;
}

static void make_grpc_prefix(struct lp_buffer *prefix, uint64_t body_bytes)
{
    lp_buffer_add(prefix, (struct lp_slice){"\0\0\0\0\0\x0a", 6});
    lp_wire_add_varint(prefix, body_bytes);
    uint32_t length = htobe32((uint32_t)(prefix->size - 5 + body_bytes));
    memcpy(prefix->data + 1, &length, sizeof length);
}

struct lp_server_http2 *lp_server_http2_new(struct lp_slice piece, uint64_t body_bytes,
                                            uint64_t *answered)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAMS_MAX},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, RECEIVE_WINDOW},
    };
    struct lp_server_http2 *server = lp_alloc(sizeof *server);
    server->piece = piece;
    server->body_bytes = body_bytes;
    server->answered = answered;
    snprintf(server->length, sizeof server->length, "%" PRIu64, body_bytes);
    make_grpc_prefix(&server->grpc_prefix, body_bytes);

    nghttp2_session_callbacks *callbacks = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        abort(); /* Out of memory, as in lp_alloc(). */
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    if (nghttp2_session_server_new(&server->session, callbacks, server) != 0 ||
        nghttp2_submit_settings(server->session, 0, settings, LP_COUNT(settings)) != 0 ||
        nghttp2_session_set_local_window_size(server->session, 0, 0, RECEIVE_WINDOW) != 0)
        abort();
    nghttp2_session_callbacks_del(callbacks);
    return server;
}

void lp_server_http2_free(struct lp_server_http2 *server)
{
    if (!server)
        return;
    nghttp2_session_del(server->session);
    for (struct reply *reply = NULL; (reply = server->made); free(reply))
        server->made = reply->next_made;
    lp_buffer_done(&server->grpc_prefix);
    lp_buffer_done(&server->output);
    free(server);
}

bool lp_server_http2_receive(struct lp_server_http2 *server, struct lp_slice input)
{
    return nghttp2_session_mem_recv(server->session, (const uint8_t *)input.data, input.size) >= 0;
}

struct lp_slice lp_server_http2_output(struct lp_server_http2 *server)
{
    server->output.size = 0;
    const uint8_t *data = NULL;
    for (ssize_t size = 0; server->output.size < OUTPUT_BYTES &&
                           (size = nghttp2_session_mem_send(server->session, &data)) > 0;)
        lp_buffer_add(&server->output, (struct lp_slice){(const char *)data, (size_t)size});
    return lp_buffer_slice(&server->output);
}

bool lp_server_http2_has_ended(const struct lp_server_http2 *server)
{
    return !nghttp2_session_want_read(server->session) &&
           !nghttp2_session_want_write(server->session);
}
