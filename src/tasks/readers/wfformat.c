/* WfFormat, the workflow traces of WfCommons. A file is one version. From schema 1.5 the graph and
 * the run times are two lists joined by id; before, they were one list, linked by name. */
#include <stdlib.h>

#include "tasks/readers/field_extractor.h"
#include "tasks/readers/readers.h"
#include "text/format.h"
#include "text/json/sniff.h"
#include "text/number.h"

enum slot {
    ID,
    NAME,
    RUNTIME,
    PRIORITY,
    MACHINE,
    CORES,
    NODE_NAME,
    MAKESPAN,
    PARENTS = LP_EXTRACT_SLOTS,
    CHILDREN,
    MACHINES,
    WORKFLOW,
    PART,
    TASKS,
};

static const struct lp_field_path field_paths[] = {
    {"workflow", WORKFLOW},   {"specification", PART},
    {"execution", PART},      {"tasks", TASKS},
    {"jobs", TASKS},          {"makespanInSeconds", MAKESPAN},
    {"makespan", MAKESPAN},   {"machines", MACHINES},
    {"cpu.coreCount", CORES}, {"cpu.count", CORES},
    {"coreCount", CORES},     {"cores", CORES},
    {"nodeName", NODE_NAME},  {"id", ID},
    {"name", NAME},           {"runtimeInSeconds", RUNTIME},
    {"runtime", RUNTIME},     {"priority", PRIORITY},
    {"machine", MACHINE},     {"parents", PARENTS},
    {"children", CHILDREN},   {0},
};

/* Texts are numbers in the reader's `texts`, where 0 is the empty one. */
struct task {
    uint32_t name, machine, columns[LP_TASK_MAX_COLUMNS];
    int64_t run_ns;
    int32_t priority, cores;
    unsigned flags;
    uint32_t last_list; /* Of tasks that it was in, counted from 1; 0 if it is only named. */
    uint64_t line;
};

struct edge {
    uint32_t child, parent;
};

struct reader {
    struct lp_extractor extractor;
    struct lp_task_set *set;
    struct lp_interner ids, texts;
    struct task *tasks; /* One for each id. */
    struct edge *edges;
    size_t edge_count;
    uint32_t lists, cores;
    int64_t makespan_ns;
};

static bool sniff(const struct lp_file_format_sample *sample)
{
    return lp_json_sniff_key(sample->text, "workflow/specification|execution|tasks|jobs");
}

static uint32_t task_named(struct reader *reader, struct lp_slice id)
{
    uint32_t count = reader->ids.count, number = lp_interner_add(&reader->ids, id);
    if (number == count)
        LP_APPEND(reader->tasks, count)->run_ns = LP_TASK_NO_TIME;
    return number;
}

static void keep_text(struct reader *reader, struct lp_slice text, uint32_t *out)
{
    if (text.size > 0)
        *out = lp_interner_add(&reader->texts, text);
}

/* The task's own end of each edge is LP_NO_NAME until its id is known. */
static void read_lists(struct reader *reader, struct lp_extracted *fields)
{
    struct lp_pull *pull = &reader->extractor.pull;
    for (int slot; (slot = lp_extractor_next(&reader->extractor, fields)) != LP_EXTRACT_END;) {
        if (slot > MACHINES || !lp_pull_array(pull))
            continue;
        while (lp_pull_item(pull)) {
            struct lp_slice text = lp_extractor_scalar(&reader->extractor);
            if (slot == MACHINES && fields->slots[MACHINE].size == 0)
                fields->slots[MACHINE] = text;
            if (slot == MACHINES || text.size == 0)
                continue;
            uint32_t other = task_named(reader, text);
            *LP_APPEND(reader->edges, reader->edge_count) = slot == PARENTS
                                                                ? (struct edge){LP_NO_NAME, other}
                                                                : (struct edge){other, LP_NO_NAME};
        }
    }
}

static void read_task(struct reader *reader, bool linked_by_name)
{
    struct lp_extracted fields = {0};
    uint64_t line = lp_pull_line(&reader->extractor.pull);
    size_t first_edge = reader->edge_count;
    read_lists(reader, &fields);

    bool by_name = fields.slots[ID].size == 0 || (linked_by_name && fields.slots[NAME].size > 0);
    struct lp_slice id = lp_extracted_text(&fields, by_name ? NAME : ID);
    uint32_t number = task_named(reader, id);
    struct task *task = &reader->tasks[number];
    if (id.size == 0 || task->last_list == reader->lists) {
        lp_task_set_leave_out(reader->set, id.size ? "duplicate" : "no_id",
                              reader->extractor.pull.stream->name, line);
        reader->edge_count = first_edge;
        return;
    }
    for (size_t i = first_edge; i < reader->edge_count; i++) {
        struct edge *edge = &reader->edges[i];
        *(edge->child == LP_NO_NAME ? &edge->child : &edge->parent) = number;
    }
    task->last_list = reader->lists;
    task->line = line;
    keep_text(reader, fields.slots[NAME], &task->name);
    keep_text(reader, fields.slots[MACHINE], &task->machine);
    for (size_t i = 0; i < LP_TASK_MAX_COLUMNS; i++)
        keep_text(reader, fields.columns[i], &task->columns[i]);
    lp_number_parse_scaled(lp_extracted_text(&fields, RUNTIME), 9, &task->run_ns);
    lp_extracted_int32(&fields, CORES, &task->cores);
    task->flags |= lp_extracted_int32(&fields, PRIORITY, &task->priority) ? LP_TASK_PRIORITY : 0;
}

static void read_machine(struct reader *reader)
{
    struct lp_extracted fields = {0};
    while (lp_extractor_next(&reader->extractor, &fields) != LP_EXTRACT_END)
        ;
    int32_t cores = 0;
    if (!lp_extracted_int32(&fields, CORES, &cores) || cores <= 0)
        return;
    reader->cores += (uint32_t)cores;
    if (fields.slots[NODE_NAME].size > 0)
        lp_task_set_add_machine(reader->set, fields.slots[NODE_NAME], (uint32_t)cores);
}

/* The file, its workflow, or one of the workflow's two parts. */
static void read_section(struct reader *reader, bool is_part)
{
    struct lp_pull *pull = &reader->extractor.pull;
    struct lp_extracted fields = {0};
    for (int slot; (slot = lp_extractor_next(&reader->extractor, &fields)) != LP_EXTRACT_END;) {
        if ((slot == WORKFLOW || slot == PART) && lp_pull_object(pull))
            read_section(reader, slot == PART);
        if ((slot != TASKS && slot != MACHINES) || !lp_pull_array(pull))
            continue;
        reader->lists++;
        while (lp_pull_item(pull)) {
            if (!lp_pull_object(pull))
                continue;
            if (slot == TASKS)
                read_task(reader, !is_part);
            else
                read_machine(reader);
        }
    }
    lp_number_parse_scaled(lp_extracted_text(&fields, MAKESPAN), 9, &reader->makespan_ns);
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    if (a->child != b->child)
        return a->child < b->child ? -1 : 1;
    return (a->parent > b->parent) - (a->parent < b->parent);
}

static void add_task(struct reader *reader, uint32_t number, struct lp_slice version)
{
    const struct task *task = &reader->tasks[number];
    struct lp_task_record record = lp_task_record_blank();
    record.id = lp_interner_slice(&reader->ids, number);
    record.name = lp_interner_slice(&reader->texts, task->name);
    record.version = version;
    record.pool = record.host = lp_interner_slice(&reader->texts, task->machine);
    for (size_t i = 0; i < LP_TASK_MAX_COLUMNS; i++)
        record.columns[i] = lp_interner_slice(&reader->texts, task->columns[i]);
    record.clock = LP_TASK_CLOCK_NONE;
    record.start_ns = 0;
    record.finish_ns = task->run_ns;
    record.priority = task->priority;
    record.flags = task->flags;
    record.file = reader->extractor.pull.stream->name;
    record.line = task->line;
    lp_task_set_add(reader->set, &record);
    lp_task_set_take_cores(reader->set, task->cores);
}

static void add_tasks(struct reader *reader, const char *path)
{
    struct lp_slice version = lp_slice_of(basename(path));
    if (lp_interner_find(&reader->set->versions, version) != LP_NO_NAME)
        version = lp_slice_of(path);
    if (reader->edge_count > 0)
        qsort(reader->edges, reader->edge_count, sizeof *reader->edges, compare_edges);

    size_t at = 0;
    for (uint32_t number = 0; number < reader->ids.count; number++) {
        bool listed = reader->tasks[number].last_list > 0;
        if (listed)
            add_task(reader, number, version);
        /* Most edges are stated twice, by the parent and by the child. */
        for (; at < reader->edge_count && reader->edges[at].child == number; at++)
            if (listed &&
                (at == 0 || compare_edges(&reader->edges[at - 1], &reader->edges[at]) != 0))
                lp_task_set_link(reader->set, LP_TASK_NEEDS,
                                 lp_interner_slice(&reader->ids, reader->edges[at].parent),
                                 LP_TASK_NO_TIME);
    }
    reader->set->fixed_edges = true;
    if (reader->makespan_ns > 0)
        lp_task_set_add_makespan(reader->set, version, reader->makespan_ns, reader->cores);
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    struct reader reader = {
        .extractor = lp_extractor_start(field_paths, reading->set, reading->options->locale, stream,
                                        reading->err),
        .set = reading->set,
    };
    struct lp_pull *pull = &reader.extractor.pull;
    lp_interner_add(&reader.texts, lp_slice_of(""));
    if (lp_pull_record(pull) && lp_pull_object(pull))
        read_section(&reader, false);
    if (lp_pull_record(pull))
        lp_pull_fail(pull, "a second workflow starts here; give each a file of its own");
    int rc = pull->rc;
    if (rc == 0)
        add_tasks(&reader, stream->name);
    lp_extractor_done(&reader.extractor);
    lp_interner_done(&reader.ids);
    lp_interner_done(&reader.texts);
    free(reader.tasks);
    free(reader.edges);
    return rc;
}

const struct lp_file_format lp_wfformat_format = {
    .name = "wfformat",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
