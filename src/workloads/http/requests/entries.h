/* The requests that an HTTP job lists in `url`, `urls`, `session` and `setup`, as they are written,
 * and the origins that they go to. Text and nodes are borrowed from the plan. */
#pragma once

#include "net/url.h"
#include "workloads/http/inputs.h"
#include "workloads/http/keys.h"

struct lp_http_entry {
    const struct lp_node *node, *url_node; /* For messages. */
    bool is_setup;

    const char *name; /* May be NULL. */
    const char *url;
    uint32_t weight;
    const struct lp_node *headers, *expect, *save, *think_time;
    /* These are the job's, where the entry has none of its own. */
    const char *method;
    const char *body, *body_file;
    bool body_template;
    const struct lp_node *message;
};

/* Those of the setup come first. A job with only a `url`, or none, has one. */
struct lp_http_entries {
    struct lp_http_entry *items;
    size_t count, setup_count;
};

int lp_http_entries_read(const struct lp_job *job, struct lp_http_entries *out,
                         struct lp_error *err);
void lp_http_entries_done(struct lp_http_entries *entries);

/* An entry's URL, made absolute against the job's. */
struct lp_http_location {
    /* Its `host` is NULL for longpole's own target, and where `inputs` was needed and NULL. */
    struct lp_url origin;
    char *path; /* A template, with the query. */
};

int lp_http_entry_locate(const struct lp_job *job, const struct lp_http_entry *entry,
                         struct lp_http_inputs *inputs, struct lp_http_location *out,
                         struct lp_error *err);
void lp_http_location_done(struct lp_http_location *location);

/* For a job without a `url`. */
bool lp_http_entry_is_relative(const struct lp_http_entry *entry);
/* Whether the job names no server, and so gets longpole's own target. */
bool lp_http_has_own_target(const struct lp_job *job);

/* The first URL of each origin that the load goes to. The setup's are left out. */
int lp_http_origins(const struct lp_job *job, struct lp_http_inputs *inputs,
                    struct lp_http_urls *out, struct lp_error *err);
/* How many more origins the job may come to need, for its setup and for redirects. */
uint32_t lp_http_spare_origins(const struct lp_job *job);
