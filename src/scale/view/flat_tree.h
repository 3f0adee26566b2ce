/* A scale result's operations in the order of its tree. */
#pragma once

#include "scale/scale.h"
#include "report/view/view.h"

struct lp_lineup_entry {
    const struct lp_scale_operation *operation;
    const struct lp_lineup_entry *parent; /* NULL for a root. */
    uint32_t depth;
    bool on_long_pole;
};

/* Borrows the result. */
struct lp_lineup {
    const struct lp_scale *scale;
    struct lp_lineup_entry *entries;
    size_t count;
    const struct lp_lineup_entry *long_pole; /* Its last operation, or NULL. */
};

struct lp_lineup lp_lineup_of(const struct lp_scale *scale);
void lp_lineup_done(struct lp_lineup *lineup);

/* A new string: "tenant_add > link_list". */
char *lp_lineup_path(const struct lp_lineup_entry *entry);
enum lp_tone lp_lineup_tone(const struct lp_lineup_entry *entry);
/* A new array that says, for each entry, whether it is among the `most` that matter most: the long
 * pole, then what grows, then the rest, from the top of the tree. A chosen one's parent is too. */
bool *lp_lineup_choose(const struct lp_lineup *lineup, size_t most);
