/* What is asked of a set of tasks. It borrows its text and owns its arrays. Names may be shell
 * patterns. Begin with lp_task_query_default(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "tasks/set.h"
#include "tasks/tasks.h"

#define LP_TASK_MAX_THRESHOLDS 16

struct lp_task_patterns {
    const char **items;
    size_t count;
};

/* Selects the tasks scheduled in [from, to) that match a pattern of each list that has any. */
struct lp_task_filter {
    const char *text; /* As it was asked for, where it is one side of a comparison. */
    int64_t from_ns, to_ns;
    struct lp_task_patterns pools, versions;
    struct lp_task_patterns excluded_groups;
};

struct lp_task_sides {
    struct lp_task_filter first, second;
};

enum lp_task_change_kind {
    LP_CHANGE_HOSTS,     /* A pool has factor x its hosts + amount. */
    LP_CHANGE_RUN_TIME,  /* A task takes factor x its time + amount seconds. */
    LP_CHANGE_STEP_TIME, /* The same for a step. */
};

struct lp_task_change {
    enum lp_task_change_kind kind;
    char *pattern; /* Owned. */
    double factor, amount;
};

/* Changes that are tried together. */
struct lp_task_scenario {
    const char *text;
    struct lp_task_change *changes;
    size_t change_count;
};

struct lp_task_query {
    int64_t thresholds_ns[LP_TASK_MAX_THRESHOLDS];
    size_t threshold_count;
    struct lp_task_filter filter;
    struct lp_task_patterns by; /* Breakdowns; with none, the usual ones that tell anything. */
    bool no_implied_edges, stated_ready;
    int64_t interval_ns; /* Whole minutes. */
    uint64_t max_versions, max_rows;
    struct lp_task_sides *comparisons;
    size_t comparison_count;
    struct lp_task_scenario *scenarios;
    size_t scenario_count;
    /* Shown every selected task in scheduled order, with borrowed text. May be NULL. */
    void (*each_row)(const struct lp_task_row *row, void *context);
    void *context;
};

struct lp_task_query lp_task_query_default(void);
void lp_task_query_done(struct lp_task_query *query);
/* One that selects everything. */
struct lp_task_filter lp_task_filter_all(void);
/* A name always matches itself, whatever brackets it holds. */
bool lp_task_pattern_matches(const char *pattern, const char *name);

/* Which tasks a filter selects. Patterns are matched once for each name, not for each task. */
struct lp_task_selection {
    const struct lp_task_filter *filter;
    bool *pools, *versions, *excluded_groups; /* By name; NULL where the filter has no patterns. */
};

/* A pattern for pools or versions that matches none is an error. Release it even then. */
int lp_task_selection_init(struct lp_task_selection *selection, const struct lp_task_set *set,
                           const struct lp_task_filter *filter, struct lp_error *err);
void lp_task_selection_done(struct lp_task_selection *selection);
/* Why the task is not selected, as a key of `left_out`; NULL if it is. */
const char *lp_task_selection_refusal(const struct lp_task_selection *selection,
                                      const struct lp_task *task);

/* Marks in `matches` the names that a pattern matches. If there are none, the error names `what`
 * and the nearest name. */
int lp_task_match_names(const struct lp_interner *names, const char *pattern, const char *what,
                        bool *matches, struct lp_error *err);
