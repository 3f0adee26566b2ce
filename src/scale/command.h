/* The `scale` command, and the flags of the analysis, which `grow` shares. */
#pragma once

#include "command/arguments.h"
#include "scale/analysis/analyse.h"

extern const struct lp_flag lp_scale_flags[];

/* Starts from the defaults. The options borrow from the arguments; release them with
 * lp_scale_flags_done(), even after an error. */
int lp_scale_flags_read(const struct lp_arguments *arguments, struct lp_scale_options *options,
                        struct lp_error *err);
void lp_scale_flags_done(struct lp_scale_options *options);
