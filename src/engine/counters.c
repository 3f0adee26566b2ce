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
}

void lp_counters_done(struct lp_counters *counters)
{
    lp_recorder_done(&counters->latency);
    lp_recorder_done(&counters->service);
    lp_recorder_done(&counters->lateness);
}

void lp_counters_fail(struct lp_counters *counters, int failure)
{
    LP_PUBLISH(counters->failed, counters->failed + 1);
    size_t i = 0;
    while (i < LP_COUNTERS_CAUSES - 1 && counters->causes[i].count &&
           counters->causes[i].failure != failure)
        i++;
    LP_PUBLISH(counters->causes[i].failure,
               i < LP_COUNTERS_CAUSES - 1 ? failure : LP_FAILURE_OTHER);
    /* Whoever sees the count must see its cause. */
    __atomic_store_n(&counters->causes[i].count, counters->causes[i].count + 1, __ATOMIC_RELEASE);
}

static char *name_failure(int failure)
{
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
    };
    if (failure >= LP_FAILURE_HTTP)
        return lp_format("http_%d", failure - LP_FAILURE_HTTP);
    for (size_t i = 0; i < LP_COUNT(names); i++)
        if (names[i].failure == failure)
            return lp_strdup(names[i].name);

    const char *symbol = strerrorname_np(failure);
    char *name = lp_strdup(symbol ? symbol : "other");
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return name;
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
    for (size_t i = 0; i < LP_COUNTERS_CAUSES; i++) {
        uint64_t count = __atomic_load_n(&counters->causes[i].count, __ATOMIC_ACQUIRE);
        if (count == 0)
            break;
        LP_AUTO(lp_freep) char *name = name_failure(LP_OBSERVE(counters->causes[i].failure));
        lp_row_add_cause(row, name, count);
    }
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
    };
    lp_row_add(row, &counts);
    for (size_t i = 0; i < LP_COUNTERS_CAUSES && counters->causes[i].count; i++) {
        LP_AUTO(lp_freep) char *name = name_failure(counters->causes[i].failure);
        lp_row_add_cause(row, name, counters->causes[i].count);
    }

    struct lp_source *source = LP_APPEND(row->sources, row->source_count);
    *source = (struct lp_source){.agent = lp_strdup("local"), .shard = shard, .ok = counters->ok};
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
