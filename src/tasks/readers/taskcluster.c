/* Pages of Taskcluster's listTaskGroup. A group is a version, and each run of a task an attempt. */
#include <stdlib.h>

#include "tasks/readers/readers.h"
#include "tasks/readers/status_words.h"
#include "text/format.h"
#include "text/json/sniff.h"

enum slot {
    ID,
    GROUP,
    NAME,
    QUEUE,
    PROVISIONER,
    WORKER_TYPE,
    CONTINUATION,
    RUN_ID,
    STATE,
    WORKER,
    SCHEDULED,
    STARTED,
    RESOLVED,
    TASKS = LP_EXTRACT_SLOTS,
    PART,
    RUNS,
    DEPENDENCIES,
};

static const struct lp_field_path field_paths[] = {
    {"tasks", TASKS},
    {"continuationToken", CONTINUATION},
    {"status", PART},
    {"task", PART},
    {"taskId", ID},
    {"taskGroupId", GROUP},
    {"metadata.name", NAME},
    {"taskQueueId", QUEUE},
    {"provisionerId", PROVISIONER},
    {"workerType", WORKER_TYPE},
    {"dependencies", DEPENDENCIES},
    {"runs", RUNS},
    {"runId", RUN_ID},
    {"state", STATE},
    {"workerId", WORKER},
    {"scheduled", SCHEDULED},
    {"started", STARTED},
    {"resolved", RESOLVED},
    {0},
};

/* A task or a page, with the members of its `status` and `task` among its own. */
struct object {
    struct lp_extracted fields;
    struct lp_extracted *runs;
    size_t run_count;
    struct lp_slice *needs;
    size_t need_count;
    bool is_page;
};

struct reader {
    struct lp_task_reading *reading;
    struct lp_extractor extractor;
    uint32_t group; /* Of the last task, in the reading's groups. */
};

static bool sniff(const struct lp_file_format_sample *sample)
{
    return lp_json_sniff_key(sample->text, "tasks/status/taskId") ||
           lp_json_sniff_key(sample->text, "status/taskId") ||
           (lp_json_sniff_key(sample->text, "taskGroupId") &&
            lp_json_sniff_key(sample->text, "tasks"));
}

static void read_value(struct reader *reader);

static void read_members(struct reader *reader, struct object *object)
{
    struct lp_extractor *extractor = &reader->extractor;
    struct lp_pull *pull = &extractor->pull;
    for (int slot; (slot = lp_extractor_next(extractor, &object->fields)) != LP_EXTRACT_END;) {
        object->is_page |= slot == TASKS;
        if (slot == TASKS)
            read_value(reader);
        else if (slot == PART && lp_pull_object(pull))
            read_members(reader, object);
        for (bool listed = slot >= RUNS && lp_pull_array(pull); listed && lp_pull_item(pull);) {
            if (slot == DEPENDENCIES) {
                const struct lp_slice id = lp_extractor_scalar(extractor);
                *LP_APPEND(object->needs, object->need_count) = id;
            } else if (lp_pull_object(pull)) {
                struct lp_extracted *run = LP_APPEND(object->runs, object->run_count);
                while (lp_extractor_next(extractor, run) != LP_EXTRACT_END)
                    ;
            }
        }
    }
}

static void add_run(struct reader *reader, const struct object *task, struct lp_task_record record,
                    const struct lp_extracted *run)
{
    struct lp_extractor *extractor = &reader->extractor;
    record.host = lp_extracted_text(run, WORKER);
    record.status = lp_extracted_text(run, STATE);
    record.flags = lp_task_status_flags(record.status);
    /* A run is scheduled only once nothing blocks it. */
    record.scheduled_ns = lp_extractor_time(extractor, run->slots[SCHEDULED], &record.left_out);
    record.ready_ns = record.scheduled_ns;
    record.start_ns = lp_extractor_time(extractor, run->slots[STARTED], &record.left_out);
    record.finish_ns = lp_extractor_time(extractor, run->slots[RESOLVED], &record.left_out);
    int32_t attempt = (int32_t)record.attempt;
    lp_extracted_int32(run, RUN_ID, &attempt);
    record.attempt = (uint32_t)LP_MAX(attempt, 0);
    lp_task_set_add(reader->reading->set, &record);
    /* A task that names itself waits to be scheduled by hand. */
    for (size_t i = 0; i < task->need_count; i++)
        if (!lp_slice_equal(task->needs[i], record.id))
            lp_task_set_link(reader->reading->set, LP_TASK_NEEDS, task->needs[i], LP_TASK_NO_TIME);
}

static void add_task(struct reader *reader, const struct object *task, uint64_t line)
{
    const struct lp_extracted *fields = &task->fields;
    LP_AUTO(lp_freep)
    char *pool = lp_format("%.*s/%.*s", LP_SLICE_ARGUMENTS(lp_extracted_text(fields, PROVISIONER)),
                           LP_SLICE_ARGUMENTS(lp_extracted_text(fields, WORKER_TYPE)));
    struct lp_task_record record = lp_task_record_blank();
    record.id = lp_extracted_text(fields, ID);
    record.name = lp_extracted_text(fields, NAME);
    record.version = lp_extracted_text(fields, GROUP);
    record.pool =
        fields->slots[QUEUE].size > 0 ? fields->slots[QUEUE] : lp_slice_of(pool + (*pool == '/'));
    lp_extracted_copy_columns(fields, &record);
    record.file = reader->extractor.pull.stream->name;
    record.line = line;
    reader->group = lp_interner_add(&reader->reading->groups, record.version);
    if (task->run_count == 0)
        add_run(reader, task, record, &(struct lp_extracted){0});
    for (; record.attempt < task->run_count; record.attempt++)
        add_run(reader, task, record, &task->runs[record.attempt]);
}

static void end_page(struct reader *reader, const struct lp_extracted *fields)
{
    struct lp_task_reading *reading = reader->reading;
    struct lp_slice group = lp_extracted_text(fields, GROUP);
    if (group.size == 0 && reader->group != LP_NO_NAME)
        group = lp_interner_slice(&reading->groups, reader->group);
    lp_interner_add(fields->slots[CONTINUATION].size > 0 ? &reading->continued : &reading->ended,
                    group);
}

/* A task, or a list or a page of them. */
static void read_value(struct reader *reader)
{
    struct lp_pull *pull = &reader->extractor.pull;
    const uint64_t line = lp_pull_line(pull);
    if (lp_pull_peek(pull) == LP_PULL_ARRAY) {
        for (lp_pull_array(pull); lp_pull_item(pull);)
            read_value(reader);
        return;
    }
    if (!lp_pull_object(pull)) {
        lp_task_set_leave_out(reader->reading->set, "not_an_object", pull->stream->name, line);
        return;
    }
    struct object object = {0};
    read_members(reader, &object);
    if (object.is_page)
        end_page(reader, &object.fields);
    else
        add_task(reader, &object, line);
    free(object.runs);
    free(object.needs);
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    struct reader reader = {
        .reading = reading,
        .extractor = lp_extractor_start(field_paths, reading->set, reading->options->locale, stream,
                                        reading->err),
        .group = LP_NO_NAME,
    };
    while (lp_pull_record(&reader.extractor.pull)) {
        read_value(&reader);
        lp_extractor_forget(&reader.extractor);
    }
    const int rc = reader.extractor.pull.rc;
    lp_extractor_done(&reader.extractor);
    return rc;
}

void lp_taskcluster_finish(struct lp_task_reading *reading)
{
    for (uint32_t i = 0; i < reading->continued.count; i++) {
        const struct lp_slice group = lp_interner_slice(&reading->continued, i);
        if (lp_interner_find(&reading->ended, group) == LP_NO_NAME)
            lp_task_set_mark_partial(reading->set, group, "its last page has a continuationToken");
    }
}

const struct lp_file_format lp_taskcluster_format = {
    .name = "taskcluster",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
