/* The result file, which docs/result.md describes. Reading what was written and writing it again
 * gives the same bytes. */
#pragma once

#include "result/result.h"
#include "text/format.h"
#include "text/input.h"

#define LP_RESULT_FORMAT "longpole-result"
#define LP_RESULT_BYTES_MAX ((size_t)1 << 30)

/* A write error is left in the stream. */
void lp_result_json_write(FILE *out, const struct lp_result *result);
/* Replaces the file whole, or leaves it as it was. */
int lp_result_json_save(const char *path, const struct lp_result *result, struct lp_error *err);
/* "-" is standard input. The caller releases the result with lp_result_done(). */
int lp_result_json_read(const char *path, struct lp_result *out, struct lp_error *err);
/* The same, of a file that is already in memory. */
int lp_result_json_parse(const struct lp_input *input, struct lp_result *out, struct lp_error *err);
/* The same, but a load result's rows may lack their sources, which are nearly all of a fleet's. */
int lp_result_json_parse_totals(const struct lp_input *input, struct lp_result *out,
                                struct lp_error *err);
/* They may lack their intervals too, so the metrics have their values but not their noise. */
int lp_result_json_parse_for_trend(const struct lp_input *input, struct lp_result *out,
                                   struct lp_error *err);
/* From a parsed document, parts of which it empties. `name` is for errors. */
int lp_result_json_from_value(json_t *root, const char *name, struct lp_result *out,
                              struct lp_error *err);

bool lp_result_json_sniff(const struct lp_file_format_sample *sample);
