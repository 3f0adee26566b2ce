#include "scale/readers/table/calls.h"

#include "base/memory.h"

/* The newer samples of a child and of its parent, walked together. */
struct family {
    struct lp_timed_operation *child;
    const struct lp_timed_operation *parent;
    size_t child_from, parent_from;
    bool children_first;
};

static size_t first_new(const struct lp_timed_operation *operation, uint32_t first_order)
{
    size_t low = 0, high = operation->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (operation->order[middle] < first_order)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Where the child's rows for one run of the parent end, given where they begin. */
static size_t end_of_run(const struct family *family, size_t run, size_t from)
{
    size_t bound = family->children_first ? run : run + 1;
    if (bound == family->parent->count)
        return family->child->count;
    while (from < family->child->count && family->child->order[from] < family->parent->order[bound])
        from++;
    return from;
}

static bool is_nested(const struct family *family, bool inherit_scale)
{
    const struct lp_timed_operation *child = family->child, *parent = family->parent;
    size_t at = family->child_from, called = 0, overfull = 0;
    for (size_t run = family->parent_from; run < parent->count; run++) {
        double sum = 0;
        size_t end = end_of_run(family, run, at);
        called += end > at;
        for (; at < end; at++) {
            if (!inherit_scale && child->scale[at] != parent->scale[run])
                return false;
            sum += child->seconds[at];
        }
        overfull += sum > parent->seconds[run] * 1.05;
    }
    /* Blocks of repeats, one operation after another, also fall in few runs. */
    size_t runs = parent->count - family->parent_from;
    return at == child->count && called * 2 > runs && overfull * 10 <= called;
}

static void sum_runs(const struct family *family)
{
    struct lp_timed_operation *child = family->child;
    if (!child->calls) {
        child->calls = lp_resize(NULL, child->capacity, sizeof(*child->calls));
        for (size_t i = 0; i < child->count; i++)
            child->calls[i] = 1;
    }
    size_t at = family->child_from, kept = at;
    for (size_t run = family->parent_from; run < family->parent->count; run++) {
        size_t end = end_of_run(family, run, at);
        if (end == at)
            continue;
        double seconds = 0, cpu_s = 0;
        uint64_t calls = 0;
        uint32_t order = child->order[family->children_first ? end - 1 : at];
        for (; at < end; at++) {
            seconds += child->seconds[at];
            calls += child->calls[at];
            cpu_s += child->cpu_s ? child->cpu_s[at] : 0;
        }
        child->scale[kept] = family->parent->scale[run];
        child->seconds[kept] = seconds;
        child->calls[kept] = (uint32_t)LP_MIN(calls, UINT32_MAX);
        if (child->cpu_s)
            child->cpu_s[kept] = (float)cpu_s;
        if (child->own_s)
            child->own_s[kept] = NAN;
        child->order[kept++] = order;
    }
    child->count = kept;
}

void lp_table_calls_sum(struct lp_timings *timings, uint32_t first_order, bool inherit_scale)
{
    /* Parents come first, so each is summed before its children are matched with it. */
    for (size_t i = 0; i < timings->count; i++) {
        struct lp_timed_operation *child = &timings->operations[i];
        if (child->parent == LP_NO_OPERATION)
            continue;
        const struct lp_timed_operation *parent = &timings->operations[child->parent];
        struct family family = {child, parent, first_new(child, first_order),
                                first_new(parent, first_order), false};
        size_t rows = child->count - family.child_from, runs = parent->count - family.parent_from;
        if (rows == 0 || runs == 0 || (rows <= runs && !inherit_scale))
            continue;
        family.children_first = child->order[family.child_from] < parent->order[family.parent_from];
        if (is_nested(&family, inherit_scale))
            sum_runs(&family);
    }
}
