/* One attempt of a liveness probe. It blocks, for no longer than the probe's bound. */
#pragma once

#include "net/address.h"
#include "net/tls.h"
#include "net/url.h"
#include "plan/probes.h"

struct lp_probe_target {
    const struct lp_probe *probe; /* Borrowed. */
    struct lp_address address;
    struct lp_url url;
    struct lp_tls_context *tls;
};

/* Names are looked up here, once, since a look-up cannot be given a deadline. `target` starts
 * zeroed, and is the caller's to release even after an error. */
int lp_probe_target_init(struct lp_probe_target *target, const struct lp_probe *probe,
                         struct lp_error *err);
void lp_probe_target_done(struct lp_probe_target *target);

/* An error is a breach, and says why; except -EINTR, when a signal cut the attempt short. */
int lp_probe_attempt(const struct lp_probe_target *target, struct lp_error *err);
