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
    RUNGS_MAX = 24,
    ENOUGH_ANSWERS = 100
};

struct ladder {
    uint32_t depths[RUNGS_MAX]; /* Falling. */
    double rates[RUNGS_MAX];    /* The best of the rounds: noise only slows. */
    size_t count;
    uint64_t window_ns;
};

/* Such a job's probe must end where the job would, and cannot spend its room on a warm-up. */
static bool writes_a_bounded_run(const struct lp_job *job)
{
    return job->type == LP_JOB_APPEND ||
           (lp_job_is(job, LP_TYPES_WRITE & ~LP_TYPES_RANDOM) && (job->limit || job->limit_bytes));
}

/* The job's requests as fast as they go, with none of its pacing. */
static struct lp_job flat_out(const struct lp_job *job, uint32_t depth, uint64_t window_ns)
{
    struct lp_job probe = *job;
    probe.slots = probe.first_slots = depth * job->shard_count;
    probe.batch = 1;
    probe.total_rate = 0;
    if (!writes_a_bounded_run(job))
        probe.limit = probe.limit_bytes = 0;
    probe.duration_ns = window_ns;
    probe.think_ns = (struct lp_distribution){0};
    return probe;
}

static int measure_rate(const struct lp_step_config *order, const struct lp_job *job,
                        uint32_t depth, uint64_t window_ns, double *rate, struct lp_error *err)
{
    const struct lp_plan *plan = order->plan;
    const struct lp_job probe = flat_out(job, depth, window_ns);
    LP_AUTO(lp_warnings_done) struct lp_warnings unheard = {0};
    struct lp_step_config trial = {plan, order->resources, lp_now_ns(), &lp_progress_silent,
                                   .warnings = &unheard};
    const struct lp_shard_group_job entry = {.job = &probe, .declared = job};
    const struct lp_shard_group_config task = {
        &entry, 1, .warmup_ns = writes_a_bounded_run(job) ? 0 : window_ns / 6};

    LP_AUTO(lp_step_done) struct lp_step step = {.busy = NAN};
    int rc = lp_shard_group_run(&trial, &task, &step, err);
    *rate = 0;
    for (size_t i = 0; i < step.row_count; i++)
        *rate += isnan(step.rows[i].per_second) ? 0 : step.rows[i].per_second;
    return rc == 0 && lp_interrupt_signal() ? lp_error_errno(err, EINTR, "measure the device") : rc;
}

static int climb(const struct lp_step_config *order, const struct lp_job *job,
                 struct ladder *ladder, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *subject = lp_format("finding what %s costs the device", job->name);
    struct lp_progress_event event = {.phase = LP_PHASE_PREPARE, .subject = subject};
    double rate = 0;
    int rc = measure_rate(order, job, ladder->depths[0], QUICK_NS, &rate, err);
    if (rc == 0 && rate * lp_seconds(QUICK_NS) < ENOUGH_ANSWERS) /* It may have been a hiccup. */
        rc = measure_rate(order, job, ladder->depths[0], QUICK_NS, &rate, err);
    bool slow = rate * lp_seconds(QUICK_NS) < ENOUGH_ANSWERS;
    ladder->window_ns = slow ? SLOW_NS : QUICK_NS;
    size_t trials = ladder->count * (slow ? 1 : ROUNDS);
    for (size_t trial = 0; rc == 0 && trial < trials; trial++) {
        event.fraction = (double)trial / (double)trials;
        order->progress->show(order->progress, &event);
        size_t rung = trial % ladder->count;
        rc = measure_rate(order, job, ladder->depths[rung], ladder->window_ns, &rate, err);
        ladder->rates[rung] = fmax(ladder->rates[rung], rate);
    }
    return rc;
}

/* Strikes out the top rung, which is deeper than any one job, unless it clearly beats the next. */
static int question_the_top(const struct lp_step_config *order, const struct lp_job *job,
                            struct ladder *ladder, struct lp_error *err)
{
    double deeper = ladder->rates[0];
    double next = ladder->rates[1];
    int rc = 0;
    for (int pair = 0; rc == 0 && pair < PAIRS && deeper > CLEAR_GAIN * next; pair++) {
        rc = measure_rate(order, job, ladder->depths[0], ladder->window_ns, &deeper, err);
        if (rc == 0)
            rc = measure_rate(order, job, ladder->depths[1], ladder->window_ns, &next, err);
        ladder->rates[1] = fmax(ladder->rates[1], next);
    }
    if (deeper <= CLEAR_GAIN * next)
        ladder->rates[0] = 0;
    return rc;
}

static struct lp_calibration conclude(const struct ladder *ladder, struct lp_depths depths)
{
    double best = 1 / lp_seconds(SLOW_NS); /* Not even one answer: all that can be said. */
    for (size_t i = 0; i < ladder->count; i++)
        best = fmax(best, ladder->rates[i]);
    struct lp_calibration found = {
        .cost_s = 1 / best, .depth = depths.largest, .least_depth = depths.largest};
    for (size_t i = 0; i < ladder->count; i++) {
        if (ladder->rates[i] >= ENOUGH * best)
            found.depth = ladder->depths[i];
        if (ladder->rates[i] >= TOLERABLE * best)
            found.least_depth = ladder->depths[i];
    }
    return found;
}

/* All that bears on the cost, as text. */
static char *describe_kind(const struct lp_plan *plan, const struct lp_job *job,
                           struct lp_depths depths)
{
    static const char *const keys[] = {
        "type",       "reqsize",   "write_reqsize", "read_share", "offsets", "zipf_exponent",
        "sync_every", "sync_type", "direct",        "dsync",      "sync",
    };
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fprintf(out, "%s %d %u %u %u\n", lp_plan_storage(plan, job), plan->backend, job->shard_count,
            depths.largest, depths.total);
    for (size_t i = 0; i < LP_COUNT(keys); i++) {
        LP_AUTO(lp_node_freep)
        struct lp_node *value = lp_key_write(lp_keys_find(lp_job_keys, keys[i]), job);
        if (value)
            lp_yaml_write(out, value);
        fputc(';', out);
    }
    fclose(out);
    return text;
}

int lp_calibrate(const struct lp_step_config *order, const struct lp_job *job,
                 struct lp_depths depths, struct lp_calibration *out, struct lp_error *err)
{
    struct lp_resources *resources = order->resources;
    LP_AUTO(lp_freep) char *kind = describe_kind(order->plan, job, depths);
    for (size_t i = 0; i < resources->calibration_count; i++) {
        if (strcmp(resources->calibrations[i].kind, kind) == 0) {
            *out = resources->calibrations[i];
            return 0;
        }
    }

    /* A job of large requests is not taken to another's depth, whose buffers it could not have. */
    struct ladder ladder = {0};
    uint32_t affordable = (uint32_t)LP_MAX((UINT64_C(64) << 20) / job->request_bytes.highest,
                                           job->slots / job->shard_count);
    if (depths.total > depths.largest && depths.total <= affordable)
        ladder.depths[ladder.count++] = depths.total;
    for (uint32_t depth = LP_MAX(LP_MIN(depths.largest, affordable), 1); depth > 0; depth /= 2)
        ladder.depths[ladder.count++] = depth;
    int rc = climb(order, job, &ladder, err);
    if (rc == 0 && ladder.depths[0] > depths.largest)
        rc = question_the_top(order, job, &ladder, err);
    if (rc < 0)
        return rc;
    *out = conclude(&ladder, depths);
    out->kind = LP_TAKE(kind);
    *LP_APPEND(resources->calibrations, resources->calibration_count) = *out;
    return 0;
}
