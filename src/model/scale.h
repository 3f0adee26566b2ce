/* The findings of a scaling analysis. */
#pragma once

#include <stddef.h>

struct lp_scale {
    size_t count;
};

void lp_scale_done(struct lp_scale *scale);
