/* One function for each kind of chart. Each writes the picture and its legend. */
#pragma once

#include "report/view/chart.h"

void lp_html_plot(FILE *out, const struct lp_chart *chart);
void lp_html_heat_map(FILE *out, const struct lp_chart *chart);
void lp_html_tree(FILE *out, const struct lp_chart *chart);
void lp_html_intervals(FILE *out, const struct lp_chart *chart);
void lp_html_gantt(FILE *out, const struct lp_chart *chart);
