/* The kinds of result and the formats of input that the program knows. They are listed up here so
 * that the layers below need not know each other. */
#include "gate/gate.h"
#include "history/history.h"
#include "load/load.h"
#include "scale/scale.h"
#include "scale/trace/trace.h"
#include "tasks/tasks.h"
#include "text/format.h"

const struct lp_result_kind *const lp_result_kinds[] = {
    &lp_load_kind, &lp_scale_kind,   &lp_trace_kind, &lp_tasks_kind,
    &lp_gate_kind, &lp_history_kind, NULL,
};

/* Order matters among the formats of one content: the first that takes a file reads it. */
#define FORMATS(ROW)                                                                               \
    /* Plans. */                                                                                   \
    ROW(lp_io_tester_format)                                                                       \
    ROW(lp_fio_job_format)                                                                         \
    ROW(lp_plan_format)                                                                            \
    /* Measured load, and the metrics of a run. */                                                 \
    ROW(lp_result_load_format)                                                                     \
    ROW(lp_result_metrics_format)                                                                  \
    ROW(lp_fio_output_format)                                                                      \
    ROW(lp_hlog_format)                                                                            \
    /* Other tools' benchmarks. pytest's would pass for Google's. */                               \
    ROW(lp_hyperfine_metrics_format)                                                               \
    ROW(lp_pytest_benchmark_format)                                                                \
    ROW(lp_jmh_format)                                                                             \
    ROW(lp_k6_format)                                                                              \
    ROW(lp_criterion_json_format)                                                                  \
    ROW(lp_go_benchmark_format)                                                                    \
    ROW(lp_criterion_text_format)                                                                  \
    /* Timings. */                                                                                 \
    ROW(lp_result_timings_format)                                                                  \
    ROW(lp_otlp_format)                                                                            \
    ROW(lp_jaeger_format)                                                                          \
    ROW(lp_zipkin_format)                                                                          \
    ROW(lp_chrome_format)                                                                          \
    ROW(lp_rally_format)                                                                           \
    ROW(lp_osprofiler_format)                                                                      \
    ROW(lp_google_benchmark_format)                                                                \
    ROW(lp_hyperfine_timings_format)                                                               \
    ROW(lp_extrap_format)                                                                          \
    ROW(lp_log_format)                                                                             \
    ROW(lp_timings_table_format)                                                                   \
    ROW(lp_figures_table_format)                                                                   \
    /* Tasks. A table comes last, since it would take the others' records for rows. */             \
    ROW(lp_result_tasks_format)                                                                    \
    ROW(lp_evergreen_format)                                                                       \
    ROW(lp_wfformat_format)                                                                        \
    ROW(lp_taskcluster_format)                                                                     \
    ROW(lp_buildkite_format)                                                                       \
    ROW(lp_slurm_format)                                                                           \
    ROW(lp_ninja_log_format)                                                                       \
    ROW(lp_ninja_graph_format)                                                                     \
    ROW(lp_swf_format)                                                                             \
    ROW(lp_github_actions_format)                                                                  \
    ROW(lp_gitlab_format)                                                                          \
    ROW(lp_task_table_format)

#define DECLARE(format) extern const struct lp_file_format format;
#define ADDRESS(format) &(format),

FORMATS(DECLARE)
const struct lp_file_format *const lp_file_formats[] = {FORMATS(ADDRESS) NULL};
