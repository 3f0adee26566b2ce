#include "tasks/analysis/turnaround.h"

#include <math.h>
#include <stdlib.h>

#include "tasks/analysis/activity.h"

#define MAX_STEPS 12

struct activity {
    int64_t *from_ns, *to_ns;
    size_t count;
    uint32_t last; /* The task that finished last. */
};

struct chain {
    uint32_t *tasks; /* Backwards. */
    size_t count;
};

static void activity_done(struct activity *activity)
{
    free(activity->from_ns);
    free(activity->to_ns);
}

/* Most tasks overlap the one before, and joining those at once leaves little to sort. */
static void add_activity(struct activity *activity, int64_t from_ns, int64_t to_ns)
{
    const size_t last = activity->count - 1;
    if (activity->count > 0 && from_ns <= activity->to_ns[last] &&
        to_ns >= activity->from_ns[last]) {
        activity->from_ns[last] = LP_MIN(activity->from_ns[last], from_ns);
        activity->to_ns[last] = LP_MAX(activity->to_ns[last], to_ns);
    } else {
        activity->from_ns[activity->count] = from_ns;
        activity->to_ns[activity->count++] = to_ns;
    }
}

static struct activity activity_of(const struct lp_task_study *study, uint32_t version)
{
    const struct lp_task *tasks = study->set->tasks;
    const uint32_t size = lp_buckets_size(&study->nodes, version);
    struct activity activity = {
        .from_ns = lp_resize(NULL, size, sizeof(int64_t)),
        .to_ns = lp_resize(NULL, size, sizeof(int64_t)),
        .last = LP_NO_TASK,
    };
    for (uint32_t i = 0; i < size; i++) {
        uint32_t node = lp_buckets_items(&study->nodes, version)[i];
        if (lp_task_graph_is_junction(&study->graph, node))
            continue;
        add_activity(&activity, tasks[node].scheduled_ns, tasks[node].finish_ns);
        if (activity.last == LP_NO_TASK || tasks[node].finish_ns >= tasks[activity.last].finish_ns)
            activity.last = node;
    }
    activity.count = lp_activity_merge(activity.from_ns, activity.to_ns, activity.count);
    return activity;
}

static int64_t active_ns(const struct activity *activity, int64_t since_ns, int64_t until_ns)
{
    return lp_activity_within(activity->from_ns, activity->to_ns, activity->count, since_ns,
                              until_ns);
}

static struct chain chain_from(struct lp_task_study *study, uint32_t task)
{
    const uint32_t version = study->set->tasks[task].version;
    struct chain chain = {0};
    /* Tasks that take no time can block each other in a ring. */
    while (task != LP_NO_TASK && study->set->tasks[task].version == version &&
           !(study->marks[task] & LP_MARK_CHAINED)) {
        study->marks[task] |= LP_MARK_CHAINED;
        *LP_APPEND(chain.tasks, chain.count) = task;
        task = study->blocker[task];
    }
    return chain;
}

static int by_longest_wait(const void *left, const void *right)
{
    const struct lp_pool_wait *a = left;
    const struct lp_pool_wait *b = right;
    if (a->wait_s != b->wait_s)
        return a->wait_s > b->wait_s ? -1 : 1;
    return strcmp(a->pool, b->pool);
}

static void list_pool_waits(struct lp_task_study *study, const struct chain *chain,
                            struct lp_task_version *out)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) int64_t *pools = lp_alloc_array(chain->count, sizeof *pools);
    LP_AUTO(lp_freep) uint32_t *tasks = lp_alloc_array(chain->count, sizeof *tasks);
    size_t count = 0;
    for (size_t i = 0; i < chain->count; i++) {
        const struct lp_task *task = &set->tasks[chain->tasks[i]];
        if (!(task->flags & LP_TASK_REPLACED) && lp_study_wait_ns(study, chain->tasks[i]) > 0) {
            pools[count] = task->pool;
            tasks[count++] = chain->tasks[i];
        }
    }
    lp_sort_times(pools, tasks, count);
    int64_t wait_ns = 0;
    for (size_t i = 0; i < count; i++) {
        wait_ns += lp_study_wait_ns(study, tasks[i]);
        if (i + 1 < count && pools[i + 1] == pools[i])
            continue;
        *LP_APPEND(out->pool_waits, out->pool_wait_count) = (struct lp_pool_wait){
            .pool = lp_strdup(lp_task_name_in(&set->pools, (uint32_t)pools[i])),
            .wait_s = lp_task_seconds(wait_ns),
        };
        study->held_up_s[pools[i]] += lp_task_seconds(wait_ns);
        wait_ns = 0;
    }
    if (out->pool_wait_count > 1)
        qsort(out->pool_waits, out->pool_wait_count, sizeof *out->pool_waits, by_longest_wait);
}

static void list_steps(const struct lp_task_study *study, const struct chain *chain,
                       struct lp_task_version *out)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) int64_t *keys = lp_alloc_array(chain->count, sizeof *keys);
    LP_AUTO(lp_freep) uint32_t *places = lp_alloc_array(chain->count, sizeof *places);
    for (uint32_t i = 0; i < chain->count; i++) {
        keys[i] = study->ready_ns[chain->tasks[i]] - set->tasks[chain->tasks[i]].finish_ns;
        places[i] = i;
    }
    lp_sort_times(keys, places, chain->count);
    const size_t count = LP_MIN(chain->count, MAX_STEPS);
    for (size_t i = 0; i < count; i++)
        keys[i] = places[i];
    lp_sort_times(keys, NULL, count);

    out->chain_tasks = chain->count;
    out->chain = lp_alloc_array(count, sizeof *out->chain);
    for (size_t i = count; i-- > 0;) {
        uint32_t index = chain->tasks[keys[i]];
        const struct lp_task *task = &set->tasks[index];
        out->chain[out->chain_count++] = (struct lp_chain_step){
            .id = lp_strdup(lp_interner_text(&set->ids, task->id)),
            .name = lp_strdup(lp_task_set_label(set, task->name)),
            .pool = lp_strdup(lp_task_name_in(&set->pools, task->pool)),
            .attempt = task->attempt,
            .wait_s = task->flags & LP_TASK_UNQUEUED
                          ? NAN
                          : lp_task_seconds(lp_study_wait_ns(study, index)),
            .run_s = lp_task_seconds(task->finish_ns - task->start_ns),
        };
    }
}

void lp_study_divide_turnaround(struct lp_task_study *study, uint32_t version,
                                struct lp_task_version *out)
{
    LP_AUTO(activity_done) struct activity activity = activity_of(study, version);
    const struct chain chain = chain_from(study, activity.last);
    int64_t running_ns = 0;
    int64_t waiting_ns = 0;
    int64_t rerun_ns = 0;
    for (size_t i = 0; i < chain.count; i++) {
        const struct lp_task *task = &study->set->tasks[chain.tasks[i]];
        if (!(task->flags & LP_TASK_REPLACED)) {
            running_ns += task->finish_ns - task->start_ns;
            waiting_ns += lp_study_wait_ns(study, chain.tasks[i]);
            continue;
        }
        /* An attempt that had to be repeated costs all until the next step could begin. */
        int64_t until_ns = i > 0 ? study->ready_ns[chain.tasks[i - 1]] : task->finish_ns;
        rerun_ns += active_ns(&activity, study->ready_ns[chain.tasks[i]], until_ns);
    }
    const int64_t first_ns = activity.from_ns[0];
    const int64_t last_ns = activity.to_ns[activity.count - 1];
    const int64_t turnaround_ns = active_ns(&activity, first_ns, last_ns);
    study->versions[version].first_ns = first_ns;
    out->elapsed_s = lp_task_seconds(last_ns - first_ns);
    out->turnaround_s = lp_task_seconds(turnaround_ns);
    out->running_s = lp_task_seconds(running_ns);
    out->waiting_s = lp_task_seconds(waiting_ns);
    out->rerun_s = lp_task_seconds(rerun_ns);
    out->other_s = lp_task_seconds(turnaround_ns - running_ns - waiting_ns - rerun_ns);
    list_pool_waits(study, &chain, out);
    list_steps(study, &chain, out);
    free(chain.tasks);
}
