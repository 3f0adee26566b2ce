#include "plan/secrets.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const telling_words[] = {
    "auth", "code", "cred", "jwt", "key", "pass", "pwd", "secret", "session", "sig", "token",
};

static bool suggests_secret(const char *name, size_t size)
{
    LP_AUTO(lp_freep) char *copy = lp_strndup(name, size);
    for (size_t i = 0; i < LP_COUNT(telling_words); i++)
        if (strcasestr(copy, telling_words[i]))
            return true;
    return false;
}

char *lp_secrets_hide_urls(const char *text)
{
    char *result = NULL;
    size_t result_size = 0;
    FILE *out = lp_memory_stream(&result, &result_size);
    bool in_url = false;
    while (*text) {
        if (strncmp(text, "://", 3) == 0) {
            /* Up to the last "@" before the query: a password may hold a bare slash. */
            const char *next = strstr(text + 3, "://");
            size_t reach = strcspn(text + 3, "? ");
            if (next)
                reach = LP_MIN(reach, (size_t)(next - text - 3));
            const char *at = memrchr(text + 3, '@', reach);
            if (at && at[-1] == '/')
                at = memrchr(text + 3, '@', strcspn(text + 3, "/"));
            fputs(at ? "://***" : "://", out);
            text = at ? at : text + 3;
            in_url = true;
            continue;
        }
        size_t name_size = in_url && strchr("?&;#", *text) ? strcspn(text + 1, "=&;# ") : 0;
        if (name_size && text[1 + name_size] == '=' && suggests_secret(text + 1, name_size)) {
            fprintf(out, "%.*s***", (int)name_size + 2, text);
            text += name_size + 2;
            text += strcspn(text, "&# ");
            continue;
        }
        fputc(*text++, out);
    }
    fclose(out);
    return result;
}

char *lp_secrets_hide_header(const char *line)
{
    static const char *const harmless[] = {
        "Accept",        "Accept-Encoding", "Accept-Language",
        "Cache-Control", "Connection",      "Content-Type",
        "Host",          "Range",           "User-Agent",
    };
    size_t size = strcspn(line, ":");
    for (size_t i = 0; i < LP_COUNT(harmless); i++)
        if (strlen(harmless[i]) == size && strncasecmp(line, harmless[i], size) == 0)
            return lp_strdup(line);
    return line[size] ? lp_format("%.*s: ***", (int)size, line) : lp_strdup("***");
}

bool lp_secrets_may_be_set_by(const char *assignment)
{
    for (const char *at = assignment; (at = strstr(at, "body")); at++)
        if (at[strlen("body")] != '_') /* body_size and body_file are no secrets. */
            return true;
    return strstr(assignment, "headers") || strstr(assignment, "probes");
}

static void hide(struct lp_node *node, bool in_headers)
{
    if (node->text) {
        LP_AUTO(lp_freep) char *text = node->text;
        if (!in_headers && node->key && strcmp(node->key, "body") == 0) {
            node->text = lp_strdup("***");
        } else if (!in_headers) {
            node->text = lp_secrets_hide_urls(text);
        } else if (node->key && strcmp(node->key, "headers") != 0) {
            LP_AUTO(lp_freep) char *line = lp_format("%s:%s", node->key, text);
            LP_AUTO(lp_freep) char *hidden = lp_secrets_hide_header(line);
            node->text = lp_strdup(strcmp(line, hidden) == 0 ? text : "***");
        } else {
            node->text = lp_secrets_hide_header(text);
        }
    }
    for (size_t i = 0; i < node->count; i++) {
        const char *key = node->items[i]->key;
        hide(node->items[i], in_headers || (key && strcmp(key, "headers") == 0));
    }
}

/* Any argument of a command may be a password. */
static void hide_arguments(const struct lp_node *probes)
{
    for (size_t i = 0; probes && i < probes->count; i++) {
        const struct lp_node *run = lp_node_get(probes->items[i], "run");
        for (size_t j = 1; run && j < run->count; j++) {
            free(run->items[j]->text);
            run->items[j]->text = lp_strdup("***");
        }
    }
}

void lp_secrets_hide_all(struct lp_node *node)
{
    hide(node, false);
    hide_arguments(lp_node_get(node, "probes"));
}
