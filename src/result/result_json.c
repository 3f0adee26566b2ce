#include "result/result_json.h"

#include <inttypes.h>
#include <string.h>

#include "base/atomic_file.h"
#include "result/fields.h"
#include "result/probes_json.h"
#include "result/staging_json.h"
#include "text/json/memory.h"

static json_t *origin_json(const struct lp_origin *origin, bool seeded)
{
    json_t *object = json_object();
    lp_json_put(object, "host", lp_json_string(origin->host));
    lp_json_put(object, "kernel", lp_json_string(origin->kernel));
    lp_json_put(object, "cpu", lp_json_string(origin->cpu));
    lp_json_put(object, "cpus", origin->cpus ? lp_json_integer(origin->cpus) : json_null());
    lp_json_put(object, "build", lp_json_string(origin->build));
    lp_json_put(object, "command", lp_json_string(origin->command));
    lp_json_put(object, "seed", seeded ? lp_json_integer(origin->seed) : json_null());
    lp_json_put(object, "start_time", lp_json_string(origin->start_time));
    return object;
}

static json_t *warnings_json(const struct lp_warnings *warnings)
{
    json_t *list = json_array();
    for (size_t i = 0; i < warnings->count; i++) {
        json_t *object = json_object();
        lp_json_put(object, "code", lp_json_string(warnings->items[i].code));
        lp_json_put(object, "message", lp_json_string(warnings->items[i].message));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *result_json(const void *from)
{
    const struct lp_result *result = from;
    json_t *root = json_object();
    lp_json_put(root, "format", lp_json_string(LP_RESULT_FORMAT));
    lp_json_put(root, "version", lp_json_integer(LP_RESULT_VERSION));
    lp_json_put(root, "kind", lp_json_string(result->kind->name));
    lp_json_put(root, "status", lp_json_string(lp_status_names[result->status]));
    lp_json_put(root, "error", lp_json_string(result->error));
    lp_json_put(root, "run_id", lp_json_string(result->run_id));
    lp_json_put(root, "origin", origin_json(&result->origin, lp_result_has_seed(result)));
    lp_json_put(root, "warnings", warnings_json(&result->warnings));
    result->kind->write(root, result);
    lp_probes_json_write(root, &result->probes);
    lp_staging_json_write(root, &result->staging);
    return root;
}

void lp_result_json_write(FILE *out, const struct lp_result *result)
{
    lp_json_write_made(out, result_json, result);
}

static struct lp_origin read_origin(struct lp_cursor at)
{
    struct lp_origin origin = {0};
    origin.host = lp_cursor_copy_or_null(lp_cursor_field(at, "host"));
    origin.kernel = lp_cursor_copy_or_null(lp_cursor_field(at, "kernel"));
    origin.cpu = lp_cursor_copy_or_null(lp_cursor_field(at, "cpu"));
    origin.cpus = (uint32_t)lp_cursor_integer_or(lp_cursor_field(at, "cpus"), UINT32_MAX, 0);
    origin.build = lp_cursor_copy_or_null(lp_cursor_field(at, "build"));
    origin.command = lp_cursor_copy_or_null(lp_cursor_field(at, "command"));
    origin.seed = lp_cursor_integer_or(lp_cursor_field(at, "seed"), INT64_MAX, 0);
    origin.start_time = lp_cursor_copy_or_null(lp_cursor_field(at, "start_time"));
    return origin;
}

static void read_warnings(struct lp_cursor list, struct lp_warnings *warnings)
{
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        struct lp_warning *warning = LP_APPEND(warnings->items, warnings->count);
        warning->code = lp_strdup(lp_cursor_text(lp_cursor_field(at, "code")));
        warning->message = lp_strdup(lp_cursor_text(lp_cursor_field(at, "message")));
    }
}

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

static void read_result(struct lp_cursor root, struct lp_result *result)
{
    check_format(root);
    lp_result_set_kind(result, read_kind(lp_cursor_field(root, "kind")));
    result->status =
        (enum lp_status)lp_cursor_choice(lp_cursor_field(root, "status"), lp_status_names);
    result->error = lp_cursor_copy_or_null(lp_cursor_field(root, "error"));
    result->run_id = lp_cursor_copy_or_null(lp_cursor_field(root, "run_id"));
    result->origin = read_origin(lp_cursor_field(root, "origin"));
    read_warnings(lp_cursor_field(root, "warnings"), &result->warnings);
    result->kind->read(root, result);
    lp_probes_json_read(root, &result->probes);
    lp_staging_json_read(root, &result->staging);
}

int lp_result_json_parse(const struct lp_input *input, struct lp_result *out, struct lp_error *err)
{
    json_auto_t *root = NULL;
    int rc = lp_json_parse(input, &root, err);
    if (rc < 0)
        return rc;

    struct lp_json_reading reading = {.err = err};
    struct lp_result result = {0};
    read_result((struct lp_cursor){.value = root, .reading = &reading}, &result);
    if (reading.rc < 0) {
        lp_result_done(&result);
        return lp_error_wrap(err, reading.rc, "%s", input->name);
    }
    *out = result;
    return 0;
}

int lp_result_json_read(const char *path, struct lp_result *out, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read(path, LP_RESULT_BYTES_MAX, &input, err);
    return rc < 0 ? rc : lp_result_json_parse(&input, out, err);
}

int lp_result_json_save(const char *path, const struct lp_result *result, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_result_json_write(out, result);
    fclose(out);
    return lp_atomic_file_write(path, text, size, err);
}

bool lp_result_json_sniff(const struct lp_file_format_sample *sample)
{
    return strstr(sample->text.data, "\"" LP_RESULT_FORMAT "\"") != NULL;
}
