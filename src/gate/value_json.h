/* What the baseline file and a gate's result spell alike. */
#pragma once

#include "result/metric_rules.h"
#include "text/json/cursor.h"
#include "text/json/write.h"

/* A number, null for NAN, or the name of a growth class. */
void lp_gate_value_write(struct lp_json_writer *writer, const char *key, const char *metric,
                         double value);
/* NAN if it is absent or null. It may be negative. */
double lp_gate_value_read(const char *metric, struct lp_cursor at);

/* {warn, fail}, or "off". */
void lp_gate_band_write(struct lp_json_writer *writer, const char *key, struct lp_band band);
struct lp_band lp_gate_band_read(struct lp_cursor at);
