#include "tasks/analysis/what_if.h"

#include <math.h>
#include <stdlib.h>

#include "tasks/analysis/activity.h"
#include "tasks/analysis/pools.h"
#include "tasks/analysis/replay.h"
#include "tasks/analysis/selection.h"

#define LONGEST_RUN_NS 1e18

struct trial {
    const struct lp_task_study *study;
    struct lp_buckets pool_tasks;
    struct lp_pool_model *recorded, *changed; /* For each pool; those not touched have no hosts. */
    int64_t *recorded_runs_ns, *changed_runs_ns;
    bool *touched; /* For each task. */
};

static void trial_done(struct trial *trial)
{
    lp_buckets_done(&trial->pool_tasks);
    free(trial->recorded);
    free(trial->changed);
    free(trial->recorded_runs_ns);
    free(trial->changed_runs_ns);
    free(trial->touched);
}

static void touch(struct trial *trial, uint32_t task)
{
    const uint32_t pool = trial->study->set->tasks[task].pool;
    trial->touched[task] = true;
    if (trial->recorded[pool].hosts == 0)
        trial->recorded[pool] = trial->changed[pool] =
            lp_pool_model_of(trial->study, lp_buckets_items(&trial->pool_tasks, pool),
                             lp_buckets_size(&trial->pool_tasks, pool));
}

static int change_hosts(struct trial *trial, const struct lp_task_change *change,
                        struct lp_error *err)
{
    const struct lp_interner *pools = &trial->study->set->pools;
    LP_AUTO(lp_freep) bool *matches = lp_alloc_array(pools->count, sizeof *matches);
    int rc = lp_task_match_names(pools, change->pattern, "pool", matches, err);
    for (uint32_t pool = 0; rc == 0 && pool < pools->count; pool++) {
        if (!matches[pool] || lp_buckets_size(&trial->pool_tasks, pool) == 0)
            continue;
        for (uint32_t i = 0; i < lp_buckets_size(&trial->pool_tasks, pool); i++)
            touch(trial, lp_buckets_items(&trial->pool_tasks, pool)[i]);
        double hosts = round(change->factor * trial->changed[pool].hosts + change->amount);
        if (hosts < 1)
            return lp_error_invalid(err, "that leaves %s with none of its %u hosts",
                                    lp_task_name_in(pools, pool), trial->changed[pool].hosts);
        trial->changed[pool].hosts = (uint32_t)fmin(hosts, INT32_MAX);
    }
    return rc;
}

/* A task is picked by its name or by its id. */
static int change_runs(struct trial *trial, const struct lp_task_change *change,
                       struct lp_error *err)
{
    const struct lp_task_set *set = trial->study->set;
    LP_AUTO(lp_freep) bool *names = lp_alloc_array(set->labels.count, sizeof *names);
    LP_AUTO(lp_freep) bool *ids = lp_alloc_array(set->ids.count, sizeof *ids);
    struct lp_error no_id;
    int by_name = lp_task_match_names(&set->labels, change->pattern, "task", names, err);
    int by_id = lp_task_match_names(&set->ids, change->pattern, "task", ids, &no_id);
    if (by_name < 0 && by_id < 0) {
        if (set->count > 0 && set->tasks[0].name == LP_NO_NAME)
            *err = no_id;
        return by_name;
    }
    for (uint32_t i = 0; i < set->count; i++) {
        const struct lp_task *task = &set->tasks[i];
        if (!lp_task_is_timed(task) ||
            !(ids[task->id] || (task->name != LP_NO_NAME && names[task->name])))
            continue;
        touch(trial, i);
        double run_ns = change->factor * (double)trial->changed_runs_ns[i] + change->amount * 1e9;
        trial->changed_runs_ns[i] = llround(fmin(fmax(run_ns, 0), LONGEST_RUN_NS));
    }
    return 0;
}

static bool is_judged(const struct trial *trial, uint32_t task)
{
    return lp_study_has_wait(trial->study, task) &&
           trial->recorded[trial->study->set->tasks[task].pool].hosts > 0;
}

/* Of the selected versions that have a task in a replayed pool. */
static double mean_turnaround_s(const struct trial *trial, const struct lp_task_times *times)
{
    const struct lp_task_study *study = trial->study;
    LP_AUTO(lp_freep) int64_t *from_ns = lp_resize(NULL, study->set->count, sizeof *from_ns);
    LP_AUTO(lp_freep) int64_t *to_ns = lp_resize(NULL, study->set->count, sizeof *to_ns);
    double sum_s = 0;
    double versions = 0;
    for (uint32_t version = 0; version < study->set->versions.count; version++) {
        size_t count = 0;
        bool replayed = false;
        for (uint32_t i = 0; i < lp_buckets_size(&study->nodes, version); i++) {
            const uint32_t node = lp_buckets_items(&study->nodes, version)[i];
            if (node >= study->set->count || !lp_task_is_timed(&study->set->tasks[node]))
                continue;
            replayed |= trial->recorded[study->set->tasks[node].pool].hosts > 0;
            from_ns[count] = times->scheduled_ns[node];
            to_ns[count++] = times->finish_ns[node];
        }
        if (!replayed || !study->versions[version].selected)
            continue;
        count = lp_activity_merge(from_ns, to_ns, count);
        sum_s += lp_task_seconds(lp_activity_within(from_ns, to_ns, count, INT64_MIN, INT64_MAX));
        versions++;
    }
    return versions > 0 ? sum_s / versions : NAN;
}

/* Releases the times. `out_error_s` gets their waits' mean distance from the recorded ones. */
static struct lp_replay_figures judge(const struct trial *trial, struct lp_task_times times,
                                      double *out_error_s)
{
    const struct lp_task_study *study = trial->study;
    LP_AUTO(lp_freep) double *waits_s = lp_alloc_array(study->set->count, sizeof *waits_s);
    size_t count = 0;
    double over = 0;
    double error_s = 0;
    for (uint32_t i = 0; i < study->set->count; i++) {
        if (!is_judged(trial, i))
            continue;
        const int64_t wait_ns = times.start_ns[i] - times.ready_ns[i];
        waits_s[count++] = lp_task_seconds(wait_ns);
        over += wait_ns > study->query->thresholds_ns[0];
        error_s += fabs(lp_task_seconds(wait_ns - lp_study_wait_ns(study, i)));
    }
    if (out_error_s)
        *out_error_s = count > 0 ? error_s / (double)count : NAN;
    const struct lp_task_spread waits = lp_task_spread_of(waits_s, count);
    const struct lp_replay_figures figures = {
        .mean_wait_s = waits.mean,
        .p90_wait_s = waits.p90,
        .max_wait_s = waits.max,
        .share_over = count > 0 ? over / (double)count : NAN,
        .mean_turnaround_s = mean_turnaround_s(trial, &times),
    };
    lp_task_times_done(&times);
    return figures;
}

static void describe(const struct trial *trial, struct lp_what_if *out)
{
    const struct lp_task_set *set = trial->study->set;
    for (uint32_t i = 0; i < set->count; i++)
        out->tasks += trial->touched[i];
    size_t pools = 0;
    uint32_t last = 0;
    for (uint32_t pool = 0; pool < set->pools.count; pool++) {
        if (trial->recorded[pool].hosts == 0)
            continue;
        out->recorded_hosts += trial->recorded[pool].hosts;
        out->hosts += trial->changed[pool].hosts;
        pools++;
        last = pool;
    }
    out->pool = pools == 1 ? lp_strdup(lp_task_name_in(&set->pools, last)) : NULL;
}

int lp_study_what_if(const struct lp_task_study *study, const struct lp_task_scenario *scenario,
                     struct lp_tasks *out, struct lp_error *err)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(trial_done)
    struct trial trial = {
        .study = study,
        .pool_tasks = lp_study_pool_tasks(study),
        .recorded = lp_alloc_array(set->pools.count, sizeof *trial.recorded),
        .changed = lp_alloc_array(set->pools.count, sizeof *trial.changed),
        .recorded_runs_ns = lp_alloc_array(set->count, sizeof(int64_t)),
        .changed_runs_ns = lp_alloc_array(set->count, sizeof(int64_t)),
        .touched = lp_alloc_array(set->count, sizeof *trial.touched),
    };
    for (uint32_t i = 0; i < set->count; i++)
        if (lp_task_is_timed(&set->tasks[i]))
            trial.recorded_runs_ns[i] = trial.changed_runs_ns[i] =
                set->tasks[i].finish_ns - set->tasks[i].start_ns;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < scenario->change_count; i++) {
        const struct lp_task_change *change = &scenario->changes[i];
        rc = change->kind == LP_CHANGE_HOSTS ? change_hosts(&trial, change, err)
                                             : change_runs(&trial, change, err);
    }
    if (rc == 0 && !memchr(trial.touched, true, set->count))
        rc = lp_error_invalid(err, "it touches no task whose start and finish are recorded");
    if (rc < 0)
        return lp_error_wrap(err, rc, "--what-if %s", scenario->text);

    struct lp_what_if *what_if = LP_APPEND(out->what_ifs, out->what_if_count);
    what_if->change = lp_strdup(scenario->text);
    describe(&trial, what_if);
    what_if->recorded = judge(&trial, lp_task_times_recorded(study), NULL);
    what_if->unchanged =
        judge(&trial, lp_task_times_replayed(study, trial.recorded, trial.recorded_runs_ns),
              &what_if->error_s);
    what_if->changed =
        judge(&trial, lp_task_times_replayed(study, trial.changed, trial.changed_runs_ns), NULL);
    const double mean_s = what_if->recorded.mean_wait_s;
    what_if->error_share = mean_s > 0 ? what_if->error_s / mean_s : NAN;
    return 0;
}
