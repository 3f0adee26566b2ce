#include "plan/probes.h"

#include <stdlib.h>
#include <string.h>

#include "net/url.h"

#define FIELD(member) LP_FIELD(struct lp_probe, member)

/* clang-format off */
const struct lp_key lp_probe_keys[] = {
    {"name", FIELD(name), .required = true, .help = "What the report calls it."},
    {"tcp", FIELD(tcp), .help = "HOST:PORT of a server that must send a banner, as sshd does."},
    {"http", FIELD(http), .help = "A URL that must answer a GET with a status below 400."},
    {"headers", FIELD(headers), .holds_text = true,
     .help = "Of an http probe: a map, or a list of \"Name: value\". They and the URL may hold {{env.NAME}}."},
    {"run", FIELD(run), .holds_text = true,
     .help = "A command, as a list of arguments, that must exit with 0. It runs on this machine."},
    {"expect", FIELD(expect), .absent = "anything",
     .help = "Text that the first 64 KiB of the banner, the reply's body or the output must hold."},
    {"within", FIELD(within_ns), .unit = LP_UNIT_DURATION, .default_value = "5s", .min = "1ms",
     .max = "1h", .help = "The bound on one attempt."},
    {"every", FIELD(every_ns), .unit = LP_UNIT_DURATION, .default_value = "5s", .min = "10ms",
     .max = "24h", .help = "The pause after each attempt."},
    {"ca_file", FIELD(ca_file), .absent = "the system's", .help = "Certificates to trust for https."},
    {"insecure", FIELD(insecure), .default_value = "false", .help = "Accept any certificate."},
    {0},
};
/* clang-format on */

static int check_command(const struct lp_node *run, struct lp_error *err)
{
    bool is_argv = run->kind == LP_NODE_LIST && run->count > 0;
    for (size_t i = 0; is_argv && i < run->count; i++)
        is_argv = run->items[i]->kind == LP_NODE_SCALAR;
    if (!is_argv)
        return lp_node_invalid(run, err,
                               "run: expected a list of arguments, such as [ssh, db1, uptime]; "
                               "there is no shell");
    for (size_t i = 0; i < run->count; i++)
        if (strstr(run->items[i]->text, "{{env."))
            return lp_node_invalid(run->items[i], err,
                                   "run: anyone can see a command's arguments, so variables are "
                                   "not put there; the command gets them in its environment");
    return 0;
}

static int check_headers(const struct lp_probe *probe, struct lp_error *err)
{
    const struct lp_node *headers = probe->headers;
    if (!probe->http)
        return lp_node_invalid(headers, err, "headers: only an http probe has them");
    bool is_valid = headers->kind == LP_NODE_LIST || headers->kind == LP_NODE_MAP;
    for (size_t i = 0; is_valid && i < headers->count; i++) {
        const struct lp_node *item = headers->items[i];
        const char *name = item->key ? item->key : item->text;
        size_t name_size = name ? strcspn(name, ": \t\r\n") : 0;
        is_valid = item->text && !strpbrk(item->text, "\r\n") && name_size > 0 &&
                   name[name_size] == (item->key ? '\0' : ':');
    }
    return is_valid ? 0
                    : lp_node_invalid(headers, err,
                                      "headers: expected a map, or a list of quoted lines such "
                                      "as \"Name: value\"");
}

static int check_target(const struct lp_probe *probe, const struct lp_node *node,
                        struct lp_error *err)
{
    if (!!probe->tcp + !!probe->http + !!probe->run != 1)
        return lp_node_invalid(node, err, "probe \"%s\" needs exactly one of tcp, http and run",
                               probe->name);
    if (probe->headers && check_headers(probe, err) < 0)
        return -EINVAL;
    if (probe->run)
        return check_command(probe->run, err);
    if (probe->http && strstr(probe->http, "{{")) /* It is checked once it has its values. */
        return 0;
    int rc = 0;
    if (probe->http) {
        LP_AUTO(lp_url_done) struct lp_url url = {0};
        rc = lp_url_parse(probe->http, &url, err);
    } else {
        LP_AUTO(lp_freep) char *host = NULL;
        int32_t port = 0;
        rc = lp_url_split_authority(probe->tcp, &host, &port, err);
        if (rc == 0 && port <= 0)
            rc = lp_error_invalid(err, "expected HOST:PORT");
    }
    const char *key = probe->http ? "http" : "tcp";
    return rc < 0 ? lp_error_wrap(err, rc, "%s: %s", lp_node_get(node, key)->location, key) : 0;
}

int lp_probes_read(const struct lp_node *list, struct lp_probe **probes, size_t *count,
                   struct lp_error *err)
{
    if (list->kind != LP_NODE_LIST || list->count > LP_PROBES_MAX)
        return lp_node_invalid(list, err, "probes: expected a list of up to %d probes",
                               LP_PROBES_MAX);
    for (size_t i = 0; i < list->count; i++) {
        struct lp_probe *probe = LP_APPEND(*probes, *count);
        int rc = lp_keys_read(lp_probe_keys, LP_SCOPE_ALL, "a probe", list->items[i], probe, err);
        if (rc == 0)
            rc = check_target(probe, list->items[i], err);
        if (rc < 0)
            return rc;
        for (const struct lp_probe *other = *probes; other < probe; other++)
            if (strcmp(other->name, probe->name) == 0)
                return lp_node_invalid(list->items[i], err, "two probes are called \"%s\"",
                                       probe->name);
    }
    return 0;
}
