/* Durations as logs state them: "12ms", "0.5 seconds", "1m30s", "1 min 30 s". */
#pragma once

#include "scale/readers/log/event.h"

/* The size of the duration that the text starts with, if each part has its unit and a word ends
 * with it; else 0. */
size_t lp_log_duration_size(struct lp_slice text);
/* What the event states, or NAN. A bare number is in `bare_unit_s`, or in seconds if that is 0. */
double lp_log_duration_of(const struct lp_log_event *event, double bare_unit_s);
