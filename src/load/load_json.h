/* The fields that a result of kind "load" adds to those that every result has. */
#pragma once

#include "load/load.h"
#include "text/json/cursor.h"

/* The `unit` of a varied key, by enum lp_unit, then that of a key that is not numeric. Ends with
 * NULL. */
extern const char *const lp_load_json_units[];
#define LP_LOAD_JSON_TEXT ((size_t)LP_UNIT_FRACTION + 1)

void lp_load_json_write(json_t *root, const struct lp_load *load);
/* `load` starts zeroed, and is the caller's to release even after an error. */
void lp_load_json_read(struct lp_cursor root, struct lp_load *load);

/* The same for one step in which nothing varies, which is what an agent sends. */
json_t *lp_load_json_write_step(const struct lp_step *step);
void lp_load_json_read_step(struct lp_cursor at, struct lp_step *step);
