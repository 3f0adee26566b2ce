/* From the critical path of each trace to the figures of all. */
#include <math.h>
#include <stdlib.h>

#include "scale/trace/critical_path.h"
#include "scale/trace/trace.h"

#define ROOTS_MOST 100
#define DIFFERENCES_MOST 20
#define ROWS_MOST 300
/* Deeper spans count as their ancestor in the flame graph. */
#define FRAME_DEPTH_MOST 40
/* A narrower box would be under a pixel. */
#define FRAME_SHARE_LEAST 0.001

#define NODES_AHEAD 16

#define NO_FRAME UINT32_MAX

struct operation {
    uint32_t name, service; /* LP_NO_NAME, twice, for the time that no span covers. */
    uint64_t calls, failed;
    double critical_ns, total_ns, unawaited_ns;
    double median_ns, slow_ns; /* Of the group at hand. */
};

struct frame {
    uint32_t operation, parent, depth;
    double critical_ns;
};

/* A trace that is counted. */
struct entry {
    const struct lp_span_trace *trace;
    int64_t duration_ns;
    uint32_t root; /* An operation. */
    uint32_t spans;
};

struct analysis {
    const struct lp_span_set *spans;
    struct lp_trace *out;
    struct lp_path path;
    struct lp_interner operation_keys, frame_keys;
    struct operation *operations;
    size_t operation_count;
    uint32_t *last_operations; /* For each name, plus one: most belong to one service. */
    struct frame *frames;
    size_t frame_count;
    uint32_t *node_frames; /* For the path at hand. */
    size_t node_capacity;
    struct entry *entries;
    size_t entry_count;
};

static void analysis_done(struct analysis *analysis)
{
    lp_path_done(&analysis->path);
    lp_interner_done(&analysis->operation_keys);
    lp_interner_done(&analysis->frame_keys);
    free(analysis->operations);
    free(analysis->last_operations);
    free(analysis->frames);
    free(analysis->node_frames);
    free(analysis->entries);
}

static uint32_t number_of_pair(struct lp_interner *keys, uint32_t first, uint32_t second)
{
    const uint64_t key = (uint64_t)first << 32 | second;
    return lp_interner_add(keys, (struct lp_slice){(const char *)&key, sizeof key});
}

static uint32_t operation_of(struct analysis *analysis, const struct lp_span *span)
{
    const uint32_t name = span ? span->name : LP_NO_NAME;
    const uint32_t service = span ? span->service : LP_NO_NAME;
    const uint32_t last = span ? analysis->last_operations[name] : 0;
    if (last && analysis->operations[last - 1].service == service)
        return last - 1;
    const uint32_t number = number_of_pair(&analysis->operation_keys, name, service);
    if (number == analysis->operation_count)
        *LP_APPEND(analysis->operations, analysis->operation_count) =
            (struct operation){.name = name, .service = service};
    if (span)
        analysis->last_operations[name] = number + 1;
    return number;
}

static const char *name_of(const struct analysis *analysis, uint32_t name)
{
    const char *text =
        name == LP_NO_NAME ? "(no span)" : lp_interner_text(&analysis->spans->names, name);
    return *text ? text : "(no name)";
}

static void copy_names(const struct analysis *analysis, uint32_t number, char **name,
                       char **service)
{
    const struct operation *operation = &analysis->operations[number];
    *name = lp_strdup(name_of(analysis, operation->name));
    *service = operation->service == LP_NO_NAME
                   ? NULL
                   : lp_strdup(lp_interner_text(&analysis->spans->names, operation->service));
}

static bool is_critical(const struct lp_path_node *node)
{
    return !node->unawaited && node->to_ns > node->from_ns;
}

/* Summing. */

static uint32_t add_to_frame(struct analysis *analysis, uint32_t parent, uint32_t operation,
                             int64_t critical_ns)
{
    const uint32_t depth = parent == NO_FRAME ? 0 : analysis->frames[parent].depth + 1;
    if (depth > FRAME_DEPTH_MOST)
        return parent;
    const uint32_t number = number_of_pair(&analysis->frame_keys, parent, operation);
    if (number == analysis->frame_count)
        *LP_APPEND(analysis->frames, analysis->frame_count) =
            (struct frame){operation, parent, depth, 0};
    analysis->frames[number].critical_ns += (double)critical_ns;
    return number;
}

static void add_node(struct analysis *analysis, uint32_t index)
{
    const struct lp_path_node *node = &analysis->path.nodes[index];
    analysis->node_frames[index] = NO_FRAME;
    if (!node->span && node->own_ns == 0)
        return;
    const uint32_t number = operation_of(analysis, node->span);
    struct operation *operation = &analysis->operations[number];
    *(node->unawaited ? &operation->unawaited_ns : &operation->critical_ns) += (double)node->own_ns;
    if (!node->span) {
        operation->total_ns += (double)node->own_ns;
        add_to_frame(analysis, NO_FRAME, number, node->own_ns);
        return;
    }
    operation->calls++;
    operation->failed += (node->span->flags & LP_SPAN_FAILED) != 0;
    operation->total_ns += (double)lp_path_duration_ns(node);
    analysis->out->spans++;
    analysis->out->skewed_spans += node->skewed;
    if (is_critical(node))
        analysis->node_frames[index] =
            add_to_frame(analysis, index ? analysis->node_frames[node->parent] : NO_FRAME, number,
                         node->to_ns - node->from_ns);
}

/* The root, or the longest of the spans that it stands in for. */
static const struct lp_span *first_span_of(const struct lp_path *path)
{
    if (path->nodes->span)
        return path->nodes->span;
    const struct lp_path_node *longest = &path->nodes[1];
    for (uint32_t i = 2; i <= path->nodes->child_count; i++)
        if (lp_path_duration_ns(&path->nodes[i]) > lp_path_duration_ns(longest))
            longest = &path->nodes[i];
    return longest->span;
}

static void add_trace(struct analysis *analysis, const struct lp_span_trace *trace,
                      const struct lp_trace_options *options)
{
    struct lp_path *path = &analysis->path;
    if (options->id && !lp_trace_id_is(trace->id, options->id))
        return;
    lp_path_find(path, analysis->spans, trace);
    if (path->count == 0)
        return;
    const struct lp_span *first = first_span_of(path);
    if (options->root && strcmp(name_of(analysis, first->name), options->root) != 0)
        return;
    if (path->count > analysis->node_capacity) {
        analysis->node_capacity = path->count;
        analysis->node_frames =
            lp_resize(analysis->node_frames, path->count, sizeof *analysis->node_frames);
    }
    for (uint32_t i = 0; i < path->count; i++) {
        if (i + NODES_AHEAD < path->count)
            __builtin_prefetch(&path->nodes[i + NODES_AHEAD].span->name);
        add_node(analysis, i);
    }
    analysis->entries[analysis->entry_count++] =
        (struct entry){trace, lp_path_duration_ns(path->nodes), operation_of(analysis, first),
                       path->count - !path->nodes->span};
}

/* Operations. */

static int falling(double a, double b)
{
    return (a < b) - (a > b);
}

static int by_names(const char *a, const char *a_service, const char *b, const char *b_service)
{
    const int order = strcmp(a, b);
    return order ? order : strcmp(a_service ? a_service : "", b_service ? b_service : "");
}

static int by_critical_time(const void *left, const void *right)
{
    const struct lp_trace_operation *a = left, *b = right;
    const int order = falling(a->critical_s, b->critical_s);
    return order ? order : by_names(a->name, a->service, b->name, b->service);
}

static void list_operations(const struct analysis *analysis)
{
    struct lp_trace *out = analysis->out;
    out->operation_count = analysis->operation_count;
    out->operations = lp_alloc_array(out->operation_count, sizeof *out->operations);
    for (uint32_t i = 0; i < out->operation_count; i++) {
        const struct operation *sum = &analysis->operations[i];
        out->operations[i] = (struct lp_trace_operation){
            .calls = sum->calls,
            .failed = sum->failed,
            .critical_s = sum->critical_ns / 1e9,
            .share = out->all.total_s > 0 ? sum->critical_ns / 1e9 / out->all.total_s : 0,
            .total_s = sum->total_ns / 1e9,
            .unawaited_s = sum->unawaited_ns / 1e9,
        };
        copy_names(analysis, i, &out->operations[i].name, &out->operations[i].service);
    }
    qsort(out->operations, out->operation_count, sizeof *out->operations, by_critical_time);
}

/* Groups. Their entries stand slowest first. */

struct touched {
    uint32_t *operations;
    size_t count;
};

/* Adds each operation's mean own time in these traces, and gives their mean length. */
static double add_means(struct analysis *analysis, const struct entry *entries, size_t count,
                        bool slow, struct touched *touched)
{
    const struct lp_path *path = &analysis->path;
    double total_ns = 0;
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        total_ns += (double)entry->duration_ns;
        lp_path_find(&analysis->path, analysis->spans, entry->trace);
        for (const struct lp_path_node *node = path->nodes; node < path->nodes + path->count;
             node++) {
            if (node->unawaited || node->own_ns == 0)
                continue;
            const uint32_t number = operation_of(analysis, node->span);
            struct operation *operation = &analysis->operations[number];
            if (operation->median_ns == 0 && operation->slow_ns == 0)
                *LP_APPEND(touched->operations, touched->count) = number;
            *(slow ? &operation->slow_ns : &operation->median_ns) +=
                (double)node->own_ns / (double)count;
        }
    }
    return total_ns / 1e9 / (double)count;
}

static int by_rise(const void *left, const void *right, void *operations)
{
    const struct operation *a = (const struct operation *)operations + *(const uint32_t *)left;
    const struct operation *b = (const struct operation *)operations + *(const uint32_t *)right;
    return falling(a->slow_ns - a->median_ns, b->slow_ns - b->median_ns);
}

static void compare_tail(struct analysis *analysis, const struct entry *entries,
                         struct lp_trace_group *group)
{
    struct touched touched = {0};
    const size_t middle = (group->traces + 9) / 10;
    group->slow_traces = (group->traces + 99) / 100;
    group->slow_s = add_means(analysis, entries, group->slow_traces, true, &touched);
    group->median_s =
        add_means(analysis, entries + (group->traces - middle + 1) / 2, middle, false, &touched);
    if (touched.count > 0)
        qsort_r(touched.operations, touched.count, sizeof *touched.operations, by_rise,
                analysis->operations);
    for (size_t i = 0; i < touched.count; i++) {
        struct operation *operation = &analysis->operations[touched.operations[i]];
        if (i < DIFFERENCES_MOST) {
            struct lp_trace_difference *difference =
                LP_APPEND(group->differences, group->difference_count);
            copy_names(analysis, touched.operations[i], &difference->name, &difference->service);
            difference->median_s = operation->median_ns / 1e9;
            difference->slow_s = operation->slow_ns / 1e9;
        }
        operation->median_ns = operation->slow_ns = 0;
    }
    free(touched.operations);
}

/* By nearest rank. */
static const struct entry *percentile_of(const struct entry *entries, size_t count, size_t percent)
{
    return &entries[count - (count * percent + 99) / 100];
}

static double total_s_of(const struct entry *entries, size_t count)
{
    double total_ns = 0;
    for (size_t i = 0; i < count; i++)
        total_ns += (double)entries[i].duration_ns;
    return total_ns / 1e9;
}

static struct lp_trace_group describe_group(struct analysis *analysis, const struct entry *entries,
                                            size_t count)
{
    struct lp_trace_group group = {
        .traces = count,
        .total_s = total_s_of(entries, count),
        .p50_s = (double)percentile_of(entries, count, 50)->duration_ns / 1e9,
        .p99_s = (double)percentile_of(entries, count, 99)->duration_ns / 1e9,
        .max_s = (double)entries->duration_ns / 1e9,
        .median_s = NAN,
        .slow_s = NAN,
    };
    if (count >= LP_TRACE_TAIL_LEAST)
        compare_tail(analysis, entries, &group);
    return group;
}

static int by_duration(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->duration_ns != b->duration_ns)
        return a->duration_ns > b->duration_ns ? -1 : 1;
    return strcmp(a->trace->id, b->trace->id);
}

struct root {
    struct entry *entries;
    size_t count;
    double total_ns;
};

static int by_total(const void *left, const void *right)
{
    return falling(((const struct root *)left)->total_ns, ((const struct root *)right)->total_ns);
}

static void list_roots(struct analysis *analysis)
{
    const size_t count = analysis->operation_count;
    LP_AUTO(lp_freep) struct root *roots = lp_alloc_array(count, sizeof *roots);
    for (size_t i = 0; i < analysis->entry_count; i++) {
        struct root *root = &roots[analysis->entries[i].root];
        *LP_APPEND(root->entries, root->count) = analysis->entries[i];
        root->total_ns += (double)analysis->entries[i].duration_ns;
    }
    qsort(roots, count, sizeof *roots, by_total);
    struct lp_trace *out = analysis->out;
    for (size_t i = 0; i < count; i++) {
        if (roots[i].count > 0 && out->root_count < ROOTS_MOST) {
            struct lp_trace_group group =
                describe_group(analysis, roots[i].entries, roots[i].count);
            copy_names(analysis, roots[i].entries->root, &group.name, &group.service);
            *LP_APPEND(out->roots, out->root_count) = group;
        }
        free(roots[i].entries);
    }
}

/* The flame graph. */

static int by_width(const void *left, const void *right, void *frames)
{
    return falling(((const struct frame *)frames)[*(const uint32_t *)left].critical_ns,
                   ((const struct frame *)frames)[*(const uint32_t *)right].critical_ns);
}

static void list_frames_under(const struct analysis *analysis, const uint32_t *wide, size_t count,
                              uint32_t parent)
{
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = &analysis->frames[wide[i]];
        if (frame->parent != parent)
            continue;
        struct lp_trace_frame *box = LP_APPEND(analysis->out->frames, analysis->out->frame_count);
        copy_names(analysis, frame->operation, &box->name, &box->service);
        box->depth = frame->depth;
        box->critical_s = frame->critical_ns / 1e9;
        list_frames_under(analysis, wide, count, wide[i]);
    }
}

static void list_frames(const struct analysis *analysis)
{
    LP_AUTO(lp_freep) uint32_t *wide = lp_alloc_array(analysis->frame_count, sizeof *wide);
    size_t count = 0;
    for (uint32_t i = 0; i < analysis->frame_count; i++)
        if (analysis->frames[i].critical_ns / 1e9 >= FRAME_SHARE_LEAST * analysis->out->all.total_s)
            wide[count++] = i;
    qsort_r(wide, count, sizeof *wide, by_width, analysis->frames);
    list_frames_under(analysis, wide, count, NO_FRAME);
}

/* Waterfalls. */

static int by_weight(const void *left, const void *right, void *weights)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const int order = falling(((const double *)weights)[a], ((const double *)weights)[b]);
    return order ? order : (a > b) - (a < b);
}

static int by_start(const void *left, const void *right, void *nodes)
{
    const struct lp_path_node *a = (const struct lp_path_node *)nodes + *(const uint32_t *)left;
    const struct lp_path_node *b = (const struct lp_path_node *)nodes + *(const uint32_t *)right;
    return a->start_ns != b->start_ns ? (a->start_ns < b->start_ns ? -1 : 1) : (a > b) - (a < b);
}

/* A new array of nodes, of which the first `count` are drawn, by their start. The longest are
 * chosen, those on the path by preference, and never a span without its parent. */
static uint32_t *choose_rows(const struct lp_path *path, size_t count)
{
    LP_AUTO(lp_freep) double *weights = lp_alloc_array(path->count, sizeof *weights);
    uint32_t *chosen = lp_alloc_array(2 * count, sizeof *chosen);
    for (uint32_t i = path->count; i-- > 0;) {
        const struct lp_path_node *node = &path->nodes[i];
        const double weight = (double)lp_path_duration_ns(node) * (is_critical(node) ? 20 : 1);
        weights[i] = fmax(weights[i], weight);
        if (i > 0)
            weights[node->parent] = fmax(weights[node->parent], weights[i]);
    }
    size_t kept = 0;
    double least = -1;
    for (uint32_t i = 0; i < path->count; i++) {
        if (weights[i] > least)
            chosen[kept++] = i;
        if (kept == 2 * count || i + 1 == path->count) {
            qsort_r(chosen, kept, sizeof *chosen, by_weight, weights);
            kept = count;
            least = weights[chosen[count - 1]];
        }
    }
    qsort_r(chosen, count, sizeof *chosen, by_start, path->nodes);
    return chosen;
}

static void list_rows(struct analysis *analysis, const uint32_t *chosen, size_t count,
                      uint32_t parent, uint32_t depth, struct lp_trace_waterfall *waterfall)
{
    const struct lp_path_node *nodes = analysis->path.nodes;
    for (size_t i = 0; i < count; i++) {
        const struct lp_path_node *node = &nodes[chosen[i]];
        if (node->parent != parent)
            continue;
        if (node->span) {
            struct lp_trace_row *row = LP_APPEND(waterfall->rows, waterfall->row_count);
            *row = (struct lp_trace_row){
                .depth = depth,
                .role = node->unawaited     ? LP_TRACE_UNAWAITED
                        : is_critical(node) ? LP_TRACE_CRITICAL
                                            : LP_TRACE_PARALLEL,
                .start_s = (double)(node->start_ns - nodes->start_ns) / 1e9,
                .duration_s = (double)lp_path_duration_ns(node) / 1e9,
                .critical_s = node->unawaited ? 0 : (double)node->own_ns / 1e9,
            };
            copy_names(analysis, operation_of(analysis, node->span), &row->name, &row->service);
        }
        list_rows(analysis, chosen, count, chosen[i], depth + (node->span != NULL), waterfall);
    }
}

static void add_waterfall(struct analysis *analysis, const struct entry *entry, const char *which)
{
    struct lp_trace_waterfall *waterfall =
        LP_APPEND(analysis->out->waterfalls, analysis->out->waterfall_count);
    *waterfall = (struct lp_trace_waterfall){lp_strdup(entry->trace->id), lp_strdup(which),
                                             .spans = entry->spans};
    if (analysis->spans->trace_count > 1) /* Or else the path is still at hand. */
        lp_path_find(&analysis->path, analysis->spans, entry->trace);
    const size_t count = LP_MIN(analysis->path.count, ROWS_MOST);
    LP_AUTO(lp_freep) uint32_t *chosen = choose_rows(&analysis->path, count);
    list_rows(analysis, chosen, count, LP_NO_SPAN, 0, waterfall);
}

void lp_trace_analyse(const struct lp_span_set *spans, const struct lp_trace_options *options,
                      struct lp_trace *out)
{
    LP_AUTO(analysis_done)
    struct analysis analysis = {
        .spans = spans,
        .out = out,
        .last_operations = lp_alloc_array(spans->names.count, sizeof(uint32_t)),
        .entries = lp_alloc_array(spans->trace_count, sizeof(struct entry)),
    };
    for (size_t i = 0; i < spans->trace_count; i++)
        add_trace(&analysis, &spans->traces[i], options);
    const struct entry *entries = analysis.entries;
    const size_t count = analysis.entry_count;
    if (count == 0)
        return;
    qsort(analysis.entries, count, sizeof *entries, by_duration);

    out->trace_count = count;
    out->traces = lp_alloc_array(count, sizeof *out->traces);
    for (size_t i = 0; i < count; i++)
        out->traces[i] =
            (struct lp_trace_summary){lp_strdup(entries[i].trace->id),
                                      (double)entries[i].duration_ns / 1e9, entries[i].spans};
    out->all = describe_group(&analysis, entries, count);
    list_operations(&analysis);
    list_roots(&analysis);
    list_frames(&analysis);
    add_waterfall(&analysis, entries, count > 1 ? "slowest" : "only");
    if (count > 1)
        add_waterfall(&analysis, percentile_of(entries, count, 50), "median");
}
