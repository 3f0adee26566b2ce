/* Finds a value in a JSON reply, in place and without allocating. Each text is followed by a NUL.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

struct lp_json_path {
    struct lp_json_path_step *steps;
    size_t count;
};

/* Reads auth.token, items.0.id, $.items[0].id or ["a.b"].c. The path borrows the text. */
int lp_json_path_parse(const char *text, struct lp_json_path *out, struct lp_error *err);
void lp_json_path_done(struct lp_json_path *path);

/* Whether the text is one JSON value, nested at most 256 deep. */
bool lp_json_is_valid(struct lp_slice text);
/* Gives the value as it is spelt, from valid JSON. */
bool lp_json_path_find(const struct lp_json_path *path, struct lp_slice text,
                       struct lp_buffer *scratch, struct lp_slice *out);
/* What a string says, in `scratch` if it has escapes; any other value as it is spelt. */
struct lp_slice lp_json_unquote(struct lp_slice value, struct lp_buffer *scratch);
