/* A histogram inside a result: its figures for people and scripts, its encoding for merging. */
#pragma once

#include "stats/histogram.h"
#include "text/json/cursor.h"

/* A new object. */
json_t *lp_histogram_json(const struct lp_histogram *histogram);
/* Percentiles are not read: they follow from `hdr`. `histogram` starts empty, and is the caller's
 * to release even after an error. */
void lp_histogram_json_read(struct lp_cursor at, struct lp_histogram *histogram);
