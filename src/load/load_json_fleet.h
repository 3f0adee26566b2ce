/* The parts of a load result that tell of time and of agents. */
#pragma once

#include "load/load.h"
#include "text/json/cursor.h"

/* Adds `intervals` and `tail` to a row's object, where it has them. */
void lp_load_json_write_row_extras(json_t *object, const struct lp_row *row);
/* `tail` is not read: it follows from the sources. */
void lp_load_json_read_timeline(struct lp_cursor row, struct lp_timeline *timeline);

/* Adds to a step's `agents`, where there was a fleet. */
void lp_load_json_write_roll(json_t *agents, const struct lp_agents *roll);
void lp_load_json_read_roll(struct lp_cursor agents, struct lp_agents *roll);
