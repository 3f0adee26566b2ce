/* The tree of operations in a result of kind "scale". */
#pragma once

#include "scale/scale.h"
#include "text/json/cursor.h"

json_t *lp_scale_operations_json(const struct lp_scale_operation *operations, size_t count);
/* What was read is the caller's to release even after an error. */
void lp_scale_operations_read(struct lp_cursor list, struct lp_scale_operation **operations,
                              size_t *count);
