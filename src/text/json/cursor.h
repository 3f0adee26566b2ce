/* Typed reading of a JSON document, with errors that say where: "steps[2].jobs[0].ok: -1 is
 * negative". The first error sticks and reads go on giving harmless values, so a reader is
 * straight-line code that checks once, at its end. Cursors borrow the document. */
#pragma once

#include "text/json/json.h"

struct lp_json_reading {
    int rc;
    struct lp_error *err;
};

struct lp_cursor {
    json_t *value; /* NULL where the document has nothing. */
    struct lp_json_reading *reading;
    char path[112];
};

/* The fields of an absent or null object are absent. */
struct lp_cursor lp_cursor_field(struct lp_cursor object, const char *key);
struct lp_cursor lp_cursor_item(struct lp_cursor list, size_t index);
/* Neither absent nor null. */
bool lp_cursor_has(struct lp_cursor at);
bool lp_cursor_failed(struct lp_cursor at);
/* Records "PATH: MESSAGE" as bad input, unless there is an error already. */
void lp_cursor_fail(struct lp_cursor at, const char *format, ...) LP_PRINTF(2, 3);

/* Each of these needs the value to be there. Numbers may not be negative. */
bool lp_cursor_is_object(struct lp_cursor at);
size_t lp_cursor_length(struct lp_cursor list); /* 0 after any error, which ends the loops. */
uint64_t lp_cursor_integer(struct lp_cursor at, uint64_t max);
double lp_cursor_double(struct lp_cursor at);
bool lp_cursor_bool(struct lp_cursor at);
const char *lp_cursor_text(struct lp_cursor at);
/* The index of the text among `choices`, which ends with NULL. */
size_t lp_cursor_choice(struct lp_cursor at, const char *const *choices);

/* For values that may be absent or null. */
uint64_t lp_cursor_integer_or(struct lp_cursor at, uint64_t max, uint64_t fallback);
double lp_cursor_double_or_nan(struct lp_cursor at);
bool lp_cursor_bool_or_false(struct lp_cursor at);
char *lp_cursor_copy_or_null(struct lp_cursor at); /* A new string. */
