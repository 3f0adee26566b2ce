/* A result's `staging` list, which is left out where no provider made hosts. */
#pragma once

#include "result/staging.h"
#include "text/json/cursor.h"

void lp_staging_json_write(json_t *root, const struct lp_staging *staging);
/* `staging` starts zeroed, and is the caller's to release even after an error. */
void lp_staging_json_read(struct lp_cursor root, struct lp_staging *staging);
