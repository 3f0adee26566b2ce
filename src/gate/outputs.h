/* Where a verdict goes: the usual outputs, files for a CI system, and the exit status. */
#pragma once

#include "command/arguments.h"
#include "command/outputs.h"

/* --junit and --markdown. */
extern const struct lp_flag lp_gate_output_flags[];

/* With those two, for a result of any kind. */
struct lp_outputs lp_gate_outputs_from(const struct lp_arguments *arguments,
                                       const char *result_kind);
/* Writes only those two. False, after saying why, if it could not. */
bool lp_gate_outputs_draw(const struct lp_arguments *arguments, const struct lp_result *result);

/* Whether each output can be written, and is neither another nor a file that has been read. */
int lp_gate_outputs_check(const struct lp_arguments *arguments, struct lp_error *err);
/* For a comparison, which measures for long before it has a verdict. */
struct lp_older_outputs lp_gate_outputs_set_aside(const struct lp_arguments *arguments);
/* Gives the exit status. */
int lp_gate_outputs_deliver(const struct lp_arguments *arguments, const struct lp_result *result);
