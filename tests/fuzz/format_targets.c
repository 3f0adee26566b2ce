/* The readers of src/formats/. */
#include <math.h>

#include "compat/kloudbuster/plan.h"
#include "compat/kloudbuster/summary.h"
#include "gate/baseline_json.h"
#include "history/files.h"
#include "history/history.h"
#include "load/file.h"
#include "plan/file.h"
#include "plan/io_properties.h"
#include "plan/steps.h"
#include "report/report.h"
#include "result/result_json.h"
#include "scale/grow/plan.h"
#include "scale/readers/reading.h"
#include "scale/trace/trace.h"
#include "targets.h"
#include "tasks/analysis/analyse.h"
#include "tasks/readers/file.h"
#include "tasks/readers/github_workflow.h"

static struct lp_error err;

static void read_load_plan(const struct lp_node *document)
{
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    LP_AUTO(lp_progression_done) struct lp_progression progression = {0};
    LP_AUTO(lp_plan_done) struct lp_plan last = {0};
    if (lp_progression_read_plan(document, 2, &plan, &err) < 0)
        return;
    lp_node_free(lp_plan_write(&plan));
    if (lp_progression_read(&plan, &progression, &err) == 0)
        lp_progression_plan(&progression, &plan, progression.setting_count - 1, &last, &err);
}

/* Our plans, those of `grow`, io_tester's files and fio's. They are read and checked, never run. */
static void fuzz_plan(struct lp_slice bytes)
{
    /* An include, or a path as io_properties, would open whatever file the fuzzer spelled. */
    LP_AUTO(lp_input_done) struct lp_input text = {0};
    if (fuzz_decode(bytes, &text) &&
        lp_slice_contains((struct lp_slice){text.data, text.size}, "include"))
        return;
    LP_AUTO(lp_plan_file_done) struct lp_plan_file file = {0};
    int rc = lp_plan_file_read(fuzz_file(bytes), &file, &err);
    if (rc == 0 && !lp_node_text(file.document, "io_properties"))
        rc = lp_io_properties_resolve(file.document, &file.warnings, &err);
    if (rc == 0 && file.resolve)
        rc = file.resolve(file.document, 2, &file.warnings, &err);
    if (rc < 0)
        return;
    read_load_plan(file.document);
    LP_AUTO(lp_grow_plan_done) struct lp_grow_plan grow = {0};
    lp_grow_plan_read(file.document, &grow, &err);
}

static void translate_kloudbuster(const struct lp_kb_files *files, const char *provider)
{
    LP_AUTO(lp_warnings_done) struct lp_warnings warnings = {0};
    LP_AUTO(lp_kb_config_done) struct lp_kb_config config = {0};
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    const struct lp_kb_options venue = {.provider = provider};
    if (lp_kb_config_read(files, &config, &warnings, &err) == 0 &&
        lp_kb_plan(&config, &venue, &document, &warnings, &err) == 0)
        read_load_plan(document);
}

static char *file_unless_empty(const char *name, struct lp_slice bytes)
{
    return bytes.size > 0 ? fuzz_named_file(name, bytes) : NULL;
}

/* A scale file or a result, a topology file and a tenants file, with a form feed between them. */
static void fuzz_kloudbuster(struct lp_slice bytes)
{
    bool is_storage = lp_slice_contains(bytes, "storage");
    const char *first = fuzz_file(fuzz_cut(&bytes, '\f'));
    LP_AUTO(lp_freep) char *topology = file_unless_empty("topology", fuzz_cut(&bytes, '\f'));
    LP_AUTO(lp_freep) char *tenants = file_unless_empty("tenants", bytes);
    const struct lp_kb_files files = {first, topology, tenants, .is_storage = is_storage};
    translate_kloudbuster(&files, topology || tenants ? "openstack" : "local");
    LP_AUTO(lp_kb_summary_done) struct lp_kb_summary summary = {0};
    lp_kb_summary_read(first, &summary, &err);
}

static void write_and_drop(const struct lp_result *result)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size;
    FILE *out = lp_memory_stream(&text, &size);
    lp_result_json_write(out, result);
    fclose(out);
}

static void fuzz_load_file(struct lp_slice bytes)
{
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    const struct lp_hlog_options options = {.from_s = NAN, .to_s = NAN};
    if (lp_load_file_read(fuzz_file(bytes), &options, &result, &err) == 0)
        write_and_drop(&result);
}

static void fuzz_result(struct lp_slice bytes)
{
    LP_AUTO(lp_input_done) struct lp_input input = fuzz_input(bytes);
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    if (lp_result_json_parse(&input, &result, &err) == 0)
        write_and_drop(&result);
}

/* Whatever the spans are, each moment of a trace counts once. */
static void fuzz_trace(struct lp_slice bytes)
{
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    const struct lp_trace_options options = {0};
    if (lp_trace_from_files(&(const char *){fuzz_file(bytes)}, 1, &options, &result, &err) < 0)
        return;
    const struct lp_trace *trace = lp_result_body(&result, &lp_trace_kind);
    double critical_s = 0;
    for (size_t i = 0; i < trace->operation_count; i++) {
        assert(trace->operations[i].critical_s >= 0);
        critical_s += trace->operations[i].critical_s;
    }
    assert(fabs(critical_s - trace->all.total_s) <= 1e-9 * critical_s);
    write_and_drop(&result);
}

static void fuzz_baseline(struct lp_slice bytes)
{
    LP_AUTO(lp_baseline_done) struct lp_baseline baseline = {0};
    lp_baseline_json_read(fuzz_file(bytes), &baseline, &err);
}

/* Other tools' benchmarks and tables of figures, as far as their trends. */
static void fuzz_figures(struct lp_slice bytes)
{
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    LP_AUTO(lp_runs_done) struct lp_runs runs = {0};
    const char *const paths[] = {fuzz_file(bytes), fuzz_file(bytes)};
    if (lp_history_read_files(paths, 1 + bytes.size % 2, (struct lp_locale){0}, &runs,
                              &result.warnings, &err) < 0)
        return;
    lp_history_analyse(&runs, &(struct lp_history_filter){0}, "fuzz", &result);
    write_and_drop(&result);
    LP_AUTO(lp_view_done) struct lp_view view = {0};
    lp_result_view(&result, &view);
}

static void fuzz_timings(struct lp_slice bytes)
{
    LP_AUTO(lp_timings_done) struct lp_timings timings = {0};
    LP_AUTO(lp_warnings_done) struct lp_warnings warnings = {0};
    const struct lp_timings_options options = {.scale_from = bytes.size % 2 ? LP_SCALE_FROM_ORDINAL
                                                                            : LP_SCALE_FROM_FIELD};
    lp_timings_read(&(const char *){fuzz_file(bytes)}, 1, &options, &timings, &warnings, &err);
}

/* Every record is used or counted, and a used one's times are in order. */
static void fuzz_tasks(struct lp_slice bytes)
{
    static const char workflow[] =
        "jobs: {a: {}, b: {needs: a, uses: x}, c: {needs: [a, b], name: 'c ${{ x }}'}}";
    static const char *path;
    if (!path)
        path = fuzz_named_file("workflow", lp_slice_of(workflow));
    const struct lp_task_file_options options = {.workflows = &path, .workflow_count = 1};
    LP_AUTO(lp_task_set_done)
    struct lp_task_set set = {.column_names = {"status", "pipeline.ref"}, .column_count = 2};
    /* A form feed starts a second file, such as the graph of a ninja log. */
    const char *first = fuzz_file(fuzz_cut(&bytes, '\f'));
    LP_AUTO(lp_freep) char *second = file_unless_empty("second", bytes);
    if (lp_task_files_read((const char *[]){first, second}, second ? 2 : 1, &options, &set, &err) <
        0)
        return;
    uint64_t used = 0;
    for (uint32_t i = 0; i < set.count; i++) {
        const struct lp_task *task = &set.tasks[i];
        if (task->flags & LP_TASK_USED) {
            used++;
            assert(task->scheduled_ns <= task->start_ns && task->start_ns <= task->finish_ns);
        }
    }
    assert(set.read == used + lp_reasons_total(&set.left_out));
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    LP_AUTO(lp_task_query_done) struct lp_task_query query = lp_task_query_default();
    lp_tasks_analyse(&set, &query, &result, &err);
}

static void fuzz_workflow(struct lp_slice bytes)
{
    LP_AUTO(lp_workflows_done) struct lp_workflows workflows = {0};
    if (lp_workflows_read(&(const char *){fuzz_file(bytes)}, 1, &workflows, &err) == 0)
        lp_workflow_match(&workflows, workflows.items, "a (1, 2) / b / c");
}

const struct fuzz_target fuzz_format_targets[] = {
    {"plan", fuzz_plan},
    {"fio_job", fuzz_plan},
    {"hlog", fuzz_load_file},
    {"fio_json", fuzz_load_file},
    {"result", fuzz_result},
    {"baseline", fuzz_baseline},
    {"figures", fuzz_figures},
    {"timings", fuzz_timings},
    {"trace", fuzz_trace},
    {"tasks", fuzz_tasks},
    {"ninja", fuzz_tasks},
    {"slurm", fuzz_tasks},
    {"swf", fuzz_tasks},
    {"taskcluster", fuzz_tasks},
    {"buildkite", fuzz_tasks},
    {"workflow", fuzz_workflow},
    {"kloudbuster", fuzz_kloudbuster},
    {0},
};
