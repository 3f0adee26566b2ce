#include "cli/help/key_reference.h"

#include <stdlib.h>

#include "command/command.h"
#include "plan/fleet.h"
#include "plan/steps.h"
#include "scale/grow/plan.h"

const struct lp_key_section lp_key_sections[] = {
    {"The plan", lp_plan_keys, "plan"},
    {"A job", lp_job_keys, "job"},
    {"`steps`", lp_steps_keys, "steps"},
    {"`limits`", lp_limit_keys, NULL},
    {"`probes`", lp_probe_keys, "probe"},
    {"`io_properties`", lp_io_property_keys, "io_properties"},
    {"`sched_groups`", lp_class_keys, "sched_group"},
    {"`fleet`", lp_fleet_keys, "fleet"},
    {"`fleet.clients` and `fleet.servers`", lp_fleet_side_keys, "side"},
    {"A `flavor` to create", lp_flavor_keys, "flavor"},
    {"A `grow` plan", lp_grow_keys, "grow"},
    {"An entry of a `grow` plan", lp_grow_entry_keys, "grow_entry"},
    {0},
};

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

static char *meaning_of(const struct lp_key *key)
{
    /* Scopes and traits mean what their table says, and only a job's are for the reader. */
    bool of_job = lp_keys_find(lp_job_keys, key->name) == key;
    LP_AUTO(lp_freep)
    char *types =
        of_job && key->scope ? lp_choices_list(lp_job_type_names, key->scope, "`", ", ") : NULL;
    return lp_format("%s%s%s%s%s%s", key->help,
                     key->field == LP_FIELD_DISTRIBUTION ? " May be a distribution." : "",
                     types ? " For " : "", types ? types : "", types ? "." : "",
                     of_job && key->traits & LP_KEY_SHARD_INFO ? " Also in `shard_info`." : "");
}

struct lp_key_words lp_key_words_of(const struct lp_key *key)
{
    const char *absent = key->required ? "required" : key->absent ? key->absent : "";
    return (struct lp_key_words){
        key->default_value ? lp_format("`%s`", key->default_value) : lp_strdup(absent),
        values_of(key),
        meaning_of(key),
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
    for (const struct lp_key_section *section = lp_key_sections; section->title; section++) {
        fprintf(out, "\n## %s\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n",
                section->title);
        for (const struct lp_key *key = section->keys; key->name; key++) {
            LP_AUTO(lp_key_words_done) struct lp_key_words words = lp_key_words_of(key);
            fprintf(out, "| `%s` | %s | %s | %s |\n", key->name, words.default_value, words.values,
                    words.meaning);
        }
    }
}
