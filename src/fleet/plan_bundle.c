#include "fleet/plan_bundle.h"

#include "base/base64.h"

/* Every agent holds a copy, and fetches it through the one Redis. */
#define FILES_BYTES_MAX ((size_t)32 << 20)

void lp_plan_bundle_done(struct lp_plan_bundle *bundle)
{
    json_decref(bundle->plans);
    json_decref(bundle->files);
    *bundle = (struct lp_plan_bundle){0};
}

static void strip(struct lp_node *document)
{
    static const char *const keys[] = {"fleet", "probes", "steps", "repeat", "limits", "name"};
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        lp_node_remove(document, keys[i]);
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
                  const char *path, struct lp_error *err)
{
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

int lp_plan_bundle_add(struct lp_plan_bundle *bundle, const struct lp_plan *plan, size_t *index,
                       struct lp_error *err)
{
    if (!bundle->plans)
        *bundle = (struct lp_plan_bundle){json_array(), json_object()};
    for (const struct lp_job *job = plan->jobs; job < plan->jobs + plan->job_count; job++) {
        int rc = attach(bundle, job, "body_file", job->body_file, err);
        if (rc == 0)
            rc = attach(bundle, job, "ca_file", job->ca_file, err);
        if (rc < 0)
            return rc;
    }
    LP_AUTO(lp_node_freep) struct lp_node *document = lp_node_copy(plan->document);
    strip(document);
    json_t *value = as_json(document);
    size_t count = json_array_size(bundle->plans);
    if (count == 0 || !json_equal(value, json_array_get(bundle->plans, count - 1)))
        json_array_append(bundle->plans, value);
    json_decref(value);
    *index = json_array_size(bundle->plans) - 1;
    return 0;
}
