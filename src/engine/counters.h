/* One shard's counts for one job and operation. The shard writes; the thread that shows progress
 * may read the members marked "live", and the recorders, while it does. */
#pragma once

#include "load/load.h"
#include "stats/recorder.h"

/* Why a request failed: an errno, or one of these. */
enum lp_failure {
    LP_FAILURE_SHORT = 500, /* Fewer bytes were read or written than asked. */
    LP_FAILURE_CLOSED,      /* The server closed with no reply. */
    LP_FAILURE_TRUNCATED,   /* It closed in the middle of one. */
    LP_FAILURE_MALFORMED,
    LP_FAILURE_OVERSIZED,
    LP_FAILURE_TLS,
    LP_FAILURE_WRONG_PROTOCOL,
    LP_FAILURE_STREAM_RESET,
    LP_FAILURE_STREAM_REFUSED,
    LP_FAILURE_BAD_MESSAGE,
    LP_FAILURE_UNEXPECTED, /* The reply failed a check. */
    LP_FAILURE_REDIRECT,   /* There were too many, or one could not be followed. */
    LP_FAILURE_VERIFY,
    LP_FAILURE_LOST,             /* A packet did not arrive within the timeout. */
    LP_FAILURE_RECEIVE_OVERFLOW, /* It did, and our own socket had no room for it. */
    LP_FAILURE_SEND_OVERFLOW,    /* This machine had no room to queue it for sending. */
    LP_FAILURE_OTHER,
    LP_FAILURE_GRPC = 900,  /* Plus the grpc-status, 1 to 16. */
    LP_FAILURE_HTTP = 1000, /* Plus the status. */
};

/* What a row calls the failure. New. */
char *lp_failure_name(int failure);

enum lp_outcome {
    LP_OUTCOME_OK,
    LP_OUTCOME_FAILED,
    LP_OUTCOME_OVERDUE,    /* Answered after its timeout, so its true latency is known. */
    LP_OUTCOME_UNANSWERED, /* Both of these are `timed_out`. */
    LP_OUTCOME_UNSENT,
};

static inline bool lp_outcome_is_lower_bound(enum lp_outcome outcome)
{
    return outcome == LP_OUTCOME_UNANSWERED || outcome == LP_OUTCOME_UNSENT;
}

enum lp_timing {
    LP_TIMING_FIRST_BYTE,
    LP_TIMING_CONNECT,
    LP_TIMING_TLS,
    LP_TIMING_COUNT,
};

/* Failures or statuses are counted in a short list, which is live. Its last entry takes all the
 * codes that found no room. */
struct lp_code_count {
    int code;
    uint64_t count;
};

static inline void lp_codes_add(struct lp_code_count *codes, size_t room, int code)
{
    if (codes->code == code && codes->count > 0) {
        LP_PUBLISH(codes->count, codes->count + 1);
        return;
    }
    struct lp_code_count *at = codes;
    while (at < codes + room - 1 && at->count > 0 && at->code != code)
        at++;
    LP_PUBLISH(at->code, code);
    /* Whoever sees the count must see its code. */
    __atomic_store_n(&at->count, at->count + 1, __ATOMIC_RELEASE);
}

/* Each adds the list to the row's. */
void lp_codes_read_causes(const struct lp_code_count *codes, size_t room, struct lp_row *row);
void lp_codes_read_statuses(const struct lp_code_count *codes, size_t room, struct lp_row *row);

#define LP_COUNTERS_CAUSES 64

struct lp_counters {
    const char *op;
    uint64_t ok;
    uint64_t failed, timed_out, unsent; /* live */
    uint64_t sent_in_window;
    uint64_t warmup_sent, warmup_dropped, warmup_timed_out, warmup_held_ns;
    uint64_t ended_in_window;        /* live */
    uint64_t bytes, reply_bytes;     /* live */
    uint64_t out_ns;                 /* Summed over requests, inside the window. */
    uint64_t queued_ns, activations; /* In a fair queue, */
    double cost_s;                   /* and what it charged. */
    struct lp_recorder latency, service, lateness;
    struct lp_recorder timings[LP_TIMING_COUNT];
    struct lp_code_count statuses[LP_COUNTERS_CAUSES], causes[LP_COUNTERS_CAUSES];
    struct lp_backlog backlog;
    struct {
        uint64_t failed, unfinished, skipped_steps; /* live */
        struct lp_recorder completed, service;
    } sessions;
};

void lp_counters_init(struct lp_counters *counters, const char *op);
void lp_counters_done(struct lp_counters *counters);

/* Raises `timed_out` or `unsent`, before the request's samples are recorded. Whoever sees those
 * must see the count, also on a CPU that reorders stores. */
#define LP_COUNTERS_GIVE_UP(counter)                                                               \
    do {                                                                                           \
        LP_PUBLISH(counter, (counter) + 1);                                                        \
        __atomic_thread_fence(__ATOMIC_RELEASE);                                                   \
    } while (0)

void lp_counters_fail(struct lp_counters *counters, int failure);
/* While the shard runs: adds the latency, service, causes, statuses, sessions, `timed_out`,
 * `unsent` and bytes so far to the row. Without `has_service`, latency stands for service. */
void lp_counters_observe(const struct lp_counters *counters, bool has_service, struct lp_row *row);
/* Adds the counters to its row, as the source `shard`. Where requests never wait for their turn,
 * `service` was not recorded, being the same as `latency`. */
struct lp_source *lp_counters_collect(const struct lp_counters *counters, bool has_service,
                                      uint32_t shard, struct lp_row *row);
