/* What `gate`, `baseline` and `compare` read alike: the files of runs, and --band. */
#pragma once

#include "command/arguments.h"
#include "gate/bands.h"
#include "result/metrics.h"

extern const char lp_band_help[]; /* Of --band. */

/* Reads every operand, ours or fio's, into zeroed metrics, and settles them. fio does not name its
 * machine, so its runs are taken to come from that of `here`. */
int lp_gate_inputs_read(const struct lp_arguments *arguments, const struct lp_origin *here,
                        struct lp_metrics *metrics, struct lp_warnings *warnings,
                        struct lp_error *err);
/* Adds each --band. */
int lp_gate_inputs_bands(const struct lp_arguments *arguments, struct lp_bands *bands,
                         struct lp_error *err);
