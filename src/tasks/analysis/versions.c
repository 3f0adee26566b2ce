#include "tasks/analysis/versions.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tasks/analysis/sort.h"
#include "tasks/analysis/waits.h"

/* The longest chains through a version without a cycle, over the last attempt at each task. */

#define TOO_LONG INT64_MAX

struct walk {
    const struct lp_task_waits *waits;
    uint32_t version;
    const uint32_t *nodes;
    uint32_t count;
};

static bool is_task(const struct walk *walk, uint32_t node)
{
    return !lp_task_graph_is_junction(&walk->waits->graph, node) &&
           !(walk->waits->set->tasks[node].flags & LP_TASK_REPLACED);
}

static bool is_inside(const struct walk *walk, uint32_t node)
{
    return lp_task_graph_record(&walk->waits->graph, node)->version == walk->version;
}

static int64_t weight_ns(const struct walk *walk, uint32_t node, bool with_wait)
{
    if (!is_task(walk, node))
        return 0;
    const struct lp_task *task = &walk->waits->set->tasks[node];
    return task->finish_ns - (with_wait ? walk->waits->ready_ns[node] : task->start_ns);
}

/* The dependency with the longest chain up to its finish, or LP_NO_TASK. */
static uint32_t heaviest_need(const struct walk *walk, uint32_t node, const int64_t *heads_ns)
{
    const struct lp_buckets *needs = &walk->waits->graph.needs;
    uint32_t best = LP_NO_TASK;
    for (uint32_t i = 0; i < lp_buckets_size(needs, node); i++) {
        uint32_t need = lp_buckets_items(needs, node)[i];
        if (is_inside(walk, need) && (best == LP_NO_TASK || heads_ns[need] > heads_ns[best]))
            best = need;
    }
    return best;
}

/* Finds the longest chain up to each node's finish, and gives the task that ends the longest. */
static uint32_t find_heads(const struct walk *walk, bool with_waits, int64_t *heads_ns)
{
    uint32_t end = LP_NO_TASK;
    for (uint32_t i = 0; i < walk->count; i++) {
        uint32_t node = walk->nodes[i];
        uint32_t need = heaviest_need(walk, node, heads_ns);
        if (__builtin_add_overflow(need == LP_NO_TASK ? 0 : heads_ns[need],
                                   weight_ns(walk, node, with_waits), &heads_ns[node]))
            heads_ns[node] = TOO_LONG;
        if (is_task(walk, node) && (end == LP_NO_TASK || heads_ns[node] >= heads_ns[end]))
            end = node;
    }
    return end;
}

static void list_path(const struct walk *walk, uint32_t end, const int64_t *heads_ns,
                      uint8_t *marks, struct lp_task_version *out)
{
    const struct lp_task_set *set = walk->waits->set;
    LP_AUTO(lp_freep) uint32_t *backwards = NULL;
    size_t count = 0;
    bool named = false;
    for (uint32_t node = end; node != LP_NO_TASK; node = heaviest_need(walk, node, heads_ns)) {
        if (!is_task(walk, node))
            continue;
        *LP_APPEND(backwards, count) = node;
        marks[node] |= LP_MARK_CRITICAL;
        named |= set->tasks[node].name != LP_NO_NAME;
    }
    out->critical_path = lp_alloc_array(count, sizeof *out->critical_path);
    out->critical_names = named ? lp_alloc_array(count, sizeof *out->critical_names) : NULL;
    while (count > 0) {
        const struct lp_task *task = &set->tasks[backwards[--count]];
        char *id = lp_task_ids_copy(&set->ids, task->id);
        const char *name = lp_task_set_label(set, task->name);
        out->critical_path[out->critical_path_count++] = id;
        if (named)
            out->critical_names[out->critical_name_count++] = lp_strdup(name ? name : id);
    }
}

/* Turns each head into the slack: the ideal less the longest chain through that node. */
static void find_slack(const struct walk *walk, int64_t ideal_ns, int64_t *heads_ns,
                       int64_t *tails_ns)
{
    const struct lp_buckets *needs = &walk->waits->graph.needs;
    for (uint32_t i = 0; i < walk->count; i++)
        tails_ns[walk->nodes[i]] = 0;
    for (uint32_t i = walk->count; i-- > 0;) {
        uint32_t node = walk->nodes[i];
        int64_t onward_ns = tails_ns[node] + weight_ns(walk, node, false);
        for (uint32_t j = 0; j < lp_buckets_size(needs, node); j++) {
            uint32_t need = lp_buckets_items(needs, node)[j];
            if (is_inside(walk, need))
                tails_ns[need] = LP_MAX(tails_ns[need], onward_ns);
        }
        heads_ns[node] =
            is_task(walk, node) ? ideal_ns - heads_ns[node] - tails_ns[node] : LP_TASK_NO_TIME;
    }
}

/* Fills in the ideal time, the critical path and `chain_slowdown`, and gives each task its slack
 * and its mark. `scratch` has room for every node. False, with nothing filled in, if a chain is
 * longer than 64 bits of nanoseconds. */
static bool find_critical_path(const struct lp_task_waits *waits, struct lp_task_chains *chains,
                               uint32_t version, int64_t *scratch, struct lp_task_version *out)
{
    const struct walk walk = {waits, version, lp_buckets_items(&waits->graph.nodes, version),
                              lp_buckets_size(&waits->graph.nodes, version)};
    int64_t waited_ns = scratch[find_heads(&walk, true, scratch)];
    if (waited_ns == TOO_LONG)
        return false;
    uint32_t end = find_heads(&walk, false, chains->slack_ns);
    int64_t ideal_ns = chains->slack_ns[end];
    out->ideal_s = lp_task_seconds(ideal_ns);
    out->chain_slowdown = ideal_ns > 0 ? (double)waited_ns / (double)ideal_ns : NAN;
    list_path(&walk, end, chains->slack_ns, chains->marks, out);
    find_slack(&walk, ideal_ns, chains->slack_ns, scratch);
    return true;
}

/* How long a version took, and what that time went on. From the task that finished last, each
 * task's blocker leads back along the chain that really ended the version. Its runs and waits do
 * not overlap, so they and the rest divide the turnaround exactly. */

#define MAX_STEPS 12

struct activity {
    int64_t *from_ns, *to_ns;
    size_t count;
    uint32_t last; /* The task that finished last. */
};

struct chain {
    uint32_t *tasks; /* Backwards. */
    size_t count;
};

static void activity_done(struct activity *activity)
{
    free(activity->from_ns);
    free(activity->to_ns);
}

static struct activity activity_of(const struct lp_task_waits *waits, uint32_t version)
{
    const struct lp_task *tasks = waits->set->tasks;
    const uint32_t size = lp_buckets_size(&waits->graph.nodes, version);
    struct activity activity = {
        .from_ns = lp_resize(NULL, size, sizeof(int64_t)),
        .to_ns = lp_resize(NULL, size, sizeof(int64_t)),
        .last = LP_NO_TASK,
    };
    for (uint32_t i = 0; i < size; i++) {
        uint32_t node = lp_buckets_items(&waits->graph.nodes, version)[i];
        if (lp_task_graph_is_junction(&waits->graph, node))
            continue;
        activity.count = lp_activity_add(activity.from_ns, activity.to_ns, activity.count,
                                         tasks[node].scheduled_ns, tasks[node].finish_ns);
        if (activity.last == LP_NO_TASK || tasks[node].finish_ns >= tasks[activity.last].finish_ns)
            activity.last = node;
    }
    activity.count = lp_activity_merge(activity.from_ns, activity.to_ns, activity.count);
    return activity;
}

static int64_t active_ns(const struct activity *activity, int64_t since_ns, int64_t until_ns)
{
    return lp_activity_within(activity->from_ns, activity->to_ns, activity->count, since_ns,
                              until_ns);
}

static struct chain chain_from(const struct lp_task_waits *waits, struct lp_task_chains *chains,
                               uint32_t task)
{
    const uint32_t version = waits->set->tasks[task].version;
    struct chain chain = {0};
    /* Tasks that take no time can block each other in a ring. */
    while (task != LP_NO_TASK && waits->set->tasks[task].version == version &&
           !(chains->marks[task] & LP_MARK_CHAINED)) {
        chains->marks[task] |= LP_MARK_CHAINED;
        *LP_APPEND(chain.tasks, chain.count) = task;
        task = waits->blocker[task];
    }
    return chain;
}

static int by_longest_wait(const void *left, const void *right)
{
    const struct lp_pool_wait *a = left;
    const struct lp_pool_wait *b = right;
    if (a->wait_s != b->wait_s)
        return a->wait_s > b->wait_s ? -1 : 1;
    return strcmp(a->pool, b->pool);
}

static void list_pool_waits(const struct lp_task_waits *waits, struct lp_task_chains *chains,
                            const struct chain *chain, struct lp_task_version *out)
{
    const struct lp_task_set *set = waits->set;
    LP_AUTO(lp_freep) int64_t *pools = lp_alloc_array(chain->count, sizeof *pools);
    LP_AUTO(lp_freep) uint32_t *tasks = lp_alloc_array(chain->count, sizeof *tasks);
    size_t count = 0;
    for (size_t i = 0; i < chain->count; i++) {
        const struct lp_task *task = &set->tasks[chain->tasks[i]];
        if (!(task->flags & LP_TASK_REPLACED) && lp_task_wait_ns(waits, chain->tasks[i]) > 0) {
            pools[count] = task->pool;
            tasks[count++] = chain->tasks[i];
        }
    }
    lp_sort_times(pools, tasks, count);
    int64_t wait_ns = 0;
    for (size_t i = 0; i < count; i++) {
        wait_ns += lp_task_wait_ns(waits, tasks[i]);
        if (i + 1 < count && pools[i + 1] == pools[i])
            continue;
        *LP_APPEND(out->pool_waits, out->pool_wait_count) = (struct lp_pool_wait){
            .pool = lp_strdup(lp_task_name_in(&set->pools, (uint32_t)pools[i])),
            .wait_s = lp_task_seconds(wait_ns),
        };
        chains->held_up_s[pools[i]] += lp_task_seconds(wait_ns);
        wait_ns = 0;
    }
    if (out->pool_wait_count > 1)
        qsort(out->pool_waits, out->pool_wait_count, sizeof *out->pool_waits, by_longest_wait);
}

static void list_steps(const struct lp_task_waits *waits, const struct chain *chain,
                       struct lp_task_version *out)
{
    const struct lp_task_set *set = waits->set;
    LP_AUTO(lp_freep) int64_t *keys = lp_alloc_array(chain->count, sizeof *keys);
    LP_AUTO(lp_freep) uint32_t *positions = lp_alloc_array(chain->count, sizeof *positions);
    for (uint32_t i = 0; i < chain->count; i++) {
        keys[i] = waits->ready_ns[chain->tasks[i]] - set->tasks[chain->tasks[i]].finish_ns;
        positions[i] = i;
    }
    lp_sort_times(keys, positions, chain->count);
    const size_t count = LP_MIN(chain->count, MAX_STEPS);
    for (size_t i = 0; i < count; i++)
        keys[i] = positions[i];
    lp_sort_times(keys, NULL, count);

    out->chain_tasks = chain->count;
    out->chain = lp_alloc_array(count, sizeof *out->chain);
    for (size_t i = count; i-- > 0;) {
        uint32_t index = chain->tasks[keys[i]];
        const struct lp_task *task = &set->tasks[index];
        out->chain[out->chain_count++] = (struct lp_chain_step){
            .id = lp_task_ids_copy(&set->ids, task->id),
            .name = lp_strdup(lp_task_set_label(set, task->name)),
            .pool = lp_strdup(lp_task_name_in(&set->pools, task->pool)),
            .attempt = task->attempt,
            .wait_s = task->flags & LP_TASK_UNQUEUED
                          ? NAN
                          : lp_task_seconds(lp_task_wait_ns(waits, index)),
            .run_s = lp_task_seconds(task->finish_ns - task->start_ns),
        };
    }
}

/* For a version whose used tasks all have times. Also adds to each pool's `held_up_s`. */
static void divide_turnaround(const struct lp_task_waits *waits, struct lp_task_chains *chains,
                              uint32_t version, struct lp_task_version *out)
{
    LP_AUTO(activity_done) struct activity activity = activity_of(waits, version);
    const struct chain chain = chain_from(waits, chains, activity.last);
    int64_t running_ns = 0;
    int64_t waiting_ns = 0;
    int64_t rerun_ns = 0;
    for (size_t i = 0; i < chain.count; i++) {
        const struct lp_task *task = &waits->set->tasks[chain.tasks[i]];
        if (!(task->flags & LP_TASK_REPLACED)) {
            running_ns += task->finish_ns - task->start_ns;
            waiting_ns += lp_task_wait_ns(waits, chain.tasks[i]);
            continue;
        }
        /* An attempt that had to be repeated costs all until the next step could begin. */
        int64_t until_ns = i > 0 ? waits->ready_ns[chain.tasks[i - 1]] : task->finish_ns;
        rerun_ns += active_ns(&activity, waits->ready_ns[chain.tasks[i]], until_ns);
    }
    const int64_t first_ns = activity.from_ns[0];
    const int64_t last_ns = activity.to_ns[activity.count - 1];
    const int64_t turnaround_ns = active_ns(&activity, first_ns, last_ns);
    chains->versions[version].first_ns = first_ns;
    out->elapsed_s = lp_task_seconds(last_ns - first_ns);
    out->turnaround_s = lp_task_seconds(turnaround_ns);
    out->running_s = lp_task_seconds(running_ns);
    out->waiting_s = lp_task_seconds(waiting_ns);
    out->rerun_s = lp_task_seconds(rerun_ns);
    out->other_s = lp_task_seconds(turnaround_ns - running_ns - waiting_ns - rerun_ns);
    list_pool_waits(waits, chains, &chain, out);
    list_steps(waits, &chain, out);
    free(chain.tasks);
}

#define MAX_CYCLE_IDS 100
#define MAX_CYCLE_IDS_SHOWN 8
#define MAX_CYCLE_WARNINGS 10
#define MAX_VERSIONS_WITH_STEPS 500

struct version_pass {
    const struct lp_task_waits *waits;
    struct lp_task_chains *chains;
    struct lp_tasks *out;
    struct lp_warnings *warnings;
    int64_t *scratch_ns;                       /* For each node. */
    double *pool_work_s;                       /* For each pool; zero between versions. */
    const struct lp_task_makespan **makespans; /* For each version, or NULL. */
    uint64_t cycles, below_one;
};

static void count_rerun(const struct lp_task_waits *waits, uint32_t index,
                        struct lp_task_reruns *reruns)
{
    const struct lp_task *task = &waits->set->tasks[index];
    if (task->flags & LP_TASK_REPLACED) {
        reruns->attempts++;
        reruns->run_s += lp_task_seconds(task->finish_ns - task->start_ns);
        reruns->wait_s += lp_task_seconds(lp_task_wait_ns(waits, index));
        return;
    }
    uint64_t unseen = task->attempt;
    for (uint32_t i = task->earlier; i != LP_NO_TASK; i = waits->set->tasks[i].earlier)
        unseen--;
    reruns->tasks += task->attempt > 0;
    reruns->unseen += unseen;
}

/* False if any task lacks its times. */
static bool count_tasks(const struct version_pass *pass, uint32_t version,
                        struct lp_task_version *out)
{
    const struct lp_task_waits *waits = pass->waits;
    const uint32_t *nodes = lp_buckets_items(&waits->graph.nodes, version);
    const uint32_t count = lp_buckets_size(&waits->graph.nodes, version);
    bool timed = true;
    double most_s = -1;
    for (uint32_t i = 0; i < count; i++) {
        if (lp_task_graph_is_junction(&waits->graph, nodes[i]))
            continue;
        const struct lp_task *task = &waits->set->tasks[nodes[i]];
        timed &= lp_task_is_timed(task);
        if (waits->selected[nodes[i]])
            count_rerun(waits, nodes[i], &pass->out->reruns);
        if (task->flags & LP_TASK_REPLACED)
            continue;
        double run_s = lp_task_seconds(task->finish_ns - task->start_ns);
        out->tasks++;
        out->reruns += task->attempt;
        out->work_s += run_s;
        pass->pool_work_s[task->pool] += run_s;
        if (pass->pool_work_s[task->pool] > most_s) {
            most_s = pass->pool_work_s[task->pool];
            pass->chains->versions[version].main_pool = task->pool;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        pass->pool_work_s[lp_task_graph_record(&waits->graph, nodes[i])->pool] = 0;
    out->mean_run_s = out->work_s / (double)out->tasks;
    return timed;
}

static void name_cycle(struct version_pass *pass, uint32_t version, struct lp_task_version *out)
{
    const struct lp_task_waits *waits = pass->waits;
    const struct lp_task_cycle *found = &waits->graph.cycles[version];
    for (uint32_t i = 0; i < found->count && out->cycle_count < MAX_CYCLE_IDS; i++) {
        const struct lp_task *task = lp_task_graph_record(&waits->graph, found->nodes[i]);
        if (found->nodes[i] < waits->set->count && !(task->flags & LP_TASK_JOIN))
            *LP_APPEND(out->cycle, out->cycle_count) = lp_task_ids_copy(&waits->set->ids, task->id);
    }
    if (++pass->cycles > MAX_CYCLE_WARNINGS || out->cycle_count == 0)
        return;
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *stream = lp_memory_stream(&text, &size);
    for (size_t i = 0; i < LP_MIN(out->cycle_count, MAX_CYCLE_IDS_SHOWN); i++)
        fprintf(stream, "%s -> ", out->cycle[i]);
    fprintf(stream, "%s%s", out->cycle_count > MAX_CYCLE_IDS_SHOWN ? "... -> " : "", out->cycle[0]);
    fclose(stream);
    lp_warnings_add(pass->warnings, "cycle",
                    "version %s has no critical path or slowdown, since its tasks depend on each "
                    "other in a cycle: %s",
                    out->id, text);
}

static struct lp_task_version analyse_version(struct version_pass *pass, uint32_t version)
{
    const struct lp_task_waits *waits = pass->waits;
    struct lp_task_version out = {
        .id = lp_strdup(lp_task_name_in(&waits->set->versions, version)),
        .missing_dependencies = waits->graph.missing[version],
        .broken_edges = waits->broken_edges[version],
        .partial = lp_task_set_is_partial(waits->set, version),
    };
    out.ideal_s = out.turnaround_s = out.elapsed_s = out.chain_slowdown = NAN;
    out.running_s = out.waiting_s = out.rerun_s = out.other_s = out.work_per_core_s = NAN;
    bool timed = count_tasks(pass, version, &out);

    if (waits->graph.cycles[version].nodes)
        name_cycle(pass, version, &out);
    else if (!find_critical_path(waits, pass->chains, version, pass->scratch_ns, &out))
        lp_warnings_add(
            pass->warnings, "too_long",
            "a version has no critical path, since a chain in it is over 292 years long");

    const struct lp_task_makespan *stated = pass->makespans[version];
    if (timed) {
        divide_turnaround(waits, pass->chains, version, &out);
        pass->out->reruns.turnaround_s += out.rerun_s;
    } else {
        out.chain_slowdown = NAN;
        if (stated && stated->makespan_ns > 0)
            out.turnaround_s = out.elapsed_s = lp_task_seconds(stated->makespan_ns);
    }
    if (stated && stated->cores > 0)
        out.work_per_core_s = out.work_s / stated->cores;
    out.slowdown = out.ideal_s > 0 && !out.partial ? out.turnaround_s / out.ideal_s : NAN;
    pass->chains->versions[version].slowdown = out.slowdown;
    pass->chains->versions[version].turnaround_s = out.partial ? NAN : out.turnaround_s;
    pass->out->partial_versions += out.partial;
    pass->below_one += out.slowdown < 1;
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

static void warn(const struct version_pass *pass)
{
    if (pass->cycles > MAX_CYCLE_WARNINGS)
        lp_warnings_add(pass->warnings, "cycle", "%" PRIu64 " versions in all have a cycle",
                        pass->cycles);
    if (pass->below_one > 0)
        lp_warnings_add(pass->warnings, "slowdown_below_one",
                        "a slowdown below 1 (%" PRIu64 " of the versions) is a fault of the data: "
                        "tasks ran at the same time as their dependencies",
                        pass->below_one);
}

struct lp_task_chains lp_tasks_add_versions(const struct lp_task_waits *waits, struct lp_tasks *out,
                                            struct lp_warnings *warnings)
{
    const struct lp_task_set *set = waits->set;
    const uint32_t nodes = waits->graph.node_count;
    LP_AUTO(lp_freep) int64_t *scratch_ns = lp_alloc_array(nodes, sizeof *scratch_ns);
    LP_AUTO(lp_freep) double *work_s = lp_alloc_array(set->pools.count, sizeof *work_s);
    LP_AUTO(lp_freep) double *slowdowns = lp_alloc_array(set->versions.count, sizeof *slowdowns);
    LP_AUTO(lp_freep) double *turnarounds_s = lp_alloc_array(set->versions.count, sizeof(double));
    LP_AUTO(lp_freep)
    const struct lp_task_makespan **makespans = lp_alloc_array(set->versions.count, sizeof(void *));
    for (size_t i = 0; i < set->makespan_count; i++)
        makespans[set->makespans[i].version] = &set->makespans[i];
    struct lp_task_chains chains = {
        .marks = lp_alloc(nodes),
        .slack_ns = lp_alloc_array(nodes, sizeof *chains.slack_ns),
        .versions = lp_alloc_array(set->versions.count, sizeof *chains.versions),
        .held_up_s = lp_alloc_array(set->pools.count, sizeof *chains.held_up_s),
    };
    for (uint32_t node = 0; node < nodes; node++)
        chains.slack_ns[node] = LP_TASK_NO_TIME;

    struct version_pass pass = {waits, &chains, out, warnings, scratch_ns, work_s, makespans, 0, 0};
    const uint64_t limit = waits->query->max_versions;
    size_t known = 0;
    size_t timed = 0;
    for (uint32_t version = 0; version < set->versions.count; version++) {
        if (!waits->selected_versions[version])
            continue;
        const struct lp_task_version found = analyse_version(&pass, version);
        *LP_APPEND(out->versions, out->version_count) = found;
        out->version_total++;
        if (!isnan(found.slowdown))
            slowdowns[known++] = found.slowdown;
        if (!isnan(found.turnaround_s) && !found.partial)
            turnarounds_s[timed++] = found.turnaround_s;
        if (out->version_count / 2 > limit)
            keep_worst(out, limit);
    }
    keep_worst(out, limit);
    out->slowdown = lp_task_spread_of(slowdowns, known);
    out->turnaround = lp_task_spread_of(turnarounds_s, timed);
    warn(&pass);
    return chains;
}

void lp_task_chains_done(struct lp_task_chains *chains)
{
    free(chains->marks);
    free(chains->slack_ns);
    free(chains->versions);
    free(chains->held_up_s);
}
