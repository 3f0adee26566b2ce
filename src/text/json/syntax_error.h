/* Why jansson refused a text, in words that name the cause and quote nothing from it. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/slice.h"

#define LP_JSON_ENDS_EARLY "the JSON ends early; the file may be truncated"

/* `text` is what jansson was given. Writes the message, without a place, and gives -EINVAL. */
int lp_json_explain_error(struct lp_slice text, const json_error_t *problem, struct lp_error *err);
