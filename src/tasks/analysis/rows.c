#include "tasks/analysis/rows.h"

#include <math.h>
#include <stdlib.h>

#include "stats/median.h"
#include "tasks/analysis/pools.h"

#define MAX_BARS 150000
#define MS_NS 1000000

static struct lp_task_row borrow_row(const struct lp_task_waits *waits,
                                     const struct lp_task_chains *chains, uint32_t index,
                                     struct lp_buffer *id)
{
    const struct lp_task_set *set = waits->set;
    const struct lp_task *task = &set->tasks[index];
    const bool timed = lp_task_is_timed(task);
    const bool queued = !(task->flags & LP_TASK_UNQUEUED);
    const int64_t slack_ns = chains->slack_ns[index];
    return (struct lp_task_row){
        .id = (char *)lp_task_ids_text(&set->ids, task->id, id).data,
        .name = (char *)lp_task_set_label(set, task->name),
        .version = (char *)lp_task_name_in(&set->versions, task->version),
        .pool = (char *)lp_task_name_in(&set->pools, task->pool),
        .attempt = task->attempt,
        .scheduled_s = queued ? lp_task_seconds(task->scheduled_ns) : NAN,
        .ready_s = queued ? lp_task_seconds(waits->ready_ns[index]) : NAN,
        .start_s = timed ? lp_task_seconds(task->start_ns) : NAN,
        .finish_s = timed ? lp_task_seconds(task->finish_ns) : NAN,
        .wait_s = queued ? lp_task_seconds(lp_task_wait_ns(waits, index)) : NAN,
        .naive_wait_s = queued ? lp_task_seconds(task->start_ns - task->scheduled_ns) : NAN,
        .run_s = lp_task_seconds(task->finish_ns - task->start_ns),
        .slack_s = slack_ns == LP_TASK_NO_TIME ? NAN : lp_task_seconds(slack_ns),
        .critical = chains->marks[index] & LP_MARK_CRITICAL,
    };
}

static void add_row(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                    uint32_t index, struct lp_tasks *out)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer id = {0};
    struct lp_task_row row = borrow_row(waits, chains, index, &id);
    row.id = lp_strdup(row.id);
    row.name = lp_strdup(row.name);
    row.version = lp_strdup(row.version);
    row.pool = lp_strdup(row.pool);
    *LP_APPEND(out->rows, out->row_count) = row;
}

/* The tasks that get a row. */
struct listing {
    const struct lp_task_waits *waits;
    const uint8_t *marks;
    bool *listed; /* For each node. */
    size_t room;
};

static bool can_list(const struct listing *listing, uint32_t node)
{
    return listing->waits->selected[node] && !listing->listed[node];
}

static void list_task(struct listing *listing, uint32_t node)
{
    if (listing->room > 0 && can_list(listing, node)) {
        listing->listed[node] = true;
        listing->room--;
    }
}

/* Its two chains first, in case the rest does not fit. */
static void list_version(struct listing *listing, const char *id)
{
    const struct lp_task_waits *waits = listing->waits;
    uint32_t version = lp_interner_find(&waits->set->versions, lp_slice_of(id));
    if (version == LP_NO_NAME)
        version = lp_interner_find(&waits->set->versions, lp_slice_of(""));
    const uint32_t *nodes = lp_buckets_items(&waits->graph.nodes, version);
    for (uint32_t i = 0; i < lp_buckets_size(&waits->graph.nodes, version); i++)
        if (listing->marks[nodes[i]] & (LP_MARK_CRITICAL | LP_MARK_CHAINED))
            list_task(listing, nodes[i]);
    for (uint32_t i = 0; i < lp_buckets_size(&waits->graph.nodes, version); i++)
        list_task(listing, nodes[i]);
}

static void list_longest_waits(struct listing *listing)
{
    const struct lp_task_waits *waits = listing->waits;
    LP_AUTO(lp_freep) double *waits_ns = lp_alloc_array(waits->set->count, sizeof *waits_ns);
    size_t count = 0;
    for (uint32_t i = 0; i < waits->set->count; i++)
        if (can_list(listing, i))
            waits_ns[count++] = (double)lp_task_wait_ns(waits, i);
    if (listing->room == 0 || count == 0)
        return;
    const double least_ns = lp_select_rank(waits_ns, count, count - LP_MIN(count, listing->room));
    for (uint32_t i = 0; i < waits->set->count; i++)
        if (can_list(listing, i) && (double)lp_task_wait_ns(waits, i) > least_ns)
            list_task(listing, i);
    for (uint32_t i = 0; listing->room > 0 && i < waits->set->count; i++)
        if (can_list(listing, i) && (double)lp_task_wait_ns(waits, i) == least_ns)
            list_task(listing, i);
}

/* Half from the worst versions, and the rest by longest wait. */
static bool *choose_rows(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                         const struct lp_tasks *out)
{
    const size_t limit = LP_MIN(waits->query->max_rows, out->used);
    struct listing listing = {waits, chains->marks, lp_alloc(waits->graph.node_count), limit / 2};
    for (size_t i = 0; listing.room > 0 && i < out->version_count; i++)
        list_version(&listing, out->versions[i].id);
    listing.room += limit - limit / 2;
    list_longest_waits(&listing);
    return listing.listed;
}

static uint32_t *by_scheduled_time(const struct lp_task_waits *waits, size_t count)
{
    LP_AUTO(lp_freep) int64_t *times_ns = lp_alloc_array(count, sizeof *times_ns);
    uint32_t *tasks = lp_alloc_array(count, sizeof *tasks);
    size_t filled = 0;
    for (uint32_t i = 0; i < waits->set->count; i++) {
        if (waits->selected[i]) {
            times_ns[filled] = waits->set->tasks[i].scheduled_ns;
            tasks[filled++] = i;
        }
    }
    lp_sort_times(times_ns, tasks, count);
    return tasks;
}

static uint32_t longest_waiter(const struct lp_task_waits *waits, const uint32_t *tasks,
                               size_t count)
{
    uint32_t longest = tasks[0];
    for (size_t i = 1; i < count; i++)
        if (lp_task_wait_ns(waits, tasks[i]) > lp_task_wait_ns(waits, longest))
            longest = tasks[i];
    return longest;
}

static void add_bar(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                    uint32_t index, bool listed, const uint32_t *pool_ranks, struct lp_tasks *out)
{
    const struct lp_task *task = &waits->set->tasks[index];
    *LP_APPEND(out->gantt.bars, out->gantt.bar_count) = (struct lp_gantt_bar){
        .ready_ms = waits->ready_ns[index] / MS_NS,
        .start_ms = task->start_ns / MS_NS,
        .finish_ms = task->finish_ns / MS_NS,
        .pool = pool_ranks[task->pool] < LP_MAX_POOLS ? (int32_t)pool_ranks[task->pool] : -1,
        .row = listed ? (int32_t)out->row_count - 1 : -1,
        .critical = chains->marks[index] & LP_MARK_CRITICAL,
    };
}

void lp_tasks_add_rows(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                       const uint32_t *pool_ranks, struct lp_tasks *out)
{
    const size_t count = out->used;
    LP_AUTO(lp_freep) uint32_t *tasks = by_scheduled_time(waits, count);
    LP_AUTO(lp_freep) bool *listed = choose_rows(waits, chains, out);

    /* Where there are too many bars, the longest wait stands for each run of neighbours. */
    const size_t stride = (count + MAX_BARS - 1) / MAX_BARS;
    uint32_t longest = LP_NO_TASK;
    LP_AUTO(lp_buffer_done) struct lp_buffer id = {0};
    for (size_t i = 0; i < count; i++) {
        lp_task_prefetch(waits, tasks, i, count);
        if (i % stride == 0)
            longest = longest_waiter(waits, tasks + i, LP_MIN(stride, count - i));
        if (waits->query->each_row) {
            const struct lp_task_row row = borrow_row(waits, chains, tasks[i], &id);
            waits->query->each_row(&row, waits->query->context);
        }
        if (listed[tasks[i]])
            add_row(waits, chains, tasks[i], out);
        if (!lp_task_is_timed(&waits->set->tasks[tasks[i]]))
            continue;
        out->gantt.tasks++;
        if (listed[tasks[i]] || tasks[i] == longest)
            add_bar(waits, chains, tasks[i], listed[tasks[i]], pool_ranks, out);
    }
}
