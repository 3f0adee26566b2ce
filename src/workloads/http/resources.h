/* The run-long part of the HTTP workload: names, bodies and certificates are each read once, so
 * that no step measures another server or sends another body. The hooks are those of workload.h. */
#pragma once

#include "engine/workload.h"
#include "workloads/http/inputs.h"
#include "workloads/http/keys.h"

struct lp_http_resources {
    struct lp_http_host *hosts;
    struct lp_http_inputs inputs;
    struct lp_http_trust *trusts;
    size_t host_count, trust_count;
    struct lp_replay_file *replay_files;
    bool has_own_target;
    const struct lp_permissions *permissions;
};

void lp_http_init(void *resources, const struct lp_permissions *permissions);
int lp_http_preflight(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                      struct lp_error *err);
void lp_http_describe(const void *resources, FILE *out);
bool lp_http_reads(const void *resources, const char *path);
void lp_http_release(void *resources);

/* What these give belongs to the resources. `family` may be AF_UNSPEC. */
int lp_http_resources_addresses(struct lp_http_resources *resources, const struct lp_job *job,
                                const struct lp_url *url, sa_family_t family,
                                const struct lp_address **out, uint32_t *count,
                                struct lp_error *err);
int lp_http_resources_tls(struct lp_http_resources *resources, const struct lp_job *job,
                          const struct lp_tls_context **out, struct lp_error *err);

/* lp_address_resolve() within what an agent may load. It keeps nothing, so any thread may call it.
 */
int lp_http_resources_resolve(const struct lp_http_resources *resources, const char *host,
                              uint16_t port, sa_family_t family, bool probe, struct lp_address *out,
                              struct lp_error *err);
