/* One function for each kind of chart. Each writes an SVG element and its legend. */
#pragma once

#include "report/view/chart.h"

void lp_html_plot(FILE *out, const struct lp_chart *chart);
void lp_html_heat_map(FILE *out, const struct lp_chart *chart);
