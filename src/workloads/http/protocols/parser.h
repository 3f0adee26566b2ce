/* Finds where HTTP/1 messages end, in a stream that may be split at any byte. It keeps only what
 * framing needs, in a fixed size: heads are skimmed and bodies are counted, never stored. An owner
 * that wants to see headers or bodies gives it a listener. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/slice.h"

/* A head, or a chunk's size line, or the trailers, may be this long. */
#define LP_HTTP_HEAD_MAX (256U * 1024)

enum lp_http_kind {
    LP_HTTP_REQUEST,
    LP_HTTP_REPLY,
    LP_HTTP_REPLY_TO_HEAD,
};

enum lp_http_progress {
    LP_HTTP_MORE,
    LP_HTTP_DONE,
    LP_HTTP_MALFORMED,
    LP_HTTP_OVERSIZED,
};

/* Borrowed for the length of a call. Neither part has white space around it or ends with a NUL. */
struct lp_http_header {
    const char *name, *value;
    size_t name_size, value_size;
    bool is_cut; /* The line was longer than the listener's buffer, and this is its start. */
};

#define LP_HTTP_INITIAL(letter) (UINT32_C(1) << ((letter)&31))

/* One for each parser, inside its owner's struct. What it is told does not depend on how the stream
 * is split, except for the size of the body's pieces. */
struct lp_http_listener {
    /* Called for each header whose name starts with one of `initials`, a union of LP_HTTP_INITIAL()
     * in either case; it may be NULL if that is 0. Trailers, folded lines and the headers of
     * interim replies are left out. */
    void (*header)(struct lp_http_listener *listener, const struct lp_http_header *header);
    uint32_t initials;
    char *buffer; /* For a header that comes in pieces. */
    uint32_t buffer_size;
    /* The next piece of the body, without chunk framing. `data` is NULL where the owner gave NULL
     * to lp_http_parse(). May be NULL. */
    void (*body)(struct lp_http_listener *listener, const char *data, size_t size);
};

struct lp_http_parser {
    /* Valid once the message is done. */
    uint64_t body_bytes;
    uint16_t status; /* Of a reply. Interim ones (1xx) are passed over. */
    bool is_head;    /* Of a request. */
    bool is_old;     /* HTTP/1.0 */
    bool keep_alive;

    bool started; /* Some of the message has come. */

    /* The rest is private. */
    uint8_t kind, state;
    bool has_length, encoded, chunked, says_close, says_keep_alive;
    uint8_t line_size;
    uint32_t head_bytes;
    uint32_t header_size; /* So far, of a line that is being gathered for the listener. */
    uint64_t left;
    struct lp_http_listener *listener;
    char line[128]; /* The start and the end of a line that came in pieces or is longer. */
};

/* The last head that a parser was given in one piece, and what it came to. It starts zeroed. */
struct lp_http_known_head {
    struct lp_http_parser after;
    enum lp_http_progress progress;
    size_t size;
    char bytes[1024];
};

/* Before each message. Borrows the listener, which may be NULL. */
void lp_http_parser_start(struct lp_http_parser *parser, enum lp_http_kind kind,
                          struct lp_http_listener *listener);
/* Stops after the last byte of a message, and sets *size to how many bytes were left over. */
enum lp_http_progress lp_http_parse(struct lp_http_parser *parser, const char *data, size_t *size);
/* The same, but a head that is byte for byte the known one is not parsed again. Most are. */
enum lp_http_progress lp_http_parse_known(struct lp_http_parser *parser,
                                          struct lp_http_known_head *known, const char *data,
                                          size_t *size);
/* How many of the next bytes are body whatever they hold. For them, `data` may be NULL. */
uint64_t lp_http_parser_opaque_bytes(const struct lp_http_parser *parser);
/* How much of the listener's buffer holds the start of a header. */
size_t lp_http_parser_gathered_bytes(const struct lp_http_parser *parser);
/* Whether the head has ended and a body follows it. */
bool lp_http_parser_is_in_body(const struct lp_http_parser *parser);
/* Whether the peer's closing now would complete the message, whose body has no other end. */
bool lp_http_parser_ends_at_close(const struct lp_http_parser *parser);

/* Takes the next of some whole lines of "Name: value\r\n"; false after the last. */
bool lp_http_next_header(struct lp_slice *lines, struct lp_slice *name, struct lp_slice *value);
