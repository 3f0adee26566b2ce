/* Timings from hyperfine's --export-json and --export-csv. A parameter is the scale. */
#include "result/hyperfine.h"

#include <stdlib.h>

#include "base/units.h"
#include "scale/measure.h"
#include "scale/readers/reading.h"
#include "text/json/sniff.h"
#include "text/table/table.h"

#define FILE_BYTES_MAX ((size_t)256 << 20)
#define CSV_NAMES "command|mean|stddev|median|user|system"
#define CSV_PARAMETER "parameter"
#define MEMORY "memory_usage_byte"

static bool is_csv(struct lp_slice text)
{
    return !lp_json_sniff(text) && strcasestr(text.data, "stddev") &&
           lp_table_sniff(text, CSV_NAMES) == 6;
}

static void read_parameter(struct lp_table_reader *table, int column,
                           struct lp_hyperfine_command *command)
{
    const char *header = lp_table_header(table, column);
    if (strlen(header) <= strlen(CSV_PARAMETER) + 1 ||
        strncasecmp(header, CSV_PARAMETER, strlen(CSV_PARAMETER)) != 0)
        return;
    const struct lp_slice field = lp_table_text(table, column);
    LP_AUTO(lp_freep) char *text = lp_strndup(field.data, field.size);
    /* A spreadsheet spells a number anew in its own column, but not in the command. */
    double number;
    LP_AUTO(lp_freep)
    char *plain = !strstr(command->name, text) && lp_table_number(table, column, &number)
                      ? lp_format("%.15g", number)
                      : NULL;
    lp_node_put(command->parameters, header + strlen(CSV_PARAMETER) + 1,
                lp_node_string(plain ? plain : text, header));
}

/* It has only summaries, so each command gives one time, its median. */
static int read_csv(struct lp_timings_reading *reading, struct lp_hyperfine *out,
                    struct lp_error *err)
{
    const struct lp_table_options options = {CSV_NAMES, reading->options->locale,
                                             &reading->left_out};
    LP_AUTO(lp_table_closep) struct lp_table_reader *table = NULL;
    int rc = lp_table_open(reading->stream, &options, &table, err);
    while (rc >= 0 && (rc = lp_table_next(table)) > 0) {
        const struct lp_slice name = lp_table_text(table, lp_table_find(table, "command"));
        double median_s = NAN, user_s = NAN, system_s = NAN;
        lp_table_number(table, lp_table_find(table, "median"), &median_s);
        lp_table_number(table, lp_table_find(table, "user"), &user_s);
        lp_table_number(table, lp_table_find(table, "system"), &system_s);
        struct lp_hyperfine_command *command = LP_APPEND(out->commands, out->count);
        *command = (struct lp_hyperfine_command){lp_strndup(name.data, name.size),
                                                 lp_node_new(LP_NODE_MAP, reading->name),
                                                 .cpu_s = user_s + system_s, .peak_bytes = NAN};
        *LP_APPEND(command->times_s, command->time_count) = median_s;
        for (int column = 0; column < lp_table_column_count(table); column++)
            read_parameter(table, column, command);
    }
    return rc;
}

static double number_in(const char *text)
{
    struct lp_error ignored;
    double value;
    return text && (lp_units_parse(text, LP_UNIT_COUNT, &value, &ignored) == 0 ||
                    lp_units_parse(text, LP_UNIT_BYTES, &value, &ignored) == 0)
               ? value
               : NAN;
}

/* The parameter that takes the most different numbers, or NULL. */
static const char *find_axis(const struct lp_hyperfine *file)
{
    const struct lp_node *parameters = file->count > 0 ? file->commands[0].parameters : NULL;
    const char *axis = NULL;
    uint32_t most = 0;
    for (size_t i = 0; parameters && i < parameters->count; i++) {
        const char *key = parameters->items[i]->key;
        LP_AUTO(lp_interner_done) struct lp_interner values = {0};
        for (size_t j = 0; j < file->count; j++) {
            const char *text = lp_node_text(file->commands[j].parameters, key);
            if (!isnan(number_in(text)))
                lp_interner_add(&values, lp_slice_of(text));
        }
        axis = values.count > most ? key : axis;
        most = LP_MAX(most, values.count);
    }
    return axis;
}

/* A new string, with every `from` replaced. */
static char *replace(const char *text, const char *from, const char *to, size_t *out_count)
{
    char *replaced = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&replaced, &size);
    *out_count = 0;
    for (const char *at; *from && (at = strstr(text, from)); text = at + strlen(from)) {
        fprintf(out, "%.*s%s", (int)(at - text), text, to);
        ++*out_count;
    }
    fputs(text, out);
    fclose(out);
    return replaced;
}

/* hyperfine writes each command with its values put in. The nth command at each scale is one
 * series, and its template is best seen at a value that occurs nowhere else in it: not at the 1 of
 * "sha1sum 1.bin". */
struct series {
    char *template;
    size_t places; /* How often the value occurs in it. */
};

struct naming {
    const char *axis;
    char *placeholder;
    struct lp_interner settings, keys;
    uint32_t *seen; /* For each of the settings, how many commands had them. */
    size_t seen_count;
    struct series *series; /* For each of the keys. */
    size_t series_count;
};

static void naming_done(struct naming *naming)
{
    for (size_t i = 0; i < naming->series_count; i++)
        free(naming->series[i].template);
    free(naming->series);
    free(naming->seen);
    free(naming->placeholder);
    lp_interner_done(&naming->settings);
    lp_interner_done(&naming->keys);
}

static const char *value_of(const struct naming *naming, const struct lp_hyperfine_command *command)
{
    const char *value = naming->axis ? lp_node_text(command->parameters, naming->axis) : NULL;
    return value ? value : "";
}

/* A new string: `start`, then " (KEY VALUE)" for each other parameter whose value is not in it. */
static char *with_others(const struct naming *naming, const struct lp_hyperfine_command *command,
                         const char *start)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fputs(start, out);
    for (size_t i = 0; i < command->parameters->count; i++) {
        const struct lp_node *other = command->parameters->items[i];
        bool is_axis = naming->axis && strcmp(other->key, naming->axis) == 0;
        if (!is_axis && other->text && !strstr(start, other->text))
            fprintf(out, " (%s %s)", other->key, other->text);
    }
    fclose(out);
    return text;
}

static uint32_t place_in_series(struct naming *naming, const struct lp_hyperfine_command *command)
{
    LP_AUTO(lp_freep) char *others = with_others(naming, command, "");
    LP_AUTO(lp_freep) char *all = lp_format("%s%s", value_of(naming, command), others);
    uint32_t settings = lp_interner_add(&naming->settings, lp_slice_of(all));
    if (settings == naming->seen_count)
        *LP_APPEND(naming->seen, naming->seen_count) = 0;
    LP_AUTO(lp_freep) char *key = lp_format("%u%s", naming->seen[settings]++, others);
    uint32_t number = lp_interner_add(&naming->keys, lp_slice_of(key));
    if (number == naming->series_count)
        LP_APPEND(naming->series, naming->series_count)->places = SIZE_MAX;

    struct series own, *series = &naming->series[number];
    own.template =
        replace(command->name, value_of(naming, command), naming->placeholder, &own.places);
    free(own.places < series->places ? series->template : own.template);
    *series = own.places < series->places ? own : *series;
    return number;
}

/* A command that does not follow its series, as in a file put together by hand, goes by itself. */
static char *name_of(const struct naming *naming, const struct lp_hyperfine_command *command,
                     const struct series *series)
{
    size_t places;
    const char *value = value_of(naming, command);
    LP_AUTO(lp_freep)
    char *expected = replace(series->template, naming->placeholder, value, &places);
    LP_AUTO(lp_freep) char *own = replace(command->name, value, naming->placeholder, &places);
    return with_others(naming, command,
                       strcmp(expected, command->name) == 0 ? series->template : own);
}

static void add_command(struct lp_timings_reading *reading,
                        const struct lp_hyperfine_command *command, const char *name, double scale)
{
    const bool memory = reading->options->measure_field != NULL;
    for (size_t i = 0; i < (memory ? 1 : command->time_count); i++) {
        const struct lp_sample sample = {
            .scale = lp_reading_scale(reading, lp_slice_of(name), scale),
            .seconds = memory ? command->peak_bytes : command->times_s[i],
            .has_cpu = !memory && !lp_sample_fault(0, command->cpu_s),
            .cpu_s = command->cpu_s,
        };
        if (command->failed_count > 0 && !reading->options->keep_failed)
            lp_reading_leave_out(reading, "failed", 0);
        else if (isnan(sample.scale))
            lp_reading_leave_out(reading, "no_scale", 0);
        else
            lp_reading_add(
                reading,
                lp_timings_operation(reading->timings, LP_NO_OPERATION, name, strlen(name)),
                &sample, 0);
    }
}

static int add_commands(struct lp_timings_reading *reading, const struct lp_hyperfine *file,
                        struct lp_error *err)
{
    const struct lp_timings_options *options = reading->options;
    LP_AUTO(naming_done) struct naming naming = {.axis = options->scale_field};
    if (naming.axis && file->count > 0 && !lp_node_text(file->commands[0].parameters, naming.axis))
        return lp_error_invalid(err, "%s has no parameter \"%s\", which --scale names",
                                reading->name, naming.axis);
    if (!naming.axis && options->scale_from != LP_SCALE_FROM_ORDINAL)
        naming.axis = find_axis(file);
    naming.placeholder = lp_format("{%s}", naming.axis ? naming.axis : "");
    if (naming.axis)
        lp_reading_name_scale(reading, naming.axis);

    LP_AUTO(lp_freep) uint32_t *series = lp_alloc_array(file->count, sizeof(*series));
    for (size_t i = 0; i < file->count; i++)
        series[i] = place_in_series(&naming, &file->commands[i]);
    for (size_t i = 0; i < file->count; i++) {
        const struct lp_hyperfine_command *command = &file->commands[i];
        LP_AUTO(lp_freep) char *name = name_of(&naming, command, &naming.series[series[i]]);
        add_command(reading, command, name,
                    naming.axis ? number_in(value_of(&naming, command)) : 1);
    }
    return 0;
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_timings_options *options = sample->options;
    /* Columns that are chosen by name are a plain table's. */
    return lp_hyperfine_sniff(sample) || (!options->time_field && is_csv(sample->text));
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    const char *measure = reading->options->measure_field;
    if (measure &&
        (reading->options->is_throughput || !lp_slice_starts(lp_slice_of(measure), "memory")))
        return lp_error_invalid(err, "%s: beside times, hyperfine records only " MEMORY,
                                reading->name);
    int rc = measure ? lp_reading_set_measure(reading, "memory", "B", err) : 0;
    LP_AUTO(lp_hyperfine_done) struct lp_hyperfine file = {0};
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    if (rc == 0 && is_csv(lp_stream_peek(reading->stream)))
        rc = read_csv(reading, &file, err);
    else if (rc == 0 &&
             (rc = lp_stream_read_rest(reading->stream, FILE_BYTES_MAX, &input, err)) == 0)
        rc = lp_hyperfine_read(&input, &file, err);
    return rc < 0 ? rc : add_commands(reading, &file, err);
}

const struct lp_file_format lp_hyperfine_timings_format = {
    .name = "hyperfine",
    .sniff = sniff,
    .read_timings = read_timings_file,
};
