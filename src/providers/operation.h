/* What the built-in operations of `grow` share, whichever cloud they call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/node.h"

struct lp_operation_outcome {
    char *id;         /* Of what was made or changed, or NULL. The caller frees it. */
    uint64_t call_ns; /* From the request to its answer, with any retries. */
    bool waited;      /* Whether the operation has a wait at all. */
    uint64_t wait_ns; /* From the answer until the cloud showed the work as done. */
};

/* Checks the keys of `arguments`, a map or NULL, for the operation `name`. Both lists have a space
 * before and after each key. */
int lp_operation_check_keys(const struct lp_node *name, const char *required, const char *optional,
                            const struct lp_node *arguments, struct lp_error *err);
