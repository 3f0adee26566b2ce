#include "providers/kubernetes/preflight.h"

#include <math.h>

#include "base/buffer.h"
#include "base/units.h"

/* In `needs`: the class that admission gave the pods, if any. */
#define PRIORITY_CLASS "priority class"

struct preflight {
    struct lp_kube_layout *layout;
    const struct lp_kube_session *session;
    FILE *description;
    struct lp_warnings *warnings;
    json_t *needs; /* From a quota's name for a resource to how much of it. */
};

static void add_item(struct lp_buffer *list, const char *separator, const char *item)
{
    lp_buffer_add_text(list, list->size ? separator : "");
    lp_buffer_add_text(list, item);
}

static bool has_service(const struct lp_kube_layout *layout)
{
    return layout->needs->servers && layout->settings->servers.service;
}

static int check_rights(const struct preflight *preflight, bool forwards_port, struct lp_error *err)
{
    const struct {
        const char *resource, *verbs;
        bool is_needed;
    } rights[] = {
        {"jobs.batch", "create get patch delete", true},
        {"secrets", "create get delete", true},
        {"pods", "create get list watch delete", true},
        /* A WebSocket is a GET, but from 1.35 it needs `create` too. */
        {"pods/portforward", "get create", forwards_port},
        {"services", "create get delete", has_service(preflight->layout)},
        {"persistentvolumeclaims", "create get delete", preflight->layout->needs->storage},
    };
    LP_AUTO(lp_buffer_done) struct lp_buffer lacking = {0};
    for (size_t i = 0; i < LP_COUNT(rights); i++) {
        LP_AUTO(lp_freep) char *verbs = lp_strdup(rights[i].verbs);
        LP_AUTO(lp_buffer_done) struct lp_buffer denied = {0};
        for (char *rest = verbs, *verb = NULL;
             rights[i].is_needed && (verb = strsep(&rest, " "));) {
            int rc = lp_kube_session_may(preflight->session, verb, rights[i].resource, err);
            if (rc < 0)
                return rc;
            if (rc == 0)
                add_item(&denied, ", ", verb);
        }
        if (denied.size > 0) {
            add_item(&denied, " ", rights[i].resource);
            add_item(&lacking, "; ", lp_buffer_terminate(&denied).data);
        }
    }
    return lacking.size == 0
               ? 0
               : lp_error_invalid(err, "in the namespace \"%s\", this user may not: %s",
                                  preflight->session->namespace,
                                  lp_buffer_terminate(&lacking).data);
}

static bool is_refusal(int rc)
{
    return rc == -EBADMSG || rc == -EPERM || rc == -EDQUOT || rc == -EACCES;
}

/* Takes the object, and gives it as admission leaves it. A namespace that is still to be made has
 * no policies, so its objects are tried in `default`, and only for their form. */
static int admit(const struct preflight *preflight, const char *plural, json_t *object,
                 json_t **out, struct lp_error *err)
{
    json_auto_t *wanted = object;
    const struct lp_kube_session *session = preflight->session;
    const bool is_namespace = strcmp(plural, "namespaces") == 0;
    const bool only_form = session->makes_namespace && !is_namespace;
    struct lp_kube_session elsewhere = {.namespace = (char[]){"default"}};
    LP_AUTO(lp_freep)
    char *collection = is_namespace
                           ? lp_strdup(LP_KUBE_NAMESPACES)
                           : lp_kube_session_collection(only_form ? &elsewhere : session, plural);
    json_auto_t *admitted = NULL;
    int rc = lp_kube_send(session->cluster, "POST", json_incref(wanted), &admitted, err,
                          "%s?dryRun=All&fieldValidation=Strict", collection);
    if (rc < 0 && !(only_form && rc != -EBADMSG && (is_refusal(rc) || rc == -ENOENT)))
        return rc;
    if (out)
        *out = json_incref(only_form ? wanted : admitted);
    return 0;
}

static void add_need(const struct preflight *preflight, const char *prefix, const char *name,
                     double amount)
{
    LP_AUTO(lp_freep) char *key = lp_format("%s%s", prefix, name);
    if (amount > 0)
        lp_json_put(preflight->needs, key,
                    json_real(amount + json_number_value(json_object_get(preflight->needs, key))));
}

static void add_container_needs(const struct preflight *preflight, const json_t *container,
                                uint32_t count)
{
    static const char *const parts[][2] = {{"resources.requests", "requests."},
                                           {"resources.limits", "limits."}};
    for (size_t i = 0; i < LP_COUNT(parts); i++) {
        const char *name = NULL;
        const json_t *value = NULL;
        json_object_foreach (lp_json_at(container, parts[i][0]), name, value)
            add_need(preflight, parts[i][1], name,
                     count * lp_kube_quantity(json_string_value(value)));
    }
}

/* Init containers count only if they are sidecars, which go on running. */
static void add_pod_needs(const struct preflight *preflight, const json_t *pod, uint32_t count)
{
    const json_t *containers = lp_json_at(pod, "spec.containers");
    const json_t *first = lp_json_at(pod, "spec.initContainers");
    for (size_t i = 0; i < json_array_size(containers); i++)
        add_container_needs(preflight, json_array_get(containers, i), count);
    for (size_t i = 0; i < json_array_size(first); i++)
        if (lp_json_has_text(json_array_get(first, i), "restartPolicy", "Always"))
            add_container_needs(preflight, json_array_get(first, i), count);
    add_need(preflight, "", "pods", count);
    json_object_set(preflight->needs, PRIORITY_CLASS, lp_json_at(pod, "spec.priorityClassName"));
}

static void describe_pods(const struct preflight *preflight, enum lp_kube_role role,
                          const json_t *pod)
{
    static const char *const nouns[] = {"Redis", "server", "client"};
    const struct lp_kube_pod_settings *pods = lp_kube_layout_settings(preflight->layout, role);
    const uint32_t count = lp_kube_layout_count(preflight->layout, role);
    const char *limit = lp_json_text_at(json_array_get(lp_json_at(pod, "spec.containers"), 0),
                                        "resources.limits.cpu");
    /* Clients say for themselves when they were throttled. */
    if (limit && role == LP_KUBE_SERVER)
        lp_warnings_add(
            preflight->warnings, "cpu_quota",
            "the servers have a CPU limit of %s, and any throttling of them is in the latency",
            limit);
    if (!preflight->description)
        return;
    fprintf(preflight->description, "  %u %s pod%s of %s", count, nouns[role],
            count == 1 ? "" : "s", pods->image);
    for (size_t i = 0; pods->node_selector && i < pods->node_selector->count; i++)
        fprintf(preflight->description, "%s%s=%s", i ? "," : ", on nodes with ",
                pods->node_selector->items[i]->key, pods->node_selector->items[i]->text);
    fprintf(preflight->description, "%s%s\n", limit ? ", with a CPU limit of " : "", limit ?: "");
}

static int admit_pods(const struct preflight *preflight, enum lp_kube_role role,
                      struct lp_error *err)
{
    struct lp_kube_layout *layout = preflight->layout;
    if (lp_kube_layout_count(layout, role) == 0)
        return 0;
    json_auto_t *pod = NULL;
    int rc = admit(preflight, "pods", lp_kube_layout_pod(layout, role, 0, NULL), &pod, err);
    const bool lacks_cpu =
        rc == -EDQUOT && !layout->needs_cpu_limit && strstr(err->text, "limits.cpu for");
    const bool lacks_memory =
        rc == -EDQUOT && !layout->needs_memory_limit && strstr(err->text, "limits.memory for");
    layout->needs_cpu_limit |= lacks_cpu;
    layout->needs_memory_limit |= lacks_memory;
    if (lacks_cpu || lacks_memory)
        return admit_pods(preflight, role, err);
    if (rc < 0)
        return rc;
    add_pod_needs(preflight, pod, lp_kube_layout_count(layout, role));
    describe_pods(preflight, role, pod);
    return 0;
}

/* A tenant may not read storage classes; a wrong one then shows in the claim's events. */
static int check_class(const struct preflight *preflight, const char *name, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *escaped = lp_rest_escape(name);
    json_auto_t *class = NULL;
    int rc = lp_kube_send(preflight->session->cluster, "GET", NULL, &class, err,
                          "/apis/storage.k8s.io/v1/storageclasses/%s", escaped);
    if (lp_json_has_text(class, "reclaimPolicy", "Retain"))
        lp_warnings_add(preflight->warnings, "volumes_retained",
                        "the storage class %s keeps its volumes, so they outlast the run's claims",
                        name);
    return rc == -ENOENT ? lp_error_invalid(err, "the cluster has no storage class \"%s\"", name)
                         : 0;
}

static int admit_claims(const struct preflight *preflight, struct lp_error *err)
{
    const uint32_t count = preflight->layout->needs->agents;
    const uint64_t bytes = preflight->layout->settings->clients.volume_bytes;
    json_auto_t *claim = NULL;
    int rc = admit(preflight, "persistentvolumeclaims", lp_kube_layout_claim(preflight->layout, 0),
                   &claim, err);
    if (rc < 0)
        return rc;
    const char *class = lp_json_text_at(claim, "spec.storageClassName");
    LP_AUTO(lp_freep) char *of_class = lp_format("%s.storageclass.storage.k8s.io/", class ?: "");
    const char *const prefixes[] = {"", of_class};
    for (size_t i = 0; i < LP_COUNT(prefixes); i++) {
        add_need(preflight, prefixes[i], "persistentvolumeclaims", count);
        add_need(preflight, prefixes[i], "requests.storage", (double)count * (double)bytes);
    }
    if (preflight->description)
        fprintf(preflight->description, "  a claim of %s for each client, of %s%s\n",
                lp_units_exact_integer(bytes, LP_UNIT_BYTES).text,
                class ? "the class " : "the default class", class ?: "");
    return class && *class ? check_class(preflight, class, err) : 0;
}

static int admit_all(const struct preflight *preflight, struct lp_error *err)
{
    const struct lp_kube_session *session = preflight->session;
    const struct lp_kube_layout *layout = preflight->layout;
    int rc = session->makes_namespace
                 ? admit(preflight, "namespaces",
                         lp_kube_session_object(session, "Namespace", "", json_object()), NULL, err)
                 : 0;
    rc = rc
             ?: admit(preflight, "jobs", lp_kube_session_job(session, LP_KUBE_DEADLINE_NS), NULL,
                      err);
    rc = rc
             ?: admit(preflight, "secrets",
                      lp_kube_session_object(session, "Secret", "redis", json_object()), NULL, err);
    add_need(preflight, "", "jobs.batch", 1);
    add_need(preflight, "", "secrets", 1);
    for (enum lp_kube_role role = 0; rc == 0 && role < LP_KUBE_ROLE_COUNT; role++)
        rc = admit_pods(preflight, role, err);
    if (rc == 0 && has_service(layout)) {
        rc = admit(preflight, "services", lp_kube_layout_service(layout), NULL, err);
        add_need(preflight, "", "services", 1);
        if (preflight->description)
            fputs("  a Service in front of the servers\n", preflight->description);
    }
    return rc == 0 && layout->needs->storage ? admit_claims(preflight, err) : rc;
}

/* A quota has several names for some resources. */
static double need_of(const struct preflight *preflight, const char *name)
{
    LP_AUTO(lp_freep) char *request = lp_format("requests.%s", name);
    const char *counted = strncmp(name, "count/", 6) == 0 ? name + 6 : name;
    return json_number_value(json_object_get(preflight->needs, counted)
                                 ?: json_object_get(preflight->needs, request));
}

static struct lp_label amount_label(const char *name, double amount)
{
    const char *last = strrchr(name, '/') ?: name;
    if (strstr(last, "memory") || strstr(last, "storage"))
        return lp_units_round(amount, LP_UNIT_BYTES);
    struct lp_label label;
    snprintf(label.text, sizeof label.text, "%.10g", round(amount * 1000) / 1000);
    return label;
}

/* `values` is for the operators In and NotIn. Our pods request resources and have no deadline. */
static bool is_in_scope(const char *scope, const char *operator, const json_t * values,
                        const char *class)
{
    if (strcmp(scope, "PriorityClass") != 0)
        return strncmp(scope, "Not", 3) == 0;
    bool is_listed = false;
    for (size_t i = 0; class && i < json_array_size(values); i++)
        is_listed |= strcmp(json_string_value(json_array_get(values, i)) ?: "", class) == 0;
    if (strstr(operator, "Exist"))
        return (class != NULL) == (strcmp(operator, "Exists") == 0);
    return is_listed == (strcmp(operator, "In") == 0);
}

static bool applies(const struct preflight *preflight, const json_t *quota)
{
    const char *class = lp_json_text_at(preflight->needs, PRIORITY_CLASS);
    const json_t *scopes = lp_json_at(quota, "spec.scopes");
    const json_t *rules = lp_json_at(quota, "spec.scopeSelector.matchExpressions");
    bool all = true;
    for (size_t i = 0; i < json_array_size(scopes); i++)
        all &=
            is_in_scope(json_string_value(json_array_get(scopes, i)) ?: "", "Exists", NULL, class);
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        all &=
            is_in_scope(lp_json_text_at(rule, "scopeName") ?: "",
                        lp_json_text_at(rule, "operator") ?: "", lp_json_at(rule, "values"), class);
    }
    return all;
}

static void compare_quota(const struct preflight *preflight, const json_t *quota,
                          struct lp_buffer *shortfalls)
{
    const char *name = NULL;
    const json_t *hard = NULL;
    json_object_foreach (lp_json_at(quota, "status.hard"), name, hard) {
        const double used = lp_kube_quantity(
            json_string_value(json_object_get(lp_json_at(quota, "status.used"), name)));
        const double room = fmax(lp_kube_quantity(json_string_value(hard)) - fmax(used, 0), 0);
        const double need = need_of(preflight, name);
        LP_AUTO(lp_freep)
        char *line = lp_format(
            "%s: needs %s, and the quota %s has %s free", name, amount_label(name, need).text,
            lp_json_text_at(quota, "metadata.name") ?: "?", amount_label(name, room).text);
        if (need > 0 && preflight->description)
            fprintf(preflight->description, "  %s\n", line);
        if (need > room + 1e-6)
            add_item(shortfalls, "; ", line);
    }
}

static int check_quotas(const struct preflight *preflight, struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *collection = lp_kube_session_collection(preflight->session, "resourcequotas");
    json_auto_t *quotas = NULL;
    int rc = lp_kube_list(preflight->session->cluster, collection, (struct lp_kube_selector){0},
                          &quotas, NULL, err);
    if (rc == -EACCES)
        lp_warnings_add(preflight->warnings, "not_checked",
                        "this user may not list quotas, so only one pod was tried against them");
    LP_AUTO(lp_buffer_done) struct lp_buffer shortfalls = {0};
    for (size_t i = 0; i < json_array_size(quotas); i++)
        if (applies(preflight, json_array_get(quotas, i)))
            compare_quota(preflight, json_array_get(quotas, i), &shortfalls);
    if (shortfalls.size > 0)
        return lp_error_invalid(err, "the fleet does not fit in the namespace \"%s\": %s",
                                preflight->session->namespace,
                                lp_buffer_terminate(&shortfalls).data);
    return rc == -EACCES ? 0 : rc;
}

/* An autoscaler may yet add such a node, so this only warns; and a tenant may not list nodes. */
static void check_nodes(const struct preflight *preflight, enum lp_kube_role role)
{
    const struct lp_node *selector =
        lp_kube_layout_settings(preflight->layout, role)->node_selector;
    if (!selector || selector->count == 0 || lp_kube_layout_count(preflight->layout, role) == 0)
        return;
    LP_AUTO(lp_buffer_done) struct lp_buffer labels = {0};
    for (size_t i = 0; i < selector->count; i++) {
        add_item(&labels, ",", selector->items[i]->key);
        add_item(&labels, "=", selector->items[i]->text);
    }
    json_auto_t *nodes = NULL;
    struct lp_error unused;
    if (lp_kube_list(preflight->session->cluster, "/api/v1/nodes",
                     (struct lp_kube_selector){.labels = lp_buffer_terminate(&labels).data}, &nodes,
                     NULL, &unused) == 0 &&
        json_array_size(nodes) == 0)
        lp_warnings_add(preflight->warnings, "no_node", "no node has the labels %s now",
                        labels.data);
}

int lp_kube_preflight(struct lp_kube_layout *layout, bool forwards_port, FILE *description,
                      struct lp_warnings *warnings, struct lp_error *err)
{
    const struct lp_kube_session *session = layout->session;
    const struct lp_kube_config *config = lp_kube_config_of(session->cluster);
    json_auto_t *needs = json_object();
    const struct preflight preflight = {layout, session, description, warnings, needs};
    if (description)
        fprintf(description,
                "use Kubernetes %s at %s, %s%s\nmake, in the %snamespace %s, and then remove\n",
                lp_kube_version(session->cluster), config->server,
                config->context ? "by the context " : "as this pod", config->context ?: "",
                session->makes_namespace ? "new " : "", session->namespace);
    int rc = check_rights(&preflight, forwards_port, err) ?: admit_all(&preflight, err);
    if (is_refusal(rc))
        return lp_error_wrap(err, -EINVAL, "the cluster would refuse the fleet");
    if (rc == 0 && !session->makes_namespace)
        rc = check_quotas(&preflight, err);
    for (enum lp_kube_role role = 0; rc == 0 && role < LP_KUBE_ROLE_COUNT; role++)
        check_nodes(&preflight, role);
    return rc;
}
