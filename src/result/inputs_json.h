/* The `inputs` of a result. */
#pragma once

#include "result/inputs.h"
#include "text/json/cursor.h"

json_t *lp_inputs_json(const struct lp_inputs *inputs);
/* The list may be absent. `inputs` starts zeroed, and is the caller's to release. */
void lp_inputs_json_read(struct lp_cursor list, struct lp_inputs *inputs);
/* The same for a kind of result that is never merged, and so has no need to tell inputs apart. */
void lp_inputs_json_read_without_ids(struct lp_cursor list, struct lp_inputs *inputs);
