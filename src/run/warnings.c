#include "run/warnings.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "load/packets.h"
#include "load/shortfall.h"
#include "load/steady.h"
#include "run/judge.h"
#include "run/own_delay.h"

/* How badly a row of a step shows a symptom: 0 or NAN for not at all. A symptom of the step as a
 * whole pays the row no heed. */
typedef double symptom(const struct lp_step *step, const struct lp_row *row);

struct finding {
    const struct lp_step *step; /* The worst. */
    const struct lp_row *row;   /* NULL if there was none. */
    double severity;
    size_t settings;
    char *who;   /* The job, with the operation if it has several. */
    char *where; /* " at parallelism 64 (the worst of 3 settings)", or empty. */
};

static void finding_done(struct finding *finding)
{
    free(finding->who);
    free(finding->where);
}

/* Whether the row shows the symptom at all. */
static bool consider(struct finding *finding, const struct lp_step *step, const struct lp_row *row,
                     double severity)
{
    if (severity > finding->severity) {
        finding->step = step;
        finding->row = row;
        finding->severity = severity;
    }
    return severity > 0;
}

static void describe_finding(const struct lp_load *load, struct finding *finding)
{
    const struct lp_row *row = finding->row;
    if (!row)
        return;
    finding->who = lp_step_rows_of(finding->step, row->name) > 1
                       ? lp_format("%s %s", row->name, row->op)
                       : lp_strdup(row->name);
    LP_AUTO(lp_freep) char *label = lp_load_label(load, finding->step->values);
    if (finding->settings > 1)
        finding->where = lp_format(" at %s (the worst of %zu settings)", label, finding->settings);
    else
        finding->where = lp_format("%s%s", *label ? " at " : "", label);
}

static const struct lp_row *row_like(const struct lp_step *step, const struct lp_row *like)
{
    if (like)
        return lp_step_find_row(step, like->name, like->op);
    return step->row_count > 0 ? step->rows : NULL;
}

/* Looks through all steps, at the rows with the job and operation of `like`; if that is NULL, at
 * the steps themselves. */
static struct finding find(const struct lp_load *load, const struct lp_row *like, symptom *test)
{
    struct finding finding = {0};
    for (size_t first = 0; first < load->step_count; first += lp_load_repeats(load, first)) {
        bool found = false;
        for (size_t i = first; i < first + lp_load_repeats(load, first); i++) {
            const struct lp_step *step = &load->steps[i];
            const struct lp_row *row = row_like(step, like);
            found |= row && consider(&finding, step, row, test(step, row));
        }
        finding.settings += found;
    }
    describe_finding(load, &finding);
    return finding;
}

static double missed_rate(const struct lp_step *step, const struct lp_row *row)
{
    (void)step;
    return lp_row_missed_share(row);
}

static char *describe_missed_rate(const struct finding *found)
{
    const struct lp_row *row = found->row;
    LP_AUTO(lp_freep)
    char *cause =
        found->step->busy >= LP_BUSY_SATURATED ? lp_strdup("longpole itself was out of CPU")
        : lp_row_own_tail_ns(row) > 0          ? lp_strdup("longpole itself sent them late")
        : row->parallelism == 0
            ? lp_strdup("requests waited for answers, or for a CPU")
            : lp_format("requests waited for answers, at parallelism %u", row->parallelism);
    double sent = (double)row->sent_in_window / lp_row_active_s(found->step, row);
    return lp_format("%s: %s was asked for%s and only %s sent; %s", found->who,
                     lp_units_round(row->rate, LP_UNIT_RATE).text, found->where,
                     lp_units_round(sent, LP_UNIT_RATE).text, cause);
}

static double saturation(const struct lp_step *step, const struct lp_row *row)
{
    (void)row;
    /* Being refused as fast as it can ask keeps any client busy. */
    uint64_t ok = 0;
    for (size_t i = 0; i < step->row_count; i++)
        ok += step->rows[i].ok;
    return ok > 0 && step->busy >= LP_BUSY_SATURATED ? step->busy : 0;
}

static char *describe_saturation(const struct finding *found)
{
    return lp_format("longpole may have been the limit%s: a shard was busy %.0f%% of the time; "
                     "give it more CPUs or shards",
                     found->where, found->severity * 100);
}

/* The tail is ours when our own lateness is at least half of it. Failures make no tail. */
static double own_tail(const struct lp_step *step, const struct lp_row *row)
{
    (void)step;
    return (double)lp_row_own_tail_ns(row);
}

static char *describe_own_tail(const struct finding *found)
{
    return lp_format("%s: longpole itself sent 1%% of the %s %s late or more%s, which is "
                     "much of the tail; %s",
                     found->who, lp_op_noun(found->row->op),
                     lp_units_round(found->severity, LP_UNIT_DURATION).text, found->where,
                     lp_step_has_cpu_job(found->step) ? "a cpu job may have held its shard"
                     : found->step->throttling.throttled_periods
                         ? "its CPU quota held it up"
                         : "is this machine busy, or does the job have a tick?");
}

static double lacks_connections(const struct lp_step *step, const struct lp_row *row)
{
    (void)step;
    return lp_connections_lack(&row->connections);
}

static char *describe_lack_of_connections(const struct finding *found)
{
    const struct lp_connections *connections = &found->row->connections;
    return lp_format("%s: only %.0f of %.0f connections were held, on average%s", found->who,
                     round(connections->held), (double)connections->asked, found->where);
}

static double untried_requests(const struct lp_step *step, const struct lp_row *row)
{
    (void)step;
    size_t count = 0;
    for (size_t i = 0; row->due > 0 && i < row->request_count; i++)
        count += row->requests[i].due == 0;
    return (double)count;
}

static char *describe_untried_requests(const struct finding *found)
{
    const struct lp_row *first = found->row->requests;
    while (first->due > 0)
        first++;
    return lp_format("%s: %.0f of its %zu requests had no turn%s, so nothing is known of %s; the "
                     "first is %s",
                     found->who, found->severity, found->row->request_count, found->where,
                     found->severity > 1 ? "them" : "it", first->name);
}

/* Longer than any request that was measured, and a tenth of the window; or given up on. */
static double warmup_stall(const struct lp_step *step, const struct lp_row *row)
{
    bool long_held = row->warmup_held_ns > row->latency.max_ns &&
                     lp_seconds(row->warmup_held_ns) > lp_row_active_s(step, row) / 10;
    return long_held || row->warmup_timed_out > 0 ? (double)row->warmup_held_ns : 0;
}

static char *describe_warmup_stall(const struct finding *found)
{
    return lp_format("%s: requests of the warm-up hung for %s into the window%s%s; the latency "
                     "figures leave that stall out",
                     found->who, lp_units_round(found->severity, LP_UNIT_DURATION).text,
                     found->where, found->row->warmup_timed_out ? ", and timed out" : "");
}

static double unsteadiness(const struct lp_step *step, const struct lp_row *row)
{
    (void)step;
    struct lp_rate_change change;
    if (!isnan(row->rate) || !lp_steady_find_change(row, &change))
        return 0;
    return fabs(change.after_per_s - change.before_per_s) /
           fmax(change.after_per_s, change.before_per_s);
}

static char *describe_unsteadiness(const struct finding *found)
{
    struct lp_rate_change change = {0};
    lp_steady_find_change(found->row, &change);
    return lp_format(
        "%s: the rate changed from %s to %s after %s%s, so per_second is a mean of two levels",
        found->who, lp_units_round(change.before_per_s, LP_UNIT_RATE).text,
        lp_units_round(change.after_per_s, LP_UNIT_RATE).text,
        lp_units_round(change.at_s * 1e9, LP_UNIT_DURATION).text, found->where);
}

static double was_paused(const struct lp_step *step, const struct lp_row *row)
{
    (void)row;
    return step->suspended_s;
}

static char *describe_pause(const struct finding *found)
{
    return lp_format("longpole was suspended for at least %s%s; %s",
                     lp_units_round(found->severity * 1e9, LP_UNIT_DURATION).text, found->where,
                     lp_step_is_judged(found->step) ? "the slowest requests may be of that pause"
                                                    : "that step is not judged");
}

static double skew(const struct lp_step *step, const struct lp_row *row)
{
    (void)row;
    return lp_agents_started_together(&step->roll, step->window_s) ? 0
                                                                   : lp_agents_skew_ns(&step->roll);
}

static char *describe_skew(const struct finding *found)
{
    return lp_format("the agents started up to %s apart%s, so for part of the window the load was "
                     "lower than asked; rates are over the time that any of them ran",
                     lp_units_round(found->severity, LP_UNIT_DURATION).text, found->where);
}

static double throttled(const struct lp_step *step, const struct lp_row *row)
{
    (void)row;
    return lp_throttling_share(&step->throttling);
}

static bool was_throttled(const struct lp_agent_status *agent)
{
    return agent->throttled_periods > 0;
}

static char *describe_throttling(const struct finding *found)
{
    const struct lp_throttling *throttling = &found->step->throttling;
    LP_AUTO(lp_freep) char *agents = lp_agents_list(&found->step->roll, was_throttled);
    return lp_format(
        "a cgroup's CPU quota of %.3g CPUs throttled %s in %s%" PRIu64 " of %" PRIu64
        " periods%s, each time for up to %s; that is in the latency, so raise or remove the limit",
        throttling->cpus, agents ?: "longpole", agents ? "up to " : "",
        throttling->throttled_periods, throttling->periods, found->where,
        lp_units_round(throttling->period_s * 1e9, LP_UNIT_DURATION).text);
}

static bool lacked_io_uring(const struct lp_agent_status *agent)
{
    return agent->lacked_io_uring;
}

static char *describe_agents_without_io_uring(const struct lp_load *load)
{
    const struct lp_step *largest = NULL;
    for (const struct lp_step *step = load->steps; step < load->steps + load->step_count; step++)
        if (!largest || step->agents_reported > largest->agents_reported)
            largest = step;
    return largest ? lp_agents_list(&largest->roll, lacked_io_uring) : NULL;
}

struct check {
    const char *code;
    symptom *test;
    char *(*describe)(const struct finding *found);
};

static const struct check step_checks[] = {
    {"generator_limit", saturation, describe_saturation},
    {"generator_limit", was_paused, describe_pause},
    {"cpu_quota", throttled, describe_throttling},
    {"start_skew", skew, describe_skew},
};

static const struct check row_checks[] = {
    {"warmup_stall", warmup_stall, describe_warmup_stall},
    {"rate_missed", missed_rate, describe_missed_rate},
    {"generator_limit", own_tail, describe_own_tail},
    {"unsteady", unsteadiness, describe_unsteadiness},
    {"connections", lacks_connections, describe_lack_of_connections},
    {"untried", untried_requests, describe_untried_requests},
};

static void run_check(const struct check *check, const struct lp_load *load,
                      const struct lp_row *like, struct lp_warnings *warnings)
{
    LP_AUTO(finding_done) struct finding found = find(load, like, check->test);
    LP_AUTO(lp_freep) char *message = found.row ? check->describe(&found) : NULL;
    if (message)
        lp_warnings_add(warnings, check->code, "%s", message);
}

/* How many of the reported percentiles have too few samples beyond them. */
static double thin_percentiles(uint64_t samples)
{
    const struct lp_histogram counted = {.count = samples};
    size_t thin = 0;
    for (size_t i = 0; samples > 0 && i < LP_PERCENTILE_COUNT; i++)
        thin +=
            lp_histogram_beyond(&counted, lp_percentiles[i].percent) < LP_HISTOGRAM_ENOUGH_BEYOND;
    return (double)thin;
}

/* The jobs and operations that have too few samples for some percentile. */
struct thin_rows {
    struct finding worst;
    size_t count;
};

/* Over all repeats of a setting, as the report shows them. */
static void check_samples(const struct lp_load *load, const struct lp_row *like,
                          struct thin_rows *thin)
{
    struct finding found = {0};
    for (size_t first = 0; first < load->step_count; first += lp_load_repeats(load, first)) {
        uint64_t samples = 0;
        for (size_t i = first; i < first + lp_load_repeats(load, first); i++) {
            const struct lp_row *row = row_like(&load->steps[i], like);
            samples += row ? row->latency.count : 0;
        }
        found.settings += consider(&found, &load->steps[first], like, thin_percentiles(samples));
    }
    thin->count += found.row != NULL;
    if (found.severity > thin->worst.severity)
        thin->worst = found;
}

/* Nearly every job of a short run has this, so it is said once. */
static void warn_of_samples(const struct lp_load *load, const struct thin_rows *rows,
                            struct lp_warnings *warnings)
{
    if (rows->count == 0)
        return;
    LP_AUTO(finding_done) struct finding found = rows->worst;
    describe_finding(load, &found);
    const size_t thin = (size_t)found.severity;
    LP_AUTO(lp_freep)
    char *others =
        lp_format("; the highest percentiles of %zu other job%s or operation%s do too",
                  rows->count - 1, rows->count > 2 ? "s" : "", rows->count > 2 ? "s" : "");
    lp_warnings_add(warnings, "few_samples", "%s: %s%s fewer than ten samples beyond %s%s%s",
                    found.who, lp_percentiles[LP_PERCENTILE_COUNT - thin].name,
                    thin > 1 ? " and above have" : " has", thin > 1 ? "them" : "it", found.where,
                    rows->count > 1 ? others : "");
}

static bool seen_before(const struct lp_load *load, size_t step, const struct lp_row *row)
{
    for (size_t i = 0; i < step; i++)
        if (lp_step_find_row(&load->steps[i], row->name, row->op))
            return true;
    return false;
}

void lp_run_add_warnings(const struct lp_load *load, struct lp_warnings *warnings)
{
    struct thin_rows thin = {0};
    for (size_t k = 0; k < LP_COUNT(step_checks); k++)
        run_check(&step_checks[k], load, NULL, warnings);
    LP_AUTO(lp_freep) char *agents = describe_agents_without_io_uring(load);
    if (agents)
        lp_warnings_add(warnings, "no_io_uring", "%s had no io_uring, and used epoll", agents);
    for (size_t i = 0; i < load->step_count; i++) {
        for (size_t j = 0; j < load->steps[i].row_count; j++) {
            const struct lp_row *row = &load->steps[i].rows[j];
            if (seen_before(load, i, row))
                continue;
            for (size_t k = 0; k < LP_COUNT(row_checks); k++)
                run_check(&row_checks[k], load, row, warnings);
            check_samples(load, row, &thin);
        }
    }
    warn_of_samples(load, &thin, warnings);
}

bool lp_run_warns_of(const char *code)
{
    bool gives = strcmp(code, "few_samples") == 0 || strcmp(code, "no_io_uring") == 0;
    for (size_t i = 0; i < LP_COUNT(step_checks); i++)
        gives |= strcmp(code, step_checks[i].code) == 0;
    for (size_t i = 0; i < LP_COUNT(row_checks); i++)
        gives |= strcmp(code, row_checks[i].code) == 0;
    return gives;
}
