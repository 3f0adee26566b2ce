#include "text/table/table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/time_unit.h"
#include "text/json/sniff.h"
#include "text/table/header.h"
#include "text/table/state.h"

int lp_table_fail(struct lp_table_reader *table, const char *format, ...)
{
    if (table->rc < 0)
        return table->rc;
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *message = lp_vformat(format, arguments);
    va_end(arguments);
    table->rc = lp_error_invalid(table->err, "%s:%" PRIu64 ": %s", table->stream->name, table->line,
                                 message);
    return table->rc;
}

int lp_table_add_column(struct lp_table_reader *table, struct lp_slice header)
{
    struct lp_table_column *column = LP_APPEND(table->columns, table->column_count);
    column->header = lp_strndup(header.data, header.size);
    lp_table_settle(table, column);
    return (int)table->column_count - 1;
}

static int split_row(struct lp_table_reader *table)
{
    struct lp_stream *stream = table->stream;
    table->line = stream->line + 1;
    for (;;) {
        struct lp_slice text = {stream->at, (size_t)(stream->end - stream->at)};
        if (text.size == 0 && stream->ended)
            return 0;
        enum lp_csv_row_status status =
            lp_csv_row_split(&table->row, text, stream->ended, table->separator);
        if (status == LP_CSV_WHOLE)
            break;
        if (status != LP_CSV_UNFINISHED)
            return lp_table_fail(table, "%s", lp_csv_row_describe(status));
        table->rc = lp_stream_fill(stream, "row", table->err);
        if (table->rc < 0)
            return table->rc;
    }
    stream->at += table->row.size;
    stream->line += table->row.lines;
    return 1;
}

static bool repeats_header(const struct lp_table_reader *table)
{
    for (size_t i = 0; i < table->row.count && i < table->column_count; i++) {
        struct lp_slice field = table->row.fields[i];
        const char *header = table->columns[i].header;
        if ((field.size > 0 && *field.data != *header) || !lp_slice_is(field, header))
            return false;
    }
    return table->row.count >= table->column_count;
}

static bool is_comment(const struct lp_csv_row *row)
{
    return lp_slice_starts(row->fields[0], "# ") ||
           (row->count == 1 && lp_slice_starts(row->fields[0], "#"));
}

static bool says_total(struct lp_slice field)
{
    return lp_slice_is_like(field, "total") || lp_slice_is_like(field, "grand total") ||
           lp_slice_is_like(field, "sum");
}

/* A spreadsheet's last row, with sums under some columns only. Elsewhere the word is a name. */
static bool is_total(const struct lp_table_reader *table)
{
    const struct lp_csv_row *row = &table->row;
    if (!table->stream->ended || table->total_is_a_name || !says_total(row->fields[0]) ||
        table->stream->at + strspn(table->stream->at, ",;\t| \n") < table->stream->end)
        return false;
    for (size_t i = 1; i < table->column_count; i++)
        if (lp_table_text(table, (int)i).size == 0)
            return true;
    return false;
}

static int next_row(struct lp_table_reader *table)
{
    int rc;
    while ((rc = split_row(table)) > 0) {
        size_t width = lp_csv_row_width(&table->row);
        if (width == 0 || is_comment(&table->row))
            continue;
        /* Some writers leave off an empty last field, but they end their lines. */
        if (table->row.count + 1 < table->column_count && table->stream->at[-1] != '\n')
            return lp_table_fail(table, "the file is cut short: its last row has %zu of %zu fields",
                                 table->row.count, table->column_count);
        const char *reason = width > table->column_count ? "too_many_fields"
                             : repeats_header(table)     ? "repeated_header"
                             : is_total(table)           ? "total_row"
                                                         : NULL;
        if (!reason)
            break;
        lp_reasons_count(table->options.left_out, reason, table->stream->name, table->line);
    }
    return rc;
}

int lp_table_next(struct lp_table_reader *table)
{
    if (table->rc < 0)
        return table->rc;
    return table->separator ? next_row(table) : lp_table_next_record(table);
}

/* "ms", "(ms)" or "[ms]" without its brackets; empty if it is no unit of time. */
static struct lp_slice unit_in(struct lp_slice field)
{
    struct lp_slice unit;
    if (lp_header_split(field, &unit).size > 0)
        unit = field;
    return lp_time_unit_ns(unit) > 0 ? unit : lp_slice_of("");
}

static bool is_row_of_units(const struct lp_csv_row *row)
{
    bool has_unit = false;
    for (size_t i = 0; i < row->count; i++) {
        for (size_t at = 0; at < row->fields[i].size; at++)
            if (lp_is_digit(row->fields[i].data[at]))
                return false;
        has_unit |= i > 0 && unit_in(row->fields[i]).size > 0;
    }
    return has_unit;
}

/* A header may have a second line, with the units. They go into the names: "start (ms)". */
static void read_units(struct lp_table_reader *table)
{
    struct lp_stream *stream = table->stream;
    const struct lp_csv_row *row = &table->row;
    if (lp_csv_row_split(&table->row, lp_stream_peek(stream), stream->ended, table->separator) !=
            LP_CSV_WHOLE ||
        !is_row_of_units(row))
        return;
    for (size_t i = 0; i < row->count && i < table->column_count; i++) {
        struct lp_slice unit = unit_in(row->fields[i]);
        if (unit.size == 0 || lp_table_header_unit(table, (int)i).size > 0)
            continue;
        LP_AUTO(lp_freep) char *name = table->columns[i].header;
        table->columns[i].header = lp_format("%s (%.*s)", name, LP_SLICE_ARGUMENTS(unit));
    }
    stream->at += row->size;
    stream->line += row->lines;
}

static int read_header(struct lp_table_reader *table)
{
    struct lp_stream *stream = table->stream;
    struct lp_header_location location = lp_header_locate(stream, table->options.names);
    if (location.matches == 0 && lp_json_sniff_after_text(lp_stream_peek(stream)))
        return lp_error_invalid(table->err, "%s:1: " LP_JSON_AFTER_TEXT, stream->name);
    if (!location.separator)
        return lp_error_invalid(table->err, "%s: %s", stream->name,
                                lp_slice_trim(lp_stream_peek(stream)).size == 0
                                    ? "the file is empty"
                                    : "found no line of column names near the top");
    stream->at += location.offset;
    stream->line += location.lines_above;
    table->separator = location.separator;
    int rc = split_row(table);
    for (size_t i = 0; rc > 0 && i < table->row.count; i++)
        lp_table_add_column(table, table->row.fields[i]);
    if (rc > 0)
        read_units(table);
    return LP_MIN(rc, 0);
}

/* Reads a copy of the rows in sight, to learn the keys of JSON and how values are spelled. The
 * real reading will meet any error again. */
static void look_ahead(struct lp_table_reader *table)
{
    struct lp_slice head = lp_stream_peek(table->stream);
    while (table->separator && !table->stream->ended && head.size > 0 &&
           head.data[head.size - 1] != '\n')
        head.size--;
    struct lp_error ignored;
    LP_AUTO(lp_reasons_done) struct lp_reasons left_out = {0};
    LP_AUTO(lp_stream_closep) struct lp_stream *copy = NULL;
    if (lp_stream_open_memory("", head, &copy, &ignored) < 0)
        return;

    struct lp_table_reader real = *table;
    table->stream = copy;
    table->err = &ignored;
    table->options.left_out = &left_out;
    table->records.pull = lp_pull_start(copy, &ignored);
    while (lp_table_next(table) > 0) {
        lp_table_observe(table);
        for (size_t i = 0; i < table->row.count; i++)
            table->total_is_a_name |= says_total(table->row.fields[i]);
    }
    lp_pull_done(&table->records.pull);
    table->stream = real.stream;
    table->err = real.err;
    table->options = real.options;
    table->line = real.line;
    table->rc = 0;
}

int lp_table_open(struct lp_stream *stream, const struct lp_table_options *options,
                  struct lp_table_reader **out, struct lp_error *err)
{
    LP_AUTO(lp_table_closep) struct lp_table_reader *table = lp_alloc(sizeof *table);
    *table = (struct lp_table_reader){.stream = stream, .options = *options, .err = err, .line = 1};
    int rc = lp_json_sniff(lp_stream_peek(stream)) ? 0 : read_header(table);
    if (rc < 0)
        return rc;
    look_ahead(table);
    table->records.pull = lp_pull_start(stream, err);
    table->row.count = 0;
    table->named_count = table->column_count;
    for (size_t i = 0; i < table->column_count; i++)
        lp_table_settle(table, &table->columns[i]);
    *out = LP_TAKE(table);
    return 0;
}

size_t lp_table_sniff(struct lp_slice head, const char *names)
{
    struct lp_error ignored;
    LP_AUTO(lp_reasons_done) struct lp_reasons left_out = {0};
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    LP_AUTO(lp_table_closep) struct lp_table_reader *table = NULL;
    struct lp_table_options options = {.names = names, .left_out = &left_out};
    if (lp_stream_open_memory("", head, &stream, &ignored) < 0 ||
        lp_table_open(stream, &options, &table, &ignored) < 0)
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < table->column_count; i++)
        count += lp_header_matches(lp_slice_of(table->columns[i].header), names);
    return count;
}

void lp_table_close(struct lp_table_reader *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        free(table->columns[i].header);
        free(table->columns[i].awaited);
    }
    free(table->columns);
    lp_csv_row_done(&table->row);
    lp_pull_done(&table->records.pull);
    lp_interner_done(&table->records.keys);
    free(table->records.column_of_key);
    free(table->records.text);
    free(table);
}

void lp_table_closep(struct lp_table_reader **table)
{
    lp_table_close(*table);
}

int lp_table_column_count(const struct lp_table_reader *table)
{
    return (int)table->named_count;
}

const char *lp_table_header(const struct lp_table_reader *table, int column)
{
    return table->columns[column].header;
}

struct lp_slice lp_table_header_unit(const struct lp_table_reader *table, int column)
{
    struct lp_slice unit = lp_slice_of("");
    if (column != LP_NO_COLUMN)
        lp_header_split(lp_slice_of(table->columns[column].header), &unit);
    return unit;
}

static int find_name(struct lp_table_reader *table, struct lp_slice name, bool without_unit)
{
    int found = LP_NO_COLUMN;
    for (size_t i = 0; i < table->named_count; i++) {
        struct lp_slice header = lp_slice_of(table->columns[i].header), unit;
        if (!lp_header_is(without_unit ? lp_header_split(header, &unit) : header, name))
            continue;
        if (found != LP_NO_COLUMN)
            lp_table_fail(table, "columns %d and %zu are both named \"%.*s\"; rename one",
                          found + 1, i + 1, LP_SLICE_ARGUMENTS(name));
        found = (int)i;
    }
    return found;
}

int lp_table_find(struct lp_table_reader *table, const char *names)
{
    int found = LP_NO_COLUMN;
    for (struct lp_slice name; found == LP_NO_COLUMN && lp_header_next_name(&names, &name);) {
        found = find_name(table, name, false);
        if (found == LP_NO_COLUMN)
            found = find_name(table, name, true);
    }
    return found;
}

int lp_table_find_optional(struct lp_table_reader *table, const char *names)
{
    int found = lp_table_find(table, names);
    if (found != LP_NO_COLUMN || table->separator)
        return found;
    for (size_t i = table->named_count; i < table->column_count; i++)
        if (table->columns[i].awaited && strcmp(table->columns[i].awaited, names) == 0)
            return (int)i;
    found = lp_table_add_column(table, (struct lp_slice){names, strcspn(names, "|")});
    table->columns[found].awaited = lp_strdup(names);
    return found;
}

uint64_t lp_table_line(const struct lp_table_reader *table)
{
    return table->line;
}
