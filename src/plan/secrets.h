/* Keeps credentials out of whatever is saved or shown, by putting "***" in their place. */
#pragma once

#include "base/node.h"

/* A new copy without the user and password of any URL in it, nor the value of a query parameter
 * whose name suggests a secret. */
char *lp_secrets_hide_urls(const char *text);
/* A new copy of "Name: value" without the value, unless the header is known to be harmless. */
char *lp_secrets_hide_header(const char *line);
/* Whether a --set, KEY=VALUE, may give headers, a body or probes, in its key or its value. */
bool lp_secrets_may_be_set_by(const char *assignment);
/* Does both to a plan's document, in place, and hides request bodies and probes' arguments. */
void lp_secrets_hide_all(struct lp_node *node);
