#include "syntax/json.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/plain_text.h"
#include "syntax/digits.h"
#include "syntax/limits.h"

#define SCALAR_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(LP_DIGITS_OF_A_REAL))

/* Not zeroed, which would keep small blocks from the C library's quickest path. */
static void *allocate(size_t size)
{
    return lp_resize(NULL, size, 1);
}

/* Left to itself, jansson would drop the field that it had no memory for. */
__attribute__((constructor)) static void use_our_allocator(void)
{
    json_set_alloc_funcs(allocate, free);
}

/* A cut inside a word or a number reaches jansson as a bad last token, not as an early end. */
static bool ends_early(const struct lp_input *input, const json_error_t *problem)
{
    bool unclosed = strchr("{[", input->data[0]) && !strchr("}]", input->data[input->size - 1]);
    return json_error_code(problem) == json_error_premature_end_of_input ||
           (unclosed && (size_t)problem->position == input->size);
}

static int explain(const struct lp_input *input, const json_error_t *problem, struct lp_error *err)
{
    /* The text that jansson quotes could be a secret. */
    const char *quote = strstr(problem->text, " near ");
    int size = (int)(quote ? (size_t)(quote - problem->text) : strlen(problem->text));
    if (ends_early(input, problem))
        lp_error_write(err, 0, "the JSON ends early; the file may be truncated");
    else
        lp_error_write(err, 0, "not valid JSON: %.*s", size, problem->text);
    return lp_error_wrap(err, -EINVAL, "%s:%d:%d", input->name, problem->line,
                         LP_MAX(problem->column, 1));
}

/* A value of two bytes can take a hundred in memory, so the file's size alone bounds too little. */
static bool has_too_many_values(const struct lp_input *input)
{
    size_t count = 0;
    for (size_t i = 0; input->size > LP_LIMIT_JSON_VALUES && i < input->size; i++)
        count += input->data[i] == ',' || input->data[i] == '[' || input->data[i] == '{';
    return count > LP_LIMIT_JSON_VALUES;
}

int lp_json_parse(const struct lp_input *input, json_t **out, struct lp_error *err)
{
    if (input->size == 0)
        return lp_error_invalid(err, "%s: the file is empty", input->name);
    if (has_too_many_values(input))
        return lp_error_invalid(err, "%s: more values than the limit for such a file, %d million",
                                input->name, LP_LIMIT_JSON_VALUES / 1000000);
    json_error_t problem;
    json_t *value =
        json_loadb(input->data, input->size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!value)
        return explain(input, &problem, err);
    *out = value;
    return 0;
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

json_t *lp_json_string(const char *text)
{
    if (!text)
        return json_null();
    LP_AUTO(lp_freep) char *plain = is_ascii(text) ? NULL : lp_plain_utf8(text);
    return json_string_nocheck(plain ? plain : text);
}

json_t *lp_json_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *lp_json_whole(uint64_t value)
{
    assert(value <= INT64_MAX);
    return json_integer((json_int_t)value);
}

void lp_json_put(json_t *object, const char *key, json_t *value)
{
    LP_AUTO(lp_freep) char *plain = is_ascii(key) ? NULL : lp_plain_utf8(key);
    json_object_set_new_nocheck(object, plain ? plain : key, value);
}

static bool survives_writing(double value)
{
    LP_AUTO(lp_freep) char *text = lp_format("%.*g", LP_DIGITS_OF_A_REAL, value);
    return strtod(text, NULL) == value;
}

static json_t *from_scalar(const struct lp_node *node)
{
    bool may_be_typed = !node->is_string && !strpbrk(node->text, " \t\r\n");
    json_auto_t *typed = may_be_typed ? json_loads(node->text, JSON_DECODE_ANY, NULL) : NULL;
    if (json_is_boolean(typed) || json_is_integer(typed) ||
        (json_is_real(typed) && survives_writing(json_real_value(typed))))
        return json_incref(typed);
    return lp_json_string(node->text);
}

json_t *lp_json_from_node(const struct lp_node *node)
{
    if (!node || node->kind == LP_NODE_NULL)
        return json_null();
    if (node->kind == LP_NODE_SCALAR)
        return from_scalar(node);
    json_t *container = node->kind == LP_NODE_MAP ? json_object() : json_array();
    for (size_t i = 0; i < node->count; i++) {
        json_t *item = lp_json_from_node(node->items[i]);
        if (node->kind == LP_NODE_MAP)
            lp_json_put(container, node->items[i]->key, item);
        else
            json_array_append_new(container, item);
    }
    return container;
}

static struct lp_node *to_map(json_t *object, const char *place)
{
    struct lp_node *map = lp_node_new(LP_NODE_MAP, place);
    const char *key = NULL;
    json_t *value = NULL;
    /* The keys are known to differ, so lp_node_put()'s search of them all is not needed. */
    json_object_foreach (object, key, value) {
        struct lp_node *entry = lp_node_append(map, lp_json_to_node(value, place));
        entry->key = lp_strdup(key);
        entry->key_place = lp_strdup(place);
    }
    return map;
}

static struct lp_node *to_list(const json_t *array, const char *place)
{
    struct lp_node *list = lp_node_new(LP_NODE_LIST, place);
    for (size_t i = 0; i < json_array_size(array); i++)
        lp_node_append(list, lp_json_to_node(json_array_get(array, i), place));
    return list;
}

struct lp_node *lp_json_to_node(json_t *value, const char *place)
{
    if (json_is_object(value))
        return to_map(value, place);
    if (json_is_array(value))
        return to_list(value, place);
    if (json_is_string(value))
        return lp_node_string(json_string_value(value), place);
    if (json_is_null(value))
        return lp_node_new(LP_NODE_NULL, place);
    LP_AUTO(lp_freep) char *text = json_dumps(value, SCALAR_FLAGS);
    return lp_node_scalar(text, place);
}
