#include "workloads/http/requests/scenario.h"

#include "base/clock.h"
#include "base/interner.h"
#include "base/sanitize.h"
#include "base/suggest.h"
#include "engine/workload.h"
#include "plan/secrets.h"
#include "text/json/json.h"

enum {
    MADE_NAME_BYTES_MAX = 80
};

#define THINK_NS_MAX (3600 * LP_S)

static const struct {
    const char *name;
    enum lp_template_kind kind;
} built_in[] = {
    {"n", LP_TEMPLATE_NUMBER},
    {"session", LP_TEMPLATE_SESSION},
    {"uuid", LP_TEMPLATE_UUID},
    {"agent", LP_TEMPLATE_CONSTANT},
};

/* Names in templates. */

struct compiler {
    struct lp_template_scope scope;
    struct lp_http_scenario *scenario;
    const struct lp_http_keys *keys;
    uint64_t seed;
    size_t entry_index;
    char agent[12];
    struct lp_error *err;
};

static int unknown_name(const struct compiler *compiler, const char *name, struct lp_error *err)
{
    const struct lp_http_scenario *scenario = compiler->scenario;
    const struct lp_node *data = scenario->job->data;
    LP_AUTO(lp_freep) char *start = lp_strndup(name, strcspn(name, "."));
    const char *rest = name + strlen(start);
    struct lp_suggestion suggestion = {.typed = start};
    for (size_t i = 0; data && i < data->count; i++) {
        if (!*rest && strcmp(data->items[i]->key, name) == 0)
            return lp_error_invalid(err, "{{%s}} needs a column, as in {{%s.id}}", name, name);
        if (*rest)
            lp_suggest_offer(&suggestion, data->items[i]->key);
    }
    if (*rest)
        lp_suggest_offer(&suggestion, "env");
    for (size_t i = 0; !*rest && i < scenario->saved_count; i++)
        lp_suggest_offer(&suggestion, scenario->saved_names[i]);
    for (size_t i = 0; !*rest && i < LP_COUNT(built_in); i++)
        lp_suggest_offer(&suggestion, built_in[i].name);
    if (lp_suggest_is_near(&suggestion) && strcmp(suggestion.nearest, start) != 0)
        return lp_error_invalid(err, "unknown name {{%s}}; did you mean {{%s%s}}?", name,
                                suggestion.nearest, rest);
    return lp_error_invalid(err,
                            "unknown name {{%s}}: expected DATA.COLUMN, env.NAME, a saved value, "
                            "n, session, uuid, agent or random(LOW, HIGH); for the two braces "
                            "themselves, write {{{{",
                            name);
}

static int find_column(struct compiler *compiler, uint32_t index, const char *column,
                       struct lp_template_name *out, struct lp_error *err)
{
    struct lp_http_scenario *scenario = compiler->scenario;
    *out = (struct lp_template_name){.kind = LP_TEMPLATE_COLUMN, .index = index};
    scenario->data_count = LP_MAX(scenario->data_count, index + 1);
    if (!scenario->inputs)
        return 0;
    int rc = lp_http_inputs_data(scenario->inputs, scenario->job->data->items[index], column,
                                 compiler->seed, &scenario->data[index], err);
    return rc < 0 ? rc : lp_data_find_column(scenario->data[index], column, &out->column, err);
}

/* Gives -EAGAIN for a value that has yet to be saved. One hides a built-in name of its own. */
static int find_name(struct lp_template_scope *scope, const char *name,
                     struct lp_template_name *out, struct lp_error *err)
{
    struct compiler *compiler = LP_CONTAINER(scope, struct compiler, scope);
    const struct lp_http_scenario *scenario = compiler->scenario;
    *out = (struct lp_template_name){.constant = lp_slice_of(compiler->agent)};
    for (size_t i = scenario->saved_count; i-- > 0;) {
        if (strcmp(name, scenario->saved_names[i]) != 0)
            continue;
        out->kind = i < scenario->shared_count ? LP_TEMPLATE_SHARED : LP_TEMPLATE_SAVED;
        out->index = (uint32_t)i;
        return 0;
    }
    for (size_t i = compiler->entry_index; i < scenario->entries.count; i++)
        if (lp_node_get(scenario->entries.items[i].save, name))
            return lp_error_set(err, -EAGAIN, "{{%s}} has not been saved yet at this step", name);
    for (size_t i = 0; i < LP_COUNT(built_in); i++) {
        if (strcmp(name, built_in[i].name) != 0)
            continue;
        out->kind = built_in[i].kind;
        if (out->kind == LP_TEMPLATE_SESSION && !compiler->keys->session)
            return lp_error_invalid(err, "{{session}} needs a job with a session; use {{n}}");
        return 0;
    }

    size_t size = strcspn(name, ".");
    if (!name[size] || !name[size + 1])
        return unknown_name(compiler, name, err);
    if (lp_slice_is((struct lp_slice){name, size}, "env"))
        return scenario->inputs
                   ? lp_http_inputs_env(scenario->inputs, name + size + 1, &out->constant, err)
                   : 0;
    const struct lp_node *data = scenario->job->data;
    for (uint32_t i = 0; data && i < data->count; i++)
        if (lp_slice_is((struct lp_slice){name, size}, data->items[i]->key))
            return find_column(compiler, i, name + size + 1, out, err);
    return unknown_name(compiler, name, err);
}

static bool is_plain_name(const char *name)
{
    return *name && !name[strcspn(name, " .|(){}\"':=")];
}

static int check_data(const struct lp_node *data, struct lp_error *err)
{
    if (data && (data->kind != LP_NODE_MAP || data->count > LP_DATA_FILES_MAX))
        return lp_node_invalid(data, err, "data: expected a map of at most %d names to files",
                               LP_DATA_FILES_MAX);
    int rc = 0;
    for (size_t i = 0; rc == 0 && data && i < data->count; i++) {
        const struct lp_node *entry = data->items[i];
        if (!is_plain_name(entry->key) || strcmp(entry->key, "env") == 0)
            return lp_error_invalid(err, "%s: data: templates cannot use the name \"%s\"",
                                    entry->key_location, entry->key);
        rc = lp_data_keys_read(entry, &(struct lp_data_keys){0}, err);
    }
    return rc;
}

static int read_saves(struct compiler *compiler, struct lp_http_call *call)
{
    struct lp_http_scenario *scenario = compiler->scenario;
    const struct lp_node *save = call->entry->save;
    if (save && save->kind != LP_NODE_MAP)
        return lp_node_invalid(save, compiler->err,
                               "save: expected a map such as {token: {json: auth.token}}");
    int rc = 0;
    for (size_t i = 0; rc == 0 && save && i < save->count; i++) {
        const struct lp_node *entry = save->items[i];
        if (!is_plain_name(entry->key))
            return lp_error_invalid(compiler->err, "%s: save: templates cannot use the name \"%s\"",
                                    entry->key_location, entry->key);
        rc = lp_http_checks_read_save(&call->checks, entry, (uint32_t)scenario->saved_count,
                                      compiler->err);
        *LP_APPEND(scenario->saved_names, scenario->saved_count) = entry->key;
    }
    if (call->entry->is_setup)
        scenario->shared_count = scenario->saved_count;
    return rc;
}

/* Headers. */

/* The entry's own, or else the job's; new, or NULL. */
static char *find_header(const struct compiler *compiler, const struct lp_http_call *call,
                         const char *name)
{
    char *value = lp_http_headers_find(call->entry->headers, name);
    return value ? value : lp_http_headers_find(compiler->keys->headers, name);
}

static bool has_header(const struct compiler *compiler, const struct lp_http_call *call,
                       const char *name)
{
    LP_AUTO(lp_freep) char *value = find_header(compiler, call, name);
    return value != NULL;
}

static int add_header(struct compiler *compiler, struct lp_http_call *call, const char *name,
                      const char *value)
{
    if (strcasecmp(name, "Content-Length") == 0) /* check_length() sees to it. */
        return 0;
    struct lp_template *template = &call->headers;
    LP_AUTO(lp_freep) char *text = NULL;
    if (strcasecmp(name, "Host") == 0) {
        if (call->has_own_host)
            return lp_error_invalid(compiler->err, "it is given twice");
        template = &call->authority;
        text = lp_strdup(value);
    } else if (strcasecmp(name, "Cookie") == 0) {
        template = &call->cookies;
        text = lp_format("%s%s", template->constants.size || template->uses ? "; " : "", value);
    } else {
        text = lp_format("%s: %s\r\n", name, value);
    }
    int rc = lp_template_add(template, lp_slice_of(text), LP_TEMPLATE_HEADER, &compiler->scope,
                             compiler->err);
    call->has_own_host |= rc == 0 && template == &call->authority;
    return rc;
}

/* A header of the job is left out of the requests that come before its value has been saved, so
 * that one line can carry the token which the first request fetches. */
static int add_headers(struct compiler *compiler, struct lp_http_call *call,
                       const struct lp_node *headers, bool of_the_job)
{
    for (size_t i = 0; i < lp_http_item_count(headers); i++) {
        LP_AUTO(lp_freep) char *name = lp_http_headers_line(headers, i);
        char *value = name + lp_http_token_size(name);
        *value++ = '\0';
        LP_AUTO(lp_freep)
        char *own = of_the_job ? lp_http_headers_find(call->entry->headers, name) : NULL;
        int rc = own ? 0 : add_header(compiler, call, name, value + strspn(value, " \t"));
        bool is_last = compiler->entry_index + 1 == compiler->scenario->entries.count;
        if (rc < 0 && (rc != -EAGAIN || !of_the_job || is_last))
            return lp_error_wrap(compiler->err, -EINVAL, "%s: headers: %s",
                                 lp_http_item(headers, i)->location, name);
    }
    return 0;
}

/* The plan's own header of the same name takes its place. */
static void offer_header(const struct compiler *compiler, struct lp_http_call *call,
                         const char *name, const char *value)
{
    LP_AUTO(lp_freep) char *line = lp_format("%s: %s\r\n", name, value);
    if (!has_header(compiler, call, name))
        lp_template_add_constant(&call->headers, lp_slice_of(line));
}

static int compile_headers(struct compiler *compiler, struct lp_http_call *call)
{
    const char *userinfo = call->origin.userinfo;
    offer_header(compiler, call, "User-Agent", LP_HTTP_USER_AGENT);
    if (userinfo) {
        LP_AUTO(lp_freep) char *value = lp_url_basic_authorization(userinfo);
        offer_header(compiler, call, "Authorization", value);
    }
    if (call->entry->message)
        offer_header(compiler, call, "Content-Type", "application/json");
    if (!compiler->keys->keep_alive)
        offer_header(compiler, call, "Connection", "close");
    LP_AUTO(lp_freep) char *connection = find_header(compiler, call, "Connection");
    call->request.closes =
        !compiler->keys->keep_alive || (connection && strcasestr(connection, "close"));
    call->accepts_encodings = has_header(compiler, call, "Accept-Encoding");
    int rc = add_headers(compiler, call, compiler->keys->headers, true);
    return rc < 0 ? rc : add_headers(compiler, call, call->entry->headers, false);
}

/* Bodies. */

/* By the Content-Type if there is one, and otherwise by how the body starts. */
static enum lp_template_syntax body_syntax(const char *type, struct lp_slice body)
{
    if (type)
        return strcasestr(type, "json")         ? LP_TEMPLATE_JSON
               : strcasestr(type, "urlencoded") ? LP_TEMPLATE_FORM
               : strcasestr(type, "xml")        ? LP_TEMPLATE_XML
                                                : LP_TEMPLATE_TEXT;
    body = lp_slice_trim(body);
    if (lp_slice_starts(body, "[") || (lp_slice_starts(body, "{") && !lp_slice_starts(body, "{{")))
        return LP_TEMPLATE_JSON;
    if (lp_slice_starts(body, "<"))
        return LP_TEMPLATE_XML;
    size_t size = 0;
    while (size < body.size && !strchr("= \n{", body.data[size]))
        size++;
    return size > 0 && size < body.size && body.data[size] == '=' ? LP_TEMPLATE_FORM
                                                                  : LP_TEMPLATE_TEXT;
}

/* Where the entry gives the key, or else where the job does. */
static const struct lp_node *locate_key(const struct compiler *compiler,
                                        const struct lp_http_call *call, const char *key)
{
    const struct lp_node *own = lp_node_get(call->entry->node, key);
    return own ? own : lp_job_location(compiler->scenario->job, key);
}

static int compile_body(struct compiler *compiler, struct lp_http_call *call)
{
    const struct lp_http_entry *entry = call->entry;
    struct lp_http_inputs *inputs = compiler->scenario->inputs;
    struct lp_slice body = lp_slice_of(entry->body ? entry->body : "");
    json_auto_t *message = entry->message ? lp_json_from_node(entry->message) : NULL;
    LP_AUTO(lp_freep) char *message_text = message ? json_dumps(message, JSON_COMPACT) : NULL;
    if (message_text)
        body = lp_slice_of(message_text);
    int rc = entry->body_file && inputs
                 ? lp_http_input(inputs, entry->body_file, &body, compiler->err)
                 : 0;
    LP_AUTO(lp_freep) char *type = find_header(compiler, call, "Content-Type");
    if (entry->body_file && !entry->body_template)
        call->body_file = body;
    else if (rc == 0)
        rc = lp_template_add(&call->body, body, body_syntax(type, body), &compiler->scope,
                             compiler->err);
    const char *key = message ? "message" : entry->body_file ? "body_file" : "body";
    return rc < 0 ? lp_error_wrap(compiler->err, -EINVAL, "%s: %s",
                                  locate_key(compiler, call, key)->location, key)
                  : 0;
}

/* RFC 9110, section 8.6: a method that expects a body states its length even when it is 0. */
static int check_length(const struct compiler *compiler, struct lp_http_call *call)
{
    const struct lp_http_entry *entry = call->entry;
    LP_AUTO(lp_freep) char *given = find_header(compiler, call, "Content-Length");
    call->states_length =
        given ||
        (!has_header(compiler, call, "Transfer-Encoding") &&
         (entry->body || entry->body_file || entry->message || strcmp(entry->method, "POST") == 0 ||
          strcmp(entry->method, "PUT") == 0 || strcmp(entry->method, "PATCH") == 0));
    if (!given || !compiler->scenario->inputs)
        return 0;
    LP_AUTO(lp_freep)
    char *real = call->body.uses
                     ? lp_strdup("not always the same")
                     : lp_format("%zu", call->body_file.size + call->body.constants.size);
    if (strcmp(given, real) != 0)
        return lp_node_invalid(locate_key(compiler, call, "headers"), compiler->err,
                               "headers: Content-Length is not the body's, which is %s; leave the "
                               "header out",
                               real);
    return 0;
}

/* Calls. */

static int compile_url(struct compiler *compiler, struct lp_http_call *call)
{
    const struct lp_http_scenario *scenario = compiler->scenario;
    LP_AUTO(lp_http_location_done) struct lp_http_location location = {0};
    int rc = lp_http_entry_locate(scenario->job, call->entry, scenario->inputs, &location,
                                  compiler->err);
    if (rc < 0)
        return rc;
    call->origin = LP_MOVE(location.origin);
    if (lp_template_add(&call->path, lp_slice_of(location.path), LP_TEMPLATE_URL, &compiler->scope,
                        compiler->err) < 0)
        return lp_error_wrap(compiler->err, -EINVAL, "%s: url", call->entry->url_node->location);
    return 0;
}

static int compile_checks(struct compiler *compiler, struct lp_http_call *call)
{
    const struct lp_http_entry *entry = call->entry;
    call->checks.is_grpc = compiler->scenario->job->type == LP_JOB_GRPC;
    int rc = lp_http_checks_read(&call->checks, entry->is_setup ? NULL : compiler->keys->expect,
                                 entry->expect, &compiler->scope, compiler->err);
    if (rc == 0)
        rc = read_saves(compiler, call);
    if (rc == 0 && call->request.is_head && (call->checks.reads_body || call->checks.min_bytes))
        return lp_node_invalid(locate_key(compiler, call, "method"), compiler->err,
                               "method: the reply to HEAD has no body to check or to save from");
    return rc;
}

static int compile_call(struct compiler *compiler, struct lp_http_call *call)
{
    call->request.is_head = strcmp(call->entry->method, "HEAD") == 0;
    call->request.is_idempotent = compiler->scenario->job->type == LP_JOB_HTTP &&
                                  lp_http_method_is_idempotent(call->entry->method);
    int rc = compile_url(compiler, call);
    if (rc == 0)
        rc = compile_headers(compiler, call);
    if (rc == 0)
        rc = compile_body(compiler, call);
    if (rc == 0)
        rc = check_length(compiler, call);
    if (rc == 0)
        rc = compile_checks(compiler, call);
    const struct lp_template *templates[] = {&call->path, &call->authority, &call->headers,
                                             &call->cookies, &call->body};
    for (size_t i = 0; i < LP_COUNT(templates); i++) {
        call->uses |= templates[i]->uses;
        call->data_files |= templates[i]->data_files;
    }
    call->is_fixed = call->uses == 0;
    call->uses |= call->checks.uses;
    call->data_files |= call->checks.data_files;
    return rc;
}

static void list_named(struct lp_http_scenario *scenario)
{
    const struct lp_job *job = scenario->job;
    scenario->named = scenario->calls + scenario->entries.setup_count;
    scenario->named_count = scenario->entries.count - scenario->entries.setup_count;
    for (size_t i = 0; i < scenario->named_count; i++) {
        struct lp_http_call *call = &scenario->named[i];
        scenario->session_uses |= call->uses;
        scenario->session_data_files |= call->data_files;
        call->name = i < job->request_count ? job->requests[i].name : NULL;
    }
}

int lp_http_scenario_compile(const struct lp_job *job, struct lp_http_inputs *inputs, uint64_t seed,
                             struct lp_http_scenario *out, struct lp_error *err)
{
    LP_AUTO(lp_http_scenario_done)
    struct lp_http_scenario scenario = {.job = job, .inputs = inputs};
    struct compiler compiler = {.scope = {find_name},
                                .scenario = &scenario,
                                .keys = lp_http_keys(job),
                                .seed = seed,
                                .err = err};
    snprintf(compiler.agent, sizeof compiler.agent, "%u",
             inputs ? lp_http_inputs_agent(inputs).index : 0);
    int rc = check_data(job->data, err);
    if (rc == 0)
        rc = lp_http_entries_read(job, &scenario.entries, err);
    scenario.calls = lp_alloc_array(scenario.entries.count, sizeof *scenario.calls);
    for (size_t i = 0; rc == 0 && i < scenario.entries.count; i++) {
        compiler.entry_index = i;
        scenario.calls[i].entry = &scenario.entries.items[i];
        rc = compile_call(&compiler, &scenario.calls[i]);
    }
    if (rc < 0)
        return rc;
    list_named(&scenario);
    *out = LP_MOVE(scenario);
    return 0;
}

int lp_http_scenario_check(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_permissions own = {0};
    LP_AUTO(lp_http_inputs_done) struct lp_http_inputs inputs = {.permissions = &own};
    LP_AUTO(lp_http_scenario_done) struct lp_http_scenario scenario = {0};
    return lp_http_scenario_compile(job, &inputs, 0, &scenario, err);
}

void lp_http_scenario_done(struct lp_http_scenario *scenario)
{
    for (size_t i = 0; i < scenario->entries.count; i++) {
        struct lp_http_call *call = &scenario->calls[i];
        lp_url_done(&call->origin);
        lp_template_done(&call->path);
        lp_template_done(&call->authority);
        lp_template_done(&call->headers);
        lp_template_done(&call->cookies);
        lp_template_done(&call->body);
        lp_http_checks_done(&call->checks);
        lp_buffer_done(&call->text);
    }
    lp_http_entries_done(&scenario->entries);
    free(scenario->calls);
    free(scenario->saved_names);
}

/* The names of requests. */

/* "/cart" or "POST /cart", and with the host where the job has several. */
static char *make_name(const struct lp_http_call *call, bool has_many_origins)
{
    LP_AUTO(lp_freep) char *hidden = lp_secrets_name_url(call->entry->url);
    struct lp_http_reference url = lp_http_reference_split(lp_slice_of(hidden));
    LP_AUTO(lp_freep)
    char *path =
        lp_strndup(url.path.data, LP_MIN(strcspn(url.path.data, "?#"), MADE_NAME_BYTES_MAX));
    bool is_get = strcmp(call->entry->method, "GET") == 0;
    LP_AUTO(lp_freep)
    char *name = lp_format("%s%s%.*s%s", is_get ? "" : call->entry->method, is_get ? "" : " ",
                           has_many_origins ? (int)url.authority.size : 0, url.authority.data,
                           *path ? path : "/");
    return lp_sanitize_line(name);
}

/* A name that is taken gets the entry's place in its list. */
static const char *keep_unique_name(struct lp_job *job, struct lp_interner *names, const char *name)
{
    char *unique = lp_strdup(name);
    for (uint32_t count = names->count, number = job->request_count + 1;
         lp_interner_add(names, lp_slice_of(unique)) != count; number++) {
        free(unique);
        unique = lp_format("%s (%u)", name, number);
    }
    return lp_job_keep(job, unique);
}

static int add_given_names(const struct lp_http_scenario *scenario, struct lp_interner *names,
                           struct lp_error *err)
{
    for (size_t i = 0; i < scenario->named_count; i++) {
        const struct lp_http_entry *entry = scenario->named[i].entry;
        uint32_t count = names->count;
        if (entry->name && lp_interner_add(names, lp_slice_of(entry->name)) != count)
            return lp_node_invalid(lp_node_get(entry->node, "name"), err,
                                   "name: another request of the job is called \"%s\"",
                                   entry->name);
    }
    return 0;
}

static int add_requests(struct lp_job *job, const struct lp_http_scenario *scenario,
                        bool has_many_origins, struct lp_error *err)
{
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    int rc = add_given_names(scenario, &names, err);
    for (size_t i = 0; rc == 0 && i < scenario->named_count; i++) {
        const struct lp_http_entry *entry = scenario->named[i].entry;
        struct lp_named_request request = {.name = entry->name, .weight = entry->weight};
        /* Its path would show the secret, and any other name would not be found in a baseline. */
        if (!request.name && lp_secrets_has_short_token(entry->url))
            return lp_node_invalid(entry->node, err,
                                   "a request is called by its path, and this one seems to hold a "
                                   "secret; give it a name, or write the secret as {{env.NAME}}");
        if (!request.name) {
            LP_AUTO(lp_freep) char *made = make_name(&scenario->named[i], has_many_origins);
            request.name = keep_unique_name(job, &names, made);
        }
        if (entry->think_time)
            rc = lp_distribution_read(entry->think_time, "think_time", LP_UNIT_DURATION, 0,
                                      THINK_NS_MAX, &request.think_ns, err);
        lp_job_add_request(job, &request);
    }
    return rc;
}

static bool draws_unique_rows(const struct lp_job *job, const struct lp_http_call *call)
{
    for (uint32_t files = call->data_files; files; files &= files - 1) {
        struct lp_data_keys keys;
        struct lp_error err; /* The entry has been checked. */
        if (lp_data_keys_read(job->data->items[__builtin_ctz(files)], &keys, &err) == 0 &&
            keys.order == LP_DATA_UNIQUE)
            return true;
    }
    return false;
}

int lp_http_scenario_finish(struct lp_job *job, struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    lp_job_add_op(job, &(struct lp_op){lp_job_type_names[job->type], .share = 1});
    job->is_session = keys->session != NULL;
    LP_AUTO(lp_http_scenario_done) struct lp_http_scenario scenario = {0};
    int rc = lp_http_scenario_compile(job, NULL, 0, &scenario, err);
    if (rc < 0)
        return rc;
    bool is_own = lp_http_has_own_target(job);
    const struct lp_url *first = NULL;
    bool has_many_origins = false;
    for (size_t i = 0; i < scenario.entries.count; i++) {
        const struct lp_http_call *call = &scenario.calls[i];
        if (draws_unique_rows(job, call))
            job->supply_key = LP_UNIQUE_DATA;
        if (!is_own && !keys->url && lp_http_entry_is_relative(call->entry))
            return lp_node_invalid(call->entry->url_node, err,
                                   "url: a relative URL needs the job's url as its base");
        if (call->entry->is_setup || !call->origin.host)
            continue;
        first = first ? first : &call->origin;
        has_many_origins |= !lp_url_same_origin(first, &call->origin);
    }
    return keys->urls || keys->session ? add_requests(job, &scenario, has_many_origins, err) : 0;
}

/* Sending. */

void lp_http_scratch_done(struct lp_http_scratch *scratch)
{
    lp_buffer_done(&scratch->path);
    lp_buffer_done(&scratch->authority);
    lp_buffer_done(&scratch->headers);
    lp_buffer_done(&scratch->cookies);
    lp_buffer_done(&scratch->body);
}

/* A value that is a whole path may lack its slash, or be a URL; the origin stays the job's. */
static struct lp_slice root_path(struct lp_slice path, struct lp_http_scratch *scratch)
{
    struct lp_http_reference reference = lp_http_reference_split(path);
    if (reference.authority.size == 0)
        reference.path = path;
    lp_http_reference_resolve(&reference, lp_slice_of("/"), &scratch->headers);
    scratch->path.size = 0;
    lp_buffer_add(&scratch->path, lp_buffer_slice(&scratch->headers));
    return lp_buffer_slice(&scratch->path);
}

struct lp_http_parts lp_http_call_parts(const struct lp_http_call *call,
                                        const struct lp_template_values *values,
                                        struct lp_http_scratch *scratch)
{
    struct lp_slice path = lp_template_fill(&call->path, values, &scratch->path);
    if (!lp_slice_starts(path, "/"))
        path = root_path(path, scratch);
    return (struct lp_http_parts){
        .method = lp_slice_of(call->entry->method),
        .path = path,
        .authority = lp_template_fill(&call->authority, values, &scratch->authority),
        .headers = lp_template_fill(&call->headers, values, &scratch->headers),
        .cookies = lp_template_fill(&call->cookies, values, &scratch->cookies),
        .body = call->body_file.data ? call->body_file
                                     : lp_template_fill(&call->body, values, &scratch->body),
        .states_length = call->states_length,
        .body_lasts = call->body.uses == 0,
    };
}

void lp_http_call_bind(struct lp_http_call *call, const struct lp_url *url, uint32_t origin,
                       uint32_t shape, bool has_jar)
{
    if (!call->has_own_host)
        lp_template_add_constant(&call->authority, lp_slice_of(url->authority));
    call->is_secure = url->tls;
    call->request.origin = origin;
    call->request.shape = call->authority.uses ? LP_HTTP_NO_SHAPE : shape;
    call->request.varies =
        (call->path.uses ? LP_HTTP_PATH_VARIES : 0) | (call->body.uses ? LP_HTTP_BODY_VARIES : 0) |
        (call->headers.uses || call->cookies.uses || has_jar ? LP_HTTP_HEADERS_VARY : 0);
    if (!call->is_fixed)
        return;
    LP_AUTO(lp_http_scratch_done) struct lp_http_scratch scratch = {0};
    struct lp_http_parts parts = lp_http_call_parts(call, NULL, &scratch);
    lp_http_message_write(&parts, &call->text, &call->request);
}
