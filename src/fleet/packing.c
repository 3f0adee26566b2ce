#include "fleet/packing.h"

#include <math.h>

#define NUMBER_BYTES_MAX 10
/* Most bins are one byte: a small count, and the few empty slots before it. */
#define GAP_BITS 3
#define LONG_GAP 7U
/* Of the items of all lists in one message: each may be a few bytes here and a row in memory. */
#define ITEMS_MAX 100000
#define MEMBER(type, base, offset) (*(type *)(void *)((char *)(base) + (offset)))

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "narrow members are copied as the low bytes");

/* Packing. */

static inline char *put_number_at(char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

static void put_number(struct lp_buffer *out, uint64_t number)
{
    char *start = lp_buffer_room(out, NUMBER_BYTES_MAX);
    out->size += (size_t)(put_number_at(start, number) - start);
}

static void put_text(struct lp_buffer *out, const char *text)
{
    put_number(out, text ? strlen(text) + 1 : 0);
    lp_buffer_add_text(out, text ?: "");
}

static void put_histogram(struct lp_buffer *out, const struct lp_histogram *histogram)
{
    put_number(out, histogram->bin_count);
    if (histogram->bin_count == 0)
        return;
    const uint64_t totals[] = {histogram->min_ns, histogram->max_ns, histogram->at_least_ns,
                               (uint64_t)histogram->sum_ns, (uint64_t)(histogram->sum_ns >> 64)};
    for (size_t i = 0; i < LP_COUNT(totals); i++)
        put_number(out, totals[i]);
    char *const start = lp_buffer_room(out, histogram->bin_count * 2 * NUMBER_BYTES_MAX);
    char *at = start;
    uint32_t next_slot = 0;
    const struct lp_bin *const end = histogram->bins + histogram->bin_count;
    for (const struct lp_bin *bin = histogram->bins; bin < end; bin++) {
        const uint32_t gap = bin->slot - next_slot;
        at = put_number_at(at, bin->count << GAP_BITS | LP_MIN(gap, LONG_GAP));
        if (gap >= LONG_GAP)
            at = put_number_at(at, gap);
        next_slot = bin->slot + 1;
    }
    out->size += (size_t)(at - start);
}

static bool is_list(const struct lp_json_field *field)
{
    return field->kind == LP_JSON_FIELD_LIST || field->kind == LP_JSON_FIELD_MAP;
}

static bool is_double(const struct lp_json_field *field)
{
    return field->kind == LP_JSON_FIELD_DOUBLE || field->kind == LP_JSON_FIELD_QUANTITY ||
           field->kind == LP_JSON_FIELD_ROUNDED;
}

static void put_fields(struct lp_buffer *out, const struct lp_json_field *fields, const void *from)
{
    for (const struct lp_json_field *field = fields; field->name; field++) {
        const void *member = (const char *)from + field->offset;
        if (field->kind == LP_JSON_FIELD_COUNT || field->kind == LP_JSON_FIELD_BOOL ||
            is_double(field)) {
            uint64_t bits = 0;
            memcpy(&bits, member, field->size);
            put_number(out, bits);
        } else if (field->kind == LP_JSON_FIELD_TEXT || field->kind == LP_JSON_FIELD_MAYBE) {
            put_text(out, *(char *const *)member);
        } else if (field->kind == LP_JSON_FIELD_HISTOGRAM) {
            put_histogram(out, member);
        } else if (is_list(field)) {
            put_number(out, MEMBER(size_t, from, field->count_offset));
            for (size_t i = 0; i < MEMBER(size_t, from, field->count_offset); i++)
                put_fields(out, field->fields, *(char *const *)member + i * field->item_size);
        } else if (field->kind == LP_JSON_FIELD_OBJECT || field->kind == LP_JSON_FIELD_INLINE) {
            put_fields(out, field->fields, member);
        }
    }
}

void lp_pack_rows(struct lp_buffer *out, const struct lp_row *rows, size_t count)
{
    put_number(out, count);
    for (size_t i = 0; i < count; i++)
        put_fields(out, lp_row_fields, &rows[i]);
}

void lp_pack_histograms(struct lp_buffer *out, struct lp_step *step)
{
    for (struct lp_row *row = step->rows; row != step->rows + step->row_count; row++) {
        for (const struct lp_json_field *field = lp_row_fields; field->name; field++) {
            if (field->kind == LP_JSON_FIELD_HISTOGRAM) {
                put_histogram(out, &MEMBER(struct lp_histogram, row, field->offset));
                lp_histogram_done(&MEMBER(struct lp_histogram, row, field->offset));
            }
        }
    }
}

/* Unpacking. After a fault every number is 0. */

struct reader {
    const uint8_t *at, *end;
    size_t items;
    bool failed;
};

static uint64_t fail(struct reader *reader)
{
    reader->failed = true;
    reader->at = reader->end;
    return 0;
}

static uint64_t get_number(struct reader *reader, uint64_t max)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        const uint8_t byte = *reader->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number <= max ? number : fail(reader);
    }
    return fail(reader);
}

static size_t bytes_left(const struct reader *reader)
{
    return (size_t)(reader->end - reader->at);
}

static char *get_text(struct reader *reader, bool may_be_null)
{
    const size_t size = get_number(reader, bytes_left(reader));
    if (size == 0 || size - 1 > bytes_left(reader)) {
        if (size > 0 || !may_be_null)
            fail(reader);
        return lp_strdup(may_be_null ? NULL : "");
    }
    reader->at += size - 1;
    return lp_strndup((const char *)reader->at - (size - 1), size - 1);
}

static void get_bins(struct reader *reader, struct lp_histogram *histogram)
{
    uint64_t next_slot = 0;
    unsigned __int128 total = 0;
    bool has_empty = false;
    const uint8_t *at = reader->at;
    const uint8_t *const end = reader->end;
    for (struct lp_bin *bin = histogram->bins, *last = bin + histogram->bin_count; bin < last;
         bin++) {
        uint64_t number = at < end ? *at : 0x80;
        uint64_t gap = number & LONG_GAP;
        if (number < 0x80 && gap < LONG_GAP) {
            at++;
        } else {
            reader->at = at;
            number = get_number(reader, UINT64_MAX);
            gap = (number & LONG_GAP) < LONG_GAP ? number & LONG_GAP
                                                 : get_number(reader, LP_HISTOGRAM_SLOTS);
            at = reader->at;
        }
        const uint64_t count = number >> GAP_BITS;
        next_slot += gap;
        *bin = (struct lp_bin){(uint32_t)next_slot++, count};
        total += count;
        has_empty |= count == 0;
    }
    reader->at = at;
    histogram->count = (uint64_t)total;
    if (has_empty || next_slot > LP_HISTOGRAM_SLOTS || total > INT64_MAX)
        fail(reader);
}

static void get_histogram(struct reader *reader, struct lp_histogram *histogram)
{
    lp_histogram_done(histogram);
    const size_t bin_count = get_number(reader, LP_MIN(LP_HISTOGRAM_SLOTS, bytes_left(reader)));
    if (bin_count == 0)
        return;
    histogram->min_ns = get_number(reader, INT64_MAX);
    histogram->max_ns = get_number(reader, INT64_MAX);
    histogram->at_least_ns = get_number(reader, INT64_MAX);
    histogram->sum_ns = get_number(reader, UINT64_MAX);
    histogram->sum_ns |= (unsigned __int128)get_number(reader, UINT64_MAX) << 64;
    histogram->bins = lp_resize(NULL, bin_count, sizeof *histogram->bins);
    histogram->bin_count = bin_count;
    get_bins(reader, histogram);
    const unsigned __int128 count = histogram->count;
    if (histogram->sum_ns < count * histogram->min_ns ||
        histogram->sum_ns > count * histogram->max_ns)
        fail(reader);
}

static double get_double(struct reader *reader, const struct lp_json_field *field)
{
    const uint64_t bits = get_number(reader, UINT64_MAX);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    const bool is_valid = !isinf(value) && (field->kind == LP_JSON_FIELD_DOUBLE || !(value < 0)) &&
                          !(field->max && value > (double)field->max);
    return is_valid ? value : (double)fail(reader);
}

static size_t get_length(struct reader *reader)
{
    const size_t length = get_number(reader, ITEMS_MAX - reader->items);
    reader->items += length;
    return length;
}

static void get_fields(struct reader *reader, const struct lp_json_field *fields, void *into)
{
    for (const struct lp_json_field *field = fields; field->name; field++) {
        void *member = (char *)into + field->offset;
        if (field->kind == LP_JSON_FIELD_COUNT || field->kind == LP_JSON_FIELD_BOOL) {
            const uint64_t largest = field->size == 1   ? 1
                                     : field->size == 4 ? UINT32_MAX
                                                        : INT64_MAX;
            const uint64_t number = get_number(reader, field->max ?: largest);
            memcpy(member, &number, field->size);
        } else if (is_double(field)) {
            *(double *)member = get_double(reader, field);
        } else if (field->kind == LP_JSON_FIELD_TEXT || field->kind == LP_JSON_FIELD_MAYBE) {
            *(char **)member = get_text(reader, field->kind == LP_JSON_FIELD_MAYBE);
        } else if (field->kind == LP_JSON_FIELD_HISTOGRAM) {
            get_histogram(reader, member);
        } else if (is_list(field)) {
            size_t *count = &MEMBER(size_t, into, field->count_offset);
            for (size_t length = get_length(reader); *count < length && !reader->failed;) {
                char *items = *(char **)member =
                    lp_make_room(*(char **)member, *count, field->item_size);
                get_fields(reader, field->fields, items + (*count)++ * field->item_size);
            }
        } else if (field->kind == LP_JSON_FIELD_OBJECT || field->kind == LP_JSON_FIELD_INLINE) {
            get_fields(reader, field->fields, member);
        }
    }
}

static struct reader reader_of(struct lp_slice bytes)
{
    return (struct reader){.at = (const uint8_t *)bytes.data,
                           .end = (const uint8_t *)bytes.data + bytes.size};
}

static bool outcomes_add_up(const struct lp_row *rows, size_t count)
{
    for (const struct lp_row *row = rows; row != rows + count; row++)
        if ((unsigned __int128)row->ok + row->failed + row->timed_out + row->unsent != row->due ||
            row->sent_in_window > row->due || !outcomes_add_up(row->requests, row->request_count) ||
            !outcomes_add_up(row->phases, row->phase_count))
            return false;
    return true;
}

bool lp_unpack_rows(struct lp_slice bytes, struct lp_step *step)
{
    struct reader reader = reader_of(bytes);
    for (size_t length = get_length(&reader); step->row_count < length && !reader.failed;)
        get_fields(&reader, lp_row_fields, LP_APPEND(step->rows, step->row_count));
    return !reader.failed && bytes_left(&reader) == 0 &&
           outcomes_add_up(step->rows, step->row_count);
}

bool lp_unpack_histograms(struct lp_slice bytes, struct lp_step *step)
{
    struct reader reader = reader_of(bytes);
    for (struct lp_row *row = step->rows; row != step->rows + step->row_count; row++)
        for (const struct lp_json_field *field = lp_row_fields; field->name; field++)
            if (field->kind == LP_JSON_FIELD_HISTOGRAM)
                get_histogram(&reader, &MEMBER(struct lp_histogram, row, field->offset));
    return !reader.failed && bytes_left(&reader) == 0;
}
