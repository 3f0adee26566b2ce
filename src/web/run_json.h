/* A run's state as JSON, which schemas/live.openapi.json describes. Each gives a new value. */
#pragma once

#include <jansson.h>

#include "web/run_state.h"

json_t *lp_run_json(const struct lp_run_state *state, double now_s);
/* The points of one job that end after `from_s`. */
json_t *lp_run_json_timeline(const struct lp_run_state *state, size_t job, double from_s);

/* The lines of --jsonl. Each begins with this member, which says what it is. */
#define LP_RUN_JSON_EVENT "longpole_event"
json_t *lp_run_json_start_event(const struct lp_run_state *state);
json_t *lp_run_json_point_event(const struct lp_live_job *job, const struct lp_live_point *point);
json_t *lp_run_json_step_event(const struct lp_live_step *step);
json_t *lp_run_json_breach_event(const struct lp_live_probe *probe);
json_t *lp_run_json_end_event(const struct lp_run_state *state);
