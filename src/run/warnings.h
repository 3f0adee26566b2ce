/* The run judges itself: warnings about figures that may say more about the measurement than about
 * the target. Each is given once, naming the worst setting that shows it. */
#pragma once

#include "result/result.h"

#include "load/load.h"

void lp_run_add_warnings(const struct lp_load *load, struct lp_warnings *warnings);
/* Whether warnings of this code follow from the steps, and so need not be kept. */
bool lp_run_warns_of(const char *code);
