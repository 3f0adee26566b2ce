/* Reads timings from CSV, TSV or JSON Lines: holds the rows, places each in
 * the tree of operations, and sums a child's rows within each run of its parent. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/interner.h"
#include "base/memory.h"
#include "base/time_unit.h"
#include "scale/measure.h"
#include "scale/readers/reading.h"
#include "scale/readers/table_columns.h"
#include "scale/timings.h"
#include "text/format.h"
#include "text/table/table.h"

/* A table's rows, held until its end, when it is known where in the tree each belongs. Rows name
 * their parents, which may come later, or be in several places. A zeroed struct is empty. */

#define ROWS_PER_CHUNK 262144 /* Enough for huge pages. */

/* A name under a parent's name, as rows spell them. */
struct edge {
    uint32_t name, parent; /* In `names`; the parent of a root is LP_NO_NAME. */
    uint64_t line;         /* Of the first row. */
    uint64_t rows;
    struct lp_slice name_text, parent_text;
    uint32_t next; /* The edge of the row after its last one. */
};

struct held_row {
    double scale;
    double seconds; /* NAN for a row that was left out, which still shows the nesting. */
    float cpu_s;    /* Or NAN. */
    uint32_t calls;
    uint32_t edge;
    uint32_t place; /* The operation, once it is known. */
};

struct rows {
    struct lp_interner names;
    struct edge *edges;
    size_t edge_count;
    struct held_row **chunks; /* Freed one by one as the rows become samples. */
    size_t chunk_count;
    size_t count;

    struct lp_interner edge_keys;
    uint32_t *latest; /* For each name, the edge it last had, plus one. */
    size_t latest_count;
    uint32_t last_edge;
};

static inline struct held_row *rows_at(const struct rows *rows, size_t index)
{
    return &rows->chunks[index / ROWS_PER_CHUNK][index % ROWS_PER_CHUNK];
}

static void rows_done(struct rows *rows)
{
    for (size_t i = 0; i < rows->chunk_count; i++)
        free(rows->chunks[i]);
    free((void *)rows->chunks);
    free(rows->edges);
    free(rows->latest);
    lp_interner_done(&rows->names);
    lp_interner_done(&rows->edge_keys);
    *rows = (struct rows){0};
}

static uint32_t edge_of(struct rows *rows, uint32_t name, uint32_t parent, uint64_t line)
{
    while (rows->latest_count < rows->names.count)
        *LP_APPEND(rows->latest, rows->latest_count) = 0;
    uint32_t latest = rows->latest[name];
    if (latest > 0 && rows->edges[latest - 1].parent == parent)
        return latest - 1;

    char key[16];
    uint64_t pair = (uint64_t)name << 32 | parent;
    for (size_t i = 0; i < sizeof(key); i++)
        key[i] = (char)('a' + (pair >> 4 * i & 15));
    uint32_t edge = lp_interner_add(&rows->edge_keys, (struct lp_slice){key, sizeof(key)});
    if (edge == rows->edge_count)
        *LP_APPEND(rows->edges, rows->edge_count) = (struct edge){
            name, parent, line, .name_text = lp_interner_slice(&rows->names, name),
            .parent_text =
                parent == LP_NO_NAME ? lp_slice_of("") : lp_interner_slice(&rows->names, parent)};
    rows->latest[name] = edge + 1;
    return edge;
}

/* Tables mostly repeat one cycle of operations, so the edge that came next last time is tried
 * before any name is looked up. An empty parent makes a root. */
static uint32_t find_edge(struct rows *rows, struct lp_slice name, struct lp_slice parent,
                          uint64_t line)
{
    if (rows->edge_count > 0) {
        const uint32_t guess = rows->edges[rows->last_edge].next;
        const struct edge *edge = &rows->edges[guess];
        if (edge->name_text.size == name.size && edge->parent_text.size == parent.size &&
            edge->name_text.data[name.size - 1] == name.data[name.size - 1] &&
            lp_slice_equal(edge->name_text, name) &&
            (parent.size == 0 || lp_slice_equal(edge->parent_text, parent)))
            return guess;
    }
    uint32_t own = lp_interner_add(&rows->names, name);
    uint32_t above = parent.size > 0 ? lp_interner_add(&rows->names, parent) : LP_NO_NAME;
    uint32_t edge = edge_of(rows, own, above, line);
    rows->edges[rows->last_edge].next = edge;
    return edge;
}

/* A new row with only its edge set. */
static inline struct held_row *rows_add(struct rows *rows, uint32_t edge)
{
    if (rows->count == rows->chunk_count * ROWS_PER_CHUNK)
        *LP_APPEND(rows->chunks, rows->chunk_count) =
            lp_resize(NULL, ROWS_PER_CHUNK, sizeof(struct held_row));
    struct held_row *row = rows_at(rows, rows->count++);
    row->edge = rows->last_edge = edge;
    rows->edges[edge].rows++;
    return row;
}

/* Turns a table's rows into samples of operations in a tree.
 *
 * A parent is an operation's name or a path, "a/b". Where a name is in several places, the order of
 * the rows says which is meant: parents just before their children, or just after. */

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
    struct rows *rows;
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
        const struct edge *edge = &tree->rows->edges[i];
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
    const struct rows *rows = tree->rows;
    LP_AUTO(lp_freep) uint32_t *queue = lp_alloc_array(rows->edge_count, sizeof(*queue));
    size_t queued = 0, earlier = tree->timings->count;
    for (uint32_t i = 0; i < rows->edge_count; i++) {
        const struct edge *edge = &rows->edges[i];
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

/* Going up from an edge that no root leads to must reach a name seen before. */
static int refuse_cycle(const struct tree *tree, uint32_t edge, const char *file,
                        struct lp_error *err)
{
    const struct rows *rows = tree->rows;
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
 * parent is not open. Only with `assign` does it make operations and give the rows their places. */
static size_t walk(const struct tree *tree, bool backwards, bool assign)
{
    struct {
        uint32_t name, place;
    } open[LP_TIMINGS_MAX_DEPTH];
    size_t depth = 0, lost = 0;
    for (size_t i = 0; i < tree->rows->count; i++) {
        struct held_row *row = rows_at(tree->rows, backwards ? tree->rows->count - 1 - i : i);
        const struct edge *edge = &tree->rows->edges[row->edge];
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
        if (place == BY_ORDER && assign) {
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
    const struct rows *rows = tree->rows;
    const struct edge *first = NULL;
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
        rows_at(rows, i)->place = BY_ORDER;

    /* A file cut short loses a few. If many are lost, the rest match only by chance. */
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

static void add_row_sample(const struct tree *tree, const struct held_row *row,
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

/* Uses the rows up, and counts each as used or left out. A cycle of parents is an error. */
static int place_rows(struct rows *rows, struct lp_timings_reading *reading, struct lp_error *err)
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

    for (uint32_t i = 0; i < rows->edge_count; i++)
        if (links[i].place < UNSEEN)
            lp_timings_reserve(reading->timings, links[i].place, rows->edges[i].rows);
    for (size_t chunk = 0; chunk < rows->chunk_count; chunk++) {
        size_t size = LP_MIN(rows->count - chunk * ROWS_PER_CHUNK, ROWS_PER_CHUNK);
        for (size_t i = 0; i < size; i++)
            if (!isnan(rows->chunks[chunk][i].seconds))
                add_row_sample(&tree, &rows->chunks[chunk][i], reading);
        free(LP_TAKE(rows->chunks[chunk]));
    }
    return 0;
}

/* Matches a table's child rows with the run of their parent that they lie in. */

/* The newer samples of a child and of its parent, walked together. */
struct child_runs {
    struct lp_timed_operation *child;
    const struct lp_timed_operation *parent;
    size_t child_from, parent_from;
    bool children_first;
};

static size_t first_new(const struct lp_timed_operation *operation, uint32_t first_order)
{
    size_t low = 0, high = operation->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (operation->order[middle] < first_order)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Where the child's rows for one run of the parent end, given where they begin. */
static size_t end_of_run(const struct child_runs *pair, size_t run, size_t from)
{
    size_t bound = pair->children_first ? run : run + 1;
    if (bound == pair->parent->count)
        return pair->child->count;
    while (from < pair->child->count && pair->child->order[from] < pair->parent->order[bound])
        from++;
    return from;
}

static bool is_nested(const struct child_runs *pair, bool inherit_scale)
{
    const struct lp_timed_operation *child = pair->child, *parent = pair->parent;
    size_t at = pair->child_from, called = 0, overfull = 0;
    for (size_t run = pair->parent_from; run < parent->count; run++) {
        double sum = 0;
        size_t end = end_of_run(pair, run, at);
        called += end > at;
        for (; at < end; at++) {
            if (!inherit_scale && child->scale[at] != parent->scale[run])
                return false;
            sum += child->seconds[at];
        }
        overfull += sum > parent->seconds[run] * 1.05;
    }
    /* Blocks of repeats, one operation after another, also fall in few runs. */
    size_t runs = parent->count - pair->parent_from;
    return at == child->count && called * 2 > runs && overfull * 10 <= called;
}

static void sum_runs(const struct child_runs *pair)
{
    struct lp_timed_operation *child = pair->child;
    if (!child->calls) {
        child->calls = lp_resize(NULL, child->capacity, sizeof(*child->calls));
        for (size_t i = 0; i < child->count; i++)
            child->calls[i] = 1;
    }
    size_t at = pair->child_from, kept = at;
    for (size_t run = pair->parent_from; run < pair->parent->count; run++) {
        size_t end = end_of_run(pair, run, at);
        if (end == at)
            continue;
        double seconds = 0, cpu_s = 0;
        uint64_t calls = 0;
        uint32_t order = child->order[pair->children_first ? end - 1 : at];
        for (; at < end; at++) {
            seconds += child->seconds[at];
            calls += child->calls[at];
            cpu_s += child->cpu_s ? child->cpu_s[at] : 0;
        }
        child->scale[kept] = pair->parent->scale[run];
        child->seconds[kept] = seconds;
        child->calls[kept] = (uint32_t)LP_MIN(calls, UINT32_MAX);
        if (child->cpu_s)
            child->cpu_s[kept] = (float)cpu_s;
        if (child->own_s)
            child->own_s[kept] = NAN;
        child->order[kept++] = order;
    }
    child->count = kept;
}

/* Looks at the samples from `first_order` on. Where a child has several rows within one run of its
 * parent, they become one sample, with their sum and their number: a call of constant cost made
 * n times is linear. With `inherit_scale`, children also take the scale of that run. Rows that do
 * not lie among their parent's, or that add up to more than it, are repeats and stay as they are.
 */
static void sum_child_rows(struct lp_timings *timings, uint32_t first_order, bool inherit_scale)
{
    /* Parents come first, so each is summed before its children are matched with it. */
    for (size_t i = 0; i < timings->count; i++) {
        struct lp_timed_operation *child = &timings->operations[i];
        if (child->parent == LP_NO_OPERATION)
            continue;
        const struct lp_timed_operation *parent = &timings->operations[child->parent];
        struct child_runs pair = {child, parent, first_new(child, first_order),
                                  first_new(parent, first_order), false};
        size_t rows = child->count - pair.child_from, runs = parent->count - pair.parent_from;
        if (rows == 0 || runs == 0 || (rows <= runs && !inherit_scale))
            continue;
        pair.children_first = child->order[pair.child_from] < parent->order[pair.parent_from];
        if (is_nested(&pair, inherit_scale))
            sum_runs(&pair);
    }
}

/* Timings in a plain table (CSV, TSV or JSON Lines): operation, parent, scale, seconds. */

struct reader {
    struct lp_timings_reading *reading;
    struct lp_table_reader *table;
    struct lp_timing_columns columns;
    struct rows rows;
    struct lp_reasons *left_out;
    int unitless; /* A column whose times were taken to be seconds, or LP_NO_COLUMN. */

    /* A part reads batches, and borrows the table and the columns. */
    bool is_part;
    uint32_t *joined_edges; /* The whole's edge for each of its own that has been joined. */
    size_t joined_count;
};

static void reader_done(struct reader *reader)
{
    lp_table_close(reader->table);
    lp_timing_columns_done(&reader->columns);
    rows_done(&reader->rows);
}

/* A value with a unit of its own, such as "12 MiB", is converted to the column's. A column that
 * names no unit is in bytes from the first such value on, unless plain numbers came before. */
static const char *convert_amount(struct reader *reader, double value, struct lp_slice unit,
                                  double *out)
{
    struct lp_timings *timings = reader->reading->timings;
    if (unit.size > 0) {
        double bytes = lp_measure_bytes(unit);
        if (bytes > 0 && !reader->is_part && reader->rows.count == 0 && timings->samples == 0 &&
            strcmp(timings->unit, LP_MEASURE_COUNT) == 0)
            timings->unit = "B";
        double column_bytes = lp_measure_bytes(lp_slice_of(timings->unit));
        if (bytes == 0 || column_bytes == 0)
            return "unknown_unit";
        value *= bytes / column_bytes;
    }
    *out = value;
    return NULL;
}

/* NULL, or the reason why the field gives no time. */
static const char *read_time(struct reader *reader, const struct lp_time_column *from,
                             double *out_s)
{
    struct lp_slice unit;
    double value;
    if (!lp_table_quantity(reader->table, from->column, &value, &unit))
        return lp_table_text(reader->table, from->column).size > 0 ? "non_numeric_time"
                                                                   : "missing_time";
    if (from->unit)
        return convert_amount(reader, value, unit, out_s);
    double unit_s = unit.size > 0 ? lp_time_unit_seconds(unit) : from->unit_s;
    if (unit_s == 0 && unit.size > 0)
        return "non_numeric_time";
    if (unit_s == 0)
        reader->unitless = from->column;
    *out_s = unit_s > 0 ? value * unit_s : value;
    return NULL;
}

/* What programs write for "no parent" is no parent. */
static struct lp_slice read_parent(const struct reader *reader)
{
    struct lp_slice text = lp_table_text(reader->table, reader->columns.parent);
    if (text.size > 0 && text.size <= 4 &&
        (lp_slice_is(text, "-") || lp_slice_is_like(text, "null") || lp_slice_is(text, "None") ||
         lp_slice_is_like(text, "nan") || lp_slice_is(text, "NA") || lp_slice_is_like(text, "n/a")))
        text.size = 0;
    return text;
}

/* For the edge's newest row, where the table states no scales. */
static double implied_scale(const struct reader *reader, const struct edge *edge)
{
    /* Until it is matched with a run of its parent, a child goes by its own rows. */
    if (reader->reading->options->scale_from == LP_SCALE_FROM_ORDINAL && edge->parent != LP_NO_NAME)
        return (double)edge->rows;
    return lp_reading_scale(reader->reading, edge->name_text, NAN);
}

/* A part's implied scales are put in as it is joined. */
static double read_scale(struct reader *reader, const struct held_row *row)
{
    double field = NAN;
    if (reader->reading->options->scale_from == LP_SCALE_FROM_FIELD)
        return lp_table_number(reader->table, reader->columns.scale, &field) ? field : NAN;
    return reader->is_part ? 0 : implied_scale(reader, &reader->rows.edges[row->edge]);
}

static void read_extras(struct reader *reader, struct held_row *row)
{
    const struct lp_timing_columns *columns = &reader->columns;
    double value;
    row->calls = 1;
    if (columns->calls != LP_NO_COLUMN && lp_table_number(reader->table, columns->calls, &value) &&
        value >= 0 && value <= UINT32_MAX)
        row->calls = (uint32_t)lround(value);
    row->cpu_s = NAN;
    if (columns->cpu.unit_s > 0 && columns->time_count == 1 &&
        !read_time(reader, &columns->cpu, &value) && !lp_sample_fault(0, value))
        row->cpu_s = (float)value;
}

/* Whether a row without a time is a footer, a rule or a Markdown fence, and so names no operation.
 */
static bool is_remark(struct reader *reader, struct lp_slice name)
{
    if (reader->columns.operation == LP_NO_COLUMN)
        return false;
    if (lp_slice_starts(name, "```") || lp_slice_starts(name, "---") ||
        lp_slice_starts(name, ":--"))
        return true;
    return reader->reading->options->scale_from == LP_SCALE_FROM_FIELD &&
           read_parent(reader).size == 0 &&
           lp_table_text(reader->table, reader->columns.scale).size == 0;
}

static void leave_out(const struct reader *reader, const char *reason, uint64_t line)
{
    lp_reasons_count(reader->left_out, reason, reader->reading->name, line);
}

static void read_row(struct reader *reader, const struct lp_time_column *time)
{
    uint64_t line = lp_table_line(reader->table);
    struct lp_slice name = reader->columns.operation != LP_NO_COLUMN
                               ? lp_table_text(reader->table, reader->columns.operation)
                               : lp_slice_of(time->operation);
    if (name.size == 0) {
        leave_out(reader, "missing_operation", line);
        return;
    }
    double seconds = NAN;
    const char *fault = read_time(reader, time, &seconds);
    if (fault && is_remark(reader, name)) {
        leave_out(reader, fault, line);
        return;
    }
    struct held_row *row =
        rows_add(&reader->rows, find_edge(&reader->rows, name, read_parent(reader), line));
    row->scale = read_scale(reader, row);
    row->seconds = seconds;
    if (!fault)
        fault = lp_sample_fault(row->scale, row->seconds);
    if (fault) {
        row->seconds = NAN;
        leave_out(reader, fault, line);
        return;
    }
    read_extras(reader, row);
}

static bool read_times(void *context)
{
    struct reader *reader = context;
    for (size_t i = 0; i < reader->columns.time_count; i++)
        read_row(reader, &reader->columns.times[i]);
    return true;
}

static void *fork_part(const void *context, struct lp_table_reader *copy,
                       struct lp_reasons *left_out)
{
    const struct reader *reader = context;
    struct reader *part = lp_alloc(sizeof *part);
    *part = (struct reader){reader->reading,          copy,
                            reader->columns,          .left_out = left_out,
                            .unitless = LP_NO_COLUMN, .is_part = true};
    return part;
}

static void join_part(void *context, void *forked)
{
    struct reader *reader = context, *part = forked;
    struct rows *rows = &reader->rows;
    while (part->joined_count < part->rows.edge_count) {
        const struct edge *edge = &part->rows.edges[part->joined_count];
        *LP_APPEND(part->joined_edges, part->joined_count) =
            find_edge(rows, edge->name_text, edge->parent_text, edge->line);
    }
    const bool stated = reader->reading->options->scale_from == LP_SCALE_FROM_FIELD;
    for (size_t i = 0; i < part->rows.count; i++) {
        const struct held_row *from = rows_at(&part->rows, i);
        const uint32_t edge = part->joined_edges[from->edge];
        struct held_row *row = rows_add(rows, edge);
        *row = *from;
        row->edge = edge;
        if (!stated)
            row->scale = implied_scale(reader, &rows->edges[edge]);
    }
    part->rows.count = 0;
    if (part->unitless != LP_NO_COLUMN)
        reader->unitless = part->unitless;
    part->unitless = LP_NO_COLUMN;
}

static void free_part(void *forked)
{
    struct reader *part = forked;
    rows_done(&part->rows);
    free(part->joined_edges);
    free(part);
}

/* The first row may give the unit. A part cannot know whether an implied scale is faulty, as that
 * of a delete is when nothing is left. */
static bool may_fork(const void *context)
{
    const struct reader *reader = context;
    const struct lp_timings_reading *reading = reader->reading;
    return reader->rows.count > 0 && !reading->options->deletes &&
           !lp_sample_fault(reading->file_scale, 0);
}

static const struct lp_table_visitor visitor = {read_times, fork_part, join_part, free_part,
                                                may_fork};

static int read_rows(struct reader *reader, struct lp_error *err)
{
    struct lp_timings_reading *reading = reader->reading;
    LP_AUTO(lp_freep) char *names = lp_timing_columns_names(reading->options);
    const struct lp_table_options options = {names, reading->options->locale, &reading->left_out};
    int rc = lp_table_open(reading->stream, &options, &reader->table, err);
    if (rc == 0)
        rc = lp_timing_columns_find(reading, reader->table, &reader->columns, err);
    return rc < 0 ? rc : lp_table_visit(reader->table, &visitor, reader);
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    LP_AUTO(reader_done)
    struct reader reader = {
        .reading = reading, .left_out = &reading->left_out, .unitless = LP_NO_COLUMN};
    uint32_t first_order = (uint32_t)LP_MIN(reading->timings->samples, UINT32_MAX);
    int rc = read_rows(&reader, err);
    if (rc == 0)
        rc = place_rows(&reader.rows, reading, err);
    if (rc < 0)
        return rc;

    enum lp_scale_from from = reading->options->scale_from;
    sum_child_rows(reading->timings, first_order,
                   from == LP_SCALE_FROM_ORDINAL || from == LP_SCALE_FROM_COUNT);
    if (reader.unitless != LP_NO_COLUMN)
        lp_warnings_add(reading->warnings, "unit_assumed",
                        "column \"%s\" names no unit, so its times are taken as seconds; --unit "
                        "gives another",
                        lp_table_header(reader.table, reader.unitless));
    return 0;
}

const struct lp_file_format lp_timings_table_format = {
    .name = "table",
    .read_timings = read_timings_file,
};
