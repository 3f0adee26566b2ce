#include "providers/openstack/clouds_yaml.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "text/yaml.h"

#define FILE_MAX_BYTES (4 << 20)

static char *find_in(const char *folder, const char *stem)
{
    static const char *const endings[] = {"yaml", "yml", "json"};
    for (size_t i = 0; folder && i < LP_COUNT(endings); i++) {
        LP_AUTO(lp_freep) char *path = lp_format("%s/%s.%s", folder, stem, endings[i]);
        if (access(path, F_OK) == 0)
            return LP_TAKE(path);
    }
    return NULL;
}

/* The first that exists, or NULL. */
static char *find_file(const char *stem, const char *named, const char *beside)
{
    if (named && *named && access(named, F_OK) == 0)
        return lp_strdup(named);
    const char *home = getenv("HOME");
    const char *config = getenv("XDG_CONFIG_HOME");
    LP_AUTO(lp_freep) char *chosen = config ? lp_format("%s/openstack", config) : NULL;
    LP_AUTO(lp_freep) char *usual = home ? lp_format("%s/.config/openstack", home) : NULL;
    const char *slash = beside ? strrchr(beside, '/') : NULL;
    LP_AUTO(lp_freep) char *near = slash ? lp_strndup(beside, (size_t)(slash - beside)) : NULL;
    const char *folders[] = {".", chosen, usual, "/etc/openstack", near};
    char *path = NULL;
    for (size_t i = 0; !path && i < LP_COUNT(folders); i++)
        path = find_in(folders[i], stem);
    return path;
}

/* A NULL path gives no document. */
static int parse_file(const char *path, struct lp_node **out, struct lp_error *err)
{
    if (!path)
        return 0;
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    if (lp_input_read(path, FILE_MAX_BYTES, &input, err) < 0)
        return -EINVAL;
    return lp_yaml_parse(&input, out, err);
}

static void flatten(const struct lp_node *map, struct lp_node *settings)
{
    for (size_t i = 0; map && map->kind == LP_NODE_MAP && i < map->count; i++) {
        const struct lp_node *item = map->items[i];
        if (item->kind != LP_NODE_SCALAR)
            continue;
        LP_AUTO(lp_freep) char *key = lp_strdup(item->key);
        for (char *dash = key; (dash = strchr(dash, '-'));)
            *dash = '_';
        lp_node_put(settings, key, lp_node_string(item->text, item->location));
    }
}

static void take_entry(const struct lp_node *entry, struct lp_node *settings)
{
    /* Of several regions, the first is the default. */
    const struct lp_node *regions = lp_node_get(entry, "regions");
    if (regions && regions->kind == LP_NODE_LIST && regions->count > 0) {
        const struct lp_node *first = regions->items[0];
        const char *name = first->text ? first->text : lp_node_text(first, "name");
        if (name)
            lp_node_put(settings, "region_name", lp_node_string(name, first->location));
    }
    flatten(entry, settings);
    flatten(lp_node_get(entry, "auth"), settings);
}

static int take_profile(const struct lp_node *entry, const char *beside, struct lp_node *settings,
                        struct lp_error *err)
{
    const struct lp_node *name = lp_node_get(entry, "profile");
    if (!name || !name->text)
        return 0;
    LP_AUTO(lp_freep) char *path = find_file("clouds-public", NULL, beside);
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    int rc = parse_file(path, &document, err);
    if (rc < 0)
        return rc;
    const struct lp_node *profile = lp_node_get(lp_node_get(document, "public-clouds"), name->text);
    if (!profile && !lp_node_get_path(entry, "auth.auth_url"))
        return lp_node_invalid(name, err,
                               "no clouds-public.yaml has the profile \"%s\"; give the cloud its "
                               "own auth.auth_url",
                               name->text);
    take_entry(profile, settings);
    return 0;
}

static int no_such_cloud(const char *cloud, const char *path, const struct lp_node *clouds,
                         struct lp_error *err)
{
    struct lp_suggestion suggestion = {.typed = cloud};
    for (size_t i = 0; clouds && clouds->kind == LP_NODE_MAP && i < clouds->count; i++)
        lp_suggest_offer(&suggestion, clouds->items[i]->key);
    if (!suggestion.nearest)
        return lp_error_invalid(err, "%s has no map of `clouds`", path);
    return lp_error_invalid(err, "%s has no cloud \"%s\"; the nearest is \"%s\"", path, cloud,
                            suggestion.nearest);
}

int lp_clouds_yaml_read(const char *cloud, const char *hint, struct lp_node *settings,
                        char **out_file, struct lp_error *err)
{
    bool hinted = hint && access(hint, F_OK) == 0;
    LP_AUTO(lp_freep)
    char *path = find_file("clouds", hinted ? hint : getenv("OS_CLIENT_CONFIG_FILE"), NULL);
    if (!path)
        return lp_error_invalid(
            err,
            "cloud \"%s\": there is no clouds.yaml here, in ~/.config/openstack "
            "or in /etc/openstack (an openrc file is written ./%s)",
            cloud, cloud);
    LP_AUTO(lp_freep)
    char *secure_path = find_file("secure", getenv("OS_CLIENT_SECURE_FILE"), path);
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    LP_AUTO(lp_node_freep) struct lp_node *secure = NULL;
    int rc = parse_file(path, &document, err);
    if (rc == 0)
        rc = parse_file(secure_path, &secure, err);
    if (rc < 0)
        return rc;

    const struct lp_node *clouds = lp_node_get(document, "clouds");
    const struct lp_node *entry = lp_node_get(clouds, cloud);
    const struct lp_node *secrets = lp_node_get(lp_node_get(secure, "clouds"), cloud);
    if (!entry && !secrets)
        return no_such_cloud(cloud, path, clouds, err);
    rc = take_profile(entry, path, settings, err);
    if (rc < 0)
        return rc;
    take_entry(entry, settings);
    take_entry(secrets, settings);
    *out_file = realpath(path, NULL);
    return 0;
}
