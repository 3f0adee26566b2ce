#include "cli/help/key_reference.h"

#include <stdlib.h>

#include "command/command.h"
#include "plan/fleet.h"
#include "plan/steps.h"
#include "scale/grow/plan.h"

static struct lp_key_section *sections;
static size_t section_count;

static struct lp_key_section *add(const char *title, const struct lp_key *keys, const char *id)
{
    struct lp_key_section *section = LP_APPEND(sections, section_count);
    *section = (struct lp_key_section){.title = title, .keys = keys, .id = id};
    return section;
}

const struct lp_key_section *lp_key_sections(void)
{
    if (sections)
        return sections;
    add("The plan", lp_plan_keys, "plan");
    add("A job", lp_job_keys, "job")->scope_names = lp_job_type_names;
    add("A job's `phases`", lp_phase_keys, "phase");
    add("`steps`", lp_steps_keys, "steps");
    add("`limits`", lp_limit_keys, NULL);
    add("`probes`", lp_probe_keys, "probe");
    add("`io_properties`", lp_io_property_keys, "io_properties");
    add("`sched_groups`", lp_class_keys, "sched_group");
    add("`fleet`", lp_fleet_keys, "fleet");
    for (uint32_t i = 0; lp_provider_names[i]; i++) {
        const struct lp_fleet_schema *schema = lp_provider_schema(i);
        if (schema)
            add(lp_format("`fleet` with `provider: %s`", lp_provider_names[i]), schema->keys,
                lp_provider_names[i]);
        for (const struct lp_fleet_section *own = schema ? schema->sections : NULL;
             own && own->title; own++)
            add(own->title, own->keys, own->id)->of_provider = own;
    }
    add("A `grow` plan", lp_grow_keys, "grow");
    add("An entry of a `grow` plan", lp_grow_entry_keys, "grow_entry");
    add(NULL, NULL, NULL);
    return sections;
}

static char *values_of(const struct lp_key *key)
{
    if (key->choices)
        return lp_choices_list(key->choices, ~0U, "`", ", ");
    if (key->field == LP_FIELD_BOOL)
        return lp_strdup("`true`, `false`");
    if (key->max)
        return lp_format("%s to %s", key->min ? key->min : "0", key->max);
    return key->min ? lp_format("from %s", key->min) : lp_strdup("");
}

static char *meaning_of(const struct lp_key_section *section, const struct lp_key *key)
{
    bool of_job = section->keys == lp_job_keys; /* Traits mean what their table says. */
    LP_AUTO(lp_freep)
    char *types = section->scope_names && key->scope
                      ? lp_choices_list(section->scope_names, key->scope, "`", ", ")
                      : NULL;
    return lp_format("%s%s%s%s%s%s", key->help,
                     key->field == LP_FIELD_DISTRIBUTION ? " May be a distribution." : "",
                     types ? " For " : "", types ? types : "", types ? "." : "",
                     of_job && key->traits & LP_KEY_SHARD_INFO ? " Also in `shard_info`." : "");
}

struct lp_key_words lp_key_words_of(const struct lp_key_section *section, const struct lp_key *key)
{
    const char *absent = key->required ? "required" : key->absent ? key->absent : "";
    return (struct lp_key_words){
        key->default_value ? lp_format("`%s`", key->default_value) : lp_strdup(absent),
        values_of(key),
        meaning_of(section, key),
    };
}

void lp_key_words_done(struct lp_key_words *words)
{
    free(words->default_value);
    free(words->values);
    free(words->meaning);
}

void lp_key_reference_write(FILE *out)
{
    fputs("# Plan keys\n\nThis page is the output of `longpole help plan`.\n", out);
    for (const struct lp_key_section *section = lp_key_sections(); section->title; section++) {
        fprintf(out, "\n## %s\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n",
                section->title);
        for (const struct lp_key *key = section->keys; key->name; key++) {
            LP_AUTO(lp_key_words_done) struct lp_key_words words = lp_key_words_of(section, key);
            fprintf(out, "| `%s` | %s | %s | %s |\n", key->name, words.default_value, words.values,
                    words.meaning);
        }
    }
}
