/* Only what is common is read here. jansson gets each string that is not plain ASCII and each odd
 * number, and the whole text if anything is wrong with it, so that it alone words the errors. */
#include "text/json/parse.h"

#include <assert.h>
#include <stddef.h>

#include "text/json/sniff.h"
#include "text/number.h"
#include "text/scan.h"

#define DEPTH_MAX 100
#define EXACT_DIGITS 18
#define SKIPPED_KEYS_MAX 32

struct parser {
    const char *at, *end;
    size_t flags;
    bool defers; /* What is at the end of the path is not dropped, but left for later. */
};

/* Where a value stands. */
struct place {
    const char *const *unwanted; /* The rest of that path; NULL if the value is off it. */
    unsigned depth;
};

/* Moves past white space, and gives what follows; 0 at the end. */
static inline char next_char(struct parser *parser)
{
    const char *at = parser->at;
    while (at < parser->end && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
        at++;
    parser->at = at;
    return (char)(at < parser->end ? *at : 0);
}

static inline bool take(struct parser *parser, char wanted)
{
    const bool found = next_char(parser) == wanted;
    parser->at += found;
    return found;
}

static json_t *leave_to_jansson(struct parser *parser, const char *end, size_t flags)
{
    const char *start = parser->at;
    parser->at = end;
    return json_loadb(start, (size_t)(end - start), flags | JSON_DECODE_ANY, NULL);
}

/* Takes the string that is next, if it is ASCII without escapes. */
static inline bool take_plain_string(struct parser *parser, struct lp_slice *out)
{
    const char *start = parser->at + 1, *at = start;
    for (; parser->end - at >= (ptrdiff_t)sizeof(lp_bytes); at += sizeof(lp_bytes)) {
        const lp_bytes bytes = lp_scan_load(at);
        const unsigned mask =
            lp_scan_mask((bytes == '"') | (bytes == '\\') | ((lp_matches)bytes < ' '));
        if (mask) {
            at += __builtin_ctz(mask);
            break;
        }
    }
    while (at < parser->end && *at != '"' && *at != '\\' && (signed char)*at >= ' ')
        at++;
    if (at == parser->end || *at != '"')
        return false;
    *out = (struct lp_slice){start, (size_t)(at - start)};
    parser->at = at + 1;
    return true;
}

static json_t *take_odd_string(struct parser *parser, size_t flags)
{
    for (const char *at = parser->at + 1; at < parser->end; at++) {
        if (*at == '"')
            return leave_to_jansson(parser, at + 1, flags);
        at += *at == '\\' && at + 1 < parser->end;
    }
    return NULL;
}

/* NULL if there are none. */
static const char *skip_digits(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && lp_is_digit(*at))
        at++;
    return at > start ? at : NULL;
}

/* Takes an integer that is next, if it is sure to fit. */
static inline bool take_short_integer(struct parser *parser, json_int_t *out)
{
    const bool is_negative = *parser->at == '-';
    const char *digits = parser->at + is_negative, *at = digits;
    json_int_t whole = 0;
    for (; at < parser->end && lp_is_digit(*at) && at - digits < EXACT_DIGITS; at++)
        whole = 10 * whole + (*at - '0');
    if (at == digits || (*digits == '0' && at > digits + 1) ||
        (at < parser->end && (lp_is_digit(*at) || *at == '.' || (*at | 0x20) == 'e')))
        return false;
    parser->at = at;
    *out = is_negative ? -whole : whole;
    return true;
}

static json_t *take_number(struct parser *parser)
{
    json_int_t whole = 0;
    if (!(parser->flags & JSON_DECODE_INT_AS_REAL) && take_short_integer(parser, &whole))
        return json_integer(whole);
    const char *const end = parser->end;
    const bool is_negative = *parser->at == '-';
    const char *digits = parser->at + is_negative;
    const char *point = skip_digits(digits, end);
    if (!point || (*digits == '0' && point > digits + 1))
        return NULL;
    const char *at = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
    if (at && end - at > 1 && (*at | 0x20) == 'e')
        at = skip_digits(at + 1 + (at[1] == '-' || at[1] == '+'), end);
    if (!at || (at < end && (*at | 0x20) == 'e'))
        return NULL;

    if (at != point || parser->flags & JSON_DECODE_INT_AS_REAL) {
        double real = 0;
        if (!lp_number_parse((struct lp_slice){parser->at, (size_t)(at - parser->at)}, &real))
            return leave_to_jansson(parser, at, parser->flags & JSON_DECODE_INT_AS_REAL);
        parser->at = at;
        return json_real(real);
    }
    return leave_to_jansson(parser, at, 0);
}

static json_t *take_word(struct parser *parser, const char *word, json_t *value)
{
    if (!lp_slice_starts((struct lp_slice){parser->at, (size_t)(parser->end - parser->at)}, word))
        return NULL;
    parser->at += strlen(word);
    return value;
}

static json_t *take_value(struct parser *parser, struct place place);

static bool skip_value(struct parser *parser, unsigned depth);

/* False, even for a sound object, unless it is plain that no key is given twice: they are few, or
 * they rise. */
static bool skip_members(struct parser *parser, unsigned depth)
{
    struct lp_slice keys[SKIPPED_KEYS_MAX], key, last = {0};
    bool rising = true;
    size_t count = 0;
    do {
        if (next_char(parser) != '"' || !take_plain_string(parser, &key))
            return false;
        rising = rising &&
                 (key.size != last.size || count == 0 ? key.size > last.size
                                                      : memcmp(key.data, last.data, key.size) > 0);
        if (!rising && count >= SKIPPED_KEYS_MAX)
            return false;
        for (size_t i = 0; !rising && i < count; i++)
            if (keys[i].size == key.size && memcmp(keys[i].data, key.data, key.size) == 0)
                return false;
        keys[count++ % SKIPPED_KEYS_MAX] = last = key;
        if (!take(parser, ':') || !skip_value(parser, depth))
            return false;
    } while (take(parser, ','));
    return take(parser, '}');
}

static bool skip_items(struct parser *parser, unsigned depth)
{
    do {
        if (!skip_value(parser, depth))
            return false;
    } while (take(parser, ','));
    return take(parser, ']');
}

/* Checks a value without building it. After false, the place in the text is lost. */
static bool skip_value(struct parser *parser, unsigned depth)
{
    const char first = next_char(parser);
    if (depth >= DEPTH_MAX || first == 0)
        return false;
    if (take(parser, '{'))
        return take(parser, '}') || skip_members(parser, depth + 1);
    if (take(parser, '['))
        return take(parser, ']') || skip_items(parser, depth + 1);
    if (first == '"' ? take_plain_string(parser, &(struct lp_slice){0})
                     : take_short_integer(parser, &(json_int_t){0}))
        return true;
    json_auto_t *scalar = take_value(parser, (struct place){.depth = depth});
    return scalar != NULL;
}

/* The value at the end of the path; NULL, with nothing taken, if it has to be built. A deferred
 * value is a string of a NUL, which no other string can hold, and the bytes of its slice. */
static json_t *take_unwanted(struct parser *parser, unsigned depth)
{
    const char first = next_char(parser), *start = parser->at;
    if (!(first == '[' || (first == '{' && parser->defers)) || !skip_value(parser, depth)) {
        parser->at = start;
        return NULL;
    }
    if (!parser->defers)
        return json_array();
    const struct lp_slice text = {start, (size_t)(parser->at - start)};
    char bytes[1 + sizeof text] = "";
    memcpy(bytes + 1, &text, sizeof text);
    return json_stringn_nocheck(bytes, sizeof bytes);
}

bool lp_json_is_deferred(const json_t *value, struct lp_slice *out)
{
    if (json_string_length(value) != 1 + sizeof *out || *json_string_value(value))
        return false;
    memcpy(out, json_string_value(value) + 1, sizeof *out);
    return true;
}

static bool take_member(struct parser *parser, struct place place, json_t *object)
{
    struct lp_slice key;
    json_auto_t *odd_key = NULL;
    if (next_char(parser) != '"')
        return false;
    if (!take_plain_string(parser, &key)) {
        if (!(odd_key = take_odd_string(parser, 0)))
            return false;
        key = lp_slice_of(json_string_value(odd_key));
    }
    const bool is_on_path =
        place.unwanted && *place.unwanted && lp_json_key_is_among(key, *place.unwanted);
    place.unwanted = is_on_path ? place.unwanted + 1 : NULL;
    if (!take(parser, ':'))
        return false;
    json_t *value = is_on_path && !*place.unwanted ? take_unwanted(parser, place.depth) : NULL;
    value = value ?: take_value(parser, place);
    return value && json_object_setn_new_nocheck(object, key.data, key.size, value) == 0;
}

static json_t *take_object(struct parser *parser, struct place place)
{
    json_t *object = json_object();
    if (take(parser, '}'))
        return object;
    /* A key that is given twice does not add to the size. */
    for (size_t count = 1; take_member(parser, place, object); count++) {
        if (take(parser, ','))
            continue;
        if (take(parser, '}') && json_object_size(object) == count)
            return object;
        break;
    }
    json_decref(object);
    return NULL;
}

static json_t *take_array(struct parser *parser, struct place place)
{
    json_t *array = json_array();
    if (take(parser, ']'))
        return array;
    while (json_array_append_new(array, take_value(parser, place)) == 0) {
        if (place.unwanted && !*place.unwanted && !parser->defers)
            json_array_clear(array);
        if (take(parser, ']'))
            return array;
        if (!take(parser, ','))
            break;
    }
    json_decref(array);
    return NULL;
}

static json_t *take_value(struct parser *parser, struct place place)
{
    struct lp_slice text;
    switch (place.depth++ < DEPTH_MAX ? next_char(parser) : 0) {
    case 0:
        return NULL;
    case '{':
        parser->at++;
        return take_object(parser, place);
    case '[':
        parser->at++;
        return take_array(parser, place);
    case '"':
        return take_plain_string(parser, &text)
                   ? json_stringn_nocheck(text.data, text.size)
                   : take_odd_string(parser, parser->flags & JSON_ALLOW_NUL);
    case 't':
        return take_word(parser, "true", json_true());
    case 'f':
        return take_word(parser, "false", json_false());
    case 'n':
        return take_word(parser, "null", json_null());
    default:
        return take_number(parser);
    }
}

static json_t *load(struct lp_slice text, const char *const *unwanted, bool defers, size_t flags,
                    json_error_t *problem)
{
    struct parser parser = {text.data, text.data + text.size, flags, defers};
    const char first = next_char(&parser);
    json_t *value = first == '{' || first == '['
                        ? take_value(&parser, (struct place){.unwanted = unwanted})
                        : NULL;
    const bool may_go_on = flags & JSON_DISABLE_EOF_CHECK;
    if (!may_go_on)
        next_char(&parser);
    if (!value || (!may_go_on && parser.at < parser.end)) {
        json_decref(value);
        return json_loadb(text.data, text.size, flags, problem);
    }
    if (problem)
        problem->position = (int)(parser.at - text.data);
    return value;
}

json_t *lp_json_load(struct lp_slice text, size_t flags, json_error_t *problem)
{
    return load(text, NULL, false, flags, problem);
}

json_t *lp_json_load_without(struct lp_slice text, const char *const *unwanted, size_t flags,
                             json_error_t *problem)
{
    return load(text, unwanted, false, flags, problem);
}

json_t *lp_json_load_deferring(struct lp_slice text, const char *const *path, size_t flags,
                               json_error_t *problem)
{
    assert(!(flags & JSON_ALLOW_NUL));
    return load(text, path, true, flags, problem);
}
