#include "gate/compare_commands.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "base/random.h"
#include "base/sanitize.h"
#include "base/slice.h"
#include "gate/gate.h"
#include "gate/inputs.h"
#include "gate/judge.h"
#include "gate/outputs.h"
#include "gate/sides.h"
#include "plan/secrets.h"
#include "result/origin.h"
#include "stats/median_sequence.h"
#include "web/monitor.h"

/* The chance that a metric's interval misses at any look. It takes eight pairs to give one. */
#define DOUBT 0.02
/* A command that mostly waits spends its little CPU time on starting, so that may change by these
 * shares of the wall time whatever its own bands are. Memory has a like allowance. */
#define CPU_SHARE_TO_WARN 0.02
#define CPU_SHARE_TO_FAIL 0.05
#define BYTES_TO_WARN 0x1p19
#define BYTES_TO_FAIL 0x1p20

#define JOB "command"

struct timing {
    const char *commands[2];
    char *labels[2];
    struct lp_bands bands;
    bool strict;
    struct lp_metrics sides[2]; /* Of the finished pairs. */
    char *order;
    char *failures[2]; /* Why A or B could not be timed. */
    struct lp_monitor *monitor;
    struct lp_result result;
};

static void timing_done(struct timing *timing)
{
    for (size_t arm = 0; arm < 2; arm++) {
        free(timing->labels[arm]);
        lp_metrics_done(&timing->sides[arm]);
        free(timing->failures[arm]);
    }
    lp_bands_done(&timing->bands);
    free(timing->order);
    lp_result_done(&timing->result);
}

static char *describe_failure(size_t arm, const char *failure,
                              const struct lp_process_outcome *outcome)
{
    const struct lp_slice text = lp_slice_trim((struct lp_slice){outcome->err, outcome->err_size});
    const char *line = memrchr(text.data, '\n', text.size);
    const struct lp_slice last = line ? lp_slice_after(text, (size_t)(line - text.data) + 1) : text;
    LP_AUTO(lp_freep) char *whole = lp_strndup(last.data, last.size);
    LP_AUTO(lp_freep) char *hidden = lp_secrets_hide_text(whole);
    return lp_format("command %c %s%s%.200s", "AB"[arm], failure, last.size ? ": " : "", hidden);
}

/* False if it failed, and then no time of it counts. */
static bool time_once(struct timing *timing, size_t arm, bool counts, struct lp_metrics *run)
{
    const struct lp_process_config config = {
        .argv = (const char *const[]){"/bin/sh", "-c", timing->commands[arm], NULL},
        .interruptible = true,
        .is_measured = true,
    };
    struct lp_error err;
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    if (lp_process_run(&config, &outcome, &err) < 0) {
        timing->failures[0] = lp_strdup(err.text);
        return false;
    }
    LP_AUTO(lp_freep) char *failure = lp_process_failure(&outcome);
    lp_monitor_set_arm(timing->monitor, "AB"[arm]);
    if (failure ? !outcome.interrupted : counts)
        lp_monitor_add_timing(timing->monitor, JOB, outcome.wall_ns, !failure);
    if (failure) {
        timing->failures[outcome.interrupted ? 0 : arm] = describe_failure(arm, failure, &outcome);
        return false;
    }
    struct lp_metric_job *job = lp_metrics_job(run, JOB);
    lp_metric_add_run(job, "wall_time_s",
                      (struct lp_metric_run){.value = (double)outcome.wall_ns / 1e9});
    lp_metric_add_run(job, "cpu_time_s",
                      (struct lp_metric_run){.value = (double)LP_MAX(outcome.cpu_ns, LP_US) / 1e9});
    lp_metric_add_run(job, "peak_memory_bytes",
                      (struct lp_metric_run){.value = (double)outcome.peak_bytes});
    lp_metrics_finalize(run);
    return true;
}

static bool time_pair(struct timing *timing, size_t first, bool counts)
{
    LP_AUTO(lp_metrics_done) struct lp_metrics a = {0};
    LP_AUTO(lp_metrics_done) struct lp_metrics b = {0};
    if (!time_once(timing, first, counts, first ? &b : &a) ||
        !time_once(timing, !first, counts, first ? &a : &b))
        return false;
    if (counts) {
        timing->order[timing->sides[0].run_count] = "AB"[first];
        lp_sides_add_pair(&timing->sides[0], &a);
        lp_sides_add_pair(&timing->sides[1], &b);
    }
    return true;
}

static void widen_band(struct lp_metric *metric, double to_warn, double to_fail)
{
    const struct lp_band usual = lp_metric_rule(metric->name)->band;
    metric->band = (struct lp_band){fmax(usual.warn, to_warn / metric->value),
                                    fmax(usual.fail, to_fail / metric->value)};
}

/* Puts the interval that holds at every look in place of the one that holds at a single look.
 * Gives whether it lies within one verdict. */
static bool judge_sequentially(struct lp_gate_metric *metric)
{
    const size_t count = metric->got.run_count;
    LP_AUTO(lp_freep) double *changes = lp_alloc_array(count, sizeof *changes);
    for (size_t i = 0; i < count; i++)
        changes[i] = metric->got.runs[i] / metric->want.runs[i] - 1;
    if (!lp_median_sequence_interval(changes, count, DOUBT, &metric->low, &metric->high))
        return false;
    const struct lp_band band = metric->band;
    metric->resolution = (metric->high - metric->low) / 2;
    metric->verdict = metric->low > band.fail                             ? LP_GATE_FAIL
                      : metric->high > band.fail                          ? LP_GATE_INCONCLUSIVE
                      : metric->regression > band.warn && metric->low > 0 ? LP_GATE_WARN
                                                                          : LP_GATE_OK;
    metric->reason = LP_GATE_BY_BANDS;
    /* The interval shrinks with the square root of the pairs. */
    const double reach = metric->regression > band.fail ? metric->regression - metric->low
                                                        : metric->high - metric->regression;
    const double more = (double)count * (pow(reach / fabs(metric->regression - band.fail), 2) - 1);
    metric->repeats_needed = metric->verdict == LP_GATE_INCONCLUSIVE
                                 ? (uint32_t)fmax(fmin(ceil(more), LP_GATE_RUNS_MAX), 1)
                                 : 0;
    metric->baseline_repeats_needed = 0;
    return metric->verdict == LP_GATE_FAIL || metric->high <= band.warn ||
           (metric->low > band.warn && metric->high <= band.fail);
}

/* Gives whether more pairs could not change the verdict. */
static bool judge(struct timing *timing)
{
    struct lp_result *result = &timing->result;
    lp_warnings_done(&result->warnings);
    lp_metrics_finalize(&timing->sides[0]);
    lp_metrics_finalize(&timing->sides[1]);
    const struct lp_metric_job *job = lp_metrics_find_job(&timing->sides[0], JOB);
    if (job) {
        const double wall_s = lp_metric_find(job, "wall_time_s")->value;
        widen_band(lp_metric_find(job, "cpu_time_s"), CPU_SHARE_TO_WARN * wall_s,
                   CPU_SHARE_TO_FAIL * wall_s);
        widen_band(lp_metric_find(job, "peak_memory_bytes"), BYTES_TO_WARN, BYTES_TO_FAIL);
    }
    const struct lp_judge_options options = {
        .bands = &timing->bands, .strict = timing->strict, .paired = true, .arms = true};
    lp_judge(&timing->sides[1], &timing->sides[0], &options, result);
    struct lp_gate *gate = lp_gate_of(result);
    gate->arms = (struct lp_gate_arms){.a = lp_strdup(timing->labels[0]),
                                       .b = lp_strdup(timing->labels[1]),
                                       .order = lp_strdup(timing->order)};
    if (result->status != LP_STATUS_COMPLETE || gate->count == 0)
        return true;

    double ignored = 0;
    LP_AUTO(lp_freep) double *zeroes = lp_alloc_array(timing->sides[0].run_count, sizeof *zeroes);
    if (!lp_median_sequence_interval(zeroes, timing->sides[0].run_count, DOUBT, &ignored, &ignored))
        return false;
    bool is_sure = true;
    gate->verdict = LP_GATE_OK;
    for (size_t i = 0; i < gate->count; i++) {
        is_sure &= judge_sequentially(&gate->metrics[i]);
        gate->verdict = LP_MAX(gate->verdict, gate->metrics[i].verdict);
    }
    gate->method = lp_format("Each change is the median of %zu pairs' own changes. Its interval is "
                             "%g%% sure, though it was looked at after every pair.",
                             timing->sides[0].run_count, 100 * (1 - DOUBT));
    return is_sure || gate->verdict == LP_GATE_FAIL;
}

/* A pair that is not counted warms the caches. Of every two after it, A leads one. */
static void time_pairs(struct timing *timing, uint32_t pairs_max)
{
    struct lp_random random = {timing->result.origin.seed};
    struct lp_progress *progress = lp_monitor_progress(timing->monitor, &lp_progress_silent);
    bool is_going = time_pair(timing, 0, false);
    for (size_t pair = 0, first = 0; is_going && pair < pairs_max; pair++) {
        LP_AUTO(lp_freep) char *subject = lp_format("pair %zu of at most %u", pair + 1, pairs_max);
        progress->show(progress, &(struct lp_progress_event){LP_PHASE_PREPARE, subject,
                                                             .fraction = (double)pair / pairs_max});
        first = pair % 2 ? !first : lp_random_below(&random, 2);
        is_going = time_pair(timing, first, true) && !judge(timing);
    }
    if (!timing->failures[0] && !timing->failures[1])
        return;
    /* Without A there is nothing to judge by. If B fails, no figure of it is shown. */
    timing->sides[1].fault = LP_TAKE(timing->failures[0]);
    if (timing->failures[1]) {
        lp_metrics_done(&timing->sides[0]);
        lp_metrics_done(&timing->sides[1]);
        timing->sides[1].breach = LP_TAKE(timing->failures[1]);
    }
    judge(timing);
    if (lp_interrupt_signal())
        timing->result.status = LP_STATUS_INTERRUPTED;
}

static int check_flags(const struct lp_arguments *arguments, const struct timing *timing,
                       struct lp_error *err)
{
    for (size_t arm = 0; arm < 2; arm++)
        if (!timing->commands[arm] || lp_slice_trim(lp_slice_of(timing->commands[arm])).size == 0)
            return lp_error_invalid(err,
                                    "compare needs a command for both --command-a and --command-b");
    if (arguments->operand_count > 0)
        return lp_error_invalid(
            err,
            "compare takes commands or plans, not both; a command of several words needs quotes");
    for (size_t i = 0; i < arguments->given_count; i++)
        if (strncmp(arguments->given[i].option->name, "set", strlen("set")) == 0)
            return lp_error_invalid(err, "%s changes a plan, and there is none",
                                    arguments->given[i].location);
    return lp_gate_outputs_check(arguments, err);
}

int lp_compare_commands(const struct lp_arguments *arguments, uint32_t pairs_max)
{
    struct lp_error err;
    LP_AUTO(timing_done)
    struct timing timing = {
        .commands = {lp_arguments_value(arguments, "command-a"),
                     lp_arguments_value(arguments, "command-b")},
        .strict = lp_arguments_has(arguments, "strict"),
        .order = lp_alloc((size_t)pairs_max + 1),
    };
    if (check_flags(arguments, &timing, &err) < 0 || lp_monitor_check(arguments, &err) < 0 ||
        lp_gate_inputs_bands(arguments, &timing.bands, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    for (size_t arm = 0; arm < 2; arm++) {
        LP_AUTO(lp_freep) char *hidden = lp_arguments_hide_shell_command(timing.commands[arm]);
        timing.labels[arm] = lp_sanitize_line(hidden);
    }
    if (lp_arguments_has(arguments, "dry-run")) {
        printf("# A: %s\n# B: %s\n# Each would run at most %u times, after once to warm up.\n",
               timing.labels[0], timing.labels[1], pairs_max);
        return LP_EXIT_OK;
    }
    lp_interrupt_catch();
    lp_origin_record(&timing.result, arguments->command_line);
    timing.result.origin.seed = lp_random_derive(lp_now_ns(), 0) >> 11;
    if (lp_monitor_open(arguments, &timing.result, NULL, &timing.monitor, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    lp_monitor_start(timing.monitor);
    LP_AUTO(lp_older_outputs_done)
    struct lp_older_outputs older = lp_gate_outputs_set_aside(arguments);
    time_pairs(&timing, pairs_max);
    const int status = lp_gate_outputs_deliver(arguments, &timing.result);
    lp_older_outputs_remove(&older);
    return lp_monitor_close(timing.monitor, &timing.result, status);
}
