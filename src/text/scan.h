/* Finding a byte sixteen at a time. The text must be a stream's, which is padded with zeros: every
 * search stops at a zero byte, and may read a little past it. */
#pragma once

#include <stdint.h>
#include <string.h>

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
