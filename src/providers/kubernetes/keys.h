/* The keys that a plan's `fleet:` has with `provider: kubernetes`, and the settings that they give.
 */
#pragma once

#include "plan/fleet.h"

/* The pods of one role. What was not given is NULL or 0. */
struct lp_kube_pod_settings {
    const char *image; /* The fleet's, unless the role names its own. */
    const struct lp_node *node_selector, *tolerations, *labels, *annotations;
    const char *cpu, *cpu_limit; /* Kubernetes quantities. */
    uint64_t memory_bytes, memory_limit_bytes;
    uint64_t volume_bytes; /* Clients only, like the next. */
    const char *storage_class;
    uint32_t count; /* Servers only, like the next. */
    bool service;
};

/* Borrows all of its text and nodes from the fleet's map. */
struct lp_kube_settings {
    const char *kubeconfig, *context, *namespace;
    const char *image, *image_pull_secret, *seccomp;
    const char *agent_build;
    const struct lp_node *allow, *labels;
    uint32_t concurrency, retries;
    uint64_t ready_timeout_ns, schedule_timeout_ns, deadline_ns;
    bool keep;
    const struct lp_node *client_map, *server_map, *redis_map;
    struct lp_kube_pod_settings clients, servers, redis;
};

extern const struct lp_fleet_schema lp_kube_schema;

/* "250m", "1.5" or "352Mi" as a number; NAN if it is none, or NULL. */
double lp_kube_quantity(const char *text);
