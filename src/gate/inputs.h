/* What `gate`, `baseline` and `compare` read alike: the files of runs, and --band. */
#pragma once

#include "command/arguments.h"
#include "command/outputs.h"
#include "gate/bands.h"
#include "result/metrics.h"
#include "text/format.h"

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

/* `gate --history`, which history/gate.c defines. Gives the exit status. */
int lp_gate_against_history(const struct lp_arguments *arguments);
