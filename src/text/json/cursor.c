#include "text/json/cursor.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/sanitize.h"
#include "base/slice.h"
#include "text/digits.h"

bool lp_cursor_has(struct lp_cursor at)
{
    return at.value && !json_is_null(at.value);
}

bool lp_cursor_failed(struct lp_cursor at)
{
    return at.reading->rc < 0;
}

void lp_cursor_fail(struct lp_cursor at, const char *format, ...)
{
    if (lp_cursor_failed(at))
        return;
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *cause = lp_vformat(format, arguments);
    va_end(arguments);

    LP_AUTO(lp_freep) char *message = lp_format("%s%s%s", at.path, *at.path ? ": " : "", cause);
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(message);
    at.reading->rc = lp_error_invalid(at.reading->err, "%s", plain);
}

static bool expect(struct lp_cursor at, bool found, const char *wanted)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    if (!at.value)
        lp_cursor_fail(at, "missing; expected %s", wanted);
    else if (!found)
        lp_cursor_fail(at, "expected %s, not %s", wanted, names[json_typeof(at.value)]);
    return found;
}

bool lp_cursor_is_object(struct lp_cursor at)
{
    return expect(at, json_is_object(at.value), "an object");
}

/* Each value that is read gets a path, so this does without snprintf(). */
static void add_to_path(struct lp_cursor *at, const char *mark, struct lp_slice text)
{
    size_t size = strlen(at->path);
    if (*mark && size + 1 < sizeof at->path)
        at->path[size++] = *mark;
    *(char *)mempcpy(at->path + size, text.data, LP_MIN(text.size, sizeof at->path - 1 - size)) = 0;
}

struct lp_cursor lp_cursor_field(struct lp_cursor object, const char *key)
{
    struct lp_cursor field = object;
    bool open = lp_cursor_has(object) && lp_cursor_is_object(object);
    field.value = open ? json_object_get(object.value, key) : NULL;
    add_to_path(&field, *field.path ? "." : "", lp_slice_of(key));
    return field;
}

struct lp_cursor lp_cursor_item(struct lp_cursor list, size_t index)
{
    struct lp_cursor item = list;
    item.value = json_array_get(list.value, index);
    char digits[LP_DIGITS_MOST + 1];
    char *end = lp_digits_put(digits, (int64_t)index);
    *end++ = ']';
    add_to_path(&item, "[", (struct lp_slice){digits, (size_t)(end - digits)});
    return item;
}

size_t lp_cursor_length(struct lp_cursor list)
{
    expect(list, json_is_array(list.value), "a list");
    return lp_cursor_failed(list) ? 0 : json_array_size(list.value);
}

double lp_cursor_double(struct lp_cursor at)
{
    expect(at, json_is_number(at.value), "a number");
    double value = json_number_value(at.value);
    if (value < 0)
        lp_cursor_fail(at, "%.15g is negative", value);
    return value > 0 ? value : 0;
}

uint64_t lp_cursor_integer(struct lp_cursor at, uint64_t max)
{
    /* A tool that holds every number as a double may write 1000 back as 1000.0 or 1e3. */
    double real = lp_cursor_double(at);
    if (real != floor(real))
        lp_cursor_fail(at, "%.15g is not a whole number", real);
    else if (json_is_real(at.value) && real > 0x1p53)
        lp_cursor_fail(at, "%.15g is too large to be exact", real);
    if (lp_cursor_failed(at))
        return 0;

    uint64_t value =
        json_is_real(at.value) ? (uint64_t)real : (uint64_t)json_integer_value(at.value);
    if (value > max)
        lp_cursor_fail(at, "%" PRIu64 " is above the maximum, %" PRIu64, value, max);
    return LP_MIN(value, max);
}

bool lp_cursor_bool(struct lp_cursor at)
{
    return expect(at, json_is_boolean(at.value), "true or false") && json_is_true(at.value);
}

const char *lp_cursor_text(struct lp_cursor at)
{
    return expect(at, json_is_string(at.value), "a string") ? json_string_value(at.value) : "";
}

size_t lp_cursor_choice(struct lp_cursor at, const char *const *choices)
{
    const char *text = lp_cursor_text(at);
    for (size_t i = 0; choices[i]; i++)
        if (strcmp(choices[i], text) == 0)
            return i;

    LP_AUTO(lp_freep) char *known = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&known, &size);
    for (size_t i = 0; choices[i]; i++)
        fprintf(out, "%s%s", i ? ", " : "", choices[i]);
    fclose(out);
    lp_cursor_fail(at, "\"%.40s\" is not one of %s", text, known);
    return 0;
}

uint64_t lp_cursor_integer_or(struct lp_cursor at, uint64_t max, uint64_t fallback)
{
    return lp_cursor_has(at) ? lp_cursor_integer(at, max) : fallback;
}

double lp_cursor_double_or_nan(struct lp_cursor at)
{
    return lp_cursor_has(at) ? lp_cursor_double(at) : NAN;
}

bool lp_cursor_bool_or_false(struct lp_cursor at)
{
    return lp_cursor_has(at) && lp_cursor_bool(at);
}

char *lp_cursor_copy_or_null(struct lp_cursor at)
{
    return lp_cursor_has(at) ? lp_strdup(lp_cursor_text(at)) : NULL;
}
