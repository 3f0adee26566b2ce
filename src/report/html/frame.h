/* What every chart has around its data: the SVG element, the axes and their labels. */
#pragma once

#include "report/html/pixel_scale.h"

/* The usual advance of a character in a chart, for judging what fits. */
#define LP_FRAME_CHARACTER_PX 7.5

struct lp_frame {
    struct lp_pixel_scale x, y;
};

/* Gives the scales their pixels, and writes all that lies behind the data. */
void lp_frame_open(FILE *out, struct lp_frame *frame, const struct lp_chart *chart, bool grid);
/* Ends the SVG element and releases the scales. */
void lp_frame_close(FILE *out, struct lp_frame *frame);
/* `attributes` is markup. */
void lp_frame_text(FILE *out, double x_px, double y_px, const char *attributes, const char *text);
double lp_frame_text_px(const char *text);
