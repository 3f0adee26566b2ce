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
    LP_FAILURE_OTHER,
    LP_FAILURE_HTTP = 1000, /* Plus the status. */
};

#define LP_COUNTERS_CAUSES 64

struct lp_counters {
    const char *op;
    uint64_t ok;
    uint64_t failed, timed_out, unsent; /* live */
    uint64_t sent_in_window;
    uint64_t warmup_sent, warmup_dropped, warmup_timed_out, warmup_held_ns;
    uint64_t ended_in_window;        /* live */
    uint64_t bytes;                  /* live */
    uint64_t queued_ns, activations; /* In a fair queue, */
    double cost_s;                   /* and what it charged. */
    struct lp_recorder latency, service, lateness;
    struct {
        int failure;
        uint64_t count;
    } causes[LP_COUNTERS_CAUSES]; /* live */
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
/* While the shard runs: adds the histograms, the causes, `timed_out`, `unsent` and `bytes` so far
 * to the row. Without `has_service`, latency stands for service. */
void lp_counters_observe(const struct lp_counters *counters, bool has_service, struct lp_row *row);
/* Adds the counters to its row, as the source `shard`. Where requests never wait for their turn,
 * `service` was not recorded, being the same as `latency`. */
struct lp_source *lp_counters_collect(const struct lp_counters *counters, bool has_service,
                                      uint32_t shard, struct lp_row *row);
