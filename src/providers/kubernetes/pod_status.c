#include "providers/kubernetes/pod_status.h"

#include <string.h>

#include "base/clock.h"
#include "base/sanitize.h"
#include "base/slice.h"
#include "plan/secrets.h"

#define EVENTS_EVERY_NS (3 * LP_S)
#define MESSAGE_BYTES_MAX 500
/* A sandbox often fails once or twice, while the node waits for addresses. */
#define REPEATS_THAT_COUNT 3

/* Takes the text. */
static char *plain(char *text)
{
    LP_AUTO(lp_freep) char *given = text;
    LP_AUTO(lp_freep) char *hidden = lp_secrets_hide_known(given);
    for (char *c = hidden; (c = strchr(c, '\n')); c++)
        *c = ' ';
    return lp_sanitize_line(hidden);
}

/* "REASON: MESSAGE" of a state, a condition or an event. */
static char *reason_of(const char *lead, const json_t *state)
{
    const char *reason = lp_json_text_at(state, "reason") ?: "";
    const struct lp_slice message =
        lp_slice_trim(lp_slice_of(lp_json_text_at(state, "message") ?: ""));
    return plain(lp_format("%s%s%s%.*s", lead, reason, *reason && message.size ? ": " : "",
                           (int)LP_MIN(message.size, MESSAGE_BYTES_MAX), message.data));
}

bool lp_kube_has_condition(const json_t *object, const char *type)
{
    return lp_json_has_text(lp_kube_condition(object, type), "status", "True");
}

/* Ours is the first in the spec, but the statuses are sorted by name, among any sidecars'. */
static const json_t *container_state(const json_t *pod, const char *state)
{
    const char *name =
        lp_json_text_at(json_array_get(lp_json_at(pod, "spec.containers"), 0), "name");
    const json_t *statuses = lp_json_at(pod, "status.containerStatuses");
    for (size_t i = 0; i < json_array_size(statuses); i++)
        if (lp_json_has_text(json_array_get(statuses, i), "name", name))
            return json_object_get(lp_json_at(json_array_get(statuses, i), "state"), state);
    return NULL;
}

bool lp_kube_pod_is_running(const json_t *pod)
{
    return container_state(pod, "running") != NULL;
}

char *lp_kube_pod_ending(const json_t *pod)
{
    const json_t *ended = container_state(pod, "terminated");
    if (lp_kube_has_condition(pod, "DisruptionTarget"))
        return reason_of("was evicted: ", lp_kube_condition(pod, "DisruptionTarget"));
    if (lp_json_has_text(pod, "status.phase", "Failed") && lp_json_at(pod, "status.reason"))
        return reason_of("failed: ", lp_json_at(pod, "status"));
    if (lp_json_at(pod, "metadata.deletionTimestamp"))
        return lp_strdup("was deleted");
    if (!ended)
        return NULL;
    if (lp_json_has_text(ended, "reason", "OOMKilled"))
        return plain(
            lp_format("ran out of memory (OOMKilled); its limit is %s",
                      lp_json_text_at(json_array_get(lp_json_at(pod, "spec.containers"), 0),
                                      "resources.limits.memory")
                          ?: "the node's"));
    /* The message is the end of the log, whose last line has the cause. */
    const struct lp_slice log = lp_slice_trim(lp_slice_of(lp_json_text_at(ended, "message") ?: ""));
    const char *newline = memrchr(log.data, '\n', log.size);
    const struct lp_slice last =
        lp_slice_after(log, newline ? (size_t)(newline + 1 - log.data) : 0);
    const char *reason = lp_json_text_at(ended, "reason") ?: "Error";
    const bool says_more = strcmp(reason, "Error") != 0 && strcmp(reason, "Completed") != 0;
    return plain(lp_format("ended with status %lld%s%s%s%.*s",
                           json_integer_value(lp_json_at(ended, "exitCode")), says_more ? ", " : "",
                           says_more ? reason : "", last.size ? ": " : "",
                           (int)LP_MIN(last.size, MESSAGE_BYTES_MAX), last.data));
}

/* The state or the condition in which it complains, or NULL. */
static const json_t *own_complaint(const json_t *pod)
{
    const json_t *waiting = container_state(pod, "waiting");
    if (lp_json_at(waiting, "reason") &&
        !lp_json_has_text(waiting, "reason", "ContainerCreating") &&
        !lp_json_has_text(waiting, "reason", "PodInitializing"))
        return waiting;
    const json_t *scheduled = lp_kube_condition(pod, "PodScheduled");
    return lp_json_has_text(scheduled, "reason", "Unschedulable") ? scheduled : NULL;
}

bool lp_kube_pod_complains(const json_t *pod)
{
    return own_complaint(pod) != NULL;
}

static bool says(const json_t *state, const char *words)
{
    return strstr(lp_json_text_at(state, "message") ?: "", words) != NULL;
}

/* Adds the events of what has that name. Without the right to, it adds none. */
static void add_events(struct lp_kube *cluster, const json_t *pod, const char *name, json_t *events)
{
    LP_AUTO(lp_freep)
    char *collection =
        lp_format("/api/v1/namespaces/%s/events", lp_json_text_at(pod, "metadata.namespace") ?: "");
    LP_AUTO(lp_freep) char *fields = lp_format("involvedObject.name=%s", name);
    json_auto_t *found = NULL;
    struct lp_error unused;
    if (lp_kube_list(cluster, collection, (struct lp_kube_selector){.fields = fields}, &found, NULL,
                     &unused) == 0)
        json_array_extend(events, found);
}

static json_t *events_of(struct lp_kube *cluster, const json_t *pod)
{
    json_t *events = json_array();
    const char *name = lp_json_text_at(pod, "metadata.name") ?: "";
    add_events(cluster, pod, name, events);
    const json_t *volumes = lp_json_at(pod, "spec.volumes");
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        const char *claim =
            lp_json_text_at(json_array_get(volumes, i), "persistentVolumeClaim.claimName");
        if (claim && strcmp(claim, name) != 0)
            add_events(cluster, pod, claim, events);
    }
    return events;
}

/* Borrowed from the events. */
struct findings {
    const json_t *fault;   /* One that does not pass by itself. */
    const json_t *warning; /* The last of any kind. */
    bool adds_node;
};

static struct findings read_events(const json_t *events, const json_t *pod)
{
    struct findings found = {0};
    const bool is_placed = lp_kube_has_condition(pod, "PodScheduled");
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const bool repeats = json_integer_value(lp_json_at(event, "count")) >= REPEATS_THAT_COUNT;
        /* The words of the cluster autoscaler, and of Karpenter. */
        found.adds_node |= !is_placed && (lp_json_has_text(event, "reason", "TriggeredScaleUp") ||
                                          lp_json_has_text(event, "reason", "Nominated"));
        if (lp_json_has_text(event, "type", "Warning"))
            found.warning = event;
        if (!is_placed ? (lp_json_has_text(event, "reason", "ProvisioningFailed") &&
                          !says(event, "DeadlineExceeded")) ||
                             lp_json_has_text(event, "reason", "FailedBinding")
                       : repeats && lp_json_has_text(event, "reason", "FailedCreatePodSandBox"))
            found.fault = event;
    }
    return found;
}

static bool is_final(const json_t *complaint)
{
    return lp_json_has_text(complaint, "reason", "InvalidImageName") ||
           lp_json_has_text(complaint, "reason", "ErrImageNeverPull") ||
           (lp_json_has_text(complaint, "reason", "ErrImagePull") && says(complaint, "not found"));
}

int lp_kube_pod_check_start(struct lp_kube *cluster, const json_t *pod, uint64_t patience_ns,
                            bool gives_up, struct lp_kube_pod_patience *state, struct lp_error *err)
{
    const uint64_t now_ns = lp_now_ns();
    const json_t *complaint = own_complaint(pod);
    state->asked_ns = state->asked_ns ?: now_ns;
    if (!gives_up && !is_final(complaint) && now_ns - state->asked_ns < EVENTS_EVERY_NS) {
        state->complaining_ns = state->complaining_ns ?: complaint ? now_ns : 0;
        return 0;
    }
    state->asked_ns = now_ns;
    json_auto_t *events = events_of(cluster, pod);
    const struct findings found = read_events(events, pod);
    /* A volume that is being made, and a node's own limit on pulls, only take time. */
    const bool passes = found.adds_node ||
                        says(complaint, "unbound immediate PersistentVolumeClaims") ||
                        says(complaint, "QPS exceeded");
    const json_t *fault = found.fault ?: passes ? NULL : complaint;
    state->complaining_ns = fault ? state->complaining_ns ?: now_ns : 0;
    if (!gives_up && !is_final(complaint) &&
        (!fault || now_ns - state->complaining_ns < patience_ns))
        return 0;
    fault = fault ?: complaint ?: found.warning;
    LP_AUTO(lp_freep)
    char *reason = fault ? reason_of("", fault) : lp_strdup("the cluster gives no reason");
    return lp_error_set(err, -EIO, "%s: %s", gives_up ? "did not start in time" : "cannot start",
                        reason);
}

bool lp_kube_pod_node_is_silent(struct lp_kube *cluster, const struct lp_retry *policy,
                                const json_t *pod, uint64_t timeout_ns)
{
    LP_AUTO(lp_freep)
    char *path = lp_format(
        "/api/v1/namespaces/%s/pods/%s/log?limitBytes=1&container=%s",
        lp_json_text_at(pod, "metadata.namespace") ?: "",
        lp_json_text_at(pod, "metadata.name") ?: "",
        lp_json_text_at(json_array_get(lp_json_at(pod, "spec.containers"), 0), "name") ?: "");
    struct lp_kube_call call = {"GET", path, .once = true, .timeout_ns = timeout_ns,
                                .policy = policy};
    struct lp_error unused;
    /* The silence may be the API server's own. */
    return lp_kube_call(cluster, &call, NULL, &unused) == -ECONNRESET &&
           lp_kube_answers(cluster, policy, timeout_ns);
}
