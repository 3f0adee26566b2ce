#include "tasks/analysis/classes.h"

#include <math.h>
#include <stdlib.h>

void lp_study_describe_class(const struct lp_task_study *study, const uint32_t *tasks, size_t count,
                             struct lp_task_class *out)
{
    const struct lp_task_query *query = study->query;
    LP_AUTO(lp_freep) double *waits_s = lp_resize(NULL, 2 * count, sizeof *waits_s);
    double *naive_s = waits_s + count;
    double work_s = 0;
    out->tasks = count;
    out->over_count = query->threshold_count;
    out->over = lp_alloc_array(out->over_count, sizeof *out->over);
    for (size_t i = 0; i < count; i++) {
        const struct lp_task *task = &study->set->tasks[tasks[i]];
        lp_study_look_ahead(study, tasks, i, count);
        work_s += lp_task_seconds(task->finish_ns - task->start_ns);
        if (task->flags & LP_TASK_UNQUEUED)
            continue;
        int64_t wait_ns = lp_study_wait_ns(study, tasks[i]);
        naive_s[out->waits] = lp_task_seconds(task->start_ns - task->scheduled_ns);
        waits_s[out->waits++] = lp_task_seconds(wait_ns);
        for (size_t j = 0; j < query->threshold_count; j++)
            out->over[j].tasks += wait_ns > query->thresholds_ns[j];
    }
    for (size_t j = 0; j < query->threshold_count; j++) {
        out->over[j].threshold_s = lp_task_seconds(query->thresholds_ns[j]);
        out->over[j].share = out->waits > 0 ? (double)out->over[j].tasks / (double)out->waits : NAN;
    }
    out->wait = lp_task_spread_of(waits_s, out->waits);
    out->naive_wait = lp_task_spread_of(naive_s, out->waits);
    out->mean_run_s = work_s / (double)count;
}

struct standing {
    uint32_t key, tasks, over;
    double wait_s;
};

static int worst_first(const void *left, const void *right)
{
    const struct standing *a = left;
    const struct standing *b = right;
    if (a->over != b->over)
        return a->over > b->over ? -1 : 1;
    double difference = b->wait_s / b->tasks - a->wait_s / a->tasks;
    return difference != 0 ? (difference > 0) - (difference < 0) : (a->key > b->key ? 1 : -1);
}

uint32_t *lp_study_rank_classes(const struct lp_task_study *study, const uint32_t *keys,
                                uint32_t key_count, size_t *out_count)
{
    LP_AUTO(lp_freep) struct standing *standings = lp_alloc_array(key_count, sizeof *standings);
    for (uint32_t i = 0; i < study->set->count; i++) {
        if (keys[i] >= key_count)
            continue;
        struct standing *standing = &standings[keys[i]];
        standing->key = keys[i];
        standing->tasks++;
        standing->over += lp_study_wait_ns(study, i) > study->query->thresholds_ns[0];
        standing->wait_s += lp_task_seconds(lp_study_wait_ns(study, i));
    }
    size_t count = 0;
    for (uint32_t key = 0; key < key_count; key++)
        if (standings[key].tasks > 0)
            standings[count++] = standings[key];
    qsort(standings, count, sizeof *standings, worst_first);
    uint32_t *ranked = lp_alloc_array(count, sizeof *ranked);
    for (size_t i = 0; i < count; i++)
        ranked[i] = standings[i].key;
    *out_count = count;
    return ranked;
}
