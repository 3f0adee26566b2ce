/* A scale result's operations in the order of its tree, and the words that every part of the view
 * uses for them. */
#pragma once

#include "model/scale/scale.h"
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

/* "linear", "n log n", "undecided". */
const char *lp_growth_words(enum lp_growth growth);
/* Why an operation has no verdict of growth, as a clause: "the scatter is too wide". */
const char *lp_reason_words(enum lp_growth_reason reason);
/* "1.56 ms"; beyond a few days, "12 days" or "3.1 years". */
struct lp_label lp_seconds_label(double seconds);
/* "100,000", "289", "2.5". */
struct lp_label lp_scale_label(double scale);
