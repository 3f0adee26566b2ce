#include "text/encoding.h"

#include "text/scan.h"

#define BYTE_ORDER_MARK 0xfeff
#define REPLACEMENT 0xfffd
#define LONGEST_CHARACTER 4

/* Bytes 0x80 to 0x9f; the others are their own code points. */
static const uint16_t windows_1252[32] = {
    0x20ac, 0xfffd, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
    0x2039, 0x0152, 0xfffd, 0x017d, 0xfffd, 0xfffd, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
    0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0xfffd, 0x017e, 0x0178,
};

static bool is_surrogate(unsigned code)
{
    return code >= 0xd800 && code < 0xe000;
}

unsigned lp_utf16_pair(unsigned high, unsigned low)
{
    bool paired = high >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10;
    return paired ? 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)) : 0;
}

char *lp_utf8_put(char *out, unsigned code_point)
{
    static const unsigned leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned code = is_surrogate(code_point) ? REPLACEMENT : code_point;
    unsigned more = (unsigned)((code >= 0x80) + (code >= 0x800) + (code >= 0x10000));
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

/* The size of the character at the start, or 0 if it is not well-formed UTF-8. */
static size_t read_utf8(struct lp_slice bytes, unsigned *out)
{
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)bytes.data;
    *out = at[0];
    if (at[0] < 0x80)
        return 1;
    size_t size = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc0 || at[0] > 0xf4 || size > bytes.size)
        return 0;
    unsigned code = at[0] & 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    if (code < least[size] || code > 0x10ffff || is_surrogate(code))
        return 0;
    *out = code;
    return size;
}

static size_t read_utf16(struct lp_slice bytes, bool big, unsigned *out)
{
    const unsigned char *at = (const unsigned char *)bytes.data;
    if (bytes.size < 2) {
        *out = REPLACEMENT;
        return 1;
    }
    unsigned first = (unsigned)(at[!big] << 8 | at[big]);
    unsigned pair =
        bytes.size < 4 ? 0 : lp_utf16_pair(first, (unsigned)(at[2 + !big] << 8 | at[2 + big]));
    *out = pair ? pair : first;
    return pair ? 4 : 2;
}

static size_t read_character(enum lp_encoding encoding, struct lp_slice bytes, unsigned *out)
{
    if (encoding != LP_ENCODING_UTF8)
        return read_utf16(bytes, encoding == LP_ENCODING_UTF16_BIG, out);
    size_t size = read_utf8(bytes, out);
    if (size == 0 && *out < 0xa0)
        *out = windows_1252[*out - 0x80];
    return size ? size : 1;
}

struct lp_decoder lp_decoder_start(struct lp_slice head)
{
    struct lp_decoder decoder = {.last = '\n'};
    const char *at = head.data;
    /* With no mark, two ASCII characters give UTF-16 away. */
    if (lp_slice_starts(head, "\xff\xfe") || (head.size >= 4 && at[0] && !at[1] && at[2] && !at[3]))
        decoder.encoding = LP_ENCODING_UTF16_LITTLE;
    if (lp_slice_starts(head, "\xfe\xff") || (head.size >= 4 && !at[0] && at[1] && !at[2] && at[3]))
        decoder.encoding = LP_ENCODING_UTF16_BIG;
    return decoder;
}

/* Passes over ASCII other than CR, but not always over the last of it. */
static const char *pass_ascii(const char *at, const char *end)
{
    for (; end - at >= 32; at += 32) {
        lp_bytes first = lp_scan_load(at), second = lp_scan_load(at + 16);
        lp_matches low = (first >= 0x80) | (first == '\r');
        lp_matches high = (second >= 0x80) | (second == '\r');
        if (lp_scan_mask(low | high))
            return at + __builtin_ctz(lp_scan_mask(low) | lp_scan_mask(high) << 16);
    }
    return at;
}

size_t lp_decoder_pass(struct lp_decoder *decoder, struct lp_slice bytes)
{
    if (decoder->encoding != LP_ENCODING_UTF8 || decoder->last == '\r')
        return 0;
    const char *at = bytes.data, *end = at + bytes.size;
    while ((at = pass_ascii(at, end)) < end) {
        unsigned code;
        size_t size = read_utf8((struct lp_slice){at, (size_t)(end - at)}, &code);
        if (size == 0 || code == '\r' || code == BYTE_ORDER_MARK)
            break;
        at += size;
    }
    if (at > bytes.data)
        decoder->last = at[-1];
    return (size_t)(at - bytes.data);
}

static char *put_character(struct lp_decoder *decoder, unsigned code, char *out)
{
    char last = decoder->last;
    decoder->last = (char)(code < 0x80 ? code : '?');
    /* Files joined by cat have a mark at the start of each. */
    bool opens_line = last == '\n' || last == '\r';
    if ((code == '\n' && last == '\r') || (code == BYTE_ORDER_MARK && opens_line))
        return out;
    return lp_utf8_put(out, code == '\r' ? '\n' : code);
}

size_t lp_decoder_convert(struct lp_decoder *decoder, struct lp_slice *bytes, bool final, char *out)
{
    char *at = out;
    for (;;) {
        size_t size = lp_decoder_pass(decoder, *bytes);
        at = mempcpy(at, bytes->data, size);
        *bytes = lp_slice_after(*bytes, size);
        if (bytes->size < (final ? 1 : LONGEST_CHARACTER))
            return (size_t)(at - out);
        unsigned code;
        *bytes = lp_slice_after(*bytes, read_character(decoder->encoding, *bytes, &code));
        at = put_character(decoder, code, at);
    }
}
