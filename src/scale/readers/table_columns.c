#include "scale/readers/table_columns.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/time_unit.h"
#include "scale/measure.h"

#define OPERATION_NAMES "operation|op|name|function|routine|action|span|benchmark|method|step"
#define PARENT_NAMES "parent|parent_operation|parent_name|caller"
#define SCALE_NAMES "scale|n|size|items|count|iteration|x"
#define CONCURRENCY_NAMES                                                                          \
    "concurrency|parallelism|clients|users|threads|workers|connections|nodes|agents"
#define TIME_NAMES                                                                                 \
    "seconds|duration|elapsed|elapsed_time|wall|wall_time|real_time|latency|spent_time|runtime|"   \
    "execution_time|time"
#define CPU_NAMES "cpu|cpu_time"
#define CALLS_NAMES "calls|call_count"
/* Numbers that rise through a file, but count nothing. */
#define NEVER_SCALES "time|timestamp|ts|date|start|end|id|pid|run|repeat|trial"

static bool is_separator(char c)
{
    return c == ' ' || c == '_' || c == '-' || c == '.' || c == '/';
}

/* The text's place among names joined by "|", from 1, or 0. Case and separators do not count. */
static int rank_in(struct lp_slice text, const char *names)
{
    for (int rank = 1;; rank++) {
        size_t at = 0;
        for (;; at++, names++) {
            while (at < text.size && is_separator(text.data[at]))
                at++;
            names += *names == '_';
            if (at == text.size || !*names || *names == '|' ||
                tolower((unsigned char)text.data[at]) != (unsigned char)*names)
                break;
        }
        if (at == text.size && (*names == '|' || !*names))
            return rank;
        names = strchr(names, '|');
        if (!names)
            return 0;
        names++;
    }
}

struct heading {
    struct lp_slice base; /* Empty where the unit is all there is. */
    double unit_s;
    bool bad_unit; /* In brackets, but no unit of time. */
};

/* Takes the unit off "Time (ms)", "duration_us", "elapsedMs" or "seconds". */
static struct heading heading_of(const struct lp_table_reader *table, int column)
{
    const char *text = lp_table_header(table, column);
    struct lp_slice unit = lp_table_header_unit(table, column);
    size_t cut = unit.size > 0 ? strcspn(text, "([") : strlen(text);
    bool bracketed = unit.size > 0;
    if (!bracketed) {
        while (cut > 0 && !is_separator(text[cut - 1]) &&
               !(isupper((unsigned char)text[cut]) && islower((unsigned char)text[cut - 1])))
            cut--;
        unit = lp_slice_of(text + cut);
    }
    double unit_s = lp_time_unit_seconds(unit);
    /* "time_min" is more often the least of several times than a time in minutes. */
    if (!bracketed && (unit_s == 0 || (cut > 0 && lp_slice_is_like(unit, "min"))))
        return (struct heading){.base = lp_slice_of(text)};
    while (cut > 0 && is_separator(text[cut - 1]))
        cut--;
    return (struct heading){{text, cut}, unit_s, unit_s == 0};
}

static bool is_taken(const struct lp_timing_columns *columns, int column)
{
    for (size_t i = 0; i < columns->time_count; i++)
        if (columns->times[i].column == column)
            return true;
    return column == columns->operation || column == columns->parent || column == columns->scale ||
           column == columns->calls || column == columns->cpu.column;
}

/* The free column whose name, less its unit, comes first in `names`. One that states a unit beats
 * one that does not, since a bare "time" is often a time of day. */
static int find_timed(const struct lp_table_reader *table, const struct lp_timing_columns *columns,
                      const char *names, bool unit_alone)
{
    int found = LP_NO_COLUMN, best = INT32_MAX;
    for (int column = 0; column < lp_table_column_count(table); column++) {
        struct heading heading = heading_of(table, column);
        int rank =
            heading.base.size > 0 ? rank_in(heading.base, names) : unit_alone && heading.unit_s > 0;
        int score = rank + (heading.unit_s > 0 ? 0 : 100);
        if (rank > 0 && score < best && !is_taken(columns, column)) {
            found = column;
            best = score;
        }
    }
    return found;
}

static int missing(const struct lp_timings_reading *reading, const struct lp_table_reader *table,
                   const char *what, const char *advice, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *list = NULL;
    size_t size;
    FILE *out = lp_memory_stream(&list, &size);
    int count = lp_table_column_count(table);
    for (int column = 0; column < LP_MIN(count, 12); column++)
        fprintf(out, "%s\"%.30s\"", column > 0 ? ", " : "", lp_table_header(table, column));
    fclose(out);
    return lp_error_invalid(err, "%s:%" PRIu64 ": no column %s among %s%s%s", reading->name,
                            lp_table_line(table), what, count > 0 ? list : "none",
                            count > 12 ? ", ..." : "", advice);
}

/* Leaves *out alone if the flag was not given. */
static int find_chosen(const struct lp_timings_reading *reading, struct lp_table_reader *table,
                       const char *flag, const char *name, int *out, struct lp_error *err)
{
    if (!name)
        return 0;
    *out = lp_table_find(table, name);
    LP_AUTO(lp_freep) char *what = lp_format("\"%s\" (--%s)", name, flag);
    return *out == LP_NO_COLUMN ? missing(reading, table, what, "", err) : 0;
}

static void find_usual(struct lp_table_reader *table, struct lp_timing_columns *columns, int *out,
                       const char *names, bool optional)
{
    if (*out != LP_NO_COLUMN)
        return;
    int column = optional ? lp_table_find_optional(table, names) : lp_table_find(table, names);
    *out = is_taken(columns, column) ? LP_NO_COLUMN : column;
}

/* "runs/push-1000.csv.gz" gives "push-1000". */
static char *file_stem(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *end = name + 1;
    while (*end && (*end != '.' || lp_is_digit(end[1])))
        end++;
    return lp_strndup(name, (size_t)(end - name));
}

static int add_time(const struct lp_timings_reading *reading, const struct lp_table_reader *table,
                    struct lp_timing_columns *columns, int column, struct lp_error *err)
{
    struct heading heading = heading_of(table, column);
    const char *header = lp_table_header(table, column);
    /* A column that says it holds bytes or a throughput is never taken for seconds. */
    const char *stated = lp_measure_unit_of(header);
    if (reading->options->measure_field
            ? stated || heading.unit_s == 0 || reading->options->is_throughput
            : stated && (heading.unit_s == 0 || lp_measure_is_rate(stated))) {
        *LP_APPEND(columns->times, columns->time_count) = (struct lp_time_column){
            .column = column,
            .operation =
                lp_measure_is_rate(stated) && reading->options->scale_from != LP_SCALE_FROM_FILE
                    ? file_stem(reading->name)
                    : lp_strdup(header),
            .unit = reading->options->measure_field ? lp_reading_unit_of(reading, header) : stated,
        };
        return 0;
    }
    if (heading.bad_unit && reading->options->unit_s == 0)
        return lp_error_invalid(err,
                                "%s:%" PRIu64 ": column \"%s\" is not in a unit of time; "
                                "give one with --unit, or choose a column with --time",
                                reading->name, lp_table_line(table),
                                lp_table_header(table, column));
    /* Files that each hold one scale hold the same operation, whatever they are called. */
    bool by_file = reading->options->scale_from != LP_SCALE_FROM_FILE &&
                   (heading.base.size == 0 || rank_in(heading.base, TIME_NAMES));
    *LP_APPEND(columns->times, columns->time_count) = (struct lp_time_column){
        .column = column,
        .unit_s = heading.unit_s > 0 ? heading.unit_s : reading->options->unit_s,
        .operation = by_file                 ? file_stem(reading->name)
                     : heading.base.size > 0 ? lp_strndup(heading.base.data, heading.base.size)
                                             : lp_strdup("time"),
    };
    return 0;
}

/* With no usual name, the times are in the columns that state a unit: one, or one an operation. */
static int find_times(const struct lp_timings_reading *reading, const struct lp_table_reader *table,
                      struct lp_timing_columns *columns, struct lp_error *err)
{
    int usual = find_timed(table, columns, TIME_NAMES, true);
    if (usual != LP_NO_COLUMN)
        return add_time(reading, table, columns, usual, err);

    int rc = 0;
    for (int column = 0; rc == 0 && column < lp_table_column_count(table); column++)
        if (!is_taken(columns, column) && heading_of(table, column).unit_s > 0 &&
            !lp_measure_is_rate(lp_measure_unit_of(lp_table_header(table, column))))
            rc = add_time(reading, table, columns, column, err);
    for (int column = 0; columns->time_count == 0 && column < lp_table_column_count(table);
         column++)
        if (!is_taken(columns, column) &&
            lp_measure_is_rate(lp_measure_unit_of(lp_table_header(table, column))))
            rc = add_time(reading, table, columns, column, err);
    if (rc == 0 && (columns->time_count == 0 ||
                    (columns->time_count > 1 && columns->operation != LP_NO_COLUMN)))
        return missing(reading, table, "of times",
                       "; call it seconds, or choose one with --time or --measure", err);
    return rc;
}

/* In a table of operation, routers and seconds, the one column left must be the scale. */
static int only_free_column(const struct lp_table_reader *table,
                            const struct lp_timing_columns *columns)
{
    int found = LP_NO_COLUMN;
    for (int column = 0; column < lp_table_column_count(table); column++) {
        struct heading heading = heading_of(table, column);
        if (is_taken(columns, column) || heading.base.size == 0 || heading.unit_s > 0 ||
            rank_in(heading.base, NEVER_SCALES))
            continue;
        if (found != LP_NO_COLUMN)
            return LP_NO_COLUMN;
        found = column;
    }
    return found;
}

static int resolve_scale(struct lp_timings_reading *reading, struct lp_table_reader *table,
                         struct lp_timing_columns *columns, struct lp_error *err)
{
    if (reading->options->scale_from != LP_SCALE_FROM_FIELD)
        return 0;
    if (lp_measure_is_rate(columns->times[0].unit))
        find_usual(table, columns, &columns->scale, CONCURRENCY_NAMES, false);
    if (columns->scale == LP_NO_COLUMN)
        columns->scale = only_free_column(table, columns);
    if (columns->scale == LP_NO_COLUMN)
        return missing(reading, table, "of scales",
                       "; choose one with --scale, or see --scale-from", err);
    const char *name = lp_table_header(table, columns->scale);
    if (!reading->timings->scale_name && !rank_in(lp_slice_of(name), "scale|n|x"))
        reading->timings->scale_name = lp_strdup(name);
    return 0;
}

int lp_timing_columns_find(struct lp_timings_reading *reading, struct lp_table_reader *table,
                           struct lp_timing_columns *columns, struct lp_error *err)
{
    const struct lp_timings_options *options = reading->options;
    *columns = (struct lp_timing_columns){
        LP_NO_COLUMN, LP_NO_COLUMN, LP_NO_COLUMN, LP_NO_COLUMN, {.column = LP_NO_COLUMN}, NULL, 0};
    int time = LP_NO_COLUMN;
    if (find_chosen(reading, table, "operation", options->operation_field, &columns->operation,
                    err) < 0 ||
        find_chosen(reading, table, "parent", options->parent_field, &columns->parent, err) < 0 ||
        find_chosen(reading, table, "scale", options->scale_field, &columns->scale, err) < 0 ||
        find_chosen(reading, table, "time", options->time_field, &time, err) < 0 ||
        find_chosen(reading, table, options->is_throughput ? "throughput" : "measure",
                    options->measure_field, &time, err) < 0 ||
        (time != LP_NO_COLUMN && add_time(reading, table, columns, time, err) < 0))
        return -EINVAL;

    find_usual(table, columns, &columns->operation, OPERATION_NAMES, false);
    find_usual(table, columns, &columns->parent, PARENT_NAMES, true);
    find_usual(table, columns, &columns->calls, CALLS_NAMES, true);
    if (options->scale_from == LP_SCALE_FROM_FIELD)
        find_usual(table, columns, &columns->scale, SCALE_NAMES, false);
    int cpu = columns->cpu.column = find_timed(table, columns, CPU_NAMES, false);
    if (time == LP_NO_COLUMN && find_times(reading, table, columns, err) < 0)
        return -EINVAL;
    const struct lp_time_column *first = columns->times;
    if (lp_reading_set_measure(reading, lp_table_header(table, first->column), first->unit, err) <
        0)
        return -EINVAL;
    if (cpu != LP_NO_COLUMN && !first->unit) {
        /* A bare "cpu" could as well be a percentage or a core's number. */
        columns->cpu.unit_s = heading_of(table, cpu).unit_s;
        if (columns->cpu.unit_s == 0 && rank_in(heading_of(table, cpu).base, "cpu_time"))
            columns->cpu.unit_s = options->unit_s > 0 ? options->unit_s : 1;
    }
    return resolve_scale(reading, table, columns, err);
}

void lp_timing_columns_done(struct lp_timing_columns *columns)
{
    for (size_t i = 0; i < columns->time_count; i++)
        free(columns->times[i].operation);
    free(columns->times);
    *columns = (struct lp_timing_columns){0};
}

char *lp_timing_columns_names(const struct lp_timings_options *options)
{
    return lp_format(OPERATION_NAMES "|" PARENT_NAMES "|" SCALE_NAMES "|" TIME_NAMES "|%s|%s|%s|%s",
                     options->operation_field ? options->operation_field : "duration_s",
                     options->parent_field ? options->parent_field : "duration_ms",
                     options->scale_field ? options->scale_field : "time_ms",
                     options->time_field      ? options->time_field
                     : options->measure_field ? options->measure_field
                                              : "ms");
}
