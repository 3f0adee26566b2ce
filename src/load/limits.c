#include "load/limits.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "plan/job.h"

#define FLOOR " per_second "

/* By enum lp_limit_scope. */
static const char *const part_kinds[] = {
    [LP_LIMIT_REQUEST] = "request", [LP_LIMIT_PHASE] = "phase"};

struct judging {
    const struct lp_row *job; /* The row of the step. */
    const struct lp_row *row; /* What is judged: the same, or a part of it. */
    const char *prefix;       /* From lp_limits_prefix(). */
    struct lp_step *step;
};

char *lp_limits_prefix(const struct lp_step *step, const struct lp_row *row,
                       enum lp_limit_scope scope, const char *part)
{
    const bool names_op = lp_step_rows_of(step, row->name) > 1;
    LP_AUTO(lp_freep)
    char *own = lp_format("%s: %s%s", row->name, names_op ? row->op : "", names_op ? " " : "");
    if (scope == LP_LIMIT_OP)
        return LP_TAKE(own);
    return scope == LP_LIMIT_SESSION ? lp_format("%ssessions: ", own)
                                     : lp_format("%s%s %s: ", own, part_kinds[scope], part);
}

static bool was_broken(const struct lp_step *step, const char *text)
{
    for (size_t i = 0; i < step->broken_count; i++)
        if (strcmp(step->broken_limits[i], text) == 0)
            return true;
    return false;
}

static LP_PRINTF(2, 3) void broken(const struct judging *judging, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *what = lp_vformat(format, arguments);
    va_end(arguments);

    struct lp_step *step = judging->step;
    /* A job's only request or phase has nothing to add to what the job broke. */
    if (judging->row != judging->job && judging->row->due == judging->job->due) {
        LP_AUTO(lp_freep) char *prefix = lp_limits_prefix(step, judging->job, LP_LIMIT_OP, NULL);
        LP_AUTO(lp_freep) char *same = lp_format("%s%s", prefix, what);
        if (was_broken(step, same))
            return;
    }
    *LP_APPEND(step->broken_limits, step->broken_count) = lp_format("%s%s", judging->prefix, what);
}

static void judge_share(const struct judging *judging, const char *name, double got, double limit)
{
    if (got > limit)
        broken(judging, "%s %s is above %s", name, lp_units_round(got, LP_UNIT_FRACTION).text,
               lp_units_round(limit, LP_UNIT_FRACTION).text);
}

/* A figure that is only a lower bound cannot show that a limit held. */
static void judge_latency(const struct judging *judging, const char *name, double got_ns,
                          bool at_least, uint64_t limit_ns)
{
    if (limit_ns == 0)
        return;
    const struct lp_label got = lp_units_round(got_ns, LP_UNIT_DURATION);
    const struct lp_label limit = lp_units_round((double)limit_ns, LP_UNIT_DURATION);
    if (judging->row->latency.count == 0)
        broken(judging, "%s has no samples to hold %s", name, limit.text);
    else if (got_ns > (double)limit_ns)
        broken(judging, "%s %s%s is above %s", name, at_least ? "of at least " : "", got.text,
               limit.text);
    else if (at_least)
        broken(judging, "%s of at least %s is not known to hold %s", name, got.text, limit.text);
}

static void judge_percentile(const struct judging *judging, const char *name, double percent,
                             uint64_t limit_ns)
{
    const struct lp_histogram *latency = &judging->row->latency;
    uint64_t got_ns = lp_histogram_percentile(latency, percent);
    judge_latency(judging, name, (double)got_ns, lp_histogram_is_at_least(latency, percent),
                  limit_ns);
}

uint64_t lp_row_error_statuses(const struct lp_row *row)
{
    uint64_t count = 0;
    for (size_t i = 0; i < row->cause_count; i++)
        if (strncmp(row->causes[i].name, "http_", strlen("http_")) == 0)
            count += row->causes[i].count;
    return count;
}

static void judge_unanswered(const struct judging *judging, uint64_t limit)
{
    const struct lp_row *row = judging->row;
    uint64_t count = row->failed - LP_MIN(row->failed, lp_row_error_statuses(row)) +
                     row->timed_out + row->unsent + row->warmup_timed_out;
    if (count > limit)
        broken(judging, "unanswered %" PRIu64 " is above %" PRIu64, count, limit);
}

/* The rows of one job, added up. Follow-ups, such as the syncs of sync_every, are not part of its
 * rate. */
struct whole_job {
    const struct lp_row *first;
    uint64_t due;
    double per_second;
};

static struct lp_op op_of(const struct lp_limits *limits, const struct lp_row *row)
{
    for (uint32_t op = 0; op < limits->op_count; op++)
        if (strcmp(limits->ops[op].name, row->op) == 0)
            return limits->ops[op];
    return (struct lp_op){0};
}

static struct whole_job add_up(const struct lp_limits *limits, const struct lp_row *row,
                               const struct lp_step *step)
{
    struct whole_job job = {row, row->due, row->per_second};
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *other = &step->rows[i];
        if (other == row || strcmp(other->name, row->name) != 0)
            continue;
        if (other < job.first)
            job.first = other;
        job.due += other->due;
        job.per_second += op_of(limits, other).is_follow_up ? 0 : other->per_second;
    }
    return job;
}

static void judge_job(const struct lp_limits *limits, const struct whole_job *job,
                      struct lp_step *step)
{
    const struct lp_row *row = job->first;
    /* An idle job has no slots. Any other must have shown something. */
    if (job->due == 0 && row->parallelism > 0 && !(job->per_second > 0) && limits->errors < 1)
        *LP_APPEND(step->broken_limits, step->broken_count) =
            lp_format("%s: errors: nothing was answered inside the window", row->name);
    if (job->per_second < limits->per_second)
        *LP_APPEND(step->broken_limits, step->broken_count) =
            lp_format("%s:" FLOOR "%s is below %s", row->name,
                      lp_units_round(job->per_second, LP_UNIT_RATE).text,
                      lp_units_round(limits->per_second, LP_UNIT_RATE).text);
}

bool lp_limits_only_too_slow(const struct lp_step *repeats, size_t count)
{
    for (const struct lp_step *step = repeats; step < repeats + count; step++)
        for (size_t i = 0; i < step->broken_count; i++)
            if (!strstr(step->broken_limits[i], FLOOR))
                return false;
    return true;
}

static void judge_backlog(const struct judging *judging, const struct lp_limits *limits)
{
    const double limit = limits->backlog;
    const double abandoned =
        (double)(judging->row->timed_out + judging->row->unsent) / (double)judging->row->due;
    const struct lp_backlog *backlog = &judging->row->backlog;
    const double share = lp_backlog_share(backlog);
    /* A hiccup of a scheduler says nothing of capacity, so a short step is allowed the limit's
     * share of a whole second. */
    const double least_ns = fmin(fmax(limit, 0.01), 0.1) * 1e9;
    if (share > limit && lp_backlog_growth_ns(backlog) >= least_ns)
        broken(judging, "backlog %s is above %s (answers fell %s behind, and were not catching up)",
               lp_units_round(share, LP_UNIT_FRACTION).text,
               lp_units_round(limit, LP_UNIT_FRACTION).text,
               lp_units_round(lp_backlog_growth_ns(backlog), LP_UNIT_DURATION).text);
    /* A wait that has reached the timeout cannot be seen to grow. If the limit on errors allows
     * for those requests, nothing else shows that the target did not keep up. */
    else if (abandoned > limit && !(lp_row_errors(judging->row) > limits->errors) &&
             lp_backlog_rose(backlog))
        broken(judging, "backlog %s is above %s (answers fell behind until they timed out)",
               lp_units_round(abandoned, LP_UNIT_FRACTION).text,
               lp_units_round(limit, LP_UNIT_FRACTION).text);
}

/* As with a mix's requests, the job's total must not hide one group that fails. */
static void judge_lossy(const struct judging *judging, double limit)
{
    const struct lp_packets *packets = &judging->row->packets;
    const struct lp_lossy_part *worst = NULL;
    for (size_t i = 0; i < packets->lossy_count; i++)
        if (!worst || packets->lossy[i].lost * packets->lossy[i].of > worst->lost * worst->of)
            worst = &packets->lossy[i];
    if (!worst)
        return;
    /* Of its packets at all receivers, though its loss is known only where it stood out. */
    const bool everywhere = worst->receivers == packets->receivers;
    const double expected =
        everywhere ? (double)worst->expected : (double)judging->row->due / (double)worst->of;
    LP_AUTO(lp_freep)
    char *name = lp_format("%s: loss%s", worst->name, everywhere ? "" : " of at least");
    judge_share(judging, name, (double)worst->lost / expected, limit);
}

static void judge_latencies(const struct judging *judging, const struct lp_limits *limits)
{
    const struct lp_row *row = judging->row;
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        judge_percentile(judging, lp_percentiles[i].name, lp_percentiles[i].percent,
                         limits->percentile_ns[i]);
    judge_percentile(judging, "p75", 75, limits->p75_ns);
    judge_percentile(judging, "p99.999", 99.999, limits->p99_999_ns);
    const struct lp_histogram *latency = &row->latency;
    bool gave_up = latency->at_least_ns != 0;
    judge_latency(judging, "mean", lp_histogram_mean(latency), gave_up, limits->mean_ns);
    judge_latency(judging, "max", (double)LP_MAX(latency->max_ns, row->warmup_held_ns), gave_up,
                  limits->max_ns);
}

static void judge_row(const struct lp_limits *limits, const struct judging judging)
{
    const struct lp_row *row = judging.row;
    /* What the warm-up left hanging in the window cannot help a limit to hold. */
    double hung = (double)row->warmup_timed_out;
    judge_share(&judging, "errors",
                ((double)(row->failed + row->timed_out + row->unsent) + hung) /
                    ((double)row->due + hung),
                limits->errors);
    judge_lossy(&judging, limits->errors);
    /* One request that was due at the last moment may be sent just after it. */
    if (row == judging.job || row->due - row->sent_in_window > 1)
        judge_share(&judging, "shortfall", lp_row_shortfall(row), limits->shortfall);
    judge_backlog(&judging, limits);
    if (limits->counts_unanswered)
        judge_unanswered(&judging, limits->unanswered);
    judge_share(&judging, "reordered", lp_row_packet_share(row, row->packets.reordered),
                limits->reordered);
    if (limits->duplicates < 1) /* Copies can outnumber the packets. */
        judge_share(&judging, "duplicates", lp_row_packet_share(row, row->packets.duplicates),
                    limits->duplicates);
    judge_latencies(&judging, limits);
}

static void judge_floor(const struct judging *judging, double per_second, double limit)
{
    if (per_second < limit)
        broken(judging, "per_second %s is below %s", lp_units_round(per_second, LP_UNIT_RATE).text,
               lp_units_round(limit, LP_UNIT_RATE).text);
}

/* A name that the plan could not know, such as a replayed path's, has the default limits as the
 * job sets them. */
static void judge_part(const struct lp_limits *limits, enum lp_limit_scope scope,
                       const struct lp_row *row, const struct lp_row *part, struct lp_step *step)
{
    const struct lp_limits inherited = {
        .errors = limits->errors, .shortfall = limits->shortfall, .backlog = limits->backlog};
    const struct lp_limits *own = lp_limits_of_part(limits, scope, part->name);
    own = own ? own : &inherited;
    LP_AUTO(lp_freep) char *prefix = lp_limits_prefix(step, row, scope, part->name);
    const struct judging judging = {row, part, prefix, step};
    judge_row(own, judging);
    judge_floor(&judging, lp_sub_row_per_second(row, part), own->per_second);
}

/* Each step that was given up on stopped a session, which counts as slower than any that completed.
 * Otherwise a target that hangs would hold a limit that a merely slow one breaks. */
static void judge_sessions(const struct lp_limits *limits, const struct lp_row *row,
                           struct lp_step *step)
{
    struct lp_row sessions = lp_row_of_sessions(row);
    if (sessions.due == 0)
        return;
    LP_AUTO(lp_histogram_done) struct lp_histogram latency = {0};
    lp_histogram_merge(&latency, &sessions.latency);
    const uint64_t abandoned = LP_MIN(sessions.failed, row->timed_out + row->unsent);
    if (abandoned > 0) {
        const uint64_t above_ns = lp_histogram_slot_high(lp_histogram_slot(latency.max_ns)) + 1;
        const uint64_t age_ns = LP_MAX(above_ns, row->latency.at_least_ns);
        lp_histogram_add(&latency, age_ns, abandoned);
        latency.at_least_ns = age_ns;
    }
    sessions.latency = latency;
    judge_part(limits, LP_LIMIT_SESSION, row, &sessions, step);
}

void lp_limits_judge(const struct lp_limits *limits, const struct lp_row *row, struct lp_step *step)
{
    const struct whole_job job = add_up(limits, row, step);
    const struct lp_limits *of_op = lp_limits_of_part(limits, LP_LIMIT_OP, row->op);
    LP_AUTO(lp_freep) char *prefix = lp_limits_prefix(step, row, LP_LIMIT_OP, NULL);
    const struct judging judging = {row, row, prefix, step};
    /* An operation that was never due need not hold the limits that it only inherits. */
    const bool ran = row->due > 0 || job.due == 0;
    if (ran)
        judge_row(of_op ? of_op : limits, judging);
    if (of_op)
        judge_floor(&judging, row->per_second, of_op->per_second);
    if (row == job.first)
        judge_job(limits, &job, step);
    for (size_t i = 0; ran && i < row->request_count; i++)
        judge_part(limits, LP_LIMIT_REQUEST, row, &row->requests[i], step);
    for (size_t i = 0; ran && i < row->phase_count; i++)
        judge_part(limits, LP_LIMIT_PHASE, row, &row->phases[i], step);
    judge_sessions(limits, row, step);
}

static void require_samples(const struct lp_limits *limits, enum lp_limit_scope scope,
                            const char *name, const struct lp_row *row, struct lp_step *step)
{
    const struct lp_limits *own = lp_limits_of_part(limits, scope, name);
    if (!own || !own->named_latency)
        return;
    LP_AUTO(lp_freep) char *prefix = lp_limits_prefix(step, row, scope, name);
    judge_latencies(&(struct judging){row, &(struct lp_row){0}, prefix, step}, own);
}

void lp_limits_judge_unmeasured(const struct lp_limits *limits, const struct lp_row *row,
                                struct lp_step *step)
{
    /* What this setting's mix leaves out, another's has: see lp_progression_read(). */
    const struct lp_op op = op_of(limits, row);
    if (row->due == 0 && add_up(limits, row, step).due > 0 && (op.share > 0 || op.is_follow_up))
        require_samples(limits, LP_LIMIT_OP, row->op, row, step);
    if (lp_row_of_sessions(row).due == 0)
        require_samples(limits, LP_LIMIT_SESSION, "session", row, step);
}
