/* Evergreen's tasks: documents of its database, however they were exported, and REST v2. A date
 * may be "...Z", {"$date": "...Z"}, {"$date": MS}, {"$date": {"$numberLong": "MS"}} or
 * ISODate("...Z"). These fields are read:
 *
 * - `_id`, `task_id`, `display_name`, `host_id`, `priority`: As named.
 * - `execution`, `old_task_id`, `previous_executions`: Attempts. An archived attempt takes its
 *   task's id.
 * - `depends_on`, with `omit_generated_tasks`: Edges, unless `override_dependencies` is set.
 * - `depends_on[].finished_at`, `dependencies_met_time`: When the task was ready, if a
 *   dependency is outside the export.
 * - `display_only`, `execution_tasks`, `display_task_id`, `parent_task_id`: Display tasks and
 *   their members.
 * - `generated_by`: The generator.
 * - `task_group`, `task_group_max_hosts`, `task_group_order`, `build_id`: Groups that run on one
 *   host.
 * - `r`, `requester`, `mainline`: Patch or mainline.
 * - `status`, `abort`, `aborted`: Failures. An aborted task is not one. */
#include <stdlib.h>

#include "tasks/pending.h"
#include "tasks/readers/field_extractor.h"
#include "tasks/readers/readers.h"
#include "tasks/readers/status_words.h"
#include "text/format.h"
#include "text/json/sniff.h"
#include "text/json/split.h"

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
    const struct lp_task_reading *reading;
    struct lp_extractor extractor;
    struct lp_pending_tasks pending;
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
    struct lp_task_record *record = lp_pending_tasks_next(&reader->pending);
    record->id = id;
    record->name = lp_extracted_text(fields, NAME);
    record->version = lp_extracted_text(fields, VERSION);
    record->pool = lp_extracted_text(fields, DISTRO);
    record->host = lp_extracted_text(fields, HOST);
    record->status = lp_extracted_text(fields, STATUS);
    record->group = lp_extracted_text(fields, GROUP);
    record->build = lp_extracted_text(fields, BUILD);
    lp_extracted_copy_columns(fields, record);

    const char *ignored = NULL;
    record->scheduled_ns =
        lp_extractor_time(extractor, fields->slots[SCHEDULED], &record->left_out);
    record->start_ns = lp_extractor_time(extractor, fields->slots[START], &record->left_out);
    record->finish_ns = lp_extractor_time(extractor, fields->slots[FINISH], &record->left_out);
    record->ready_ns = lp_extractor_time(extractor, fields->slots[DEPENDENCIES_MET], &ignored);

    int32_t execution = 0;
    lp_extracted_int32(fields, EXECUTION, &execution);
    record->attempt = (uint32_t)LP_MAX(execution, 0);
    lp_extracted_int32(fields, GROUP_ORDER, &record->group_order);
    record->flags = flags_of(fields);
    record->flags |= lp_extracted_int32(fields, PRIORITY, &record->priority) ? LP_TASK_PRIORITY : 0;
    record->file = extractor->pull.stream->name;
    record->line = attempt->line;

    /* Someone told the scheduler not to wait for them, so they held nothing up. */
    bool overridden = lp_extracted_is(fields, OVERRIDE, "true");
    for (const struct link *link = attempt->links;
         link && link < attempt->links + attempt->link_count; link++)
        if (!overridden || link->kind == LP_TASK_HAS_MEMBER)
            lp_pending_tasks_link(&reader->pending, link->kind, link->id, link->finish_ns);
    lp_pending_tasks_link(&reader->pending, LP_TASK_GENERATED_BY,
                          lp_extracted_text(fields, GENERATED_BY), LP_TASK_NO_TIME);
    lp_pending_tasks_link(&reader->pending, LP_TASK_MEMBER_OF,
                          lp_extracted_text(fields, DISPLAY_TASK), LP_TASK_NO_TIME);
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
}

static bool read_record(struct reader *reader)
{
    struct lp_pull *pull = &reader->extractor.pull;
    if (!lp_pull_record(pull))
        return false;
    if (lp_pull_object(pull))
        read_task(reader);
    else
        lp_pending_tasks_leave_out(&reader->pending, "not_an_object", pull->stream->name,
                                   lp_pull_line(pull));
    return true;
}

static void add_pending(struct reader *reader)
{
    lp_pending_tasks_add(&reader->pending, reader->reading->set);
    lp_extractor_forget(&reader->extractor);
}

static struct reader reader_start(const struct lp_task_reading *reading, struct lp_stream *stream,
                                  struct lp_error *err)
{
    return (struct reader){
        .reading = reading,
        .extractor =
            lp_extractor_start(field_paths, reading->set, reading->options->locale, stream, err),
    };
}

static void reader_done(struct reader *reader)
{
    free(reader->last.links);
    free(reader->earlier);
    lp_pending_tasks_done(&reader->pending);
    lp_extractor_done(&reader->extractor);
}

/* What reads batches of a large file. */
struct part {
    struct reader reader;
    const struct lp_pull *whole;
    struct lp_error err;
};

static void *fork_part(const void *context, struct lp_stream *text)
{
    const struct reader *reader = context;
    struct part *part = lp_alloc(sizeof *part);
    part->reader = reader_start(reader->reading, text, &part->err);
    part->whole = &reader->extractor.pull;
    part->reader.extractor.text_stays = true;
    lp_split_follow(&part->reader.extractor.pull, part->whole);
    return part;
}

static bool parse_part(void *forked)
{
    struct part *part = forked;
    const struct lp_pull *pull = &part->reader.extractor.pull;
    while (lp_split_has_more(pull) && read_record(&part->reader))
        ;
    return lp_split_ended_well(pull, part->whole);
}

static void join_part(void *context, void *forked)
{
    (void)context;
    add_pending(&((struct part *)forked)->reader);
}

static void free_part(void *forked)
{
    reader_done(&((struct part *)forked)->reader);
    free(forked);
}

#define PENDING_MOST 256

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    static const struct lp_batch_reader parts = {fork_part, parse_part, join_part, free_part};
    LP_AUTO(reader_done) struct reader reader = reader_start(reading, stream, reading->err);
    struct lp_batches batches = {&parts, .context = &reader};
    reader.extractor.pull.shell = true;
    while (read_record(&reader)) {
        const bool due = lp_batches_due(&batches, stream);
        if (due || reader.pending.count >= PENDING_MOST)
            add_pending(&reader);
        if (due)
            lp_split_batches(&batches, &reader.extractor.pull);
    }
    add_pending(&reader);
    return reader.extractor.pull.rc;
}

const struct lp_file_format lp_evergreen_format = {
    .name = "evergreen",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
