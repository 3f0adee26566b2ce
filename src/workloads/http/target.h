/* The step-long part of the HTTP workload: where a job's requests go, and in which protocol. All
 * its shards read it. resources.c lasts the whole run, and client.c runs on the shards. */
#pragma once

#include <pthread.h>

#include "workloads/http/resources.h"
#include "workloads/http/server/server.h"
#include "workloads/http/source.h"

/* A scheme, a host and a port: what URLs must have in common to share a connection. */
struct lp_http_origin {
    const struct lp_url *url; /* The first that has it; NULL while the origin is spare. */
    const struct lp_address *addresses;
    uint32_t address_count;
    uint32_t first_address; /* The addresses of all origins are numbered in one series. */

    /* For one that was spare: */
    struct lp_url own_url;
    struct lp_address own_address;
    int refusal;
};

struct lp_http_target {
    struct lp_http_urls urls;
    /* Those of the job's URLs, and then some that are spare, for redirects. */
    struct lp_http_origin *origins;
    uint32_t origin_count, given_origin_count, address_count;
    pthread_mutex_t spare_lock;
    const struct lp_http_resources *resources;

    const struct lp_protocol *protocol;
    uint32_t streams;                 /* How many slots share a connection. */
    const struct lp_tls_context *tls; /* NULL if no origin can need one. */
    uint64_t grpc_deadline_ns;        /* 0 unless the job is gRPC. */
    struct lp_protobuf *schema;       /* Likewise NULL. It may be empty. */
    bool reports_addresses;
    struct lp_address *sources;
    size_t source_count;
    bool keep_alive;
    struct lp_server *own; /* NULL for a job with a URL. */

    const struct lp_http_source *source;
    void *source_shared;
    uint32_t shape_count;         /* The source's begin() sets it. */
    struct lp_warnings *warnings; /* For the step's thread alone. */
};

/* The job's source of requests. */
const struct lp_http_source *lp_http_source_of(const struct lp_job *job);

/* Hooks of workload.h. *shared is an lp_http_target. */
int lp_http_begin(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                  void **shared, struct lp_warnings *warnings, struct lp_error *err);
void lp_http_end(void *shared);

/* For any thread. A new origin takes a spare, and its name is then looked up, which blocks. Gives
 * -EPERM if it has no address that may be loaded, and -ENOSPC if no spare is left. */
int lp_http_target_find_origin(struct lp_http_target *target, const struct lp_url *url,
                               uint32_t *index);
