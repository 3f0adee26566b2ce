#include "result/result_json.h"

#include <inttypes.h>
#include <string.h>

#include "base/atomic_file.h"

static void check_format(struct lp_cursor root)
{
    const char *format = json_string_value(json_object_get(root.value, "format"));
    if (!format || strcmp(format, LP_RESULT_FORMAT) != 0)
        lp_cursor_fail(root, "not a longpole result: \"format\" is not \"%s\"", LP_RESULT_FORMAT);

    struct lp_cursor at = lp_cursor_field(root, "version");
    uint64_t version = lp_cursor_integer(at, INT64_MAX);
    if (version == 0)
        lp_cursor_fail(at, "versions start at 1");
    if (version > LP_RESULT_VERSION)
        lp_cursor_fail(at, "%" PRIu64 " is newer than this longpole, which reads up to %d", version,
                       LP_RESULT_VERSION);
}

static const struct lp_result_kind *read_kind(struct lp_cursor at)
{
    LP_AUTO(lp_freep) const char **names = NULL;
    size_t count = 0;
    while (lp_result_kinds[count]) {
        const char *name = lp_result_kinds[count]->name;
        *LP_APPEND(names, count) = name;
    }
    *LP_APPEND(names, count) = NULL;
    return lp_result_kinds[lp_cursor_choice(at, names)];
}

static void write_header(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_result *result = owner;
    lp_json_write_string(writer, "format", LP_RESULT_FORMAT);
    lp_json_write_integer(writer, "version", LP_RESULT_VERSION);
    lp_json_write_string(writer, "kind", result->kind->name);
}

static void read_header(struct lp_cursor root, void *result)
{
    check_format(root);
    lp_result_set_kind(result, read_kind(lp_cursor_field(root, "kind")));
}

static void write_body(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_result *result = owner;
    lp_json_write_fields(writer, result->kind->fields, result->body);
}

static void read_body(struct lp_cursor root, void *owner)
{
    struct lp_result *result = owner;
    lp_json_fields_read(root, result->kind->fields, result->body);
}

static bool has_no_seed(const void *result)
{
    return !lp_result_has_seed(result);
}

static void write_labels(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_result *result = owner;
    lp_json_write_node(writer, "labels", result->origin.labels);
}

static void read_labels(struct lp_cursor origin, void *owner)
{
    const struct lp_cursor at = lp_cursor_field(origin, "labels");
    if (!lp_cursor_has(at) || !lp_cursor_is_object(at))
        return;
    struct lp_result *result = owner;
    result->origin.labels = lp_node_new(LP_NODE_MAP, "labels");
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (at.value, key, value)
        lp_node_put(result->origin.labels, key,
                    lp_node_string(lp_cursor_text(lp_cursor_field(at, key)), "labels"));
}

#define LP_JSON_STRUCT struct lp_result
static const struct lp_json_field origin_fields[] = {
    LP_JSON_FIELD_AS("host", MAYBE, origin.host),
    LP_JSON_FIELD_AS("kernel", MAYBE, origin.kernel),
    LP_JSON_FIELD_AS("cpu", MAYBE, origin.cpu),
    LP_JSON_FIELD_AS("cpus", COUNT, origin.cpus, .null_if_empty = true),
    LP_JSON_FIELD_AS("build", MAYBE, origin.build),
    LP_JSON_FIELD_AS("command", MAYBE, origin.command),
    LP_JSON_FIELD_AS("seed", COUNT, origin.seed, .is_null = has_no_seed),
    LP_JSON_FIELD_AS("start_time", MAYBE, origin.start_time),
    LP_JSON_FIELD_AS("commit", MAYBE, origin.commit),
    LP_JSON_FIELD_AS("branch", MAYBE, origin.branch),
    LP_JSON_FIELD_AS("runner", MAYBE, origin.runner),
    LP_JSON_FIELD_HOOKS(write_labels, read_labels),
    {0},
};

static const struct lp_json_field result_fields[] = {
    LP_JSON_FIELD_HOOKS(write_header, read_header),
    LP_JSON_FIELD(CHOICE, status, .choices = lp_status_names),
    LP_JSON_FIELD(MAYBE, error),
    LP_JSON_FIELD(MAYBE, run_id),
    LP_JSON_FIELD_GROUP("origin", origin_fields),
    LP_JSON_FIELD(INLINE, warnings, .fields = lp_warnings_fields),
    LP_JSON_FIELD_HOOKS(write_body, read_body),
    LP_JSON_FIELD(INLINE, probes, .fields = lp_probe_records_fields),
    LP_JSON_FIELD(INLINE, staging, .fields = lp_staging_fields),
    {0},
};
#undef LP_JSON_STRUCT

void lp_result_json_write(FILE *out, const struct lp_result *result)
{
    struct lp_json_writer writer = {.out = out};
    lp_json_write_struct(&writer, NULL, result_fields, result);
    lp_json_finish(&writer);
}

int lp_result_json_from_value(json_t *root, const char *name, struct lp_result *out,
                              struct lp_error *err)
{
    struct lp_json_reading reading = {.err = err};
    struct lp_result result = {0};
    lp_json_fields_read((struct lp_cursor){.value = root, .reading = &reading}, result_fields,
                        &result);
    if (reading.rc < 0) {
        lp_result_done(&result);
        return lp_error_wrap(err, reading.rc, "%s", name);
    }
    *out = result;
    return 0;
}

static int parse(const struct lp_input *input, const char *const *unwanted, struct lp_result *out,
                 struct lp_error *err)
{
    json_auto_t *root = NULL;
    int rc = lp_json_parse_without(input, unwanted, &root, err);
    return rc < 0 ? rc : lp_result_json_from_value(root, input->name, out, err);
}

int lp_result_json_parse(const struct lp_input *input, struct lp_result *out, struct lp_error *err)
{
    return parse(input, NULL, out, err);
}

int lp_result_json_parse_totals(const struct lp_input *input, struct lp_result *out,
                                struct lp_error *err)
{
    return parse(input, (const char *const[]){"steps", "jobs", "sources", NULL}, out, err);
}

int lp_result_json_parse_for_trend(const struct lp_input *input, struct lp_result *out,
                                   struct lp_error *err)
{
    return parse(input, (const char *const[]){"steps", "jobs", "sources|intervals", NULL}, out,
                 err);
}

int lp_result_json_read(const char *path, struct lp_result *out, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read(path, LP_RESULT_BYTES_MAX, &input, err);
    return rc < 0 ? rc : lp_result_json_parse(&input, out, err);
}

static void print_result(FILE *out, const void *result)
{
    lp_result_json_write(out, result);
}

int lp_result_json_save(const char *path, const struct lp_result *result, struct lp_error *err)
{
    return lp_atomic_file_print(path, print_result, result, err);
}

bool lp_result_json_sniff(const struct lp_file_format_sample *sample)
{
    return strstr(sample->text.data, "\"" LP_RESULT_FORMAT "\"") != NULL;
}
