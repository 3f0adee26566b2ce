/* How far a metric moved, and how sure the runs make that. The unit of evidence is a run.
 *
 * Ratios are worked on as logarithms, since noise multiplies. The estimate is a difference of
 * medians or, of pairs, the median difference. Its error comes from the runs' winsorized variance,
 * as in Yuen's test, so that one wild run in five or more costs little. */
#pragma once

#include "gate/gate.h"

/* How sure each end of an interval is. */
#define LP_EVIDENCE_CONFIDENCE 0.9

/* From the judgement's name, sides and band, sets its regression and verdict; and with two or more
 * runs the interval, the resolution and the repeats needed. Both values are known, and `want` is
 * positive unless the rule is absolute. If `paired`, run i of one side belongs with run i of the
 * other. */
void lp_evidence_weigh(struct lp_gate_metric *judgement, bool paired);
