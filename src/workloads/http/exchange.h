/* One request and its reply, in any protocol. What chooses requests and judges replies lies above
 * this header; the pool and the protocols lie below it, and never give the flow an outcome. */
#pragma once

#include <stdint.h>

#include "base/slice.h"
#include "engine/slots.h"
#include "workloads/http/connection.h"

/* The parts in which requests of one shape differ. */
enum {
    LP_HTTP_PATH_VARIES = 1 << 0,
    LP_HTTP_HEADERS_VARY = 1 << 1,
    LP_HTTP_BODY_VARIES = 1 << 2,
};

/* The shape of a request that has nothing in common with others. */
#define LP_HTTP_NO_SHAPE UINT32_MAX

/* A request is held as HTTP/1.1 writes it, with its parts marked. HTTP/1 sends `wire` as it is. Any
 * other protocol encodes the parts, and leaves out Connection, Transfer-Encoding and the like. */
struct lp_http_request {
    struct lp_message wire;
    struct lp_slice method, path; /* The path has its query. */
    struct lp_slice authority;    /* The value of Host. */
    struct lp_slice headers;      /* All but Host, as lines of "Name: value\r\n". */
    struct lp_slice body;
    uint32_t origin; /* An index in the target's origins. */
    /* Below the target's shape_count. Requests of one shape are the same except where `varies`
     * says, so a protocol may encode the rest once. Content-Length varies with the body alone. */
    uint32_t shape;
    uint8_t varies;
    bool is_head;
    bool is_idempotent; /* It may be sent again when a reused connection closes before a reply. */
    bool closes;        /* The connection is not to be used again. */
    /* How many more requests follow the first in `wire`, pipelined. The parts are the first's. */
    uint32_t pipelined;
};

struct lp_http_exchange;

struct lp_http_reply_events {
    /* Each header of the final reply that `header_initials` asks for, and `status` is set by then.
     * Both slices are borrowed for the call; the name is in any letter case. */
    void (*header)(struct lp_http_exchange *exchange, struct lp_slice name, struct lp_slice value);
    /* The next piece of the body, without framing, if `wants_body`. */
    void (*body)(struct lp_http_exchange *exchange, struct lp_slice piece);
    /* A pipelined reply has ended, and it is not the last. May be NULL without pipelining. */
    void (*replied)(struct lp_http_exchange *exchange, uint64_t now_ns);
    /* The last event, unless the exchange is cancelled. `failure` is 0 for a whole reply of any
     * status, or else an errno or an lp_failure. The slot's stream is free by then, so this may
     * send the slot's next request. */
    void (*ended)(struct lp_http_exchange *exchange, int failure, uint64_t now_ns);
};

/* One for each slot, inside its sender's struct. */
struct lp_http_exchange {
    /* The sender sets these. The message lasts until the exchange has ended or is cancelled. */
    struct lp_request *request;
    const struct lp_http_request *message;
    const struct lp_http_reply_events *events;
    /* A union of LP_HTTP_INITIAL(), which others may join. */
    uint32_t header_initials;
    /* The body() event may clear these two, to be told no more of the body. */
    bool wants_body;
    bool wants_failed_body; /* The body too, but only under a status of 400 or more. */

    /* The pool zeroes these at the send, and the protocol sets them. */
    uint16_t status;
    uint64_t body_bytes;
    uint64_t first_byte_ns; /* When the reply began to arrive. */
};
