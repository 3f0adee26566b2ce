/* What the charts of bars share. They are laid out in percent of the page's width, not in an SVG
 * that scales, so that their text can be read on a phone. */
#pragma once

#include "report/html/pixel_scale.h"

/* Covers exactly `low` to `high`, from 0 to 100. */
void lp_strip_init(struct lp_pixel_scale *scale, const struct lp_axis *axis, double low,
                   double high);
/* An element over those values, left open after its attributes. */
void lp_strip_open(FILE *out, const struct lp_pixel_scale *scale, const char *class,
                   enum lp_tone tone, double from, double to);
void lp_strip_ruler(FILE *out, const struct lp_pixel_scale *scale);
/* An item of a legend; nothing if `meaning` is NULL. */
void lp_strip_key(FILE *out, const char *classes, const char *meaning);
bool lp_strip_has_tone(const struct lp_chart *chart, enum lp_tone tone);
