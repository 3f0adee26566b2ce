#include "workloads/http/protocols/http2_head.h"

#include <ctype.h>
#include <inttypes.h>
#include <nghttp2/nghttp2.h>

#include "base/clock.h"
#include "engine/counters.h"
#include "workloads/http/protocols/parser.h"

/* Entries of the static table. */
enum {
    AUTHORITY = 1,
    METHOD_GET = 2,
    METHOD_POST = 3,
    PATH = 4,
    SCHEME_HTTP = 6,
    SCHEME_HTTPS = 7,
    INDEXED = 0x80
};

static void write_byte(struct lp_buffer *block, size_t byte)
{
    *lp_buffer_room(block, 1) = (char)byte;
    block->size++;
}

static void write_text(struct lp_buffer *block, struct lp_slice text)
{
    write_byte(block, LP_MIN(text.size, 127));
    if (text.size >= 127) {
        size_t rest = text.size - 127;
        for (; rest >= 128; rest >>= 7)
            write_byte(block, rest | 128);
        write_byte(block, rest);
    }
    lp_buffer_add(block, text);
}

static void write_field(struct lp_buffer *block, struct lp_slice name, struct lp_slice value)
{
    write_byte(block, 0);
    write_text(block, name);
    for (char *at = block->data + block->size - name.size; at < block->data + block->size; at++)
        *at = (char)tolower((unsigned char)*at);
    write_text(block, value);
}

void lp_http2_write_path(struct lp_buffer *block, struct lp_slice path)
{
    write_byte(block, PATH);
    write_text(block, path);
}

/* RFC 9113, section 8.2.2. */
static bool is_left_out(struct lp_slice name, struct lp_slice value, bool is_grpc)
{
    if (lp_slice_is_like(name, "te"))
        return is_grpc || !lp_slice_is(value, "trailers");
    return lp_slice_is_like(name, "connection") || lp_slice_is_like(name, "keep-alive") ||
           lp_slice_is_like(name, "proxy-connection") || lp_slice_is_like(name, "upgrade") ||
           lp_slice_is_like(name, "transfer-encoding") ||
           (is_grpc &&
            (lp_slice_is_like(name, "content-length") || lp_slice_is_like(name, "content-type")));
}

/* A timeout has at most eight digits. It is rounded up, so the server never gives up first. */
static void write_deadline(struct lp_buffer *block, uint64_t deadline_ns)
{
    uint64_t unit_ns = deadline_ns < 99999 * LP_S ? LP_MS : LP_S;
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64 "%c", (deadline_ns + unit_ns - 1) / unit_ns,
             unit_ns == LP_MS ? 'm' : 'S');
    write_field(block, lp_slice_of("grpc-timeout"), lp_slice_of(text));
}

void lp_http2_write_fields(struct lp_buffer *block, const struct lp_http_request *request,
                           bool is_tls, uint64_t grpc_deadline_ns)
{
    bool is_grpc = grpc_deadline_ns > 0;
    if (is_grpc || lp_slice_is(request->method, "POST")) {
        write_byte(block, INDEXED | METHOD_POST);
    } else if (lp_slice_is(request->method, "GET")) {
        write_byte(block, INDEXED | METHOD_GET);
    } else {
        write_byte(block, METHOD_GET); /* For its name. */
        write_text(block, request->method);
    }
    write_byte(block, INDEXED | (is_tls ? SCHEME_HTTPS : SCHEME_HTTP));
    write_byte(block, AUTHORITY);
    write_text(block, request->authority);
    if (is_grpc) {
        write_field(block, lp_slice_of("content-type"), lp_slice_of("application/grpc"));
        write_field(block, lp_slice_of("te"), lp_slice_of("trailers"));
    }
    bool has_deadline = false;
    for (struct lp_slice rest = request->headers, name, value;
         lp_http_next_header(&rest, &name, &value);) {
        has_deadline |= lp_slice_is_like(name, "grpc-timeout");
        if (!is_left_out(name, value, is_grpc))
            write_field(block, name, value);
    }
    if (is_grpc && !has_deadline)
        write_deadline(block, grpc_deadline_ns);
}

static void forget_blocks(struct lp_http2_reader *reader)
{
    reader->known[0].block.size = reader->known[1].block.size = 0;
}

void lp_http2_reader_start(struct lp_http2_reader *reader)
{
    if (reader->inflater)
        nghttp2_hd_inflate_del(reader->inflater);
    if (nghttp2_hd_inflate_new(&reader->inflater) != 0)
        abort(); /* Out of memory, as in lp_alloc(). */
    forget_blocks(reader);
}

void lp_http2_reader_done(struct lp_http2_reader *reader)
{
    if (reader->inflater)
        nghttp2_hd_inflate_del(reader->inflater);
    lp_buffer_done(&reader->grpc_message);
    lp_buffer_done(&reader->known[0].block);
    lp_buffer_done(&reader->known[1].block);
}

static size_t read_integer(const uint8_t **at, uint8_t mask)
{
    size_t value = *(*at)++ & mask;
    for (unsigned shift = 0, more = value == mask; more; shift += 7) {
        more = **at & 128;
        value += (size_t)(*(*at)++ & 127) << shift;
    }
    return value;
}

/* The block must be one that nghttp2 took whole, since no bound is checked. */
static bool changes_table(struct lp_slice block)
{
    const uint8_t *at = (const uint8_t *)block.data;
    while (at < (const uint8_t *)block.data + block.size) {
        if (*at & INDEXED) {
            read_integer(&at, 127);
            continue;
        }
        if (*at & 0x60) /* A field to add, or a new size. */
            return true;
        for (int texts = read_integer(&at, 15) ? 1 : 2; texts > 0; texts--) {
            size_t size = read_integer(&at, 127);
            at += size;
        }
    }
    return false;
}

/* -1 for anything but digits. */
static int64_t read_number(struct lp_slice text)
{
    int64_t number = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!lp_is_digit(text.data[i]) || i == 18)
            return -1;
        number = number * 10 + (text.data[i] - '0');
    }
    return text.size ? number : -1;
}

static void take_field(struct lp_http2_reader *reader, struct lp_slice name, struct lp_slice value,
                       struct lp_http_exchange *exchange)
{
    struct lp_http2_head *head = &reader->head;
    if (name.size == 0 || name.data[0] == ':') {
        int64_t status = value.size == 3 ? read_number(value) : -1;
        head->is_malformed |= !lp_slice_is(name, ":status") || head->status >= 0 || status < 100;
        head->status = (int32_t)status;
        return;
    }
    if (lp_slice_is(name, "content-length")) {
        int64_t length = read_number(value);
        head->is_malformed |= length < 0 || (head->length >= 0 && head->length != length);
        head->length = length;
    } else if (lp_slice_is(name, "grpc-status")) {
        int64_t status = read_number(value);
        head->grpc_status = status < 0 || status > INT32_MAX ? INT32_MAX : (int32_t)status;
    } else if (lp_slice_is(name, "grpc-message")) {
        lp_buffer_add(&reader->grpc_message, value);
    }
    if (exchange && head->status >= 200 &&
        exchange->header_initials & LP_HTTP_INITIAL(name.data[0])) {
        exchange->status = (uint16_t)head->status;
        exchange->events->header(exchange, name, value);
    }
}

static int inflate(struct lp_http2_reader *reader, struct lp_slice piece, bool is_last,
                   struct lp_http_exchange *exchange)
{
    for (;;) {
        nghttp2_nv field;
        int flags = 0;
        ssize_t used = nghttp2_hd_inflate_hd2(reader->inflater, &field, &flags,
                                              (const uint8_t *)piece.data, piece.size, is_last);
        if (used < 0)
            return LP_FAILURE_MALFORMED;
        piece = lp_slice_after(piece, (size_t)used);
        if (flags & NGHTTP2_HD_INFLATE_EMIT) {
            reader->block_bytes += field.namelen + field.valuelen + 4;
            if (reader->block_bytes > (size_t)LP_HTTP_HEAD_MAX)
                return LP_FAILURE_OVERSIZED;
            take_field(reader, (struct lp_slice){(char *)field.name, field.namelen},
                       (struct lp_slice){(char *)field.value, field.valuelen}, exchange);
        }
        if (flags & NGHTTP2_HD_INFLATE_FINAL)
            return nghttp2_hd_inflate_end_headers(reader->inflater);
        if (!(flags & NGHTTP2_HD_INFLATE_EMIT) && piece.size == 0)
            return 0;
    }
}

static bool recall(struct lp_http2_reader *reader, struct lp_slice block)
{
    for (size_t i = 0; i < LP_COUNT(reader->known); i++) {
        const struct lp_buffer *known = &reader->known[i].block;
        if (known->size > 0 && lp_slice_equal((struct lp_slice){known->data, known->size}, block)) {
            reader->head = reader->known[i].head;
            return true;
        }
    }
    return false;
}

int lp_http2_read_block(struct lp_http2_reader *reader, struct lp_slice piece, bool is_first,
                        bool is_last, struct lp_http_exchange *exchange)
{
    bool is_whole = is_first && is_last;
    if (is_first) {
        reader->grpc_message.size = reader->block_bytes = 0;
        if (is_whole && !(exchange && exchange->header_initials) && recall(reader, piece))
            return 0;
        reader->head = (struct lp_http2_head){.status = -1, .grpc_status = -1, .length = -1};
    }
    int failure = inflate(reader, piece, is_last, exchange);
    if (failure || !is_whole || changes_table(piece)) {
        forget_blocks(reader);
    } else if (reader->head.grpc_status <= 0) { /* A failure's message is not kept. */
        unsigned i = reader->next_known++ % LP_COUNT(reader->known);
        reader->known[i].block.size = 0;
        lp_buffer_add(&reader->known[i].block, piece);
        reader->known[i].head = reader->head;
    }
    return failure;
}
