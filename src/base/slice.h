/* A borrowed piece of text, not followed by a NUL. Readers hand these out instead of copies. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <strings.h>

struct lp_slice {
    const char *data; /* Never NULL, even when the size is 0. */
    size_t size;
};

#define LP_NO_BREAK_SPACE "\u00a0"

/* For a "%.*s" in a format. */
#define LP_SLICE_ARGUMENTS(slice) (int)(slice).size, (slice).data

static inline struct lp_slice lp_slice_of(const char *text)
{
    return (struct lp_slice){text, strlen(text)};
}

static inline bool lp_slice_equal(struct lp_slice a, struct lp_slice b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* With a literal, this compiles to a comparison of the size and of a word or two. */
static inline bool lp_slice_is(struct lp_slice slice, const char *text)
{
    return slice.size == strlen(text) && memcmp(slice.data, text, strlen(text)) == 0;
}

/* The same in any ASCII letter case. */
static inline bool lp_slice_is_like(struct lp_slice slice, const char *text)
{
    return slice.size == strlen(text) && strncasecmp(slice.data, text, slice.size) == 0;
}

static inline bool lp_slice_contains(struct lp_slice slice, const char *text)
{
    return memmem(slice.data, slice.size, text, strlen(text)) != NULL;
}

static inline bool lp_slice_starts(struct lp_slice slice, const char *text)
{
    return slice.size >= strlen(text) && memcmp(slice.data, text, strlen(text)) == 0;
}

/* All but the first `count` bytes, which it must have. */
static inline struct lp_slice lp_slice_after(struct lp_slice slice, size_t count)
{
    return (struct lp_slice){slice.data + count, slice.size - count};
}

static inline bool lp_is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static inline bool lp_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline struct lp_slice lp_slice_trim(struct lp_slice slice)
{
    while (slice.size > 0 && lp_is_space(slice.data[0]))
        slice = lp_slice_after(slice, 1);
    while (slice.size > 0 && lp_is_space(slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}
