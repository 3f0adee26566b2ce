#include "workloads/http/keys.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

#define FIELD(member) LP_FIELD(struct lp_http_keys, member)

/* clang-format off */
static const struct lp_key http_keys[] = {
    {"url", FIELD(url), .scope = LP_HTTP_TYPES, .absent = "longpole's own target",
     .traits = LP_KEY_NO_FLAG, .help = "Where requests go."},
    {"urls", FIELD(urls), .scope = LP_HTTP_TYPES, .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "In place of url: a list of URLs, each alone or as {url: URL, weight: N}."},
    {"method", FIELD(method), .scope = LP_HTTP_TYPES, .absent = "GET; POST with a body",
     .help = "The request method."},
    {"headers", FIELD(headers), .scope = LP_HTTP_TYPES, .traits = LP_KEY_FIXED | LP_KEY_REPEATS,
     .help = "Request headers: a list of \"Name: value\", or a map."},
    {"body", FIELD(body), .scope = LP_HTTP_TYPES, .traits = LP_KEY_FIXED,
     .help = "The request body, as text."},
    {"body_file", FIELD(body_file), .scope = LP_HTTP_TYPES, .traits = LP_KEY_ATTACHED,
     .help = "A file that holds the request body."},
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

size_t lp_http_header_count(const struct lp_job *job)
{
    return lp_http_item_count(lp_http_keys(job)->headers);
}

char *lp_http_header_line(const struct lp_job *job, size_t index)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    const struct lp_node *node = lp_http_item(keys->headers, index);
    return keys->headers->kind == LP_NODE_MAP ? lp_format("%s: %s", node->key, node->text)
                                              : lp_strdup(node->text);
}

char *lp_http_find_header(const struct lp_job *job, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < lp_http_header_count(job); i++) {
        LP_AUTO(lp_freep) char *line = lp_http_header_line(job, i);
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
    LP_AUTO(lp_freep) char *connection = lp_http_find_header(job, "Connection");
    return lp_http_keys(job)->keep_alive && !(connection && strcasestr(connection, "close"));
}

static int read_url(const struct lp_node *node, struct lp_http_url *url, struct lp_error *err)
{
    struct entry {
        const char *url;
        uint32_t weight;
    } entry = {node->text, 1};
    static const struct lp_key keys[] = {
        {"url", LP_FIELD(struct entry, url), .required = true},
        {"weight", LP_FIELD(struct entry, weight), .default_value = "1", .min = "1", .max = "1M"},
        {0},
    };
    int rc =
        node->text ? 0 : lp_keys_read(keys, LP_SCOPE_ALL, "an entry of urls", node, &entry, err);
    if (rc < 0)
        return rc;
    *url = (struct lp_http_url){.weight = entry.weight, .node = node};
    rc = lp_url_parse(entry.url, &url->parts, err);
    return rc < 0 ? lp_error_wrap(err, rc, "%s: url", node->location) : 0;
}

static int read_urls(const struct lp_job *job, struct lp_http_urls *urls, struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    const struct lp_node *list = keys->url ? lp_job_given(job, "url") : keys->urls;
    if (list && (list->kind == LP_NODE_MAP || lp_http_item_count(list) == 0))
        return lp_node_invalid(list, err, "urls: expected a list of at least one URL");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < lp_http_item_count(list); i++)
        rc = read_url(lp_http_item(list, i), LP_APPEND(urls->items, urls->count), err);
    return rc;
}

struct lp_http_urls lp_http_urls(const struct lp_job *job)
{
    struct lp_http_urls urls = {0};
    struct lp_error err;
    int rc = read_urls(job, &urls, &err);
    assert(rc == 0);
    return urls;
}

void lp_http_urls_done(struct lp_http_urls *urls)
{
    for (size_t i = 0; i < urls->count; i++)
        lp_url_done(&urls->items[i].parts);
    free(urls->items);
    *urls = (struct lp_http_urls){0};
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
static int check_header(const struct lp_job *job, size_t index, struct lp_error *err)
{
    const struct lp_node *node = lp_http_item(lp_http_keys(job)->headers, index);
    if (!node->text)
        return lp_node_invalid(node, err, "headers: expected \"Name: value\", in quotes, not %s",
                               lp_node_describe(node));
    LP_AUTO(lp_freep) char *line = lp_http_header_line(job, index);
    size_t name_size = strspn(line, token);
    if (name_size == 0 || line[name_size] != ':')
        return lp_node_invalid(node, err, "headers: expected \"Name: value\"");
    if (strpbrk(line, "\r\n"))
        return lp_node_invalid(node, err, "headers: %.*s holds a line break", (int)name_size, line);
    return 0;
}

static int check_method(const struct lp_job *job, struct lp_error *err)
{
    const char *method = lp_http_method(job);
    if (method[strspn(method, token)])
        return lp_node_invalid(lp_job_location(job, "method"), err,
                               "method: expected one word, such as GET or POST");
    if (strcmp(method, "CONNECT") == 0)
        return lp_node_invalid(lp_job_location(job, "method"), err,
                               "method: CONNECT opens a tunnel, which has no reply to time");
    return 0;
}

static int check_rivals(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    if (keys->url && keys->urls)
        return lp_node_invalid(keys->urls, err, "urls: give url or urls, not both");
    if (keys->body && keys->body_file)
        return lp_node_invalid(lp_job_location(job, "body_file"), err,
                               "body_file: give body or body_file, not both");
    if (keys->ca_file && keys->insecure)
        return lp_node_invalid(lp_job_location(job, "ca_file"), err,
                               "ca_file: with insecure, no certificate is checked");
    if ((keys->url || keys->urls) && lp_job_given(job, "body_size"))
        return lp_node_invalid(lp_job_location(job, "body_size"), err,
                               "body_size sets the reply of longpole's own target, but this job "
                               "has a url");
    return 0;
}

static int finish(struct lp_job *job, struct lp_error *err)
{
    lp_job_add_op(job, &(struct lp_op){"http", .share = 1});
    LP_AUTO(lp_http_urls_done) struct lp_http_urls urls = {0};
    LP_AUTO(lp_freep) struct lp_address *sources = NULL;
    int rc = check_rivals(job, err);
    if (rc == 0)
        rc = read_urls(job, &urls, err);
    if (rc == 0)
        rc = read_sources(job, &sources, &(size_t){0}, err);
    if (rc == 0)
        rc = check_method(job, err);
    for (size_t i = 0; rc == 0 && i < lp_http_header_count(job); i++)
        rc = check_header(job, i, err);
    return rc;
}

static void trim(const struct lp_job *job, struct lp_node *map)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    if (keys->url || keys->urls)
        lp_node_remove(map, "body_size");
}

const struct lp_job_kind lp_job_kind_http = {
    .types = (const char *const[]){"http", NULL},
    .first_type = LP_JOB_HTTP,
    .keys = http_keys,
    .default_timeout_ns = 5 * LP_S,
    .finish = finish,
    .trim = trim,
};
