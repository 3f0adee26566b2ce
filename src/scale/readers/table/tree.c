#include "scale/readers/table/tree.h"

#include <inttypes.h>
#include <stdlib.h>

/* Beside an operation's index, and LP_NO_OPERATION for one that lies too deep. */
#define BY_ORDER (LP_NO_OPERATION - 1) /* Its name alone does not say where. */
#define UNSEEN (LP_NO_OPERATION - 2)   /* Not reached from any root. */

struct name {
    uint32_t edge_count, edge; /* Of those that it is the name of; the last. */
    uint32_t first_child;      /* An edge, plus one. */
    uint32_t shown_as;         /* The name that it goes by. */
    bool reached;
};

struct link {
    uint32_t next_sibling; /* An edge, plus one. */
    uint32_t place;
};

struct tree {
    struct lp_rows *rows;
    struct lp_timings *timings;
    struct name *names;
    struct link *links; /* For each edge. */
};

static uint32_t place_under(const struct tree *tree, uint32_t parent, uint32_t name)
{
    struct lp_slice text = lp_interner_slice(&tree->rows->names, tree->names[name].shown_as);
    return lp_timings_operation(tree->timings, parent, text.data, text.size);
}

/* Rally's exports call the repeats of an action "name (2)", "name (3)" and so on. */
static void pool_repeats(const struct tree *tree, uint32_t name)
{
    const struct lp_interner *names = &tree->rows->names;
    for (unsigned repeat = 2; tree->names[name].edge_count > 0; repeat++) {
        LP_AUTO(lp_freep) char *text = lp_format("%s (%u)", lp_interner_text(names, name), repeat);
        uint32_t found = lp_interner_find(names, lp_slice_of(text));
        if (found == LP_NO_NAME)
            return;
        tree->names[found].shown_as = name;
    }
}

static void link_edges(const struct tree *tree)
{
    for (uint32_t name = 0; name < tree->rows->names.count; name++)
        tree->names[name].shown_as = name;
    for (uint32_t i = 0; i < tree->rows->edge_count; i++) {
        const struct lp_edge *edge = &tree->rows->edges[i];
        tree->names[edge->name].edge_count++;
        tree->names[edge->name].edge = i;
        tree->links[i].place = UNSEEN;
        if (edge->parent != LP_NO_NAME) {
            tree->links[i].next_sibling = tree->names[edge->parent].first_child;
            tree->names[edge->parent].first_child = i + 1;
        }
    }
    for (uint32_t name = 0; name < tree->rows->names.count; name++)
        pool_repeats(tree, name);
}

/* A parent with no row here: an operation from an earlier file, or else a path from a root. */
static uint32_t place_of_untimed(struct lp_timings *timings, size_t earlier, const char *text)
{
    uint32_t place = LP_NO_OPERATION, matches = 0;
    for (uint32_t i = 0; i < earlier; i++) {
        if (strcmp(timings->operations[i].name, text) == 0) {
            place = i;
            matches++;
        }
    }
    if (matches == 1)
        return place;

    place = LP_NO_OPERATION;
    do {
        size_t size = 1 + strcspn(text + 1, "/");
        place = lp_timings_operation(timings, place, text, size);
        text += size + (text[size] == '/');
    } while (*text && place != LP_NO_OPERATION);
    return place;
}

/* Gives each edge that can be reached from a root its place, or BY_ORDER. */
static void place_edges(const struct tree *tree)
{
    const struct lp_rows *rows = tree->rows;
    LP_AUTO(lp_freep) uint32_t *queue = lp_alloc_array(rows->edge_count, sizeof(*queue));
    size_t queued = 0, earlier = tree->timings->count;
    for (uint32_t i = 0; i < rows->edge_count; i++) {
        const struct lp_edge *edge = &rows->edges[i];
        if (edge->parent != LP_NO_NAME && tree->names[edge->parent].edge_count > 0)
            continue;
        uint32_t above = LP_NO_OPERATION;
        if (edge->parent != LP_NO_NAME)
            above = place_of_untimed(tree->timings, earlier,
                                     lp_interner_text(&rows->names, edge->parent));
        bool too_deep = edge->parent != LP_NO_NAME && above == LP_NO_OPERATION;
        tree->links[i].place = too_deep ? above : place_under(tree, above, edge->name);
        queue[queued++] = i;
    }
    for (size_t at = 0; at < queued; at++) {
        struct name *name = &tree->names[rows->edges[queue[at]].name];
        uint32_t above = name->edge_count > 1 ? BY_ORDER : tree->links[queue[at]].place;
        for (uint32_t child = name->reached ? 0 : name->first_child; child > 0;
             child = tree->links[child - 1].next_sibling) {
            tree->links[child - 1].place =
                above >= BY_ORDER ? above : place_under(tree, above, rows->edges[child - 1].name);
            queue[queued++] = child - 1;
        }
        name->reached = true;
    }
}

/* Going up from an edge that no root leads to must come round to a name seen before. */
static int refuse_cycle(const struct tree *tree, uint32_t edge, const char *file,
                        struct lp_error *err)
{
    const struct lp_rows *rows = tree->rows;
    for (size_t i = 0; i < rows->edge_count; i++)
        edge = tree->names[rows->edges[edge].parent].edge;

    LP_AUTO(lp_freep) char *text = NULL;
    size_t size;
    FILE *out = lp_memory_stream(&text, &size);
    uint32_t at = edge;
    fprintf(out, "%.80s", lp_interner_text(&rows->names, rows->edges[at].name));
    int shown = 0;
    do {
        fprintf(out, "%s under %.80s", shown > 0 ? ", which is" : " is",
                lp_interner_text(&rows->names, rows->edges[at].parent));
        at = tree->names[rows->edges[at].parent].edge;
    } while (at != edge && ++shown < 6);
    fclose(out);
    return lp_error_invalid(err, "%s:%" PRIu64 ": the parents form a cycle: %s%s", file,
                            rows->edges[edge].line, text, at != edge ? ", and so on" : "");
}

/* Follows the nesting through the rows with a stack of the open ones, and counts the rows whose
 * parent is not open. Only with `settle` does it make operations and give the rows their places. */
static size_t walk(const struct tree *tree, bool backwards, bool settle)
{
    struct {
        uint32_t name, place;
    } open[LP_TIMINGS_MAX_DEPTH];
    size_t depth = 0, lost = 0;
    for (size_t i = 0; i < tree->rows->count; i++) {
        struct lp_held_row *row = lp_rows_at(tree->rows, backwards ? tree->rows->count - 1 - i : i);
        const struct lp_edge *edge = &tree->rows->edges[row->edge];
        uint32_t place = tree->links[row->edge].place;
        bool is_parent = tree->names[edge->name].first_child > 0;
        if (place != BY_ORDER && !is_parent)
            continue;

        while (depth > 0 && open[depth - 1].name != edge->parent)
            depth--;
        if (place == BY_ORDER && depth == 0) {
            lost++;
            continue;
        }
        if (place == BY_ORDER && settle) {
            uint32_t above = open[depth - 1].place;
            row->place = place = above >= BY_ORDER ? above : place_under(tree, above, edge->name);
        }
        if (is_parent && depth < LP_COUNT(open)) {
            open[depth].name = edge->name;
            open[depth++].place = place;
        }
    }
    return lost;
}

static void place_by_order(const struct tree *tree, const struct lp_timings_reading *reading)
{
    const struct lp_rows *rows = tree->rows;
    const struct lp_edge *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < rows->edge_count; i++) {
        if (tree->links[i].place == BY_ORDER) {
            first = first ? first : &rows->edges[i];
            count += rows->edges[i].rows;
        }
    }
    if (!first)
        return;
    for (size_t i = 0; i < rows->count; i++)
        lp_rows_at(rows, i)->place = BY_ORDER;

    /* A file cut short loses a few. If many are lost, those that are not are there by luck. */
    size_t forwards = walk(tree, false, false), backwards = walk(tree, true, false);
    bool children_first = rows->edges[0].parent != LP_NO_NAME;
    if (LP_MIN(forwards, backwards) <= count / 20)
        walk(tree, forwards == backwards ? children_first : backwards < forwards, true);
    else
        lp_warnings_add(reading->warnings, "ambiguous_parent",
                        "%s:%" PRIu64 ": %s is called from several places, and the order of the "
                        "rows does not say which is the parent; write parents as paths, like a/b",
                        reading->name, first->line, lp_interner_text(&rows->names, first->parent));
}

static void hand_over(const struct tree *tree, const struct lp_held_row *row,
                      struct lp_timings_reading *reading)
{
    uint32_t place = tree->links[row->edge].place;
    place = place == BY_ORDER ? row->place : place;
    const struct lp_sample sample = {
        .scale = row->scale,
        .seconds = row->seconds,
        .calls = row->calls,
        .not_called = row->calls == 0,
        .has_cpu = !isnan(row->cpu_s),
        .cpu_s = row->cpu_s,
    };
    if (place == BY_ORDER)
        lp_reading_leave_out(reading, "ambiguous_parent", 0);
    else
        lp_reading_add(reading, place, &sample, 0);
}

int lp_rows_place(struct lp_rows *rows, struct lp_timings_reading *reading, struct lp_error *err)
{
    LP_AUTO(lp_freep) struct name *names = lp_alloc_array(rows->names.count, sizeof(*names));
    LP_AUTO(lp_freep) struct link *links = lp_alloc_array(rows->edge_count, sizeof(*links));
    const struct tree tree = {rows, reading->timings, names, links};
    link_edges(&tree);
    place_edges(&tree);
    for (uint32_t i = 0; i < rows->edge_count; i++)
        if (links[i].place == UNSEEN)
            return refuse_cycle(&tree, i, reading->name, err);
    place_by_order(&tree, reading);

    for (size_t chunk = 0; chunk < rows->chunk_count; chunk++) {
        size_t size = LP_MIN(rows->count - chunk * LP_ROWS_PER_CHUNK, LP_ROWS_PER_CHUNK);
        for (size_t i = 0; i < size; i++)
            if (!isnan(rows->chunks[chunk][i].seconds))
                hand_over(&tree, &rows->chunks[chunk][i], reading);
        free(LP_TAKE(rows->chunks[chunk]));
    }
    return 0;
}
