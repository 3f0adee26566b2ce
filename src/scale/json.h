/* The fields that a result of kind "scale" adds to those that every result has. */
#pragma once

#include "result/fields.h"

/* Of a `struct lp_scale`. */
extern const struct lp_json_field lp_scale_fields[];
