#include "tasks/analysis/what_if.h"

#include <math.h>
#include <stdlib.h>

#include "tasks/analysis/replay.h"
#include "tasks/query.h"

#define LONGEST_RUN_NS 1e18

struct trial {
    struct lp_replay *replay;
    uint32_t *recorded_hosts, *hosts; /* For each pool; 0 where its hosts do not change. */
    int64_t *runs_ns;
    bool *touched, *touched_pools;
    bool *measured; /* For each version: it is selected, and has a task in such a pool. */
};

static void trial_done(struct trial *trial)
{
    free(trial->recorded_hosts);
    free(trial->hosts);
    free(trial->runs_ns);
    free(trial->touched);
    free(trial->touched_pools);
    free(trial->measured);
}

static void touch(struct trial *trial, uint32_t item)
{
    trial->touched[item] = trial->touched_pools[trial->replay->items[item].pool] = true;
}

static int change_hosts(struct trial *trial, const struct lp_task_change *change,
                        struct lp_error *err)
{
    const struct lp_replay *replay = trial->replay;
    const struct lp_interner *pools = &replay->waits->set->pools;
    LP_AUTO(lp_freep) bool *matches = lp_alloc_array(pools->count, sizeof *matches);
    int rc = lp_task_match_names(pools, change->pattern, "pool", matches, err);
    for (uint32_t pool = 0; rc == 0 && pool < pools->count; pool++) {
        if (!matches[pool] || replay->pools[pool].hosts == 0)
            continue;
        trial->recorded_hosts[pool] = replay->pools[pool].hosts;
        const uint32_t before = trial->hosts[pool] ? trial->hosts[pool] : replay->pools[pool].hosts;
        const double hosts = round(change->factor * before + change->amount);
        if (hosts < 1)
            return lp_error_invalid(err, "that leaves %s with none of its %u hosts",
                                    lp_task_name_in(pools, pool), before);
        trial->hosts[pool] = (uint32_t)fmin(hosts, INT32_MAX);
    }
    for (uint32_t i = 0; rc == 0 && i < replay->count; i++) {
        const struct lp_replay_item *item = &replay->items[i];
        if (item->junction || !matches[item->pool])
            continue;
        if (item->slots > trial->hosts[item->pool])
            return lp_error_invalid(err, "a task in %s needs %u cores, which is more than that",
                                    lp_task_name_in(pools, item->pool), item->slots);
        touch(trial, i);
    }
    return rc;
}

/* Changes `part_ns` of the item's run time. */
static void change_run(struct trial *trial, uint32_t item, const struct lp_task_change *change,
                       int64_t part_ns)
{
    const double changed_ns = fmax(change->factor * (double)part_ns + change->amount * 1e9, 0);
    const double run_ns = (double)(trial->runs_ns[item] - part_ns) + changed_ns;
    trial->runs_ns[item] = llround(fmin(fmax(run_ns, 0), LONGEST_RUN_NS));
    touch(trial, item);
}

/* The error for a pattern that matches none of the names. */
static int refuse_name(const struct lp_interner *names, const char *pattern, const char *what,
                       struct lp_error *err)
{
    LP_AUTO(lp_freep) bool *matches = lp_alloc_array(names->count, sizeof *matches);
    return lp_task_match_names(names, pattern, what, matches, err);
}

/* A task is picked by its name or its id; failing those, by the name of its matrix or its shards.
 */
static int change_tasks(struct trial *trial, const struct lp_task_change *change,
                        struct lp_error *err)
{
    const struct lp_replay *replay = trial->replay;
    const struct lp_task_set *set = replay->waits->set;
    LP_AUTO(lp_buffer_done) struct lp_buffer text = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer stem = {0};
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    bool found = false;
    for (int by_stem = 0; by_stem < 2 && !found; by_stem++) {
        for (uint32_t i = 0; i < replay->count; i++) {
            if (replay->items[i].junction)
                continue;
            const struct lp_task *task = lp_replay_task(replay, i);
            const bool by_id = lp_task_pattern_matches(
                change->pattern, lp_task_ids_text(&set->ids, task->id, &text).data);
            const struct lp_slice name = lp_task_set_name(set, task, &text);
            if (by_stem)
                lp_interner_add(&names, name);
            if (by_id || lp_task_pattern_matches(
                             change->pattern, (by_stem ? lp_task_stem(name, &stem) : name).data)) {
                change_run(trial, i, change, trial->runs_ns[i]);
                found = true;
            }
        }
    }
    return found ? 0 : refuse_name(&names, change->pattern, "task", err);
}

static int change_steps(struct trial *trial, const struct lp_task_change *change,
                        struct lp_error *err)
{
    const struct lp_replay *replay = trial->replay;
    const struct lp_task_set *set = replay->waits->set;
    LP_AUTO(lp_freep) bool *matches = lp_alloc_array(set->step_names.count, sizeof *matches);
    int rc = lp_task_match_names(&set->step_names, change->pattern, "step", matches, err);
    for (uint32_t i = 0; rc == 0 && i < replay->count; i++) {
        const struct lp_task_detail detail = lp_task_set_detail(set, replay->items[i].node);
        for (uint32_t j = detail.first_step; j < detail.first_step + detail.step_count; j++)
            if (matches[set->steps[j].name] && !replay->items[i].junction)
                change_run(trial, i, change, set->steps[j].run_ns);
    }
    return rc;
}

static bool has_wait(const struct trial *trial, const struct lp_replay_item *item)
{
    return !item->junction && trial->touched_pools[item->pool] &&
           lp_task_has_wait(trial->replay->waits, item->node);
}

/* Of the last run, or of the record. `out_error_s` gets the waits' mean distance from the record.
 */
static struct lp_replay_figures figures_of(const struct trial *trial, bool recorded,
                                           double *out_error_s)
{
    const struct lp_replay *replay = trial->replay;
    LP_AUTO(lp_freep) double *waits_s = lp_alloc_array(replay->count, sizeof *waits_s);
    size_t count = 0;
    double over = 0, error_s = 0, sum_s = 0, versions = 0;
    for (uint32_t i = 0; i < replay->count; i++) {
        const struct lp_replay_item *item = &replay->items[i];
        if (!has_wait(trial, item))
            continue;
        const struct lp_replay_times *times = recorded ? &item->recorded : &replay->times[i];
        const int64_t wait_ns = times->start_ns - times->ready_ns;
        waits_s[count++] = lp_task_seconds(wait_ns);
        over += wait_ns > replay->waits->query->thresholds_ns[0];
        error_s += fabs(lp_task_seconds(wait_ns - lp_task_wait_ns(replay->waits, item->node)));
    }
    for (uint32_t i = 0; i < replay->version_count; i++) {
        if (trial->measured[i]) {
            sum_s += recorded ? replay->versions[i].recorded_s : replay->turnarounds_s[i];
            versions++;
        }
    }
    if (out_error_s)
        *out_error_s = count > 0 ? error_s / (double)count : NAN;
    const struct lp_task_spread spread = lp_task_spread_of(waits_s, count);
    return (struct lp_replay_figures){
        .mean_wait_s = spread.mean,
        .p90_wait_s = spread.p90,
        .max_wait_s = spread.max,
        .share_over = count > 0 ? over / (double)count : NAN,
        .mean_turnaround_s = versions > 0 ? sum_s / versions : NAN,
    };
}

static void describe_pools(const struct trial *trial, struct lp_what_if *out)
{
    const struct lp_replay *replay = trial->replay;
    const struct lp_interner *names = &replay->waits->set->pools;
    size_t count = 0;
    uint32_t last = 0;
    double wait_s = 0, explained_s = 0;
    for (uint32_t i = 0; i < names->count; i++) {
        const struct lp_replay_pool *pool = &replay->pools[i];
        if (!trial->touched_pools[i])
            continue;
        out->recorded_hosts += pool->hosts;
        out->hosts += trial->hosts[i] ? trial->hosts[i] : pool->hosts;
        out->counts_cores |= pool->counts_cores;
        wait_s += pool->wait_s;
        explained_s += pool->queued_s + pool->limited_s;
        count++;
        last = i;
    }
    out->pool = count == 1 ? lp_strdup(lp_task_name_in(names, last)) : NULL;
    out->unexplained_share = wait_s > 0 ? fmax(1 - explained_s / wait_s, 0) : NAN;
}

static void describe(struct trial *trial, struct lp_what_if *out)
{
    const struct lp_replay *replay = trial->replay;
    const struct lp_task_set *set = replay->waits->set;
    const struct lp_replay_item *longest = NULL;
    out->overhead_s = NAN;
    for (uint32_t i = 0; i < replay->count; i++) {
        const struct lp_replay_item *item = &replay->items[i];
        const struct lp_replay_version *version = &replay->versions[item->version];
        out->tasks += trial->touched[i];
        if (item->junction || !trial->touched_pools[item->pool])
            continue;
        trial->measured[item->version] = replay->waits->selected_versions[version->number];
        if (item->untimed && !isnan(version->recorded_s))
            out->overhead_s = fmax(out->overhead_s, lp_task_seconds(version->overhead_ns));
        if (lp_replay_limited_ns(item) > (longest ? lp_replay_limited_ns(longest) : 0))
            longest = item;
    }
    if (longest)
        out->limit = lp_strdup(lp_task_set_label(set, set->limits[longest->limit].name));
    describe_pools(trial, out);
}

static bool misses(double replayed, double recorded)
{
    return fabs(replayed - recorded) > LP_REPLAY_TOLERANCE * recorded;
}

int lp_tasks_add_what_if(struct lp_replay *replay, const struct lp_task_scenario *scenario,
                         struct lp_tasks *out, struct lp_error *err)
{
    const uint32_t pools = replay->waits->set->pools.count;
    LP_AUTO(trial_done)
    struct trial trial = {
        .replay = replay,
        .recorded_hosts = lp_alloc_array(pools, sizeof *trial.recorded_hosts),
        .hosts = lp_alloc_array(pools, sizeof *trial.hosts),
        .runs_ns = lp_replay_runs(replay),
        .touched = lp_alloc_array(replay->count, sizeof *trial.touched),
        .touched_pools = lp_alloc_array(pools, sizeof *trial.touched_pools),
        .measured = lp_alloc_array(replay->version_count, sizeof *trial.measured),
    };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < scenario->change_count; i++) {
        const struct lp_task_change *change = &scenario->changes[i];
        rc = change->kind == LP_CHANGE_HOSTS      ? change_hosts(&trial, change, err)
             : change->kind == LP_CHANGE_RUN_TIME ? change_tasks(&trial, change, err)
                                                  : change_steps(&trial, change, err);
    }
    if (rc == 0 && !memchr(trial.touched, true, replay->count))
        rc = lp_error_invalid(err, "it touches no task that ran");
    if (rc < 0)
        return lp_error_wrap(err, rc, "--what-if %s", scenario->text);

    struct lp_what_if *what_if = LP_APPEND(out->what_ifs, out->what_if_count);
    what_if->change = lp_strdup(scenario->text);
    describe(&trial, what_if);
    what_if->recorded = figures_of(&trial, true, NULL);
    lp_replay_run(replay, &(struct lp_replay_change){.hosts = trial.recorded_hosts});
    what_if->unchanged = figures_of(&trial, false, &what_if->error_s);
    const double mean_s = what_if->recorded.mean_wait_s;
    what_if->error_share = mean_s > 0 ? what_if->error_s / mean_s : NAN;
    what_if->withheld =
        what_if->error_share > LP_REPLAY_TOLERANCE ||
        misses(what_if->unchanged.mean_turnaround_s, what_if->recorded.mean_turnaround_s);
    what_if->changed = (struct lp_replay_figures){NAN, NAN, NAN, NAN, NAN};
    if (what_if->withheld)
        return 0;
    lp_replay_run(replay,
                  &(struct lp_replay_change){.hosts = trial.hosts, .runs_ns = trial.runs_ns});
    what_if->changed = figures_of(&trial, false, NULL);
    return 0;
}
