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
