/* A plan file, as the document that model/plan.h reads. */
#pragma once

#include "base/node.h"
#include "model/result.h"

/* Ours or another tool's; what such a file has that means nothing here goes to `warnings`. */
int lp_plan_file_read(const char *path, struct lp_node **out, struct lp_warnings *warnings,
                      struct lp_error *err);
