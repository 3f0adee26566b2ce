/* Benchmarks that are printed: `go test -bench`, criterion, and Rust's own `cargo bench`. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/interner.h"
#include "result/benchmark.h"
#include "text/format.h"
#include "text/json/pull.h"
#include "text/json/sniff.h"
#include "text/lines.h"
#include "text/number.h"

static const struct lp_slice unnamed = {"", 0};

/* Takes the next word off the text; it is empty at the end. */
static struct lp_slice take_word(struct lp_slice *rest)
{
    *rest = lp_slice_trim(*rest);
    struct lp_slice word = {rest->data, 0};
    while (word.size < rest->size && !lp_is_space(word.data[word.size]))
        word.size++;
    *rest = lp_slice_after(*rest, word.size);
    return word;
}

/* What stands before the mark and after it; false if the line lacks it. */
static bool split_at(struct lp_slice line, const char *mark, struct lp_slice *out_before,
                     struct lp_slice *out_after)
{
    const char *at = memmem(line.data, line.size, mark, strlen(mark));
    if (!at)
        return false;
    *out_before = lp_slice_trim((struct lp_slice){line.data, (size_t)(at - line.data)});
    *out_after = lp_slice_after(line, (size_t)(at - line.data) + strlen(mark));
    return true;
}

/* Go. A result is "BenchmarkName-8  ITERATIONS  VALUE UNIT  VALUE UNIT ...". */

struct go_result {
    struct lp_slice package, name, figures;
};

static bool is_go_name(struct lp_slice word)
{
    const size_t size = strlen("Benchmark");
    return lp_slice_starts(word, "Benchmark") &&
           (word.size == size || !islower((unsigned char)word.data[size]));
}

/* Takes off the count of iterations, if figures follow it. */
static bool take_go_count(struct lp_slice *rest)
{
    int64_t count = 0;
    double value = 0;
    if (!lp_number_parse_integer(take_word(rest), &count))
        return false;
    struct lp_slice figures = *rest;
    return lp_number_parse(take_word(&figures), &value) && take_word(&figures).size > 0;
}

static bool sniff_go(const struct lp_file_format_sample *sample)
{
    if (lp_json_sniff_key(sample->text, "Action"))
        return true;
    for (struct lp_slice rest = sample->text; rest.size > 0;) {
        struct lp_slice line = lp_lines_take(&rest);
        if (lp_slice_starts(line, "goos: ") || lp_slice_starts(line, "--- FAIL: Benchmark") ||
            (is_go_name(take_word(&line)) && take_go_count(&line)))
            return true;
    }
    return false;
}

/* `go test -json` wraps the same text, in pieces. */
static int unwrap_go_events(const struct lp_input *input, struct lp_buffer *text,
                            struct lp_error *err)
{
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    int rc = lp_stream_open_memory(input->name, (struct lp_slice){input->data, input->size},
                                   &stream, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_pull_done) struct lp_pull pull = lp_pull_start(stream, err);
    struct lp_slice key;
    struct lp_slice piece;
    while (lp_pull_record(&pull))
        for (bool in = lp_pull_object(&pull); in && lp_pull_key(&pull, &key);)
            if (lp_slice_is(key, "Output") && lp_pull_text(&pull, &piece))
                lp_buffer_add(text, piece);
    return pull.rc;
}

/* A benchmark that prints something has its name on one line and its figures on a later one. One
 * that failed has no figures. */
static struct go_result *find_go_results(struct lp_slice text, struct lp_origin *origin,
                                         size_t *count)
{
    struct go_result *results = NULL;
    struct go_result next = {unnamed, unnamed, unnamed};
    while (text.size > 0) {
        const struct lp_slice line = lp_lines_take(&text);
        struct lp_slice rest = line;
        const struct lp_slice first = take_word(&rest);
        if (lp_slice_is(first, "pkg:")) {
            next.package = take_word(&rest);
        } else if (lp_slice_is(first, "cpu:") && !origin->cpu) {
            origin->cpu = lp_format("%.*s", LP_SLICE_ARGUMENTS(lp_slice_trim(rest)));
        } else if (lp_slice_contains(line, "--- FAIL: Benchmark")) {
            struct lp_slice before;
            split_at(line, "--- FAIL: ", &before, &rest);
            *LP_APPEND(results, *count) =
                (struct go_result){next.package, take_word(&rest), unnamed};
            next.name = unnamed;
        } else {
            next.name = is_go_name(first) ? first : next.name;
            next.figures = is_go_name(first) ? rest : line;
            if (next.name.size == 0 || !take_go_count(&next.figures))
                continue;
            *LP_APPEND(results, *count) = next;
            next.name = unnamed;
        }
    }
    return results;
}

static void add_go_result(const struct lp_metrics_reading *reading, struct go_result result,
                          bool with_package)
{
    LP_AUTO(lp_freep)
    char *job =
        lp_format("%.*s%s%.*s", with_package ? (int)result.package.size : 0, result.package.data,
                  with_package ? "." : "", LP_SLICE_ARGUMENTS(result.name));
    if (result.figures.size == 0)
        lp_benchmark_fail(reading, job);
    for (double value = 0; lp_number_parse(take_word(&result.figures), &value);) {
        const struct lp_slice unit = take_word(&result.figures);
        const struct lp_measure_name name = lp_benchmark_measure(unnamed, unit);
        if (unit.size > 0)
            lp_benchmark_add(reading, job, name.text, value * name.factor);
    }
}

static int read_go(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    struct lp_slice text = {reading->input->data, reading->input->size};
    LP_AUTO(lp_buffer_done) struct lp_buffer unwrapped = {0};
    if (lp_json_sniff(text)) {
        int rc = unwrap_go_events(reading->input, &unwrapped, err);
        if (rc < 0)
            return rc;
        text = lp_buffer_terminate(&unwrapped);
    }
    size_t count = 0;
    LP_AUTO(lp_freep)
    struct go_result *results = find_go_results(text, &reading->metrics->origin, &count);

    /* A name that two packages use gets its package in front. */
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    LP_AUTO(lp_freep) struct lp_slice *packages = lp_alloc_array(count, sizeof *packages);
    LP_AUTO(lp_freep) bool *is_shared = lp_alloc_array(count, sizeof *is_shared);
    for (size_t i = 0; i < count; i++) {
        const uint32_t name = lp_interner_add(&names, results[i].name);
        is_shared[name] |=
            packages[name].data && !lp_slice_equal(packages[name], results[i].package);
        packages[name] = results[i].package;
    }
    for (size_t i = 0; i < count; i++)
        add_go_result(reading, results[i], is_shared[lp_interner_find(&names, results[i].name)]);
    return lp_benchmark_finish(reading, err);
}

const struct lp_file_format lp_go_benchmark_format = {
    .name = "go",
    .sniff = sniff_go,
    .read_metrics = read_go,
};

/* Rust. */

/* As printed with CARGO_TERM_COLOR=always, which CI jobs often set. */
static struct lp_slice without_colours(struct lp_slice text, struct lp_buffer *buffer)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '\033') {
            lp_buffer_add_byte(buffer, text.data[i]);
            continue;
        }
        while (i + 1 < text.size && !isalpha((unsigned char)text.data[i]))
            i++;
    }
    return lp_buffer_terminate(buffer);
}

/* "1,234.5"; NAN if it is no number. */
static double rust_number(struct lp_slice word)
{
    struct lp_plain_number plain;
    double value = NAN;
    if (lp_number_respell(word, LP_DECIMAL_POINT, &plain))
        lp_number_parse((struct lp_slice){plain.text, plain.size}, &value);
    return value;
}

/* "3.4 µs 3.5 µs 3.6 µs]": the ends of a 95% interval, and the estimate between them. */
static void add_criterion_time(const struct lp_metrics_reading *reading, struct lp_slice job,
                               struct lp_slice rest)
{
    struct lp_slice after;
    if (job.size == 0 || !split_at(rest, "]", &rest, &after))
        return;
    double values[3];
    struct lp_measure_name name;
    for (size_t i = 0; i < LP_COUNT(values); i++) {
        values[i] = rust_number(take_word(&rest));
        const struct lp_slice unit = take_word(&rest);
        /* A change since the last run is printed likewise, but without units. */
        if (unit.size == 0)
            return;
        name = lp_benchmark_measure(unnamed, unit);
        values[i] *= name.factor;
    }
    LP_AUTO(lp_freep) char *text = lp_strndup(job.data, job.size);
    lp_benchmark_add_estimate(reading, text, name.text, values[1], (values[2] - values[0]) / 3.92);
}

/* "18,149 ns/iter (+/- 755)". The spread is a deviation for criterion and a range for Rust's own
 * harness, so half of it is taken. */
static void add_rust_bench(const struct lp_metrics_reading *reading, const char *job,
                           struct lp_slice rest)
{
    const double value = rust_number(take_word(&rest));
    const struct lp_measure_name name = lp_benchmark_measure(unnamed, take_word(&rest));
    const double spread = lp_slice_is(take_word(&rest), "(+/-") ? rust_number(take_word(&rest)) : 0;
    lp_benchmark_add_estimate(reading, job, name.text, value * name.factor,
                              spread * name.factor / 2);
}

static int read_rust(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer buffer = {0};
    struct lp_slice text =
        without_colours((struct lp_slice){reading->input->data, reading->input->size}, &buffer);
    /* criterion puts a long name on a line of its own. */
    for (struct lp_slice previous = unnamed; text.size > 0;) {
        const struct lp_slice line = lp_lines_take(&text);
        struct lp_slice name;
        struct lp_slice rest;
        if (split_at(line, "time:   [", &name, &rest)) {
            add_criterion_time(reading, name.size > 0 ? name : previous, rest);
        } else if (lp_slice_starts(line, "test ") &&
                   split_at(lp_slice_after(line, strlen("test ")), " ... ", &name, &rest)) {
            LP_AUTO(lp_freep) char *job = lp_strndup(name.data, name.size);
            const struct lp_slice outcome = take_word(&rest);
            if (lp_slice_is(outcome, "bench:"))
                add_rust_bench(reading, job, rest);
            else if (lp_slice_is(outcome, "FAILED"))
                lp_benchmark_fail(reading, job);
        }
        previous = lp_slice_trim(line);
    }
    return lp_benchmark_finish(reading, err);
}

static bool sniff_rust(const struct lp_file_format_sample *sample)
{
    return lp_slice_contains(sample->text, "time:   [") ||
           lp_slice_contains(sample->text, " bench: ");
}

const struct lp_file_format lp_criterion_text_format = {
    .name = "criterion",
    .sniff = sniff_rust,
    .read_metrics = read_rust,
};
