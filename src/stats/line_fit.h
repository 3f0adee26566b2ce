/* Ordinary least squares of y on x, from centred sums, so that a large offset costs no digits. */
#pragma once

#include <stddef.h>

struct lp_line {
    double slope, intercept;
    double slope_error; /* The standard error; NAN with only two points. */
    double r;           /* NAN if y never changes. */
};

/* Pairs whose y is NAN are skipped. Every member is NAN unless x takes two values. */
struct lp_line lp_line_fit(const double *x, const double *y, size_t count);
