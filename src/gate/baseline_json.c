#include "gate/baseline_json.h"

#include <inttypes.h>

#include "gate/value_json.h"
#include "result/fields.h"

static json_t *machine_json(const struct lp_origin *origin)
{
    json_t *object = json_object();
    lp_json_put(object, "host", lp_json_string(origin->host));
    lp_json_put(object, "kernel", lp_json_string(origin->kernel));
    lp_json_put(object, "cpu", lp_json_string(origin->cpu));
    lp_json_put(object, "cpus", origin->cpus ? lp_json_integer(origin->cpus) : json_null());
    return object;
}

static json_t *value_json(const struct lp_metric *metric)
{
    return lp_gate_value_json(metric->name, metric->value);
}

/* NULL where there is no more to say than the value. */
static json_t *spread_json(const struct lp_metric *metric)
{
    if (metric->run_count < 2 && !(metric->marks & (LP_MARK_AT_LEAST | LP_MARK_SCARCE)))
        return NULL;
    json_t *runs = json_array();
    for (size_t i = 0; i < metric->run_count; i++)
        json_array_append_new(runs, lp_gate_value_json(metric->name, metric->runs[i].value));
    json_t *object = json_object();
    lp_json_put(object, "runs", runs);
    if (metric->marks & LP_MARK_AT_LEAST)
        lp_json_put(object, "at_least", json_true());
    if (metric->marks & LP_MARK_SCARCE)
        lp_json_put(object, "few_samples", json_true());
    return object;
}

static json_t *by_job(const struct lp_metrics *metrics, json_t *(*write)(const struct lp_metric *))
{
    json_t *jobs = json_object();
    for (size_t i = 0; i < metrics->job_count; i++) {
        const struct lp_metric_job *job = &metrics->jobs[i];
        json_auto_t *object = json_object();
        for (size_t j = 0; j < job->count; j++) {
            json_t *value = write(&job->metrics[j]);
            if (value)
                lp_json_put(object, job->metrics[j].name, value);
        }
        if (json_object_size(object) > 0)
            lp_json_put(jobs, job->name, json_incref(object));
    }
    return jobs;
}

void lp_baseline_json_write(FILE *out, const struct lp_baseline *baseline)
{
    const struct lp_metrics *metrics = &baseline->metrics;
    json_t *bands = json_object();
    for (size_t i = 0; i < baseline->bands.count; i++)
        lp_json_put(bands, baseline->bands.items[i].pattern,
                    lp_gate_band_json(baseline->bands.items[i].band));
    json_auto_t *root = json_object();
    lp_json_put(root, "version", lp_json_integer(LP_BASELINE_VERSION));
    lp_json_put(root, "reason", lp_json_string(baseline->reason));
    lp_json_put(root, "origin", lp_json_string(baseline->origin));
    lp_json_put(root, "kind", lp_json_string(metrics->kind));
    lp_json_put(root, "measured", lp_json_string(metrics->origin.start_time));
    lp_json_put(root, "machine", machine_json(&metrics->origin));
    lp_json_put(root, "build", lp_json_string(metrics->origin.build));
    lp_json_put(root, "latency", lp_json_string(metrics->latency));
    lp_json_put(root, "jobs", by_job(metrics, value_json));
    lp_json_put(root, "bands", bands);
    lp_json_put(root, "workload", lp_json_from_node(metrics->workload));
    lp_json_put(root, "spread", by_job(metrics, spread_json));
    lp_json_write(out, root);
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
    struct lp_cursor runs = lp_cursor_field(spread, "runs");
    for (size_t i = 0; i < lp_json_field_length(runs); i++)
        LP_APPEND(metric->runs, metric->run_count)->value =
            lp_gate_value_read(metric->name, lp_cursor_item(runs, i));
}

static void read_job(struct lp_cursor at, struct lp_cursor spread, struct lp_metric_job *job,
                     size_t *unknown_keys)
{
    if (!lp_cursor_is_object(at))
        return;
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (at.value, name, value) {
        if (lp_metric_rule(name))
            read_metric(lp_cursor_field(at, name), lp_cursor_field(spread, name),
                        lp_metric_get(job, name));
        else
            ++*unknown_keys;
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
                     lp_metrics_job(&baseline->metrics, key), &baseline->unknown_keys);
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

    struct lp_metrics *metrics = &baseline->metrics;
    struct lp_cursor machine = lp_cursor_field(root, "machine");
    baseline->reason = lp_cursor_copy_or_null(lp_cursor_field(root, "reason"));
    baseline->origin = lp_cursor_copy_or_null(lp_cursor_field(root, "origin"));
    metrics->kind = lp_cursor_copy_or_null(lp_cursor_field(root, "kind"));
    metrics->latency = lp_cursor_copy_or_null(lp_cursor_field(root, "latency"));
    metrics->origin.start_time = lp_cursor_copy_or_null(lp_cursor_field(root, "measured"));
    metrics->origin.build = lp_cursor_copy_or_null(lp_cursor_field(root, "build"));
    metrics->origin.host = lp_cursor_copy_or_null(lp_cursor_field(machine, "host"));
    metrics->origin.kernel = lp_cursor_copy_or_null(lp_cursor_field(machine, "kernel"));
    metrics->origin.cpu = lp_cursor_copy_or_null(lp_cursor_field(machine, "cpu"));
    metrics->origin.cpus =
        (uint32_t)lp_cursor_integer_or(lp_cursor_field(machine, "cpus"), UINT32_MAX, 0);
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
