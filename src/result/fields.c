#include "result/fields.h"

#include <math.h>
#include <string.h>

#define MEMBER(type, base, offset) (*(type *)(void *)((char *)(base) + (offset)))

struct array {
    char *items;
    size_t count;
};

static struct array array_in(const void *base, const struct lp_json_field *field)
{
    struct array array = {.count = MEMBER(size_t, base, field->count_offset)};
    memcpy(&array.items, (const char *)base + field->offset, sizeof array.items);
    return array;
}

static char *make_array(void *base, const struct lp_json_field *field, size_t count)
{
    char *items = lp_alloc_array(count, field->item_size);
    memcpy((char *)base + field->offset, &items, sizeof items);
    MEMBER(size_t, base, field->count_offset) = count;
    return items;
}

static json_t *object_json(const struct lp_json_field *fields, const void *from)
{
    json_t *object = json_object();
    lp_json_fields_write(object, fields, from);
    return object;
}

static json_t *list_json(const struct lp_json_field *field, struct array array)
{
    json_t *list = json_array();
    for (size_t i = 0; i < array.count; i++) {
        const char *item = array.items + i * field->item_size;
        json_array_append_new(list, field->fields ? object_json(field->fields, item)
                                                  : lp_json_string(MEMBER(char *, item, 0)));
    }
    return list;
}

static json_t *columns_json(const struct lp_json_field *field, struct array array)
{
    json_t *object = json_object();
    for (const struct lp_json_field *column = field->fields; column->name; column++) {
        json_t *list = json_array();
        for (size_t i = 0; i < array.count; i++)
            json_array_append_new(
                list,
                lp_json_double(MEMBER(double, array.items, i * field->item_size + column->offset)));
        lp_json_put(object, column->name, list);
    }
    return object;
}

static json_t *field_json(const struct lp_json_field *field, const void *from)
{
    switch (field->kind) {
    case LP_JSON_FIELD_COUNT:
        return lp_json_integer(MEMBER(uint64_t, from, field->offset));
    case LP_JSON_FIELD_DOUBLE:
        return lp_json_double(MEMBER(double, from, field->offset));
    case LP_JSON_FIELD_BOOL:
        return json_boolean(MEMBER(bool, from, field->offset));
    case LP_JSON_FIELD_TEXT:
    case LP_JSON_FIELD_MAYBE:
        return lp_json_string(MEMBER(char *, from, field->offset));
    case LP_JSON_FIELD_CHOICE:
        return lp_json_string(field->choices[MEMBER(unsigned, from, field->offset)]);
    case LP_JSON_FIELD_TEXTS:
    case LP_JSON_FIELD_LIST:
        return list_json(field, array_in(from, field));
    case LP_JSON_FIELD_COLUMNS:
        return columns_json(field, array_in(from, field));
    default:
        return object_json(field->fields, (const char *)from + field->offset);
    }
}

void lp_json_fields_write(json_t *object, const struct lp_json_field *fields, const void *from)
{
    for (const struct lp_json_field *field = fields; field->name; field++) {
        if (field->kind == LP_JSON_FIELD_INLINE)
            lp_json_fields_write(object, field->fields, (const char *)from + field->offset);
        else
            lp_json_put(object, field->name, field_json(field, from));
    }
}

double lp_json_field_double(struct lp_cursor at)
{
    return json_is_number(at.value) ? json_number_value(at.value) : lp_cursor_double_or_nan(at);
}

size_t lp_json_field_length(struct lp_cursor list)
{
    return lp_cursor_has(list) ? lp_cursor_length(list) : 0;
}

static void read_list(struct lp_cursor list, const struct lp_json_field *field, void *into)
{
    const size_t count = lp_json_field_length(list);
    char *items = make_array(into, field, count);
    for (size_t i = 0; i < count && !lp_cursor_failed(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        if (!field->fields)
            MEMBER(char *, items, i * field->item_size) = lp_strdup(lp_cursor_text(at));
        else if (lp_cursor_is_object(at))
            lp_json_fields_read(at, field->fields, items + i * field->item_size);
    }
}

static void read_columns(struct lp_cursor object, const struct lp_json_field *field, void *into)
{
    const size_t count = lp_json_field_length(lp_cursor_field(object, field->fields[0].name));
    char *items = make_array(into, field, count);
    for (const struct lp_json_field *column = field->fields; column->name; column++) {
        struct lp_cursor list = lp_cursor_field(object, column->name);
        if (lp_json_field_length(list) != count)
            lp_cursor_fail(list, "is not as long as %s", field->fields[0].name);
        for (size_t i = 0; i < count && !lp_cursor_failed(list); i++)
            MEMBER(double, items, i * field->item_size + column->offset) =
                lp_json_field_double(lp_cursor_item(list, i));
    }
}

static void read_field(struct lp_cursor at, const struct lp_json_field *field, void *into)
{
    switch (field->kind) {
    case LP_JSON_FIELD_COUNT:
        MEMBER(uint64_t, into, field->offset) = lp_cursor_integer_or(at, INT64_MAX, 0);
        break;
    case LP_JSON_FIELD_DOUBLE:
        MEMBER(double, into, field->offset) = lp_json_field_double(at);
        break;
    case LP_JSON_FIELD_BOOL:
        MEMBER(bool, into, field->offset) = lp_cursor_bool_or_false(at);
        break;
    case LP_JSON_FIELD_TEXT:
        MEMBER(char *, into, field->offset) = lp_strdup(lp_cursor_text(at));
        break;
    case LP_JSON_FIELD_MAYBE:
        MEMBER(char *, into, field->offset) = lp_cursor_copy_or_null(at);
        break;
    case LP_JSON_FIELD_CHOICE:
        MEMBER(unsigned, into, field->offset) = (unsigned)lp_cursor_choice(at, field->choices);
        break;
    case LP_JSON_FIELD_TEXTS:
    case LP_JSON_FIELD_LIST:
        read_list(at, field, into);
        break;
    case LP_JSON_FIELD_COLUMNS:
        read_columns(at, field, into);
        break;
    default:
        lp_json_fields_read(at, field->fields, (char *)into + field->offset);
    }
}

void lp_json_fields_read(struct lp_cursor object, const struct lp_json_field *fields, void *into)
{
    for (const struct lp_json_field *field = fields; field->name; field++) {
        bool inside = field->kind == LP_JSON_FIELD_INLINE;
        read_field(inside ? object : lp_cursor_field(object, field->name), field, into);
    }
}

json_t *lp_json_texts(char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, lp_json_string(texts[i]));
    return list;
}

void lp_json_texts_read(struct lp_cursor list, char ***texts, size_t *count)
{
    for (size_t i = 0; i < lp_json_field_length(list); i++)
        *LP_APPEND(*texts, *count) = lp_strdup(lp_cursor_text(lp_cursor_item(list, i)));
}
