/* What a fleet is made of in a cluster, and the manifest of each part: a Redis pod and its Secret;
 * a client pod for each agent, with a claim for disk jobs; and, for jobs with no url, server pods
 * and perhaps a Service. The pods are bare, so that a refusal comes at once, and never restarted.
 */
#pragma once

#include "providers/agent_build.h"
#include "providers/kubernetes/keys.h"
#include "providers/kubernetes/session.h"
#include "providers/provider.h"
#include "providers/redis_setup.h"

#define LP_KUBE_REDIS_PORT 6379
#define LP_KUBE_HTTP_PORT 8080

enum lp_kube_role {
    LP_KUBE_REDIS,
    LP_KUBE_SERVER,
    LP_KUBE_CLIENT,
    LP_KUBE_ROLE_COUNT,
};

/* Borrows all that it points to. */
struct lp_kube_layout {
    const struct lp_kube_settings *settings;
    const struct lp_needs *needs;
    const struct lp_kube_session *session;
    const struct lp_agent_build *build;       /* Zeroed if there is none to send. */
    bool needs_cpu_limit, needs_memory_limit; /* A quota admits no pod without. */
    const char *redis_address;                /* NULL until that pod has one. */
};

uint32_t lp_kube_layout_count(const struct lp_kube_layout *layout, enum lp_kube_role role);
const struct lp_kube_pod_settings *lp_kube_layout_settings(const struct lp_kube_layout *layout,
                                                           enum lp_kube_role role);
/* "redis" or "client-3", from index 2. A new string. */
char *lp_kube_layout_subject(enum lp_kube_role role, uint32_t index);

/* New objects. `target` is the address of a client's server, or NULL. */
json_t *lp_kube_layout_pod(const struct lp_kube_layout *layout, enum lp_kube_role role,
                           uint32_t index, const char *target);
json_t *lp_kube_layout_claim(const struct lp_kube_layout *layout, uint32_t index);
json_t *lp_kube_layout_service(const struct lp_kube_layout *layout);
json_t *lp_kube_layout_secret(const struct lp_kube_layout *layout,
                              const struct lp_redis_setup *redis);
/* "http://ADDRESS:8080/", new. */
char *lp_kube_layout_server_url(const char *address);
