#include "workloads/http/requests/checks.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/keys.h"
#include "engine/counters.h"
#include "workloads/http/keys.h"
#include "workloads/http/protocols/grpc.h"
#include "workloads/http/protocols/parser.h"
#include "workloads/http/requests/json_path.h"

enum kind {
    CHECK_TEXT,
    CHECK_REGEX,
    CHECK_JSON,
    CHECK_HEADER,
};

struct lp_http_check {
    enum kind kind;
    pcre2_code *regex;
    struct lp_json_path path;
    char *header;
    bool has_expected, saves;
    bool has_group; /* The first group is saved, not the whole match. */
    struct lp_template expected;
    uint32_t index; /* Of the saved value. */
    char *if_missing, *if_different;
};

void lp_http_checks_done(struct lp_http_checks *checks)
{
    for (struct lp_http_check *check = checks->items; checks->count > 0; checks->count--, check++) {
        pcre2_code_free(check->regex);
        lp_json_path_done(&check->path);
        lp_template_done(&check->expected);
        free(check->header);
        free(check->if_missing);
        free(check->if_different);
    }
    free(checks->items);
}

void lp_http_checker_done(struct lp_http_checker *checker)
{
    lp_buffer_done(&checker->expected);
    lp_buffer_done(&checker->found);
    pcre2_match_data_free(checker->match_data);
}

/* Reading. */

static int compile_regex(struct lp_http_check *check, const char *text, struct lp_error *err)
{
    int code = 0;
    PCRE2_SIZE offset = 0;
    check->regex = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                                 PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &code, &offset, NULL);
    if (!check->regex) {
        PCRE2_UCHAR cause[200];
        pcre2_get_error_message(code, cause, sizeof cause);
        return lp_error_invalid(err, "%s, at character %zu", (const char *)cause, offset);
    }
    pcre2_jit_compile(check->regex, PCRE2_JIT_COMPLETE); /* Or else the interpreter runs. */
    uint32_t groups = 0;
    pcre2_pattern_info(check->regex, PCRE2_INFO_CAPTURECOUNT, &groups);
    check->has_group = groups > 0;
    return 0;
}

/* `what` is a regex, a path, or a header's name. */
static int add_check(struct lp_http_checks *checks, enum kind kind, const char *what,
                     struct lp_error *err)
{
    struct lp_http_check *check = LP_APPEND(checks->items, checks->count);
    check->kind = kind;
    checks->reads_body |= kind != CHECK_HEADER;
    switch (kind) {
    case CHECK_TEXT:
        check->if_missing = lp_strdup("the body lacks the text");
        return 0;
    case CHECK_REGEX:
        check->if_missing = lp_strdup("the body does not match the regex");
        return compile_regex(check, what, err);
    case CHECK_JSON:
        check->if_missing = lp_format("the JSON has no %s", what);
        check->if_different = lp_format("%s has another value", what);
        return lp_json_path_parse(what, &check->path, err);
    case CHECK_HEADER:
        break;
    }
    if (!*what || what[lp_http_token_size(what)])
        return lp_error_invalid(err, "expected the name of a header");
    check->header = lp_strdup(what);
    check->if_missing = lp_format("there is no header %s", what);
    check->if_different = lp_format("the header %s has another value", what);
    checks->header_initials |= LP_HTTP_INITIAL(*what);
    return 0;
}

/* For the check that was added last. */
static int set_expected(struct lp_http_checks *checks, struct lp_slice text,
                        struct lp_template_scope *scope, struct lp_error *err)
{
    struct lp_http_check *check = &checks->items[checks->count - 1];
    check->has_expected = true;
    int rc = lp_template_add(&check->expected, text, LP_TEMPLATE_TEXT, scope, err);
    checks->uses |= check->expected.uses;
    checks->data_files |= check->expected.data_files;
    return rc;
}

/* "5", "NOT_FOUND", or "grpc_not_found" as a result has it. */
static int read_grpc_status(struct lp_http_checks *checks, const char *text, struct lp_error *err)
{
    for (int status = 0; status <= LP_GRPC_STATUS_LAST; status++) {
        LP_AUTO(lp_freep) char *number = lp_format("%d", status);
        LP_AUTO(lp_freep) char *name = lp_failure_name(LP_FAILURE_GRPC + status);
        if (strcmp(text, number) == 0 || strcasecmp(text, name) == 0 ||
            strcasecmp(text, name + strlen("grpc_")) == 0) {
            checks->grpc_statuses |= 1U << status;
            return 0;
        }
    }
    return lp_error_invalid(err, "\"%s\" is no gRPC status such as OK, NOT_FOUND or 5", text);
}

/* "404", or "2xx" for a hundred of them. */
static int read_status(struct lp_http_checks *checks, const char *text, struct lp_error *err)
{
    if (checks->is_grpc && !(lp_is_digit(*text) && strlen(text) == 3))
        return read_grpc_status(checks, text, err);
    bool is_class = lp_is_digit(*text) && strcasecmp(text + 1, "xx") == 0;
    if (*text < '2' || (!is_class && (strspn(text, "0123456789") != 3 || text[3])))
        return lp_error_invalid(err, "\"%s\" is no final status such as 404 or 2xx", text);
    unsigned long first = strtoul(text, NULL, 10) * (is_class ? 100 : 1);
    for (unsigned long status = first; status < first + (is_class ? 100 : 1); status++)
        checks->statuses[status / 64] |= UINT64_C(1) << status % 64;
    checks->has_statuses = true;
    return 0;
}

/* "Name", "Name: value", or an entry of a map. */
static int read_header(struct lp_http_checks *checks, const char *key, const char *text,
                       struct lp_template_scope *scope, struct lp_error *err)
{
    const char *colon = strchrnul(text, ':');
    LP_AUTO(lp_freep) char *name = key ? lp_strdup(key) : lp_strndup(text, (size_t)(colon - text));
    int rc = add_check(checks, CHECK_HEADER, name, err);
    if (rc < 0 || (!key && !*colon))
        return rc;
    return set_expected(checks, lp_slice_trim(lp_slice_of(key ? text : colon + 1)), scope, err);
}

static int read_item(struct lp_http_checks *checks, const char *name, const char *key,
                     const struct lp_node *item, struct lp_template_scope *scope,
                     struct lp_error *err)
{
    bool is_json = strcmp(name, "json") == 0;
    const char *text = is_json && item->kind == LP_NODE_NULL ? "null" : item->text;
    if (!text)
        return lp_error_invalid(err, "expected a single value, not %s", lp_node_describe(item));
    if (strcmp(name, "header") == 0)
        return read_header(checks, key, text, scope, err);
    if (is_json) {
        int rc = add_check(checks, CHECK_JSON, key ? key : text, err);
        return rc < 0 || !key ? rc : set_expected(checks, lp_slice_of(text), scope, err);
    }
    if (key)
        return lp_error_invalid(err, "expected a single value or a list, not a map");
    if (!*text)
        return lp_error_invalid(err, "the value is empty");
    if (strcmp(name, "status") == 0)
        return read_status(checks, text, err);
    if (strcmp(name, "regex") == 0)
        return add_check(checks, CHECK_REGEX, text, err);
    int rc = add_check(checks, CHECK_TEXT, text, err);
    return rc < 0 ? rc : set_expected(checks, lp_slice_of(text), scope, err);
}

static int read_items(struct lp_http_checks *checks, const char *name, const struct lp_node *node,
                      struct lp_template_scope *scope, struct lp_error *err)
{
    if (lp_http_item_count(node) == 0)
        return lp_node_invalid(node, err, "expect: %s: there is nothing in it", name);
    for (size_t i = 0; i < lp_http_item_count(node); i++) {
        const struct lp_node *item = lp_http_item(node, i);
        const char *key = node->kind == LP_NODE_MAP ? item->key : NULL;
        if (read_item(checks, name, key, item, scope, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: expect: %s", item->location, name);
    }
    return 0;
}

int lp_http_checks_read(struct lp_http_checks *checks, const struct lp_node *inherited,
                        const struct lp_node *own, struct lp_template_scope *scope,
                        struct lp_error *err)
{
    struct expect {
        const struct lp_node *status, *header, *body, *regex, *json;
        uint64_t min_bytes;
    } expect = {0};
    static const struct lp_key keys[] = {
        {"status", LP_FIELD(struct expect, status)},
        {"header", LP_FIELD(struct expect, header)},
        {"body", LP_FIELD(struct expect, body)},
        {"regex", LP_FIELD(struct expect, regex)},
        {"json", LP_FIELD(struct expect, json)},
        {"min_size", LP_FIELD(struct expect, min_bytes), .unit = LP_UNIT_BYTES},
        {0},
    };
    const struct lp_node *given[] = {inherited, own};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < LP_COUNT(given); i++) {
        if (given[i] && given[i]->kind != LP_NODE_MAP) /* Statuses alone. */
            expect.status = given[i];
        else if (given[i])
            rc = lp_keys_read(keys, LP_SCOPE_ALL, "expect", given[i], &expect, err);
    }
    checks->min_bytes = expect.min_bytes;
    const struct lp_node *nodes[] = {expect.status, expect.header, expect.body, expect.regex,
                                     expect.json};
    for (size_t i = 0; rc == 0 && i < LP_COUNT(nodes); i++)
        rc = nodes[i] ? read_items(checks, keys[i].name, nodes[i], scope, err) : 0;
    return rc;
}

int lp_http_checks_read_save(struct lp_http_checks *checks, const struct lp_node *entry,
                             uint32_t index, struct lp_error *err)
{
    struct save {
        const char *json, *header, *regex;
    } save = {0};
    static const struct lp_key keys[] = {
        {"json", LP_FIELD(struct save, json)},
        {"header", LP_FIELD(struct save, header)},
        {"regex", LP_FIELD(struct save, regex)},
        {0},
    };
    if (entry->kind != LP_NODE_MAP || entry->count != 1)
        return lp_node_invalid(entry, err,
                               "save: %s: expected one of {json: PATH}, {header: NAME} and "
                               "{regex: PATTERN}",
                               entry->key);
    int rc = lp_keys_read(keys, LP_SCOPE_ALL, "save", entry, &save, err);
    if (rc < 0)
        return rc;
    enum kind kind = save.json ? CHECK_JSON : save.header ? CHECK_HEADER : CHECK_REGEX;
    if (add_check(checks, kind, entry->items[0]->text, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: save: %s", entry->items[0]->location, entry->key);
    struct lp_http_check *check = &checks->items[checks->count - 1];
    LP_AUTO(lp_freep) char *cause = check->if_missing;
    check->if_missing = lp_format("%s cannot be saved: %s", entry->key, cause);
    check->saves = true;
    check->index = index;
    return 0;
}

/* Applying. */

bool lp_http_reply_header(struct lp_slice *headers, const char *name, struct lp_slice *out)
{
    size_t name_size = strlen(name);
    while (headers->size > 0) {
        const char *line = headers->data;
        size_t size = (size_t)((const char *)rawmemchr(line, '\n') - line);
        *headers = lp_slice_after(*headers, size + 1);
        if (size > name_size && line[name_size] == ':' && strncasecmp(line, name, name_size) == 0) {
            *out = (struct lp_slice){line + name_size + 1, size - name_size - 1};
            return true;
        }
    }
    return false;
}

/* The value may go on with parameters, as in "text/html; charset=utf-8". */
static bool header_is(struct lp_slice value, struct lp_slice expected)
{
    if (value.size > expected.size && value.data[expected.size] == ';')
        value.size = expected.size;
    return lp_slice_equal(value, expected);
}

static const char *check_header(const struct lp_http_check *check, struct lp_slice headers,
                                struct lp_slice expected, struct lp_slice *found)
{
    const char *fault = check->if_missing;
    while (fault && lp_http_reply_header(&headers, check->header, found))
        fault = !check->has_expected || header_is(*found, expected) ? NULL : check->if_different;
    return fault;
}

static const char *check_regex(const struct lp_http_check *check, struct lp_slice body,
                               struct lp_http_checker *checker, struct lp_slice *found)
{
    if (!checker->match_data && !(checker->match_data = pcre2_match_data_create(2, NULL)))
        abort();
    PCRE2_SPTR text = (PCRE2_SPTR)body.data;
    int rc = pcre2_match(check->regex, text, body.size, 0, 0, checker->match_data, NULL);
    if (rc == PCRE2_ERROR_JIT_STACKLIMIT)
        rc = pcre2_match(check->regex, text, body.size, 0, PCRE2_NO_JIT, checker->match_data, NULL);
    if (rc < 0)
        return rc == PCRE2_ERROR_NOMATCH ? check->if_missing : "the regex takes too many steps";
    const PCRE2_SIZE *ends =
        pcre2_get_ovector_pointer(checker->match_data) + (check->has_group ? 2 : 0);
    if (ends[0] == PCRE2_UNSET || ends[1] < ends[0])
        return check->saves ? check->if_missing : NULL;
    *found = (struct lp_slice){body.data + ends[0], ends[1] - ends[0]};
    return NULL;
}

/* 1.50 is 1.5. A long double tells apart all whole numbers of 64 bits. */
static bool same_number(struct lp_slice value, struct lp_slice expected)
{
    char text[32] = {0};
    if ((*value.data != '-' && !lp_is_digit(*value.data)) || expected.size == 0 ||
        expected.size >= sizeof text)
        return false;
    memcpy(text, expected.data, expected.size);
    bool are_whole = !strpbrk(text, ".eE") && strspn(value.data, "-0123456789") == value.size;
    char *end = NULL;
    return !are_whole && strtold(text, &end) == strtold(value.data, NULL) && !*end;
}

static const char *check_json(const struct lp_http_check *check, struct lp_slice body,
                              struct lp_slice expected, struct lp_http_checker *checker,
                              struct lp_slice *found)
{
    struct lp_slice value;
    if (!lp_json_path_find(&check->path, body, &checker->found, &value))
        return check->if_missing;
    *found = lp_json_unquote(value, &checker->found);
    if (!check->has_expected)
        return lp_slice_is(value, "null") ? check->if_missing : NULL;
    return lp_slice_equal(*found, expected) || same_number(value, expected) ? NULL
                                                                            : check->if_different;
}

const char *lp_http_checks_apply(const struct lp_http_checks *checks,
                                 const struct lp_http_reply *reply,
                                 const struct lp_template_values *values,
                                 struct lp_http_checker *checker, struct lp_buffer *saved)
{
    if ((checks->has_statuses && !lp_http_checks_list(checks, reply->status)) ||
        (checks->grpc_statuses && !(checks->grpc_statuses >> reply->grpc_status & 1)))
        return "the status is not the one expected";
    if (reply->body_bytes < checks->min_bytes)
        return "the body is smaller than min_size";
    bool is_json = false;
    for (size_t i = 0; i < checks->count; i++) {
        const struct lp_http_check *check = &checks->items[i];
        struct lp_slice expected = lp_template_fill(&check->expected, values, &checker->expected);
        struct lp_slice found = lp_slice_of("");
        const char *fault = NULL;
        if (check->kind == CHECK_HEADER)
            fault = check_header(check, reply->headers, expected, &found);
        else if (check->kind == CHECK_REGEX)
            fault = check_regex(check, reply->body, checker, &found);
        else if (check->kind == CHECK_TEXT)
            fault = memmem(reply->body.data, reply->body.size, expected.data, expected.size)
                        ? NULL
                        : check->if_missing;
        else if ((is_json = is_json || lp_json_is_valid(reply->body)))
            fault = check_json(check, reply->body, expected, checker, &found);
        else
            fault = "the body is not JSON";
        if (fault)
            return fault;
        if (check->saves) {
            saved[check->index].size = 0;
            lp_buffer_add(&saved[check->index], found);
        }
    }
    return NULL;
}
