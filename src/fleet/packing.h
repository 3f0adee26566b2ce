/* The binary part of an agent's events. A coordinator may get ten thousand intervals a second,
 * each with thousands of bins, and JSON and zlib would cost it several CPUs. fleet/README.md has
 * the format. What is unpacked is not trusted: each function gives false if the bytes are
 * invalid, and what it has filled in is the caller's to release either way. */
#pragma once

#include "base/buffer.h"
#include "load/load.h"

/* An interval's rows, by their table of fields. The fields that have hooks are no part of one. */
void lp_pack_rows(struct lp_buffer *out, const struct lp_row *rows, size_t count);
bool lp_unpack_rows(struct lp_slice bytes, struct lp_step *step);

/* For a report, whose other figures go as JSON: moves the rows' own histograms out, and back in. */
void lp_pack_histograms(struct lp_buffer *out, struct lp_step *step);
bool lp_unpack_histograms(struct lp_slice bytes, struct lp_step *step);
