#include "tasks/query.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"

struct lp_task_filter lp_task_filter_all(void)
{
    return (struct lp_task_filter){.from_ns = INT64_MIN, .to_ns = INT64_MAX};
}

struct lp_task_query lp_task_query_default(void)
{
    return (struct lp_task_query){
        .thresholds_ns = {10 * LP_MINUTE_NS, 60 * LP_MINUTE_NS, 480 * LP_MINUTE_NS},
        .threshold_count = 3,
        .filter = lp_task_filter_all(),
        .interval_ns = 5 * LP_MINUTE_NS,
        .max_versions = 10000,
        .max_rows = 5000,
    };
}

static void filter_done(struct lp_task_filter *filter)
{
    free(filter->pools.items);
    free(filter->versions.items);
    free(filter->excluded_groups.items);
}

void lp_task_query_done(struct lp_task_query *query)
{
    for (size_t i = 0; i < query->comparison_count; i++) {
        filter_done(&query->comparisons[i].first);
        filter_done(&query->comparisons[i].second);
    }
    for (size_t i = 0; i < query->scenario_count; i++) {
        for (size_t j = 0; j < query->scenarios[i].change_count; j++)
            free(query->scenarios[i].changes[j].pattern);
        free(query->scenarios[i].changes);
    }
    filter_done(&query->filter);
    free(query->by.items);
    free(query->comparisons);
    free(query->scenarios);
    *query = (struct lp_task_query){0};
}

bool lp_task_pattern_matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || (strpbrk(pattern, "*?") && fnmatch(pattern, name, 0) == 0);
}

#define MAX_SUGGESTED 2000

int lp_task_match_names(const struct lp_interner *names, const char *pattern, const char *what,
                        bool *matches, struct lp_error *err)
{
    bool any = false;
    for (uint32_t i = 0; i < names->count; i++)
        if (lp_task_pattern_matches(pattern, lp_task_name_in(names, i)))
            any = matches[i] = true;
    if (any)
        return 0;
    struct lp_suggestion suggestion = {.typed = pattern};
    for (uint32_t i = 0; i < LP_MIN(names->count, MAX_SUGGESTED); i++)
        lp_suggest_offer(&suggestion, lp_task_name_in(names, i));
    if (!suggestion.nearest)
        return lp_error_invalid(err, "no %s is called \"%s\"", what, pattern);
    return lp_error_invalid(err, "no %s is called \"%s\"; the nearest is \"%s\"", what, pattern,
                            suggestion.nearest);
}

static int match_all(const struct lp_interner *names, const struct lp_task_patterns *patterns,
                     const char *what, bool **out, struct lp_error *err)
{
    int rc = 0;
    if (patterns->count > 0)
        *out = lp_alloc_array(names->count, sizeof **out);
    for (size_t i = 0; rc == 0 && i < patterns->count; i++)
        rc = lp_task_match_names(names, patterns->items[i], what, *out, err);
    return rc;
}

int lp_task_selection_init(struct lp_task_selection *selection, const struct lp_task_set *set,
                           const struct lp_task_filter *filter, struct lp_error *err)
{
    *selection = (struct lp_task_selection){.filter = filter};
    const struct lp_task_patterns *groups = &filter->excluded_groups;
    if (groups->count > 0)
        selection->excluded_groups = lp_alloc_array(set->labels.count, sizeof(bool));
    for (size_t i = 0; i < groups->count; i++)
        for (uint32_t j = 0; j < set->labels.count; j++)
            selection->excluded_groups[j] |=
                lp_task_pattern_matches(groups->items[i], lp_interner_text(&set->labels, j));
    int rc = match_all(&set->pools, &filter->pools, "pool", &selection->pools, err);
    if (rc < 0)
        return rc;
    return match_all(&set->versions, &filter->versions, "version", &selection->versions, err);
}

void lp_task_selection_done(struct lp_task_selection *selection)
{
    free(selection->pools);
    free(selection->versions);
    free(selection->excluded_groups);
    *selection = (struct lp_task_selection){0};
}

const char *lp_task_selection_refusal(const struct lp_task_selection *selection,
                                      const struct lp_task *task)
{
    const struct lp_task_filter *filter = selection->filter;
    if (task->scheduled_ns < filter->from_ns || task->scheduled_ns >= filter->to_ns)
        return "outside_window";
    if (selection->pools && !selection->pools[task->pool])
        return "other_pool";
    if (selection->versions && !selection->versions[task->version])
        return "other_version";
    if (selection->excluded_groups && task->group != LP_NO_NAME &&
        selection->excluded_groups[task->group])
        return "task_group";
    return NULL;
}
