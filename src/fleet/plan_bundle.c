#include "fleet/plan_bundle.h"

#include "base/base64.h"
#include "plan/path.h"
#include "plan/steps.h"

/* Every agent holds a copy, and fetches it through the one Redis. */
#define FILES_BYTES_MAX ((size_t)32 << 20)

void lp_plan_bundle_done(struct lp_plan_bundle *bundle)
{
    json_decref(bundle->plan);
    json_decref(bundle->settings);
    json_decref(bundle->files);
    *bundle = (struct lp_plan_bundle){0};
}

static json_t *as_json(const struct lp_node *node)
{
    if (node->kind != LP_NODE_MAP && node->kind != LP_NODE_LIST)
        return lp_json_string(node->text);
    json_t *value = node->kind == LP_NODE_MAP ? json_object() : json_array();
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == LP_NODE_MAP)
            lp_json_put(value, node->items[i]->key, as_json(node->items[i]));
        else
            json_array_append_new(value, as_json(node->items[i]));
    }
    return value;
}

static size_t held_bytes(const struct lp_plan_bundle *bundle)
{
    size_t size = 0;
    const char *path = NULL;
    json_t *text = NULL;
    json_object_foreach (bundle->files, path, text)
        size += json_string_length(text) / 4 * 3;
    return size;
}

static int attach(struct lp_plan_bundle *bundle, const struct lp_job *job, const char *key,
                  struct lp_error *err)
{
    const char *path = lp_node_text(job->node, key);
    if (!path || json_object_get(bundle->files, path))
        return 0;
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    size_t room = FILES_BYTES_MAX - LP_MIN(held_bytes(bundle), FILES_BYTES_MAX);
    if (lp_input_read_bytes(path, room, &input, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: %s", lp_job_location(job, key)->location, key);
    LP_AUTO(lp_freep) char *text = lp_base64_encode((const uint8_t *)input.data, input.size);
    lp_json_put(bundle->files, path, lp_json_string(text));
    return 0;
}

static json_t *encode_plan(const struct lp_plan *plan)
{
    static const char *const keys[] = {"fleet", "probes", "steps", "repeat", "limits", "name"};
    json_t *document = as_json(plan->document);
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        json_object_del(document, keys[i]);
    return document;
}

json_t *lp_plan_bundle_encode_setting(const struct lp_plan *plan, const struct lp_node *setting)
{
    json_t *values = json_object();
    for (size_t i = 0; i < setting->count; i++)
        if (!lp_plan_path_same(plan->document, setting->items[i]->key, "agents"))
            lp_json_put(values, setting->items[i]->key, as_json(setting->items[i]));
    return values;
}

int lp_plan_bundle_add_setting(struct lp_plan_bundle *bundle, const struct lp_plan *plan,
                               const struct lp_node *setting, const struct lp_plan *at_setting,
                               struct lp_error *err)
{
    if (!bundle->plan)
        *bundle = (struct lp_plan_bundle){encode_plan(plan), json_array(), json_object()};
    for (size_t i = 0; i < at_setting->job_count; i++) {
        const struct lp_job *job = &at_setting->jobs[i];
        for (const struct lp_key *key = lp_job_keys; key->name; key++) {
            int rc = key->traits & LP_KEY_ATTACHED ? attach(bundle, job, key->name, err) : 0;
            if (rc < 0)
                return rc;
        }
    }
    /* Neighbours that differ only in the size of the fleet are the same to an agent. */
    json_auto_t *values = lp_plan_bundle_encode_setting(plan, setting);
    size_t count = json_array_size(bundle->settings);
    if (count == 0 || !json_equal(values, json_array_get(bundle->settings, count - 1)))
        json_array_append(bundle->settings, values);
    return 0;
}

int lp_plan_bundle_apply(json_t *plan, json_t *setting, struct lp_node **out, struct lp_error *err)
{
    if (!json_is_object(plan) || !json_is_object(setting))
        return lp_error_invalid(err, "expected the plan and each setting to be a map");
    LP_AUTO(lp_node_freep) struct lp_node *document = lp_json_to_node(plan, "the plan");
    LP_AUTO(lp_node_freep) struct lp_node *values = lp_json_to_node(setting, "the step");
    int rc = lp_setting_apply(values, document, err);
    if (rc == 0)
        *out = LP_TAKE(document);
    return rc;
}
