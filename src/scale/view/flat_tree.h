/* A scale result's operations in the order of its tree. */
#pragma once

#include "report/view/view.h"
#include "scale/scale.h"

struct lp_flat_tree_entry {
    const struct lp_scale_operation *operation;
    const struct lp_flat_tree_entry *parent; /* NULL for a root. */
    uint32_t depth;
    bool on_long_pole;
};

/* Borrows the result. */
struct lp_flat_tree {
    const struct lp_scale *scale;
    struct lp_flat_tree_entry *entries;
    size_t count;
    const struct lp_flat_tree_entry *long_pole; /* Its last operation, or NULL. */
};

struct lp_flat_tree lp_flat_tree_of(const struct lp_scale *scale);
void lp_flat_tree_done(struct lp_flat_tree *lineup);

/* A new string: "tenant_add > link_list". */
char *lp_flat_tree_path(const struct lp_flat_tree_entry *entry);
enum lp_tone lp_flat_tree_tone(const struct lp_flat_tree_entry *entry);
/* A new array that says, for each entry, whether it is among the `most` that matter most: the long
 * pole, then what grows, then the rest, from the top of the tree. A chosen one's parent is too. */
bool *lp_flat_tree_choose(const struct lp_flat_tree *lineup, size_t most);
