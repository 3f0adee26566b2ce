/* The figures of a load run: steps, each with a row per job and operation. */
#pragma once

#include "base/node.h"
#include "base/units.h"
#include "load/agent_status.h"
#include "load/backlog.h"
#include "load/spans.h"
#include "load/timeline.h"
#include "result/inputs.h"
#include "result/result.h"
#include "stats/histogram.h"

/* A progression varies one key; a grid, two. */
#define LP_AXES_MAX 2

/* A key that the steps vary. */
struct lp_varied {
    char *key; /* "reads.parallelism" */
    bool numeric;
    enum lp_unit unit;
};

/* What a varied key was at one step. */
struct lp_value {
    char *text;    /* As a plan would have it: "16", "4KiB", "randread". */
    double number; /* In the unit's base (bytes, nanoseconds); NAN for a key that is not numeric. */
};

struct lp_cause {
    char *name; /* "http_503", "refused"; or a status, "200" */
    uint64_t count;
};

/* The first reply that failed for one cause. Whoever fills it cuts it short and masks secrets. */
struct lp_failure_sample {
    char *cause;   /* As in the row's causes. */
    char *request; /* The request's name; may be NULL. */
    char *detail;  /* What was wrong: "the body lacks \"ok\""; may be NULL. */
    char *reply;   /* The status line and the start of the body, as UTF-8; may be NULL. */
};

/* The sessions that were due inside the window: started = completed + failed + unfinished. */
struct lp_sessions {
    uint64_t started, completed;
    uint64_t failed;             /* Stopped at a step that did not succeed. */
    uint64_t unfinished;         /* Cut off by the end of the run. */
    uint64_t skipped_steps;      /* Never due, because their session had stopped. */
    struct lp_histogram latency; /* Of the completed ones, from due to the last reply. */
    struct lp_histogram service; /* The same, less the time that their steps waited to be sent. */
};

/* What io_tester's report says of a shard beyond its latency. Not saved. */
struct lp_source_detail {
    uint64_t bytes;       /* Of successes inside the window. */
    uint64_t ended;       /* Those successes. */
    double active_s;      /* The part of the window in which this shard ran the job. */
    double service_s;     /* Summed over the requests. */
    double queued_s;      /* Time in longpole's own fair queue, summed over the requests. */
    double starved_s;     /* Time with requests in that queue and none out. */
    double cost_s;        /* Device time that the scheduler charged. */
    uint64_t activations; /* How often the job's part of the queue stopped being empty. */
    uint64_t wraps;       /* How often a sequential job started its file again. */
    uint32_t depth_p50, depth_p90, depth_max; /* Requests out, sampled over time. */
};

#define LP_ALL_SHARDS UINT32_MAX

/* One shard's part of a row; or, once merged, an agent's or a file's. */
struct lp_source {
    char *agent;
    uint32_t shard; /* Or LP_ALL_SHARDS. */
    uint64_t ok, failed;
    struct lp_histogram latency;
    struct lp_source_detail detail;
    char *host; /* The agent's physical host; NULL outside a fleet. */
};

/* The connections to one of a name's addresses. */
struct lp_address_use {
    char *address;
    uint64_t opened, answered, failed;
    struct lp_histogram service; /* Of the answered requests. */
};

/* What a disk job ran on; each may be NULL. Parts that differ are listed, with ", " between. */
struct lp_row_storage {
    char *device, *model, *file_system;
};

/* The last window of a disk job with `steady`, over all that is judged with it. */
struct lp_row_steady {
    bool known; /* False for any other job. */
    bool attained;
    double criterion, deviation, slope; /* Zeroes, like the means, before a whole window. */
    double per_second, bytes_per_s;
};

/* A group, a port or a sender that lost far more packets than the others of its kind. */
struct lp_lossy_part {
    char *name;              /* "group 239.255.76.9", "port 12001" or "sender 2" */
    uint64_t receivers;      /* At which it stood out. */
    uint64_t expected, lost; /* At those. */
    uint64_t of;             /* How many of its kind divide the row's packets evenly. */
};

/* What the receivers of a multicast job saw, beyond each packet's outcome. */
struct lp_packets {
    uint64_t receivers;  /* 0 in any other row. */
    uint64_t reordered;  /* Of the `ok` ones: those that came after a later one of their stream. */
    uint64_t duplicates; /* Further copies, which have no outcome. */
    uint64_t clock_error_ns; /* The most by which any latency may be off; 0 on one clock. */
    /* In the window: when a loss was first presumed that proved to be none. 0 if none did. */
    uint64_t corrected_from_ns;
    struct lp_histogram jitter; /* How much the latency changed between a stream's arrivals. */
    struct lp_lossy_part *lossy;
    size_t lossy_count;
};

/* A job's connections, over all shards. */
struct lp_connections {
    bool known;       /* False for a job that has none. */
    char *protocol;   /* What `auto` chose, or NULL. A sum lists those that differ. */
    uint64_t asked;   /* To be held; 0 where the plan names no number, or none is kept alive. */
    double held;      /* Open, as a mean over the window. */
    uint64_t opened;  /* Inside the window. */
    uint64_t resent;  /* Requests that met a connection already closed, and went on a new one. */
    uint64_t resumed; /* TLS handshakes inside the window that resumed a session. */
    struct lp_address_use *addresses; /* Added by address. */
    size_t address_count;
};

/* What another tool's file did not say of a row. Those members are saved as null. */
struct lp_unknown {
    bool outcomes; /* All but `ok`: due, failed, timed_out, unsent, causes and sent_in_window. */
    bool warmup, bytes, service;
};

struct lp_row {
    char *name; /* The job's; in a sub-row, the request's or the phase's. */
    char *op;   /* "read", "write", "http" */

    /* Requests due inside the window: due = ok + failed + timed_out + unsent. */
    uint64_t due, ok, failed, timed_out, unsent;
    struct lp_cause *causes; /* Of the failed ones. */
    size_t cause_count;
    uint64_t sent_in_window; /* Of those due; the rest is the shortfall. */
    /* Outside the identity above: sent during the warm-up, and still owed when it ended. */
    uint64_t warmup_sent, warmup_dropped;
    /* Of those sent: how many timed out after the window had opened, and the longest that one was
     * out inside it. Such a stall holds its slot, yet is in no histogram. */
    uint64_t warmup_timed_out, warmup_held_ns;

    /* Successes that ended inside the window. */
    uint64_t bytes;
    double per_second; /* Their number, over active_s. */
    /* The part of the window in which the job ran: all of it, unless the job reached its own end
     * or ran after another. */
    double active_s;
    struct lp_spans ran; /* When that was. */

    double rate;          /* Asked for, a second; NAN in a closed loop. */
    double concurrency;   /* The mean number of requests out, over active_s; 0 if not known. */
    uint32_t parallelism; /* The most requests that could be out at once, over all shards. */

    struct lp_histogram latency;  /* From the due time; count = ok + timed_out + unsent. */
    struct lp_histogram service;  /* From the send; count = ok + timed_out. */
    struct lp_histogram lateness; /* With a rate: from when a request could be sent to its send. */
    struct lp_connections connections;
    struct lp_row_storage storage;
    struct lp_row_steady steady;
    struct lp_packets packets;
    struct lp_source *sources;
    size_t source_count;
    struct lp_unknown unknown;
    struct lp_timeline timeline;
    struct lp_backlog backlog; /* Only with a rate. */

    /* Of the requests due inside the window, for a protocol that has replies. */
    struct lp_cause *statuses; /* Every reply, whether it was a success or not. */
    size_t status_count;
    uint64_t reply_bytes; /* The bodies of the `ok` ones. Known only where there are statuses. */
    struct lp_failure_sample *first_failures;
    size_t first_failure_count;
    struct lp_histogram first_byte;   /* From the send. */
    struct lp_histogram connect, tls; /* One sample for each connection or handshake. */
    struct lp_sessions sessions;

    /* Sub-rows: each list, unless it is empty, divides the row's requests among its items. Of a
     * sub-row only these are kept: name, the outcomes, causes, sent_in_window, statuses,
     * reply_bytes, latency, service (only where requests wait for their turn), backlog, rate,
     * per_second and active_s. A request belongs to the phase in which it was due. */
    struct lp_row *requests, *phases;
    size_t request_count, phase_count;
};

extern const struct lp_json_field lp_row_fields[];

/* One measurement: one repeat at one setting. */
struct lp_step {
    struct lp_value values[LP_AXES_MAX]; /* One for each varied key. */
    uint32_t repeat;                     /* From 1. */
    double window_s;
    double drain_s; /* With nothing due, waiting for answers: between stages, and at the end. */
    double pause_s; /* With nothing due, between the previous step's window and this one's load. */
    /* Inside the window: longpole was stopped; and the worst shard was ready but had no CPU. */
    double suspended_s, starved_s;
    struct lp_throttling throttling; /* In a fleet, the worst agent's. */
    char *disturbed; /* Why the step is no evidence either way, and not judged; or NULL. */
    bool partial;    /* Cut short by a signal or a fault, so not judged against the limits. */
    char **broken_limits;
    size_t broken_count;
    uint32_t agents_expected, agents_reported;
    struct lp_agents roll;

    char *backend; /* The I/O path that ran: "io_uring" or "epoll". */
    bool registered_buffers;
    double cpu_s; /* Used by all shards inside the window. */
    double busy;  /* The share of the window that the busiest shard ran or waited for a CPU. */

    struct lp_row *rows;
    size_t row_count;
};

/* What a search found. A value without text is "none". */
struct lp_search {
    bool ran;
    struct lp_value highest_held, lowest_broken;
    char *answer; /* A whole sentence, for the headline; may be NULL. */
};

struct lp_load {
    char *name;           /* The plan's; may be NULL. */
    struct lp_node *plan; /* Resolved, secrets removed; may be NULL. */
    struct lp_varied varied[LP_AXES_MAX];
    size_t varied_count;
    struct lp_step *steps; /* In the order they ran; the repeats of a setting are neighbours. */
    size_t step_count;
    size_t skipped; /* Settings not run because they lay beyond one that broke a limit. */
    struct lp_search search;
    struct lp_inputs inputs; /* Only a merged result has any. */
};

void lp_load_done(struct lp_load *load);
void lp_step_done(struct lp_step *step);
void lp_row_done(struct lp_row *row);

/* "parallelism 16" or "reads.rate 1000, writes.rate 50"; empty when nothing varies. New. */
char *lp_load_label(const struct lp_load *load, const struct lp_value *values);
/* The key as a sentence names it: without its job where that leaves no doubt. Borrowed. */
const char *lp_load_key_name(const struct lp_load *load, size_t axis);
bool lp_load_same_setting(const struct lp_load *load, const struct lp_step *a,
                          const struct lp_step *b);
/* How many steps from `first` on are repeats of the same setting. */
size_t lp_load_repeats(const struct lp_load *load, size_t first);

static inline bool lp_step_is_judged(const struct lp_step *step)
{
    return !step->partial && !step->disturbed;
}

enum lp_verdict {
    LP_VERDICT_HELD,
    LP_VERDICT_BROKEN,   /* In more than half of the repeats that were judged. */
    LP_VERDICT_UNJUDGED, /* None was. */
};
/* The one judgement of a setting, from which the progression, the answer and the exit status
 * all follow. */
enum lp_verdict lp_steps_verdict(const struct lp_step *repeats, size_t count);
bool lp_load_any_held(const struct lp_load *load);
/* Whether some setting was judged at all. */
bool lp_load_any_judged(const struct lp_load *load);

void lp_connections_add(struct lp_connections *sum, const struct lp_connections *part);
/* By what share fewer were held than asked; 0 if it comes to less than half a connection. */
double lp_connections_lack(const struct lp_connections *connections);

/* NULL if the step has no such row. */
struct lp_row *lp_step_find_row(const struct lp_step *step, const char *name, const char *op);
/* The row's active_s or, where that is not known, the window. */
double lp_row_active_s(const struct lp_step *step, const struct lp_row *row);
/* How many rows, one for each operation, the job has. */
size_t lp_step_rows_of(const struct lp_step *step, const char *name);
void lp_row_add_cause(struct lp_row *row, const char *name, uint64_t count);
void lp_row_add_status(struct lp_row *row, const char *status, uint64_t count);
/* Copies the sample, unless the row has one of that cause and request, or has many. */
void lp_row_add_first_failure(struct lp_row *row, const struct lp_failure_sample *sample);
/* Each appends a sub-row whose rates and time are unknown. The pointer lasts until the next. */
struct lp_row *lp_row_add_request(struct lp_row *row, const char *name);
struct lp_row *lp_row_add_phase(struct lp_row *row, const char *name);
/* Adds the counts, sub-rows, causes, histograms and connections; not the rates, times, sources or
 * timeline. What either does not know is unknown. */
void lp_row_add(struct lp_row *sum, const struct lp_row *part);
/* (failed + timed_out + unsent) / due, and the share of due not sent inside the window. NAN when
 * nothing was due, or the outcomes are unknown. */
double lp_row_errors(const struct lp_row *row);
double lp_row_shortfall(const struct lp_row *row);
/* A count of the row's `packets` as a share of those that arrived; NAN if none did. */
double lp_row_packet_share(const struct lp_row *row, uint64_t count);
/* How many of the row's requests failed for this cause. */
uint64_t lp_row_cause_count(const struct lp_row *row, const char *name);
/* The row's sessions that came to an end, as a sub-row. It borrows from the row, and is not to be
 * released. */
struct lp_row lp_row_of_sessions(const struct lp_row *row);
/* A sub-row's own rate or, if it has none, its share of the row's. */
double lp_sub_row_per_second(const struct lp_row *row, const struct lp_row *part);
/* Of the replies that ended a request, the share that sent it elsewhere; NAN if there were none. */
double lp_row_redirected(const struct lp_row *row);
/* Whether it has intervals, and they hold all its samples and errors, so can stand in for it. */
bool lp_row_has_intervals(const struct lp_row *row);

extern const struct lp_result_kind lp_load_kind;

/* The figures of a result of this kind. */
static inline struct lp_load *lp_load_of(const struct lp_result *result)
{
    return lp_result_body(result, &lp_load_kind);
}
