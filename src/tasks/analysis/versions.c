#include "tasks/analysis/versions.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tasks/analysis/critical_path.h"
#include "tasks/analysis/turnaround.h"

#define MAX_CYCLE_IDS 100
#define MAX_CYCLE_IDS_TOLD 8
#define MAX_CYCLES_TOLD 10
#define MAX_VERSIONS_WITH_STEPS 500

struct preflight {
    struct lp_task_study *study;
    struct lp_tasks *out;
    struct lp_warnings *warnings;
    int64_t *scratch_ns;                       /* For each node. */
    double *pool_work_s;                       /* For each pool; zero between versions. */
    const struct lp_task_makespan **makespans; /* For each version, or NULL. */
    uint64_t cycles, below_one;
};

static void count_rerun(const struct lp_task_study *study, uint32_t index,
                        struct lp_task_reruns *reruns)
{
    const struct lp_task *task = &study->set->tasks[index];
    if (task->flags & LP_TASK_REPLACED) {
        reruns->attempts++;
        reruns->run_s += lp_task_seconds(task->finish_ns - task->start_ns);
        reruns->wait_s += lp_task_seconds(lp_study_wait_ns(study, index));
        return;
    }
    uint64_t unseen = task->attempt;
    for (uint32_t i = task->earlier; i != LP_NO_TASK; i = study->set->tasks[i].earlier)
        unseen--;
    reruns->tasks += task->attempt > 0;
    reruns->unseen += unseen;
}

/* False if any task lacks its times. */
static bool count_tasks(const struct preflight *preflight, uint32_t version,
                        struct lp_task_version *out)
{
    struct lp_task_study *study = preflight->study;
    const uint32_t *nodes = lp_buckets_items(&study->nodes, version);
    const uint32_t count = lp_buckets_size(&study->nodes, version);
    bool timed = true;
    double most_s = -1;
    for (uint32_t i = 0; i < count; i++) {
        if (lp_task_graph_is_junction(&study->graph, nodes[i]))
            continue;
        const struct lp_task *task = &study->set->tasks[nodes[i]];
        timed &= lp_task_is_timed(task);
        if (study->selected[nodes[i]])
            count_rerun(study, nodes[i], &preflight->out->reruns);
        if (task->flags & LP_TASK_REPLACED)
            continue;
        double run_s = lp_task_seconds(task->finish_ns - task->start_ns);
        out->tasks++;
        out->reruns += task->attempt;
        out->work_s += run_s;
        preflight->pool_work_s[task->pool] += run_s;
        if (preflight->pool_work_s[task->pool] > most_s) {
            most_s = preflight->pool_work_s[task->pool];
            study->versions[version].main_pool = task->pool;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        preflight->pool_work_s[lp_task_graph_record(&study->graph, nodes[i])->pool] = 0;
    out->mean_run_s = out->work_s / (double)out->tasks;
    return timed;
}

static void name_cycle(struct preflight *preflight, uint32_t version, struct lp_task_version *out)
{
    const struct lp_task_study *study = preflight->study;
    const struct lp_version_study *found = &study->versions[version];
    for (uint32_t i = 0; i < found->cycle_count && out->cycle_count < MAX_CYCLE_IDS; i++) {
        const struct lp_task *task = lp_task_graph_record(&study->graph, found->cycle[i]);
        if (found->cycle[i] < study->set->count && !(task->flags & LP_TASK_JOIN))
            *LP_APPEND(out->cycle, out->cycle_count) =
                lp_strdup(lp_interner_text(&study->set->ids, task->id));
    }
    if (++preflight->cycles > MAX_CYCLES_TOLD || out->cycle_count == 0)
        return;
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *stream = lp_memory_stream(&text, &size);
    for (size_t i = 0; i < LP_MIN(out->cycle_count, MAX_CYCLE_IDS_TOLD); i++)
        fprintf(stream, "%s -> ", out->cycle[i]);
    fprintf(stream, "%s%s", out->cycle_count > MAX_CYCLE_IDS_TOLD ? "... -> " : "", out->cycle[0]);
    fclose(stream);
    lp_warnings_add(preflight->warnings, "cycle",
                    "version %s has no critical path or slowdown, since its tasks depend on each "
                    "other in a cycle: %s",
                    out->id, text);
}

static struct lp_task_version study_version(struct preflight *preflight, uint32_t version)
{
    struct lp_task_study *study = preflight->study;
    struct lp_task_version out = {
        .id = lp_strdup(lp_task_name_in(&study->set->versions, version)),
        .missing_dependencies = study->graph.missing[version],
        .broken_edges = study->versions[version].broken_edges,
    };
    out.ideal_s = out.turnaround_s = out.elapsed_s = out.chain_slowdown = NAN;
    out.running_s = out.waiting_s = out.rerun_s = out.other_s = out.work_per_core_s = NAN;
    bool timed = count_tasks(preflight, version, &out);

    if (study->versions[version].cycle)
        name_cycle(preflight, version, &out);
    else if (!lp_study_find_critical_path(study, version, preflight->scratch_ns, &out))
        lp_warnings_add(
            preflight->warnings, "too_long",
            "a version has no critical path, since a chain in it is over 292 years long");

    const struct lp_task_makespan *stated = preflight->makespans[version];
    if (timed) {
        lp_study_divide_turnaround(study, version, &out);
        preflight->out->reruns.turnaround_s += out.rerun_s;
    } else {
        out.chain_slowdown = NAN;
        if (stated && stated->makespan_ns > 0)
            out.turnaround_s = out.elapsed_s = lp_task_seconds(stated->makespan_ns);
    }
    if (stated && stated->cores > 0)
        out.work_per_core_s = out.work_s / stated->cores;
    out.slowdown = out.ideal_s > 0 ? out.turnaround_s / out.ideal_s : NAN;
    study->versions[version].slowdown = out.slowdown;
    preflight->below_one += out.slowdown < 1;
    return out;
}

/* What is not known comes last. */
static int larger_first(double a, double b)
{
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a < b) - (a > b);
}

static int worst_first(const void *left, const void *right)
{
    const struct lp_task_version *a = left;
    const struct lp_task_version *b = right;
    int order = larger_first(a->slowdown, b->slowdown);
    if (order == 0)
        order = larger_first(a->turnaround_s, b->turnaround_s);
    return order != 0 ? order : strcmp(a->id, b->id);
}

static void keep_worst(struct lp_tasks *out, uint64_t count)
{
    if (out->version_count > 1)
        qsort(out->versions, out->version_count, sizeof *out->versions, worst_first);
    while (out->version_count > count)
        lp_task_version_done(&out->versions[--out->version_count]);
    for (size_t i = MAX_VERSIONS_WITH_STEPS; i < out->version_count; i++)
        lp_task_version_drop_chain(&out->versions[i]);
}

static void warn(const struct preflight *preflight)
{
    if (preflight->cycles > MAX_CYCLES_TOLD)
        lp_warnings_add(preflight->warnings, "cycle", "%" PRIu64 " versions in all have a cycle",
                        preflight->cycles);
    if (preflight->below_one > 0)
        lp_warnings_add(preflight->warnings, "slowdown_below_one",
                        "a slowdown below 1 (%" PRIu64 " of the versions) is a fault of the data: "
                        "tasks ran at the same time as their dependencies",
                        preflight->below_one);
}

void lp_study_versions(struct lp_task_study *study, struct lp_tasks *out,
                       struct lp_warnings *warnings)
{
    const struct lp_task_set *set = study->set;
    const uint32_t nodes = study->graph.node_count;
    LP_AUTO(lp_freep) int64_t *scratch_ns = lp_alloc_array(nodes, sizeof *scratch_ns);
    LP_AUTO(lp_freep) double *work_s = lp_alloc_array(set->pools.count, sizeof *work_s);
    LP_AUTO(lp_freep) double *slowdowns = lp_alloc_array(set->versions.count, sizeof *slowdowns);
    LP_AUTO(lp_freep)
    const struct lp_task_makespan **makespans = lp_alloc_array(set->versions.count, sizeof(void *));
    for (size_t i = 0; i < set->makespan_count; i++)
        makespans[set->makespans[i].version] = &set->makespans[i];
    study->held_up_s = lp_alloc_array(set->pools.count, sizeof *study->held_up_s);
    study->slack_ns = lp_alloc_array(nodes, sizeof *study->slack_ns);
    for (uint32_t node = 0; node < nodes; node++)
        study->slack_ns[node] = LP_TASK_NO_TIME;

    struct preflight preflight = {study, out, warnings, scratch_ns, work_s, makespans, 0, 0};
    const uint64_t limit = study->query->max_versions;
    size_t known = 0;
    for (uint32_t version = 0; version < set->versions.count; version++) {
        if (!study->versions[version].selected)
            continue;
        const struct lp_task_version found = study_version(&preflight, version);
        *LP_APPEND(out->versions, out->version_count) = found;
        out->version_total++;
        if (!isnan(found.slowdown))
            slowdowns[known++] = found.slowdown;
        if (out->version_count / 2 > limit)
            keep_worst(out, limit);
    }
    keep_worst(out, limit);
    out->slowdown = lp_task_spread_of(slowdowns, known);
    warn(&preflight);
}
