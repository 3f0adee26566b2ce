/* A probe's connection, plain or under TLS. Every wait ends at the probe's bound, counted from when
 * the call was made, or with -EINTR soon after a signal. */
#pragma once

#include "run/probes/attempt.h"

#define LP_PROBE_HEARD_MAX ((size_t)64 * 1024)

struct lp_probe_call {
    const struct lp_probe *probe;
    char heard[LP_PROBE_HEARD_MAX]; /* The start of all that has come. */
    size_t heard_size;

    /* The rest is private. */
    uint64_t deadline_ns;
    int fd;
    struct lp_tls *tls;
    char wire[LP_TLS_RECORD_BYTES];
};

struct lp_probe_call *lp_probe_call_new(const struct lp_probe_target *target);
void lp_probe_call_freep(struct lp_probe_call **call);

/* With any handshake. */
int lp_probe_call_connect(struct lp_probe_call *call, const struct lp_address *address,
                          struct lp_error *err);
int lp_probe_call_say(struct lp_probe_call *call, const char *text, struct lp_error *err);
/* Gives the size, which is 0 at the end, or a negative errno. */
ssize_t lp_probe_call_hear(struct lp_probe_call *call, char *buffer, size_t size,
                           struct lp_error *err);

/* The error of any attempt that reached its bound. */
int lp_probe_too_late(const struct lp_probe *probe, struct lp_error *err);
