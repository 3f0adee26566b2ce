/* Puts a value at a dotted path of a plan, placed where KloudBuster's file asked for it. */
#pragma once

#include "compat/put.h"

static inline void lp_kb_put_seconds(struct lp_node *map, const char *path, double seconds,
                                     const struct lp_node *from)
{
    lp_put_integer(map, path, (uint64_t)(seconds * 1e9 + 0.5), LP_UNIT_DURATION, from);
}

static inline void lp_kb_put_count(struct lp_node *map, const char *path, uint64_t count,
                                   const struct lp_node *from)
{
    lp_put_integer(map, path, count, LP_UNIT_COUNT, from);
}
