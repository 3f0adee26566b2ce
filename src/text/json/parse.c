/* Only what is common is read here. jansson gets each string that is not plain ASCII and each odd
 * number, and the whole text if anything is wrong with it, so that it alone words the errors. */
#include "text/json/parse.h"

#include <stddef.h>

#include "text/json/sniff.h"
#include "text/number.h"
#include "text/scan.h"

#define DEPTH_MAX 100
#define EXACT_DIGITS 18

struct parser {
    const char *at, *end;
    size_t flags;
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

static json_t *take_number(struct parser *parser)
{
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
    if (point - digits > EXACT_DIGITS)
        return leave_to_jansson(parser, at, 0);
    json_int_t whole = 0;
    for (; digits < point; digits++)
        whole = 10 * whole + (*digits - '0');
    parser->at = at;
    return json_integer(is_negative ? -whole : whole);
}

static json_t *take_word(struct parser *parser, const char *word, json_t *value)
{
    if (!lp_slice_starts((struct lp_slice){parser->at, (size_t)(parser->end - parser->at)}, word))
        return NULL;
    parser->at += strlen(word);
    return value;
}

static json_t *take_value(struct parser *parser, struct place place);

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
    json_t *value = take(parser, ':') ? take_value(parser, place) : NULL;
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
        if (place.unwanted && !*place.unwanted)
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

json_t *lp_json_load(struct lp_slice text, size_t flags, json_error_t *problem)
{
    return lp_json_load_without(text, NULL, flags, problem);
}

json_t *lp_json_load_without(struct lp_slice text, const char *const *unwanted, size_t flags,
                             json_error_t *problem)
{
    struct parser parser = {text.data, text.data + text.size, flags};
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
