/* Where an HTTP job's requests come from: the plan, a log or a script. The workload finds the
 * origins and keeps the pool; a source makes each request, sends it with lp_pool_send(), and gives
 * the flow its outcome. Only applies(), finish() and send() are required. */
#pragma once

#include "engine/flow.h"
#include "workloads/http/exchange.h"

struct lp_http_resources;
struct lp_http_target;
struct lp_pool;

/* An HTTP flow's `state`. Its `shared` is an lp_http_target. */
struct lp_http_client {
    struct lp_pool *pool;
    const struct lp_http_source *source;
    void *shared; /* What the source's begin() made. */
    void *state;  /* The source's, for this flow. */
};

/* The hooks are called when those of the same names in plan/job.h and engine/workload.h are. */
struct lp_http_source {
    bool (*applies)(const struct lp_job *job);
    /* Checks the source's keys, and adds the job's operations. */
    int (*finish)(struct lp_job *job, struct lp_error *err);
    int (*preflight)(struct lp_http_resources *resources, const struct lp_plan *plan,
                     const struct lp_job *job, struct lp_error *err);
    /* The target has its origins, of which the first is that of the job's `url`. */
    int (*begin)(struct lp_http_resources *resources, const struct lp_plan *plan,
                 const struct lp_job *job, struct lp_http_target *target, void **shared,
                 struct lp_error *err);
    void (*shape)(const void *shared, struct lp_job_shape *shape);
    /* The workload's finish(). */
    int (*report)(void *shared, const struct lp_row *rows, struct lp_error *err);
    void (*end)(void *shared);
    void (*open)(struct lp_flow *flow, struct lp_http_client *client);
    bool (*get_ready)(struct lp_flow *flow, struct lp_http_client *client);
    void (*send)(struct lp_flow *flow, struct lp_request *request);
    /* The request timed out, and the pool has let go of its exchange. */
    void (*cancelled)(struct lp_flow *flow, struct lp_request *request);
    void (*collect)(const struct lp_flow *flow, struct lp_row *row);
    void (*close)(struct lp_flow *flow, struct lp_http_client *client);
};

/* The first that applies is the job's. Ends with NULL. */
extern const struct lp_http_source *const lp_http_request_sources[];
