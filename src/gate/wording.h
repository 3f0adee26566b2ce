/* How a gate's figures and reasons are put, in every part of its view. */
#pragma once

#include "gate/gate.h"
#include "report/view.h"

/* "13.1k/s", ">=17.1 s", "linear". */
struct lp_label lp_gate_value_label(const char *name, const struct lp_gate_side *side);
/* A regression or a band's edge, without its sign: "34%", or "1.2 points" by an absolute rule. */
struct lp_label lp_gate_amount_label(const char *name, double amount);
/* "34% worse", "3% better" or "same"; "-" for NAN. */
struct lp_label lp_gate_change_label(const char *name, double regression);
/* "-3% to +12%", where plus is worse; "-" without one. */
struct lp_label lp_gate_interval_label(const struct lp_gate_metric *metric);
/* A few words; empty for a metric that the bands judged. */
const char *lp_gate_reason_words(const struct lp_gate *gate, enum lp_gate_reason reason);
/* The whole judgement of a metric as a clause that starts with its name. New. */
char *lp_gate_describe(const struct lp_gate *gate, const struct lp_gate_metric *metric);
enum lp_tone lp_gate_tone(enum lp_gate_verdict verdict);
