/* Help for a terminal. */
#pragma once

#include "command/arguments.h"

void lp_usage_overview(FILE *out);
void lp_usage_command(FILE *out, const struct lp_command *command);
/* What a flag does, with its choices and its default. A new string. */
char *lp_usage_describe(const struct lp_option *option, const struct lp_command *command);
/* A new list of the words that a flag takes in this command; NULL if its value is free. */
char *lp_usage_choices(const struct lp_option *option, const struct lp_command *command,
                       const char *separator);
