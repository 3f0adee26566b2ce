/* An agent waits for a run to invite its fleet, takes part in it, and waits again. It trusts
 * nothing that comes through Redis; all that it may do is in its settings. */
#pragma once

#include "net/allow_list.h"

struct lp_agent {
    const char *redis_url, *fleet, *name, *host;
    const char *target; /* For an http job with no url; may be NULL. */
    uint64_t target_wait_ns;
    const char *multicast_interface; /* May be NULL. */
    struct lp_ranges allowed;
    const char **allowed_hosts; /* Their addresses are added to those ranges for each run. */
    size_t allowed_host_count;
    const char **storage; /* The first is for jobs that name none of them. */
    size_t storage_count;
    const char **destroy;
    size_t destroy_count;
    bool once, allows_scripts;
    uint64_t patience_ns; /* For the first run to come; 0 is for ever. */
    /* Given a line at a time, on any thread. The text may have come through Redis. */
    void (*log)(const char *line);
};

void lp_agent_log(const struct lp_agent *agent, const char *format, ...) LP_PRINTF(2, 3);
/* Serves until a signal (-EINTR), a refusal by Redis, or the end that `once` or `patience_ns` sets.
 * -EINVAL is a bad URL. */
int lp_agent_serve(const struct lp_agent *agent, struct lp_error *err);
