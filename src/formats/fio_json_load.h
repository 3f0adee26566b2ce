/* fio's json+ as a load result of one step. Each entry gives a row for each of its directions, so
 * rows repeat a name, for clones and hosts, until they are merged. */
#pragma once

#include "model/result.h"
#include "syntax/input.h"

/* Fills a zeroed result, which is the caller's to release even after an error, and counts each
 * entry in `account`. Output without bins is an error that names the cure. */
int lp_fio_json_load(const struct lp_input *input, struct lp_result *result,
                     struct lp_input_account *account, struct lp_error *err);
