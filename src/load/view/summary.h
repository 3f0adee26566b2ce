/* A load run by setting and job, which every part of its view starts from. */
#pragma once

#include "load/steady.h"
#include "plan/limits.h"
#include "report/words.h"

/* A load run with the repeats of each setting folded together, job by job. It borrows from the
 * load that it was made from. */

struct lp_summary_setting {
    const struct lp_step *steps; /* Its repeats. */
    size_t step_count;
    size_t complete_count; /* How many were judged. Only they count, unless there are none. */
    enum lp_verdict verdict;
    char *label; /* "parallelism 16"; empty when nothing varies. */
};

/* Over the repeats; all NAN when not measured. */
struct lp_spread {
    double median, low, high;
};

/* What a job, or one of its operations, did at one setting. */
struct lp_outcome {
    size_t repeats;    /* 0 if it did not run there. */
    struct lp_row sum; /* Counts and causes added, histograms merged, and the rate asked for. */
    struct lp_spread per_second, bandwidth;
    size_t changed;               /* In how many repeats a closed loop's rate changed level, */
    struct lp_rate_change change; /* and how it did in the first of them. */
};

/* A row of the result, and where it stands. */
struct lp_track_row {
    const struct lp_row *row;
    const struct lp_step *step;
    size_t setting;
};

struct lp_track {
    const char *op;            /* NULL for all of a job's together. */
    struct lp_outcome *at;     /* By setting. */
    struct lp_track_row *rows; /* In the order of the steps. */
    size_t row_count;
};

struct lp_summary_job {
    const char *name;
    struct lp_track all;
    struct lp_track *ops;
    size_t op_count;
    /* The setting that its requests and phases are shown for: the first that it broke, or else the
     * last that held, or else the last at which it ran. */
    size_t focus;
    /* From 0: the jobs that broke a limit, then those with most errors, then the slowest. */
    size_t rank;
    bool paced;        /* It was given a rate. */
    bool by_bandwidth; /* Its request size varies, so its throughput is in bytes, not requests. */
};

/* Of more jobs than this, only the first by rank get paragraphs, and all share each table. */
#define LP_SUMMARY_JOBS_NAMED 24

struct lp_summary {
    const struct lp_load *load;
    const struct lp_warnings *warnings; /* The result's; may be NULL. */
    struct lp_summary_setting *settings;
    size_t setting_count;
    struct lp_summary_job *jobs;
    size_t job_count;
};

/* One operation of one job, which is what a chart is about. */
struct lp_subject {
    const struct lp_summary *summary;
    const struct lp_summary_job *job;
    const struct lp_track *track;
    char *name;
    struct lp_limits limits; /* Those that the plan gave it; none where that is not known. */
};

void lp_summary_init(struct lp_summary *summary, const struct lp_load *load);
void lp_summary_done(struct lp_summary *summary);

void lp_subject_init(struct lp_subject *subject, const struct lp_summary *summary,
                     const struct lp_summary_job *job, const struct lp_track *track);
void lp_subject_done(struct lp_subject *subject);
/* "db (read)", or "db" for a job with one operation. New. */
char *lp_summary_name(const struct lp_summary_job *job, const struct lp_track *track);

/* Whether the step is among those whose figures stand for its setting. */
bool lp_summary_counts(const struct lp_summary_setting *setting, const struct lp_step *step);
/* Why a setting that was not judged was not; NULL if it was only cut short. Borrowed. */
const char *lp_summary_disturbance(const struct lp_summary_setting *setting);
/* Whether the rate changed level in most repeats, so that its mean is one at which it never ran. */
bool lp_summary_is_unsteady(const struct lp_outcome *outcome);
/* " at parallelism 16", or empty when nothing varies. New. */
char *lp_summary_where(const struct lp_summary_setting *setting);

/* In bytes or in requests a second, as `by_bandwidth` has it. */
struct lp_spread lp_summary_throughput(const struct lp_summary_job *job,
                                       const struct lp_outcome *outcome);
enum lp_quantity lp_summary_quantity(const struct lp_summary_job *job);
/* The throughput of one step; NAN if the job is not in it. */
double lp_summary_step_throughput(const struct lp_summary_job *job, const struct lp_step *step);
/* A percentile for people: marked where it is in doubt. */
struct lp_figure lp_summary_percentile(const struct lp_histogram *histogram, double percent);

/* Lists for people and for CSV cells. All are new. */

/* "http_503 28, reset 2" */
char *lp_summary_list_counts(const struct lp_cause *items, size_t count, const char *separator);
/* "200: 1234, 302: 5", by rising status. */
char *lp_summary_list_statuses(const struct lp_row *row, const char *separator);
/* What was wrong, and the reply, on one line. */
char *lp_summary_describe_failure(const struct lp_failure_sample *sample);

/* Whose limit broke. A step's broken limits read "JOB: TEXT". */

/* The TEXT of a broken limit if it is the job's, else NULL. Borrowed. */
const char *lp_blame_text(const char *broken_limit, const char *job);
/* The first limit that a request, a phase or the sessions of an operation broke at a setting that
 * is broken, without the prefix that names them; NULL if none. Borrowed. */
const char *lp_blame_of_part(const struct lp_summary_setting *setting, const char *job,
                             const char *op, enum lp_limit_scope scope, const char *part);
/* Whether the setting is broken and the job is a reason. */
bool lp_blame_falls_on(const struct lp_summary *summary, size_t setting, const char *job);
/* The first whole repeat in which the job broke a limit (any limit, for NULL); NULL if none. */
const struct lp_step *lp_blame_first_step(const struct lp_summary_setting *setting,
                                          const char *job);
