/* A running sum of histograms, for when there are thousands of such sums and each gets thousands of
 * bins a second. A slot takes four bytes in a page that is made when first used, where a bin takes
 * sixteen. A zeroed struct is empty. */
#pragma once

#include "stats/histogram.h"

struct lp_histogram_sum {
    uint32_t **pages;
    /* The totals of all of it, but only the bins that would have overflowed their slots. */
    struct lp_histogram rest;
};

void lp_histogram_sum_add(struct lp_histogram_sum *sum, const struct lp_histogram *part);
/* Gives the sum exactly, and leaves it empty. */
struct lp_histogram lp_histogram_sum_take(struct lp_histogram_sum *sum);
void lp_histogram_sum_done(struct lp_histogram_sum *sum);
