#include "providers/openstack/openrc.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define VALUE_MAX_BYTES 65536

struct word {
    char *text;
    bool unknown; /* Only a shell could tell its value. */
};

struct reader {
    const struct lp_input *input;
    const char *at;
    struct lp_node *variables; /* A null node is one whose value is unknown. */
    int depth;                 /* Of `if`, `for` and their kin. */
    bool guarded;              /* The command follows && or ||. */
};

static char *place_of(const struct reader *reader, const char *at)
{
    size_t line = 1;
    for (const char *c = reader->input->data; c < at; c++)
        line += *c == '\n';
    return lp_format("%s:%zu", reader->input->name, line);
}

static int unclosed(const struct reader *reader, const char *at, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *location = place_of(reader, at);
    return lp_error_invalid(err, "%s: this %c is never closed", location, *at);
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (text[length] == '_' || isalpha((unsigned char)text[length]) ||
           (length > 0 && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

static void put_variable(const struct reader *reader, const char *start, size_t length,
                         const char *fallback, FILE *out, struct word *word)
{
    LP_AUTO(lp_freep) char *name = lp_strndup(start, length);
    const struct lp_node *known = lp_node_get(reader->variables, name);
    const char *value = known ? known->text : getenv(name);
    if ((known && !value) || ftell(out) > VALUE_MAX_BYTES) {
        word->unknown = true;
    } else if (value && *value) {
        fputs(value, out);
    } else if (fallback) {
        word->unknown |= strpbrk(fallback, "$`\"'\\") != NULL;
        fputs(fallback, out);
    }
}

/* The bracket that closes the one at `open`, or NULL. */
static const char *find_close(const char *open)
{
    char close = *open == '(' ? ')' : '}';
    size_t depth = 0;
    for (const char *c = open; *c; c++) {
        depth += *c == *open;
        if (*c == close && --depth == 0)
            return c;
    }
    return NULL;
}

/* At a "$" or a "`". */
static int expand(struct reader *reader, FILE *out, struct word *word, struct lp_error *err)
{
    const char *next = reader->at + 1;
    bool backquote = *reader->at == '`';
    if (!backquote && *next != '(' && *next != '{') {
        size_t length = name_length(next);
        if (length > 0)
            put_variable(reader, next, length, NULL, out, word);
        else if (*next && strchr("0123456789@*#?$!-'", *next))
            word->unknown = true;
        else
            fputc('$', out);
        reader->at = next + length;
        return 0;
    }
    const char *close = backquote ? strchr(next, '`') : find_close(next);
    if (!close)
        return unclosed(reader, backquote ? reader->at : next, err);
    size_t length = !backquote && *next == '{' ? name_length(next + 1) : 0;
    const char *rest = next + 1 + length;
    if (length > 0 && rest == close) {
        put_variable(reader, next + 1, length, NULL, out, word);
    } else if (length > 0 && strncmp(rest, ":-", 2) == 0) {
        LP_AUTO(lp_freep) char *fallback = lp_strndup(rest + 2, (size_t)(close - rest - 2));
        put_variable(reader, next + 1, length, fallback, out, word);
    } else {
        word->unknown = true;
    }
    reader->at = close + 1;
    return 0;
}

/* At a backslash. Inside double quotes it is special only before a few characters. */
static void unescape(struct reader *reader, bool quoted, FILE *out)
{
    char next = reader->at[1];
    if (!next || (quoted && !strchr("$`\"\\\n", next))) {
        fputc(*reader->at++, out);
        return;
    }
    if (next != '\n')
        fputc(next, out);
    reader->at += 2;
}

static int read_characters(struct reader *reader, FILE *out, struct word *word,
                           struct lp_error *err)
{
    const char *quote = NULL; /* The open double quote. */
    while (*reader->at && (quote || !strchr(" \t\r\n;&|", *reader->at))) {
        char c = *reader->at;
        if (c == '"') {
            quote = quote ? NULL : reader->at;
            reader->at++;
        } else if (c == '\'' && !quote) {
            const char *close = strchr(reader->at + 1, '\'');
            if (!close)
                return unclosed(reader, reader->at, err);
            fwrite(reader->at + 1, 1, (size_t)(close - reader->at - 1), out);
            reader->at = close + 1;
        } else if (c == '\\') {
            unescape(reader, quote != NULL, out);
        } else if (c == '$' || c == '`') {
            int rc = expand(reader, out, word, err);
            if (rc < 0)
                return rc;
        } else {
            fputc(*reader->at++, out);
        }
    }
    return quote ? unclosed(reader, quote, err) : 0;
}

/* 1 and a word, or 0 at the end of the command. */
static int read_word(struct reader *reader, struct word *word, struct lp_error *err)
{
    free(word->text);
    *word = (struct word){0};
    reader->at += strspn(reader->at, " \t\r");
    while (strncmp(reader->at, "\\\n", 2) == 0)
        reader->at += 2 + strspn(reader->at + 2, " \t\r");
    if (*reader->at == '#')
        reader->at += strcspn(reader->at, "\n");
    if (!*reader->at || strchr("\n;&|", *reader->at))
        return 0;
    size_t size;
    FILE *out = lp_memory_stream(&word->text, &size);
    int rc = read_characters(reader, out, word, err);
    fclose(out);
    return rc < 0 ? rc : 1;
}

static void word_done(struct word *word)
{
    free(word->text);
}

static bool is_one_of(const char *word, const char *list)
{
    LP_AUTO(lp_freep) char *spaced = lp_format(" %s ", word);
    return strstr(list, spaced) != NULL;
}

/* NULL for a value that is unknown. */
static void set(struct reader *reader, const char *name, const char *value, const char *at)
{
    LP_AUTO(lp_freep) char *location = place_of(reader, at);
    bool certain = value && reader->depth == 0 && !reader->guarded;
    lp_node_put(reader->variables, name,
                certain ? lp_node_string(value, location) : lp_node_new(LP_NODE_NULL, location));
}

static bool take_assignment(struct reader *reader, struct word *word)
{
    size_t length = name_length(word->text);
    if (length == 0 || word->text[length] != '=')
        return false;
    word->text[length] = '\0';
    set(reader, word->text, word->unknown ? NULL : word->text + length + 1, reader->at);
    return true;
}

static int read_command(struct reader *reader, struct lp_error *err)
{
    LP_AUTO(word_done) struct word word = {0};
    LP_AUTO(lp_freep) char *command = NULL;
    int rc;
    while ((rc = read_word(reader, &word, err)) > 0) {
        /* A brace after a command opens a function's body. */
        if (is_one_of(word.text, command ? " { " : " if for while until case { ")) {
            reader->depth++;
        } else if (!command && is_one_of(word.text, " fi done esac } ")) {
            reader->depth -= reader->depth > 0;
        } else if (!command) {
            if (!is_one_of(word.text, " then else do ") && !take_assignment(reader, &word))
                command = LP_TAKE(word.text);
        } else if (is_one_of(command, " export declare typeset readonly ")) {
            take_assignment(reader, &word);
        } else if (strcmp(command, "read") == 0) {
            set(reader, word.text, NULL, reader->at);
        } else if (strcmp(command, "unset") == 0 && reader->depth == 0 && !reader->guarded) {
            /* Horizon's files unset, under an `if`, only what is empty anyway. */
            set(reader, word.text, "", reader->at);
        }
    }
    return rc;
}

static int keep_ours(const struct lp_node *variables, struct lp_node **out, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *ours = lp_node_new(LP_NODE_MAP, variables->location);
    for (size_t i = 0; i < variables->count; i++) {
        const struct lp_node *variable = variables->items[i];
        if (strncmp(variable->key, "OS_", 3) != 0)
            continue;
        if (variable->text)
            lp_node_put(ours, variable->key, lp_node_string(variable->text, variable->location));
        else if (!strstr(variable->key, "PASSWORD") && !strstr(variable->key, "SECRET"))
            return lp_node_invalid(variable, err,
                                   "only running this file would give %s, and it is never run; "
                                   "source it yourself and leave out `cloud`",
                                   variable->key);
    }
    *out = LP_TAKE(ours);
    return 0;
}

int lp_openrc_parse(const struct lp_input *input, struct lp_node **out, struct lp_error *err)
{
    if (strlen(input->data) != input->size)
        return lp_error_invalid(err, "%s: holds NUL bytes; save it as UTF-8", input->name);
    LP_AUTO(lp_node_freep) struct lp_node *variables = lp_node_new(LP_NODE_MAP, input->name);
    struct reader reader = {.input = input, .at = input->data, .variables = variables};
    if (strncmp(reader.at, "\xef\xbb\xbf", 3) == 0)
        reader.at += 3;
    while (*reader.at) {
        int rc = read_command(&reader, err);
        if (rc < 0)
            return rc;
        reader.guarded = *reader.at == '&' || *reader.at == '|';
        reader.at += strspn(reader.at, reader.guarded ? "&| \t\r\n" : ";\n");
    }
    return keep_ours(variables, out, err);
}
