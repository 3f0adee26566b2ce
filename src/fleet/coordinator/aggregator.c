#include "fleet/coordinator/aggregator.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "engine/counters.h"
#include "fleet/packing.h"
#include "load/load_json.h"
#include "load/sum.h"
#include "stats/histogram_sum.h"
#include "workloads/asked.h"

/* For one agent and row. The largest fleet of them still stays below 2^63. */
#define COUNT_MAX (UINT64_C(1) << 46)
#define TIME_MAX_S 4e7
/* The agents' own histograms of one step are kept exact up to this many bins in all, which is 48
 * MiB or a thousand busy agents. Beyond it they are rounded; the row's own histogram never is. */
#define SOURCE_BINS_MAX ((size_t)4 << 20)
#define SOURCE_RUN_MAX 64

/* One agent's part of one row. */
struct agent_row {
    /* The sum of its intervals. Once it has reported: the report's name, op, rate, counts and
     * latency. */
    struct lp_row row;
    struct lp_histogram_sum latency, service; /* In place of the row's. */
    double ended;                             /* Successes inside the window, over its intervals. */
};

struct agent {
    struct agent_row *rows; /* One for each row of the step. */
    uint64_t *late_ns;      /* By stage. */
    double worst_late_ns, clock_error_ns;
    uint64_t intervals_taken; /* By the agent, as far as is known. */
    uint64_t intervals_added;
    bool has_interval[LP_INTERVALS_KEPT]; /* Of the latest taken, by their numbers' remainders. */
    bool has_bad_interval;                /* Sending it again would not help. */
    uint32_t throttled_periods;
    bool lacked_io_uring;
    bool reported;
    bool complete; /* With no error. */
};

struct lp_aggregator {
    const struct lp_plan *plan;
    struct lp_row_id *row_ids;
    size_t row_count;
    struct agent *agents; /* By index. */
    uint32_t agent_count;
    uint64_t *agreed_ns; /* By stage. */
    uint32_t stages_open;
    struct lp_step_sum sum;
    size_t source_bins; /* Of the agents that have reported. */
    struct lp_interval_subscriber *subscribers;
};

struct lp_aggregator *lp_aggregator_new(const struct lp_plan *plan, uint32_t agents,
                                        struct lp_interval_subscriber *subscribers)
{
    struct lp_aggregator *aggregator = lp_alloc(sizeof *aggregator);
    aggregator->plan = plan;
    aggregator->agent_count = agents;
    aggregator->subscribers = subscribers;
    aggregator->row_ids = lp_plan_list_rows(plan, &aggregator->row_count);
    aggregator->agreed_ns = lp_alloc_array(plan->stage_count, sizeof(uint64_t));
    aggregator->agents = lp_alloc_array(agents, sizeof *aggregator->agents);
    for (uint32_t agent_index = 0; agent_index < agents; agent_index++)
        aggregator->agents[agent_index] = (struct agent){
            .rows = lp_alloc_array(aggregator->row_count, sizeof(struct agent_row)),
            .late_ns = lp_alloc_array(plan->stage_count, sizeof(uint64_t)),
            .worst_late_ns = NAN,
            .clock_error_ns = NAN,
        };
    return aggregator;
}

static void drop_rows(const struct lp_aggregator *aggregator, const struct agent *agent)
{
    for (struct agent_row *sum = agent->rows; sum < agent->rows + aggregator->row_count; sum++) {
        lp_row_done(&sum->row);
        lp_histogram_sum_done(&sum->latency);
        lp_histogram_sum_done(&sum->service);
    }
}

void lp_aggregator_freep(struct lp_aggregator **pointer)
{
    struct lp_aggregator *aggregator = LP_TAKE(*pointer);
    if (!aggregator)
        return;
    for (uint32_t agent_index = 0; agent_index < aggregator->agent_count; agent_index++) {
        drop_rows(aggregator, &aggregator->agents[agent_index]);
        free(aggregator->agents[agent_index].rows);
        free(aggregator->agents[agent_index].late_ns);
    }

    lp_step_sum_done(&aggregator->sum);
    free(aggregator->row_ids);
    free(aggregator->agents);
    free(aggregator->agreed_ns);
    free(aggregator);
}

void lp_aggregator_open_stage(struct lp_aggregator *aggregator, uint64_t at_ns)
{
    aggregator->agreed_ns[aggregator->stages_open++] = at_ns;
}

bool lp_aggregator_has_report(const struct lp_aggregator *aggregator, uint32_t agent_index)
{
    return aggregator->agents[agent_index].reported;
}

/* `row_count` if the plan has no such row. */
static size_t find_row_index(const struct lp_aggregator *aggregator, const struct lp_row *row)
{
    size_t i = 0;
    while (i < aggregator->row_count && (strcmp(aggregator->row_ids[i].job->name, row->name) != 0 ||
                                         strcmp(aggregator->row_ids[i].op, row->op) != 0))
        i++;
    return i;
}

static bool adds_up(const struct lp_row *row, const struct agent_row *sum)
{
    const struct lp_row *earlier = &sum->row;
    uint64_t failed = 0;
    for (size_t i = 0; i < row->cause_count; i++)
        failed += LP_MIN(row->causes[i].count, COUNT_MAX + 1);
    uint64_t most = LP_MAX(LP_MAX(row->warmup_sent, row->warmup_dropped), row->warmup_timed_out);
    most = LP_MAX(LP_MAX(most, row->service.count), row->lateness.count);
    most = LP_MAX(LP_MAX(most, row->connections.opened), row->connections.resent);
    return !row->unknown.outcomes && failed == row->failed &&
           row->cause_count <= LP_COUNTERS_CAUSES * 16 &&
           row->latency.count == row->due - row->failed && row->source_count == 0 &&
           row->timeline.count == 0 && earlier->due + row->due <= COUNT_MAX &&
           sum->service.rest.count + most <= COUNT_MAX &&
           earlier->bytes + row->bytes <= COUNT_MAX << 12 && row->active_s <= TIME_MAX_S;
}

static bool read_figures(const struct lp_aggregator *aggregator, const struct agent *agent,
                         const struct lp_message *message, struct lp_step *part)
{
    struct lp_cursor at = lp_cursor_field(message->body, "figures");
    const bool is_packed = message->packed.size > 0;
    if (message->type == LP_MESSAGE_REPORT || !is_packed)
        lp_load_json_read_step(at, part);
    if (is_packed && !(message->type == LP_MESSAGE_REPORT ? lp_unpack_histograms
                                                          : lp_unpack_rows)(message->packed, part))
        lp_cursor_fail(at, "the binary part is damaged");
    for (size_t i = 0; !lp_cursor_failed(at) && i < part->row_count; i++) {
        const struct lp_row *row = &part->rows[i];
        size_t index = find_row_index(aggregator, row);
        if (index == aggregator->row_count || lp_step_find_row(part, row->name, row->op) != row ||
            aggregator->row_ids[index].job->stage >= aggregator->stages_open)
            lp_cursor_fail(at, "a row is not one of the step's");
        else if (!adds_up(row, message->type == LP_MESSAGE_INTERVAL ? &agent->rows[index]
                                                                    : &(struct agent_row){0}))
            lp_cursor_fail(at, "a row's figures do not add up");
    }
    if (part->window_s > TIME_MAX_S || part->broken_count > 0)
        lp_cursor_fail(at, "the step has a window or limits that no agent reports");
    return !lp_cursor_failed(at);
}

static const struct lp_job *job_of(const struct lp_aggregator *aggregator, const struct lp_row *row)
{
    return aggregator->row_ids[find_row_index(aggregator, row)].job;
}

/* When a row's window opened, from the opening of its stage's. If its job waited for others, only
 * the agent knows, and says it by the spans of this row and of one whose start is known. */
static uint64_t start_in_stage_ns(const struct lp_aggregator *aggregator,
                                  const struct lp_step *part, const struct lp_row *row)
{
    const struct lp_job *job = job_of(aggregator, row);
    for (size_t i = 0; job->waits && row->ran.count > 0 && i < part->row_count; i++) {
        const struct lp_row *other = &part->rows[i];
        const struct lp_job *known = job_of(aggregator, other);
        if (known->stage == job->stage && !known->waits && other->ran.count > 0 &&
            other->ran.items->start_ns <= row->ran.items->start_ns)
            return known->start_ns + (row->ran.items->start_ns - other->ran.items->start_ns);
    }
    return job->start_ns;
}

/* Adds an agent's rows to the sum, dated by the fleet's clock and not by its own. */
static void add_part(struct lp_aggregator *aggregator, const struct agent *agent,
                     struct lp_step *part)
{
    LP_AUTO(lp_freep) uint64_t *offsets_ns = lp_alloc_array(part->row_count, sizeof *offsets_ns);
    for (size_t i = 0; i < part->row_count; i++)
        offsets_ns[i] = start_in_stage_ns(aggregator, part, &part->rows[i]);
    for (struct lp_row *row = part->rows; row != part->rows + part->row_count; row++) {
        uint32_t stage = job_of(aggregator, row)->stage;
        uint64_t start_ns = aggregator->agreed_ns[stage] + agent->late_ns[stage] +
                            aggregator->plan->warmup_ns + offsets_ns[row - part->rows];
        double active_s = fmin(fmax(lp_row_active_s(part, row), 0), LP_SPAN_MAX_S);
        lp_spans_done(&row->ran);
        lp_spans_add(&row->ran, (struct lp_span){start_ns, start_ns + lp_span_ns(active_s)});
    }
    if (part->row_count > 0)
        lp_step_sum_add(&aggregator->sum, part, "");
}

static void add_began(const struct lp_aggregator *aggregator, struct agent *agent,
                      const struct lp_message *message)
{
    uint64_t stage = lp_message_integer(message, "stage", aggregator->plan->stage_count - 1);
    uint64_t late_ns = lp_message_integer(message, "late_ns", (uint64_t)TIME_MAX_S * LP_S);
    uint64_t error_ns = lp_message_integer(message, "clock_error_ns", (uint64_t)TIME_MAX_S * LP_S);
    if (lp_cursor_failed(message->body))
        return;
    agent->late_ns[stage] = late_ns;
    agent->worst_late_ns = fmax(agent->worst_late_ns, (double)late_ns);
    agent->clock_error_ns = fmax(agent->clock_error_ns, (double)error_ns);
}

static void add_to_sum(struct agent_row *sum, const struct lp_row *interval)
{
    struct lp_row *row = &sum->row;
    if (!row->name) {
        row->name = lp_strdup(interval->name);
        row->op = lp_strdup(interval->op);
        row->rate = interval->rate;
    }
    struct lp_row rest = *interval;
    rest.latency = rest.service = (struct lp_histogram){0};
    lp_row_add(row, &rest);
    lp_histogram_sum_add(&sum->latency, &interval->latency);
    lp_histogram_sum_add(&sum->service, &interval->service);
    row->active_s += interval->active_s;
    if (interval->active_s > 0 && !isnan(interval->per_second))
        sum->ended += interval->per_second * interval->active_s;
}

/* An agent no longer has an interval that is LP_INTERVALS_KEPT or more behind one that it has sent.
 */
static bool awaits_interval(const struct agent *agent, uint64_t number)
{
    return number >= agent->intervals_taken ||
           (agent->intervals_taken - number <= LP_INTERVALS_KEPT &&
            !agent->has_interval[number % LP_INTERVALS_KEPT]);
}

static void mark_interval(struct agent *agent, uint64_t number)
{
    for (uint64_t i = 0; i < LP_INTERVALS_KEPT && agent->intervals_taken + i < number; i++)
        agent->has_interval[(agent->intervals_taken + i) % LP_INTERVALS_KEPT] = false;
    agent->has_interval[number % LP_INTERVALS_KEPT] = true;
    agent->intervals_taken = LP_MAX(agent->intervals_taken, number + 1);
    agent->intervals_added++;
}

static void add_interval(struct lp_aggregator *aggregator, struct agent *agent,
                         const struct lp_message *message)
{
    uint64_t number = lp_message_integer(message, "lap", COUNT_MAX);
    uint64_t at_ns = lp_message_integer(message, "at_ns", INT64_MAX);
    LP_AUTO(lp_step_done) struct lp_step interval = {0};
    if (!awaits_interval(agent, number) || agent->reported ||
        !read_figures(aggregator, agent, message, &interval))
        return;
    mark_interval(agent, number);
    LP_AUTO(lp_freep) size_t *indexes = lp_alloc_array(interval.row_count, sizeof *indexes);
    for (size_t i = 0; i < interval.row_count; i++) {
        indexes[i] = find_row_index(aggregator, &interval.rows[i]);
        add_to_sum(&agent->rows[indexes[i]], &interval.rows[i]);
    }
    const struct lp_interval_event event = {
        .agent = (uint32_t)(agent - aggregator->agents),
        .at_ns = at_ns,
        .rows = interval.rows,
        .row_indexes = indexes,
        .row_count = interval.row_count,
    };
    lp_interval_publish(aggregator->subscribers, &event);
}

/* Redis lost intervals that the report has overtaken. The agent will see the lease's new epoch, and
 * send those that it has kept and the report again. */
static bool is_early(const struct agent *agent, uint64_t intervals)
{
    for (uint64_t number = intervals - LP_MIN(intervals, LP_INTERVALS_KEPT); number < intervals;
         number++)
        if (awaits_interval(agent, number))
            return !agent->has_bad_interval;
    return false;
}

static void add_report(struct lp_aggregator *aggregator, struct agent *agent,
                       const struct lp_message *message)
{
    uint64_t intervals = lp_cursor_integer_or(lp_cursor_field(message->body, "laps"), COUNT_MAX, 0);
    /* An agent that gives an error may be gone before it could send anything again. */
    bool complete = !lp_cursor_has(lp_cursor_field(message->body, "error"));
    LP_AUTO(lp_step_done) struct lp_step part = {0};
    if (agent->reported || (complete && is_early(agent, intervals)) ||
        !read_figures(aggregator, agent, message, &part))
        return;
    agent->reported = true;
    agent->complete = complete;
    agent->lacked_io_uring = part.backend && strcmp(part.backend, "io_uring") != 0;
    agent->throttled_periods = (uint32_t)LP_MIN(part.throttling.throttled_periods, UINT32_MAX);
    agent->intervals_taken = LP_MAX(agent->intervals_taken, intervals);
    add_part(aggregator, agent, &part);
    drop_rows(aggregator, agent);
    for (struct lp_row *row = part.rows; row != part.rows + part.row_count; row++) {
        struct agent_row *agent_row = &agent->rows[find_row_index(aggregator, row)];
        struct lp_row *kept = &agent_row->row;
        kept->name = LP_TAKE(row->name);
        kept->op = LP_TAKE(row->op);
        kept->rate = row->rate;
        kept->ok = row->ok;
        kept->failed = row->failed;
        lp_histogram_sum_add(&agent_row->latency, &row->latency);
        aggregator->source_bins += row->latency.bin_count;
    }
}

void lp_aggregator_add(struct lp_aggregator *aggregator, uint32_t agent_index,
                       const struct lp_message *message)
{
    struct agent *agent = &aggregator->agents[agent_index];
    if (message->type == LP_MESSAGE_BEGAN)
        add_began(aggregator, agent, message);
    else if (message->type == LP_MESSAGE_INTERVAL)
        add_interval(aggregator, agent, message);
    else if (message->type == LP_MESSAGE_REPORT)
        add_report(aggregator, agent, message);
    agent->has_bad_interval |=
        message->type == LP_MESSAGE_INTERVAL && lp_cursor_failed(message->body);
}

static void scale_sub_rows(struct lp_row *row, double factor)
{
    for (size_t i = 0; i < row->request_count; i++)
        row->requests[i].rate *= factor;
    for (size_t i = 0; i < row->phase_count; i++)
        row->phases[i].rate *= factor;
}

/* So that they leave the asked rates of the reports' sub-rows as they are. */
static void ask_nothing_of(struct lp_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        rows[i].rate = 0;
}

/* Intervals say nothing of CPU, connections or the warm-up, so the step's are then unknown. */
static void add_intervals_as_report(struct lp_aggregator *aggregator, const struct agent *agent)
{
    LP_AUTO(lp_freep) struct lp_row *rows = lp_alloc_array(aggregator->row_count, sizeof *rows);
    struct lp_step part = {.rows = rows,
                           .backend = aggregator->sum.step.backend,
                           .registered_buffers = true,
                           .cpu_s = NAN,
                           .busy = NAN};
    for (size_t i = 0; i < aggregator->row_count; i++) {
        struct agent_row *sum = &agent->rows[i];
        if (!sum->row.name)
            continue;
        sum->row.latency = lp_histogram_sum_take(&sum->latency);
        sum->row.service = lp_histogram_sum_take(&sum->service);
        struct lp_row *row = &rows[part.row_count++];
        *row = sum->row;
        row->per_second = row->active_s > 0 ? sum->ended / row->active_s : NAN;
        if (!isnan(row->rate)) {
            ask_nothing_of(row->requests, row->request_count);
            ask_nothing_of(row->phases, row->phase_count);
        }
        row->unknown.warmup = aggregator->plan->warmup_ns > 0;
        part.window_s = fmax(part.window_s, row->active_s);
    }
    add_part(aggregator, agent, &part);
    for (size_t i = 0; i < part.row_count; i++)
        lp_spans_done(&rows[i].ran);
}

static void list_agents(const struct lp_aggregator *aggregator, struct lp_member *const *members,
                        struct lp_step *step)
{
    step->agents_expected = aggregator->agent_count;
    for (uint32_t agent_index = 0; agent_index < aggregator->agent_count; agent_index++) {
        const struct agent *agent = &aggregator->agents[agent_index];
        const char *fault = members[agent_index]->fault;
        *LP_APPEND(step->roll.entries, step->roll.count) = (struct lp_agent_status){
            .name = lp_strdup(members[agent_index]->name),
            .host = lp_strdup(members[agent_index]->host),
            .fault = lp_strdup(agent->complete ? NULL
                               : fault         ? fault
                                               : "sent no report"),
            .late_ns = agent->worst_late_ns,
            .clock_error_ns = agent->clock_error_ns,
            .lacked_io_uring = agent->lacked_io_uring,
            .throttled_periods = agent->throttled_periods,
        };
        step->agents_reported += agent->complete;
    }
}

/* 1 if they are to stay exact. */
static uint32_t slots_to_join(size_t source_bins)
{
    uint32_t run = source_bins > SOURCE_BINS_MAX ? 8 : 1;
    while (run < SOURCE_RUN_MAX && source_bins / run > SOURCE_BINS_MAX)
        run *= 2;
    return run;
}

/* Which side of the row's p99 a sample is on stays exact, and so does each agent's part of the
 * tail. */
static void add_sources(struct lp_aggregator *aggregator, struct lp_member *const *members,
                        struct lp_row *row)
{
    const size_t index = find_row_index(aggregator, row);
    const uint32_t run = slots_to_join(aggregator->source_bins);
    const uint32_t p99_slot = lp_histogram_slot(lp_histogram_percentile(&row->latency, 99));
    for (uint32_t agent_index = 0; agent_index < aggregator->agent_count; agent_index++) {
        struct agent *agent = &aggregator->agents[agent_index];
        struct agent_row *part = &agent->rows[index];
        if (!part->row.name)
            continue;
        struct lp_source *source = LP_APPEND(row->sources, row->source_count);
        *source = (struct lp_source){
            .agent = lp_strdup(members[agent_index]->name),
            .host = lp_strdup(members[agent_index]->host),
            .shard = LP_ALL_SHARDS,
            .ok = part->row.ok,
            .failed = part->row.failed,
            .latency = agent->reported ? lp_histogram_sum_take(&part->latency)
                                       : LP_MOVE(part->row.latency),
        };
        if (run > 1)
            lp_histogram_round(&source->latency, run, p99_slot);
    }
}

/* What the plan asked of the whole fleet, however long each agent ran. A replay's rate is known
 * only from reports, so an agent that sent none was asked for as much as the others. */
static double asked_of_fleet(const struct lp_aggregator *aggregator, size_t index,
                             double *out_of_reports)
{
    const struct lp_row_id *id = &aggregator->row_ids[index];
    double sum = 0;
    uint32_t known = 0;
    uint32_t unknown = 0;
    *out_of_reports = 0;
    for (uint32_t agent_index = 0; agent_index < aggregator->agent_count; agent_index++) {
        const struct agent *agent = &aggregator->agents[agent_index];
        const struct lp_row *row = &agent->rows[index].row;
        const bool has_report = agent->reported && row->name;
        const double rate =
            has_report ? row->rate : lp_asked_of_agent(id->job, id->op_index, agent_index);
        if (isnan(rate)) {
            unknown += !agent->complete;
            continue;
        }
        sum += rate;
        known++;
        *out_of_reports += has_report ? rate : 0;
    }
    return known > 0 ? sum + sum / known * unknown : NAN;
}

/* The sum has lowered every asked rate by the time in which some agents did not run. Sub-rows have
 * the shares that the reports gave them. */
static void set_asked(const struct lp_aggregator *aggregator, const struct lp_row_sum *sum,
                      struct lp_row *row)
{
    if (isnan(row->rate))
        return;
    double of_reports = 0;
    row->rate = asked_of_fleet(aggregator, find_row_index(aggregator, row), &of_reports);
    double at_once = sum->parts > 1 ? sum->active_s / row->active_s / (double)sum->parts : 1;
    scale_sub_rows(row, of_reports > 0 ? row->rate / of_reports / at_once : NAN);
}

/* Agents that started together share one window. Otherwise what was achieved is over the time that
 * any ran; but a late start changes neither what was asked nor the connections that were held. */
static struct lp_step take_sum(struct lp_aggregator *aggregator, const struct lp_agents *roll)
{
    struct lp_step_sum *sum = &aggregator->sum;
    LP_AUTO(lp_freep) struct lp_spans *ran = lp_alloc_array(sum->row_count, sizeof *ran);
    for (size_t i = 0; i < sum->row_count; i++)
        lp_spans_merge(&ran[i], &sum->rows[i].row.ran);
    struct lp_step step =
        lp_step_sum_take(sum, lp_agents_started_together(roll, sum->step.window_s));
    for (size_t i = 0; i < step.row_count; i++) {
        lp_spans_done(&step.rows[i].ran);
        step.rows[i].ran = ran[i];
        double ratio = step.rows[i].active_s / sum->rows[i].longest_s;
        if (ratio > 1)
            step.rows[i].connections.held *= ratio;
        set_asked(aggregator, &sum->rows[i], &step.rows[i]);
    }
    return step;
}

void lp_aggregator_warn_of_gaps(const struct lp_aggregator *aggregator,
                                struct lp_member *const *members, uint64_t step,
                                struct lp_warnings *warnings)
{
    uint64_t lost = 0;
    uint32_t agents = 0;
    const char *first = NULL;
    for (uint32_t agent_index = 0; agent_index < aggregator->agent_count; agent_index++) {
        const struct agent *agent = &aggregator->agents[agent_index];
        lost += agent->intervals_taken - agent->intervals_added;
        if (agent->intervals_taken > agent->intervals_added && agents++ == 0)
            first = members[agent_index]->name;
    }
    if (agents == 0)
        return;
    LP_AUTO(lp_freep) char *others = agents > 1 ? lp_format(" and %u more", agents - 1) : NULL;
    lp_warnings_add(warnings, "lost_intervals",
                    "step %" PRIu64 ": latency over time lacks %" PRIu64
                    " interval%s of agent %s%s; "
                    "the totals of agents that reported lack nothing",
                    step, lost, lost == 1 ? "" : "s", first, others ? others : "");
}

void lp_aggregator_close(struct lp_aggregator *aggregator, struct lp_member *const *members,
                         struct lp_step *step)
{
    for (uint32_t agent_index = 0; agent_index < aggregator->agent_count; agent_index++)
        if (!aggregator->agents[agent_index].reported)
            add_intervals_as_report(aggregator, &aggregator->agents[agent_index]);
    list_agents(aggregator, members, step);
    LP_AUTO(lp_step_done) struct lp_step sum = take_sum(aggregator, &step->roll);
    if (sum.row_count == 0)
        sum.window_s = sum.cpu_s = sum.busy = NAN;
    step->window_s = sum.window_s;
    step->partial = sum.partial || step->agents_reported < step->agents_expected;
    step->backend = LP_TAKE(sum.backend);
    step->registered_buffers = sum.registered_buffers;
    step->cpu_s = sum.cpu_s;
    step->busy = sum.busy;
    step->drain_s = sum.drain_s;
    step->suspended_s = sum.suspended_s;
    step->starved_s = sum.starved_s;
    step->throttling = sum.throttling;
    step->rows = LP_TAKE(sum.rows);
    step->row_count = LP_MOVE(sum.row_count);
    for (size_t i = 0; i < step->row_count; i++)
        add_sources(aggregator, members, &step->rows[i]);
}
