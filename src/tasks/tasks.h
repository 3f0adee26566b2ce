/* The findings of an analysis of task graphs; docs/tasks.md defines each. Times are seconds,
 * since 1970 where `calendar` is set, and NAN is "not known". Long lists are cut to the entries
 * that matter most, with the whole count beside them. */
#pragma once

#include <stdbool.h>

#include "base/reasons.h"
#include "result/result.h"

#define LP_TASK_JOBS_MAX 2000 /* That a result lists. */

/* Of waits in seconds, or of slowdowns. Percentiles are exact, by nearest rank. */
struct lp_task_spread {
    double mean, p50, p90, p99, max;
};

/* The waits that were strictly longer than a threshold. */
struct lp_waits_over {
    double threshold_s;
    uint64_t tasks;
    double share;
};

/* Tasks that have something in common: a pool, an hour of the day, a priority. */
struct lp_task_class {
    char *name;
    uint64_t tasks;
    uint64_t waits; /* How many of them have a known wait; shares are of these. */
    struct lp_task_spread wait, naive_wait;
    double mean_run_s;
    struct lp_waits_over *over;
    size_t over_count;
};

struct lp_wait_bin {
    double from_s, to_s;
    uint64_t tasks, naive_tasks;
};

/* A pool during one interval. Waits are of the tasks that started in it; counts are time means. */
struct lp_pool_moment {
    double at_s;
    double mean_wait_s, max_wait_s;
    double waiting, running;
};

struct lp_task_pool {
    struct lp_task_class all;
    double peak_running;    /* NAN for several pools together. */
    uint64_t never_started; /* Queued, and ended without a start. They are in no other figure. */
    double never_started_max_s;
    double held_up_s; /* Its waits on the chains that ended versions, summed. */
    struct lp_wait_bin *bins;
    size_t bin_count;
    double interval_s;
    struct lp_pool_moment *moments; /* Intervals with nothing in them are left out. */
    size_t moment_count;
};

struct lp_task_breakdown {
    char *by;
    bool asked; /* For by name, and not one of those made anyway. */
    uint64_t class_total;
    struct lp_task_class *classes;
    size_t class_count;
};

struct lp_pool_wait {
    char *pool;
    double wait_s;
};

/* A task on the chain that ended its version, and what it added to the turnaround. */
struct lp_chain_step {
    char *id, *name, *pool;
    uint64_t attempt;
    double wait_s, run_s;
};

struct lp_task_version {
    char *id;
    uint64_t tasks; /* Each counts once, however many attempts it took. */
    bool partial;   /* Pages of its listing are missing, so its times are lower bounds. */
    uint64_t reruns, missing_dependencies, broken_edges;
    double ideal_s, turnaround_s, elapsed_s, slowdown;
    double chain_slowdown; /* The longest chain of waits and runs, over the ideal. */
    double work_s, mean_run_s, work_per_core_s;
    char **critical_path;
    size_t critical_path_count;
    char **critical_names; /* Empty where tasks have no names. */
    size_t critical_name_count;
    char **cycle; /* Ids, each depending on the next and the last on the first. */
    size_t cycle_count;
    /* These four add up to the turnaround. */
    double running_s, waiting_s, rerun_s, other_s;
    struct lp_pool_wait *pool_waits; /* waiting_s by pool, longest first. */
    size_t pool_wait_count;
    uint64_t chain_tasks;
    struct lp_chain_step *chain; /* The heaviest, in their order. */
    size_t chain_count;
};

/* The tasks of one name or, where they have none, of one id, over all versions. Of a task that was
 * run again, the last attempt counts. */
struct lp_task_job {
    char *name;
    uint64_t runs;
    double mean_run_s;
    double variance_s2; /* Of the run times about that mean. */
};

struct lp_task_row {
    char *id, *name, *version, *pool;
    uint64_t attempt;
    double scheduled_s, ready_s, start_s, finish_s;
    double wait_s, naive_wait_s, run_s, slack_s;
    bool critical;
};

struct lp_gantt_bar {
    int64_t ready_ms, start_ms, finish_ms;
    int32_t pool; /* In `pools`, or -1. */
    int32_t row;  /* In `rows`, or -1. */
    bool critical;
};

struct lp_gantt {
    uint64_t tasks;            /* How many the bars stand for. */
    struct lp_gantt_bar *bars; /* By scheduled time. */
    size_t bar_count;
};

struct lp_task_edges {
    uint64_t given, implied;
    uint64_t inferred; /* Those of the implied that are guessed from the times alone. */
    uint64_t missing;  /* To an id that the input lacks. */
    uint64_t left_out; /* To a record that was left out. */
    uint64_t other_version;
    uint64_t broken;          /* Tasks that started before a dependency had finished. */
    uint64_t uncertain_waits; /* Tasks whose wait may be too long, for want of a dependency. */
};

struct lp_task_reruns {
    uint64_t tasks;    /* Those that took more than one attempt. */
    uint64_t attempts; /* Earlier attempts that are in the input. */
    uint64_t unseen;   /* Those that are not, and whose time is not known. */
    double run_s, wait_s, turnaround_s;
};

enum lp_task_event_kind {
    LP_EVENT_HOST_CAP,
    LP_EVENT_CAPACITY_LOSS,
    LP_EVENT_FAILURES_UNDER_LOAD,
};
extern const char *const lp_task_event_names[]; /* Ends with NULL. */

/* Each kind fills its own figures; the rest are NAN. */
struct lp_task_event {
    enum lp_task_event_kind kind;
    char *pool; /* NULL for all pools together. */
    double from_s, to_s;
    double running; /* The cap; the count before the loss; the count above which more fail. */
    double running_after;
    double queue_from, queue_peak;
    double failure_share_below, failure_share_above, p_value;
};

/* One measure in two periods or pools, with a 95% interval for `second - first`. */
struct lp_task_difference {
    char *measure;      /* "slowdown", "mean_wait_s", "share_over", "turnaround_s", "mean_run_s" */
    double threshold_s; /* Of "share_over". */
    uint64_t first_versions, second_versions;
    double first, second, difference, low, high;
};

/* The mean run time of a job on each side; NAN on a side that lacks it. */
struct lp_job_change {
    char *name;
    char *step; /* The step with most of the difference, or NULL. */
    uint64_t first_runs, second_runs;
    double first_s, second_s, difference_s, low_s, high_s, step_difference_s;
};

struct lp_task_comparison {
    char *first, *second;
    struct lp_task_difference *differences;
    size_t difference_count;
    struct lp_job_change *jobs; /* Those that changed, the largest change first. */
    size_t job_count;
};

struct lp_replay_figures {
    double mean_wait_s, p90_wait_s, max_wait_s;
    double share_over; /* The first threshold. */
    double mean_turnaround_s;
};

struct lp_what_if {
    char *change;                 /* As it was asked for. */
    char *pool;                   /* The waits are of this pool; NULL where it touches several. */
    uint64_t tasks;               /* How many the change touches. */
    double recorded_hosts, hosts; /* Of the pools that it touches: before, and after. */
    struct lp_replay_figures recorded, unchanged, changed;
    double error_s;           /* Mean absolute error of a wait, replayed with nothing changed. */
    double error_share;       /* That, over the recorded mean wait. */
    bool withheld;            /* The unchanged replay misses the record, so `changed` is all NAN. */
    bool counts_cores;        /* The hosts are cores, of which a task may take several. */
    double unexplained_share; /* Of the waits: neither a full pool nor a limit explains it. */
    double overhead_s;        /* Fitted before each task, where no starts are recorded. */
    char *limit;              /* The one that held a task back longest, or NULL. */
};

enum lp_advice_kind {
    LP_ADVICE_LIMIT,
    LP_ADVICE_POOL,
    LP_ADVICE_STEP,
    LP_ADVICE_JOB,
    LP_ADVICE_EDGE,
};

/* Something to fix. The names that do not apply to its kind are NULL. */
struct lp_task_advice {
    char *text;
    enum lp_advice_kind kind;
    char *task, *step, *pool, *needs;
    double saves_s;      /* Of the mean turnaround, in a replay without it. */
    double half_saves_s; /* With it twice as fast, or with twice the hosts. */
};

struct lp_task_input {
    char *name, *format;
};

struct lp_tasks {
    struct lp_task_input *inputs;
    size_t input_count;
    uint64_t read, used;
    struct lp_reasons left_out;
    bool calendar;
    bool terse; /* Its report leaves out the tables and charts that would add nothing. */
    double from_s, to_s;
    struct lp_task_edges edges;
    struct lp_task_reruns reruns;

    struct lp_task_advice *advice; /* The largest saving first. */
    size_t advice_count;
    uint64_t advice_versions; /* How many were replayed for it. */
    uint64_t partial_versions;

    struct lp_task_pool overall;
    uint64_t pool_total;
    struct lp_task_pool *pools; /* Worst first. */
    size_t pool_count;
    struct lp_task_breakdown *breakdowns;
    size_t breakdown_count;

    uint64_t version_total;
    struct lp_task_spread slowdown;   /* Over every version that has one, listed or not. */
    struct lp_task_spread turnaround; /* Likewise. */
    struct lp_task_version *versions; /* Worst first. */
    size_t version_count;
    struct lp_task_job *jobs; /* Those with the most run time first. */
    size_t job_count;

    struct lp_task_row *rows; /* By scheduled time. */
    size_t row_count;
    struct lp_gantt gantt;

    struct lp_task_event *events;
    size_t event_count;
    struct lp_task_comparison *comparisons;
    size_t comparison_count;
    struct lp_what_if *what_ifs;
    size_t what_if_count;
};

void lp_task_job_add_run(struct lp_task_job *job, double run_s);
void lp_task_version_done(struct lp_task_version *version);
/* Leaves it without the steps of its chain. */
void lp_task_version_drop_chain(struct lp_task_version *version);

extern const struct lp_result_kind lp_tasks_kind;

/* The figures of a result of this kind. */
static inline struct lp_tasks *lp_tasks_of(const struct lp_result *result)
{
    return lp_result_body(result, &lp_tasks_kind);
}
