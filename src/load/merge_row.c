#include "load/merge_row.h"

#include <math.h>
#include <string.h>

/* Parts that each cover this share of the whole time ran at the same time. */
#define SIMULTANEOUS 0.95

void lp_row_sum_done(struct lp_row_sum *sum)
{
    lp_row_done(&sum->row);
    lp_timeline_sum_done(&sum->intervals);
    *sum = (struct lp_row_sum){0};
}

static struct lp_source *source_for(struct lp_row *row, const char *agent)
{
    for (size_t i = row->source_count; i > 0; i--) {
        const char *other = row->sources[i - 1].agent;
        if (other && agent ? strcmp(other, agent) == 0 : other == agent)
            return &row->sources[i - 1];
    }
    struct lp_source *source = LP_APPEND(row->sources, row->source_count);
    *source = (struct lp_source){.agent = lp_strdup(agent), .shard = LP_ALL_SHARDS};
    return source;
}

static void add_sources(struct lp_row *row, const struct lp_row *part)
{
    for (size_t i = 0; i < part->source_count; i++) {
        struct lp_source *source = source_for(row, part->sources[i].agent);
        if (!source->host)
            source->host = lp_strdup(part->sources[i].host);
        source->ok += part->sources[i].ok;
        lp_histogram_merge(&source->latency, &part->sources[i].latency);
    }
}

void lp_row_sum_add(struct lp_row_sum *sum, const struct lp_row *part, double active_s)
{
    if (sum->parts++ == 0) {
        sum->row.name = lp_strdup(part->name);
        sum->row.op = lp_strdup(part->op);
        sum->row.per_second = part->per_second;
        sum->row.rate = part->rate;
    }
    lp_row_add(&sum->row, part);
    add_sources(&sum->row, part);
    lp_timeline_sum_add(&sum->intervals, part);
    lp_spans_merge(&sum->row.ran, &part->ran);
    sum->undated |= part->ran.count == 0;
    sum->active_s += active_s;
    sum->longest_s = fmax(sum->longest_s, active_s);
    sum->ended += part->per_second * active_s;
    sum->asked += part->rate * active_s;
    sum->held_s += part->connections.held * active_s;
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
        *connections = (struct lp_connections){0};
}

struct lp_row lp_row_sum_take(struct lp_row_sum *sum, bool together)
{
    struct lp_row *row = &sum->row;
    bool simultaneous = lp_row_sum_is_simultaneous(sum, together);
    row->active_s = covered_s(sum, together);
    row->timeline = lp_timeline_sum_take(&sum->intervals, together);
    if (simultaneous && !sum->lacks_parallelism && sum->parallelism <= UINT32_MAX)
        row->parallelism = (uint32_t)sum->parallelism;
    if (sum->parts > 1) {
        row->per_second = sum->ended / row->active_s;
        row->rate = sum->asked / row->active_s;
        finalize_connections(sum, simultaneous, row);
    }
    if (sum->undated || (together && sum->parts > 1))
        lp_spans_done(&row->ran);
    if (row->unknown.service)
        lp_histogram_done(&row->service);
    return LP_MOVE(*row);
}
