#include "cli/help/plan_schema.h"

#include <string.h>

#include "cli/help/key_reference.h"
#include "text/json/json.h"

enum shape {
    MAP = 1 << 0,
    LIST = 1 << 1,
    TEXT = 1 << 2,
};

/* The keys whose value is read by another table. `limits` is not one: its keys name jobs. */
static const struct {
    const char *section, *key, *holds;
    uint32_t shapes;
} nestings[] = {
    {"plan", "jobs", "job", LIST},
    {"job", "phases", "phase", LIST},
    {"plan", "steps", "steps", MAP | LIST},
    {"plan", "probes", "probe", LIST},
    {"plan", "io_properties", "io_properties", MAP | TEXT},
    {"plan", "sched_groups", "sched_group", LIST},
    {"plan", "fleet", "fleet", MAP},
    {"grow", "setup", "grow_entry", LIST},
    {"grow", "add", "grow_entry", LIST},
    {"grow", "remove", "grow_entry", LIST},
    {"grow", "teardown", "grow_entry", LIST},
    {"grow_entry", "steps", "grow_entry", LIST},
};

static json_t *reference(const char *id)
{
    return json_pack("{s:s+}", "$ref", "#/$defs/", id);
}

static json_t *any_shape(const char *id, uint32_t shapes)
{
    json_t *forms = json_array();
    if (shapes & MAP)
        json_array_append_new(forms, reference(id));
    if (shapes & LIST)
        json_array_append_new(forms,
                              json_pack("{s:s, s:o}", "type", "array", "items", reference(id)));
    if (shapes & TEXT)
        json_array_append_new(forms, json_pack("{s:[s, s]}", "type", "string", "number"));
    return json_pack("{s:o}", "anyOf", forms);
}

static json_t *nested_schema(const char *section, const char *key)
{
    for (size_t i = 0; i < LP_COUNT(nestings); i++)
        if (strcmp(nestings[i].section, section) == 0 && strcmp(nestings[i].key, key) == 0)
            return any_shape(nestings[i].holds, nestings[i].shapes);
    for (const struct lp_key_section *other = lp_key_sections(); other->title; other++) {
        const struct lp_fleet_section *own = other->of_provider;
        for (size_t i = 0; own && i < LP_COUNT(own->held_by) && own->held_by[i].key; i++)
            if (strcmp(own->held_by[i].section, section) == 0 &&
                strcmp(own->held_by[i].key, key) == 0)
                return any_shape(own->id, own->may_be_text ? MAP | TEXT : MAP);
    }
    return json_object();
}

static json_t *value_schema(const char *section, const struct lp_key *key)
{
    if (key->field == LP_FIELD_NODE || key->field == LP_FIELD_DISTRIBUTION)
        return nested_schema(section, key->name);
    if (key->field == LP_FIELD_BOOL || key->field == LP_FIELD_TEXT)
        return json_pack("{s:[s, s, s]}", "type", "boolean", "string", "number");
    if (!key->choices)
        return json_pack("{s:[s, s]}", "type", "number", "string");
    json_t *choices = json_array();
    for (size_t i = 0; key->choices[i]; i++)
        json_array_append_new(choices, json_string(key->choices[i]));
    return json_pack("{s:o}", "enum", choices);
}

static json_t *map_schema(void)
{
    return json_pack("{s:s, s:b, s:{}}", "type", "object", "additionalProperties", false,
                     "properties");
}

/* Where the key goes: "options.direct" belongs in the map `options`. Borrowed. */
static json_t *properties_for(json_t *schema, const struct lp_key *key)
{
    json_t *properties = json_object_get(schema, "properties");
    if (!strchr(key->name, '.'))
        return properties;
    LP_AUTO(lp_freep) char *group = lp_strndup(key->name, strcspn(key->name, "."));
    if (!json_object_get(properties, group))
        lp_json_put(properties, group, map_schema());
    return json_object_get(json_object_get(properties, group), "properties");
}

static json_t *section_schema(const struct lp_key_section *section)
{
    json_t *schema = map_schema();
    json_auto_t *required = json_array();
    for (const struct lp_key *key = section->keys; key->name; key++) {
        LP_AUTO(lp_key_words_done) struct lp_key_words words = lp_key_words_of(section, key);
        json_t *value = value_schema(section->id, key);
        lp_json_put(value, "description", lp_json_string(words.meaning));
        if (key->default_value)
            lp_json_put(value, "default", lp_json_string(key->default_value));
        lp_json_put(properties_for(schema, key), lp_key_leaf(key), value);
        if (key->required && key->scope == 0)
            json_array_append_new(required, json_string(key->name));
    }
    if (json_array_size(required) > 0)
        json_object_set(schema, "required", required);
    return schema;
}

/* Each provider's keys are beside the shared ones, and `provider` says whose apply. */
static void join_fleet_keys(json_t *definitions)
{
    json_t *shared = json_object_get(definitions, "fleet");
    json_t *forms = json_array();
    for (size_t i = 0; lp_provider_names[i]; i++) {
        const char *name = lp_provider_names[i];
        if (!json_object_get(definitions, name))
            lp_json_put(definitions, name, map_schema());
        json_t *own = json_object_get(definitions, name);
        json_object_update(json_object_get(own, "properties"),
                           json_object_get(shared, "properties"));
        json_t *chosen = json_pack("{s:{s:{s:s}}}", "properties", "provider", "const", name);
        if (i > 0) /* The first is the default. */
            lp_json_put(chosen, "required", json_pack("[s]", "provider"));
        json_array_append_new(forms,
                              json_pack("{s:o, s:o}", "if", chosen, "then", reference(name)));
    }
    json_object_del(shared, "additionalProperties");
    lp_json_put(shared, "allOf", forms);
}

void lp_plan_schema_write(FILE *out)
{
    json_t *definitions = json_object();
    for (const struct lp_key_section *section = lp_key_sections(); section->title; section++)
        if (section->id)
            lp_json_put(definitions, section->id, section_schema(section));
    join_fleet_keys(definitions);
    json_auto_t *root =
        json_pack("{s:s, s:s, s:{s:[s]}, s:o, s:o, s:o}", "$schema",
                  "https://json-schema.org/draft/2020-12/schema", "title", "A longpole plan", "if",
                  "required", "add", "then", reference("grow"), "else", reference("plan"), "$defs",
                  definitions);
    lp_json_write(out, root);
}
