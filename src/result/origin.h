/* Stamps a new result with its identity and the machine it is made on. */
#pragma once

#include <time.h>

#include "result/result.h"

/* A new text, as in `start_time`; NULL if there is no such date. */
char *lp_origin_time_text(time_t seconds);

/* Sets run_id and all of the origin but its seed. `command` is copied. */
void lp_origin_record(struct lp_result *result, const char *command);
