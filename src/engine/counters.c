#include "engine/counters.h"

#include <ctype.h>
#include <string.h>

#define READING_TRIES 4

void lp_counters_init(struct lp_counters *counters, const char *op)
{
    *counters = (struct lp_counters){.op = op};
    lp_recorder_init(&counters->latency);
    lp_recorder_init(&counters->service);
    lp_recorder_init(&counters->lateness);
    lp_recorder_init(&counters->sessions.completed);
    lp_recorder_init(&counters->sessions.service);
    for (size_t i = 0; i < LP_TIMING_COUNT; i++)
        lp_recorder_init(&counters->timings[i]);
}

void lp_counters_done(struct lp_counters *counters)
{
    lp_recorder_done(&counters->latency);
    lp_recorder_done(&counters->service);
    lp_recorder_done(&counters->lateness);
    lp_recorder_done(&counters->sessions.completed);
    lp_recorder_done(&counters->sessions.service);
    for (size_t i = 0; i < LP_TIMING_COUNT; i++)
        lp_recorder_done(&counters->timings[i]);
}

void lp_counters_fail(struct lp_counters *counters, int failure)
{
    LP_PUBLISH(counters->failed, counters->failed + 1);
    lp_codes_add(counters->causes, LP_COUNTERS_CAUSES, failure);
}

char *lp_failure_name(int failure)
{
    static const char *const grpc_statuses[] = {
        "ok",
        "cancelled",
        "unknown",
        "invalid_argument",
        "deadline_exceeded",
        "not_found",
        "already_exists",
        "permission_denied",
        "resource_exhausted",
        "failed_precondition",
        "aborted",
        "out_of_range",
        "unimplemented",
        "internal",
        "unavailable",
        "data_loss",
        "unauthenticated",
    };
    static const struct {
        int failure;
        const char *name;
    } names[] = {
        {ECONNREFUSED, "refused"},
        {ECONNRESET, "reset"},
        {EPIPE, "reset"},
        {EHOSTUNREACH, "unreachable"},
        {ENETUNREACH, "unreachable"},
        {EADDRNOTAVAIL, "out_of_ports"},
        {EADDRINUSE, "out_of_ports"},
        {EMFILE, "out_of_descriptors"},
        {ENFILE, "out_of_descriptors"},
        {ENOSPC, "no_space"},
        {EDQUOT, "no_space"},
        {EIO, "io_error"},
        {LP_FAILURE_SHORT, "short"},
        {LP_FAILURE_CLOSED, "closed"},
        {LP_FAILURE_TRUNCATED, "truncated"},
        {LP_FAILURE_MALFORMED, "malformed"},
        {LP_FAILURE_TLS, "tls"},
        {LP_FAILURE_OVERSIZED, "oversized"},
        {LP_FAILURE_WRONG_PROTOCOL, "wrong_protocol"},
        {LP_FAILURE_STREAM_RESET, "stream_reset"},
        {LP_FAILURE_STREAM_REFUSED, "stream_refused"},
        {LP_FAILURE_BAD_MESSAGE, "bad_message"},
        {LP_FAILURE_UNEXPECTED, "unexpected"},
        {LP_FAILURE_REDIRECT, "redirect"},
        {LP_FAILURE_VERIFY, "verify"},
        {LP_FAILURE_LOST, "lost"},
        {LP_FAILURE_RECEIVE_OVERFLOW, "receive_overflow"},
        {LP_FAILURE_SEND_OVERFLOW, "send_overflow"},
    };
    if (failure >= LP_FAILURE_HTTP)
        return lp_format("http_%d", failure - LP_FAILURE_HTTP);
    if (failure >= LP_FAILURE_GRPC && failure - LP_FAILURE_GRPC < (int)LP_COUNT(grpc_statuses))
        return lp_format("grpc_%s", grpc_statuses[failure - LP_FAILURE_GRPC]);
    for (size_t i = 0; i < LP_COUNT(names); i++)
        if (names[i].failure == failure)
            return lp_strdup(names[i].name);

    const char *symbol = strerrorname_np(failure);
    char *name = lp_strdup(symbol ? symbol : "other");
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return name;
}

static char *name_status(int status)
{
    return lp_format("%d", status);
}

static void read_codes(const struct lp_code_count *codes, size_t room, char *(*name_of)(int code),
                       void (*add)(struct lp_row *row, const char *name, uint64_t count),
                       struct lp_row *row)
{
    for (size_t i = 0; i < room; i++) {
        uint64_t count = __atomic_load_n(&codes[i].count, __ATOMIC_ACQUIRE);
        if (count == 0)
            return;
        LP_AUTO(lp_freep) char *name = i < room - 1 ? name_of(LP_OBSERVE(codes[i].code)) : NULL;
        add(row, name ? name : "other", count);
    }
}

void lp_codes_read_causes(const struct lp_code_count *codes, size_t room, struct lp_row *row)
{
    read_codes(codes, room, lp_failure_name, lp_row_add_cause, row);
}

void lp_codes_read_statuses(const struct lp_code_count *codes, size_t room, struct lp_row *row)
{
    read_codes(codes, room, name_status, lp_row_add_status, row);
}

/* Once the times of the completed ones have been added. */
static void count_sessions(const struct lp_counters *counters, struct lp_sessions *sessions)
{
    sessions->failed += LP_OBSERVE(counters->sessions.failed);
    sessions->unfinished += LP_OBSERVE(counters->sessions.unfinished);
    sessions->skipped_steps += LP_OBSERVE(counters->sessions.skipped_steps);
    sessions->completed = sessions->latency.count;
    sessions->started = sessions->completed + sessions->failed + sessions->unfinished;
}

/* False if requests ended meanwhile, so that the parts of the reading disagree. */
static bool read_outcomes(const struct lp_counters *counters, bool has_service, struct lp_row *row)
{
    uint64_t timed_out = LP_OBSERVE(counters->timed_out);
    uint64_t unsent = LP_OBSERVE(counters->unsent);
    lp_recorder_snapshot(&counters->latency, &row->latency);
    if (has_service)
        lp_recorder_snapshot(&counters->service, &row->service);
    else
        lp_histogram_merge(&row->service, &row->latency);
    /* A counter moves before its sample lands. Read last, it lets no such sample pass for a
     * success, which a later interval could not take back. `service` already leaves out the unsent.
     */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    row->timed_out = LP_OBSERVE(counters->timed_out);
    uint64_t unsent_after = LP_OBSERVE(counters->unsent);
    row->unsent = has_service ? unsent : unsent_after;
    return row->timed_out == timed_out && unsent_after == unsent &&
           (!has_service || row->service.count + unsent == row->latency.count);
}

void lp_counters_observe(const struct lp_counters *counters, bool has_service, struct lp_row *row)
{
    LP_AUTO(lp_row_done) struct lp_row seen = {0};
    for (int tries = 1; !read_outcomes(counters, has_service, &seen) && tries < READING_TRIES;
         tries++)
        lp_row_done(&seen);
    lp_row_add(row, &seen);
    row->bytes += LP_OBSERVE(counters->bytes);
    row->reply_bytes += LP_OBSERVE(counters->reply_bytes);
    lp_codes_read_causes(counters->causes, LP_COUNTERS_CAUSES, row);
    lp_codes_read_statuses(counters->statuses, LP_COUNTERS_CAUSES, row);
    lp_recorder_snapshot(&counters->sessions.completed, &row->sessions.latency);
    count_sessions(counters, &row->sessions);
}

struct lp_source *lp_counters_collect(const struct lp_counters *counters, bool has_service,
                                      uint32_t shard, struct lp_row *row)
{
    const struct lp_row counts = {
        .due = counters->ok + counters->failed + counters->timed_out + counters->unsent,
        .ok = counters->ok,
        .failed = counters->failed,
        .timed_out = counters->timed_out,
        .unsent = counters->unsent,
        .sent_in_window = counters->sent_in_window,
        .warmup_sent = counters->warmup_sent,
        .warmup_dropped = counters->warmup_dropped,
        .warmup_timed_out = counters->warmup_timed_out,
        .warmup_held_ns = counters->warmup_held_ns,
        .bytes = counters->bytes,
        .reply_bytes = counters->reply_bytes,
    };
    lp_row_add(row, &counts);
    lp_codes_read_causes(counters->causes, LP_COUNTERS_CAUSES, row);
    lp_codes_read_statuses(counters->statuses, LP_COUNTERS_CAUSES, row);
    lp_backlog_merge(&row->backlog, &counters->backlog);
    lp_recorder_collect(&counters->timings[LP_TIMING_FIRST_BYTE], &row->first_byte);
    lp_recorder_collect(&counters->timings[LP_TIMING_CONNECT], &row->connect);
    lp_recorder_collect(&counters->timings[LP_TIMING_TLS], &row->tls);
    lp_recorder_collect(&counters->sessions.completed, &row->sessions.latency);
    lp_recorder_collect(&counters->sessions.service, &row->sessions.service);
    count_sessions(counters, &row->sessions);

    struct lp_source *source = LP_APPEND(row->sources, row->source_count);
    *source = (struct lp_source){.agent = lp_strdup("local"),
                                 .shard = shard,
                                 .ok = counters->ok,
                                 .failed = counters->failed};
    lp_recorder_collect(&counters->latency, &source->latency);
    lp_histogram_merge(&row->latency, &source->latency);
    const struct lp_recorder *service = has_service ? &counters->service : &counters->latency;
    lp_recorder_collect(service, &row->service);
    lp_recorder_collect(&counters->lateness, &row->lateness);
    source->detail = (struct lp_source_detail){
        .bytes = counters->bytes,
        .ended = counters->ended_in_window,
        .service_s = (double)service->sum_ns / 1e9,
        .queued_s = (double)counters->queued_ns / 1e9,
        .cost_s = counters->cost_s,
        .activations = counters->activations,
    };
    return source;
}
