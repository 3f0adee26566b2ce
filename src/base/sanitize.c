#include "base/sanitize.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

/* The size of the character at `text`, or 0 if it is not well formed. */
static size_t decode(const unsigned char *text, uint32_t *out)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80) {
        *out = text[0];
        return 1;
    }
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    size_t size = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    uint32_t code = text[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    if (code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *out = code;
    return size;
}

/* Includes line separators and direction marks, which would reverse later figures. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static char *clean(const char *text, bool keep_controls)
{
    char *result = lp_alloc(strlen(text) + 1);
    for (char *end = result; *text;) {
        uint32_t code = 0;
        size_t size = decode((const unsigned char *)text, &code);
        if (size == 0 || (!keep_controls && is_control(code)))
            *end++ = '?';
        else
            end = mempcpy(end, text, size);
        text += LP_MAX(size, 1);
    }
    return result;
}

char *lp_sanitize_utf8(const char *text)
{
    return clean(text, true);
}

char *lp_sanitize_line(const char *text)
{
    return clean(text, false);
}
