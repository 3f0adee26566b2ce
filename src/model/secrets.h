/* Keeps credentials out of whatever is saved or shown, by putting "***" in their place. */
#pragma once

#include "base/node.h"

/* A new copy without the user and password of any URL in it, nor the value of a query parameter
 * whose name suggests a secret. */
char *lp_secrets_hide_urls(const char *text);
/* A new copy of "Name: value" without the value, unless the header is known to be harmless. */
char *lp_secrets_hide_header(const char *line);
/* Does both to a plan's document, in place. */
void lp_secrets_hide_all(struct lp_node *node);
