/* Flags whose value is one of a few words. */
#pragma once

#include "cli/arguments.h"
#include "syntax/spelling.h"

/* The word's place among `choices`, which end with NULL. Without the flag, `out` is left alone. */
int lp_choice_flag_read(const struct lp_arguments *arguments, const char *name,
                        const char *const *choices, uint32_t *out, struct lp_error *err);
/* --date-order and --decimal. */
int lp_spelling_flags_read(const struct lp_arguments *arguments, struct lp_spelling *out,
                           struct lp_error *err);
