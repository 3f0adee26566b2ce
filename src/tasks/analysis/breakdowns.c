#include "tasks/analysis/breakdowns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "tasks/analysis/classes.h"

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
static uint32_t *keys_of(const struct lp_task_study *study, enum aspect aspect, size_t column,
                         struct lp_interner *values)
{
    uint32_t *keys = lp_alloc_array(study->set->count, sizeof *keys);
    int64_t last = 0;
    uint32_t key = LP_NO_NAME;
    for (uint32_t i = 0; i < study->set->count; i++) {
        keys[i] = LP_NO_NAME;
        if (!study->selected[i])
            continue;
        int64_t value = value_of(study->set, i, aspect, column);
        if (key == LP_NO_NAME || value != last)
            key = lp_interner_add(values, (struct lp_slice){(const char *)&value, sizeof value});
        last = value;
        keys[i] = key;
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
static bool add_breakdown(const struct lp_task_study *study, struct way way, size_t column,
                          uint32_t least, struct lp_tasks *out)
{
    LP_AUTO(lp_interner_done) struct lp_interner values = {0};
    LP_AUTO(lp_freep) uint32_t *keys = keys_of(study, way.aspect, column, &values);
    if (values.count < least ||
        (way.aspect == BY_COLUMN && values.count == 1 && value_at(&values, 0) == NO_VALUE))
        return false;
    size_t count = values.count;
    LP_AUTO(lp_freep)
    uint32_t *ranked = way.aspect > BY_COLUMN && count <= MAX_CLASSES
                           ? all_keys(values.count)
                           : lp_study_rank_classes(study, keys, values.count, &count);
    count = LP_MIN(count, MAX_CLASSES);
    if (way.aspect > BY_COLUMN) {
        int64_t order[MAX_CLASSES];
        for (size_t i = 0; i < count; i++)
            order[i] = value_at(&values, ranked[i]);
        lp_sort_times(order, ranked, count);
    }
    LP_AUTO(lp_buckets_done)
    struct lp_buckets members = lp_buckets_of(keys, study->set->count, values.count);
    struct lp_task_breakdown *breakdown = LP_APPEND(out->breakdowns, out->breakdown_count);
    breakdown->by = lp_strdup(way.name);
    breakdown->asked = study->query->by.count > 0;
    breakdown->class_total = values.count;
    for (size_t i = 0; i < count; i++) {
        struct lp_task_class *class = LP_APPEND(breakdown->classes, breakdown->class_count);
        class->name = name_of(study->set, way.aspect, value_at(&values, ranked[i]));
        lp_study_describe_class(study, lp_buckets_items(&members, ranked[i]),
                                lp_buckets_size(&members, ranked[i]), class);
    }
    return true;
}

static bool add_named(const struct lp_task_study *study, const char *name, struct lp_tasks *out)
{
    const struct way *way = way_called(name);
    if (way)
        return add_breakdown(study, *way, 0, 0, out);
    for (size_t i = 0; i < study->set->column_count; i++)
        if (strcmp(study->set->column_names[i], name) == 0)
            return add_breakdown(study, (struct way){name, BY_COLUMN, false}, i, 0, out);
    return false;
}

int lp_study_breakdowns(const struct lp_task_study *study, struct lp_tasks *out,
                        struct lp_error *err)
{
    const struct lp_task_patterns *by = &study->query->by;
    for (size_t i = 0; by->count == 0 && i < LP_COUNT(ways); i++)
        if (ways[i].usual && (ways[i].aspect != BY_HOUR || study->set->calendar))
            add_breakdown(study, ways[i], 0, 2, out);
    for (size_t i = 0; i < by->count; i++)
        if (!add_named(study, by->items[i], out))
            return lp_error_invalid(err,
                                    "--by: no task has a value for \"%s\"; give a column of the "
                                    "input, or pool, hour, day, priority, group, grouped, version, "
                                    "kind, name, status, host or attempt%s",
                                    by->items[i],
                                    strchr(by->items[i], ',') ? ". For several, repeat --by" : "");
    return 0;
}
