#include "base/keys.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"

const char *lp_key_leaf(const struct lp_key *key)
{
    const char *dot = strrchr(key->name, '.');
    return dot ? dot + 1 : key->name;
}

static const struct lp_key *find_exact(const struct lp_key *keys, const char *name)
{
    for (const struct lp_key *key = keys; key->name; key++)
        if (*key->name == *name && strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

const struct lp_key *lp_keys_find(const struct lp_key *keys, const char *name)
{
    const struct lp_key *found = find_exact(keys, name);
    for (const struct lp_key *key = keys; !found && key->name; key++)
        if (strcmp(lp_key_leaf(key), name) == 0)
            found = key;
    return found;
}

/* NULL if none is near. */
static const char *likely_key(const struct lp_key *keys, uint32_t scope, const char *name)
{
    struct lp_suggestion suggestion = {.typed = name};
    for (const struct lp_key *key = keys; key->name; key++)
        if (lp_key_in_scope(key, scope))
            lp_suggest_offer(&suggestion, key->name);
    const char *dot = strrchr(name, '.');
    const struct lp_key *misplaced = lp_keys_find(keys, dot ? dot + 1 : name);
    if (misplaced)
        return misplaced->name;
    return lp_suggest_is_near(&suggestion) ? suggestion.nearest : NULL;
}

int lp_keys_unknown(const struct lp_key *keys, uint32_t scope, const char *name,
                    struct lp_error *err)
{
    const char *likely = likely_key(keys, scope, name);
    if (!likely)
        return lp_error_invalid(err, "unknown key \"%s\"", name);
    return lp_error_invalid(err, "unknown key \"%s\"; did you mean \"%s\"?", name, likely);
}

int lp_keys_unknown_entry(const struct lp_key *keys, uint32_t scope, const char *name,
                          const struct lp_node *entry, struct lp_error *err)
{
    if (entry->kind != LP_NODE_NULL || (!strchr(name, ':') && likely_key(keys, scope, name)))
        return lp_keys_unknown(keys, scope, name, err);
    return lp_error_invalid(err, "unknown key with no value; a colon needs a space after it, and "
                                 "in braces text with a comma needs quotes");
}

static int read_bool(const char *text, bool *out, struct lp_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < LP_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2 == 1;
            return 0;
        }
    }
    return lp_error_invalid(err, "\"%s\" is neither true nor false", text);
}

static int read_choice(const struct lp_key *key, const char *text, uint32_t *out,
                       struct lp_error *err)
{
    for (uint32_t i = 0; key->choices[i]; i++) {
        if (strcmp(text, key->choices[i]) == 0) {
            *out = i;
            return 0;
        }
    }
    lp_error_write(err, 0, "\"%s\" is not one of %s", text, key->choices[0]);
    for (size_t i = 1; key->choices[i]; i++)
        lp_error_write(err, 0, "%s, %s", err->text, key->choices[i]);
    return -EINVAL;
}

static double bound(const struct lp_key *key, const char *text)
{
    struct lp_error err;
    double value = 0;
    int rc = lp_units_parse(text, key->unit, &value, &err);
    assert(rc == 0);
    return value;
}

static int read_number(const struct lp_key *key, const char *text, void *member,
                       struct lp_error *err)
{
    double value = 0;
    int rc = lp_units_parse(text, key->unit, &value, err);
    if (rc < 0)
        return rc;
    const char *max = key->max || key->field != LP_FIELD_U32 ? key->max : "4294967295";
    if (key->min && value < bound(key, key->min))
        return lp_error_invalid(err, "%s is below the minimum, %s", text, key->min);
    if (max && value > bound(key, max))
        return lp_error_invalid(err, "%s is above the maximum, %s", text, max);
    if (key->field == LP_FIELD_DOUBLE) {
        *(double *)member = value;
        return 0;
    }

    uint64_t whole = 0;
    rc = lp_units_parse_integer(text, key->unit, &whole, err);
    if (rc < 0)
        return rc;
    if (key->field == LP_FIELD_U32)
        *(uint32_t *)member = (uint32_t)whole;
    else
        *(uint64_t *)member = whole;
    return 0;
}

static int read_text(const struct lp_key *key, const char *text, void *member, struct lp_error *err)
{
    if (key->field == LP_FIELD_BOOL)
        return read_bool(text, member, err);
    if (key->choices)
        return read_choice(key, text, member, err);
    if (key->field != LP_FIELD_TEXT)
        return read_number(key, text, member, err);
    if (!*text)
        return lp_error_invalid(err, "the value is empty");
    *(const char **)member = text;
    return 0;
}

/* "--data-size" names the key data_size already. */
static bool is_own_flag(const struct lp_key *key, const char *location)
{
    LP_AUTO(lp_freep) char *flag = lp_format("--%s", lp_key_leaf(key));
    for (char *at = flag; (at = strchr(at, '_'));)
        *at = '-';
    return strcmp(flag, location) == 0;
}

int lp_key_read(const struct lp_key *key, const struct lp_node *value, void *target,
                struct lp_error *err)
{
    void *member = (char *)target + key->offset;
    if (value->kind == LP_NODE_NULL)
        return lp_node_invalid(value, err, "%s: the value is missing", key->name);
    if (key->field == LP_FIELD_NODE) {
        *(const struct lp_node **)member = value;
        return 0;
    }
    if (key->field == LP_FIELD_DISTRIBUTION)
        return lp_distribution_read(value, is_own_flag(key, value->location) ? NULL : key->name,
                                    key->unit, key->min ? (uint64_t)bound(key, key->min) : 0,
                                    (uint64_t)bound(key, key->max), member, err);
    if (value->kind != LP_NODE_SCALAR)
        return lp_node_invalid(value, err, "%s: expected a single value, not %s", key->name,
                               lp_node_describe(value));
    int rc = read_text(key, value->text, member, err);
    if (rc < 0 && !is_own_flag(key, value->location))
        lp_error_prefix(err, "%s", key->name);
    return rc < 0 ? lp_error_wrap(err, rc, "%s", value->location) : 0;
}

static bool is_group(const struct lp_key *keys, const char *name)
{
    size_t size = strlen(name);
    for (const struct lp_key *key = keys; key->name; key++)
        if (strncmp(key->name, name, size) == 0 && key->name[size] == '.')
            return true;
    return false;
}

struct reading {
    const struct lp_key *keys;
    uint32_t scope;
    const char *scope_name;
    void *target;
};

static int read_map(const struct reading *reading, const char *group, const struct lp_node *map,
                    struct lp_error *err)
{
    if (map->kind != LP_NODE_MAP)
        return lp_node_invalid(map, err, "%s: expected a map of keys, not %s",
                               group ? group : reading->scope_name, lp_node_describe(map));
    for (size_t i = 0; i < map->count; i++) {
        const struct lp_node *entry = map->items[i];
        LP_AUTO(lp_freep)
        char *name = group ? lp_format("%s.%s", group, entry->key) : lp_strdup(entry->key);
        const struct lp_key *key = find_exact(reading->keys, name);
        int rc = 0;
        if (key && strchr(entry->key, '.'))
            rc =
                lp_error_invalid(err, "%s: write %s as a map: %.*s: {%s: ...}", entry->key_location,
                                 name, (int)strcspn(name, "."), name, lp_key_leaf(key));
        else if (key && lp_key_in_scope(key, reading->scope))
            rc = lp_key_read(key, entry, reading->target, err);
        else if (key)
            rc = lp_error_invalid(err, "%s: %s does not apply to %s", entry->key_location, name,
                                  reading->scope_name);
        else if (is_group(reading->keys, name))
            rc = entry->kind == LP_NODE_NULL ? 0 : read_map(reading, name, entry, err);
        else if ((rc = lp_keys_unknown_entry(reading->keys, reading->scope, name, entry, err)) < 0)
            lp_error_prefix(err, "%s", entry->key_location);
        if (rc < 0)
            return rc;
    }
    return 0;
}

void lp_keys_set_defaults(const struct lp_key *keys, uint32_t scope, void *target)
{
    struct lp_error err;
    for (const struct lp_key *key = keys; key->name; key++) {
        if (key->default_value && lp_key_in_scope(key, scope)) {
            LP_AUTO(lp_node_freep)
            struct lp_node *value = lp_node_scalar(key->default_value, key->name);
            /* Text is borrowed from the table itself, which outlives the node. */
            int rc = key->field == LP_FIELD_TEXT
                         ? read_text(key, key->default_value, (char *)target + key->offset, &err)
                         : lp_key_read(key, value, target, &err);
            assert(rc == 0);
        }
    }
}

int lp_keys_read(const struct lp_key *keys, uint32_t scope, const char *scope_name,
                 const struct lp_node *map, void *target, struct lp_error *err)
{
    lp_keys_set_defaults(keys, scope, target);
    return lp_keys_read_given(keys, scope, scope_name, map, target, err);
}

int lp_keys_read_given(const struct lp_key *keys, uint32_t scope, const char *scope_name,
                       const struct lp_node *map, void *target, struct lp_error *err)
{
    const struct reading reading = {keys, scope, scope_name, target};
    int rc = read_map(&reading, NULL, map, err);
    for (const struct lp_key *key = keys; rc == 0 && key->name; key++)
        if (key->required && lp_key_in_scope(key, scope) && !lp_node_get_path(map, key->name))
            rc = lp_node_invalid(map, err, "%s needs the key \"%s\"", scope_name, key->name);
    return rc;
}

static void make_strings(struct lp_node *node)
{
    node->is_string = node->kind == LP_NODE_SCALAR;
    for (size_t i = 0; i < node->count; i++)
        make_strings(node->items[i]);
}

void lp_keys_mark_text(const struct lp_key *keys, struct lp_node *map)
{
    for (const struct lp_key *key = keys; key->name; key++) {
        struct lp_node *value = lp_node_get_path(map, key->name);
        if (value && (key->field == LP_FIELD_TEXT || key->holds_text))
            make_strings(value);
    }
}

/* Zero in a member with no default means that the key was left out. */
static struct lp_node *write_whole(const struct lp_key *key, uint64_t value)
{
    if (value == 0 && !key->default_value)
        return NULL;
    return lp_node_scalar(lp_units_exact_integer(value, key->unit).text, key->name);
}

struct lp_node *lp_key_write(const struct lp_key *key, const void *target)
{
    const void *member = (const char *)target + key->offset;
    switch (key->field) {
    case LP_FIELD_BOOL:
        return lp_node_scalar(*(const bool *)member ? "true" : "false", key->name);
    case LP_FIELD_U32:
        if (key->choices)
            return lp_node_string(key->choices[*(const uint32_t *)member], key->name);
        return write_whole(key, *(const uint32_t *)member);
    case LP_FIELD_U64:
        return write_whole(key, *(const uint64_t *)member);
    case LP_FIELD_DOUBLE:
        if (*(const double *)member == 0 && !key->default_value)
            return NULL;
        return lp_node_scalar(lp_units_exact(*(const double *)member, key->unit).text, key->name);
    case LP_FIELD_DISTRIBUTION:
        if (((const struct lp_distribution *)member)->count == 0)
            return NULL;
        return lp_distribution_write(member, key->unit, key->name);
    case LP_FIELD_TEXT: {
        const char *text = *(const char *const *)member;
        return text ? lp_node_string(text, key->name) : NULL;
    }
    case LP_FIELD_NODE: {
        const struct lp_node *node = *(const struct lp_node *const *)member;
        return node ? lp_node_copy(node) : NULL;
    }
    }
    abort();
}

struct lp_node *lp_keys_write(const struct lp_key *keys, uint32_t scope, const void *target)
{
    struct lp_node *map = lp_node_new(LP_NODE_MAP, "the resolved plan");
    for (const struct lp_key *key = keys; key->name; key++) {
        struct lp_node *value = lp_key_in_scope(key, scope) ? lp_key_write(key, target) : NULL;
        if (value)
            lp_node_put_path(map, key->name, value);
    }
    lp_keys_mark_text(keys, map);
    return map;
}
