#include "result/fields.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stats/hdr_encoding.h"

#define MEMBER(type, base, offset) (*(type *)(void *)((char *)(base) + (offset)))

/* Under 2^63 samples of under 2^63 ns each sum to less than 10^38. */
#define SUM_DIGITS_MAX 38

struct array {
    char *items;
    size_t count;
};

static struct array array_in(const void *owner, const struct lp_json_field *field)
{
    struct array array = {.count = MEMBER(size_t, owner, field->count_offset)};
    memcpy(&array.items, (const char *)owner + field->offset, sizeof array.items);
    return array;
}

/* Gives the new item, zeroed. */
static char *append(void *owner, const struct lp_json_field *field)
{
    struct array array = array_in(owner, field);
    array.items = lp_make_room(array.items, array.count, field->item_size);
    memcpy((char *)owner + field->offset, &array.items, sizeof array.items);
    MEMBER(size_t, owner, field->count_offset)++;
    return array.items + array.count * field->item_size;
}

static uint64_t get_count(const void *owner, const struct lp_json_field *field)
{
    return field->size == sizeof(uint32_t) ? MEMBER(uint32_t, owner, field->offset)
                                           : MEMBER(uint64_t, owner, field->offset);
}

static void set_count(void *owner, const struct lp_json_field *field, uint64_t count)
{
    if (field->size == sizeof(uint32_t))
        MEMBER(uint32_t, owner, field->offset) = (uint32_t)LP_MIN(count, UINT32_MAX);
    else
        MEMBER(uint64_t, owner, field->offset) = count;
}

static bool is_double(const struct lp_json_field *field)
{
    return field->kind == LP_JSON_FIELD_DOUBLE || field->kind == LP_JSON_FIELD_QUANTITY ||
           field->kind == LP_JSON_FIELD_ROUNDED;
}

static bool is_struct(const struct lp_json_field *field)
{
    return field->kind == LP_JSON_FIELD_OBJECT || field->kind == LP_JSON_FIELD_INLINE;
}

static bool is_empty(const void *owner, const struct lp_json_field *field)
{
    if (field->item_size)
        return array_in(owner, field).count == 0;
    if (is_double(field))
        return isnan(MEMBER(double, owner, field->offset));
    if (field->kind == LP_JSON_FIELD_BOOL)
        return !MEMBER(bool, owner, field->offset);
    if (field->kind == LP_JSON_FIELD_MAYBE)
        return !MEMBER(char *, owner, field->offset);
    if (field->kind == LP_JSON_FIELD_HISTOGRAM)
        return MEMBER(struct lp_histogram, owner, field->offset).count == 0;
    assert(field->kind == LP_JSON_FIELD_COUNT);
    return get_count(owner, field) == 0;
}

static void write_figure(struct lp_json_writer *writer, const char *key, bool known, uint64_t ns)
{
    if (known)
        lp_json_write_integer(writer, key, ns);
    else
        lp_json_write_null(writer, key);
}

static void write_histogram(struct lp_json_writer *writer, const char *key,
                            const struct lp_histogram *histogram)
{
    const uint64_t count = histogram->count;
    lp_json_begin_object(writer, key);
    lp_json_write_integer(writer, "count", count);
    write_figure(writer, "min_ns", count > 0, histogram->min_ns);
    write_figure(writer, "mean_ns", count > 0,
                 (uint64_t)((histogram->sum_ns + count / 2) / LP_MAX(count, 1)));
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++) {
        char name[32];
        memcpy(stpcpy(name, lp_percentiles[i].field), "_ns", sizeof "_ns");
        write_figure(writer, name, count > 0,
                     lp_histogram_percentile(histogram, lp_percentiles[i].percent));
    }
    write_figure(writer, "max_ns", count > 0, histogram->max_ns);

    char digits[40] = {0};
    char *first = digits + sizeof digits - 1;
    unsigned __int128 sum = histogram->sum_ns;
    do
        *--first = (char)('0' + (int)(sum % 10));
    while (sum /= 10);
    lp_json_write_string(writer, "sum_ns", count ? first : NULL);
    write_figure(writer, "at_least_ns", histogram->at_least_ns > 0, histogram->at_least_ns);
    LP_AUTO(lp_freep) char *hdr = lp_hdr_encode(histogram);
    lp_json_write_string(writer, "hdr", hdr);
    lp_json_end_object(writer);
}

static void write_field(struct lp_json_writer *writer, const char *key,
                        const struct lp_json_field *field, const void *from);

static void write_list(struct lp_json_writer *writer, const char *key,
                       const struct lp_json_field *field, struct array array)
{
    lp_json_begin_array(writer, key);
    for (size_t i = 0; i < array.count; i++) {
        const char *item = array.items + i * field->item_size;
        if (field->fields)
            lp_json_write_struct(writer, NULL, field->fields, item);
        else
            lp_json_write_string(writer, NULL, MEMBER(char *, item, 0));
    }
    lp_json_end_array(writer);
}

static void write_columns(struct lp_json_writer *writer, const char *key,
                          const struct lp_json_field *field, struct array array)
{
    lp_json_begin_object(writer, key);
    for (const struct lp_json_field *column = field->fields; column->name; column++) {
        lp_json_begin_array(writer, column->name);
        for (size_t i = 0; i < array.count; i++)
            write_field(writer, NULL, column, array.items + i * field->item_size);
        lp_json_end_array(writer);
    }
    lp_json_end_object(writer);
}

static void write_map(struct lp_json_writer *writer, const char *key,
                      const struct lp_json_field *field, struct array array)
{
    lp_json_begin_object(writer, key);
    for (size_t i = 0; i < array.count; i++) {
        const char *item = array.items + i * field->item_size;
        write_field(writer, MEMBER(char *, item, field->fields[0].offset), &field->fields[1], item);
    }
    lp_json_end_object(writer);
}

static void write_field(struct lp_json_writer *writer, const char *key,
                        const struct lp_json_field *field, const void *from)
{
    const void *member = (const char *)from + field->offset;
    switch (field->kind) {
    case LP_JSON_FIELD_COUNT:
        lp_json_write_integer(writer, key, get_count(from, field));
        break;
    case LP_JSON_FIELD_DOUBLE:
    case LP_JSON_FIELD_QUANTITY:
        lp_json_write_double(writer, key, *(const double *)member);
        break;
    case LP_JSON_FIELD_ROUNDED:
        if (is_empty(from, field))
            lp_json_write_null(writer, key);
        else
            lp_json_write_integer(writer, key, (uint64_t)round(*(const double *)member));
        break;
    case LP_JSON_FIELD_BOOL:
        lp_json_write_bool(writer, key, *(const bool *)member);
        break;
    case LP_JSON_FIELD_TEXT:
    case LP_JSON_FIELD_MAYBE:
        lp_json_write_string(writer, key, *(char *const *)member);
        break;
    case LP_JSON_FIELD_CHOICE:
        lp_json_write_string(writer, key, field->choices[*(const unsigned *)member]);
        break;
    case LP_JSON_FIELD_HISTOGRAM:
        write_histogram(writer, key, member);
        break;
    case LP_JSON_FIELD_OBJECT:
        lp_json_write_struct(writer, key, field->fields, member);
        break;
    case LP_JSON_FIELD_INLINE:
        lp_json_write_fields(writer, field->fields, member);
        break;
    case LP_JSON_FIELD_TEXTS:
    case LP_JSON_FIELD_LIST:
        write_list(writer, key, field, array_in(from, field));
        break;
    case LP_JSON_FIELD_COLUMNS:
        write_columns(writer, key, field, array_in(from, field));
        break;
    case LP_JSON_FIELD_MAP:
        write_map(writer, key, field, array_in(from, field));
        break;
    case LP_JSON_FIELD_CUSTOM:
        if (field->write)
            field->write(writer, from);
        break;
    }
}

void lp_json_write_fields(struct lp_json_writer *writer, const struct lp_json_field *fields,
                          const void *from)
{
    for (const struct lp_json_field *field = fields; field->name; field++) {
        if (field->omit_if_empty && is_empty(from, field))
            continue;
        if ((field->null_if_empty && is_empty(from, field)) ||
            (field->is_null && field->is_null(from)) ||
            (field->is_unknown && field->is_unknown(from)))
            lp_json_write_null(writer, field->name);
        else
            write_field(writer, field->name, field, from);
    }
}

void lp_json_write_struct(struct lp_json_writer *writer, const char *key,
                          const struct lp_json_field *fields, const void *from)
{
    lp_json_begin_object(writer, key);
    lp_json_write_fields(writer, fields, from);
    lp_json_end_object(writer);
}

void lp_json_fields_write(json_t *object, const struct lp_json_field *fields, const void *from)
{
    lp_json_write_fields(&(struct lp_json_writer){.tree = {object}}, fields, from);
}

double lp_json_field_double(struct lp_cursor at)
{
    return json_is_number(at.value) ? json_number_value(at.value) : lp_cursor_double_or_nan(at);
}

size_t lp_json_field_length(struct lp_cursor list)
{
    return lp_cursor_has(list) ? lp_cursor_length(list) : 0;
}

static unsigned __int128 read_sum(struct lp_cursor at)
{
    const char *text = lp_cursor_text(at);
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > SUM_DIGITS_MAX || text[digits]) {
        lp_cursor_fail(at, "expected a string of 1 to %d decimal digits", SUM_DIGITS_MAX);
        return 0;
    }
    unsigned __int128 sum = 0;
    for (size_t i = 0; i < digits; i++)
        sum = sum * 10 + (unsigned)(text[i] - '0');
    return sum;
}

/* Replaces the estimates from the slots with whatever exact figures the object has. */
static void read_totals(struct lp_cursor at, struct lp_histogram *histogram)
{
    histogram->min_ns =
        lp_cursor_integer_or(lp_cursor_field(at, "min_ns"), INT64_MAX, histogram->min_ns);
    histogram->max_ns =
        lp_cursor_integer_or(lp_cursor_field(at, "max_ns"), INT64_MAX, histogram->max_ns);
    histogram->at_least_ns =
        lp_cursor_integer_or(lp_cursor_field(at, "at_least_ns"), INT64_MAX, histogram->at_least_ns);
    if (histogram->min_ns > histogram->max_ns)
        lp_cursor_fail(at, "min_ns is above max_ns");

    unsigned __int128 count = histogram->count;
    unsigned __int128 least = count * histogram->min_ns;
    unsigned __int128 most = count * histogram->max_ns;
    struct lp_cursor sum = lp_cursor_field(at, "sum_ns");
    double mean_ns = lp_cursor_double_or_nan(lp_cursor_field(at, "mean_ns"));
    if (lp_cursor_has(sum))
        histogram->sum_ns = read_sum(sum);
    else if (!isnan(mean_ns))
        histogram->sum_ns = count * (uint64_t)round(fmin(mean_ns, 0x1p63));
    else
        histogram->sum_ns = LP_MIN(LP_MAX(histogram->sum_ns, least), most);
    if (histogram->sum_ns < least || histogram->sum_ns > most)
        lp_cursor_fail(at, "the mean is not between min_ns and max_ns");
}

/* Percentiles are not read: they follow from `hdr`. */
static void read_histogram(struct lp_cursor at, struct lp_histogram *histogram)
{
    if (!lp_cursor_is_object(at))
        return;
    uint64_t count = lp_cursor_integer(lp_cursor_field(at, "count"), INT64_MAX);
    struct lp_cursor hdr = lp_cursor_field(at, "hdr");
    struct lp_error cause;
    if (lp_hdr_decode(lp_cursor_text(hdr), histogram, &cause) < 0)
        lp_cursor_fail(hdr, "damaged histogram: %s", cause.text);
    else if (histogram->count != count)
        lp_cursor_fail(hdr, "holds %" PRIu64 " samples, but count is %" PRIu64, histogram->count,
                       count);
    else if (count > 0)
        read_totals(at, histogram);
}

static void read_field(struct lp_cursor at, const struct lp_json_field *field, void *into);

static void read_list(struct lp_cursor list, const struct lp_json_field *field, void *into)
{
    for (size_t i = 0; i < lp_cursor_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        if (!field->fields)
            MEMBER(char *, append(into, field), 0) = lp_strdup(lp_cursor_text(at));
        else if (lp_cursor_is_object(at))
            lp_json_fields_read(at, field->fields, append(into, field));
    }
}

static void read_columns(struct lp_cursor object, const struct lp_json_field *field, void *into)
{
    const size_t count = lp_json_field_length(lp_cursor_field(object, field->fields[0].name));
    for (size_t i = 0; i < count; i++)
        append(into, field);
    char *items = array_in(into, field).items;
    for (const struct lp_json_field *column = field->fields; column->name; column++) {
        struct lp_cursor list = lp_cursor_field(object, column->name);
        if (lp_json_field_length(list) != count)
            lp_cursor_fail(list, "is not as long as %s", field->fields[0].name);
        for (size_t i = 0; i < count && !lp_cursor_failed(list); i++)
            read_field(lp_cursor_item(list, i), column, items + i * field->item_size);
    }
}

static void read_map(struct lp_cursor object, const struct lp_json_field *field, void *into)
{
    if (!lp_cursor_is_object(object))
        return;
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (object.value, key, value) {
        char *item = append(into, field);
        MEMBER(char *, item, field->fields[0].offset) = lp_strdup(key);
        read_field(lp_cursor_field(object, key), &field->fields[1], item);
    }
}

static uint64_t read_integer(struct lp_cursor at, const struct lp_json_field *field)
{
    const uint64_t largest = field->size == sizeof(uint32_t) ? UINT32_MAX : INT64_MAX;
    return lp_cursor_integer(at, field->max ? field->max : largest);
}

static void read_absent(struct lp_cursor at, const struct lp_json_field *field, void *into)
{
    if (is_double(field))
        MEMBER(double, into, field->offset) = NAN;
    else if (field->kind == LP_JSON_FIELD_COUNT)
        set_count(into, field, field->default_count);
    else if (field->kind == LP_JSON_FIELD_OBJECT && !field->is_null)
        lp_json_fields_read(at, field->fields, (char *)into + field->offset);
}

/* `at` is the field's value or, for INLINE and CUSTOM, the object around it. */
static void read_field(struct lp_cursor at, const struct lp_json_field *field, void *into)
{
    void *member = (char *)into + field->offset;
    const bool may_be_absent =
        field->is_null ||
        !(field->required || field->kind == LP_JSON_FIELD_TEXT ||
          field->kind == LP_JSON_FIELD_CHOICE || field->kind == LP_JSON_FIELD_INLINE ||
          field->kind == LP_JSON_FIELD_CUSTOM);
    if (may_be_absent && !lp_cursor_has(at)) {
        read_absent(at, field, into);
        return;
    }
    switch (field->kind) {
    case LP_JSON_FIELD_COUNT:
        set_count(into, field, read_integer(at, field));
        break;
    case LP_JSON_FIELD_DOUBLE:
        *(double *)member =
            json_is_number(at.value) ? json_number_value(at.value) : lp_cursor_double(at);
        break;
    case LP_JSON_FIELD_QUANTITY:
        *(double *)member = lp_cursor_double(at);
        break;
    case LP_JSON_FIELD_ROUNDED:
        *(double *)member = (double)read_integer(at, field);
        break;
    case LP_JSON_FIELD_BOOL:
        *(bool *)member = lp_cursor_bool(at);
        break;
    case LP_JSON_FIELD_TEXT:
    case LP_JSON_FIELD_MAYBE:
        *(char **)member = lp_strdup(lp_cursor_text(at));
        break;
    case LP_JSON_FIELD_CHOICE:
        *(unsigned *)member = (unsigned)lp_cursor_choice(at, field->choices);
        break;
    case LP_JSON_FIELD_HISTOGRAM:
        read_histogram(at, member);
        break;
    case LP_JSON_FIELD_OBJECT:
        lp_cursor_is_object(at);
        lp_json_fields_read(at, field->fields, member);
        break;
    case LP_JSON_FIELD_INLINE:
        lp_json_fields_read(at, field->fields, member);
        break;
    case LP_JSON_FIELD_TEXTS:
    case LP_JSON_FIELD_LIST:
        read_list(at, field, into);
        break;
    case LP_JSON_FIELD_COLUMNS:
        read_columns(at, field, into);
        break;
    case LP_JSON_FIELD_MAP:
        read_map(at, field, into);
        break;
    case LP_JSON_FIELD_CUSTOM:
        if (field->read)
            field->read(at, into);
        break;
    }
}

void lp_json_fields_read(struct lp_cursor object, const struct lp_json_field *fields, void *into)
{
    for (const struct lp_json_field *field = fields; field->name; field++) {
        if (field->kind == LP_JSON_FIELD_INLINE || field->kind == LP_JSON_FIELD_CUSTOM)
            read_field(object, field, into);
        else if (!field->is_unknown || !field->is_unknown(into))
            read_field(lp_cursor_field(object, field->name), field, into);
    }
}

/* The search starts at `likely`, since the lists of parts are mostly in one order. */
static char *item_named(void *owner, const struct lp_json_field *field, const char *name,
                        size_t likely)
{
    const size_t name_offset = field->fields[0].offset;
    const struct array array = array_in(owner, field);
    for (size_t i = 0; i < array.count; i++) {
        char *item = array.items + (likely + i) % array.count * field->item_size;
        if (strcmp(MEMBER(char *, item, name_offset), name) == 0)
            return item;
    }
    char *item = append(owner, field);
    MEMBER(char *, item, name_offset) = lp_strdup(name);
    return item;
}

static void merge_items(const struct lp_json_field *field, void *sum, struct array part)
{
    assert(field->fields && field->fields[0].kind == LP_JSON_FIELD_TEXT);
    for (size_t i = 0; i < part.count; i++) {
        const char *item = part.items + i * field->item_size;
        const char *name = MEMBER(char *, item, field->fields[0].offset);
        lp_json_fields_merge(field->fields, item_named(sum, field, name, i), item);
    }
}

static void merge_field(const struct lp_json_field *field, void *sum, const void *part)
{
    const bool adds = field->merge == LP_MERGE_SUM;
    if (field->kind == LP_JSON_FIELD_COUNT) {
        const uint64_t a = get_count(sum, field), b = get_count(part, field);
        set_count(sum, field, adds ? a + b : LP_MAX(a, b));
    } else if (is_double(field)) {
        const double a = MEMBER(double, sum, field->offset);
        const double b = MEMBER(double, part, field->offset);
        MEMBER(double, sum, field->offset) = adds ? a + b : fmax(a, b);
    } else if (field->kind == LP_JSON_FIELD_HISTOGRAM) {
        lp_histogram_merge(&MEMBER(struct lp_histogram, sum, field->offset),
                           &MEMBER(struct lp_histogram, part, field->offset));
    } else {
        merge_items(field, sum, array_in(part, field));
    }
}

void lp_json_fields_merge(const struct lp_json_field *fields, void *sum, const void *part)
{
    for (const struct lp_json_field *field = fields; field->name; field++) {
        if (is_struct(field))
            lp_json_fields_merge(field->fields, (char *)sum + field->offset,
                                 (const char *)part + field->offset);
        else if (field->add)
            field->add(sum, part);
        else if (field->merge != LP_MERGE_NONE)
            merge_field(field, sum, part);
    }
}

static unsigned __int128 summed_count(const struct lp_json_field *field, const void *part)
{
    if (is_struct(field))
        return lp_json_fields_largest_count(field->fields, (const char *)part + field->offset);
    if (field->merge != LP_MERGE_SUM || is_double(field))
        return 0;
    if (field->kind == LP_JSON_FIELD_COUNT)
        return get_count(part, field);
    if (field->kind == LP_JSON_FIELD_HISTOGRAM)
        return MEMBER(struct lp_histogram, part, field->offset).count;
    const struct array array = array_in(part, field);
    unsigned __int128 total = 0;
    for (size_t i = 0; i < array.count; i++)
        total += lp_json_fields_largest_count(field->fields, array.items + i * field->item_size);
    return total;
}

unsigned __int128 lp_json_fields_largest_count(const struct lp_json_field *fields, const void *part)
{
    unsigned __int128 largest = 0;
    for (const struct lp_json_field *field = fields; field->name; field++) {
        const unsigned __int128 count = summed_count(field, part);
        largest = LP_MAX(largest, count);
    }
    return largest;
}

static void free_array(const struct lp_json_field *field, struct array array)
{
    for (size_t i = 0; i < array.count; i++) {
        char *item = array.items + i * field->item_size;
        if (field->fields)
            lp_json_fields_free(field->fields, item);
        else
            free(MEMBER(char *, item, 0));
    }
    free(array.items);
}

void lp_json_fields_free(const struct lp_json_field *fields, void *owner)
{
    for (const struct lp_json_field *field = fields; field->name; field++) {
        void *member = (char *)owner + field->offset;
        if (field->item_size)
            free_array(field, array_in(owner, field));
        else if (is_struct(field))
            lp_json_fields_free(field->fields, member);
        else if (field->kind == LP_JSON_FIELD_HISTOGRAM)
            lp_histogram_done(member);
        else if (field->kind == LP_JSON_FIELD_TEXT || field->kind == LP_JSON_FIELD_MAYBE)
            free(*(char **)member);
    }
}
