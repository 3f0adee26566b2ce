#include "tasks/analysis/analyse.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/helper_thread.h"
#include "tasks/analysis/breakdowns.h"
#include "tasks/analysis/comparison.h"
#include "tasks/analysis/pool_history.h"
#include "tasks/analysis/pools.h"
#include "tasks/analysis/readiness.h"
#include "tasks/analysis/rows.h"
#include "tasks/analysis/topological_order.h"
#include "tasks/analysis/versions.h"
#include "tasks/analysis/what_if.h"
#include "tasks/tasks.h"

static void study_done(struct lp_task_study *study)
{
    for (uint32_t i = 0; i < study->set->versions.count; i++)
        free(study->versions[i].cycle);
    lp_task_graph_done(&study->graph);
    lp_buckets_done(&study->nodes);
    free(study->versions);
    free(study->held_up_s);
    free(study->selected);
    free(study->marks);
    free(study->ready_ns);
    free(study->blocker);
    free(study->slack_ns);
}

/* An edge that was only inferred must not cost a version its critical path. */
static void link_tasks(struct lp_task_study *study)
{
    const struct lp_task_set *set = study->set;
    const bool implied = !study->query->no_implied_edges;
    lp_task_graph_init(&study->graph, set, implied, NULL);
    lp_study_order_nodes(study);
    LP_AUTO(lp_freep) bool *doubted = lp_alloc_array(set->versions.count, sizeof *doubted);
    for (uint32_t i = 0; implied && i < set->versions.count; i++) {
        doubted[i] = study->versions[i].cycle != NULL;
        free(LP_TAKE(study->versions[i].cycle));
    }
    if (!memchr(doubted, true, set->versions.count))
        return;
    lp_task_graph_done(&study->graph);
    lp_buckets_done(&study->nodes);
    lp_task_graph_init(&study->graph, set, implied, doubted);
    lp_study_order_nodes(study);
}

static void select_tasks(struct lp_task_study *study, const struct lp_task_selection *selection,
                         struct lp_tasks *out)
{
    const struct lp_task_set *set = study->set;
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = INT64_MIN;
    study->selected = lp_alloc_array(study->graph.node_count, sizeof *study->selected);
    study->marks = lp_alloc(study->graph.node_count);
    for (uint32_t i = 0; i < set->count; i++) {
        const struct lp_task *task = &set->tasks[i];
        if (!(task->flags & LP_TASK_USED))
            continue;
        const char *refusal = lp_task_selection_refusal(selection, task);
        if (refusal) {
            lp_reasons_count(&out->left_out, refusal, NULL, 0);
            continue;
        }
        out->used++;
        study->selected[i] = true;
        study->versions[task->version].selected = true;
        if (lp_task_is_timed(task)) {
            first_ns = LP_MIN(first_ns, task->scheduled_ns);
            last_ns = LP_MAX(last_ns, task->finish_ns);
        }
    }
    out->from_s = first_ns <= last_ns ? lp_task_seconds(first_ns) : NAN;
    out->to_s = first_ns <= last_ns ? lp_task_seconds(last_ns) : NAN;
}

static void copy_account(const struct lp_task_set *set, struct lp_result *result)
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

/* Work for another thread. Of the study it reads only what is selected and when that was ready,
 * which nothing changes any more, and it fills members of the result that nothing else does. */
struct aside {
    const struct lp_task_study *study;
    const struct lp_task_selection *selection;
    const uint32_t *places;
    struct lp_tasks *out;
    int rc;
    struct lp_error err;
    bool threaded;
    pthread_t thread;
};

static void *study_pools(void *argument)
{
    const struct aside *aside = argument;
    lp_study_pools(aside->study, aside->selection, aside->places, aside->out);
    return NULL;
}

static void *study_histories(void *argument)
{
    const struct aside *aside = argument;
    lp_study_pool_histories(aside->study, aside->places, aside->out);
    return NULL;
}

static void *study_breakdowns(void *argument)
{
    struct aside *aside = argument;
    aside->rc = lp_study_breakdowns(aside->study, aside->out, &aside->err);
    return NULL;
}

static void begin(struct aside *aside, void *(*work)(void *))
{
    aside->threaded = lp_helper_thread_start(&aside->thread, "task-study", work, aside) == 0;
    if (!aside->threaded)
        work(aside);
}

static void await(const struct aside *aside)
{
    if (aside->threaded)
        pthread_join(aside->thread, NULL);
}

static int study_the_rest(struct lp_task_study *study, const uint32_t *places,
                          struct lp_result *result, struct lp_error *err)
{
    const struct lp_task_query *query = study->query;
    struct lp_tasks *out = lp_tasks_of(result);
    lp_study_versions(study, out, &result->warnings);
    warn(out, &result->warnings);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < query->comparison_count; i++)
        rc = lp_study_compare(study, &query->comparisons[i], out, err);
    for (size_t i = 0; rc == 0 && i < query->scenario_count; i++)
        rc = lp_study_what_if(study, &query->scenarios[i], out, err);
    if (rc == 0)
        lp_study_rows(study, places, out);
    return rc;
}

static int summarise(struct lp_task_study *study, const struct lp_task_selection *selection,
                     struct lp_result *result, struct lp_error *err)
{
    struct lp_tasks *out = lp_tasks_of(result);
    LP_AUTO(lp_freep) uint32_t *places = lp_study_rank_pools(study, out);
    struct aside pools = {.study = study, .selection = selection, .places = places, .out = out};
    struct aside histories = {.study = study, .places = places, .out = out};
    struct aside breakdowns = {.study = study, .out = out};
    begin(&pools, study_pools);
    begin(&histories, study_histories);
    begin(&breakdowns, study_breakdowns);
    int rc = study_the_rest(study, places, result, err);
    await(&pools);
    await(&histories);
    await(&breakdowns);
    lp_study_add_held_up(study, places, out);
    if (rc == 0 && breakdowns.rc < 0)
        return lp_error_set(err, breakdowns.rc, "%s", breakdowns.err.text);
    return rc;
}

int lp_tasks_analyse(const struct lp_task_set *set, const struct lp_task_query *query,
                     struct lp_result *result, struct lp_error *err)
{
    struct lp_tasks *out = lp_result_set_kind(result, &lp_tasks_kind);
    copy_account(set, result);
    LP_AUTO(lp_task_selection_done) struct lp_task_selection selection = {0};
    int rc = lp_task_selection_init(&selection, set, &query->filter, err);
    if (rc < 0)
        return rc;

    LP_AUTO(study_done)
    struct lp_task_study study = {
        .set = set,
        .query = query,
        .versions = lp_alloc_array(set->versions.count, sizeof *study.versions),
    };
    link_tasks(&study);
    select_tasks(&study, &selection, out);
    if (out->used == 0)
        return refuse_empty(out, err);
    lp_study_find_readiness(&study);
    out->edges = study.graph.edges;
    return summarise(&study, &selection, result, err);
}
