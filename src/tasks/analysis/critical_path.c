#include "tasks/analysis/critical_path.h"

#include <math.h>
#include <stdlib.h>

#define TOO_LONG INT64_MAX

struct walk {
    const struct lp_task_study *study;
    uint32_t version;
    const uint32_t *nodes;
    uint32_t count;
};

static bool is_task(const struct walk *walk, uint32_t node)
{
    return !lp_task_graph_is_junction(&walk->study->graph, node) &&
           !(walk->study->set->tasks[node].flags & LP_TASK_REPLACED);
}

static bool is_inside(const struct walk *walk, uint32_t node)
{
    return lp_task_graph_record(&walk->study->graph, node)->version == walk->version;
}

static int64_t weight_ns(const struct walk *walk, uint32_t node, bool with_wait)
{
    if (!is_task(walk, node))
        return 0;
    const struct lp_task *task = &walk->study->set->tasks[node];
    return task->finish_ns - (with_wait ? walk->study->ready_ns[node] : task->start_ns);
}

/* The dependency with the longest chain up to its finish, or LP_NO_TASK. */
static uint32_t heaviest_need(const struct walk *walk, uint32_t node, const int64_t *heads_ns)
{
    const struct lp_buckets *needs = &walk->study->graph.needs;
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
    const struct lp_task_set *set = walk->study->set;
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
        const char *id = lp_interner_text(&set->ids, task->id);
        const char *name = lp_task_set_label(set, task->name);
        out->critical_path[out->critical_path_count++] = lp_strdup(id);
        if (named)
            out->critical_names[out->critical_name_count++] = lp_strdup(name ? name : id);
    }
}

/* Turns each head into the slack: the ideal less the longest chain through that node. */
static void find_slack(const struct walk *walk, int64_t ideal_ns, int64_t *heads_ns,
                       int64_t *tails_ns)
{
    const struct lp_buckets *needs = &walk->study->graph.needs;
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

bool lp_study_find_critical_path(struct lp_task_study *study, uint32_t version, int64_t *scratch,
                                 struct lp_task_version *out)
{
    const struct walk walk = {study, version, lp_buckets_items(&study->nodes, version),
                              lp_buckets_size(&study->nodes, version)};
    int64_t waited_ns = scratch[find_heads(&walk, true, scratch)];
    if (waited_ns == TOO_LONG)
        return false;
    uint32_t end = find_heads(&walk, false, study->slack_ns);
    int64_t ideal_ns = study->slack_ns[end];
    out->ideal_s = lp_task_seconds(ideal_ns);
    out->chain_slowdown = ideal_ns > 0 ? (double)waited_ns / (double)ideal_ns : NAN;
    list_path(&walk, end, study->slack_ns, study->marks, out);
    find_slack(&walk, ideal_ns, study->slack_ns, scratch);
    return true;
}
