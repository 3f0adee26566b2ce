/* Data that storage can neither compress nor deduplicate, unless a job asks for that. Buffers are
 * aligned to 8 bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/random.h"

void lp_random_data_fill(void *buffer, size_t size, struct lp_random *random);
/* Changes random data so that no eight bytes stay the same, at the speed of memory. */
void lp_random_data_renew(void *buffer, size_t size, struct lp_random *random);

#define LP_DATA_PATTERN_MAX 512

/* What a job's writes hold. Zeroed, it is random data. */
struct lp_data {
    bool is_stamped;   /* As verify.h has it, which is then the writer's to do. */
    bool is_scrambled; /* Sectors differ from those of earlier writes, but only in a few bytes. */
    double zeros;      /* The share of each sector. */
    double duplicates; /* The share of writes that repeat an earlier one. */
    size_t pattern_size;
    unsigned char pattern[LP_DATA_PATTERN_MAX];
};

/* As the two above. */
void lp_data_fill(const struct lp_data *data, void *buffer, size_t size, struct lp_random *random);
void lp_data_renew(const struct lp_data *data, void *buffer, size_t size, struct lp_random *random);
