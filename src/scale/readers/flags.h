/* The flags that say how files of timings are read. */
#pragma once

#include "command/arguments.h"
#include "scale/readers/file.h"

extern const struct lp_flag lp_timings_flags[];

/* Reads the operands into `timings` as those flags say. Any failure is bad usage or input. */
int lp_timings_read_operands(const struct lp_arguments *arguments, struct lp_timings *timings,
                             struct lp_warnings *warnings, struct lp_error *err);
