/* Builds jansson's values from text several times faster than jansson does. */
#pragma once

#include <jansson.h>

#include "base/slice.h"

/* As json_loadb(), with the same flags, values and errors. On success only `position` is set in
 * `problem`, which may be NULL. */
json_t *lp_json_load(struct lp_slice text, size_t flags, json_error_t *problem);
/* The same, but the lists at a path of keys may be checked and then given as empty, which saves
 * their memory. The path goes through lists, and ends with NULL; "a|b" is either key. */
json_t *lp_json_load_without(struct lp_slice text, const char *const *unwanted, size_t flags,
                             json_error_t *problem);
/* The same, but the lists and objects at the path may be checked and left as text, for a caller
 * that needs few of them or reads them faster itself. JSON_ALLOW_NUL is not allowed. */
json_t *lp_json_load_deferring(struct lp_slice text, const char *const *path, size_t flags,
                               json_error_t *problem);
/* Whether the value, which may be NULL, stands for such a text. It is part of the document's. */
bool lp_json_is_deferred(const json_t *value, struct lp_slice *out);
