/* Puts a value at a dotted path of a plan, placed at the line of another tool's file that asked
 * for it. */
#pragma once

#include "base/node.h"
#include "base/units.h"

static inline void lp_put_text(struct lp_node *map, const char *path, const char *text,
                               const struct lp_node *line)
{
    lp_node_put_path(map, path, lp_node_string(text, line->location));
}

static inline void lp_put_flag(struct lp_node *map, const char *path, bool on,
                               const struct lp_node *line)
{
    lp_node_put_path(map, path, lp_node_scalar(on ? "true" : "false", line->location));
}

static inline void lp_put_integer(struct lp_node *map, const char *path, uint64_t value,
                                  enum lp_unit unit, const struct lp_node *line)
{
    lp_node_put_path(map, path,
                     lp_node_scalar(lp_units_exact_integer(value, unit).text, line->location));
}

static inline void lp_put_double(struct lp_node *map, const char *path, double value,
                                 enum lp_unit unit, const struct lp_node *line)
{
    lp_node_put_path(map, path, lp_node_scalar(lp_units_exact(value, unit).text, line->location));
}
