#include "providers/kubernetes/api.h"

#include <assert.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/sanitize.h"
#include "net/url.h"
#include "plan/secrets.h"
#include "providers/kubernetes/credential.h"

/* The server gives up on a call after a minute, and then says so. */
#define REQUEST_TIMEOUT_NS (70 * LP_S)
/* A cluster that has never answered is more likely mistyped than busy. */
#define FIRST_CONTACT_RETRIES 1
#define PAGE_ITEMS 500
#define LIST_STARTS 4
#define MESSAGE_BYTES_MAX 800

struct lp_kube {
    struct lp_kube_config config;
    const struct lp_retry *policy;
    struct lp_kube_login login;
    struct lp_rest *rest;
    struct lp_url url;
    char *base;    /* The server's URL, with the name that its certificate must have. */
    char *version; /* NULL until it has answered. */
    _Atomic uint64_t throttled_count, throttled_ns;
};

/* Objects. */

const char *lp_kube_label(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(lp_json_at(object, "metadata.labels"), key));
}

const json_t *lp_kube_condition(const json_t *object, const char *type)
{
    const json_t *conditions = lp_json_at(object, "status.conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++)
        if (lp_json_has_text(json_array_get(conditions, i), "type", type))
            return json_array_get(conditions, i);
    return NULL;
}

/* Refusals. */

/* One line with no secret in it. */
static char *plain_words(const char *text)
{
    LP_AUTO(lp_freep) char *words = lp_secrets_hide_known(text);
    size_t size = 0;
    for (const char *c = words; *c && size < MESSAGE_BYTES_MAX; c++)
        if (!lp_is_space(*c) || (size > 0 && words[size - 1] != ' '))
            words[size++] = (char)(lp_is_space(*c) ? ' ' : *c);
    words[size - (size > 0 && words[size - 1] == ' ')] = '\0';
    return lp_sanitize_line(words);
}

/* Only the message tells a 403's causes apart. */
static int code_of(int status, const json_t *body, const char *message)
{
    switch (status) {
    case 401:
        return -EKEYEXPIRED;
    case 403:
        if (strstr(message, "exceeded quota") || strstr(message, "failed quota"))
            return -EDQUOT;
        return !body || (strstr(message, "User \"") && strstr(message, "\" cannot ")) ? -EACCES
                                                                                      : -EPERM;
    case 404:
        return -ENOENT;
    case 409:
        return lp_json_has_text(body, "reason", "AlreadyExists") ? -EEXIST : -EBUSY;
    case 410:
        return -ESTALE;
    case 429:
        return -EAGAIN;
    default:
        return status >= 500 ? -ECONNRESET : -EBADMSG;
    }
}

static int refuse(int status, const json_t *body, const char *text, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *words = plain_words(text);
    return lp_error_set(err, code_of(status, body, text), "%s%s(HTTP %d)", words, *words ? " " : "",
                        status);
}

int lp_kube_status_error(const json_t *status, struct lp_error *err)
{
    return refuse((int)json_integer_value(json_object_get(status, "code")), status,
                  lp_json_text_at(status, "message") ?: "", err);
}

int lp_kube_refusal(int status, const char *body, size_t size, struct lp_error *err)
{
    json_auto_t *parsed = json_loadb(body, size, 0, NULL);
    const char *message = lp_json_text_at(parsed, "message");
    LP_AUTO(lp_freep) char *text = lp_strndup(body, size);
    bool is_page = text[strspn(text, " \t\r\n")] == '<';
    return message ? refuse(status, parsed, message, err)
                   : refuse(status, NULL, is_page ? "the answer is a web page" : text, err);
}

/* 299 - "TEXT", in which a backslash escapes the next character. */
static void keep_warning(const char *header, struct lp_kube_call_info *info)
{
    const char *at = header ? strchr(header, '"') : NULL;
    LP_AUTO(lp_buffer_done) struct lp_buffer text = {0};
    for (at = at ? at + 1 : ""; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
        lp_buffer_add_byte(&text, *at);
    }
    LP_AUTO(lp_freep) char *words = plain_words(lp_buffer_terminate(&text).data);
    snprintf(info->warning, sizeof(info->warning), "%s", words);
}

/* Calls. */

/* What says who we are and whom we call. */
struct identity {
    struct lp_kube_credential credential;
    char **headers; /* Ends with NULL, which is counted. */
    size_t header_count;
};

static void identity_done(struct identity *identity)
{
    lp_kube_credential_done(&identity->credential);
    lp_free_texts(identity->headers, identity->header_count);
}

/* As with kubectl, no credential travels without TLS: such a server is `kubectl proxy`. */
static int identify(struct lp_kube *cluster, uint64_t refused, struct identity *identity,
                    struct lp_error *err)
{
    int rc = cluster->url.tls
                 ? lp_kube_login_get(&cluster->login, refused, &identity->credential, err)
                 : 0;
    *LP_APPEND(identity->headers, identity->header_count) =
        lp_format("Host: %s", cluster->url.authority);
    if (identity->credential.token)
        *LP_APPEND(identity->headers, identity->header_count) =
            lp_format("Authorization: Bearer %s", identity->credential.token);
    for (char **line = cluster->config.impersonation; line && *line; line++)
        *LP_APPEND(identity->headers, identity->header_count) = lp_strdup(*line);
    *LP_APPEND(identity->headers, identity->header_count) = NULL;
    return rc;
}

static bool is_cancelled(const void *policy)
{
    struct lp_error unused;
    return lp_retry_check(policy, &unused) < 0;
}

static struct lp_rest_request request_as(const struct lp_retry *policy,
                                         const struct identity *identity, const char *method,
                                         const char *url)
{
    return (struct lp_rest_request){
        .method = method,
        .url = url,
        .headers = (const char *const *)identity->headers,
        .cert_pem = identity->credential.certificate_pem,
        .key_pem = identity->credential.key_pem,
        .is_cancelled = is_cancelled,
        .context = policy,
    };
}

/* A call's state from try to try. */
struct attempt {
    const struct lp_kube_call *call;
    const struct lp_retry *policy;
    char *url, *body;
    uint64_t credential, refused_credential; /* Their numbers. */
    uint32_t retries;
    struct lp_kube_call_info info;
    struct lp_rest_reply reply;
};

static void attempt_done(struct attempt *attempt)
{
    if (attempt->call->info)
        *attempt->call->info = attempt->info;
    free(attempt->url);
    free(attempt->body);
    lp_rest_reply_done(&attempt->reply);
}

static int try_once(struct lp_kube *cluster, struct attempt *attempt, struct lp_error *err)
{
    const struct lp_kube_call *call = attempt->call;
    struct lp_kube_call_info *info = &attempt->info;
    struct lp_rest_reply *reply = &attempt->reply;
    lp_rest_reply_done(reply);
    LP_AUTO(identity_done) struct identity identity = {0};
    int rc = identify(cluster, attempt->refused_credential, &identity, err);
    if (rc < 0)
        return rc;
    attempt->credential = identity.credential.number;
    struct lp_rest_request request =
        request_as(attempt->policy, &identity, call->method, attempt->url);
    request.body = attempt->body;
    request.content_type =
        strcmp(call->method, "PATCH") == 0 ? "application/merge-patch+json" : NULL;
    request.wanted_header = "Warning";
    request.repeatable = !call->once;
    request.stream = call->stream;
    request.timeout_ns = call->timeout_ns ?: attempt->policy->call_timeout_ns;
    if (call->stream) /* A watch has its own way to stop, and outlasts a Ctrl-C. */
        request.is_cancelled = NULL;

    info->sent_ns = lp_now_ns();
    rc = lp_rest_send(cluster->rest, &request, reply, err);
    info->answered_ns = lp_now_ns();
    info->retry_after_ns = reply->retry_after_ns;
    if (rc == 0) {
        info->sent_ns = reply->sent_ns;
        keep_warning(reply->header, info);
        if (reply->status < 200 || reply->status >= 300)
            rc = lp_kube_refusal(reply->status, reply->body, reply->size, err);
    }
    info->maybe_done |= rc == -ECONNRESET || reply->resent;
    return rc == -ECANCELED ? lp_retry_check(attempt->policy, err) ?: rc : rc;
}

static int wait_out_throttling(struct lp_kube *cluster, struct attempt *attempt,
                               struct lp_error *err)
{
    struct lp_kube_call_info *info = &attempt->info;
    struct lp_kube_throttling *throttled = &info->throttled;
    const bool gives_up = throttled->ns >= attempt->policy->timeout_ns;
    const uint32_t retry = info->retry_after_ns ? 0 : (uint32_t)throttled->count;
    int rc = gives_up
                 ? lp_error_wrap(err, -EAGAIN, "refused %zu times", (size_t)throttled->count + 1)
                 : lp_retry_pause(attempt->policy, lp_retry_backoff_ns(retry, info->retry_after_ns),
                                  err);
    const uint64_t lost_ns = lp_now_ns() - info->sent_ns;
    throttled->count++;
    throttled->ns += lost_ns;
    cluster->throttled_count++;
    cluster->throttled_ns += lost_ns;
    return rc;
}

/* 0 if the try that failed with `rc` is to be repeated now. */
static int prepare_repeat(struct lp_kube *cluster, struct attempt *attempt, int rc,
                          struct lp_error *err)
{
    if (attempt->reply.status == 401 && !attempt->refused_credential && attempt->credential &&
        lp_kube_login_renews(&cluster->login)) {
        attempt->refused_credential = attempt->credential;
        return 0;
    }
    if (attempt->call->stream)
        return rc;
    if (rc == -EAGAIN)
        return wait_out_throttling(cluster, attempt, err);
    const uint32_t most = cluster->version || attempt->reply.status ? attempt->policy->retries
                                                                    : FIRST_CONTACT_RETRIES;
    if ((rc != -ECONNRESET && rc != -ECONNREFUSED) || attempt->call->once ||
        attempt->retries >= most)
        return rc;
    return lp_retry_pause(attempt->policy,
                          lp_retry_backoff_ns(attempt->retries++, attempt->info.retry_after_ns),
                          err);
}

static int exchange(struct lp_kube *cluster, struct attempt *attempt, struct lp_error *err)
{
    const struct lp_kube_call *call = attempt->call;
    attempt->url = lp_format("%s%s", cluster->base, call->path);
    attempt->body = call->body ? json_dumps(call->body, JSON_COMPACT) : NULL;
    int rc = call->stream ? 0 : lp_retry_check(attempt->policy, err);
    while (rc == 0 && (rc = try_once(cluster, attempt, err)) < 0)
        if ((rc = prepare_repeat(cluster, attempt, rc, err)) < 0)
            break;
    /* A Status names its object; nothing else says what was asked. */
    if (rc == -ECONNRESET || rc == -ECONNREFUSED || rc == -EPROTO || rc == -EAGAIN)
        lp_error_prefix(err, "%s %.*s", call->method, (int)strcspn(call->path, "?"), call->path);
    return rc;
}

int lp_kube_call(struct lp_kube *cluster, const struct lp_kube_call *call, json_t **out,
                 struct lp_error *err)
{
    LP_AUTO(attempt_done)
    struct attempt attempt = {call, .policy = call->policy ?: cluster->policy};
    int rc = exchange(cluster, &attempt, err);
    if (rc < 0 || !out)
        return rc;
    json_t *answer = json_loadb(attempt.reply.body, attempt.reply.size, JSON_ALLOW_NUL, NULL);
    attempt.info.maybe_done |= !answer;
    if (!answer)
        return lp_error_set(err, -EPROTO, "%s %.*s: the answer is not JSON, so not from Kubernetes",
                            call->method, (int)strcspn(call->path, "?"), call->path);
    *out = answer;
    return 0;
}

int lp_kube_send(struct lp_kube *cluster, const char *method, json_t *body, json_t **out,
                 struct lp_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *path = lp_vformat(format, arguments);
    va_end(arguments);
    int rc = lp_kube_call(cluster, &(struct lp_kube_call){method, path, .body = body}, out, err);
    json_decref(body);
    return rc;
}

bool lp_kube_answers(struct lp_kube *cluster, const struct lp_retry *policy, uint64_t timeout_ns)
{
    const struct lp_kube_call call = {"GET", "/version", .once = true, .timeout_ns = timeout_ns,
                                      .policy = policy};
    const int rc = lp_kube_call(cluster, &call, NULL, &(struct lp_error){0});
    return rc != -ECONNRESET && rc != -ECONNREFUSED;
}

/* Collections. */

static bool has_labels_of(const json_t *found, const json_t *ours)
{
    json_t *labels = lp_json_at(ours, "metadata.labels");
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (labels, key, value) {
        if (!json_equal(value, json_object_get(lp_json_at(found, "metadata.labels"), key)))
            return false;
    }
    return json_object_size(labels) > 0;
}

int lp_kube_create(struct lp_kube *cluster, const char *collection, const json_t *object,
                   struct lp_kube_call_info *info, json_t **out, struct lp_error *err)
{
    struct lp_kube_call_info own_info;
    LP_AUTO(lp_freep) char *path = lp_format("%s?fieldValidation=Strict", collection);
    const struct lp_kube_call call = {"POST", path, object, .info = info ?: &own_info};
    int rc = lp_kube_call(cluster, &call, out, err);
    /* Creates that count against one quota conflict over its status. */
    for (uint32_t retry = 0; rc == -EBUSY && retry < cluster->policy->retries; retry++)
        rc = lp_retry_pause(cluster->policy, lp_retry_backoff_ns(retry, 0), err)
                 ?: lp_kube_call(cluster, &call, out, err);
    /* A quota is checked before the name, so what we made may be what has filled it. */
    if ((rc != -EEXIST && rc != -EDQUOT) || !call.info->maybe_done)
        return rc;
    LP_AUTO(lp_freep) char *name = lp_rest_escape(lp_json_text_at(object, "metadata.name") ?: "");
    json_auto_t *found = NULL;
    struct lp_error unused;
    if (lp_kube_send(cluster, "GET", NULL, &found, &unused, "%s/%s", collection, name) < 0 ||
        !has_labels_of(found, object))
        return rc;
    if (out)
        *out = LP_TAKE(found);
    return 0;
}

int lp_kube_delete(struct lp_kube *cluster, const char *collection, const char *name,
                   const char *uid, enum lp_kube_deletion how, struct lp_kube_call_info *info,
                   struct lp_error *err)
{
    /* Any of these would make it the path of a whole collection, or of a namespace. */
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return lp_error_set(err, -EBADMSG, "\"%s\" is not an object's name", name);
    json_auto_t *options = json_pack("{ss s{so}}", "propagationPolicy",
                                     how == LP_KUBE_FOREGROUND ? "Foreground" : "Background",
                                     "preconditions", "uid", lp_json_string(uid));
    if (how == LP_KUBE_FORCED)
        lp_json_put(options, "gracePeriodSeconds", json_integer(0));
    LP_AUTO(lp_freep) char *escaped = lp_rest_escape(name);
    LP_AUTO(lp_freep) char *path = lp_format("%s/%s", collection, escaped);
    int rc = lp_kube_call(cluster, &(struct lp_kube_call){"DELETE", path, options, .info = info},
                          NULL, err);
    /* A conflict is another uid, or a namespace that is being emptied already. */
    return rc == -ENOENT || rc == -EBUSY ? 0 : rc;
}

char *lp_kube_query(const char *collection, struct lp_kube_selector selector)
{
    assert((!selector.labels || *selector.labels) && (!selector.fields || *selector.fields));
    LP_AUTO(lp_freep) char *labels = selector.labels ? lp_rest_escape(selector.labels) : NULL;
    LP_AUTO(lp_freep) char *fields = selector.fields ? lp_rest_escape(selector.fields) : NULL;
    return lp_format("%s?%s%s%s%s%s%s", collection, labels ? "labelSelector=" : "", labels ?: "",
                     labels ? "&" : "", fields ? "fieldSelector=" : "", fields ?: "",
                     fields ? "&" : "");
}

static int list_pages(struct lp_kube *cluster, const char *query, json_t *items, char **out_version,
                      struct lp_error *err)
{
    LP_AUTO(lp_freep) char *token = NULL;
    for (;;) {
        json_auto_t *page = NULL;
        int rc = lp_kube_send(cluster, "GET", NULL, &page, err, "%slimit=%d%s%s", query, PAGE_ITEMS,
                              token ? "&continue=" : "", token ?: "");
        if (rc < 0)
            return rc;
        json_array_extend(items, json_object_get(page, "items"));
        LP_AUTO(lp_freep) char *previous = token;
        token = lp_rest_escape(lp_json_text_at(page, "metadata.continue") ?: "");
        if (!json_object_get(page, "items") || (previous && strcmp(token, previous) == 0))
            return lp_error_set(err, -EPROTO, "%.*s: the answer is not the next page of a list",
                                (int)strcspn(query, "?"), query);
        if (!*token && out_version)
            *out_version = lp_strdup(lp_json_text_at(page, "metadata.resourceVersion") ?: "");
        if (!*token)
            return 0;
    }
}

int lp_kube_list(struct lp_kube *cluster, const char *collection, struct lp_kube_selector selector,
                 json_t **out, char **out_version, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *query = lp_kube_query(collection, selector);
    json_auto_t *items = json_array();
    int rc = -ESTALE;
    for (int starts = 0; rc == -ESTALE && starts < LIST_STARTS; starts++) {
        json_array_clear(items);
        rc = list_pages(cluster, query, items, out_version, err);
    }
    if (rc == 0)
        *out = LP_TAKE(items);
    return rc;
}

/* Connections. */

static const char *path_prefix(const struct lp_kube *cluster)
{
    return strcmp(cluster->url.target, "/") == 0 ? "" : cluster->url.target;
}

int lp_kube_connect(struct lp_kube *cluster, const struct lp_retry *policy, bool renew,
                    struct lp_kube_connection *out, struct lp_error *err)
{
    LP_AUTO(identity_done) struct identity identity = {0};
    int rc = identify(cluster, renew ? UINT64_MAX : 0, &identity, err);
    const struct lp_rest_request request = request_as(policy, &identity, "GET", cluster->base);
    void *handle = NULL;
    if (rc == 0)
        rc = lp_rest_connect(cluster->rest, &request, &handle, err);
    if (rc < 0)
        return rc == -ECANCELED ? lp_retry_check(policy, err) ?: rc : rc;
    LP_AUTO(lp_buffer_done) struct lp_buffer headers = {0};
    for (char **line = identity.headers; *line; line++) {
        lp_buffer_add_text(&headers, *line);
        lp_buffer_add_text(&headers, "\r\n");
    }
    lp_buffer_add_text(&headers, "User-Agent: longpole/" LP_VERSION "\r\n");
    *out = (struct lp_kube_connection){.handle = handle,
                                       .prefix = lp_strdup(path_prefix(cluster)),
                                       .headers = lp_strdup(lp_buffer_terminate(&headers).data)};
    curl_easy_getinfo(handle, CURLINFO_ACTIVESOCKET, &out->fd);
    return 0;
}

void lp_kube_connection_done(struct lp_kube_connection *connection)
{
    curl_easy_cleanup(connection->handle);
    free(connection->prefix);
    free(connection->headers);
    *connection = (struct lp_kube_connection){.fd = -1};
}

/* Clusters. */

static char *authority_of(const char *host, uint16_t port)
{
    return lp_format(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static bool is_loopback(const char *host)
{
    return strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (strncmp(host, "127.", 4) == 0 && !host[strspn(host, "0123456789.")]);
}

static void open_client(struct lp_kube *cluster)
{
    const struct lp_kube_config *config = &cluster->config;
    const struct lp_url *url = &cluster->url;
    const char *name = url->tls ? config->tls_server_name : NULL;
    LP_AUTO(lp_freep) char *real = authority_of(url->host, url->port);
    LP_AUTO(lp_freep) char *named = authority_of(name ?: url->host, url->port);
    cluster->base =
        lp_format("%s://%s%s", url->tls ? "https" : "http", named, path_prefix(cluster));
    cluster->rest = lp_rest_open(&(struct lp_rest_settings){
        .ca_pem = config->authority_pem,
        .insecure = config->insecure,
        .timeout_ns = REQUEST_TIMEOUT_NS,
        /* kubectl too takes no proxy from the environment for a cluster on this machine. */
        .proxy = config->proxy_url
                     ?: is_loopback(url->host) ? ""
                                               : NULL,
        .connect_to = name ? real : NULL,
        .http1 = true,
    });
}

static int make_contact(struct lp_kube *cluster, struct lp_error *err)
{
    json_auto_t *answer = NULL;
    int rc = lp_kube_send(cluster, "GET", NULL, &answer, err, "/version");
    if (rc == 0 && !lp_json_text_at(answer, "gitVersion"))
        rc = lp_error_set(err, -EPROTO, "this is not a Kubernetes API server");
    if (rc == 0 || rc == -EACCES) { /* A hardened cluster may keep its version to itself. */
        cluster->version = lp_sanitize_line(lp_json_text_at(answer, "gitVersion") ?: "unknown");
        return 0;
    }
    if (rc == -EINTR || rc == -ECANCELED)
        return rc;
    const struct lp_kube_config *config = &cluster->config;
    bool is_ours = rc != -ECONNREFUSED && rc != -ECONNRESET && rc != -EAGAIN;
    if (!config->context)
        return lp_error_wrap(err, is_ours ? -EINVAL : rc, "this pod's cluster, %s", config->server);
    return lp_error_wrap(err, is_ours ? -EINVAL : rc, "context \"%s\", %s", config->context,
                         config->server);
}

int lp_kube_reopen(const struct lp_kube_source *source, const char *server,
                   const struct lp_retry *policy, struct lp_kube **out, struct lp_error *err)
{
    LP_AUTO(lp_kube_closep) struct lp_kube *cluster = lp_alloc(sizeof(*cluster));
    cluster->policy = policy;
    lp_kube_login_init(&cluster->login, &cluster->config, policy);
    if (lp_kube_config_load(source, &cluster->config, err) < 0 ||
        lp_url_parse(cluster->config.server, &cluster->url, err) < 0)
        return -EINVAL;
    if (server && strcmp(server, cluster->config.server) != 0)
        return lp_error_set(err, -EXDEV, "the run was on %s, but its context now leads to %s",
                            server, cluster->config.server);
    open_client(cluster);
    int rc = make_contact(cluster, err);
    if (rc == 0)
        *out = LP_TAKE(cluster);
    return rc;
}

int lp_kube_open(const struct lp_kube_source *source, const struct lp_retry *policy,
                 struct lp_kube **out, struct lp_error *err)
{
    return lp_kube_reopen(source, NULL, policy, out, err);
}

void lp_kube_close(struct lp_kube *cluster)
{
    if (!cluster)
        return;
    lp_rest_close(cluster->rest);
    lp_kube_login_done(&cluster->login);
    lp_kube_config_done(&cluster->config);
    lp_url_done(&cluster->url);
    free(cluster->base);
    free(cluster->version);
    free(cluster);
}

void lp_kube_closep(struct lp_kube **cluster)
{
    lp_kube_close(*cluster);
}

const struct lp_kube_config *lp_kube_config_of(const struct lp_kube *cluster)
{
    return &cluster->config;
}

const struct lp_retry *lp_kube_policy(const struct lp_kube *cluster)
{
    return cluster->policy;
}

const char *lp_kube_version(const struct lp_kube *cluster)
{
    return cluster->version;
}

struct lp_kube_throttling lp_kube_throttled(struct lp_kube *cluster)
{
    return (struct lp_kube_throttling){cluster->throttled_count, cluster->throttled_ns};
}
