/* Streams over text in memory, for the readers' tests. */
#pragma once

#include <stdlib.h>

#include "text/stream.h"
#include "unit.h"

/* A literal that may hold zero bytes. */
#define BYTES(literal) ((struct lp_slice){literal, sizeof(literal) - 1})

#define assert_slice(slice, want)                                                                  \
    do {                                                                                           \
        struct lp_slice got_ = (slice);                                                            \
        if (!lp_slice_is(got_, (want)))                                                            \
            fail_msg("\"%.*s\" is not \"%s\"", LP_SLICE_ARGUMENTS(got_), (want));                  \
    } while (0)

static inline struct lp_stream *stream_of(const char *text)
{
    struct lp_error err;
    struct lp_stream *stream = NULL;
    assert_int_equal(lp_stream_open_memory("f", lp_slice_of(text), &stream, &err), 0);
    return stream;
}

/* A new string: `before`, `count` times `filler`, and `after`. */
static inline char *padded(const char *before, char filler, size_t count, const char *after)
{
    char *text = lp_alloc(strlen(before) + count + strlen(after) + 1);
    char *rest = (char *)memset(stpcpy(text, before), filler, count) + count;
    memcpy(rest, after, strlen(after) + 1);
    return text;
}
