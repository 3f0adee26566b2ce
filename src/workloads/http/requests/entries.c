#include "workloads/http/requests/entries.h"

#include "workloads/http/requests/template.h"

enum {
    REDIRECT_ORIGINS = 4,
    /* Each has histograms on every shard, and a row in the result. */
    ENTRIES_MAX = 5000
};

enum {
    IN_MIX = 1 << 0,
    IN_SESSION = 1 << 1,
    IN_SETUP = 1 << 2,
    IN_GRPC = 1 << 3,
};

#define FIELD(member) LP_FIELD(struct lp_http_entry, member)

static const struct lp_key entry_keys[] = {
    {"name", FIELD(name)},
    {"url", FIELD(url), .required = true},
    {"weight", FIELD(weight), .scope = IN_MIX, .default_value = "1", .min = "1", .max = "1M"},
    {"method", FIELD(method)},
    {"headers", FIELD(headers)},
    {"body", FIELD(body)},
    {"body_file", FIELD(body_file)},
    {"body_template", FIELD(body_template)},
    {"message", FIELD(message), .scope = IN_GRPC},
    {"metadata", FIELD(headers), .scope = IN_GRPC},
    {"expect", FIELD(expect)},
    {"save", FIELD(save), .scope = IN_SESSION | IN_SETUP},
    {"think_time", FIELD(think_time), .scope = IN_SESSION},
    {0},
};

void lp_http_entries_done(struct lp_http_entries *entries)
{
    free(entries->items);
    *entries = (struct lp_http_entries){0};
}

/* The setup is another kind of request than the job's, so it takes neither from it. */
static void inherit_method_and_body(const struct lp_http_keys *keys, struct lp_http_entry *entry)
{
    bool only_reads =
        entry->method && (strcmp(entry->method, "GET") == 0 || strcmp(entry->method, "HEAD") == 0);
    if (!entry->is_setup && !entry->body && !entry->body_file && !entry->message && !only_reads) {
        entry->message = keys->message;
        entry->body = keys->body;
        entry->body_file = keys->body_file;
        entry->body_template = keys->body_template;
    }
    if (!entry->method && !entry->is_setup)
        entry->method = keys->method;
    if (!entry->method)
        entry->method = entry->body || entry->body_file || entry->message ? "POST" : "GET";
}

static int read_entry(const struct lp_job *job, const struct lp_node *node, const char *list_name,
                      uint32_t scope, struct lp_http_entry *entry, struct lp_error *err)
{
    *entry = (struct lp_http_entry){.node = node,
                                    .url_node = node,
                                    .is_setup = scope == IN_SETUP,
                                    .url = node->text,
                                    .weight = 1};
    if (!node->text) {
        LP_AUTO(lp_freep) char *scope_name = lp_format("an entry of %s", list_name);
        int rc = lp_keys_read(entry_keys, scope | (job->type == LP_JOB_GRPC ? IN_GRPC : 0),
                              scope_name, node, entry, err);
        if (rc == 0)
            rc = lp_http_check_request_keys(node, err);
        if (rc < 0)
            return rc;
        entry->url_node = lp_node_get(node, "url");
    }
    inherit_method_and_body(lp_http_keys(job), entry);
    return 0;
}

static int read_list(const struct lp_job *job, const struct lp_node *list, uint32_t scope,
                     struct lp_http_entries *entries, struct lp_error *err)
{
    if (!list)
        return 0;
    if (list->kind == LP_NODE_MAP || (lp_http_item_count(list) == 0 && scope != IN_SETUP))
        return lp_node_invalid(list, err, "%s: expected a list of at least one URL", list->key);
    if (list->count > ENTRIES_MAX)
        return lp_node_invalid(list, err,
                               "%s: the limit is %d requests, since each has figures of its own; "
                               "put more paths in a data file, and use {{page.path}} as the URL",
                               list->key, ENTRIES_MAX);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < lp_http_item_count(list); i++)
        rc = read_entry(job, lp_http_item(list, i), list->key, scope,
                        LP_APPEND(entries->items, entries->count), err);
    return rc;
}

int lp_http_entries_read(const struct lp_job *job, struct lp_http_entries *out,
                         struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    LP_AUTO(lp_http_entries_done) struct lp_http_entries entries = {0};
    int rc = read_list(job, keys->setup, IN_SETUP, &entries, err);
    entries.setup_count = entries.count;
    if (rc == 0)
        rc = read_list(job, keys->urls, IN_MIX, &entries, err);
    if (rc == 0)
        rc = read_list(job, keys->session, IN_SESSION, &entries, err);
    if (rc < 0)
        return rc;
    if (entries.count == entries.setup_count) {
        struct lp_http_entry *entry = LP_APPEND(entries.items, entries.count);
        *entry = (struct lp_http_entry){.node = job->node,
                                        .url_node = lp_job_location(job, "url"),
                                        .url = keys->url ? keys->url : "/",
                                        .weight = 1};
        inherit_method_and_body(keys, entry);
    }
    *out = LP_MOVE(entries);
    return 0;
}

/* URLs. */

void lp_http_location_done(struct lp_http_location *location)
{
    lp_url_done(&location->origin);
    free(LP_TAKE(location->path));
}

/* The NAME of a text that starts with {{env.NAME}}, or else nothing. */
static struct lp_slice leading_env(const char *text)
{
    if (strncmp(text, "{{", 2) != 0 || !strstr(text, "}}"))
        return lp_slice_of("");
    struct lp_slice name = lp_slice_trim((struct lp_slice){text + 2, strcspn(text + 2, "|}")});
    return lp_slice_starts(name, "env.") ? lp_slice_after(name, strlen("env.")) : lp_slice_of("");
}

/* Without a base, "example.com/a" is taken for a URL that lacks its scheme. */
static bool is_relative(const char *url, bool has_base)
{
    if (strncmp(url, "//", 2) == 0 || leading_env(url).size > 0)
        return false;
    if (*url == '/' || strncmp(url, "{{", 2) == 0)
        return true;
    return has_base && url[strcspn(url, ":/?{")] != ':';
}

/* Where the path starts; NULL if the text has not come to it. */
static const char *find_path(const char *url)
{
    const char *slash = strpbrk(url, "/?#");
    if (slash && slash > url && strncmp(slash - 1, ":/", 2) == 0)
        return slash[1] == '/' ? strpbrk(slash + 2, "/?#") : NULL;
    return slash;
}

/* Copies the text up to where its path starts, or a little further, with the environment's values
 * put in. Leaves *text at the rest. Gives 1 if there are no inputs to take a value from. */
static int expand_origin(const char **text, struct lp_http_inputs *inputs, struct lp_buffer *out,
                         struct lp_error *err)
{
    while (**text && !find_path(lp_buffer_terminate(out).data)) {
        if (strncmp(*text, "{{", 2) != 0) {
            lp_buffer_add_byte(out, *(*text)++);
            continue;
        }
        struct lp_slice name = leading_env(*text);
        if (name.size == 0)
            return lp_error_invalid(err, "only {{env.NAME}} may stand before the / of the path");
        if (!inputs)
            return 1;
        LP_AUTO(lp_freep) char *copy = lp_strndup(name.data, name.size);
        struct lp_slice value;
        int rc = lp_http_inputs_env(inputs, copy, &value, err);
        if (rc < 0)
            return rc;
        *text = strstr(*text, "}}") + 2;
        if (out->size > 0 && (*text)[strcspn(*text, "@/")] == '@') /* A user or a password. */
            lp_template_escape_component(value, out);
        else
            lp_buffer_add(out, value);
        if (**text == '/' && value.size > 0 && value.data[value.size - 1] == '/')
            out->size--; /* A base may be given with its slash or without. */
    }
    return 0;
}

static int locate_absolute(const char *url, struct lp_http_inputs *inputs,
                           struct lp_http_location *out, struct lp_error *err)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer start = {0};
    int rc = expand_origin(&url, inputs, &start, err);
    if (rc != 0) {
        out->path = lp_format("/%s", url);
        return rc < 0 ? rc : 0;
    }
    LP_AUTO(lp_freep) char *whole = lp_format("%s%s", lp_buffer_terminate(&start).data, url);
    char *path = whole + (find_path(whole) ? (size_t)(find_path(whole) - whole) : strlen(whole));
    out->path = lp_format("%s%s", *path == '/' ? "" : "/", path);
    if (strstr(path, "{{"))
        *path = '\0';
    return lp_url_parse(whole, &out->origin, err);
}

/* RFC 3986, section 5.2.2, but with "." and ".." sent as they are written. A reference that starts
 * with a value is a whole path, and that value's slashes are kept. */
static char *merge_paths(const char *base, const char *reference)
{
    const char *end = strstr(reference, "}}");
    if (strncmp(reference, "{{", 2) == 0 && end &&
        !memchr(reference, '|', (size_t)(end - reference)))
        return lp_format("%.*s|raw%s", (int)(end - reference), reference, end);
    if (*reference == '/' || *reference == '{')
        return lp_strdup(reference);
    size_t size = strcspn(base, "?#");
    while (*reference != '?' && base[size - 1] != '/')
        size--;
    return lp_format("%.*s%s", (int)size, base, reference);
}

int lp_http_entry_locate(const struct lp_job *job, const struct lp_http_entry *entry,
                         struct lp_http_inputs *inputs, struct lp_http_location *out,
                         struct lp_error *err)
{
    const char *base = lp_http_keys(job)->url;
    bool relative = entry->url != base && is_relative(entry->url, base != NULL);
    LP_AUTO(lp_http_location_done) struct lp_http_location location = {0};
    if ((!relative || base) &&
        locate_absolute(relative ? base : entry->url, inputs, &location, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: url",
                             (relative ? lp_job_location(job, "url") : entry->url_node)->location);
    if (relative) {
        LP_AUTO(lp_freep) char *base_path = location.path;
        location.path = merge_paths(base ? base_path : "/", entry->url);
    }
    *out = LP_MOVE(location);
    return 0;
}

/* For a job that has passed its check. */
static struct lp_http_entries entries_of(const struct lp_job *job)
{
    struct lp_http_entries entries = {0};
    struct lp_error err;
    int rc = lp_http_entries_read(job, &entries, &err);
    assert(rc == 0);
    return entries;
}

bool lp_http_entry_is_relative(const struct lp_http_entry *entry)
{
    return is_relative(entry->url, false);
}

bool lp_http_has_own_target(const struct lp_job *job)
{
    LP_AUTO(lp_http_entries_done) struct lp_http_entries entries = entries_of(job);
    bool is_own = !lp_http_keys(job)->url;
    for (size_t i = 0; i < entries.count; i++)
        is_own &= lp_http_entry_is_relative(&entries.items[i]);
    return is_own;
}

static int add_origin(const struct lp_job *job, const struct lp_http_entry *entry,
                      struct lp_http_inputs *inputs, struct lp_http_urls *urls,
                      struct lp_error *err)
{
    LP_AUTO(lp_http_location_done) struct lp_http_location location = {0};
    int rc = lp_http_entry_locate(job, entry, inputs, &location, err);
    if (rc < 0 || !location.origin.host)
        return rc;
    for (size_t i = 0; i < urls->count; i++)
        if (lp_url_same_origin(&urls->items[i].parts, &location.origin))
            return 0;
    *LP_APPEND(urls->items, urls->count) =
        (struct lp_http_url){LP_MOVE(location.origin), entry->url_node};
    return 0;
}

int lp_http_origins(const struct lp_job *job, struct lp_http_inputs *inputs,
                    struct lp_http_urls *out, struct lp_error *err)
{
    LP_AUTO(lp_http_entries_done) struct lp_http_entries entries = entries_of(job);
    LP_AUTO(lp_http_urls_done) struct lp_http_urls urls = {0};
    int rc = 0;
    for (size_t i = entries.setup_count; rc == 0 && i < entries.count; i++)
        rc = add_origin(job, &entries.items[i], inputs, &urls, err);
    if (rc == 0)
        *out = LP_MOVE(urls);
    return rc;
}

struct lp_http_urls lp_http_urls(const struct lp_job *job)
{
    LP_AUTO(lp_http_entries_done) struct lp_http_entries entries = entries_of(job);
    const struct lp_permissions own = {0};
    LP_AUTO(lp_http_inputs_done) struct lp_http_inputs inputs = {.permissions = &own};
    struct lp_http_urls urls = {0};
    struct lp_error err;
    for (size_t i = 0; i < entries.count; i++)
        add_origin(job, &entries.items[i], &inputs, &urls, &err);
    return urls;
}

void lp_http_urls_done(struct lp_http_urls *urls)
{
    for (size_t i = 0; i < urls->count; i++)
        lp_url_done(&urls->items[i].parts);
    free(urls->items);
    *urls = (struct lp_http_urls){0};
}

uint32_t lp_http_spare_origins(const struct lp_job *job)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    return (uint32_t)lp_http_item_count(keys->setup) + (keys->redirects ? REDIRECT_ORIGINS : 0);
}
