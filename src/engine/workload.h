/* How a workload sends its requests. When they are due and how they are counted is the flow's
 * business, and its keys and operations are in its struct lp_job_kind. A new workload is its own
 * files and a row in cli/workloads.c.
 * Only send() is required; a hook that makes something needs the one that ends it. */
#pragma once

#include "base/progress.h"
#include "engine/io/io.h"
#include "load/load.h"
#include "net/allow_list.h"
#include "result/result.h"

/* The supply_key of a job whose supply, unlike a file, is not renewed for each step. */
#define LP_UNIQUE_DATA "unique data"

struct lp_flow;
struct lp_request;

/* A file that a plan names, and that came with it. */
struct lp_attachment {
    char *path;
    char *data;
    size_t size;
};

/* What holds in a plan from another machine: its load goes only to these addresses, and it gets
 * these files in place of any of ours. */
struct lp_agent_restrictions {
    const struct lp_ranges *allowed;
    struct lp_attachment *files;
    size_t file_count;
    bool allows_scripts;
    const char *multicast_interface; /* As the flag has it; NULL is loopback. */
};

/* What the user allows. It comes from the command line alone, never from a plan. */
struct lp_permissions {
    const char **paths; /* The devices and files named as theirs to destroy. */
    size_t count;
    const struct lp_agent_restrictions *restrictions; /* NULL for the user's own plan. */
    /* This agent's place among the most agents that any step of the run has; 0 and 0 otherwise. */
    uint32_t agent_index, agent_limit;
};

struct lp_device {
    dev_t id;     /* 0 if it cannot be found. */
    bool is_null; /* It does no work, so io_properties may stand for a device. */
};

/* What only the workload's input says of a job. */
struct lp_job_shape {
    uint64_t length_ns;       /* Of a recording. */
    const char *const *names; /* Of its requests, in place of the job's. Borrowed until end(). */
    uint32_t name_count;
};

struct lp_workload {
    /* On an agent, before the preflight. */
    /* Edits the job's entry so that it loads the agent's own target, if it names no other. */
    void (*use_target)(const struct lp_job *job, struct lp_node *entry, const char *url);
    /* Says what forbids the job in a plan from another machine. */
    int (*admit)(const struct lp_job *job, struct lp_error *err);

    /* For the scheduler; required where the job's resource is a disk. */
    struct lp_device (*device)(const struct lp_plan *plan, const struct lp_job *job);

    /* Once a run. `resources` is so many zeroed bytes, for what stays prepared between steps. */
    size_t resources_size;
    void (*init)(void *resources, const struct lp_permissions *permissions);
    /* Notes what the job needs at one setting, and says what would stop it. Changes nothing. */
    int (*preflight)(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                     struct lp_error *err);
    /* A line for each thing that the run would do, to follow "It would". */
    void (*describe)(const void *resources, FILE *out);
    /* Whether the run reads this path, so that no output may name it. */
    bool (*reads)(const void *resources, const char *path);
    /* Gives -EINTR on a signal, and -EINVAL if the plan cannot run here. */
    int (*prepare)(void *resources, struct lp_progress *progress, struct lp_error *err);
    void (*release)(void *resources);

    /* Once a step, for each job. Its flows get `shared`, and only read it. */
    int (*begin)(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                 void **shared, struct lp_warnings *warnings, struct lp_error *err);
    /* `shape` is zeroed, and may be left so. */
    void (*shape)(const void *shared, struct lp_job_shape *shape);
    /* Gets the job's rows once every flow has been collected. An error fails the step. */
    int (*finish)(void *shared, const struct lp_row *rows, struct lp_error *err);
    void (*end)(void *shared);

    /* On the shard's thread, for each flow. */
    /* Adds to the needs; buffer_bytes grows by whole pages. */
    void (*need)(const struct lp_flow *flow, struct lp_io_needs *needs);
    /* `buffers` is the part that need() added. */
    void (*open)(struct lp_flow *flow, void *buffers);
    /* Called on each turn of the loop before the warm-up, until it gives true. */
    bool (*get_ready)(struct lp_flow *flow);
    /* Never blocks. May fail the request before it returns. */
    void (*send)(struct lp_flow *flow, struct lp_request *request);
    /* Takes back a request that timed out. NULL where that cannot be done. */
    void (*cancel)(struct lp_flow *flow, struct lp_request *request);
    /* For work that no request stands for. Called on each turn of the loop from open() on. Gives
     * the time to call again; the flow has not ended until that is LP_NEVER. */
    uint64_t (*poll)(struct lp_flow *flow, uint64_t now_ns);

    /* On the step's thread, once the flow has ended. */
    /* Adds the workload's own figures to the job's row. */
    void (*collect)(const struct lp_flow *flow, struct lp_row *row);
    /* After the loop has been closed. */
    void (*close)(struct lp_flow *flow);
};

/* In the order of lp_job_kinds; ends with NULL. */
extern const struct lp_workload *const lp_workloads[];

static inline const struct lp_workload *lp_workload_of(const struct lp_job *job)
{
    return lp_workloads[job->kind_index];
}
