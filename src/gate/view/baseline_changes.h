/* What a new baseline holds, and how it differs from the one that it replaces, for a terminal. */
#pragma once

#include <stdio.h>

#include "gate/baseline.h"

/* `replaced` is NULL if there was none. */
void lp_baseline_changes_write(FILE *out, const char *path, const struct lp_baseline *baseline,
                               const struct lp_baseline *replaced);
