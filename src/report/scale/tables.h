/* The tables of a scale result's view, and its records. */
#pragma once

#include "report/scale/lineup.h"

void lp_scale_add_tables(const struct lp_lineup *lineup, struct lp_view *view);
