/* The knee of a progression: the first setting that reaches 90% of the peak throughput. */
#pragma once

#include <stddef.h>

#define LP_KNEE_SHARE 0.9

/* Its index; `count` if no throughput is above zero. NAN, for not measured, is passed over. */
size_t lp_knee(const double *throughputs, size_t count);
