/* Finding a byte sixteen at a time. The text must be a stream's, which is padded with zeros: every
 * search stops at a zero byte, and may read a little past it. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/slice.h"

typedef unsigned char lp_bytes __attribute__((vector_size(16)));
typedef signed char lp_matches __attribute__((vector_size(16)));

static inline lp_bytes lp_scan_load(const char *at)
{
    lp_bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Bit n is set if byte n matched. */
static inline unsigned lp_scan_mask(lp_matches matches)
{
#ifdef __SSE2__
    typedef char plain __attribute__((vector_size(16)));
    return (unsigned)__builtin_ia32_pmovmskb128((plain)matches);
#else
    uint64_t halves[2];
    memcpy(halves, &matches, sizeof halves);
    unsigned mask = 0;
    for (unsigned i = 0; i < sizeof matches && (halves[0] | halves[1]) != 0; i++)
        mask |= (unsigned)(matches[i] & 1) << i;
    return mask;
#endif
}

/* The first `wanted`, line end or zero byte. */
static inline const char *lp_scan_line_for(const char *at, char wanted)
{
    for (;; at += sizeof(lp_bytes)) {
        lp_bytes bytes = lp_scan_load(at);
        unsigned mask =
            lp_scan_mask((bytes == (unsigned char)wanted) | (bytes == '\n') | (bytes == 0));
        if (mask)
            return at + __builtin_ctz(mask);
    }
}

/* The first `quote`, backslash or control character. */
static inline const char *lp_scan_string(const char *at, char quote)
{
    for (;; at += sizeof(lp_bytes)) {
        lp_bytes bytes = lp_scan_load(at);
        unsigned mask =
            lp_scan_mask((bytes == (unsigned char)quote) | (bytes == '\\') | (bytes < ' '));
        if (mask)
            return at + __builtin_ctz(mask);
    }
}

/* How many of the text's bytes are `wanted`. It needs no padding. */
static inline size_t lp_scan_count(struct lp_slice text, char wanted)
{
    enum {
        STRIDE = 4 * sizeof(lp_bytes),
        BLOCK = 63 * STRIDE /* So that no count of a lane passes 255. */
    };
    size_t count = 0, at = 0;
    for (; at + BLOCK <= text.size; at += BLOCK) {
        lp_bytes counts = {0};
        for (const char *from = text.data + at; from < text.data + at + BLOCK; from += STRIDE)
            counts -= (lp_bytes)(((lp_scan_load(from) == (unsigned char)wanted) +
                                  (lp_scan_load(from + 16) == (unsigned char)wanted)) +
                                 ((lp_scan_load(from + 32) == (unsigned char)wanted) +
                                  (lp_scan_load(from + 48) == (unsigned char)wanted)));
        for (size_t lane = 0; lane < sizeof counts; lane++)
            count += counts[lane];
    }
    for (; at < text.size; at++)
        count += text.data[at] == wanted;
    return count;
}

/* As memmem() for a needle of two bytes or more, but quicker on a line, since it prepares nothing.
 * It reads only the text, which needs no padding. */
static inline const char *lp_scan_find(struct lp_slice text, struct lp_slice needle)
{
    if (text.size < needle.size - 1 + sizeof(lp_bytes))
        return text.size < needle.size ? NULL
                                       : memmem(text.data, text.size, needle.data, needle.size);
    const unsigned char first = (unsigned char)needle.data[0];
    const unsigned char last = (unsigned char)needle.data[needle.size - 1];
    const char *final = text.data + text.size - (needle.size - 1) - sizeof(lp_bytes);
    for (const char *at = text.data;; at += sizeof(lp_bytes)) {
        at = at < final ? at : final;
        unsigned mask = lp_scan_mask((lp_scan_load(at) == first) &
                                     (lp_scan_load(at + needle.size - 1) == last));
        for (; mask; mask &= mask - 1)
            if (memcmp(at + __builtin_ctz(mask), needle.data, needle.size) == 0)
                return at + __builtin_ctz(mask);
        if (at == final)
            return NULL;
    }
}
