/* HTTP/2 over the pool (RFC 9113), and gRPC over that. The frames are our own, so that a request
 * costs little more than a copy; header blocks are in http2_head.c and messages in grpc.c.
 *
 * A connection's streams start in the order that they came, as the server's limit allows. Frames
 * gather in a buffer, which is written when the flow turns to another connection or the loop is
 * about to wait. */
#include <endian.h>
#include <nghttp2/nghttp2.h>

#include "base/clock.h"
#include "workloads/http/pool.h"
#include "workloads/http/protocols/grpc.h"
#include "workloads/http/protocols/http2_head.h"
#include "workloads/http/target.h"

enum {
    FRAME_HEAD_BYTES = 9,
    FRAME_BYTES_MAX = 16384, /* The default, which every peer takes and we never raise. */
    DEFAULT_WINDOW = 65535,
    RECEIVE_WINDOW = 1 << 30, /* So wide that it is never the bottleneck. */
    /* Until a server has said: the least that RFC 9113 recommends. */
    ASSUMED_STREAM_LIMIT = 100,
    /* Leaves numbers for every stream that may be waiting by then. */
    LAST_STREAM_ID = INT32_MAX - 4 * 65536,
    /* Bodies are added to the output only while it is smaller than this. */
    OUTPUT_BYTES = 256 * 1024,
    /* A server that provokes more answers than this, and reads none, is broken. */
    UNREAD_ANSWERS_MAX = 10000,
    REFUSALS_MAX = 5
};

struct stream {
    struct lp_pool_stream base;
    uint32_t id; /* 0 until it starts. */
    struct stream *next_in_bucket;
    struct lp_slice unsent; /* Of the body. */
    int64_t window;
    int64_t length; /* As the reply's head gave it, or -1. */
    uint64_t received_bytes;
    uint32_t unacknowledged_bytes;
    bool has_head;
    struct lp_grpc_call *call; /* NULL unless the job is gRPC. */
};

struct frame {
    uint32_t size, stream_id;
    uint8_t type, flags;
};

/* What starts afresh with each TCP connection. */
struct session {
    uint32_t next_id;
    uint32_t active, stream_limit;
    uint32_t uploading;     /* Active streams with some of their body unsent. */
    struct stream *waiting; /* The oldest that has not started. */
    int64_t window, initial_window;
    uint32_t unacknowledged_bytes, unread_answers;
    uint64_t heard_ns, pinged_ns;
    bool has_settings, has_sent_block;

    struct frame frame; /* The one that is arriving, once its head is whole. */
    bool is_in_frame;
    uint32_t frame_left;
    struct frame block; /* The HEADERS frame whose block is under way, if its stream_id is not 0. */
};

struct http2 {
    struct lp_pool_connection base;
    struct session session;
    struct stream **buckets; /* Active streams by their numbers. */
    uint32_t bucket_mask;
    struct lp_buffer output, sending;
    struct lp_buffer gathered; /* The part of a frame that has come. */
    struct lp_http2_reader reader;
    struct lp_io_flush flush;
};

/* What is the same in every request of a shape. */
struct shape {
    struct lp_buffer fields;
    struct lp_grpc_shape grpc;
};

struct shared {
    struct shape *shapes;
    uint32_t shape_count;
    uint32_t stream_limit; /* The last that a server gave, or 0. */
    struct http2 *writing; /* The connection that got the last request. */
    struct lp_buffer block;
};

static struct http2 *http2_of(struct lp_pool_connection *connection)
{
    return LP_CONTAINER(connection, struct http2, base);
}

static struct stream *stream_of(struct lp_pool_stream *stream)
{
    return (struct stream *)stream;
}

static bool is_open(const struct http2 *http2)
{
    return http2->base.transport.state == LP_CONNECTION_OPEN;
}

static uint32_t read_u32(const char *data)
{
    uint32_t value = 0;
    memcpy(&value, data, sizeof value);
    return be32toh(value);
}

static void write_u32(char *data, uint32_t value)
{
    value = htobe32(value);
    memcpy(data, &value, sizeof value);
}

static void put_frame(struct http2 *http2, uint8_t type, uint8_t flags, uint32_t stream_id,
                      struct lp_slice payload)
{
    char *head = lp_buffer_room(&http2->output, FRAME_HEAD_BYTES + payload.size);
    write_u32(head, (uint32_t)payload.size << 8 | type);
    head[4] = (char)flags;
    write_u32(head + 5, stream_id);
    memcpy(head + FRAME_HEAD_BYTES, payload.data, payload.size);
    http2->output.size += FRAME_HEAD_BYTES + payload.size;
    lp_io_flush_later(http2->base.transport.io, &http2->flush);
}

static void put_number(struct http2 *http2, uint8_t type, uint32_t stream_id, uint32_t number)
{
    char payload[4];
    write_u32(payload, number);
    put_frame(http2, type, 0, stream_id, (struct lp_slice){payload, sizeof payload});
}

static void put_body(struct http2 *http2, struct stream *stream)
{
    struct session *session = &http2->session;
    while (stream->unsent.size > 0 && stream->window > 0 && session->window > 0 &&
           http2->output.size < OUTPUT_BYTES) {
        int64_t room = LP_MIN(LP_MIN(stream->window, session->window), FRAME_BYTES_MAX);
        const struct lp_slice piece = {stream->unsent.data,
                                       LP_MIN(stream->unsent.size, (size_t)room)};
        stream->unsent = lp_slice_after(stream->unsent, piece.size);
        stream->window -= (int64_t)piece.size;
        session->window -= (int64_t)piece.size;
        session->uploading -= stream->unsent.size == 0;
        put_frame(http2, NGHTTP2_DATA, stream->unsent.size ? 0 : NGHTTP2_FLAG_END_STREAM,
                  stream->id, piece);
    }
}

static void put_bodies(struct http2 *http2)
{
    const struct session *session = &http2->session;
    for (struct lp_pool_stream *stream = http2->base.first;
         stream && session->uploading > 0 && session->window > 0; stream = stream->next)
        if (stream_of(stream)->id)
            put_body(http2, stream_of(stream));
}

static void flush(struct http2 *http2)
{
    struct lp_connection *transport = &http2->base.transport;
    if (!is_open(http2) || http2->output.size == 0 || lp_connection_is_sending(transport))
        return;
    const struct lp_buffer full = http2->output;
    http2->output = http2->sending;
    http2->output.size = http2->session.unread_answers = 0;
    http2->sending = full;
    lp_connection_send(transport, &(struct lp_message){.head = full.data, .head_size = full.size});
    put_bodies(http2);
}

static void on_flush(struct lp_io_flush *request)
{
    flush(LP_CONTAINER(request, struct http2, flush));
}

static void http2_sent(struct lp_connection *transport)
{
    flush(LP_CONTAINER(transport, struct http2, base.transport));
}

static struct stream **bucket_of(const struct http2 *http2, uint32_t id)
{
    return &http2->buckets[id >> 1 & http2->bucket_mask];
}

/* NULL for one that has ended, or was reset. */
static struct stream *find_stream(const struct http2 *http2, uint32_t id)
{
    struct stream *stream = *bucket_of(http2, id);
    while (stream && stream->id != id)
        stream = stream->next_in_bucket;
    return stream;
}

/* NULL if nothing of the request can be kept. */
static struct shape *shape_of(const struct http2 *http2, const struct lp_http_request *message)
{
    const struct shared *shared = http2->base.shared;
    return message->shape < shared->shape_count ? &shared->shapes[message->shape] : NULL;
}

static struct lp_slice make_block(struct http2 *http2, const struct lp_http_request *message)
{
    struct shared *shared = http2->base.shared;
    struct lp_buffer *block = &shared->block;
    uint64_t deadline_ns = http2->base.target->grpc_deadline_ns;
    block->size = 0;
    /* With a table of size 0, the server's setting for that size never calls for an answer. */
    if (!http2->session.has_sent_block)
        lp_buffer_add(block, lp_slice_of("\x20"));
    http2->session.has_sent_block = true;
    lp_http2_write_path(block, message->path);

    struct shape *shape = shape_of(http2, message);
    bool is_tls = http2->base.transport.tls != NULL;
    if (!shape ||
        message->varies & (LP_HTTP_HEADERS_VARY | (deadline_ns ? 0 : LP_HTTP_BODY_VARIES))) {
        lp_http2_write_fields(block, message, is_tls, deadline_ns);
    } else {
        if (shape->fields.size == 0)
            lp_http2_write_fields(&shape->fields, message, is_tls, deadline_ns);
        lp_buffer_add(block, (struct lp_slice){shape->fields.data, shape->fields.size});
    }
    return (struct lp_slice){block->data, block->size};
}

static void start_stream(struct http2 *http2, struct stream *stream)
{
    struct session *session = &http2->session;
    const struct lp_http_request *message = stream->base.exchange->message;
    stream->id = session->next_id;
    stream->window = session->initial_window;
    stream->next_in_bucket = *bucket_of(http2, stream->id);
    *bucket_of(http2, stream->id) = stream;
    session->next_id += 2;
    session->active++;
    session->uploading += stream->unsent.size > 0;

    struct lp_slice block = make_block(http2, message);
    uint8_t flags = stream->unsent.size ? 0 : NGHTTP2_FLAG_END_STREAM;
    for (uint8_t type = NGHTTP2_HEADERS; block.size > 0; type = NGHTTP2_CONTINUATION, flags = 0) {
        const struct lp_slice piece = {block.data, LP_MIN(block.size, FRAME_BYTES_MAX)};
        block = lp_slice_after(block, piece.size);
        put_frame(http2, type, flags | (block.size ? 0 : NGHTTP2_FLAG_END_HEADERS), stream->id,
                  piece);
    }
    put_body(http2, stream);
    if (message->closes || session->next_id > LAST_STREAM_ID)
        lp_pool_retire(&http2->base);
}

static struct stream *next_waiting(const struct stream *stream)
{
    struct lp_pool_stream *next = stream->base.next;
    while (next && stream_of(next)->id)
        next = next->next;
    return stream_of(next);
}

static void start_waiting(struct http2 *http2)
{
    struct session *session = &http2->session;
    while (session->waiting && session->active < session->stream_limit) {
        struct stream *stream = session->waiting;
        session->waiting = next_waiting(stream);
        start_stream(http2, stream);
    }
}

/* Forgets a stream that is about to end, to be resent or to be cancelled. */
static void drop_stream(struct http2 *http2, struct stream *stream)
{
    struct session *session = &http2->session;
    if (session->waiting == stream)
        session->waiting = next_waiting(stream);
    if (!stream->id)
        return;
    struct stream **link = bucket_of(http2, stream->id);
    while (*link != stream)
        link = &(*link)->next_in_bucket;
    *link = stream->next_in_bucket;
    session->active--;
    session->uploading -= stream->unsent.size > 0;
    stream->id = 0;
}

static void close_if_drained(struct http2 *http2, uint64_t now_ns)
{
    if (http2->base.is_retired && !http2->base.first && is_open(http2))
        lp_pool_close(&http2->base, now_ns);
}

static void end_stream(struct http2 *http2, struct stream *stream, int failure, uint64_t now_ns)
{
    drop_stream(http2, stream);
    start_waiting(http2);
    lp_stream_end(&stream->base, failure, now_ns);
    close_if_drained(http2, now_ns);
}

static void reset_stream(struct http2 *http2, struct stream *stream, int failure, uint64_t now_ns)
{
    put_number(http2, NGHTTP2_RST_STREAM, stream->id, NGHTTP2_PROTOCOL_ERROR);
    end_stream(http2, stream, failure, now_ns);
}

/* For a stream that the server says it has not acted on, or that it was never sent. A server that
 * refuses everything must not be asked for ever. */
static void resend_stream(struct http2 *http2, struct stream *stream, bool is_refusal,
                          uint64_t now_ns)
{
    bool was_sent = stream->id != 0;
    drop_stream(http2, stream);
    if (stream->base.exchange->first_byte_ns ||
        (is_refusal && ++stream->base.resends > REFUSALS_MAX)) {
        lp_stream_end(&stream->base, LP_FAILURE_STREAM_REFUSED, now_ns);
        return;
    }
    if (was_sent)
        lp_stream_count_resent(&stream->base);
    lp_stream_resend(&stream->base);
}

/* Moves the streams after `last_id`, and those that wait, to a new connection. */
static void retire(struct http2 *http2, uint32_t last_id, uint64_t now_ns)
{
    lp_pool_retire(&http2->base);
    for (struct lp_pool_stream *at = http2->base.first, *next = NULL; at; at = next) {
        next = at->next;
        if (stream_of(at)->id == 0 || stream_of(at)->id > last_id)
            resend_stream(http2, stream_of(at), last_id == 0, now_ns);
    }
    close_if_drained(http2, now_ns);
}

static void http2_submit(struct lp_pool_stream *base)
{
    struct stream *stream = stream_of(base);
    struct http2 *http2 = http2_of(base->connection);
    struct shared *shared = http2->base.shared;
    if (shared->writing != http2) {
        if (shared->writing)
            flush(shared->writing);
        shared->writing = http2;
    }
    const struct lp_http_request *message = base->exchange->message;
    stream->id = 0;
    stream->has_head = false;
    stream->received_bytes = stream->unacknowledged_bytes = 0;
    stream->unsent = message->body;
    if (http2->base.target->grpc_deadline_ns) {
        struct shape *shape = shape_of(http2, message);
        struct lp_error err;
        if (lp_grpc_start(&stream->call, http2->base.target->schema, message,
                          shape ? &shape->grpc : NULL, &stream->unsent, &err) < 0) {
            lp_pool_explain(http2->base.pool, "grpc", "a message was not sent: %s", err.text);
            lp_stream_end(base, LP_FAILURE_BAD_MESSAGE, lp_now_ns());
            return;
        }
    }
    struct session *session = &http2->session;
    if (!session->waiting && session->active < session->stream_limit)
        start_stream(http2, stream);
    else if (!session->waiting)
        session->waiting = stream;
    if (http2->base.target->streams == 1) /* Nothing can join it, and it has been dated. */
        flush(http2);
    if (session->waiting && session->has_settings &&
        session->stream_limit < http2->base.target->streams)
        lp_pool_explain(http2->base.pool, "streams",
                        "the server allows %u streams on a connection, so requests waited for "
                        "one; lower streams to spread them over more connections",
                        session->stream_limit);
}

static void end_reply(struct http2 *http2, struct stream *stream, const struct lp_http2_head *last,
                      uint64_t now_ns)
{
    struct lp_http_exchange *exchange = stream->base.exchange;
    if (stream->unsent.size > 0) /* The reply came early. */
        put_number(http2, NGHTTP2_RST_STREAM, stream->id, NGHTTP2_CANCEL);
    int failure = 0;
    if (stream->length >= 0 && stream->received_bytes < (uint64_t)stream->length) {
        failure = LP_FAILURE_TRUNCATED;
    } else if (stream->call) {
        const struct lp_buffer *text = &http2->reader.grpc_message;
        failure = lp_grpc_finish(stream->call, exchange, last ? last->grpc_status : -1,
                                 (struct lp_slice){text->data, last ? text->size : 0});
    }
    end_stream(http2, stream, failure, now_ns);
}

static void take_head(struct http2 *http2, struct stream *stream, bool ends, uint64_t now_ns)
{
    const struct lp_http2_head *head = &http2->reader.head;
    struct lp_http_exchange *exchange = stream->base.exchange;
    bool is_interim = head->status >= 100 && head->status < 200;
    bool is_valid = stream->has_head
                        ? ends && head->status < 0
                        : head->status >= 0 && head->status != 101 && !(is_interim && ends);
    if (head->is_malformed || !is_valid) {
        reset_stream(http2, stream, LP_FAILURE_MALFORMED, now_ns);
        return;
    }
    if (!stream->has_head && !is_interim) {
        stream->has_head = true;
        exchange->status = (uint16_t)head->status;
        bool has_body = !exchange->message->is_head && head->status != 204 && head->status != 304;
        stream->length = has_body ? head->length : 0;
    }
    if (ends)
        end_reply(http2, stream, head, now_ns);
}

/* Each function that takes a frame gives 0, or the failure of the whole connection. */

static int take_block(struct http2 *http2, const struct frame *frame, struct lp_slice piece,
                      uint64_t now_ns)
{
    struct session *session = &http2->session;
    bool is_first = frame->type == NGHTTP2_HEADERS;
    bool is_last = frame->flags & NGHTTP2_FLAG_END_HEADERS;
    if (is_first)
        session->block = *frame;
    struct stream *stream = find_stream(http2, frame->stream_id);
    struct lp_http_exchange *exchange = stream ? stream->base.exchange : NULL;
    if (stream && !exchange->first_byte_ns)
        exchange->first_byte_ns = now_ns;
    int failure = lp_http2_read_block(&http2->reader, piece, is_first, is_last, exchange);
    if (failure || !is_last)
        return failure;
    session->block.stream_id = 0;
    if (stream)
        take_head(http2, stream, session->block.flags & NGHTTP2_FLAG_END_STREAM, now_ns);
    return 0;
}

static void open_window(struct http2 *http2, uint32_t stream_id, uint32_t *used, size_t more)
{
    *used += (uint32_t)more;
    if (*used >= RECEIVE_WINDOW / 2) {
        put_number(http2, NGHTTP2_WINDOW_UPDATE, stream_id, *used);
        *used = 0;
    }
}

/* Takes a piece of a DATA frame, which with its padding used so much of the windows. */
static void take_data(struct http2 *http2, struct lp_slice piece, size_t used, uint64_t now_ns)
{
    struct session *session = &http2->session;
    open_window(http2, 0, &session->unacknowledged_bytes, used);
    struct stream *stream = find_stream(http2, session->frame.stream_id);
    if (!stream)
        return;
    stream->received_bytes += piece.size;
    if (!stream->has_head ||
        (stream->length >= 0 && stream->received_bytes > (uint64_t)stream->length)) {
        reset_stream(http2, stream, LP_FAILURE_MALFORMED, now_ns);
        return;
    }
    struct lp_http_exchange *exchange = stream->base.exchange;
    if (stream->call && exchange->status == 200) {
        lp_grpc_receive(stream->call, exchange, piece);
    } else {
        exchange->body_bytes += piece.size;
        if (piece.size > 0 && lp_exchange_wants_body(exchange, exchange->status))
            exchange->events->body(exchange, piece);
    }
    if (session->frame_left == 0 && session->frame.flags & NGHTTP2_FLAG_END_STREAM)
        end_reply(http2, stream, NULL, now_ns);
    else
        open_window(http2, stream->id, &stream->unacknowledged_bytes, used);
}

static int answer(struct http2 *http2, uint8_t type, struct lp_slice payload)
{
    put_frame(http2, type, NGHTTP2_FLAG_ACK, 0, payload);
    return ++http2->session.unread_answers > UNREAD_ANSWERS_MAX ? LP_FAILURE_MALFORMED : 0;
}

static int take_settings(struct http2 *http2, struct lp_slice payload)
{
    struct session *session = &http2->session;
    struct shared *shared = http2->base.shared;
    if (!session->has_settings)
        session->stream_limit = UINT32_MAX;
    session->has_settings = true;
    for (; payload.size > 0; payload = lp_slice_after(payload, 6)) {
        uint32_t setting = read_u32(payload.data) >> 16;
        uint32_t value = read_u32(payload.data + 2);
        if (setting == NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS)
            session->stream_limit = value;
        if (setting != NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE)
            continue;
        if (value > INT32_MAX)
            return LP_FAILURE_MALFORMED;
        for (struct lp_pool_stream *stream = http2->base.first; stream; stream = stream->next)
            stream_of(stream)->window += value - session->initial_window;
        session->initial_window = value;
    }
    shared->stream_limit = session->stream_limit;
    int failure = answer(http2, NGHTTP2_SETTINGS, lp_slice_of(""));
    put_bodies(http2);
    start_waiting(http2);
    return failure;
}

static int take_window_update(struct http2 *http2, uint32_t stream_id, uint32_t more)
{
    struct stream *stream = stream_id ? find_stream(http2, stream_id) : NULL;
    if (stream_id && !stream)
        return 0;
    int64_t *window = stream ? &stream->window : &http2->session.window;
    *window += more;
    if (more == 0 || *window > INT32_MAX)
        return LP_FAILURE_MALFORMED;
    if (stream)
        put_body(http2, stream);
    else
        put_bodies(http2);
    return 0;
}

static void explain_http1(const struct http2 *http2)
{
    lp_pool_explain(http2->base.pool, "protocol", "the server does not speak HTTP/2%s",
                    http2->base.target->grpc_deadline_ns ? ", which gRPC needs"
                                                         : "; set protocol to http1");
}

static void take_reset(struct http2 *http2, uint32_t stream_id, uint32_t code, uint64_t now_ns)
{
    struct stream *stream = find_stream(http2, stream_id);
    if (!stream)
        return;
    if (code == NGHTTP2_REFUSED_STREAM) {
        resend_stream(http2, stream, true, now_ns);
        start_waiting(http2);
        close_if_drained(http2, now_ns);
    } else if (code == NGHTTP2_HTTP_1_1_REQUIRED) {
        explain_http1(http2);
        end_stream(http2, stream, LP_FAILURE_WRONG_PROTOCOL, now_ns);
    } else {
        lp_pool_explain(http2->base.pool, "http2", "the server reset a stream with %s",
                        nghttp2_http2_strerror(code));
        end_stream(http2, stream, LP_FAILURE_STREAM_RESET, now_ns);
    }
}

static void take_goaway(struct http2 *http2, struct lp_slice payload, uint64_t now_ns)
{
    uint32_t code = read_u32(payload.data + 4);
    if (code != NGHTTP2_NO_ERROR)
        lp_pool_explain(http2->base.pool, "http2", "the server ended a connection with %s",
                        nghttp2_http2_strerror(code));
    retire(http2, read_u32(payload.data) & INT32_MAX, now_ns);
}

/* Cuts off the padding, and then so many bytes from the start. False if they do not fit. */
static bool unpad(const struct frame *frame, struct lp_slice *payload, size_t skipped)
{
    size_t padding = 0;
    if (frame->flags & NGHTTP2_FLAG_PADDED) {
        padding = payload->size ? (uint8_t)payload->data[0] : 0;
        skipped++;
    }
    if (skipped + padding > payload->size)
        return false;
    *payload = (struct lp_slice){payload->data + skipped, payload->size - skipped - padding};
    return true;
}

static int take_frame(struct http2 *http2, struct lp_slice payload, uint64_t now_ns)
{
    const struct frame *frame = &http2->session.frame;
    bool is_ack = frame->flags & NGHTTP2_FLAG_ACK;
    switch (frame->type) {
    case NGHTTP2_DATA:
        if (!unpad(frame, &payload, 0))
            return LP_FAILURE_MALFORMED;
        take_data(http2, payload, frame->size, now_ns);
        return 0;
    case NGHTTP2_HEADERS:
        if (!unpad(frame, &payload, frame->flags & NGHTTP2_FLAG_PRIORITY ? 5 : 0))
            return LP_FAILURE_MALFORMED;
        return take_block(http2, frame, payload, now_ns);
    case NGHTTP2_CONTINUATION:
        return take_block(http2, frame, payload, now_ns);
    case NGHTTP2_RST_STREAM:
        take_reset(http2, frame->stream_id, read_u32(payload.data), now_ns);
        return 0;
    case NGHTTP2_SETTINGS:
        return is_ack ? 0 : take_settings(http2, payload);
    case NGHTTP2_PING:
        return is_ack ? 0 : answer(http2, NGHTTP2_PING, payload);
    case NGHTTP2_GOAWAY:
        take_goaway(http2, payload, now_ns);
        return 0;
    case NGHTTP2_WINDOW_UPDATE:
        return take_window_update(http2, frame->stream_id, read_u32(payload.data) & INT32_MAX);
    default:
        return 0;
    }
}

/* Whether a frame of this type may have this size and this stream, and may come now. */
static bool is_allowed(const struct session *session, const struct frame *frame)
{
    bool is_ours = frame->stream_id & 1 && frame->stream_id < session->next_id;
    if (frame->size > FRAME_BYTES_MAX)
        return false;
    if (session->block.stream_id)
        return frame->type == NGHTTP2_CONTINUATION && frame->stream_id == session->block.stream_id;
    switch (frame->type) {
    case NGHTTP2_DATA:
    case NGHTTP2_HEADERS:
        return is_ours;
    case NGHTTP2_RST_STREAM:
        return is_ours && frame->size == 4;
    case NGHTTP2_SETTINGS:
        return frame->stream_id == 0 && frame->size % 6 == 0;
    case NGHTTP2_PING:
        return frame->stream_id == 0 && frame->size == 8;
    case NGHTTP2_GOAWAY:
        return frame->stream_id == 0 && frame->size >= 8;
    case NGHTTP2_WINDOW_UPDATE:
        return (is_ours || frame->stream_id == 0) && frame->size == 4;
    default: /* One that is unknown must be passed over. */
        return frame->type != NGHTTP2_PUSH_PROMISE && frame->type != NGHTTP2_CONTINUATION;
    }
}

/* Takes the next `size` bytes of the input, which may come over several reads. NULL until they all
 * have. */
static inline const char *gather(struct http2 *http2, struct lp_slice *input, size_t size)
{
    struct lp_buffer *gathered = &http2->gathered;
    const struct lp_slice piece = {input->data, LP_MIN(input->size, size - gathered->size)};
    *input = lp_slice_after(*input, piece.size);
    if (piece.size == size)
        return piece.data;
    lp_buffer_add(gathered, piece);
    if (gathered->size < size)
        return NULL;
    gathered->size = 0;
    return gathered->data;
}

static inline int take_input(struct http2 *http2, struct lp_slice *input, uint64_t now_ns)
{
    struct session *session = &http2->session;
    struct frame *frame = &session->frame;
    if (!session->is_in_frame) {
        const char *head = gather(http2, input, FRAME_HEAD_BYTES);
        if (!head)
            return 0;
        *frame = (struct frame){read_u32(head) >> 8, read_u32(head + 5) & INT32_MAX,
                                (uint8_t)head[3], (uint8_t)head[4]};
        if (!session->has_settings && frame->type != NGHTTP2_SETTINGS &&
            frame->type != NGHTTP2_GOAWAY) {
            explain_http1(http2);
            return LP_FAILURE_WRONG_PROTOCOL;
        }
        if (!is_allowed(session, frame))
            return LP_FAILURE_MALFORMED;
        session->frame_left = frame->size;
    }
    if (frame->type == NGHTTP2_DATA && !(frame->flags & NGHTTP2_FLAG_PADDED)) {
        const struct lp_slice piece = {input->data, LP_MIN(input->size, session->frame_left)};
        *input = lp_slice_after(*input, piece.size);
        session->frame_left -= (uint32_t)piece.size;
        session->is_in_frame = session->frame_left > 0;
        take_data(http2, piece, piece.size, now_ns);
        return 0;
    }
    const char *payload = gather(http2, input, frame->size);
    session->is_in_frame = !payload;
    session->frame_left = 0;
    return payload ? take_frame(http2, (struct lp_slice){payload, frame->size}, now_ns) : 0;
}

static void http2_received(struct lp_connection *transport, const char *data, size_t size,
                           uint64_t now_ns)
{
    struct http2 *http2 = LP_CONTAINER(transport, struct http2, base.transport);
    http2->session.heard_ns = now_ns;
    http2->session.pinged_ns = 0;
    for (struct lp_slice input = {data, size}; input.size > 0 && is_open(http2);) {
        int failure = take_input(http2, &input, now_ns);
        if (failure)
            lp_pool_abort(&http2->base, failure, now_ns);
    }
}

static void make_tables(struct http2 *http2)
{
    const struct lp_http_target *target = http2->base.target;
    struct shared *shared = http2->base.shared;
    if (!shared->shapes) {
        shared->shapes = lp_alloc_array(target->shape_count, sizeof *shared->shapes);
        shared->shape_count = target->shape_count;
    }
    while (http2->bucket_mask < target->streams)
        http2->bucket_mask = 2 * http2->bucket_mask + 1;
    free(http2->buckets);
    http2->buckets = lp_alloc_array((size_t)http2->bucket_mask + 1, sizeof(struct stream *));
}

static bool http2_opened(struct lp_pool_connection *connection, uint64_t now_ns)
{
    struct http2 *http2 = http2_of(connection);
    if (connection->transport.tls && !lp_tls_chose_http2(connection->transport.tls)) {
        explain_http1(http2);
        lp_pool_abort(connection, LP_FAILURE_WRONG_PROTOCOL, now_ns);
        return false;
    }
    const struct shared *shared = connection->shared;
    http2->session = (struct session){
        .next_id = 1,
        .stream_limit = shared->stream_limit ? shared->stream_limit : ASSUMED_STREAM_LIMIT,
        .window = DEFAULT_WINDOW,
        .initial_window = DEFAULT_WINDOW,
    };
    make_tables(http2);
    lp_http2_reader_start(&http2->reader);
    http2->flush.flush = on_flush;
    http2->output.size = http2->gathered.size = 0;

    char settings[12] = {
        [1] = NGHTTP2_SETTINGS_ENABLE_PUSH, [7] = NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE};
    write_u32(settings + 8, RECEIVE_WINDOW);
    lp_buffer_add(&http2->output, lp_slice_of(NGHTTP2_CLIENT_MAGIC));
    put_frame(http2, NGHTTP2_SETTINGS, 0, 0, (struct lp_slice){settings, sizeof settings});
    put_number(http2, NGHTTP2_WINDOW_UPDATE, 0, RECEIVE_WINDOW - DEFAULT_WINDOW);
    return true;
}

/* With no GOAWAY to say what the server acted on, the rule is that of HTTP/1.1. */
static bool resends_after_close(struct lp_pool_stream *base, int *failure)
{
    const struct lp_http_exchange *exchange = base->exchange;
    bool was_sent = stream_of(base)->id != 0;
    bool is_close = *failure == LP_FAILURE_CLOSED || *failure == ECONNRESET || *failure == EPIPE;
    if (exchange->first_byte_ns) {
        *failure = *failure == LP_FAILURE_CLOSED ? LP_FAILURE_TRUNCATED : *failure;
        return false;
    }
    if (!was_sent)
        return is_close && ++base->resends <= REFUSALS_MAX;
    if (!is_close || !base->reused || !exchange->message->is_idempotent || base->resends > 0)
        return false;
    base->resends++;
    lp_stream_count_resent(base);
    return true;
}

static void http2_ended(struct lp_pool_connection *connection, int failure, uint64_t now_ns)
{
    bool closed = !failure || failure == LP_FAILURE_TRUNCATED;
    lp_pool_end_streams(connection, closed ? LP_FAILURE_CLOSED : failure, resends_after_close,
                        now_ns);
}

/* A connection that has died without a word would take its slots' requests for ever. So a timeout
 * in silence sends a PING, and one more in which that gets no answer gives the connection up. */
static void http2_cancel(struct lp_pool_connection *connection, struct lp_pool_stream *base,
                         uint64_t now_ns)
{
    struct http2 *http2 = http2_of(connection);
    struct session *session = &http2->session;
    if (stream_of(base)->id)
        put_number(http2, NGHTTP2_RST_STREAM, stream_of(base)->id, NGHTTP2_CANCEL);
    drop_stream(http2, stream_of(base));
    if (session->pinged_ns && now_ns - session->pinged_ns >= (now_ns - base->began_ns) / 2) {
        retire(http2, INT32_MAX, now_ns);
        return;
    }
    if (!session->pinged_ns && session->heard_ns < base->began_ns) {
        session->pinged_ns = now_ns;
        put_frame(http2, NGHTTP2_PING, 0, 0, lp_slice_of("longpole"));
    }
    start_waiting(http2);
    close_if_drained(http2, now_ns);
}

static void connection_done(struct lp_pool_connection *connection)
{
    struct http2 *http2 = http2_of(connection);
    free(http2->buckets);
    lp_buffer_done(&http2->output);
    lp_buffer_done(&http2->sending);
    lp_buffer_done(&http2->gathered);
    lp_http2_reader_done(&http2->reader);
}

static void stream_done(struct lp_pool_stream *stream)
{
    lp_grpc_call_free(stream_of(stream)->call);
}

static void shared_done(void *memory)
{
    struct shared *shared = memory;
    for (uint32_t i = 0; i < shared->shape_count; i++) {
        lp_buffer_done(&shared->shapes[i].fields);
        lp_buffer_done(&shared->shapes[i].grpc.body);
    }
    free(shared->shapes);
    lp_buffer_done(&shared->block);
}

const struct lp_protocol lp_protocol_http2 = {
    .alpn = LP_ALPN_HTTP2,
    .connection_size = sizeof(struct http2),
    .stream_size = sizeof(struct stream),
    .shared_size = sizeof(struct shared),
    .opened = http2_opened,
    .submit = http2_submit,
    .received = http2_received,
    .sent = http2_sent,
    .ended = http2_ended,
    .cancel = http2_cancel,
    .connection_done = connection_done,
    .stream_done = stream_done,
    .shared_done = shared_done,
};
