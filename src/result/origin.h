/* Stamps a new result with its identity and the machine it is made on. */
#pragma once

#include "result/result.h"

/* Sets run_id and all of the origin but its seed. `command` is copied. */
void lp_origin_record(struct lp_result *result, const char *command);
