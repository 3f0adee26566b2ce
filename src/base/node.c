#include "base/node.h"

#include <stdlib.h>
#include <string.h>

struct lp_node *lp_node_new(enum lp_node_kind kind, const char *location)
{
    struct lp_node *node = lp_alloc(sizeof *node);
    node->kind = kind;
    node->location = lp_strdup(location);
    return node;
}

struct lp_node *lp_node_scalar(const char *text, const char *location)
{
    struct lp_node *node = lp_node_new(LP_NODE_SCALAR, location);
    node->text = lp_strdup(text);
    return node;
}

struct lp_node *lp_node_string(const char *text, const char *location)
{
    struct lp_node *node = lp_node_scalar(text, location);
    node->is_string = true;
    return node;
}

struct lp_node *lp_node_copy(const struct lp_node *node)
{
    struct lp_node *copy = lp_node_new(node->kind, node->location);
    copy->text = lp_strdup(node->text);
    copy->is_string = node->is_string;
    copy->key = lp_strdup(node->key);
    copy->key_location = lp_strdup(node->key_location);
    for (size_t i = 0; i < node->count; i++)
        lp_node_append(copy, lp_node_copy(node->items[i]));
    return copy;
}

void lp_node_free(struct lp_node *node)
{
    if (!node)
        return;
    for (size_t i = 0; i < node->count; i++)
        lp_node_free(node->items[i]);
    free(node->items);
    free(node->location);
    free(node->text);
    free(node->key);
    free(node->key_location);
    free(node);
}

void lp_node_freep(struct lp_node **node)
{
    lp_node_free(*node);
}

struct lp_node *lp_node_append(struct lp_node *list, struct lp_node *item)
{
    *LP_APPEND(list->items, list->count) = item;
    return item;
}

static struct lp_node **find_entry(const struct lp_node *map, const char *key)
{
    if (!map || map->kind != LP_NODE_MAP)
        return NULL;
    for (size_t i = 0; i < map->count; i++)
        if (*map->items[i]->key == *key && strcmp(map->items[i]->key, key) == 0)
            return &map->items[i];
    return NULL;
}

struct lp_node *lp_node_put(struct lp_node *map, const char *key, struct lp_node *item)
{
    char *name = lp_strdup(key); /* `key` may be the item's own. */
    free(item->key);
    item->key = name;
    if (!item->key_location)
        item->key_location = lp_strdup(item->location);

    struct lp_node **entry = find_entry(map, name);
    if (!entry)
        return lp_node_append(map, item);
    lp_node_free(*entry);
    *entry = item;
    return item;
}

struct lp_node *lp_node_put_path(struct lp_node *map, const char *path, struct lp_node *item)
{
    const char *dot = strchr(path, '.');
    if (!dot)
        return lp_node_put(map, path, item);
    LP_AUTO(lp_freep) char *head = lp_strndup(path, (size_t)(dot - path));
    struct lp_node *inner = lp_node_get(map, head);
    if (!inner || inner->kind != LP_NODE_MAP)
        inner = lp_node_put(map, head, lp_node_new(LP_NODE_MAP, item->location));
    return lp_node_put_path(inner, dot + 1, item);
}

void lp_node_remove(struct lp_node *map, const char *key)
{
    struct lp_node **entry = find_entry(map, key);
    if (!entry)
        return;
    lp_node_free(*entry);
    map->count--;
    for (; entry < map->items + map->count; entry++)
        entry[0] = entry[1];
}

void lp_node_remove_path(struct lp_node *map, const char *path)
{
    const char *dot = strchr(path, '.');
    LP_AUTO(lp_freep) char *head = lp_strndup(path, strcspn(path, "."));
    struct lp_node *inner = lp_node_get(map, head);
    if (inner && dot)
        lp_node_remove_path(inner, dot + 1);
    if (inner && (!dot || (inner->kind == LP_NODE_MAP && inner->count == 0)))
        lp_node_remove(map, head);
}

struct lp_node *lp_node_get(const struct lp_node *map, const char *key)
{
    struct lp_node **entry = find_entry(map, key);
    return entry ? *entry : NULL;
}

struct lp_node *lp_node_get_path(const struct lp_node *map, const char *path)
{
    const char *dot = strchr(path, '.');
    if (!dot)
        return lp_node_get(map, path);
    LP_AUTO(lp_freep) char *head = lp_strndup(path, (size_t)(dot - path));
    return lp_node_get_path(lp_node_get(map, head), dot + 1);
}

const char *lp_node_text(const struct lp_node *map, const char *key)
{
    const struct lp_node *entry = lp_node_get(map, key);
    return entry ? entry->text : NULL;
}

const char *lp_node_describe(const struct lp_node *node)
{
    static const char *const names[] = {
        [LP_NODE_NULL] = "nothing",
        [LP_NODE_SCALAR] = "a single value",
        [LP_NODE_LIST] = "a list",
        [LP_NODE_MAP] = "a map",
    };
    return names[node->kind];
}
