/* Benchmarks that are saved as JSON: hyperfine, pytest-benchmark, JMH, criterion and k6. */
#include <math.h>
#include <stdlib.h>

#include "result/benchmark.h"
#include "result/fields.h"
#include "result/hyperfine.h"
#include "text/json/sniff.h"
#include "text/lines.h"

static const struct lp_slice unnamed = {"", 0};

typedef void root_reader(const struct lp_metrics_reading *reading, struct lp_cursor root);

static int read_root(const struct lp_metrics_reading *reading, const struct lp_input *input,
                     root_reader *read, struct lp_error *err)
{
    json_auto_t *root = NULL;
    int rc = lp_json_parse(input, &root, err);
    if (rc < 0)
        return rc;
    struct lp_json_reading state = {.err = err};
    read(reading, (struct lp_cursor){.value = root, .reading = &state});
    return state.rc < 0 ? lp_error_wrap(err, state.rc, "%s", input->name) : 0;
}

static int read_document(const struct lp_metrics_reading *reading, root_reader *read,
                         struct lp_error *err)
{
    int rc = read_root(reading, reading->input, read, err);
    return rc < 0 ? rc : lp_benchmark_finish(reading, err);
}

static double number_at(struct lp_cursor object, const char *key)
{
    return lp_json_field_double(lp_cursor_field(object, key));
}

static const char *text_at(struct lp_cursor object, const char *key)
{
    return lp_cursor_text(lp_cursor_field(object, key));
}

/* hyperfine. */

/* With --command-name, the commands of a scan may share a name. */
static char *name_command(const struct lp_hyperfine_command *command, bool is_shared)
{
    char *job = lp_strdup(command->name);
    for (size_t j = 0; is_shared && j < command->parameters->count; j++) {
        const struct lp_node *parameter = command->parameters->items[j];
        LP_AUTO(lp_freep) char *before = job;
        job = lp_format("%s%s%s=%s", before, j ? ", " : LP_METRIC_STEP_MARK, parameter->key,
                        parameter->text ? parameter->text : "");
    }
    return job;
}

static int read_hyperfine(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    LP_AUTO(lp_hyperfine_done) struct lp_hyperfine file = {0};
    int rc = lp_hyperfine_read(reading->input, &file, err);
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    LP_AUTO(lp_freep) size_t *uses = lp_alloc_array(file.count, sizeof *uses);
    for (size_t i = 0; rc == 0 && i < file.count; i++)
        uses[lp_interner_add(&names, lp_slice_of(file.commands[i].name))]++;
    for (size_t i = 0; rc == 0 && i < file.count; i++) {
        const struct lp_hyperfine_command *command = &file.commands[i];
        LP_AUTO(lp_freep)
        char *job =
            name_command(command, uses[lp_interner_find(&names, lp_slice_of(command->name))] > 1);
        if (command->failed_count > 0)
            lp_benchmark_fail(reading, job);
        for (size_t j = 0; j < command->time_count; j++)
            lp_benchmark_add(reading, job, "wall_time_s", command->times_s[j]);
        /* The CPU time of a command that mostly waits is that of starting it, and is all noise. */
        const bool waits = command->cpu_s < fmin(0.02, 0.1 * command->times_s[0]);
        if (command->cpu_s <= LP_BENCHMARK_VALUE_MAX)
            lp_metric_add_run(lp_metrics_job(reading->metrics, job), "cpu_time_s",
                              (struct lp_metric_run){command->cpu_s, waits ? LP_MARK_OPTIONAL : 0,
                                                     0.0005 / command->cpu_s});
        lp_benchmark_add(reading, job, "peak_memory_bytes",
                         command->peak_bytes > 0 ? command->peak_bytes : NAN);
    }
    return rc < 0 ? rc : lp_benchmark_finish(reading, err);
}

const struct lp_file_format lp_hyperfine_metrics_format = {
    .name = "hyperfine",
    .sniff = lp_hyperfine_sniff,
    .read_metrics = read_hyperfine,
};

/* pytest-benchmark: --benchmark-json has each round's time, and --benchmark-save only statistics.
 */

static void read_pytest_benchmark(const struct lp_metrics_reading *reading, struct lp_cursor at)
{
    const char *job =
        text_at(at, lp_cursor_has(lp_cursor_field(at, "fullname")) ? "fullname" : "name");
    const struct lp_cursor stats = lp_cursor_field(at, "stats");
    const struct lp_cursor data = lp_cursor_field(stats, "data");
    const size_t count = lp_json_field_length(data);
    const double rounds = number_at(stats, "rounds");
    if (count == 0 || (double)count < rounds) {
        lp_benchmark_add_estimate(reading, job, "time_s",
                                  lp_cursor_double(lp_cursor_field(stats, "median")),
                                  number_at(stats, "iqr") / 1.349 / sqrt(fmin(rounds, 8)));
        return;
    }
    for (size_t i = 0; i < count; i++)
        lp_benchmark_add(reading, job, "time_s", lp_cursor_double(lp_cursor_item(data, i)));
}

static void read_pytest_root(const struct lp_metrics_reading *reading, struct lp_cursor root)
{
    struct lp_origin *origin = &reading->metrics->origin;
    const struct lp_cursor machine = lp_cursor_field(root, "machine_info");
    const struct lp_cursor cpu = lp_cursor_field(machine, "cpu");
    origin->host = lp_cursor_copy_or_null(lp_cursor_field(machine, "node"));
    origin->cpu = lp_strdup(json_string_value(json_object_get(cpu.value, "brand_raw")));
    origin->start_time = lp_cursor_copy_or_null(lp_cursor_field(root, "datetime"));
    const struct lp_cursor commit = lp_cursor_field(root, "commit_info");
    const char *id = json_string_value(lp_cursor_field(commit, "id").value);
    const char *branch = json_string_value(lp_cursor_field(commit, "branch").value);
    /* Outside a repository they are "unversioned" and "(unknown)". */
    origin->commit = id && !id[strspn(id, "0123456789abcdef")] ? lp_strdup(id) : NULL;
    origin->branch = branch && branch[0] != '(' ? lp_strdup(branch) : NULL;
    const struct lp_cursor benchmarks = lp_cursor_field(root, "benchmarks");
    for (size_t i = 0; i < lp_cursor_length(benchmarks); i++)
        read_pytest_benchmark(reading, lp_cursor_item(benchmarks, i));
}

static int read_pytest(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    return read_document(reading, read_pytest_root, err);
}

static bool sniff_pytest(const struct lp_file_format_sample *sample)
{
    return lp_json_sniff_key(sample->text, "machine_info") ||
           lp_json_sniff_key(sample->text, "benchmarks/stats");
}

const struct lp_file_format lp_pytest_benchmark_format = {
    .name = "pytest-benchmark",
    .sniff = sniff_pytest,
    .read_metrics = read_pytest,
};

/* JMH's -rf json. */

/* One JVM's iterations resemble each other, so where there are enough forks each is one repeat. */
#define JMH_FORKS_MIN 3

static void read_jmh_metric(const struct lp_metrics_reading *reading, struct lp_cursor at,
                            const char *job, const char *what)
{
    const struct lp_measure_name name =
        lp_benchmark_measure(lp_slice_of(what), lp_slice_of(text_at(at, "scoreUnit")));
    const struct lp_cursor forks = lp_cursor_field(at, "rawData");
    const size_t fork_count = lp_json_field_length(forks);
    for (size_t i = 0; i < fork_count; i++) {
        const struct lp_cursor fork = lp_cursor_item(forks, i);
        const size_t count = lp_cursor_length(fork);
        double sum = 0;
        for (size_t j = 0; j < count; j++) {
            const double value = lp_cursor_double(lp_cursor_item(fork, j)) * name.factor;
            sum += value;
            if (fork_count < JMH_FORKS_MIN)
                lp_benchmark_add(reading, job, name.text, value);
        }
        if (fork_count >= JMH_FORKS_MIN)
            lp_benchmark_add(reading, job, name.text, sum / (double)count);
    }
    /* The error is that of a 99.9% interval, and is the text "NaN" where it is unknown. */
    if (fork_count == 0)
        lp_benchmark_add_estimate(
            reading, job, name.text, lp_cursor_double(lp_cursor_field(at, "score")) * name.factor,
            json_number_value(lp_cursor_field(at, "scoreError").value) * name.factor / 3.3);
}

/* "org.example.Sort.quick @ size=100" */
static char *name_jmh_benchmark(struct lp_cursor at)
{
    char *job = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&job, &size);
    fputs(text_at(at, "benchmark"), out);
    const char *joint = LP_METRIC_STEP_MARK;
    const struct lp_cursor parameters = lp_cursor_field(at, "params");
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (parameters.value, key, value) {
        fprintf(out, "%s%s=%s", joint, key, text_at(parameters, key));
        joint = ", ";
    }
    if (number_at(at, "threads") > 1)
        fprintf(out, "%sthreads=%g", joint, number_at(at, "threads"));
    fclose(out);
    return job;
}

static void read_jmh_root(const struct lp_metrics_reading *reading, struct lp_cursor root)
{
    for (size_t i = 0; i < lp_cursor_length(root); i++) {
        const struct lp_cursor at = lp_cursor_item(root, i);
        LP_AUTO(lp_freep) char *job = name_jmh_benchmark(at);
        /* One benchmark may run in all of the modes that give a time. */
        const char *mode = text_at(at, "mode");
        const char *what = strcmp(mode, "sample") == 0 ? "sampled_time"
                           : strcmp(mode, "ss") == 0   ? "single_shot_time"
                                                       : "";
        read_jmh_metric(reading, lp_cursor_field(at, "primaryMetric"), job, what);
        const struct lp_cursor others = lp_cursor_field(at, "secondaryMetrics");
        const char *key = NULL;
        const json_t *value = NULL;
        json_object_foreach (others.value, key, value)
            if (strstr(key, "gc.alloc.rate.norm"))
                read_jmh_metric(reading, lp_cursor_field(others, key), job, "");
    }
}

static int read_jmh(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    return read_document(reading, read_jmh_root, err);
}

static bool sniff_jmh(const struct lp_file_format_sample *sample)
{
    return lp_json_sniff_key(sample->text, "primaryMetric|jmhVersion");
}

const struct lp_file_format lp_jmh_format = {
    .name = "jmh",
    .sniff = sniff_jmh,
    .read_metrics = read_jmh,
};

/* criterion: the messages of cargo-criterion, and the files under target/criterion. */

static void add_criterion_samples(const struct lp_metrics_reading *reading, const char *job,
                                  const char *unit, struct lp_cursor totals,
                                  struct lp_cursor counts)
{
    const struct lp_measure_name name = lp_benchmark_measure(unnamed, lp_slice_of(unit));
    for (size_t i = 0; i < lp_cursor_length(totals); i++)
        lp_benchmark_add(reading, job, name.text,
                         name.factor * lp_cursor_double(lp_cursor_item(totals, i)) /
                             lp_cursor_double(lp_cursor_item(counts, i)));
}

static void read_criterion_message(const struct lp_metrics_reading *reading, struct lp_cursor at)
{
    const struct lp_cursor totals = lp_cursor_field(at, "measured_values");
    if (lp_json_field_length(totals) > 0) {
        add_criterion_samples(reading, text_at(at, "id"), text_at(at, "unit"), totals,
                              lp_cursor_field(at, "iteration_count"));
        return;
    }
    const struct lp_cursor typical = lp_cursor_field(at, "typical");
    const struct lp_measure_name name =
        lp_benchmark_measure(unnamed, lp_slice_of(text_at(typical, "unit")));
    lp_benchmark_add(reading, text_at(at, "id"), name.text,
                     name.factor * number_at(typical, "estimate"));
}

/* The file does not name its benchmark, but its path does: "criterion/NAME/new/estimates.json". */
static char *name_by_path(const char *path)
{
    const char *folder = strstr(path, "criterion/");
    const char *start = folder ? folder + strlen("criterion/") : path;
    const char *end = strrchr(start, '/');
    end = end ? memrchr(start, '/', (size_t)(end - start)) : NULL;
    return folder && end ? lp_strndup(start, (size_t)(end - start)) : lp_strdup("criterion");
}

static void read_criterion_file(const struct lp_metrics_reading *reading, struct lp_cursor root)
{
    LP_AUTO(lp_freep) char *job = name_by_path(reading->input->name);
    if (lp_cursor_has(lp_cursor_field(root, "iters"))) {
        add_criterion_samples(reading, job, "ns", lp_cursor_field(root, "times"),
                              lp_cursor_field(root, "iters"));
        return;
    }
    /* What criterion itself prints as the time. */
    const struct lp_cursor slope = lp_cursor_field(root, "slope");
    const struct lp_cursor typical = lp_cursor_has(slope) ? slope : lp_cursor_field(root, "mean");
    lp_benchmark_add_estimate(reading, job, "time_s",
                              lp_cursor_double(lp_cursor_field(typical, "point_estimate")) / 1e9,
                              number_at(typical, "standard_error") / 1e9);
}

#define CRITERION_MESSAGE "\"benchmark-complete\""

static int read_criterion(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    if (!strstr(reading->input->data, CRITERION_MESSAGE))
        return read_document(reading, read_criterion_file, err);
    struct lp_slice rest = {reading->input->data, reading->input->size};
    for (size_t number = 1; rest.size > 0; number++) {
        const struct lp_slice line = lp_lines_take(&rest);
        if (!lp_slice_contains(line, CRITERION_MESSAGE))
            continue;
        LP_AUTO(lp_freep) char *place = lp_format("%s, line %zu", reading->input->name, number);
        LP_AUTO(lp_input_done)
        struct lp_input message = {place, lp_strndup(line.data, line.size), line.size};
        int rc = read_root(reading, &message, read_criterion_message, err);
        if (rc < 0)
            return rc;
    }
    return lp_benchmark_finish(reading, err);
}

static bool sniff_criterion(const struct lp_file_format_sample *sample)
{
    return strstr(sample->text.data, CRITERION_MESSAGE) ||
           lp_json_sniff_key(sample->text, "mean/point_estimate") ||
           (lp_json_sniff_key(sample->text, "iters") && lp_json_sniff_key(sample->text, "times"));
}

const struct lp_file_format lp_criterion_json_format = {
    .name = "criterion",
    .sniff = sniff_criterion,
    .read_metrics = read_criterion,
};

/* k6's summary, from --summary-export or as handleSummary() gets it. The second has each metric's
 * figures under "values", and says what they are. */

struct k6_metric {
    const struct lp_metrics_reading *reading;
    const char *job, *name;
    struct lp_cursor at, values;
};

static void add_k6(const struct k6_metric *metric, const char *name, const char *ending,
                   double value)
{
    LP_AUTO(lp_freep) char *whole = lp_format("%s_%s", name, ending);
    lp_benchmark_add(metric->reading, metric->job, whole, value);
}

static void read_k6_trend(const struct k6_metric *metric)
{
    /* These parts of a request take microseconds, or are zero on a connection that is reused. */
    static const char *const parts[] = {"http_req_blocked", "http_req_connecting",
                                        "http_req_sending", "http_req_receiving",
                                        "http_req_tls_handshaking"};
    for (size_t i = 0; i < LP_COUNT(parts); i++)
        if (strcmp(metric->name, parts[i]) == 0)
            return;
    const char *contains = json_string_value(lp_cursor_field(metric->at, "contains").value);
    const bool is_time =
        contains ? strcmp(contains, "time") == 0
                 : strstr(metric->name, "duration") || strstr(metric->name, "time") ||
                       strstr(metric->name, "waiting") || strstr(metric->name, "latency");
    static const char *const figures[][2] = {
        {"avg", "mean"},  {"med", "p50"},       {"p(90)", "p90"},       {"p(95)", "p95"},
        {"p(99)", "p99"}, {"p(99.9)", "p99_9"}, {"p(99.99)", "p99_99"},
    };
    for (size_t i = 0; i < LP_COUNT(figures); i++) {
        LP_AUTO(lp_freep) char *ending = lp_format("%s%s", figures[i][1], is_time ? "_ms" : "");
        add_k6(metric, metric->name, ending, number_at(metric->values, figures[i][0]));
    }
}

/* "passes" counts the times that it was true, which for http_req_failed is the failures. */
static void read_k6_rate(const struct k6_metric *metric)
{
    const double passes = number_at(metric->values, "passes");
    const double share = passes / (passes + number_at(metric->values, "fails"));
    if (strcmp(metric->name, "http_req_failed") == 0)
        add_k6(metric, "http_req", "errors", share);
    else if (strcmp(metric->name, "checks") == 0)
        add_k6(metric, "checks", "errors", 1 - share);
    else
        add_k6(metric, metric->name, "share", share);
}

static void read_k6_counter(const struct k6_metric *metric)
{
    const struct lp_metric_rule *rule = lp_metric_rule(metric->name);
    if (strncmp(metric->name, "data_", strlen("data_")) == 0 ||
        strcmp(metric->name, "dropped_iterations") == 0)
        return;
    if (rule->assumed || rule->higher_is_better)
        add_k6(metric, metric->name, "per_second", number_at(metric->values, "rate"));
    else
        add_k6(metric, metric->name, "count", number_at(metric->values, "count"));
}

/* The export has true for a threshold that was crossed, and the other form {"ok": false}. */
static void read_k6_thresholds(const struct k6_metric *metric, const char *key)
{
    struct lp_metrics *metrics = metric->reading->metrics;
    const char *threshold = NULL;
    json_t *state = NULL;
    json_t *thresholds = lp_cursor_field(metric->at, "thresholds").value;
    json_object_foreach (thresholds, threshold, state)
        if (!metrics->breach &&
            (json_is_true(state) || json_is_false(json_object_get(state, "ok"))))
            metrics->breach = lp_format("k6's threshold \"%s\" of %s was crossed in %s", threshold,
                                        key, metric->reading->input->name);
}

static struct lp_cursor k6_values(struct lp_cursor metric)
{
    const struct lp_cursor values = lp_cursor_field(metric, "values");
    return lp_cursor_has(values) ? values : metric;
}

static void read_k6_root(const struct lp_metrics_reading *reading, struct lp_cursor root)
{
    const struct lp_cursor all = lp_cursor_field(root, "metrics");
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (all.value, key, value) {
        /* "http_req_duration{name:login}" belongs to the job "k6 / name:login". */
        const size_t size = strcspn(key, "{");
        const char *tags = key + size + (key[size] != '\0');
        LP_AUTO(lp_freep) char *name = lp_strndup(key, size);
        LP_AUTO(lp_freep)
        char *job =
            lp_format("k6%s%.*s", *tags ? LP_METRIC_PART_MARK : "", (int)strcspn(tags, "}"), tags);
        const struct lp_cursor at = lp_cursor_field(all, key);
        const struct k6_metric metric = {reading, job, name, at, k6_values(at)};
        read_k6_thresholds(&metric, key);
        if (lp_cursor_has(lp_cursor_field(metric.values, "passes")))
            read_k6_rate(&metric);
        else if (lp_cursor_has(lp_cursor_field(metric.values, "rate")))
            read_k6_counter(&metric);
        else
            read_k6_trend(&metric);
    }
    /* k6 lists dropped iterations only if there were some. */
    const double done = number_at(k6_values(lp_cursor_field(all, "iterations")), "count");
    const double dropped =
        fmax(number_at(k6_values(lp_cursor_field(all, "dropped_iterations")), "count"), 0);
    lp_benchmark_add(reading, "k6", "dropped_errors", dropped / (done + dropped));
}

static int read_k6(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    return read_document(reading, read_k6_root, err);
}

static bool sniff_k6(const struct lp_file_format_sample *sample)
{
    return lp_json_sniff_key(sample->text, "root_group") ||
           lp_json_sniff_key(sample->text, "metrics/iterations|http_reqs|http_req_duration");
}

const struct lp_file_format lp_k6_format = {
    .name = "k6",
    .sniff = sniff_k6,
    .read_metrics = read_k6,
};
