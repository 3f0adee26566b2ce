/* The jobs of GitHub, GitLab or Buildkite, held until all pages are read. None lists edges with a
 * job, and all give each attempt a new id, so a run can be put together only when it is whole.
 * A zeroed struct holds none.
 *
 * A listing is partial, with a warning, if GitHub's `total_count` or GitLab's `count` is more
 * than the jobs given, or if every page given says that another follows. GitLab's REST pages say
 * neither, and give the newest jobs first. A pipeline is partial there if it has a multiple of
 * 20 jobs and none was queued in its first minute; otherwise exactly 20 or 100 jobs draw a
 * warning. */
#pragma once

#include "tasks/readers/field_extractor.h"

/* Texts are numbers in the list's `texts`, where 0 is the empty one. */
struct lp_ci_job {
    int64_t number; /* The service's id, which rises with the time of creation. */
    int64_t created_ns, ready_ns, start_ns, finish_ns;
    uint32_t name, run, pool, host, status;
    uint32_t part; /* Its workflow's name, or its stage. */
    uint32_t columns[LP_TASK_MAX_COLUMNS];
    uint32_t attempt; /* From 0. */
    uint32_t id;      /* As a task: its name, made unique in the run. */
    uint32_t branch;
    uint32_t retried_in; /* The id of the job that retried it. */
    uint32_t first_need, need_count;
    uint32_t first_step, step_count;
    uint32_t listed; /* How many jobs its page says that the whole listing has, or 0. */
    bool continued;  /* Its page says that another follows. */
    bool has_needs;  /* Even if there are none. */
    unsigned flags;
    const char *left_out, *file;
    uint64_t line;
};

struct lp_ci_jobs {
    struct lp_ci_job *items;
    size_t count;
    struct lp_interner texts;
    uint32_t *needs; /* Names of jobs. */
    uint32_t need_count;
    struct lp_task_step *steps; /* Their names are in `texts`. */
    uint32_t step_count;
    struct lp_interner label_sets;
    uint32_t *pool_of_set;
};

/* Some of a list's jobs. */
struct lp_ci_run {
    struct lp_ci_job *jobs;
    size_t count;
};

void lp_ci_jobs_done(struct lp_ci_jobs *jobs);

uint32_t lp_ci_jobs_keep(struct lp_ci_jobs *jobs, struct lp_slice text);
struct lp_slice lp_ci_jobs_text(const struct lp_ci_jobs *jobs, uint32_t text);
/* A new job with its columns, its place and no times. Valid until the next is added. */
struct lp_ci_job *lp_ci_jobs_add(struct lp_ci_jobs *jobs, const struct lp_extracted *fields,
                                 const char *file, uint64_t line);
/* Takes a list of labels and gives their pool: "linux,gpu", in the order that this set of labels
 * was first seen in. */
uint32_t lp_ci_jobs_read_pool(struct lp_ci_jobs *jobs, struct lp_pull *pull, bool ignore_case);
/* Gives jobs from `first` on that have no run this one. */
void lp_ci_jobs_adopt(struct lp_ci_jobs *jobs, size_t first, struct lp_slice run);

/* Notes what their page says of the whole listing, for the jobs from `first` on. */
void lp_ci_jobs_end_page(struct lp_ci_jobs *jobs, size_t first, int32_t listed, bool continued);
/* Marks the run's version as partial if its pages show that others are missing. */
void lp_ci_jobs_check_pages(const struct lp_ci_jobs *jobs, struct lp_ci_run run,
                            struct lp_task_set *set);

/* Sorts by run, name, attempt and number. */
void lp_ci_jobs_sort(struct lp_ci_jobs *jobs);
/* Moves a zeroed `run` through the sorted list; false after the last. */
bool lp_ci_jobs_next_run(struct lp_ci_jobs *jobs, struct lp_ci_run *run);
void lp_ci_jobs_put(const struct lp_ci_jobs *jobs, const struct lp_ci_job *job,
                    struct lp_task_set *set);
