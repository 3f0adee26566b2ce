#include "scale/readers/call_tree.h"

#include <stdlib.h>

static void link_children(const struct lp_calls *calls, struct lp_call_link *links,
                          const bool *is_run)
{
    for (size_t i = 0; i < calls->count; i++)
        links[i].first_child = links[i].next_sibling = LP_NO_CALL;
    for (uint32_t i = (uint32_t)calls->count; i-- > 0;) {
        if (!is_run[i]) {
            struct lp_call_link *parent = &links[calls->items[i].parent];
            links[i].next_sibling = parent->first_child;
            parent->first_child = i;
        }
    }
}

/* Lists the calls that lie under a root, parents first; gives how many. */
static size_t walk_down(const struct lp_calls *calls, struct lp_call_link *links, uint32_t *order)
{
    size_t count = 0;
    for (uint32_t i = 0; i < calls->count; i++)
        if (calls->items[i].parent == LP_NO_CALL)
            order[count++] = i;
    for (size_t i = 0; i < count; i++) {
        links[order[i]].reached = true;
        for (uint32_t c = links[order[i]].first_child; c != LP_NO_CALL; c = links[c].next_sibling)
            order[count++] = c;
    }
    return count;
}

static double scale_of_children(const struct lp_call_link *links, uint32_t call)
{
    double scale = NAN;
    for (uint32_t c = links[call].first_child; c != LP_NO_CALL; c = links[c].next_sibling) {
        if (isnan(scale))
            scale = links[c].scale;
        else if (!isnan(links[c].scale) && links[c].scale != scale)
            return NAN;
    }
    return scale;
}

static void spread_scales(const struct lp_calls *calls, struct lp_call_link *links,
                          const uint32_t *order, size_t count, bool *is_run)
{
    for (size_t i = count; i-- > 0;) {
        double own = calls->items[order[i]].scale;
        links[order[i]].scale = isnan(own) ? scale_of_children(links, order[i]) : own;
    }
    for (size_t i = 0; i < count; i++) {
        const struct lp_call *call = &calls->items[order[i]];
        struct lp_call_link *link = &links[order[i]];
        if (call->parent == LP_NO_CALL)
            continue;
        double above = links[call->parent].scale;
        if (isnan(call->scale) && !isnan(above))
            link->scale = above;
        is_run[order[i]] = !isnan(link->scale) && link->scale != above;
    }
}

static int by_start(const void *left, const void *right, void *items)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    const struct lp_call *calls = items;
    if (calls[a].start_ns != calls[b].start_ns)
        return calls[a].start_ns < calls[b].start_ns ? -1 : 1;
    return (a > b) - (a < b);
}

struct lp_call_tree lp_call_tree_build(const struct lp_calls *calls, bool by_scale)
{
    struct lp_call_tree tree = {.links = lp_alloc_array(calls->count, sizeof(*tree.links))};
    LP_AUTO(lp_freep) bool *is_run = lp_alloc_array(calls->count, sizeof(*is_run));
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(calls->count, sizeof(*order));
    for (size_t i = 0; i < calls->count; i++)
        is_run[i] = calls->items[i].parent == LP_NO_CALL;
    link_children(calls, tree.links, is_run);
    size_t reached = walk_down(calls, tree.links, order);
    if (by_scale) {
        spread_scales(calls, tree.links, order, reached, is_run);
        link_children(calls, tree.links, is_run);
    }
    for (uint32_t i = 0; i < calls->count; i++)
        if (is_run[i])
            *LP_APPEND(tree.runs, tree.run_count) = i;
    if (tree.run_count > 0)
        qsort_r(tree.runs, tree.run_count, sizeof(*tree.runs), by_start, calls->items);
    return tree;
}

void lp_call_tree_done(struct lp_call_tree *tree)
{
    free(tree->links);
    free(tree->runs);
}

double lp_call_own_s(const struct lp_calls *calls, const struct lp_call_tree *tree, uint32_t call)
{
    const struct lp_call *parent = &calls->items[call];
    LP_AUTO(lp_freep) uint32_t *placed = NULL;
    size_t count = 0;
    double covered_s = 0;
    for (uint32_t c = tree->links[call].first_child; c != LP_NO_CALL;
         c = tree->links[c].next_sibling) {
        if (calls->items[c].fault || !(calls->items[c].seconds >= 0))
            return NAN;
        if (calls->items[c].placed)
            *LP_APPEND(placed, count) = c;
        else
            covered_s += calls->items[c].seconds;
    }
    if (count > 1)
        qsort_r(placed, count, sizeof(*placed), by_start, calls->items);
    double reached_s = 0;
    for (size_t i = 0; i < count; i++) {
        const struct lp_call *child = &calls->items[placed[i]];
        double from_s = lp_call_seconds(parent->start_ns, child->start_ns);
        double to_s = fmin(from_s + child->seconds, parent->seconds);
        covered_s += fmax(0, to_s - fmax(from_s, reached_s));
        reached_s = fmax(reached_s, to_s);
    }
    return fmax(0, parent->seconds - covered_s);
}
