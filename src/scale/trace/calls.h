/* Traces as the input of `scale`. */
#pragma once

#include "scale/readers/reading.h"

/* The read_timings() of every format of traces. It only gathers the file's spans. */
int lp_spans_read_timings(struct lp_timings_reading *reading, struct lp_error *err);
/* After the last file: joins the spans, and adds them to the readings' calls, each with its time on
 * the critical path. A span that its parent did not wait for becomes a top-level call. */
void lp_spans_to_calls(struct lp_timings_reading *readings);
