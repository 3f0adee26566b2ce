#include "tasks/analysis/analyse.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tasks/analysis/advice.h"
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
    out->terse = true;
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

static int answer_query(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                        const uint32_t *ranks, struct lp_result *result, struct lp_error *err)
{
    const struct lp_task_query *query = waits->query;
    struct lp_tasks *out = lp_tasks_of(result);
    warn(out, &result->warnings);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < query->comparison_count; i++)
        rc = lp_tasks_add_comparison(waits, chains, &query->comparisons[i], out, err);
    if (rc == 0 && query->scenario_count > 0) {
        LP_AUTO(lp_replay_done) struct lp_replay replay;
        lp_replay_init(&replay, waits, NULL);
        for (size_t i = 0; rc == 0 && i < query->scenario_count; i++)
            rc = lp_tasks_add_what_if(&replay, &query->scenarios[i], out, err);
    }
    if (rc == 0) {
        lp_tasks_add_advice(waits, chains, out);
        lp_tasks_add_rows(waits, chains, ranks, out);
    }
    return rc;
}

static int summarise(const struct lp_task_waits *waits, const struct lp_task_selection *selection,
                     struct lp_result *result, struct lp_error *err)
{
    struct lp_tasks *out = lp_tasks_of(result);
    LP_AUTO(lp_freep) uint32_t *ranks = lp_tasks_rank_pools(waits, out);
    lp_tasks_add_pool_waits(waits, selection, ranks, out);
    lp_tasks_add_timelines(waits, ranks, out);
    lp_tasks_add_jobs(waits, out);
    int rc = lp_tasks_add_breakdowns(waits, out, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_task_chains_done)
    struct lp_task_chains chains = lp_tasks_add_versions(waits, out, &result->warnings);
    lp_tasks_add_held_up(waits, chains.held_up_s, ranks, out);
    return answer_query(waits, &chains, ranks, result, err);
}

int lp_tasks_analyse(struct lp_task_set *set, const struct lp_task_query *query,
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
    lp_task_set_drop_links(set);
    if (out->used == 0)
        return refuse_empty(out, err);
    return summarise(&waits, &selection, result, err);
}
