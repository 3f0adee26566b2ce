/* Where a verdict goes: the usual outputs, files for a CI system, and the exit status. */
#pragma once

#include "command/outputs.h"

/* --junit and --markdown. */
extern const struct lp_flag lp_gate_output_flags[];

/* Whether each output can be written, and is neither another nor a file that has been read. */
int lp_gate_outputs_check(const struct lp_arguments *arguments, struct lp_error *err);
/* Gives the exit status. */
int lp_gate_outputs_deliver(const struct lp_arguments *arguments, const struct lp_result *result);
