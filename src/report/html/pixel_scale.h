/* An axis laid over a range of pixels. */
#pragma once

#include "report/view.h"

struct lp_pixel_scale {
    bool log;
    double low, high; /* The values at the two ends, or their logarithms. */
    double from_px, to_px;
    struct lp_ticks ticks;
};

/* Covers the values from `low` to `high`, and the axis's own ticks or else round ones. The caller
 * sets the pixels. */
void lp_pixel_scale_init(struct lp_pixel_scale *scale, const struct lp_axis *axis, double low,
                         double high);
/* Linear, and no wider than asked, with the round ticks that fall inside. */
void lp_pixel_scale_init_exact(struct lp_pixel_scale *scale, enum lp_quantity quantity, double low,
                               double high);
/* Equal bands, one for each of the axis's ticks, with their middles at 0, 1, 2 and so on. */
void lp_pixel_scale_init_bands(struct lp_pixel_scale *scale, const struct lp_axis *axis);
void lp_pixel_scale_done(struct lp_pixel_scale *scale);
/* A value outside the scale goes to its nearer end. */
double lp_pixel_scale_place(const struct lp_pixel_scale *scale, double value);
