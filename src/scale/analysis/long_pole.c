#include "scale/analysis/long_pole.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define TIE 0.001
#define MINOR_CHILD 0.25 /* Of its parent's growth. */

/* Smaller first, and unknown last. */
static int rising(double a, double b)
{
    if (isnan(a) || isnan(b))
        return !!isnan(a) - !!isnan(b);
    return (a > b) - (a < b);
}

static int by_slope(const void *left, const void *right)
{
    const struct lp_scale_operation *a = left, *b = right;
    int order = rising(-a->slope_s, -b->slope_s);
    return order ? order : strcmp(a->name, b->name);
}

static int by_doubling_scale(const void *left, const void *right)
{
    const struct lp_scale_operation *a = left, *b = right;
    int order = rising(a->doubling_scale, b->doubling_scale);
    return order ? order : by_slope(left, right);
}

void lp_scale_sort_operations(struct lp_scale_operation *operations, size_t count)
{
    if (count < 2)
        return;
    qsort(operations, count, sizeof(*operations), by_slope);
    for (size_t first = 0; first < count;) {
        double slope = operations[first].slope_s;
        size_t end = first + 1;
        while (end < count && slope > 0 && operations[end].slope_s >= slope * (1 - TIE))
            end++;
        qsort(operations + first, end - first, sizeof(*operations), by_doubling_scale);
        first = end;
    }
}

static void extend(struct lp_scale_path *path, const struct lp_scale_operation *operation)
{
    *LP_APPEND(path->names, path->count) = lp_strdup(operation->name);
}

void lp_scale_find_descents(struct lp_scale *scale)
{
    for (size_t i = 0; i < scale->count; i++) {
        const struct lp_scale_operation *at = &scale->operations[i];
        if (!at->candidate)
            continue;
        struct lp_scale_path *path = LP_APPEND(scale->descents, scale->descent_count);
        extend(path, at);
        while (at->child_count > 0 && at->children[0].slope_s > 0) {
            at = &at->children[0];
            extend(path, at);
        }
    }
}

/* Its time at the target scale; 0 unless it, or something under it, is shown to grow. */
static double weight_of(const struct lp_scale_operation *operation)
{
    if (operation->control || operation->asynchronous)
        return 0;
    double sum = 0, most = 0;
    for (size_t i = 0; i < operation->child_count; i++) {
        double child = weight_of(&operation->children[i]);
        sum += child;
        most = fmax(most, child);
    }
    if (!lp_growth_grows(operation->growth))
        return sum;
    return fmax(fmax(operation->projected_s.value, most), 1e-300);
}

static const struct lp_scale_operation *heaviest(const struct lp_scale_operation *operations,
                                                 size_t count, double *out_weight)
{
    const struct lp_scale_operation *found = NULL;
    *out_weight = 0;
    for (size_t i = 0; i < count; i++) {
        double weight = weight_of(&operations[i]);
        if (weight > *out_weight * (1 + TIE)) { /* A tie goes to the one sorted first. */
            found = &operations[i];
            *out_weight = weight;
        }
    }
    return found;
}

/* Of those beside `pole`, the one that could be slowest, if it could be slower than that. */
static const struct lp_scale_operation *find_rival(const struct lp_scale_operation *operations,
                                                   size_t count,
                                                   const struct lp_scale_operation *pole)
{
    const struct lp_scale_operation *found = NULL;
    double to_beat_s = pole->projected_s.low;
    for (size_t i = 0; i < count; i++) {
        const struct lp_scale_operation *at = &operations[i];
        if (at != pole && !at->asynchronous && at->growth != LP_GROWTH_FLAT &&
            at->projected_s.high > to_beat_s) {
            found = at;
            to_beat_s = at->projected_s.high;
        }
    }
    return found;
}

static void note_rival(struct lp_scale *scale, const struct lp_scale_operation *rival)
{
    if (!rival || scale->rival.count > 0)
        return;
    for (size_t i = 0; i < scale->long_pole.count; i++)
        *LP_APPEND(scale->rival.names, scale->rival.count) = lp_strdup(scale->long_pole.names[i]);
    extend(&scale->rival, rival);
}

static bool all_flat(const struct lp_scale_operation *operations, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((operations[i].samples > 0 && operations[i].growth != LP_GROWTH_FLAT) ||
            !all_flat(operations[i].children, operations[i].child_count))
            return false;
    return true;
}

void lp_scale_find_long_pole(struct lp_scale *scale)
{
    double weight;
    const struct lp_scale_operation *at = heaviest(scale->operations, scale->count, &weight);
    if (!at) {
        scale->settled = all_flat(scale->operations, scale->count);
        return;
    }
    note_rival(scale, find_rival(scale->operations, scale->count, at));
    for (;;) {
        extend(&scale->long_pole, at);
        double child_weight;
        const struct lp_scale_operation *child =
            heaviest(at->children, at->child_count, &child_weight);
        /* Where the growth is in the parent's own code, naming a small child would mislead. */
        if (!child || (lp_growth_grows(at->growth) && child_weight < MINOR_CHILD * weight &&
                       at->own_slope_s > child->slope_s))
            break;
        note_rival(scale, find_rival(at->children, at->child_count, child));
        at = child;
        weight = child_weight;
    }
    scale->settled = scale->rival.count == 0 && isnan(at->settle_scale);
}

/* `kept` counts by whether an operation holds growth, and whether it is a root. */
static void drop_points(struct lp_scale_operation *operations, size_t count,
                        const struct lp_scale_path *pole, size_t depth, size_t kept[2][2])
{
    for (size_t i = 0; i < count; i++) {
        struct lp_scale_operation *at = &operations[i];
        bool on_pole = pole && depth < pole->count && strcmp(pole->names[depth], at->name) == 0;
        if (!on_pole && kept[lp_scale_holds_growth(at)][depth == 0]++ >= LP_SCALE_MOST_DRAWN) {
            free(LP_TAKE(at->points));
            free(LP_TAKE(at->trace));
            at->point_count = at->trace_count = 0;
        }
        drop_points(at->children, at->child_count, on_pole ? pole : NULL, depth + 1, kept);
    }
}

void lp_scale_drop_undrawn_points(struct lp_scale *scale)
{
    size_t kept[2][2] = {{0}};
    drop_points(scale->operations, scale->count, &scale->long_pole, 0, kept);
}

struct occurrence {
    const struct lp_scale_operation *operation;
    size_t root, index;
};

struct places {
    struct occurrence *items;
    size_t count;
};

static void gather(struct places *places, const struct lp_scale_operation *operation, size_t root)
{
    if (operation->control || operation->asynchronous)
        return;
    size_t index = places->count;
    if (!isnan(operation->own_slope_s))
        *LP_APPEND(places->items, places->count) = (struct occurrence){operation, root, index};
    for (size_t i = 0; i < operation->child_count; i++)
        gather(places, &operation->children[i], root);
}

static int by_name(const void *left, const void *right)
{
    const struct occurrence *a = left, *b = right;
    int order = strcmp(a->operation->name, b->operation->name);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static int by_routine_slope(const void *left, const void *right)
{
    const struct lp_scale_routine *a = left, *b = right;
    int order = rising(-a->slope_s, -b->slope_s);
    return order ? order : strcmp(a->name, b->name);
}

static void add_occurrence(struct lp_scale *scale, const struct occurrence *occurrence,
                           const struct occurrence *before)
{
    const struct lp_scale_operation *operation = occurrence->operation;
    bool is_new = !before || strcmp(before->operation->name, operation->name) != 0;
    if (is_new)
        LP_APPEND(scale->by_name, scale->routine_count)->name = lp_strdup(operation->name);
    struct lp_scale_routine *routine = &scale->by_name[scale->routine_count - 1];
    routine->slope_s += operation->own_slope_s;
    routine->places++;
    routine->roots += is_new || before->root != occurrence->root;
    routine->grows |= lp_growth_grows(operation->growth);
}

/* A root that was not timed itself stands for its children. */
static double rising_slope(const struct lp_scale_operation *operations, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const struct lp_scale_operation *at = &operations[i];
        if (!at->control && !at->asynchronous)
            sum += isnan(at->slope_s) ? rising_slope(at->children, at->child_count)
                                      : fmax(at->slope_s, 0);
    }
    return sum;
}

void lp_scale_sum_by_name(struct lp_scale *scale)
{
    struct places places = {0};
    for (size_t i = 0; i < scale->count; i++)
        gather(&places, &scale->operations[i], i);
    if (places.count == 0)
        return;
    qsort(places.items, places.count, sizeof(*places.items), by_name);
    for (size_t i = 0; i < places.count; i++)
        add_occurrence(scale, &places.items[i], i > 0 ? &places.items[i - 1] : NULL);
    free(places.items);
    qsort(scale->by_name, scale->routine_count, sizeof(*scale->by_name), by_routine_slope);

    /* In noise a part can come out steeper than the whole; no share may exceed 1. */
    double whole = fmax(rising_slope(scale->operations, scale->count), scale->by_name[0].slope_s);
    for (size_t i = 0; i < scale->routine_count; i++)
        scale->by_name[i].share = whole > 0 ? fmax(scale->by_name[i].slope_s, 0) / whole : NAN;
}
