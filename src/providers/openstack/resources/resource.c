#include "providers/openstack/resources/resource.h"

#include <string.h>
#include <strings.h>

#include "base/clock.h"

struct wanted {
    struct lp_os_login *login;
    enum lp_os_kind kind;
    const char *run_id, *name, *filter;
};

static int find_made(void *context, json_t **out, struct lp_error *err)
{
    const struct wanted *wanted = context;
    LP_AUTO(lp_os_json_freep) json_t *found = NULL;
    int rc =
        lp_os_kind_list(wanted->kind, wanted->login, wanted->run_id, wanted->filter, &found, err);
    for (size_t i = 0; rc == 0 && i < json_array_size(found); i++) {
        json_t *object = json_array_get(found, i);
        if (!wanted->name || lp_os_is(object, "name", wanted->name)) {
            *out = json_pack("{sO}", lp_os_kinds[wanted->kind].singular, object);
            return 1;
        }
    }
    return rc;
}

/* An id goes into paths. */
static int take_object(const json_t *reply, enum lp_os_kind kind, json_t **out,
                       struct lp_error *err)
{
    json_t *object = lp_os_get(reply, lp_os_kinds[kind].singular);
    const char *id = lp_os_id(object);
    if (!id || !*id || strpbrk(id, "/?#% '"))
        return lp_error_set(err, -EPROTO, "%s answered without the %s's id",
                            lp_os_service_name(lp_os_kinds[kind].service), lp_os_kinds[kind].name);
    *out = json_incref(object);
    return 0;
}

static bool is_refusal(int rc)
{
    return rc == -EDQUOT || rc == -EACCES || rc == -EBADMSG || rc == -ENOENT;
}

int lp_os_create(struct lp_os_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 json_t *fields, const char *filter, json_t **out, struct lp_error *err)
{
    struct lp_os_tracker *ledger = work->ledger;
    const struct lp_os_kind_row *row = &lp_os_kinds[kind];
    lp_os_kind_mark(kind, login->cloud, ledger->run_id, work->subject, fields);
    LP_AUTO(lp_os_json_freep) json_t *body = json_pack("{so}", row->singular, fields);
    size_t entry = 0;
    int rc = lp_retry_check(&ledger->patience, err);
    if (rc == 0)
        rc = lp_os_tracker_intend(ledger, login->cloud, kind, work->subject, &entry, err);
    if (rc < 0)
        return rc;

    struct wanted wanted = {login, kind, ledger->run_id, lp_os_text(fields, "name"), filter};
    struct lp_os_call call = {.login = login,
                              .service = row->service,
                              .method = "POST",
                              .path = row->path,
                              .body = body,
                              .find_done = find_made,
                              .context = &wanted};
    LP_AUTO(lp_os_json_freep) json_t *reply = NULL;
    work->scale = lp_os_tracker_count(ledger, kind, +1);
    lp_os_work_begin(work, "%s_create", row->name);
    rc = lp_os_work_end_call(work, lp_os_call(&call, &reply, err));
    if (is_refusal(rc))
        lp_os_tracker_settle(ledger, entry, NULL, err);
    if (rc == 0)
        rc = take_object(reply, kind, out, err);
    return rc < 0 ? rc : lp_os_tracker_settle(ledger, entry, lp_os_id(*out), err);
}

int lp_os_show(struct lp_os_login *login, enum lp_os_kind kind, const char *id, json_t **out,
               struct lp_error *err)
{
    const struct lp_os_kind_row *row = &lp_os_kinds[kind];
    LP_AUTO(lp_os_json_freep) json_t *reply = NULL;
    int rc = lp_os_send(login, row->service, "GET", NULL, &reply, err, "%s/%s", row->path, id);
    return rc < 0 ? rc : take_object(reply, kind, out, err);
}

static const char *status_of(const json_t *object)
{
    return lp_os_text(object, "status") ?: "unknown";
}

/* Looks until `judge` gives 1 or an error. It is given NULL for a thing that is not there. */
typedef int judge_status(const json_t *object, const void *context, struct lp_error *err);

static int watch(const struct lp_os_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 const char *id, judge_status *judge, const void *context, json_t **last,
                 struct lp_error *err)
{
    const struct lp_retry *patience = &work->ledger->patience;
    uint64_t since_ns = lp_now_ns();
    for (;;) {
        json_decref(LP_TAKE(*last));
        int rc = lp_os_show(login, kind, id, last, err);
        if (rc == 0 || rc == -ENOENT)
            rc = judge(*last, context, err);
        if (rc == 0)
            rc = lp_retry_poll(patience, since_ns, work->timeout_ns ?: patience->timeout_ns, err);
        if (rc == -ETIMEDOUT)
            return lp_error_wrap(err, rc, "the %s is still %s", lp_os_kinds[kind].name,
                                 status_of(*last));
        if (rc != 0)
            return LP_MIN(rc, 0);
    }
}

static int has_status(const json_t *object, const void *status, struct lp_error *err)
{
    if (!object)
        return lp_error_set(err, -ENOTRECOVERABLE, "it has vanished");
    if (strncasecmp(status_of(object), "error", 5) == 0)
        return lp_error_set(err, -ENOTRECOVERABLE, "its status is %s", status_of(object));
    return strcmp(status_of(object), status) == 0;
}

int lp_os_await(struct lp_os_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                const char *id, const char *status, json_t **out, struct lp_error *err)
{
    LP_AUTO(lp_os_json_freep) json_t *last = NULL;
    lp_os_work_begin(work, "%s_wait", lp_os_kinds[kind].name);
    int rc =
        lp_os_work_end_wait(work, watch(work, login, kind, id, has_status, status, &last, err));
    if (out)
        *out = LP_TAKE(last);
    return rc;
}

/* Cinder refuses to delete a volume that is being made, or that a server has yet to let go. */
static int is_free(const json_t *object, const void *unused, struct lp_error *err)
{
    (void)unused, (void)err;
    const char *status = status_of(object);
    return !object || !strcmp(status, "available") || !strcmp(status, "deleting") ||
           !strncmp(status, "error", 5);
}

static int is_gone(const json_t *object, const void *login, struct lp_error *err)
{
    if (lp_os_is(object, "status", "error_deleting"))
        return lp_error_set(err, -ENOTRECOVERABLE, "its status is error_deleting");
    /* A cloud that keeps deleted servers for a while keeps their ports and volumes too. */
    if (!lp_os_is(object, "status", "SOFT_DELETED"))
        return !object;
    int rc = lp_os_send((struct lp_os_login *)login, LP_OS_COMPUTE, "POST",
                        json_pack("{sn}", "forceDelete"), NULL, err, "/servers/%s/action",
                        lp_os_id(object));
    return rc == -ENOENT ? 1 : rc;
}

/* Cinder answers a second DELETE with 400. */
static int find_deleting(void *context, json_t **out, struct lp_error *err)
{
    (void)out;
    const struct wanted *wanted = context;
    LP_AUTO(lp_os_json_freep) json_t *object = NULL;
    int rc = lp_os_show(wanted->login, wanted->kind, wanted->name, &object, err);
    return rc < 0 ? rc : lp_os_is(object, "status", "deleting");
}

static int ask_to_delete(struct lp_os_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                         const char *id, struct lp_error *err)
{
    const struct lp_os_kind_row *row = &lp_os_kinds[kind];
    LP_AUTO(lp_freep) char *path = lp_format("%s/%s", row->path, id);
    struct wanted wanted = {.login = login, .kind = kind, .name = id};
    struct lp_os_call call = {.login = login,
                              .service = row->service,
                              .method = "DELETE",
                              .path = path,
                              .find_done = kind == LP_OS_VOLUME ? find_deleting : NULL,
                              .context = &wanted};
    lp_os_work_begin(work, "%s_delete", row->name);
    int rc = lp_os_call(&call, NULL, err);
    return lp_os_work_end_call(work, rc == -ENOENT ? 0 : rc);
}

int lp_os_remove(struct lp_os_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 const char *id, struct lp_error *err)
{
    LP_AUTO(lp_os_json_freep) json_t *last = NULL;
    work->scale = lp_os_tracker_count(work->ledger, kind, -1);
    int rc = 0;
    if (kind == LP_OS_VOLUME) {
        lp_os_work_begin(work, "volume_detach_wait");
        rc = lp_os_work_end_wait(work, watch(work, login, kind, id, is_free, NULL, &last, err));
    }
    if (rc == 0 && !lp_os_is(last, "status", "deleting"))
        rc = ask_to_delete(work, login, kind, id, err);
    if (rc == 0 && (kind == LP_OS_SERVER || kind == LP_OS_VOLUME)) {
        lp_os_work_begin(work, "%s_delete_wait", lp_os_kinds[kind].name);
        rc = lp_os_work_end_wait(work, watch(work, login, kind, id, is_gone, login, &last, err));
    }
    if (rc == 0)
        lp_os_tracker_gone(work->ledger, id);
    return rc;
}
