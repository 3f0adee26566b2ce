/* The wire format, and the schema. The field numbers here are those of descriptor.proto. */
#include "workloads/http/protocols/protobuf.h"

#include <ctype.h>
#include <endian.h>

enum {
    NESTING_MAX = 64,
    LABEL_REPEATED = 3
};

static bool take_varint(struct lp_slice *message, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < message->size && i < 10; i++) {
        *value |= (uint64_t)(message->data[i] & 127) << 7 * i;
        if (!(message->data[i] & 128)) {
            *message = lp_slice_after(*message, i + 1);
            return true;
        }
    }
    return false;
}

bool lp_wire_take_value(struct lp_slice *message, struct lp_wire_field *field)
{
    field->value = 0;
    field->bytes = lp_slice_of("");
    uint64_t size = field->type == LP_WIRE_64 ? 8 : 4;
    if (field->type == LP_WIRE_VARINT)
        return take_varint(message, &field->value);
    if (field->type == LP_WIRE_BYTES ? !take_varint(message, &size)
                                     : field->type != LP_WIRE_64 && field->type != LP_WIRE_32)
        return false;
    if (size > message->size)
        return false;
    if (field->type == LP_WIRE_BYTES)
        field->bytes = (struct lp_slice){message->data, size};
    else
        memcpy(&field->value, message->data, size);
    field->value = le64toh(field->value);
    *message = lp_slice_after(*message, size);
    return true;
}

bool lp_wire_next(struct lp_slice *message, struct lp_wire_field *field)
{
    struct lp_slice rest = *message;
    uint64_t tag = 0;
    if (!take_varint(&rest, &tag) || tag < 8 || tag > UINT32_MAX)
        return false;
    field->number = (uint32_t)(tag >> 3);
    field->type = (enum lp_wire_type)(tag & 7);
    if (!lp_wire_take_value(&rest, field))
        return false;
    *message = rest;
    return true;
}

void lp_wire_add_varint(struct lp_buffer *message, uint64_t value)
{
    char *at = lp_buffer_room(message, 10);
    for (; value >= 128; value >>= 7)
        *at++ = (char)(value | 128);
    *at++ = (char)value;
    message->size = (size_t)(at - message->data);
}

void lp_wire_add_bytes(struct lp_buffer *message, uint32_t number, struct lp_slice bytes)
{
    lp_wire_add_varint(message, (uint64_t)number << 3 | LP_WIRE_BYTES);
    lp_wire_add_varint(message, bytes.size);
    lp_buffer_add(message, bytes);
}

/* The last field of this number; its `number` is 0 if there is none. */
static struct lp_wire_field field_of(struct lp_slice message, uint32_t number)
{
    struct lp_wire_field found = {.bytes = lp_slice_of("")};
    for (struct lp_wire_field field; lp_wire_next(&message, &field);)
        if (field.number == number)
            found = field;
    return found;
}

static char *text_of(struct lp_slice message, uint32_t number)
{
    const struct lp_slice text = field_of(message, number).bytes;
    return lp_strndup(text.data, text.size);
}

static char *name_within(const char *scope, struct lp_slice descriptor)
{
    return lp_format("%s%s%.*s", scope, *scope ? "." : "",
                     LP_SLICE_ARGUMENTS(field_of(descriptor, 1).bytes));
}

static char *lower_camel_case(const char *name)
{
    char *made = lp_strdup(name);
    char *out = made;
    for (const char *at = name; *at; at++)
        if (*at != '_')
            *out++ = (char)(at > name && at[-1] == '_' ? toupper((unsigned char)*at) : *at);
    *out = '\0';
    return made;
}

static bool add_field(struct lp_protobuf_type *type, struct lp_slice descriptor, bool is_proto3)
{
    struct lp_protobuf_field *field = LP_APPEND(type->fields, type->field_count);
    uint64_t kind = field_of(descriptor, 5).value;
    *field = (struct lp_protobuf_field){
        .name = text_of(descriptor, 1),
        .number = (int32_t)field_of(descriptor, 3).value,
        .is_repeated = field_of(descriptor, 4).value == LABEL_REPEATED,
        .kind = (enum lp_protobuf_kind)kind,
        .type_name = text_of(descriptor, 6),
        .is_optional = !is_proto3 || field_of(descriptor, 9).number != 0,
        .oneof = field_of(descriptor, 9).number != 0 ? field_of(descriptor, 9).value + 1 : 0,
    };
    field->json_name = field_of(descriptor, 10).bytes.size ? text_of(descriptor, 10)
                                                           : lower_camel_case(field->name);
    return field->number > 0 && kind >= LP_PROTOBUF_DOUBLE && kind <= LP_PROTOBUF_SINT64;
}

static void add_enum(struct lp_protobuf *schema, const char *scope, struct lp_slice descriptor)
{
    struct lp_protobuf_type *type = LP_APPEND(schema->types, schema->type_count);
    type->name = name_within(scope, descriptor);
    for (struct lp_wire_field part; lp_wire_next(&descriptor, &part);)
        if (part.number == 2)
            *LP_APPEND(type->fields, type->field_count) = (struct lp_protobuf_field){
                .name = text_of(part.bytes, 1), .number = (int32_t)field_of(part.bytes, 2).value};
}

/* NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX bounds it. */
static bool add_message(struct lp_protobuf *schema, const char *scope, struct lp_slice descriptor,
                        bool is_proto3, int depth)
{
    size_t index = schema->type_count;
    char *name = name_within(scope, descriptor);
    *LP_APPEND(schema->types, schema->type_count) = (struct lp_protobuf_type){
        .name = name, .is_map_entry = field_of(field_of(descriptor, 7).bytes, 7).value != 0};
    bool is_valid = depth < NESTING_MAX;
    for (struct lp_wire_field part; is_valid && lp_wire_next(&descriptor, &part);) {
        if (part.number == 2)
            is_valid = add_field(&schema->types[index], part.bytes, is_proto3);
        else if (part.number == 3)
            is_valid = add_message(schema, name, part.bytes, is_proto3, depth + 1);
        else if (part.number == 4)
            add_enum(schema, name, part.bytes);
    }
    const struct lp_protobuf_type *type = &schema->types[index];
    return is_valid && descriptor.size == 0 && (!type->is_map_entry || type->field_count == 2);
}

static void add_service(struct lp_protobuf *schema, const char *package, struct lp_slice descriptor)
{
    LP_AUTO(lp_freep) char *service = name_within(package, descriptor);
    for (struct lp_wire_field part; lp_wire_next(&descriptor, &part);)
        if (part.number == 2)
            *LP_APPEND(schema->methods, schema->method_count) = (struct lp_protobuf_method){
                .path = lp_format("/%s/%.*s", service,
                                  LP_SLICE_ARGUMENTS(field_of(part.bytes, 1).bytes)),
                .input_name = text_of(part.bytes, 2),
                .output_name = text_of(part.bytes, 3),
                .streams_replies = field_of(part.bytes, 6).value != 0,
            };
}

bool lp_protobuf_has_file(const struct lp_protobuf *schema, const char *name)
{
    for (size_t i = 0; i < schema->file_count; i++)
        if (strcmp(schema->files[i], name) == 0)
            return true;
    return false;
}

static bool add_file(struct lp_protobuf *schema, struct lp_slice descriptor)
{
    LP_AUTO(lp_freep) char *name = text_of(descriptor, 1);
    if (lp_protobuf_has_file(schema, name))
        return true;
    *LP_APPEND(schema->files, schema->file_count) = LP_TAKE(name);
    LP_AUTO(lp_freep) char *package = text_of(descriptor, 2);
    bool is_proto3 = lp_slice_is(field_of(descriptor, 12).bytes, "proto3");
    bool is_valid = true;
    for (struct lp_wire_field part; is_valid && lp_wire_next(&descriptor, &part);) {
        if (part.number == 3)
            *LP_APPEND(schema->imports, schema->import_count) =
                lp_strndup(part.bytes.data, part.bytes.size);
        else if (part.number == 4)
            is_valid = add_message(schema, package, part.bytes, is_proto3, 0);
        else if (part.number == 5)
            add_enum(schema, package, part.bytes);
        else if (part.number == 6)
            add_service(schema, package, part.bytes);
    }
    return is_valid && descriptor.size == 0;
}

int lp_protobuf_add_files(struct lp_protobuf *schema, struct lp_slice set, struct lp_error *err)
{
    bool is_valid = true;
    for (struct lp_wire_field part; is_valid && lp_wire_next(&set, &part);)
        is_valid = part.number != 1 || add_file(schema, part.bytes);
    if (!is_valid || set.size > 0 || schema->file_count == 0)
        return lp_error_invalid(err, "this is no descriptor set; make one from the .proto files "
                                     "with protoc --include_imports -o FILE");
    return 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct lp_protobuf_type *)a)->name,
                  ((const struct lp_protobuf_type *)b)->name);
}

/* A name with no dot before it is looked for in the scope, and then in each around that. */
static int find_type(const struct lp_protobuf *schema, const char *scope, const char *name,
                     const struct lp_protobuf_type **out, struct lp_error *err)
{
    size_t scope_size = *name == '.' ? 0 : strlen(scope);
    name += *name == '.';
    while (schema->type_count > 0) {
        LP_AUTO(lp_freep)
        char *full = lp_format("%.*s%s%s", (int)scope_size, scope, scope_size ? "." : "", name);
        *out = bsearch(&(struct lp_protobuf_type){.name = full}, schema->types, schema->type_count,
                       sizeof *schema->types, by_name);
        if (*out)
            return 0;
        if (scope_size == 0)
            break;
        while (scope_size > 0 && scope[--scope_size] != '.')
            continue;
    }
    return lp_error_invalid(err,
                            "the type %s is not among the descriptors; protoc adds imported "
                            "files with --include_imports",
                            name);
}

int lp_protobuf_link(struct lp_protobuf *schema, struct lp_error *err)
{
    if (schema->type_count > 0)
        qsort(schema->types, schema->type_count, sizeof *schema->types, by_name);
    int rc = 0;
    for (size_t t = 0; t < schema->type_count; t++) {
        const struct lp_protobuf_type *type = &schema->types[t];
        for (size_t f = 0; rc == 0 && f < type->field_count; f++) {
            struct lp_protobuf_field *field = &type->fields[f];
            if (field->kind == LP_PROTOBUF_MESSAGE || field->kind == LP_PROTOBUF_ENUM)
                rc = find_type(schema, type->name, field->type_name, &field->type, err);
        }
    }
    for (size_t i = 0; rc == 0 && i < schema->method_count; i++) {
        struct lp_protobuf_method *method = &schema->methods[i];
        rc = find_type(schema, method->path + 1, method->input_name, &method->input, err);
        if (rc == 0)
            rc = find_type(schema, method->path + 1, method->output_name, &method->output, err);
    }
    return rc;
}

void lp_protobuf_done(struct lp_protobuf *schema)
{
    for (size_t t = 0; t < schema->type_count; t++) {
        const struct lp_protobuf_type *type = &schema->types[t];
        for (size_t f = 0; f < type->field_count; f++) {
            free(type->fields[f].name);
            free(type->fields[f].json_name);
            free(type->fields[f].type_name);
        }
        free(type->fields);
        free(type->name);
    }
    for (size_t i = 0; i < schema->method_count; i++) {
        free(schema->methods[i].path);
        free(schema->methods[i].input_name);
        free(schema->methods[i].output_name);
    }
    free(schema->types);
    free(schema->methods);
    lp_free_texts(schema->files, schema->file_count);
    lp_free_texts(schema->imports, schema->import_count);
    *schema = (struct lp_protobuf){0};
}

const struct lp_protobuf_method *lp_protobuf_find_method(const struct lp_protobuf *schema,
                                                         struct lp_slice path)
{
    for (size_t i = 0; i < schema->method_count; i++) {
        size_t size = strlen(schema->methods[i].path);
        if (size <= path.size &&
            lp_slice_is(lp_slice_after(path, path.size - size), schema->methods[i].path))
            return &schema->methods[i];
    }
    return NULL;
}
