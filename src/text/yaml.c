#include "text/yaml.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "text/lines.h"

#define NO_BREAK_ADVICE                                                                            \
    "this line has a no-break space, as text from a web page may; YAML needs a plain one"

enum {
    DEPTH_MAX = 64,
    ENTRIES_MAX = 4096, /* Of a map, and anchors: both are searched in order. */
    WEIGHT_MAX = 64 << 20,
    NODE_WEIGHT = 128, /* About the bytes that a node takes without its text. */
};

/* No message quotes a value, an alias or a tag, since any of them may be a password. */
struct reader {
    yaml_parser_t parser;
    const struct lp_input *input;
    bool with_lines, many_documents;
    bool ended;              /* The stream has no more events. */
    struct lp_node *anchors; /* Added once complete, so an alias cannot reach into itself. */
    size_t weight;
};

static char *place_of(const struct reader *reader, yaml_mark_t mark)
{
    if (!reader->with_lines)
        return lp_strdup(reader->input->name);
    return lp_format("%s:%zu:%zu", reader->input->name, mark.line + 1, mark.column + 1);
}

/* libyaml counts characters, not bytes. */
static bool is_tab_at(const struct lp_input *input, yaml_mark_t mark)
{
    size_t index = 0;
    for (size_t i = 0; i < input->size; i++)
        if ((input->data[i] & 0xc0) != 0x80 && index++ == mark.index)
            return input->data[i] == '\t';
    return false;
}

/* Whether a no-break space stands where YAML needs a space: at the start, or after "-" or ":". */
static bool has_false_space(struct lp_slice line)
{
    line = lp_slice_trim(line);
    return lp_slice_starts(line, LP_NO_BREAK_SPACE) ||
           lp_slice_starts(line, "-" LP_NO_BREAK_SPACE) ||
           (!lp_slice_starts(line, "#") && lp_slice_contains(line, ":" LP_NO_BREAK_SPACE));
}

/* Such a line reads as text that goes on, so libyaml fails on it or just after it. */
static bool find_false_space(const struct lp_input *input, yaml_mark_t *mark)
{
    struct lp_slice rest = {input->data, input->size};
    for (size_t line = 0; line <= mark->line && rest.size > 0; line++) {
        if (has_false_space(lp_lines_take(&rest)) && line + 2 >= mark->line) {
            *mark = (yaml_mark_t){.line = line};
            return true;
        }
    }
    return false;
}

static int next_event(struct reader *reader, yaml_event_t *event, struct lp_error *err)
{
    const yaml_parser_t *parser = &reader->parser;
    if (yaml_parser_parse(&reader->parser, event))
        return 0;

    yaml_mark_t mark = parser->problem_mark;
    if (parser->error == YAML_READER_ERROR) { /* Bad bytes come with only an offset. */
        mark = (yaml_mark_t){0};
        for (size_t i = 0; i < LP_MIN(parser->problem_offset, reader->input->size); i++) {
            bool newline = reader->input->data[i] == '\n';
            mark.line += newline;
            mark.column = newline ? 0 : mark.column + 1;
        }
    }
    bool false_space = parser->error != YAML_READER_ERROR && find_false_space(reader->input, &mark);
    LP_AUTO(lp_freep) char *location = place_of(reader, mark);
    if (false_space)
        return lp_error_invalid(err, "%s: " NO_BREAK_ADVICE, location);
    const char *problem = parser->problem ? parser->problem : "not YAML";
    if (parser->error != YAML_READER_ERROR && is_tab_at(reader->input, mark))
        return lp_error_invalid(err, "%s: YAML is indented with spaces, not tabs", location);
    if (parser->context)
        return lp_error_invalid(err, "%s: %s (%s that starts on line %zu)", location, problem,
                                parser->context, parser->context_mark.line + 1);
    return lp_error_invalid(err, "%s: %s", location, problem);
}

/* Counts a node that is about to be kept, or copied, against the limits. */
static int weigh(struct reader *reader, const struct lp_node *node, size_t depth,
                 const char *location, struct lp_error *err)
{
    reader->weight +=
        NODE_WEIGHT + (node->text ? strlen(node->text) : 0) + (node->key ? strlen(node->key) : 0);
    if (reader->weight > WEIGHT_MAX)
        return lp_error_invalid(err, "%s: the document expands to more than 64 MiB", location);
    if (depth > DEPTH_MAX)
        return lp_error_invalid(err, "%s: nested more than %d deep", location, DEPTH_MAX);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < node->count; i++)
        rc = weigh(reader, node->items[i], depth + 1, location, err);
    return rc;
}

static int read_node(struct reader *reader, size_t depth, struct lp_node **out,
                     struct lp_error *err);

/* Keys that the map has, or gets later, win over merged ones. */
static int merge(struct lp_node *map, const struct lp_node *from, struct lp_error *err)
{
    if (from->kind != LP_NODE_MAP && from->kind != LP_NODE_LIST)
        return lp_node_invalid(from, err, "<< merges maps, not %s", lp_node_describe(from));
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < from->count; i++) {
        const struct lp_node *item = from->items[i];
        if (from->kind == LP_NODE_LIST)
            rc = merge(map, item, err);
        else if (map->count >= ENTRIES_MAX)
            rc = lp_node_invalid(map, err, "a map has more than %d keys", ENTRIES_MAX);
        else if (!lp_node_get(map, item->key))
            lp_node_put(map, item->key, lp_node_copy(item));
    }
    return rc;
}

static int read_entries(struct reader *reader, size_t depth, struct lp_node *map,
                        struct lp_error *err)
{
    for (;;) {
        LP_AUTO(lp_node_freep) struct lp_node *key = NULL;
        int rc = read_node(reader, depth, &key, err);
        if (rc < 0 || !key)
            return rc;
        if (key->kind != LP_NODE_SCALAR)
            return lp_node_invalid(key, err, "a key must be a name, not %s", lp_node_describe(key));
        /* Indented that way, it would belong to another map, and might pass as an unknown key. */
        if (!key->is_string && has_false_space(lp_slice_of(key->text)))
            return lp_node_invalid(key, err, NO_BREAK_ADVICE);
        const struct lp_node *earlier = lp_node_get(map, key->text);
        /* In braces, the end of a value with a comma in it reads as a key with no value. */
        if (earlier && earlier->kind == LP_NODE_NULL)
            return lp_node_invalid(key, err, "this key is given twice; first at %s",
                                   earlier->key_location);
        if (earlier)
            return lp_node_invalid(key, err, "the key \"%s\" is given twice; first at %s",
                                   key->text, earlier->key_location);
        if (map->count >= ENTRIES_MAX)
            return lp_node_invalid(key, err, "a map has more than %d keys", ENTRIES_MAX);

        struct lp_node *value = NULL;
        rc = read_node(reader, depth, &value, err);
        if (rc < 0 || !value)
            return rc;
        free(value->key_location);
        value->key_location = lp_strdup(key->location);
        lp_node_put(map, key->text, value);
    }
}

static int read_map(struct reader *reader, size_t depth, struct lp_node *map, struct lp_error *err)
{
    int rc = read_entries(reader, depth, map, err);
    const struct lp_node *merged = lp_node_get(map, "<<");
    if (rc < 0 || !merged)
        return rc;
    LP_AUTO(lp_node_freep) struct lp_node *from = lp_node_copy(merged);
    lp_node_remove(map, "<<");
    return merge(map, from, err);
}

static int read_list(struct reader *reader, size_t depth, struct lp_node *list,
                     struct lp_error *err)
{
    for (;;) {
        struct lp_node *item = NULL;
        int rc = read_node(reader, depth, &item, err);
        if (rc < 0 || !item)
            return rc;
        lp_node_append(list, item);
    }
}

bool lp_yaml_spells_null(const char *text)
{
    return !*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0 ||
           strcmp(text, "Null") == 0 || strcmp(text, "NULL") == 0;
}

static int read_scalar(const yaml_event_t *event, struct lp_node *node, struct lp_error *err)
{
    const char *text = (const char *)event->data.scalar.value;
    if (strlen(text) != event->data.scalar.length)
        return lp_node_invalid(node, err, "a value holds a NUL character");
    const char *tag = (const char *)event->data.scalar.tag;
    const bool is_bare = !*text && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (is_bare && tag && strcmp(tag, YAML_NULL_TAG) != 0 && strcmp(tag, YAML_STR_TAG) != 0)
        return lp_node_invalid(node, err,
                               "this is a tag with no value; text that begins with ! needs quotes");
    if (is_bare && !tag && event->data.scalar.anchor)
        return lp_node_invalid(
            node, err, "this is an anchor with no value; text that begins with & needs quotes");
    node->is_string = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (node->is_string || !lp_yaml_spells_null(text)) {
        node->kind = LP_NODE_SCALAR;
        node->text = lp_strdup(text);
    }
    return 0;
}

static int read_alias(struct reader *reader, const char *name, size_t depth, const char *location,
                      struct lp_node **out, struct lp_error *err)
{
    const struct lp_node *target = lp_node_get(reader->anchors, name);
    if (!target)
        return lp_error_invalid(err,
                                "%s: this alias names no anchor that ends before it; text that "
                                "begins with * needs quotes",
                                location);
    int rc = weigh(reader, target, depth, location, err);
    if (rc == 0)
        *out = lp_node_copy(target);
    return rc;
}

static int keep_anchor(struct reader *reader, const char *name, const struct lp_node *node,
                       struct lp_error *err)
{
    if (reader->anchors->count >= ENTRIES_MAX)
        return lp_node_invalid(node, err, "more than %d anchors", ENTRIES_MAX);
    int rc = weigh(reader, node, 0, node->location, err);
    if (rc == 0)
        lp_node_put(reader->anchors, name, lp_node_copy(node));
    return rc;
}

/* Leaves *out alone at the end of a list, map or document. */
static int read_node(struct reader *reader, size_t depth, struct lp_node **out,
                     struct lp_error *err)
{
    LP_AUTO(yaml_event_delete) yaml_event_t event = {0};
    int rc = next_event(reader, &event, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_freep) char *location = place_of(reader, event.start_mark);
    LP_AUTO(lp_node_freep) struct lp_node *node = lp_node_new(LP_NODE_NULL, location);
    rc = weigh(reader, node, depth, location, err);
    if (rc < 0)
        return rc;

    const yaml_char_t *anchor = NULL;
    switch (event.type) {
    case YAML_STREAM_START_EVENT:
    case YAML_DOCUMENT_START_EVENT:
        return read_node(reader, depth, out, err);
    case YAML_ALIAS_EVENT:
        return read_alias(reader, (const char *)event.data.alias.anchor, depth, location, out, err);
    case YAML_SCALAR_EVENT:
        anchor = event.data.scalar.anchor;
        rc = read_scalar(&event, node, err);
        break;
    case YAML_SEQUENCE_START_EVENT:
        anchor = event.data.sequence_start.anchor;
        node->kind = LP_NODE_LIST;
        rc = read_list(reader, depth + 1, node, err);
        break;
    case YAML_MAPPING_START_EVENT:
        anchor = event.data.mapping_start.anchor;
        node->kind = LP_NODE_MAP;
        rc = read_map(reader, depth + 1, node, err);
        break;
    default:
        reader->ended = event.type == YAML_STREAM_END_EVENT || event.type == YAML_NO_EVENT;
        return 0;
    }
    if (rc == 0 && anchor)
        rc = keep_anchor(reader, (const char *)anchor, node, err);
    if (rc == 0)
        *out = LP_TAKE(node);
    return rc;
}

static int read_stream(struct reader *reader, struct lp_node **out, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *root = NULL;
    int rc = read_node(reader, 0, &root, err);
    /* Only empty documents may follow. */
    while (rc == 0 && !reader->ended) {
        LP_AUTO(lp_node_freep) struct lp_node *more = NULL;
        rc = read_node(reader, 0, &more, err);
        if (more && more->kind != LP_NODE_NULL)
            rc = lp_node_invalid(more, err, "a second YAML document; a file holds only one");
    }
    if (rc == 0)
        *out = root ? LP_TAKE(root) : lp_node_new(LP_NODE_NULL, reader->input->name);
    return rc;
}

static int read_documents(struct reader *reader, struct lp_node **out, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *list = lp_node_new(LP_NODE_LIST, reader->input->name);
    while (!reader->ended) {
        LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
        int rc = read_node(reader, 0, &document, err);
        if (rc < 0)
            return rc;
        if (document && document->kind != LP_NODE_NULL)
            lp_node_append(list, LP_TAKE(document));
    }
    *out = LP_TAKE(list);
    return 0;
}

static int parse(struct reader reader, struct lp_node **out, struct lp_error *err)
{
    const struct lp_input *input = reader.input;
    if (!yaml_parser_initialize(&reader.parser))
        return lp_error_errno(err, ENOMEM, "%s", input->name);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)input->data, input->size);
    reader.anchors = lp_node_new(LP_NODE_MAP, input->name);
    int rc = (reader.many_documents ? read_documents : read_stream)(&reader, out, err);
    lp_node_free(reader.anchors);
    yaml_parser_delete(&reader.parser);
    return rc;
}

int lp_yaml_parse(const struct lp_input *input, struct lp_node **out, struct lp_error *err)
{
    return parse((struct reader){.input = input, .with_lines = true}, out, err);
}

int lp_yaml_parse_all(const struct lp_input *input, struct lp_node **out, struct lp_error *err)
{
    return parse((struct reader){.input = input, .with_lines = true, .many_documents = true}, out,
                 err);
}

int lp_yaml_parse_value(const char *text, const char *location, struct lp_node **out,
                        struct lp_error *err)
{
    if (text[0] != '[' && text[0] != '{') {
        *out = strcmp(text, "null") == 0 ? lp_node_new(LP_NODE_NULL, location)
                                         : lp_node_scalar(text, location);
        return 0;
    }
    LP_AUTO(lp_input_done) struct lp_input input = {location, lp_strdup(text), strlen(text)};
    return parse((struct reader){.input = &input}, out, err);
}
