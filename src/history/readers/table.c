#include "history/readers/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/time_unit.h"
#include "history/trend.h"
#include "result/benchmark.h"
#include "text/json/sniff.h"
#include "text/limits.h"
#include "text/number.h"
#include "text/table/header.h"
#include "text/table/table.h"
#include "text/timestamp.h"

/* Those up to LABELS tell one run from another. */
enum role {
    COMMIT,
    TIME,
    COMMITTED,
    NUMBER,
    BRANCH,
    MACHINE,
    LABELS,
    JOB,
    METRIC,
    VARIANT,
    UNIT,
    ROLE_COUNT
};

#define COMMIT_NAMES                                                                               \
    "commit|sha|git_sha|commit_sha|commit_id|commit_hash|git_commit|revision|rev|hash"
#define TIME_NAMES                                                                                 \
    "timestamp|date|datetime|when|start_time|started_at|created_at|commit_time|commit_date"
#define NUMBER_NAMES                                                                               \
    "run|night|build|run_id|run_number|build_id|build_number|index|day|week|id|number|#"
#define JOB_NAMES "job|benchmark|test|name|series|case|scenario|command|operation"
#define VALUE_NAMES "value|result"
/* Each of these is a label. */
#define LABEL_NAMES "device|disk|os|arch|platform|config|env|environment|compiler"
/* These describe the figures, and are none themselves. */
#define IGNORED_NAMES                                                                              \
    "repeat|iteration|trial|sample|iterations|samples|rounds|stddev|stdev|std|range|extra|"        \
    "message|"                                                                                     \
    "author|pr|version"
/* The likeliest columns, by which the header is found. */
#define HEADER_NAMES "commit|sha|date|timestamp|run|job|benchmark|name|metric|value|time|seconds"

static const char *const role_names[ROLE_COUNT] = {
    [COMMIT] = (COMMIT_NAMES "|version"),
    [TIME] = TIME_NAMES,
    [COMMITTED] = "committed_at|commit_time|commit_date",
    [NUMBER] = NUMBER_NAMES,
    [BRANCH] = "branch|ref",
    [MACHINE] = "machine|host|hostname|runner",
    [LABELS] = "labels",
    [JOB] = JOB_NAMES,
    [METRIC] = "metric|measure",
    [VARIANT] = "variant",
    [UNIT] = "unit|units|time_unit",
};

struct figure_column {
    int index;
    uint32_t metric; /* Where that is the same in every row, and is known; else LP_NO_NAME. */
    bool is_value;   /* The row says what it is of. */
    uint64_t numbers, others, first_other_line;
};

/* Rows with equal keys are of one run, until a metric comes again. */
struct run_link {
    uint32_t key, next;
};

struct key_runs {
    uint32_t first, last;
};

struct reader {
    struct lp_table_reader *table;
    struct lp_runs *runs;
    int columns[ROLE_COUNT];
    int *label_columns;
    size_t label_count;
    struct figure_column *figures;
    size_t figure_count;
    struct lp_interner keys;
    struct key_runs *key_runs;
    size_t key_count;
    struct run_link *links;
    size_t link_count;
    struct lp_buffer key, texts[3];
};

static void reader_done(struct reader *reader)
{
    lp_table_close(reader->table);
    free(reader->label_columns);
    free(reader->figures);
    lp_interner_done(&reader->keys);
    free(reader->key_runs);
    free(reader->links);
    lp_buffer_done(&reader->key);
    for (size_t i = 0; i < LP_COUNT(reader->texts); i++)
        lp_buffer_done(&reader->texts[i]);
}

static struct lp_slice cell(const struct reader *reader, enum role role)
{
    return lp_table_text(reader->table, reader->columns[role]);
}

static bool is_date(struct lp_slice text)
{
    struct lp_timestamp stamp;
    double number = 0;
    return !lp_number_parse(text, &number) && lp_timestamp_parse(text, LP_DAY_FIRST, &stamp) &&
           stamp.has_year;
}

/* A column called "time" holds dates or durations. Seconds since 1970 are taken for dates. */
static bool holds_dates(const struct reader *reader, int column)
{
    const struct lp_slice text = lp_table_text(reader->table, column);
    int64_t seconds = 0;
    return is_date(text) ||
           (lp_header_matches(lp_slice_of(lp_table_header(reader->table, column)), "time") &&
            lp_table_header_unit(reader->table, column).size == 0 &&
            lp_number_parse_integer(text, &seconds) && seconds > 1000000000 &&
            seconds < 4000000000);
}

/* Of every name that has a meaning here. A header with none of them need not be compared. */
struct fingerprints {
    uint32_t items[160];
    size_t count;
};

static void add_fingerprints(struct fingerprints *known, const char *names)
{
    for (struct lp_slice name; lp_header_next_name(&names, &name);) {
        assert(known->count < LP_COUNT(known->items));
        known->items[known->count++] = lp_header_fingerprint(name);
    }
}

static bool may_be_known(const struct fingerprints *known, struct lp_slice header)
{
    struct lp_slice unit;
    const uint32_t own = lp_header_fingerprint(lp_header_split(header, &unit));
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i] == own)
            return true;
    return header.size == 0;
}

/* At the first row. */
static void assign_columns(struct reader *reader)
{
    struct fingerprints known = {0};
    add_fingerprints(&known, IGNORED_NAMES "|" LABEL_NAMES "|" VALUE_NAMES);
    for (size_t role = 0; role < ROLE_COUNT; role++)
        add_fingerprints(&known, role_names[role]);
    for (int column = 0; column < lp_table_column_count(reader->table); column++) {
        const struct lp_slice header = lp_slice_of(lp_table_header(reader->table, column));
        if (reader->columns[TIME] == LP_NO_COLUMN && holds_dates(reader, column)) {
            reader->columns[TIME] = column;
            continue;
        }
        if (!may_be_known(&known, header)) {
            *LP_APPEND(reader->figures, reader->figure_count) =
                (struct figure_column){column, .metric = LP_NO_NAME};
            continue;
        }
        bool has_role = header.size == 0 || lp_header_matches(header, IGNORED_NAMES);
        for (size_t role = 0; role < ROLE_COUNT; role++)
            has_role |= lp_header_matches(header, role_names[role]);
        if (lp_header_matches(header, LABEL_NAMES))
            *LP_APPEND(reader->label_columns, reader->label_count) = column;
        else if (!has_role)
            *LP_APPEND(reader->figures, reader->figure_count) = (struct figure_column){
                column, LP_NO_NAME, .is_value = lp_header_matches(header, VALUE_NAMES)};
    }
    if (reader->columns[NUMBER] == reader->columns[TIME])
        reader->columns[NUMBER] = LP_NO_COLUMN;
}

static uint32_t key_of_row(struct reader *reader)
{
    reader->key.size = 0;
    for (size_t i = 0; i <= LABELS + reader->label_count; i++) {
        const int column = i <= LABELS ? reader->columns[i] : reader->label_columns[i - LABELS - 1];
        lp_buffer_add(&reader->key, lp_table_text(reader->table, column));
        lp_buffer_add_byte(&reader->key, '\n');
    }
    const uint32_t key = lp_interner_add(&reader->keys, lp_buffer_slice(&reader->key));
    if (key == reader->key_count)
        *LP_APPEND(reader->key_runs, reader->key_count) = (struct key_runs){LP_NO_NAME, LP_NO_NAME};
    return key;
}

static char *copy_cell(const struct reader *reader, enum role role)
{
    const struct lp_slice text = cell(reader, role);
    return text.size > 0 ? lp_strndup(text.data, text.size) : NULL;
}

static char *labels_of_row(const struct reader *reader)
{
    if (reader->label_count == 0)
        return copy_cell(reader, LABELS);
    LP_AUTO(lp_node_freep) struct lp_node *map = lp_node_new(LP_NODE_MAP, "labels");
    for (size_t i = 0; i < reader->label_count; i++) {
        const struct lp_slice text = lp_table_text(reader->table, reader->label_columns[i]);
        LP_AUTO(lp_freep) char *value = lp_strndup(text.data, text.size);
        lp_node_put(map, lp_table_header(reader->table, reader->label_columns[i]),
                    lp_node_string(value, "labels"));
    }
    return lp_run_labels(map);
}

static uint32_t add_run(struct reader *reader, uint32_t key)
{
    const uint32_t run = (uint32_t)reader->runs->run_count;
    struct lp_run_record *record = LP_APPEND(reader->runs->runs, reader->runs->run_count);
    *record = (struct lp_run_record){
        .commit = copy_cell(reader, COMMIT),
        .branch = copy_cell(reader, BRANCH),
        .machine = copy_cell(reader, MACHINE),
        .labels = labels_of_row(reader),
    };
    if (!lp_table_time(reader->table, reader->columns[TIME], &record->time_ns))
        record->time_ns = LP_NO_TIME;
    if (!lp_table_time(reader->table, reader->columns[COMMITTED], &record->committed_ns))
        record->committed_ns = 0;
    if (!lp_table_number(reader->table, reader->columns[NUMBER], &record->number))
        record->number = NAN;
    *LP_APPEND(reader->links, reader->link_count) = (struct run_link){key, LP_NO_NAME};
    struct key_runs *same = &reader->key_runs[key];
    *(same->last == LP_NO_NAME ? &same->first : &reader->links[same->last].next) = run;
    return same->last = run;
}

/* The first run with that key which comes after the metric's last. */
static uint32_t run_for(struct reader *reader, uint32_t key, const struct lp_run_metric *metric)
{
    const struct key_runs same = reader->key_runs[key];
    uint32_t run = same.first;
    if (metric->count > 0 && run != LP_NO_NAME) {
        const uint32_t last = metric->points[metric->count - 1].run;
        if (reader->links[last].key == key)
            run = reader->links[last].next;
        else if (run <= last)
            run = same.last > last ? same.last : LP_NO_NAME;
    }
    return run != LP_NO_NAME ? run : add_run(reader, key);
}

static const char *terminated(struct reader *reader, size_t slot, struct lp_slice text)
{
    reader->texts[slot].size = 0;
    lp_buffer_add(&reader->texts[slot], text);
    return lp_buffer_terminate(&reader->texts[slot]).data;
}

/* Scales `value` to the metric's unit. A unit in the header stays part of the name. */
static uint32_t metric_for(struct reader *reader, struct figure_column *column,
                           struct lp_slice unit, double *value)
{
    unit = unit.size > 0 ? unit : cell(reader, UNIT);
    const bool is_fixed = unit.size == 0 && reader->columns[JOB] == LP_NO_COLUMN &&
                          reader->columns[METRIC] == LP_NO_COLUMN &&
                          reader->columns[VARIANT] == LP_NO_COLUMN;
    if (is_fixed && column->metric != LP_NO_NAME)
        return column->metric;

    const char *job =
        cell(reader, JOB).size > 0 ? terminated(reader, 0, cell(reader, JOB)) : LP_RUNS_ONLY_JOB;
    struct lp_slice what = lp_slice_of(lp_table_header(reader->table, column->index));
    if (cell(reader, METRIC).size > 0 && (column->is_value || reader->figure_count == 1))
        what = cell(reader, METRIC);
    else if (column->is_value && unit.size > 0)
        what.size = 0;
    struct lp_measure_name name = {.factor = 1};
    if (unit.size > 0)
        name = lp_benchmark_measure(what, unit);
    *value *= name.factor;
    const uint32_t metric =
        lp_runs_metric(reader->runs, job, unit.size > 0 ? name.text : terminated(reader, 1, what),
                       terminated(reader, 2, cell(reader, VARIANT)));
    column->metric = is_fixed ? metric : column->metric;
    return metric;
}

static bool is_missing(struct lp_slice text)
{
    static const char *const marks[] = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"};
    for (size_t i = 0; i < LP_COUNT(marks); i++)
        if (lp_slice_is_like(text, marks[i]))
            return true;
    return false;
}

/* "5eb561a" is no 5 of anything. */
static bool is_unit(struct lp_slice unit)
{
    return unit.size == 0 || lp_slice_is(unit, "%") || lp_slice_contains(unit, "/s") ||
           lp_time_unit_ns(unit) > 0 || (unit.size <= 3 && unit.data[unit.size - 1] == 'B');
}

static bool read_figure(struct lp_table_reader *table, int column, double *value,
                        struct lp_slice *unit)
{
    return lp_table_quantity(table, column, value, unit) && is_unit(*unit) &&
           fabs(*value) <= LP_BENCHMARK_VALUE_MAX / 1e12;
}

static bool read_row(struct reader *reader)
{
    const uint32_t key = key_of_row(reader);
    bool is_used = false;
    for (size_t i = 0; i < reader->figure_count; i++) {
        struct figure_column *column = &reader->figures[i];
        double value = 0;
        struct lp_slice unit;
        if (!read_figure(reader->table, column->index, &value, &unit)) {
            if (!is_missing(lp_table_text(reader->table, column->index)) && column->others++ == 0)
                column->first_other_line = lp_table_line(reader->table);
            continue;
        }
        column->numbers++;
        const uint32_t index = metric_for(reader, column, unit, &value);
        struct lp_run_metric *metric = &reader->runs->metrics[index];
        const struct lp_run_point point = {value, run_for(reader, key, metric)};
        lp_run_metric_add(metric, point);
        lp_runs_prefetch_after(reader->runs, index);
        is_used = true;
    }
    return is_used;
}

/* A column of text may hold a number here and there; a column of figures should hold no text. */
static void check_columns(const struct reader *reader, const struct lp_runs_table *table)
{
    for (size_t i = 0; i < reader->figure_count; i++) {
        const struct figure_column *column = &reader->figures[i];
        const char *header = lp_table_header(reader->table, column->index);
        if (column->numbers < LP_TREND_RUNS_MIN && column->others > column->numbers &&
            column->metric != LP_NO_NAME)
            reader->runs->metrics[column->metric].count = 0;
        else if (column->numbers > 0 && column->others > 0 && table->warnings->count < 10)
            lp_warnings_add(table->warnings, "not_a_number",
                            "%s:%" PRIu64
                            ": \"%s\" is not a number here, and is left out in %" PRIu64 " row%s",
                            table->account->name, column->first_other_line, header, column->others,
                            column->others == 1 ? "" : "s");
    }
}

/* "value" says nothing of which way is better, but the row's name may: "throughput". */
static void name_values(struct lp_runs *runs)
{
    for (size_t i = 0; i < runs->metric_count; i++) {
        struct lp_run_metric *metric = &runs->metrics[i];
        if (lp_header_matches(lp_slice_of(metric->name), VALUE_NAMES) &&
            lp_metric_rule(metric->name)->assumed && !lp_metric_rule(metric->job)->assumed) {
            free(metric->name);
            metric->name = lp_strdup(metric->job);
        }
    }
}

static int open_reader(struct reader *reader, struct lp_stream *stream, struct lp_locale locale,
                       struct lp_reasons *left_out, struct lp_error *err)
{
    const struct lp_table_options options = {HEADER_NAMES, locale, left_out};
    int rc = lp_table_open(stream, &options, &reader->table, err);
    for (size_t role = 0; rc == 0 && role < ROLE_COUNT; role++)
        reader->columns[role] = lp_table_find(reader->table, role_names[role]);
    if (rc == 0 && (rc = lp_table_next(reader->table)) > 0)
        assign_columns(reader);
    return rc;
}

int lp_runs_table_read(struct lp_stream *stream, struct lp_runs_table *table, struct lp_runs *runs,
                       struct lp_error *err)
{
    LP_AUTO(reader_done) struct reader reader = {.runs = runs};
    struct lp_input_summary *account = table->account;
    int rc = open_reader(&reader, stream, table->locale, &account->reasons, err);
    for (; rc > 0; rc = lp_table_next(reader.table)) {
        if (read_row(&reader))
            account->used++;
        else
            lp_reasons_count(&account->reasons, "no_figure", stream->name,
                             lp_table_line(reader.table));
    }
    if (rc < 0)
        return rc;
    if (runs->run_count == 0)
        return lp_error_invalid(err, "%s: the table has no column of figures", stream->name);
    check_columns(&reader, table);
    name_values(runs);
    lp_runs_sort(runs);
    table->names_runs = reader.columns[COMMIT] != LP_NO_COLUMN ||
                        reader.columns[TIME] != LP_NO_COLUMN ||
                        reader.columns[NUMBER] != LP_NO_COLUMN;
    return 0;
}

/* As the metrics of one run, of which the rows are repeats. */
static int read_metrics(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    const struct lp_input *input = reading->input;
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    LP_AUTO(lp_runs_done) struct lp_runs runs = {0};
    struct lp_runs_table table = {reading->locale, reading->account, reading->warnings, false};
    int rc = lp_stream_open_memory(input->name, (struct lp_slice){input->data, input->size},
                                   &stream, err);
    if (rc == 0)
        rc = lp_runs_table_read(stream, &table, &runs, err);
    for (size_t i = 0; rc == 0 && i < runs.metric_count; i++) {
        const struct lp_run_metric *metric = &runs.metrics[i];
        for (size_t j = 0; j < metric->count; j++)
            lp_benchmark_add(reading, metric->job, metric->name, metric->points[j].value);
        if (metric->count > 0 && lp_metric_rule(metric->name)->assumed &&
            reading->warnings->count < 10)
            lp_warnings_add(
                reading->warnings, "direction_assumed",
                "nothing says which way is better for \"%s\", so a change either way counts; to "
                "say so, call it \"%s (lower is better)\" or \"%s (higher is better)\"",
                metric->name, metric->name, metric->name);
    }
    return rc < 0 ? rc : lp_benchmark_finish(reading, err);
}

/* It has a figure in one of its first rows. Nearly any JSON would pass for a table of one row, so
 * that must have a column that only a table of figures has. */
static bool sniff(const struct lp_file_format_sample *sample)
{
    struct lp_slice head = {sample->text.data,
                            LP_MIN(sample->text.size, LP_LIMIT_PIECE_BYTES / 16)};
    if (lp_json_sniff(head))
        return lp_table_sniff(head, VALUE_NAMES "|" COMMIT_NAMES "|" TIME_NAMES) > 0;
    if (lp_file_format_sniff(LP_CONTENT_LOAD, sample))
        return false;
    const char *end = head.size < sample->text.size ? memrchr(head.data, '\n', head.size) : NULL;
    head.size = end ? (size_t)(end - head.data) : head.size;
    struct lp_error err;
    LP_AUTO(lp_reasons_done) struct lp_reasons left_out = {0};
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    LP_AUTO(reader_done) struct reader reader = {0};
    if (lp_stream_open_memory(sample->name, head, &stream, &err) < 0)
        return false;
    int rc = open_reader(&reader, stream, (struct lp_locale){LP_DAY_FIRST, LP_DECIMAL_AUTO},
                         &left_out, &err);
    for (int row = 0; rc > 0 && row < 20; row++, rc = lp_table_next(reader.table))
        for (size_t i = 0; i < reader.figure_count; i++) {
            double value = 0;
            struct lp_slice unit;
            if (read_figure(reader.table, reader.figures[i].index, &value, &unit))
                return true;
        }
    /* The reader will say what is wrong with it. */
    return rc < 0 && reader.table && lp_table_column_count(reader.table) > 1;
}

const struct lp_file_format lp_figures_table_format = {
    .name = "table",
    .sniff = sniff,
    .read_metrics = read_metrics,
};
