/* Where an HTTP job's requests go and what they say: the run-long and step-long half of the
 * workload, whose hooks these are. client.c is the half that runs on the shards. */
#pragma once

#include "load/http/server.h"
#include "load/workload.h"

/* Hosts are looked up once a run, so that no step measures a different server. */
struct lp_http_site {
    struct lp_http_host *hosts;
    size_t host_count;
    bool has_own_target;
};

struct lp_http_target {
    struct lp_address address;
    char *request;
    size_t request_size;
    struct lp_server *own; /* NULL for a job with a URL. */
};

int lp_http_survey(void *site, const struct lp_plan *plan, const struct lp_job *job,
                   struct lp_error *err);
void lp_http_describe(const void *site, FILE *out);
void lp_http_release(void *site);
/* *shared is an lp_http_target. */
int lp_http_begin(void *site, const struct lp_plan *plan, const struct lp_job *job, void **shared,
                  struct lp_warnings *warnings, struct lp_error *err);
void lp_http_end(void *shared);
