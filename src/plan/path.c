#include "plan/path.h"

#include <string.h>

#include "base/suggest.h"

/* What follows "HEAD." in the path, or NULL. */
static const char *after(const char *path, const char *head)
{
    size_t size = strlen(head);
    return strncmp(path, head, size) == 0 && path[size] == '.' ? path + size + 1 : NULL;
}

int lp_plan_path_job(const struct lp_node *document, const char *path, size_t *index,
                     const char **rest, struct lp_error *err)
{
    const struct lp_node *jobs = lp_node_get(document, "jobs");
    LP_AUTO(lp_freep) char *head = lp_strndup(path, strcspn(path, "."));
    struct lp_suggestion suggestion = {.typed = head};
    size_t longest = 0; /* Names may hold dots themselves. */
    for (size_t i = 0; jobs && i < jobs->count; i++) {
        const char *name = lp_node_text(jobs->items[i], "name");
        if (!name)
            continue;
        if (strlen(name) > longest && (after(path, name) || strcmp(path, name) == 0)) {
            longest = strlen(name);
            *index = i;
            *rest = after(path, name);
        }
    }
    if (longest > 0)
        return 0;
    for (size_t i = 0; jobs && i < jobs->count; i++)
        if (lp_node_text(jobs->items[i], "name"))
            lp_suggest_offer(&suggestion, lp_node_text(jobs->items[i], "name"));
    if (!lp_suggest_is_near(&suggestion))
        return lp_error_invalid(err, "no job is called \"%s\"", head);
    return lp_error_invalid(err, "no job is called \"%s\"; did you mean \"%s\"?", head,
                            suggestion.nearest);
}

struct target {
    const struct lp_key *key;
    struct lp_node *job; /* NULL for a key of the plan. */
    bool per_shard;
};

static int find_job_key(const struct lp_node *document, const char *path, struct target *out,
                        struct lp_error *err)
{
    size_t index = 0;
    const char *name = NULL;
    int rc = lp_plan_path_job(document, path, &index, &name, err);
    if (rc < 0)
        return rc;
    if (!name)
        return lp_error_invalid(err, "\"%s\" is a job; name one of its keys, as in %s.parallelism",
                                path, path);
    const char *inner = after(name, "shard_info");
    const struct lp_key *key = lp_keys_find(lp_job_keys, inner ? inner : name);
    if (!key) {
        lp_keys_unknown(lp_job_keys, LP_SCOPE_ALL, inner ? inner : name, err);
        return -EINVAL;
    }
    struct lp_node *job = lp_node_get(document, "jobs")->items[index];
    *out =
        (struct target){key, job, inner || lp_node_get(lp_node_get(job, "shard_info"), key->name)};
    return 0;
}

/* What follows "fleet.", unless that is a key of a job of this name. */
static const char *fleet_path(const struct lp_node *document, const char *path)
{
    if (strcmp(path, "agents") == 0)
        return path;
    const char *rest = after(path, "fleet");
    return rest && find_job_key(document, path, &(struct target){0}, &(struct lp_error){0}) < 0
               ? rest
               : NULL;
}

static int find_fleet_key(const struct lp_node *document, const char *name, struct target *out,
                          struct lp_error *err)
{
    if (strcmp(name, "agents") != 0)
        return lp_error_invalid(err, "the fleet is staged once, so only its agents can vary");
    if (!lp_node_get(document, "fleet"))
        return lp_error_invalid(err, "agents are those of a fleet; add fleet: {provider: local}");
    *out = (struct target){.key = lp_keys_find(lp_fleet_keys, name)};
    return 0;
}

static int find_target(const struct lp_node *document, const char *path, struct target *out,
                       struct lp_error *err)
{
    const struct lp_key *key = lp_keys_find(lp_plan_keys, path);
    if (key) {
        *out = (struct target){.key = key};
        return 0;
    }
    if (fleet_path(document, path))
        return find_fleet_key(document, fleet_path(document, path), out, err);
    if (strchr(path, '.'))
        return find_job_key(document, path, out, err);

    const struct lp_node *jobs = lp_node_get(document, "jobs");
    const char *first = jobs && jobs->count ? lp_node_text(jobs->items[0], "name") : NULL;
    if (first && lp_keys_find(lp_job_keys, path))
        return lp_error_invalid(err, "\"%s\" is a key of a job; did you mean \"%s.%s\"?", path,
                                first, path);
    lp_keys_unknown(lp_plan_keys, LP_SCOPE_ALL, path, err);
    return -EINVAL;
}

int lp_plan_path_key(const struct lp_node *document, const char *path, const struct lp_key **out,
                     struct lp_error *err)
{
    struct target target = {0};
    int rc = find_target(document, path, &target, err);
    if (rc == 0)
        *out = target.key;
    return rc;
}

bool lp_plan_path_same(const struct lp_node *document, const char *a, const char *b)
{
    struct target first = {0};
    struct target second = {0};
    struct lp_error unused;
    return find_target(document, a, &first, &unused) == 0 &&
           find_target(document, b, &second, &unused) == 0 && first.key == second.key &&
           first.job == second.job;
}

/* Sets `key`, taken whole, in the map `group` of `map`, or in `map` itself. */
static int put(struct lp_node *map, const char *group, const char *key, const struct lp_node *value,
               struct lp_error *err)
{
    struct lp_node *inner = group ? lp_node_get(map, group) : map;
    if (!inner || (group && inner->kind == LP_NODE_NULL))
        inner = lp_node_put(map, group, lp_node_new(LP_NODE_MAP, value->location));
    if (inner->kind != LP_NODE_MAP)
        return lp_error_invalid(err, "%s is %s, which can only be set whole", group ? group : "it",
                                lp_node_describe(inner));
    if (value->kind == LP_NODE_NULL)
        lp_node_remove(inner, key);
    else
        lp_node_put(inner, key, lp_node_copy(value));
    return 0;
}

static int set_steps_key(struct lp_node *document, const char *key, const struct lp_node *value,
                         struct lp_error *err)
{
    static const char *const range[] = {"from", "to", "by", "times"};
    /* A list of values replaces the file's range, and the other way round. */
    struct lp_node *steps = lp_node_get(document, "steps");
    for (size_t i = 0; i < LP_COUNT(range); i++) {
        if (strcmp(key, "values") == 0)
            lp_node_remove(steps, range[i]);
        if (strcmp(key, range[i]) == 0)
            lp_node_remove(steps, "values");
    }
    return put(document, "steps", key, value, err);
}

static int set_fleet_key(struct lp_node *document, const char *path, const struct lp_node *value)
{
    LP_AUTO(lp_freep) char *whole = lp_format("fleet.%s", path);
    if (value->kind == LP_NODE_NULL)
        lp_node_remove_path(lp_node_get(document, "fleet"), path);
    else
        lp_node_put_path(document, whole, lp_node_copy(value));
    return 0;
}

int lp_plan_path_set(struct lp_node *document, const char *path, const struct lp_node *value,
                     struct lp_error *err)
{
    if (after(path, "limits"))
        return put(document, "limits", after(path, "limits"), value, err);
    if (after(path, "io_properties"))
        return put(document, "io_properties", after(path, "io_properties"), value, err);
    if (fleet_path(document, path))
        return set_fleet_key(document, fleet_path(document, path), value);
    if (after(path, "steps"))
        return set_steps_key(document, after(path, "steps"), value, err);

    struct target target = {0};
    int rc = find_target(document, path, &target, err);
    if (rc < 0)
        return rc;
    const char *name = target.key->name;
    const char *leaf = lp_key_leaf(target.key);
    LP_AUTO(lp_freep) char *group = leaf > name ? lp_strndup(name, strcspn(name, ".")) : NULL;
    return put(target.job ? target.job : document, target.per_shard ? "shard_info" : group, leaf,
               value, err);
}
