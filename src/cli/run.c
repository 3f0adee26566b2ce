#include "cli/measure.h"
#include "formats/plan_file.h"

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *path = arguments->operands[0];
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    LP_AUTO(lp_warnings_done) struct lp_warnings warnings = {0};
    if (lp_plan_file_read(path, &document, &warnings, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    return lp_measure(
        arguments,
        &(struct lp_measure){.document = document, .plan_path = path, .warnings = &warnings});
}

const struct lp_command lp_command_run = {
    .name = "run",
    .summary = "Run a plan, and save its result (by default as longpole-RUN_ID.json)",
    .operands = "PLAN",
    .operands_min = 1,
    .operands_max = 1,
    .flags = {lp_measure_flags, lp_output_flags},
    .example = "longpole run plan.yaml --set duration=30s --html report.html",
    .run = run,
};
