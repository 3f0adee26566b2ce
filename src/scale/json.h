/* The fields that a result of kind "scale" adds to those that every result has. */
#pragma once

#include "result/result.h"
#include "text/json/cursor.h"

void lp_scale_json_write(json_t *root, const struct lp_result *result);
/* The result is the caller's to release even after an error. */
void lp_scale_json_read(struct lp_cursor root, struct lp_result *result);
