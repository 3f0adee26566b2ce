/* A port-forward: carries this process's connections to a port of a pod, through the API server,
 * on a thread of its own. Debian 12's libcurl cannot speak WebSocket, so the upgrade and the frames
 * are ours. It carries one connection at a time. */
#pragma once

#include "providers/kubernetes/api.h"

struct lp_kube_tunnel;

/* Listens on the abstract Unix socket `name`, which leaves no file and admits no other process.
 * `pod` is the pod's path. Borrows the cluster and the policy, whose cancelling must come before
 * the close. */
int lp_kube_tunnel_open(struct lp_kube *cluster, const struct lp_retry *policy, const char *pod,
                        uint16_t port, const char *name, struct lp_kube_tunnel **out,
                        struct lp_error *err);
/* Why the last connection failed, as a new string; NULL if it did not. */
char *lp_kube_tunnel_failure(struct lp_kube_tunnel *tunnel);
void lp_kube_tunnel_close(struct lp_kube_tunnel *tunnel); /* Accepts NULL. */
