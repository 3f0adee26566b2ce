/* A scale result's operations in the order of its tree. */
#include <stdlib.h>
#include <string.h>

#include "report/report.h"
#include "report/words.h"
#include "scale/measure.h"
#include "scale/view/parts.h"

static size_t count_all(const struct lp_scale_operation *operations, size_t count)
{
    size_t total = count;
    for (size_t i = 0; i < count; i++)
        total += count_all(operations[i].children, operations[i].child_count);
    return total;
}

static void flatten(struct lp_flat_tree *tree, const struct lp_scale_operation *operations,
                    size_t count, const struct lp_flat_tree_entry *parent)
{
    const struct lp_scale_path *pole = &tree->scale->long_pole;
    uint32_t depth = parent ? parent->depth + 1 : 0;
    for (size_t i = 0; i < count; i++) {
        struct lp_flat_tree_entry *entry = &tree->entries[tree->count++];
        bool on_pole = (!parent || parent->on_long_pole) && depth < pole->count &&
                       strcmp(pole->names[depth], operations[i].name) == 0;
        *entry = (struct lp_flat_tree_entry){&operations[i], parent, depth, on_pole};
        if (on_pole && depth + 1 == pole->count)
            tree->long_pole = entry;
        flatten(tree, operations[i].children, operations[i].child_count, entry);
    }
}

struct lp_flat_tree lp_flat_tree_of(const struct lp_scale *scale)
{
    struct lp_flat_tree tree = {.scale = scale};
    tree.entries =
        lp_alloc_array(count_all(scale->operations, scale->count), sizeof(*tree.entries));
    flatten(&tree, scale->operations, scale->count, NULL);
    return tree;
}

void lp_flat_tree_done(struct lp_flat_tree *tree)
{
    free(tree->entries);
    *tree = (struct lp_flat_tree){0};
}

char *lp_flat_tree_path(const struct lp_flat_tree_entry *entry)
{
    if (!entry->parent)
        return lp_strdup(entry->operation->name);
    LP_AUTO(lp_freep) char *above = lp_flat_tree_path(entry->parent);
    return lp_format("%s > %s", above, entry->operation->name);
}

enum lp_tone lp_flat_tree_tone(const struct lp_flat_tree_entry *entry)
{
    if (entry->on_long_pole)
        return LP_TONE_BAD;
    return lp_growth_grows(entry->operation->growth) ? LP_TONE_DOUBT : LP_TONE_PLAIN;
}

/* The round of lp_flat_tree_choose() in which it is taken. */
static int precedence(const struct lp_flat_tree_entry *entry)
{
    if (entry->on_long_pole)
        return 0;
    return (lp_scale_holds_growth(entry->operation) ? 1 : 3) + (entry->parent != NULL);
}

bool *lp_flat_tree_choose(const struct lp_flat_tree *tree, size_t most)
{
    bool *chosen = lp_alloc_array(tree->count, sizeof(*chosen));
    size_t count = 0;
    for (int round = 0; round <= 4; round++) {
        for (size_t i = 0; i < tree->count && count < most; i++) {
            const struct lp_flat_tree_entry *entry = &tree->entries[i];
            if (chosen[i] || precedence(entry) != round ||
                (entry->parent && !chosen[entry->parent - tree->entries]))
                continue;
            chosen[i] = true;
            count++;
        }
    }
    return chosen;
}
