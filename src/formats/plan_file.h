/* A plan file, as the document that model/plan.h reads. */
#pragma once

#include "base/node.h"

int lp_plan_file_read(const char *path, struct lp_node **out, struct lp_error *err);
