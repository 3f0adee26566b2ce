#include "plan/secrets.h"

#include <ctype.h>
#include <pthread.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/slice.h"

enum {
    REMEMBERED_SIZE_MIN = 6,
    /* A shorter word is taken for a token only where the segment before it announces one. */
    TOKEN_SIZE_MIN = 8,
    /* A token that is renewed through a long soak replaces the oldest after this many. */
    REMEMBERED_MAX = 4096,
};

static struct {
    pthread_mutex_t lock;
    char *values[REMEMBERED_MAX];
    size_t added;
} remembered = {.lock = PTHREAD_MUTEX_INITIALIZER};

void lp_secrets_remember(const char *value)
{
    if (!value || strlen(value) < REMEMBERED_SIZE_MIN)
        return;
    pthread_mutex_lock(&remembered.lock);
    bool is_known = false;
    for (size_t i = 0; !is_known && i < LP_MIN(remembered.added, REMEMBERED_MAX); i++)
        is_known = strcmp(remembered.values[i], value) == 0;
    if (!is_known) {
        /* The first half is never replaced: the plan's own values come first. */
        size_t half = REMEMBERED_MAX / 2;
        size_t index = remembered.added < half ? remembered.added : half + remembered.added % half;
        free(remembered.values[index]);
        remembered.values[index] = lp_strdup(value);
        remembered.added++;
    }
    pthread_mutex_unlock(&remembered.lock);
}

/* Where a text goes once its secrets are taken out. */
struct masker {
    FILE *out;
    bool remembers;
    bool makes_name; /* Plain segments stay, so that /token/renew and /token/check differ. */
};

static void put(const struct masker *masker, const char *text, size_t size)
{
    fwrite(text, 1, size, masker->out);
}

/* Whether it is nothing but templates, after an authentication scheme at most. */
static bool is_only_templates(const char *text)
{
    static const char *const schemes[] = {"Bearer {{", "Basic {{", "Token {{"};
    for (size_t i = 0; i < LP_COUNT(schemes); i++)
        if (strncasecmp(text, schemes[i], strlen(schemes[i])) == 0)
            text = strchr(text, '{');
    while (strncmp(text, "{{", 2) == 0 && strstr(text, "}}"))
        text = strstr(text, "}}") + 2;
    return !*text;
}

static void put_secret(const struct masker *masker, const char *text, size_t size)
{
    LP_AUTO(lp_freep) char *value = lp_strndup(text, size);
    bool stays = is_only_templates(value);
    fputs(stays ? value : LP_SECRET_MASK, masker->out);
    if (stays || !masker->remembers)
        return;
    lp_secrets_remember(value);
    /* A server may repeat only the token of "Bearer TOKEN", or the password of "USER:PASSWORD". */
    for (char *rest = value, *word = NULL; (word = strsep(&rest, " :;=&"));)
        if (!rest || strpbrk(word, "0123456789"))
            lp_secrets_remember(word);
}

static bool is_one_of(struct lp_slice word, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == word.size && strncasecmp(word.data, *words, word.size) == 0)
            return true;
    return false;
}

/* Words, in any case that programmers write them, and short numbers are no tokens. */
static bool is_random_word(const char *word, size_t size)
{
    size_t digits = 0;
    size_t capitals = 0;
    for (size_t i = 0; i < size; i++) {
        digits += isdigit((unsigned char)word[i]) != 0;
        capitals += isupper((unsigned char)word[i]) != 0;
    }
    if (digits == size)
        return size >= 12;
    return size >= 24 || (size >= TOKEN_SIZE_MIN && (digits > 0 || 3 * capitals >= size));
}

static bool announces_token(struct lp_slice segment)
{
    static const char *const announcing[] = {"hook",   "hooks",  "webhook",  "webhooks", "token",
                                             "tokens", "apikey", "api-key",  "secret",   "secrets",
                                             "reset",  "invite", "password", NULL};
    return is_one_of(segment, announcing);
}

/* Whether a segment is short and reads as a word, a number or a version: "renew", "42" or "v2". */
static bool is_plain(struct lp_slice segment)
{
    size_t digits = 0;
    size_t capitals = 0;
    for (size_t i = 0; i < segment.size; i++) {
        digits += isdigit((unsigned char)segment.data[i]) != 0;
        capitals += i > 0 && isupper((unsigned char)segment.data[i]);
    }
    return segment.size < TOKEN_SIZE_MIN &&
           (segment.size < 4 || digits == segment.size || (digits == 0 && capitals <= 1));
}

static bool is_token(struct lp_slice segment)
{
    size_t digits = 0;
    size_t letters = 0;
    for (size_t at = 0, start = 0; at <= segment.size; at++) {
        unsigned char c = at < segment.size ? (unsigned char)segment.data[at] : 0;
        digits += isdigit(c) != 0;
        letters += isalpha(c) != 0;
        if (isalnum(c))
            continue;
        if (is_random_word(segment.data + start, at - start))
            return true;
        start = at + 1;
    }
    return segment.size >= 16 && letters > 0 && digits >= 5;
}

static const char *put_path(const struct masker *masker, const char *path)
{
    struct lp_slice previous = {path, 0};
    for (const char *end = path + strcspn(path, "?#;"); path < end;) {
        const struct lp_slice segment = {path, strcspn(path, "/?#;")};
        if (is_token(segment) || (announces_token(previous) && !is_plain(segment)))
            put_secret(masker, path, segment.size);
        else if (announces_token(previous) && !masker->makes_name) /* Too common to remember. */
            put_secret(&(struct masker){.out = masker->out}, path, segment.size);
        else
            put(masker, path, segment.size);
        path += segment.size;
        if (*path == '/')
            put(masker, path++, 1);
        previous = segment;
    }
    return path;
}

/* `query` begins with its delimiter. A parameter with no "=" may be a value by itself. */
static void put_query(const struct masker *masker, const char *query, bool is_redis)
{
    static const char *const redis_options[] = {"ca", "pin", "socket", NULL};
    while (*query) {
        put(masker, query++, 1);
        size_t size = strcspn(query, "&#");
        const char *equals = memchr(query, '=', size);
        const struct lp_slice name = {query, equals ? (size_t)(equals - query) : size};
        if (is_redis && is_one_of(name, redis_options)) {
            put(masker, query, size);
        } else if (!equals || is_token(name)) {
            put_secret(masker, query, size);
        } else {
            put(masker, query, name.size + 1);
            put_secret(masker, equals + 1, size - name.size - 1);
        }
        query += size;
    }
}

/* Gives what follows the host and port. */
static const char *put_authority(const struct masker *masker, const char *authority)
{
    /* Up to the last "@" before the query: a password may hold a bare slash. */
    const char *at = memrchr(authority, '@', strcspn(authority, "?"));
    if (at && at[-1] == '/')
        at = memrchr(authority, '@', strcspn(authority, "/"));
    if (!at) /* Or a bare question mark. */
        at = memrchr(authority, '@', strcspn(authority, "/="));
    if (at) {
        put_secret(masker, authority, (size_t)(at - authority));
        /* Many services take their key as the user's name. */
        LP_AUTO(lp_freep) char *user = lp_strndup(authority, strcspn(authority, ":@"));
        if (masker->remembers && !is_only_templates(user))
            lp_secrets_remember(user);
        authority = at;
    }
    size_t size = strcspn(authority, "/?#");
    put(masker, authority, size);
    return authority + size;
}

static void put_url(const struct masker *masker, const char *url)
{
    const char *rest = url + strcspn(url, ":/?#");
    if (strncmp(rest, "://", 3) == 0) {
        put(masker, url, (size_t)(rest + 3 - url));
        rest = put_authority(masker, rest + 3);
    } else if (*rest == ':' && url[strcspn(url, "@/")] == '@') { /* The scheme was forgotten. */
        rest = put_authority(masker, url);
    } else {
        rest = url;
    }
    put_query(masker, put_path(masker, rest), strncmp(url, "redis", strlen("redis")) == 0);
}

static void put_urls(const struct masker *masker, const char *text)
{
    for (const char *mark = NULL; (mark = strstr(text, "://"));) {
        const char *start = mark;
        while (start > text && isalpha((unsigned char)start[-1]))
            start--;
        const char *end = mark + strcspn(mark, " \t\r\n\"<>");
        /* In a list, a comma comes before the next URL. */
        const char *next = memmem(mark + 3, (size_t)(end - mark - 3), ",http", strlen(",http"));
        end = next ? next : end;
        while (end > mark + 3 && strchr(":;,.)]'", end[-1]))
            end--;
        put(masker, text, (size_t)(start - text));
        LP_AUTO(lp_freep) char *url = lp_strndup(start, (size_t)(end - start));
        put_url(masker, url);
        text = end;
    }
    fputs(text, masker->out);
}

static void put_header(const struct masker *masker, const char *line)
{
    const char *colon = strchr(line, ':');
    const char *value = colon ? colon + 1 + strspn(colon + 1, " \t") : line;
    put(masker, line, (size_t)(value - line));
    put_secret(masker, value, strlen(value));
}

static void put_whole(const struct masker *masker, const char *text)
{
    put_secret(masker, text, strlen(text));
}

typedef void masking(const struct masker *masker, const char *text);

static char *mask_with(struct masker masker, masking *how, const char *text)
{
    char *result = NULL;
    size_t size = 0;
    masker.out = lp_memory_stream(&result, &size);
    how(&masker, text);
    fclose(masker.out);
    return result;
}

static char *mask(masking *how, const char *text, bool remembers)
{
    return mask_with((struct masker){.remembers = remembers}, how, text);
}

char *lp_secrets_name_url(const char *url)
{
    return mask_with((struct masker){.makes_name = true}, put_url, url);
}

char *lp_secrets_name_urls(const char *text)
{
    return mask_with((struct masker){.makes_name = true}, put_urls, text);
}

bool lp_secrets_has_short_token(const char *url)
{
    struct lp_slice previous = {url, 0};
    const char *mark = url + strcspn(url, ":/?#");
    const char *path = strncmp(mark, "://", 3) == 0 ? mark + 3 + strcspn(mark + 3, "/?#") : url;
    for (const char *end = path + strcspn(path, "?#;"); path < end; path += previous.size + 1) {
        const struct lp_slice segment = {path, strcspn(path, "/?#;")};
        if (announces_token(previous) && segment.size < TOKEN_SIZE_MIN && !is_plain(segment) &&
            *path != '{')
            return true;
        previous = segment;
    }
    return false;
}

char *lp_secrets_hide_url(const char *url)
{
    return mask(put_url, url, false);
}

char *lp_secrets_hide_urls(const char *text)
{
    return mask(put_urls, text, false);
}

static void put_without_remembered(const struct masker *masker, const char *text)
{
    size_t size = strlen(text);
    LP_AUTO(lp_freep) bool *is_secret = lp_alloc_array(size, sizeof *is_secret);
    pthread_mutex_lock(&remembered.lock);
    for (size_t i = 0; i < LP_MIN(remembered.added, REMEMBERED_MAX); i++) {
        size_t length = strlen(remembered.values[i]);
        for (const char *at = text; (at = strstr(at, remembered.values[i])); at += length)
            memset(is_secret + (at - text), true, length);
    }
    pthread_mutex_unlock(&remembered.lock);
    for (size_t i = 0; i < size; i++) {
        if (!is_secret[i])
            put(masker, text + i, 1);
        else if (i == 0 || !is_secret[i - 1])
            fputs(LP_SECRET_MASK, masker->out);
    }
}

static bool suggests_secret(const char *name, size_t size)
{
    static const char *const telling[] = {"auth", "cookie", "cred",   "csrf",    "jwt", "key",
                                          "pass", "pwd",    "secret", "session", "sig", "token"};
    LP_AUTO(lp_freep) char *copy = lp_strndup(name, size);
    for (size_t i = 0; i < LP_COUNT(telling); i++)
        if (strcasestr(copy, telling[i]))
            return true;
    return false;
}

static size_t json_string_size(const char *text)
{
    size_t size = 0;
    while (text[size] && text[size] != '"')
        size += text[size] == '\\' && text[size + 1] ? 2 : 1;
    return size;
}

/* NAME=VALUE, and "NAME": "VALUE". */
static void put_without_fields(const struct masker *masker, const char *text)
{
    while (*text) {
        size_t size = 0;
        while (isalnum((unsigned char)text[size]) || text[size] == '_' || text[size] == '-')
            size++;
        const char *value = text + size;
        size_t secret_size = 0;
        if (*value == '=' && suggests_secret(text, size)) {
            value += 1 + (value[1] == '"');
            secret_size = strcspn(value, "&; \t\r\n\"'");
        } else if (strncmp(value, "\":", 2) == 0 && suggests_secret(text, size)) {
            value += 2 + strspn(value + 2, " \t");
            secret_size = *value == '"' ? json_string_size(++value) : strspn(value, "0123456789");
        }
        value += value == text;
        put(masker, text, (size_t)(value - text));
        put_secret(masker, value, secret_size);
        text = value + secret_size;
    }
}

char *lp_secrets_hide_known(const char *text)
{
    LP_AUTO(lp_freep) char *unknown = mask(put_without_remembered, text, false);
    return lp_secrets_hide_urls(unknown);
}

char *lp_secrets_hide_text(const char *text)
{
    LP_AUTO(lp_freep) char *plain = lp_secrets_hide_known(text);
    return mask(put_without_fields, plain, false);
}

#define SECRET_NAME "(pass|passwd|password|secret|token|api[-_]?key)"

static bool find_pattern(const char *pattern, const char *text, regmatch_t found[2])
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE) != 0)
        abort(); /* Out of memory. */
    bool is_found = regexec(&compiled, text, 2, found, 0) == 0;
    regfree(&compiled);
    return is_found;
}

/* Of a command that is shown so that it can be checked: only what is announced as a secret is
 * hidden, and not if it is a variable or a placeholder. */
static void put_argument(const struct masker *masker, const char *argument)
{
    static const char announced[] =
        "((" SECRET_NAME "=|-" SECRET_NAME " +|(authorization|cookie|token|key): *)['\"]?"
        "((bearer|basic|token) +)?)[^ '\"&]+";
    LP_AUTO(lp_freep) char *plain = mask(put_urls, argument, masker->remembers);
    const char *text = plain;
    for (regmatch_t found[2]; find_pattern(announced, text, found); text += found[0].rm_eo) {
        const char *value = text + found[1].rm_eo;
        put(masker, text, (size_t)found[1].rm_eo);
        (strchr("${", *value) ? put : put_secret)(masker, value,
                                                  (size_t)(found[0].rm_eo - found[1].rm_eo));
    }
    fputs(text, masker->out);
}

static bool follows_secret_flag(const struct lp_node *arguments, size_t index)
{
    const char *flag = index > 0 ? arguments->items[index - 1]->text : NULL;
    const char *value = arguments->items[index]->text;
    return flag && value && !strchr(value, '{') &&
           find_pattern("^-.*" SECRET_NAME "$", flag, (regmatch_t[2]){0});
}

/* The keys whose values may be secret, wherever they stand. Any other may hold an absolute URL. */
static const struct {
    const char *name;
    masking *how;
} secret_keys[] = {
    {"headers", put_header}, {"metadata", put_header},   {"body", put_whole},
    {"message", put_whole},  {"script_args", put_whole}, {"url", put_url},
    {"urls", put_url},       {"http", put_url},          {"redis", put_url},
    {"session", put_url},    {"setup", put_url},
};

/* How the value of `key` is hidden, inside a map for which that is `outer`. */
static masking *masking_of(const char *key, masking *outer)
{
    if (outer == put_header || outer == put_whole)
        return put_whole;
    for (size_t i = 0; i < LP_COUNT(secret_keys); i++)
        if (strcmp(key, secret_keys[i].name) == 0)
            return secret_keys[i].how;
    return put_urls;
}

static masking *masking_of_path(const char *path)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(path);
    const char *leaf = strrchr(copy, '.');
    bool in_headers = strstr(copy, "headers.") || strstr(copy, "metadata.");
    return in_headers ? put_whole : masking_of(leaf ? leaf + 1 : copy, put_urls);
}

static bool has_key(const struct lp_node *node, const char *key)
{
    return node->key && strcmp(node->key, key) == 0;
}

static masking *masking_of_item(const struct lp_node *parent, size_t index, masking *outer)
{
    const struct lp_node *item = parent->items[index];
    const char *varied = lp_node_text(parent, "vary");
    if (varied && has_key(item, "values"))
        return masking_of_path(varied);
    if (has_key(parent, "expect") && (has_key(item, "json") || has_key(item, "header")))
        return item->text ? put_urls : put_whole;
    const char *kind = lp_node_text(parent, "kind"); /* Of a Kubernetes manifest. */
    if (kind && strcmp(kind, "Secret") == 0 &&
        (has_key(item, "data") || has_key(item, "stringData")))
        return put_whole;
    if (parent->kind == LP_NODE_LIST && (has_key(parent, "run") || has_key(parent, "control")))
        return follows_secret_flag(parent, index) ? put_whole : put_argument;
    return item->key ? masking_of(item->key, outer) : outer;
}

typedef void visitor(struct lp_node *scalar, masking *how, void *context);

static void visit_all(struct lp_node *node, masking *how, visitor *visit, void *context)
{
    if (node->text)
        visit(node, how, context);
    for (size_t i = 0; i < node->count; i++)
        visit_all(node->items[i], masking_of_item(node, i, how), visit, context);
}

static void visit_document(const struct lp_node *document, visitor *visit, void *context)
{
    for (size_t i = 0; i < document->count; i++)
        visit_all(document->items[i], masking_of_item(document, i, put_urls), visit, context);
    /* Any argument of a command may be a password. */
    const struct lp_node *probes = lp_node_get(document, "probes");
    for (size_t i = 0; probes && i < probes->count; i++) {
        const struct lp_node *run = lp_node_get(probes->items[i], "run");
        for (size_t j = 1; run && j < run->count; j++)
            visit_all(run->items[j], put_whole, visit, context);
    }
}

static void hide_scalar(struct lp_node *scalar, masking *how, void *context)
{
    const struct masker *masker = context;
    LP_AUTO(lp_freep) char *text = scalar->text;
    scalar->text = mask_with(*masker, how, text);
}

void lp_secrets_hide_all(struct lp_node *document)
{
    visit_document(document, hide_scalar, &(struct masker){0});
}

void lp_secrets_hide_value(const char *path, struct lp_node *value)
{
    visit_all(value, masking_of_path(path), hide_scalar, &(struct masker){0});
}

void lp_secrets_name_value(const char *path, struct lp_node *value)
{
    visit_all(value, masking_of_path(path), hide_scalar, &(struct masker){.makes_name = true});
}

void lp_secrets_each_variable(const char *text, void (*found)(const char *name, void *context),
                              void *context)
{
    for (const char *at = text; (at = strstr(at, "{{"));) {
        at += strspn(at, "{ ");
        if (strncmp(at, "env.", strlen("env.")) != 0)
            continue;
        at += strlen("env.");
        LP_AUTO(lp_freep) char *name = lp_strndup(at, strcspn(at, "}| "));
        found(name, context);
    }
}

static void remember_variable(const char *name, void *context)
{
    (void)context;
    lp_secrets_remember(getenv(name));
}

static void remember_scalar(struct lp_node *scalar, masking *how, void *context)
{
    free(mask(how, scalar->text, true));
    lp_secrets_each_variable(scalar->text, remember_variable, context);
}

void lp_secrets_remember_all(const struct lp_node *document)
{
    visit_document(document, remember_scalar, NULL);
}

bool lp_secrets_may_be_set_by(const char *assignment)
{
    for (size_t i = 0; i < LP_COUNT(secret_keys); i++) {
        const char *name = secret_keys[i].name;
        if (secret_keys[i].how == put_url)
            continue;
        for (const char *at = assignment; (at = strstr(at, name)); at++)
            if (at[strlen(name)] != '_') /* body_size and body_file are no secrets. */
                return true;
    }
    /* A relative URL, or values of a key that the assignment does not name. */
    const char *value = assignment + strcspn(assignment, "=");
    bool may_hold_urls = strstr(assignment, "url") || strstr(assignment, "session") ||
                         strstr(assignment, "setup") || strstr(assignment, "jobs");
    bool is_one_url = strstr(value, "://") && !strpbrk(value, "[{ ");
    return strstr(assignment, "probes") || strstr(assignment, "expect") ||
           (may_hold_urls && !is_one_url && strchr(value, '/')) ||
           (strstr(assignment, "values") && value[strspn(value, "=[], .%/0123456789kKMGTiBnumsh")]);
}

static void find_mask(struct lp_node *scalar, masking *how, void *context)
{
    const struct lp_node **found = context;
    const char *text = scalar->text;
    LP_AUTO(lp_freep) char *masked = mask(how, text, false);
    /* Stars that are only part of a body, or stand where nothing is hidden, are the user's own. */
    bool is_masked = how == put_url ? strstr(text, LP_SECRET_MASK) != NULL
                                    : strstr(text, LP_SECRET_MASK) && strcmp(text, masked) == 0 &&
                                          (how != put_urls || strstr(text, "://"));
    if (how == put_argument) {
        LP_AUTO(lp_freep) char *starless = lp_strdup(text);
        for (char *star = starless; (star = strchr(star, '*'));)
            *star = 'x';
        LP_AUTO(lp_freep) char *hidden = mask(how, starless, false);
        is_masked = is_masked && (strstr(text, "://") || strstr(hidden, LP_SECRET_MASK));
    }
    if (is_masked && !*found)
        *found = scalar;
}

int lp_secrets_refuse_masks(const struct lp_node *document, struct lp_error *err)
{
    const struct lp_node *found = NULL;
    visit_document(document, find_mask, (void *)&found);
    return found ? lp_node_invalid(found, err,
                                   "\"" LP_SECRET_MASK "\" stands for a value that was hidden when "
                                   "this plan was printed; put the value back, or in a request a "
                                   "template such as {{env.NAME}}")
                 : 0;
}
