#include "workloads/http/fixed_headers.h"

#include "workloads/http/inputs.h"
#include "workloads/http/keys.h"
#include "workloads/http/requests/template.h"

struct scope {
    struct lp_template_scope base;
    struct lp_http_inputs *inputs;
};

static int find_name(struct lp_template_scope *base, const char *name, struct lp_template_name *out,
                     struct lp_error *err)
{
    if (!lp_slice_starts(lp_slice_of(name), "env."))
        return lp_error_invalid(err, "{{%s}}: with replay or script, only {{env.NAME}} is known",
                                name);
    *out = (struct lp_template_name){.kind = LP_TEMPLATE_CONSTANT};
    return lp_http_inputs_env(LP_CONTAINER(base, struct scope, base)->inputs, name + strlen("env."),
                              &out->constant, err);
}

static int add_line(struct scope *scope, const char *line, struct lp_fixed_headers *headers,
                    struct lp_error *err)
{
    LP_AUTO(lp_template_done) struct lp_template template = {0};
    int rc = lp_template_add(&template, lp_slice_of(line), LP_TEMPLATE_HEADER, &scope->base, err);
    if (rc < 0)
        return rc;
    if (template.uses)
        return lp_error_invalid(err, "with replay or script, only {{env.NAME}} is known");
    LP_AUTO(lp_buffer_done) struct lp_buffer scratch = {0};
    struct lp_slice text = lp_template_fill(&template, &(struct lp_template_values){0}, &scratch);
    *LP_APPEND(headers->lines, headers->count) = lp_strndup(text.data, text.size);
    return 0;
}

int lp_fixed_headers_read(struct lp_http_inputs *inputs, const struct lp_job *job,
                          const struct lp_url *url, struct lp_fixed_headers *out,
                          struct lp_error *err)
{
    LP_AUTO(lp_fixed_headers_done) struct lp_fixed_headers headers = {0};
    struct scope scope = {{find_name}, inputs};
    const char *authority = lp_http_keys(job)->url ? strstr(lp_http_keys(job)->url, "://") : NULL;
    const char *path = authority ? strpbrk(authority + strlen("://"), "/?") : NULL;
    if (path && strstr(path, "{{"))
        return lp_node_invalid(lp_job_location(job, "url"), err,
                               "url: with replay or script, its path can hold no template");
    for (size_t i = 0; i < lp_http_item_count(lp_http_keys(job)->headers); i++) {
        LP_AUTO(lp_freep) char *line = lp_http_headers_line(lp_http_keys(job)->headers, i);
        if (add_line(&scope, line, &headers, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: headers",
                                 lp_job_location(job, "headers")->location);
    }
    if (url && url->userinfo && !lp_fixed_headers_find(&headers, "Authorization")) {
        LP_AUTO(lp_freep) char *value = lp_url_basic_authorization(url->userinfo);
        *LP_APPEND(headers.lines, headers.count) = lp_format("Authorization: %s", value);
    }
    if (!lp_http_keys(job)->keep_alive && !lp_fixed_headers_find(&headers, "Connection"))
        *LP_APPEND(headers.lines, headers.count) = lp_strdup("Connection: close");
    *out = LP_MOVE(headers);
    return 0;
}

void lp_fixed_headers_done(struct lp_fixed_headers *headers)
{
    lp_free_texts(headers->lines, headers->count);
    *headers = (struct lp_fixed_headers){0};
}

const char *lp_fixed_headers_find(const struct lp_fixed_headers *headers, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < headers->count; i++) {
        const char *line = headers->lines[i];
        if (strncasecmp(line, name, size) == 0 && line[size] == ':')
            return line + size + 1 + strspn(line + size + 1, " \t");
    }
    return NULL;
}

int lp_http_refuse_beside(const struct lp_job *job, const char *key, const char *const *keys,
                          const char *reason, struct lp_error *err)
{
    for (; *keys; keys++) {
        const struct lp_node *given = lp_job_given(job, *keys);
        const char *usual = given ? lp_keys_find(lp_job_keys, *keys)->default_value : NULL;
        /* A resolved plan spells out the defaults. */
        if (given && !(usual && given->text && strcmp(given->text, usual) == 0))
            return lp_node_invalid(given, err, "%s cannot go with %s: %s", *keys, key, reason);
    }
    return 0;
}
