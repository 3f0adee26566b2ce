/* Common values are formatted here, several times faster than by jansson, which gets the rest. */
#include "text/json/write.h"

#include <assert.h>
#include <float.h>
#include <math.h>

#include "text/digits.h"

#define INDENT "  "
/* Less than half a unit in the last digit written, even with the rounding of the test itself. */
#define UNSEEN_ERROR 3e-16

static void flush(struct lp_json_writer *writer)
{
    fwrite(writer->text, 1, writer->size, writer->out);
    writer->size = 0;
}

static inline void put(struct lp_json_writer *writer, const char *text, size_t size)
{
    if (size > sizeof writer->text - writer->size) {
        flush(writer);
        fwrite(text, 1, size, writer->out);
        return;
    }
    memcpy(writer->text + writer->size, text, size);
    writer->size += size;
}

static void put_with_jansson(struct lp_json_writer *writer, const json_t *scalar)
{
    flush(writer);
    json_dumpf(scalar, writer->out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(LP_DOUBLE_DIGITS));
}

static void put_string(struct lp_json_writer *writer, const char *text)
{
    const size_t size = strlen(text);
    bool special = false;
    for (size_t i = 0; i < size; i++)
        special |= ((signed char)text[i] < ' ') | (text[i] == '"') | (text[i] == '\\');
    if (special) {
        json_auto_t *string = lp_json_string(text);
        put_with_jansson(writer, string);
        return;
    }
    put(writer, "\"", 1);
    put(writer, text, size);
    put(writer, "\"", 1);
}

/* False unless it is written without an exponent, and with few decimals. */
static bool put_short_real(struct lp_json_writer *writer, double value)
{
    const double size = fabs(value);
    if (size >= 1e12 || (size < 1e-3 && size != 0))
        return false;
    const int64_t millionths = size < 1e9 ? llround(size * 1e6) : 1000 * llround(size * 1e3);
    const int64_t whole = millionths / 1000000;
    const int64_t fraction = millionths % 1000000;
    if (fabs(size - (double)whole - (double)fraction / 1e6) > UNSEEN_ERROR * size)
        return false;
    char text[2 * LP_DIGITS_MOST] = "-";
    char *point = lp_digits_put(text + (signbit(value) != 0), whole);
    char *end = lp_digits_put(point, 1000000 + fraction); /* The 1 keeps the leading zeros. */
    *point = '.';
    while (end > point + 2 && end[-1] == '0')
        end--;
    put(writer, text, (size_t)(end - text));
    return true;
}

/* The LP_DOUBLE_DIGITS digits of a positive number, and the power of ten of the first. False if it
 * is very large or small, or too near a tie to be rounded this way. */
static bool find_digits(double size, int64_t *out_digits, int *out_power)
{
    static const long double tens[] = {1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,
                                       1e7L,  1e8L,  1e9L,  1e10L, 1e11L, 1e12L, 1e13L,
                                       1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L, 1e20L,
                                       1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};
    if (LDBL_MANT_DIG < 64 || !(size > 1e-12 && size < 1e13))
        return false;
    *out_power = (int)floor(log10(size));
    const long double scaled = size * tens[LP_DOUBLE_DIGITS - 1 - *out_power];
    *out_digits = llrintl(scaled);
    return *out_digits > tens[LP_DOUBLE_DIGITS - 1] && *out_digits < tens[LP_DOUBLE_DIGITS] &&
           fabsl(scaled - *out_digits) < 0.499L;
}

/* As jansson spells it: "0.000123", "12.0" and "1.23e-5". */
static bool put_long_real(struct lp_json_writer *writer, double value)
{
    int64_t whole;
    int power;
    if (!find_digits(fabs(value), &whole, &power))
        return false;
    char digits[LP_DIGITS_MOST], text[2 * LP_DIGITS_MOST] = "-";
    lp_digits_put(digits, whole);
    const bool has_exponent = power < -4;
    const size_t before = has_exponent ? 1 : power < 0 ? 0 : (size_t)power + 1;
    char *end = mempcpy(text + (value < 0), digits, before);
    end = before > 0 ? mempcpy(end, ".", 1) : mempcpy(end, "0.000", (size_t)(1 - power));
    end = mempcpy(end, digits + before, LP_DOUBLE_DIGITS - before);
    while (end[-1] == '0' && end[-2] != '.')
        end--;
    if (has_exponent) {
        end -= end[-1] == '0' ? strlen(".0") : 0;
        *end = 'e';
        end = lp_digits_put(end + 1, power);
    }
    put(writer, text, (size_t)(end - text));
    return true;
}

static void put_line_end(struct lp_json_writer *writer)
{
    put(writer, "\n", 1);
    for (unsigned i = 0; i < writer->depth; i++)
        put(writer, INDENT, strlen(INDENT));
}

/* All that stands between the last value and the next. */
static void put_key(struct lp_json_writer *writer, const char *key)
{
    if (writer->has_items)
        put(writer, ",", 1);
    if (writer->depth > 0)
        put_line_end(writer);
    if (key) {
        put_string(writer, key);
        put(writer, ": ", 2);
    }
    writer->has_items = true;
}

/* Takes ownership of `value`. */
static void add_to_tree(struct lp_json_writer *writer, const char *key, json_t *value)
{
    if (key)
        lp_json_put(writer->tree[writer->depth], key, value);
    else
        json_array_append_new(writer->tree[writer->depth], value);
}

static void begin(struct lp_json_writer *writer, const char *key, char bracket)
{
    if (writer->out) {
        put_key(writer, key);
        put(writer, &bracket, 1);
    } else {
        assert(writer->depth + 1 < LP_JSON_TREE_DEPTH);
        writer->tree[writer->depth + 1] = bracket == '{' ? json_object() : json_array();
        add_to_tree(writer, key, writer->tree[writer->depth + 1]);
    }
    writer->depth++;
    writer->has_items = false;
}

static void end(struct lp_json_writer *writer, char bracket)
{
    assert(writer->depth > 0);
    writer->depth--;
    if (!writer->out)
        return;
    if (writer->has_items)
        put_line_end(writer);
    put(writer, &bracket, 1);
    writer->has_items = true;
}

void lp_json_begin_object(struct lp_json_writer *writer, const char *key)
{
    begin(writer, key, '{');
}

void lp_json_end_object(struct lp_json_writer *writer)
{
    end(writer, '}');
}

void lp_json_begin_array(struct lp_json_writer *writer, const char *key)
{
    begin(writer, key, '[');
}

void lp_json_end_array(struct lp_json_writer *writer)
{
    end(writer, ']');
}

static void write_literal(struct lp_json_writer *writer, const char *key, json_t *literal,
                          const char *text)
{
    if (!writer->out) {
        add_to_tree(writer, key, literal);
        return;
    }
    put_key(writer, key);
    put(writer, text, strlen(text));
}

void lp_json_write_null(struct lp_json_writer *writer, const char *key)
{
    write_literal(writer, key, json_null(), "null");
}

void lp_json_write_bool(struct lp_json_writer *writer, const char *key, bool value)
{
    write_literal(writer, key, json_boolean(value), value ? "true" : "false");
}

static void write_signed(struct lp_json_writer *writer, const char *key, int64_t value)
{
    if (!writer->out) {
        add_to_tree(writer, key, json_integer(value));
        return;
    }
    char digits[LP_DIGITS_MOST];
    put_key(writer, key);
    put(writer, digits, (size_t)(lp_digits_put(digits, value) - digits));
}

void lp_json_write_integer(struct lp_json_writer *writer, const char *key, uint64_t value)
{
    assert(value <= INT64_MAX);
    write_signed(writer, key, (int64_t)value);
}

void lp_json_write_double(struct lp_json_writer *writer, const char *key, double value)
{
    if (!isfinite(value)) {
        lp_json_write_null(writer, key);
    } else if (!writer->out) {
        add_to_tree(writer, key, json_real(value));
    } else {
        put_key(writer, key);
        if (!put_short_real(writer, value) && !put_long_real(writer, value)) {
            json_auto_t *real = json_real(value);
            put_with_jansson(writer, real);
        }
    }
}

void lp_json_write_string(struct lp_json_writer *writer, const char *key, const char *text)
{
    if (!text) {
        lp_json_write_null(writer, key);
    } else if (!writer->out) {
        add_to_tree(writer, key, lp_json_string(text));
    } else {
        put_key(writer, key);
        put_string(writer, text);
    }
}

void lp_json_write_strings(struct lp_json_writer *writer, const char *key, char *const *texts,
                           size_t count)
{
    lp_json_begin_array(writer, key);
    for (size_t i = 0; i < count; i++)
        lp_json_write_string(writer, NULL, texts[i]);
    lp_json_end_array(writer);
}

void lp_json_write_value(struct lp_json_writer *writer, const char *key, const json_t *value)
{
    if (json_is_object(value)) {
        const char *name = NULL;
        const json_t *member = NULL;
        lp_json_begin_object(writer, key);
        json_object_foreach ((json_t *)value, name, member)
            lp_json_write_value(writer, name, member);
        lp_json_end_object(writer);
    } else if (json_is_array(value)) {
        lp_json_begin_array(writer, key);
        for (size_t i = 0; i < json_array_size(value); i++)
            lp_json_write_value(writer, NULL, json_array_get(value, i));
        lp_json_end_array(writer);
    } else if (json_is_integer(value)) {
        write_signed(writer, key, json_integer_value(value));
    } else if (json_is_real(value)) {
        lp_json_write_double(writer, key, json_real_value(value));
    } else if (json_is_boolean(value)) {
        lp_json_write_bool(writer, key, json_is_true(value));
    } else {
        lp_json_write_string(writer, key, json_string_value(value));
    }
}

void lp_json_write_node(struct lp_json_writer *writer, const char *key, const struct lp_node *node)
{
    json_auto_t *value = lp_json_from_node(node);
    lp_json_write_value(writer, key, value);
}

void lp_json_finish(struct lp_json_writer *writer)
{
    assert(writer->out && writer->depth == 0);
    put(writer, "\n", 1);
    flush(writer);
}

void lp_json_write(FILE *out, const json_t *value)
{
    struct lp_json_writer writer = {.out = out};
    lp_json_write_value(&writer, NULL, value);
    lp_json_finish(&writer);
}
