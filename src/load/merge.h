/* Makes one load result of many. Rows of the same job and operation, at the same setting and
 * repeat, are added; see row.h. Inputs come one at a time, and none is kept. */
#pragma once

#include "base/error.h"
#include "load/load.h"
#include "result/result.h"

struct lp_merge;

/* Never NULL. `together` takes the inputs to have started at the same moment. */
struct lp_merge *lp_merge_new(bool together);
void lp_merge_freep(struct lp_merge *const *merge);
/* Refuses, and changes nothing for, an input that is in the merge already, that varies other keys
 * than the rest, or that would make a count overflow. `name` is for messages. */
int lp_merge_add(struct lp_merge *merge, const struct lp_result *input, const char *name,
                 struct lp_error *err);
/* Moves the result out, once. It has no run_id or origin yet. */
struct lp_result lp_merge_take(struct lp_merge *merge);
