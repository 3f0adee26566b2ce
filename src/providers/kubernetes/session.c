#include "providers/kubernetes/session.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/units.h"

/* Far from the ids of a node's own users. */
#define FIRST_USER 20000
#define USER_COUNT 40000
#define RENEWAL_TIMEOUT_NS (10 * LP_S)

int lp_kube_session_may(const struct lp_kube_session *session, const char *verb,
                        const char *resource, struct lp_error *err)
{
    const char *group = strchr(resource, '.');
    const char *part = strchr(resource, '/');
    const bool is_namespace = strcmp(resource, "namespaces") == 0;
    json_t *review = json_pack("{s{s{ss ss% ss* ss* ss*}}}", "spec", "resourceAttributes", "verb",
                               verb, "resource", resource, strcspn(resource, "./"), "group",
                               group ? group + 1 : NULL, "subresource", part ? part + 1 : NULL,
                               "namespace", is_namespace ? NULL : session->namespace);
    json_auto_t *answer = NULL;
    int rc = lp_kube_send(session->cluster, "POST", review, &answer, err,
                          "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
    return rc < 0 ? rc : json_is_true(lp_json_at(answer, "status.allowed"));
}

/* OpenShift gives each namespace a range of user ids, and refuses any other. */
static void note_user_range(struct lp_kube_session *session, const json_t *namespace)
{
    const char *range = json_string_value(json_object_get(
        lp_json_at(namespace, "metadata.annotations"), "openshift.io/sa.scc.uid-range"));
    char *slash = NULL;
    const uint64_t first = range ? strtoull(range, &slash, 10) : 0;
    const uint64_t count = first && *slash == '/' ? strtoull(slash + 1, NULL, 10) : 0;
    session->first_user = count ? first : FIRST_USER;
    session->user_count = count ?: USER_COUNT;
}

static int read_namespace(struct lp_kube_session *session, struct lp_error *err)
{
    json_auto_t *object = NULL;
    LP_AUTO(lp_freep) char *name = lp_rest_escape(session->namespace);
    int rc =
        lp_kube_send(session->cluster, "GET", NULL, &object, err, LP_KUBE_NAMESPACES "/%s", name);
    note_user_range(session, object);
    if (rc == -ENOENT)
        return lp_error_invalid(err, "the cluster has no namespace \"%s\"", session->namespace);
    if (lp_json_at(object, "metadata.deletionTimestamp"))
        return lp_error_invalid(err, "the namespace \"%s\" is being deleted", session->namespace);
    return rc == -EACCES ? 0 : rc;
}

int lp_kube_session_open(struct lp_kube_session *session, const struct lp_kube_source *source,
                         const char *namespace, struct lp_error *err)
{
    session->prefix = lp_format("longpole-%s", session->tracker.run_id);
    session->background.timeout_ns = RENEWAL_TIMEOUT_NS;
    session->background.ignores_signals = true;
    int rc = lp_kube_open(source, &session->tracker.retry, &session->cluster, err);
    if (rc == 0 && !namespace &&
        (rc = lp_kube_session_may(session, "create", "namespaces", err)) > 0)
        rc = lp_kube_session_may(session, "delete", "namespaces", err);
    if (rc < 0)
        return rc == -EACCES ? -EINVAL : rc;
    session->makes_namespace = rc > 0;
    const char *existing = namespace ?: lp_kube_config_of(session->cluster)->namespace ?: "default";
    session->namespace = lp_strdup(session->makes_namespace ? session->prefix : existing);
    note_user_range(session, NULL);
    return session->makes_namespace ? 0 : read_namespace(session, err);
}

void lp_kube_session_close(struct lp_kube_session *session)
{
    session->background.cancelled = true;
    if (session->is_renewing)
        pthread_join(session->renewer, NULL);
    lp_kube_close(session->cluster);
    lp_tracker_done(&session->tracker);
    json_decref(session->owner);
    json_decref(session->cluster_owner);
    free(session->prefix);
    free(session->namespace);
}

/* Objects. */

char *lp_kube_session_collection(const struct lp_kube_session *session, const char *plural)
{
    return lp_format("%s/namespaces/%s/%s",
                     strcmp(plural, "jobs") == 0 ? "/apis/batch/v1" : "/api/v1", session->namespace,
                     plural);
}

static json_t *add_labels(const struct lp_kube_session *session, json_t *labels)
{
    for (size_t i = 0; session->labels && i < session->labels->count; i++)
        if (!json_object_get(labels, session->labels->items[i]->key))
            lp_json_put(labels, session->labels->items[i]->key,
                        lp_json_string(session->labels->items[i]->text));
    return labels;
}

json_t *lp_kube_session_object(const struct lp_kube_session *session, const char *kind,
                               const char *subject, json_t *rest)
{
    json_t *object = json_pack(
        "{ss ss s{ss++ s{ss ss}}}", "apiVersion", strcmp(kind, "Job") == 0 ? "batch/v1" : "v1",
        "kind", kind, "metadata", "name", session->prefix, *subject ? "-" : "", subject, "labels",
        "app.kubernetes.io/name", "longpole", LP_KUBE_RUN_LABEL, session->tracker.run_id);
    add_labels(session, lp_json_at(object, "metadata.labels"));
    json_object_update_recursive(object, rest);
    json_decref(rest);
    return object;
}

json_t *lp_kube_session_pod_security(const struct lp_kube_session *session, uint64_t number,
                                     const char *seccomp)
{
    const bool is_file =
        strcmp(seccomp, "RuntimeDefault") != 0 && strcmp(seccomp, "Unconfined") != 0;
    /* A node counts locked memory by user id, so pods that shared one could not all have buffers.
     */
    return json_pack("{sb so so s{ss so*}}", "runAsNonRoot", true, "runAsUser",
                     lp_json_integer(session->first_user + number % session->user_count), "fsGroup",
                     lp_json_integer(session->first_user), "seccompProfile", "type",
                     is_file ? "Localhost" : seccomp, "localhostProfile",
                     is_file ? lp_json_string(seccomp) : NULL);
}

json_t *lp_kube_container_security(void)
{
    return json_pack("{sb sb s{s[s]}}", "allowPrivilegeEscalation", false, "readOnlyRootFilesystem",
                     true, "capabilities", "drop", "ALL");
}

static json_t *whole_seconds(uint64_t ns)
{
    return lp_json_integer((ns + LP_S - 1) / LP_S);
}

json_t *lp_kube_session_job(const struct lp_kube_session *session, uint64_t deadline_ns)
{
    json_t *amounts = json_pack("{ss ss}", "cpu", "100m", "memory", "128Mi");
    json_t *pod = json_pack(
        "{ss so s[{ss so so s{sO so}}]}", "restartPolicy", "Never", "securityContext",
        lp_kube_session_pod_security(session, 0, "RuntimeDefault"), "containers", "name",
        "never-run", "image", lp_json_string(session->image ?: "never-run:0"), "securityContext",
        lp_kube_container_security(), "resources", "requests", amounts, "limits", amounts);
    return lp_kube_session_object(
        session, "Job", "",
        json_pack("{s{si si si so* s{s{so} so}}}", "spec", "parallelism", 0, "completions", 1,
                  "ttlSecondsAfterFinished", 0, "activeDeadlineSeconds",
                  deadline_ns ? whole_seconds(deadline_ns) : NULL, "template", "metadata", "labels",
                  add_labels(session, json_object()), "spec", pod));
}

static json_t *references_to(const json_t *owner)
{
    return json_pack("[{sO* sO* sO* sO*}]", "apiVersion", lp_json_at(owner, "apiVersion"), "kind",
                     lp_json_at(owner, "kind"), "name", lp_json_at(owner, "metadata.name"), "uid",
                     lp_json_at(owner, "metadata.uid"));
}

static void find_cluster_owner(struct lp_kube_session *session)
{
    LP_AUTO(lp_freep) char *services = lp_kube_session_collection(session, "services");
    json_auto_t *wanted = lp_kube_session_object(
        session, "Service", "owner", json_pack("{s{s[{si}]}}", "spec", "ports", "port", 1));
    json_auto_t *service = NULL;
    json_auto_t *address = NULL;
    struct lp_error unused;
    if (lp_kube_session_create(session, services, wanted, NULL, &service, &unused) == 0)
        lp_kube_send(session->cluster, "GET", NULL, &address, &unused,
                     "/apis/networking.k8s.io/v1/ipaddresses/%s",
                     lp_json_text_at(service, "spec.clusterIP") ?: "none");
    session->cluster_owner =
        lp_json_at(address, "metadata.uid") ? references_to(address) : json_null();
}

/* Borrowed. NULL for an object of another namespace, which no owner of ours can have. */
static json_t *owner_in(struct lp_kube_session *session, const char *collection)
{
    LP_AUTO(lp_freep) char *ours = lp_format("/namespaces/%s/", session->namespace);
    if (strstr(collection, "/namespaces/") || !session->owner)
        return strstr(collection, ours) ? session->owner : NULL;
    if (!session->cluster_owner)
        find_cluster_owner(session);
    return json_is_array(session->cluster_owner) ? session->cluster_owner : NULL;
}

int lp_kube_session_create(struct lp_kube_session *session, const char *collection, json_t *object,
                           struct lp_kube_call_info *info, json_t **out, struct lp_error *err)
{
    json_auto_t *marks = json_pack("{s{s{ss} so*}}", "metadata", "labels", LP_KUBE_RUN_LABEL,
                                   session->tracker.run_id, "ownerReferences",
                                   lp_json_at(object, "metadata.ownerReferences")
                                       ? NULL
                                       : json_deep_copy(owner_in(session, collection)));
    json_object_update_recursive(object, marks);
    /* The claims that a StatefulSet makes outlast it, and would pass for someone else's. */
    const json_t *claims = lp_json_at(object, "spec.volumeClaimTemplates");
    json_object_del(json_object_get(marks, "metadata"), "ownerReferences");
    for (size_t i = 0; i < json_array_size(claims); i++)
        json_object_update_recursive(json_array_get(claims, i), marks);
    LP_AUTO(lp_freep) char *kind = lp_strdup(lp_json_text_at(object, "kind"));
    for (char *c = kind; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    const char *name = lp_json_text_at(object, "metadata.name");
    /* The owners go last: with them would go a namespace that is to be spared. */
    LP_AUTO(lp_freep) char *service = lp_format("%s-owner", session->prefix);
    const char *role = !session->owner || strcmp(name, service) == 0 ? "owner" : NULL;
    if (strcmp(collection, LP_KUBE_NAMESPACES) == 0)
        role = "namespace";
    size_t entry = 0;
    int rc = lp_tracker_add(&session->tracker, kind,
                            LP_FIELDS("collection", collection, "name", name, "role", role), &entry,
                            err);
    if (rc < 0)
        return rc;
    struct lp_kube_call_info own_info;
    info = info ?: &own_info;
    json_auto_t *made = NULL;
    rc = lp_kube_create(session->cluster, collection, object, info, &made, err);
    struct lp_error unused; /* Without the uid, teardown goes by the name and the label. */
    if (rc == 0 ? lp_json_text_at(made, "metadata.uid") != NULL : !info->maybe_done)
        lp_tracker_set_id(&session->tracker, entry, lp_json_text_at(made, "metadata.uid"), &unused);
    if (rc == 0 && out)
        *out = LP_TAKE(made);
    return rc;
}

/* The owner and its deadline. */

static void *renew_deadline(void *argument)
{
    struct lp_kube_session *session = argument;
    LP_AUTO(lp_freep) char *jobs = lp_kube_session_collection(session, "jobs");
    LP_AUTO(lp_freep) char *path = lp_format("%s/%s", jobs, session->prefix);
    struct lp_error unused; /* The next few tries come before the deadline. */
    while (lp_retry_pause(&session->background, session->deadline_ns / 6, &unused) == 0) {
        const uint64_t age_ns = lp_clock_ns(CLOCK_BOOTTIME) - session->owned_since_ns;
        json_auto_t *patch = json_pack("{s{so}}", "spec", "activeDeadlineSeconds",
                                       whole_seconds(age_ns + session->deadline_ns));
        const struct lp_kube_call call = {"PATCH", path, patch, .timeout_ns = RENEWAL_TIMEOUT_NS,
                                          .policy = &session->background};
        lp_kube_call(session->cluster, &call, NULL, &unused);
    }
    return NULL;
}

/* No pod is admitted to a new namespace until a controller has given it a service account. */
static int await_account(struct lp_kube_session *session, struct lp_error *err)
{
    const struct lp_retry *policy = &session->tracker.retry;
    const uint64_t since_ns = lp_now_ns();
    int rc = 0;
    while ((rc = lp_kube_send(session->cluster, "GET", NULL, NULL, err,
                              LP_KUBE_NAMESPACES "/%s/serviceaccounts/default",
                              session->namespace)) == -ENOENT)
        if ((rc = lp_retry_poll(policy, since_ns, policy->timeout_ns, err)) < 0)
            return lp_error_wrap(err, rc, "wait for the new namespace's service account");
    return rc < 0 && rc != -EACCES ? rc : read_namespace(session, err);
}

static int make_owner(struct lp_kube_session *session, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *jobs = lp_kube_session_collection(session, "jobs");
    json_auto_t *wanted = lp_kube_session_job(session, session->deadline_ns);
    json_auto_t *job = NULL;
    session->owned_since_ns = lp_clock_ns(CLOCK_BOOTTIME);
    int rc = lp_kube_session_create(session, jobs, wanted, NULL, &job, err);
    if (rc < 0)
        return rc;
    session->owner = references_to(job);
    json_t *above = session->makes_namespace ? owner_in(session, LP_KUBE_NAMESPACES) : NULL;
    struct lp_error unused; /* The journal still has the namespace. */
    if (above)
        lp_kube_send(session->cluster, "PATCH",
                     json_pack("{s{sO}}", "metadata", "ownerReferences", above), NULL, &unused,
                     LP_KUBE_NAMESPACES "/%s", session->namespace);
    if (session->deadline_ns == 0)
        return 0;
    rc = lp_interrupt_start_thread(&session->renewer, "deadline", renew_deadline, session);
    session->is_renewing = rc == 0;
    return rc < 0 ? lp_error_errno(err, -rc, "start a thread") : 0;
}

int lp_kube_session_begin(struct lp_kube_session *session, struct lp_work *work,
                          uint64_t deadline_ns, struct lp_error *err)
{
    const struct lp_kube_config *config = lp_kube_config_of(session->cluster);
    session->deadline_ns = deadline_ns;
    int rc = lp_tracker_add(&session->tracker, "cluster",
                            LP_FIELDS("server", config->server, "kubeconfig", config->kubeconfig,
                                      "context", config->context),
                            NULL, err);
    if (rc == 0 && session->makes_namespace) {
        json_auto_t *wanted = lp_kube_session_object(session, "Namespace", "", json_object());
        lp_work_begin(work, "namespace_create");
        rc = lp_work_end_call(
            work, lp_kube_session_create(session, LP_KUBE_NAMESPACES, wanted, NULL, NULL, err));
    }
    if (rc == 0) {
        lp_work_begin(work, "owner_create");
        rc = lp_work_end_call(work, make_owner(session, err));
    }
    if (rc == 0 && session->makes_namespace) {
        lp_work_begin(work, "namespace_wait");
        rc = lp_work_end_wait(work, await_account(session, err));
    }
    return rc;
}

void lp_kube_session_warn_of_throttling(struct lp_kube_session *session)
{
    const struct lp_kube_throttling throttled = lp_kube_throttled(session->cluster);
    if (throttled.count > 0)
        lp_tracker_warn(&session->tracker, "api_throttled",
                        "the API server answered 429 to %" PRIu64
                        " call%s, which waited %s in all; "
                        "that is no part of the times of what was made",
                        throttled.count, throttled.count == 1 ? "" : "s",
                        lp_units_round((double)throttled.ns, LP_UNIT_DURATION).text);
}
