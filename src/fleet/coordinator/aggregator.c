#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "engine/flow.h"
#include "fleet/coordinator/aggregator_state.h"
#include "load/load_json.h"

/* For one agent and row. The largest fleet of them still stays below 2^63. */
#define COUNT_MAX (UINT64_C(1) << 46)
#define TIME_MAX_S 4e7

static void add_columns(struct lp_aggregator *ledger, const struct lp_job *job,
                        uint64_t interval_ns)
{
    const char *ops[LP_FLOW_OPS];
    uint32_t op_count = lp_flow_ops(job, lp_workloads[lp_workload_index(job)], ops);
    for (uint32_t op = 0; op < op_count; op++)
        *LP_APPEND(ledger->columns, ledger->column_count) =
            (struct lp_aggregator_column){job, ops[op], .timeline.length_ns = interval_ns};
}

struct lp_aggregator *lp_aggregator_new(const struct lp_plan *plan, uint32_t agents,
                                        uint64_t interval_ns)
{
    struct lp_aggregator *ledger = lp_alloc(sizeof *ledger);
    ledger->plan = plan;
    ledger->agents = agents;
    for (size_t i = 0; i < plan->job_count; i++)
        add_columns(ledger, &plan->jobs[i], interval_ns);
    ledger->agreed_ns = lp_alloc_array(plan->stage_count, sizeof(uint64_t));
    ledger->live = lp_alloc_array(ledger->column_count, sizeof *ledger->live);
    ledger->accounts = lp_alloc_array(agents, sizeof *ledger->accounts);
    for (uint32_t seat = 0; seat < agents; seat++)
        ledger->accounts[seat] = (struct lp_aggregator_account){
            .shares = lp_alloc_array(ledger->column_count, sizeof(struct lp_aggregator_share)),
            .late_ns = lp_alloc_array(plan->stage_count, sizeof(uint64_t)),
            .worst_late_ns = NAN,
            .clock_error_ns = NAN,
        };
    return ledger;
}

void lp_aggregator_freep(struct lp_aggregator **pointer)
{
    struct lp_aggregator *ledger = LP_TAKE(*pointer);
    if (!ledger)
        return;
    for (uint32_t seat = 0; seat < ledger->agents; seat++) {
        for (size_t i = 0; i < ledger->column_count; i++)
            lp_row_done(&ledger->accounts[seat].shares[i].row);
        free(ledger->accounts[seat].shares);
        free(ledger->accounts[seat].late_ns);
    }
    for (size_t i = 0; i < ledger->column_count; i++)
        lp_timeline_done(&ledger->columns[i].timeline);
    lp_step_sum_done(&ledger->sum);
    free(ledger->columns);
    free(ledger->accounts);
    free(ledger->agreed_ns);
    free(ledger->live);
    free(ledger);
}

void lp_aggregator_open_stage(struct lp_aggregator *ledger, uint64_t at_ns)
{
    ledger->agreed_ns[ledger->stages_open++] = at_ns;
}

bool lp_aggregator_has_report(const struct lp_aggregator *ledger, uint32_t seat)
{
    return ledger->accounts[seat].reported;
}

size_t lp_aggregator_find_column(const struct lp_aggregator *ledger, const struct lp_row *row)
{
    size_t i = 0;
    while (i < ledger->column_count && (strcmp(ledger->columns[i].job->name, row->name) != 0 ||
                                        strcmp(ledger->columns[i].op, row->op) != 0))
        i++;
    return i;
}

static bool adds_up(const struct lp_row *row, const struct lp_row *earlier)
{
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
           earlier->service.count + most <= COUNT_MAX &&
           earlier->bytes + row->bytes <= COUNT_MAX << 12 && row->active_s <= TIME_MAX_S;
}

static bool read_figures(const struct lp_aggregator *ledger,
                         const struct lp_aggregator_account *account, const struct lp_heard *heard,
                         struct lp_step *part)
{
    struct lp_cursor at = lp_cursor_field(heard->body, "figures");
    lp_load_json_read_step(at, part);
    for (size_t i = 0; !lp_cursor_failed(at) && i < part->row_count; i++) {
        const struct lp_row *row = &part->rows[i];
        size_t column = lp_aggregator_find_column(ledger, row);
        if (column == ledger->column_count || lp_step_find_row(part, row->name, row->op) != row ||
            ledger->columns[column].job->stage >= ledger->stages_open)
            lp_cursor_fail(at, "a row is not one of the step's");
        else if (!adds_up(row, heard->type == LP_SAY_LAP ? &account->shares[column].row
                                                         : &(struct lp_row){0}))
            lp_cursor_fail(at, "a row's figures do not add up");
    }
    if (part->window_s > TIME_MAX_S || part->broken_count > 0)
        lp_cursor_fail(at, "this is no agent's step");
    return !lp_cursor_failed(at);
}

static void enter_began(const struct lp_aggregator *ledger, struct lp_aggregator_account *account,
                        const struct lp_heard *heard)
{
    uint64_t stage = lp_heard_whole(heard, "stage", ledger->plan->stage_count - 1);
    uint64_t late_ns = lp_heard_whole(heard, "late_ns", (uint64_t)TIME_MAX_S * LP_S);
    uint64_t error_ns = lp_heard_whole(heard, "clock_error_ns", (uint64_t)TIME_MAX_S * LP_S);
    if (lp_cursor_failed(heard->body))
        return;
    account->late_ns[stage] = late_ns;
    account->worst_late_ns = fmax(account->worst_late_ns, (double)late_ns);
    account->clock_error_ns = fmax(account->clock_error_ns, (double)error_ns);
}

static void add_lap(struct lp_aggregator_share *share, const struct lp_row *lap)
{
    struct lp_row *row = &share->row;
    if (!row->name) {
        row->name = lp_strdup(lap->name);
        row->op = lp_strdup(lap->op);
        row->rate = lap->rate;
    }
    lp_row_add_outcomes(row, lap);
    row->sent_in_window += lap->sent_in_window;
    row->bytes += lap->bytes;
    row->active_s += lap->active_s;
    if (lap->active_s > 0 && !isnan(lap->per_second)) {
        share->ended += lap->per_second * lap->active_s;
        share->per_second = lap->per_second;
    }
}

/* An agent no longer has a lap that is LP_LAPS_KEPT or more behind one that it has sent. */
static bool awaits_lap(const struct lp_aggregator_account *account, uint64_t number)
{
    return number >= account->laps_taken || (account->laps_taken - number <= LP_LAPS_KEPT &&
                                             !account->has_lap[number % LP_LAPS_KEPT]);
}

static void tick_off_lap(struct lp_aggregator_account *account, uint64_t number)
{
    for (uint64_t i = 0; i < LP_LAPS_KEPT && account->laps_taken + i < number; i++)
        account->has_lap[(account->laps_taken + i) % LP_LAPS_KEPT] = false;
    account->has_lap[number % LP_LAPS_KEPT] = true;
    account->laps_taken = LP_MAX(account->laps_taken, number + 1);
    account->laps_entered++;
}

static void enter_lap(struct lp_aggregator *ledger, struct lp_aggregator_account *account,
                      const struct lp_heard *heard)
{
    uint64_t number = lp_heard_whole(heard, "lap", COUNT_MAX);
    uint64_t at_ns = lp_heard_whole(heard, "at_ns", INT64_MAX);
    LP_AUTO(lp_step_done) struct lp_step lap = {0};
    if (!awaits_lap(account, number) || account->reported ||
        !read_figures(ledger, account, heard, &lap))
        return;
    tick_off_lap(account, number);
    for (const struct lp_row *row = lap.rows; row != lap.rows + lap.row_count; row++) {
        size_t index = lp_aggregator_find_column(ledger, row);
        struct lp_aggregator_column *column = &ledger->columns[index];
        add_lap(&account->shares[index], row);
        column->errors += row->due - row->ok;
        lp_timeline_add(&column->timeline, LP_MIN(at_ns, column->job->duration_ns - 1),
                        row->due - row->ok, &row->latency);
    }
}

/* Redis lost laps that the report has overtaken. The agent will see the lease's new epoch, and send
 * those that it has kept and the report again. */
static bool is_early(const struct lp_aggregator_account *account, uint64_t laps)
{
    for (uint64_t number = laps - LP_MIN(laps, LP_LAPS_KEPT); number < laps; number++)
        if (awaits_lap(account, number))
            return !account->has_bad_lap;
    return false;
}

static void enter_report(struct lp_aggregator *ledger, struct lp_aggregator_account *account,
                         const struct lp_heard *heard)
{
    uint64_t laps = lp_cursor_integer_or(lp_cursor_field(heard->body, "laps"), COUNT_MAX, 0);
    /* An agent that gives an error may be gone before it could send anything again. */
    bool whole = !lp_cursor_has(lp_cursor_field(heard->body, "error"));
    LP_AUTO(lp_step_done) struct lp_step part = {0};
    if (account->reported || (whole && is_early(account, laps)) ||
        !read_figures(ledger, account, heard, &part))
        return;
    account->reported = true;
    account->whole = whole;
    account->laps_taken = LP_MAX(account->laps_taken, laps);
    lp_aggregator_add_part(ledger, account, &part);
    for (size_t i = 0; i < ledger->column_count; i++)
        lp_row_done(&account->shares[i].row);
    for (struct lp_row *row = part.rows; row != part.rows + part.row_count; row++) {
        struct lp_row *kept = &account->shares[lp_aggregator_find_column(ledger, row)].row;
        kept->name = LP_TAKE(row->name);
        kept->op = LP_TAKE(row->op);
        kept->ok = row->ok;
        kept->latency = LP_MOVE(row->latency);
    }
}

void lp_aggregator_enter(struct lp_aggregator *ledger, uint32_t seat, const struct lp_heard *heard)
{
    struct lp_aggregator_account *account = &ledger->accounts[seat];
    if (heard->type == LP_SAY_BEGAN)
        enter_began(ledger, account, heard);
    else if (heard->type == LP_SAY_LAP)
        enter_lap(ledger, account, heard);
    else if (heard->type == LP_SAY_REPORT)
        enter_report(ledger, account, heard);
    account->has_bad_lap |= heard->type == LP_SAY_LAP && lp_cursor_failed(heard->body);
}

static struct lp_progress_job read_live(const struct lp_aggregator *ledger, size_t index)
{
    const struct lp_aggregator_column *column = &ledger->columns[index];
    const struct lp_timeline *timeline = &column->timeline;
    bool has_siblings = (index > 0 && column[-1].job == column->job) ||
                        (index + 1 < ledger->column_count && column[1].job == column->job);
    struct lp_progress_job job = {column->job->name, has_siblings ? column->op : NULL, NAN, NAN,
                                  .errors = column->errors};
    if (timeline->count == 0)
        return job;
    const struct lp_histogram *latest = &timeline->items[timeline->count - 1].latency;
    job.p99_ns = latest->count ? (double)lp_histogram_percentile(latest, 99) : NAN;
    job.at_least = lp_histogram_is_at_least(latest, 99);
    job.per_second = 0;
    for (uint32_t seat = 0; seat < ledger->agents; seat++)
        job.per_second += ledger->accounts[seat].shares[index].per_second;
    return job;
}

void lp_aggregator_read_live(struct lp_aggregator *ledger, struct lp_progress_event *event)
{
    event->jobs = ledger->live;
    event->job_count = 0;
    for (size_t i = 0; i < ledger->column_count; i++)
        if (ledger->columns[i].job->stage + 1 == ledger->stages_open)
            ledger->live[event->job_count++] = read_live(ledger, i);
}
