/* Gives this process, and so the commands that it starts, a network of its own. Links, firewall
 * rules and named namespaces that they make are invisible to the machine, and end with the run. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Enters new network and mount namespaces, inside a user namespace if it lacks the privilege
 * otherwise, and covers /run with an empty one. The process must have one thread. */
int lp_isolate(struct lp_error *err);
/* Whether a file to be written lies in the part of the machine that this covers. */
bool lp_isolate_hides(const char *path);
