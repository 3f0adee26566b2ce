/* Bytes that are appended to. A buffer that is emptied keeps its memory, so one that is used again
 * and again soon stops allocating. A zeroed struct is empty. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"
#include "base/slice.h"

struct lp_buffer {
    char *data;
    size_t size, capacity;
};

static inline void lp_buffer_done(struct lp_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct lp_buffer){0};
}

/* The end of the bytes, with room for `size` more and a NUL. The caller adds to `size`. */
static inline char *lp_buffer_room(struct lp_buffer *buffer, size_t size)
{
    if (__builtin_expect(buffer->size + size >= buffer->capacity, 0)) {
        buffer->capacity = buffer->size + buffer->size / 2 + size + 32;
        buffer->data = lp_resize(buffer->data, buffer->capacity, 1);
    }
    return buffer->data + buffer->size;
}

static inline void lp_buffer_add(struct lp_buffer *buffer, struct lp_slice bytes)
{
    memcpy(lp_buffer_room(buffer, bytes.size), bytes.data, bytes.size);
    buffer->size += bytes.size;
}

static inline void lp_buffer_add_text(struct lp_buffer *buffer, const char *text)
{
    lp_buffer_add(buffer, lp_slice_of(text));
}

static inline void lp_buffer_add_byte(struct lp_buffer *buffer, char byte)
{
    *lp_buffer_room(buffer, 1) = byte;
    buffer->size++;
}

static inline void lp_buffer_add_decimal(struct lp_buffer *buffer, unsigned long long value)
{
    char digits[20];
    char *at = digits + sizeof digits;
    do
        *--at = (char)('0' + value % 10);
    while ((value /= 10) > 0);
    lp_buffer_add(buffer, (struct lp_slice){at, (size_t)(digits + sizeof digits - at)});
}

/* Valid until the buffer is next changed. */
static inline struct lp_slice lp_buffer_slice(const struct lp_buffer *buffer)
{
    return (struct lp_slice){buffer->data ? buffer->data : "", buffer->size};
}

/* The same, followed by a NUL. */
static inline struct lp_slice lp_buffer_terminate(struct lp_buffer *buffer)
{
    *lp_buffer_room(buffer, 0) = '\0';
    return lp_buffer_slice(buffer);
}
