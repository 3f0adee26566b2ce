/* The Standard Workload Format of the Parallel Workloads Archive: 18 numbers for each job. */
#include <inttypes.h>

#include "tasks/readers/readers.h"
#include "text/format.h"
#include "text/lines.h"
#include "text/number.h"

enum field {
    JOB,
    SUBMIT,
    WAIT,
    RUN,
    PROCESSORS,
    REQUESTED_PROCESSORS = 7,
    STATUS = 10,
    USER,
    GROUP,
    PROGRAM,
    QUEUE,
    PARTITION,
    PRECEDING,
    FIELD_COUNT = 18,
};

enum status {
    FAILED = 0,
    COMPLETED = 1,
    CANCELLED = 5,
};

#define START_HEADER "UnixStartTime:"
/* So that no sum of three times overflows. */
#define LONGEST_NS (INT64_MAX / 4)

/* For --by. */
static const char *const column_names[FIELD_COUNT] = {
    [PROCESSORS] = "processors", [USER] = "user",   [GROUP] = "user_group",
    [PROGRAM] = "program",       [QUEUE] = "queue", [PARTITION] = "partition",
};

/* How many numbers the line starts with, up to FIELD_COUNT. */
static size_t split(struct lp_slice line, struct lp_slice fields[FIELD_COUNT])
{
    size_t count = 0;
    for (double value; count < FIELD_COUNT; count++) {
        line = lp_slice_trim(line);
        fields[count] = (struct lp_slice){line.data, lp_number_scan(line, &value)};
        line = lp_slice_after(line, fields[count].size);
        if (fields[count].size == 0 || (line.size > 0 && !lp_is_space(*line.data)))
            break;
    }
    return count;
}

static bool is_comment(struct lp_slice line)
{
    return line.size == 0 || *line.data == ';' || *line.data == '#';
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    struct lp_slice fields[FIELD_COUNT];
    for (struct lp_slice rest = sample->text; rest.size > 0;) {
        const struct lp_slice line = lp_slice_trim(lp_lines_take(&rest));
        if (lp_slice_starts(line, "; MaxJobs:") || lp_slice_starts(line, "; MaxProcs:"))
            return true;
        if (!is_comment(line))
            return split(line, fields) == FIELD_COUNT;
    }
    return false;
}

/* -1 is "not known". */
static int64_t number_of(struct lp_slice text, int shift)
{
    int64_t value = -1;
    return lp_number_parse_scaled(text, shift, &value) && value >= 0 && value < LONGEST_NS ? value
                                                                                           : -1;
}

static void read_times(const struct lp_slice *fields, int64_t origin_ns,
                       struct lp_task_record *record)
{
    const int64_t submit_ns = number_of(fields[SUBMIT], 9), wait_ns = number_of(fields[WAIT], 9);
    const int64_t run_ns = number_of(fields[RUN], 9), status = number_of(fields[STATUS], 0);
    record->clock = origin_ns > 0 ? LP_TASK_CLOCK_CALENDAR : LP_TASK_CLOCK_RELATIVE;
    if (submit_ns < 0)
        return;
    record->scheduled_ns = origin_ns + submit_ns;
    const int64_t start_ns = record->scheduled_ns + LP_MAX(wait_ns, 0);
    if (status == CANCELLED && run_ns <= 0 && wait_ns >= 0) {
        record->finish_ns = start_ns;
    } else if (run_ns >= 0) {
        record->start_ns = start_ns;
        record->finish_ns = start_ns + run_ns;
        record->flags |= wait_ns < 0 ? LP_TASK_UNQUEUED : 0;
    }
}

static void add_job(struct lp_task_set *set, const struct lp_slice *fields, int64_t origin_ns,
                    const struct lp_stream *stream)
{
    const int64_t status = number_of(fields[STATUS], 0);
    if (status > COMPLETED && status < CANCELLED) {
        lp_task_set_leave_out(set, "part_of_a_job", stream->name, stream->line);
        return;
    }
    struct lp_task_record record = lp_task_record_blank();
    record.id = record.version = fields[JOB];
    const enum field where = number_of(fields[QUEUE], 0) >= 0 ? QUEUE : PARTITION;
    char pool[64];
    snprintf(pool, sizeof pool, "%s %" PRId64, column_names[where], number_of(fields[where], 0));
    record.pool = lp_slice_of(number_of(fields[where], 0) >= 0 ? pool : "machine");
    record.status = lp_slice_of(status == FAILED      ? "failed"
                                : status == COMPLETED ? "completed"
                                : status == CANCELLED ? "cancelled"
                                                      : "");
    record.flags = status == FAILED ? LP_TASK_FAILED : 0;
    for (size_t i = 0; i < set->column_count; i++)
        for (size_t j = 0; j < FIELD_COUNT; j++)
            if (column_names[j] && strcmp(column_names[j], set->column_names[i]) == 0)
                record.columns[i] = fields[j];
    read_times(fields, origin_ns, &record);
    record.file = stream->name;
    record.line = stream->line;
    lp_task_set_add(set, &record);
    const int64_t given = number_of(fields[PROCESSORS], 0);
    lp_task_set_take_cores(set, given > 0 ? given : number_of(fields[REQUESTED_PROCESSORS], 0));
    if (number_of(fields[PRECEDING], 0) > 0)
        lp_task_set_link(set, LP_TASK_NEEDS, fields[PRECEDING], LP_TASK_NO_TIME);
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    int64_t origin_ns = 0; /* A log from before 2000 keeps its own clock. */
    int rc;
    for (struct lp_slice line; (rc = lp_stream_line(stream, &line, reading->err)) > 0;) {
        struct lp_slice fields[FIELD_COUNT];
        line = lp_slice_trim(line);
        if (is_comment(line)) {
            line = lp_slice_trim(lp_slice_after(line, line.size > 0));
            const int64_t ns =
                lp_slice_starts(line, START_HEADER)
                    ? number_of(lp_slice_trim(lp_slice_after(line, strlen(START_HEADER))), 9)
                    : -1;
            origin_ns = ns >= LP_TASK_YEAR_2000_NS ? ns : origin_ns;
            continue;
        }
        const size_t count = split(line, fields);
        if (count < FIELD_COUNT)
            return lp_error_invalid(reading->err,
                                    "%s:%" PRIu64 ": field %zu is missing or no number; a job of "
                                    "the Standard Workload Format has 18, with spaces between them",
                                    stream->name, stream->line, count + 1);
        add_job(reading->set, fields, origin_ns, stream);
    }
    return rc;
}

const struct lp_file_format lp_swf_format = {
    .name = "swf",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
