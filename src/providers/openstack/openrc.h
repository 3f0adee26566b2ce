/* The variables that an openrc file would set, found without running it. It takes assignments,
 * `export`, `unset`, quotes, and $NAME, ${NAME} and ${NAME:-default} of its own variables or the
 * environment's. Other commands are passed over. */
#pragma once

#include "base/node.h"
#include "text/input.h"

/* A new map of the OS_* variables. A password or secret that only running the file would give,
 * as from `read` or $(...), is left out; any other such OS_* variable is an error. Messages quote
 * no value. */
int lp_openrc_parse(const struct lp_input *input, struct lp_node **out, struct lp_error *err);
