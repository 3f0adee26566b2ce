#include "tasks/analysis/failures.h"

#include <math.h>

#include "stats/student.h"
#include "tasks/analysis/clusters.h"

#define LOAD_SPLITS 20
#define LOAD_SLOTS 4 /* On each side of a split. */
#define LOAD_FAILURES 10
#define LOAD_RATIO 1.5
#define LOAD_RISE 0.01
#define LOAD_P_VALUE 0.001

/* The chance of so large a rise from the first `split` clusters to the rest; 1 for a small one. */
static double judge_split(const struct lp_cluster *clusters, size_t count, size_t split,
                          double *out_t, struct lp_task_event *event)
{
    struct lp_cluster_mean below = lp_cluster_mean_of(clusters, split);
    struct lp_cluster_mean above = lp_cluster_mean_of(clusters + split, count - split);
    if (above.mean * above.count < LOAD_FAILURES || above.mean < LOAD_RATIO * below.mean ||
        above.mean < below.mean + LOAD_RISE)
        return 1;
    /* Slots that happen to agree cannot be surer than independent tasks would be. */
    const double share =
        (below.mean * below.count + above.mean * above.count) / (below.count + above.count);
    below.variance = fmax(below.variance, share * (1 - share) / below.count);
    above.variance = fmax(above.variance, share * (1 - share) / above.count);
    event->failure_share_below = below.mean;
    event->failure_share_above = above.mean;
    *out_t = (above.mean - below.mean) / sqrt(below.variance + above.variance);
    return lp_student_cdf(-*out_t, lp_cluster_freedom(below, above));
}

void lp_find_failures_under_load(const struct lp_task_timeline *timeline, const char *pool,
                                 size_t searches, struct lp_tasks *out)
{
    LP_AUTO(lp_task_timeline_done)
    struct lp_task_timeline coarse = lp_task_timeline_coarsen(timeline, 5 * LP_MINUTE_NS);
    LP_AUTO(lp_freep) int64_t *loads = lp_alloc_array(coarse.count, sizeof *loads);
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(coarse.count, sizeof *order);
    size_t count = 0;
    for (uint32_t i = 0; i < coarse.count; i++) {
        loads[count] = llround(coarse.slots[i].running);
        order[count] = i;
        count += coarse.slots[i].started > 0;
    }
    lp_sort_times(loads, order, count);
    LP_AUTO(lp_freep) struct lp_cluster *clusters = lp_alloc_array(count, sizeof *clusters);
    for (size_t i = 0; i < count; i++)
        clusters[i] =
            (struct lp_cluster){coarse.slots[order[i]].failed, coarse.slots[order[i]].started};

    struct lp_task_event best = {0};
    double best_t = 0;
    for (size_t i = 1; i < LOAD_SPLITS; i++) {
        size_t split = LP_MAX(count * i / LOAD_SPLITS, LOAD_SLOTS);
        while (split < count && loads[split] == loads[split - 1])
            split++;
        if (split + LOAD_SLOTS > count)
            break;
        struct lp_task_event event =
            lp_task_timeline_event(LP_EVENT_FAILURES_UNDER_LOAD, &coarse, 0, coarse.count - 1);
        double t = 0;
        event.p_value =
            judge_split(clusters, count, split, &t, &event) * LOAD_SPLITS * (double)searches;
        event.running = (double)loads[split];
        if (event.p_value < LOAD_P_VALUE && t > best_t) {
            best = event;
            best_t = t;
        }
    }
    if (best_t == 0)
        return;
    best.pool = lp_strdup(pool);
    *LP_APPEND(out->events, out->event_count) = best;
}
