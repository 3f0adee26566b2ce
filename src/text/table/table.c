#include "text/table/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/interner.h"
#include "base/time_unit.h"
#include "text/json/pull.h"
#include "text/json/sniff.h"
#include "text/json/split.h"
#include "text/number.h"
#include "text/scan.h"
#include "text/table/header.h"
#include "text/table/row.h"
#include "text/timestamp.h"

struct column {
    char *header;
    uint32_t fingerprint;
    char *pending_names; /* For a JSON column whose key has not come yet: its names. */
    /* What its values have shown, as bits 1 << lp_decimal and 1 << lp_date_order. */
    unsigned decimals, date_orders;
    bool has_decimal_point; /* "1.234" is not ambiguous. */
    double unit_ns;         /* Of the header's unit of time; 0 if it has none. */
    size_t text_offset;     /* Of the row's field, in the records' text. */
};

struct records {
    struct lp_pull pull;
    struct lp_interner keys;
    int *column_of_key;
    char *text;
    size_t size, capacity;
};

struct lp_table_reader {
    struct lp_stream *stream;
    struct lp_table_options options;
    struct lp_error *err;
    int rc;
    char separator; /* 0 for JSON. */
    struct column *columns;
    size_t column_count, named_count;
    struct lp_csv_row row;
    uint64_t line;
    bool total_is_a_name, every_row;
    struct records records;
};

/* Records "NAME:LINE: MESSAGE" as bad input, unless there is an error already; gives the error. */
static LP_PRINTF(2, 3) int fail(struct lp_table_reader *table, const char *format, ...)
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

/* Values: numbers and times in the file's locale. */

#define BIT(choice) (1U << (choice))

struct lp_slice lp_table_text(const struct lp_table_reader *table, int column)
{
    return (size_t)column < table->row.count ? table->row.fields[column] : (struct lp_slice){"", 0};
}

static struct lp_slice text_of(const struct lp_plain_number *number)
{
    return (struct lp_slice){number->text, number->size};
}

/* The marks that the text can be read with, as bits. Gives one reading for each. */
static unsigned read_both_ways(struct lp_slice text, struct lp_plain_number readings[3])
{
    unsigned marks = 0;
    for (enum lp_decimal mark = LP_DECIMAL_POINT; mark <= LP_DECIMAL_COMMA; mark++)
        marks |= lp_number_respell(text, mark, &readings[mark]) ? BIT(mark) : 0;
    return marks;
}

/* The one choice among the bits, or 0, which is AUTO. */
static unsigned only(unsigned bits)
{
    return bits == BIT(1) ? 1 : bits == BIT(2) ? 2 : 0;
}

/* Notes what the row shows about decimal marks and dates. */
static void observe_row(struct lp_table_reader *table)
{
    for (size_t i = 0; i < table->row.count && i < table->column_count; i++) {
        struct lp_slice text = table->row.fields[i];
        if (text.size == 0)
            continue;
        struct lp_plain_number readings[3];
        struct lp_timestamp stamp;
        if (lp_timestamp_parse(text, LP_DATE_ORDER_AUTO, &stamp)) {
            if (stamp.order && !stamp.ambiguous)
                table->columns[i].date_orders |= BIT(stamp.order);
            continue;
        }
        unsigned mark = only(read_both_ways(text, readings));
        if (mark)
            table->columns[i].decimals |= BIT(mark);
    }
}

/* For "1.234", or with `has_comma` for "1,234"; AUTO if nothing decides it. Other columns may hold
 * versions or lists, so they are believed only where they agree with the separator's custom. */
static enum lp_decimal mark_for(const struct lp_table_reader *table, const struct column *column,
                                bool has_comma)
{
    if (table->options.locale.decimal)
        return table->options.locale.decimal;
    if (column->decimals)
        return only(column->decimals);
    unsigned others = 0;
    for (size_t i = 0; i < table->column_count; i++)
        others |= table->columns[i].decimals;
    bool semicolons = table->separator == ';';
    if (only(others) == LP_DECIMAL_COMMA)
        return table->separator == ',' && !has_comma ? LP_DECIMAL_AUTO : LP_DECIMAL_COMMA;
    if (only(others) == LP_DECIMAL_POINT)
        return semicolons && has_comma ? LP_DECIMAL_AUTO : LP_DECIMAL_POINT;
    return semicolons || has_comma ? LP_DECIMAL_AUTO : LP_DECIMAL_POINT;
}

/* Decides how to read the column, after observing and whenever its header changes. */
static void resolve_column(struct lp_table_reader *table, struct column *column)
{
    struct lp_slice unit;
    lp_header_split(lp_slice_of(column->header), &unit);
    column->fingerprint = lp_header_fingerprint(lp_slice_of(column->header));
    column->unit_ns = (double)lp_time_unit_ns(unit);
    column->has_decimal_point =
        !table->separator || mark_for(table, column, false) == LP_DECIMAL_POINT;
}

static bool normalize_number(struct lp_table_reader *table, int index, struct lp_plain_number *out)
{
    struct lp_slice text = lp_table_text(table, index);
    struct lp_plain_number readings[3];
    unsigned marks = read_both_ways(text, readings);
    if (table->options.locale.decimal)
        marks &= BIT(table->options.locale.decimal);
    if (!marks)
        return false;

    struct column *column = &table->columns[index];
    enum lp_decimal mark = only(marks);
    if (mark && !(column->decimals & marks)) {
        column->decimals |= marks;
        resolve_column(table, column);
    }
    const struct lp_plain_number *as_point = &readings[LP_DECIMAL_POINT];
    if (!mark && lp_slice_equal(text_of(as_point), text_of(&readings[LP_DECIMAL_COMMA])))
        mark = LP_DECIMAL_POINT;
    if (!mark)
        mark = mark_for(table, column, memchr(text.data, ',', text.size) != NULL);
    if (!mark) {
        fail(table,
             "%.*s could have a decimal mark or a thousands separator; say which the "
             "file uses with --decimal point or --decimal comma",
             (int)LP_MAX(as_point->taken, readings[LP_DECIMAL_COMMA].taken), text.data);
        return false;
    }
    *out = readings[mark];
    return true;
}

bool lp_table_quantity(struct lp_table_reader *table, int column, double *out,
                       struct lp_slice *out_unit)
{
    struct lp_slice text = lp_table_text(table, column);
    if (text.size == 0)
        return false;
    if (table->columns[column].has_decimal_point && lp_number_parse(text, out)) {
        *out_unit = lp_slice_of("");
        return true;
    }
    struct lp_plain_number number;
    if (!normalize_number(table, column, &number) || !lp_number_parse(text_of(&number), out))
        return false;
    struct lp_slice rest = lp_slice_after(text, number.taken);
    if (lp_slice_starts(rest, LP_NO_BREAK_SPACE))
        rest = lp_slice_after(rest, strlen(LP_NO_BREAK_SPACE));
    *out_unit = lp_slice_trim(rest);
    return true;
}

bool lp_table_number(struct lp_table_reader *table, int column, double *out)
{
    double value;
    struct lp_slice unit;
    if (!lp_table_quantity(table, column, &value, &unit) || unit.size > 0)
        return false;
    *out = value;
    return true;
}

static bool date_as_time(struct lp_table_reader *table, int column, struct lp_timestamp stamp,
                         int64_t *out_ns)
{
    struct lp_slice text = lp_table_text(table, column);
    if (stamp.order || stamp.ambiguous) {
        table->columns[column].date_orders |= stamp.ambiguous ? 0 : BIT(stamp.order);
        unsigned orders = 0;
        for (size_t i = 0; i < table->column_count; i++)
            orders |= table->columns[i].date_orders;
        enum lp_date_order order = table->options.locale.date_order;
        if (!order)
            order = only(orders);
        if (!order) {
            fail(table, "%.*s " LP_TIMESTAMP_ADVICE "%s", LP_SLICE_ARGUMENTS(text),
                 orders ? " (the file has dates in both orders)" : "");
            return false;
        }
        if (!lp_timestamp_parse(text, order, &stamp)) {
            fail(table, "%.*s is no date in the order %s, which --date-order sets",
                 LP_SLICE_ARGUMENTS(text), lp_date_order_names[order]);
            return false;
        }
    }
    if (stamp.has_year)
        *out_ns = stamp.ns;
    return stamp.has_year;
}

static bool number_as_time(struct lp_slice text, double unit_ns, int64_t *out_ns)
{
    if (unit_ns == 0)
        return lp_timestamp_parse_number(text, out_ns);
    if (unit_ns <= 1e9)
        return lp_number_parse_scaled(text, (int)lround(log10(unit_ns)), out_ns);
    int64_t as_seconds_ns;
    return lp_number_parse_scaled(text, 9, &as_seconds_ns) &&
           !__builtin_mul_overflow(as_seconds_ns, (int64_t)(unit_ns / 1e9), out_ns);
}

/* "1:02:03.5". With two parts it could be hours or minutes, and is refused. */
static bool clock_as_time(struct lp_slice text, int64_t *out_ns)
{
    const char *colon = memchr(text.data, ':', text.size);
    struct lp_slice hours = {text.data, colon ? (size_t)(colon - text.data) : 0};
    struct lp_slice rest = lp_slice_after(text, hours.size);
    int64_t count;
    if (hours.size > 6 || rest.size < strlen(":00:00") || rest.size > 32 || rest.data[3] != ':' ||
        !lp_is_digit(*text.data) || !lp_number_parse_integer(hours, &count) || count > 999999)
        return false;
    char date[64];
    struct lp_timestamp stamp;
    snprintf(date, sizeof date, "1970-01-01T00%.*s", LP_SLICE_ARGUMENTS(rest));
    if (!lp_timestamp_parse(lp_slice_of(date), LP_DATE_ORDER_AUTO, &stamp) || stamp.has_zone)
        return false;
    *out_ns = count * 3600 * 1000000000 + stamp.ns;
    return true;
}

/* A spreadsheet saves 1709629260000 as it shows it, "1.70963E+12". */
static bool was_rounded(struct lp_slice text)
{
    return text.size > strlen("1.E+12") && text.size <= strlen("1.70963E+12") &&
           memcmp(text.data + text.size - 4, "E+1", 3) == 0 && *text.data == '1';
}

bool lp_table_time(struct lp_table_reader *table, int column, int64_t *out_ns)
{
    struct lp_slice text = lp_table_text(table, column);
    struct lp_timestamp stamp;
    if (text.size == 0)
        return false;
    if (lp_timestamp_parse(text, LP_DATE_ORDER_AUTO, &stamp) ||
        (table->options.locale.date_order &&
         lp_timestamp_parse(text, table->options.locale.date_order, &stamp)))
        return date_as_time(table, column, stamp, out_ns);

    if (was_rounded(text)) {
        fail(table,
             "%.*s is a time that a spreadsheet has rounded to six digits; format the "
             "column as whole numbers, and save the original again",
             LP_SLICE_ARGUMENTS(text));
        return false;
    }
    double unit_ns = table->columns[column].unit_ns;
    if (table->columns[column].has_decimal_point && number_as_time(text, unit_ns, out_ns))
        return true;
    if (clock_as_time(text, out_ns))
        return true;
    struct lp_plain_number number;
    if (!normalize_number(table, column, &number))
        return false;
    struct lp_slice unit = lp_slice_trim(lp_slice_after(text, number.taken));
    if (unit.size > 0)
        unit_ns = (double)lp_time_unit_ns(unit);
    return (unit.size == 0 || unit_ns > 0) && number_as_time(text_of(&number), unit_ns, out_ns);
}

static int add_column(struct lp_table_reader *table, struct lp_slice header)
{
    struct column *column = LP_APPEND(table->columns, table->column_count);
    column->header = lp_strndup(header.data, header.size);
    resolve_column(table, column);
    return (int)table->column_count - 1;
}

/* Rows that are JSON objects. */

static int column_for_new_key(struct lp_table_reader *table, struct lp_slice key)
{
    uint32_t fingerprint = lp_header_fingerprint(key);
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        if (column->pending_names && lp_header_matches(key, column->pending_names)) {
            free(column->header);
            column->header = lp_strndup(key.data, key.size);
            resolve_column(table, column);
            return (int)i;
        }
        if (column->fingerprint == fingerprint && lp_header_is(lp_slice_of(column->header), key))
            return (int)i;
    }
    return add_column(table, key);
}

static int column_for_key(struct lp_table_reader *table, struct lp_slice key)
{
    struct records *records = &table->records;
    uint32_t count = records->keys.count;
    uint32_t number = lp_interner_add(&records->keys, key);
    if (number == count)
        *LP_APPEND(records->column_of_key, count) = column_for_new_key(table, key);
    if (number >= LP_LIMIT_KEYS)
        lp_pull_fail(&records->pull, "more different keys than the limit, %d", LP_LIMIT_KEYS);
    return records->column_of_key[number];
}

static void append(struct records *records, struct lp_slice text)
{
    if (records->size + text.size > LP_LIMIT_PIECE_BYTES)
        lp_pull_fail(&records->pull, "this record is longer than the limit, %zuMiB",
                     LP_LIMIT_PIECE_BYTES >> 20);
    if (records->size + text.size >= records->capacity) {
        records->capacity = 2 * (records->size + text.size) + 64;
        records->text = lp_resize(records->text, records->capacity, 1);
    }
    memcpy(records->text + records->size, text.data, text.size);
    records->size += text.size;
}

static void append_value(struct records *records)
{
    struct lp_pull *pull = &records->pull;
    struct lp_slice text;
    if (lp_pull_peek(pull) != LP_PULL_ARRAY) {
        if (lp_pull_text(pull, &text))
            append(records, text);
        return;
    }
    for (lp_pull_array(pull); lp_pull_item(pull);) {
        if (lp_pull_text(pull, &text)) {
            append(records, text);
            append(records, lp_slice_of(" "));
        }
    }
}

static void read_members(struct lp_table_reader *table)
{
    struct records *records = &table->records;
    struct lp_csv_row *row = &table->row;
    records->size = 0;
    row->count = 0;
    for (struct lp_slice key; lp_pull_key(&records->pull, &key);) {
        size_t column = (size_t)column_for_key(table, key), start = records->size;
        while (row->count <= column)
            lp_csv_row_add(row, lp_slice_of(""));
        append_value(records);
        table->columns[column].text_offset = start;
        row->fields[column].size = records->size - start;
    }
    /* The buffer will not be reallocated again, so the fields can point into it. */
    for (size_t i = 0; i < row->count; i++)
        if (row->fields[i].size > 0)
            row->fields[i] = lp_slice_trim((struct lp_slice){
                records->text + table->columns[i].text_offset, row->fields[i].size});
}

static int next_record(struct lp_table_reader *table)
{
    struct lp_pull *pull = &table->records.pull;
    while (lp_pull_record(pull)) {
        table->line = lp_pull_line(pull);
        if (lp_pull_object(pull)) {
            read_members(table);
            table->rc = pull->rc;
            return pull->rc < 0 ? pull->rc : 1;
        }
        lp_reasons_count(table->options.left_out, "not_an_object", table->stream->name,
                         table->line);
    }
    table->rc = pull->rc;
    return pull->rc;
}

/* Rows of separated text, and the table as a whole. */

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
            return fail(table, "%s", lp_csv_row_describe(status));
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
static bool looks_like_total(const struct lp_table_reader *table)
{
    if (table->every_row || table->total_is_a_name || !says_total(table->row.fields[0]))
        return false;
    for (size_t i = 1; i < table->column_count; i++)
        if (lp_table_text(table, (int)i).size == 0)
            return true;
    return false;
}

/* A row is as good as the last if more than this is blank after it. */
#define BLANK_BYTES_MOST ((size_t)1 << 20)

/* 1 if only blank rows follow the row, else 0 or an error. To see that far it may move the text,
 * and then splits the row again. */
static int is_last_row(struct lp_table_reader *table)
{
    struct lp_stream *stream = table->stream;
    for (;;) {
        const size_t blank = strspn(stream->at, ",;\t| \n");
        if (blank > BLANK_BYTES_MOST)
            return 1;
        if (stream->at + blank < stream->end)
            return 0;
        if (stream->ended)
            return 1;
        stream->at -= table->row.size;
        stream->line -= table->row.lines;
        table->rc = lp_stream_fill(stream, "row", table->err);
        if (table->rc < 0 || split_row(table) < 0)
            return table->rc;
    }
}

static int next_row(struct lp_table_reader *table)
{
    int rc;
    while ((rc = split_row(table)) > 0) {
        size_t width = lp_csv_row_width(&table->row);
        if (width == 0 || (!table->every_row && is_comment(&table->row)))
            continue;
        /* Some writers leave off an empty last field, but they end their lines. */
        if (table->row.count + 1 < table->column_count && table->stream->at[-1] != '\n')
            return fail(table, "the file is cut short: its last row has %zu of %zu fields",
                        table->row.count, table->column_count);
        const int is_total = looks_like_total(table) ? is_last_row(table) : 0;
        if (is_total < 0)
            return is_total;
        const char *reason = width > table->column_count ? "too_many_fields"
                             : repeats_header(table)     ? "repeated_header"
                             : is_total                  ? "total_row"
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
    return table->separator ? next_row(table) : next_record(table);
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
        add_column(table, table->row.fields[i]);
    if (rc > 0 && !table->every_row)
        read_units(table);
    return LP_MIN(rc, 0);
}

/* Reads a copy of the buffered rows, to learn the keys of JSON and how values are spelled. The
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
        observe_row(table);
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

static int open_table(struct lp_stream *stream, const struct lp_table_options *options,
                      bool every_row, struct lp_table_reader **out, struct lp_error *err)
{
    LP_AUTO(lp_table_closep) struct lp_table_reader *table = lp_alloc(sizeof *table);
    *table = (struct lp_table_reader){
        .stream = stream, .options = *options, .err = err, .line = 1, .every_row = every_row};
    int rc = lp_json_sniff(lp_stream_peek(stream)) ? 0 : read_header(table);
    if (rc < 0)
        return rc;
    look_ahead(table);
    table->records.pull = lp_pull_start(stream, err);
    table->row.count = 0;
    table->named_count = table->column_count;
    for (size_t i = 0; i < table->column_count; i++)
        resolve_column(table, &table->columns[i]);
    *out = LP_TAKE(table);
    return 0;
}

int lp_table_open(struct lp_stream *stream, const struct lp_table_options *options,
                  struct lp_table_reader **out, struct lp_error *err)
{
    return open_table(stream, options, false, out, err);
}

int lp_table_open_data(struct lp_stream *stream, const struct lp_table_options *options,
                       struct lp_table_reader **out, struct lp_error *err)
{
    return open_table(stream, options, true, out, err);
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
        free(table->columns[i].pending_names);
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
            fail(table, "columns %d and %zu are both named \"%.*s\"; rename one", found + 1, i + 1,
                 LP_SLICE_ARGUMENTS(name));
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
        if (table->columns[i].pending_names && strcmp(table->columns[i].pending_names, names) == 0)
            return (int)i;
    found = add_column(table, (struct lp_slice){names, strcspn(names, "|")});
    table->columns[found].pending_names = lp_strdup(names);
    return found;
}

uint64_t lp_table_line(const struct lp_table_reader *table)
{
    return table->line;
}

/* Reading in batches. Each part has a copy of the table's reader. */

struct visit {
    struct lp_table_reader *table;
    const struct lp_table_visitor *visitor;
    void *context;
};

struct part {
    const struct visit *visit;
    struct lp_table_reader *table;
    void *context;
    struct lp_error err;
    struct lp_reasons left_out;
    struct lp_buffer kept; /* The fields that are not the batch's own text. */
};

static struct lp_table_reader *copy_table(const struct lp_table_reader *table,
                                          struct lp_stream *text, struct lp_error *err)
{
    struct lp_table_reader *copy = lp_alloc(sizeof *copy);
    *copy = *table;
    copy->stream = text;
    copy->err = err;
    copy->row = (struct lp_csv_row){0};
    copy->columns = lp_alloc_array(table->column_count, sizeof *copy->columns);
    for (size_t i = 0; i < table->column_count; i++) {
        copy->columns[i] = table->columns[i];
        copy->columns[i].header = lp_strdup(table->columns[i].header);
        copy->columns[i].pending_names = lp_strdup(table->columns[i].pending_names);
    }
    const struct records *records = &table->records;
    copy->records = (struct records){.pull = lp_pull_start(text, err)};
    lp_split_follow(&copy->records.pull, &records->pull);
    for (uint32_t count = 0; count < records->keys.count;) {
        const int column = records->column_of_key[count];
        lp_interner_add(&copy->records.keys, lp_interner_slice(&records->keys, count));
        *LP_APPEND(copy->records.column_of_key, count) = column;
    }
    return copy;
}

static void *fork_part(const void *context, struct lp_stream *text)
{
    const struct visit *visit = context;
    struct part *part = lp_alloc(sizeof *part);
    part->visit = visit;
    part->table = copy_table(visit->table, text, &part->err);
    part->table->options.left_out = &part->left_out;
    part->context = visit->visitor->fork(visit->context, part->table, &part->left_out);
    return part;
}

/* Whether the copy has met a key, or a way to write numbers or dates, that the whole has not. */
static bool has_learnt(const struct lp_table_reader *copy, const struct lp_table_reader *whole)
{
    bool learnt = copy->records.keys.count != whole->records.keys.count;
    for (size_t i = 0; i < whole->column_count; i++)
        learnt |= copy->columns[i].decimals != whole->columns[i].decimals ||
                  copy->columns[i].date_orders != whole->columns[i].date_orders;
    return learnt;
}

static void keep_fields(struct part *part)
{
    const struct lp_csv_row *row = &part->table->row;
    for (size_t i = 0; i < row->count; i++) {
        const char *copy = part->kept.data + part->kept.size;
        lp_buffer_add(&part->kept, row->fields[i]);
        row->fields[i].data = copy;
    }
}

static bool parse_part(void *forked)
{
    struct part *part = forked;
    struct lp_table_reader *table = part->table;
    const struct lp_table_reader *whole = part->visit->table;
    /* Fields are never longer than their text, so the buffer does not move. */
    part->kept.size = 0;
    lp_buffer_room(&part->kept, lp_stream_peek(table->stream).size);
    while (table->stream->at < table->stream->end && lp_table_next(table) > 0) {
        if (!table->separator || table->row.in_scratch)
            keep_fields(part);
        if (!part->visit->visitor->read(part->context))
            return false;
    }
    /* Only the file's last row can be a total. */
    return table->rc == 0 && !has_learnt(table, whole) &&
           lp_reasons_get(&part->left_out, "total_row") == 0 &&
           lp_split_ended_well(&table->records.pull, &whole->records.pull);
}

static void join_part(void *context, void *forked)
{
    const struct visit *visit = context;
    struct part *part = forked;
    lp_reasons_merge(visit->table->options.left_out, &part->left_out);
    lp_reasons_done(&part->left_out);
    visit->visitor->join(visit->context, part->context);
}

static void free_part(void *forked)
{
    struct part *part = forked;
    part->visit->visitor->free(part->context);
    lp_table_close(part->table);
    lp_reasons_done(&part->left_out);
    lp_buffer_done(&part->kept);
    free(part);
}

/* After a line that leaves no quote open, if one is near the end. */
static size_t cut_rows(struct lp_stream *stream)
{
    const size_t size = lp_batches_cut_lines(stream);
    size_t quotes = lp_scan_count((struct lp_slice){stream->at, size}, '"');
    for (size_t cut = size; cut > size - size / 8; cut--) {
        if (quotes % 2 == 0 && stream->at[cut - 1] == '\n')
            return cut;
        quotes -= stream->at[cut - 1] == '"';
    }
    return size;
}

int lp_table_visit(struct lp_table_reader *table, const struct lp_table_visitor *visitor,
                   void *context)
{
    static const struct lp_batch_reader parts = {fork_part, parse_part, join_part, free_part};
    struct visit visit = {table, visitor, context};
    struct lp_batches batches = {&parts, .context = &visit};
    int rc;
    while ((rc = lp_table_next(table)) > 0) {
        visitor->read(context);
        if (!lp_batches_due(&batches, table->stream) || table->rc < 0 ||
            (visitor->may_fork && !visitor->may_fork(context)))
            continue;
        if (table->separator)
            lp_batches_read(&batches, table->stream, cut_rows);
        else
            lp_split_batches(&batches, &table->records.pull);
    }
    return rc;
}
