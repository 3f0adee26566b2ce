/* A struct's JSON form, declared once as a table that serves writing, reading, adding and freeing.
 *
 *     #define LP_JSON_STRUCT struct pool
 *     static const struct lp_json_field pool_fields[] = {
 *         LP_JSON_FIELD(TEXT, name),
 *         LP_JSON_FIELD(COUNT, tasks, .required = true, .merge = LP_MERGE_SUM),
 *         LP_JSON_FIELD_AS("mean_s", DOUBLE, wait.mean),
 *         LP_JSON_FIELD_ARRAY("hosts", LIST, hosts, host_count, .fields = host_fields),
 *         {0},
 *     };
 *     #undef LP_JSON_STRUCT
 *
 * Fields are written and read in the table's order. */
#pragma once

#include "text/json/cursor.h"
#include "text/json/write.h"

enum lp_json_field_kind {
    LP_JSON_FIELD_COUNT,     /* uint64_t, size_t or uint32_t. */
    LP_JSON_FIELD_DOUBLE,    /* double of either sign; NAN is null. */
    LP_JSON_FIELD_QUANTITY,  /* The same, but a negative one is refused. */
    LP_JSON_FIELD_ROUNDED,   /* A quantity that is written as an integer. */
    LP_JSON_FIELD_BOOL,      /* bool */
    LP_JSON_FIELD_TEXT,      /* char *, never NULL. */
    LP_JSON_FIELD_MAYBE,     /* char *, or NULL. */
    LP_JSON_FIELD_CHOICE,    /* An enum, by the names in `choices`. */
    LP_JSON_FIELD_HISTOGRAM, /* struct lp_histogram: its figures, and its encoding for merging. */
    LP_JSON_FIELD_OBJECT,    /* A struct inside this one, with the table `fields`. */
    LP_JSON_FIELD_INLINE,    /* The same, with its fields among this one's. */
    /* Arrays, as LP_APPEND() keeps them, with a size_t count. */
    LP_JSON_FIELD_TEXTS,   /* Of char *. */
    LP_JSON_FIELD_LIST,    /* Of structs with the table `fields`. */
    LP_JSON_FIELD_COLUMNS, /* The same as an object of lists, which is far smaller; doubles only. */
    LP_JSON_FIELD_MAP,     /* The same as one object: `fields` is the key's TEXT, then the value. */
    LP_JSON_FIELD_CUSTOM,  /* See LP_JSON_FIELD_HOOKS(). */
};

/* What lp_json_fields_merge() does with a field. It always goes into an OBJECT or an INLINE. */
enum lp_merge_rule {
    LP_MERGE_NONE,
    /* Numbers and histograms are added. The items of a LIST or a MAP are matched by their first
     * field, a TEXT, and merged by their own table; an item without a match is appended. */
    LP_MERGE_SUM,
    LP_MERGE_MAX, /* Numbers. */
};

/* A table of these ends with a row that has no name. Each hook gets the struct that the table
 * describes. */
struct lp_json_field {
    const char *name;
    enum lp_json_field_kind kind;
    enum lp_merge_rule merge;
    size_t offset;
    const struct lp_json_field *fields;
    size_t count_offset, item_size;
    const char *const *choices; /* Ends with NULL. */
    size_t size;                /* Of the member. */

    uint64_t default_count;
    uint64_t max; /* For COUNT and ROUNDED; 0 for the most that the member and JSON can hold. */

    /* Absent or null is an error. It always is for TEXT and CHOICE. Otherwise it is read as
     * `default_count`, NAN, false, NULL or empty. */
    bool required;
    /* Empty is 0, NAN, false, NULL, or an array or a histogram with no items. */
    bool null_if_empty, omit_if_empty;
    /* If true, null is written. Such a field that is null or absent is read as zeroes, or NAN. */
    bool (*is_null)(const void *owner);
    /* If true, null is written and nothing is read. It looks only at earlier fields. */
    bool (*is_unknown)(const void *owner);

    void (*write)(struct lp_json_writer *writer, const void *owner);
    void (*read)(struct lp_cursor object, void *owner);
    void (*add)(void *sum, const void *part); /* For lp_json_fields_merge(). */
};

/* Rows for the struct that LP_JSON_STRUCT names. Further arguments set members of the row. */
// clang-format off
#define LP_JSON_FIELD(kind_, member, ...) LP_JSON_FIELD_AS(#member, kind_, member, __VA_ARGS__)
#define LP_JSON_FIELD_AS(name_, kind_, member, ...) \
    {.name = (name_), .kind = LP_JSON_FIELD_##kind_, .offset = offsetof(LP_JSON_STRUCT, member), \
     .size = sizeof(__typeof__(((LP_JSON_STRUCT *)NULL)->member)), __VA_ARGS__}
#define LP_JSON_FIELD_ARRAY(name_, kind_, member, count, ...) \
    LP_JSON_FIELD_AS(name_, kind_, member, .count_offset = offsetof(LP_JSON_STRUCT, count), \
                     .item_size = sizeof(__typeof__(*((LP_JSON_STRUCT *)NULL)->member)), __VA_ARGS__)
/* An object made of more members of the same struct. */
#define LP_JSON_FIELD_GROUP(name_, table, ...) \
    {.name = (name_), .kind = LP_JSON_FIELD_OBJECT, .fields = (table), __VA_ARGS__}
/* For what no kind describes. `write_` adds any number of members to the open object, and `read_`
 * gets that object. Either may be NULL: a derived figure is only written, a check only reads. */
#define LP_JSON_FIELD_HOOKS(write_, read_, ...) \
    {.name = "", .kind = LP_JSON_FIELD_CUSTOM, .write = (write_), .read = (read_), __VA_ARGS__}
// clang-format on

/* As members of the open object. */
void lp_json_write_fields(struct lp_json_writer *writer, const struct lp_json_field *fields,
                          const void *from);
/* As an object of their own. */
void lp_json_write_struct(struct lp_json_writer *writer, const char *key,
                          const struct lp_json_field *fields, const void *from);
/* The same, added to an object of jansson's: for a message. */
void lp_json_fields_write(json_t *object, const struct lp_json_field *fields, const void *from);
/* Into a zeroed struct, which is the caller's to release even after an error. */
void lp_json_fields_read(struct lp_cursor object, const struct lp_json_field *fields, void *into);
void lp_json_fields_merge(const struct lp_json_field *fields, void *sum, const void *part);
/* No less than any count that merging this part adds, nor than any list's total of such a count.
 * While these add up to less than 2^63 over all the parts, nothing overflows. */
unsigned __int128 lp_json_fields_largest_count(const struct lp_json_field *fields,
                                               const void *part);
/* Frees what the fields point to, but for what hooks made. The caller then zeroes the struct. */
void lp_json_fields_free(const struct lp_json_field *fields, void *owner);

/* For hooks. */

/* A number of either sign; NAN if it is absent or null. */
double lp_json_field_double(struct lp_cursor at);
/* Of a list; 0 if it is absent or null, and after any error. */
size_t lp_json_field_length(struct lp_cursor list);
