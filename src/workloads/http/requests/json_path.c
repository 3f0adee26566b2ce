#include "workloads/http/requests/json_path.h"

#include <ctype.h>

#include "text/number.h"

enum {
    DEPTH_MAX = 256
};

struct lp_json_path_step {
    struct lp_slice key;
    int64_t index; /* Negative unless the key is a number. */
};

void lp_json_path_done(struct lp_json_path *path)
{
    free(path->steps);
    *path = (struct lp_json_path){0};
}

/* Gives what follows the step; NULL if there is no step. */
static const char *read_step(const char *at, bool is_first, struct lp_slice *key)
{
    if (*at != '[') {
        if (*at != '.' && !is_first)
            return NULL;
        at += *at == '.';
        *key = (struct lp_slice){at, strcspn(at, ".[")};
        return key->size > 0 ? at + key->size : NULL;
    }
    if (at[1] != '"' && at[1] != '\'') {
        *key = (struct lp_slice){at + 1, strspn(at + 1, "0123456789")};
        return key->size > 0 && key->data[key->size] == ']' ? at + key->size + 2 : NULL;
    }
    const char *end = strchr(at + 2, at[1]);
    if (!end || end[1] != ']')
        return NULL;
    *key = (struct lp_slice){at + 2, (size_t)(end - at - 2)};
    return end + 2;
}

int lp_json_path_parse(const char *text, struct lp_json_path *out, struct lp_error *err)
{
    LP_AUTO(lp_json_path_done) struct lp_json_path path = {0};
    const char *at = text + (text[0] == '$' && strchr(".[", text[1]));
    while (*at) {
        struct lp_json_path_step *step = LP_APPEND(path.steps, path.count);
        at = read_step(at, path.count == 1, &step->key);
        if (!at)
            return lp_error_invalid(err, "\"%s\" is no path such as items[0].id", text);
        if (!lp_number_parse_integer(step->key, &step->index))
            step->index = -1;
    }
    *out = LP_MOVE(path);
    return 0;
}

static inline const char *skip_space(const char *at)
{
    while (lp_is_space(*at))
        at++;
    return at;
}

/* Each of these gives what follows the thing at `at`, or NULL if that is not such a thing. */

static const char *skip_string(const char *at)
{
    if (*at++ != '"')
        return NULL;
    for (;;) {
        while ((unsigned char)*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        if (*at != '\\')
            return *at == '"' ? at + 1 : NULL;
        if (!at[1] || !strchr("\"\\/bfnrtu", at[1]))
            return NULL;
        at += 2;
        for (int digits = at[-1] == 'u' ? 4 : 0; digits > 0; digits--)
            if (!isxdigit((unsigned char)*at++))
                return NULL;
    }
}

static const char *skip_digits(const char *at)
{
    if (!lp_is_digit(*at))
        return NULL;
    while (lp_is_digit(*at))
        at++;
    return at;
}

static const char *skip_number(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static const char *skip_word(const char *at, const char *word)
{
    return strncmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

/* With the colon and the space after it. */
static const char *skip_key(const char *at)
{
    at = skip_string(at);
    if (at)
        at = skip_space(at);
    return at && *at == ':' ? skip_space(at + 1) : NULL;
}

static const char *skip_value(const char *at, int depth);

static const char *skip_container(const char *at, char closer, int depth)
{
    at = skip_space(at + 1);
    if (*at == closer)
        return at + 1;
    while (depth < DEPTH_MAX) {
        if (closer == '}' && !(at = skip_key(at)))
            break;
        if (!(at = skip_value(at, depth + 1)))
            break;
        at = skip_space(at);
        if (*at != ',')
            return *at == closer ? at + 1 : NULL;
        at = skip_space(at + 1);
    }
    return NULL;
}

static const char *skip_value(const char *at, int depth)
{
    switch (*at) {
    case '"':
        return skip_string(at);
    case '{':
        return skip_container(at, '}', depth);
    case '[':
        return skip_container(at, ']', depth);
    case 't':
        return skip_word(at, "true");
    case 'f':
        return skip_word(at, "false");
    case 'n':
        return skip_word(at, "null");
    default:
        return skip_number(at);
    }
}

static const char *first_value(struct lp_slice text)
{
    return skip_space(text.data + (lp_slice_starts(text, "\ufeff") ? strlen("\ufeff") : 0));
}

bool lp_json_is_valid(struct lp_slice text)
{
    const char *end = skip_value(first_value(text), 0);
    return end && skip_space(end) == text.data + text.size;
}

/* The value of the step in the container at `at`, or NULL. */
static const char *enter(const char *at, const struct lp_json_path_step *step,
                         struct lp_buffer *scratch)
{
    bool is_object = *at == '{';
    if (!is_object && *at != '[')
        return NULL;
    for (int64_t index = 0;; index++) {
        at = skip_space(at + 1);
        if (*at == '}' || *at == ']')
            return NULL;
        bool matches = index == step->index;
        if (is_object) {
            struct lp_slice key = {at, (size_t)(skip_string(at) - at)};
            matches = lp_slice_equal(lp_json_unquote(key, scratch), step->key);
            at = skip_space(skip_space(at + key.size) + 1);
        }
        if (matches)
            return at;
        at = skip_space(skip_value(at, 0));
        if (*at != ',')
            return NULL;
    }
}

bool lp_json_path_find(const struct lp_json_path *path, struct lp_slice text,
                       struct lp_buffer *scratch, struct lp_slice *out)
{
    const char *at = first_value(text);
    for (size_t i = 0; at && i < path->count; i++)
        at = enter(at, &path->steps[i], scratch);
    if (at)
        *out = (struct lp_slice){at, (size_t)(skip_value(at, 0) - at)};
    return at != NULL;
}

static uint32_t read_code_unit(const char *digits)
{
    char text[5] = {0};
    memcpy(text, digits, 4);
    return (uint32_t)strtoul(text, NULL, 16);
}

static void add_utf8(struct lp_buffer *out, uint32_t code)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    lp_buffer_add_byte(out, (char)(leads[more] | code >> (6 * more)));
    while (more-- > 0)
        lp_buffer_add_byte(out, (char)(0x80 | (code >> (6 * more) & 0x3f)));
}

/* `at` follows the backslash. Half of a surrogate pair becomes U+FFFD. */
static const char *add_escape(struct lp_buffer *out, const char *at)
{
    static const char letters[] = "bfnrt";
    if (*at != 'u') {
        const char *letter = strchr(letters, *at);
        lp_buffer_add_byte(out, *(letter ? &"\b\f\n\r\t"[letter - letters] : at));
        return at + 1;
    }
    uint32_t code = read_code_unit(at + 1);
    at += 5;
    if (code >> 10 == 0x36 && at[0] == '\\' && at[1] == 'u' &&
        read_code_unit(at + 2) >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (read_code_unit(at + 2) & 0x3ff));
        at += 6;
    }
    add_utf8(out, code >= 0xd800 && code < 0xe000 ? 0xfffd : code);
    return at;
}

struct lp_slice lp_json_unquote(struct lp_slice value, struct lp_buffer *scratch)
{
    if (*value.data != '"')
        return value;
    value = (struct lp_slice){value.data + 1, value.size - 2};
    if (!memchr(value.data, '\\', value.size))
        return value;
    scratch->size = 0;
    for (const char *at = value.data; at < value.data + value.size;) {
        if (*at == '\\')
            at = add_escape(scratch, at + 1);
        else
            lp_buffer_add_byte(scratch, *at++);
    }
    return lp_buffer_slice(scratch);
}
