#include "text/encoding.h"

#include <assert.h>
#include <ctype.h>
#include <iconv.h>
#include <regex.h>
#include <stdlib.h>

#include "text/scan.h"

#define BYTE_ORDER_MARK 0xfeff
#define UTF8_MARK "\xef\xbb\xbf"
#define REPLACEMENT 0xfffd

static const char utf8[] = "UTF-8"; /* Compared by address: such text bypasses iconv. */

struct lp_decoder {
    struct lp_byte_source *source;
    size_t source_offset;
    bool source_ended;
    int source_rc;
    struct lp_error source_err;

    const char *encoding;
    bool declared; /* The file itself says what its encoding is. */
    iconv_t converter;
    char *raw; /* Bytes that await the converter; NULL if there is no converter. */
    size_t raw_size;

    char partial[3]; /* The start of a UTF-8 character that the last chunk ended in. */
    size_t partial_size;
    char previous; /* The last byte that normalize() took. */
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

/* Skips ASCII other than CR, 32 bytes at a time, so it may stop short of the last of it. */
static char *skip_ascii(char *at, const char *end)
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

/* Stops at the end, a CR, a byte order mark, or bytes that are not a whole character. */
static char *skip_clean_text(char *at, const char *end)
{
    while ((at = skip_ascii(at, end)) < end) {
        do { /* Characters outside ASCII come in runs. */
            unsigned code;
            size_t size = read_utf8((struct lp_slice){at, (size_t)(end - at)}, &code);
            if (size == 0 || code == '\r' || code == BYTE_ORDER_MARK)
                return at;
            at += size;
        } while (at < end && (unsigned char)*at >= 0x80);
    }
    return at;
}

/* Rewrites line ends and drops byte order marks in place; clean text is only looked at. Stops at
 * bytes that are not a whole character, and gives the rest from there. */
static struct lp_slice normalize(struct lp_decoder *decoder, struct lp_chunk *chunk)
{
    char *at = chunk->text, *out = at;
    const char *end = at + chunk->size;
    while (at < end) {
        struct lp_slice rest = {at, (size_t)(end - at)};
        char previous = decoder->previous;
        bool is_mark = lp_slice_starts(rest, UTF8_MARK);
        size_t size = 1;
        if (*at == '\r') {
            size += rest.size > 1 && at[1] == '\n';
            decoder->previous = at[size - 1];
            *out++ = '\n';
        } else if (*at == '\n' && previous == '\r') { /* A CRLF that spans two chunks. */
            decoder->previous = '\n';
        } else if (is_mark && (previous == '\n' || previous == '\r')) {
            /* Files joined by cat have a mark at the start of each. */
            size = strlen(UTF8_MARK);
            decoder->previous = at[size - 1];
        } else {
            size = is_mark ? strlen(UTF8_MARK) : (size_t)(skip_clean_text(at, end) - at);
            if (size == 0)
                break;
            decoder->previous = at[size - 1];
            if (out != at)
                memmove(out, at, size);
            out += size;
        }
        at += size;
    }
    chunk->size = (size_t)(out - chunk->text);
    return (struct lp_slice){at, (size_t)(end - at)};
}

static int open_converter(const char *name, iconv_t *out, struct lp_error *err)
{
    *out = iconv_open("UTF-8", name);
    if ((intptr_t)*out == -1)
        return lp_error_invalid(err, "unknown encoding \"%s\"; `iconv -l` lists the names", name);
    return 0;
}

int lp_encoding_check(const char *name, struct lp_error *err)
{
    if (strcasestr(name, "IGNORE") || strcasestr(name, "TRANSLIT"))
        return lp_error_invalid(err, "\"%s\" would drop or change characters; give only the name",
                                name);
    if (!isalnum((unsigned char)*name)) /* iconv would take the locale's encoding. */
        return lp_error_invalid(err, "\"%s\" is not a name such as windows-1252", name);
    iconv_t converter;
    int rc = open_converter(name, &converter, err);
    if (rc == 0)
        iconv_close(converter);
    return rc;
}

/* The encoding that a file's first bytes declare, or NULL. */
static const char *declared_encoding(struct lp_slice head)
{
    static const struct {
        const char *name, *mark;
        size_t size;
    } marks[] = {
        {utf8, UTF8_MARK, 3},
        {"UTF-32LE", "\xff\xfe\0\0", 4},
        {"UTF-32BE", "\0\0\xfe\xff", 4},
        {"UTF-16LE", "\xff\xfe", 2},
        {"UTF-16BE", "\xfe\xff", 2},
    };
    for (size_t i = 0; i < LP_COUNT(marks); i++)
        if (head.size >= marks[i].size && memcmp(head.data, marks[i].mark, marks[i].size) == 0)
            return marks[i].name;
    return NULL;
}

/* Results, baselines and histogram logs can be given wherever users' files can, so only their
 * content tells them apart. */
static bool is_own_file(struct lp_slice head)
{
    static const char pattern[] = "^\\{.*\"format\": *\"longpole-"
                                  "|^\\{\\s*\"version\": *[0-9]+,\\s*\"reason\":"
                                  "|^#\\[Histogram log[^]]*]\\s*#\\[Values are nanoseconds]";
    LP_AUTO(lp_freep) char *text = lp_strndup(head.data, head.size);
    regex_t regex;
    int rc = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
    assert(rc == 0);
    rc = regexec(&regex, text, 0, NULL, 0);
    regfree(&regex);
    return rc == 0;
}

static int choose_encoding(struct lp_decoder *decoder, struct lp_slice head, struct lp_error *err)
{
    const char *declared = declared_encoding(head);
    if (!declared && decoder->encoding && is_own_file(head))
        declared = utf8;
    /* ASCII in UTF-16 is also valid UTF-8, and would only fail later with a misleading message. */
    if (!declared && !decoder->encoding && head.size >= 2 && !head.data[0] != !head.data[1])
        return lp_error_set(err, -EILSEQ,
                            "this is not UTF-8 text: it starts with a zero byte, as UTF-16 does; "
                            "name its encoding with --encoding, such as --encoding utf-16le");
    decoder->declared = declared != NULL;
    decoder->encoding = declared ? declared : decoder->encoding ? decoder->encoding : utf8;
    if (decoder->encoding == utf8)
        return 0;
    int rc = open_converter(decoder->encoding, &decoder->converter, err);
    if (rc == 0) {
        decoder->raw = memcpy(lp_resize(NULL, LP_CHUNK_BYTES, 1), head.data, head.size);
        decoder->raw_size = head.size;
    }
    return rc;
}

static int invalid_text(const struct lp_decoder *decoder, char byte, struct lp_error *err)
{
    const char *advice = decoder->declared ? "the file declares that encoding, which overrides "
                                             "--encoding"
                         : decoder->encoding == utf8
                             ? "name its encoding with --encoding, such as --encoding windows-1252"
                             : "check the name given to --encoding";
    return lp_error_set(err, -EILSEQ, "this is not %s text (at byte 0x%02x); %s", decoder->encoding,
                        (unsigned char)byte, advice);
}

/* Fills a chunk-sized buffer that has `used` bytes, and gives its new size. An error waits until
 * the text before it has been given. */
static size_t refill(struct lp_decoder *decoder, char *buffer, size_t used)
{
    if (decoder->source_ended)
        return used;
    size_t got = 0;
    decoder->source_rc = lp_byte_source_read(decoder->source, buffer + used, LP_CHUNK_BYTES - used,
                                             &got, &decoder->source_err);
    decoder->source_offset += got;
    decoder->source_ended = decoder->source_rc < 0 || used + got < LP_CHUNK_BYTES;
    return used + got;
}

/* Converts as much as fits in the chunk. Gives the first byte that cannot be converted, if any. */
static const char *convert(struct lp_decoder *decoder, struct lp_chunk *chunk)
{
    char *in = decoder->raw, *out = chunk->text;
    size_t in_left = refill(decoder, decoder->raw, decoder->raw_size), out_left = LP_CHUNK_BYTES;
    int code = iconv(decoder->converter, &in, &in_left, &out, &out_left) == (size_t)-1 ? errno : 0;
    /* Some converters hold a letter back in case an accent follows it. */
    if (code == 0 && decoder->source_ended &&
        iconv(decoder->converter, NULL, NULL, &out, &out_left) == (size_t)-1)
        code = errno;
    memmove(decoder->raw, in, in_left);
    decoder->raw_size = in_left;
    chunk->size = LP_CHUNK_BYTES - out_left;
    chunk->last = code == EILSEQ || (decoder->source_ended && code != E2BIG);
    return chunk->last && code != 0 ? decoder->raw : NULL;
}

struct lp_chunk lp_decoder_read(struct lp_decoder *decoder, char *buffer, struct lp_error *err)
{
    struct lp_chunk chunk = {.text = buffer};
    bool first = decoder->source_offset == 0;
    if (!decoder->raw) {
        memcpy(buffer, decoder->partial, decoder->partial_size);
        chunk.size = refill(decoder, buffer, decoder->partial_size);
        chunk.last = decoder->source_ended;
    }
    int rc = first ? choose_encoding(decoder, (struct lp_slice){buffer, chunk.size}, err) : 0;
    if (rc < 0)
        return (struct lp_chunk){.text = buffer, .last = true, .rc = rc};

    const char *invalid = decoder->raw ? convert(decoder, &chunk) : NULL;
    struct lp_slice rest = normalize(decoder, &chunk);
    if (rest.size > (chunk.last || decoder->raw ? 0 : sizeof decoder->partial)) {
        invalid = rest.data;
        chunk.last = true;
    } else {
        memcpy(decoder->partial, rest.data, rest.size);
        decoder->partial_size = rest.size;
    }
    /* Damaged compressed data explains invalid text, so it is the better message. */
    if (chunk.last && decoder->source_rc < 0) {
        *err = decoder->source_err;
        chunk.rc = decoder->source_rc;
    } else if (invalid) {
        chunk.rc = invalid_text(decoder, *invalid, err);
    }
    return chunk;
}

size_t lp_decoder_offset(const struct lp_decoder *decoder)
{
    return decoder->source_offset - decoder->partial_size;
}

struct lp_decoder *lp_decoder_new(struct lp_byte_source *source, const char *encoding)
{
    struct lp_decoder *decoder = lp_alloc(sizeof *decoder);
    *decoder = (struct lp_decoder){.source = source, .encoding = encoding, .previous = '\n'};
    return decoder;
}

void lp_decoder_free(struct lp_decoder *decoder)
{
    if (decoder->raw)
        iconv_close(decoder->converter);
    lp_byte_source_free(decoder->source);
    free(decoder->raw);
    free(decoder);
}
