/* A result's `samples` list: what `grow` measured, kept whole so that it can be analysed again.
 * It is left out where there are none. */
#pragma once

#include "scale/timings.h"
#include "text/json/cursor.h"

void lp_samples_json_write(json_t *root, const struct lp_timings *samples);
/* `samples` starts zeroed, and is the caller's to release even after an error. */
void lp_samples_json_read(struct lp_cursor root, struct lp_timings *samples);

/* The samples of all operations in the order they were taken. */
struct lp_sample_place {
    uint32_t operation;
    uint32_t index;
};
/* A new array of timings->samples places. */
struct lp_sample_place *lp_samples_in_order(const struct lp_timings *timings);
struct lp_sample lp_samples_get(const struct lp_timings *timings, struct lp_sample_place place);
