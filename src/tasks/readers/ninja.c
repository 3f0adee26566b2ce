/* .ninja_log, with a line for each output of each command, and the output of `ninja -t graph`. */
#include "tasks/readers/ninja.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/heap.h"
#include "tasks/analysis/sort.h"
#include "tasks/readers/readers.h"
#include "text/format.h"
#include "text/lines.h"
#include "text/number.h"

#define LOG_HEADER "# ninja log v"
#define GRAPH_HEADER "digraph ninja {"
#define MS_NS INT64_C(1000000)
/* From version 6, an output's time is that of the command's start instead of its own. */
#define STAMPS_STARTS 6
/* Outputs' times place the start of a build to about this much. */
#define SAME_BUILD_NS (2 * LP_SECOND_NS)
/* Ninja starts a command that is ready this soon after a place is free. */
#define HANDOVER_NS (20 * MS_NS)

struct lp_ninja_entry {
    int64_t start_ns, end_ns;
    int64_t origin_ns; /* When its build began, as its output's time suggests; or 0. */
    uint32_t output, command, build;
    const char *file;
    uint64_t line;
};

struct lp_ninja_edge {
    uint32_t from, to;
};

void lp_ninja_done(struct lp_ninja *ninja)
{
    lp_interner_done(&ninja->nodes);
    free(ninja->entries);
    free(ninja->edges);
}

/* Reading the log. */

static bool has_header(struct lp_slice head, const char *header)
{
    for (int i = 0; i < LP_LIMIT_TITLE_LINES && head.size > 0; i++)
        if (lp_slice_starts(lp_slice_trim(lp_lines_take(&head)), header))
            return true;
    return false;
}

static bool sniff_log(const struct lp_file_format_sample *sample)
{
    return has_header(sample->text, LOG_HEADER);
}

/* Start, end, the output's time, its path, and the command's hash (in version 4, the command). */
static bool read_entry(struct lp_ninja *ninja, struct lp_slice line, int64_t version,
                       struct lp_interner *commands, struct lp_ninja_entry *out)
{
    struct lp_slice fields[4];
    for (size_t i = 0; i < LP_COUNT(fields); i++) {
        const char *tab = memchr(line.data, '\t', line.size);
        if (!tab)
            return false;
        fields[i] = lp_slice_trim((struct lp_slice){line.data, (size_t)(tab - line.data)});
        line = lp_slice_after(line, (size_t)(tab + 1 - line.data));
    }
    int64_t start_ms = 0, end_ms = 0, stamp_ns = 0;
    if (!lp_number_parse_integer(fields[0], &start_ms) || start_ms < 0 || start_ms > INT32_MAX ||
        !lp_number_parse_integer(fields[1], &end_ms) || end_ms < 0 || end_ms > INT32_MAX)
        return false;
    out->start_ns = start_ms * MS_NS;
    out->end_ns = end_ms * MS_NS;
    /* Older logs, and those of Windows, have other units. */
    if (lp_number_parse_integer(fields[2], &stamp_ns) && stamp_ns > LP_TASK_YEAR_2000_NS &&
        stamp_ns < INT64_MAX / 2)
        out->origin_ns = stamp_ns - (version >= STAMPS_STARTS ? out->start_ns : out->end_ns);
    out->output = lp_interner_add(&ninja->nodes, fields[3]);
    out->command = lp_interner_add(commands, lp_slice_trim(line));
    return true;
}

/* Commands are logged as they end, so a build is over where the end goes back, or an output comes
 * again. Gives how many builds that makes, and counts those that began no later than the last. */
static uint32_t split_by_order(const struct lp_ninja *ninja, uint32_t first, uint32_t *out_backward,
                               bool *out_repeats)
{
    LP_AUTO(lp_freep) uint32_t *last_build = lp_alloc_array(ninja->nodes.count, sizeof *last_build);
    uint32_t builds = 0;
    int64_t origin_ns = 0, before_ns = 0;
    for (uint32_t i = first; i < ninja->entry_count; i++) {
        struct lp_ninja_entry *entry = &ninja->entries[i];
        if (i == first || entry->end_ns < entry[-1].end_ns || last_build[entry->output] == builds) {
            *out_backward += origin_ns > 0 && origin_ns < before_ns + 5 * HANDOVER_NS;
            before_ns = origin_ns;
            origin_ns = 0;
            builds++;
        }
        origin_ns = LP_MAX(origin_ns, entry->origin_ns);
        *out_repeats |= last_build[entry->output] > 0;
        last_build[entry->output] = builds;
        entry->build = ninja->build_count + builds - 1;
    }
    *out_backward += origin_ns > 0 && origin_ns < before_ns + 5 * HANDOVER_NS;
    return builds;
}

static int by_origin(const void *left, const void *right)
{
    const struct lp_ninja_entry *a = left, *b = right;
    return (a->origin_ns > b->origin_ns) - (a->origin_ns < b->origin_ns);
}

/* Ninja rewrites a long log in no order, with only the last line for each output. */
static uint32_t split_by_origin(const struct lp_ninja *ninja, uint32_t first)
{
    qsort(ninja->entries + first, ninja->entry_count - first, sizeof *ninja->entries, by_origin);
    uint32_t builds = 0;
    for (uint32_t i = first; i < ninja->entry_count; i++) {
        struct lp_ninja_entry *entry = &ninja->entries[i];
        builds += i == first || entry->origin_ns - entry[-1].origin_ns > SAME_BUILD_NS;
        entry->build = ninja->build_count + builds - 1;
    }
    return builds;
}

/* Moves each origin by its command's run time, and splits again. */
static uint32_t shift_origins(const struct lp_ninja *ninja, uint32_t first, int sign)
{
    for (struct lp_ninja_entry *entry = ninja->entries + first;
         entry < ninja->entries + ninja->entry_count; entry++)
        entry->origin_ns += entry->origin_ns > 0 ? sign * (entry->end_ns - entry->start_ns) : 0;
    return split_by_origin(ninja, first);
}

static int read_log(struct lp_task_reading *reading, struct lp_stream *stream)
{
    struct lp_ninja *ninja = &reading->ninja;
    LP_AUTO(lp_interner_done) struct lp_interner commands = {0};
    const uint32_t first = ninja->entry_count;
    int64_t version = 0;
    int rc;
    for (struct lp_slice line; (rc = lp_stream_line(stream, &line, reading->err)) > 0;) {
        const struct lp_slice text = lp_slice_trim(line);
        if (lp_slice_starts(text, LOG_HEADER) &&
            (!lp_number_parse_integer(lp_slice_after(text, strlen(LOG_HEADER)), &version) ||
             version < 4))
            return lp_error_invalid(reading->err,
                                    "%s:%" PRIu64 ": ninja's logs are read from version 4 on",
                                    stream->name, stream->line);
        if (version == 0 || text.size == 0 || *text.data == '#')
            continue;
        struct lp_ninja_entry entry = {.file = stream->name, .line = stream->line};
        if (!read_entry(ninja, line, version, &commands, &entry))
            return lp_error_invalid(reading->err,
                                    "%s:%" PRIu64 ": a line of ninja's log has a start, an end, a "
                                    "time, an output and a hash, with tabs between them",
                                    stream->name, stream->line);
        *LP_APPEND(ninja->entries, ninja->entry_count) = entry;
    }
    uint32_t backward = 0;
    bool repeats = false;
    uint32_t builds = split_by_order(ninja, first, &backward, &repeats);
    if (4 * backward > builds && (backward > 2 || !repeats)) {
        builds = split_by_origin(ninja, first);
        /* `ninja -t restat`, which CMake runs, puts the outputs' own times back. */
        if (version >= STAMPS_STARTS && shift_origins(ninja, first, -1) >= builds)
            shift_origins(ninja, first, 1);
        builds = split_by_origin(ninja, first);
        lp_task_set_note(reading->set,
                         "%s is out of order, as after ninja has compacted it. Its builds are told "
                         "apart by their outputs' times, and lack what was built again later.",
                         stream->name);
    }
    ninja->build_count += builds;
    return rc;
}

const struct lp_file_format lp_ninja_log_format = {
    .name = "ninja",
    .sniff = sniff_log,
    .read_tasks = read_log,
};

/* Reading the graph. Its nodes are addresses, and their labels come before or after their edges. */

static bool sniff_graph(const struct lp_file_format_sample *sample)
{
    return has_header(sample->text, GRAPH_HEADER);
}

/* Takes `"text"` off the front. */
static bool take_quoted(struct lp_slice *rest, struct lp_slice *out)
{
    const char *end =
        lp_slice_starts(*rest, "\"") ? memchr(rest->data + 1, '"', rest->size - 1) : NULL;
    if (!end)
        return false;
    *out = (struct lp_slice){rest->data + 1, (size_t)(end - rest->data - 1)};
    *rest = lp_slice_trim(lp_slice_after(*rest, out->size + 2));
    return true;
}

struct graph_reader {
    struct lp_ninja *ninja;
    struct lp_interner addresses;
    uint32_t *nodes; /* For each address; LP_NO_NAME unless it is a file. */
};

static uint32_t address_of(struct graph_reader *reader, struct lp_slice text)
{
    uint32_t count = reader->addresses.count, number = lp_interner_add(&reader->addresses, text);
    if (number == count)
        *LP_APPEND(reader->nodes, count) = LP_NO_NAME;
    return number;
}

static void read_statement(struct graph_reader *reader, struct lp_slice line)
{
    struct lp_slice text;
    if (!take_quoted(&line, &text))
        return;
    const uint32_t from = address_of(reader, text);
    if (lp_slice_starts(line, "->")) {
        line = lp_slice_trim(lp_slice_after(line, 2));
        if (!take_quoted(&line, &text))
            return;
        const uint32_t to = address_of(reader, text);
        *LP_APPEND(reader->ninja->edges, reader->ninja->edge_count) =
            (struct lp_ninja_edge){from, to};
    } else if (lp_slice_starts(line, "[label=\"") && line.size >= strlen("[label=\"\"]") &&
               memcmp(line.data + line.size - 2, "\"]", 2) == 0) {
        text = lp_slice_after(line, strlen("[label=\""));
        text.size -= 2;
        reader->nodes[from] = lp_interner_add(&reader->ninja->nodes, text);
    }
}

static int read_graph(struct lp_task_reading *reading, struct lp_stream *stream)
{
    struct lp_ninja *ninja = &reading->ninja;
    struct graph_reader reader = {.ninja = ninja};
    const uint32_t first = ninja->edge_count;
    bool closed = false;
    int rc;
    for (struct lp_slice line; (rc = lp_stream_line(stream, &line, reading->err)) > 0;) {
        closed |= lp_slice_is(lp_slice_trim(line), "}");
        read_statement(&reader, lp_slice_trim(line));
    }
    ninja->graph_count++;
    for (uint32_t i = 0; i < reader.addresses.count; i++) {
        if (reader.nodes[i] != LP_NO_NAME)
            continue;
        LP_AUTO(lp_freep) char *rule = lp_format("\t%u %u", ninja->graph_count, i);
        reader.nodes[i] = lp_interner_add(&ninja->nodes, lp_slice_of(rule));
    }
    for (uint32_t i = first; reader.nodes && i < ninja->edge_count; i++)
        ninja->edges[i] = (struct lp_ninja_edge){reader.nodes[ninja->edges[i].from],
                                                 reader.nodes[ninja->edges[i].to]};
    lp_interner_done(&reader.addresses);
    free(reader.nodes);
    if (rc == 0 && !closed)
        return lp_error_invalid(reading->err, "%s:%" PRIu64 ": the graph is cut short",
                                stream->name, stream->line);
    return rc;
}

const struct lp_file_format lp_ninja_graph_format = {
    .name = "ninja-graph",
    .sniff = sniff_graph,
    .read_tasks = read_graph,
};

/* Making tasks of the commands. */

struct builder {
    struct lp_ninja *ninja;
    struct lp_task_set *set;
    struct lp_buckets onward; /* For each node, its edges to what is made from it. */
    uint32_t *task_of;        /* For each node: its task or join, if it has one in this build. */
    uint32_t *nodes;          /* Those that have. */
    uint32_t node_count;
    char version[32];
    uint32_t first_task;
    int64_t origin_ns;
};

static bool is_one_command(const struct lp_ninja_entry *a, const struct lp_ninja_entry *b)
{
    return a->start_ns == b->start_ns && a->end_ns == b->end_ns && a->command == b->command;
}

static int by_build_and_start(const void *left, const void *right)
{
    const struct lp_ninja_entry *a = left, *b = right;
    const int64_t keys[][2] = {{a->build, b->build},
                               {a->start_ns, b->start_ns},
                               {a->end_ns, b->end_ns},
                               {a->command, b->command},
                               {(int64_t)a->line, (int64_t)b->line}};
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static void note_node(struct builder *builder, uint32_t node)
{
    builder->task_of[node] = builder->set->count - 1;
    *LP_APPEND(builder->nodes, builder->node_count) = node;
}

static void add_command(struct builder *builder, const struct lp_ninja_entry *entry)
{
    struct lp_task_record record = lp_task_record_blank();
    record.id = lp_interner_slice(&builder->ninja->nodes, entry->output);
    record.version = lp_slice_of(builder->version);
    record.pool = lp_slice_of("ninja");
    record.clock = LP_TASK_CLOCK_RELATIVE;
    record.scheduled_ns = builder->origin_ns;
    record.start_ns = builder->origin_ns + entry->start_ns;
    record.finish_ns = builder->origin_ns + entry->end_ns;
    record.file = entry->file;
    record.line = entry->line;
    lp_task_set_add(builder->set, &record);
}

static uint32_t add_join(struct builder *builder)
{
    LP_AUTO(lp_freep) char *id = lp_format("(join\t%u)", builder->set->count - builder->first_task);
    lp_task_set_add_join(builder->set, lp_slice_of(id), lp_slice_of(builder->version));
    return builder->set->count - 1;
}

/* Rules, phony targets and files that were up to date pass edges on, as joins. */
static void link_by_graph(struct builder *builder)
{
    struct lp_task_set *set = builder->set;
    LP_AUTO(lp_freep) int64_t *dependants = NULL;
    LP_AUTO(lp_freep) uint32_t *needs = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < builder->node_count; i++) {
        const uint32_t from = builder->nodes[i];
        for (uint32_t j = 0; j < lp_buckets_size(&builder->onward, from); j++) {
            const uint32_t to =
                builder->ninja->edges[lp_buckets_items(&builder->onward, from)[j]].to;
            if (builder->task_of[to] == LP_NO_TASK) {
                add_join(builder);
                note_node(builder, to);
            }
            if (builder->task_of[to] == builder->task_of[from])
                continue;
            size_t same = count;
            *LP_APPEND(dependants, same) = builder->task_of[to];
            *LP_APPEND(needs, count) = builder->task_of[from];
        }
    }
    lp_sort_times(dependants, needs, count);
    for (size_t i = 0; i < count; i++)
        lp_task_set_link_later(set, (uint32_t)dependants[i], LP_TASK_NEEDS,
                               set->tasks[needs[i]].id);
}

static bool is_sooner(const int64_t *a, const int64_t *b)
{
    return *a < *b;
}

LP_HEAP(ends, int64_t, is_sooner)

/* `ends_ns` has room for them all. */
static size_t most_at_once(const struct lp_task *tasks, size_t count, int64_t *ends_ns)
{
    size_t most = 0;
    for (size_t i = 0, running = 0; i < count; i++) {
        while (running > 0 && *ends_ns <= tasks[i].start_ns)
            ends_pop(ends_ns, &running);
        ends_push(ends_ns, &running, tasks[i].finish_ns);
        most = LP_MAX(most, running);
    }
    return most;
}

/* A command that starts as soon as a place is free was waiting for that place. One that lets a
 * place stand idle until another command ends was waiting for inputs: it, and those that start
 * after it, are taken to need all that had ended by then. */
static void link_by_times(struct builder *builder)
{
    struct lp_task_set *set = builder->set;
    const uint32_t first = builder->first_task, count = set->count - first;
    LP_AUTO(lp_freep) int64_t *free_ns = lp_alloc_array(count, sizeof *free_ns);
    LP_AUTO(lp_freep) int64_t *ends_ns = lp_alloc_array(count, sizeof *ends_ns);
    LP_AUTO(lp_freep) uint32_t *by_end = lp_alloc_array(count, sizeof *by_end);
    for (uint32_t i = 0; i < count; i++) {
        ends_ns[i] = set->tasks[first + i].finish_ns;
        by_end[i] = first + i;
    }
    lp_sort_times(ends_ns, by_end, count);
    const size_t places = most_at_once(set->tasks + first, count, free_ns);
    uint32_t join = LP_NO_TASK;
    for (size_t i = 0, taken = 0, ended = 0, joined = 0; i < count; i++) {
        const uint32_t task = first + (uint32_t)i;
        const int64_t idle_ns = taken < places ? INT64_MIN / 2 : ends_pop(free_ns, &taken);
        ends_push(free_ns, &taken, set->tasks[task].finish_ns);
        while (ended < count && ends_ns[ended] <= set->tasks[task].start_ns && by_end[ended] < task)
            ended++;
        if (ended > joined && (places == 1 || ends_ns[ended - 1] - idle_ns > HANDOVER_NS)) {
            const uint32_t before = join;
            join = add_join(builder);
            if (before != LP_NO_TASK)
                lp_task_set_link_later(set, join, LP_TASK_INFERRED, set->tasks[before].id);
            for (; joined < ended; joined++)
                lp_task_set_link_later(set, join, LP_TASK_INFERRED, set->tasks[by_end[joined]].id);
        }
        if (join != LP_NO_TASK)
            lp_task_set_link_later(set, task, LP_TASK_INFERRED, set->tasks[join].id);
    }
}

/* A command with several outputs is named by the first. Builds are laid one after another. */
static void add_build(struct builder *builder, const struct lp_ninja_entry *entries, size_t count)
{
    snprintf(builder->version, sizeof builder->version, "build %u", entries->build + 1);
    builder->first_task = builder->set->count;
    int64_t end_ns = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !is_one_command(&entries[i - 1], &entries[i]))
            add_command(builder, &entries[i]);
        if (builder->set->linkable && builder->task_of[entries[i].output] == LP_NO_TASK)
            note_node(builder, entries[i].output);
        end_ns = LP_MAX(end_ns, entries[i].end_ns);
    }
    if (builder->ninja->graph_count > 0)
        link_by_graph(builder);
    else
        link_by_times(builder);
    while (builder->node_count > 0)
        builder->task_of[builder->nodes[--builder->node_count]] = LP_NO_TASK;
    builder->origin_ns = LP_MIN(builder->origin_ns + end_ns + LP_SECOND_NS, INT64_MAX / 4);
}

/* Whether the graph has any of the log's outputs. */
static bool graph_fits(const struct lp_ninja *ninja)
{
    LP_AUTO(lp_freep) bool *made = lp_alloc(ninja->nodes.count);
    for (uint32_t i = 0; i < ninja->edge_count; i++)
        made[ninja->edges[i].to] = true;
    for (uint32_t i = 0; i < ninja->entry_count; i++)
        if (made[ninja->entries[i].output])
            return true;
    return false;
}

int lp_ninja_finish(struct lp_ninja *ninja, struct lp_task_set *set, struct lp_error *err)
{
    if (ninja->graph_count > 0 && !graph_fits(ninja))
        return lp_error_invalid(err, "ninja's graph has none of the outputs of a .ninja_log; give "
                                     "the log of the same build folder with it");
    if (ninja->entry_count == 0)
        return 0;
    LP_AUTO(lp_freep) uint32_t *sources = lp_alloc_array(ninja->edge_count, sizeof *sources);
    for (uint32_t i = 0; i < ninja->edge_count; i++)
        sources[i] = ninja->edges[i].from;
    struct builder builder = {
        .ninja = ninja,
        .set = set,
        .onward = lp_buckets_of(sources, ninja->edge_count, ninja->nodes.count),
        .task_of = lp_alloc_array(ninja->nodes.count, sizeof *builder.task_of),
    };
    memset(builder.task_of, 0xff, ninja->nodes.count * sizeof *builder.task_of);
    qsort(ninja->entries, ninja->entry_count, sizeof *ninja->entries, by_build_and_start);
    for (uint32_t first = 0, end = 0; first < ninja->entry_count; first = end) {
        while (end < ninja->entry_count && ninja->entries[end].build == ninja->entries[first].build)
            end++;
        add_build(&builder, ninja->entries + first, end - first);
    }
    set->fixed_edges = true;
    if (ninja->graph_count == 0)
        lp_task_set_note(set, "Ninja's log has no edges, so they are inferred from the times, and "
                              "the waits with them. For the real ones, save the output of `ninja "
                              "-t graph` and give it with --graph.");
    lp_buckets_done(&builder.onward);
    free(builder.task_of);
    free(builder.nodes);
    return 0;
}
