#include "engine/breakdown.h"

#include <stdlib.h>

/* The requests come first, and then the phases. */
static size_t sub_row_count(const struct lp_breakdown *breakdown)
{
    return breakdown->name_count + (size_t)breakdown->job->op_count * breakdown->job->phase_count;
}

static struct lp_phase_counters *phase_of(const struct lp_breakdown *breakdown, uint32_t shard,
                                          uint32_t op, uint32_t phase)
{
    return &breakdown->shards[shard].phases[op * breakdown->job->phase_count + phase];
}

static struct lp_sub_counters *counters_of(const struct lp_breakdown *breakdown, uint32_t shard,
                                           size_t sub_row)
{
    const struct lp_shard_breakdown *own = &breakdown->shards[shard];
    return sub_row < breakdown->name_count ? &own->requests[sub_row]
                                           : &own->phases[sub_row - breakdown->name_count].outcomes;
}

void lp_breakdown_init(struct lp_breakdown *breakdown, const struct lp_job *job,
                       const char *const *names, uint32_t name_count)
{
    *breakdown = (struct lp_breakdown){
        .job = job,
        .name_count = name_count ? name_count : job->request_count,
        .shards = lp_alloc_array(job->shard_count, sizeof *breakdown->shards),
    };
    breakdown->names = lp_alloc_array(breakdown->name_count, sizeof *breakdown->names);
    for (uint32_t i = 0; i < breakdown->name_count; i++)
        breakdown->names[i] = name_count ? names[i] : job->requests[i].name;
    for (uint32_t shard = 0; shard < job->shard_count; shard++) {
        struct lp_shard_breakdown *own = &breakdown->shards[shard];
        if (breakdown->name_count > 0)
            own->requests = lp_alloc_array(breakdown->name_count, sizeof *own->requests);
        if (job->phase_count > 0)
            own->phases =
                lp_alloc_array((size_t)job->op_count * job->phase_count, sizeof *own->phases);
    }
    /* One large block comes straight from the kernel, so only pages with samples take memory. */
    breakdown->slots =
        lp_alloc_array(2 * sub_row_count(breakdown) * (size_t)LP_HISTOGRAM_SLOTS, sizeof(uint64_t));
    for (size_t i = 0; i < sub_row_count(breakdown); i++) {
        uint64_t *slots = breakdown->slots + 2 * i * (size_t)LP_HISTOGRAM_SLOTS;
        for (uint32_t shard = 0; shard < job->shard_count; shard++) {
            struct lp_sub_counters *own = counters_of(breakdown, shard, i);
            own->latency = (struct lp_recorder){.counts = slots, .min_ns = UINT64_MAX};
            own->service = (struct lp_recorder){.counts = slots + (size_t)LP_HISTOGRAM_SLOTS,
                                                .min_ns = UINT64_MAX};
        }
    }
}

void lp_breakdown_done(struct lp_breakdown *breakdown)
{
    if (!breakdown->job)
        return;
    free(breakdown->slots);
    for (uint32_t shard = 0; shard < breakdown->job->shard_count; shard++) {
        free(breakdown->shards[shard].requests);
        free(breakdown->shards[shard].phases);
    }
    free(breakdown->shards);
    free(breakdown->names);
}

static void record_shared(struct lp_recorder *recorder, enum lp_outcome outcome, uint64_t value_ns)
{
    if (lp_outcome_is_lower_bound(outcome) &&
        (recorder->at_least_ns == 0 || value_ns < recorder->at_least_ns))
        LP_PUBLISH(recorder->at_least_ns, LP_MAX(value_ns, 1));
    __atomic_fetch_add(&recorder->counts[lp_histogram_slot(value_ns)], 1, __ATOMIC_RELAXED);
    recorder->sum_ns += value_ns;
    if (value_ns < recorder->min_ns)
        LP_PUBLISH(recorder->min_ns, value_ns);
    if (value_ns > recorder->max_ns)
        LP_PUBLISH(recorder->max_ns, value_ns);
}

void lp_sub_counters_add(struct lp_sub_counters *counters, enum lp_outcome outcome, uint64_t detail,
                         uint64_t wait_ns)
{
    if (outcome == LP_OUTCOME_FAILED) {
        lp_codes_add(counters->causes, LP_SUB_ROW_CODES, (int)detail);
        return;
    }
    if (outcome == LP_OUTCOME_OK)
        LP_PUBLISH(counters->reply_bytes, counters->reply_bytes + detail);
    else if (outcome == LP_OUTCOME_UNSENT)
        LP_COUNTERS_GIVE_UP(counters->unsent);
    else
        LP_COUNTERS_GIVE_UP(counters->timed_out);
    record_shared(&counters->latency, outcome, wait_ns);
}

void lp_sub_counters_add_service(struct lp_sub_counters *counters, enum lp_outcome outcome,
                                 uint64_t service_ns)
{
    if (outcome != LP_OUTCOME_FAILED && outcome != LP_OUTCOME_UNSENT)
        record_shared(&counters->service, outcome, service_ns);
}

static void read_shared(const struct lp_breakdown *breakdown, size_t sub_row, bool of_service,
                        bool running, struct lp_histogram *histogram)
{
    struct lp_recorder all = {.min_ns = UINT64_MAX};
    for (uint32_t shard = 0; shard < breakdown->job->shard_count; shard++) {
        const struct lp_sub_counters *counters = counters_of(breakdown, shard, sub_row);
        const struct lp_recorder *own = of_service ? &counters->service : &counters->latency;
        uint64_t min_ns = LP_OBSERVE(own->min_ns);
        uint64_t max_ns = LP_OBSERVE(own->max_ns);
        uint64_t at_least_ns = LP_OBSERVE(own->at_least_ns);
        all.counts = own->counts;
        all.min_ns = LP_MIN(all.min_ns, min_ns);
        all.max_ns = LP_MAX(all.max_ns, max_ns);
        if (at_least_ns && (all.at_least_ns == 0 || at_least_ns < all.at_least_ns))
            all.at_least_ns = at_least_ns;
        if (!running)
            all.sum_ns += own->sum_ns;
    }
    if (running)
        lp_recorder_snapshot(&all, histogram);
    else
        lp_recorder_collect(&all, histogram);
}

static void read_sub_row(const struct lp_breakdown *breakdown, size_t sub_row, bool running,
                         struct lp_row *row)
{
    read_shared(breakdown, sub_row, false, running, &row->latency);
    /* The counters come after the samples, so that none that was given up on passes for a success.
     */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    uint64_t sent_late = 0;
    for (uint32_t shard = 0; shard < breakdown->job->shard_count; shard++) {
        const struct lp_sub_counters *own = counters_of(breakdown, shard, sub_row);
        row->timed_out += LP_OBSERVE(own->timed_out);
        row->unsent += LP_OBSERVE(own->unsent);
        row->reply_bytes += LP_OBSERVE(own->reply_bytes);
        lp_codes_read_causes(own->causes, LP_SUB_ROW_CODES, row);
        lp_codes_read_statuses(own->statuses, LP_SUB_ROW_CODES, row);
        if (!running) {
            sent_late += own->sent_late;
            lp_backlog_merge(&row->backlog, &own->backlog);
        }
    }
    if (running)
        return;
    read_shared(breakdown, sub_row, true, false, &row->service);
    for (size_t i = 0; i < row->cause_count; i++)
        row->failed += row->causes[i].count;
    row->ok = row->latency.count - row->timed_out - row->unsent;
    row->due = row->latency.count + row->failed;
    row->sent_in_window = row->due - row->unsent - sent_late;
}

static void read_sub_rows(const struct lp_breakdown *breakdown, uint32_t op, bool running,
                          struct lp_row *row)
{
    const struct lp_job *job = breakdown->job;
    for (uint32_t i = 0; op == 0 && i < breakdown->name_count; i++)
        read_sub_row(breakdown, i, running, lp_row_add_request(row, breakdown->names[i]));
    for (uint32_t i = 0; i < job->phase_count; i++)
        read_sub_row(breakdown, breakdown->name_count + op * job->phase_count + i, running,
                     lp_row_add_phase(row, job->phases[i].name));
}

void lp_breakdown_observe(const struct lp_breakdown *breakdown, uint32_t op, struct lp_row *row)
{
    read_sub_rows(breakdown, op, true, row);
}

void lp_breakdown_collect(const struct lp_breakdown *breakdown, uint32_t op, struct lp_row *row)
{
    read_sub_rows(breakdown, op, false, row);
}

uint64_t lp_breakdown_ended(const struct lp_breakdown *breakdown, uint32_t op, uint32_t phase)
{
    uint64_t ended = 0;
    for (uint32_t shard = 0; shard < breakdown->job->shard_count; shard++)
        ended += phase_of(breakdown, shard, op, phase)->ended;
    return ended;
}
