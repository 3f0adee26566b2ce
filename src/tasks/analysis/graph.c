#include "tasks/analysis/graph.h"

#include <stdlib.h>

/* How far up a line of generators a task is followed. */
#define MAX_GENERATIONS 16

/* All that a generator made, and that those made in turn. */
struct generated_set {
    int64_t end_ns; /* When all had first finished. */
    uint32_t size;
};

struct builder {
    struct lp_task_graph *graph;
    const struct lp_task_set *set;
    bool implied;
    const bool *cyclic;
    /* For each task, or LP_NO_TASK. */
    uint32_t *generator, *display_task, *group_before, *generated_node;
    struct lp_buckets generated, members;
    struct generated_set *generated_sets; /* For each generator's node. */
    uint32_t *last_user; /* For each node, the last node with an edge to it, plus one. */
    uint32_t edge_count;
};

static void builder_done(struct builder *builder)
{
    free(builder->generator);
    free(builder->display_task);
    free(builder->group_before);
    free(builder->generated_node);
    free(builder->generated_sets);
    free(builder->last_user);
    lp_buckets_done(&builder->generated);
    lp_buckets_done(&builder->members);
}

static uint32_t *no_tasks(uint32_t count)
{
    uint32_t *tasks = lp_alloc_array(count, sizeof *tasks);
    return memset(tasks, 0xff, count * sizeof *tasks);
}

static bool is_last_attempt(const struct lp_task *task)
{
    return (task->flags & (LP_TASK_USED | LP_TASK_REPLACED)) == LP_TASK_USED;
}

uint32_t lp_task_attempt_by(const struct lp_task_set *set, uint32_t task, int64_t by_ns)
{
    while (task != LP_NO_TASK && set->tasks[task].finish_ns > by_ns)
        task = set->tasks[task].earlier;
    return task;
}

/* The links that are followed backwards. */
static void find_parents(struct builder *builder)
{
    const struct lp_task_set *set = builder->set;
    for (uint32_t i = 0; i < set->count; i++) {
        const struct lp_task *task = &set->tasks[i];
        for (uint32_t j = 0; !(task->flags & LP_TASK_REPLACED) && j < task->link_count; j++) {
            const struct lp_task_link *link = &set->links[task->first_link + j];
            if (link->kind == LP_TASK_MEMBER_OF)
                builder->display_task[i] = lp_task_set_find(set, link->id, task->version);
            else if (link->kind == LP_TASK_GENERATED_BY && builder->implied)
                builder->generator[i] = lp_task_set_find(set, link->id, task->version);
        }
        /* A display task's own members would lead back to the generator's dependants. */
        if (!(task->flags & LP_TASK_USED))
            builder->generator[i] = LP_NO_TASK;
    }
    builder->members = lp_buckets_of(builder->display_task, set->count, set->count);
    builder->generated = lp_buckets_of(builder->generator, set->count, set->count);
}

static int64_t first_finish_ns(const struct lp_task_set *set, uint32_t task)
{
    while (set->tasks[task].earlier != LP_NO_TASK)
        task = set->tasks[task].earlier;
    return set->tasks[task].finish_ns;
}

static void add_generated_nodes(struct builder *builder)
{
    const struct lp_task_set *set = builder->set;
    struct lp_task_graph *graph = builder->graph;
    uint32_t count = 0;
    for (uint32_t i = 0; i < set->count; i++) {
        if (lp_buckets_size(&builder->generated, i) == 0)
            continue;
        builder->generated_node[i] = set->count + count;
        *LP_APPEND(graph->generators, count) = i;
    }
    graph->node_count = set->count + count;
}

static void measure_generated_sets(struct builder *builder)
{
    const struct lp_task_set *set = builder->set;
    builder->generated_sets =
        lp_alloc_array(builder->graph->node_count - set->count, sizeof *builder->generated_sets);
    for (uint32_t task = 0; task < set->count; task++) {
        uint32_t above = builder->generator[task];
        for (int i = 0; i < MAX_GENERATIONS && above != LP_NO_TASK; i++) {
            struct generated_set *generated_set =
                &builder->generated_sets[builder->generated_node[above] - set->count];
            int64_t finish_ns = first_finish_ns(set, task);
            generated_set->end_ns =
                generated_set->size++ > 0 ? LP_MAX(generated_set->end_ns, finish_ns) : finish_ns;
            above = builder->generator[above];
        }
    }
}

#define ORDER_BY(member)                                                                           \
    if (a->member != b->member)                                                                    \
    return a->member < b->member ? -1 : 1

struct member {
    struct lp_task_member is;
    int64_t start_ns, finish_ns;
};

static int by_place_in_group(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    ORDER_BY(is.version);
    ORDER_BY(is.group);
    ORDER_BY(is.build);
    ORDER_BY(is.order);
    ORDER_BY(start_ns);
    ORDER_BY(finish_ns);
    ORDER_BY(is.task);
    return 0;
}

static void chain_groups(struct builder *builder)
{
    const struct lp_task_set *set = builder->set;
    LP_AUTO(lp_freep) struct member *members = lp_alloc_array(set->member_count, sizeof *members);
    size_t count = 0;
    for (uint32_t i = 0; i < set->member_count; i++) {
        const struct lp_task *task = &set->tasks[set->members[i].task];
        if (is_last_attempt(task))
            members[count++] = (struct member){set->members[i], task->start_ns, task->finish_ns};
    }
    qsort(members, count, sizeof *members, by_place_in_group);
    for (size_t i = 1; i < count; i++) {
        const struct lp_task_member *a = &members[i - 1].is, *b = &members[i].is;
        if (a->version == b->version && a->group == b->group && a->build == b->build)
            builder->group_before[b->task] = a->task;
    }
}

/* False if the node has that edge already. */
static bool add_edge(struct builder *builder, uint32_t node, uint32_t to)
{
    if (builder->last_user[to] == node + 1)
        return false;
    builder->last_user[to] = node + 1;
    *LP_APPEND(builder->graph->needs.items, builder->edge_count) = to;
    return true;
}

static void add_generated_set(struct builder *builder, uint32_t node, uint32_t generator)
{
    for (uint32_t i = 0; i < lp_buckets_size(&builder->generated, generator); i++) {
        uint32_t made = lp_buckets_items(&builder->generated, generator)[i];
        add_edge(builder, node, made);
        if (builder->generated_node[made] != LP_NO_TASK && made != generator)
            add_edge(builder, node, builder->generated_node[made]);
    }
}

static void add_stated(struct builder *builder, uint32_t node, const struct lp_task_link *link)
{
    struct lp_task_graph *graph = builder->graph;
    const struct lp_task *task = &builder->set->tasks[node];
    uint32_t to = lp_task_set_find(builder->set, link->id, task->version);
    if (to == LP_NO_TASK) {
        graph->incomplete[node] = true;
        graph->edges.missing += is_last_attempt(task);
        graph->missing[task->version] += is_last_attempt(task);
        return;
    }
    const struct lp_task *other = &builder->set->tasks[to];
    bool left_out = !(other->flags & (LP_TASK_USED | LP_TASK_DISPLAY | LP_TASK_JOIN));
    graph->incomplete[node] |= left_out && other->finish_ns > task->scheduled_ns;
    if (!add_edge(builder, node, to) || !is_last_attempt(task))
        return;
    const bool inferred = link->kind == LP_TASK_INFERRED;
    const uint64_t count = other->flags & LP_TASK_JOIN ? other->link_count : 1;
    *(inferred || link->kind == LP_TASK_FOLLOWS ? &graph->edges.implied : &graph->edges.given) +=
        count;
    graph->edges.inferred += inferred ? count : 0;
    graph->edges.left_out += left_out;
    graph->edges.other_version += other->version != task->version;
}

static bool descends_from(const struct builder *builder, uint32_t task, uint32_t generator)
{
    for (int i = 0; i < MAX_GENERATIONS && task != LP_NO_TASK; i++) {
        task = builder->generator[task];
        if (task == generator)
            return true;
    }
    return false;
}

/* Adds the edges that are inferred from the recorded times alone; gives how many. */
static uint64_t add_inferred(struct builder *builder, uint32_t node, uint32_t last,
                             const struct lp_task *linked)
{
    const struct lp_task_set *set = builder->set;
    const struct lp_task *task = &set->tasks[node];
    uint64_t count = 0;
    uint32_t before = builder->group_before[last];
    if (lp_task_attempt_by(set, before, task->start_ns) != LP_NO_TASK)
        count += add_edge(builder, node, before);
    for (uint32_t i = 0; i < linked->link_count; i++) {
        const struct lp_task_link *link = &set->links[linked->first_link + i];
        uint32_t to = link->kind == LP_TASK_NEEDS ? lp_task_set_find(set, link->id, task->version)
                                                  : LP_NO_TASK;
        uint32_t all = to == LP_NO_TASK ? LP_NO_TASK : builder->generated_node[to];
        if (all == LP_NO_TASK || descends_from(builder, last, to))
            continue;
        const struct generated_set *generated_set = &builder->generated_sets[all - set->count];
        if (generated_set->end_ns <= task->start_ns && add_edge(builder, node, all))
            count += generated_set->size;
    }
    return count;
}

/* `last` is the node's last attempt, and `linked` the attempt whose links it has. */
static void add_implied(struct builder *builder, uint32_t node, uint32_t last,
                        const struct lp_task *linked)
{
    const struct lp_task *task = &builder->set->tasks[node];
    uint64_t count = 0;
    if (builder->generator[last] != LP_NO_TASK && builder->generator[last] != last)
        count += add_edge(builder, node, builder->generator[last]);
    if (!builder->cyclic || !builder->cyclic[task->version] || task->attempt == 0)
        count += add_inferred(builder, node, last, linked);
    builder->graph->edges.implied += node == last ? count : 0;
}

static void add_task(struct builder *builder, uint32_t node)
{
    const struct lp_task_set *set = builder->set;
    const struct lp_task *task = &set->tasks[node];
    uint32_t last =
        task->flags & LP_TASK_REPLACED ? lp_task_set_find(set, task->id, task->version) : node;
    /* Some sources leave the dependencies off earlier attempts. */
    const struct lp_task *linked = task->link_count > 0 ? task : &set->tasks[last];
    for (uint32_t i = 0; i < linked->link_count; i++) {
        const struct lp_task_link *link = &set->links[linked->first_link + i];
        bool lost_generator = link->kind == LP_TASK_GENERATED_BY && builder->implied &&
                              lp_task_set_find(set, link->id, task->version) == LP_NO_TASK;
        if (lost_generator ||
            (link->kind != LP_TASK_GENERATED_BY && link->kind != LP_TASK_MEMBER_OF))
            add_stated(builder, node, link);
    }
    for (uint32_t i = 0; i < lp_buckets_size(&builder->members, node); i++)
        add_edge(builder, node, lp_buckets_items(&builder->members, node)[i]);
    if (builder->implied && task->flags & LP_TASK_USED)
        add_implied(builder, node, last, linked);
}

/* A rerun may have come after its own dependants, so in the versions that `cyclic` marks (NULL for
 * none), no edge is inferred from when one ran. */
static void link_nodes(struct lp_task_graph *graph, const struct lp_task_set *set, bool implied,
                       const bool *cyclic)
{
    *graph = (struct lp_task_graph){.set = set};
    LP_AUTO(builder_done)
    struct builder builder = {
        .graph = graph,
        .set = set,
        .implied = implied,
        .cyclic = cyclic,
        .generator = no_tasks(set->count),
        .display_task = no_tasks(set->count),
        .group_before = no_tasks(set->count),
        .generated_node = no_tasks(set->count),
    };
    find_parents(&builder);
    add_generated_nodes(&builder);
    measure_generated_sets(&builder);
    if (implied)
        chain_groups(&builder);

    builder.last_user = lp_alloc_array(graph->node_count, sizeof *builder.last_user);
    graph->incomplete = lp_alloc_array(graph->node_count, sizeof *graph->incomplete);
    graph->missing = lp_alloc_array(set->versions.count, sizeof *graph->missing);
    graph->needs.start = lp_alloc_array((size_t)graph->node_count + 1, sizeof(uint32_t));
    graph->needs.items = lp_alloc(sizeof(uint32_t));
    for (uint32_t node = 0; node < graph->node_count; node++) {
        if (node < set->count)
            add_task(&builder, node);
        else
            add_generated_set(&builder, node, graph->generators[node - set->count]);
        graph->needs.start[node + 1] = builder.edge_count;
    }
}

enum state {
    UNSEEN,
    OPEN,
    ORDERED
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
    uint32_t ordered;
};

/* The stack from `node` up is a cycle. */
static void note_cycle(const struct search *search, uint32_t depth, uint32_t node,
                       struct lp_task_cycle *cycle)
{
    uint32_t from = depth - 1;
    while (search->stack[from].node != node)
        from--;
    cycle->count = depth - from;
    cycle->nodes = lp_alloc_array(cycle->count, sizeof *cycle->nodes);
    for (uint32_t i = from; i < depth; i++)
        cycle->nodes[i - from] = search->stack[i].node;
}

static void order_from(struct search *search, uint32_t root, struct lp_task_cycle *cycle)
{
    const struct lp_buckets *needs = &search->graph->needs;
    uint32_t depth = 0;
    search->stack[depth++] = (struct frame){root, needs->start[root]};
    search->states[root] = OPEN;
    while (depth > 0) {
        struct frame *top = &search->stack[depth - 1];
        if (top->next_edge == needs->start[top->node + 1]) {
            search->states[top->node] = ORDERED;
            search->order[search->ordered++] = top->node;
            depth--;
            continue;
        }
        uint32_t next = needs->items[top->next_edge++];
        if (search->version_of[next] != search->version_of[root])
            continue;
        if (search->states[next] == UNSEEN) {
            search->states[next] = OPEN;
            search->stack[depth++] = (struct frame){next, needs->start[next]};
        } else if (search->states[next] == OPEN && !cycle->nodes) {
            note_cycle(search, depth, next, cycle);
        }
    }
}

/* Fills in `nodes` and `cycles`. The search keeps its own stack, so a chain may be any length. */
static void order_nodes(struct lp_task_graph *graph)
{
    const uint32_t count = graph->node_count;
    LP_AUTO(lp_freep) uint32_t *version_of = lp_alloc_array(count, sizeof *version_of);
    for (uint32_t node = 0; node < count; node++)
        version_of[node] = lp_task_graph_record(graph, node)->version;
    graph->nodes = lp_buckets_of(version_of, count, graph->set->versions.count);

    graph->cycles = lp_alloc_array(graph->set->versions.count, sizeof *graph->cycles);

    LP_AUTO(lp_freep) uint8_t *states = lp_alloc(count);
    LP_AUTO(lp_freep) struct frame *stack = lp_resize(NULL, count, sizeof *stack);
    struct search search = {
        .graph = graph,
        .version_of = version_of,
        .states = states,
        .stack = stack,
        .order = lp_alloc_array(count, sizeof *search.order),
    };
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = graph->nodes.items[i];
        if (states[node] == UNSEEN)
            order_from(&search, node, &graph->cycles[version_of[node]]);
    }
    free(graph->nodes.items);
    graph->nodes.items = search.order;
}

void lp_task_graph_init(struct lp_task_graph *graph, const struct lp_task_set *set, bool implied)
{
    link_nodes(graph, set, implied, NULL);
    order_nodes(graph);

    /* An edge that was only inferred must not cost a version its critical path. */
    LP_AUTO(lp_freep) bool *cyclic = lp_alloc_array(set->versions.count, sizeof *cyclic);
    for (uint32_t i = 0; implied && i < set->versions.count; i++)
        cyclic[i] = graph->cycles[i].nodes != NULL;
    if (!memchr(cyclic, true, set->versions.count))
        return;
    lp_task_graph_done(graph);
    link_nodes(graph, set, implied, cyclic);
    order_nodes(graph);
}

void lp_task_graph_done(struct lp_task_graph *graph)
{
    for (uint32_t i = 0; i < graph->set->versions.count; i++)
        free(graph->cycles[i].nodes);
    free(graph->cycles);
    lp_buckets_done(&graph->nodes);
    lp_buckets_done(&graph->needs);
    free(graph->generators);
    free(graph->incomplete);
    free(graph->missing);
    *graph = (struct lp_task_graph){0};
}
