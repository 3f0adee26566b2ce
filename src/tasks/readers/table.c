/* The plain table: id, version, pool, scheduled, start, finish, depends_on, and a few more.
 *
 * - Starts that all lie between 36,000 and 55,000, some with fractions, may be a spreadsheet's
 *   day numbers. They are an error without a unit.
 * - Without `scheduled` or `wait`, a column of times whose name speaks of queueing, submitting,
 *   creating, arriving or waiting is used, with a warning, if it is the only one and holds dates
 *   before the starts. Otherwise it is an error that asks for `--column`. Such dates under any
 *   other name draw a warning. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/time_unit.h"
#include "tasks/pending.h"
#include "tasks/readers/readers.h"
#include "tasks/readers/status_words.h"
#include "tasks/set.h"
#include "text/format.h"
#include "text/table/header.h"
#include "text/table/table.h"
#include "text/timestamp.h"

/* A table's list of ids is cut at spaces, commas and semicolons, which ids may themselves hold. */

#define SEPARATORS " \t\n,;[]'\""
#define MOST_PIECES 32

/* An id's pieces, each followed by one space. */
struct form {
    char text[1024];
    size_t size;
};

struct index {
    struct lp_interner forms;
    uint32_t *ids; /* For each form. */
};

/* False if it does not fit. */
static bool add_pieces(struct form *form, const char *text)
{
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        size_t size = strcspn(text, SEPARATORS);
        if (size >= sizeof form->text - form->size)
            return false;
        memcpy(form->text + form->size, text, size);
        form->size += size;
        form->text[form->size++] = ' ';
        text += size;
    }
    return true;
}

static void add_id(struct index *index, const char *text, uint32_t id)
{
    if (!strpbrk(text, SEPARATORS))
        return;
    struct form form = {0};
    uint32_t count = index->forms.count;
    if (add_pieces(&form, text) &&
        lp_interner_add(&index->forms, (struct lp_slice){form.text, form.size}) == count)
        *LP_APPEND(index->ids, count) = id;
}

/* How many of these links make one id, which is left in `out`. */
static uint32_t take_link(const struct lp_task_set *set, const struct index *index,
                          uint32_t version, const struct lp_task_link *links, uint32_t count,
                          struct lp_task_link *out)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer text = {0};
    struct form form = {0};
    uint32_t taken = 1;
    bool unknown = false;
    *out = links[0];
    for (uint32_t i = 0; i < LP_MIN(count, MOST_PIECES) && links[i].kind == out->kind; i++) {
        if (!add_pieces(&form, lp_task_ids_text(&set->ids, links[i].id, &text).data))
            break;
        unknown |= lp_task_set_find(set, links[i].id, version) == LP_NO_TASK;
        uint32_t found = lp_interner_find(&index->forms, (struct lp_slice){form.text, form.size});
        if (unknown && found != LP_NO_NAME) {
            out->id = index->ids[found];
            taken = i + 1;
        }
    }
    return taken;
}

/* Once all ids are known: in the tasks from number `first` on, neighbouring links that do not all
 * name a task, but together spell an id, become one link to it. The longest such id is taken. */
static void rejoin_split_ids(struct lp_task_set *set, uint32_t first)
{
    struct index index = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer text = {0};
    for (uint32_t i = 0; i < set->count; i++)
        add_id(&index, lp_task_ids_text(&set->ids, set->tasks[i].id, &text).data, set->tasks[i].id);
    for (uint32_t i = first; index.ids && i < set->count; i++) {
        struct lp_task *task = &set->tasks[i];
        uint32_t kept = 0;
        for (uint32_t at = 0; at < task->link_count;) {
            struct lp_task_link *links = &set->links[task->first_link];
            struct lp_task_link link;
            at += take_link(set, &index, task->version, links + at, task->link_count - at, &link);
            links[kept++] = link;
        }
        task->link_count = kept;
    }
    lp_interner_done(&index.forms);
    free(index.ids);
}

enum column {
    ID,
    VERSION,
    POOL,
    SCHEDULED,
    START,
    FINISH,
    DEPENDS_ON,
    DURATION,
    READY,
    WAIT,
    NAME,
    HOST,
    STATUS,
    ATTEMPT,
    PRIORITY,
    GROUP,
    GROUP_HOSTS,
    GROUP_ORDER,
    BUILD,
    REQUESTER,
    GENERATED_BY,
    DISPLAY_ONLY,
    MEMBERS,
    COLUMN_COUNT,
};

static const char *const aliases[COLUMN_COUNT] = {
    [ID] = "id|task_id|job_id|task|job",
    [VERSION] = "version|version_id|pipeline_id|pipeline|run_id",
    [POOL] = "pool|distro|distro_id|queue|partition",
    [SCHEDULED] = ("scheduled|scheduled_time|scheduled_at|scheduled_s|queued|queued_at|submitted|"
                   "submitted_at|created_at|submit|submit_time"),
    [START] = "start|start_time|started|started_at|start_s|start_date|begin|begin_time",
    [FINISH] =
        ("finish|finish_time|finished|finished_at|finish_s|end|end_time|ended_at|completed_at|"
         "end_date|stopped_at|ended|completed"),
    [DEPENDS_ON] = "depends_on|dependencies|depends|deps|needs|parents",
    [DURATION] = "duration|duration_s|runtime",
    [READY] = "ready|ready_time|ready_at|ready_s|dependencies_met_time|eligible|runnable_at",
    [WAIT] = "wait|wait_s|wait_time|queued_duration|queue_duration",
    [NAME] = "name|display_name",
    [HOST] = "host|host_id|runner",
    [STATUS] = "status|conclusion|result",
    [ATTEMPT] = "attempt|execution|run_attempt",
    [PRIORITY] = "priority",
    [GROUP] = "task_group|group",
    [GROUP_HOSTS] = "task_group_max_hosts",
    [GROUP_ORDER] = "task_group_order",
    [BUILD] = "build|build_id",
    [REQUESTER] = "requester|kind",
    [GENERATED_BY] = "generated_by",
    [DISPLAY_ONLY] = "display_only",
    [MEMBERS] = "execution_tasks",
};

struct reader {
    struct lp_table_reader *table;
    struct lp_task_set *set;
    const char *file;
    const struct lp_task_file_options *options;
    const char *names[COLUMN_COUNT]; /* The aliases, or what --column says. */
    char *guess; /* The header of the column that was taken for the queue time. */
    int columns[COLUMN_COUNT], named[LP_TASK_MAX_COLUMNS];
    bool has[COLUMN_COUNT]; /* In the header, or in the first records. */
    enum lp_task_clock clock;
    bool has_unnumbered; /* A row whose attempt could not be read. */
    bool ids_have_commas;
    /* A part starts without the rest. */
    struct lp_reasons left_out;
    struct lp_pending_tasks pending;
    bool is_part; /* It reads batches, and owns only what is pending. */
};

static void reader_done(struct reader *reader)
{
    lp_table_close(reader->table);
    free(reader->guess);
    lp_reasons_done(&reader->left_out);
    lp_pending_tasks_done(&reader->pending);
}

/* The column that "ROLE=NAME" names, or COLUMN_COUNT. A role is a column's first alias. */
static size_t role_of(const char *text)
{
    const size_t size = strcspn(text, "=");
    size_t i = 0;
    while (i < COLUMN_COUNT && (!text[size] || strcspn(aliases[i], "|") != size ||
                                strncmp(aliases[i], text, size) != 0))
        i++;
    return i;
}

int lp_task_column_check(const char *text, struct lp_error *err)
{
    if (role_of(text) < COLUMN_COUNT)
        return 0;
    return lp_error_invalid(
        err,
        "\"%s\" is not ROLE=COLUMN, with a role such as id, name, version, pool, "
        "scheduled, ready, wait, start, finish, duration or depends_on",
        text);
}

static char *all_aliases(const char *const *names)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        fprintf(out, "%s%s", names[i], *names[i] ? "|" : "");
    fclose(out);
    return text;
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    LP_AUTO(lp_freep) char *names = all_aliases(aliases);
    return lp_table_sniff(sample->text, names) >= 2;
}

static bool is_named(const struct reader *reader, size_t column)
{
    return reader->names[column] != aliases[column];
}

/* A column that --column gives to one role has no other. */
static int find_columns(struct reader *reader, struct lp_error *err)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        reader->has[i] = lp_table_find(reader->table, reader->names[i]) != LP_NO_COLUMN;
        reader->columns[i] = *reader->names[i]
                                 ? lp_table_find_optional(reader->table, reader->names[i])
                                 : LP_NO_COLUMN;
        if (is_named(reader, i) && *reader->names[i] && !reader->has[i])
            return lp_error_invalid(
                err, "%s:%" PRIu64 ": there is no column \"%s\", which --column names",
                reader->file, lp_table_line(reader->table), reader->names[i]);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        for (size_t j = 0; !is_named(reader, i) && j < COLUMN_COUNT; j++) {
            const bool rival = (i == SCHEDULED && j == WAIT) || (i == FINISH && j == DURATION);
            if (is_named(reader, j) && reader->has[j] &&
                (rival || reader->columns[j] == reader->columns[i])) {
                reader->has[i] = false;
                reader->columns[i] = LP_NO_COLUMN;
            }
        }
    }
    return 0;
}

static int open_table(struct reader *reader, struct lp_stream *stream, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *names = all_aliases(reader->names);
    struct lp_table_options options = {names, reader->options->locale, &reader->left_out};
    int rc = lp_table_open(stream, &options, &reader->table, err);
    if (rc == 0)
        rc = find_columns(reader, err);
    if (rc < 0)
        return rc;
    if (!reader->has[ID] && reader->has[NAME])
        reader->columns[ID] = reader->columns[NAME];

    const char *missing = !reader->has[ID] && !reader->has[NAME]           ? "id"
                          : !reader->has[FINISH] && !reader->has[DURATION] ? "finish"
                          : !reader->has[START] && reader->has[FINISH]     ? "start"
                                                                           : NULL;
    if (missing)
        return lp_error_invalid(err,
                                "%s:%" PRIu64 ": there is no column \"%s\"; a table of tasks has "
                                "id, version, pool, scheduled, start, finish, depends_on. "
                                "--column %s=NAME names another",
                                stream->name, lp_table_line(reader->table), missing, missing);
    return 0;
}

static struct lp_slice text_of(const struct reader *reader, enum column column)
{
    return lp_table_text(reader->table, reader->columns[column]);
}

/* A spreadsheet counts days from the end of 1899. */
#define DAY_NUMBER_OF_1970 25569
#define DAY_S 86400

static bool is_length(enum column column)
{
    return column == DURATION || column == WAIT;
}

/* As lp_table_time(), but a bare number under a header with no unit is in that of --unit. */
static bool read_time(const struct reader *reader, int column, bool length, int64_t *out_ns)
{
    const char *unit = reader->options->time_unit;
    double value = 0;
    if (!unit || lp_time_unit_ns(lp_table_header_unit(reader->table, column)) > 0 ||
        !lp_table_number(reader->table, column, &value))
        return lp_table_time(reader->table, column, out_ns);
    double ns = value * (double)lp_time_unit_ns(lp_slice_of(unit));
    if (strcmp(unit, "day") == 0) {
        /* Days are saved with too few digits to hit a whole second. */
        const double seconds = (value - (length ? 0 : DAY_NUMBER_OF_1970)) * DAY_S;
        ns = fabs(seconds - round(seconds)) < 0.05 ? round(seconds) * 1e9
                                                   : round(seconds * 1e3) * 1e6;
    }
    if (fabs(ns) > 9e18)
        return false;
    *out_ns = llround(ns);
    return true;
}

static bool has_any(const char *header, const char *words)
{
    for (struct lp_slice word; lp_header_next_name(&words, &word);) {
        LP_AUTO(lp_freep) char *text = lp_strndup(word.data, word.size);
        if (strcasestr(header, text))
            return true;
    }
    return false;
}

/* What the first rows show of a column that has no role. */
struct suspect {
    int column;
    bool by_name;           /* It speaks of queueing. */
    size_t times, instants; /* Values that are times; those on the calendar, by the start. */
};

struct preview {
    size_t rows, day_numbers, fractions;
    struct suspect *suspects;
    size_t suspect_count;
};

static void find_suspects(const struct reader *ahead, struct preview *preview)
{
    if (ahead->has[SCHEDULED] || ahead->has[WAIT] || is_named(ahead, SCHEDULED))
        return;
    for (int column = 0; column < lp_table_column_count(ahead->table); column++) {
        const char *header = lp_table_header(ahead->table, column);
        bool taken = false;
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            taken |= ahead->columns[i] == column;
        if (!taken && !has_any(header, "_id|_by|count|length|depth|size|position|number"))
            *LP_APPEND(preview->suspects, preview->suspect_count) = (struct suspect){
                .column = column,
                .by_name =
                    has_any(header, "queu|submi|schedul|creat|arriv|pending|wait|requested_at")};
    }
}

static void preview_row(struct reader *reader, const struct reader *ahead, struct preview *preview)
{
    struct lp_timestamp timestamp;
    int64_t ns = 0;
    const bool is_date = lp_timestamp_parse(text_of(ahead, START), LP_DATE_ORDER_AUTO, &timestamp);
    const bool has_start = read_time(ahead, ahead->columns[START], false, &ns);
    const bool is_day = ns > 36000 * LP_SECOND_NS && ns < 55000 * LP_SECOND_NS;
    preview->rows += has_start;
    preview->day_numbers += is_day;
    preview->fractions += is_day && ns % LP_SECOND_NS != 0;
    if (is_date || ns >= LP_TASK_YEAR_2000_NS)
        reader->clock = LP_TASK_CLOCK_CALENDAR;
    for (size_t i = 0; i < preview->suspect_count; i++) {
        struct suspect *suspect = &preview->suspects[i];
        int64_t at_ns = 0;
        suspect->times += read_time(ahead, suspect->column, false, &at_ns);
        suspect->instants += at_ns >= LP_TASK_YEAR_2000_NS && (at_ns <= ns || !has_start);
    }
}

/* Under any other name they may as well be a commit's, so they are pointed out and not used. */
static void note_earlier_dates(const struct reader *reader, const struct reader *ahead,
                               const struct preview *preview)
{
    for (size_t i = 0; !ahead->has[READY] && i < preview->suspect_count; i++) {
        const struct suspect *suspect = &preview->suspects[i];
        if (suspect->instants == 0 || 10 * suspect->instants < 9 * suspect->times)
            continue;
        const char *header = lp_table_header(ahead->table, suspect->column);
        lp_task_set_note(reader->set,
                         "The column \"%s\" of %s holds dates before the starts. If it is when a "
                         "task was queued, give --column 'scheduled=%s'.",
                         header, reader->file, header);
        return;
    }
}

/* One column of dates that come before the starts is the queue time. Anything less sure is asked.
 */
static int take_suspect(struct reader *reader, const struct reader *ahead,
                        const struct preview *preview, struct lp_error *err)
{
    const struct suspect *found = NULL;
    size_t count = 0;
    for (size_t i = preview->suspect_count; i-- > 0;) {
        if (preview->suspects[i].by_name && preview->suspects[i].times > 0) {
            found = &preview->suspects[i];
            count++;
        }
    }
    if (!found) {
        note_earlier_dates(reader, ahead, preview);
        return 0;
    }
    const char *header = lp_table_header(ahead->table, found->column);
    if (count > 1 || 10 * found->instants < 9 * found->times)
        return lp_error_invalid(
            err,
            "%s: the column \"%s\" looks like a queue time. If it is when a task "
            "was queued, give --column 'scheduled=%s'; if how long, --column "
            "'wait=%s'; if neither, --column scheduled=",
            reader->file, header, header, header);
    reader->names[SCHEDULED] = reader->guess = lp_strdup(header);
    lp_task_set_note(reader->set,
                     "The column \"%s\" of %s is taken as the time at which a task was queued. "
                     "--column scheduled=NAME names another.",
                     header, reader->file);
    return 0;
}

/* Whether 0 is a time or means "not set", and what an unknown column is, depends on the other rows,
 * so the first are read twice. Other errors are left for the second reading. */
static int preview_table(struct reader *reader, struct lp_slice head, struct lp_error *err)
{
    struct lp_error ignored;
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    LP_AUTO(reader_done) struct reader ahead = *reader;
    if (lp_stream_open_memory("", head, &stream, &ignored) < 0 ||
        open_table(&ahead, stream, &ignored) < 0)
        return 0;
    reader->clock = ahead.has[START] ? LP_TASK_CLOCK_RELATIVE : LP_TASK_CLOCK_NONE;
    if (!ahead.has[START])
        return 0;
    struct preview preview = {0};
    find_suspects(&ahead, &preview);
    while (lp_table_next(ahead.table) > 0)
        preview_row(reader, &ahead, &preview);
    int rc = take_suspect(reader, &ahead, &preview, err);
    free(preview.suspects);
    const char *header = lp_table_header(ahead.table, ahead.columns[START]);
    if (rc < 0 || reader->options->time_unit || preview.day_numbers < preview.rows ||
        preview.fractions == 0 || strcasecmp(header, "start_s") == 0 ||
        lp_time_unit_ns(lp_table_header_unit(ahead.table, ahead.columns[START])) > 0)
        return rc;
    return lp_error_invalid(err,
                            "%s: the times could be a spreadsheet's day numbers or seconds; say "
                            "which with --unit day or --unit s",
                            reader->file);
}

/* Brackets may hold anything, such as "UTC", so only numbers that are no dates draw a remark. */
static void note_unknown_units(const struct reader *reader)
{
    static const enum column times[] = {SCHEDULED, START, FINISH, READY, DURATION};
    for (size_t i = 0; i < LP_COUNT(times); i++) {
        int column = reader->columns[times[i]];
        struct lp_slice unit = lp_table_header_unit(reader->table, column);
        bool counts =
            times[i] == DURATION ? !reader->has[FINISH] : reader->clock != LP_TASK_CLOCK_CALENDAR;
        if (counts && !reader->options->time_unit && unit.size > 0 && lp_time_unit_ns(unit) == 0 &&
            !memchr(unit.data, ':', unit.size))
            lp_task_set_note(reader->set,
                             "The column \"%s\" of %s names no unit that is known, so its numbers "
                             "were read as seconds. The units are ns, us, ms, s, min and h.",
                             lp_table_header(reader->table, column), reader->file);
    }
}

static bool is_blank(struct lp_slice text)
{
    static const char *const blanks[] = {"", "-", "null", "none", "na", "n/a", "nan", "nat", "\\n"};
    for (size_t i = 0; text.size <= 4 && i < LP_COUNT(blanks); i++)
        if (lp_slice_is_like(text, blanks[i]))
            return true;
    return false;
}

static int64_t time_of(struct reader *reader, enum column column, struct lp_task_record *record)
{
    int64_t ns = LP_TASK_NO_TIME;
    if (text_of(reader, column).size == 0)
        return ns;
    if (!read_time(reader, reader->columns[column], is_length(column), &ns) &&
        !is_blank(text_of(reader, column)))
        record->left_out = "bad_time";
    return ns;
}

static bool integer_of(struct reader *reader, enum column column, int32_t *out)
{
    double value;
    if (!lp_table_number(reader->table, reader->columns[column], &value))
        return false;
    *out = (int32_t)LP_MAX(INT32_MIN, LP_MIN(value, INT32_MAX));
    return true;
}

static void read_times(struct reader *reader, struct lp_task_record *record)
{
    record->clock = reader->clock;
    record->scheduled_ns = time_of(reader, SCHEDULED, record);
    record->start_ns = reader->has[START] ? time_of(reader, START, record) : 0;
    record->finish_ns = time_of(reader, FINISH, record);
    record->ready_ns = time_of(reader, READY, record);
    int64_t run_ns = reader->has[FINISH] ? LP_TASK_NO_TIME : time_of(reader, DURATION, record);
    if (run_ns != LP_TASK_NO_TIME && record->start_ns != LP_TASK_NO_TIME &&
        __builtin_add_overflow(record->start_ns, run_ns, &record->finish_ns))
        record->left_out = "bad_time";

    if (record->ready_ns != LP_TASK_NO_TIME)
        record->flags |= LP_TASK_OWN_READY;
    const bool by_wait = !reader->has[SCHEDULED] && reader->has[WAIT] && reader->has[START];
    const int64_t wait_ns = by_wait ? time_of(reader, WAIT, record) : LP_TASK_NO_TIME;
    if (wait_ns >= 0 && record->start_ns > INT64_MIN + wait_ns)
        record->scheduled_ns = record->start_ns - wait_ns;
    if (!reader->has[SCHEDULED] && record->scheduled_ns == LP_TASK_NO_TIME) {
        record->scheduled_ns = record->ready_ns;
        record->flags |= reader->has[READY] ? 0 : LP_TASK_UNQUEUED;
    }
}

/* Ids between spaces. People also write "a, b", and data frames "['a', 'b']". */
static void link_each(struct reader *reader, enum column column, enum lp_task_link_kind kind)
{
    struct lp_slice text = text_of(reader, column);
    if (text.size == 0)
        return;
    if (is_blank(text)) {
        lp_pending_tasks_link_if_known(&reader->pending, kind, text);
        return;
    }
    bool bracketed = text.size > 1 && *text.data == '[' && text.data[text.size - 1] == ']';
    size_t start = 0;
    for (size_t at = 0; at <= text.size; at++) {
        char c = (char)(at < text.size ? text.data[at] : ' ');
        bool no_break = lp_slice_starts(lp_slice_after(text, at), LP_NO_BREAK_SPACE);
        if (lp_is_space(c) || no_break || ((c == ',' || c == ';') && !reader->ids_have_commas) ||
            (bracketed && strchr("[],'\"", c))) {
            lp_pending_tasks_link(&reader->pending, kind,
                                  (struct lp_slice){text.data + start, at - start},
                                  LP_TASK_NO_TIME);
            at += no_break;
            start = at + 1;
        }
    }
}

static void note_unnumbered(struct reader *reader)
{
    if (!reader->has[ATTEMPT] || reader->has_unnumbered)
        return;
    reader->has_unnumbered = true;
    if (reader->is_part)
        return;
    lp_task_set_note(reader->set,
                     "%s:%" PRIu64 ": the attempt is not a number, so the row is taken as a first "
                     "attempt, as are any others like it",
                     reader->file, lp_table_line(reader->table));
}

static void read_row(struct reader *reader)
{
    struct lp_task_record *record = lp_pending_tasks_next(&reader->pending);
    record->id = text_of(reader, ID);
    record->name = text_of(reader, NAME);
    record->version = text_of(reader, VERSION);
    record->pool = text_of(reader, POOL);
    record->host = text_of(reader, HOST);
    record->status = text_of(reader, STATUS);
    record->group = text_of(reader, GROUP);
    record->build = text_of(reader, BUILD);
    for (size_t i = 0; i < reader->set->column_count; i++)
        record->columns[i] = lp_table_text(reader->table, reader->named[i]);
    read_times(reader, record);

    int32_t attempt = 0, hosts = 0;
    /* Attempt 0 is then a guess, which must not show how the file counts them. */
    if (!integer_of(reader, ATTEMPT, &attempt) || attempt < 0) {
        record->flags |= LP_TASK_UNNUMBERED;
        note_unnumbered(reader);
    }
    record->attempt = (uint32_t)LP_MAX(attempt, 0);
    integer_of(reader, GROUP_ORDER, &record->group_order);
    record->flags |=
        lp_task_status_flags(record->status) | lp_task_requester_flags(text_of(reader, REQUESTER));
    record->flags |= integer_of(reader, PRIORITY, &record->priority) ? LP_TASK_PRIORITY : 0;
    record->flags |= integer_of(reader, GROUP_HOSTS, &hosts) && hosts == 1 ? LP_TASK_ONE_HOST : 0;
    record->flags |= lp_slice_is_like(text_of(reader, DISPLAY_ONLY), "true") ? LP_TASK_DISPLAY : 0;
    record->file = reader->file;
    record->line = lp_table_line(reader->table);

    reader->ids_have_commas |= memchr(record->id.data, ',', record->id.size) ||
                               memchr(record->id.data, ';', record->id.size);
    link_each(reader, DEPENDS_ON, LP_TASK_NEEDS);
    link_each(reader, GENERATED_BY, LP_TASK_GENERATED_BY);
    link_each(reader, MEMBERS, LP_TASK_HAS_MEMBER);
}

/* A part cannot read the row that first shows one of these, since it bears on all that follow. */
static bool visit_row(void *context)
{
    struct reader *reader = context;
    const bool had_unnumbered = reader->has_unnumbered, had_commas = reader->ids_have_commas;
    read_row(reader);
    if (!reader->is_part)
        lp_pending_tasks_add(&reader->pending, reader->set);
    return reader->has_unnumbered == had_unnumbered && reader->ids_have_commas == had_commas;
}

static void *fork_part(const void *context, struct lp_table_reader *copy,
                       struct lp_reasons *left_out)
{
    (void)left_out;
    const struct reader *reader = context;
    struct reader *part = lp_alloc(sizeof *part);
    memcpy(part, reader, offsetof(struct reader, left_out));
    part->table = copy;
    part->is_part = true;
    return part;
}

static void join_part(void *context, void *forked)
{
    const struct reader *reader = context;
    lp_pending_tasks_add(&((struct reader *)forked)->pending, reader->set);
}

static void free_part(void *forked)
{
    lp_pending_tasks_done(&((struct reader *)forked)->pending);
    free(forked);
}

static const struct lp_table_visitor visitor = {visit_row, fork_part, join_part, .free = free_part};

/* Evergreen counts from 0 even where no first attempt is listed; others may count from 1. */
static bool counts_executions(const struct reader *reader)
{
    return reader->has[ATTEMPT] &&
           strcasecmp(lp_table_header(reader->table, reader->columns[ATTEMPT]), "execution") == 0;
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    struct lp_task_set *set = reading->set;
    const struct lp_task_file_options *options = reading->options;
    LP_AUTO(reader_done)
    struct reader reader = {.set = set, .file = stream->name, .options = options};
    memcpy(reader.names, aliases, sizeof aliases);
    for (size_t i = 0; i < options->column_count; i++)
        reader.names[role_of(options->columns[i])] = strchr(options->columns[i], '=') + 1;
    int rc = preview_table(&reader, lp_stream_peek(stream), reading->err);
    if (rc == 0)
        rc = open_table(&reader, stream, reading->err);
    if (rc < 0)
        return rc;
    note_unknown_units(&reader);
    for (size_t i = 0; i < set->column_count; i++)
        reader.named[i] = lp_table_find_optional(reader.table, set->column_names[i]);

    uint32_t first = set->count;
    rc = lp_table_visit(reader.table, &visitor, &reader);
    rejoin_split_ids(set, first);
    if (!counts_executions(&reader))
        lp_task_set_renumber_attempts(set, first);
    set->read += lp_reasons_total(&reader.left_out);
    lp_reasons_merge(&set->left_out, &reader.left_out);
    return rc;
}

const struct lp_file_format lp_task_table_format = {
    .name = "table",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
