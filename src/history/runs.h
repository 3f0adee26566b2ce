/* Many runs and their figures in memory, as a store or a table gives them. Plain data that owns all
 * it points to; a zeroed struct is empty. */
#pragma once

#include "base/interner.h"
#include "result/benchmark.h"

#define LP_NO_TIME INT64_MIN
/* The job of a table that names none. */
#define LP_RUNS_ONLY_JOB "table"

/* Any text may be NULL. */
struct lp_run_record {
    int64_t id; /* In the store. */
    int64_t time_ns;
    int64_t committed_ns; /* When its commit was made; 0 if that is unknown. */
    double number;        /* What a table calls it; NAN if nothing. */
    char *commit, *branch, *machine;
    char *labels; /* A JSON object of texts, with sorted keys. */
    char *suite; /* Its first job, which tells it from another benchmark's run of the same night. */
    char *file;
};

struct lp_run_point {
    double value;
    uint32_t run;
} __attribute__((packed, aligned(4)));

/* From this run on, the level is as it should be. */
struct lp_acceptance {
    uint32_t run;
    double level;
    uint32_t level_runs; /* How many runs that level was known from. */
    char *reason;
};

/* One metric of one job, in all the runs that have it. */
struct lp_run_metric {
    int64_t id; /* In the store. */
    char *job, *name;
    char *variant; /* The job's workload; never NULL. */
    struct lp_run_point *points;
    size_t count;
    struct lp_acceptance *acceptances; /* In the order in which they were given. */
    size_t acceptance_count;
};

struct lp_runs {
    struct lp_run_record *runs;
    size_t run_count;
    struct lp_run_metric *metrics;
    size_t metric_count;
    struct lp_interner keys; /* Of the metrics, in their order. */
};

void lp_run_record_done(struct lp_run_record *record);
void lp_runs_done(struct lp_runs *runs);
/* Finds or adds a metric, and gives its index. */
uint32_t lp_runs_metric(struct lp_runs *runs, const char *job, const char *name,
                        const char *variant);
/* NULL if there is none. */
const struct lp_run_metric *lp_runs_find(const struct lp_runs *runs, const char *job,
                                         const char *name, const char *variant);
/* Points are added to thousands of metrics in turn, so this touches only the end of the array. */
static inline void lp_run_metric_add(struct lp_run_metric *metric, struct lp_run_point point)
{
    if ((metric->count & (metric->count - 1)) == 0)
        metric->points = lp_resize(metric->points, LP_MAX(2 * metric->count, 1), sizeof point);
    metric->points[metric->count++] = point;
}

/* Starts to fetch the memory that adding a point to the metric a few places on will need. */
static inline void lp_runs_prefetch_after(const struct lp_runs *runs, size_t index)
{
    const struct lp_run_metric *ahead = &runs->metrics[LP_MIN(index + 12, runs->metric_count - 1)];
    if (ahead->count > 0) {
        __builtin_prefetch(&ahead->points[ahead->count - 1]);
        __builtin_prefetch(&ahead->points[ahead->count]);
    }
}

/* Takes the record, and adds the figures of finalized metrics as its. */
void lp_runs_add(struct lp_runs *runs, struct lp_run_record record,
                 const struct lp_metrics *metrics);
/* Orders the runs by time and by number, if all have those. Those whose commit has a time then
 * trade places, to be in the order of their commits. Orders each metric's points by run. */
void lp_runs_sort(struct lp_runs *runs);

/* New texts. */

/* What keeps a job's figure from being compared with another run's: its workload and its scale. */
char *lp_run_variant(const struct lp_metrics *metrics, const char *job,
                     const struct lp_metric *metric);
/* The machine and its storage in words; NULL if nothing is known. */
char *lp_run_machine(const struct lp_metrics *metrics);
/* As lp_run_record holds them; NULL for none. */
char *lp_run_labels(const struct lp_node *map);
/* RFC 3339 in UTC, or NULL. */
char *lp_run_time_text(int64_t time_ns);

/* Runs are compared only within a setup: a machine, a set of labels and a branch. A label whose
 * value is new in nearly every run, such as a build's number, is no part of it. */
struct lp_setup {
    char *place;        /* The machine and the labels, in words. */
    const char *branch; /* Borrowed. A run without one counts as of the default branch. */
};

struct lp_setups {
    struct lp_setup *items;
    size_t count;
    uint32_t *of_run;
    const char *default_branch; /* Borrowed; NULL if no run has a branch. */
};

struct lp_setups lp_setups_find(const struct lp_runs *runs);
void lp_setups_done(struct lp_setups *setups);
