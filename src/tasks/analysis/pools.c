#include "tasks/analysis/pools.h"

#include <math.h>
#include <stdlib.h>

#include "tasks/analysis/classes.h"

/* A bin holds the waits above its lower edge and up to the next, as thresholds do. */
static const int64_t bin_edges_s[] = {0,    1,     2,     5,     10,    20,    30,
                                      60,   120,   300,   600,   1200,  1800,  3600,
                                      7200, 14400, 28800, 57600, 86400, 172800};

static size_t bin_of(int64_t wait_ns)
{
    size_t bin = 0;
    for (size_t step = 16; step > 0; step /= 2)
        if (bin + step < LP_COUNT(bin_edges_s))
            bin += step * (wait_ns > bin_edges_s[bin + step] * LP_SECOND_NS);
    return bin;
}

static void count_bins(const struct lp_task_study *study, const uint32_t *tasks, size_t count,
                       struct lp_task_pool *pool)
{
    for (size_t i = 0; i < count; i++) {
        const struct lp_task *task = &study->set->tasks[tasks[i]];
        lp_study_look_ahead(study, tasks, i, count);
        if (task->flags & LP_TASK_UNQUEUED)
            continue;
        size_t naive = bin_of(task->start_ns - task->scheduled_ns);
        pool->bins[bin_of(lp_study_wait_ns(study, tasks[i]))].tasks++;
        pool->bins[naive].naive_tasks++;
        pool->bin_count = LP_MAX(pool->bin_count, naive + 1);
    }
}

static void describe(const struct lp_task_study *study, const uint32_t *tasks, size_t count,
                     struct lp_task_pool *pool)
{
    lp_study_describe_class(study, tasks, count, &pool->all);
    pool->bins = lp_alloc_array(LP_COUNT(bin_edges_s), sizeof *pool->bins);
}

static void add_bins(struct lp_task_pool *sum, const struct lp_task_pool *part)
{
    sum->bin_count = LP_MAX(sum->bin_count, part->bin_count);
    for (size_t i = 0; i < part->bin_count; i++) {
        sum->bins[i].tasks += part->bins[i].tasks;
        sum->bins[i].naive_tasks += part->bins[i].naive_tasks;
    }
}

static void set_bin_edges(struct lp_task_pool *pool)
{
    for (size_t i = 0; i < pool->bin_count; i++) {
        pool->bins[i].from_s = (double)bin_edges_s[i];
        pool->bins[i].to_s =
            i + 1 < LP_COUNT(bin_edges_s) ? (double)bin_edges_s[i + 1] : pool->all.naive_wait.max;
    }
}

struct lp_buckets lp_study_pool_tasks(const struct lp_task_study *study)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = lp_task_is_timed(&set->tasks[i]) ? set->tasks[i].pool : LP_NO_NAME;
    return lp_buckets_of(keys, set->count, set->pools.count);
}

static void count_never_started(const struct lp_task *task, struct lp_task_pool *pool)
{
    pool->never_started++;
    pool->never_started_max_s =
        fmax(pool->never_started_max_s, lp_task_seconds(task->finish_ns - task->scheduled_ns));
}

static void add_never_started(const struct lp_task_set *set,
                              const struct lp_task_selection *selection, const uint32_t *places,
                              struct lp_tasks *out)
{
    for (const struct lp_task *task = set->tasks; task < set->tasks + set->count; task++) {
        if (!(task->flags & LP_TASK_ABANDONED) || lp_task_selection_refusal(selection, task))
            continue;
        count_never_started(task, &out->overall);
        if (places[task->pool] < LP_MAX_POOLS)
            count_never_started(task, &out->pools[places[task->pool]]);
    }
}

static struct lp_task_pool blank_pool(const char *name)
{
    return (struct lp_task_pool){
        .all.name = lp_strdup(name),
        .never_started_max_s = NAN,
        .interval_s = NAN,
        .peak_running = NAN,
    };
}

uint32_t *lp_study_rank_pools(const struct lp_task_study *study, struct lp_tasks *out)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = study->selected[i] ? set->tasks[i].pool : LP_NO_NAME;
    size_t count = 0;
    LP_AUTO(lp_freep)
    uint32_t *ranked = lp_study_rank_classes(study, keys, set->pools.count, &count);
    uint32_t *places = lp_alloc_array(set->pools.count, sizeof *places);
    memset(places, 0xff, set->pools.count * sizeof *places);
    for (uint32_t i = 0; i < count; i++)
        places[ranked[i]] = LP_MIN(i, LP_MAX_POOLS);
    out->pool_total = count;
    out->pool_count = LP_MIN(count, LP_MAX_POOLS);
    out->pools = lp_alloc_array(out->pool_count, sizeof *out->pools);
    for (size_t i = 0; i < out->pool_count; i++)
        out->pools[i] = blank_pool(lp_task_name_in(&set->pools, ranked[i]));
    out->overall = blank_pool("all");
    return places;
}

struct lp_buckets lp_study_tasks_by_place(const struct lp_task_study *study, const uint32_t *places,
                                          bool only_selected)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = study->selected[i] || !only_selected ? places[set->tasks[i].pool] : LP_NO_NAME;
    return lp_buckets_of(keys, set->count, LP_MAX_POOLS + 1);
}

static void add_waits(const struct lp_task_study *study, const uint32_t *places,
                      struct lp_tasks *out)
{
    LP_AUTO(lp_buckets_done)
    struct lp_buckets tasks = lp_study_tasks_by_place(study, places, true);
    describe(study, tasks.items, out->used, &out->overall);
    for (uint32_t place = 0; place < out->pool_count; place++) {
        struct lp_task_pool *pool = &out->pools[place];
        const uint32_t *own = lp_buckets_items(&tasks, place);
        const size_t count = lp_buckets_size(&tasks, place);
        describe(study, own, count, pool);
        count_bins(study, own, count, pool);
        set_bin_edges(pool);
        add_bins(&out->overall, pool);
    }
    count_bins(study, lp_buckets_items(&tasks, LP_MAX_POOLS), lp_buckets_size(&tasks, LP_MAX_POOLS),
               &out->overall);
    set_bin_edges(&out->overall);
}

void lp_study_pools(const struct lp_task_study *study, const struct lp_task_selection *selection,
                    const uint32_t *places, struct lp_tasks *out)
{
    add_waits(study, places, out);
    add_never_started(study->set, selection, places, out);
}

void lp_study_add_held_up(const struct lp_task_study *study, const uint32_t *places,
                          struct lp_tasks *out)
{
    for (uint32_t key = 0; key < study->set->pools.count; key++) {
        if (places[key] != LP_NO_NAME)
            out->overall.held_up_s += study->held_up_s[key];
        if (places[key] < LP_MAX_POOLS)
            out->pools[places[key]].held_up_s = study->held_up_s[key];
    }
}
