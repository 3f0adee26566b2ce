/* The figures of one or more runs as a gate sees them: jobs, each with named metrics, each with
 * a value for every run. Both sides of a judgement are held so. Plain data that owns all it points
 * to; a zeroed struct is empty. */
#pragma once

#include "result/inputs.h"
#include "result/metric_rules.h"
#include "result/result.h"
#include "stats/histogram.h"
#include "text/locale.h"

/* What a reader must know of a value. */
enum lp_metric_mark {
    LP_MARK_AT_LEAST = 1 << 0,  /* The true value may be higher. */
    LP_MARK_SCARCE = 1 << 1,    /* A percentile with too few samples beyond it. */
    LP_MARK_OPTIONAL = 1 << 2,  /* Judged only against a baseline that has it. */
    LP_MARK_UNPROVEN = 1 << 3,  /* Of an operation that is not shown to grow. */
    LP_MARK_NO_BINS = 1 << 4,   /* Unknown, since it would take an average of percentiles. */
    LP_MARK_DISTURBED = 1 << 5, /* Unknown, since longpole itself was paused or starved. */
};

struct lp_metric_run {
    double value; /* NAN: not reported. */
    uint32_t marks;
    /* How far the value varied within the run, as a standard deviation of its logarithm; 0 if the
     * run does not show. */
    double noise;
};

/* `count` samples that took at least `value`, in the metric's unit. */
struct lp_metric_samples {
    double value, count;
};

/* An operation's time at one scale, in one of the metric's runs. */
struct lp_metric_time {
    size_t run;
    double scale, seconds;
    double noise; /* As a run's. */
};

struct lp_metric {
    char *name;
    struct lp_metric_run *runs;
    size_t run_count;
    /* The runs' median and marks, from lp_metrics_finalize(); or what a baseline states. */
    double value;
    uint32_t marks;
    /* Of a fitted value: by what share it could be off either way, from the last run's own fit. */
    double fit_error;
    double noise; /* The median of the runs'. */
    /* Of a reference whose history shows its noise: in place of its rule's. Zeroes for none. */
    struct lp_band band;

    /* Of a percentile or a status, over all runs: the samples behind it; 0 if not known. */
    double samples;
    double percent; /* Of a percentile that was measured. */
    double max;     /* Of a percentile: the largest sample; 0 if not known. */
    /* Of a percentile that was measured: the samples in groups, of which the slowest are small. */
    struct lp_metric_samples *groups;
    size_t group_count;
    /* Of time_s: by run, and in each by rising scale. A run's value is its last time. */
    struct lp_metric_time *times;
    size_t time_count;
};

struct lp_metric_job {
    char *name; /* A job at one step, an operation's path or a pool. */
    struct lp_metric *metrics;
    size_t count;
    bool was_idle; /* Of gathered runs: one of them had the job, and no figure for it. */
};

struct lp_metrics {
    struct lp_metric_job *jobs;
    size_t job_count;
    struct lp_interner job_names; /* In the jobs' order. */
    char *kind; /* Of the results: such as "load", "scale" or "benchmark"; or NULL. */
    /* Maps a job to a flat map of the settings that shape its load. NULL if none is known. */
    struct lp_node *workload;
    struct lp_interner workload_jobs; /* Its keys, in their order. */
    char *latency;                    /* Of fio's figures: "clat" or "lat". */
    char *storage;           /* Of disk jobs: the device and its file system, in words; or NULL. */
    char *device;            /* Its name on that machine; or NULL. */
    struct lp_origin origin; /* Of the first run. */
    size_t run_count;        /* Of files or, in a comparison, of runs of the plan. */
    size_t unheld_count;     /* Those in which no step held its limits. */
    char *fault;             /* Why one of them is incomplete, or NULL. */
    char *breach;            /* A probe that one of them breached, or NULL. */
    struct lp_inputs inputs;
};

void lp_metrics_done(struct lp_metrics *metrics);

/* Call it after moving or removing jobs. */
void lp_metrics_index_jobs(struct lp_metrics *metrics);

/* NULL if there is none, or if `job` is NULL. */
struct lp_metric_job *lp_metrics_find_job(const struct lp_metrics *metrics, const char *name);
struct lp_metric *lp_metric_find(const struct lp_metric_job *job, const char *name);
/* These find or add. What they give is borrowed until the next one is added beside it. */
struct lp_metric_job *lp_metrics_job(struct lp_metrics *metrics, const char *name);
struct lp_metric *lp_metric_get(struct lp_metric_job *job, const char *name);
void lp_metric_add_run(struct lp_metric_job *job, const char *name, struct lp_metric_run run);

/* Adds a run's rate of one operation, and one of its lp_percentiles, under their usual names. */
void lp_metric_add_rate(struct lp_metric_job *job, const char *op, struct lp_metric_run per_second);
/* `samples` may understate the run's latencies, and may be empty. */
void lp_metric_add_percentile(struct lp_metric_job *job, const char *op,
                              const struct lp_percentile *percentile, struct lp_metric_run ns,
                              const struct lp_histogram *samples);
/* Adds what `part` knows beyond its runs. Call it before those are added. */
void lp_metric_add_evidence(struct lp_metric *sum, const struct lp_metric *part);
/* Any metric of the job that is a status of the same operation as the status `name`; or NULL. */
const struct lp_metric *lp_metric_find_any_status(const struct lp_metric_job *job,
                                                  const char *name);
void lp_metrics_set_workload(struct lp_metrics *metrics, const char *job, const char *key,
                             const char *value);
/* That job's settings, or NULL. */
struct lp_node *lp_metrics_workload_of(const struct lp_metrics *metrics, const char *job);

/* Sets each metric's value and marks from its runs. */
void lp_metrics_finalize(struct lp_metrics *metrics);

/* Fills zeroed metrics from a result of any kind, with a value for each repeat. `name` is what
 * messages call the result. Fails only for a gate's own result. */
int lp_metrics_from_result(const struct lp_result *result, const char *name,
                           struct lp_metrics *metrics, struct lp_error *err);

/* The kind of the metrics in another tool's benchmark or in a table. */
#define LP_METRICS_BENCHMARK "benchmark"

/* The job that holds the metrics of a progression as a whole. */
#define LP_METRIC_STEPS_JOB "steps"

/* What a format's read_metrics() works with. It fills the zeroed `metrics` with one run's. */
struct lp_metrics_reading {
    const struct lp_input *input;
    struct lp_metrics *metrics;
    struct lp_input_summary *account;
    struct lp_warnings *warnings;
    struct lp_locale locale;
};
