/* Small JSON documents, held as jansson values. As everywhere, running out of memory is the end, so
 * nothing that makes a value returns NULL. The caller owns each value that it is given. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/node.h"
#include "text/input.h"

/* Errors start "NAME:LINE:COLUMN" and quote nothing from the input. A key given twice is one. */
int lp_json_parse(const struct lp_input *input, json_t **out, struct lp_error *err);
/* The same, for a reader that has no use for some lists; see lp_json_load_without(). */
int lp_json_parse_without(const struct lp_input *input, const char *const *unwanted, json_t **out,
                          struct lp_error *err);
/* The limit on values that this keeps, for a reader that calls jansson itself. */
int lp_json_check_size(const struct lp_input *input, struct lp_error *err);
/* Indented, with keys in the order they were put and reals to 15 significant digits. A write
 * error is left in the stream. */
void lp_json_write(FILE *out, const json_t *value);

/* null for NULL; bytes that are not UTF-8 become "?". */
json_t *lp_json_string(const char *text);
/* null for NAN or an infinity. */
json_t *lp_json_double(double value);
/* jansson's integers are signed: `value` is below 2^63. */
json_t *lp_json_integer(uint64_t value);
/* Takes ownership of `value`. The key may be any bytes, as for lp_json_string(). */
void lp_json_put(json_t *object, const char *key, json_t *value);

/* Follows a dotted path. NULL where there is no such value, or no such string. */
json_t *lp_json_at(const json_t *object, const char *path);
const char *lp_json_text_at(const json_t *object, const char *path);
/* Whether there is that string at the path; never if `text` is NULL. */
bool lp_json_has_text(const json_t *object, const char *path, const char *text);

/* A scalar that is not is_string and spells a JSON number or boolean becomes one, unless that
 * would lose digits: 2^64 - 1 stays a string. NULL gives null. */
json_t *lp_json_from_node(const struct lp_node *node);
/* A new tree whose every node has the one place. */
struct lp_node *lp_json_to_node(json_t *value, const char *location);
