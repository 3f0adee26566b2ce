/* The step-long part of the HTTP workload: where a job's requests go and what they say. All its
 * shards read it. resources.c lasts the whole run, and client.c runs on the shards. */
#pragma once

#include "workloads/http/resources.h"
#include "workloads/http/server.h"

/* A scheme, a host and a port: what URLs must have in common to share a connection. */
struct lp_http_origin {
    const struct lp_url *url; /* The first that has it. */
    struct lp_address address;
    const struct lp_tls_context *tls; /* NULL for none. */
};

struct lp_http_choice {
    struct lp_message request;
    uint32_t origin;
    uint64_t weight_so_far; /* Its own and that of those before it. */
};

struct lp_http_target {
    struct lp_http_urls urls;
    struct lp_http_choice *choices; /* One for each URL. */
    struct lp_http_origin *origins;
    uint32_t origin_count;
    struct lp_address *sources;
    size_t source_count;
    bool is_head, keep_alive;
    bool only_reads;              /* GET or HEAD. */
    struct lp_server *own;        /* NULL for a job with a URL. */
    struct lp_warnings *warnings; /* For the step's thread alone. */
};

/* Hooks of workload.h. *shared is an lp_http_target. */
int lp_http_begin(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                  void **shared, struct lp_warnings *warnings, struct lp_error *err);
void lp_http_end(void *shared);

/* The next request, by weight. Each caller keeps its own `turn`, which may start anywhere. */
const struct lp_http_choice *lp_http_choose(const struct lp_http_target *target, uint64_t *turn);
