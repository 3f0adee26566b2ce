/* Writes JSON as it is produced, so a document of any size needs only this struct's memory. The
 * text is what jansson gives with an indent of 2 and reals to 15 significant digits.
 *
 * Each function takes the member's key, which is NULL in an array and for the outermost value. The
 * caller gives no key twice in one object. In keys and strings, bytes that are not UTF-8 become
 * "?". */
#pragma once

#include "text/json/json.h"

#define LP_JSON_TREE_DEPTH 16

/* Set one of the first two members, and zero the rest. */
struct lp_json_writer {
    FILE *out; /* For text. A write error is left in the stream. */
    /* For a small message that is held as jansson values: tree[0] is the object to add members to.
     * Reals keep all their digits. */
    json_t *tree[LP_JSON_TREE_DEPTH];

    unsigned depth;
    bool has_items; /* The innermost open object or array does. */
    size_t size;
    char text[8192];
};

void lp_json_begin_object(struct lp_json_writer *writer, const char *key);
void lp_json_end_object(struct lp_json_writer *writer);
void lp_json_begin_array(struct lp_json_writer *writer, const char *key);
void lp_json_end_array(struct lp_json_writer *writer);

void lp_json_write_null(struct lp_json_writer *writer, const char *key);
void lp_json_write_bool(struct lp_json_writer *writer, const char *key, bool value);
/* `value` is below 2^63, or jansson could not read it back. */
void lp_json_write_integer(struct lp_json_writer *writer, const char *key, uint64_t value);
/* null for NAN or an infinity. */
void lp_json_write_double(struct lp_json_writer *writer, const char *key, double value);
/* null for NULL. */
void lp_json_write_string(struct lp_json_writer *writer, const char *key, const char *text);
void lp_json_write_strings(struct lp_json_writer *writer, const char *key, char *const *texts,
                           size_t count);
void lp_json_write_value(struct lp_json_writer *writer, const char *key, const json_t *value);
/* As lp_json_from_node() spells it. */
void lp_json_write_node(struct lp_json_writer *writer, const char *key, const struct lp_node *node);

/* Ends the text with a newline and passes the rest of it to the stream. */
void lp_json_finish(struct lp_json_writer *writer);
