/* What the files that write an HTML page share. */
#pragma once

#include <stdio.h>

#include "report/view.h"

/* The files of this folder that go into a page as they are. cmake/embed.cmake makes them strings.
 */

/* How many series colours the style sheet has: the classes c0, c1 and so on. */
#define LP_HTML_COLOURS 6

extern const char lp_html_style[];        /* style.css */
extern const char lp_html_gantt_script[]; /* gantt.js */

/* Text inside HTML and SVG. */

/* The text between two pieces of markup, safe between tags and inside a quoted attribute; nothing
 * at all if it is NULL. */
void lp_html_wrap(FILE *out, const char *open, const char *text, const char *close);
/* The style sheet's class for it. */
const char *lp_html_tone(enum lp_tone tone);

/* One function for each kind of chart. Each writes the picture and its legend. */

void lp_html_plot(FILE *out, const struct lp_chart *chart);
void lp_html_heat_map(FILE *out, const struct lp_chart *chart);
void lp_html_tree(FILE *out, const struct lp_chart *chart);
void lp_html_waterfall(FILE *out, const struct lp_chart *chart);
void lp_html_intervals(FILE *out, const struct lp_chart *chart);
void lp_html_gantt(FILE *out, const struct lp_chart *chart);
