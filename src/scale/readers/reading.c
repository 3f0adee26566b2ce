#include "scale/readers/reading.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "scale/measure.h"
#include "scale/readers/calls.h"
#include "scale/readers/pattern.h"
#include "scale/trace/calls.h"
#include "scale/trace/spans.h"
#include "text/format.h"
#include "text/number.h"

struct lp_counted {
    uint64_t runs;
    bool creates, deletes;
};

int lp_counter_init(struct lp_counter *counter, const struct lp_timings_options *options,
                    struct lp_error *err)
{
    if (options->creates && lp_pattern_new(options->creates, &counter->creates, err) < 0)
        return lp_error_wrap(err, -EINVAL, "--creates");
    if (options->deletes && lp_pattern_new(options->deletes, &counter->deletes, err) < 0)
        return lp_error_wrap(err, -EINVAL, "--deletes");
    return 0;
}

void lp_counter_done(struct lp_counter *counter)
{
    lp_pattern_free(counter->creates);
    lp_pattern_free(counter->deletes);
    lp_interner_done(&counter->names);
    free(counter->counted);
}

static struct lp_counted *find_counted(struct lp_counter *counter, struct lp_slice name)
{
    uint32_t number = lp_interner_add(&counter->names, name);
    if (number == counter->counted_count) {
        struct lp_counted *added = LP_APPEND(counter->counted, counter->counted_count);
        added->deletes = counter->deletes && lp_pattern_match(counter->deletes, name) > 0;
        added->creates =
            !added->deletes && counter->creates && lp_pattern_match(counter->creates, name) > 0;
    }
    return &counter->counted[number];
}

double lp_counter_next(struct lp_counter *counter, struct lp_slice name, bool failed)
{
    struct lp_counted *counted = find_counted(counter, name);
    if (!counter->creates)
        return (double)++counted->runs;
    if (counted->creates && !failed) {
        counter->created++;
        counter->alive++;
    }
    if (counted->deletes && !failed)
        return counter->alive > 0 ? (double)counter->alive-- : NAN;
    return (double)counter->alive;
}

const char *lp_reading_unit_of(const struct lp_timings_reading *reading, const char *name)
{
    if (reading->options->is_throughput)
        return LP_MEASURE_RATE;
    const char *unit = lp_measure_unit_of(name);
    return unit && !lp_measure_is_rate(unit) ? unit : LP_MEASURE_COUNT;
}

int lp_reading_set_measure(struct lp_timings_reading *reading, const char *name, const char *unit,
                           struct lp_error *err)
{
    struct lp_timings *timings = reading->timings;
    reading->has_measure = true;
    if (reading->file > 0 && strcmp(unit ? unit : "", timings->unit ? timings->unit : "") != 0)
        return lp_error_invalid(err, "%s: its figures, %s, are not in the unit of the files before",
                                reading->name, name);
    timings->unit = unit;
    if (unit && !timings->measure)
        timings->measure = lp_strdup(name);
    return 0;
}

static int find_format(const struct lp_timings_reading *reading, const struct lp_file_format **out,
                       struct lp_error *err)
{
    const struct lp_timings_options *options = reading->options;
    if (options->format) {
        int rc = lp_file_format_find(LP_CONTENT_TIMINGS, options->format, out, err);
        return rc < 0 ? lp_error_wrap(err, rc, "--input-format") : 0;
    }
    const struct lp_file_format_sample sample = {reading->name, lp_stream_peek(reading->stream),
                                                 options};
    *out = lp_file_format_sniff(LP_CONTENT_TIMINGS, &sample);
    return 0;
}

/* The last run of digits in the path, short of the file's extensions: "n200/trace.json.gz". */
static int scale_of_name(const char *path, double *out, struct lp_error *err)
{
    const char *slash = strrchr(path, '/');
    const char *end = slash ? slash + 1 : path;
    while (*end && (*end != '.' || lp_is_digit(end[1])))
        end++;
    while (end != path && !lp_is_digit(end[-1]))
        end--;
    const char *start = end;
    while (start != path && lp_is_digit(start[-1]))
        start--;
    bool is_fraction = start != path && start[-1] == '.';
    bool has_suffix = *end && strchr("kKmMgG", *end) && strchr("._-/", end[1]);
    if (is_fraction || has_suffix ||
        !lp_number_parse((struct lp_slice){start, (size_t)(end - start)}, out))
        return lp_error_invalid(err,
                                "%s: the name has no plain whole number to take as the scale; "
                                "give each file's with --scale-values",
                                path);
    return 0;
}

static int read_file(const char *path, struct lp_timings_reading *reading, struct lp_error *err)
{
    const struct lp_timings_options *options = reading->options;
    if (options->scale_value_count > 0)
        reading->file_scale = options->scale_values[reading->file];
    else if (options->scale_from == LP_SCALE_FROM_FILE &&
             scale_of_name(path, &reading->file_scale, err) < 0)
        return -EINVAL;

    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    int rc = lp_stream_open(path, &stream, err);
    if (rc < 0)
        return rc;
    reading->stream = stream;
    reading->name = stream->name;
    const struct lp_file_format *format = NULL;
    rc = find_format(reading, &format, err);
    if (rc == 0) {
        reading->format = format->name;
        lp_stream_read_ahead(stream);
        rc = format->read_timings(reading, err);
    }
    if (rc == 0 && !reading->has_measure)
        rc = options->measure_field
                 ? lp_error_invalid(err,
                                    "%s: --measure and --throughput do not apply to its format, %s",
                                    reading->name, reading->format)
                 : lp_reading_set_measure(reading, "times", NULL, err);
    reading->stream = NULL;
    return rc;
}

void lp_reading_add_input(const struct lp_timings_reading *reading)
{
    struct lp_input_summary *input =
        lp_timings_add_input(reading->timings, reading->name, reading->format);
    input->used = reading->used;
    lp_reasons_merge(&input->reasons, &reading->left_out);
}

/* Records that hold no timing in the first place are counted, but are no cause for a warning. */
static struct lp_reasons faults_of(const struct lp_timings_reading *readings, size_t count)
{
    struct lp_reasons faults = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < readings[i].left_out.count; j++) {
            const struct lp_reason *reason = &readings[i].left_out.items[j];
            if (strcmp(reason->name, "not_a_timing") != 0 && strcmp(reason->name, "aggregate") != 0)
                lp_reasons_add(&faults, reason->name, reason->count, reason->first_location);
        }
    }
    return faults;
}

static int report_counts(const struct lp_timings_reading *readings, size_t count,
                         struct lp_error *err)
{
    for (size_t i = 0; i < count; i++)
        lp_reading_add_input(&readings[i]);
    LP_AUTO(lp_reasons_done) struct lp_reasons faults = faults_of(readings, count);
    LP_AUTO(lp_freep) char *text = lp_reasons_describe(&faults);
    if (readings->timings->samples == 0)
        return lp_error_invalid(err, "%s%s: no usable timing%s%s", readings->name,
                                count > 1 ? " and the rest" : "",
                                faults.count ? "; left out: " : "", faults.count ? text : "");
    if (faults.count > 0)
        lp_warnings_add(readings->warnings, "left_out", "left out: %s", text);
    for (size_t i = 0; i < count; i++)
        if (readings[i].used == 0)
            lp_warnings_add(readings->warnings, "unused_input", "%s gave no usable timing",
                            readings[i].name);
    return 0;
}

int lp_timings_read(const char *const *paths, size_t count,
                    const struct lp_timings_options *options, struct lp_timings *timings,
                    struct lp_warnings *warnings, struct lp_error *err)
{
    if (options->scale_value_count > 0 && options->scale_value_count != count)
        return lp_error_invalid(err, "--scale-values: %zu given for %zu file%s; each needs one",
                                options->scale_value_count, count, count == 1 ? "" : "s");
    LP_AUTO(lp_counter_done) struct lp_counter counter = {0};
    LP_AUTO(lp_calls_done) struct lp_calls calls = {0};
    LP_AUTO(lp_span_set_done) struct lp_span_set spans = {0};
    LP_AUTO(lp_freep)
    struct lp_timings_reading *readings = lp_alloc_array(count, sizeof(*readings));
    int rc = lp_counter_init(&counter, options, err);
    for (uint32_t i = 0; rc == 0 && i < count; i++) {
        readings[i] = (struct lp_timings_reading){
            .options = options,
            .timings = timings,
            .warnings = warnings,
            .counter = &counter,
            .calls = &calls,
            .spans = &spans,
            .file_count = count,
            .file = i,
        };
        rc = read_file(paths[i], &readings[i], err);
    }
    if (rc == 0) {
        lp_spans_to_calls(readings);
        rc = lp_calls_to_samples(readings, err);
    }
    if (rc == 0 && options->creates && counter.created == 0)
        rc = lp_error_invalid(err, "--creates: \"%s\" matches no top-level operation",
                              options->creates);
    if (rc == 0)
        rc = report_counts(readings, count, err);
    for (size_t i = 0; i < count; i++)
        lp_reasons_done(&readings[i].left_out);
    return rc;
}
