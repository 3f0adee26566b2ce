#include "tasks/analysis/analyse.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/helper_thread.h"
#include "tasks/analysis/comparison.h"
#include "tasks/analysis/jobs.h"
#include "tasks/analysis/pool_events.h"
#include "tasks/analysis/pools.h"
#include "tasks/analysis/rows.h"
#include "tasks/analysis/versions.h"
#include "tasks/analysis/waits.h"
#include "tasks/analysis/what_if.h"
#include "tasks/tasks.h"

static void copy_inputs(const struct lp_task_set *set, struct lp_result *result)
{
    struct lp_tasks *out = lp_tasks_of(result);
    out->read = set->read;
    out->calendar = set->calendar;
    lp_reasons_merge(&out->left_out, &set->left_out);
    for (size_t i = 0; i < set->file_count; i++)
        *LP_APPEND(out->inputs, out->input_count) =
            (struct lp_task_input){lp_strdup(set->files[i].name), lp_strdup(set->files[i].format)};
    for (size_t i = 0; i < set->note_count; i++)
        lp_warnings_add(&result->warnings, "input", "%s", set->notes[i]);
    if (set->calendar && set->relative)
        lp_warnings_add(&result->warnings, "mixed_clocks",
                        "some tasks have dates and others seconds from a start; the latter are "
                        "drawn in 1970");
}

static void warn(const struct lp_tasks *out, struct lp_warnings *warnings)
{
    const struct lp_task_edges *edges = &out->edges;
    if (edges->missing > 0)
        lp_warnings_add(warnings, "missing_dependencies",
                        "dependencies missing from the input: %" PRIu64 ". Their dependants are "
                        "kept, and their versions' ideal times may be too short",
                        edges->missing);
    if (edges->broken > 0)
        lp_warnings_add(warnings, "broken_edges",
                        "tasks that started before a dependency had finished, as after a rerun or "
                        "an override: %" PRIu64,
                        edges->broken);
    if (edges->uncertain_waits > 0)
        lp_warnings_add(warnings, "uncertain_waits",
                        "waits that may include time blocked by a dependency whose finish is not "
                        "known: %" PRIu64,
                        edges->uncertain_waits);
}

static int refuse_empty(const struct lp_tasks *out, struct lp_error *err)
{
    if (out->read == 0)
        return lp_error_invalid(err, "the input holds no tasks");
    LP_AUTO(lp_freep) char *reasons = lp_reasons_describe(&out->left_out);
    return lp_error_invalid(err, "no task is left to analyse: %s", reasons);
}

/* Work for another thread. It fills members of the result that nothing else does. */
struct worker {
    const struct lp_task_waits *waits;
    const struct lp_task_selection *selection;
    const uint32_t *ranks;
    struct lp_tasks *out;
    int rc;
    struct lp_error err;
    bool threaded;
    pthread_t thread;
};

static void *run_pools(void *argument)
{
    const struct worker *worker = argument;
    lp_tasks_add_pool_waits(worker->waits, worker->selection, worker->ranks, worker->out);
    return NULL;
}

static void *run_timelines(void *argument)
{
    const struct worker *worker = argument;
    lp_tasks_add_timelines(worker->waits, worker->ranks, worker->out);
    return NULL;
}

static void *run_breakdowns(void *argument)
{
    struct worker *worker = argument;
    lp_tasks_add_jobs(worker->waits, worker->out);
    worker->rc = lp_tasks_add_breakdowns(worker->waits, worker->out, &worker->err);
    return NULL;
}

static void start_worker(struct worker *worker, void *(*work)(void *))
{
    worker->threaded = lp_helper_thread_start(&worker->thread, "task-analysis", work, worker) == 0;
    if (!worker->threaded)
        work(worker);
}

static void join_worker(const struct worker *worker)
{
    if (worker->threaded)
        pthread_join(worker->thread, NULL);
}

static int answer_query(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                        const uint32_t *ranks, struct lp_result *result, struct lp_error *err)
{
    const struct lp_task_query *query = waits->query;
    struct lp_tasks *out = lp_tasks_of(result);
    warn(out, &result->warnings);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < query->comparison_count; i++)
        rc = lp_tasks_add_comparison(waits, chains, &query->comparisons[i], out, err);
    for (size_t i = 0; rc == 0 && i < query->scenario_count; i++)
        rc = lp_tasks_add_what_if(waits, &query->scenarios[i], out, err);
    if (rc == 0)
        lp_tasks_add_rows(waits, chains, ranks, out);
    return rc;
}

static int summarise(const struct lp_task_waits *waits, const struct lp_task_selection *selection,
                     struct lp_result *result, struct lp_error *err)
{
    struct lp_tasks *out = lp_tasks_of(result);
    LP_AUTO(lp_freep) uint32_t *ranks = lp_tasks_rank_pools(waits, out);
    struct worker pools = {.waits = waits, .selection = selection, .ranks = ranks, .out = out};
    struct worker timelines = {.waits = waits, .ranks = ranks, .out = out};
    struct worker breakdowns = {.waits = waits, .out = out};
    start_worker(&pools, run_pools);
    start_worker(&timelines, run_timelines);
    start_worker(&breakdowns, run_breakdowns);
    LP_AUTO(lp_task_chains_done)
    struct lp_task_chains chains = lp_tasks_add_versions(waits, out, &result->warnings);
    int rc = answer_query(waits, &chains, ranks, result, err);
    join_worker(&pools);
    join_worker(&timelines);
    join_worker(&breakdowns);
    lp_tasks_add_held_up(waits, chains.held_up_s, ranks, out);
    if (rc == 0 && breakdowns.rc < 0)
        return lp_error_set(err, breakdowns.rc, "%s", breakdowns.err.text);
    return rc;
}

int lp_tasks_analyse(const struct lp_task_set *set, const struct lp_task_query *query,
                     struct lp_result *result, struct lp_error *err)
{
    struct lp_tasks *out = lp_result_set_kind(result, &lp_tasks_kind);
    copy_inputs(set, result);
    LP_AUTO(lp_task_selection_done) struct lp_task_selection selection = {0};
    int rc = lp_task_selection_init(&selection, set, &query->filter, err);
    if (rc < 0)
        return rc;

    LP_AUTO(lp_task_waits_done) struct lp_task_waits waits;
    lp_task_waits_init(&waits, set, query, &selection, out);
    if (out->used == 0)
        return refuse_empty(out, err);
    return summarise(&waits, &selection, result, err);
}
