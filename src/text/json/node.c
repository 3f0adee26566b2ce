/* Between JSON values and the documents of base/node.h. */
#include <stdlib.h>
#include <string.h>

#include "text/digits.h"
#include "text/json/json.h"

#define SCALAR_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(LP_DOUBLE_DIGITS))

static bool survives_writing(double value)
{
    LP_AUTO(lp_freep) char *text = lp_format("%.*g", LP_DOUBLE_DIGITS, value);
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

static struct lp_node *to_map(json_t *object, const char *location)
{
    struct lp_node *map = lp_node_new(LP_NODE_MAP, location);
    const char *key = NULL;
    json_t *value = NULL;
    /* The keys are known to differ, so lp_node_put()'s search of them all is not needed. */
    json_object_foreach (object, key, value) {
        struct lp_node *entry = lp_node_append(map, lp_json_to_node(value, location));
        entry->key = lp_strdup(key);
        entry->key_location = lp_strdup(location);
    }
    return map;
}

static struct lp_node *to_list(const json_t *array, const char *location)
{
    struct lp_node *list = lp_node_new(LP_NODE_LIST, location);
    for (size_t i = 0; i < json_array_size(array); i++)
        lp_node_append(list, lp_json_to_node(json_array_get(array, i), location));
    return list;
}

struct lp_node *lp_json_to_node(json_t *value, const char *location)
{
    if (json_is_object(value))
        return to_map(value, location);
    if (json_is_array(value))
        return to_list(value, location);
    if (json_is_string(value))
        return lp_node_string(json_string_value(value), location);
    if (json_is_null(value))
        return lp_node_new(LP_NODE_NULL, location);
    LP_AUTO(lp_freep) char *text = json_dumps(value, SCALAR_FLAGS);
    return lp_node_scalar(text, location);
}
