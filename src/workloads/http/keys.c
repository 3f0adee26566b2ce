#include "workloads/http/keys.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "workloads/http/requests/entries.h"
#include "workloads/http/target.h"

#define FIELD(member) LP_FIELD(struct lp_http_keys, member)
#define PROTOCOL_FIELD(member) FIELD(protocol.member)

/* clang-format off */
static const struct lp_key http_keys[] = {
    {"url", FIELD(url), .scope = LP_HTTP_TYPES, .absent = "longpole's own target",
     .traits = LP_KEY_NO_FLAG, .help = "Where requests go, or the base of relative URLs."},
    {"urls", FIELD(urls), .scope = LP_HTTP_TYPES, .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "A mix: a list of URLs, each alone or as a map with url and any of name, weight, "
             "method, headers, body, body_file, body_template and expect."},
    {"session", FIELD(session), .scope = LP_HTTP_TYPES, .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "In place of urls: the requests that each user makes in order. They have save and "
             "think_time, and no weight."},
    {"setup", FIELD(setup), .scope = LP_HTTP_TYPES, .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "Requests that are made once before the load. All users see what they save."},
    {"renew_every", FIELD(renew_ns), .unit = LP_UNIT_DURATION, .scope = LP_HTTP_TYPES,
     .min = "10ms", .traits = LP_KEY_NO_FLAG, .absent = "only after a 401",
     .help = "How often the setup is run again."},
    {"method", FIELD(method), .scope = LP_TYPE(HTTP), .absent = "GET; POST with a body",
     .help = "The request method."},
    {"headers", FIELD(headers), .scope = LP_HTTP_TYPES, .traits = LP_KEY_FIXED | LP_KEY_REPEATS,
     .help = "Request headers: a list of \"Name: value\", or a map."},
    {"metadata", FIELD(headers), .scope = LP_TYPE(GRPC), .traits = LP_KEY_FIXED,
     .help = "Another name for headers."},
    {"body", FIELD(body), .scope = LP_HTTP_TYPES, .traits = LP_KEY_FIXED,
     .help = "The request body, as text."},
    {"body_file", FIELD(body_file), .scope = LP_HTTP_TYPES, .traits = LP_KEY_ATTACHED,
     .help = "A file that holds the request body."},
    {"body_template", FIELD(body_template), .scope = LP_HTTP_TYPES, .default_value = "false",
     .traits = LP_KEY_SWITCH | LP_KEY_QUIET,
     .help = "Fill in the templates of body_file, which is otherwise sent byte for byte."},
    {"message", FIELD(message), .scope = LP_TYPE(GRPC), .traits = LP_KEY_FIXED,
     .help = "The request message, as a map of its fields."},
    {"expect", FIELD(expect), .scope = LP_HTTP_TYPES, .traits = LP_KEY_FIXED,
     .absent = "any status below 400",
     .help = "What a reply must be like: a map with any of status, body, regex, json, header and "
             "min_size."},
    {"cookies", FIELD(cookies), .scope = LP_TYPE(HTTP), .default_value = "false",
     .traits = LP_KEY_SWITCH | LP_KEY_QUIET, .help = "Give each user a cookie jar."},
    {"redirects", FIELD(redirects), .scope = LP_TYPE(HTTP), .default_value = "0", .max = "100",
     .traits = LP_KEY_QUIET, .help = "How many redirects a request may follow."},
    {"replay", FIELD(replay), .scope = LP_TYPE(HTTP), .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "An access log or a HAR file to send at its recorded times, alone or as a map with "
             "file and any of speed, methods and hosts."},
    {"script", FIELD(script), .scope = LP_TYPE(HTTP), .traits = LP_KEY_ATTACHED | LP_KEY_FIXED,
     .help = "A Lua script for wrk, which makes the requests."},
    {"script_args", FIELD(script_args), .scope = LP_TYPE(HTTP), .holds_text = true,
     .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG, .help = "A list of arguments for the script."},
    {"keep_alive", FIELD(keep_alive), .scope = LP_HTTP_TYPES, .default_value = "true",
     .help = "Reuse connections; false opens a new one for each request."},
    {"source_addresses", FIELD(source_addresses), .scope = LP_HTTP_TYPES,
     .traits = LP_KEY_FIXED | LP_KEY_REPEATS, .absent = "the kernel's choice",
     .help = "Local addresses to connect from, in turn."},
    {"ca_file", FIELD(ca_file), .scope = LP_HTTP_TYPES, .absent = "the system's",
     .traits = LP_KEY_ATTACHED, .help = "The certificates to trust for https, in PEM."},
    {"insecure", FIELD(insecure), .scope = LP_HTTP_TYPES, .default_value = "false",
     .traits = LP_KEY_SWITCH | LP_KEY_QUIET, .help = "Accept any certificate."},
    {"body_size", FIELD(body_bytes), .unit = LP_UNIT_BYTES, .scope = LP_HTTP_TYPES,
     .default_value = "32KiB", .max = "1GiB", .help = "Size of the own target's reply body."},
    LP_PROTOCOL_KEY_ROWS(PROTOCOL_FIELD),
    {0},
};
/* clang-format on */

static const char token[] = "!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyz"
                            "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

size_t lp_http_token_size(const char *text)
{
    return strspn(text, token);
}

size_t lp_http_item_count(const struct lp_node *node)
{
    if (!node)
        return 0;
    return node->kind == LP_NODE_SCALAR ? 1 : node->count;
}

const struct lp_node *lp_http_item(const struct lp_node *node, size_t index)
{
    return node->kind == LP_NODE_SCALAR ? node : node->items[index];
}

char *lp_http_headers_line(const struct lp_node *headers, size_t index)
{
    const struct lp_node *node = lp_http_item(headers, index);
    return headers->kind == LP_NODE_MAP ? lp_format("%s: %s", node->key, node->text)
                                        : lp_strdup(node->text);
}

char *lp_http_headers_find(const struct lp_node *headers, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < lp_http_item_count(headers); i++) {
        LP_AUTO(lp_freep) char *line = lp_http_headers_line(headers, i);
        if (strncasecmp(line, name, size) == 0 && line[size] == ':')
            return lp_strdup(line + size + 1 + strspn(line + size + 1, " \t"));
    }
    return NULL;
}

const char *lp_http_method(const struct lp_job *job)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    if (keys->method)
        return keys->method;
    return keys->body || keys->body_file ? "POST" : "GET";
}

bool lp_http_keeps_alive(const struct lp_job *job)
{
    LP_AUTO(lp_freep)
    char *connection = lp_http_headers_find(lp_http_keys(job)->headers, "Connection");
    return lp_http_keys(job)->keep_alive && !(connection && strcasestr(connection, "close"));
}

/* On a command line, one value may be a comma list. */
static int read_sources(const struct lp_job *job, struct lp_address **sources, size_t *count,
                        struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    for (size_t i = 0; i < lp_http_item_count(keys->source_addresses); i++) {
        const struct lp_node *node = lp_http_item(keys->source_addresses, i);
        if (!node->text || keys->source_addresses->kind == LP_NODE_MAP)
            return lp_node_invalid(node, err, "source_addresses: expected a list of addresses");
        LP_AUTO(lp_freep) char *copy = lp_strdup(node->text);
        for (char *rest = copy; rest;) {
            struct lp_address *source = LP_APPEND(*sources, *count);
            if (lp_address_parse_numeric(strsep(&rest, ","), source, err) < 0)
                return lp_error_wrap(err, -EINVAL, "%s: source_addresses", node->location);
            if (source->any.sa_family != (*sources)->any.sa_family)
                return lp_node_invalid(node, err, "source_addresses: IPv4 and IPv6 are mixed");
        }
    }
    return 0;
}

struct lp_address *lp_http_sources(const struct lp_job *job, size_t *count)
{
    struct lp_address *sources = NULL;
    struct lp_error err;
    *count = 0;
    int rc = read_sources(job, &sources, count, &err);
    assert(rc == 0);
    return sources;
}

/* The value is never repeated in a message: it may be a secret. */
static int check_header(const struct lp_node *headers, size_t index, struct lp_error *err)
{
    const struct lp_node *node = lp_http_item(headers, index);
    if (!node->text)
        return lp_node_invalid(node, err, "%s: expected \"Name: value\", in quotes, not %s",
                               headers->key, lp_node_describe(node));
    LP_AUTO(lp_freep) char *line = lp_http_headers_line(headers, index);
    size_t name_size = lp_http_token_size(line);
    if (name_size == 0 || line[name_size] != ':')
        return lp_node_invalid(node, err, "%s: expected \"Name: value\"", headers->key);
    if (strpbrk(line, "\r\n"))
        return lp_node_invalid(node, err, "%s: %.*s holds a line break", headers->key,
                               (int)name_size, line);
    return 0;
}

static int check_method(const struct lp_node *method, struct lp_error *err)
{
    if (method->text[lp_http_token_size(method->text)])
        return lp_node_invalid(method, err, "method: expected one word, such as GET or POST");
    if (strcmp(method->text, "CONNECT") == 0)
        return lp_node_invalid(method, err,
                               "method: CONNECT opens a tunnel, which has no reply to time");
    return 0;
}

int lp_http_check_request_keys(const struct lp_node *map, struct lp_error *err)
{
    static const char *const rivals[][2] = {
        {"body", "body_file"},   {"body", "message"}, {"body_file", "message"},
        {"headers", "metadata"}, {"urls", "session"},
    };
    for (size_t i = 0; i < LP_COUNT(rivals); i++) {
        const struct lp_node *second = lp_node_get(map, rivals[i][1]);
        if (second && lp_node_get(map, rivals[i][0]))
            return lp_node_invalid(second, err, "%s: give %s or %s, not both", rivals[i][1],
                                   rivals[i][0], rivals[i][1]);
    }
    const struct lp_node *message = lp_node_get(map, "message");
    if (message && message->kind != LP_NODE_MAP)
        return lp_node_invalid(message, err, "message: expected a map of fields, not %s",
                               lp_node_describe(message));
    const struct lp_node *method = lp_node_get(map, "method");
    const struct lp_node *headers = lp_node_get(map, "headers") ?: lp_node_get(map, "metadata");
    int rc = method ? check_method(method, err) : 0;
    for (size_t i = 0; rc == 0 && i < lp_http_item_count(headers); i++)
        rc = check_header(headers, i, err);
    return rc;
}

static int check_rivals(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    if (keys->ca_file && keys->insecure)
        return lp_node_invalid(lp_job_location(job, "ca_file"), err,
                               "ca_file: with insecure, no certificate is checked");
    if (keys->renew_ns && lp_http_item_count(keys->setup) == 0)
        return lp_node_invalid(lp_job_location(job, "renew_every"), err,
                               "renew_every: the job has no setup to renew");
    if (keys->script_args && !keys->script)
        return lp_node_invalid(keys->script_args, err, "script_args: the job has no script");
    if (lp_http_has_own_target(job))
        return job->type == LP_JOB_HTTP
                   ? 0
                   : lp_node_invalid(job->node, err, "a grpc job needs the key \"url\"");
    if (lp_job_given(job, "body_size"))
        return lp_node_invalid(lp_job_location(job, "body_size"), err,
                               "body_size sets the reply of longpole's own target, but this job "
                               "has a url");
    return 0;
}

static int finish(struct lp_job *job, struct lp_error *err)
{
    LP_AUTO(lp_http_entries_done) struct lp_http_entries entries = {0};
    LP_AUTO(lp_freep) struct lp_address *sources = NULL;
    int rc = lp_http_check_request_keys(job->node, err);
    if (rc == 0)
        rc = lp_http_entries_read(job, &entries, err);
    if (rc == 0)
        rc = check_rivals(job, err);
    if (rc == 0)
        rc = read_sources(job, &sources, &(size_t){0}, err);
    if (rc == 0)
        rc = lp_protocol_keys_check(job, err);
    return rc < 0 ? rc : lp_http_source_of(job)->finish(job, err);
}

static void trim(const struct lp_job *job, struct lp_node *map)
{
    lp_node_remove(map, "metadata");
    if (!lp_http_has_own_target(job))
        lp_node_remove(map, "body_size");
}

const struct lp_job_kind lp_job_kind_http = {
    .types = (const char *const[]){"http", "grpc", NULL},
    .first_type = LP_JOB_HTTP,
    .keys = http_keys,
    .default_timeout_ns = 5 * LP_S,
    .finish = finish,
    .trim = trim,
};
