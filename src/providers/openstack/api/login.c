#include "providers/openstack/api/login.h"

#include <string.h>

#include "base/clock.h"
#include "providers/openstack/api/redact.h"
#include "providers/openstack/api/reply.h"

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

struct lp_os_login *lp_os_login_own(struct lp_os_cloud *cloud)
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
    time_t issued = read_time(lp_os_text(token, "issued_at"));
    time_t expires = read_time(lp_os_text(token, "expires_at"));
    if (issued < 0 || expires <= issued)
        return LP_NEVER;
    return lp_now_ns() + (uint64_t)LP_MIN(expires - issued, 86400) * LP_S / 2;
}

static int keep_token(struct lp_os_login *login, struct lp_rest_reply *reply, struct lp_error *err)
{
    LP_AUTO(lp_os_json_freep) json_t *body = NULL;
    lp_os_redact_add(reply->header);
    int rc = lp_os_reply_read(reply, &body, err);
    if (rc < 0)
        return rc == -EKEYEXPIRED || rc == -ENOENT ? -EACCES : rc;
    json_t *token = lp_os_get(body, "token");
    if (!reply->header || !lp_os_text(token, "project.id"))
        return lp_error_set(err, -EPROTO, "the reply holds no token for a project");
    login->token = LP_TAKE(reply->header);
    login->renew_ns = renewal_time_ns(token);
    if (!login->details)
        login->details = json_incref(token);
    return 0;
}

static int renew(struct lp_os_login *login, struct lp_error *err)
{
    free(LP_TAKE(login->token));
    LP_AUTO(lp_freep) char *base = NULL;
    int rc = lp_os_catalog_find(NULL, &login->cloud->credentials, LP_OS_IDENTITY, &base, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_freep) char *url = lp_format("%s/auth/tokens", base);
    LP_AUTO(lp_freep) char *body = json_dumps(login->request, JSON_COMPACT);
    struct lp_rest_request request = {
        .method = "POST", .url = url, .body = body, .wanted_header = "X-Subject-Token"};
    LP_AUTO(lp_rest_reply_done) struct lp_rest_reply reply = {0};
    rc = lp_rest_send(login->cloud->rest, &request, &reply, err);
    if (rc == 0)
        rc = keep_token(login, &reply, err);
    return rc < 0 ? lp_error_wrap(err, rc, "log in at %s", base) : 0;
}

int lp_os_login_token(struct lp_os_login *login, char **out, struct lp_error *err)
{
    pthread_mutex_lock(&login->lock);
    int rc = login->token && lp_now_ns() < login->renew_ns ? 0 : renew(login, err);
    if (rc == 0)
        *out = lp_strdup(login->token);
    pthread_mutex_unlock(&login->lock);
    return rc;
}

void lp_os_login_discard(struct lp_os_login *login, const char *token)
{
    pthread_mutex_lock(&login->lock);
    if (login->token && strcmp(login->token, token) == 0)
        login->renew_ns = 0;
    pthread_mutex_unlock(&login->lock);
}
