/* The files that the gate's three commands read and write. */
#pragma once

#include "command/arguments.h"
#include "command/outputs.h"
#include "gate/bands.h"
#include "result/metrics.h"
#include "text/format.h"

/* What `gate`, `baseline` and `compare` read alike: the files of runs, and --band. */

extern const char lp_band_help[]; /* Of --band. */

extern const struct lp_file_format lp_result_metrics_format;

/* One file, ours or another tool's, into zeroed metrics that are not yet finalized. */
int lp_gate_input_parse(const struct lp_input *input, struct lp_locale locale,
                        struct lp_metrics *run, struct lp_warnings *warnings, struct lp_error *err);
/* The run of a tool that does not name its machine is taken to come from that of `here`. */
void lp_gate_input_assume_machine(struct lp_metrics *run, const struct lp_origin *here);
/* Both of those for every operand, as repeats. It finalizes the metrics. */
int lp_gate_inputs_read(const struct lp_arguments *arguments, const struct lp_origin *here,
                        struct lp_metrics *metrics, struct lp_warnings *warnings,
                        struct lp_error *err);
/* Adds each --band. */
int lp_gate_inputs_bands(const struct lp_arguments *arguments, struct lp_bands *bands,
                         struct lp_error *err);

/* Where a verdict goes: the usual outputs, files for a CI system, and the exit status. */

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

/* `gate --history`, which history/gate.c defines. Gives the exit status. */
int lp_gate_against_history(const struct lp_arguments *arguments);
