/* `compare --command-a --command-b`: times two shell commands in shuffled pairs, until the verdict
 * is sure. */
#pragma once

#include "command/arguments.h"

/* Gives the exit status. */
int lp_compare_commands(const struct lp_arguments *arguments, uint32_t pairs_max);
