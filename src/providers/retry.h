/* A retry policy: how often a call is repeated, how long a wait lasts, and what ends either early.
 * One is shared by all the calls of a run, on every thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define LP_RETRY_DEFAULT_COUNT 7
#define LP_RETRY_DEFAULT_TIMEOUT_S 600

struct lp_retry {
    uint32_t retries;                 /* Of one call. */
    uint64_t timeout_ns;              /* Of one wait until ready or gone. */
    atomic_bool uninterruptible;      /* Set for teardown, which nothing ends early. */
    _Atomic uint64_t call_timeout_ns; /* Of one try, where it is to be shorter than usual; or 0. */
    atomic_bool yields_if_pressed;    /* It ends after all once lp_interrupt_is_repeated(). */
    bool ignores_signals;  /* For work that teardown needs too: only `cancelled` ends it. */
    atomic_bool cancelled; /* Other work has failed, so this work is of no use. */
};

/* -EINTR after Ctrl-C, or -ECANCELED once cancelled. */
int lp_retry_check(const struct lp_retry *policy, struct lp_error *err);
/* Sleeps, and ends early as above. */
int lp_retry_pause(const struct lp_retry *policy, uint64_t pause_ns, struct lp_error *err);
/* The pause before retry number `retry`, from 0: it doubles from 250 ms to 16 s, with jitter, and
 * is at least what the server asked for, up to a minute. */
uint64_t lp_retry_backoff_ns(uint32_t retry, uint64_t asked_ns);
/* The pause between two polls of a wait that began at `since_ns`; -ETIMEDOUT once it is too old. */
int lp_retry_poll(const struct lp_retry *policy, uint64_t since_ns, uint64_t timeout_ns,
                  struct lp_error *err);
