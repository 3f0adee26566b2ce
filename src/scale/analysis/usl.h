/* The Universal Scalability Law: throughput against concurrency. */
#pragma once

#include "scale/scale.h"

/* Samples below a concurrency of 1, or without throughput, are passed over. With fewer than three
 * concurrencies, `out` is left alone. */
void lp_usl_fit(const double *concurrency, const double *throughput, size_t count,
                struct lp_usl *out);
