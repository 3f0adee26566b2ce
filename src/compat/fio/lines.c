#include "compat/fio/lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "text/ini.h"

enum {
    INCLUDE_DEPTH_MAX = 16,
    INCLUDE_BYTES_MAX = 1 << 20,
    LINES_MAX = 100000,
};

struct reader {
    struct lp_node *lines;
    size_t seen;
    struct lp_warnings *warnings;
};

/* Writes the value of the keyword that `text` starts with; gives its length, or 0. */
static size_t write_keyword(const char *text, FILE *out)
{
    const int64_t page_bytes = sysconf(_SC_PAGESIZE);
    const struct {
        const char *name;
        int64_t value;
    } keywords[] = {
        {"$pagesize", page_bytes},
        {"$mb_memory", sysconf(_SC_PHYS_PAGES) * page_bytes >> 20},
        {"$ncpus", sysconf(_SC_NPROCESSORS_CONF)},
    };
    for (size_t i = 0; i < LP_COUNT(keywords); i++) {
        size_t length = strlen(keywords[i].name);
        if (strncmp(text, keywords[i].name, length) == 0) {
            fprintf(out, "%jd", (intmax_t)keywords[i].value);
            return length;
        }
    }
    return 0;
}

/* The same for "${NAME}". */
static size_t write_variable(const struct reader *reader, const struct lp_node *line,
                             const char *text, FILE *out)
{
    const char *end = strncmp(text, "${", 2) == 0 ? strchr(text, '}') : NULL;
    if (!end)
        return 0;
    LP_AUTO(lp_freep) char *name = lp_strndup(text + 2, (size_t)(end - text - 2));
    const char *value = getenv(name);
    if (!value)
        lp_warnings_add(reader->warnings, "unset_variable", "%s: %s: ${%s} is not set",
                        line->location, line->key, name);
    fputs(value ? value : "", out);
    return (size_t)(end + 1 - text);
}

static int expand(const struct reader *reader, struct lp_node *line, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    bool has_keyword = false;
    for (const char *rest = line->text; *rest;) {
        size_t keyword = *rest == '$' ? write_keyword(rest, out) : 0;
        size_t length = keyword ? keyword : write_variable(reader, line, rest, out);
        has_keyword |= keyword > 0;
        if (length == 0)
            fputc(*rest++, out);
        rest += length;
    }
    fclose(out);
    if (size == 0 && *line->text)
        return lp_node_invalid(line, err, "%s: %s is empty or not set", line->key, line->text);
    /* Arithmetic on a keyword needs no parentheses. */
    bool computed =
        has_keyword && strpbrk(text, "+-*/") && !text[strspn(text, "0123456789+-*/^() ")];
    free(line->text);
    line->text = computed ? lp_format("(%s)", text) : LP_TAKE(text);
    return 0;
}

static int add_lines(struct reader *reader, const struct lp_input *input, size_t depth,
                     struct lp_error *err);

/* As in fio, the current directory comes first, and then that of the including file. */
static char *find_included(const char *name, const char *including)
{
    const char *slash = strrchr(including, '/');
    if (*name == '/' || !slash || access(name, F_OK) == 0)
        return lp_format("%s%s", strcmp(name, "-") == 0 ? "./" : "", name);
    return lp_format("%.*s/%s", (int)(slash - including), including, name);
}

static int include(struct reader *reader, const struct lp_input *from, const struct lp_node *line,
                   size_t depth, struct lp_error *err)
{
    if (depth == INCLUDE_DEPTH_MAX)
        return lp_node_invalid(line, err, "include: more than %d deep; does a file include itself?",
                               INCLUDE_DEPTH_MAX);
    const char *name = line->key + strlen("include");
    LP_AUTO(lp_freep) char *path = find_included(name + strspn(name, " \t"), from->name);
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    if (lp_input_read(path, INCLUDE_BYTES_MAX, &input, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: include", line->location);
    return add_lines(reader, &input, depth + 1, err);
}

static bool is_include(const struct lp_node *line)
{
    return line->kind == LP_NODE_NULL && strncmp(line->key, "include", 7) == 0 &&
           isblank((unsigned char)line->key[7]);
}

static int add_lines(struct reader *reader, const struct lp_input *input, size_t depth,
                     struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *lines = NULL;
    int rc = lp_ini_parse(input, &lines, err);
    for (size_t i = 0; rc == 0 && i < lines->count; i++) {
        struct lp_node *line = lines->items[i];
        if (++reader->seen > LINES_MAX)
            return lp_node_invalid(line, err, "more than %d lines with the includes", LINES_MAX);
        if (line->kind == LP_NODE_MAP && depth > 0)
            return lp_node_invalid(line, err, "an included file cannot start a section");
        if (line->text && expand(reader, line, err) < 0)
            return -EINVAL;
        if (is_include(line))
            rc = include(reader, input, line, depth, err);
        else
            lp_node_append(reader->lines, lp_node_copy(line));
    }
    return rc;
}

int lp_fio_lines_read(const struct lp_input *input, struct lp_node **out,
                      struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *lines = lp_node_new(LP_NODE_LIST, input->name);
    int rc = add_lines(&(struct reader){.lines = lines, .warnings = warnings}, input, 0, err);
    if (rc == 0)
        *out = LP_TAKE(lines);
    return rc;
}
