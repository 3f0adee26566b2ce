/* fio's json+ as a load result of one step. Each entry gives a row for each of its directions, so
 * rows repeat a name, for clones and hosts, until they are merged. */
#pragma once

#include "compat/fio/output/fio_json.h"
#include "load/load.h"
#include "result/result.h"

/* Fills a zeroed result, which is the caller's to release even after an error, and counts each
 * entry in `account`, whose id it sets to that of the first report. Output without bins is an error
 * that names the cure. */
int lp_fio_json_load(const struct lp_input *input, struct lp_result *result,
                     struct lp_input_summary *account, struct lp_error *err);
/* Counts each entry in an account that has its name, and warns of fio's own notes. */
void lp_fio_json_account(const struct lp_fio_report *report, struct lp_input_summary *account,
                         struct lp_warnings *warnings);
