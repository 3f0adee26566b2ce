/* The run-long part of the HTTP workload: names, bodies and certificates are each read once, so
 * that no step measures another server or sends another body. The hooks are those of workload.h. */
#pragma once

#include "workloads/http/request.h"
#include "engine/workload.h"

struct lp_http_site {
    struct lp_http_host *hosts;
    struct lp_http_body_file *bodies;
    struct lp_http_trust *trusts;
    size_t host_count, body_count, trust_count;
    bool has_own_target;
    const struct lp_consent *consent;
};

void lp_http_init(void *site, const struct lp_consent *consent);
int lp_http_survey(void *site, const struct lp_plan *plan, const struct lp_job *job,
                   struct lp_error *err);
void lp_http_describe(const void *site, FILE *out);
bool lp_http_reads(const void *site, const char *path);
void lp_http_release(void *site);

/* What these give belongs to the site. `family` may be AF_UNSPEC. */
int lp_http_site_address(struct lp_http_site *site, const struct lp_url *url, sa_family_t family,
                         struct lp_address *out, struct lp_error *err);
int lp_http_site_body(struct lp_http_site *site, const struct lp_job *job, struct lp_http_body *out,
                      struct lp_error *err);
int lp_http_site_tls(struct lp_http_site *site, const struct lp_job *job,
                     const struct lp_tls_context **out, struct lp_error *err);
