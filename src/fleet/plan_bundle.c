#include "fleet/plan_bundle.h"

#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "plan/path.h"
#include "plan/secrets.h"
#include "plan/steps.h"

/* Every agent holds a copy, and fetches it through the one Redis. */
#define FILES_BYTES_MAX ((size_t)128 << 20)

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

static void put_file(struct lp_plan_bundle *bundle, const char *path, const char *data, size_t size)
{
    LP_AUTO(lp_freep) char *text = lp_base64_encode((const uint8_t *)data, size);
    lp_json_put(bundle->files, path, lp_json_string(text));
}

static void attach_variable(const char *name, void *bundle)
{
    LP_AUTO(lp_freep) char *path = lp_format(LP_ENV_ATTACHMENT "%s", name);
    const char *value = getenv(name);
    lp_secrets_remember(value);
    if (value)
        put_file(bundle, path, value, strlen(value));
}

enum content {
    CONTENT_BYTES,
    CONTENT_TEMPLATE,
    CONTENT_TEXT, /* Decoded here, since the static agent has no converters. */
};

/* `name` is the file's name, or a map that has it as `file`; it may be NULL. */
static int attach(struct lp_plan_bundle *bundle, const struct lp_node *name, enum content content,
                  struct lp_error *err)
{
    if (!name)
        return 0;
    const char *path = name->text ? name->text : lp_node_text(name, "file");
    if (!path || json_object_get(bundle->files, path))
        return 0;
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    size_t room = FILES_BYTES_MAX - LP_MIN(held_bytes(bundle), FILES_BYTES_MAX);
    if ((content == CONTENT_TEXT ? lp_input_read : lp_input_read_bytes)(path, room, &input, err) <
        0)
        return lp_error_wrap(err, -EINVAL, "%s: %s", name->location, name->key);
    put_file(bundle, path, input.data, input.size);
    LP_AUTO(lp_freep)
    char *text = content == CONTENT_TEMPLATE ? lp_strndup(input.data, input.size) : NULL;
    if (text)
        lp_secrets_each_variable(text, attach_variable, bundle);
    return 0;
}

static void attach_variables(struct lp_plan_bundle *bundle, const struct lp_node *node)
{
    if (node->text)
        lp_secrets_each_variable(node->text, attach_variable, bundle);
    for (size_t i = 0; i < node->count; i++)
        attach_variables(bundle, node->items[i]);
}

/* The files of bodies, at any depth. */
static int attach_within(struct lp_plan_bundle *bundle, const struct lp_node *node,
                         struct lp_error *err)
{
    const struct lp_node *body = lp_node_get(node, "body_file");
    const char *templated = lp_node_text(node, "body_template");
    bool is_template = templated && strcmp(templated, "false") != 0;
    int rc = attach(bundle, body, is_template ? CONTENT_TEMPLATE : CONTENT_BYTES, err);
    for (size_t i = 0; rc == 0 && i < node->count; i++) {
        const char *key = node->items[i]->key;
        bool is_message = key && (strcmp(key, "message") == 0 || strcmp(key, "body") == 0);
        if (!is_message)
            rc = attach_within(bundle, node->items[i], err);
    }
    return rc;
}

static int attach_for_job(struct lp_plan_bundle *bundle, const struct lp_job *job,
                          struct lp_error *err)
{
    attach_variables(bundle, job->node);
    int rc = attach_within(bundle, job->node, err);
    for (const struct lp_key *key = lp_job_keys; rc == 0 && key->name; key++)
        if (key->traits & LP_KEY_ATTACHED || strcmp(key->name, "replay") == 0)
            rc = attach(bundle, lp_node_get_path(job->node, key->name), CONTENT_BYTES, err);
    for (size_t i = 0; rc == 0 && job->data && i < job->data->count; i++)
        rc = attach(bundle, job->data->items[i], CONTENT_TEXT, err);
    return rc;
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
        int rc = attach_for_job(bundle, &at_setting->jobs[i], err);
        if (rc < 0)
            return rc;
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
