/* A setting is declared once, as a row of a key table. Loading, flags, --set, range checks,
 * "did you mean", help, the reference page and the resolved plan all walk the same rows.
 * A table ends with a row that has no name. */
#pragma once

#include <stdint.h>

#include "base/distribution.h"
#include "base/node.h"
#include "base/units.h"

enum lp_field {
    LP_FIELD_BOOL,
    LP_FIELD_U32, /* With `choices`, the index of the one chosen. */
    LP_FIELD_U64,
    LP_FIELD_DOUBLE,
    LP_FIELD_DISTRIBUTION, /* Its row needs a `max`. */
    LP_FIELD_TEXT,         /* Borrowed from the node. */
    LP_FIELD_NODE,         /* Borrowed, for a list or map that its owner reads. */
};

/* Picks the parser from the member's type, so the two cannot disagree. */
/* clang-format off */
#define LP_FIELD(type, member)                                                                     \
    .offset = offsetof(type, member),                                                              \
    .field = _Generic(((type *)0)->member,                                                         \
                      bool: LP_FIELD_BOOL, uint32_t: LP_FIELD_U32, uint64_t: LP_FIELD_U64,         \
                      double: LP_FIELD_DOUBLE, const char *: LP_FIELD_TEXT,                        \
                      struct lp_distribution: LP_FIELD_DISTRIBUTION,                               \
                      const struct lp_node *: LP_FIELD_NODE)
/* clang-format on */

#define LP_SCOPE_ALL UINT32_MAX

struct lp_key {
    const char *name; /* "options.direct" is the key `direct` of the map `options`. */
    size_t offset;
    enum lp_field field;
    enum lp_unit unit;
    const char *default_value; /* The default, as text for the same parser. */
    const char *absent; /* With no default: what leaving the key out means, for the manual. */
    const char *min, *max;
    const char *const *choices; /* Ends with NULL. */
    uint32_t scope;             /* Bits that the table's owner defines; 0 is every scope. */
    uint32_t traits;            /* More of the owner's bits. */
    bool required;
    bool holds_text; /* Of a node: its scalars are text, even `true` and `1`. */
    const char *help;
};

static inline bool lp_key_in_scope(const struct lp_key *key, uint32_t scope)
{
    return key->scope == 0 || (key->scope & scope) != 0;
}

/* The name without the map that it is in: "direct". */
const char *lp_key_leaf(const struct lp_key *key);
/* Finds by full name, then by leaf. NULL if there is none. */
const struct lp_key *lp_keys_find(const struct lp_key *keys, const char *name);
/* Says that `name` is unknown and which key of the scope is nearest; gives -EINVAL. */
int lp_keys_unknown(const struct lp_key *keys, uint32_t scope, const char *name,
                    struct lp_error *err);
/* The same for an entry of a map. One with no value may be part of a password that YAML has split
 * off, and is not quoted unless it is close to a key. */
int lp_keys_unknown_entry(const struct lp_key *keys, uint32_t scope, const char *name,
                          const struct lp_node *entry, struct lp_error *err);

/* Parses and checks one value into the key's member of `target`. */
int lp_key_read(const struct lp_key *key, const struct lp_node *value, void *target,
                struct lp_error *err);
/* Fills `target` from the defaults, then from a map. A key that is unknown, out of scope (the
 * message names the scope as `scope_name`) or required and missing is an error. */
int lp_keys_read(const struct lp_key *keys, uint32_t scope, const char *scope_name,
                 const struct lp_node *map, void *target, struct lp_error *err);
/* Its two halves, for a caller that reads many maps and keeps a copy of the defaults. */
void lp_keys_set_defaults(const struct lp_key *keys, uint32_t scope, void *target);
int lp_keys_read_given(const struct lp_key *keys, uint32_t scope, const char *scope_name,
                       const struct lp_node *map, void *target, struct lp_error *err);

/* The member as a new node that lp_key_read() would take; NULL if it holds no value. */
struct lp_node *lp_key_write(const struct lp_key *key, const void *target);
/* A new map of every member in scope that holds a value. */
struct lp_node *lp_keys_write(const struct lp_key *keys, uint32_t scope, const void *target);
/* For a map that is written as it was given: makes strings of the values that are text. */
void lp_keys_mark_text(const struct lp_key *keys, struct lp_node *map);
