#include "web/ui/values.h"

#include <string.h>

#include "base/slice.h"
#include "plan/limits.h"
#include "plan/path.h"
#include "plan/steps.h"

#define LIST_KEY "steps.values"
#define TEXT_MAX 1000
#define NUMBER_CHARACTERS "0123456789.%abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct changeable {
    const char *name;
    bool only_if_given;
    const char *unless; /* A key that stands in its place. */
};

static const struct changeable plan_keys[] = {
    {.name = "duration"}, {.name = "warmup"}, {.name = "repeat"},
    {.name = "shards"},   {.name = "seed"},   {0},
};

static const struct changeable job_keys[] = {
    {"rate", .unless = "rps"},
    {"rps", .only_if_given = true},
    {.name = "parallelism"},
    {"duration", .only_if_given = true},
    {"limit", .only_if_given = true},
    {"think_time", .only_if_given = true},
    {"timeout", .only_if_given = true},
    {.name = "reqsize"},
    {.name = "read_share"},
    {.name = "data_size"},
    {"shares", .only_if_given = true},
    {"bandwidth", .only_if_given = true},
    {"streams", .only_if_given = true},
    {"body_size", .only_if_given = true},
    {0},
};

static void offer(json_t *list, const char *path, const struct lp_node *given,
                  const struct lp_key *key)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fputs(given && given->text ? given->text : "", out);
    for (size_t i = 0; given && given->kind == LP_NODE_LIST && i < given->count; i++)
        fprintf(out, "%s%s", i ? ", " : "", given->items[i]->text ?: "");
    fclose(out);
    json_t *item = json_object();
    lp_json_put(item, "key", lp_json_string(path));
    lp_json_put(item, "value", lp_json_string(*text ? text : NULL));
    lp_json_put(item, "default", lp_json_string(key->default_value ?: key->absent));
    lp_json_put(item, "help", lp_json_string(key->help));
    json_array_append_new(list, item);
}

static uint32_t scope_of(const struct lp_node *job)
{
    const char *type = lp_node_text(job, "type");
    for (uint32_t i = 0; type && lp_job_type_names[i]; i++)
        if (strcmp(lp_job_type_names[i], type) == 0)
            return 1U << i;
    return 0;
}

static const struct lp_node *job_value(const struct lp_node *job, const char *name)
{
    return lp_node_get(job, name) ?: lp_node_get(lp_node_get(job, "shard_info"), name);
}

static void offer_job(json_t *list, const struct lp_node *job)
{
    const char *name = lp_node_text(job, "name");
    /* --set ends its key at the first "=", so such a name would choose another key. */
    if (!name || strchr(name, '='))
        return;
    for (const struct changeable *row = job_keys; row->name; row++) {
        const struct lp_key *key = lp_keys_find(lp_job_keys, row->name);
        const struct lp_node *given = job_value(job, row->name);
        bool is_replaced = row->unless && (job_value(job, row->unless) || job_value(job, "phases"));
        LP_AUTO(lp_freep) char *path = lp_format("%s.%s", name, row->name);
        if (key && lp_key_in_scope(key, scope_of(job)) && !is_replaced &&
            (given ? given->kind == LP_NODE_SCALAR : !row->only_if_given))
            offer(list, path, given, key);
    }
}

static void offer_limits(json_t *list, const struct lp_node *limits)
{
    for (size_t i = 0; limits && limits->kind == LP_NODE_MAP && i < limits->count; i++) {
        const struct lp_node *given = limits->items[i];
        const char *dot = strrchr(given->key, '.');
        const struct lp_key *key = lp_keys_find(lp_limit_keys, dot ? dot + 1 : given->key);
        LP_AUTO(lp_freep) char *path = lp_format("limits.%s", given->key);
        if (key && given->kind == LP_NODE_SCALAR && !strchr(path, '='))
            offer(list, path, given, key);
    }
    if (!lp_node_get(limits, "p99"))
        offer(list, "limits.p99", NULL, lp_keys_find(lp_limit_keys, "p99"));
}

/* Every step would overrule that key. Gives whether it was in the list. */
static bool withdraw_varied(json_t *list, const struct lp_node *document,
                            const struct lp_node *axis)
{
    const char *varied = lp_node_text(axis, "vary");
    for (size_t i = 0; varied && i < json_array_size(list); i++)
        if (lp_plan_path_same(document, lp_json_text_at(json_array_get(list, i), "key"), varied))
            return json_array_remove(list, i) == 0;
    return false;
}

/* The steps' values may change only where the key that they vary could. */
static void offer_steps(json_t *list, const struct lp_node *document)
{
    static const char *const names[] = {"values", "from", "to", "by", "times"};
    const struct lp_node *steps = lp_node_get(document, "steps");
    for (size_t i = 0; steps && steps->kind == LP_NODE_LIST && i < steps->count; i++)
        withdraw_varied(list, document, steps->items[i]);
    if (!withdraw_varied(list, document, steps))
        return;
    for (size_t i = 0; i < LP_COUNT(names); i++) {
        LP_AUTO(lp_freep) char *path = lp_format("steps.%s", names[i]);
        struct lp_key key = *lp_keys_find(lp_steps_keys, names[i]);
        LP_AUTO(lp_freep)
        char *help = lp_format("%s The steps vary %s.", key.help, lp_node_text(steps, "vary"));
        key.help = help;
        if (lp_node_get(steps, names[i]))
            offer(list, path, lp_node_get(steps, names[i]), &key);
    }
}

json_t *lp_ui_values_list(const struct lp_node *document)
{
    json_t *list = json_array();
    for (const struct changeable *row = plan_keys; row->name; row++)
        offer(list, row->name, lp_node_get(document, row->name),
              lp_keys_find(lp_plan_keys, row->name));
    const struct lp_node *fleet = lp_node_get(document, "fleet");
    if (fleet)
        offer(list, "agents", lp_node_get(fleet, "agents"), lp_keys_find(lp_fleet_keys, "agents"));
    const struct lp_node *jobs = lp_node_get(document, "jobs");
    for (size_t i = 0; jobs && i < jobs->count; i++)
        offer_job(list, jobs->items[i]);
    offer_limits(list, lp_node_get(document, "limits"));
    offer_steps(list, document);
    return list;
}

static bool is_number(struct lp_slice text)
{
    return text.size > 0 && lp_is_digit(text.data[0]) &&
           strspn(text.data, NUMBER_CHARACTERS) >= text.size;
}

static bool is_list_of_numbers(const char *text)
{
    for (;; text++) {
        size_t size = strcspn(text, ",");
        if (!is_number(lp_slice_trim((struct lp_slice){text, size})))
            return false;
        text += size;
        if (!*text)
            return true;
    }
}

int lp_ui_values_assignment(const json_t *offered, const char *key, const char *text, char **out,
                            struct lp_error *err)
{
    size_t i = 0;
    while (i < json_array_size(offered) &&
           !lp_json_has_text(json_array_get(offered, i), "key", key))
        i++;
    if (i == json_array_size(offered))
        return lp_error_invalid(err, "%.100s cannot be changed here; edit the plan's file", key);
    if (!text || strlen(text) > TEXT_MAX)
        return lp_error_invalid(err, "%s: expected a text of up to %d bytes", key, TEXT_MAX);
    if (strcmp(key, LIST_KEY) == 0) {
        if (!is_list_of_numbers(text))
            return lp_error_invalid(err, "%s: expected numbers between commas, as in 1k, 2k", key);
        *out = lp_format("%s=[%s]", key, text);
        return 0;
    }
    if (!is_number(lp_slice_of(text)) && strcmp(text, "none") != 0 && strcmp(text, "null") != 0)
        return lp_error_invalid(err, "%s: expected a number, with a unit if it has one, as in 30s",
                                key);
    *out = lp_format("%s=%s", key, text);
    return 0;
}
