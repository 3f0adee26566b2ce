#include "providers/kubernetes/operations.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/suggest.h"
#include "base/units.h"
#include "providers/kubernetes/pod_status.h"
#include "providers/kubernetes/readiness.h"
#include "providers/kubernetes/session.h"
#include "providers/kubernetes/teardown.h"
#include "providers/kubernetes/watch.h"
#include "text/yaml.h"

#define MANIFEST_BYTES_MAX (16U << 20)
#define POD_LABEL "longpole/pod"
#define CHECK_EVERY_NS (500 * LP_MS)
#define PATIENCE_NS (15 * LP_S)
#define SECOND_WAIT_NS (20 * LP_S)

struct lp_kube_operations {
    struct lp_kube_session session;
    json_t *made;      /* From an id to a list of {kind, collection, name, uid, namespace}. */
    json_t *resources; /* From an apiVersion to the server's list of its resources. */
    json_t *classes;   /* The storage classes; null if they may not be read. */
    uint64_t next_number, late_count;
    bool was_overdue; /* Some wait timed out, and teardown would meet the same object. */
};

/* One operation under way. */
struct request {
    struct lp_kube_operations *operations;
    const struct operation *operation;
    const struct lp_node *arguments;
    struct lp_operation_outcome *outcome;
    char *subject; /* "pod-7" */
};

struct operation {
    const char *name;
    /* Gives a new list of the objects to make. NULL for an operation that deletes. */
    int (*build)(const struct request *request, json_t **out, struct lp_error *err);
    const char *required, *optional; /* Arguments, between spaces. */
};

static const char *argument(const struct request *request, const char *key)
{
    return lp_node_text(request->arguments, key);
}

/* What an earlier operation KIND_create made, whose id is the argument KIND. Borrowed. */
static int find_made(const struct request *request, const char *kind, json_t **out,
                     struct lp_error *err)
{
    const char *id = argument(request, kind);
    LP_AUTO(lp_freep) char *start = lp_format("%s-%s-", request->operations->session.prefix, kind);
    *out = strncmp(id, start, strlen(start)) == 0 ? json_object_get(request->operations->made, id)
                                                  : NULL;
    return *out ? 0
                : lp_error_set(err, -EPERM, "\"%s\" is no %s that this run made and still has", id,
                               kind);
}

/* Building objects. */

/* Takes `spec`. An object goes where the pod or the claim that it names is. */
static int build_one(const struct request *request, const char *kind, json_t *spec,
                     const char *beside, json_t **out, struct lp_error *err)
{
    json_auto_t *object = lp_kube_session_object(&request->operations->session, kind,
                                                 request->subject, json_pack("{so}", "spec", spec));
    json_t *other = NULL;
    if (beside && argument(request, beside) && find_made(request, beside, &other, err) < 0)
        return -EPERM;
    if (other)
        json_object_set(lp_json_at(object, "metadata"), "namespace",
                        lp_json_at(json_array_get(other, 0), "namespace"));
    *out = json_pack("[O]", object);
    return 0;
}

static int build_namespace(const struct request *request, json_t **out, struct lp_error *err)
{
    return build_one(request, "Namespace", json_object(), NULL, out, err);
}

static json_t *texts_of(const struct lp_node *node)
{
    json_t *texts = !node ? NULL : node->kind == LP_NODE_MAP ? json_object() : json_array();
    for (size_t i = 0; node && i < node->count; i++) {
        if (node->kind == LP_NODE_MAP)
            lp_json_put(texts, node->items[i]->key, lp_json_string(node->items[i]->text));
        else
            json_array_append_new(texts, lp_json_string(node->items[i]->text));
    }
    return texts;
}

static int build_pod(const struct request *request, json_t **out, struct lp_error *err)
{
    const char *claim = argument(request, "claim");
    json_t *container =
        json_pack("{ss so so* so ss s{s{ss ss}} so*}", "name", "main", "image",
                  lp_json_string(argument(request, "image")), "command",
                  texts_of(lp_node_get(request->arguments, "command")), "securityContext",
                  lp_kube_container_security(), "terminationMessagePolicy", "FallbackToLogsOnError",
                  "resources", "requests", "cpu", "1m", "memory", "4Mi", "volumeMounts",
                  claim ? json_pack("[{ss ss}]", "name", "data", "mountPath", "/data") : NULL);
    /* A process that ignores SIGTERM would add its whole grace period to every deletion. */
    json_t *spec = json_pack(
        "{ss sb sb si so so* s[o] so*}", "restartPolicy", "Never", "automountServiceAccountToken",
        false, "enableServiceLinks", false, "terminationGracePeriodSeconds", 1, "securityContext",
        lp_kube_session_pod_security(&request->operations->session, 0, "RuntimeDefault"),
        "nodeSelector", texts_of(lp_node_get(request->arguments, "node_selector")), "containers",
        container, "volumes",
        claim ? json_pack("[{ss s{so}}]", "name", "data", "persistentVolumeClaim", "claimName",
                          lp_json_string(claim))
              : NULL);
    int rc = build_one(request, "Pod", spec, "claim", out, err);
    json_t *pod = rc == 0 ? json_array_get(*out, 0) : NULL;
    json_object_set(lp_json_at(pod, "metadata.labels"), POD_LABEL,
                    lp_json_at(pod, "metadata.name"));
    return rc;
}

static int build_service(const struct request *request, json_t **out, struct lp_error *err)
{
    const char *pod = argument(request, "pod");
    uint64_t port = 0;
    if (lp_units_parse_integer(argument(request, "port") ?: "80", LP_UNIT_COUNT, &port, err) < 0)
        return lp_error_wrap(err, -EINVAL, "port");
    json_t *spec = json_pack("{so* s[{so}]}", "selector",
                             pod ? json_pack("{so}", POD_LABEL, lp_json_string(pod)) : NULL,
                             "ports", "port", lp_json_integer(LP_MIN(port, UINT32_MAX)));
    return build_one(request, "Service", spec, "pod", out, err);
}

static int build_claim(const struct request *request, json_t **out, struct lp_error *err)
{
    const char *class = argument(request, "storage_class");
    uint64_t bytes = 0;
    if (lp_units_parse_integer(argument(request, "size") ?: "1GiB", LP_UNIT_BYTES, &bytes, err) < 0)
        return lp_error_wrap(err, -EINVAL, "size");
    json_t *spec = json_pack("{s[s] so* s{s{so}}}", "accessModes", "ReadWriteOnce",
                             "storageClassName", class ? lp_json_string(class) : NULL, "resources",
                             "requests", "storage", json_sprintf("%" PRIu64, bytes));
    return build_one(request, "PersistentVolumeClaim", spec, NULL, out, err);
}

typedef int document_visitor(const struct lp_node *document, void *context, struct lp_error *err);

/* A manifest is one object, a list of them, or a List. */
static int each_document(const struct lp_node *manifest, document_visitor *visit, void *context,
                         struct lp_error *err)
{
    const char *kind = lp_node_text(manifest, "kind");
    const struct lp_node *list =
        kind && strcmp(kind, "List") == 0 ? lp_node_get(manifest, "items") : manifest;
    if (!list || list->kind != LP_NODE_LIST)
        return visit(manifest, context, err);
    int rc = list->count ? 0 : lp_node_invalid(list, err, "the manifest has no object");
    for (size_t i = 0; rc == 0 && i < list->count; i++)
        rc = each_document(list->items[i], visit, context, err);
    return rc;
}

static int append_document(const struct lp_node *document, void *list, struct lp_error *err)
{
    (void)err;
    json_t *object = lp_json_from_node(document);
    /* These are text, however they are spelt. */
    lp_json_put(object, "kind", lp_json_string(lp_node_text(document, "kind")));
    lp_json_put(object, "apiVersion", lp_json_string(lp_node_text(document, "apiVersion")));
    lp_json_put(lp_json_at(object, "metadata"), "name",
                lp_json_string(lp_node_get_path(document, "metadata.name")->text));
    return json_array_append_new(list, object);
}

static int build_manifest(const struct request *request, json_t **out, struct lp_error *err)
{
    *out = json_array();
    return each_document(lp_node_get(request->arguments, "manifest"), append_document, *out, err);
}

/* Where objects go. */

static int find_resource(struct lp_kube_operations *operations, const char *group, const char *kind,
                         const json_t **out, struct lp_error *err)
{
    /* The second time, a definition that this run made may have added it. */
    for (int round = 0; round < 2; round++) {
        const json_t *list = lp_json_at(json_object_get(operations->resources, group), "resources");
        for (size_t i = 0; i < json_array_size(list); i++) {
            *out = json_array_get(list, i);
            if (lp_json_has_text(*out, "kind", kind) &&
                !strchr(lp_json_text_at(*out, "name") ?: "/", '/'))
                return 0;
        }
        json_t *answer = NULL;
        int rc = round == 0 ? lp_kube_send(operations->session.cluster, "GET", NULL, &answer, err,
                                           "%s", group)
                            : 0;
        if (rc < 0 && rc != -ENOENT)
            return rc;
        json_object_set_new(operations->resources, group, answer ?: json_null());
    }
    return lp_error_set(err, -ENOENT, "the cluster has no kind %s in %s", kind, group);
}

/* Also writes the namespace into the object. */
static int find_collection(const struct request *request, json_t *object, char **out,
                           struct lp_error *err)
{
    const char *version = lp_json_text_at(object, "apiVersion");
    if (version[strspn(version, "abcdefghijklmnopqrstuvwxyz0123456789.-/")] ||
        strstr(version, ".."))
        return lp_error_invalid(err, "\"%s\" is not an apiVersion", version);
    LP_AUTO(lp_freep)
    char *group = lp_format("/api%s/%s", strchr(version, '/') ? "s" : "", version);
    const json_t *resource = NULL;
    int rc =
        find_resource(request->operations, group, lp_json_text_at(object, "kind"), &resource, err);
    if (rc < 0)
        return rc;
    if (!json_is_true(json_object_get(resource, "namespaced"))) {
        *out = lp_format("%s/%s", group, lp_json_text_at(resource, "name"));
        return 0;
    }
    const char *namespace = argument(request, "namespace")
                                ?: lp_json_text_at(object, "metadata.namespace") ?: request->operations->session.namespace;
    LP_AUTO(lp_freep) char *escaped = lp_rest_escape(namespace);
    *out = lp_format("%s/namespaces/%s/%s", group, escaped, lp_json_text_at(resource, "name"));
    lp_json_put(lp_json_at(object, "metadata"), "namespace", lp_json_string(namespace));
    return 0;
}

/* Waiting. */

/* What shows that one object is ready, or gone. */
struct wait {
    const char *kind; /* Of what is watched, which need not be the object itself. */
    const char *name; /* For messages. */
    const char *wanted;
    const char *gone_uid; /* In a wait for it to go. */
    struct lp_kube_watch *watch;
};

struct waits {
    struct wait *items;
    size_t count;
};

static void waits_done(struct waits *waits)
{
    for (size_t i = 0; i < waits->count; i++)
        lp_kube_watch_close(waits->items[i].watch);
    free(waits->items);
}

static int add_wait(const struct request *request, struct waits *waits, struct wait wait,
                    const char *collection, const char *label, const char *name,
                    struct lp_error *err)
{
    LP_AUTO(lp_freep) char *selector = lp_format("%s=%s", label ?: "metadata.name", name);
    int rc = lp_kube_watch_open(
        request->operations->session.cluster, collection,
        (struct lp_kube_selector){label ? selector : NULL, label ? NULL : selector}, &wait.watch,
        err);
    if (rc == 0)
        *LP_APPEND(waits->items, waits->count) = wait;
    return rc;
}

/* Only such a claim binds before a pod uses it. A tenant may not read the classes. */
static bool binds_at_once(struct lp_kube_operations *operations, const json_t *claim)
{
    struct lp_error unused;
    if (!operations->classes &&
        lp_kube_list(operations->session.cluster, "/apis/storage.k8s.io/v1/storageclasses",
                     (struct lp_kube_selector){0}, &operations->classes, NULL, &unused) < 0)
        operations->classes = json_null();
    const char *name = lp_json_text_at(claim, "spec.storageClassName");
    for (size_t i = 0; i < json_array_size(operations->classes); i++) {
        const json_t *class = json_array_get(operations->classes, i);
        const char *mark =
            json_string_value(json_object_get(lp_json_at(class, "metadata.annotations"),
                                              "storageclass.kubernetes.io/is-default-class"));
        if (name ? lp_json_has_text(class, "metadata.name", name)
                 : mark && strcmp(mark, "true") == 0)
            return lp_json_has_text(class, "volumeBindingMode", "Immediate");
    }
    return false;
}

/* Opens the watch before the object is made, so that no event is late. */
static int prepare_wait(const struct request *request, const json_t *object, const char *collection,
                        struct waits *waits, struct lp_error *err)
{
    const char *kind = lp_json_text_at(object, "kind");
    const char *name = lp_json_text_at(object, "metadata.name");
    struct wait wait = {kind, name, .wanted = argument(request, "wait")};
    if (wait.wanted && strcmp(wait.wanted, "none") == 0)
        return 0;
    if (!wait.wanted && strcmp(kind, "Namespace") == 0) {
        /* No pod is admitted until it has its service account. */
        LP_AUTO(lp_freep) char *escaped = lp_rest_escape(name);
        LP_AUTO(lp_freep) char *accounts = lp_format("%s/%s/serviceaccounts", collection, escaped);
        return add_wait(request, waits, wait, accounts, NULL, "default", err);
    }
    if (!wait.wanted && argument(request, "pod")) {
        LP_AUTO(lp_freep)
        char *namespace = lp_rest_escape(lp_json_text_at(object, "metadata.namespace"));
        LP_AUTO(lp_freep)
        char *slices =
            lp_format("/apis/discovery.k8s.io/v1/namespaces/%s/endpointslices", namespace);
        wait.kind = "EndpointSlice";
        return add_wait(request, waits, wait, slices, "kubernetes.io/service-name", name, err);
    }
    if (!wait.wanted && strcmp(kind, "PersistentVolumeClaim") == 0 &&
        binds_at_once(request->operations, object))
        wait.wanted = "Bound";
    return wait.wanted || lp_kube_kind_gets_ready(kind)
               ? add_wait(request, waits, wait, collection, NULL, name, err)
               : 0;
}

/* 1 if it ends the wait. */
static int judge_event(const struct wait *wait, const struct lp_kube_event *event,
                       struct lp_error *err)
{
    if (wait->gone_uid)
        return event->change == LP_KUBE_DELETED &&
               lp_json_has_text(event->object, "metadata.uid", wait->gone_uid);
    if (event->change == LP_KUBE_DELETED)
        return lp_error_set(err, -EIO, "was deleted before it was ready");
    if (lp_kube_is_ready(wait->kind, event->object, wait->wanted))
        return 1;
    LP_AUTO(lp_freep) char *failure = lp_kube_failure_of(wait->kind, event->object);
    return failure ? lp_error_set(err, -EIO, "%s", failure) : 0;
}

/* Fails once a pod of the object will not start. The first that complains speaks for all. */
static int check_pods(const struct lp_kube_operations *operations, const struct wait *wait,
                      const json_t *object, bool gives_up, struct lp_kube_pod_patience *patience,
                      struct lp_error *err)
{
    struct lp_kube *cluster = operations->session.cluster;
    if (strcmp(wait->kind, "Pod") == 0)
        return lp_kube_pod_check_start(cluster, object, PATIENCE_NS, gives_up, patience, err);
    /* Listing would load the cluster, so a wait of the usual length is left alone. */
    patience->asked_ns = patience->asked_ns ?: lp_now_ns();
    if (!gives_up && lp_now_ns() - patience->asked_ns < PATIENCE_NS / 3)
        return 0;
    LP_AUTO(lp_buffer_done) struct lp_buffer labels = {0};
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (lp_json_at(object, "spec.selector.matchLabels"), key, value) {
        LP_AUTO(lp_freep)
        char *pair =
            lp_format("%s%s=%s", labels.size ? "," : "", key, json_string_value(value) ?: "");
        lp_buffer_add_text(&labels, pair);
    }
    LP_AUTO(lp_freep)
    char *collection = lp_format(LP_KUBE_NAMESPACES "/%s/pods",
                                 lp_json_text_at(object, "metadata.namespace") ?: "");
    json_auto_t *pods = NULL;
    if (labels.size > 0)
        lp_kube_list(cluster, collection,
                     (struct lp_kube_selector){.labels = lp_buffer_terminate(&labels).data}, &pods,
                     NULL, err);
    for (size_t i = 0; i < json_array_size(pods); i++)
        if (lp_kube_pod_complains(json_array_get(pods, i)))
            return lp_kube_pod_check_start(cluster, json_array_get(pods, i), PATIENCE_NS, gives_up,
                                           patience, err);
    *patience = (struct lp_kube_pod_patience){0};
    return 0;
}

/* Raises `end_ns` to the time of the event that ended the wait. */
static int await(struct lp_kube_operations *operations, const struct wait *wait, uint64_t *end_ns,
                 struct lp_error *err)
{
    const uint64_t timeout_ns = operations->session.tracker.retry.timeout_ns;
    const uint64_t deadline_ns = lp_now_ns() + timeout_ns;
    struct lp_kube_pod_patience patience = {0};
    for (;;) {
        struct lp_kube_event event;
        int rc = lp_kube_watch_next(wait->watch, lp_now_ns() + CHECK_EVERY_NS, &event, err);
        if (rc > 0 && (rc = judge_event(wait, &event, err)) > 0) {
            *end_ns = LP_MAX(*end_ns, event.at_ns);
            operations->late_count += event.is_late;
            return 0;
        }
        const json_t *seen = lp_kube_watch_objects(wait->watch);
        if (rc == 0 && wait->gone_uid && !json_object_get(seen, wait->gone_uid))
            return 0;
        const json_t *object = json_object_iter_value(json_object_iter((json_t *)seen));
        const bool is_overdue = lp_now_ns() >= deadline_ns;
        if (rc == 0 && object && !wait->gone_uid)
            rc = check_pods(operations, wait, object, is_overdue, &patience, err);
        const char *finalizer =
            json_string_value(json_array_get(lp_json_at(object, "metadata.finalizers"), 0));
        operations->was_overdue |= is_overdue;
        if (rc == 0 && is_overdue)
            rc = lp_error_set(err, -ETIMEDOUT, "was not %s after %s%s%s",
                              wait->gone_uid ? "gone" : "ready",
                              lp_units_round((double)timeout_ns, LP_UNIT_DURATION).text,
                              wait->gone_uid && finalizer ? ", held by the finalizer " : "",
                              wait->gone_uid && finalizer ? finalizer : "");
        if (rc < 0)
            return lp_error_wrap(err, rc, "%s", wait->name);
    }
}

static int await_all(const struct request *request, const struct waits *waits, uint64_t answered_ns,
                     struct lp_error *err)
{
    uint64_t end_ns = answered_ns;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < waits->count; i++)
        rc = await(request->operations, &waits->items[i], &end_ns, err);
    request->outcome->waited |= waits->count > 0;
    request->outcome->wait_ns += end_ns - answered_ns;
    return rc;
}

/* Operations. */

/* An object that nothing else can be made without is waited for before the next. */
static bool holds_others(const json_t *object)
{
    return lp_json_has_text(object, "kind", "Namespace") ||
           lp_json_has_text(object, "kind", "CustomResourceDefinition");
}

/* Makes objects from `*next` on, up to one that holds others. All their watches are opened first,
 * so that nothing untimed lies between the calls. */
static int create_some(const struct request *request, const json_t *objects, size_t *next,
                       json_t *made, struct lp_error *err)
{
    LP_AUTO(waits_done) struct waits waits = {0};
    json_auto_t *collections = json_array();
    const size_t first = *next;
    int rc = 0;
    for (bool is_last = false; rc == 0 && !is_last && *next < json_array_size(objects); ++*next) {
        json_t *object = json_array_get(objects, *next);
        LP_AUTO(lp_freep) char *collection = NULL;
        rc = find_collection(request, object, &collection, err)
                 ?: prepare_wait(request, object, collection, &waits, err);
        json_array_append_new(collections, lp_json_string(collection));
        is_last = holds_others(object);
    }
    struct lp_kube_call_info info = {0};
    for (size_t i = first; rc == 0 && i < *next; i++) {
        json_t *object = json_array_get(objects, i);
        const char *collection = json_string_value(json_array_get(collections, i - first));
        json_auto_t *answer = NULL;
        rc = lp_kube_session_create(&request->operations->session, collection, object, &info,
                                    &answer, err);
        request->outcome->call_ns += info.answered_ns - info.sent_ns;
        if (rc == 0)
            json_array_append_new(made,
                                  json_pack("{sO ss sO sO* sO*}", "kind",
                                            lp_json_at(object, "kind"), "collection", collection,
                                            "name", lp_json_at(object, "metadata.name"), "uid",
                                            lp_json_at(answer, "metadata.uid"), "namespace",
                                            lp_json_at(object, "metadata.namespace")));
    }
    return rc ?: await_all(request, &waits, info.answered_ns, err);
}

static int create(const struct request *request, struct lp_error *err)
{
    json_auto_t *objects = NULL;
    json_auto_t *made = json_array();
    int rc = request->operation->build(request, &objects, err);
    for (size_t next = 0; rc == 0 && next < json_array_size(objects);)
        rc = create_some(request, objects, &next, made, err);
    if (json_array_size(made) > 0) {
        request->outcome->id =
            lp_format("%s-%s", request->operations->session.prefix, request->subject);
        json_object_set(request->operations->made, request->outcome->id, made);
    }
    return rc;
}

static int delete (const struct request *request, const char *kind, struct lp_error *err)
{
    struct lp_kube_session *session = &request->operations->session;
    LP_AUTO(waits_done) struct waits waits = {0};
    json_t *made = NULL;
    int rc = find_made(request, kind, &made, err);
    for (size_t i = 0; rc == 0 && i < json_array_size(made); i++) {
        const json_t *object = json_array_get(made, i);
        const struct wait wait = {lp_json_text_at(object, "kind"), lp_json_text_at(object, "name"),
                                  .gone_uid = lp_json_text_at(object, "uid") ?: ""};
        rc = add_wait(request, &waits, wait, lp_json_text_at(object, "collection"), NULL, wait.name,
                      err);
    }
    struct lp_kube_call_info info = {0};
    for (size_t i = waits.count; rc == 0 && i-- > 0;) {
        const struct wait *wait = &waits.items[i];
        const bool has_pods = lp_kube_kind_gets_ready(wait->kind) && strcmp(wait->kind, "Pod") != 0;
        rc = lp_kube_delete(
            session->cluster, lp_json_text_at(json_array_get(made, i), "collection"), wait->name,
            wait->gone_uid, has_pods ? LP_KUBE_FOREGROUND : LP_KUBE_BACKGROUND, &info, err);
        request->outcome->call_ns += info.answered_ns - info.sent_ns;
    }
    rc = rc ?: await_all(request, &waits, info.answered_ns, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < waits.count; i++)
        lp_tracker_gone(&session->tracker, waits.items[i].gone_uid);
    request->outcome->id = lp_strdup(argument(request, kind));
    json_object_del(request->operations->made, request->outcome->id);
    return 0;
}

/* clang-format off */
static const struct operation table[] = {
    {"namespace_create", build_namespace, " ", " wait "},
    {"pod_create", build_pod, " image ", " command node_selector claim namespace wait "},
    {"service_create", build_service, " ", " pod port namespace wait "},
    {"claim_create", build_claim, " ", " size storage_class namespace wait "},
    {"manifest_create", build_manifest, " manifest ", " namespace wait "},
    {"manifest_delete", NULL, " manifest ", " "},
    {"claim_delete", NULL, " claim ", " "},
    {"service_delete", NULL, " service ", " "},
    {"pod_delete", NULL, " pod ", " "},
    {"namespace_delete", NULL, " namespace ", " "},
    {0},
};
/* clang-format on */

static const struct operation *find_operation(const char *name)
{
    for (const struct operation *row = table; row->name; row++)
        if (strcmp(row->name, name) == 0)
            return row;
    return NULL;
}

/* Checks. */

/* kubectl reads YAML 1.1, in which 0644 is octal and yes is true. */
static void respell(struct lp_node *node)
{
    static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "n", "y"};
    for (size_t i = 0; i < node->count; i++)
        respell(node->items[i]);
    if (!node->text || node->is_string)
        return;
    char *spelt = NULL;
    for (size_t i = 0; i < LP_COUNT(words); i++)
        if (strcasecmp(node->text, words[i]) == 0)
            spelt = lp_strdup(i % 2 ? "true" : "false");
    char *end = NULL;
    const bool is_octal = strncmp(node->text, "0o", 2) == 0 && node->text[2];
    const long long number = strtoll(node->text + (is_octal ? 2 : 0), &end, is_octal ? 8 : 0);
    if (!spelt && node->text[0] == '0' && !*end)
        spelt = lp_format("%lld", number);
    if (spelt) {
        free(node->text);
        node->text = spelt;
    }
}

static int load_file(struct lp_node *arguments, const struct lp_node *file, struct lp_error *err)
{
    if (!file->text || lp_node_get(arguments, "manifest"))
        return lp_node_invalid(file, err, "file: expected one file's name, in place of manifest");
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    struct lp_node *documents = NULL;
    if (lp_input_read(file->text, MANIFEST_BYTES_MAX, &input, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: file", file->location);
    int rc = lp_yaml_parse_all(&input, &documents, err);
    if (rc == 0) {
        lp_node_put(arguments, "manifest", documents);
        lp_node_remove(arguments, "file");
    }
    return rc;
}

int lp_kube_operation_load(struct lp_node *arguments, struct lp_error *err)
{
    const struct lp_node *file = lp_node_get(arguments, "file");
    int rc = file ? load_file(arguments, file, err) : 0;
    if (rc == 0 && lp_node_get(arguments, "manifest"))
        respell(lp_node_get(arguments, "manifest"));
    return rc;
}

static int check_document(const struct lp_node *document, void *context, struct lp_error *err)
{
    (void)context;
    assert(document);
    const struct lp_node *name = lp_node_get_path(document, "metadata.name");
    if (!lp_node_text(document, "apiVersion") || !lp_node_text(document, "kind") || !name ||
        !name->text)
        return lp_node_invalid(
            document, err,
            "an object needs apiVersion, kind and metadata.name, such as \"web-{n}\"");
    return 0;
}

static int check_shape(const struct operation *row, const struct lp_node *item,
                       struct lp_error *err)
{
    if (row->build && strcmp(item->key, "manifest") == 0)
        return each_document(item, check_document, NULL, err);
    const enum lp_node_kind kind = strcmp(item->key, "command") == 0         ? LP_NODE_LIST
                                   : strcmp(item->key, "node_selector") == 0 ? LP_NODE_MAP
                                                                             : LP_NODE_SCALAR;
    bool fits = item->kind == kind;
    for (size_t i = 0; i < item->count; i++)
        fits &= item->items[i]->text != NULL;
    return fits ? 0
                : lp_node_invalid(item, err, "%s: expected %s%s", item->key,
                                  lp_node_describe(&(struct lp_node){.kind = kind}),
                                  kind == LP_NODE_SCALAR ? "; put a value such as \"{n}\" in quotes"
                                                         : " of single values");
}

int lp_kube_operation_check(const struct lp_node *name, const struct lp_node *arguments,
                            struct lp_error *err)
{
    const struct operation *row = find_operation(name->text);
    if (!row) {
        struct lp_suggestion suggestion = {.typed = name->text};
        for (row = table; row->name; row++)
            lp_suggest_offer(&suggestion, row->name);
        return lp_node_invalid(name, err, "unknown operation \"%s\"; the nearest is \"%s\"",
                               name->text, suggestion.nearest);
    }
    int rc = lp_operation_check_keys(name, row->required, row->optional, arguments, err);
    for (size_t i = 0; rc == 0 && arguments && i < arguments->count; i++)
        rc = check_shape(row, arguments->items[i], err);
    return rc;
}

/* Sessions. */

static void operations_free(struct lp_kube_operations *operations)
{
    struct lp_journal *journal = operations->session.tracker.journal;
    lp_kube_session_close(&operations->session);
    lp_journal_free(journal);
    json_decref(operations->made);
    json_decref(operations->resources);
    json_decref(operations->classes);
    free(operations);
}

static int check_right(const struct lp_kube_session *session, const char *resource,
                       struct lp_error *err)
{
    static const char *const verbs[] = {"create", "delete"};
    int rc = 1;
    for (size_t i = 0; rc > 0 && i < LP_COUNT(verbs); i++)
        if ((rc = lp_kube_session_may(session, verbs[i], resource, err)) == 0)
            return lp_error_invalid(err, "in the namespace \"%s\", this user may not: %s %s",
                                    session->namespace, verbs[i], resource);
    return LP_MIN(rc, 0);
}

static int log_in(struct lp_kube_session *session, const struct lp_kube_needs *needs,
                  struct lp_error *err)
{
    static const char *const resources[][2] = {{"namespace_create", "namespaces"},
                                               {"pod_create", "pods"},
                                               {"service_create", "services"},
                                               {"claim_create", "persistentvolumeclaims"}};
    session->labels = needs->labels;
    int rc = lp_kube_session_open(session, &needs->source, needs->namespace, err)
                 ?: check_right(session, "jobs.batch", err);
    for (size_t i = 0; rc == 0 && i < LP_COUNT(resources); i++)
        if (lp_node_get(needs->operations, resources[i][0]))
            rc = check_right(session, resources[i][1], err);
    return rc;
}

int lp_kube_operations_rehearse(const struct lp_kube_needs *needs, const char *run_id,
                                struct lp_error *err)
{
    LP_AUTO(lp_kube_session_close) struct lp_kube_session session = {0};
    lp_tracker_init(&session.tracker, run_id);
    return log_in(&session, needs, err);
}

int lp_kube_operations_open(const struct lp_kube_needs *needs, const char *run_id,
                            struct lp_warnings *warnings, struct lp_kube_operations **out,
                            struct lp_error *err)
{
    struct lp_kube_operations *operations = lp_alloc(sizeof *operations);
    struct lp_kube_session *session = &operations->session;
    operations->made = json_object();
    operations->resources = json_object();
    lp_tracker_init(&session->tracker, run_id);
    session->tracker.warnings = warnings;
    /* The run's own journal may be OpenStack's. */
    int rc = log_in(session, needs, err)
                 ?: lp_journal_create(NULL, "kubernetes", &session->tracker.journal, err);
    if (rc < 0) {
        operations_free(operations);
        return rc;
    }
    LP_AUTO(lp_work_done) struct lp_work work = {.tracker = &session->tracker};
    rc = lp_kube_session_begin(session, &work, LP_KUBE_DEADLINE_NS, err);
    if (rc < 0)
        lp_kube_operations_close(operations, NULL, &(struct lp_error){0});
    else
        *out = operations;
    return rc;
}

int lp_kube_operations_run(struct lp_kube_operations *operations, const char *name,
                           const struct lp_node *arguments, uint64_t timeout_ns, bool undoing,
                           struct lp_operation_outcome *out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *kind = lp_strndup(name, strcspn(name, "_"));
    LP_AUTO(lp_freep) char *subject = lp_format("%s-%" PRIu64, kind, ++operations->next_number);
    const struct request request = {operations, find_operation(name), arguments, out, subject};
    assert(request.operation);
    *out = (struct lp_operation_outcome){0};
    operations->session.tracker.retry.uninterruptible = undoing;
    operations->session.tracker.retry.yields_if_pressed = true;
    operations->session.tracker.retry.timeout_ns = timeout_ns;
    return request.operation->build ? create(&request, err) : delete (&request, kind, err);
}

int lp_kube_operations_close(struct lp_kube_operations *operations, struct lp_progress *progress,
                             struct lp_error *err)
{
    if (!operations)
        return 0;
    struct lp_kube_session *session = &operations->session;
    session->tracker.retry.timeout_ns =
        operations->was_overdue ? SECOND_WAIT_NS : LP_RETRY_DEFAULT_TIMEOUT_S * LP_S;
    int rc = lp_kube_tear_down(session->cluster, &session->tracker, LP_KUBE_TEARDOWN_CONCURRENCY,
                               progress, err);
    lp_kube_session_warn_of_throttling(session);
    if (operations->late_count > 0)
        lp_tracker_warn(&session->tracker, "staging_late",
                        "a watch broke, so %" PRIu64 " waits are timed too long",
                        operations->late_count);
    if (rc == 0)
        lp_journal_delete(session->tracker.journal);
    else
        lp_error_prefix(err, "some of what was made remains (longpole cleanup %s removes it)",
                        session->tracker.run_id);
    operations_free(operations);
    return rc;
}
