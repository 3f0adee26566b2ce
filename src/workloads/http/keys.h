/* An HTTP job's keys, and what they come to once the job has passed its check. */
#pragma once

#include <assert.h>

#include "net/address.h"
#include "net/url.h"
#include "plan/job.h"
#include "workloads/http/protocols/keys.h"

enum {
    LP_JOB_HTTP = 12,
    LP_JOB_GRPC,
};

#define LP_HTTP_TYPES (LP_TYPE(HTTP) | LP_TYPE(GRPC))
#define LP_HTTP_USER_AGENT "longpole/" LP_VERSION

struct lp_http_keys {
    const char *url;
    const struct lp_node *urls, *session, *setup;
    uint64_t renew_ns;
    const char *method;
    const struct lp_node *headers;
    const char *body, *body_file;
    bool body_template;
    const struct lp_node *message, *expect;
    bool cookies;
    uint32_t redirects;
    const struct lp_node *replay;
    const char *script;
    const struct lp_node *script_args;
    bool keep_alive;
    const struct lp_node *source_addresses;
    const char *ca_file;
    bool insecure;
    uint64_t body_bytes;
    struct lp_protocol_keys protocol;
};
_Static_assert(sizeof(struct lp_http_keys) <= LP_JOB_OWN_BYTES, "a job has room for the keys");

/* The keys of an HTTP job. */
static inline const struct lp_http_keys *lp_http_keys(const struct lp_job *job)
{
    assert(lp_job_is(job, LP_HTTP_TYPES));
    return (const void *)job->own;
}

struct lp_http_url {
    struct lp_url parts;        /* Owned. Its target is "/" if the path has templates. */
    const struct lp_node *node; /* Where it was given. */
};

struct lp_http_urls {
    struct lp_http_url *items; /* None for a job that gets longpole's own target. */
    size_t count;
};

/* The first URL of each origin that the job names, by this process's environment, and without any
 * that is at fault. */
struct lp_http_urls lp_http_urls(const struct lp_job *job);
void lp_http_urls_done(struct lp_http_urls *urls);

/* A new array of the source addresses, all of one family; NULL if there are none. */
struct lp_address *lp_http_sources(const struct lp_job *job, size_t *count);

/* Where a key takes a list, a single value stands for a list of one. The node may be NULL. */
size_t lp_http_item_count(const struct lp_node *node);
const struct lp_node *lp_http_item(const struct lp_node *node, size_t index);
/* How much of the text could be a method or a header's name. */
size_t lp_http_token_size(const char *text);

const char *lp_http_method(const struct lp_job *job);
/* False too where a header says "Connection: close". */
bool lp_http_keeps_alive(const struct lp_job *job);

/* `headers` is the value of that key, and may be NULL. */
/* "Name: value", new, in whichever form the plan gave it. */
char *lp_http_headers_line(const struct lp_node *headers, size_t index);
/* The value of the first header of this name, new; NULL if there is none. */
char *lp_http_headers_find(const struct lp_node *headers, const char *name);

/* Checks the keys that a job and an entry of its lists have in common, in the map of either. */
int lp_http_check_request_keys(const struct lp_node *map, struct lp_error *err);
