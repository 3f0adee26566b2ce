/* Finds where HTTP/1 messages end, in a stream that may be split at any byte. It keeps only what
 * framing needs, in a fixed size: heads are skimmed and bodies are counted, never stored. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
    bool has_length, encoded, chunked, says_close, says_keep_alive, expects;
    uint8_t line_size;
    uint32_t head_bytes;
    uint64_t left;
    char line[128]; /* The start and the end of a line that came in pieces or is longer. */
};

void lp_http_parser_start(struct lp_http_parser *parser, enum lp_http_kind kind);
/* Stops after the last byte of a message, and sets *size to how many bytes were left over. */
enum lp_http_progress lp_http_parse(struct lp_http_parser *parser, const char *data, size_t *size);
/* How many of the next bytes are body whatever they hold. For them, `data` may be NULL. */
uint64_t lp_http_parser_opaque_bytes(const struct lp_http_parser *parser);
/* True, once, while a request waits for "100 Continue" before it sends its body. */
bool lp_http_parser_take_expectation(struct lp_http_parser *parser);
/* Whether the peer's closing now would complete the message, whose body has no other end. */
bool lp_http_parser_ends_at_close(const struct lp_http_parser *parser);
