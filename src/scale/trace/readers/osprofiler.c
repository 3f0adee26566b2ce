/* The output of `osprofiler trace show --json`. */
#include <math.h>
#include <stdlib.h>

#include "scale/readers/calls.h"
#include "scale/trace/calls.h"
#include "scale/trace/readers/reading.h"
#include "text/timestamp.h"

/* All that is taken from a payload, which also holds arguments and SQL parameters. */
enum part {
    CATEGORY,
    PROJECT,
    FUNCTION,
    METHOD,
    PATH,
    STATEMENT,
    PART_COUNT,
};

static const char *const payload_paths[PART_COUNT] = {
    [FUNCTION] = "function.name",
    [METHOD] = "request.method",
    [PATH] = "request.path",
    [STATEMENT] = "db.statement",
};

struct info {
    char *parts[PART_COUNT];
    double started_ms, finished_ms;
    int64_t start_ns, stop_ns; /* 0 without the payload's timestamp. */
    bool has_start, has_stop;
    double scale;
};

static void info_done(struct info *info)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        free(info->parts[i]);
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    return lp_span_sniff(sample, "info/started") || lp_span_sniff(sample, "children/info") ||
           lp_span_sniff(sample, "children/children");
}

static void read_part(struct lp_pull *pull, struct info *info, enum part part)
{
    struct lp_slice text;
    if (!info->parts[part] && lp_pull_text(pull, &text) && text.size > 0)
        info->parts[part] = lp_strndup(text.data, text.size);
}

/* Paths are compared as text, since some writers nest them and others put dots in one key. */
static void read_details(struct lp_pull *pull, const char *above, const char *scale_path,
                         struct info *info)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        char path[128];
        snprintf(path, sizeof(path), "%s%s%.*s", above, *above ? "." : "", LP_SLICE_ARGUMENTS(key));
        if (lp_pull_peek(pull) == LP_PULL_OBJECT)
            read_details(pull, path, scale_path, info);
        else if (strcmp(path, scale_path) == 0)
            lp_pull_double(pull, &info->scale);
        for (enum part part = FUNCTION; part < PART_COUNT; part++)
            if (strcmp(path, payload_paths[part]) == 0)
                read_part(pull, info, part);
    }
}

static void read_payload(struct lp_pull *pull, const char *scale_path, bool is_start,
                         struct info *info)
{
    *(is_start ? &info->has_start : &info->has_stop) = true;
    struct lp_slice key;
    struct lp_slice text;
    struct lp_timestamp timestamp;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "info"))
            read_details(pull, "", scale_path, info);
        else if (lp_slice_is(key, "timestamp") && lp_pull_text(pull, &text) &&
                 lp_timestamp_parse(text, LP_DATE_ORDER_AUTO, &timestamp))
            *(is_start ? &info->start_ns : &info->stop_ns) = timestamp.ns;
    }
}

static bool is_payload(struct lp_slice key, const char *ending)
{
    return lp_slice_starts(key, "meta.raw_payload.") &&
           lp_slice_is(lp_slice_after(key, key.size - strlen(ending)), ending);
}

static void read_info(struct lp_pull *pull, const char *scale_path, struct info *info)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "name"))
            read_part(pull, info, CATEGORY);
        else if (lp_slice_is(key, "project"))
            read_part(pull, info, PROJECT);
        else if (lp_slice_is(key, "started"))
            lp_pull_double(pull, &info->started_ms);
        else if (lp_slice_is(key, "finished"))
            lp_pull_double(pull, &info->finished_ms);
        else if (is_payload(key, "-start") || is_payload(key, "-stop"))
            read_payload(pull, scale_path, is_payload(key, "-start"), info);
        else if (lp_slice_is(key, scale_path))
            lp_pull_double(pull, &info->scale);
    }
}

static char *name_of(const struct info *info)
{
    char *const *parts = info->parts;
    const char *category = parts[CATEGORY] ? parts[CATEGORY] : "";
    LP_AUTO(lp_freep) char *detail = NULL;
    if (parts[FUNCTION]) {
        detail = lp_call_name_without_ids(lp_slice_of(parts[FUNCTION]));
    } else if (parts[METHOD] && parts[PATH]) {
        LP_AUTO(lp_freep) char *request = lp_format("%s %s", parts[METHOD], parts[PATH]);
        detail = lp_call_name_without_ids(lp_slice_of(request));
    } else if (parts[STATEMENT]) {
        detail = lp_call_name_of_sql(lp_slice_of(parts[STATEMENT]));
    }
    return detail ? lp_format("%s %s", category, detail) : lp_strdup(category);
}

/* The offsets are whole milliseconds from the first event. The payloads' timestamps are finer, and
 * put traces in order. */
struct node {
    struct lp_span span; /* Its start is by the offset. */
    int64_t stamp_ns;    /* 0 without one. */
    int64_t duration_ns;
};

struct tree {
    struct lp_span_reading *reading;
    struct node *nodes;
    size_t count;
    char *id;
};

static int64_t ns_of(double ms)
{
    return fabs(ms) < 1e12 ? (int64_t)round(ms * 1e6) : LP_NO_TIME;
}

static void describe(struct node *node, struct lp_interner *names, const struct info *info)
{
    LP_AUTO(lp_freep) char *name = name_of(info);
    node->span.name = lp_interner_add(names, lp_slice_of(name));
    if (info->parts[PROJECT])
        node->span.service = lp_interner_add(names, lp_slice_of(info->parts[PROJECT]));
    node->span.scale = info->scale;
    node->span.start_ns = ns_of(info->started_ms);
    node->stamp_ns = info->start_ns;
    if (!info->start_ns || !info->stop_ns ||
        __builtin_sub_overflow(info->stop_ns, info->start_ns, &node->duration_ns))
        node->duration_ns = ns_of(info->finished_ms - info->started_ms);
    /* The file gives such a span a length of zero, and no flag. */
    if (info->has_start != info->has_stop)
        node->span.fault = info->has_start ? LP_SPAN_NO_END : LP_SPAN_NO_START;
    if (node->span.parent_id == 0 && strcmp(name, "total") == 0)
        node->span.flags = LP_SPAN_WHOLE;
}

static void read_node(struct tree *tree, uint64_t parent_id)
{
    struct lp_span_reading *reading = tree->reading;
    struct lp_pull *pull = reading->pull;
    struct node node = {.span = lp_span_start(reading)};
    *LP_APPEND(tree->nodes, tree->count) = node;
    node.span.id = tree->count;
    node.span.parent_id = parent_id;
    LP_AUTO(info_done) struct info info = {.started_ms = NAN, .finished_ms = NAN, .scale = NAN};
    struct lp_slice key, text;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "info"))
            read_info(pull, reading->scale_key ? reading->scale_key : "scale", &info);
        else if (lp_slice_is(key, "children") && lp_pull_array(pull))
            while (lp_pull_item(pull))
                read_node(tree, node.span.id);
        else if (parent_id == 1 && !tree->id && lp_slice_is(key, "parent_id") &&
                 lp_pull_text(pull, &text))
            tree->id = lp_strndup(text.data, text.size);
    }
    describe(&node, &reading->spans->names, &info);
    tree->nodes[node.span.id - 1] = node;
}

static void read_tree(struct lp_span_reading *reading)
{
    struct tree tree = {.reading = reading};
    read_node(&tree, 0);
    const uint32_t trace =
        lp_span_new_trace(reading, tree.id ? tree.id : reading->pull->stream->name);
    int64_t origin_ns = 0;
    for (const struct node *node = tree.nodes; node < tree.nodes + tree.count; node++)
        if (node->stamp_ns > 0 && (origin_ns == 0 || node->stamp_ns < origin_ns))
            origin_ns = node->stamp_ns;
    for (struct node *node = tree.nodes; node < tree.nodes + tree.count; node++) {
        struct lp_span *span = &node->span;
        span->trace = trace;
        if (node->stamp_ns > 0)
            span->start_ns = node->stamp_ns;
        else if (span->start_ns != LP_NO_TIME &&
                 __builtin_add_overflow(span->start_ns, origin_ns, &span->start_ns))
            span->start_ns = LP_NO_TIME;
        lp_span_end_after(span, node->duration_ns);
        lp_span_add(reading, span);
    }
    free(tree.nodes);
    free(tree.id);
}

static void read_spans(struct lp_span_reading *reading)
{
    lp_span_read_records(reading, read_tree);
}

const struct lp_file_format lp_osprofiler_format = {
    .name = "osprofiler",
    .sniff = sniff,
    .read_spans = read_spans,
    .read_timings = lp_spans_read_timings,
};
