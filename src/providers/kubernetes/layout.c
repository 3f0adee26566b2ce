#include "providers/kubernetes/layout.h"

#include <inttypes.h>
#include <string.h>

#include "providers/redis_acl.h"

#define HOME "/longpole"
#define DATA "/data"
#define SECRETS "/secrets"
#define ROLE_LABEL "app.kubernetes.io/component"
#define PAIR_LABEL "longpole/server"
#define HOST_LABEL "kubernetes.io/hostname"
/* An agent reports its step and removes its files within this. */
#define GRACE_S 5
#define FORCED_CPU_LIMIT "1"
#define FORCED_MEMORY_LIMIT_BYTES (UINT64_C(512) << 20)

static const char *const role_names[] = {"redis", "server", "client"};

/* In the scripts, Kubernetes would replace "$(NAME)" and "$$". What a failing one prints becomes
 * the pod's termination message. */
#define PROLOGUE                                                                                   \
    "trap 'exit 143' TERM\n"                                                                       \
    "have() { command -v \"$1\" >/dev/null; }\n"                                                   \
    "fail() { echo \"$*\"; exit 1; }\n"

static const char redis_script[] = PROLOGUE
    "redis=$(command -v redis-server || command -v valkey-server) ||\n"
    "  fail 'the image has no redis-server; fleet.redis_pod.image names one for this pod alone'\n"
    "case $(\"$redis\" --version) in *v=6.*) old=6 ;; esac\n"
    "exec \"$redis\" " SECRETS "/redis$old.conf --loglevel warning\n";

/* Runs longpole with the script's arguments, having fetched it from Redis unless the image has it.
 * Redis copies each reply for its reader, so where it can, a pod asks for a mebibyte at a time. */
static const char agent_script[] = PROLOGUE
    "for own in longpole-agent longpole; do have $own && exec $own \"$@\"; done\n"
    "[ \"$BUILD_SHA256\" ] || fail 'the image has no longpole, and there is no static build to "
    "send'\n"
    "cli=$(command -v redis-cli || command -v valkey-cli)\n"
    "talk() {\n"
    "  if have nc; then nc -w 10 \"$REDIS_HOST\" 6379\n"
    "  else timeout 60 bash -c 'exec 3<>/dev/tcp/$REDIS_HOST/6379; cat <&3 & cat >&3; wait'; fi\n"
    "}\n"
    "fetch_whole() {\n"
    "  { printf 'AUTH " LP_REDIS_AGENT_USER " %s\\r\\nGET " LP_REDIS_BLOB_KEY "\\r\\nQUIT\\r\\n' "
    "\"$" LP_REDIS_PASSWORD_VARIABLE "\"\n"
    "    until [ -e taken ]; do sleep 0.1; done\n"
    "  } | talk | { read -r _ && read -r _ && head -c \"$BUILD_BYTES\"; : >taken; }\n"
    "  rm taken\n"
    "}\n"
    "fetch_parts() {\n"
    "  at=0\n"
    "  while [ $at -lt \"$BUILD_BYTES\" ]; do\n"
    "    size=$((BUILD_BYTES - at < 1048576 ? BUILD_BYTES - at : 1048576))\n"
    "    REDISCLI_AUTH=$" LP_REDIS_PASSWORD_VARIABLE
    " timeout 10 \"$cli\" -h \"$REDIS_HOST\" --raw \\\n"
    "      --user " LP_REDIS_AGENT_USER " GETRANGE " LP_REDIS_BLOB_KEY
    " $at $((at + size - 1)) >part || return\n"
    "    head -c $size part\n"
    "    at=$((at + size))\n"
    "  done\n"
    "}\n"
    "[ \"$cli\" ] || have nc || have bash || fail 'the image has no longpole, redis-cli, nc or "
    "bash'\n"
    "have sha256sum || fail 'the image has no sha256sum'\n"
    "for try in 1 2 3; do\n"
    "  if [ \"$cli\" ]; then fetch_parts; else fetch_whole; fi >longpole\n"
    "  case $(sha256sum <longpole) in \"$BUILD_SHA256 \"*) chmod +x longpole; exec ./longpole "
    "\"$@\" ;; esac\n"
    "  sleep 1\n"
    "done\n"
    "[ -s longpole ] || fail \"cannot reach Redis at $REDIS_HOST; does a NetworkPolicy forbid "
    "it?\"\n"
    "fail 'the agent that Redis gave does not have the SHA-256 expected'\n";

uint32_t lp_kube_layout_count(const struct lp_kube_layout *layout, enum lp_kube_role role)
{
    if (role == LP_KUBE_SERVER)
        return layout->needs->servers ? layout->settings->servers.count ?: layout->needs->agents
                                      : 0;
    return role == LP_KUBE_CLIENT ? layout->needs->agents : 1;
}

const struct lp_kube_pod_settings *lp_kube_layout_settings(const struct lp_kube_layout *layout,
                                                           enum lp_kube_role role)
{
    if (role == LP_KUBE_REDIS)
        return &layout->settings->redis;
    return role == LP_KUBE_SERVER ? &layout->settings->servers : &layout->settings->clients;
}

char *lp_kube_layout_subject(enum lp_kube_role role, uint32_t index)
{
    return role == LP_KUBE_REDIS ? lp_strdup("redis")
                                 : lp_format("%s-%u", role_names[role], index + 1);
}

char *lp_kube_layout_server_url(const char *address)
{
    return lp_format(strchr(address, ':') ? "http://[%s]:%d/" : "http://%s:%d/", address,
                     LP_KUBE_HTTP_PORT);
}

static json_t *name_of(const struct lp_kube_layout *layout, const char *subject)
{
    return json_sprintf("%s-%s", layout->session->prefix, subject);
}

/* The user's map, which may be NULL, laid over `ours`. */
static json_t *with_texts(json_t *ours, const struct lp_node *map)
{
    for (size_t i = 0; map && i < map->count; i++)
        lp_json_put(ours, map->items[i]->key, lp_json_string(map->items[i]->text));
    return ours;
}

static json_t *byte_quantity(uint64_t bytes)
{
    return bytes % (1 << 20) ? json_sprintf("%" PRIu64, bytes)
                             : json_sprintf("%" PRIu64 "Mi", bytes >> 20);
}

static json_t *resources_of(const struct lp_kube_layout *layout,
                            const struct lp_kube_pod_settings *pods)
{
    const char *cpu = pods->cpu;
    const char *cpu_limit = pods->cpu_limit;
    if (!cpu_limit && layout->needs_cpu_limit)
        cpu_limit = lp_kube_quantity(cpu) > 1 ? cpu : FORCED_CPU_LIMIT;
    if (lp_kube_quantity(cpu) > lp_kube_quantity(cpu_limit))
        cpu = cpu_limit;
    uint64_t limit_bytes = pods->memory_limit_bytes;
    if (!limit_bytes && layout->needs_memory_limit)
        limit_bytes = LP_MAX(pods->memory_bytes, FORCED_MEMORY_LIMIT_BYTES);
    return json_pack("{s{ss so} s{ss* so*}}", "requests", "cpu", cpu, "memory",
                     byte_quantity(LP_MIN(pods->memory_bytes, limit_bytes ?: UINT64_MAX)), "limits",
                     "cpu", cpu_limit, "memory", limit_bytes ? byte_quantity(limit_bytes) : NULL);
}

static void add_flag(json_t *command, const char *flag, const char *value)
{
    json_array_append_new(command, json_string(flag));
    if (value)
        json_array_append_new(command, lp_json_string(value));
}

static json_t *client_command(const struct lp_kube_layout *layout, const char *subject,
                              const char *target)
{
    const struct lp_needs *needs = layout->needs;
    LP_AUTO(lp_freep)
    char *redis =
        lp_redis_setup_agent_url(NULL, layout->redis_address ?: "redis", LP_KUBE_REDIS_PORT, false);
    json_t *command = json_pack("[ssss s ss ss ss ss s]", "sh", "-c", agent_script, "sh", "agent",
                                "--redis", redis, "--fleet", layout->session->tracker.run_id,
                                "--name", subject, "--host", "$(NODE_NAME)", "--once");
    if (target) {
        LP_AUTO(lp_freep) char *url = lp_kube_layout_server_url(target);
        add_flag(command, "--target", url);
        add_flag(command, "--await-target", "30s");
        add_flag(command, "--allow", target);
    }
    for (size_t i = 0; layout->settings->allow && i < layout->settings->allow->count; i++)
        add_flag(command, "--allow", layout->settings->allow->items[i]->text);
    for (const char *const *host = needs->hosts; host && *host; host++)
        add_flag(command, "--allow-host", *host);
    if (needs->storage)
        add_flag(command, "--storage", DATA);
    if (needs->scripts)
        add_flag(command, "--allow-scripts", NULL);
    return command;
}

static json_t *command_of(const struct lp_kube_layout *layout, enum lp_kube_role role,
                          const char *subject, const char *target)
{
    if (role == LP_KUBE_CLIENT)
        return client_command(layout, subject, target);
    if (role == LP_KUBE_REDIS)
        return json_pack("[sss]", "sh", "-c", redis_script);
    const bool is_ipv6 = layout->redis_address && strchr(layout->redis_address, ':');
    return json_pack("[ssss s so so]", "sh", "-c", agent_script, "sh", "serve", "--listen",
                     json_sprintf("%s:%d", is_ipv6 ? "[::]" : "0.0.0.0", LP_KUBE_HTTP_PORT),
                     "--body-size", json_sprintf("%" PRIu64, layout->needs->body_bytes));
}

static json_t *agent_environment(const struct lp_kube_layout *layout)
{
    return json_pack("[{ss s{s{so ss}}} {ss s{s{ss}}} {ss ss} {ss ss} {ss so}]", "name",
                     LP_REDIS_PASSWORD_VARIABLE, "valueFrom", "secretKeyRef", "name",
                     name_of(layout, "redis"), "key", "password", "name", "NODE_NAME", "valueFrom",
                     "fieldRef", "fieldPath", "spec.nodeName", "name", "REDIS_HOST", "value",
                     layout->redis_address ?: "", "name", "BUILD_SHA256", "value",
                     layout->build->sha256 ?: "", "name", "BUILD_BYTES", "value",
                     json_sprintf("%zu", layout->build->size));
}

static json_t *container_of(const struct lp_kube_layout *layout, enum lp_kube_role role,
                            const char *subject, const char *target)
{
    const struct lp_kube_pod_settings *pods = lp_kube_layout_settings(layout, role);
    json_t *container = json_pack(
        "{ss so so ss ss so so s[]}", "name", "main", "image", lp_json_string(pods->image),
        "command", command_of(layout, role, subject, target), "workingDir", HOME,
        "terminationMessagePolicy", "FallbackToLogsOnError", "securityContext",
        lp_kube_container_security(), "resources", resources_of(layout, pods), "volumeMounts");
    if (role != LP_KUBE_REDIS)
        lp_json_put(container, "env", agent_environment(layout));
    /* A startup probe stops once it has passed, so load cannot take a server out of its Service. */
    if (role != LP_KUBE_CLIENT)
        lp_json_put(container, "startupProbe",
                    json_pack("{s{si} si si}", "tcpSocket", "port",
                              role == LP_KUBE_REDIS ? LP_KUBE_REDIS_PORT : LP_KUBE_HTTP_PORT,
                              "periodSeconds", 1, "failureThreshold", 86400));
    return container;
}

/* Takes `source`. */
static void add_volume(json_t *spec, const char *path, const char *type, json_t *source)
{
    json_t *container = json_array_get(json_object_get(spec, "containers"), 0);
    json_array_append_new(json_object_get(spec, "volumes"),
                          json_pack("{ss so}", "name", path + 1, type, source));
    json_array_append_new(json_object_get(container, "volumeMounts"),
                          json_pack("{ss ss}", "name", path + 1, "mountPath", path));
}

static json_t *selector_of(const struct lp_kube_layout *layout, const char *key, const char *value)
{
    return json_pack("{ss ss}", LP_KUBE_RUN_LABEL, layout->session->tracker.run_id, key, value);
}

/* Each role is spread over its nodes, and a client keeps off its server's node if it can: traffic
 * within one node crosses no network. */
static void add_placement(const struct lp_kube_layout *layout, enum lp_kube_role role,
                          uint32_t index, json_t *spec)
{
    const struct lp_kube_pod_settings *pods = lp_kube_layout_settings(layout, role);
    json_t *nodes = json_pack("{ss ss*}", "kubernetes.io/os", "linux", "kubernetes.io/arch",
                              role == LP_KUBE_REDIS ? NULL : layout->build->architecture);
    lp_json_put(spec, "nodeSelector", with_texts(nodes, pods->node_selector));
    if (pods->tolerations)
        lp_json_put(spec, "tolerations", lp_json_from_node(pods->tolerations));
    lp_json_put(spec, "topologySpreadConstraints",
                json_pack("[{si ss ss s{so}}]", "maxSkew", 1, "topologyKey", HOST_LABEL,
                          "whenUnsatisfiable", "ScheduleAnyway", "labelSelector", "matchLabels",
                          selector_of(layout, ROLE_LABEL, role_names[role])));
    const uint32_t servers = lp_kube_layout_count(layout, LP_KUBE_SERVER);
    if (role != LP_KUBE_CLIENT || servers == 0 || layout->settings->servers.service)
        return;
    LP_AUTO(lp_freep) char *server = lp_kube_layout_subject(LP_KUBE_SERVER, index % servers);
    lp_json_put(spec, "affinity",
                json_pack("{s{s[{si s{ss s{so}}}]}}", "podAntiAffinity",
                          "preferredDuringSchedulingIgnoredDuringExecution", "weight", 100,
                          "podAffinityTerm", "topologyKey", HOST_LABEL, "labelSelector",
                          "matchLabels", selector_of(layout, PAIR_LABEL, server)));
}

json_t *lp_kube_layout_pod(const struct lp_kube_layout *layout, enum lp_kube_role role,
                           uint32_t index, const char *target)
{
    const struct lp_kube_settings *settings = layout->settings;
    const struct lp_kube_pod_settings *pods = lp_kube_layout_settings(layout, role);
    LP_AUTO(lp_freep) char *subject = lp_kube_layout_subject(role, index);
    json_t *spec = json_pack(
        "{ss sb sb si so s[o] s[]}", "restartPolicy", "Never", "automountServiceAccountToken",
        false, "enableServiceLinks", false, "terminationGracePeriodSeconds", GRACE_S,
        "securityContext",
        lp_kube_session_pod_security(layout->session, (uint64_t)index * LP_KUBE_ROLE_COUNT + role,
                                     settings->seccomp),
        "containers", container_of(layout, role, subject, target), "volumes");
    add_volume(spec, HOME, "emptyDir", json_object());
    if (role == LP_KUBE_REDIS)
        add_volume(spec, SECRETS, "secret",
                   json_pack("{so}", "secretName", name_of(layout, subject)));
    if (role == LP_KUBE_CLIENT && layout->needs->storage)
        add_volume(spec, DATA, "persistentVolumeClaim",
                   json_pack("{so}", "claimName", name_of(layout, subject)));
    if (settings->image_pull_secret)
        lp_json_put(spec, "imagePullSecrets",
                    json_pack("[{so}]", "name", lp_json_string(settings->image_pull_secret)));
    add_placement(layout, role, index, spec);

    json_t *labels = with_texts(json_object(), pods->labels);
    json_object_update_new(labels, json_pack("{ss ss*}", ROLE_LABEL, role_names[role], PAIR_LABEL,
                                             role == LP_KUBE_SERVER ? subject : NULL));
    json_t *annotations = json_pack("{ss ss}", "cluster-autoscaler.kubernetes.io/safe-to-evict",
                                    "false", "karpenter.sh/do-not-disrupt", "true");
    return lp_kube_session_object(
        layout->session, "Pod", subject,
        json_pack("{s{so so} so}", "metadata", "labels", labels, "annotations",
                  with_texts(annotations, pods->annotations), "spec", spec));
}

json_t *lp_kube_layout_claim(const struct lp_kube_layout *layout, uint32_t index)
{
    const struct lp_kube_pod_settings *clients = &layout->settings->clients;
    LP_AUTO(lp_freep) char *subject = lp_kube_layout_subject(LP_KUBE_CLIENT, index);
    return lp_kube_session_object(
        layout->session, "PersistentVolumeClaim", subject,
        json_pack("{s{s[s] so* s{s{so}}}}", "spec", "accessModes", "ReadWriteOnce",
                  "storageClassName",
                  clients->storage_class ? lp_json_string(clients->storage_class) : NULL,
                  "resources", "requests", "storage", byte_quantity(clients->volume_bytes)));
}

json_t *lp_kube_layout_service(const struct lp_kube_layout *layout)
{
    return lp_kube_session_object(
        layout->session, "Service", "servers",
        json_pack("{s{so s[{si}]}}", "spec", "selector",
                  selector_of(layout, ROLE_LABEL, role_names[LP_KUBE_SERVER]), "ports", "port",
                  LP_KUBE_HTTP_PORT));
}

json_t *lp_kube_layout_secret(const struct lp_kube_layout *layout,
                              const struct lp_redis_setup *redis)
{
    struct lp_redis_listening listening = {
        .bind = "* -::*",
        .port = LP_KUBE_REDIS_PORT,
        .agents = lp_kube_layout_count(layout, LP_KUBE_CLIENT) +
                  lp_kube_layout_count(layout, LP_KUBE_SERVER),
    };
    LP_AUTO(lp_freep) char *config = lp_redis_setup_config(redis, &listening);
    listening.redis_6_run = layout->session->tracker.run_id;
    LP_AUTO(lp_freep) char *old_config = lp_redis_setup_config(redis, &listening);
    return lp_kube_session_object(layout->session, "Secret", "redis",
                                  json_pack("{sb s{ss ss ss}}", "immutable", true, "stringData",
                                            "password", redis->agent_password, "redis.conf", config,
                                            "redis6.conf", old_config));
}
