#include "compat/io_tester/flags.h"
#include "compat/io_tester/report.h"
#include "run/measure.h"

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *conf = lp_arguments_value(arguments, "conf");
    LP_AUTO(lp_plan_file_done) struct lp_plan_file file = {0};
    struct lp_measure measure = {
        .warnings = &file.warnings,
        .write_step = lp_arguments_choice(arguments, "format") == LP_IO_TESTER_TEXT
                          ? lp_io_tester_write_text
                          : lp_io_tester_write_yaml,
    };
    if (lp_plan_file_read(conf ? conf : "conf.yaml", &file, &err) < 0 ||
        lp_io_tester_flags_apply(arguments, &file, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    measure.document = file.document;
    measure.settle = file.resolve;
    return lp_measure(arguments, &measure);
}

const struct lp_command lp_command_io_tester = {
    .name = "io-tester",
    .link = "io_tester",
    .summary = "Stand in for Seastar's io_tester: its flags, files and report",
    .operands = "",
    .flags = {lp_io_tester_flags, lp_measure_flags, lp_output_flags, lp_seastar_flags},
    .example = "longpole io-tester --conf conf.yaml --storage /mnt/data --duration 30 -c2",
    .run = run,
};
