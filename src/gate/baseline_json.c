#include "gate/baseline_json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "gate/value_json.h"
#include "result/fields.h"

#define LP_JSON_STRUCT struct lp_baseline
static const struct lp_json_field machine_fields[] = {
    LP_JSON_FIELD_AS("host", MAYBE, metrics.origin.host),
    LP_JSON_FIELD_AS("kernel", MAYBE, metrics.origin.kernel),
    LP_JSON_FIELD_AS("cpu", MAYBE, metrics.origin.cpu),
    LP_JSON_FIELD_AS("storage", MAYBE, metrics.storage, .omit_if_empty = true),
    LP_JSON_FIELD_AS("cpus", COUNT, metrics.origin.cpus, .null_if_empty = true),
    {0},
};
static const struct lp_json_field origin_fields[] = {
    LP_JSON_FIELD(MAYBE, reason),
    LP_JSON_FIELD(MAYBE, origin),
    LP_JSON_FIELD_AS("kind", MAYBE, metrics.kind),
    LP_JSON_FIELD_AS("measured", MAYBE, metrics.origin.start_time),
    LP_JSON_FIELD_GROUP("machine", machine_fields),
    LP_JSON_FIELD_AS("build", MAYBE, metrics.origin.build),
    LP_JSON_FIELD_AS("latency", MAYBE, metrics.latency),
    {0},
};
#undef LP_JSON_STRUCT

static void write_value(struct lp_json_writer *writer, const struct lp_metric *metric)
{
    lp_gate_value_write(writer, metric->name, metric->name, metric->value);
}

/* Whether there is more to say than the value. */
static bool has_spread(const struct lp_metric *metric)
{
    return metric->run_count > 1 || metric->marks & (LP_MARK_AT_LEAST | LP_MARK_SCARCE) ||
           metric->noise > 0 || metric->max > 0 || metric->time_count > 0 ||
           lp_metric_is_status(metric->name);
}

#define LP_JSON_STRUCT struct lp_metric_time
static const struct lp_json_field time_fields[] = {
    LP_JSON_FIELD(COUNT, run),
    LP_JSON_FIELD(DOUBLE, scale, .required = true),
    LP_JSON_FIELD(QUANTITY, seconds, .required = true),
    LP_JSON_FIELD(QUANTITY, noise),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_metric
static const struct lp_json_field times_fields[] = {
    LP_JSON_FIELD_ARRAY("times", LIST, times, time_count, .fields = time_fields,
                        .omit_if_empty = true),
    {0},
};
#undef LP_JSON_STRUCT

static void write_if_known(struct lp_json_writer *writer, const char *key, double value)
{
    if (value > 0)
        lp_json_write_double(writer, key, value);
}

static double read_if_known(struct lp_cursor spread, const char *key)
{
    return fmax(lp_cursor_double_or_nan(lp_cursor_field(spread, key)), 0);
}

static void write_spread(struct lp_json_writer *writer, const struct lp_metric *metric)
{
    lp_json_begin_object(writer, metric->name);
    lp_json_begin_array(writer, "runs");
    for (size_t i = 0; i < metric->run_count; i++)
        lp_gate_value_write(writer, NULL, metric->name, metric->runs[i].value);
    lp_json_end_array(writer);
    if (metric->marks & LP_MARK_AT_LEAST)
        lp_json_write_bool(writer, "at_least", true);
    if (metric->marks & LP_MARK_SCARCE)
        lp_json_write_bool(writer, "few_samples", true);
    write_if_known(writer, "noise", metric->noise);
    write_if_known(writer, "samples", metric->samples);
    write_if_known(writer, "max", metric->max);
    lp_json_write_fields(writer, times_fields, metric);
    lp_json_end_object(writer);
}

/* Each metric's value, or its spread. A job with nothing to write is left out. */
static void write_by_job(struct lp_json_writer *writer, const struct lp_metrics *metrics,
                         bool spreads)
{
    lp_json_begin_object(writer, spreads ? "spread" : "jobs");
    for (size_t i = 0; i < metrics->job_count; i++) {
        const struct lp_metric_job *job = &metrics->jobs[i];
        size_t written = 0;
        for (size_t j = 0; j < job->count; j++) {
            if (spreads && !has_spread(&job->metrics[j]))
                continue;
            if (written++ == 0)
                lp_json_begin_object(writer, job->name);
            (spreads ? write_spread : write_value)(writer, &job->metrics[j]);
        }
        if (written > 0)
            lp_json_end_object(writer);
    }
    lp_json_end_object(writer);
}

void lp_baseline_json_write(FILE *out, const struct lp_baseline *baseline)
{
    struct lp_json_writer writer = {.out = out};
    lp_json_begin_object(&writer, NULL);
    lp_json_write_integer(&writer, "version", LP_BASELINE_VERSION);
    lp_json_write_fields(&writer, origin_fields, baseline);
    write_by_job(&writer, &baseline->metrics, false);
    lp_json_begin_object(&writer, "bands");
    for (size_t i = 0; i < baseline->bands.count; i++)
        lp_gate_band_write(&writer, baseline->bands.items[i].pattern,
                           baseline->bands.items[i].band);
    lp_json_end_object(&writer);
    lp_json_write_node(&writer, "workload", baseline->metrics.workload);
    write_by_job(&writer, &baseline->metrics, true);
    lp_json_end_object(&writer);
    lp_json_finish(&writer);
}

static bool is_map(struct lp_cursor at)
{
    return lp_cursor_has(at) && lp_cursor_is_object(at);
}

static void read_metric(struct lp_cursor at, struct lp_cursor spread, struct lp_metric *metric)
{
    metric->value = lp_gate_value_read(metric->name, at);
    if (metric->value < 0)
        lp_cursor_fail(at, "%.15g is negative", metric->value);
    if (lp_cursor_bool_or_false(lp_cursor_field(spread, "at_least")))
        metric->marks |= LP_MARK_AT_LEAST;
    if (lp_cursor_bool_or_false(lp_cursor_field(spread, "few_samples")))
        metric->marks |= LP_MARK_SCARCE;
    metric->noise = read_if_known(spread, "noise");
    metric->samples = read_if_known(spread, "samples");
    metric->max = read_if_known(spread, "max");
    if (lp_cursor_has(spread))
        lp_json_fields_read(spread, times_fields, metric);
    struct lp_cursor runs = lp_cursor_field(spread, "runs");
    for (size_t i = 0; i < lp_json_field_length(runs); i++)
        LP_APPEND(metric->runs, metric->run_count)->value =
            lp_gate_value_read(metric->name, lp_cursor_item(runs, i));
}

static void read_job(struct lp_cursor at, struct lp_cursor spread, struct lp_metric_job *job,
                     struct lp_baseline *baseline)
{
    if (!lp_cursor_is_object(at))
        return;
    const char *name = NULL;
    const json_t *value = NULL;
    const char *kind = baseline->metrics.kind;
    json_object_foreach (at.value, name, value) {
        if (lp_metric_is_known(name) || (kind && strcmp(kind, LP_METRICS_BENCHMARK) == 0))
            read_metric(lp_cursor_field(at, name), lp_cursor_field(spread, name),
                        lp_metric_get(job, name));
        else
            baseline->unknown_keys++;
    }
}

static void read_settings(struct lp_cursor at, const char *job, struct lp_metrics *metrics)
{
    if (!is_map(at))
        return;
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (at.value, key, value)
        lp_metrics_set_workload(metrics, job, key, lp_cursor_text(lp_cursor_field(at, key)));
}

static void read_maps(struct lp_cursor root, struct lp_baseline *baseline)
{
    const char *key = NULL;
    const json_t *value = NULL;
    struct lp_cursor jobs = lp_cursor_field(root, "jobs");
    if (lp_cursor_is_object(jobs))
        json_object_foreach (jobs.value, key, value)
            read_job(lp_cursor_field(jobs, key),
                     lp_cursor_field(lp_cursor_field(root, "spread"), key),
                     lp_metrics_job(&baseline->metrics, key), baseline);
    struct lp_cursor bands = lp_cursor_field(root, "bands");
    if (is_map(bands))
        json_object_foreach (bands.value, key, value)
            lp_bands_add(&baseline->bands, key, lp_gate_band_read(lp_cursor_field(bands, key)));
    struct lp_cursor workload = lp_cursor_field(root, "workload");
    if (is_map(workload))
        json_object_foreach (workload.value, key, value)
            read_settings(lp_cursor_field(workload, key), key, &baseline->metrics);
}

static void read_baseline(struct lp_cursor root, struct lp_baseline *baseline)
{
    if (json_object_get(root.value, "format") || json_object_get(root.value, "fio version"))
        lp_cursor_fail(root,
                       "this is a result, not a baseline; make one of it with longpole baseline");
    if (!lp_cursor_is_object(root))
        return;
    struct lp_cursor at = lp_cursor_field(root, "version");
    uint64_t version = lp_cursor_integer_or(at, INT64_MAX, LP_BASELINE_VERSION);
    if (version > LP_BASELINE_VERSION)
        lp_cursor_fail(
            at, "%" PRIu64 " is newer than this longpole, which reads baselines up to version %d",
            version, LP_BASELINE_VERSION);

    lp_json_fields_read(root, origin_fields, baseline);
    read_maps(root, baseline);
}

int lp_baseline_json_read(const char *path, struct lp_baseline *baseline, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    json_auto_t *root = NULL;
    int rc = lp_input_read(path, LP_BASELINE_BYTES_MAX, &input, err);
    if (rc == 0)
        rc = lp_json_parse(&input, &root, err);
    if (rc < 0)
        return rc;
    struct lp_json_reading reading = {.err = err};
    read_baseline((struct lp_cursor){.value = root, .reading = &reading}, baseline);
    return reading.rc < 0 ? lp_error_wrap(err, reading.rc, "%s", input.name) : 0;
}
