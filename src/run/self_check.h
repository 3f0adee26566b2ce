/* The run judges itself: warnings about figures that may say more about the measurement than about
 * the target. Each is given once, naming the worst setting that shows it. */
#pragma once

#include "result/result.h"

#include "load/load.h"

void lp_self_check(const struct lp_load *load, struct lp_warnings *warnings);
