/* The command line of Seastar's io_tester, as keys of a plan. */
#pragma once

#include "command/arguments.h"
#include "plan/file.h"

/* The choices of --format. */
enum lp_io_tester_format {
    LP_IO_TESTER_YAML,
    LP_IO_TESTER_TEXT,
};

/* Those that act, and those of Seastar's that are only warned about. */
extern const struct lp_flag lp_io_tester_flags[], lp_seastar_flags[];

/* Edits the plan that --conf gave. */
int lp_io_tester_flags_apply(const struct lp_arguments *arguments, struct lp_plan_file *file,
                             struct lp_error *err);
