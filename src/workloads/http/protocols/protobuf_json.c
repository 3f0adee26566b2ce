/* Messages from and to JSON, by protobuf's own mapping. A value of any scalar type may also be
 * given as a string, which is what a template makes of it. */
#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/base64.h"
#include "text/timestamp.h"
#include "workloads/http/protocols/protobuf.h"

/* NOLINTBEGIN(misc-no-recursion): jansson bounds the depth of a value, and NESTING_MAX a message.
 */

enum {
    NESTING_MAX = 100,
    NANOSECONDS = 1000000000
};

static const struct {
    enum lp_wire_type wire;
    uint8_t bits; /* Of an integer; otherwise 0. */
    bool is_signed, is_zigzag;
} kinds[] = {
    [LP_PROTOBUF_DOUBLE] = {.wire = LP_WIRE_64},
    [LP_PROTOBUF_FLOAT] = {.wire = LP_WIRE_32},
    [LP_PROTOBUF_INT64] = {LP_WIRE_VARINT, 64, true, false},
    [LP_PROTOBUF_UINT64] = {LP_WIRE_VARINT, 64, false, false},
    [LP_PROTOBUF_INT32] = {LP_WIRE_VARINT, 32, true, false},
    [LP_PROTOBUF_FIXED64] = {LP_WIRE_64, 64, false, false},
    [LP_PROTOBUF_FIXED32] = {LP_WIRE_32, 32, false, false},
    [LP_PROTOBUF_BOOL] = {.wire = LP_WIRE_VARINT},
    [LP_PROTOBUF_STRING] = {.wire = LP_WIRE_BYTES},
    [LP_PROTOBUF_GROUP] = {.wire = LP_WIRE_BYTES},
    [LP_PROTOBUF_MESSAGE] = {.wire = LP_WIRE_BYTES},
    [LP_PROTOBUF_BYTES] = {.wire = LP_WIRE_BYTES},
    [LP_PROTOBUF_UINT32] = {LP_WIRE_VARINT, 32, false, false},
    [LP_PROTOBUF_ENUM] = {LP_WIRE_VARINT, 32, true, false},
    [LP_PROTOBUF_SFIXED32] = {LP_WIRE_32, 32, true, false},
    [LP_PROTOBUF_SFIXED64] = {LP_WIRE_64, 64, true, false},
    [LP_PROTOBUF_SINT32] = {LP_WIRE_VARINT, 32, true, true},
    [LP_PROTOBUF_SINT64] = {LP_WIRE_VARINT, 64, true, true},
};

static const struct lp_protobuf_field *field_numbered(const struct lp_protobuf_type *type,
                                                      int64_t number)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].number == number)
            return &type->fields[i];
    return NULL;
}

static const struct lp_protobuf_field *field_named(const struct lp_protobuf_type *type,
                                                   const char *name)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct lp_protobuf_field *field = &type->fields[i];
        if (strcmp(field->name, name) == 0 ||
            (field->json_name && strcmp(field->json_name, name) == 0))
            return field;
    }
    return NULL;
}

static bool is_map(const struct lp_protobuf_field *field)
{
    return field->kind == LP_PROTOBUF_MESSAGE && field->type->is_map_entry;
}

/* Such as google.protobuf.StringValue, which JSON gives as its one field alone. */
static bool is_wrapper(const struct lp_protobuf_type *type)
{
    return type->field_count == 1 && type->fields[0].kind != LP_PROTOBUF_MESSAGE &&
           type->fields[0].json_name && strcmp(type->fields[0].name, "value") == 0 &&
           lp_slice_starts(lp_slice_of(type->name), "google.protobuf.");
}

struct encoder {
    struct lp_buffer *out;
    bool skips_templates;
    struct lp_error *err;
};

static int encode_message(const struct encoder *encoder, const struct lp_protobuf_type *type,
                          json_t *value);

/* A scalar as text, in `space` if it is no string; NULL for anything else. */
static const char *scalar_text(json_t *value, char space[32])
{
    if (json_is_string(value))
        return json_string_value(value);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (json_is_integer(value))
        snprintf(space, 32, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        snprintf(space, 32, "%.17g", json_real_value(value));
    else
        return NULL;
    return space;
}

static bool parse_integer(enum lp_protobuf_kind kind, const char *text, uint64_t *bits)
{
    bool is_negative = *text == '-';
    if (!lp_is_digit(text[is_negative]))
        return false;
    char *end = NULL;
    errno = 0;
    uint64_t magnitude = strtoull(text + is_negative, &end, 10);
    uint64_t most = UINT64_MAX >> (64 - kinds[kind].bits + kinds[kind].is_signed);
    if (is_negative)
        most = kinds[kind].is_signed ? most + 1 : 0;
    *bits = is_negative ? -magnitude : magnitude;
    if (kinds[kind].is_zigzag)
        *bits = *bits << 1 ^ -(*bits >> 63);
    return !*end && !errno && magnitude <= most;
}

static bool parse_real(enum lp_protobuf_kind kind, const char *text, uint64_t *bits)
{
    char *end = NULL;
    double real = strtod(text, &end);
    memcpy(bits, &real, sizeof real);
    if (kind == LP_PROTOBUF_FLOAT) {
        float narrow = strtof(text, NULL);
        uint32_t narrow_bits = 0;
        memcpy(&narrow_bits, &narrow, sizeof narrow);
        *bits = narrow_bits;
        if (isinf(narrow) && !isinf(real))
            return false;
    }
    return end > text && !*end;
}

static int parse_number(const struct lp_protobuf_field *field, const char *text, uint64_t *bits,
                        struct lp_error *err)
{
    if (field->kind == LP_PROTOBUF_BOOL) {
        *bits = strcmp(text, "true") == 0;
        return *bits || strcmp(text, "false") == 0
                   ? 0
                   : lp_error_invalid(err, "expected true or false");
    }
    if (field->kind == LP_PROTOBUF_DOUBLE || field->kind == LP_PROTOBUF_FLOAT)
        return parse_real(field->kind, text, bits) ? 0 : lp_error_invalid(err, "expected a number");
    if (parse_integer(field->kind, text, bits))
        return 0;
    if (field->kind != LP_PROTOBUF_ENUM)
        return lp_error_invalid(err, "expected a whole number of %u bits%s",
                                kinds[field->kind].bits,
                                kinds[field->kind].is_signed ? "" : ", not negative");
    const struct lp_protobuf_field *named = field_named(field->type, text);
    if (!named)
        return lp_error_invalid(err, "expected a value of the enum %s", field->type->name);
    *bits = (uint64_t)(int64_t)named->number;
    return 0;
}

static void add_number(struct lp_buffer *out, int32_t number, enum lp_wire_type wire, uint64_t bits)
{
    lp_wire_add_varint(out, (uint64_t)number << 3 | wire);
    uint64_t little = htole64(bits);
    if (wire == LP_WIRE_VARINT)
        lp_wire_add_varint(out, bits);
    else
        lp_buffer_add(out, (struct lp_slice){(char *)&little, wire == LP_WIRE_64 ? 8 : 4});
}

/* The mapping also takes the alphabet for URLs, and no padding. */
static char *standard_base64(const char *text)
{
    char *standard = lp_format("%s%.*s", text, (int)(-strlen(text) % 4), "===");
    for (char *c = standard; (c = strpbrk(c, "-_"));)
        *c = *c == '-' ? '+' : '/';
    return standard;
}

static int encode_text(const struct encoder *encoder, const struct lp_protobuf_field *field,
                       const char *text)
{
    if (encoder->skips_templates && strstr(text, "{{"))
        return 0;
    if (field->kind == LP_PROTOBUF_STRING) {
        lp_wire_add_bytes(encoder->out, (uint32_t)field->number, lp_slice_of(text));
        return 0;
    }
    if (field->kind == LP_PROTOBUF_BYTES) {
        LP_AUTO(lp_freep) uint8_t *bytes = NULL;
        size_t size = 0;
        LP_AUTO(lp_freep) char *base64 = standard_base64(text);
        if (lp_base64_decode(base64, &bytes, &size, encoder->err) < 0)
            return lp_error_invalid(encoder->err, "expected bytes in base64");
        lp_wire_add_bytes(encoder->out, (uint32_t)field->number,
                          (struct lp_slice){(char *)bytes, size});
        return 0;
    }
    if (kinds[field->kind].wire == LP_WIRE_BYTES)
        return lp_error_invalid(encoder->err, "a group cannot be encoded");
    uint64_t bits = 0;
    int rc = parse_number(field, text, &bits, encoder->err);
    add_number(encoder->out, field->number, kinds[field->kind].wire, bits);
    return rc;
}

/* Puts a tag and a length before what was added since `start`. */
static void enclose(struct lp_buffer *out, size_t start, int32_t number)
{
    size_t end = out->size;
    lp_wire_add_varint(out, (uint64_t)number << 3 | LP_WIRE_BYTES);
    lp_wire_add_varint(out, end - start);
    char prefix[20];
    size_t size = out->size - end;
    memcpy(prefix, out->data + end, size);
    memmove(out->data + start + size, out->data + start, end - start);
    memcpy(out->data + start, prefix, size);
}

static int encode_one(const struct encoder *encoder, const struct lp_protobuf_field *field,
                      json_t *value)
{
    if (field->kind == LP_PROTOBUF_MESSAGE) {
        size_t start = encoder->out->size;
        int rc = encode_message(encoder, field->type, value);
        enclose(encoder->out, start, field->number);
        return rc;
    }
    char space[32];
    const char *text = scalar_text(value, space);
    if (text && field->kind == LP_PROTOBUF_STRING && json_is_real(value))
        return lp_error_invalid(encoder->err, "expected text; put the number in quotes");
    return text ? encode_text(encoder, field, text)
                : lp_error_invalid(encoder->err, "expected a single value");
}

static int encode_map(const struct encoder *encoder, const struct lp_protobuf_field *field,
                      json_t *map)
{
    if (!json_is_object(map))
        return lp_error_invalid(encoder->err, "expected a map");
    int rc = 0;
    for (void *at = json_object_iter(map); at && rc == 0; at = json_object_iter_next(map, at)) {
        size_t start = encoder->out->size;
        rc = encode_text(encoder, &field->type->fields[0], json_object_iter_key(at));
        if (rc == 0)
            rc = encode_one(encoder, &field->type->fields[1], json_object_iter_value(at));
        enclose(encoder->out, start, field->number);
    }
    return rc;
}

/* Every reader takes a list of numbers that is not packed. */
static int encode_field(const struct encoder *encoder, const struct lp_protobuf_field *field,
                        json_t *value)
{
    if (json_is_null(value))
        return 0;
    if (is_map(field))
        return encode_map(encoder, field, value);
    if (!field->is_repeated)
        return encode_one(encoder, field, value);
    int rc = json_is_array(value) ? 0 : lp_error_invalid(encoder->err, "expected a list");
    for (size_t i = 0; rc == 0 && i < json_array_size(value); i++)
        rc = encode_one(encoder, field, json_array_get(value, i));
    return rc;
}

static bool parse_time(const struct lp_protobuf_type *type, const char *text, int64_t *seconds,
                       int64_t *nanoseconds)
{
    int64_t time_ns = 0;
    if (strcmp(type->name, "google.protobuf.Timestamp") == 0) {
        struct lp_timestamp timestamp;
        if (!lp_timestamp_parse(lp_slice_of(text), 0, &timestamp))
            return false;
        time_ns = timestamp.ns;
        *nanoseconds = (time_ns % NANOSECONDS + NANOSECONDS) % NANOSECONDS;
    } else {
        char *end = NULL;
        long double length_s = strtold(text, &end);
        if (strcmp(type->name, "google.protobuf.Duration") != 0 || end == text ||
            strcmp(end, "s") != 0 || !(fabsl(length_s) < 9e9L))
            return false;
        time_ns = llroundl(length_s * NANOSECONDS);
        *nanoseconds = time_ns % NANOSECONDS;
    }
    *seconds = (time_ns - *nanoseconds) / NANOSECONDS;
    return true;
}

static int encode_short_form(const struct encoder *encoder, const struct lp_protobuf_type *type,
                             json_t *value)
{
    if (is_wrapper(type))
        return encode_one(encoder, &type->fields[0], value);
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    if (encoder->skips_templates && strstr(text, "{{"))
        return 0;
    int64_t seconds = 0;
    int64_t nanoseconds = 0;
    if (!parse_time(type, text, &seconds, &nanoseconds))
        return lp_error_invalid(encoder->err, "expected a map of the fields of %s", type->name);
    add_number(encoder->out, 1, LP_WIRE_VARINT, (uint64_t)seconds);
    add_number(encoder->out, 2, LP_WIRE_VARINT, (uint64_t)nanoseconds);
    return 0;
}

static int unknown_field(const struct lp_protobuf_type *type, const char *name,
                         struct lp_error *err)
{
    LP_AUTO(lp_freep) char *names = NULL;
    size_t size = 0;
    FILE *list = lp_memory_stream(&names, &size);
    for (size_t i = 0; i < type->field_count; i++)
        fprintf(list, "%s%s", i ? ", " : "", type->fields[i].name);
    fclose(list);
    return lp_error_invalid(err, "%s has no field \"%s\"; it has %s", type->name, name,
                            size ? names : "none");
}

static bool is_given(json_t *object, const struct lp_protobuf_field *field)
{
    json_t *value = json_object_get(object, field->name);
    value = value ? value : json_object_get(object, field->json_name);
    return value && !json_is_null(value);
}

/* A server would keep only the last. */
static int check_oneof(const struct lp_protobuf_type *type, const struct lp_protobuf_field *field,
                       json_t *object, struct lp_error *err)
{
    for (const struct lp_protobuf_field *other = type->fields; field->oneof && other < field;
         other++)
        if (other->oneof == field->oneof && is_given(object, other) && is_given(object, field))
            return lp_error_invalid(err, "it cannot go with %s, which is of the same oneof",
                                    other->name);
    return 0;
}

static int encode_message(const struct encoder *encoder, const struct lp_protobuf_type *type,
                          json_t *value)
{
    if (!json_is_object(value))
        return encode_short_form(encoder, type, value);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *name = json_object_iter_key(at);
        const struct lp_protobuf_field *field = field_named(type, name);
        if (!field || !field->json_name)
            return unknown_field(type, name, encoder->err);
        int rc = check_oneof(type, field, value, encoder->err);
        if (rc == 0)
            rc = encode_field(encoder, field, json_object_iter_value(at));
        if (rc < 0)
            return lp_error_wrap(encoder->err, rc, "%s", name);
    }
    return 0;
}

int lp_protobuf_encode(const struct lp_protobuf_type *type, json_t *value, bool skips_templates,
                       struct lp_buffer *out, struct lp_error *err)
{
    return encode_message(&(struct encoder){out, skips_templates, err}, type, value);
}

static json_t *decode_message(const struct lp_protobuf_type *type, struct lp_slice message,
                              int depth);

static json_t *decode_real(enum lp_protobuf_kind kind, uint64_t bits)
{
    double real = 0;
    memcpy(&real, &bits, sizeof real);
    if (kind == LP_PROTOBUF_FLOAT) {
        uint32_t narrow_bits = (uint32_t)bits;
        float narrow = 0;
        memcpy(&narrow, &narrow_bits, sizeof narrow);
        /* The shortest decimal that means the same, so that 0.1 is not 0.10000000149. */
        char text[32];
        for (int digits = 6; digits <= 9; digits++) {
            snprintf(text, sizeof text, "%.*g", digits, (double)narrow);
            if (strtof(text, NULL) == narrow)
                break;
        }
        real = strtod(text, NULL);
    }
    if (isnan(real))
        return lp_json_string("NaN");
    if (isinf(real))
        return lp_json_string(real > 0 ? "Infinity" : "-Infinity");
    return json_real(real);
}

static json_t *decode_integer(const struct lp_protobuf_field *field, uint64_t bits)
{
    if (kinds[field->kind].bits == 32)
        bits = (uint32_t)bits;
    if (kinds[field->kind].is_zigzag)
        bits = bits >> 1 ^ -(bits & 1);
    if (!kinds[field->kind].is_signed && bits > INT64_MAX)
        return json_sprintf("%" PRIu64, bits);
    bool is_narrow = kinds[field->kind].bits == 32 && kinds[field->kind].is_signed;
    int64_t number = is_narrow ? (int32_t)bits : (int64_t)bits;
    const struct lp_protobuf_field *named =
        field->kind == LP_PROTOBUF_ENUM ? field_numbered(field->type, number) : NULL;
    return named ? lp_json_string(named->name) : json_integer(number);
}

/* NULL at a fault. */
static json_t *decode_one(const struct lp_protobuf_field *field, const struct lp_wire_field *wire,
                          int depth)
{
    switch (field->kind) {
    case LP_PROTOBUF_MESSAGE:
        return decode_message(field->type, wire->bytes, depth + 1);
    case LP_PROTOBUF_STRING:
        return json_stringn(wire->bytes.data, wire->bytes.size);
    case LP_PROTOBUF_GROUP:
    case LP_PROTOBUF_BYTES: {
        LP_AUTO(lp_freep)
        char *text = lp_base64_encode((const uint8_t *)wire->bytes.data, wire->bytes.size);
        return lp_json_string(text);
    }
    case LP_PROTOBUF_BOOL:
        return json_boolean(wire->value);
    case LP_PROTOBUF_DOUBLE:
    case LP_PROTOBUF_FLOAT:
        return decode_real(field->kind, wire->value);
    default:
        return decode_integer(field, wire->value);
    }
}

/* Takes ownership of `value`, which may be NULL. */
static bool put_value(json_t *object, const struct lp_protobuf_field *field, json_t *value)
{
    json_t *holder = json_object_get(object, field->json_name);
    if (!field->is_repeated)
        return json_object_set_new(object, field->json_name, value) == 0;
    if (!is_map(field))
        return json_array_append_new(holder, value) == 0;
    char space[32];
    const char *key = scalar_text(json_object_get(value, field->type->fields[0].json_name), space);
    json_t *entry = json_object_get(value, field->type->fields[1].json_name);
    bool is_put =
        key && json_object_set_new(holder, key, entry ? json_incref(entry) : json_object()) == 0;
    json_decref(value);
    return is_put;
}

static bool decode_field(json_t *object, const struct lp_protobuf_field *field,
                         const struct lp_wire_field *wire, int depth)
{
    if (wire->type == kinds[field->kind].wire)
        return put_value(object, field, decode_one(field, wire, depth));
    struct lp_wire_field item = {.type = kinds[field->kind].wire};
    bool is_valid = field->is_repeated && wire->type == LP_WIRE_BYTES;
    for (struct lp_slice packed = wire->bytes; is_valid && packed.size > 0;)
        is_valid = lp_wire_take_value(&packed, &item) &&
                   put_value(object, field, decode_one(field, &item, depth));
    return is_valid;
}

static json_t *defaults_of(const struct lp_protobuf_type *type)
{
    json_t *object = json_object();
    for (size_t i = 0; i < type->field_count; i++) {
        const struct lp_protobuf_field *field = &type->fields[i];
        if (field->is_repeated)
            lp_json_put(object, field->json_name, is_map(field) ? json_object() : json_array());
        else if (field->json_name && field->kind != LP_PROTOBUF_MESSAGE &&
                 (!field->is_optional || type->is_map_entry))
            lp_json_put(object, field->json_name,
                        decode_one(field, &(struct lp_wire_field){.bytes = lp_slice_of("")}, 0));
    }
    return object;
}

static json_t *decode_message(const struct lp_protobuf_type *type, struct lp_slice message,
                              int depth)
{
    json_t *object = defaults_of(type);
    bool is_valid = depth < NESTING_MAX;
    for (struct lp_wire_field wire; is_valid && lp_wire_next(&message, &wire);) {
        const struct lp_protobuf_field *field = field_numbered(type, wire.number);
        is_valid = !field || !field->json_name || decode_field(object, field, &wire, depth);
    }
    json_t *value = NULL;
    if (is_valid && message.size == 0) {
        json_t *wrapped = is_wrapper(type) ? json_object_get(object, "value") : NULL;
        value = json_incref(wrapped ? wrapped : object);
    }
    json_decref(object);
    return value;
}

json_t *lp_protobuf_decode(const struct lp_protobuf_type *type, struct lp_slice message)
{
    return decode_message(type, message, 0);
}

/* NOLINTEND(misc-no-recursion) */
