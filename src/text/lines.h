/* The lines of text that is already in memory. */
#pragma once

#include "base/slice.h"

/* Takes the first line, and its end, off *rest; gives it without its end. */
static inline struct lp_slice lp_lines_take(struct lp_slice *rest)
{
    const char *end = memchr(rest->data, '\n', rest->size);
    const struct lp_slice line = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = lp_slice_after(*rest, line.size + (end != NULL));
    return line;
}
