#include "tasks/query.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define MINUTE_NS INT64_C(60000000000)

struct lp_task_filter lp_task_filter_all(void)
{
    return (struct lp_task_filter){.from_ns = INT64_MIN, .to_ns = INT64_MAX};
}

struct lp_task_query lp_task_query_default(void)
{
    return (struct lp_task_query){
        .thresholds_ns = {10 * MINUTE_NS, 60 * MINUTE_NS, 480 * MINUTE_NS},
        .threshold_count = 3,
        .filter = lp_task_filter_all(),
        .interval_ns = 5 * MINUTE_NS,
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
