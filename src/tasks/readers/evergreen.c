/* Evergreen's tasks: documents of its database, however they were exported, and REST v2. */
#include <stdlib.h>

#include "tasks/ingest_queue.h"
#include "tasks/readers/field_extractor.h"
#include "tasks/readers/readers.h"
#include "tasks/readers/status_words.h"
#include "text/format.h"
#include "text/json/sniff.h"

enum slot {
    ID,
    OLD_ID,
    NAME,
    VERSION,
    BUILD,
    DISTRO,
    HOST,
    STATUS,
    ABORTED,
    EXECUTION,
    PRIORITY,
    REQUESTER,
    MAINLINE,
    SCHEDULED,
    START,
    FINISH,
    DEPENDENCIES_MET,
    OVERRIDE,
    GROUP,
    GROUP_HOSTS,
    GROUP_ORDER,
    DISPLAY_ONLY,
    DISPLAY_TASK,
    GENERATED_BY,
    DEPENDS_ON = LP_EXTRACT_SLOTS,
    EXECUTION_TASKS,
    PREVIOUS_EXECUTIONS,
};
_Static_assert(GENERATED_BY < LP_EXTRACT_SLOTS, "every field needs a slot");

static const struct lp_field_path field_paths[] = {
    {"_id", ID},
    {"task_id", ID},
    {"old_task_id", OLD_ID},
    {"display_name", NAME},
    {"version", VERSION},
    {"version_id", VERSION},
    {"build_id", BUILD},
    {"distro", DISTRO},
    {"distro_id", DISTRO},
    {"host_id", HOST},
    {"status", STATUS},
    {"abort", ABORTED},
    {"aborted", ABORTED},
    {"execution", EXECUTION},
    {"priority", PRIORITY},
    {"r", REQUESTER},
    {"requester", REQUESTER},
    {"mainline", MAINLINE},
    {"scheduled_time", SCHEDULED},
    {"start_time", START},
    {"finish_time", FINISH},
    {"dependencies_met_time", DEPENDENCIES_MET},
    {"override_dependencies", OVERRIDE},
    {"task_group", GROUP},
    {"task_group_max_hosts", GROUP_HOSTS},
    {"task_group_order", GROUP_ORDER},
    {"display_only", DISPLAY_ONLY},
    {"display_task_id", DISPLAY_TASK},
    {"parent_task_id", DISPLAY_TASK},
    {"generated_by", GENERATED_BY},
    {"depends_on", DEPENDS_ON},
    {"execution_tasks", EXECUTION_TASKS},
    {"previous_executions", PREVIOUS_EXECUTIONS},
    {0},
};

struct link {
    enum lp_task_link_kind kind;
    struct lp_slice id;
    int64_t finish_ns;
};

/* One attempt at a task. Its array of links is used again for the next. */
struct attempt {
    struct lp_extracted fields;
    uint64_t line;
    struct link *links;
    size_t link_count, link_capacity;
};

struct reader {
    struct lp_extractor extractor;
    struct lp_ingest_queue *queue;
    struct attempt last;
    struct attempt *earlier;
    size_t earlier_count;
};

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice head = sample->text;
    if (lp_json_sniff_key(head, "_id"))
        return !lp_json_sniff_key(head, "pool") &&
               lp_json_sniff_key(head, "distro|build_variant|scheduled_time|finish_time");
    return lp_json_sniff_key(head, "task_id") && !lp_json_sniff_key(head, "pool") &&
           lp_json_sniff_key(head, "distro_id|version_id|build_variant");
}

static void add_link(struct attempt *attempt, struct link link)
{
    if (attempt->link_count == attempt->link_capacity) {
        attempt->link_capacity = 2 * attempt->link_capacity + 4;
        attempt->links = lp_resize(attempt->links, attempt->link_capacity, sizeof link);
    }
    attempt->links[attempt->link_count++] = link;
}

/* An id, or an object that has one. */
static struct link read_link(struct lp_extractor *extractor, enum lp_task_link_kind kind)
{
    struct link link = {.kind = kind, .id = {"", 0}, .finish_ns = LP_TASK_NO_TIME};
    if (!lp_pull_at_object(&extractor->pull)) {
        link.id = lp_extractor_scalar(extractor);
        return link;
    }
    lp_pull_object(&extractor->pull);
    for (struct lp_slice key; lp_pull_key(&extractor->pull, &key);) {
        const char *ignored = NULL;
        if (lp_slice_is(key, "_id") || lp_slice_is(key, "id"))
            link.id = lp_extractor_scalar(extractor);
        else if (lp_slice_is(key, "finished_at"))
            link.finish_ns = lp_extractor_time(extractor, lp_extractor_scalar(extractor), &ignored);
        else if (lp_slice_is(key, "omit_generated_tasks") &&
                 lp_slice_is(lp_extractor_scalar(extractor), "true"))
            link.kind = LP_TASK_NEEDS_ONLY;
    }
    return link;
}

static void read_attempt(struct reader *reader, struct attempt *attempt)
{
    struct lp_pull *pull = &reader->extractor.pull;
    attempt->line = lp_pull_line(pull);
    for (int slot;
         (slot = lp_extractor_next(&reader->extractor, &attempt->fields)) != LP_EXTRACT_END;) {
        if ((slot == PREVIOUS_EXECUTIONS && attempt != &reader->last) || !lp_pull_array(pull))
            continue;
        enum lp_task_link_kind kind = slot == DEPENDS_ON ? LP_TASK_NEEDS : LP_TASK_HAS_MEMBER;
        while (lp_pull_item(pull)) {
            if (slot != PREVIOUS_EXECUTIONS)
                add_link(attempt, read_link(&reader->extractor, kind));
            else if (lp_pull_object(pull))
                read_attempt(reader, LP_APPEND(reader->earlier, reader->earlier_count));
        }
    }
}

static unsigned flags_of(const struct lp_extracted *fields)
{
    unsigned flags = lp_task_requester_flags(lp_extracted_text(fields, REQUESTER));
    if (flags == 0 && fields->slots[MAINLINE].size > 0)
        flags = lp_extracted_is(fields, MAINLINE, "true") ? LP_TASK_MAINLINE : LP_TASK_PATCH;
    if (!lp_extracted_is(fields, ABORTED, "true"))
        flags |= lp_task_status_flags(lp_extracted_text(fields, STATUS));
    if (lp_extracted_is(fields, DISPLAY_ONLY, "true"))
        flags |= LP_TASK_DISPLAY;
    int32_t hosts = 0;
    if (lp_extracted_int32(fields, GROUP_HOSTS, &hosts) && hosts == 1)
        flags |= LP_TASK_ONE_HOST;
    return flags;
}

static void add_attempt(struct reader *reader, const struct attempt *attempt, struct lp_slice id)
{
    const struct lp_extracted *fields = &attempt->fields;
    struct lp_extractor *extractor = &reader->extractor;
    struct lp_task_record record = lp_task_record_blank();
    record.id = id;
    record.name = lp_extracted_text(fields, NAME);
    record.version = lp_extracted_text(fields, VERSION);
    record.pool = lp_extracted_text(fields, DISTRO);
    record.host = lp_extracted_text(fields, HOST);
    record.status = lp_extracted_text(fields, STATUS);
    record.group = lp_extracted_text(fields, GROUP);
    record.build = lp_extracted_text(fields, BUILD);
    lp_extracted_copy_columns(fields, &record);

    const char *ignored = NULL;
    record.scheduled_ns = lp_extractor_time(extractor, fields->slots[SCHEDULED], &record.left_out);
    record.start_ns = lp_extractor_time(extractor, fields->slots[START], &record.left_out);
    record.finish_ns = lp_extractor_time(extractor, fields->slots[FINISH], &record.left_out);
    record.ready_ns = lp_extractor_time(extractor, fields->slots[DEPENDENCIES_MET], &ignored);

    int32_t execution = 0;
    lp_extracted_int32(fields, EXECUTION, &execution);
    record.attempt = (uint32_t)LP_MAX(execution, 0);
    lp_extracted_int32(fields, GROUP_ORDER, &record.group_order);
    record.flags = flags_of(fields);
    record.flags |= lp_extracted_int32(fields, PRIORITY, &record.priority) ? LP_TASK_PRIORITY : 0;
    record.file = extractor->pull.stream->name;
    record.line = attempt->line;
    lp_ingest_queue_add(reader->queue, &record);

    /* Someone told the scheduler not to wait for them, so they held nothing up. */
    bool overridden = lp_extracted_is(fields, OVERRIDE, "true");
    for (const struct link *link = attempt->links;
         link && link < attempt->links + attempt->link_count; link++)
        if (!overridden || link->kind == LP_TASK_HAS_MEMBER)
            lp_ingest_queue_link(reader->queue, link->kind, link->id, link->finish_ns);
    lp_ingest_queue_link(reader->queue, LP_TASK_GENERATED_BY,
                         lp_extracted_text(fields, GENERATED_BY), LP_TASK_NO_TIME);
    lp_ingest_queue_link(reader->queue, LP_TASK_MEMBER_OF, lp_extracted_text(fields, DISPLAY_TASK),
                         LP_TASK_NO_TIME);
}

static void read_task(struct reader *reader)
{
    struct attempt *last = &reader->last;
    lp_extracted_clear(&last->fields);
    last->link_count = 0;
    read_attempt(reader, last);

    /* An archived attempt has a suffix on its own id. */
    struct lp_slice id =
        lp_extracted_text(&last->fields, last->fields.slots[OLD_ID].size ? OLD_ID : ID);
    add_attempt(reader, last, id);
    for (size_t i = 0; i < reader->earlier_count; i++) {
        add_attempt(reader, &reader->earlier[i], id);
        free(reader->earlier[i].links);
    }
    reader->earlier_count = 0;
    lp_extractor_forget(&reader->extractor);
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    struct reader reader = {
        .extractor = lp_extractor_start(field_paths, reading->set, reading->options->locale, stream,
                                        reading->err),
        .queue = lp_ingest_queue_open(reading->set),
    };
    struct lp_pull *pull = &reader.extractor.pull;
    pull->shell = true;
    while (lp_pull_record(pull)) {
        if (lp_pull_object(pull))
            read_task(&reader);
        else
            lp_ingest_queue_leave_out(reader.queue, "not_an_object", stream->name,
                                      lp_pull_line(pull));
    }
    lp_ingest_queue_close(reader.queue);
    int rc = pull->rc;
    free(reader.last.links);
    free(reader.earlier);
    lp_extractor_done(&reader.extractor);
    return rc;
}

const struct lp_file_format lp_evergreen_format = {
    .name = "evergreen",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
