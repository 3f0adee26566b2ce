/* Names of operations, made from what a trace says of a call. Ids and values are taken out: they
 * would split one operation into many, and may be secret. */
#pragma once

#include "base/slice.h"

/* Whether the word is a number, a UUID or a long run of hex digits. */
bool lp_call_name_is_id(struct lp_slice word);
/* A new string without a URL's query or password, and with "{id}" for each id in a path and each
 * UUID elsewhere. */
char *lp_call_name_without_ids(struct lp_slice text);
/* A new string with only the statement's verb and first table: "SELECT ports". */
char *lp_call_name_of_sql(struct lp_slice statement);
