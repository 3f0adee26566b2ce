/* Every connection is an open file, and the usual limit on those is low. */
#pragma once

#include <stdint.h>

/* Raises the limit on open files towards `wanted` as far as allowed; gives the limit in force. */
uint64_t lp_descriptors_raise(uint64_t wanted);
