/* A struct's JSON form, declared once as a table that serves both writing and reading. */
#pragma once

#include "text/json/cursor.h"

enum lp_json_field_kind {
    LP_JSON_FIELD_COUNT,   /* uint64_t */
    LP_JSON_FIELD_DOUBLE,  /* double of either sign; NAN is null. */
    LP_JSON_FIELD_BOOL,    /* bool */
    LP_JSON_FIELD_TEXT,    /* char *, never NULL. */
    LP_JSON_FIELD_MAYBE,   /* char *, or NULL. */
    LP_JSON_FIELD_CHOICE,  /* An enum, by its names. */
    LP_JSON_FIELD_TEXTS,   /* char ** and its size_t count. */
    LP_JSON_FIELD_OBJECT,  /* A struct inside this one. */
    LP_JSON_FIELD_INLINE,  /* The same, with its fields among this one's. */
    LP_JSON_FIELD_LIST,    /* An array of structs and its size_t count. */
    LP_JSON_FIELD_COLUMNS, /* The same as an object of lists, which is far smaller; reals only. */
};

/* A table of these ends with a row that has no name. */
struct lp_json_field {
    const char *name;
    enum lp_json_field_kind kind;
    size_t offset;
    const struct lp_json_field *fields;
    size_t count_offset, item_size;
    const char *const *choices;
};

void lp_json_fields_write(json_t *object, const struct lp_json_field *fields, const void *from);
/* Into a zeroed struct, which is the caller's to release even after an error. What is absent is
 * left empty or unknown, unless it is text that may not be NULL. */
void lp_json_fields_read(struct lp_cursor object, const struct lp_json_field *fields, void *into);

/* For what is written and read without a table. */

/* A number of either sign; NAN if it is absent or null. */
double lp_json_field_double(struct lp_cursor at);
/* Of a list; 0 if it is absent or null, and after any error. */
size_t lp_json_field_length(struct lp_cursor list);
json_t *lp_json_texts(char *const *texts, size_t count);
/* Adds to the array. */
void lp_json_texts_read(struct lp_cursor list, char ***texts, size_t *count);
