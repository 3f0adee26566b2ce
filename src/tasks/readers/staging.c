/* The staging records of one of our own results: making the hosts is one version, and removing
 * them another. Each operation is a pool. */
#include <math.h>

#include "result/result_json.h"
#include "tasks/readers/readers.h"
#include "text/format.h"
#include "text/json/sniff.h"

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice head = sample->text;
    return lp_slice_contains(head, "\"" LP_RESULT_FORMAT "\"") && lp_json_sniff_key(head, "format");
}

static int64_t nanoseconds_of(double seconds)
{
    return fabs(seconds) < 1e9 ? llround(seconds * 1e9) : LP_TASK_NO_TIME;
}

static void add_record(struct lp_task_set *set, const struct lp_staging_record *from,
                       const char *version, const char *file)
{
    struct lp_task_record record = lp_task_record_blank();
    record.id = lp_slice_of(from->id);
    record.name = record.pool = lp_slice_of(from->operation);
    record.version = lp_slice_of(version);
    record.status = lp_slice_of(from->failed ? "failed" : "success");
    record.clock = LP_TASK_CLOCK_RELATIVE;
    record.scheduled_ns = nanoseconds_of(from->ready_s);
    record.start_ns = nanoseconds_of(from->start_s);
    record.finish_ns = nanoseconds_of(from->finish_s);
    record.flags = from->failed ? LP_TASK_FAILED : 0;
    record.flags |= record.scheduled_ns == LP_TASK_NO_TIME ? LP_TASK_UNQUEUED : 0;
    record.file = file;
    lp_task_set_add(set, &record);
    for (size_t i = 0; i < from->depends_on_count; i++)
        lp_task_set_link(set, LP_TASK_NEEDS, lp_slice_of(from->depends_on[i]), LP_TASK_NO_TIME);
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    int rc = lp_stream_read_rest(stream, LP_RESULT_BYTES_MAX, &input, reading->err);
    if (rc == 0)
        rc = lp_result_json_parse(&input, &result, reading->err);
    if (rc < 0)
        return rc;
    if (result.staging.count == 0)
        return lp_error_invalid(reading->err,
                                "%s: this result has no staging records, which only a run that "
                                "made hosts has; `longpole report` draws any result",
                                stream->name);

    const char *run = result.run_id ? result.run_id : stream->name;
    LP_AUTO(lp_freep) char *teardown = lp_format("%s-teardown", run);
    for (size_t i = 0; i < result.staging.count; i++) {
        const struct lp_staging_record *record = &result.staging.records[i];
        add_record(reading->set, record, record->teardown ? teardown : run, stream->name);
    }
    return 0;
}

const struct lp_file_format lp_result_tasks_format = {
    .name = "staging",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
