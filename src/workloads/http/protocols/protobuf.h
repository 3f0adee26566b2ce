/* Protocol buffers without generated code: a schema read from descriptors, and messages turned from
 * and into JSON by it. A schema that has been linked may be shared by threads. */
#pragma once

#include "base/buffer.h"
#include "text/json/json.h"

/* The wire format. */

enum lp_wire_type {
    LP_WIRE_VARINT = 0,
    LP_WIRE_64 = 1,
    LP_WIRE_BYTES = 2,
    LP_WIRE_32 = 5,
};

struct lp_wire_field {
    uint32_t number;
    enum lp_wire_type type;
    uint64_t value;        /* Unless the type is bytes. */
    struct lp_slice bytes; /* Empty unless it is. */
};

/* Takes the next field. False at the end, and also at a fault, which leaves some of the message. */
bool lp_wire_next(struct lp_slice *message, struct lp_wire_field *field);
/* Takes a value of the field's type, with no tag before it. */
bool lp_wire_take_value(struct lp_slice *message, struct lp_wire_field *field);
void lp_wire_add_varint(struct lp_buffer *message, uint64_t value);
void lp_wire_add_bytes(struct lp_buffer *message, uint32_t number, struct lp_slice bytes);

/* The schema. */

/* As descriptor.proto numbers them. */
enum lp_protobuf_kind {
    LP_PROTOBUF_DOUBLE = 1,
    LP_PROTOBUF_FLOAT,
    LP_PROTOBUF_INT64,
    LP_PROTOBUF_UINT64,
    LP_PROTOBUF_INT32,
    LP_PROTOBUF_FIXED64,
    LP_PROTOBUF_FIXED32,
    LP_PROTOBUF_BOOL,
    LP_PROTOBUF_STRING,
    LP_PROTOBUF_GROUP,
    LP_PROTOBUF_MESSAGE,
    LP_PROTOBUF_BYTES,
    LP_PROTOBUF_UINT32,
    LP_PROTOBUF_ENUM,
    LP_PROTOBUF_SFIXED32,
    LP_PROTOBUF_SFIXED64,
    LP_PROTOBUF_SINT32,
    LP_PROTOBUF_SINT64,
};

/* A field of a message, or a value of an enum. */
struct lp_protobuf_field {
    char *name, *json_name, *type_name;
    int32_t number;
    enum lp_protobuf_kind kind;
    bool is_repeated;
    bool is_optional;                    /* It is one of a oneof, or has presence of its own. */
    uint64_t oneof;                      /* Which it is one of, from 1; or 0. */
    const struct lp_protobuf_type *type; /* For a message or an enum. */
};

/* A message or an enum. */
struct lp_protobuf_type {
    char *name; /* "shop.Item" */
    struct lp_protobuf_field *fields;
    size_t field_count;
    bool is_map_entry;
};

struct lp_protobuf_method {
    char *path; /* "/shop.Cart/Add" */
    char *input_name, *output_name;
    const struct lp_protobuf_type *input, *output;
    bool streams_replies;
};

/* It starts zeroed. */
struct lp_protobuf {
    struct lp_protobuf_type *types;
    struct lp_protobuf_method *methods;
    char **files, **imports; /* The names of those that were added, and of those they import. */
    size_t type_count, method_count, file_count, import_count;
};

/* Adds each FileDescriptorProto that is field 1 of the message, as in a FileDescriptorSet. */
int lp_protobuf_add_files(struct lp_protobuf *schema, struct lp_slice set, struct lp_error *err);
bool lp_protobuf_has_file(const struct lp_protobuf *schema, const char *name);
/* After the last file: finds the type of each field and method. */
int lp_protobuf_link(struct lp_protobuf *schema, struct lp_error *err);
void lp_protobuf_done(struct lp_protobuf *schema);
/* The method with which a request's path ends, or NULL. */
const struct lp_protobuf_method *lp_protobuf_find_method(const struct lp_protobuf *schema,
                                                         struct lp_slice path);

/* Messages, in protobuf_json.c. */

/* Adds the message to the buffer. Errors name the field and never quote a value. With
 * `skips_templates`, a string that holds "{{" passes for a value of any type. */
int lp_protobuf_encode(const struct lp_protobuf_type *type, json_t *value, bool skips_templates,
                       struct lp_buffer *out, struct lp_error *err);
/* A new value, in which a field without presence always appears; NULL if the bytes are no such
 * message. */
json_t *lp_protobuf_decode(const struct lp_protobuf_type *type, struct lp_slice message);
