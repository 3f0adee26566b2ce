#include "providers/openstack/api.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/sanitize.h"

#define SHORT_BYTES 8
#define MESSAGE_MAX_BYTES 400
/* Where a gateway gave up on a call, the service may still be at work on it. */
#define IN_DOUBT_PAUSE_NS (2 * LP_S)
/* A cloud that has never answered is more likely mistyped than busy. */
#define FIRST_CONTACT_RETRIES 2
/* Neutron counts what another call is making twice, as reserved and as used, until that ends. */
#define QUOTA_RETRIES 4
#define REQUEST_TIMEOUT_NS (120 * LP_S)
/* A service that does not answer may be one that the run has no use for. */
#define DISCOVERY_TIMEOUT_NS (10 * LP_S)
/* The newest that the calls here were written for; they also work with none. */
#define COMPUTE_VERSION 60

/* Redaction. */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char **secrets;
static size_t secret_count;

void lp_os_redact_add(const char *secret)
{
    if (!secret || !*secret)
        return;
    pthread_mutex_lock(&lock);
    *LP_APPEND(secrets, secret_count) = lp_strdup(secret);
    pthread_mutex_unlock(&lock);
}

/* The length of the longest secret that begins at `at`, or 0. */
static size_t secret_at(const char *text, const char *at)
{
    size_t longest = 0;
    for (size_t i = 0; i < secret_count; i++) {
        size_t length = *at == *secrets[i] ? strlen(secrets[i]) : 0;
        if (length <= longest || strncmp(at, secrets[i], length) != 0)
            continue;
        bool in_word =
            (at > text && isalnum((unsigned char)at[-1])) || isalnum((unsigned char)at[length]);
        if (length >= SHORT_BYTES || !in_word)
            longest = length;
    }
    return longest;
}

char *lp_os_redact(const char *text)
{
    char *copy;
    size_t size;
    FILE *out = lp_memory_stream(&copy, &size);
    pthread_mutex_lock(&lock);
    for (const char *at = text; *at;) {
        size_t length = secret_at(text, at);
        if (length > 0)
            fputs("***", out);
        else
            fputc(*at, out);
        at += LP_MAX(length, 1);
    }
    pthread_mutex_unlock(&lock);
    fclose(out);
    return copy;
}

/* Replies. */

/* {"error": {"message": ...}}, {"NeutronError": {...}}, {"badRequest": {...}} and the like. */
static const char *find_message(json_t *body)
{
    const char *message = lp_json_text_at(body, "message");
    for (void *at = json_object_iter(body); at && !message; at = json_object_iter_next(body, at))
        message = lp_json_text_at(json_object_iter_value(at), "message");
    return message;
}

/* One line, without the tags of a page of HTML. */
static char *plain_words(const char *text)
{
    LP_AUTO(lp_freep) char *words = lp_os_redact(text);
    bool is_page = words[strspn(words, " \t\r\n")] == '<';
    bool in_tag = false;
    size_t size = 0;
    for (const char *c = words; *c && size < MESSAGE_MAX_BYTES; c++) {
        in_tag |= is_page && *c == '<';
        bool is_gap = in_tag || isspace((unsigned char)*c);
        in_tag &= *c != '>';
        if (!is_gap)
            words[size++] = *c;
        else if (size > 0 && words[size - 1] != ' ')
            words[size++] = ' ';
    }
    while (size > 0 && strchr(" .", words[size - 1])) /* It goes inside a sentence. */
        size--;
    words[size] = '\0';
    return lp_sanitize_line(words);
}

static int code_of(const struct lp_rest_reply *reply, const json_t *body, const char *message)
{
    switch (reply->status) {
    case 401:
        return -EKEYEXPIRED;
    case 403:
        return strcasestr(message, "quota exceeded") ? -EDQUOT : -EACCES;
    case 404:
        return -ENOENT;
    case 409:
        return lp_json_has_text(body, "NeutronError.type", "OverQuota") ? -EDQUOT : -EBUSY;
    case 413: /* Cinder's, which comes with "Retry-After: 0". */
        return reply->retry_after_ns > 0 ? -EAGAIN : -EDQUOT;
    case 408:
    case 429:
        return -EAGAIN;
    case 501:
        return -ENOSYS;
    default:
        return reply->status >= 500 ? -ECONNRESET : -EBADMSG;
    }
}

static json_t *parse(const struct lp_rest_reply *reply)
{
    if (reply->size == 0)
        return json_null();
    /* Neutron counts the addresses of an IPv6 subnet in more than 64 bits. */
    return json_loadb(reply->body, reply->size, JSON_ALLOW_NUL, NULL)
               ?: json_loadb(reply->body, reply->size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL,
                             NULL);
}

int lp_os_reply_read(const struct lp_rest_reply *reply, json_t **out, struct lp_error *err)
{
    json_auto_t *body = parse(reply);
    if (reply->status >= 200 && reply->status <= 299) {
        if (out && !body)
            return lp_error_set(err, -ECONNRESET, "%d, but the reply is not JSON", reply->status);
        if (out)
            *out = LP_TAKE(body);
        return 0;
    }
    const char *message = find_message(body);
    LP_AUTO(lp_freep) char *words = plain_words(message ? message : reply->body);
    return lp_error_set(err, code_of(reply, body, words), "%d%s%s", reply->status,
                        *words ? " " : "", words);
}

/* Tokens. */

/* {"id": ...}, or {"name": ..., "domain": ...}, for "user" or "project". */
static json_t *identify(const struct lp_os_credentials *credentials, const char *what)
{
    bool is_user = strcmp(what, "user") == 0;
    const char *id = lp_os_credentials_get(credentials, is_user ? "user_id" : "project_id");
    if (id)
        return json_pack("{so}", "id", lp_json_string(id));
    const char *name = lp_os_credentials_get(credentials, is_user ? "username" : "project_name");
    const char *domain_id =
        lp_os_credentials_get(credentials, is_user ? "user_domain_id" : "project_domain_id");
    const char *domain_name =
        lp_os_credentials_get(credentials, is_user ? "user_domain_name" : "project_domain_name");
    json_t *domain =
        domain_name ? json_pack("{so}", "name", lp_json_string(domain_name))
                    : json_pack("{so}", "id", lp_json_string(domain_id ? domain_id : "default"));
    return json_pack("{soso}", "name", lp_json_string(name), "domain", domain);
}

/* Takes `user` and `project`. */
static json_t *by_password(json_t *user, const char *password, json_t *project)
{
    lp_os_redact_add(password);
    lp_json_put(user, "password", lp_json_string(password));
    return json_pack("{s{s{s[s]s{so}}s{so}}}", "auth", "identity", "methods", "password",
                     "password", "user", user, "scope", "project", project);
}

static json_t *by_application(const struct lp_os_credentials *credentials, const char *secret)
{
    lp_os_redact_add(secret);
    const char *id = lp_os_credentials_get(credentials, "application_credential_id");
    const char *name = lp_os_credentials_get(credentials, "application_credential_name");
    json_t *method = id ? json_pack("{so}", "id", lp_json_string(id))
                        : json_pack("{soso}", "name", lp_json_string(name), "user",
                                    identify(credentials, "user"));
    lp_json_put(method, "secret", lp_json_string(secret));
    return json_pack("{s{s{s[s]so}}}", "auth", "identity", "methods", "application_credential",
                     "application_credential", method);
}

static struct lp_os_login *new_login(struct lp_os_cloud *cloud, json_t *request)
{
    struct lp_os_login *login = lp_alloc(sizeof(*login));
    login->cloud = cloud;
    login->request = request;
    pthread_mutex_init(&login->lock, NULL);
    return login;
}

/* Neither asks the cloud for anything yet. */
static struct lp_os_login *login_own(struct lp_os_cloud *cloud)
{
    const struct lp_os_credentials *credentials = &cloud->credentials;
    const char *secret = lp_os_credentials_get(credentials, "application_credential_secret");
    if (secret)
        return new_login(cloud, by_application(credentials, secret));
    return new_login(cloud, by_password(identify(credentials, "user"),
                                        lp_os_credentials_get(credentials, "password"),
                                        identify(credentials, "project")));
}

struct lp_os_login *lp_os_login_as(struct lp_os_cloud *cloud, const char *user_id,
                                   const char *password, const char *project_id)
{
    return new_login(cloud, by_password(json_pack("{ss}", "id", user_id), password,
                                        json_pack("{ss}", "id", project_id)));
}

void lp_os_login_free(struct lp_os_login *login)
{
    if (!login)
        return;
    pthread_mutex_destroy(&login->lock);
    json_decref(login->request);
    json_decref(login->details);
    free(login->token);
    free(login);
}

static time_t read_time(const char *text)
{
    struct tm parts = {0};
    return text && strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) : -1;
}

/* By Keystone's clock alone, which may differ from ours. A token must outlast the work that it
 * starts: Nova goes on using it while a server builds. */
static uint64_t renewal_time_ns(const json_t *token)
{
    time_t issued = read_time(lp_json_text_at(token, "issued_at"));
    time_t expires = read_time(lp_json_text_at(token, "expires_at"));
    if (issued < 0 || expires <= issued)
        return LP_NEVER;
    return lp_now_ns() + (uint64_t)LP_MIN(expires - issued, 86400) * LP_S / 2;
}

static int keep_token(struct lp_os_login *login, struct lp_rest_reply *reply, struct lp_error *err)
{
    json_auto_t *body = NULL;
    lp_os_redact_add(reply->header);
    int rc = lp_os_reply_read(reply, &body, err);
    if (rc < 0)
        return rc == -EKEYEXPIRED || rc == -ENOENT ? -EACCES : rc;
    json_t *token = lp_json_at(body, "token");
    if (!reply->header || !lp_json_text_at(token, "project.id"))
        return lp_error_set(err, -EPROTO, "the reply holds no token for a project");
    login->token = LP_TAKE(reply->header);
    login->renew_ns = renewal_time_ns(token);
    if (!login->details)
        login->details = json_incref(token);
    return 0;
}

static int renew(struct lp_os_login *login, uint64_t *out_retry_after_ns, struct lp_error *err)
{
    free(LP_TAKE(login->token));
    LP_AUTO(lp_freep) char *base = lp_os_catalog_auth_url(&login->cloud->credentials);
    LP_AUTO(lp_freep) char *url = lp_format("%s/auth/tokens", base);
    LP_AUTO(lp_freep) char *body = json_dumps(login->request, JSON_COMPACT);
    struct lp_rest_request request = {.method = "POST",
                                      .url = url,
                                      .body = body,
                                      .wanted_header = "X-Subject-Token",
                                      .timeout_ns = login->cloud->retry->call_timeout_ns};
    LP_AUTO(lp_rest_reply_done) struct lp_rest_reply reply = {0};
    int rc = lp_rest_send(login->cloud->rest, &request, &reply, err);
    *out_retry_after_ns = reply.retry_after_ns;
    if (rc == 0)
        rc = keep_token(login, &reply, err);
    return rc < 0 ? lp_error_wrap(err, rc, "log in at %s", base) : 0;
}

static int get_token(struct lp_os_login *login, char **out, uint64_t *out_retry_after_ns,
                     struct lp_error *err)
{
    pthread_mutex_lock(&login->lock);
    int rc =
        login->token && lp_now_ns() < login->renew_ns ? 0 : renew(login, out_retry_after_ns, err);
    if (rc == 0)
        *out = lp_strdup(login->token);
    pthread_mutex_unlock(&login->lock);
    return rc;
}

int lp_os_login_token(struct lp_os_login *login, char **out, struct lp_error *err)
{
    uint64_t retry_after_ns;
    return get_token(login, out, &retry_after_ns, err);
}

/* Has the next call get a new token, unless another thread has already replaced this one. */
static void login_discard(struct lp_os_login *login, const char *token)
{
    pthread_mutex_lock(&login->lock);
    if (login->token && strcmp(login->token, token) == 0)
        login->renew_ns = 0;
    pthread_mutex_unlock(&login->lock);
}

/* Calls and their retries. */

struct attempt {
    bool sent;
    uint64_t retry_after_ns;
};

static int make_url(const struct lp_os_call *call, char **out, struct lp_error *err)
{
    const struct lp_os_login *login = call->login;
    LP_AUTO(lp_os_endpoint_done) struct lp_os_endpoint endpoint = {0};
    int rc = lp_os_catalog_find(login->details, &login->cloud->credentials, call->service,
                                &endpoint, err);
    if (rc < 0)
        return rc;
    const char *version = endpoint.version ?: login->cloud->discovered[call->service] ?: "";
    bool in_project = endpoint.has_project && !call->unversioned;
    *out = lp_format("%s%s%s%s%s", endpoint.root, version, in_project ? "/" : "",
                     in_project ? lp_json_text_at(login->details, "project.id") : "", call->path);
    return 0;
}

static int send_with(const struct lp_os_call *call, const char *token, const char *url,
                     struct lp_rest_reply *reply, struct lp_error *err)
{
    const struct lp_os_cloud *cloud = call->login->cloud;
    LP_AUTO(lp_freep) char *authority = lp_format("X-Auth-Token: %s", token);
    LP_AUTO(lp_freep) char *version = NULL;
    LP_AUTO(lp_freep) char *older = NULL; /* Nova's own header, from before 2.27. */
    if (call->service == LP_OS_COMPUTE && cloud->compute_version > 0) {
        version = lp_format("OpenStack-API-Version: compute 2.%u", cloud->compute_version);
        older = lp_format("X-OpenStack-Nova-API-Version: 2.%u", cloud->compute_version);
    } else if (call->volume_version > 0) {
        version = lp_format("OpenStack-API-Version: volume 3.%u", call->volume_version);
    }
    const char *headers[] = {authority, version, older, NULL};
    LP_AUTO(lp_freep) char *body = call->body ? json_dumps(call->body, JSON_COMPACT) : NULL;
    struct lp_rest_request request = {.method = call->method,
                                      .url = url,
                                      .headers = headers,
                                      .body = body,
                                      .timeout_ns = cloud->retry->call_timeout_ns};
    return lp_rest_send(cloud->rest, &request, reply, err);
}

/* The document at a service's root, or NULL. Some services send theirs with the status 300. */
static json_t *fetch_versions(const struct lp_os_cloud *cloud, const char *root, const char *token)
{
    LP_AUTO(lp_freep) char *url = lp_format("%s/", root);
    LP_AUTO(lp_freep) char *authority = lp_format("X-Auth-Token: %s", token);
    const char *headers[] = {authority, NULL};
    struct lp_rest_request request = {
        .method = "GET", .url = url, .headers = headers, .timeout_ns = DISCOVERY_TIMEOUT_NS};
    LP_AUTO(lp_rest_reply_done) struct lp_rest_reply reply = {0};
    struct lp_error ignored;
    int rc = lp_rest_send(cloud->rest, &request, &reply, &ignored);
    return rc == 0 && reply.status <= 300 ? parse(&reply) : NULL;
}

/* Done at the first login, so that no call that is timed has to wait for it. */
static void discover_services(struct lp_os_cloud *cloud, const char *token)
{
    cloud->has_discovered = true;
    for (enum lp_os_service service = 0; service < LP_OS_SERVICE_COUNT; service++) {
        LP_AUTO(lp_os_endpoint_done) struct lp_os_endpoint endpoint = {0};
        struct lp_error ignored; /* The first call to the service reports it. */
        if (lp_os_catalog_find(cloud->login->details, &cloud->credentials, service, &endpoint,
                               &ignored) < 0)
            continue;
        if (service == LP_OS_COMPUTE)
            cloud->region = endpoint.region;
        if (endpoint.version)
            continue;
        json_auto_t *document = fetch_versions(cloud, endpoint.root, token);
        cloud->discovered[service] = lp_os_catalog_version(service, document);
    }
}

static int try_once(const struct lp_os_call *call, struct attempt *attempt, json_t **out,
                    struct lp_error *err)
{
    LP_AUTO(lp_freep) char *token = NULL;
    LP_AUTO(lp_freep) char *url = NULL;
    int rc = get_token(call->login, &token, &attempt->retry_after_ns, err);
    if (rc == 0 && !call->login->cloud->has_discovered)
        discover_services(call->login->cloud, token);
    if (rc == 0)
        rc = make_url(call, &url, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_rest_reply_done) struct lp_rest_reply reply = {0};
    rc = send_with(call, token, url, &reply, err);
    if (rc == 0)
        rc = lp_os_reply_read(&reply, out, err);
    *attempt = (struct attempt){.sent = true, .retry_after_ns = reply.retry_after_ns};
    if (rc == -EKEYEXPIRED)
        login_discard(call->login, token);
    if (rc == 0)
        return 0;
    return lp_error_wrap(err, rc, "%s: %s %.*s", lp_os_service_name(call->service), call->method,
                         (int)strcspn(call->path, "?"), call->path);
}

static bool is_transient(int rc)
{
    return rc == -EBUSY || rc == -EAGAIN || rc == -ECONNRESET || rc == -ECONNREFUSED ||
           rc == -EKEYEXPIRED || rc == -EDQUOT;
}

static uint32_t retries_for(const struct lp_os_call *call, int rc)
{
    uint32_t retries = call->once ? 0 : call->login->cloud->retry->retries;
    if (rc == -EKEYEXPIRED) /* Getting a new token does not use up a retry. */
        return retries + 1;
    if (rc == -EDQUOT)
        return call->service == LP_OS_NETWORKING ? LP_MIN(retries, QUOTA_RETRIES) : 0;
    bool has_answered = call->login->cloud->project_id || rc == -EAGAIN;
    return has_answered ? retries : LP_MIN(retries, FIRST_CONTACT_RETRIES);
}

int lp_os_call(const struct lp_os_call *call, json_t **out, struct lp_error *err)
{
    const struct lp_retry *policy = call->login->cloud->retry;
    typeof(call->find_done) find_done = call->find_done;
    bool in_doubt = false; /* Stays set: an early try may take effect late. */
    for (uint32_t retry = 0;; retry++) {
        struct attempt attempt = {0};
        int rc = try_once(call, &attempt, out, err);
        struct lp_error ignored; /* A refusal may only mean that an earlier try has worked. */
        bool is_last = !is_transient(rc) || retry >= retries_for(call, rc);
        if (rc < 0 && is_last && in_doubt && find_done(call->context, out, &ignored) > 0)
            return 0;
        if (is_last)
            return retry == 0 || !is_transient(rc)
                       ? rc
                       : lp_error_wrap(err, rc, "after %u tries", retry + 1);

        uint64_t pause_ns = lp_retry_backoff_ns(retry, attempt.retry_after_ns);
        if (find_done && attempt.sent && rc == -ECONNRESET) {
            in_doubt = true;
            pause_ns = LP_MAX(pause_ns, IN_DOUBT_PAUSE_NS);
        }
        rc = lp_retry_pause(policy, rc == -EKEYEXPIRED && retry == 0 ? 0 : pause_ns, err);
        if (rc == 0 && in_doubt)
            rc = find_done(call->context, out, err);
        if (rc != 0)
            return LP_MIN(rc, 0);
    }
}

int lp_os_send(struct lp_os_login *login, enum lp_os_service service, const char *method,
               json_t *body, json_t **out, struct lp_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *path = lp_vformat(format, arguments);
    va_end(arguments);
    struct lp_os_call call = {login, service, method, path, .body = body};
    int rc = lp_os_call(&call, out, err);
    json_decref(body);
    return rc;
}

static const char *next_link(const json_t *page, const char *plural)
{
    LP_AUTO(lp_freep) char *key = lp_format("%s_links", plural);
    const json_t *links = lp_json_at(page, key);
    for (size_t i = 0; i < json_array_size(links); i++)
        if (lp_json_has_text(json_array_get(links, i), "rel", "next"))
            return lp_json_text_at(json_array_get(links, i), "href");
    const char *glance = lp_json_text_at(page, "next");
    return glance ? glance : lp_json_text_at(page, "links.next");
}

int lp_os_list(struct lp_os_login *login, enum lp_os_service service, const char *plural,
               json_t **out, struct lp_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *path = lp_vformat(format, arguments);
    va_end(arguments);
    json_auto_t *all = json_array();
    json_auto_t *seen = json_object();
    for (;;) {
        json_auto_t *page = NULL;
        int rc = lp_os_send(login, service, "GET", NULL, &page, err, "%s", path);
        if (rc < 0)
            return rc;
        json_t *items = lp_json_at(page, plural);
        const char *next = next_link(page, plural);
        const char *query = next && json_array_size(items) > 0 ? strchr(next, '?') : NULL;
        if (!json_is_array(items) || json_is_true(lp_json_at(page, "truncated")) ||
            (query && json_object_get(seen, query)))
            return lp_error_set(err, -EPROTO, "%s gave no whole list of %s",
                                lp_os_service_name(service), plural);
        json_array_extend(all, items);
        if (!query)
            break;
        /* Only the link's query is used. Behind a proxy its host is often wrong, and the token must
         * go nowhere but to the catalogue's. */
        json_object_set_new(seen, query, json_true());
        char *following = lp_format("%.*s%s", (int)strcspn(path, "?"), path, query);
        free(path);
        path = following;
    }
    *out = LP_TAKE(all);
    return 0;
}

/* Opening a cloud. */

static unsigned minor_of(const char *version)
{
    return version && strncmp(version, "2.", 2) == 0 ? (unsigned)strtoul(version + 2, NULL, 10) : 0;
}

static bool has_admin_role(const json_t *roles)
{
    for (size_t i = 0; i < json_array_size(roles); i++) {
        const char *name = lp_json_text_at(json_array_get(roles, i), "name");
        if (name && strcasecmp(name, "admin") == 0)
            return true;
    }
    return false;
}

static int discover_cloud(struct lp_os_cloud *cloud, struct lp_error *err)
{
    struct lp_os_call call = {cloud->login, LP_OS_COMPUTE, "GET", "/", .unversioned = true};
    json_auto_t *document = NULL;
    int rc = lp_os_call(&call, &document, err);
    const json_t *details = cloud->login->details;
    if (rc == -ENODEV || (rc == -EACCES && !details))
        return -EINVAL;
    /* Some clouds hide the version document. */
    if (rc < 0 && !(details && (rc == -ENOENT || rc == -EACCES || rc == -EBADMSG)))
        return rc;
    unsigned newest = minor_of(lp_json_text_at(document, "version.version"));
    unsigned oldest = minor_of(lp_json_text_at(document, "version.min_version"));
    cloud->compute_version = LP_MAX(LP_MIN(newest, COMPUTE_VERSION), oldest);
    cloud->project_id = lp_json_text_at(details, "project.id");
    cloud->project_name = lp_json_text_at(details, "project.name") ?: cloud->project_id;
    cloud->domain_id = lp_json_text_at(details, "project.domain.id") ?: "default";
    cloud->is_admin = has_admin_role(lp_json_at(details, "roles"));
    return 0;
}

static int connect_to(struct lp_os_cloud *cloud, struct lp_error *err)
{
    const struct lp_os_credentials *credentials = &cloud->credentials;
    struct lp_rest_settings settings = {
        .ca_file = lp_os_credentials_get(credentials, "cacert"),
        .cert_file = lp_os_credentials_get(credentials, "cert"),
        .key_file = lp_os_credentials_get(credentials, "key"),
        .insecure = lp_os_credentials_insecure(credentials),
        .timeout_ns = REQUEST_TIMEOUT_NS,
    };
    cloud->rest = lp_rest_open(&settings);
    cloud->login = login_own(cloud);
    int rc = discover_cloud(cloud, err);
    return rc < 0 ? lp_error_wrap(err, rc, "cloud \"%s\"", lp_os_cloud_name(cloud)) : 0;
}

int lp_os_cloud_open(const struct lp_os_source *source, const struct lp_retry *policy,
                     struct lp_os_cloud **out, struct lp_error *err)
{
    struct lp_os_cloud *cloud = lp_alloc(sizeof(*cloud));
    cloud->retry = policy;
    int rc = lp_os_credentials_load(source, &cloud->credentials, err);
    if (rc == 0)
        rc = connect_to(cloud, err);
    if (rc == 0 && source->project && strcasecmp(source->project, cloud->project_name) != 0)
        rc = lp_error_invalid(err, "the application credential is for project \"%s\", not \"%s\"",
                              cloud->project_name, source->project);
    if (rc < 0) {
        lp_os_cloud_close(cloud);
        return rc;
    }
    *out = cloud;
    return 0;
}

void lp_os_cloud_close(struct lp_os_cloud *cloud)
{
    if (!cloud)
        return;
    lp_os_login_free(cloud->login);
    lp_rest_close(cloud->rest);
    lp_os_credentials_done(&cloud->credentials);
    for (size_t i = 0; i < LP_OS_SERVICE_COUNT; i++)
        free(cloud->discovered[i]);
    free(cloud);
}

const char *lp_os_cloud_name(const struct lp_os_cloud *cloud)
{
    return cloud->credentials.source ?: lp_os_credentials_get(&cloud->credentials, "auth_url");
}

char *lp_os_cloud_address(const struct lp_os_cloud *cloud)
{
    LP_AUTO(lp_freep) char *url = lp_os_catalog_auth_url(&cloud->credentials);
    const char *region = lp_os_credentials_get(&cloud->credentials, "region_name");
    return lp_format("%s%s%s", url, region ? " " : "", region ? region : "");
}

bool lp_os_cloud_same_keystone(const struct lp_os_cloud *a, const struct lp_os_cloud *b)
{
    LP_AUTO(lp_freep) char *one = lp_os_catalog_auth_url(&a->credentials);
    LP_AUTO(lp_freep) char *other = lp_os_catalog_auth_url(&b->credentials);
    return strcmp(one, other) == 0;
}

bool lp_os_cloud_same(const struct lp_os_cloud *a, const struct lp_os_cloud *b)
{
    return lp_os_cloud_same_keystone(a, b) && strcmp(a->region ?: "", b->region ?: "") == 0;
}
