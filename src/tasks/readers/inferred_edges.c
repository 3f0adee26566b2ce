#include "tasks/readers/inferred_edges.h"

#include <stdlib.h>

#include "tasks/analysis/sort.h"

/* Times are often cut to whole seconds, and come from two clocks. */
#define SKEW_NS LP_SECOND_NS
/* Where only a start is known, a longer gap before it says nothing about its cause. */
#define LONGEST_GAP_NS LP_MINUTE_NS
/* How far back the rest of a matrix is looked for. GitHub allows 256 legs. */
#define MOST_LOOKED_AT 1024

/* A version's used attempts, by finish. */
struct finishes {
    int64_t *at_ns;
    uint32_t *tasks, *stems;
    size_t count;
};

static void finishes_done(struct finishes *finishes)
{
    free(finishes->at_ns);
    free(finishes->tasks);
    free(finishes->stems);
}

static struct finishes finishes_of(const struct lp_task_set *set, uint32_t first)
{
    struct finishes finishes = {
        .at_ns = lp_alloc_array(set->count - first, sizeof *finishes.at_ns),
        .tasks = lp_alloc_array(set->count - first, sizeof *finishes.tasks),
        .stems = lp_alloc_array(set->count - first, sizeof *finishes.stems),
    };
    for (uint32_t i = first; i < set->count; i++) {
        if (lp_task_is_timed(&set->tasks[i])) {
            finishes.at_ns[finishes.count] = set->tasks[i].finish_ns;
            finishes.tasks[finishes.count++] = i;
        }
    }
    lp_sort_times(finishes.at_ns, finishes.tasks, finishes.count);
    LP_AUTO(lp_interner_done) struct lp_interner stems = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer text = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer stem = {0};
    for (size_t i = 0; i < finishes.count; i++) {
        const struct lp_slice name = lp_task_set_name(set, &set->tasks[finishes.tasks[i]], &text);
        finishes.stems[i] = lp_interner_add(&stems, lp_task_stem(name, &stem));
    }
    return finishes;
}

static size_t finished_by(const struct finishes *finishes, int64_t by_ns)
{
    size_t low = 0;
    for (size_t high = finishes->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (finishes->at_ns[middle] <= by_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Only its first attempt is judged, and edges lead to what started before, so there is no cycle. */
static void infer(struct lp_task_set *set, const struct finishes *finishes, uint32_t last_attempt)
{
    const struct lp_task *task = &set->tasks[last_attempt];
    while (task->earlier != LP_NO_TASK)
        task = &set->tasks[task->earlier];
    const int64_t stated_ns = lp_task_set_ready_ns(set, (uint32_t)(task - set->tasks));
    const int64_t released_ns = LP_MAX(task->scheduled_ns, stated_ns);
    size_t end = finished_by(finishes, released_ns);
    if (end == 0 || released_ns - finishes->at_ns[end - 1] > LONGEST_GAP_NS)
        end = finished_by(finishes, LP_MIN(released_ns + SKEW_NS, task->start_ns));
    while (end > 0 && set->tasks[finishes->tasks[end - 1]].start_ns >= released_ns)
        end--;
    if (end == 0)
        return;
    const int64_t last_ns = finishes->at_ns[end - 1];
    const bool says_little = task->flags & LP_TASK_UNQUEUED ||
                             set->tasks[finishes->tasks[end - 1]].attempt < task->attempt;
    if (says_little && released_ns - last_ns > LONGEST_GAP_NS)
        return;
    for (size_t i = end; i-- > end - LP_MIN(end, MOST_LOOKED_AT);) {
        const struct lp_task *other = &set->tasks[finishes->tasks[i]];
        if ((finishes->at_ns[i] == last_ns || finishes->stems[i] == finishes->stems[end - 1]) &&
            other->start_ns < released_ns)
            lp_task_set_link_later(set, last_attempt, LP_TASK_INFERRED, other->id);
    }
}

void lp_task_set_infer_edges(struct lp_task_set *set, uint32_t first)
{
    LP_AUTO(finishes_done) struct finishes finishes = finishes_of(set, first);
    for (uint32_t i = first; i < set->count; i++)
        if (lp_task_is_timed(&set->tasks[i]) &&
            (set->tasks[i].flags & (LP_TASK_INFER | LP_TASK_REPLACED)) == LP_TASK_INFER)
            infer(set, &finishes, i);
}
