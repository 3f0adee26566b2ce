/* A small document of scalars, lists and maps that remembers where each value was written.
 * Plan files, flags and --set all become one of these before a key table reads it, so every
 * source gets the same checks and every message has a location. A node owns all that it points to.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum lp_node_kind {
    LP_NODE_NULL,
    LP_NODE_SCALAR,
    LP_NODE_LIST,
    LP_NODE_MAP,
};

struct lp_node {
    enum lp_node_kind kind;
    char *location;     /* "plan.yaml:7:14" or "--reqsize" */
    char *text;         /* Of a scalar. */
    bool is_string;     /* A scalar that must not be written as a number or a boolean. */
    char *key;          /* Of a map's entry. */
    char *key_location; /* Where the key was written. */
    struct lp_node **items;
    size_t count;
};

struct lp_node *lp_node_new(enum lp_node_kind kind, const char *location);
struct lp_node *lp_node_scalar(const char *text, const char *location);
struct lp_node *lp_node_string(const char *text, const char *location);
struct lp_node *lp_node_copy(const struct lp_node *node);
void lp_node_free(struct lp_node *node);
void lp_node_freep(struct lp_node **node);

/* These take ownership of the item and return it. A map keeps its order; putting a key that it
 * has replaces the value. */
struct lp_node *lp_node_append(struct lp_node *list, struct lp_node *item);
struct lp_node *lp_node_put(struct lp_node *map, const char *key, struct lp_node *item);
/* Follows a dotted path, making the maps on the way and replacing what is not one. */
struct lp_node *lp_node_put_path(struct lp_node *map, const char *path, struct lp_node *item);
void lp_node_remove(struct lp_node *map, const char *key);
/* Also removes the maps on the way that it leaves empty. */
void lp_node_remove_path(struct lp_node *map, const char *path);

/* NULL when the key is absent, or `map` is NULL or not a map. */
struct lp_node *lp_node_get(const struct lp_node *map, const char *key);
struct lp_node *lp_node_get_path(const struct lp_node *map, const char *path);
/* The text of a scalar entry, or NULL. */
const char *lp_node_text(const struct lp_node *map, const char *key);

/* "a list", "a map", "a single value" or "nothing", for messages. */
const char *lp_node_describe(const struct lp_node *node);
/* Bad input at a node: sets "LOCATION: MESSAGE" and gives -EINVAL. */
#define lp_node_invalid(node, err, ...)                                                            \
    (lp_error_write((err), 0, __VA_ARGS__), lp_error_wrap((err), -EINVAL, "%s", (node)->location))
