/* Data that storage can neither compress nor deduplicate. Buffers are aligned to 8 bytes. */
#pragma once

#include <stddef.h>

#include "base/random.h"

void lp_random_data_fill(void *buffer, size_t size, struct lp_random *random);
/* Changes random data so that no eight bytes stay the same, at the speed of memory. */
void lp_random_data_renew(void *buffer, size_t size, struct lp_random *random);
