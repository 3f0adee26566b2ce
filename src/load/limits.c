#include "load/limits.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "plan/job.h"

#define FLOOR ": per_second "

struct judging {
    const struct lp_row *row;
    struct lp_step *step;
};

static LP_PRINTF(2, 3) void broken(const struct judging *judging, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *what = lp_vformat(format, arguments);
    va_end(arguments);

    const struct lp_row *row = judging->row;
    struct lp_step *step = judging->step;
    *LP_APPEND(step->broken_limits, step->broken_count) =
        lp_step_rows_of(step, row->name) > 1 ? lp_format("%s: %s %s", row->name, row->op, what)
                                             : lp_format("%s: %s", row->name, what);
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
    uint64_t got_ns = LP_MIN(lp_histogram_percentile(latency, percent), latency->max_ns);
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
    uint64_t count = row->failed - lp_row_error_statuses(row) + row->timed_out + row->unsent +
                     row->warmup_timed_out;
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

static bool is_follow_up(const struct lp_limits *limits, const struct lp_row *row)
{
    for (uint32_t op = 0; op < limits->op_count; op++)
        if (strcmp(limits->ops[op].name, row->op) == 0)
            return limits->ops[op].is_follow_up;
    return false;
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
        job.per_second += is_follow_up(limits, other) ? 0 : other->per_second;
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
            lp_format("%s" FLOOR "%s is below %s", row->name,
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

static void judge_row(const struct lp_limits *limits, const struct lp_row *row,
                      struct lp_step *step)
{
    const struct judging judging = {row, step};
    /* What the warm-up left hanging in the window cannot help a limit to hold. */
    double hung = (double)row->warmup_timed_out;
    judge_share(&judging, "errors",
                ((double)(row->failed + row->timed_out + row->unsent) + hung) /
                    ((double)row->due + hung),
                limits->errors);
    judge_share(&judging, "shortfall", lp_row_shortfall(row), limits->shortfall);
    if (limits->counts_unanswered)
        judge_unanswered(&judging, limits->unanswered);

    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        judge_percentile(&judging, lp_percentiles[i].name, lp_percentiles[i].percent,
                         limits->percentile_ns[i]);
    judge_percentile(&judging, "p75", 75, limits->p75_ns);
    judge_percentile(&judging, "p99.999", 99.999, limits->p99_999_ns);
    const struct lp_histogram *latency = &row->latency;
    bool gave_up = latency->at_least_ns != 0;
    judge_latency(&judging, "mean", lp_histogram_mean(latency), gave_up, limits->mean_ns);
    judge_latency(&judging, "max", (double)LP_MAX(latency->max_ns, row->warmup_held_ns), gave_up,
                  limits->max_ns);
}

void lp_limits_judge(const struct lp_limits *limits, const struct lp_row *row, struct lp_step *step)
{
    const struct whole_job job = add_up(limits, row, step);
    /* An operation that the job's mix leaves out has nothing to hold. */
    if (row->due > 0 || job.due == 0)
        judge_row(limits, row, step);
    if (row == job.first)
        judge_job(limits, &job, step);
}
