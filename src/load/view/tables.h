/* A load run's tables for people: a row per setting, with its repeats folded together. */
#pragma once

#include "load/view/summary.h"
#include "report/view.h"

void lp_load_add_tables(struct lp_view *view, const struct lp_summary *summary);
