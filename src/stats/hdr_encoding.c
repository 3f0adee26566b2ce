#include "stats/hdr_encoding.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/base64.h"

enum {
    INNER_COOKIE = 0x1c849313,
    OUTER_COOKIE = 0x1c849314,
    DOUBLE_COOKIE = 0x0c72124f,
    COOKIE_WIDTH_BITS = 0xf0, /* The width of a count in older versions; no part of the name. */
    OUTER_BYTES = 8,
    HEADER_BYTES = 40,
    V0_HEADER_BYTES = 32,
    NUMBER_BYTES_MAX = 9,
    OUR_DIGITS = 3,
    DIGITS_MAX = 5,
    OUR_HALF_SHIFT = 10,
    WINDOW_BITS = 11,
    MEMORY_LEVEL = 5,
};
#define BITS_OF_1_0 UINT64_C(0x3ff0000000000000)

static uint8_t *put_big_endian(uint8_t *at, uint64_t value, size_t size)
{
    while (size-- > 0)
        *at++ = (uint8_t)(value >> (8 * size));
    return at;
}

/* Zigzag, then groups of seven bits from the low end; a ninth byte holds eight. */
static uint8_t *put_number(uint8_t *at, int64_t number)
{
    uint64_t bits = number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1;
    for (int i = 1; i < NUMBER_BYTES_MAX && bits >= 0x80; i++) {
        *at++ = (uint8_t)(bits | 0x80);
        bits >>= 7;
    }
    *at++ = (uint8_t)bits;
    return at;
}

static size_t put_counts(uint8_t *start, const struct lp_histogram *histogram)
{
    uint8_t *at = histogram->bin_count ? start : put_number(start, 0);
    uint32_t next_slot = 0;
    for (size_t i = 0; i < histogram->bin_count; i++) {
        const struct lp_bin *bin = &histogram->bins[i];
        int64_t empty = bin->slot - next_slot;
        /* Whether there is a gap is chance, so short numbers are written without asking. */
        if ((empty <= 64) & (bin->count < 64)) {
            *at = (uint8_t)((2 * empty - 1) * (empty > 1));
            at += empty > 0;
            *at++ = (uint8_t)(2 * bin->count);
        } else {
            if (empty > 0)
                at = put_number(at, empty == 1 ? 0 : -empty);
            at = put_number(at, (int64_t)bin->count);
        }
        next_slot = bin->slot + 1;
    }
    return (size_t)(at - start);
}

static void put_header(uint8_t *at, size_t payload_bytes)
{
    at = put_big_endian(at, INNER_COOKIE, 4);
    at = put_big_endian(at, payload_bytes, 4);
    at = put_big_endian(at, 0, 4); /* The normalizing index offset. */
    at = put_big_endian(at, OUR_DIGITS, 4);
    at = put_big_endian(at, 1, 8);
    at = put_big_endian(at, LP_HISTOGRAM_HIGHEST_NS, 8);
    put_big_endian(at, BITS_OF_1_0, 8); /* The integer-to-double ratio. */
}

/* Counts are noise, in which a search for repeats takes most of zlib's time and finds little. So
 * only runs are sought, and they need no large tables to be made and cleared. */
static uint8_t *compress_counts(const uint8_t *plain, size_t size, size_t *out_size)
{
    z_stream stream = {.next_in = plain, .avail_in = (uInt)size};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
                     Z_RLE) != Z_OK)
        lp_out_of_memory();
    stream.avail_out = (uInt)deflateBound(&stream, size);
    uint8_t *packed = lp_resize(NULL, OUTER_BYTES + stream.avail_out, 1);
    stream.next_out = packed + OUTER_BYTES;
    int rc = deflate(&stream, Z_FINISH);
    assert(rc == Z_STREAM_END);
    put_big_endian(put_big_endian(packed, OUTER_COOKIE, 4), stream.total_out, 4);
    *out_size = OUTER_BYTES + stream.total_out;
    deflateEnd(&stream);
    return packed;
}

char *lp_hdr_encode(const struct lp_histogram *histogram)
{
    assert(histogram->count <= INT64_MAX);
    size_t numbers = 2 * histogram->bin_count + 1;
    LP_AUTO(lp_freep)
    uint8_t *plain = lp_resize(NULL, HEADER_BYTES + numbers * NUMBER_BYTES_MAX, 1);
    size_t payload_bytes = put_counts(plain + HEADER_BYTES, histogram);
    put_header(plain, payload_bytes);

    size_t size = 0;
    LP_AUTO(lp_freep) uint8_t *packed = compress_counts(plain, HEADER_BYTES + payload_bytes, &size);
    return lp_base64_encode(packed, size);
}

struct version {
    const char *name;
    uint32_t outer_cookie, inner_cookie;
    bool fixed_width; /* Every slot has a count of one width, which the cookie gives. */
    bool has_total;   /* The header gives the number of samples, and not that of bytes. */
};

static const struct version versions[] = {
    {"V2", OUTER_COOKIE, INNER_COOKIE, false, false},
    {"V1", 0x1c849302, 0x1c849301, true, false},
    {"V0", 0x1c849309, 0x1c849308, true, true},
};

/* How the writer's slots map to values. */
struct layout {
    const struct version *version;
    uint64_t unit_ns;
    uint32_t unit_shift; /* The narrowest slot is 2^unit_shift wide. */
    uint32_t half_shift; /* Each doubling of the value adds 2^half_shift slots. */
    uint64_t slots;
    size_t count_bytes;   /* 0 where it varies. */
    size_t payload_bytes; /* Where the header does not say, the most that there can be. */
    uint64_t total;
};

static uint64_t get_big_endian(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | *at++;
    return value;
}

static bool has_cookie(const uint8_t *at, uint32_t cookie)
{
    return (get_big_endian(at, 4) | COOKIE_WIDTH_BITS) == (cookie | COOKIE_WIDTH_BITS);
}

static uint32_t bit_length(uint64_t value)
{
    return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
}

/* `range` is the digits, the lowest value and the highest, which all versions hold alike. */
static int read_range(const uint8_t *range, struct layout *layout, struct lp_error *err)
{
    static const uint32_t half_shifts[DIGITS_MAX + 1] = {0, 4, 7, 10, 14, 17};
    uint64_t digits = get_big_endian(range, 4);
    uint64_t lowest = get_big_endian(range + 4, 8);
    uint64_t highest = get_big_endian(range + 12, 8);
    if (digits > DIGITS_MAX)
        return lp_error_invalid(err, "%" PRIu64 " significant digits; the most is %d", digits,
                                DIGITS_MAX);
    uint32_t first_bucket_bits = bit_length(lowest) + half_shifts[digits];
    if (lowest < 1 || highest > INT64_MAX || highest / 2 < lowest || first_bucket_bits > 62)
        return lp_error_invalid(err, "no histogram has the range %" PRIu64 " to %" PRIu64, lowest,
                                highest);

    uint64_t buckets = 1 + bit_length(highest >> first_bucket_bits);
    layout->unit_shift = bit_length(lowest) - 1;
    layout->half_shift = half_shifts[digits];
    layout->slots = (buckets + 1) << half_shifts[digits];
    return 0;
}

static int read_header(const uint8_t *header, struct layout *layout, struct lp_error *err)
{
    const struct version *version = layout->version;
    if (!has_cookie(header, version->inner_cookie))
        return lp_error_invalid(err, "what is compressed is not a %s histogram", version->name);
    size_t width = version->fixed_width ? header[3] >> 4 & 0xe : 0;
    if (version->fixed_width && width != 2 && width != 4 && width != 8)
        return lp_error_invalid(err, "a count cannot be %zu bytes wide", width);
    int rc = read_range(header + (version->has_total ? 4 : 12), layout, err);
    if (rc < 0)
        return rc;

    uint64_t most_bytes = layout->slots * (width ? width : NUMBER_BYTES_MAX);
    layout->count_bytes = width;
    layout->payload_bytes = version->has_total ? most_bytes : get_big_endian(header + 4, 4);
    layout->total = version->has_total ? get_big_endian(header + 24, 8) : 0;
    if (layout->payload_bytes > most_bytes)
        return lp_error_invalid(err, "%zu bytes of counts is too many for %" PRIu64 " slots",
                                layout->payload_bytes, layout->slots);
    return 0;
}

static uint64_t lowest_ns(const struct layout *layout, uint64_t slot)
{
    uint64_t bucket = LP_MAX(slot >> layout->half_shift, 1) - 1;
    uint64_t value = (slot - (bucket << layout->half_shift)) << (bucket + layout->unit_shift);
    return __builtin_mul_overflow(value, layout->unit_ns, &value) ? UINT64_MAX : value;
}

/* False when the bytes end inside the number. */
static bool get_number(const uint8_t **at, const uint8_t *end, int64_t *out)
{
    uint64_t bits = 0;
    for (int i = 0; *at < end; i++) {
        uint64_t byte = *(*at)++;
        bool last = i == NUMBER_BYTES_MAX - 1 || byte < 0x80;
        bits |= (last ? byte : byte & 0x7f) << (7 * i);
        if (last) {
            *out = (int64_t)(bits & 1 ? ~(bits >> 1) : bits >> 1);
            return true;
        }
    }
    return false;
}

static int get_count(const uint8_t **at, const uint8_t *end, size_t width, int64_t *out,
                     struct lp_error *err)
{
    if (width ? (size_t)(end - *at) < width : !get_number(at, end, out))
        return lp_error_invalid(err, "the last count is cut short");
    if (width == 0)
        return 0;
    if (**at & 0x80)
        return lp_error_invalid(err, "a count is negative");
    *out = (int64_t)get_big_endian(*at, width);
    *at += width;
    return 0;
}

/* Values come in rising order, and those of a finer layout may share one of our slots. */
static void append_count(struct lp_histogram *histogram, uint64_t value_ns, uint64_t count)
{
    uint32_t slot = lp_histogram_slot(value_ns);
    if (histogram->bin_count == 0 || histogram->bins[histogram->bin_count - 1].slot != slot)
        histogram->bins[histogram->bin_count++] = (struct lp_bin){slot, 0};
    histogram->bins[histogram->bin_count - 1].count += count;
    histogram->count += count;
    if (value_ns > LP_HISTOGRAM_HIGHEST_NS)
        histogram->at_least_ns = LP_HISTOGRAM_HIGHEST_NS;
}

/* Where the slots are ours, takes the numbers of one byte that come next, which are nearly all of
 * them. It stops short of any limit, and does not branch on what is a count and what a gap. */
static void take_short_numbers(const uint8_t **from, const uint8_t *end, uint64_t *next_slot,
                               uint64_t slots, struct lp_histogram *histogram)
{
    const uint8_t *at = *from;
    struct lp_bin *bin = histogram->bins + histogram->bin_count;
    uint64_t slot = *next_slot, total = histogram->count;
    for (; at < end && *at < 0x80 && slot + 64 < slots && total < INT64_MAX / 2; at++) {
        const uint64_t size = *at >> 1, gap_mask = -(uint64_t)(*at & 1);
        const uint64_t count = size & ~gap_mask;
        bin->slot = (uint32_t)slot;
        bin->count = count;
        bin += count > 0;
        total += count;
        slot += 1 + (size & gap_mask);
    }
    *from = at;
    *next_slot = slot;
    histogram->bin_count = (size_t)(bin - histogram->bins);
    histogram->count = total;
}

/* The histogram has room for one bin more than there can be. */
static int read_counts(const uint8_t *at, const struct layout *layout,
                       struct lp_histogram *histogram, struct lp_error *err)
{
    const uint8_t *end = at + layout->payload_bytes;
    const bool is_ours = layout->count_bytes == 0 && layout->unit_ns == 1 &&
                         layout->unit_shift == 0 && layout->half_shift == OUR_HALF_SHIFT;
    for (uint64_t slot = 0; at < end;) {
        if (is_ours)
            take_short_numbers(&at, end, &slot, LP_MIN(layout->slots, LP_HISTOGRAM_SLOTS),
                               histogram);
        if (at == end)
            break;
        int64_t number = 0;
        int rc = get_count(&at, end, layout->count_bytes, &number, err);
        if (rc < 0)
            return rc;
        uint64_t covered = number < 0 ? -(uint64_t)number : 1;
        if (covered > layout->slots - slot)
            return lp_error_invalid(err, "the counts run past the last of %" PRIu64 " slots",
                                    layout->slots);
        if (number > INT64_MAX - (int64_t)histogram->count)
            return lp_error_invalid(err, "the counts add up to more than 2^63");
        if (number > 0)
            append_count(histogram, lowest_ns(layout, slot), (uint64_t)number);
        slot += covered;
    }
    if (layout->version->has_total && histogram->count != layout->total)
        return lp_error_invalid(err, "it declares %" PRIu64 " samples and has %" PRIu64,
                                layout->total, histogram->count);
    lp_histogram_estimate_totals(histogram);
    return 0;
}

enum part {
    PART_HEADER,
    PART_COUNTS,         /* They must end the stream, which checks its checksum. */
    PART_COUNTS_AT_MOST, /* The same, and they may be fewer than there is room for. */
};

static int inflate_part(z_stream *stream, uint8_t *into, size_t size, enum part part,
                        struct lp_error *err)
{
    stream->next_out = into;
    stream->avail_out = (uInt)size;
    int rc = inflate(stream, Z_SYNC_FLUSH);
    if (rc != Z_OK && rc != Z_STREAM_END && rc != Z_BUF_ERROR)
        return lp_error_invalid(err, "the compressed data is damaged (%s)",
                                stream->msg ? stream->msg : zError(rc));
    if (stream->avail_out > 0 && (part != PART_COUNTS_AT_MOST || rc != Z_STREAM_END))
        return lp_error_invalid(err, "the compressed data ends early");
    if (part != PART_HEADER && (rc != Z_STREAM_END || stream->avail_in > 0))
        return lp_error_invalid(err, "the compressed data does not end with the counts");
    return 0;
}

static void end_stream(z_stream *stream)
{
    inflateEnd(stream);
}

/* The header comes out first, so nothing is inflated that its own range has no room for. */
static int read_compressed(const uint8_t *data, size_t size, struct layout *layout,
                           struct lp_histogram *histogram, struct lp_error *err)
{
    LP_AUTO(end_stream) z_stream stream = {.next_in = data, .avail_in = (uInt)size};
    if (inflateInit(&stream) != Z_OK)
        return lp_error_errno(err, ENOMEM, "start zlib");

    bool open_ended = layout->version->has_total;
    uint8_t header[HEADER_BYTES] = {0};
    int rc = inflate_part(&stream, header, open_ended ? V0_HEADER_BYTES : HEADER_BYTES, PART_HEADER,
                          err);
    if (rc == 0)
        rc = read_header(header, layout, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_freep) uint8_t *payload = lp_alloc(layout->payload_bytes);
    rc = inflate_part(&stream, payload, layout->payload_bytes,
                      open_ended ? PART_COUNTS_AT_MOST : PART_COUNTS, err);
    layout->payload_bytes -= stream.avail_out;
    if (rc < 0)
        return rc;

    const size_t most = LP_MIN(layout->payload_bytes, LP_HISTOGRAM_SLOTS);
    LP_AUTO(lp_freep) struct lp_bin *room = lp_resize(NULL, most + 1, sizeof *room);
    histogram->bins = room;
    rc = read_counts(payload, layout, histogram, err);
    const size_t count = histogram->bin_count;
    histogram->bins =
        count ? memcpy(lp_resize(NULL, count, sizeof *room), room, count * sizeof *room) : NULL;
    return rc;
}

static int read_wrapper(const uint8_t *data, size_t size, struct layout *layout,
                        struct lp_error *err)
{
    if (size < OUTER_BYTES)
        return lp_error_invalid(err, "too short to be a histogram");
    if (get_big_endian(data, 4) == DOUBLE_COOKIE)
        return lp_error_invalid(err, "a DoubleHistogram; only those of whole numbers are read");
    for (size_t i = 0; i < LP_COUNT(versions); i++)
        if (has_cookie(data, versions[i].outer_cookie))
            layout->version = &versions[i];
    if (!layout->version)
        return lp_error_invalid(err, "not HdrHistogram's compressed encoding");
    uint64_t declared = get_big_endian(data + 4, 4);
    if (declared != size - OUTER_BYTES)
        return lp_error_invalid(err, "it declares %" PRIu64 " compressed bytes and has %zu",
                                declared, size - OUTER_BYTES);
    return 0;
}

int lp_hdr_decode_in(const char *text, uint64_t unit_ns, struct lp_histogram *out,
                     struct lp_error *err)
{
    assert(unit_ns > 0);
    LP_AUTO(lp_freep) uint8_t *data = NULL;
    size_t size = 0;
    struct layout layout = {.unit_ns = unit_ns};
    int rc = lp_base64_decode(text, &data, &size, err);
    if (rc < 0)
        return rc;
    rc = read_wrapper(data, size, &layout, err);
    if (rc < 0)
        return rc;

    struct lp_histogram histogram = {0};
    rc = read_compressed(data + OUTER_BYTES, size - OUTER_BYTES, &layout, &histogram, err);
    if (rc < 0)
        lp_histogram_done(&histogram);
    else
        *out = histogram;
    return rc;
}

int lp_hdr_decode(const char *text, struct lp_histogram *out, struct lp_error *err)
{
    return lp_hdr_decode_in(text, 1, out, err);
}
