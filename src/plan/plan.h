/* A plan: jobs, and how to step through their settings. It is read from a document, which it
 * keeps; a changed plan (by --set, or for one step) is an edited document, read again. */
#pragma once

#include "plan/classes.h"
#include "plan/fleet.h"
#include "plan/job.h"
#include "plan/probes.h"

#define LP_JOBS_MAX 256

enum lp_backend {
    LP_BACKEND_AUTO,
    LP_BACKEND_IO_URING,
    LP_BACKEND_EPOLL,
};
extern const char *const lp_backend_names[]; /* Ends with NULL. */

struct lp_plan {
    struct lp_node *document; /* Owned; all text and nodes below are borrowed from it. */

    const char *name;
    uint64_t duration_ns, warmup_ns, stop_after_broken_ns;
    uint32_t shards;
    const char *storage;
    uint64_t seed, first_n;
    uint32_t part, parts;
    enum lp_backend backend;
    uint32_t repeat;
    const struct lp_node *job_list, *steps, *limits, *probe_list, *fleet_map, *data;
    bool keep_files, schedule_equal_shares;
    uint64_t task_quota_ns;
    const char *cpuset;
    const struct lp_node *io_properties, *sched_groups;

    struct lp_job *jobs;
    size_t job_count;
    uint32_t stage_count;
    struct lp_class *classes;
    uint32_t class_count;
    bool has_shares;
    struct lp_io_properties device;
    uint32_t *cpus; /* Of `cpuset`. */
    uint32_t cpu_count;
    struct lp_probe *probes;
    size_t probe_count;
    struct lp_fleet fleet; /* Only with a fleet_map. */
};

extern const struct lp_key lp_plan_keys[];

/* Reads and checks a copy of the document; `steps` is left to steps.h.
 * `usable_cpus` is the default for `shards`. */
int lp_plan_read(const struct lp_node *document, uint32_t usable_cpus, struct lp_plan *out,
                 struct lp_error *err);
/* The same, but it takes the document itself, even when it fails. */
int lp_plan_take(struct lp_node *document, uint32_t usable_cpus, struct lp_plan *out,
                 struct lp_error *err);
void lp_plan_done(struct lp_plan *plan);
/* A new document with every default filled in and no secrets. */
struct lp_node *lp_plan_write(const struct lp_plan *plan);

/* What a document from lp_plan_write() asks of a job, and of one of its operations or requests.
 * Neither has parts or operations. False, leaving both alone, if the document does not say. */
bool lp_plan_saved_limits(const struct lp_node *document, const char *job,
                          enum lp_limit_scope scope, const char *part, struct lp_limits *out_job,
                          struct lp_limits *out_part);

/* The place for a message about one of the plan's own keys, given or not. */
const struct lp_node *lp_plan_location(const struct lp_plan *plan, const char *key);
/* The job's storage, and the place that gave it. */
const char *lp_plan_storage(const struct lp_plan *plan, const struct lp_job *job);
const struct lp_node *lp_plan_storage_location(const struct lp_plan *plan,
                                               const struct lp_job *job);
/* NULL if no job has the name. */
const struct lp_job *lp_plan_find_job(const struct lp_plan *plan, const char *name);
