/* What a reader must be told about the input of a finished analysis. */
#pragma once

#include "base/error.h"
#include "result/result.h"
#include "scale/scale.h"

/* Warns of operations without a verdict. If no operation could be fitted at
 * all, gives -EDOM and says why. */
int lp_scale_remark(const struct lp_scale *scale, struct lp_warnings *warnings,
                    struct lp_error *err);
