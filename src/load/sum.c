#include "load/sum.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Parts that each cover this share of the whole time ran at the same time. */
#define SIMULTANEOUS 0.95

static void add_intervals(struct lp_timeline *sum, const struct lp_timeline *part)
{
    for (size_t i = 0; i < part->count; i++)
        lp_timeline_add(sum, i * part->length_ns, part->items[i].errors, &part->items[i].latency);
}

static void add_timeline(struct lp_timeline_sum *sum, const struct lp_row *part)
{
    uint64_t start_ns = part->ran.count > 0 ? part->ran.items[0].start_ns : 0;
    sum->first_ns = sum->parts++ == 0 ? start_ns : LP_MIN(sum->first_ns, start_ns);
    sum->last_ns = LP_MAX(sum->last_ns, start_ns);
    sum->undated |= part->ran.count == 0;
    sum->mismatched |= !lp_row_has_intervals(part);
    if (sum->mismatched)
        return;

    uint64_t own_ns = sum->timeline.length_ns;
    uint64_t length_ns = LP_MAX(own_ns, part->timeline.length_ns);
    sum->mismatched =
        length_ns % part->timeline.length_ns != 0 || (own_ns && length_ns % own_ns != 0);
    if (length_ns > own_ns) {
        LP_AUTO(lp_timeline_done) struct lp_timeline finer = sum->timeline;
        sum->timeline = (struct lp_timeline){.length_ns = length_ns};
        add_intervals(&sum->timeline, &finer);
    }
    add_intervals(&sum->timeline, &part->timeline);
}

/* Empty unless the parts started within half an interval of each other, or `together`. */
static struct lp_timeline take_timeline(struct lp_timeline_sum *sum, bool together)
{
    bool aligned = together || sum->parts == 1 ||
                   (!sum->undated && sum->last_ns - sum->first_ns <= sum->timeline.length_ns / 2);
    if (sum->mismatched || !aligned)
        lp_timeline_done(&sum->timeline);
    return LP_MOVE(sum->timeline);
}

void lp_row_sum_done(struct lp_row_sum *sum)
{
    lp_row_done(&sum->row);
    lp_interner_done(&sum->agents);
    lp_timeline_done(&sum->intervals.timeline);
    *sum = (struct lp_row_sum){0};
}

static struct lp_source *source_for(struct lp_row_sum *sum, const char *agent)
{
    struct lp_row *row = &sum->row;
    /* No name holds a NUL. */
    const uint32_t index =
        lp_interner_add(&sum->agents, agent ? lp_slice_of(agent) : (struct lp_slice){"", 1});
    if (index == row->source_count)
        *LP_APPEND(row->sources, row->source_count) =
            (struct lp_source){.agent = lp_strdup(agent), .shard = LP_ALL_SHARDS};
    return &row->sources[index];
}

static void add_sources(struct lp_row_sum *sum, const struct lp_row *part)
{
    for (size_t i = 0; i < part->source_count; i++) {
        struct lp_source *source = source_for(sum, part->sources[i].agent);
        if (!source->host)
            source->host = lp_strdup(part->sources[i].host);
        source->ok += part->sources[i].ok;
        source->failed += part->sources[i].failed;
        lp_histogram_merge(&source->latency, &part->sources[i].latency);
    }
}

void lp_row_sum_add(struct lp_row_sum *sum, const struct lp_row *part, double active_s)
{
    if (sum->parts++ == 0) {
        sum->row.name = lp_strdup(part->name);
        sum->row.op = lp_strdup(part->op);
        sum->row.per_second = part->per_second;
        sum->row.concurrency = part->concurrency;
        sum->row.rate = part->rate;
    }
    lp_row_add(&sum->row, part);
    add_sources(sum, part);
    add_timeline(&sum->intervals, part);
    lp_spans_merge(&sum->row.ran, &part->ran);
    sum->undated |= part->ran.count == 0;
    sum->active_s += active_s;
    sum->longest_s = fmax(sum->longest_s, active_s);
    sum->ended += part->per_second * active_s;
    sum->asked += part->rate * active_s;
    sum->held_s += part->connections.held * active_s;
    sum->out_s += part->concurrency * active_s;
    sum->lacks_concurrency |= !(part->concurrency > 0) && part->due > 0;
    sum->parallelism += part->parallelism;
    sum->lacks_parallelism |= part->parallelism == 0;
    sum->lacks_connections |= !part->connections.known;
}

/* The time in which any part ran; NAN if that is not known. */
static double covered_s(const struct lp_row_sum *sum, bool together)
{
    if (!(sum->active_s > 0))
        return NAN;
    if (together || sum->parts == 1)
        return sum->longest_s;
    return sum->undated ? NAN : fmax(lp_spans_length_s(&sum->row.ran), sum->longest_s);
}

double lp_row_sum_overlap(const struct lp_row_sum *sum, bool together)
{
    return sum->parts == 1 ? 1 : sum->active_s / covered_s(sum, together);
}

bool lp_row_sum_is_simultaneous(const struct lp_row_sum *sum, bool together)
{
    return lp_row_sum_overlap(sum, together) >= SIMULTANEOUS * (double)sum->parts;
}

static void finalize_connections(const struct lp_row_sum *sum, bool simultaneous,
                                 struct lp_row *row)
{
    struct lp_connections *connections = &row->connections;
    connections->held = sum->held_s / row->active_s;
    if (!simultaneous || connections->asked > UINT32_MAX)
        connections->asked = 0;
    if (sum->lacks_connections || !(connections->held <= UINT32_MAX))
        *connections = (struct lp_connections){.protocol = connections->protocol,
                                               .addresses = connections->addresses,
                                               .address_count = connections->address_count};
}

static void scale_rates(struct lp_row *rows, size_t count, double factor)
{
    for (size_t i = 0; i < count; i++) {
        rows[i].rate *= factor;
        rows[i].per_second *= factor;
    }
}

struct lp_row lp_row_sum_take(struct lp_row_sum *sum, bool together)
{
    struct lp_row *row = &sum->row;
    bool simultaneous = lp_row_sum_is_simultaneous(sum, together);
    row->active_s = covered_s(sum, together);
    row->timeline = take_timeline(&sum->intervals, together);
    if (simultaneous && !sum->lacks_parallelism && sum->parallelism <= UINT32_MAX)
        row->parallelism = (uint32_t)sum->parallelism;
    if (sum->parts > 1) {
        row->per_second = sum->ended / row->active_s;
        row->concurrency = sum->lacks_concurrency ? 0 : sum->out_s / row->active_s;
        row->rate = sum->asked / row->active_s;
        finalize_connections(sum, simultaneous, row);
        const double at_once = lp_row_sum_overlap(sum, together) / (double)sum->parts;
        scale_rates(row->requests, row->request_count, at_once);
        scale_rates(row->phases, row->phase_count, at_once);
    }
    if (sum->undated || (together && sum->parts > 1))
        lp_spans_done(&row->ran);
    if (row->unknown.service)
        lp_histogram_done(&row->service);
    lp_interner_done(&sum->agents);
    return LP_MOVE(*row);
}

void lp_step_sum_done(struct lp_step_sum *sum)
{
    for (size_t i = 0; i < sum->row_count; i++)
        lp_row_sum_done(&sum->rows[i]);
    free(sum->rows);
    lp_interner_done(&sum->row_names);
    lp_step_done(&sum->step);
    *sum = (struct lp_step_sum){0};
}

static struct lp_row_sum *row_for(struct lp_step_sum *sum, const struct lp_row *part)
{
    LP_AUTO(lp_freep) char *key = lp_format("%zu %s%s", strlen(part->op), part->op, part->name);
    const uint32_t index = lp_interner_add(&sum->row_names, lp_slice_of(key));
    return index < sum->row_count ? &sum->rows[index] : LP_APPEND(sum->rows, sum->row_count);
}

static void copy_setting(struct lp_step *step, const struct lp_step *part)
{
    for (size_t i = 0; i < LP_AXES_MAX; i++)
        step->values[i] =
            (struct lp_value){lp_strdup(part->values[i].text), part->values[i].number};
    step->repeat = part->repeat;
    step->backend = lp_strdup(part->backend);
    step->registered_buffers = true;
    step->window_s = step->drain_s = step->busy = NAN;
    step->pause_s = step->suspended_s = step->starved_s = NAN;
}

static uint32_t add_agents(uint32_t sum, uint32_t part)
{
    return sum + LP_MIN(part, UINT32_MAX - sum);
}

void lp_step_sum_add(struct lp_step_sum *sum, const struct lp_step *part, const char *name)
{
    struct lp_step *step = &sum->step;
    if (sum->parts++ == 0)
        copy_setting(step, part);
    if (step->backend && (!part->backend || strcmp(step->backend, part->backend) != 0))
        free(LP_TAKE(step->backend));
    step->registered_buffers &= part->registered_buffers;
    step->partial |= part->partial;
    step->agents_expected = add_agents(step->agents_expected, part->agents_expected);
    step->agents_reported = add_agents(step->agents_reported, part->agents_reported);
    step->window_s = fmax(step->window_s, part->window_s);
    step->drain_s = fmax(step->drain_s, part->drain_s);
    step->pause_s = fmax(step->pause_s, part->pause_s);
    step->suspended_s = fmax(step->suspended_s, part->suspended_s);
    step->starved_s = fmax(step->starved_s, part->starved_s);
    if (part->throttling.cpus > 0 &&
        lp_throttling_share(&part->throttling) >= lp_throttling_share(&step->throttling))
        step->throttling = part->throttling;
    if (!step->disturbed)
        step->disturbed = lp_strdup(part->disturbed);
    step->cpu_s += part->cpu_s;
    step->busy = fmax(step->busy, part->busy);
    for (size_t i = 0; i < part->broken_count; i++)
        *LP_APPEND(step->broken_limits, step->broken_count) =
            lp_format("%s, in %s", part->broken_limits[i], name);
    for (size_t i = 0; i < part->row_count; i++)
        lp_row_sum_add(row_for(sum, &part->rows[i]), &part->rows[i],
                       lp_row_active_s(part, &part->rows[i]));
}

/* The time in which any row ran. Until now, `window_s` has been the longest of the parts'. */
static double window_of(const struct lp_step *step, bool at_once)
{
    LP_AUTO(lp_spans_done) struct lp_spans ran = {0};
    double longest_s = step->window_s;
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *row = &step->rows[i];
        if (isnan(row->active_s) || (row->ran.count == 0 && !at_once))
            return NAN;
        lp_spans_merge(&ran, &row->ran);
        longest_s = fmax(longest_s, row->active_s);
    }
    return ran.count > 0 ? fmax(longest_s, lp_spans_length_s(&ran)) : longest_s;
}

struct lp_step lp_step_sum_take(struct lp_step_sum *sum, bool together)
{
    struct lp_step *step = &sum->step;
    for (size_t i = 0; i < sum->row_count; i++)
        *LP_APPEND(step->rows, step->row_count) = lp_row_sum_take(&sum->rows[i], together);
    step->window_s = window_of(step, together || sum->parts == 1);
    return LP_MOVE(*step);
}
