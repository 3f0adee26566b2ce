#include "providers/kubernetes/readiness.h"

#include <string.h>

#include "base/sanitize.h"
#include "providers/kubernetes/pod_status.h"

static json_int_t number_at(const json_t *object, const char *path)
{
    return json_integer_value(lp_json_at(object, path));
}

/* A status of zeroes is ready too, until a controller has looked at the object. */
static bool is_observed(const json_t *object)
{
    return number_at(object, "status.observedGeneration") >=
           LP_MAX(number_at(object, "metadata.generation"), 1);
}

static bool has_replicas(const json_t *object)
{
    return is_observed(object) &&
           number_at(object, "status.readyReplicas") >= number_at(object, "spec.replicas");
}

static bool has_daemons(const json_t *object)
{
    return is_observed(object) && number_at(object, "status.numberReady") >=
                                      number_at(object, "status.desiredNumberScheduled");
}

static bool has_started(const json_t *pod)
{
    return lp_kube_has_condition(pod, "Ready") ||
           lp_json_has_text(pod, "status.phase", "Succeeded");
}

static bool has_endpoint(const json_t *slice)
{
    const json_t *endpoints = json_object_get(slice, "endpoints");
    for (size_t i = 0; i < json_array_size(endpoints); i++)
        if (json_is_true(lp_json_at(json_array_get(endpoints, i), "conditions.ready")))
            return true;
    return false;
}

static const struct rule {
    const char *kind;
    bool (*test)(const json_t *object);
    const char *condition;
} rules[] = {
    {"Pod", .test = has_started},         {"Deployment", .test = has_replicas},
    {"ReplicaSet", .test = has_replicas}, {"StatefulSet", .test = has_replicas},
    {"DaemonSet", .test = has_daemons},   {"EndpointSlice", .test = has_endpoint},
    {"Job", .condition = "Complete"},     {"CustomResourceDefinition", .condition = "Established"},
};

static const struct rule *rule_of(const char *kind)
{
    for (size_t i = 0; i < LP_COUNT(rules); i++)
        if (strcmp(rules[i].kind, kind) == 0)
            return &rules[i];
    return NULL;
}

bool lp_kube_kind_gets_ready(const char *kind)
{
    return rule_of(kind) && strcmp(kind, "EndpointSlice") != 0;
}

bool lp_kube_is_ready(const char *kind, const json_t *object, const char *wanted)
{
    const struct rule *rule = rule_of(kind);
    if (wanted)
        return lp_kube_has_condition(object, wanted) ||
               lp_json_has_text(object, "status.phase", wanted);
    return !rule ||
           (rule->test ? rule->test(object) : lp_kube_has_condition(object, rule->condition));
}

char *lp_kube_failure_of(const char *kind, const json_t *object)
{
    if (strcmp(kind, "Pod") == 0)
        return lp_json_has_text(object, "status.phase", "Failed") ? lp_kube_pod_ending(object)
                                                                  : NULL;
    const char *type = strcmp(kind, "Job") == 0 ? "Failed" : "ReplicaFailure";
    if (!lp_kube_has_condition(object, type))
        return NULL;
    LP_AUTO(lp_freep)
    char *text = lp_format("failed: %.500s",
                           lp_json_text_at(lp_kube_condition(object, type), "message") ?: type);
    return lp_sanitize_line(text);
}
