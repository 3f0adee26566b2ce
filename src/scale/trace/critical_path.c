#include "scale/trace/critical_path.h"

#include <stdlib.h>

#include "base/memory.h"

/* Two ends that were each rounded to a microsecond. */
#define ROUNDING_NS 2000
/* Some libraries take a span's start from a clock that counts milliseconds. */
#define COARSE_CLOCK_NS 1000000
#define INSERTION_SORT_MOST 16

/* For each member, and after them for the top level. */
struct lp_path_link {
    uint32_t first_child, next_sibling;
    uint32_t parent;
};

struct finding {
    struct lp_path *path;
    const struct lp_span_set *spans;
    const struct lp_span_trace *trace;
};

void lp_path_done(struct lp_path *path)
{
    free(path->nodes);
    free(path->links);
    free(path->pending);
    *path = (struct lp_path){0};
}

static bool does_work(const struct lp_path_node *node)
{
    return node->span && !(node->span->flags & LP_SPAN_WHOLE);
}

/* By how much a child may overrun what follows it, and still have been waited for. */
static int64_t tolerance_ns(const struct lp_path_node *parent, const struct lp_path_node *child)
{
    const int64_t most_ns = LP_MAX(lp_path_duration_ns(parent) / 100, COARSE_CLOCK_NS);
    const int64_t tenth_ns = lp_path_duration_ns(child) / 10;
    return LP_MAX(LP_MIN(most_ns, tenth_ns), LP_MIN(ROUNDING_NS, lp_path_duration_ns(child) / 2));
}

/* Clock skew. */

static void shift(struct lp_path_node *node, int64_t by_ns)
{
    const __int128 start_ns = (__int128)node->start_ns + by_ns;
    const __int128 end_ns = (__int128)node->end_ns + by_ns;
    if (start_ns > -LP_SPAN_TIME_MOST_NS && end_ns < LP_SPAN_TIME_MOST_NS) {
        node->start_ns = (int64_t)start_ns;
        node->end_ns = (int64_t)end_ns;
    }
}

static bool is_message(const struct lp_span *parent, const struct lp_span *child)
{
    return child->flags & LP_SPAN_FOLLOWS ||
           (child->kind == LP_SPAN_CONSUMER &&
            (parent->kind == LP_SPAN_PRODUCER || parent->service != child->service));
}

static bool is_call(const struct lp_span *parent, const struct lp_span *child)
{
    return child->kind == LP_SPAN_SERVER && parent->kind != LP_SPAN_PRODUCER &&
           (parent->kind == LP_SPAN_CLIENT || parent->service != child->service);
}

static bool has_own_clock(const struct lp_span *parent, const struct lp_span *child)
{
    return parent->service != child->service || is_call(parent, child);
}

/* Whether nothing but a wrong clock explains where the child lies. */
static bool is_skewed(const struct lp_path_node *parent, const struct lp_path_node *child)
{
    if (!has_own_clock(parent->span, child->span) || is_message(parent->span, child->span))
        return false;
    if (child->start_ns < parent->start_ns)
        return true;
    const int64_t overrun_ns = child->end_ns - parent->end_ns;
    if (overrun_ns <= 0)
        return false;
    if (is_call(parent->span, child->span) || parent->span->kind == LP_SPAN_CLIENT)
        return lp_path_duration_ns(child) <= lp_path_duration_ns(parent) ||
               child->start_ns >= parent->end_ns;
    return lp_path_duration_ns(child) <= lp_path_duration_ns(parent) &&
           overrun_ns <= lp_path_duration_ns(child) / 2;
}

/* To the middle of the parent, as the way there is taken to be as long as the way back. */
static int64_t centring_ns(const struct lp_path_node *parent, int64_t start_ns, int64_t end_ns)
{
    const int64_t spare_ns = lp_path_duration_ns(parent) - (end_ns - start_ns);
    return parent->start_ns + LP_MAX(spare_ns, 0) / 2 - start_ns;
}

static int by_service(const void *left, const void *right)
{
    const struct lp_path_node *a = left, *b = right;
    return (a->span->service > b->span->service) - (a->span->service < b->span->service);
}

/* The children in one service share a clock, so they keep their order if they fit together. */
static void correct_service(const struct lp_path_node *parent, struct lp_path_node *first,
                            const struct lp_path_node *end)
{
    int64_t start_ns = INT64_MAX, end_ns = INT64_MIN;
    bool any = false;
    for (const struct lp_path_node *child = first; child < end; child++) {
        any |= is_skewed(parent, child);
        if (has_own_clock(parent->span, child->span) && !is_message(parent->span, child->span)) {
            start_ns = LP_MIN(start_ns, child->start_ns);
            end_ns = LP_MAX(end_ns, child->end_ns);
        }
    }
    const bool together = any && end_ns - start_ns <= lp_path_duration_ns(parent);
    for (struct lp_path_node *child = first; any && child < end; child++) {
        child->skewed =
            together ? has_own_clock(parent->span, child->span) : is_skewed(parent, child);
        if (child->skewed)
            shift(child, together ? centring_ns(parent, start_ns, end_ns)
                                  : centring_ns(parent, child->start_ns, child->end_ns));
    }
}

static bool lies_within(const struct lp_path_node *parent, const struct lp_path_node *child)
{
    return child->start_ns >= parent->start_ns && child->end_ns <= parent->end_ns;
}

static void correct_clocks(const struct lp_path_node *parent, struct lp_path_node *children)
{
    const int64_t parents_ns = parent->start_ns - parent->span->start_ns;
    struct lp_path_node *end = children + parent->child_count;
    bool any = false;
    for (struct lp_path_node *child = children; child < end; child++) {
        /* Another service may share the parent's clock, or have a right one. */
        struct lp_path_node moved = *child;
        shift(&moved, parents_ns);
        if (!has_own_clock(parent->span, child->span) || lies_within(parent, &moved))
            *child = moved;
        any |= is_skewed(parent, child);
    }
    if (!any)
        return;
    qsort(children, parent->child_count, sizeof *children, by_service);
    for (struct lp_path_node *first = children, *next = first; first < end; first = next) {
        while (next < end && next->span->service == first->span->service)
            next++;
        correct_service(parent, first, next);
    }
}

/* The path through one span. */

static bool is_detached(const struct lp_path_node *parent, const struct lp_path_node *child)
{
    if (child->span->flags & LP_SPAN_FOLLOWS ||
        (child->span->kind == LP_SPAN_CONSUMER && parent->span->kind == LP_SPAN_PRODUCER))
        return true;
    if (child->end_ns < parent->start_ns)
        return true;
    /* A client that gave up on its server had waited until then. */
    return child->end_ns - parent->end_ns > tolerance_ns(parent, child) &&
           !(parent->span->kind == LP_SPAN_CLIENT && child->span->kind == LP_SPAN_SERVER);
}

static int by_last_end(const void *left, const void *right)
{
    const struct lp_path_node *a = left, *b = right;
    if (a->end_ns != b->end_ns)
        return a->end_ns > b->end_ns ? -1 : 1;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    /* By id, so that the order of the files does not matter. */
    return (a->span->id > b->span->id) - (a->span->id < b->span->id);
}

static void sort_children(struct lp_path_node *children, uint32_t count)
{
    if (count > INSERTION_SORT_MOST) {
        qsort(children, count, sizeof *children, by_last_end);
        return;
    }
    for (uint32_t i = 1; i < count; i++) {
        const struct lp_path_node node = children[i];
        uint32_t at = i;
        for (; at > 0 && by_last_end(&node, &children[at - 1]) < 0; at--)
            children[at] = children[at - 1];
        children[at] = node;
    }
}

static bool can_be_waited_for(const struct lp_path_node *child)
{
    return !child->detached && !(child->span->flags & LP_SPAN_BESIDE) &&
           child->end_ns > child->start_ns;
}

/* The child that the parent waited for last before `now_ns`, or NULL. It is the one that ended
 * nearest to then. One that went on running was not waited for, unless the parent had nothing of
 * its own to do, or had reached its end. */
static struct lp_path_node *last_waited_for(const struct lp_path_node *parent,
                                            struct lp_path_node *child,
                                            const struct lp_path_node *end, int64_t now_ns)
{
    struct lp_path_node *overrunning = NULL;
    for (; child < end; child++) {
        if (!can_be_waited_for(child) || child->start_ns >= now_ns)
            continue;
        if (child->end_ns <= now_ns)
            break;
        if (!does_work(parent) || now_ns == parent->end_ns)
            return child;
        if (child->end_ns - now_ns <= tolerance_ns(parent, child))
            overrunning = child;
    }
    if (overrunning && (child == end || overrunning->end_ns - now_ns < now_ns - child->end_ns))
        return overrunning;
    return child < end ? child : NULL;
}

static int64_t overlap_ns(int64_t from_ns, int64_t to_ns, const struct lp_path_node *node)
{
    return LP_MAX(LP_MIN(to_ns, node->to_ns) - LP_MAX(from_ns, node->from_ns), 0);
}

static void walk_back(struct lp_path_node *parent, struct lp_path_node *children)
{
    const struct lp_path_node *end = children + parent->child_count;
    parent->alone_ns = lp_path_duration_ns(parent);
    parent->own_ns = parent->to_ns - parent->from_ns;
    int64_t now_ns = parent->end_ns;
    for (struct lp_path_node *child = children;
         (child = last_waited_for(parent, child, end, now_ns)) && child->end_ns > parent->start_ns;
         child++) {
        child->waited_to_ns = LP_MIN(child->end_ns, now_ns);
        child->waited_from_ns = now_ns = LP_MAX(child->start_ns, parent->start_ns);
        child->from_ns = LP_MAX(child->waited_from_ns, parent->from_ns);
        child->to_ns = child->from_ns + overlap_ns(now_ns, child->waited_to_ns, parent);
        parent->alone_ns -= child->waited_to_ns - child->waited_from_ns;
        parent->own_ns -= child->to_ns - child->from_ns;
    }
}

/* The tree. */

static const struct lp_span *span_of(const struct finding *finding, uint32_t member)
{
    return lp_span_member(finding->spans, finding->trace, member);
}

static void link_members(const struct finding *finding)
{
    struct lp_path_link *links = finding->path->links;
    for (uint32_t i = 0; i <= finding->trace->count; i++)
        links[i].first_child = LP_NO_SPAN;
    for (uint32_t i = 0; i < finding->trace->count; i++) {
        links[i].next_sibling = links[links[i].parent].first_child;
        links[links[i].parent].first_child = i;
    }
}

static void add_children(const struct finding *finding, uint32_t parent)
{
    struct lp_path *path = finding->path;
    path->nodes[parent].first_child = path->count;
    path->pending[0] = path->nodes[parent].member;
    for (size_t pending = 1; pending > 0;) {
        for (uint32_t member = path->links[path->pending[--pending]].first_child;
             member != LP_NO_SPAN; member = path->links[member].next_sibling) {
            const struct lp_span *span = span_of(finding, member);
            if (span->fault)
                path->pending[pending++] = member;
            else
                path->nodes[path->count++] = (struct lp_path_node){
                    span, member, parent, .start_ns = span->start_ns, .end_ns = span->end_ns};
        }
    }
    path->nodes[parent].child_count = path->count - path->nodes[parent].first_child;
}

/* The only span at the top level; or else the only one there that names no parent, which then
 * takes in the others. NULL if there is no such span. */
static const struct lp_path_node *find_root(const struct lp_path *path)
{
    const struct lp_path_node *root = NULL;
    if (path->count == 2)
        return &path->nodes[1];
    for (uint32_t i = 1; i < path->count; i++) {
        if (path->nodes[i].span->parent_id != 0)
            continue;
        if (root)
            return NULL;
        root = &path->nodes[i];
    }
    return root;
}

static void add_root(const struct finding *finding)
{
    struct lp_path *path = finding->path;
    struct lp_path_node *top = path->nodes;
    *top = (struct lp_path_node){
        .member = finding->trace->count, .start_ns = INT64_MAX, .end_ns = INT64_MIN};
    path->count = 1;
    link_members(finding);
    add_children(finding, 0);
    const struct lp_path_node *root = path->as_recorded ? NULL : find_root(path);
    for (uint32_t i = 1; i < path->count; i++) {
        top->start_ns = LP_MIN(top->start_ns, path->nodes[i].start_ns);
        top->end_ns = LP_MAX(top->end_ns, path->nodes[i].end_ns);
        if (root && root != &path->nodes[i])
            path->links[path->nodes[i].member].parent = root->member;
    }
    if (root && path->count > 2)
        link_members(finding);
    if (root)
        *top = *root;
    top->parent = LP_NO_SPAN;
    top->from_ns = top->start_ns;
    top->to_ns = top->end_ns;
    path->count = path->count > 1;
}

/* Depth first, since a span's descendants lie near it in memory. LP_NO_SPAN after the last. */
static uint32_t next_node(const struct lp_path *path, uint32_t at)
{
    if (path->nodes[at].child_count > 0)
        return path->nodes[at].first_child;
    for (; at > 0; at = path->nodes[at].parent) {
        const struct lp_path_node *parent = &path->nodes[path->nodes[at].parent];
        if (at + 1 < parent->first_child + parent->child_count)
            return at + 1;
    }
    return LP_NO_SPAN;
}

static void build(const struct finding *finding)
{
    struct lp_path *path = finding->path;
    add_root(finding);
    for (uint32_t i = 0; i < path->count; i = next_node(path, i)) {
        add_children(finding, i);
        struct lp_path_node *parent = &path->nodes[i];
        struct lp_path_node *children = &path->nodes[parent->first_child];
        if (does_work(parent))
            correct_clocks(parent, children);
        for (struct lp_path_node *child = children; child < children + parent->child_count;
             child++) {
            child->detached = does_work(parent) && is_detached(parent, child);
            child->unawaited = child->detached || parent->unawaited;
            child->from_ns = child->detached ? child->start_ns : 0;
            child->to_ns = child->detached ? child->end_ns : 0;
        }
        sort_children(children, parent->child_count);
        walk_back(parent, children);
    }
}

/* A root that covers all of its trace lasts until the detached spans end too. */
static bool move_detached_to_root(const struct lp_path *path)
{
    if (path->as_recorded || path->count == 0 || !path->nodes->span || does_work(path->nodes))
        return false;
    bool moved = false;
    for (uint32_t i = 1; i < path->count; i++) {
        if (path->nodes[i].detached)
            path->links[path->nodes[i].member].parent = path->nodes->member;
        moved |= path->nodes[i].detached;
    }
    return moved;
}

void lp_path_find(struct lp_path *path, const struct lp_span_set *spans,
                  const struct lp_span_trace *trace)
{
    if (trace->count >= path->capacity) {
        path->capacity = (size_t)trace->count + 1;
        path->nodes = lp_resize(path->nodes, path->capacity, sizeof *path->nodes);
        path->links = lp_resize(path->links, path->capacity, sizeof *path->links);
        path->pending = lp_resize(path->pending, path->capacity, sizeof *path->pending);
    }
    const struct finding finding = {path, spans, trace};
    for (uint32_t i = 0; i < trace->count; i++) {
        const uint32_t parent = span_of(&finding, i)->parent;
        path->links[i].parent = parent == LP_NO_SPAN ? trace->count : parent;
    }
    build(&finding);
    if (move_detached_to_root(path))
        build(&finding);
}
