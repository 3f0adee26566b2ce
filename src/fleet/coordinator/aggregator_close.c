#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "fleet/coordinator/aggregator_state.h"

void lp_aggregator_add_part(struct lp_aggregator *ledger,
                            const struct lp_aggregator_account *account, struct lp_step *part)
{
    for (struct lp_row *row = part->rows; row != part->rows + part->row_count; row++) {
        uint32_t stage = ledger->columns[lp_aggregator_find_column(ledger, row)].job->stage;
        uint64_t start_ns =
            ledger->agreed_ns[stage] + account->late_ns[stage] + ledger->plan->warmup_ns;
        double active_s = fmin(fmax(lp_row_active_s(part, row), 0), LP_SPAN_MAX_S);
        lp_spans_done(&row->ran);
        lp_spans_add(&row->ran, (struct lp_span){start_ns, start_ns + lp_span_ns(active_s)});
    }
    if (part->row_count > 0)
        lp_step_sum_add(&ledger->sum, part, "");
}

/* Laps say nothing of CPU, connections or the warm-up, so the step's are then unknown. */
static void add_laps(struct lp_aggregator *ledger, const struct lp_aggregator_account *account)
{
    LP_AUTO(lp_freep) struct lp_row *rows = lp_alloc_array(ledger->column_count, sizeof *rows);
    struct lp_step part = {.rows = rows,
                           .backend = ledger->sum.step.backend,
                           .registered_buffers = true,
                           .cpu_s = NAN,
                           .busy = NAN};
    for (size_t i = 0; i < ledger->column_count; i++) {
        const struct lp_aggregator_share *share = &account->shares[i];
        if (!share->row.name)
            continue;
        struct lp_row *row = &rows[part.row_count++];
        *row = share->row;
        row->per_second = row->active_s > 0 ? share->ended / row->active_s : NAN;
        row->unknown.warmup = ledger->plan->warmup_ns > 0;
        part.window_s = fmax(part.window_s, row->active_s);
    }
    lp_aggregator_add_part(ledger, account, &part);
    for (size_t i = 0; i < part.row_count; i++)
        lp_spans_done(&rows[i].ran);
}

static void call_roll(const struct lp_aggregator *ledger, struct lp_member *const *seats,
                      struct lp_step *step)
{
    step->agents_expected = ledger->agents;
    for (uint32_t seat = 0; seat < ledger->agents; seat++) {
        const struct lp_aggregator_account *account = &ledger->accounts[seat];
        const char *fault = seats[seat]->fault;
        *LP_APPEND(step->roll.entries, step->roll.count) = (struct lp_agent_status){
            .name = lp_strdup(seats[seat]->name),
            .host = lp_strdup(seats[seat]->host),
            .fault = lp_strdup(account->whole ? NULL
                               : fault        ? fault
                                              : "sent no report"),
            .late_ns = account->worst_late_ns,
            .clock_error_ns = account->clock_error_ns,
        };
        step->agents_reported += account->whole;
    }
}

static void add_sources(struct lp_aggregator *ledger, struct lp_member *const *seats,
                        struct lp_row *row)
{
    size_t column = lp_aggregator_find_column(ledger, row);
    row->timeline = LP_MOVE(ledger->columns[column].timeline);
    for (uint32_t seat = 0; seat < ledger->agents; seat++) {
        struct lp_row *part = &ledger->accounts[seat].shares[column].row;
        if (part->name)
            *LP_APPEND(row->sources, row->source_count) = (struct lp_source){
                .agent = lp_strdup(seats[seat]->name),
                .host = lp_strdup(seats[seat]->host),
                .shard = LP_ALL_SHARDS,
                .ok = part->ok,
                .latency = LP_MOVE(part->latency),
            };
    }
}

/* Agents that started together share one window. Otherwise what was achieved is over the time that
 * any ran; but a late start changes neither what was asked nor the connections that were held. */
static struct lp_step take_sum(struct lp_aggregator *ledger, const struct lp_agents *roll)
{
    struct lp_step_sum *sum = &ledger->sum;
    LP_AUTO(lp_freep) struct lp_spans *ran = lp_alloc_array(sum->row_count, sizeof *ran);
    for (size_t i = 0; i < sum->row_count; i++)
        lp_spans_merge(&ran[i], &sum->rows[i].row.ran);
    struct lp_step step =
        lp_step_sum_take(sum, lp_agents_started_together(roll, sum->step.window_s));
    for (size_t i = 0; i < step.row_count; i++) {
        lp_spans_done(&step.rows[i].ran);
        step.rows[i].ran = ran[i];
        double stretch = step.rows[i].active_s / sum->rows[i].longest_s;
        if (stretch > 1) {
            step.rows[i].rate = sum->rows[i].asked / sum->rows[i].longest_s;
            step.rows[i].connections.held *= stretch;
        }
    }
    return step;
}

void lp_aggregator_warn_of_gaps(const struct lp_aggregator *ledger, struct lp_member *const *seats,
                                uint64_t step, struct lp_warnings *warnings)
{
    uint64_t lost = 0;
    uint32_t agents = 0;
    const char *first = NULL;
    for (uint32_t seat = 0; seat < ledger->agents; seat++) {
        const struct lp_aggregator_account *account = &ledger->accounts[seat];
        lost += account->laps_taken - account->laps_entered;
        if (account->laps_taken > account->laps_entered && agents++ == 0)
            first = seats[seat]->name;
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

void lp_aggregator_close(struct lp_aggregator *ledger, struct lp_member *const *seats,
                         struct lp_step *step)
{
    for (uint32_t seat = 0; seat < ledger->agents; seat++)
        if (!ledger->accounts[seat].reported)
            add_laps(ledger, &ledger->accounts[seat]);
    call_roll(ledger, seats, step);
    LP_AUTO(lp_step_done) struct lp_step sum = take_sum(ledger, &step->roll);
    if (sum.row_count == 0)
        sum.window_s = sum.cpu_s = sum.busy = NAN;
    step->window_s = sum.window_s;
    step->partial = sum.partial || step->agents_reported < step->agents_expected;
    step->backend = LP_TAKE(sum.backend);
    step->registered_buffers = sum.registered_buffers;
    step->cpu_s = sum.cpu_s;
    step->busy = sum.busy;
    step->rows = LP_TAKE(sum.rows);
    step->row_count = LP_MOVE(sum.row_count);
    for (size_t i = 0; i < step->row_count; i++)
        add_sources(ledger, seats, &step->rows[i]);
}
