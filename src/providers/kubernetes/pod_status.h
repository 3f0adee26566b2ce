/* What has become of a pod, in the cluster's own words. Each text is a new line that is safe to
 * show, or NULL if there is nothing to say. */
#pragma once

#include "providers/kubernetes/api.h"

/* Whether the condition, such as "Ready", is true. It serves any kind of object. */
bool lp_kube_has_condition(const json_t *object, const char *type);
bool lp_kube_pod_is_running(const json_t *pod);
/* Why it has ended, or is about to: "was evicted: ...", "ended with status 1: ...". */
char *lp_kube_pod_ending(const json_t *pod);

/* Tells when a pod that has not started will not. Zero it to begin. */
struct lp_kube_pod_patience {
    uint64_t complaining_ns; /* Since when there has always been a complaint, or 0. */
    uint64_t asked_ns;       /* When its events were last read. */
};

/* Call it about once a second. Fails with the reason once a fault is final, or has lasted
 * `patience_ns` and no node is being added for the pod. With `gives_up` it always fails. It reads
 * the pod's events every few seconds. */
int lp_kube_pod_check_start(struct lp_kube *cluster, const json_t *pod, uint64_t patience_ns,
                            bool gives_up, struct lp_kube_pod_patience *state,
                            struct lp_error *err);
/* Whether the pod's own status has a complaint, so that it is worth checking first. */
bool lp_kube_pod_complains(const json_t *pod);
/* Whether the API server fails to reach the pod's node. The cluster itself takes about a minute to
 * mark a node as lost. */
bool lp_kube_pod_node_is_silent(struct lp_kube *cluster, const struct lp_retry *policy,
                                const json_t *pod, uint64_t timeout_ns);
