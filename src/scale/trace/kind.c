/* Results of the kind "trace": their JSON and their metrics. */
#include <stdlib.h>

#include "result/metrics.h"
#include "scale/trace/trace.h"

/* A 99th percentile of fewer traces has under ten beyond it. */
#define P99_TRACES_LEAST 1000

#define NAMES LP_JSON_FIELD(TEXT, name), LP_JSON_FIELD(MAYBE, service)

#define LP_JSON_STRUCT struct lp_trace_summary
static const struct lp_json_field summary_fields[] = {
    LP_JSON_FIELD(TEXT, id),
    LP_JSON_FIELD(QUANTITY, duration_s, .required = true),
    LP_JSON_FIELD(COUNT, spans),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_trace_operation
static const struct lp_json_field operation_fields[] = {
    NAMES,
    LP_JSON_FIELD(COUNT, calls),
    LP_JSON_FIELD(COUNT, failed),
    LP_JSON_FIELD(QUANTITY, critical_s, .required = true),
    LP_JSON_FIELD(QUANTITY, share, .required = true),
    LP_JSON_FIELD(QUANTITY, total_s),
    LP_JSON_FIELD(QUANTITY, unawaited_s),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_trace_difference
static const struct lp_json_field difference_fields[] = {
    NAMES,
    LP_JSON_FIELD(QUANTITY, median_s),
    LP_JSON_FIELD(QUANTITY, slow_s),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_trace_group
static const struct lp_json_field group_fields[] = {
    LP_JSON_FIELD(COUNT, traces),
    LP_JSON_FIELD(QUANTITY, total_s),
    LP_JSON_FIELD(QUANTITY, p50_s),
    LP_JSON_FIELD(QUANTITY, p99_s),
    LP_JSON_FIELD(QUANTITY, max_s),
    LP_JSON_FIELD(QUANTITY, median_s),
    LP_JSON_FIELD(QUANTITY, slow_s),
    LP_JSON_FIELD(COUNT, slow_traces),
    LP_JSON_FIELD_ARRAY("tail", LIST, differences, difference_count, .fields = difference_fields),
    {0},
};

static const struct lp_json_field root_fields[] = {
    NAMES,
    {.name = "", .kind = LP_JSON_FIELD_INLINE, .fields = group_fields},
    {0},
};
#undef LP_JSON_STRUCT

#define DEPTH LP_JSON_FIELD(COUNT, depth, .max = 1000)

#define LP_JSON_STRUCT struct lp_trace_frame
static const struct lp_json_field frame_fields[] = {
    NAMES,
    DEPTH,
    LP_JSON_FIELD(QUANTITY, critical_s, .required = true),
    {0},
};
#undef LP_JSON_STRUCT

static const char *const role_names[] = {"critical", "parallel", "unawaited", NULL};

#define LP_JSON_STRUCT struct lp_trace_row
static const struct lp_json_field row_fields[] = {
    NAMES,
    DEPTH,
    LP_JSON_FIELD(CHOICE, role, .choices = role_names),
    LP_JSON_FIELD(DOUBLE, start_s, .required = true),
    LP_JSON_FIELD(QUANTITY, duration_s, .required = true),
    LP_JSON_FIELD(QUANTITY, critical_s),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_trace_waterfall
static const struct lp_json_field waterfall_fields[] = {
    LP_JSON_FIELD(TEXT, id),
    LP_JSON_FIELD(TEXT, which),
    LP_JSON_FIELD(COUNT, spans),
    LP_JSON_FIELD_ARRAY("rows", LIST, rows, row_count, .fields = row_fields),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_trace
static const struct lp_json_field trace_fields[] = {
    LP_JSON_FIELD(COUNT, spans),
    LP_JSON_FIELD(COUNT, skewed_spans),
    LP_JSON_FIELD_AS("summary", OBJECT, all, .fields = group_fields),
    LP_JSON_FIELD_ARRAY("operations", LIST, operations, operation_count,
                        .fields = operation_fields),
    LP_JSON_FIELD_ARRAY("roots", LIST, roots, root_count, .fields = root_fields),
    LP_JSON_FIELD_ARRAY("flame", LIST, frames, frame_count, .fields = frame_fields),
    LP_JSON_FIELD_ARRAY("waterfalls", LIST, waterfalls, waterfall_count,
                        .fields = waterfall_fields),
    LP_JSON_FIELD_ARRAY("traces", LIST, traces, trace_count, .fields = summary_fields),
    LP_JSON_FIELD_ARRAY("inputs", LIST, inputs.items, inputs.count,
                        .fields = lp_input_fields_optional_id),
    {0},
};
#undef LP_JSON_STRUCT

static void done(struct lp_result *result)
{
    struct lp_trace *trace = lp_result_body(result, &lp_trace_kind);
    lp_inputs_done(&trace->inputs);
    lp_json_fields_free(trace_fields, trace);
    *trace = (struct lp_trace){0};
}

static void add_group(struct lp_metrics *metrics, const char *name,
                      const struct lp_trace_group *group, uint32_t marks)
{
    struct lp_metric_job *job = lp_metrics_job(metrics, name);
    lp_metric_add_run(job, "trace_p50_ms",
                      (struct lp_metric_run){.value = group->p50_s * 1e3, .marks = marks});
    marks |= group->traces < P99_TRACES_LEAST ? LP_MARK_SCARCE : 0;
    lp_metric_add_run(job, "trace_p99_ms",
                      (struct lp_metric_run){.value = group->p99_s * 1e3, .marks = marks});
}

static void add_metrics(const struct lp_result *result, const char *name,
                        struct lp_metrics *metrics)
{
    (void)name;
    const struct lp_trace *trace = lp_result_body(result, &lp_trace_kind);
    add_group(metrics, "traces", &trace->all, 0);
    for (size_t i = 0; i < trace->root_count; i++) {
        const struct lp_trace_group *root = &trace->roots[i];
        LP_AUTO(lp_freep) char *label = lp_trace_label(root->name, root->service);
        LP_AUTO(lp_freep) char *job = lp_format("root %s", label);
        /* A rare one may well be absent from the next input. */
        add_group(metrics, job, root, root->traces < LP_TRACE_TAIL_LEAST ? LP_MARK_OPTIONAL : 0);
    }
}

const struct lp_result_kind lp_trace_kind = {
    .name = "trace",
    .body_size = sizeof(struct lp_trace),
    .done = done,
    .view = lp_trace_view,
    .fields = trace_fields,
    .metrics = add_metrics,
};
