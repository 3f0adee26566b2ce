#include "providers/kubernetes/kubeconfig.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/buffer.h"
#include "base/suggest.h"
#include "net/url.h"
#include "text/json/json.h"
#include "text/yaml.h"

#define FILE_BYTES_MAX (64U << 20)
#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define PLUGIN_GROUP "client.authentication.k8s.io/"

struct file {
    char *path; /* Absolute. */
    struct lp_node *document;
};

struct files {
    struct file *items;
    size_t count;
};

/* A cluster, user or context: its settings, and the file that relative paths start from. Readers
 * of its values do nothing once one has failed. */
struct entry {
    const struct lp_node *settings;
    const struct file *file;
    struct lp_error *err;
    int rc;
};

static void free_list(char **list)
{
    for (size_t i = 0; list && list[i]; i++)
        free(list[i]);
    free(list);
}

void lp_kube_config_done(struct lp_kube_config *config)
{
    char *const texts[] = {
        config->kubeconfig,
        config->context,
        config->namespace,
        config->server,
        config->tls_server_name,
        config->proxy_url,
        config->authority_pem,
        config->certificate_pem,
        config->key_pem,
        config->token,
        config->token_file,
        config->plugin.api_version,
        config->plugin.install_hint,
        config->plugin.cluster_config,
    };
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        free(texts[i]);
    free_list(config->plugin.argv);
    free_list(config->plugin.environment);
    free_list(config->impersonation);
    *config = (struct lp_kube_config){0};
}

/* Values. */

#define refuse(entry, node, ...)                                                                   \
    ((entry)->rc = (entry)->rc < 0 ? (entry)->rc : lp_node_invalid(node, (entry)->err, __VA_ARGS__))

/* NULL if it is absent or null, or is of another kind, which is an error. */
static const struct lp_node *value_in(struct entry *entry, const struct lp_node *map,
                                      const char *key, enum lp_node_kind kind)
{
    const struct lp_node *node = lp_node_get(map, key);
    if (entry->rc < 0 || !node || node->kind == LP_NODE_NULL)
        return NULL;
    if (node->kind == kind)
        return node;
    refuse(entry, node, "%s: expected %s, not %s", key,
           lp_node_describe(&(struct lp_node){.kind = kind}), lp_node_describe(node));
    return NULL;
}

/* To kubectl, an empty text is an absent one. */
static const struct lp_node *scalar_of(struct entry *entry, const char *key)
{
    const struct lp_node *node = value_in(entry, entry->settings, key, LP_NODE_SCALAR);
    return node && *node->text ? node : NULL;
}

static char *copy_of(struct entry *entry, const char *key)
{
    const struct lp_node *node = scalar_of(entry, key);
    return node ? lp_strdup(node->text) : NULL;
}

static bool flag_of(struct entry *entry, const char *key)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    const struct lp_node *node = scalar_of(entry, key);
    for (size_t i = 0; node && i < LP_COUNT(words); i++)
        if (strcasecmp(node->text, words[i]) == 0)
            return i % 2 == 1;
    if (node)
        refuse(entry, node, "%s: expected true or false", key);
    return false;
}

/* An item of a list; "" if it is no single value, which is an error. */
static const char *item_text(struct entry *entry, const struct lp_node *list, size_t index)
{
    const struct lp_node *item = list->items[index];
    if (item->kind != LP_NODE_SCALAR)
        refuse(entry, item, "%s: expected a single value, not %s", list->key,
               lp_node_describe(item));
    return item->kind == LP_NODE_SCALAR ? item->text : "";
}

static char *path_from(const struct entry *entry, const char *path)
{
    const char *own = entry->file->path;
    return *path == '/' ? lp_strdup(path)
                        : lp_format("%.*s/%s", (int)(strrchr(own, '/') - own), own, path);
}

static int read_text(const char *path, char **out, struct lp_error *err)
{
    struct lp_input input = {0};
    int rc = lp_input_read(path, FILE_BYTES_MAX, &input, err);
    if (rc == 0)
        *out = lp_strndup(input.data, input.size);
    lp_input_done(&input);
    return rc;
}

/* A long value is often wrapped over several lines. */
static int decode_text(const char *base64, char **out, struct lp_error *err)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer digits = {0};
    for (const char *c = base64; *c; c++)
        if (!lp_is_space(*c))
            lp_buffer_add_byte(&digits, *c);
    LP_AUTO(lp_freep) uint8_t *bytes = NULL;
    size_t size = 0;
    int rc = lp_base64_decode(lp_buffer_terminate(&digits).data, &bytes, &size, err);
    if (rc == 0)
        *out = lp_strndup((const char *)bytes, size);
    return rc;
}

/* From the file that `key` names, or from KEY-data. */
static char *pem_of(struct entry *entry, const char *key)
{
    LP_AUTO(lp_freep) char *data_key = lp_format("%s-data", key);
    const struct lp_node *data = scalar_of(entry, data_key);
    const struct lp_node *file = scalar_of(entry, key);
    if (data && file)
        refuse(entry, file, "give %s or %s, not both", key, data_key);
    const struct lp_node *node = data ? data : file;
    if (!node || entry->rc < 0)
        return NULL;
    char *pem = NULL;
    LP_AUTO(lp_freep) char *path = file ? path_from(entry, file->text) : NULL;
    if (file && (strlen(file->text) > 256 || strchr(file->text, '\n')))
        refuse(entry, node, "%s: expected a path; its contents go in %s, in base64", key, data_key);
    else if ((path ? read_text(path, &pem, entry->err)
                   : decode_text(node->text, &pem, entry->err)) < 0)
        entry->rc = lp_error_wrap(entry->err, -EINVAL, "%s: %s", node->location, node->key);
    else if (!strstr(pem, "-----BEGIN "))
        refuse(entry, node, "%s: it is not in PEM form", node->key);
    else if (strstr(pem, "BEGIN ENCRYPTED") || strstr(pem, "4,ENCRYPTED"))
        refuse(entry, node, "%s: a key with a passphrase cannot be used", node->key);
    return pem;
}

/* Entries. */

/* `kind` is "cluster", "user" or "context". Of several with one name, the first file's wins. */
static struct entry find_entry(const struct files *files, const char *kind,
                               const struct lp_node *name, struct lp_error *err)
{
    static const struct lp_node nothing = {.kind = LP_NODE_MAP};
    LP_AUTO(lp_freep) char *plural = lp_format("%ss", kind);
    struct lp_suggestion suggestion = {.typed = name->text};
    struct entry entry = {.err = err};
    for (size_t i = 0; !entry.settings && entry.rc == 0 && i < files->count; i++) {
        entry.file = &files->items[i];
        const struct lp_node *list = value_in(&entry, entry.file->document, plural, LP_NODE_LIST);
        for (size_t j = 0; list && j < list->count; j++) {
            const char *own = lp_node_text(list->items[j], "name");
            if (own && strcmp(own, name->text) != 0)
                lp_suggest_offer(&suggestion, own);
            else if (own && entry.settings)
                refuse(&entry, list->items[j], "another %s is named \"%s\"", kind, own);
            else if (own)
                entry.settings = value_in(&entry, list->items[j], kind, LP_NODE_MAP) ?: &nothing;
        }
    }
    if (!entry.settings && suggestion.nearest)
        refuse(&entry, name, "there is no %s \"%s\"; the nearest is \"%s\"", kind, name->text,
               suggestion.nearest);
    else if (!entry.settings)
        refuse(&entry, name, "there is no %s \"%s\", nor any other", kind, name->text);
    return entry;
}

static char *server_of(struct entry *cluster, const struct lp_node *name)
{
    const struct lp_node *node = scalar_of(cluster, "server");
    if (!node) {
        refuse(cluster, name, "the cluster \"%s\" has no server", name->text);
        return NULL;
    }
    char *server = lp_format("%s%s", strstr(node->text, "://") ? "" : "https://", node->text);
    for (size_t size = strlen(server); size > 0 && server[size - 1] == '/'; size--)
        server[size - 1] = '\0';
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    if (lp_url_parse(server, &url, cluster->err) < 0)
        cluster->rc = lp_error_wrap(cluster->err, -EINVAL, "%s: server", node->location);
    else if (url.userinfo || strpbrk(server, "?#"))
        refuse(cluster, node, "server: expected a URL with no user, password or query");
    return server;
}

static char *plugin_extension_of(struct entry *cluster)
{
    const struct lp_node *list = value_in(cluster, cluster->settings, "extensions", LP_NODE_LIST);
    for (size_t i = 0; list && i < list->count; i++) {
        if (strcmp(lp_node_text(list->items[i], "name") ?: "", PLUGIN_GROUP "exec") == 0) {
            json_auto_t *value = lp_json_from_node(lp_node_get(list->items[i], "extension"));
            return json_dumps(value, JSON_ENCODE_ANY);
        }
    }
    return NULL;
}

static int read_cluster(const struct files *files, const struct lp_node *name,
                        struct lp_kube_config *config, struct lp_error *err)
{
    struct entry cluster = find_entry(files, "cluster", name, err);
    config->server = server_of(&cluster, name);
    config->tls_server_name = copy_of(&cluster, "tls-server-name");
    config->proxy_url = copy_of(&cluster, "proxy-url");
    config->authority_pem = pem_of(&cluster, "certificate-authority");
    config->insecure = flag_of(&cluster, "insecure-skip-tls-verify");
    config->plugin.cluster_config = plugin_extension_of(&cluster);
    if (config->insecure && config->authority_pem)
        refuse(&cluster, cluster.settings,
               "give a certificate authority or insecure-skip-tls-verify, not both");
    for (const char *c = config->tls_server_name; c && *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-._:", *c))
            refuse(&cluster, lp_node_get(cluster.settings, "tls-server-name"),
                   "tls-server-name: expected a host's name");
    return cluster.rc;
}

static void read_plugin_lists(struct entry *exec, const char *command,
                              struct lp_kube_plugin *plugin)
{
    size_t count = 0;
    *LP_APPEND(plugin->argv, count) =
        strchr(command, '/') ? path_from(exec, command) : lp_strdup(command);
    const struct lp_node *list = value_in(exec, exec->settings, "args", LP_NODE_LIST);
    for (size_t i = 0; list && i < list->count; i++)
        *LP_APPEND(plugin->argv, count) = lp_strdup(item_text(exec, list, i));
    *LP_APPEND(plugin->argv, count) = NULL;

    count = 0;
    list = value_in(exec, exec->settings, "env", LP_NODE_LIST);
    for (size_t i = 0; list && i < list->count; i++) {
        const char *name = lp_node_text(list->items[i], "name") ?: "";
        if (!*name || strchr(name, '='))
            refuse(exec, list->items[i], "env: expected a name and a value");
        *LP_APPEND(plugin->environment, count) =
            lp_format("%s=%s", name, lp_node_text(list->items[i], "value") ?: "");
    }
    *LP_APPEND(plugin->environment, count) = NULL;
}

static void read_plugin(struct entry *user, struct lp_kube_plugin *plugin)
{
    struct entry exec = *user;
    exec.settings = value_in(user, user->settings, "exec", LP_NODE_MAP);
    if (!exec.settings)
        return;
    const struct lp_node *command = scalar_of(&exec, "command");
    if (command)
        read_plugin_lists(&exec, command->text, plugin);
    else
        refuse(&exec, exec.settings, "exec: it has no command");
    const char *version = plugin->api_version = copy_of(&exec, "apiVersion");
    if (!version ||
        (strcmp(version, PLUGIN_GROUP "v1") != 0 && strcmp(version, PLUGIN_GROUP "v1beta1") != 0))
        refuse(&exec, lp_node_get(exec.settings, "apiVersion") ?: exec.settings,
               "apiVersion: expected " PLUGIN_GROUP "v1 or " PLUGIN_GROUP "v1beta1");
    plugin->install_hint = copy_of(&exec, "installHint");
    plugin->wants_cluster = flag_of(&exec, "provideClusterInfo");
    const struct lp_node *mode = scalar_of(&exec, "interactiveMode");
    plugin->must_ask = mode && strcmp(mode->text, "Always") == 0;
    plugin->may_ask = !mode || plugin->must_ask || strcmp(mode->text, "IfAvailable") == 0;
    if (mode && !plugin->may_ask && strcmp(mode->text, "Never") != 0)
        refuse(&exec, mode, "interactiveMode: expected Never, IfAvailable or Always");
    user->rc = exec.rc;
}

struct headers {
    char **lines;
    size_t count;
};

static void add_header(struct entry *user, const struct lp_node *node, const char *name,
                       const char *value, struct headers *headers)
{
    bool plain = *value;
    for (const char *c = value; *c; c++)
        plain &= !iscntrl((unsigned char)*c);
    if (!plain)
        refuse(user, node, "%s: expected one line of text", node->key);
    *LP_APPEND(headers->lines, headers->count) = lp_format("Impersonate-%s: %s", name, value);
}

static void add_headers(struct entry *user, const struct lp_node *list, const char *name,
                        struct headers *headers)
{
    for (size_t i = 0; list && i < list->count; i++)
        add_header(user, list, name, item_text(user, list, i), headers);
}

static char *extra_header_name(const char *key)
{
    char *name = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&name, &size);
    fputs("Extra-", out);
    for (const unsigned char *c = (const unsigned char *)key; *c; c++)
        fprintf(out, isalnum(*c) || strchr("-._", *c) ? "%c" : "%%%02X", *c);
    fclose(out);
    return name;
}

static char **impersonation_of(struct entry *user)
{
    struct headers headers = {0};
    const struct lp_node *name = scalar_of(user, "as");
    const struct lp_node *uid = scalar_of(user, "as-uid");
    if (name)
        add_header(user, name, "User", name->text, &headers);
    if (uid)
        add_header(user, uid, "Uid", uid->text, &headers);
    add_headers(user, value_in(user, user->settings, "as-groups", LP_NODE_LIST), "Group", &headers);
    const struct lp_node *extra = value_in(user, user->settings, "as-user-extra", LP_NODE_MAP);
    for (size_t i = 0; extra && i < extra->count; i++) {
        const char *key = extra->items[i]->key;
        LP_AUTO(lp_freep) char *header = extra_header_name(key);
        add_headers(user, value_in(user, extra, key, LP_NODE_LIST), header, &headers);
    }
    if (headers.count > 0 && !name)
        refuse(user, user->settings, "as-uid, as-groups and as-user-extra need a user in \"as\"");
    if (headers.count > 0)
        *LP_APPEND(headers.lines, headers.count) = NULL;
    return headers.lines;
}

static int read_user(const struct files *files, const struct lp_node *name,
                     struct lp_kube_config *config, struct lp_error *err)
{
    struct entry user = find_entry(files, "user", name, err);
    config->certificate_pem = pem_of(&user, "client-certificate");
    config->key_pem = pem_of(&user, "client-key");
    if (config->certificate_pem && !config->key_pem)
        refuse(&user, user.settings, "the client certificate has no client-key");
    config->token = copy_of(&user, "token");
    const struct lp_node *token_file = scalar_of(&user, "tokenFile");
    config->token_file = token_file ? path_from(&user, token_file->text) : NULL;
    config->impersonation = impersonation_of(&user);
    /* Old clusters' files have a password beside the certificate that is really used. */
    if (config->certificate_pem || config->token || config->token_file)
        return user.rc;
    read_plugin(&user, &config->plugin);
    const struct lp_node *old = value_in(&user, user.settings, "auth-provider", LP_NODE_MAP)
                                    ?: scalar_of(&user, "username");
    if (old && !config->plugin.argv)
        refuse(&user, old,
               "%s: this old way to log in is not supported; use a token, a client "
               "certificate or an exec plugin",
               old->key);
    return user.rc;
}

static int read_context(const struct files *files, const struct lp_node *name,
                        struct lp_kube_config *config, struct lp_error *err)
{
    struct entry context = find_entry(files, "context", name, err);
    const struct lp_node *cluster = scalar_of(&context, "cluster");
    const struct lp_node *user = scalar_of(&context, "user");
    config->context = lp_strdup(name->text);
    config->namespace = copy_of(&context, "namespace");
    if (!cluster)
        return refuse(&context, name, "the context \"%s\" names no cluster", name->text);
    int rc = context.rc < 0 ? context.rc : read_cluster(files, cluster, config, err);
    return rc < 0 || !user ? rc : read_user(files, user, config, err);
}

/* Files. */

static void files_done(struct files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].path);
        lp_node_free(files->items[i].document);
    }
    free(files->items);
}

static char *absolute(const char *path)
{
    const char *home = getenv("HOME");
    if (home && strncmp(path, "~/", 2) == 0)
        return lp_format("%s%s", home, path + 1);
    LP_AUTO(lp_freep) char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    return *path == '/' ? lp_strdup(path) : lp_format("%s/%s", folder ?: ".", path);
}

static int load_file(struct file *file, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    if (lp_input_read(file->path, FILE_BYTES_MAX, &input, err) < 0 ||
        lp_yaml_parse(&input, &file->document, err) < 0)
        return -EINVAL;
    const char *kind = lp_node_text(file->document, "kind");
    if ((file->document->kind != LP_NODE_MAP && file->document->kind != LP_NODE_NULL) ||
        (kind && *kind && strcmp(kind, "Config") != 0))
        return lp_node_invalid(file->document, err,
                               "this is not a kubeconfig, which has clusters, users and contexts");
    return 0;
}

/* Passes over those that do not exist. */
static int load_files(const char *paths, struct files *files, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(paths);
    int rc = 0;
    for (char *rest = copy, *name = NULL; rc == 0 && (name = strsep(&rest, ":"));) {
        LP_AUTO(lp_freep) char *path = absolute(name);
        if (!*name || (access(path, F_OK) < 0 && errno == ENOENT))
            continue;
        struct file *file = LP_APPEND(files->items, files->count);
        file->path = LP_TAKE(path);
        rc = load_file(file, err);
    }
    return rc;
}

static int read_files(const struct files *files, const char *context, struct lp_kube_config *config,
                      struct lp_error *err)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer paths = {0};
    struct entry top = {.err = err};
    const struct lp_node *current = NULL;
    for (size_t i = 0; i < files->count; i++) {
        lp_buffer_add_text(&paths, i > 0 ? ":" : "");
        lp_buffer_add_text(&paths, files->items[i].path);
        top.settings = files->items[i].document;
        current = current ?: scalar_of(&top, "current-context");
    }
    config->kubeconfig = lp_strdup(lp_buffer_terminate(&paths).data);
    LP_AUTO(lp_node_freep)
    struct lp_node *given = context ? lp_node_string(context, config->kubeconfig) : NULL;
    if (top.rc == 0 && !given && !current)
        return lp_error_invalid(err, "%s: there is no current-context; name a context in the plan",
                                config->kubeconfig);
    return top.rc < 0 ? top.rc : read_context(files, given ?: current, config, err);
}

static int read_service_account(const char *host, const char *port, struct lp_kube_config *config,
                                struct lp_error *err)
{
    config->server = lp_format(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    config->token_file = lp_strdup(ACCOUNT_FOLDER "/token");
    LP_AUTO(lp_freep) char *name = NULL;
    if (read_text(ACCOUNT_FOLDER "/ca.crt", &config->authority_pem, err) < 0 ||
        read_text(ACCOUNT_FOLDER "/namespace", &name, err) < 0)
        return lp_error_wrap(err, -EINVAL,
                             "there is no kubeconfig, and this pod has no service account's token");
    config->namespace = lp_strndup(name ?: "", strcspn(name ?: "", " \n"));
    return 0;
}

int lp_kube_config_load(const struct lp_kube_source *source, struct lp_kube_config *out,
                        struct lp_error *err)
{
    const char *named = source->kubeconfig ?: getenv("KUBECONFIG");
    const bool is_named = named && *named;
    const char *paths = is_named ? named : "~/.kube/config";
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    LP_AUTO(files_done) struct files files = {0};
    LP_AUTO(lp_kube_config_done) struct lp_kube_config config = {0};
    int rc = load_files(paths, &files, err);
    if (rc < 0)
        return rc;
    if (files.count > 0)
        rc = read_files(&files, source->context, &config, err);
    /* Whoever names a file or a context does not mean the cluster that we happen to run in. */
    else if (host && *host && port && *port && !is_named && !source->context)
        rc = read_service_account(host, port, &config, err);
    else
        rc = lp_error_invalid(err, "there is no kubeconfig at %s%s", paths,
                              is_named ? "" : "; KUBECONFIG can name another place");
    if (rc == 0)
        *out = LP_MOVE(config);
    return rc;
}
