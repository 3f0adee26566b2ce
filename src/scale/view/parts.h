/* What the parts of a scale result's view share: its words, and its operations as a flat list. */
#pragma once

#include "base/units.h"
#include "report/view.h"
#include "scale/scale.h"

#define NAME_WIDTH 40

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

/* "linear", "n log n", "undecided". */
const char *lp_scale_growth_words(enum lp_growth growth);
/* "quadratic", or "quadratic or linear" where the data fit both. */
struct lp_label lp_scale_verdict_words(const struct lp_scale_operation *operation);
/* Why an operation has no verdict of growth, as a clause: "the scatter is too wide". */
const char *lp_scale_reason_words(enum lp_growth_reason reason);
/* A figure in the unit of what was fitted. */
struct lp_label lp_scale_amount(const struct lp_scale *scale, double value);
/* An axis counts time in nanoseconds. */
double lp_scale_axis_factor(const struct lp_scale *scale);
enum lp_quantity lp_scale_axis_quantity(const struct lp_scale *scale);
/* "time", "rss_bytes". */
const char *lp_scale_measure_words(const struct lp_scale *scale);
struct lp_flat_tree lp_flat_tree_of(const struct lp_scale *scale);
void lp_flat_tree_done(struct lp_flat_tree *tree);
/* A new string: "tenant_add > link_list". */
char *lp_flat_tree_path(const struct lp_flat_tree_entry *entry);
enum lp_tone lp_flat_tree_tone(const struct lp_flat_tree_entry *entry);
/* A new array that says, for each entry, whether it is among the `most` that matter most: the long
 * pole, then what grows, then the rest, from the top of the tree. A chosen one's parent is too. */
bool *lp_flat_tree_choose(const struct lp_flat_tree *tree, size_t most);
void lp_scale_add_findings(const struct lp_flat_tree *tree, struct lp_view *view);
void lp_scale_add_charts(const struct lp_flat_tree *tree, struct lp_view *view);
void lp_scale_add_tables(const struct lp_flat_tree *tree, struct lp_view *view);
