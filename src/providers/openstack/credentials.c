#include "providers/openstack/credentials.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "base/suggest.h"
#include "providers/openstack/openrc.h"
#include "text/yaml.h"

#define FILE_MAX_BYTES (4 << 20)
#define OPENRC_MAX_BYTES (1 << 20)

/* clouds.yaml and the files beside it. */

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

/* A single value, or a list of them with commas between; new. NULL for anything else. */
static char *joined_text(const struct lp_node *node)
{
    if (node->kind != LP_NODE_LIST)
        return lp_strdup(node->text);
    char *text;
    size_t size;
    FILE *out = lp_memory_stream(&text, &size);
    for (size_t i = 0; i < node->count; i++)
        fprintf(out, "%s%s", i > 0 ? "," : "", node->items[i]->text ?: "");
    fclose(out);
    return text;
}

/* As openstacksdk reads a key, new. It takes SERVICE_endpoint_type for SERVICE_interface before it
 * takes dashes for underscores, so `endpoint-type` means nothing to it; this gives NULL. */
static char *normalize_key(const char *written)
{
    if (strstr(written, "endpoint-type"))
        return NULL;
    const char *older = strstr(written, "endpoint_type");
    char *key = older && older > written
                    ? lp_format("%.*sinterface", (int)(older - written), written)
                    : lp_strdup(written);
    for (char *dash = key; (dash = strchr(dash, '-'));)
        *dash = '_';
    return key;
}

static void flatten(const struct lp_node *map, struct lp_node *settings)
{
    for (size_t i = 0; map && map->kind == LP_NODE_MAP && i < map->count; i++) {
        const struct lp_node *item = map->items[i];
        LP_AUTO(lp_freep) char *text = joined_text(item);
        LP_AUTO(lp_freep) char *key = normalize_key(item->key);
        if (text && key)
            lp_node_put(settings, key, lp_node_string(text, item->location));
    }
}

static void take_entry(const struct lp_node *entry, struct lp_node *settings)
{
    flatten(entry, settings);
    flatten(lp_node_get(entry, "auth"), settings);
}

/* *out is a copy of the profile that the entry names, or stays NULL. */
static int read_profile(const struct lp_node *entry, const char *beside, struct lp_node **out,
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
    *out = profile ? lp_node_copy(profile) : NULL;
    return 0;
}

/* The `regions` of an entry, or else those in its `region_name`, as a new list; or NULL. */
static struct lp_node *regions_of(const struct lp_node *entry)
{
    const struct lp_node *listed = lp_node_get(entry, "regions");
    if (listed && listed->kind == LP_NODE_LIST && listed->count > 0)
        return lp_node_copy(listed);
    const struct lp_node *named =
        lp_node_get(entry, "region_name") ?: lp_node_get(entry, "region-name");
    LP_AUTO(lp_freep) char *names = named ? joined_text(named) : NULL;
    if (!names || !names[strspn(names, ",")])
        return NULL;
    struct lp_node *list = lp_node_new(LP_NODE_LIST, named->location);
    char *rest = NULL;
    for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        lp_node_append(list, lp_node_string(name, named->location));
    return list;
}

static const char *region_name_of(const struct lp_node *region)
{
    return region->text ?: lp_node_text(region, "name") ?: "";
}

/* A cloud that names regions has only those, and each may have settings of its own. */
static int take_region(const struct lp_node *regions, const char *wanted, struct lp_node *settings,
                       struct lp_error *err)
{
    if (!regions) {
        if (wanted)
            lp_node_put(settings, "region_name", lp_node_string(wanted, "the region"));
        return 0;
    }
    struct lp_suggestion suggestion = {.typed = wanted};
    for (size_t i = 0; i < regions->count; i++) {
        const struct lp_node *region = regions->items[i];
        const char *name = region_name_of(region);
        if (!wanted || strcmp(name, wanted) == 0) {
            take_entry(lp_node_get(region, "values"), settings);
            lp_node_put(settings, "region_name", lp_node_string(name, region->location));
            return 0;
        }
        lp_suggest_offer(&suggestion, name);
    }
    return lp_node_invalid(regions, err,
                           "\"%s\", from the plan or OS_REGION_NAME, is not among the cloud's "
                           "regions; the nearest is \"%s\"",
                           wanted, suggestion.nearest ?: "none");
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

int lp_clouds_yaml_read(const char *cloud, const char *region, const char *hint,
                        struct lp_node *settings, char **out_file, struct lp_error *err)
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
    LP_AUTO(lp_node_freep) struct lp_node *profile = NULL;
    rc = read_profile(entry, path, &profile, err);
    if (rc < 0)
        return rc;
    take_entry(profile, settings);
    take_entry(entry, settings);
    take_entry(secrets, settings);
    LP_AUTO(lp_node_freep)
    struct lp_node *regions = regions_of(secrets) ?: regions_of(entry) ?: regions_of(profile);
    rc = take_region(regions, region, settings, err);
    if (rc == 0)
        *out_file = realpath(path, NULL);
    return rc;
}

/* The `clouds` of the clouds.yaml that would be read, new; or NULL. */
static struct lp_node *list_clouds(void)
{
    LP_AUTO(lp_freep) char *path = find_file("clouds", getenv("OS_CLIENT_CONFIG_FILE"), NULL);
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    parse_file(path, &document, &(struct lp_error){0});
    const struct lp_node *clouds = lp_node_get(document, "clouds");
    return clouds && clouds->kind == LP_NODE_MAP ? lp_node_copy(clouds) : NULL;
}

/* Credentials from any source. */

static struct lp_node *offered; /* Passwords by cloud; "" is the environment's. */
static bool environment_ignored;

void lp_os_credentials_offer_password(const char *cloud, const char *password)
{
    if (!offered)
        offered = lp_node_new(LP_NODE_MAP, "passwords");
    lp_node_put(offered, cloud ? cloud : "", lp_node_string(password, "the password"));
}

void lp_os_credentials_ignore_environment(void)
{
    environment_ignored = true;
}

static const char *variable(const char *name)
{
    const char *value = environment_ignored ? NULL : getenv(name);
    return value && *value ? value : NULL;
}

const char *lp_os_credentials_get(const struct lp_os_credentials *credentials, const char *key)
{
    static const char *const older[][2] = {
        {"project_name", "tenant_name"},        {"project_id", "tenant_id"},
        {"user_domain_name", "domain_name"},    {"user_domain_id", "domain_id"},
        {"project_domain_name", "domain_name"}, {"project_domain_id", "domain_id"},
        {"user_domain_id", "default_domain"},   {"project_domain_id", "default_domain"},
    };
    const char *value = lp_node_text(credentials->settings, key);
    for (size_t i = 0; !(value && *value) && i < LP_COUNT(older); i++)
        if (strcmp(key, older[i][0]) == 0)
            value = lp_node_text(credentials->settings, older[i][1]);
    return value && *value ? value : NULL;
}

static bool says(const char *value, const char *a, const char *b, const char *c)
{
    return value && (!strcasecmp(value, a) || !strcasecmp(value, b) || !strcasecmp(value, c));
}

bool lp_os_credentials_insecure(const struct lp_os_credentials *credentials)
{
    return says(lp_os_credentials_get(credentials, "insecure"), "true", "yes", "1") ||
           says(lp_os_credentials_get(credentials, "verify"), "false", "no", "0");
}

/* OS_AUTH_URL is auth_url. */
static void take_variable(struct lp_node *settings, const char *name, size_t length,
                          const char *value, const char *location)
{
    LP_AUTO(lp_freep) char *key = lp_strndup(name + 3, length - 3);
    for (char *c = key; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    lp_node_put(settings, key, lp_node_string(value, location));
}

static void read_environment(struct lp_node *settings)
{
    for (char **entry = environ; !environment_ignored && *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        if (strncmp(*entry, "OS_", 3) != 0 || !(*entry)[length])
            continue;
        LP_AUTO(lp_freep) char *name = lp_strndup(*entry, length);
        take_variable(settings, name, length, *entry + length + 1, name);
    }
}

static int read_openrc(const char *path, struct lp_node *settings, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_node_freep) struct lp_node *variables = NULL;
    if (lp_input_read(path, OPENRC_MAX_BYTES, &input, err) < 0 ||
        lp_openrc_parse(&input, &variables, err) < 0)
        return -EINVAL;
    for (size_t i = 0; i < variables->count; i++) {
        const struct lp_node *item = variables->items[i];
        take_variable(settings, item->key, strlen(item->key), item->text, item->location);
    }
    return 0;
}

/* NULL unless there is a terminal to ask on. */
static char *ask_password(const char *user, const char *cloud)
{
    struct termios usual;
    if (!isatty(STDERR_FILENO) || tcgetattr(STDIN_FILENO, &usual) < 0)
        return NULL;
    struct termios silent = usual;
    silent.c_lflag &= ~(tcflag_t)(ECHO | ISIG); /* Ctrl-C must not leave the echo off. */
    silent.c_cc[VEOL] = usual.c_cc[VINTR];
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &silent);
    fprintf(stderr, "Password of %s on %s: ", user, cloud);
    char line[1024];
    ssize_t size = read(STDIN_FILENO, line, sizeof(line));
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    fputc('\n', stderr);
    return size > 1 && line[size - 1] == '\n' ? lp_strndup(line, (size_t)size - 1) : NULL;
}

static bool agrees(const struct lp_os_credentials *credentials, const char *name, const char *key)
{
    const char *ours = lp_os_credentials_get(credentials, key);
    return !variable(name) || (ours && strcmp(variable(name), ours) == 0);
}

static int find_password(struct lp_os_credentials *credentials, const char *cloud, const char *user,
                         struct lp_error *err)
{
    const char *password = lp_node_text(offered, cloud ? cloud : "");
    /* Not if the variables are plainly another cloud's, or another user's. */
    if (!password && agrees(credentials, "OS_AUTH_URL", "auth_url") &&
        agrees(credentials, "OS_USERNAME", "username"))
        password = variable("OS_PASSWORD");
    LP_AUTO(lp_freep)
    char *typed = password ? NULL : ask_password(user, cloud ? cloud : "the cloud");
    if (typed)
        lp_os_credentials_offer_password(cloud, password = typed);
    if (!password)
        return lp_error_invalid(err, "no password is given; set OS_PASSWORD, or use secure.yaml");
    lp_node_put(credentials->settings, "password", lp_node_string(password, "the password"));
    return 0;
}

static int check_files(const struct lp_os_credentials *credentials, struct lp_error *err)
{
    static const char *const keys[] = {"cacert", "cert", "key"};
    for (size_t i = 0; i < LP_COUNT(keys); i++) {
        const char *path = lp_os_credentials_get(credentials, keys[i]);
        if (path && strncmp(path, "~/", 2) == 0 && getenv("HOME")) {
            struct lp_node *node = lp_node_get(credentials->settings, keys[i]);
            char *full = lp_format("%s%s", getenv("HOME"), path + 1);
            free(node->text);
            path = node->text = full;
        }
        if (path && access(path, R_OK) < 0)
            return lp_error_invalid(err, "%s: %s: %s", keys[i], path, strerror(errno));
    }
    return 0;
}

static int check_method(struct lp_os_credentials *credentials, const char *cloud,
                        struct lp_error *err)
{
#define HAS(key) (lp_os_credentials_get(credentials, key) != NULL)
    const char *type = lp_os_credentials_get(credentials, "auth_type");
    bool by_password = says(type, "password", "v3password", "");
    bool by_application = says(type, "v3applicationcredential", "applicationcredential", "");
    if (type && !by_password && !by_application)
        return lp_error_invalid(err,
                                "auth_type \"%s\" is not supported; use a password or an "
                                "application credential",
                                type);
    if (by_password)
        lp_node_remove(credentials->settings, "application_credential_secret");
    bool has_user = HAS("username") || HAS("user_id");
    bool names_one =
        HAS("application_credential_id") || (HAS("application_credential_name") && has_user);
    if (by_application || HAS("application_credential_secret") || (names_one && !by_password))
        return names_one && HAS("application_credential_secret")
                   ? 0
                   : lp_error_invalid(err, "an application credential needs its secret, and its "
                                           "id or else its name and user");
    if (!has_user)
        return lp_error_invalid(err, "no username is given");
    if (!HAS("project_name") && !HAS("project_id"))
        return lp_error_invalid(err, "no project_name or project_id is given");
    const char *user = lp_os_credentials_get(credentials, HAS("username") ? "username" : "user_id");
    return HAS("password") ? 0 : find_password(credentials, cloud, user, err);
#undef HAS
}

/* openstacksdk would take a sole cloud unasked. A run makes things that cost money, so it does not.
 */
static int explain_no_cloud(struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *clouds = environment_ignored ? NULL : list_clouds();
    if (clouds && clouds->count == 1)
        return lp_error_invalid(
            err,
            "OS_AUTH_URL is not set, and a cloud is used only if it is named; for "
            "the only one in clouds.yaml, set `cloud` or OS_CLOUD to \"%s\"",
            clouds->items[0]->key);
    return lp_error_invalid(err, "OS_AUTH_URL is not set; name a `cloud`, set OS_CLOUD, or "
                                 "source an openrc file");
}

static int check(struct lp_os_credentials *credentials, const char *cloud, struct lp_error *err)
{
    const char *url = lp_os_credentials_get(credentials, "auth_url");
    if (!url && !cloud)
        return explain_no_cloud(err);
    if (!url)
        return lp_error_invalid(err, "no auth_url is given");
    if (strncmp(url, "http://", 7) != 0 && strncmp(url, "https://", 8) != 0)
        return lp_error_invalid(err, "auth_url must begin with http:// or https://");
    const char *host = strstr(url, "//") + 2;
    if (host[strcspn(host, "@/")] == '@')
        return lp_error_invalid(err, "auth_url must not hold a user or password");
    int rc = check_files(credentials, err);
    return rc < 0 ? rc : check_method(credentials, cloud, err);
}

static void forget(struct lp_node *settings, const char *const *keys)
{
    for (; *keys; keys++)
        lp_node_remove(settings, *keys);
}

static int override(struct lp_node *settings, const struct lp_os_source *source,
                    struct lp_error *err)
{
    if (source->project) {
        forget(settings, (const char *const[]){"project_id", "tenant_id", NULL});
        lp_node_put(settings, "project_name", lp_node_string(source->project, "project"));
    }
    if (source->username) {
        forget(settings, (const char *const[]){"user_id", "auth_type", "application_credential_id",
                                               "application_credential_name",
                                               "application_credential_secret", NULL});
        lp_node_put(settings, "username", lp_node_string(source->username, "username"));
    }
    if (!source->password_variable)
        return 0;
    const char *password = getenv(source->password_variable);
    if (!password || !*password)
        return lp_error_invalid(err, "the password's variable, %s, is not set",
                                source->password_variable);
    lp_node_put(settings, "password", lp_node_string(password, "the password"));
    return 0;
}

/* As with `openstack --os-cloud`, these two variables choose within a cloud of clouds.yaml. */
static int read_named(const char *cloud, const struct lp_os_source *source,
                      struct lp_os_credentials *credentials, struct lp_error *err)
{
    const char *region = source->region ?: variable("OS_REGION_NAME");
    const char *interface = variable("OS_INTERFACE");
    int rc = lp_clouds_yaml_read(cloud, region && *region ? region : NULL, source->file,
                                 credentials->settings, &credentials->file, err);
    if (interface)
        lp_node_put(credentials->settings, "interface", lp_node_string(interface, "OS_INTERFACE"));
    return rc;
}

/* In a URL, "{region_name}" and the like stand for other settings, though never for a secret. */
static int fill_in(const struct lp_node *settings, struct lp_node *url, struct lp_error *err)
{
    for (size_t done = 0;;) {
        const char *open = strchr(url->text + done, '{');
        const char *close = open ? strchr(open, '}') : NULL;
        if (!close)
            return 0;
        LP_AUTO(lp_freep) char *key = lp_strndup(open + 1, (size_t)(close - open - 1));
        const char *value = lp_node_text(settings, key);
        if (!value || strstr(key, "password") || strstr(key, "secret") || strstr(key, "token"))
            return lp_node_invalid(url, err, "%s: there is no setting to put in place of {%s}",
                                   url->key, key);
        char *text = lp_format("%.*s%s%s", (int)(open - url->text), url->text, value, close + 1);
        done = (size_t)(open - url->text) + strlen(value);
        free(url->text);
        url->text = text;
    }
}

static int fill_in_urls(struct lp_node *settings, struct lp_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < settings->count; i++) {
        struct lp_node *item = settings->items[i];
        if (strcmp(item->key, "auth_url") == 0 || strstr(item->key, "_endpoint"))
            rc = fill_in(settings, item, err);
    }
    return rc;
}

/* 1 if it is the name that openstacksdk gives to the OS_* variables, and they are set. */
static int names_variables(const char *cloud, struct lp_error *err)
{
    if (!cloud || !variable("OS_AUTH_URL") ||
        strcmp(cloud, variable("OS_CLOUD_NAME") ?: "envvars") != 0)
        return 0;
    LP_AUTO(lp_node_freep) struct lp_node *clouds = list_clouds();
    if (!lp_node_get(clouds, cloud))
        return 1;
    return lp_error_invalid(err,
                            "\"%s\" names both the OS_* variables and a cloud of clouds.yaml; "
                            "rename that cloud, or set OS_CLOUD_NAME to another name",
                            cloud);
}

int lp_os_credentials_load(const struct lp_os_source *source, struct lp_os_credentials *out,
                           struct lp_error *err)
{
    const char *cloud = source->cloud ? source->cloud : variable("OS_CLOUD");
    LP_AUTO(lp_os_credentials_done)
    struct lp_os_credentials credentials = {.settings = lp_node_new(LP_NODE_MAP, "credentials")};
    int rc = names_variables(cloud, err);
    if (rc < 0)
        return rc;
    if (!cloud || rc > 0) {
        rc = 0;
        read_environment(credentials.settings);
    } else if (strchr(cloud, '/')) {
        rc = read_openrc(cloud, credentials.settings, err);
        credentials.source = realpath(cloud, NULL);
    } else {
        rc = read_named(cloud, source, &credentials, err);
    }
    if (rc < 0)
        return rc;
    if (!credentials.source)
        credentials.source = lp_strdup(cloud);
    if (source->region && !credentials.file)
        lp_node_put(credentials.settings, "region_name", lp_node_string(source->region, "region"));
    rc = override(credentials.settings, source, err);
    if (rc == 0)
        rc = fill_in_urls(credentials.settings, err);
    if (rc == 0)
        rc = check(&credentials, cloud, err);
    if (rc < 0)
        return cloud ? lp_error_wrap(err, rc, "cloud \"%s\"", cloud)
                     : lp_error_wrap(err, rc, "the OS_* variables");
    *out = LP_MOVE(credentials);
    return 0;
}

void lp_os_credentials_done(struct lp_os_credentials *credentials)
{
    free(credentials->source);
    free(credentials->file);
    lp_node_free(credentials->settings);
    *credentials = (struct lp_os_credentials){0};
}
