#include "tasks/analysis/pools.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "tasks/analysis/waits.h"

/* The waits of a class of tasks, such as a pool or an hour of the day, and which class is worst. */

/* What is gathered of a class in one pass over the tasks. */
struct gathering {
    double *waits_s, *naive_s; /* Its part of the arrays that all classes share. */
    double work_s;
};

static void add_to_class(const struct lp_task_waits *waits, uint32_t index,
                         struct gathering *gathering, struct lp_task_class *out)
{
    const struct lp_task_query *query = waits->query;
    const struct lp_task *task = &waits->set->tasks[index];
    gathering->work_s += lp_task_seconds(task->finish_ns - task->start_ns);
    if (task->flags & LP_TASK_UNQUEUED)
        return;
    const int64_t wait_ns = lp_task_wait_ns(waits, index);
    gathering->naive_s[out->waits] = lp_task_seconds(task->start_ns - task->scheduled_ns);
    gathering->waits_s[out->waits++] = lp_task_seconds(wait_ns);
    for (size_t j = 0; j < query->threshold_count; j++)
        out->over[j].tasks += wait_ns > query->thresholds_ns[j];
}

/* Fills in all but the names. `keys` has a class for each task, or a larger number. The tasks are
 * read in their own order, which costs far less than fetching each class's. */
static void describe_classes(const struct lp_task_waits *waits, const uint32_t *keys,
                             struct lp_task_class *const *classes, size_t count)
{
    const struct lp_task_query *query = waits->query;
    const uint32_t tasks = waits->set->count;
    for (uint32_t i = 0; i < tasks; i++)
        if (keys[i] < count)
            classes[keys[i]]->tasks++;
    LP_AUTO(lp_freep) double *values = lp_resize(NULL, 2 * (size_t)tasks, sizeof *values);
    LP_AUTO(lp_freep) struct gathering *gathered = lp_alloc_array(count, sizeof *gathered);
    for (size_t i = 0, used = 0; i < count; used += classes[i++]->tasks) {
        gathered[i] = (struct gathering){values + used, values + tasks + used, 0};
        classes[i]->over_count = query->threshold_count;
        classes[i]->over = lp_alloc_array(query->threshold_count, sizeof *classes[i]->over);
    }
    for (uint32_t i = 0; i < tasks; i++)
        if (keys[i] < count)
            add_to_class(waits, i, &gathered[keys[i]], classes[keys[i]]);
    for (size_t i = 0; i < count; i++) {
        struct lp_task_class *out = classes[i];
        for (size_t j = 0; j < query->threshold_count; j++) {
            out->over[j].threshold_s = lp_task_seconds(query->thresholds_ns[j]);
            out->over[j].share =
                out->waits > 0 ? (double)out->over[j].tasks / (double)out->waits : NAN;
        }
        out->wait = lp_task_spread_of(gathered[i].waits_s, out->waits);
        out->naive_wait = lp_task_spread_of(gathered[i].naive_s, out->waits);
        out->mean_run_s = gathered[i].work_s / (double)out->tasks;
    }
}

struct class_total {
    uint32_t key, tasks, over;
    double wait_s;
};

static int by_long_waits(const void *left, const void *right)
{
    const struct class_total *a = left;
    const struct class_total *b = right;
    if (a->over != b->over)
        return a->over > b->over ? -1 : 1;
    double difference = b->wait_s / b->tasks - a->wait_s / a->tasks;
    return difference != 0 ? (difference > 0) - (difference < 0) : (a->key > b->key ? 1 : -1);
}

/* The keys that have any tasks, in a new array: those with most waits over the first threshold
 * first, then those with the longest mean wait. */
static uint32_t *rank_classes(const struct lp_task_waits *waits, const uint32_t *keys,
                              uint32_t key_count, size_t *out_count)
{
    LP_AUTO(lp_freep) struct class_total *totals = lp_alloc_array(key_count, sizeof *totals);
    for (uint32_t i = 0; i < waits->set->count; i++) {
        if (keys[i] >= key_count)
            continue;
        struct class_total *total = &totals[keys[i]];
        total->key = keys[i];
        total->tasks++;
        total->over += lp_task_wait_ns(waits, i) > waits->query->thresholds_ns[0];
        total->wait_s += lp_task_seconds(lp_task_wait_ns(waits, i));
    }
    size_t count = 0;
    for (uint32_t key = 0; key < key_count; key++)
        if (totals[key].tasks > 0)
            totals[count++] = totals[key];
    qsort(totals, count, sizeof *totals, by_long_waits);
    uint32_t *ranked = lp_alloc_array(count, sizeof *ranked);
    for (size_t i = 0; i < count; i++)
        ranked[i] = totals[i].key;
    *out_count = count;
    return ranked;
}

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

static void count_in_bins(struct lp_task_pool *pool, size_t bin, size_t naive)
{
    pool->bins[bin].tasks++;
    pool->bins[naive].naive_tasks++;
    pool->bin_count = LP_MAX(pool->bin_count, naive + 1);
}

static void set_bin_edges(struct lp_task_pool *pool)
{
    for (size_t i = 0; i < pool->bin_count; i++) {
        pool->bins[i].from_s = (double)bin_edges_s[i];
        pool->bins[i].to_s =
            i + 1 < LP_COUNT(bin_edges_s) ? (double)bin_edges_s[i + 1] : pool->all.naive_wait.max;
    }
}

static void count_never_started(const struct lp_task *task, struct lp_task_pool *pool)
{
    pool->never_started++;
    pool->never_started_max_s =
        fmax(pool->never_started_max_s, lp_task_seconds(task->finish_ns - task->scheduled_ns));
}

static void add_never_started(const struct lp_task_set *set,
                              const struct lp_task_selection *selection, const uint32_t *ranks,
                              struct lp_tasks *out)
{
    for (const struct lp_task *task = set->tasks; task < set->tasks + set->count; task++) {
        if (!(task->flags & LP_TASK_ABANDONED) || lp_task_selection_refusal(selection, task))
            continue;
        count_never_started(task, &out->overall);
        if (ranks[task->pool] < LP_MAX_POOLS)
            count_never_started(task, &out->pools[ranks[task->pool]]);
    }
}

static struct lp_task_pool blank_pool(const char *name)
{
    return (struct lp_task_pool){
        .all.name = lp_strdup(name),
        .bins = lp_alloc_array(LP_COUNT(bin_edges_s), sizeof(struct lp_wait_bin)),
        .never_started_max_s = NAN,
        .interval_s = NAN,
        .peak_running = NAN,
    };
}

uint32_t *lp_tasks_rank_pools(const struct lp_task_waits *waits, struct lp_tasks *out)
{
    const struct lp_task_set *set = waits->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = waits->selected[i] ? set->tasks[i].pool : LP_NO_NAME;
    size_t count = 0;
    LP_AUTO(lp_freep)
    uint32_t *ranked = rank_classes(waits, keys, set->pools.count, &count);
    uint32_t *ranks = lp_alloc_array(set->pools.count, sizeof *ranks);
    memset(ranks, 0xff, set->pools.count * sizeof *ranks);
    for (uint32_t i = 0; i < count; i++)
        ranks[ranked[i]] = LP_MIN(i, LP_MAX_POOLS);
    out->pool_total = count;
    out->pool_count = LP_MIN(count, LP_MAX_POOLS);
    out->pools = lp_alloc_array(out->pool_count, sizeof *out->pools);
    for (size_t i = 0; i < out->pool_count; i++)
        out->pools[i] = blank_pool(lp_task_name_in(&set->pools, ranked[i]));
    out->overall = blank_pool("all");
    return ranks;
}

struct lp_buckets lp_tasks_by_pool_rank(const struct lp_task_waits *waits, const uint32_t *ranks)
{
    const struct lp_task_set *set = waits->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = ranks[set->tasks[i].pool];
    return lp_buckets_of(keys, set->count, LP_MAX_POOLS + 1);
}

static void add_waits(const struct lp_task_waits *waits, const uint32_t *ranks,
                      struct lp_tasks *out)
{
    const struct lp_task_set *set = waits->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++) {
        const struct lp_task *task = &set->tasks[i];
        keys[i] = waits->selected[i] ? ranks[task->pool] : LP_NO_NAME;
        if (!lp_task_has_wait(waits, i))
            continue;
        const size_t bin = bin_of(lp_task_wait_ns(waits, i));
        const size_t naive = bin_of(task->start_ns - task->scheduled_ns);
        count_in_bins(&out->overall, bin, naive);
        if (keys[i] < out->pool_count)
            count_in_bins(&out->pools[keys[i]], bin, naive);
    }
    struct lp_task_class *classes[LP_MAX_POOLS];
    for (size_t rank = 0; rank < out->pool_count; rank++)
        classes[rank] = &out->pools[rank].all;
    describe_classes(waits, keys, classes, out->pool_count);
    for (size_t rank = 0; rank < out->pool_count; rank++)
        set_bin_edges(&out->pools[rank]);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = !waits->selected[i];
    classes[0] = &out->overall.all;
    describe_classes(waits, keys, classes, 1);
    set_bin_edges(&out->overall);
}

void lp_tasks_add_pool_waits(const struct lp_task_waits *waits,
                             const struct lp_task_selection *selection, const uint32_t *ranks,
                             struct lp_tasks *out)
{
    add_waits(waits, ranks, out);
    add_never_started(waits->set, selection, ranks, out);
}

void lp_tasks_add_held_up(const struct lp_task_waits *waits, const double *held_up_s,
                          const uint32_t *ranks, struct lp_tasks *out)
{
    for (uint32_t key = 0; key < waits->set->pools.count; key++) {
        if (ranks[key] != LP_NO_NAME)
            out->overall.held_up_s += held_up_s[key];
        if (ranks[key] < LP_MAX_POOLS)
            out->pools[ranks[key]].held_up_s = held_up_s[key];
    }
}

#define MAX_CLASSES 200
#define HOUR_NS (60 * LP_MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
#define NO_VALUE INT64_MAX

enum aspect {
    BY_POOL,
    BY_VERSION,
    BY_HOST,
    BY_GROUP,
    BY_NAME,
    BY_STATUS,
    BY_COLUMN,
    /* These are listed in their own order, not the worst first. */
    BY_HOUR,
    BY_DAY,
    BY_PRIORITY,
    BY_ATTEMPT,
    BY_KIND,
    BY_GROUPED,
};

static const struct way {
    const char *name;
    enum aspect aspect;
    bool usual;
} ways[] = {
    {"grouped", BY_GROUPED, true},   {"kind", BY_KIND, true},
    {"priority", BY_PRIORITY, true}, {"hour", BY_HOUR, true},
    {"day", BY_DAY, false},          {"pool", BY_POOL, false},
    {"distro", BY_POOL, false},      {"version", BY_VERSION, false},
    {"group", BY_GROUP, false},      {"task_group", BY_GROUP, false},
    {"name", BY_NAME, false},        {"status", BY_STATUS, false},
    {"host", BY_HOST, false},        {"attempt", BY_ATTEMPT, false},
    {"patch", BY_KIND, false},       {"requester", BY_KIND, false},
};

static const struct way *way_called(const char *name)
{
    for (size_t i = 0; i < LP_COUNT(ways); i++)
        if (strcmp(ways[i].name, name) == 0)
            return &ways[i];
    return NULL;
}

bool lp_task_breakdown_is_built_in(const char *by)
{
    return way_called(by) != NULL;
}

static int64_t label_value(uint32_t label)
{
    return label == LP_NO_NAME ? NO_VALUE : label;
}

static int64_t value_of(const struct lp_task_set *set, uint32_t index, enum aspect aspect,
                        size_t column)
{
    const struct lp_task *task = &set->tasks[index];
    bool dated = lp_task_is_timed(task) && task->scheduled_ns >= 0;
    switch (aspect) {
    case BY_POOL:
        return task->pool;
    case BY_VERSION:
        return task->version;
    case BY_HOST:
        return label_value(task->host);
    case BY_GROUP:
        return label_value(task->group);
    case BY_NAME:
        return label_value(task->name);
    case BY_STATUS:
        return label_value(task->status);
    case BY_COLUMN:
        return label_value(set->cells[index * set->column_count + column]);
    case BY_HOUR:
        return dated ? task->scheduled_ns % DAY_NS / HOUR_NS : NO_VALUE;
    case BY_DAY:
        return dated ? task->scheduled_ns / DAY_NS : NO_VALUE;
    case BY_PRIORITY:
        return task->flags & LP_TASK_PRIORITY ? task->priority : NO_VALUE;
    case BY_ATTEMPT:
        return task->attempt;
    case BY_KIND:
        return task->flags & (LP_TASK_PATCH | LP_TASK_MAINLINE) ? !(task->flags & LP_TASK_PATCH)
                                                                : NO_VALUE;
    case BY_GROUPED:
        break;
    }
    return task->group == LP_NO_NAME;
}

static char *day_name(const struct lp_task_set *set, int64_t day)
{
    const time_t at_s = day * (DAY_NS / LP_SECOND_NS);
    struct tm parts;
    if (!set->calendar || !gmtime_r(&at_s, &parts))
        return lp_format("day %" PRId64, day);
    return lp_format("%04d-%02d-%02d", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
}

static char *name_of(const struct lp_task_set *set, enum aspect aspect, int64_t value)
{
    if (value == NO_VALUE)
        return lp_strdup("(none)");
    switch (aspect) {
    case BY_POOL:
        return lp_strdup(lp_task_name_in(&set->pools, (uint32_t)value));
    case BY_VERSION:
        return lp_strdup(lp_task_name_in(&set->versions, (uint32_t)value));
    case BY_HOST:
        return lp_strdup(lp_task_name_in(&set->hosts, (uint32_t)value));
    case BY_HOUR:
        return lp_format("%02" PRId64 ":00", value);
    case BY_DAY:
        return day_name(set, value);
    case BY_PRIORITY:
    case BY_ATTEMPT:
        return lp_format("%" PRId64, value);
    case BY_KIND:
        return lp_strdup(value ? "mainline" : "patch");
    case BY_GROUPED:
        return lp_strdup(value ? "no task group" : "in a task group");
    default:
        return lp_strdup(lp_task_name_in(&set->labels, (uint32_t)value));
    }
}

/* Numbers the distinct values among selected tasks; `values` then holds their bytes. */
static uint32_t *keys_of(const struct lp_task_waits *waits, enum aspect aspect, size_t column,
                         struct lp_interner *values)
{
    uint32_t *keys = lp_alloc_array(waits->set->count, sizeof *keys);
    /* Most aspects have a few small values, for which this saves the look-up. */
    struct {
        int64_t value;
        uint32_t key_plus_one;
    } recent[64] = {0};
    for (uint32_t i = 0; i < waits->set->count; i++) {
        keys[i] = LP_NO_NAME;
        if (!waits->selected[i])
            continue;
        const int64_t value = value_of(waits->set, i, aspect, column);
        const size_t at = (uint64_t)value % LP_COUNT(recent);
        if (recent[at].key_plus_one == 0 || recent[at].value != value) {
            recent[at].value = value;
            recent[at].key_plus_one =
                1 + lp_interner_add(values, (struct lp_slice){(const char *)&value, sizeof value});
        }
        keys[i] = recent[at].key_plus_one - 1;
    }
    return keys;
}

static int64_t value_at(const struct lp_interner *values, uint32_t key)
{
    int64_t value = 0;
    memcpy(&value, lp_interner_text(values, key), sizeof value);
    return value;
}

static uint32_t *all_keys(uint32_t count)
{
    uint32_t *keys = lp_alloc_array(count, sizeof *keys);
    for (uint32_t key = 0; key < count; key++)
        keys[key] = key;
    return keys;
}

/* Adds nothing if there are fewer classes than `least`, or no task has a value. */
static bool add_breakdown(const struct lp_task_waits *waits, struct way way, size_t column,
                          uint32_t least, struct lp_tasks *out)
{
    LP_AUTO(lp_interner_done) struct lp_interner values = {0};
    LP_AUTO(lp_freep) uint32_t *keys = keys_of(waits, way.aspect, column, &values);
    if (values.count < least ||
        (way.aspect == BY_COLUMN && values.count == 1 && value_at(&values, 0) == NO_VALUE))
        return false;
    size_t count = values.count;
    LP_AUTO(lp_freep)
    uint32_t *ranked = way.aspect > BY_COLUMN && count <= MAX_CLASSES
                           ? all_keys(values.count)
                           : rank_classes(waits, keys, values.count, &count);
    count = LP_MIN(count, MAX_CLASSES);
    if (way.aspect > BY_COLUMN) {
        int64_t order[MAX_CLASSES];
        for (size_t i = 0; i < count; i++)
            order[i] = value_at(&values, ranked[i]);
        lp_sort_times(order, ranked, count);
    }
    struct lp_task_breakdown *breakdown = LP_APPEND(out->breakdowns, out->breakdown_count);
    breakdown->by = lp_strdup(way.name);
    breakdown->asked = waits->query->by.count > 0;
    breakdown->class_total = values.count;
    breakdown->classes = lp_alloc_array(count, sizeof *breakdown->classes);
    breakdown->class_count = count;
    struct lp_task_class *classes[MAX_CLASSES];
    LP_AUTO(lp_freep) uint32_t *places = lp_alloc_array(values.count, sizeof *places);
    for (uint32_t i = 0; i < count; i++) {
        classes[i] = &breakdown->classes[i];
        classes[i]->name = name_of(waits->set, way.aspect, value_at(&values, ranked[i]));
        places[ranked[i]] = i + 1;
    }
    for (uint32_t i = 0; i < waits->set->count; i++)
        keys[i] = keys[i] == LP_NO_NAME ? LP_NO_NAME : places[keys[i]] - 1;
    describe_classes(waits, keys, classes, count);
    return true;
}

static bool add_named(const struct lp_task_waits *waits, const char *name, struct lp_tasks *out)
{
    const struct way *way = way_called(name);
    if (way)
        return add_breakdown(waits, *way, 0, 0, out);
    for (size_t i = 0; i < waits->set->column_count; i++)
        if (strcmp(waits->set->column_names[i], name) == 0)
            return add_breakdown(waits, (struct way){name, BY_COLUMN, false}, i, 0, out);
    return false;
}

int lp_tasks_add_breakdowns(const struct lp_task_waits *waits, struct lp_tasks *out,
                            struct lp_error *err)
{
    const struct lp_task_patterns *by = &waits->query->by;
    for (size_t i = 0; by->count == 0 && i < LP_COUNT(ways); i++)
        if (ways[i].usual && (ways[i].aspect != BY_HOUR || waits->set->calendar))
            add_breakdown(waits, ways[i], 0, 2, out);
    for (size_t i = 0; i < by->count; i++)
        if (!add_named(waits, by->items[i], out))
            return lp_error_invalid(err,
                                    "--by: no task has a value for \"%s\"; give a column of the "
                                    "input, or pool, hour, day, priority, group, grouped, version, "
                                    "kind, name, status, host or attempt%s",
                                    by->items[i],
                                    strchr(by->items[i], ',') ? ". For several, repeat --by" : "");
    return 0;
}
