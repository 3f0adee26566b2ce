#include "scale/view/flat_tree.h"

#include <stdlib.h>
#include <string.h>

static size_t count_all(const struct lp_scale_operation *operations, size_t count)
{
    size_t total = count;
    for (size_t i = 0; i < count; i++)
        total += count_all(operations[i].children, operations[i].child_count);
    return total;
}

static void line_up(struct lp_flat_tree *lineup, const struct lp_scale_operation *operations,
                    size_t count, const struct lp_flat_tree_entry *parent)
{
    const struct lp_scale_path *pole = &lineup->scale->long_pole;
    uint32_t depth = parent ? parent->depth + 1 : 0;
    for (size_t i = 0; i < count; i++) {
        struct lp_flat_tree_entry *entry = &lineup->entries[lineup->count++];
        bool on_pole = (!parent || parent->on_long_pole) && depth < pole->count &&
                       strcmp(pole->names[depth], operations[i].name) == 0;
        *entry = (struct lp_flat_tree_entry){&operations[i], parent, depth, on_pole};
        if (on_pole && depth + 1 == pole->count)
            lineup->long_pole = entry;
        line_up(lineup, operations[i].children, operations[i].child_count, entry);
    }
}

struct lp_flat_tree lp_flat_tree_of(const struct lp_scale *scale)
{
    struct lp_flat_tree lineup = {.scale = scale};
    lineup.entries =
        lp_alloc_array(count_all(scale->operations, scale->count), sizeof(*lineup.entries));
    line_up(&lineup, scale->operations, scale->count, NULL);
    return lineup;
}

void lp_flat_tree_done(struct lp_flat_tree *lineup)
{
    free(lineup->entries);
    *lineup = (struct lp_flat_tree){0};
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

bool *lp_flat_tree_choose(const struct lp_flat_tree *lineup, size_t most)
{
    bool *chosen = lp_alloc_array(lineup->count, sizeof(*chosen));
    size_t count = 0;
    for (int round = 0; round <= 4; round++) {
        for (size_t i = 0; i < lineup->count && count < most; i++) {
            const struct lp_flat_tree_entry *entry = &lineup->entries[i];
            if (chosen[i] || precedence(entry) != round ||
                (entry->parent && !chosen[entry->parent - lineup->entries]))
                continue;
            chosen[i] = true;
            count++;
        }
    }
    return chosen;
}
