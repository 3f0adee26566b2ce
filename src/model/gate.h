/* The findings of a gate or a comparison. */
#pragma once

#include <stddef.h>

struct lp_gate {
    size_t count;
};

void lp_gate_done(struct lp_gate *gate);
