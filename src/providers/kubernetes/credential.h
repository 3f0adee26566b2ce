/* What proves to a cluster who we are, kept fresh: a token file is read again each minute, and a
 * plugin is run again shortly before what it gave expires. Any thread may use a login. */
#pragma once

#include <pthread.h>

#include "providers/kubernetes/kubeconfig.h"
#include "providers/retry.h"

struct lp_kube_credential {
    char *token, *certificate_pem, *key_pem; /* Any may be NULL. */
    uint64_t number;                         /* Counts up from 1 with each renewal. */
};

struct lp_kube_login {
    const struct lp_kube_config *config; /* Both are borrowed. */
    const struct lp_retry *policy;

    pthread_mutex_t lock; /* Of the rest. */
    struct lp_kube_credential current;
    uint64_t renew_ns;
};

void lp_kube_login_init(struct lp_kube_login *login, const struct lp_kube_config *config,
                        const struct lp_retry *policy);
void lp_kube_login_done(struct lp_kube_login *login);

/* A copy of the credential. It is renewed first if its number is not above `refused`, so many
 * threads that meet a 401 cause one renewal. -EKEYEXPIRED if none can be had, or -EINTR. */
int lp_kube_login_get(struct lp_kube_login *login, uint64_t refused, struct lp_kube_credential *out,
                      struct lp_error *err);
/* Whether a renewal could give another credential. */
bool lp_kube_login_renews(const struct lp_kube_login *login);
void lp_kube_credential_done(struct lp_kube_credential *credential);
