#include "engine/scheduler/calibrate.h"

#include <math.h>
#include <string.h>

#include "base/interrupt.h"
#include "text/yaml.h"

#define QUICK_NS (25 * LP_MS)
/* A device too slow to judge in a quick window gets one round of long ones. */
#define SLOW_NS (400 * LP_MS)
/* A depth is enough if it reaches this much of the best rate. */
#define ENOUGH 0.92
/* This much will do where a shallower queue is the only way to give a job its share. */
#define TOLERABLE 0.8
/* A job can only get its share of a depth that it could fill alone. So the queue is deeper than the
 * deepest job only where that gains this much pair after pair, which noise does not. */
#define CLEAR_GAIN 1.25

enum {
    ROUNDS = 5,
    PAIRS = 6,
    DEPTHS_MAX = 24,
    ENOUGH_ANSWERS = 100
};

struct trials {
    uint32_t depths[DEPTHS_MAX]; /* Falling. */
    double rates[DEPTHS_MAX];    /* The best of the rounds: noise only slows. */
    size_t count;
    uint64_t window_ns;
};

/* The job's requests as fast as they go, with none of its pacing. */
static struct lp_job unpaced(const struct lp_job *job, uint32_t depth, uint64_t window_ns)
{
    struct lp_job probe = *job;
    probe.slots = probe.first_slots = depth * job->shard_count;
    probe.batch = 1;
    probe.total_rate = 0;
    probe.phases = NULL;
    probe.phase_count = 0;
    probe.waits = false;
    probe.start_ns = 0;
    if (!job->is_bounded)
        probe.limit = probe.limit_bytes = 0;
    probe.duration_ns = window_ns;
    probe.think_ns = (struct lp_distribution){0};
    return probe;
}

static int measure_rate(const struct lp_step_config *config, const struct lp_job *job,
                        uint32_t depth, uint64_t window_ns, double *rate, struct lp_error *err)
{
    const struct lp_plan *plan = config->plan;
    const struct lp_job probe = unpaced(job, depth, window_ns);
    LP_AUTO(lp_warnings_done) struct lp_warnings ignored = {0};
    struct lp_step_config trial = {plan, config->resources, lp_now_ns(), &lp_progress_silent,
                                   .warnings = &ignored};
    const struct lp_shard_group_job entry = {.job = &probe, .declared = job};
    /* A bounded job cannot spend its room on a warm-up. */
    const struct lp_shard_group_config task = {&entry, 1,
                                               .warmup_ns = job->is_bounded ? 0 : window_ns / 6};

    LP_AUTO(lp_step_done) struct lp_step step = {.busy = NAN};
    int rc = lp_shard_group_run(&trial, &task, &step, err);
    *rate = 0;
    for (size_t i = 0; i < step.row_count; i++)
        *rate += isnan(step.rows[i].per_second) ? 0 : step.rows[i].per_second;
    return rc == 0 && lp_interrupt_signal() ? lp_error_errno(err, EINTR, "measure the device") : rc;
}

static int measure_depths(const struct lp_step_config *config, const struct lp_job *job,
                          struct trials *trials, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *subject = lp_format("finding what %s costs the device", job->name);
    struct lp_progress_event event = {.phase = LP_PHASE_PREPARE, .subject = subject};
    double rate = 0;
    int rc = measure_rate(config, job, trials->depths[0], QUICK_NS, &rate, err);
    if (rc == 0 && rate * lp_seconds(QUICK_NS) < ENOUGH_ANSWERS) /* It may have been a hiccup. */
        rc = measure_rate(config, job, trials->depths[0], QUICK_NS, &rate, err);
    bool slow = rate * lp_seconds(QUICK_NS) < ENOUGH_ANSWERS;
    trials->window_ns = slow ? SLOW_NS : QUICK_NS;
    size_t total = trials->count * (slow ? 1 : ROUNDS);
    for (size_t trial = 0; rc == 0 && trial < total; trial++) {
        event.fraction = (double)trial / (double)total;
        config->progress->show(config->progress, &event);
        size_t at = trial % trials->count;
        rc = measure_rate(config, job, trials->depths[at], trials->window_ns, &rate, err);
        trials->rates[at] = fmax(trials->rates[at], rate);
    }
    return rc;
}

/* Drops the first depth, which is deeper than any one job, unless it clearly beats the next. */
static int confirm_deepest(const struct lp_step_config *config, const struct lp_job *job,
                           struct trials *trials, struct lp_error *err)
{
    double deeper = trials->rates[0];
    double next = trials->rates[1];
    int rc = 0;
    for (int pair = 0; rc == 0 && pair < PAIRS && deeper > CLEAR_GAIN * next; pair++) {
        rc = measure_rate(config, job, trials->depths[0], trials->window_ns, &deeper, err);
        if (rc == 0)
            rc = measure_rate(config, job, trials->depths[1], trials->window_ns, &next, err);
        trials->rates[1] = fmax(trials->rates[1], next);
    }
    if (deeper <= CLEAR_GAIN * next)
        trials->rates[0] = 0;
    return rc;
}

static struct lp_calibration conclude(const struct trials *trials, struct lp_depths depths)
{
    double best = 1 / lp_seconds(SLOW_NS); /* Not even one answer: all that can be said. */
    for (size_t i = 0; i < trials->count; i++)
        best = fmax(best, trials->rates[i]);
    struct lp_calibration found = {
        .cost_s = 1 / best, .depth = depths.largest, .least_depth = depths.largest};
    for (size_t i = 0; i < trials->count; i++) {
        if (trials->rates[i] >= ENOUGH * best)
            found.depth = trials->depths[i];
        if (trials->rates[i] >= TOLERABLE * best)
            found.least_depth = trials->depths[i];
    }
    return found;
}

/* All that bears on the cost, as text. */
static char *describe_kind(const struct lp_plan *plan, const struct lp_job *job,
                           struct lp_depths depths)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fprintf(out, "%s %d %u %u %u\n", lp_plan_storage(plan, job), plan->backend, job->shard_count,
            depths.largest, depths.total);
    fprintf(out, "%s\n", lp_job_type_names[job->type]);
    for (const struct lp_key *key = lp_job_keys; key->name; key++) {
        if (!(key->traits & LP_KEY_COST) || !lp_key_in_scope(key, 1U << job->type))
            continue;
        LP_AUTO(lp_node_freep) struct lp_node *value = lp_key_write(key, job);
        if (value)
            lp_yaml_write(out, value);
        fputc(';', out);
    }
    fclose(out);
    return text;
}

int lp_calibrate(const struct lp_step_config *config, const struct lp_job *job,
                 struct lp_depths depths, struct lp_calibration *out, struct lp_error *err)
{
    struct lp_resources *resources = config->resources;
    LP_AUTO(lp_freep) char *kind = describe_kind(config->plan, job, depths);
    for (size_t i = 0; i < resources->calibration_count; i++) {
        if (strcmp(resources->calibrations[i].kind, kind) == 0) {
            *out = resources->calibrations[i];
            return 0;
        }
    }

    /* A job of large requests is not taken to another's depth, whose buffers it could not have. */
    struct trials trials = {0};
    uint32_t affordable = (uint32_t)LP_MAX((UINT64_C(64) << 20) / job->ops[0].amounts.highest,
                                           job->slots / job->shard_count);
    if (depths.total > depths.largest && depths.total <= affordable)
        trials.depths[trials.count++] = depths.total;
    for (uint32_t depth = LP_MAX(LP_MIN(depths.largest, affordable), 1); depth > 0; depth /= 2)
        trials.depths[trials.count++] = depth;
    int rc = measure_depths(config, job, &trials, err);
    if (rc == 0 && trials.depths[0] > depths.largest)
        rc = confirm_deepest(config, job, &trials, err);
    if (rc < 0)
        return rc;
    *out = conclude(&trials, depths);
    out->kind = LP_TAKE(kind);
    *LP_APPEND(resources->calibrations, resources->calibration_count) = *out;
    return 0;
}
