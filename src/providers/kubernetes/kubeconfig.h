/* Which cluster to call, and as whom: from kubeconfig files, merged as kubectl merges them, or from
 * the service account of the pod that we run in. No message repeats a token or a key. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct lp_kube_source {
    /* Paths with colons between. NULL is $KUBECONFIG, else ~/.kube/config, else the pod's own
     * service account. */
    const char *kubeconfig;
    const char *context; /* NULL is the current one. */
};

/* A program that prints a credential. */
struct lp_kube_plugin {
    char **argv;        /* Ends with NULL. NULL itself if there is no plugin. */
    char **environment; /* "NAME=VALUE", likewise. */
    char *api_version, *install_hint;
    bool wants_cluster;     /* provideClusterInfo */
    bool may_ask, must_ask; /* Whether it may, and must, have the terminal. */
    char *cluster_config;   /* The cluster's extension for plugins, as JSON. */
};

/* What is absent is NULL. Paths are absolute. */
struct lp_kube_config {
    /* As a source, these two find the cluster again from any folder, whatever the current context
     * has become. Both are NULL for a pod's service account. */
    char *kubeconfig, *context;
    char *namespace; /* The context's, or the pod's. */

    char *server; /* With no last slash. */
    char *tls_server_name, *proxy_url;
    char *authority_pem;
    bool insecure;

    char *certificate_pem, *key_pem;
    char *token, *token_file;
    struct lp_kube_plugin plugin;
    char **impersonation; /* Headers, "Name: value". Ends with NULL. */
};

/* Reads files, and runs and calls nothing. -EINVAL, with the place, for whatever is wrong. */
int lp_kube_config_load(const struct lp_kube_source *source, struct lp_kube_config *out,
                        struct lp_error *err);
void lp_kube_config_done(struct lp_kube_config *config);
