/* The values of a plan that a request may change. They are a fixed list of keys that take only
 * numbers, so none can name a file, a command, a script, a secret or a target. */
#pragma once

#include "text/json/json.h"

/* A new list of {key, value, default, help} for this plan's document. */
json_t *lp_ui_values_list(const struct lp_node *document);
/* Makes the argument of --set, a new string, if the key is among `offered` and the text is a number
 * with a unit (for steps.values, a list of them). The run checks its range. */
int lp_ui_values_assignment(const json_t *offered, const char *key, const char *text, char **out,
                            struct lp_error *err);
