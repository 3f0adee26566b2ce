/* Text inside HTML and SVG. */
#pragma once

#include <stdio.h>

#include "report/view/tone.h"

/* The text between two pieces of markup, safe between tags and inside a quoted attribute; nothing
 * at all if it is NULL. */
void lp_html_wrap(FILE *out, const char *open, const char *text, const char *close);
/* The style sheet's class for it. */
const char *lp_html_tone(enum lp_tone tone);
