/* Reads Extra-P's input files: text, both forms of JSON, JSON Lines and TaLPas. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "scale/measure.h"
#include "scale/readers/reading.h"
#include "text/format.h"
#include "text/json/json.h"
#include "text/json/parse.h"
#include "text/json/sniff.h"
#include "text/lines.h"
#include "text/number.h"

#define PARAMETERS_MAX 8
#define FILE_BYTES_MAX ((size_t)256 << 20)
#define UNNAMED_REGION "program"
#define UNNAMED_METRIC "time"

/* What every form comes down to. */

struct point {
    double coordinates[PARAMETERS_MAX];
};

struct measurement {
    uint32_t region, metric, point;
    uint32_t line;
    double value;
};

struct experiment {
    struct lp_timings_reading *reading;
    struct lp_error *err;
    uint32_t line; /* Being read; 0 in a JSON document. */
    struct lp_interner parameters, regions, metrics;
    struct point *points;
    size_t point_count;
    struct measurement *measurements;
    size_t count;
};

static void experiment_done(struct experiment *file)
{
    lp_interner_done(&file->parameters);
    lp_interner_done(&file->regions);
    lp_interner_done(&file->metrics);
    free(file->points);
    free(file->measurements);
}

static LP_PRINTF(2, 3) int fail(const struct experiment *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *message = lp_vformat(format, arguments);
    va_end(arguments);
    const char *name = file->reading->name;
    return file->line ? lp_error_invalid(file->err, "%s:%" PRIu32 ": %s", name, file->line, message)
                      : lp_error_invalid(file->err, "%s: %s", name, message);
}

static int add_parameter(struct experiment *file, struct lp_slice name)
{
    if (file->point_count > 0)
        return fail(file, "a parameter is named after the first point");
    if (lp_interner_add(&file->parameters, name) >= PARAMETERS_MAX)
        return fail(file, "more parameters than the limit, %d", PARAMETERS_MAX);
    return 0;
}

static void add_value(struct experiment *file, struct measurement place, double value)
{
    place.line = file->line;
    place.value = value;
    *LP_APPEND(file->measurements, file->count) = place;
}

/* The text form. */

struct section {
    struct lp_slice region, metric;
    uint32_t next_point;
};

/* Parentheses only group, and the number of parameters says as much. */
static struct lp_slice next_word(struct lp_slice *rest)
{
    while (rest->size > 0 && strchr(" \t()", *rest->data))
        *rest = lp_slice_after(*rest, 1);
    struct lp_slice word = {rest->data, 0};
    while (word.size < rest->size && !strchr(" \t()", word.data[word.size]))
        word.size++;
    *rest = lp_slice_after(*rest, word.size);
    return word;
}

static int read_number(const struct experiment *file, struct lp_slice word, double *out)
{
    return lp_number_parse(word, out)
               ? 0
               : fail(file, "\"%.*s\" is not a number", (int)LP_MIN(word.size, 40), word.data);
}

static int read_points(struct experiment *file, struct lp_slice rest)
{
    if (file->parameters.count == 0)
        return fail(file, "POINTS comes before any PARAMETER");
    uint32_t axis = 0;
    for (struct lp_slice word; (word = next_word(&rest)).size > 0;) {
        if (axis == 0)
            *LP_APPEND(file->points, file->point_count) = (struct point){0};
        if (read_number(file, word, &file->points[file->point_count - 1].coordinates[axis]) < 0)
            return -EINVAL;
        axis = (axis + 1) % file->parameters.count;
    }
    return axis == 0 ? 0 : fail(file, "each point needs %u coordinates", file->parameters.count);
}

static int read_data(struct experiment *file, struct section *section, struct lp_slice rest)
{
    if (section->next_point == file->point_count)
        return fail(file, "more DATA lines than the %zu points", file->point_count);
    const struct measurement place = {lp_interner_add(&file->regions, section->region),
                                      lp_interner_add(&file->metrics, section->metric),
                                      .point = section->next_point++};
    for (struct lp_slice word; (word = next_word(&rest)).size > 0;) {
        double value;
        if (read_number(file, word, &value) < 0)
            return -EINVAL;
        add_value(file, place, value);
    }
    return 0;
}

/* With a line missing, the rest would be taken for the wrong points. */
static int end_section(const struct experiment *file, struct section *section)
{
    uint32_t lines = section->next_point;
    section->next_point = 0;
    return lines == 0 || lines == file->point_count
               ? 0
               : fail(file, "%.*s has %u DATA lines for %zu points",
                      (int)LP_MIN(section->region.size, 80), section->region.data, lines,
                      file->point_count);
}

static int read_text_line(struct experiment *file, struct section *section, struct lp_slice rest)
{
    const struct lp_slice keyword = next_word(&rest);
    int rc = 0;
    if (lp_slice_is_like(keyword, "PARAMETER")) {
        for (struct lp_slice word; rc == 0 && (word = next_word(&rest)).size > 0;)
            rc = add_parameter(file, word);
    } else if (lp_slice_is_like(keyword, "POINTS")) {
        rc = read_points(file, rest);
    } else if (lp_slice_is_like(keyword, "DATA")) {
        rc = read_data(file, section, rest);
    } else if (lp_slice_is_like(keyword, "REGION") || lp_slice_is_like(keyword, "METRIC")) {
        rc = end_section(file, section);
        *(lp_slice_is_like(keyword, "REGION") ? &section->region : &section->metric) =
            lp_slice_trim(rest);
    } else if (keyword.size > 0 && *keyword.data != '#') {
        rc = fail(file, "expected PARAMETER, POINTS, REGION, METRIC or DATA");
    }
    return rc;
}

static int read_text(struct experiment *file, struct lp_input *input)
{
    for (char *at = input->data; (at = strstr(at, LP_NO_BREAK_SPACE));)
        memset(at, ' ', strlen(LP_NO_BREAK_SPACE));
    struct section section = {lp_slice_of(UNNAMED_REGION), lp_slice_of(UNNAMED_METRIC), 0};
    int rc = 0;
    for (struct lp_slice text = {input->data, input->size}; rc == 0 && text.size > 0;) {
        file->line++;
        rc = read_text_line(file, &section, lp_lines_take(&text));
    }
    return rc < 0 ? rc : end_section(file, &section);
}

/* The JSON forms. */

static double number_of(const json_t *value)
{
    double number = NAN;
    if (json_is_string(value) && !lp_number_parse(lp_slice_of(json_string_value(value)), &number))
        return NAN;
    return json_is_number(value) ? json_number_value(value) : number;
}

static uint32_t intern(struct lp_interner *names, const json_t *name, const char *otherwise)
{
    return lp_interner_add(names,
                           lp_slice_of(json_is_string(name) ? json_string_value(name) : otherwise));
}

/* One number, or a list of them. */
static void add_values(struct experiment *file, struct measurement place, const json_t *values)
{
    if (!json_is_array(values))
        add_value(file, place, number_of(values));
    for (size_t i = 0; i < json_array_size(values); i++)
        add_value(file, place, number_of(json_array_get(values, i)));
}

static struct point *add_point(struct experiment *file, struct measurement *place)
{
    place->point = (uint32_t)file->point_count;
    struct point *point = LP_APPEND(file->points, file->point_count);
    for (size_t i = 0; i < PARAMETERS_MAX; i++)
        point->coordinates[i] = NAN;
    return point;
}

static int read_record(struct experiment *file, const json_t *record)
{
    json_t *parameters = json_object_get(record, "params"), *value;
    parameters = parameters ? parameters : json_object_get(record, "parameters");
    const char *key;
    if (json_object_size(parameters) == 0)
        return fail(file, "this record has no \"params\"");
    json_object_foreach (parameters, key, value)
        if (lp_interner_find(&file->parameters, lp_slice_of(key)) == LP_NO_NAME &&
            add_parameter(file, lp_slice_of(key)) < 0)
            return -EINVAL;
    struct measurement place = {
        .region = intern(&file->regions, json_object_get(record, "callpath"), UNNAMED_REGION),
        .metric = intern(&file->metrics, json_object_get(record, "metric"), UNNAMED_METRIC),
    };
    struct point *point = add_point(file, &place);
    for (uint32_t i = 0; i < file->parameters.count; i++)
        point->coordinates[i] =
            number_of(json_object_get(parameters, lp_interner_text(&file->parameters, i)));
    add_values(file, place, json_object_get(record, "value"));
    return 0;
}

static int read_records(struct experiment *file, struct lp_input *input)
{
    /* TaLPas is the same, with semicolons between the members. */
    bool quoted = false;
    for (size_t i = 0; i < input->size; i++) {
        quoted ^= input->data[i] == '"';
        if (input->data[i] == '\\')
            i++;
        else if (input->data[i] == ';' && !quoted)
            input->data[i] = ',';
    }
    int rc = 0;
    for (struct lp_slice text = {input->data, input->size}; rc == 0 && text.size > 0;) {
        const struct lp_slice line = lp_slice_trim(lp_lines_take(&text));
        file->line++;
        json_auto_t *record = lp_json_load(line, JSON_DECODE_INT_AS_REAL, NULL);
        if (line.size > 0)
            rc = record ? read_record(file, record)
                        : fail(file, "this record is cut short, or is not JSON");
    }
    return rc;
}

static void read_nested(struct experiment *file, json_t *regions)
{
    const char *region, *metric;
    json_t *metrics, *list;
    json_object_foreach (regions, region, metrics) {
        json_object_foreach (metrics, metric, list) {
            struct measurement place = {
                .region = lp_interner_add(&file->regions, lp_slice_of(region)),
                .metric = lp_interner_add(&file->metrics, lp_slice_of(metric))};
            for (size_t i = 0; i < json_array_size(list); i++) {
                const json_t *item = json_array_get(list, i), *at = json_object_get(item, "point");
                struct point *point = add_point(file, &place);
                for (uint32_t j = 0; j < file->parameters.count; j++)
                    point->coordinates[j] =
                        number_of(json_is_array(at) ? json_array_get(at, j) : at);
                add_values(file, place, json_object_get(item, "values"));
            }
        }
    }
}

/* The older form lists each kind of thing with an id, by which measurements refer to it. */

static struct lp_label id_key(const char *kind, const json_t *id)
{
    struct lp_label key;
    snprintf(key.text, sizeof(key.text), "%.4s%.17g", kind, number_of(id));
    return key;
}

static const json_t *look_up(const json_t *index, const char *kind, const json_t *item,
                             const char *key)
{
    return json_object_get(index, id_key(kind, json_object_get(item, key)).text);
}

static int read_by_ids(struct experiment *file, const json_t *root)
{
    static const char *const kinds[] = {"callpaths", "coordinates", "metrics", "parameters"};
    json_auto_t *index = json_object();
    size_t i;
    json_t *item, *pair;
    for (size_t kind = 0; kind < LP_COUNT(kinds); kind++)
        json_array_foreach(json_object_get(root, kinds[kind]), i, item)
            json_object_set(index, id_key(kinds[kind], json_object_get(item, "id")).text, item);
    json_array_foreach(json_object_get(root, "measurements"), i, item)
    {
        const json_t *region = look_up(index, "callpaths", item, "callpath_id");
        const json_t *metric = look_up(index, "metrics", item, "metric_id");
        const json_t *pairs = json_object_get(look_up(index, "coordinates", item, "coordinate_id"),
                                              "parameter_value_pairs");
        if (!region || !metric || !pairs)
            return fail(file, "measurement %zu refers to an id that is not listed", i + 1);
        struct measurement place = {
            .region = intern(&file->regions, json_object_get(region, "name"), UNNAMED_REGION),
            .metric = intern(&file->metrics, json_object_get(metric, "name"), UNNAMED_METRIC),
        };
        struct point *point = add_point(file, &place);
        for (size_t j = 0; j < PARAMETERS_MAX && (pair = json_array_get(pairs, j)); j++) {
            const char *name = json_string_value(
                json_object_get(look_up(index, "parameters", pair, "parameter_id"), "name"));
            uint32_t axis = lp_interner_find(&file->parameters, lp_slice_of(name ? name : ""));
            if (axis != LP_NO_NAME)
                point->coordinates[axis] = number_of(json_object_get(pair, "parameter_value"));
        }
        add_values(file, place, json_object_get(item, "value"));
    }
    return 0;
}

static int read_document(struct experiment *file, const struct lp_input *input)
{
    json_auto_t *root = NULL;
    int rc = lp_json_parse(input, &root, file->err);
    const json_t *parameters = json_object_get(root, "parameters");
    for (size_t i = 0; rc == 0 && i < json_array_size(parameters); i++) {
        const json_t *item = json_array_get(parameters, i);
        const char *name =
            json_string_value(json_is_object(item) ? json_object_get(item, "name") : item);
        rc = name ? add_parameter(file, lp_slice_of(name)) : fail(file, "a parameter has no name");
    }
    json_t *measurements = json_object_get(root, "measurements");
    if (rc < 0 || json_is_array(measurements))
        return rc < 0 ? rc : read_by_ids(file, root);
    read_nested(file, measurements);
    return 0;
}

/* From the measurements to samples. */

static int find_name(const struct experiment *file, const struct lp_interner *names,
                     const char *kind, const char *name, uint32_t *out)
{
    *out = lp_interner_find(names, lp_slice_of(name));
    if (*out != LP_NO_NAME)
        return 0;
    LP_AUTO(lp_freep) char *list = NULL;
    size_t size = 0;
    FILE *text = lp_memory_stream(&list, &size);
    for (uint32_t i = 0; i < LP_MIN(names->count, 12); i++)
        fprintf(text, "%s\"%.30s\"", i > 0 ? ", " : "", lp_interner_text(names, i));
    fclose(text);
    return fail(file, "no %s \"%s\" among %s", kind, name, list);
}

/* The one with the most values, among those with "time" in their names if there are any. */
static uint32_t usual_metric(const struct experiment *file)
{
    LP_AUTO(lp_freep) size_t *counts = lp_alloc_array(file->metrics.count, sizeof(*counts));
    for (size_t i = 0; i < file->count; i++)
        counts[file->measurements[i].metric]++;
    uint32_t usual = 0;
    for (uint32_t i = 0; i < file->metrics.count; i++) {
        if (counts[i] > 1 && strcasestr(lp_interner_text(&file->metrics, i), "time"))
            counts[i] += file->count;
        usual = counts[i] > counts[usual] ? i : usual;
    }
    return usual;
}

static int choose_metric(const struct experiment *file, uint32_t *out)
{
    struct lp_timings_reading *reading = file->reading;
    const struct lp_timings_options *options = reading->options;
    const char *chosen = options->measure_field ? options->measure_field : options->time_field;
    *out = usual_metric(file);
    if (chosen && find_name(file, &file->metrics, "metric", chosen, out) < 0)
        return -EINVAL;
    const char *name = lp_interner_text(&file->metrics, *out);
    if (!chosen && file->metrics.count > 1)
        lp_warnings_add(reading->warnings, "metric_assumed",
                        "%s has %u metrics, of which %s is fitted; --measure chooses another",
                        reading->name, file->metrics.count, name);
    bool is_time = !options->is_throughput &&
                   (options->time_field || options->unit_s > 0 || strcasestr(name, "time"));
    return lp_reading_set_measure(reading, name, is_time ? NULL : lp_reading_unit_of(reading, name),
                                  file->err);
}

/* A bit for each parameter that takes several values. */
static uint32_t varying_parameters(const struct experiment *file)
{
    uint32_t varying = 0;
    for (size_t i = 1; i < file->point_count; i++)
        for (uint32_t j = 0; j < file->parameters.count; j++)
            if (file->points[i].coordinates[j] != file->points[0].coordinates[j])
                varying |= 1U << j;
    return varying;
}

/* The same among points at one scale. The other parameters only follow the scale, as a problem's
 * size follows the processes in weak scaling. */
static uint32_t independent_parameters(const struct experiment *file, uint32_t axis)
{
    LP_AUTO(lp_interner_done) struct lp_interner scales = {0};
    LP_AUTO(lp_freep) size_t *first = lp_alloc_array(file->point_count, sizeof(*first));
    uint32_t independent = 0;
    for (size_t i = 0; i < file->point_count; i++) {
        const double *at = file->points[i].coordinates;
        const uint32_t known = scales.count;
        uint32_t scale =
            lp_interner_add(&scales, (struct lp_slice){(const char *)&at[axis], sizeof(*at)});
        first[scale] = scale == known ? i : first[scale];
        for (uint32_t j = 0; j < file->parameters.count; j++)
            if (j != axis && at[j] != file->points[first[scale]].coordinates[j])
                independent |= 1U << j;
    }
    return independent;
}

/* "main->solve" lies under "main". The parameters in `named` make separate trees: "main (p 4)". */
static uint32_t operation_of(const struct experiment *file, const struct measurement *at,
                             uint32_t named)
{
    uint32_t operation = LP_NO_OPERATION;
    for (const char *rest = lp_interner_text(&file->regions, at->region); rest;) {
        const char *arrow = strstr(rest, "->");
        const struct lp_slice part =
            lp_slice_trim((struct lp_slice){rest, arrow ? (size_t)(arrow - rest) : strlen(rest)});
        char *name = lp_strndup(part.data, part.size);
        for (; named; named &= named - 1) {
            const uint32_t i = (uint32_t)__builtin_ctz(named);
            LP_AUTO(lp_freep) char *shorter = name;
            name = lp_format("%s (%s %.15g)", shorter, lp_interner_text(&file->parameters, i),
                             file->points[at->point].coordinates[i]);
        }
        operation = lp_timings_operation(file->reading->timings, operation, name, strlen(name));
        free(name);
        rest = arrow && operation != LP_NO_OPERATION ? arrow + strlen("->") : NULL;
    }
    return operation;
}

static int add_samples(struct experiment *file)
{
    struct lp_timings_reading *reading = file->reading;
    const struct lp_timings_options *options = reading->options;
    file->line = 0;
    if (file->count == 0 || file->parameters.count == 0)
        return fail(file, "there are no measurements");
    uint32_t named = varying_parameters(file), metric;
    uint32_t axis = named ? (uint32_t)__builtin_ctz(named) : 0;
    if (choose_metric(file, &metric) < 0 ||
        (options->scale_field &&
         find_name(file, &file->parameters, "parameter", options->scale_field, &axis) < 0))
        return -EINVAL;
    if (!options->scale_field && options->scale_from == LP_SCALE_FROM_FIELD &&
        (named & (named - 1)))
        lp_warnings_add(
            reading->warnings, "scale_assumed",
            "%s: several parameters vary, and %s is taken as the scale; --scale chooses another",
            reading->name, lp_interner_text(&file->parameters, axis));
    lp_reading_name_scale(reading, lp_interner_text(&file->parameters, axis));
    if (options->scale_from == LP_SCALE_FROM_FIELD)
        named = independent_parameters(file, axis);

    const double unit_s = !reading->timings->unit && options->unit_s > 0 ? options->unit_s : 1;
    for (size_t i = 0; i < file->count; i++) {
        const struct measurement *at = &file->measurements[i];
        if (at->metric != metric) {
            lp_reading_leave_out(reading, "not_a_timing", at->line);
            continue;
        }
        const struct lp_sample sample = {
            .scale = lp_reading_scale(reading, lp_interner_slice(&file->regions, at->region),
                                      file->points[at->point].coordinates[axis]),
            .seconds = at->value * unit_s,
        };
        lp_reading_add(reading, operation_of(file, at, named), &sample, at->line);
    }
    return 0;
}

static struct lp_slice first_line(struct lp_slice text)
{
    struct lp_slice line;
    do
        line = lp_slice_trim(lp_lines_take(&text));
    while (text.size > 0 && (line.size == 0 || *line.data == '#'));
    return line;
}

static bool is_record(struct lp_slice line)
{
    return lp_slice_starts(line, "{") && lp_slice_contains(line, "\"value\"") &&
           !lp_slice_contains(line, "\"measurements\"") &&
           (lp_json_sniff_key(line, "params") || lp_slice_contains(line, "};\"") ||
            (lp_json_sniff_key(line, "parameters") && lp_json_sniff_key(line, "callpath")));
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice text = sample->text;
    struct lp_slice line = first_line(text);
    if (lp_json_sniff(text))
        return is_record(line) || lp_json_sniff_key(text, "callpaths") ||
               (lp_json_sniff_key(text, "measurements") && lp_json_sniff_key(text, "parameters"));
    return line.size > strlen("PARAMETER") &&
           strncasecmp(line.data, "PARAMETER", strlen("PARAMETER")) == 0 &&
           strcasestr(text.data, "POINTS") != NULL;
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(experiment_done) struct experiment file = {.reading = reading, .err = err};
    int rc = lp_stream_read_rest(reading->stream, FILE_BYTES_MAX, &input, err);
    if (rc < 0)
        return rc;
    const struct lp_slice text = {input.data, input.size};
    rc = !lp_json_sniff(text)          ? read_text(&file, &input)
         : is_record(first_line(text)) ? read_records(&file, &input)
                                       : read_document(&file, &input);
    return rc < 0 ? rc : add_samples(&file);
}

const struct lp_file_format lp_extrap_format = {
    .name = "extra-p",
    .sniff = sniff,
    .read_timings = read_timings_file,
};
