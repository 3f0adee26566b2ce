#include "engine/counters.h"

#include <ctype.h>
#include <string.h>

#define READING_TRIES 4

void lp_counters_init(struct lp_counters *tally, const char *op)
{
    *tally = (struct lp_counters){.op = op};
    lp_recorder_init(&tally->latency);
    lp_recorder_init(&tally->service);
    lp_recorder_init(&tally->lateness);
}

void lp_counters_done(struct lp_counters *tally)
{
    lp_recorder_done(&tally->latency);
    lp_recorder_done(&tally->service);
    lp_recorder_done(&tally->lateness);
}

void lp_counters_fail(struct lp_counters *tally, int failure)
{
    LP_PUBLISH(tally->failed, tally->failed + 1);
    size_t i = 0;
    while (i < LP_COUNTERS_CAUSES - 1 && tally->causes[i].count &&
           tally->causes[i].failure != failure)
        i++;
    LP_PUBLISH(tally->causes[i].failure, i < LP_COUNTERS_CAUSES - 1 ? failure : LP_FAILURE_OTHER);
    /* Whoever sees the count must see its cause. */
    __atomic_store_n(&tally->causes[i].count, tally->causes[i].count + 1, __ATOMIC_RELEASE);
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
static bool read_outcomes(const struct lp_counters *tally, bool has_service, struct lp_row *row)
{
    uint64_t timed_out = LP_OBSERVE(tally->timed_out);
    uint64_t unsent = LP_OBSERVE(tally->unsent);
    lp_recorder_snapshot(&tally->latency, &row->latency);
    if (has_service)
        lp_recorder_snapshot(&tally->service, &row->service);
    else
        lp_histogram_merge(&row->service, &row->latency);
    /* A counter moves before its sample lands. Read last, it lets no such sample pass for a
     * success, which a later lap could not take back. `service` already leaves out the unsent. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    row->timed_out = LP_OBSERVE(tally->timed_out);
    uint64_t unsent_after = LP_OBSERVE(tally->unsent);
    row->unsent = has_service ? unsent : unsent_after;
    return row->timed_out == timed_out && unsent_after == unsent &&
           (!has_service || row->service.count + unsent == row->latency.count);
}

void lp_counters_observe(const struct lp_counters *tally, bool has_service, struct lp_row *row)
{
    LP_AUTO(lp_row_done) struct lp_row seen = {0};
    for (int tries = 1; !read_outcomes(tally, has_service, &seen) && tries < READING_TRIES; tries++)
        lp_row_done(&seen);
    lp_row_add_outcomes(row, &seen);
    row->bytes += LP_OBSERVE(tally->bytes);
    for (size_t i = 0; i < LP_COUNTERS_CAUSES; i++) {
        uint64_t count = __atomic_load_n(&tally->causes[i].count, __ATOMIC_ACQUIRE);
        if (count == 0)
            break;
        LP_AUTO(lp_freep) char *name = name_failure(LP_OBSERVE(tally->causes[i].failure));
        lp_row_add_cause(row, name, count);
    }
}

struct lp_source *lp_counters_collect(const struct lp_counters *tally, bool has_service,
                                      uint32_t shard, struct lp_row *row)
{
    row->due += tally->ok + tally->failed + tally->timed_out + tally->unsent;
    row->ok += tally->ok;
    row->failed += tally->failed;
    row->timed_out += tally->timed_out;
    row->unsent += tally->unsent;
    row->sent_in_window += tally->sent_in_window;
    row->warmup_sent += tally->warmup_sent;
    row->warmup_dropped += tally->warmup_dropped;
    row->warmup_timed_out += tally->warmup_timed_out;
    row->warmup_held_ns = LP_MAX(row->warmup_held_ns, tally->warmup_held_ns);
    row->bytes += tally->bytes;
    for (size_t i = 0; i < LP_COUNTERS_CAUSES && tally->causes[i].count; i++) {
        LP_AUTO(lp_freep) char *name = name_failure(tally->causes[i].failure);
        lp_row_add_cause(row, name, tally->causes[i].count);
    }

    struct lp_source *source = LP_APPEND(row->sources, row->source_count);
    *source = (struct lp_source){.agent = lp_strdup("local"), .shard = shard, .ok = tally->ok};
    lp_recorder_collect(&tally->latency, &source->latency);
    lp_histogram_merge(&row->latency, &source->latency);
    const struct lp_recorder *service = has_service ? &tally->service : &tally->latency;
    lp_recorder_collect(service, &row->service);
    lp_recorder_collect(&tally->lateness, &row->lateness);
    source->detail = (struct lp_source_detail){
        .bytes = tally->bytes,
        .ended = tally->ended_in_window,
        .service_s = (double)service->sum_ns / 1e9,
        .queued_s = (double)tally->queued_ns / 1e9,
        .cost_s = tally->cost_s,
        .activations = tally->activations,
    };
    return source;
}
