#include "providers/kubernetes/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "net/allow_list.h"

#define FIELD(member) LP_FIELD(struct lp_kube_settings, member)
#define POD(member) LP_FIELD(struct lp_kube_pod_settings, member)

/* The scopes of pod_keys. */
enum {
    CLIENTS = 1 << 0,
    SERVERS = 1 << 1,
    REDIS = 1 << 2,
};

/* clang-format off */
static const struct lp_key keys[] = {
    {"kubeconfig", FIELD(kubeconfig), .absent = "KUBECONFIG, or ~/.kube/config",
     .help = "Kubeconfig files, with colons between them."},
    {"context", FIELD(context), .absent = "the current one, or the pod's own service account",
     .help = "The kubeconfig's context."},
    {"namespace", FIELD(namespace),
     .absent = "one made for the run or, without that right, the context's",
     .help = "An existing namespace to work in."},
    {"image", FIELD(image), .default_value = "redis:7",
     .help = "The image of every pod. Unless it holds longpole, the agent is sent to the pods."},
    {"image_pull_secret", FIELD(image_pull_secret), .help = "A Secret of the namespace."},
    {"labels", FIELD(labels), .holds_text = true, .help = "A map of labels for every object."},
    {"seccomp", FIELD(seccomp), .default_value = "RuntimeDefault",
     .help = "RuntimeDefault, Unconfined, or the file name of a profile on the nodes."},
    {"agent_build", FIELD(agent_build), .absent = "longpole-agent, beside longpole",
     .help = "The static build that is sent to the pods."},
    {"allow", FIELD(allow), .absent = "their servers, and the hosts of the jobs' URLs",
     .help = "A list of further address ranges that clients may send load to."},
    {"concurrency", FIELD(concurrency), .default_value = "8", .min = "1", .max = "256",
     .help = "The most calls that are under way at once."},
    {"retries", FIELD(retries), .default_value = "7", .max = "100",
     .help = "How often a call is repeated after 5xx or a lost connection."},
    {"ready_timeout", FIELD(ready_timeout_ns), .unit = LP_UNIT_DURATION, .default_value = "10min",
     .min = "1s", .max = "24h", .help = "How long a pod may take to start, or to go."},
    {"schedule_timeout", FIELD(schedule_timeout_ns), .unit = LP_UNIT_DURATION,
     .default_value = "15s", .min = "1s", .max = "24h",
     .help = "How long the cluster may say that a pod cannot start, unless it is adding a node."},
    {"deadline", FIELD(deadline_ns), .unit = LP_UNIT_DURATION, .min = "5s", .max = "168h",
     .absent = "2min, or four times `timeout` if that is longer",
     .help = "How long after the coordinator's death the cluster removes everything by itself."},
    {"keep", FIELD(keep), .default_value = "false",
     .help = "Leave everything standing after the run, with no deadline, until longpole cleanup."},
    {"clients", FIELD(client_map), .help = "The agents' pods."},
    {"servers", FIELD(server_map), .help = "The HTTP servers' pods, for jobs that have no url."},
    {"redis_pod", FIELD(redis_map), .help = "The pod that runs Redis."},
    {0},
};

static const struct lp_key pod_keys[] = {
    {"image", POD(image), .absent = "the fleet's", .help = "The image of these pods."},
    {"node_selector", POD(node_selector), .holds_text = true, .absent = "any node",
     .help = "A map of the labels that their nodes must have."},
    {"tolerations", POD(tolerations), .help = "A list, as in a pod's spec."},
    {"labels", POD(labels), .holds_text = true, .help = "A map of further labels."},
    {"annotations", POD(annotations), .holds_text = true, .help = "A map of annotations."},
    {"cpu", POD(cpu), .default_value = "100m", .help = "The CPU that each requests."},
    {"cpu_limit", POD(cpu_limit), .absent = "none, or 1 where a quota demands one",
     .help = "A limit adds latency long before it caps the rate."},
    {"memory", POD(memory_bytes), .unit = LP_UNIT_BYTES, .default_value = "128MiB", .min = "4MiB",
     .max = "64TiB", .help = "The memory that each requests."},
    {"memory_limit", POD(memory_limit_bytes), .unit = LP_UNIT_BYTES, .min = "4MiB", .max = "64TiB",
     .absent = "none, or 512MiB where a quota demands one", .help = "The most that each may use."},
    {"volume", POD(volume_bytes), .unit = LP_UNIT_BYTES, .default_value = "10GiB", .min = "1MiB",
     .max = "64TiB", .scope = CLIENTS, .help = "Clients: the size of each one's claim, for disk jobs."},
    {"storage_class", POD(storage_class), .absent = "the cluster's default", .scope = CLIENTS,
     .help = "Clients: the claims' class."},
    {"count", POD(count), .absent = "one for each agent", .min = "1", .max = "100000",
     .scope = SERVERS, .help = "Servers: how many there are."},
    {"service", POD(service), .default_value = "false", .scope = SERVERS,
     .help = "Servers: clients reach them through one Service, and not pod to pod."},
    {0},
};
/* clang-format on */

double lp_kube_quantity(const char *text)
{
    static const struct {
        const char *suffix;
        double factor;
    } units[] = {
        {"", 1},        {"n", 1e-9},    {"u", 1e-6},    {"m", 1e-3},
        {"k", 1e3},     {"M", 1e6},     {"G", 1e9},     {"T", 1e12},
        {"P", 1e15},    {"E", 1e18},    {"Ki", 0x1p10}, {"Mi", 0x1p20},
        {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}, {"Ei", 0x1p60},
    };
    if (!text || strspn(text, "0123456789.") == 0)
        return NAN;
    char *suffix = NULL;
    const double number = strtod(text, &suffix);
    for (size_t i = 0; i < LP_COUNT(units); i++)
        if (strcmp(suffix, units[i].suffix) == 0)
            return number * units[i].factor;
    return NAN;
}

static int check_items(const struct lp_node *node, enum lp_node_kind kind,
                       enum lp_node_kind item_kind, const char *example, struct lp_error *err)
{
    bool fits = !node || node->kind == kind;
    for (size_t i = 0; node && i < node->count; i++)
        fits &= node->items[i]->kind == item_kind;
    return fits ? 0 : lp_node_invalid(node, err, "%s: expected %s", node->key, example);
}

static int check_cpus(const struct lp_node *node, struct lp_error *err)
{
    if (!node || !node->text || lp_kube_quantity(node->text) > 0)
        return 0;
    return lp_node_invalid(node, err, "%s: expected a number of CPUs, such as 2 or 250m",
                           node->key);
}

static int read_pods(const struct lp_kube_settings *settings, const struct lp_node *map,
                     uint32_t scope, const char *name, struct lp_kube_pod_settings *pods,
                     struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *none = lp_node_new(LP_NODE_MAP, "fleet");
    int rc = lp_keys_read(pod_keys, scope, name, map ?: none, pods, err);
    const struct lp_node *const maps[] = {pods->node_selector, pods->labels, pods->annotations};
    for (size_t i = 0; rc == 0 && i < LP_COUNT(maps); i++)
        rc = check_items(maps[i], LP_NODE_MAP, LP_NODE_SCALAR, "a map such as {rack: a}", err);
    pods->image = pods->image ?: settings->image;
    return rc
               ?: check_items(pods->tolerations, LP_NODE_LIST, LP_NODE_MAP,
                              "a list such as [{key: load, operator: Exists}]", err)
               ?: check_cpus(lp_node_get(map, "cpu"), err)
               ?: check_cpus(lp_node_get(map, "cpu_limit"), err);
}

static int check_ranges(const struct lp_node *list, struct lp_error *err)
{
    LP_AUTO(lp_ranges_done) struct lp_ranges ranges = {0};
    int rc = check_items(list, LP_NODE_LIST, LP_NODE_SCALAR, "a list such as [192.0.2.0/24]", err);
    for (size_t i = 0; rc == 0 && list && i < list->count; i++)
        if ((rc = lp_ranges_add(&ranges, list->items[i]->text, err)) < 0)
            lp_error_prefix(err, "%s: allow", list->items[i]->location);
    return rc;
}

static int finish(const struct lp_fleet *fleet, void *data, struct lp_error *err)
{
    struct lp_kube_settings *settings = data;
    const char *name = settings->namespace;
    if (name && (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")]))
        return lp_node_invalid(lp_fleet_location(fleet, "namespace"), err,
                               "namespace: a name has small letters, digits and \"-\"");
    return check_ranges(settings->allow, err) ?: check_items(settings->labels, LP_NODE_MAP, LP_NODE_SCALAR, "a map such as {team: perf}", err)
               ?: read_pods(settings, settings->client_map, CLIENTS, "clients", &settings->clients, err)
               ?: read_pods(settings, settings->server_map, SERVERS, "servers", &settings->servers, err)
               ?: read_pods(settings, settings->redis_map, REDIS, "redis_pod", &settings->redis, err);
}

static void write_pods(const void *data, struct lp_node *map)
{
    const struct lp_kube_settings *settings = data;
    lp_node_put(map, "clients", lp_keys_write(pod_keys, CLIENTS, &settings->clients));
    lp_node_put(map, "servers", lp_keys_write(pod_keys, SERVERS, &settings->servers));
    lp_node_put(map, "redis_pod", lp_keys_write(pod_keys, REDIS, &settings->redis));
}

static const struct lp_fleet_section sections[] = {
    {"Kubernetes: `clients`, `servers` and `redis_pod`", pod_keys, "pods",
     .held_by = {{"kubernetes", "clients"},
                 {"kubernetes", "servers"},
                 {"kubernetes", "redis_pod"}}},
    {0},
};

const struct lp_fleet_schema lp_kube_schema = {
    .keys = keys,
    .settings_size = sizeof(struct lp_kube_settings),
    .finish = finish,
    .write = write_pods,
    .sections = sections,
};
