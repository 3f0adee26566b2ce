/* A job's entries, compiled: what each request says, and what its reply must be like. Nothing
 * changes a scenario once its step has begun, so all shards read the one. */
#pragma once

#include "workloads/http/requests/checks.h"
#include "workloads/http/requests/entries.h"
#include "workloads/http/requests/message.h"
#include "workloads/http/source.h"

struct lp_http_call {
    const struct lp_http_entry *entry;
    const char *name;     /* In the result; NULL for a job's only URL, and in the setup. */
    struct lp_url origin; /* Without a host for longpole's own target. */
    struct lp_template path, authority, headers, cookies, body;
    struct lp_slice body_file; /* Sent as it is, in place of `body`, unless its data is NULL. */
    bool has_own_host, states_length, accepts_encodings;
    struct lp_http_checks checks;
    uint32_t uses, data_files; /* Of all its templates. */

    /* Once it is bound. Only the flags of a request that varies are filled in. */
    struct lp_http_request request;
    bool is_fixed, is_secure;
    struct lp_buffer text;
};

struct lp_http_scenario {
    const struct lp_job *job;
    struct lp_http_inputs *inputs;
    struct lp_http_entries entries;
    struct lp_http_call *calls; /* One for each entry. */

    /* Those that follow the setup's, by the index of the job's named request. */
    struct lp_http_call *named;
    size_t named_count;

    struct lp_data *data[LP_DATA_FILES_MAX]; /* By their index in the plan; NULL if unused. */
    uint32_t data_count;
    uint32_t session_uses, session_data_files; /* Of all steps. */
    const char **saved_names;
    size_t saved_count, shared_count; /* The first `shared_count` are the setup's. */
};

extern const struct lp_http_source lp_http_source_scenario;

/* A job's finish(): checks all that can be without reading files, and names the requests. */
int lp_http_scenario_finish(struct lp_job *job, struct lp_error *err);

/* For a coordinator, which has no preflight: reads the job's files and variables as its agents
 * will, so that a fault in them is told with its place and before anything is staged. */
int lp_http_scenario_check(const struct lp_job *job, struct lp_error *err);

/* Without `inputs`, no file or variable is read, and the scenario cannot be sent. */
int lp_http_scenario_compile(const struct lp_job *job, struct lp_http_inputs *inputs, uint64_t seed,
                             struct lp_http_scenario *out, struct lp_error *err);
void lp_http_scenario_done(struct lp_http_scenario *scenario);
/* Gives a call its origin, which is at `url`, and its shape. */
void lp_http_call_bind(struct lp_http_call *call, const struct lp_url *url, uint32_t origin,
                       uint32_t shape, bool has_jar);

/* Each part that varies is filled in in its own buffer. */
struct lp_http_scratch {
    struct lp_buffer path, authority, headers, cookies, body;
};

struct lp_http_parts lp_http_call_parts(const struct lp_http_call *call,
                                        const struct lp_template_values *values,
                                        struct lp_http_scratch *scratch);
void lp_http_scratch_done(struct lp_http_scratch *scratch);
