/* What a job adds to requests that it does not write itself, as in a replay or a script. */
#pragma once

#include "net/url.h"
#include "plan/job.h"

struct lp_http_inputs;

struct lp_fixed_headers {
    char **lines; /* "Name: value" */
    size_t count;
};

/* The job's own headers, with {{env.NAME}} filled in; then Authorization for a user in the URL,
 * which may be NULL, and Connection without keep_alive. Any other template, there or in the
 * path of the job's URL, is an error. */
int lp_fixed_headers_read(struct lp_http_inputs *inputs, const struct lp_job *job,
                          const struct lp_url *url, struct lp_fixed_headers *out,
                          struct lp_error *err);
void lp_fixed_headers_done(struct lp_fixed_headers *headers);
/* The header's value, borrowed; NULL if there is none. */
const char *lp_fixed_headers_find(const struct lp_fixed_headers *headers, const char *name);

/* Refuses the first of `keys`, which ends with NULL, that the job gives beside `key`. */
int lp_http_refuse_beside(const struct lp_job *job, const char *key, const char *const *keys,
                          const char *reason, struct lp_error *err);
