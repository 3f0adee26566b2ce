/* Slurm's accounting: sacct's output with bars, in columns of fixed width or as JSON, and such a
 * table saved again by a spreadsheet. */
#include <inttypes.h>
#include <stdlib.h>

#include "tasks/readers/readers.h"
#include "tasks/readers/status_words.h"
#include "text/format.h"
#include "text/json/sniff.h"
#include "text/lines.h"
#include "text/number.h"
#include "text/table/header.h"
#include "text/table/table.h"
#include "text/timestamp.h"

#define EXPORT "sacct -a -X -D -P -o JobID,JobName,Partition,Submit,Eligible,Start,End,State,NCPUS"

enum field {
    ID,
    NAME,
    PARTITION,
    CLUSTER,
    NODES,
    STATE,
    CPUS,
    ELAPSED,
    SUBMIT,
    ELIGIBLE,
    START,
    END,
    NAMED, /* The first of the columns that --by names. */
    FIELD_COUNT = NAMED + LP_TASK_MAX_COLUMNS,
    JOBS = LP_EXTRACT_SLOTS,
};

static const char *const headers[NAMED] = {
    [ID] = "JobID|JobIDRaw",    [NAME] = "JobName",
    [PARTITION] = "Partition",  [CLUSTER] = "Cluster",
    [NODES] = "NodeList",       [STATE] = "State",
    [CPUS] = "AllocCPUS|NCPUS", [ELAPSED] = "Elapsed|ElapsedRaw",
    [SUBMIT] = "Submit",        [ELIGIBLE] = "Eligible",
    [START] = "Start",          [END] = "End",
};

#define OWN_HEADERS "JobIDRaw|JobName|Partition|Submit|Eligible|Elapsed|AllocCPUS|NCPUS|NodeList"
#define ALL_HEADERS "JobID|State|Start|End|" OWN_HEADERS
/* These hold what users typed, and sacct quotes nothing. */
#define FREE_TEXT "JobName|SubmitLine|Comment|AdminComment|Constraints|WorkDir|Extra"

static const struct lp_field_path field_paths[] = {
    {"jobs", JOBS},
    {"job_id", ID},
    {"name", NAME},
    {"partition", PARTITION},
    {"cluster", CLUSTER},
    {"nodes", NODES},
    {"state.current", STATE},
    {"required.CPUs", CPUS},
    {"time.submission", SUBMIT},
    {"time.eligible", ELIGIBLE},
    {"time.start", START},
    {"time.end", END},
    {0},
};

struct job {
    struct lp_slice texts[FIELD_COUNT];
    int64_t times_ns[END + 1];
    const char *left_out;
    uint64_t line;
};

struct seen {
    int64_t start_ns;
    uint32_t attempt;
};

struct reader {
    struct lp_task_reading *reading;
    struct lp_stream *stream;
    int columns[FIELD_COUNT];
    bool has_submit;
    struct lp_interner ids, clusters;
    struct seen *seen; /* For each id. */
    struct lp_buffer id;

    /* Of sacct's own text. */
    size_t width;
    size_t *edges; /* Where each column of fixed width starts; NULL with bars. */
    bool *free_text;
    struct lp_slice *pieces;
    size_t piece_count;
    struct lp_buffer row;
};

static void reader_done(struct reader *reader)
{
    lp_interner_done(&reader->ids);
    lp_interner_done(&reader->clusters);
    lp_buffer_done(&reader->id);
    lp_buffer_done(&reader->row);
    free(reader->seen);
    free(reader->edges);
    free(reader->free_text);
    free(reader->pieces);
}

static bool is_unset(struct lp_slice text)
{
    return text.size == 0 || lp_slice_is_like(text, "Unknown") || lp_slice_is_like(text, "None") ||
           lp_slice_is(text, "N/A") || lp_slice_is(text, "0");
}

/* "5-00:00:00", "03:33:25", "00:15.057" or seconds. */
static int64_t elapsed_ns(struct lp_slice text)
{
    double seconds = 0, value = 0;
    for (size_t size; (size = lp_number_scan(text, &value)) > 0 && value >= 0;) {
        seconds += value;
        if (size == text.size)
            return seconds < 1e9 ? (int64_t)(seconds * 1e9) : LP_TASK_NO_TIME;
        seconds *= text.data[size] == '-' ? 24 : 60;
        text = lp_slice_after(text, size + 1);
    }
    return LP_TASK_NO_TIME;
}

static void fill_times(const struct job *job, struct lp_task_record *record)
{
    record->scheduled_ns = job->times_ns[SUBMIT];
    record->ready_ns = job->times_ns[ELIGIBLE];
    record->start_ns = job->times_ns[START];
    record->finish_ns = job->times_ns[END];
    const int64_t run_ns = elapsed_ns(job->texts[ELAPSED]);
    const bool ended = !lp_slice_is(job->texts[STATE], "RUNNING");
    if (run_ns >= 0 && job->texts[END].size == 0 && ended && record->start_ns > 0 &&
        record->start_ns < INT64_MAX - run_ns)
        record->finish_ns = record->start_ns + run_ns;
    if (run_ns > 0 && job->texts[START].size == 0 && record->finish_ns > 0)
        record->start_ns = record->finish_ns - run_ns;
    /* A job that is cancelled in the queue is given a start all the same. */
    if (record->start_ns == record->finish_ns &&
        (lp_slice_starts(job->texts[NODES], "None") ||
         (job->texts[NODES].size == 0 && lp_slice_starts(job->texts[STATE], "CANCELLED"))))
        record->start_ns = LP_TASK_NO_TIME;
    if (record->scheduled_ns == LP_TASK_NO_TIME)
        record->scheduled_ns = record->ready_ns;
}

/* A job that was requeued is listed again under its id. */
static uint32_t attempt_of(struct reader *reader, const struct lp_task_record *record)
{
    uint32_t count = reader->ids.count, number = lp_interner_add(&reader->ids, record->id);
    if (number == count)
        *LP_APPEND(reader->seen, count) = (struct seen){record->start_ns, 0};
    struct seen *seen = &reader->seen[number];
    seen->attempt += record->start_ns > seen->start_ns;
    seen->start_ns = LP_MAX(seen->start_ns, record->start_ns);
    return seen->attempt;
}

static struct lp_slice up_to(struct lp_slice text, char end)
{
    const char *at = memchr(text.data, end, text.size);
    return (struct lp_slice){text.data, at ? (size_t)(at - text.data) : text.size};
}

static void add_job(struct reader *reader, const struct job *job)
{
    struct lp_task_set *set = reader->reading->set;
    if (up_to(job->texts[ID], '.').size < job->texts[ID].size) {
        lp_task_set_leave_out(set, "job_step", reader->stream->name, job->line);
        return;
    }
    reader->id.size = 0;
    if (lp_interner_add(&reader->clusters, job->texts[CLUSTER]) > 0 && job->texts[ID].size > 0) {
        lp_buffer_add(&reader->id, job->texts[CLUSTER]);
        lp_buffer_add_byte(&reader->id, ':');
    }
    const size_t prefix = reader->id.size;
    lp_buffer_add(&reader->id, job->texts[ID]);
    struct lp_task_record record = lp_task_record_blank();
    record.id = record.version = lp_buffer_slice(&reader->id);
    record.version.size = prefix + up_to(job->texts[ID], '_').size;
    record.name = job->texts[NAME];
    record.pool = job->texts[PARTITION];
    record.host = job->texts[NODES];
    record.status = up_to(job->texts[STATE], ' '); /* "CANCELLED by 1000" */
    memcpy(record.columns, job->texts + NAMED, sizeof record.columns);
    fill_times(job, &record);
    record.attempt = attempt_of(reader, &record);
    record.flags = lp_task_status_flags(record.status) | LP_TASK_OWN_READY;
    record.flags |= reader->has_submit ? 0 : LP_TASK_UNQUEUED;
    record.left_out = job->left_out;
    record.file = reader->stream->name;
    record.line = job->line;
    lp_task_set_add(set, &record);
    int64_t cores = 0;
    if (lp_number_parse_integer(job->texts[CPUS], &cores))
        lp_task_set_take_cores(set, cores);
}

static int check_columns(struct reader *reader, uint64_t line)
{
    const int *columns = reader->columns;
    reader->has_submit = columns[SUBMIT] != LP_NO_COLUMN || columns[ELIGIBLE] != LP_NO_COLUMN;
    if ((columns[START] != LP_NO_COLUMN) + (columns[END] != LP_NO_COLUMN) +
            (columns[ELAPSED] != LP_NO_COLUMN) >=
        2)
        return 0;
    return lp_error_invalid(reader->reading->err,
                            "%s:%" PRIu64 ": this output of sacct lacks Start or End; use " EXPORT,
                            reader->stream->name, line);
}

static const char *names_of(const struct reader *reader, size_t field)
{
    const struct lp_task_set *set = reader->reading->set;
    return field < NAMED                       ? headers[field]
           : field - NAMED < set->column_count ? set->column_names[field - NAMED]
                                               : "";
}

/* sacct's own text. */

static bool is_ruler(struct lp_slice line)
{
    size_t dashes = 0, spaces = 0;
    for (size_t i = 0; i < line.size; i++) {
        dashes += line.data[i] == '-';
        spaces += line.data[i] == ' ';
    }
    return dashes > 0 && dashes + spaces == line.size;
}

/* How many lines stand above a header that sacct wrote, or -1 if there is none. */
static int find_header(struct lp_slice head)
{
    for (int above = 0; above < LP_LIMIT_TITLE_LINES && head.size > 0; above++) {
        const struct lp_slice line = lp_lines_take(&head);
        struct lp_slice rest = head;
        if (lp_slice_contains(line, "JobID") && !lp_slice_contains(line, "\"") &&
            (lp_slice_contains(line, "|") || is_ruler(lp_lines_take(&rest))))
            return above;
    }
    return -1;
}

static void split(struct reader *reader, struct lp_slice line)
{
    reader->piece_count = 0;
    for (size_t i = 0; reader->edges && i < reader->width; i++) {
        const size_t from = LP_MIN(reader->edges[i], line.size);
        const size_t to =
            i + 1 < reader->width ? LP_MIN(reader->edges[i + 1], line.size) : line.size;
        *LP_APPEND(reader->pieces, reader->piece_count) =
            (struct lp_slice){line.data + from, to - from};
    }
    for (bool more = !reader->edges; more;) {
        const struct lp_slice piece = up_to(line, '|');
        *LP_APPEND(reader->pieces, reader->piece_count) = piece;
        more = piece.size < line.size;
        line = lp_slice_after(line, piece.size + more);
    }
}

static void find_columns(struct reader *reader)
{
    reader->free_text = lp_alloc(reader->width);
    for (size_t i = 0; i < reader->width; i++)
        reader->free_text[i] = lp_header_matches(reader->pieces[i], FREE_TEXT);
    for (size_t field = 0; field < FIELD_COUNT; field++) {
        const char *names = names_of(reader, field);
        reader->columns[field] = LP_NO_COLUMN;
        for (struct lp_slice name; lp_header_next_name(&names, &name);)
            for (size_t i = 0; reader->columns[field] == LP_NO_COLUMN && i < reader->width; i++)
                if (lp_header_is(reader->pieces[i], name))
                    reader->columns[field] = (int)i;
    }
}

static int read_header(struct reader *reader, int above)
{
    struct lp_slice head = lp_stream_peek(reader->stream), line = {"", 0};
    for (int i = 0; i <= above; i++)
        line = lp_lines_take(&head);
    const struct lp_slice ruler = lp_lines_take(&head);
    for (size_t i = 0; !lp_slice_contains(line, "|") && i < ruler.size; i++)
        if (ruler.data[i] == '-' && (i == 0 || ruler.data[i - 1] == ' '))
            *LP_APPEND(reader->edges, reader->width) = i;
    split(reader, line);
    reader->width = reader->piece_count;
    find_columns(reader);
    int rc = 0;
    for (int i = 0; rc >= 0 && i <= above; i++)
        rc = lp_stream_line(reader->stream, &line, reader->reading->err);
    return rc < 0 ? rc : check_columns(reader, reader->stream->line);
}

static bool read_time(const struct reader *reader, struct lp_slice text, int64_t *out_ns)
{
    struct lp_timestamp stamp;
    *out_ns = LP_TASK_NO_TIME;
    if (is_unset(text))
        return true;
    if (!lp_timestamp_parse(text, reader->reading->options->locale.date_order, &stamp))
        return lp_timestamp_parse_number(text, out_ns) && *out_ns >= LP_TASK_YEAR_2000_NS;
    *out_ns = stamp.ns;
    return stamp.has_year && !stamp.ambiguous;
}

/* Whether the ids and times among the columns in (after, end) are such, `shift` pieces further on.
 */
static bool fits(const struct reader *reader, size_t after, size_t end, size_t shift)
{
    for (size_t field = 0; field < NAMED; field++) {
        const size_t column = (size_t)reader->columns[field];
        if (column <= after || column >= end || (field != ID && field < CPUS))
            continue;
        const struct lp_slice text = reader->pieces[column + shift];
        int64_t ns = 0;
        if (text.size == 0 || (field >= SUBMIT ? *text.data == '0' || !read_time(reader, text, &ns)
                                               : !lp_is_digit(*text.data)))
            return false;
    }
    return true;
}

/* Gives surplus pieces back to the free text that they are of: to each such column, the fewest with
 * which the columns up to the next one fit. False if that leaves some over. */
static bool join_pieces(struct reader *reader)
{
    struct lp_slice *pieces = reader->pieces;
    const size_t surplus = reader->piece_count - reader->width;
    size_t shift = 0;
    for (size_t column = 0; surplus > 0 && column < reader->width; column++) {
        pieces[column] = pieces[column + shift];
        if (!reader->free_text[column])
            continue;
        size_t next = column + 1;
        while (next < reader->width && !reader->free_text[next])
            next++;
        const size_t before = shift;
        shift = next == reader->width ? surplus : shift;
        while (shift <= surplus && !fits(reader, column, next, shift))
            shift++;
        if (shift > surplus)
            return false;
        const struct lp_slice last = pieces[column + shift];
        if (shift > before)
            pieces[column].size = (size_t)(last.data - pieces[column].data) + last.size;
    }
    return shift == surplus;
}

static int add_row(struct reader *reader, uint64_t line)
{
    struct lp_task_set *set = reader->reading->set;
    split(reader, lp_buffer_slice(&reader->row));
    if (reader->piece_count < reader->width || !join_pieces(reader)) {
        lp_task_set_leave_out(
            set, reader->piece_count < reader->width ? "too_few_fields" : "too_many_fields",
            reader->stream->name, line);
        return 0;
    }
    struct job job = {.line = line};
    for (size_t field = 0; field < FIELD_COUNT; field++)
        job.texts[field] = reader->columns[field] == LP_NO_COLUMN
                               ? lp_slice_of("")
                               : lp_slice_trim(reader->pieces[reader->columns[field]]);
    if (lp_header_matches(job.texts[ID], headers[ID])) {
        lp_task_set_leave_out(set, "repeated_header", reader->stream->name, line);
        return 0;
    }
    for (size_t field = SUBMIT; field <= END; field++)
        if (!read_time(reader, job.texts[field], &job.times_ns[field]))
            return lp_error_invalid(reader->reading->err,
                                    "%s:%" PRIu64 ": %s is in none of sacct's usual forms; unset "
                                    "SLURM_TIME_FORMAT, or give --date-order if the year is last",
                                    reader->stream->name, line, headers[field]);
    add_job(reader, &job);
    return 0;
}

static size_t count_bars(struct lp_slice line)
{
    size_t count = 0;
    for (size_t i = 0; i < line.size; i++)
        count += line.data[i] == '|';
    return count;
}

/* A command line or a comment may go on over several lines, so a row is gathered until it is whole.
 */
static int read_text(struct reader *reader, int above)
{
    struct lp_stream *stream = reader->stream;
    int rc = read_header(reader, above);
    uint64_t first = 0;
    size_t bars = 0;
    bool ends_line = true;
    for (struct lp_slice line;
         rc >= 0 && (rc = lp_stream_line(stream, &line, reader->reading->err)) > 0;) {
        if (first == 0 && (lp_slice_trim(line).size == 0 || is_ruler(line) || *line.data == '#'))
            continue;
        const size_t own_bars = count_bars(line);
        if (first > 0 && own_bars + 1 >= reader->width) {
            add_row(reader, first);
            first = bars = reader->row.size = 0;
        }
        first = first ? first : stream->line;
        bars += own_bars;
        ends_line = line.data[line.size] == '\n';
        lp_buffer_add(&reader->row, line);
        if (reader->edges || bars + 1 >= reader->width) {
            rc = add_row(reader, first);
            first = bars = reader->row.size = 0;
        }
    }
    if (rc < 0 || first == 0)
        return rc;
    if (ends_line)
        return add_row(reader, first);
    return lp_error_invalid(reader->reading->err,
                            "%s:%" PRIu64
                            ": the file is cut short: its last row has %zu of %zu fields",
                            stream->name, first, bars + 1, reader->width);
}

/* The other two forms. */

static int read_table(struct reader *reader)
{
    struct lp_task_set *set = reader->reading->set;
    LP_AUTO(lp_reasons_done) struct lp_reasons left_out = {0};
    LP_AUTO(lp_table_closep) struct lp_table_reader *table = NULL;
    const struct lp_table_options options = {ALL_HEADERS, reader->reading->options->locale,
                                             &left_out};
    int rc = lp_table_open(reader->stream, &options, &table, reader->reading->err);
    if (rc < 0)
        return rc;
    for (size_t field = 0; field < FIELD_COUNT; field++)
        reader->columns[field] = lp_table_find(table, names_of(reader, field));
    rc = check_columns(reader, lp_table_line(table));
    while (rc >= 0 && (rc = lp_table_next(table)) > 0) {
        struct job job = {.line = lp_table_line(table)};
        for (size_t field = 0; field < FIELD_COUNT; field++)
            job.texts[field] = lp_table_text(table, reader->columns[field]);
        for (size_t field = SUBMIT; field <= END; field++) {
            job.times_ns[field] = LP_TASK_NO_TIME;
            if (!is_unset(job.texts[field]) &&
                (!lp_table_time(table, reader->columns[field], &job.times_ns[field]) ||
                 job.times_ns[field] < LP_TASK_YEAR_2000_NS))
                job.left_out = "bad_time";
        }
        add_job(reader, &job);
    }
    set->read += lp_reasons_total(&left_out);
    lp_reasons_merge(&set->left_out, &left_out);
    return rc;
}

static void read_json_job(struct reader *reader, struct lp_extractor *extractor)
{
    struct job job = {.line = lp_pull_line(&extractor->pull)};
    struct lp_extracted fields = {0};
    while (lp_extractor_next(extractor, &fields) != LP_EXTRACT_END)
        ;
    for (int field = 0; field < FIELD_COUNT; field++) {
        const struct lp_slice text =
            field < NAMED ? fields.slots[field] : fields.columns[field - NAMED];
        job.texts[field] = text.size > 0 ? text : lp_slice_of("");
    }
    for (size_t field = SUBMIT; field <= END; field++)
        job.times_ns[field] = lp_extractor_time(extractor, job.texts[field], &job.left_out);
    add_job(reader, &job);
    lp_extractor_forget(extractor);
}

static int read_json(struct reader *reader)
{
    struct lp_task_reading *reading = reader->reading;
    LP_AUTO(lp_extractor_done)
    struct lp_extractor extractor = lp_extractor_start(
        field_paths, reading->set, reading->options->locale, reader->stream, reading->err);
    struct lp_pull *pull = &extractor.pull;
    reader->has_submit = true;
    while (lp_pull_record(pull)) {
        struct lp_extracted ignored = {0};
        for (bool in = lp_pull_object(pull); in && lp_extractor_next(&extractor, &ignored) == JOBS;)
            for (bool listed = lp_pull_array(pull); listed && lp_pull_item(pull);)
                if (lp_pull_object(pull))
                    read_json_job(reader, &extractor);
    }
    return pull->rc;
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice head = sample->text;
    if (lp_json_sniff(head))
        return lp_json_sniff_key(head, "jobs/time/submission");
    if (lp_table_sniff(head, "version|pool|scheduled|finish|depends_on") > 0)
        return false;
    if (find_header(head) >= 0)
        return true;
    return lp_table_sniff(head, "JobID|JobIDRaw") > 0 &&
           lp_table_sniff(head, "Submit|Eligible") > 0 &&
           lp_table_sniff(head, "Partition|JobName|State") > 0 &&
           lp_table_sniff(head, "End|Elapsed") > 0;
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    LP_AUTO(reader_done) struct reader reader = {.reading = reading, .stream = stream};
    if (lp_json_sniff(lp_stream_peek(stream)))
        return read_json(&reader);
    const int above = find_header(lp_stream_peek(stream));
    return above >= 0 ? read_text(&reader, above) : read_table(&reader);
}

const struct lp_file_format lp_slurm_format = {
    .name = "slurm",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
