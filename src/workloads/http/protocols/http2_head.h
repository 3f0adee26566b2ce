/* The header blocks of HTTP/2 (RFC 7541). A request's is written with no dynamic table, so it is
 * the same on every connection and can be kept. A reply's is read by nghttp2. */
#pragma once

#include "base/buffer.h"
#include "workloads/http/exchange.h"

/* Each adds to a block. The path must come first. */
void lp_http2_write_path(struct lp_buffer *block, struct lp_slice path);
/* All the rest. A `grpc_deadline_ns` other than 0 makes it the head of a gRPC call. */
void lp_http2_write_fields(struct lp_buffer *block, const struct lp_http_request *request,
                           bool is_tls, uint64_t grpc_deadline_ns);

/* What a block says that bears on a reply's outcome. Each number is -1 if it is absent. */
struct lp_http2_head {
    int32_t status, grpc_status;
    int64_t length;
    bool is_malformed;
};

/* One for each connection. It starts zeroed. */
struct lp_http2_reader {
    struct lp_http2_head head;     /* Of the block that was read last. */
    struct lp_buffer grpc_message; /* Likewise, as it was sent. */

    /* The rest is private. */
    struct nghttp2_hd_inflater *inflater;
    size_t block_bytes;
    /* Blocks that left the table as it was, and so mean the same if they come again. Two, since a
     * gRPC reply has a head and trailers. */
    struct {
        struct lp_buffer block;
        struct lp_http2_head head;
    } known[2];
    unsigned next_known;
};

/* Before each connection. */
void lp_http2_reader_start(struct lp_http2_reader *reader);
void lp_http2_reader_done(struct lp_http2_reader *reader);
/* Reads the next piece of a block, and tells the exchange, which may be NULL, the headers that it
 * asks for. Gives 0, or the failure of the whole connection. */
int lp_http2_read_block(struct lp_http2_reader *reader, struct lp_slice piece, bool is_first,
                        bool is_last, struct lp_http_exchange *exchange);
