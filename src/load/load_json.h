/* The fields that a result of kind "load" adds to those that every result has. */
#pragma once

#include "load/load.h"

extern const struct lp_json_field lp_load_fields[];

/* One step in which nothing varies, which is what an agent sends. `step` starts zeroed, and is the
 * caller's to release even after an error. */
json_t *lp_load_json_write_step(const struct lp_step *step);
void lp_load_json_read_step(struct lp_cursor at, struct lp_step *step);
