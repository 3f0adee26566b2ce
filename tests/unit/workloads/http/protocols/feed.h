/* Feeds a parser a text in pieces, as a socket would. */
#pragma once

#include <stdlib.h>

#include "unit.h"

#include "base/memory.h"
#include "workloads/http/protocols/parser.h"

struct parsed {
    struct lp_http_parser parser;
    enum lp_http_progress progress;
    size_t used;
};

/* The first piece has `first` bytes and each later one `step`. Each is a copy of just its size, so
 * that a sanitizer sees a read past it, or is NULL where the parser has no use for it. */
static inline struct parsed feed(enum lp_http_kind kind, const char *text, size_t size,
                                 size_t first, size_t step)
{
    struct parsed parsed = {.progress = LP_HTTP_MORE};
    lp_http_parser_start(&parsed.parser, kind, NULL);
    for (size_t most = first; parsed.progress == LP_HTTP_MORE && parsed.used < size; most = step) {
        size_t piece_size = LP_MIN(most, size - parsed.used);
        LP_AUTO(lp_freep) char *piece = NULL;
        if (piece_size > lp_http_parser_opaque_bytes(&parsed.parser))
            piece = memcpy(lp_alloc(piece_size), text + parsed.used, piece_size);
        size_t left = piece_size;
        parsed.progress = lp_http_parse(&parsed.parser, piece, &left);
        parsed.used += piece_size - left;
    }
    return parsed;
}
