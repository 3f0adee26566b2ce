#include "gate/compare.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "gate/gate.h"
#include "gate/judge.h"
#include "gate/sides.h"
#include "result/metrics.h"
#include "result/origin.h"
#include "result/result_json.h"
#include "scale/grow/grow.h"
#include "text/json/json.h"

/* A plan's seed must fit a double. */
#define SEED_MASK ((UINT64_C(1) << 53) - 1)

struct pairing {
    const struct lp_comparison *comparison;
    struct lp_progress *progress;
    struct lp_result *result;
    char *order;
    struct lp_metrics sides[2]; /* Of the finished pairs. */
    struct lp_warnings warnings;
};

/* Counts the runs of the whole comparison where a run would count its own steps. */
struct run_progress {
    struct lp_progress progress, *display;
    const char *run_name;
    size_t runs_before, run_count;
};

static void pairing_done(struct pairing *pairing)
{
    free(pairing->order);
    lp_metrics_done(&pairing->sides[0]);
    lp_metrics_done(&pairing->sides[1]);
    lp_warnings_done(&pairing->warnings);
}

static void forward_event(struct lp_progress *progress, const struct lp_progress_event *event)
{
    struct run_progress *counter = LP_CONTAINER(progress, struct run_progress, progress);
    struct lp_progress_event own = *event;
    bool named = own.subject && *own.subject;
    LP_AUTO(lp_freep)
    char *subject =
        lp_format("%s%s%s", counter->run_name, named ? ", " : "", named ? own.subject : "");
    own.subject = subject;
    own.step += counter->runs_before * own.step_count;
    own.step_count *= counter->run_count;
    counter->display->show(counter->display, &own);
}

/* Which arm goes first in each pair, as a new string of 'A' and 'B': half of each, shuffled. */
static char *shuffled_order(uint32_t pairs, uint64_t seed)
{
    struct lp_random random = {lp_random_derive(seed, 0)};
    char *order = lp_alloc((size_t)pairs + 1);
    for (uint32_t i = 0; i < pairs; i++) {
        uint64_t other = lp_random_below(&random, (uint64_t)i + 1);
        order[i] = order[other];
        order[other] = "AB"[i % 2];
    }
    return order;
}

static bool has_one_job_each(const struct lp_comparison *comparison)
{
    return comparison->arms[0].checked->plan.job_count == 1 &&
           comparison->arms[1].checked->plan.job_count == 1;
}

static int check_grow_plans(const struct lp_grow_plan *a, const struct lp_grow_plan *b,
                            struct lp_error *err)
{
    if (a->isolate != b->isolate)
        return lp_error_invalid(err, "only one of A and B has isolate; they must agree");
    for (enum lp_grow_phase phase = LP_GROW_ADD; phase <= LP_GROW_REMOVE; phase++)
        for (size_t i = 0; i < a->phases[phase].count; i++)
            if (lp_grow_entries_find(b->phases[phase], a->phases[phase].items[i].name))
                return 0;
    return lp_error_invalid(err,
                            "A and B have no entry of the same name, so nothing can be compared");
}

int lp_compare_check(const struct lp_comparison *comparison, struct lp_error *err)
{
    if (comparison->arms[0].grow)
        return check_grow_plans(comparison->arms[0].grow, comparison->arms[1].grow, err);
    const struct lp_plan *a = &comparison->arms[0].checked->plan;
    for (size_t i = 0; i < a->job_count; i++)
        if (lp_plan_find_job(&comparison->arms[1].checked->plan, a->jobs[i].name))
            return 0;
    if (has_one_job_each(comparison))
        return 0;
    return lp_error_invalid(err,
                            "A and B have no job of the same name, so nothing can be compared");
}

/* Gives B's only job the name of A's, in each of its steps, requests and phases too. */
static void rename_job(const struct lp_comparison *comparison, struct lp_metrics *metrics)
{
    const char *to = comparison->arms[0].checked->plan.jobs[0].name;
    const char *from = comparison->arms[1].checked->plan.jobs[0].name;
    for (size_t i = 0; i < metrics->job_count; i++) {
        char *name = metrics->jobs[i].name;
        if (strncmp(name, from, strlen(from)) != 0)
            continue;
        const char *rest = name + strlen(from);
        if (*rest && *rest != ' ')
            continue;
        metrics->jobs[i].name = lp_format("%s%s", to, rest);
        free(name);
    }
}

/* One of each kind for each arm: every pair would repeat it, with other figures. */
static void keep_warnings(struct pairing *pairing, size_t arm, const struct lp_warnings *warnings)
{
    const struct lp_warnings *kept = &pairing->warnings;
    for (size_t i = 0; i < warnings->count; i++) {
        const struct lp_warning *warning = &warnings->items[i];
        bool skip = strcmp(warning->code, "few_samples") == 0;
        for (size_t j = 0; j < kept->count; j++)
            skip |= strcmp(kept->items[j].code, warning->code) == 0 &&
                    (kept->items[j].message[0] == "AB"[arm] ||
                     strcmp(kept->items[j].message + strlen("A: "), warning->message) == 0);
        if (!skip)
            lp_warnings_add(&pairing->warnings, warning->code, "%c: %s", "AB"[arm],
                            warning -> message);
    }
}

/* A row or a number that an earlier run sent would now hit a cache, or be refused as a duplicate.
 */
static void give_part(const struct lp_plan *plan, size_t run, size_t runs, struct lp_node *document)
{
    LP_AUTO(lp_freep) char *part = lp_format("%zu", plan->part + run * plan->parts);
    LP_AUTO(lp_freep) char *parts = lp_format("%zu", runs * plan->parts);
    lp_node_put(document, "part", lp_node_scalar(part, document->location));
    lp_node_put(document, "parts", lp_node_scalar(parts, document->location));
}

/* Every run prepares afresh. Where a file happens to lie is then part of the noise, and not a
 * standing difference between the arms. */
static int run_arm(struct pairing *pairing, size_t pair, size_t turn, size_t index,
                   struct lp_metrics *metrics, struct lp_error *err)
{
    const struct lp_comparison *comparison = pairing->comparison;
    const struct lp_arm *arm = &comparison->arms[index];
    LP_AUTO(lp_node_freep) struct lp_node *document = lp_node_copy(arm->document);
    LP_AUTO(lp_freep)
    char *seed = lp_format("%" PRIu64,
                           lp_random_derive(arm->checked->plan.seed, 2 * pair + turn) & SEED_MASK);
    lp_node_put(document, "seed", lp_node_scalar(seed, document->location));
    give_part(&arm->checked->plan, 2 * pair + turn, 2 * (size_t)comparison->pairs, document);
    LP_AUTO(lp_run_done) struct lp_run run = {.monitor = comparison->monitor};
    lp_monitor_set_arm(run.monitor, "AB"[index]);
    for (size_t i = 0; i < arm->checked->resources.permissions.count; i++)
        *LP_APPEND(run.resources.permissions.paths, run.resources.permissions.count) =
            arm->checked->resources.permissions.paths[i];

    LP_AUTO(lp_freep) char *name = lp_format("pair %zu, %c", pair + 1, "AB"[index]);
    struct run_progress counter = {
        {forward_event}, pairing->progress, name, 2 * pair + turn, 2 * (size_t)comparison->pairs};
    int rc = lp_run_init(&run, document, comparison->command, err);
    if (rc == 0)
        rc = lp_run_execute(&run, &counter.progress, NULL, err);
    if (rc == 0)
        rc = lp_metrics_from_result(&run.result, name, metrics, err);
    if (rc < 0)
        return lp_error_wrap(err, run.unreachable ? -EIO : -EINVAL, "%s", name);
    keep_warnings(pairing, index, &run.result.warnings);
    if (metrics->fault)
        return lp_error_set(err, -EIO, "%s", metrics->fault);
    lp_metrics_finalize(metrics);
    if (index == 1 && has_one_job_each(comparison))
        rename_job(comparison, metrics);
    return 0;
}

static int grow_arm(struct pairing *pairing, size_t pair, size_t turn, size_t index,
                    struct lp_metrics *metrics, struct lp_error *err)
{
    const struct lp_comparison *comparison = pairing->comparison;
    LP_AUTO(lp_freep) char *name = lp_format("pair %zu, %c", pair + 1, "AB"[index]);
    struct run_progress counter = {
        {forward_event}, pairing->progress, name, 2 * pair + turn, 2 * (size_t)comparison->pairs};
    LP_AUTO(lp_grow_done)
    struct lp_grow grow = {comparison->arms[index].grow, LP_SCALE_DEFAULTS,
                           .progress = &counter.progress, .monitor = comparison->monitor};
    lp_monitor_set_arm(grow.monitor, "AB"[index]);
    lp_origin_record(&grow.result, comparison->command);
    int rc = lp_grow_run(&grow, err);
    if (rc == 0 && grow.result.status != LP_STATUS_COMPLETE)
        rc = lp_error_set(err, -EIO, "%s", grow.result.error ? grow.result.error : "interrupted");
    if (rc == 0)
        rc = lp_metrics_from_result(&grow.result, name, metrics, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s", name);
    keep_warnings(pairing, index, &grow.result.warnings);
    lp_metrics_finalize(metrics);
    return 0;
}

/* Half a pair is of no use, and is dropped. */
static int run_pair(struct pairing *pairing, size_t pair, struct lp_error *err)
{
    LP_AUTO(lp_metrics_done) struct lp_metrics a = {0};
    LP_AUTO(lp_metrics_done) struct lp_metrics b = {0};
    for (size_t turn = 0; turn < 2; turn++) {
        size_t index = turn ^ (pairing->order[pair] == 'B');
        int rc = (pairing->comparison->arms[index].grow ? grow_arm : run_arm)(
            pairing, pair, turn, index, index ? &b : &a, err);
        if (rc < 0)
            return rc;
    }
    lp_sides_add_pair(&pairing->sides[0], &a);
    lp_sides_add_pair(&pairing->sides[1], &b);
    return 0;
}

/* The resolved plans hide their secrets, and so could hide a difference. */
static bool are_same(const struct lp_arm *arms)
{
    json_auto_t *a = lp_json_from_node(arms[0].document);
    json_auto_t *b = lp_json_from_node(arms[1].document);
    return json_equal(a, b);
}

/* `fault` is why it is not, or not yet, complete; NULL if it is. */
static void judge_so_far(struct pairing *pairing, const char *fault)
{
    const struct lp_comparison *comparison = pairing->comparison;
    struct lp_result *result = pairing->result;
    lp_warnings_done(&result->warnings);
    free(LP_TAKE(result->error));
    const struct lp_warnings *kept = &pairing->warnings;
    for (size_t i = 0; i < kept->count; i++)
        lp_warnings_add(&result->warnings, kept->items[i].code, "%s", kept->items[i].message);

    lp_metrics_finalize(&pairing->sides[0]);
    lp_metrics_finalize(&pairing->sides[1]);
    free(pairing->sides[1].fault);
    pairing->sides[1].fault = lp_strdup(fault);
    const struct lp_judge_options options = {comparison->bands, comparison->strict, .paired = true,
                                             .arms = true};
    lp_judge(&pairing->sides[1], &pairing->sides[0], &options, result);
    lp_gate_of(result)->arms = (struct lp_gate_arms){
        .a = lp_strdup(comparison->arms[0].label),
        .b = lp_strdup(comparison->arms[1].label),
        .same = are_same(comparison->arms),
        .order = lp_strndup(pairing->order, pairing->sides[0].run_count),
    };
}

static int save_so_far(struct pairing *pairing, struct lp_error *err)
{
    const char *path = pairing->comparison->save_path;
    if (!path || lp_atomic_file_is_stream(path))
        return 0;
    judge_so_far(pairing, "saved while the comparison was still running");
    return lp_result_json_save(path, pairing->result, err);
}

int lp_compare_execute(const struct lp_comparison *comparison, struct lp_progress *progress,
                       struct lp_result *result, struct lp_error *err)
{
    const bool grows = comparison->arms[0].grow != NULL;
    uint64_t seed = grows ? lp_now_ns() & SEED_MASK : comparison->arms[0].checked->plan.seed;
    LP_AUTO(pairing_done)
    struct pairing pairing = {comparison, progress, result,
                              .order = shuffled_order(comparison->pairs, seed)};
    lp_origin_record(result, comparison->command);
    result->origin.seed = seed;
    for (size_t i = 0; !grows && i < LP_COUNT(comparison->arms); i++)
        keep_warnings(&pairing, i, &comparison->arms[i].checked->step_warnings);

    int rc = 0;
    for (size_t pair = 0; rc == 0 && pair < comparison->pairs; pair++) {
        rc = pair > 0 ? save_so_far(&pairing, err) : 0;
        if (rc == 0)
            rc = run_pair(&pairing, pair, err);
        if (rc == -EINVAL && pair == 0 && !lp_interrupt_signal())
            return rc;
    }
    judge_so_far(&pairing, rc < 0 ? err->text : NULL);
    if (lp_interrupt_signal())
        result->status = LP_STATUS_INTERRUPTED;
    return 0;
}
