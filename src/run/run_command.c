#include "plan/file.h"
#include "run/measure.h"
#include "run/stage_socket.h"
#include "run/staged_fleet.h"

static const struct lp_flag flags[] = {
    {"resume", .value = "RESULT",
     .help = "Run only the steps that this result of the same plan lacks. Without -o, it is "
             "completed in place."},
    {"staged", .value = "NAME",
     .help = "Use the fleet that longpole stage holds under this name, and leave it standing."},
    {0},
};

int lp_run_command_execute(const struct lp_arguments *arguments, struct lp_staged_fleet *staged)
{
    struct lp_error err;
    const char *path = arguments->operands[0];
    LP_AUTO(lp_plan_file_done) struct lp_plan_file file = {0};
    if (lp_plan_file_read(path, &file, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    const struct lp_measure measure = {
        .document = file.document,
        .resolve = file.resolve,
        .warnings = &file.warnings,
        .staged = staged,
        .always_saves = true,
    };
    return lp_measure(arguments, &measure);
}

static int run(const struct lp_arguments *arguments)
{
    const char *name = lp_arguments_value(arguments, "staged");
    return name ? lp_stage_socket_submit(name, arguments) : lp_run_command_execute(arguments, NULL);
}

const struct lp_command lp_command_run = {
    .name = "run",
    .summary = "Run a plan and save its result, by default longpole-RUN_ID.json",
    .about = "The plan is a YAML file of ours (longpole help plan lists its keys), an io_tester "
             "file or a fio job file. The result is saved every few seconds.",
    .operands = "PLAN",
    .operands_min = 1,
    .operands_max = 1,
    .flags = {flags, lp_measure_flags, lp_monitor_flags, lp_output_flags},
    .example = "longpole run plan.yaml --set duration=30s --html report.html",
    .run = run,
};
