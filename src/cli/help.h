/* Help and the reference of plan keys, all written from the tables that the parsers use. */
#pragma once

#include "cli/arguments.h"

/* `commands` ends with NULL. */
void lp_help_overview(FILE *out, const struct lp_command *const *commands);
void lp_help_command(FILE *out, const struct lp_command *command);
/* In Markdown; docs/plan-keys.md is a copy. */
void lp_help_plan_keys(FILE *out);
