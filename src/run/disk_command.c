#include "plan/plan.h"
#include "run/flag_plan.h"
#include "run/measure.h"
#include "workloads/disk/keys.h"

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(lp_flag_plan_done) struct lp_flag_plan plan;
    lp_flag_plan_init(&plan, "disk", "randread");
    lp_node_put(plan.document, "storage", lp_node_string(arguments->operands[0], "disk"));
    if (lp_flag_plan_read(&plan, arguments, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    return lp_measure(arguments, &(struct lp_measure){.document = plan.document});
}

const struct lp_command lp_command_disk = {
    .name = "disk",
    .summary = "Load a disk, with random reads unless --type says otherwise",
    .about = "PATH is a directory, in which a nameless file is filled and then dropped; or a file "
             "or a block device, which is written only with --destroy. A comma list in a flag "
             "makes steps, and two make a grid.",
    .operands = "PATH",
    .operands_min = 1,
    .operands_max = 1,
    .flags = {NULL, lp_measure_flags, lp_monitor_flags, lp_output_flags},
    .keys = {{lp_job_keys, LP_TYPES_DISK}, {lp_plan_keys, LP_SCOPE_ALL}},
    .example = "longpole disk /mnt/data --parallelism 1,4,16,64 --duration 5s",
    .run = run,
};
