/* Reads Google Benchmark's reports. */
#include <stdint.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/slice.h"
#include "base/time_unit.h"
#include "result/benchmark.h"
#include "scale/readers/reading.h"
#include "text/format.h"
#include "text/json/pull.h"
#include "text/json/sniff.h"
#include "text/number.h"

/* The name of a Google Benchmark run: "Family<4, 8>/64/size:16/threads:2/manual_time". */

#define BENCHMARK_ARGUMENTS_MAX 16

struct benchmark_argument {
    struct lp_slice text, label; /* "size:16" and "size"; the label may be empty. */
    double value;
    bool in_template; /* It lies inside the family, as the 32 of "BM_Mul<32>". */
};

/* Borrows from the name. */
struct benchmark_name {
    struct lp_slice family; /* All before the first argument or setting. */
    struct benchmark_argument arguments[BENCHMARK_ARGUMENTS_MAX];
    size_t count;
};

static bool is_setting(struct lp_slice part)
{
    static const char *const settings[] = {
        "repeats:",    "iterations:",  "min_time:",       "real_time",
        "manual_time", "process_time", "min_warmup_time:"};
    for (size_t i = 0; i < LP_COUNT(settings); i++)
        if (lp_slice_starts(part, settings[i]))
            return true;
    return false;
}

static bool read_argument(struct lp_slice part, struct benchmark_argument *out)
{
    const char *colon = memrchr(part.data, ':', part.size);
    *out = (struct benchmark_argument){
        part, {part.data, colon ? (size_t)(colon - part.data) : 0}, 0, false};
    struct lp_slice number = lp_slice_after(part, colon ? out->label.size + 1 : 0);
    size_t taken = lp_number_scan(number, &out->value);
    /* Releases up to 1.1 wrote 8192 as "8k". */
    static const char prefixes[] = {'k', 'M', 'G'};
    const char *prefix = taken > 0 && taken + 1 == number.size
                             ? memchr(prefixes, number.data[taken], sizeof(prefixes))
                             : NULL;
    if (prefix)
        out->value *= (double)(1U << 10 * (prefix - prefixes + 1));
    return prefix || (taken > 0 && taken == number.size);
}

/* Whole numbers between angle brackets are arguments too. They come last, so that "arg1" stays the
 * first after a slash. */
static void add_template_arguments(struct benchmark_name *name)
{
    const struct lp_slice family = name->family;
    int depth = 0;
    for (size_t i = 0; i < family.size && name->count < BENCHMARK_ARGUMENTS_MAX; i++) {
        depth += (family.data[i] == '<') - (family.data[i] == '>');
        if (depth <= 0 || !strchr("<,", family.data[i]))
            continue;
        const struct lp_slice rest = lp_slice_trim(lp_slice_after(family, i + 1));
        struct benchmark_argument found = {{rest.data, 0}, {"", 0}, 0, true};
        size_t size =
            rest.size > 0 && lp_is_digit(*rest.data) ? lp_number_scan(rest, &found.value) : 0;
        int64_t shift = 0;
        size_t end = size;
        while (end < rest.size && !strchr(",>", rest.data[end]))
            end++;
        struct lp_slice tail = lp_slice_trim((struct lp_slice){rest.data + size, end - size});
        if (lp_slice_starts(tail, "<<") &&
            lp_number_parse_integer(lp_slice_trim(lp_slice_after(tail, 2)), &shift) && shift >= 0 &&
            shift < 63)
            tail.size = 0;
        while (tail.size > 0 && strchr("uUlL", tail.data[tail.size - 1]))
            tail.size--;
        if (size == 0 || tail.size > 0 || end == rest.size)
            continue;
        found.value = ldexp(found.value, (int)shift);
        found.text.size = end;
        name->arguments[name->count++] = found;
        i = (size_t)(rest.data - family.data) + end - 1;
    }
}

/* Settings of the measurement, such as "repeats:3", are dropped; "threads:2" is an argument. */
static struct benchmark_name benchmark_name_split(struct lp_slice name)
{
    struct benchmark_name split = {.family = name};
    size_t end = name.size;
    struct benchmark_argument backwards[BENCHMARK_ARGUMENTS_MAX];
    for (const char *slash;
         split.count < BENCHMARK_ARGUMENTS_MAX && (slash = memrchr(name.data, '/', end));) {
        size_t start = (size_t)(slash - name.data) + 1;
        const struct lp_slice part = {slash + 1, end - start};
        if (!is_setting(part) && !read_argument(part, &backwards[split.count]))
            break;
        split.count += !is_setting(part);
        end = start - 1;
    }
    split.family.size = end;
    for (size_t i = 0; i < split.count; i++)
        split.arguments[i] = backwards[split.count - 1 - i];
    add_template_arguments(&split);
    return split;
}

/* The argument with that label, or for "arg2" the second; -1 if there is none. */
static int benchmark_name_find(const struct benchmark_name *name, const char *label)
{
    for (size_t i = 0; i < name->count; i++) {
        char positional[32];
        snprintf(positional, sizeof(positional), "arg%zu", i + 1);
        if (lp_slice_is(name->arguments[i].label, label) || strcmp(positional, label) == 0)
            return (int)i;
    }
    return -1;
}

/* A new string: the family, with "N" for each template argument whose bit is set in `hidden`, and
 * each other argument whose bit is set in `kept`. */
static char *benchmark_name_join(const struct benchmark_name *name, uint32_t kept, uint32_t hidden)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    struct lp_slice rest = name->family;
    for (size_t i = 0; i < name->count; i++) {
        const struct lp_slice argument = name->arguments[i].text;
        if (!name->arguments[i].in_template || !(hidden & 1U << i))
            continue;
        size_t before = (size_t)(argument.data - rest.data);
        fprintf(out, "%.*sN", (int)before, rest.data);
        rest = lp_slice_after(rest, before + argument.size);
    }
    fwrite(rest.data, 1, rest.size, out);
    for (size_t i = 0; i < name->count; i++)
        if (!name->arguments[i].in_template && (kept & 1U << i))
            fprintf(out, "/%.*s", LP_SLICE_ARGUMENTS(name->arguments[i].text));
    fclose(out);
    return text;
}

/* Whether it ends as a row of statistics does; files from before 2019 have no other sign. */
static bool benchmark_name_is_aggregate(struct lp_slice name)
{
    static const char *const endings[] = {"_mean", "_median", "_stddev", "_cv", "_BigO", "_RMS"};
    for (size_t i = 0; i < LP_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (name.size > size && lp_slice_is(lp_slice_after(name, name.size - size), endings[i]))
            return true;
    }
    return false;
}

/* Google Benchmark's --benchmark_format=json. */

struct row {
    uint32_t name, family;
    uint64_t line;
    double real_s, cpu_s;
    double counter;      /* The one that --scale names, or NAN. */
    double bytes;        /* The counter "bytes" or "size", or NAN. */
    const char *counted; /* Which of those. */
    double bytes_per_s, items_per_s;
    double measured; /* The counter that --measure or --throughput names, or NAN. */
};

struct family {
    uint32_t first_name;
    uint32_t varying; /* A bit for each argument that differs between its rows. */
};

struct benchmarks {
    struct lp_timings_reading *reading;
    struct lp_pull pull;
    struct lp_interner names, family_names;
    struct row *rows;
    size_t row_count;
    struct family *families;
    size_t family_count;
};

static void benchmarks_done(struct benchmarks *file)
{
    lp_pull_done(&file->pull);
    lp_interner_done(&file->names);
    lp_interner_done(&file->family_names);
    free(file->rows);
    free(file->families);
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    return lp_json_sniff_key(sample->text, "benchmarks");
}

static void note_family(struct benchmarks *file, struct row *row)
{
    const struct benchmark_name name =
        benchmark_name_split(lp_interner_slice(&file->names, row->name));
    LP_AUTO(lp_freep) char *any_size = benchmark_name_join(&name, 0, UINT32_MAX);
    row->family = lp_interner_add(&file->family_names, lp_slice_of(any_size));
    if (row->family == file->family_count)
        LP_APPEND(file->families, file->family_count)->first_name = row->name;
    struct family *family = &file->families[row->family];
    const struct benchmark_name first =
        benchmark_name_split(lp_interner_slice(&file->names, family->first_name));
    for (size_t i = 0; i < LP_MAX(name.count, first.count); i++)
        if (i >= LP_MIN(name.count, first.count) ||
            name.arguments[i].value != first.arguments[i].value)
            family->varying |= 1U << i;
}

/* What a row says of itself, apart from its figures. */
struct row_flags {
    double per_s;
    bool has_type, is_aggregate, failed, skipped;
};

static void read_field(struct benchmarks *file, struct lp_slice key, struct row *row,
                       struct row_flags *flags)
{
    struct lp_pull *pull = &file->pull;
    const char *counter = file->reading ? file->reading->options->scale_field : NULL;
    const char *measure = file->reading ? file->reading->options->measure_field : NULL;
    struct lp_slice text;
    if (lp_slice_is(key, "name") && lp_pull_text(pull, &text)) {
        row->name = lp_interner_add(&file->names, text);
    } else if (lp_slice_is(key, "run_type") && lp_pull_text(pull, &text)) {
        flags->has_type = true;
        flags->is_aggregate = !lp_slice_is(text, "iteration");
    } else if (lp_slice_is(key, "time_unit") && lp_pull_text(pull, &text)) {
        int64_t unit_ns = lp_time_unit_ns(text);
        flags->per_s = unit_ns > 0 ? 1e9 / (double)unit_ns : NAN;
    } else if (lp_slice_is(key, "error_occurred")) {
        lp_pull_bool(pull, &flags->failed);
    } else if (lp_slice_is(key, "skipped")) {
        lp_pull_bool(pull, &flags->skipped);
    } else if (lp_slice_is(key, "real_time")) {
        lp_pull_double(pull, &row->real_s);
    } else if (lp_slice_is(key, "cpu_time")) {
        lp_pull_double(pull, &row->cpu_s);
    } else if (measure && lp_slice_is(key, measure)) {
        lp_pull_double(pull, &row->measured);
    } else if (counter && lp_slice_is(key, counter)) {
        lp_pull_double(pull, &row->counter);
    } else if (lp_slice_is(key, "bytes") || lp_slice_is(key, "size")) {
        row->counted = key.data[0] == 'b' ? "bytes" : "size";
        lp_pull_double(pull, &row->bytes);
    } else if (lp_slice_is(key, "bytes_per_second")) {
        lp_pull_double(pull, &row->bytes_per_s);
    } else if (lp_slice_is(key, "items_per_second")) {
        lp_pull_double(pull, &row->items_per_s);
    }
}

static struct row parse_row(struct benchmarks *file, struct row_flags *out_flags)
{
    struct lp_pull *pull = &file->pull;
    struct row row = {LP_NO_NAME, 0, lp_pull_line(pull), NAN, NAN, NAN, NAN, NULL, NAN, NAN, NAN};
    struct row_flags flags = {.per_s = 1e9};
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);)
        read_field(file, key, &row, &flags);
    if (row.name != LP_NO_NAME && !flags.has_type)
        flags.is_aggregate = benchmark_name_is_aggregate(lp_interner_slice(&file->names, row.name));
    row.real_s /= flags.per_s;
    row.cpu_s /= flags.per_s;
    *out_flags = flags;
    return row;
}

static void read_row(struct benchmarks *file)
{
    struct row_flags flags;
    struct row row = parse_row(file, &flags);
    const char *fault = row.name == LP_NO_NAME          ? "no_name"
                        : flags.is_aggregate            ? "aggregate"
                        : flags.failed || flags.skipped ? "failed"
                        : isnan(flags.per_s)            ? "unknown_unit"
                                                        : NULL;
    if (fault) {
        lp_reading_leave_out(file->reading, fault, row.line);
        return;
    }
    note_family(file, &row);
    *LP_APPEND(file->rows, file->row_count) = row;
}

/* Gives the row's own scale, and clears from `kept` the argument that it stands for. */
static double take_scale(const struct benchmarks *file, const struct row *row,
                         const struct benchmark_name *name, uint32_t *kept)
{
    const char *field = file->reading->options->scale_field;
    uint32_t varying = file->families[row->family].varying;
    int first = varying ? __builtin_ctz(varying) : 0;
    int named = field ? benchmark_name_find(name, field) : -1;
    int argument = named >= 0 ? named : first;
    *kept &= ~(1U << argument);
    if (field && named < 0)
        return row->counter;
    if ((size_t)argument >= name->count)
        return NAN;
    double value = name->arguments[argument].value;
    if (!field && value > 4 && row->bytes == exp2(value))
        lp_warnings_add(file->reading->warnings, "scale_assumed",
                        "%s: the argument, which is taken as the scale, is only the logarithm of "
                        "the counter \"%s\"; --scale %s fits against that",
                        file->reading->name, row->counted, row->counted);
    return value;
}

static void add_row(struct benchmarks *file, const struct row *row, bool by_cpu)
{
    struct lp_timings_reading *reading = file->reading;
    const struct benchmark_name name =
        benchmark_name_split(lp_interner_slice(&file->names, row->name));
    /* An argument that is fixed in this file may have another value in the next. */
    uint32_t kept = reading->file_count > 1 ? UINT32_MAX : file->families[row->family].varying;
    uint32_t not_scale = UINT32_MAX;
    double scale = NAN;
    if (reading->options->scale_from == LP_SCALE_FROM_FIELD)
        scale = take_scale(file, row, &name, &not_scale);
    LP_AUTO(lp_freep) char *text = benchmark_name_join(&name, kept & not_scale, ~not_scale);
    const struct lp_sample sample = {
        .scale = lp_reading_scale(reading, lp_slice_of(text), scale),
        .seconds = reading->options->measure_field ? row->measured
                   : by_cpu                        ? row->cpu_s
                                                   : row->real_s,
        .has_cpu = row->cpu_s >= 0 && row->cpu_s < 1e15,
        .cpu_s = row->cpu_s,
    };
    if (isnan(sample.scale))
        lp_reading_leave_out(reading, "no_scale", row->line);
    else
        lp_reading_add(reading,
                       lp_timings_operation(reading->timings, LP_NO_OPERATION, text, strlen(text)),
                       &sample, row->line);
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    const char *time = reading->options->time_field;
    bool by_cpu = time && strcmp(time, "cpu_time") == 0;
    if (time && !by_cpu && strcmp(time, "real_time") != 0)
        return lp_error_invalid(err, "%s: --time is real_time or cpu_time here, not \"%s\"",
                                reading->name, time);
    const char *measure = reading->options->measure_field;
    if (measure &&
        lp_reading_set_measure(reading, measure, lp_reading_unit_of(reading, measure), err) < 0)
        return -EINVAL;
    LP_AUTO(benchmarks_done)
    struct benchmarks file = {.reading = reading, .pull = lp_pull_start(reading->stream, err)};
    struct lp_pull *pull = &file.pull;
    struct lp_slice key;
    while (lp_pull_record(pull))
        for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);)
            if (lp_slice_is(key, "benchmarks") && lp_pull_array(pull))
                while (lp_pull_item(pull))
                    read_row(&file);
    for (size_t i = 0; pull->rc == 0 && i < file.row_count; i++)
        add_row(&file, &file.rows[i], by_cpu);
    if (pull->rc == 0 && file.row_count == 0 && lp_reasons_get(&reading->left_out, "aggregate"))
        return lp_error_invalid(err,
                                "%s has only rows of statistics; run the benchmarks without "
                                "--benchmark_report_aggregates_only",
                                reading->name);
    return pull->rc;
}

/* The same file as the metrics of one run, of which each repetition is a repeat. */

static void read_context(struct lp_pull *pull, struct lp_origin *origin)
{
    struct lp_slice key;
    struct lp_slice text;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        char **own = lp_slice_is(key, "host_name") ? &origin->host
                     : lp_slice_is(key, "date")    ? &origin->start_time
                                                   : NULL;
        if (own && !*own && lp_pull_text(pull, &text))
            *own = lp_strndup(text.data, text.size);
    }
}

static void add_metrics_of_row(struct benchmarks *file, const struct lp_metrics_reading *reading)
{
    struct row_flags flags;
    const struct row row = parse_row(file, &flags);
    if (row.name == LP_NO_NAME || flags.skipped)
        return;
    const char *name = lp_interner_text(&file->names, row.name);
    const char *ending = flags.is_aggregate ? strrchr(name, '_') : NULL;
    LP_AUTO(lp_freep) char *job = lp_strndup(name, ending ? (size_t)(ending - name) : strlen(name));
    /* The median stands in for the repetitions where only statistics were reported. */
    if (flags.is_aggregate &&
        (!ending || strcmp(ending, "_median") != 0 || lp_metrics_find_job(reading->metrics, job)))
        return;
    if (flags.failed)
        lp_benchmark_fail(reading, job);
    lp_benchmark_add(reading, job, "wall_time_s", row.real_s);
    lp_benchmark_add(reading, job, "cpu_time_s", row.cpu_s);
    lp_benchmark_add(reading, job, "bytes_per_second", row.bytes_per_s);
    lp_benchmark_add(reading, job, "items_per_second", row.items_per_s);
}

static int read_metrics(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    const struct lp_input *input = reading->input;
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    int rc = lp_stream_open_memory(input->name, (struct lp_slice){input->data, input->size},
                                   &stream, err);
    if (rc < 0)
        return rc;
    LP_AUTO(benchmarks_done) struct benchmarks file = {.pull = lp_pull_start(stream, err)};
    struct lp_pull *pull = &file.pull;
    struct lp_slice key;
    while (lp_pull_record(pull))
        for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
            if (lp_slice_is(key, "context"))
                read_context(pull, &reading->metrics->origin);
            else if (lp_slice_is(key, "benchmarks") && lp_pull_array(pull))
                while (lp_pull_item(pull))
                    add_metrics_of_row(&file, reading);
        }
    return pull->rc < 0 ? pull->rc : lp_benchmark_finish(reading, err);
}

const struct lp_file_format lp_google_benchmark_format = {
    .name = "google-benchmark",
    .sniff = sniff,
    .read_metrics = read_metrics,
    .read_timings = read_timings_file,
};
