#include "text/ini.h"

#include <ctype.h>
#include <string.h>

enum {
    LINES_MAX = 100000
};

struct span {
    const char *start, *end;
};

struct reader {
    const struct lp_input *input;
    const char *line, *next;
    size_t number;
};

static struct span trim(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return (struct span){start, end};
}

static struct reader start_reading(const struct lp_input *input)
{
    return (struct reader){.input = input, .next = input->data};
}

/* The next line that is not blank without its comment; false at the end. */
static bool next_line(struct reader *reader, struct span *out)
{
    while (*reader->next) {
        reader->line = reader->next;
        reader->number++;
        const char *end = reader->line + strcspn(reader->line, "\n");
        reader->next = end + (*end != '\0');
        *out = trim(reader->line, reader->line + strcspn(reader->line, "#;\n"));
        if (out->start < out->end)
            return true;
    }
    return false;
}

static char *text_of(struct span span)
{
    return lp_strndup(span.start, (size_t)(span.end - span.start));
}

static char *place_of(const struct reader *reader, const char *at)
{
    return lp_format("%s:%zu:%td", reader->input->name, reader->number, at - reader->line + 1);
}

static int add_line(const struct reader *reader, struct span line, struct lp_node *list,
                    struct lp_error *err)
{
    bool section = *line.start == '[';
    const char *equals = section ? NULL : memchr(line.start, '=', (size_t)(line.end - line.start));
    const struct span value = equals ? trim(equals + 1, line.end) : line;
    LP_AUTO(lp_freep) char *location = place_of(reader, value.start);
    const enum lp_node_kind kind = section ? LP_NODE_MAP : equals ? LP_NODE_SCALAR : LP_NODE_NULL;
    struct lp_node *node = lp_node_append(list, lp_node_new(kind, location));
    if (section && line.end[-1] != ']')
        return lp_node_invalid(node, err, "a section's line ends with \"]\"");

    node->text = equals ? text_of(value) : NULL;
    node->key = text_of(section ? trim(line.start + 1, line.end - 1)
                                : trim(line.start, equals ? equals : line.end));
    node->key_location = place_of(reader, line.start);
    if (!*node->key)
        return lp_error_invalid(err, "%s: the name is missing", node->key_location);
    if (list->count > LINES_MAX)
        return lp_node_invalid(node, err, "more than %d lines", LINES_MAX);
    return 0;
}

int lp_ini_parse(const struct lp_input *input, struct lp_node **out, struct lp_error *err)
{
    if (strlen(input->data) < input->size)
        return lp_error_invalid(err, "%s: holds a zero byte; save it as UTF-8 text", input->name);
    LP_AUTO(lp_node_freep) struct lp_node *list = lp_node_new(LP_NODE_LIST, input->name);
    struct reader reader = start_reading(input);
    for (struct span line; next_line(&reader, &line);) {
        int rc = add_line(&reader, line, list, err);
        if (rc < 0)
            return rc;
    }
    *out = LP_TAKE(list);
    return 0;
}

bool lp_ini_sniff(const struct lp_input *input)
{
    struct reader reader = start_reading(input);
    struct span line;
    if (!next_line(&reader, &line) || *line.start != '[' || line.end[-1] != ']')
        return false;
    const struct span name = trim(line.start + 1, line.end - 1);
    return name.start < name.end && *name.start != '{';
}
