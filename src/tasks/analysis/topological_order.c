#include "tasks/analysis/topological_order.h"

#include <stdlib.h>

enum state {
    UNSEEN,
    OPEN,
    PLACED
};

struct frame {
    uint32_t node, next_edge;
};

struct search {
    const struct lp_task_graph *graph;
    const uint32_t *version_of;
    uint8_t *states;
    struct frame *stack;
    uint32_t *order;
    uint32_t placed;
};

/* The stack from `node` up is a cycle. */
static void note_cycle(const struct search *search, uint32_t depth, uint32_t node,
                       struct lp_version_study *version)
{
    uint32_t from = depth - 1;
    while (search->stack[from].node != node)
        from--;
    version->cycle_count = depth - from;
    version->cycle = lp_alloc_array(version->cycle_count, sizeof *version->cycle);
    for (uint32_t i = from; i < depth; i++)
        version->cycle[i - from] = search->stack[i].node;
}

static void place_from(struct search *search, uint32_t root, struct lp_version_study *version)
{
    const struct lp_buckets *needs = &search->graph->needs;
    uint32_t depth = 0;
    search->stack[depth++] = (struct frame){root, needs->start[root]};
    search->states[root] = OPEN;
    while (depth > 0) {
        struct frame *top = &search->stack[depth - 1];
        if (top->next_edge == needs->start[top->node + 1]) {
            search->states[top->node] = PLACED;
            search->order[search->placed++] = top->node;
            depth--;
            continue;
        }
        uint32_t next = needs->items[top->next_edge++];
        if (search->version_of[next] != search->version_of[root])
            continue;
        if (search->states[next] == UNSEEN) {
            search->states[next] = OPEN;
            search->stack[depth++] = (struct frame){next, needs->start[next]};
        } else if (search->states[next] == OPEN && !version->cycle) {
            note_cycle(search, depth, next, version);
        }
    }
}

void lp_study_order_nodes(struct lp_task_study *study)
{
    const uint32_t count = study->graph.node_count;
    LP_AUTO(lp_freep) uint32_t *version_of = lp_alloc_array(count, sizeof *version_of);
    for (uint32_t node = 0; node < count; node++)
        version_of[node] = lp_task_graph_record(&study->graph, node)->version;
    study->nodes = lp_buckets_of(version_of, count, study->set->versions.count);

    LP_AUTO(lp_freep) uint8_t *states = lp_alloc(count);
    LP_AUTO(lp_freep) struct frame *stack = lp_resize(NULL, count, sizeof *stack);
    struct search search = {
        .graph = &study->graph,
        .version_of = version_of,
        .states = states,
        .stack = stack,
        .order = lp_alloc_array(count, sizeof *search.order),
    };
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = study->nodes.items[i];
        if (states[node] == UNSEEN)
            place_from(&search, node, &study->versions[version_of[node]]);
    }
    free(study->nodes.items);
    study->nodes.items = search.order;
}
