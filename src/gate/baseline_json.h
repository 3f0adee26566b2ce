/* The baseline file, which docs/gate.md describes: a superset of spinifex's baseline.json. The
 * same baseline is always the same bytes, with a value on each line. */
#pragma once

#include "gate/baseline.h"
#include "text/input.h"

#define LP_BASELINE_BYTES_MAX ((size_t)1 << 28)

/* A write error is left in the stream. */
void lp_baseline_json_write(FILE *out, const struct lp_baseline *baseline);
/* Fills a zeroed baseline, which is the caller's to release even after an error. */
int lp_baseline_json_read(const char *path, struct lp_baseline *baseline, struct lp_error *err);
