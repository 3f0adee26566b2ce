/* The files that the gate's three commands read and write. */
#pragma once

#include "command/arguments.h"
#include "command/outputs.h"
#include "gate/bands.h"
#include "result/metrics.h"

/* What `gate`, `baseline` and `compare` read alike: the files of runs, and --band. */

extern const char lp_band_help[]; /* Of --band. */

/* Reads every operand, ours or fio's, into zeroed metrics, and finalizes them. fio does not name
 * its machine, so its runs are taken to come from that of `here`. */
int lp_gate_inputs_read(const struct lp_arguments *arguments, const struct lp_origin *here,
                        struct lp_metrics *metrics, struct lp_warnings *warnings,
                        struct lp_error *err);
/* Adds each --band. */
int lp_gate_inputs_bands(const struct lp_arguments *arguments, struct lp_bands *bands,
                         struct lp_error *err);

/* Where a verdict goes: the usual outputs, files for a CI system, and the exit status. */

/* --junit and --markdown. */
extern const struct lp_flag lp_gate_output_flags[];

/* Whether each output can be written, and is neither another nor a file that has been read. */
int lp_gate_outputs_check(const struct lp_arguments *arguments, struct lp_error *err);
/* For a comparison, which measures for long before it has a verdict. */
struct lp_older_outputs lp_gate_outputs_set_aside(const struct lp_arguments *arguments);
/* Gives the exit status. */
int lp_gate_outputs_deliver(const struct lp_arguments *arguments, const struct lp_result *result);
