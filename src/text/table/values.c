/* A table's fields as numbers and times. A value that can be read only one way is read that way,
 * and is evidence for those that can be read two ways. */
#include <math.h>

#include "base/time_unit.h"
#include "text/number.h"
#include "text/table/header.h"
#include "text/table/state.h"
#include "text/timestamp.h"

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

void lp_table_observe(struct lp_table_reader *table)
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

/* For "1.234", or with `has_comma` for "1,234"; AUTO if nothing settles it. Other columns may hold
 * versions or lists, so they are believed only where they agree with the separator's custom. */
static enum lp_decimal mark_for(const struct lp_table_reader *table,
                                const struct lp_table_column *column, bool has_comma)
{
    if (table->options.spelling.decimal)
        return table->options.spelling.decimal;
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

void lp_table_settle(struct lp_table_reader *table, struct lp_table_column *column)
{
    struct lp_slice unit;
    lp_header_split(lp_slice_of(column->header), &unit);
    column->fingerprint = lp_header_fingerprint(lp_slice_of(column->header));
    column->unit_ns = (double)lp_time_unit_ns(unit);
    column->reads_plainly = !table->separator || mark_for(table, column, false) == LP_DECIMAL_POINT;
}

static bool respell(struct lp_table_reader *table, int index, struct lp_plain_number *out)
{
    struct lp_slice text = lp_table_text(table, index);
    struct lp_plain_number readings[3];
    unsigned marks = read_both_ways(text, readings);
    if (table->options.spelling.decimal)
        marks &= BIT(table->options.spelling.decimal);
    if (!marks)
        return false;

    struct lp_table_column *column = &table->columns[index];
    enum lp_decimal mark = only(marks);
    if (mark && !(column->decimals & marks)) {
        column->decimals |= marks;
        lp_table_settle(table, column);
    }
    const struct lp_plain_number *as_point = &readings[LP_DECIMAL_POINT];
    if (!mark && lp_slice_equal(text_of(as_point), text_of(&readings[LP_DECIMAL_COMMA])))
        mark = LP_DECIMAL_POINT;
    if (!mark)
        mark = mark_for(table, column, memchr(text.data, ',', text.size) != NULL);
    if (!mark) {
        lp_table_fail(table,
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
    if (table->columns[column].reads_plainly && lp_number_parse(text, out)) {
        *out_unit = lp_slice_of("");
        return true;
    }
    struct lp_plain_number number;
    if (!respell(table, column, &number) || !lp_number_parse(text_of(&number), out))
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
        enum lp_date_order order = table->options.spelling.date_order;
        if (!order)
            order = only(orders);
        if (!order) {
            lp_table_fail(table, "%.*s " LP_TIMESTAMP_ADVICE "%s", LP_SLICE_ARGUMENTS(text),
                          orders ? " (the file has dates in both orders)" : "");
            return false;
        }
        if (!lp_timestamp_parse(text, order, &stamp)) {
            lp_table_fail(table, "%.*s is no date in the order %s, which --date-order sets",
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
        (table->options.spelling.date_order &&
         lp_timestamp_parse(text, table->options.spelling.date_order, &stamp)))
        return date_as_time(table, column, stamp, out_ns);

    if (was_rounded(text)) {
        lp_table_fail(table,
                      "%.*s is a time that a spreadsheet has rounded to six digits; format the "
                      "column as whole numbers, and save the original again",
                      LP_SLICE_ARGUMENTS(text));
        return false;
    }
    double unit_ns = table->columns[column].unit_ns;
    if (table->columns[column].reads_plainly && number_as_time(text, unit_ns, out_ns))
        return true;
    if (clock_as_time(text, out_ns))
        return true;
    struct lp_plain_number number;
    if (!respell(table, column, &number))
        return false;
    struct lp_slice unit = lp_slice_trim(lp_slice_after(text, number.taken));
    if (unit.size > 0)
        unit_ns = (double)lp_time_unit_ns(unit);
    return (unit.size == 0 || unit_ns > 0) && number_as_time(text_of(&number), unit_ns, out_ns);
}
