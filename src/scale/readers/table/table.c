/* Timings in a plain table (CSV, TSV or JSON Lines): operation, parent, scale, seconds. */
#include "scale/readers/reading.h"

#include "scale/readers/table/calls.h"
#include "scale/readers/table/columns.h"
#include "scale/readers/table/tree.h"
#include "text/format.h"
#include "text/time_unit.h"

struct reader {
    struct lp_timings_reading *reading;
    struct lp_table_reader *table;
    struct lp_timing_columns columns;
    struct lp_rows rows;
    const char *unitless; /* The header of a column whose times were taken to be seconds. */
};

static void reader_done(struct reader *reader)
{
    lp_table_close(reader->table);
    lp_timing_columns_done(&reader->columns);
    lp_rows_done(&reader->rows);
}

/* NULL, or the reason why the field gives no time. */
static const char *read_time(struct reader *reader, const struct lp_time_column *from,
                             double *out_s)
{
    struct lp_slice unit;
    double value;
    if (!lp_table_quantity(reader->table, from->column, &value, &unit))
        return lp_table_text(reader->table, from->column).size > 0 ? "non_numeric_time"
                                                                   : "missing_time";
    double unit_s = unit.size > 0 ? lp_time_unit_seconds(unit) : from->unit_s;
    if (unit_s == 0 && unit.size > 0)
        return "non_numeric_time";
    if (unit_s == 0)
        reader->unitless = lp_table_header(reader->table, from->column);
    *out_s = unit_s > 0 ? value * unit_s : value;
    return NULL;
}

/* What programs write for "no parent" is no parent. */
static struct lp_slice read_parent(const struct reader *reader)
{
    struct lp_slice text = lp_table_text(reader->table, reader->columns.parent);
    if (text.size > 0 && text.size <= 4 &&
        (lp_slice_is(text, "-") || lp_slice_is_like(text, "null") || lp_slice_is(text, "None") ||
         lp_slice_is_like(text, "nan") || lp_slice_is(text, "NA") || lp_slice_is_like(text, "n/a")))
        text.size = 0;
    return text;
}

static double read_scale(struct reader *reader, const struct lp_held_row *row, struct lp_slice name)
{
    const struct lp_edge *edge = &reader->rows.edges[row->edge];
    enum lp_scale_from from = reader->reading->options->scale_from;
    double field = NAN;
    if (from == LP_SCALE_FROM_FIELD)
        return lp_table_number(reader->table, reader->columns.scale, &field) ? field : NAN;
    /* Until it is matched with a run of its parent, a child goes by its own rows. */
    if (from == LP_SCALE_FROM_ORDINAL && edge->parent != LP_NO_NAME)
        return (double)edge->rows;
    return lp_reading_scale(reader->reading, name, field);
}

static void read_extras(struct reader *reader, struct lp_held_row *row)
{
    const struct lp_timing_columns *columns = &reader->columns;
    double value;
    row->calls = 1;
    if (columns->calls != LP_NO_COLUMN && lp_table_number(reader->table, columns->calls, &value) &&
        value >= 0 && value <= UINT32_MAX)
        row->calls = (uint32_t)lround(value);
    row->cpu_s = NAN;
    if (columns->cpu.unit_s > 0 && columns->time_count == 1 &&
        !read_time(reader, &columns->cpu, &value) && !lp_sample_fault(0, value))
        row->cpu_s = (float)value;
}

/* Whether a row without a time is a footer, a rule or a Markdown fence, and so names no operation.
 */
static bool is_remark(struct reader *reader, struct lp_slice name)
{
    if (reader->columns.operation == LP_NO_COLUMN)
        return false;
    if (lp_slice_starts(name, "```") || lp_slice_starts(name, "---") ||
        lp_slice_starts(name, ":--"))
        return true;
    return reader->reading->options->scale_from == LP_SCALE_FROM_FIELD &&
           read_parent(reader).size == 0 &&
           lp_table_text(reader->table, reader->columns.scale).size == 0;
}

static void read_row(struct reader *reader, const struct lp_time_column *time)
{
    uint64_t line = lp_table_line(reader->table);
    struct lp_slice name = reader->columns.operation != LP_NO_COLUMN
                               ? lp_table_text(reader->table, reader->columns.operation)
                               : lp_slice_of(time->operation);
    if (name.size == 0) {
        lp_reading_leave_out(reader->reading, "missing_operation", line);
        return;
    }
    double seconds = NAN;
    const char *fault = read_time(reader, time, &seconds);
    if (fault && is_remark(reader, name)) {
        lp_reading_leave_out(reader->reading, fault, line);
        return;
    }
    struct lp_held_row *row = lp_rows_add(&reader->rows, name, read_parent(reader), line);
    row->scale = read_scale(reader, row, name);
    row->seconds = seconds;
    if (!fault)
        fault = lp_sample_fault(row->scale, row->seconds);
    if (fault) {
        row->seconds = NAN;
        lp_reading_leave_out(reader->reading, fault, line);
        return;
    }
    read_extras(reader, row);
}

static int read_rows(struct reader *reader, struct lp_error *err)
{
    struct lp_timings_reading *reading = reader->reading;
    LP_AUTO(lp_freep) char *names = lp_timing_columns_names(reading->options);
    const struct lp_table_options options = {names, reading->options->spelling, &reading->left_out};
    int rc = lp_table_open(reading->stream, &options, &reader->table, err);
    if (rc == 0)
        rc = lp_timing_columns_find(reading, reader->table, &reader->columns, err);
    while (rc >= 0 && (rc = lp_table_next(reader->table)) > 0)
        for (size_t i = 0; i < reader->columns.time_count; i++)
            read_row(reader, &reader->columns.times[i]);
    return rc;
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    LP_AUTO(reader_done) struct reader reader = {.reading = reading};
    uint32_t first_order = (uint32_t)LP_MIN(reading->timings->samples, UINT32_MAX);
    int rc = read_rows(&reader, err);
    if (rc == 0)
        rc = lp_rows_place(&reader.rows, reading, err);
    if (rc < 0)
        return rc;

    enum lp_scale_from from = reading->options->scale_from;
    lp_table_calls_sum(reading->timings, first_order,
                       from == LP_SCALE_FROM_ORDINAL || from == LP_SCALE_FROM_COUNT);
    if (reader.unitless)
        lp_warnings_add(reading->warnings, "unit_assumed",
                        "column \"%s\" names no unit, so its times are taken as seconds; --unit "
                        "gives another",
                        reader.unitless);
    return 0;
}

const struct lp_file_format lp_timings_table_format = {
    .name = "table",
    .read_timings = read_timings_file,
};
