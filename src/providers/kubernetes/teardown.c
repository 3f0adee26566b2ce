#include "providers/kubernetes/teardown.h"

#include <string.h>

#include "base/clock.h"
#include "providers/kubernetes/session.h"
#include "providers/task_graph.h"

/* Beyond a pod's own grace period. A node that is cut off never confirms. */
#define FORCE_AFTER_NS (10 * LP_S)
/* Where the cluster is out of reach, every object would fail in the same slow way. */
#define UNREACHED_MAX 3
#define RETRIES_MAX 4
#define CALL_TIMEOUT_NS (15 * LP_S)

struct teardown {
    struct lp_kube *cluster;
    struct lp_tracker *tracker;
    struct lp_staging_graph graph;
    struct object *objects;
    size_t count;
    atomic_uint unreached;
};

struct object {
    struct teardown *teardown;
    const char *kind, *collection, *name, *role; /* The journal's. */
    char *uid;                                   /* NULL until it is known. */
    size_t entry;
    uint64_t scale;
    bool is_gone, is_spared;
    uint64_t deleted_ns;
};

static void teardown_done(struct teardown *teardown)
{
    for (size_t i = 0; i < teardown->count; i++)
        free(teardown->objects[i].uid);
    free(teardown->objects);
    lp_staging_graph_done(&teardown->graph);
}

static void list_objects(struct teardown *teardown)
{
    const struct lp_journal *journal = teardown->tracker->journal;
    for (size_t i = 0; i < journal->count; i++) {
        const struct lp_journal_entry *entry = &journal->entries[i];
        const char *collection = lp_node_text(entry->fields, "collection");
        const char *name = lp_node_text(entry->fields, "name");
        if (!entry->gone && collection && name)
            *LP_APPEND(teardown->objects, teardown->count) =
                (struct object){teardown,
                                entry->kind,
                                collection,
                                name,
                                lp_node_text(entry->fields, "role"),
                                lp_strdup(lp_node_text(entry->fields, "id")),
                                i,
                                .scale = lp_tracker_count(teardown->tracker, entry->kind, 1)};
    }
}

static int note_outcome(struct teardown *teardown, int rc)
{
    teardown->unreached += rc == -ECONNREFUSED || rc == -ECONNRESET || rc == -EKEYEXPIRED;
    return rc;
}

/* Sets `is_gone`, also where the name now belongs to another's object. `out` may be NULL. */
static int look_up(struct object *object, json_t **out, struct lp_error *err)
{
    struct teardown *teardown = object->teardown;
    LP_AUTO(lp_freep) char *name = lp_rest_escape(object->name);
    json_auto_t *found = NULL;
    int rc = lp_kube_send(teardown->cluster, "GET", NULL, &found, err, "%s/%s", object->collection,
                          name);
    if (rc < 0 && rc != -ENOENT)
        return note_outcome(teardown, rc);
    const char *label = lp_kube_label(found, LP_KUBE_RUN_LABEL);
    if (!object->uid && label && strcmp(label, teardown->tracker->run_id) == 0)
        object->uid = lp_strdup(lp_json_text_at(found, "metadata.uid"));
    object->is_gone = !lp_json_has_text(found, "metadata.uid", object->uid);
    if (out)
        *out = LP_TAKE(found);
    return 0;
}

static bool is_kind(const struct object *object, const char *kind)
{
    return strcmp(object->kind, kind) == 0;
}

static int check_reach(const struct teardown *teardown, struct lp_error *err)
{
    return teardown->unreached < UNREACHED_MAX
               ? 0
               : lp_error_set(err, -ECONNREFUSED, "the cluster is out of reach");
}

static int delete_object(struct lp_work *work, void *data, struct lp_error *err)
{
    struct object *object = data;
    struct teardown *teardown = object->teardown;
    int rc = check_reach(teardown, err) ?: object->uid ? 0 : look_up(object, NULL, err);
    if (rc < 0 || object->is_gone)
        return rc;
    /* These own nothing, or are not gone until it is; to go last would only slow them. */
    const bool goes_first = object->role || is_kind(object, "pod") || is_kind(object, "secret") ||
                            is_kind(object, "service") || is_kind(object, "namespace") ||
                            is_kind(object, "persistentvolumeclaim");
    work->scale = object->scale;
    lp_work_begin(work, "%s_delete",
                  is_kind(object, "persistentvolumeclaim") ? "claim" : object->kind);
    rc = lp_kube_delete(teardown->cluster, object->collection, object->name, object->uid,
                        goes_first ? LP_KUBE_BACKGROUND : LP_KUBE_FOREGROUND, NULL, err);
    object->deleted_ns = rc == 0 ? lp_now_ns() : 0;
    return lp_work_end_call(work, note_outcome(teardown, rc));
}

static int force_if_overdue(struct object *object, const json_t *pod, struct lp_error *err)
{
    const json_int_t grace_s =
        json_integer_value(lp_json_at(pod, "metadata.deletionGracePeriodSeconds"));
    if (grace_s <= 0 ||
        lp_now_ns() < object->deleted_ns + (uint64_t)grace_s * LP_S + FORCE_AFTER_NS)
        return 0;
    lp_tracker_warn(object->teardown->tracker, "node_silent",
                    "node %s did not confirm that the run's pods had stopped, so they were deleted "
                    "without that; it may be down or cut off",
                    lp_json_text_at(pod, "spec.nodeName") ?: "?");
    return lp_kube_delete(object->teardown->cluster, object->collection, object->name, object->uid,
                          LP_KUBE_FORCED, NULL, err);
}

static int await_object(struct lp_work *work, void *data, struct lp_error *err)
{
    struct object *object = data;
    const struct lp_retry *policy = &work->tracker->retry;
    for (;;) {
        json_auto_t *found = NULL;
        int rc = check_reach(object->teardown, err) ?: look_up(object, &found, err);
        if (rc == 0 && !object->is_gone && is_kind(object, "pod"))
            rc = force_if_overdue(object, found, err);
        if (rc < 0 || object->is_gone)
            return rc;
        if ((rc = lp_retry_poll(policy, object->deleted_ns, policy->timeout_ns, err)) < 0) {
            const char *finalizer =
                json_string_value(json_array_get(lp_json_at(found, "metadata.finalizers"), 0));
            return lp_error_wrap(err, rc, "it is still being deleted%s%s",
                                 finalizer ? ", held by the finalizer " : "", finalizer ?: "");
        }
    }
}

static void add_task(struct teardown *teardown, lp_staging_task_run *run, struct object *object)
{
    lp_staging_graph_add(&teardown->graph, run, object, lp_strdup(object->name));
}

/* The owner and the namespaces have a role, and go once all the rest has. */
static int remove_objects(struct teardown *teardown, bool with_role, struct lp_error *err)
{
    struct object *const end = teardown->objects + teardown->count;
    for (struct object *object = end; object != teardown->objects;)
        if (!(--object)->is_gone && !object->is_spared && (object->role != NULL) == with_role)
            add_task(teardown, delete_object, object);
    int rc = lp_staging_graph_run(&teardown->graph, with_role ? NULL : "deleting the fleet", err);

    LP_AUTO(lp_work_done)
    struct lp_work wait =
        lp_staging_graph_follow(&teardown->graph, with_role ? "owner" : "objects");
    for (struct object *object = teardown->objects; object != end; object++) {
        if (object->deleted_ns && !object->is_gone && (object->role != NULL) == with_role) {
            add_task(teardown, await_object, object);
            wait.scale++;
        }
    }
    if (wait.scale == 0)
        return rc;
    struct lp_error later;
    lp_work_begin(&wait, with_role ? "owner_delete_wait" : "delete_wait");
    int waited = lp_staging_graph_run(&teardown->graph, with_role ? NULL : "waiting for it to go",
                                      rc < 0 ? &later : err);
    lp_work_end_wait(&wait, waited);
    return rc ?: waited;
}

/* Controllers put settings and credentials into every namespace, so those count only if a person's
 * tool made them. */
static bool is_guest(const json_t *item, const char *plural, const char *run_id)
{
    if (lp_json_at(item, "metadata.deletionTimestamp") ||
        strcmp(lp_kube_label(item, LP_KUBE_RUN_LABEL) ?: "", run_id) == 0)
        return false;
    if (strcmp(plural, "secrets") != 0 && strcmp(plural, "configmaps") != 0)
        return true;
    const char *tool =
        lp_json_text_at(json_array_get(lp_json_at(item, "metadata.managedFields"), 0), "manager")
            ?: "";
    return strncmp(tool, "kubectl", 7) == 0 || strncasecmp(tool, "helm", 4) == 0;
}

/* Deleting a namespace deletes all that is in it. It is spared unless it is found to hold nothing
 * of anyone else's. */
static int spare_if_shared(struct lp_work *work, void *data, struct lp_error *err)
{
    static const char *const kinds[][2] = {
        {"/apis/apps/v1", "deployments"},
        {"/apis/apps/v1", "statefulsets"},
        {"/apis/apps/v1", "daemonsets"},
        {"/apis/batch/v1", "cronjobs"},
        {"/apis/batch/v1", "jobs"},
        {"/api/v1", "pods"},
        {"/api/v1", "persistentvolumeclaims"},
        {"/api/v1", "services"},
        {"/api/v1", "secrets"},
        {"/api/v1", "configmaps"},
    };
    struct object *object = data;
    struct lp_kube *cluster = object->teardown->cluster;
    LP_AUTO(lp_freep) char *name = lp_rest_escape(object->name);
    int rc = check_reach(object->teardown, err) ?: look_up(object, NULL, err);
    for (size_t i = 0; rc == 0 && !object->is_gone && i < LP_COUNT(kinds); i++) {
        LP_AUTO(lp_freep)
        char *collection = lp_format("%s/namespaces/%s/%s", kinds[i][0], name, kinds[i][1]);
        json_auto_t *items = NULL;
        rc = lp_kube_list(cluster, collection, (struct lp_kube_selector){0}, &items, NULL, err);
        rc = rc == -EACCES ? 0 : rc;
        for (size_t j = 0; rc == 0 && j < json_array_size(items); j++) {
            const json_t *item = json_array_get(items, j);
            if (is_guest(item, kinds[i][1], work->tracker->run_id))
                rc =
                    lp_kube_send(cluster, "PATCH",
                                 json_pack("{s{sn}}", "metadata", "ownerReferences"), NULL, err,
                                 LP_KUBE_NAMESPACES "/%s", name)
                        ?: lp_error_set(err, -EBUSY,
                                        "this namespace was left, since it holds %s/%s, which the "
                                        "run did not make",
                                        kinds[i][1], lp_json_text_at(item, "metadata.name") ?: "?");
        }
    }
    object->is_spared = rc < 0;
    return rc;
}

static int remove_all(struct teardown *teardown, struct lp_error *err)
{
    /* After a failure the owner stays, so that its deadline still holds for what is left. */
    int rc = remove_objects(teardown, false, err);
    for (size_t i = 0; rc == 0 && i < teardown->count; i++) {
        struct object *object = &teardown->objects[i];
        if (!object->is_gone && object->role && strcmp(object->role, "namespace") == 0)
            add_task(teardown, spare_if_shared, object);
    }
    rc = rc ?: lp_staging_graph_run(&teardown->graph, NULL, err);
    if (rc == 0 || rc == -EBUSY)
        rc = remove_objects(teardown, true, rc < 0 ? &(struct lp_error){0} : err) ?: rc;
    for (size_t i = 0; i < teardown->count; i++)
        if (teardown->objects[i].is_gone)
            lp_journal_gone(teardown->tracker->journal, teardown->objects[i].entry);
    return rc == -EINTR ? lp_error_set(err, -EIO, "it was told again to stop") : rc;
}

static void teardown_init(struct teardown *teardown, struct lp_kube *cluster,
                          struct lp_tracker *tracker, uint32_t concurrency)
{
    /* The deadline removes what this cannot, so a cluster that does not answer is not waited for.
     */
    tracker->retry.uninterruptible = tracker->retry.yields_if_pressed = true;
    tracker->retry.retries = LP_MIN(tracker->retry.retries, RETRIES_MAX);
    tracker->retry.call_timeout_ns = CALL_TIMEOUT_NS;
    lp_tracker_reset_counts(tracker);
    teardown->cluster = cluster;
    teardown->tracker = tracker;
    teardown->graph = (struct lp_staging_graph){tracker, concurrency, .keep_going = true};
    list_objects(teardown);
}

int lp_kube_tear_down(struct lp_kube *cluster, struct lp_tracker *tracker, uint32_t concurrency,
                      struct lp_progress *progress, struct lp_error *err)
{
    LP_AUTO(teardown_done) struct teardown teardown = {0};
    teardown_init(&teardown, cluster, tracker, concurrency);
    teardown.graph.progress = progress;
    return remove_all(&teardown, err);
}

static int find_object(struct lp_work *work, void *object, struct lp_error *err)
{
    (void)work;
    return check_reach(((struct object *)object)->teardown, err) ?: look_up(object, NULL, err);
}

int lp_kube_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err)
{
    if (journal->count == 0)
        return 0;
    const struct lp_node *fields = journal->entries[0].fields;
    const struct lp_kube_source source = {lp_node_text(fields, "kubeconfig"),
                                          lp_node_text(fields, "context")};
    LP_AUTO(lp_tracker_done) struct lp_tracker tracker = {0};
    lp_tracker_init(&tracker, journal->run_id);
    tracker.journal = journal;
    LP_AUTO(lp_kube_closep) struct lp_kube *cluster = NULL;
    int rc = lp_kube_reopen(&source, lp_node_text(fields, "server") ?: "", &tracker.retry, &cluster,
                            err);
    if (rc < 0)
        return rc;
    LP_AUTO(teardown_done) struct teardown teardown = {0};
    teardown_init(&teardown, cluster, &tracker, LP_KUBE_TEARDOWN_CONCURRENCY);
    for (size_t i = 0; i < teardown.count; i++)
        add_task(&teardown, find_object, &teardown.objects[i]);
    rc = lp_staging_graph_run(&teardown.graph, NULL, err);
    for (size_t i = 0; rc == 0 && i < teardown.count; i++)
        if (!teardown.objects[i].is_gone)
            cleanup->found(cleanup, teardown.objects[i].kind, teardown.objects[i].name);
    return rc < 0 || cleanup->dry_run ? rc : remove_all(&teardown, err);
}
