/* The findings of `history show`; docs/history.md defines each. Plain data that owns all it points
 * to. NAN is "unknown", and null in JSON. */
#pragma once

#include "history/runs.h"

struct lp_history_run {
    char *commit, *time, *file; /* Any may be NULL. */
    double number;
};

/* A step or a drift of one series. A `run` is an index of the history's runs. */
struct lp_history_change {
    size_t index; /* Among the series' own runs. */
    size_t run;
    /* Of a step: it came after the first of these and by the second. Of a drift: its two ends. */
    size_t after_run, by_run;
    char *commit, *previous_commit; /* At `run`, and at the series' run before; may be NULL. */
    double before, after;
    double change, low, high; /* As shares of `before`; NAN if that is not positive. */
    bool regression, confirmed;
    bool open;      /* A regression that is neither undone nor accepted. */
    char *accepted; /* The reason, or NULL. */
    size_t group;   /* Of a step. */
};

struct lp_history_noise_change {
    size_t index, run;
    char *commit;
    double before, after;
};

struct lp_history_level {
    size_t from, to;
    double first, last;
};

struct lp_history_point {
    double run, value;
};

struct lp_history_series {
    char *job, *name;
    char *setup; /* What tells it from another of that job and name; NULL if there is none. */
    size_t runs;
    bool higher_is_better;
    double latest, level, reference;
    double noise; /* As a share of the level. */
    struct lp_history_change *changes, *drifts;
    size_t change_count, drift_count;
    struct lp_history_noise_change *noise_changes;
    size_t noise_change_count;
    struct lp_history_level *levels;
    size_t level_count;
    struct lp_history_point *points; /* Only of the series that the page draws. */
    size_t point_count;
};

/* The steps that one cause may explain. */
struct lp_history_group {
    size_t run, after_run, by_run;
    char *commit;
    size_t regressions, improvements, open;
    bool confirmed;
};

struct lp_history {
    char *source;
    struct lp_history_run *runs;
    size_t run_count;
    struct lp_history_group *groups; /* Open regressions first, and then the latest. */
    size_t group_count;
    struct lp_history_series *series;
    size_t series_count;
};

extern const struct lp_result_kind lp_history_kind;

static inline struct lp_history *lp_history_of(const struct lp_result *result)
{
    return lp_result_body(result, &lp_history_kind);
}

/* Which series a command is about. NULL matches any. */
struct lp_history_filter {
    const char *branch;
    const char *metric; /* "[JOB:]METRIC", with wildcards. */
};

bool lp_history_filter_takes(const struct lp_history_filter *filter,
                             const struct lp_run_metric *metric, const struct lp_setup *setup);

/* Makes the result a history of these sorted runs. */
void lp_history_analyse(const struct lp_runs *runs, const struct lp_history_filter *filter,
                        const char *source, struct lp_result *result);
void lp_history_view(const struct lp_result *result, struct lp_view *view);
