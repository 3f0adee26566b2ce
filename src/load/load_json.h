/* The fields that a result of kind "load" adds to those that every result has. */
#pragma once

#include "load/load.h"

extern const struct lp_json_field lp_load_fields[];

/* One step in which nothing varies, which is what an agent sends. `step` starts zeroed, and is the
 * caller's to release even after an error. */
json_t *lp_load_json_write_step(const struct lp_step *step);
void lp_load_json_read_step(struct lp_cursor at, struct lp_step *step);
/* As text, just as it stands in the load's "steps". */
void lp_load_json_print_step(FILE *out, const struct lp_load *load, const struct lp_step *step);
/* For a row that was read without them. */
void lp_load_json_read_sources(struct lp_cursor list, struct lp_row *row);
