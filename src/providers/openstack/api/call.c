#include "providers/openstack/api/call.h"

#include <string.h>

#include "base/clock.h"

/* Where a gateway gave up on a call, the service may still be at work on it. */
#define SETTLE_NS (2 * LP_S)
/* A cloud that has never answered is more likely mistyped than busy. */
#define FIRST_CONTACT_RETRIES 2
/* Neutron counts what another call is making twice, as reserved and as used, until that ends. */
#define QUOTA_RETRIES 4

struct attempt {
    bool sent;
    uint64_t retry_after_ns;
};

static int make_url(const struct lp_os_call *call, char **out, struct lp_error *err)
{
    const json_t *details = call->login->details;
    LP_AUTO(lp_freep) char *base = NULL;
    int rc = lp_os_catalog_find(lp_os_get(details, "catalog"), &call->login->cloud->credentials,
                                call->service, &base, err);
    if (rc < 0)
        return rc;
    char *last = strrchr(base, '/');
    if (call->unversioned && last && lp_os_is(details, "project.id", last + 1))
        *last = '\0';
    *out = lp_format("%s%s", base, call->path);
    return 0;
}

static int send_with(const struct lp_os_call *call, const char *token, const char *url,
                     struct lp_rest_reply *reply, struct lp_error *err)
{
    const struct lp_os_cloud *cloud = call->login->cloud;
    bool versioned = call->service == LP_OS_COMPUTE && cloud->compute_version > 0;
    LP_AUTO(lp_freep) char *authority = lp_format("X-Auth-Token: %s", token);
    LP_AUTO(lp_freep)
    char *version = lp_format("OpenStack-API-Version: compute 2.%u", cloud->compute_version);
    LP_AUTO(lp_freep) /* Nova's own header, from before 2.27. */
    char *older = lp_format("X-OpenStack-Nova-API-Version: 2.%u", cloud->compute_version);
    const char *headers[] = {authority, versioned ? version : NULL, older, NULL};
    LP_AUTO(lp_freep) char *body = call->body ? json_dumps(call->body, JSON_COMPACT) : NULL;
    struct lp_rest_request request = {
        .method = call->method, .url = url, .headers = headers, .body = body};
    return lp_rest_send(cloud->rest, &request, reply, err);
}

static int try_once(const struct lp_os_call *call, struct attempt *attempt, json_t **out,
                    struct lp_error *err)
{
    LP_AUTO(lp_freep) char *token = NULL;
    LP_AUTO(lp_freep) char *url = NULL;
    int rc = lp_os_login_token(call->login, &token, err);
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
        lp_os_login_discard(call->login, token);
    if (rc == 0)
        return 0;
    return lp_error_wrap(err, rc, "%s: %s %.*s", lp_os_service_name(call->service), call->method,
                         (int)strcspn(call->path, "?"), call->path);
}

static bool may_pass(int rc)
{
    return rc == -EBUSY || rc == -EAGAIN || rc == -ECONNRESET || rc == -ECONNREFUSED ||
           rc == -EKEYEXPIRED || rc == -EDQUOT;
}

static uint32_t retries_for(const struct lp_os_call *call, int rc)
{
    uint32_t retries = call->once ? 0 : call->login->cloud->patience->retries;
    if (rc == -EKEYEXPIRED) /* A new token is no second chance but a part of the call. */
        return retries + 1;
    if (rc == -EDQUOT)
        return call->service == LP_OS_NETWORKING ? LP_MIN(retries, QUOTA_RETRIES) : 0;
    return call->login->cloud->project_id ? retries : LP_MIN(retries, FIRST_CONTACT_RETRIES);
}

int lp_os_call(const struct lp_os_call *call, json_t **out, struct lp_error *err)
{
    const struct lp_retry *patience = call->login->cloud->patience;
    bool in_doubt = false; /* Stays set: an early try may take effect late. */
    for (uint32_t retry = 0;; retry++) {
        struct attempt attempt = {0};
        int rc = try_once(call, &attempt, out, err);
        struct lp_error ignored; /* A refusal may only mean that an earlier try has worked. */
        bool is_last = !may_pass(rc) || retry >= retries_for(call, rc);
        if (rc < 0 && is_last && in_doubt && call->find_done(call->context, out, &ignored) > 0)
            return 0;
        if (is_last)
            return retry == 0 || !may_pass(rc)
                       ? rc
                       : lp_error_wrap(err, rc, "after %u tries", retry + 1);

        uint64_t pause_ns = lp_retry_backoff_ns(retry, attempt.retry_after_ns);
        if (call->find_done && attempt.sent && rc == -ECONNRESET) {
            in_doubt = true;
            pause_ns = LP_MAX(pause_ns, SETTLE_NS);
        }
        rc = lp_retry_pause(patience, rc == -EKEYEXPIRED && retry == 0 ? 0 : pause_ns, err);
        if (rc == 0 && in_doubt)
            rc = call->find_done(call->context, out, err);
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
    struct lp_os_call call = {
        .login = login, .service = service, .method = method, .path = path, .body = body};
    int rc = lp_os_call(&call, out, err);
    json_decref(body);
    return rc;
}

static const char *next_link(const json_t *page, const char *plural)
{
    LP_AUTO(lp_freep) char *key = lp_format("%s_links", plural);
    const json_t *links = lp_os_get(page, key);
    for (size_t i = 0; i < json_array_size(links); i++)
        if (lp_os_is(json_array_get(links, i), "rel", "next"))
            return lp_os_text(json_array_get(links, i), "href");
    const char *glance = lp_os_text(page, "next");
    return glance ? glance : lp_os_text(page, "links.next");
}

int lp_os_list(struct lp_os_login *login, enum lp_os_service service, const char *plural,
               json_t **out, struct lp_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *path = lp_vformat(format, arguments);
    va_end(arguments);
    LP_AUTO(lp_os_json_freep) json_t *all = json_array();
    LP_AUTO(lp_os_json_freep) json_t *seen = json_object();
    for (;;) {
        LP_AUTO(lp_os_json_freep) json_t *page = NULL;
        int rc = lp_os_send(login, service, "GET", NULL, &page, err, "%s", path);
        if (rc < 0)
            return rc;
        json_t *items = lp_os_get(page, plural);
        const char *next = next_link(page, plural);
        const char *query = next && json_array_size(items) > 0 ? strchr(next, '?') : NULL;
        if (!json_is_array(items) || json_is_true(lp_os_get(page, "truncated")) ||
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
