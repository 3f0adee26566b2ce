/* The same bytes as json_dumpf() gives, several times sooner: common values are spelt here, and
 * only the others are left to jansson. */
#include <math.h>

#include "text/digits.h"
#include "text/json/json.h"

#define INDENT "  "
/* Less than half a unit in the last digit written, even with the rounding of the test itself. */
#define UNSEEN_ERROR 3e-16

struct writer {
    FILE *out;
    size_t size;
    char text[8192];
};

static void flush(struct writer *writer)
{
    fwrite(writer->text, 1, writer->size, writer->out);
    writer->size = 0;
}

static inline void put(struct writer *writer, const char *text, size_t size)
{
    if (size > sizeof writer->text - writer->size) {
        flush(writer);
        fwrite(text, 1, size, writer->out);
        return;
    }
    memcpy(writer->text + writer->size, text, size);
    writer->size += size;
}

static void put_slowly(struct writer *writer, const json_t *scalar)
{
    flush(writer);
    json_dumpf(scalar, writer->out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(LP_DOUBLE_DIGITS));
}

static void put_string(struct writer *writer, const char *text, size_t size)
{
    bool escapes = false;
    for (size_t i = 0; i < size; i++)
        escapes |= ((unsigned char)text[i] < ' ') | (text[i] == '"') | (text[i] == '\\');
    if (escapes) {
        json_auto_t *string = json_stringn_nocheck(text, size);
        put_slowly(writer, string);
        return;
    }
    put(writer, "\"", 1);
    put(writer, text, size);
    put(writer, "\"", 1);
}

/* False unless it is written without an exponent, and with few decimals. */
static bool put_short_real(struct writer *writer, double value)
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

static void put_line_end(struct writer *writer, unsigned depth)
{
    put(writer, "\n", 1);
    for (unsigned i = 0; i < depth; i++)
        put(writer, INDENT, strlen(INDENT));
}

static void put_value(struct writer *writer, const json_t *value, unsigned depth);

static void put_array(struct writer *writer, const json_t *array, unsigned depth)
{
    const size_t count = json_array_size(array);
    put(writer, "[", 1);
    for (size_t i = 0; i < count; i++) {
        put_line_end(writer, depth + 1);
        put_value(writer, json_array_get(array, i), depth + 1);
        if (i + 1 < count)
            put(writer, ",", 1);
        else
            put_line_end(writer, depth);
    }
    put(writer, "]", 1);
}

static void put_object(struct writer *writer, json_t *object, unsigned depth)
{
    put(writer, "{", 1);
    for (void *member = json_object_iter(object); member;) {
        const char *key = json_object_iter_key(member);
        put_line_end(writer, depth + 1);
        put_string(writer, key, strlen(key));
        put(writer, ": ", 2);
        put_value(writer, json_object_iter_value(member), depth + 1);
        member = json_object_iter_next(object, member);
        if (member)
            put(writer, ",", 1);
        else
            put_line_end(writer, depth);
    }
    put(writer, "}", 1);
}

static void put_value(struct writer *writer, const json_t *value, unsigned depth)
{
    char digits[LP_DIGITS_MOST];
    if (json_is_object(value)) {
        put_object(writer, (json_t *)value, depth);
    } else if (json_is_array(value)) {
        put_array(writer, value, depth);
    } else if (json_is_string(value)) {
        put_string(writer, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        put(writer, digits, (size_t)(lp_digits_put(digits, json_integer_value(value)) - digits));
    } else if (!json_is_real(value)) {
        const char *word = json_is_true(value) ? "true" : json_is_false(value) ? "false" : "null";
        put(writer, word, strlen(word));
    } else if (!put_short_real(writer, json_real_value(value))) {
        put_slowly(writer, value);
    }
}

void lp_json_write(FILE *out, const json_t *value)
{
    struct writer writer = {.out = out};
    put_value(&writer, value, 0);
    put(&writer, "\n", 1);
    flush(&writer);
}
