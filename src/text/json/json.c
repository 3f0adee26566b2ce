#include "text/json/json.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/sanitize.h"
#include "text/json/parse.h"
#include "text/json/syntax_error.h"
#include "text/limits.h"
#include "text/scan.h"

static void *allocate(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        lp_out_of_memory();
    return memory;
}

/* Left to itself, jansson would drop the field that it had no memory for. */
__attribute__((constructor)) static void end_when_out_of_memory(void)
{
    json_set_alloc_funcs(allocate, free);
}

/* A cut inside a word or a number reaches jansson as a bad last token, not as an early end. */
static bool ends_early(const struct lp_input *input, const json_error_t *problem)
{
    bool unclosed = strchr("{[", input->data[0]) && !strchr("}]", input->data[input->size - 1]);
    return json_error_code(problem) == json_error_premature_end_of_input ||
           (unclosed && (size_t)problem->position == input->size);
}

static int explain(const struct lp_input *input, const json_error_t *problem, struct lp_error *err)
{
    if (ends_early(input, problem))
        lp_error_write(err, 0, LP_JSON_ENDS_EARLY);
    else
        lp_json_explain_error((struct lp_slice){input->data, input->size}, problem, err);
    return lp_error_wrap(err, -EINVAL, "%s:%d:%d", input->name, problem->line,
                         LP_MAX(problem->column, 1));
}

/* A value of two bytes can take a hundred in memory, so the file's size alone bounds too little. */
int lp_json_check_size(const struct lp_input *input, struct lp_error *err)
{
    const struct lp_slice text = {input->data, input->size};
    if (text.size > LP_LIMIT_JSON_VALUES &&
        lp_scan_count(text, ',') + lp_scan_count(text, '[') + lp_scan_count(text, '{') >
            LP_LIMIT_JSON_VALUES)
        return lp_error_invalid(err, "%s: more values than the limit for such a file, %d million",
                                input->name, LP_LIMIT_JSON_VALUES / 1000000);
    return 0;
}

int lp_json_parse(const struct lp_input *input, json_t **out, struct lp_error *err)
{
    return lp_json_parse_without(input, NULL, out, err);
}

int lp_json_parse_without(const struct lp_input *input, const char *const *unwanted, json_t **out,
                          struct lp_error *err)
{
    if (input->size == 0)
        return lp_error_invalid(err, "%s: the file is empty", input->name);
    if (lp_json_check_size(input, err) < 0)
        return -EINVAL;
    json_error_t problem;
    json_t *value = lp_json_load_without((struct lp_slice){input->data, input->size}, unwanted,
                                         JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!value)
        return explain(input, &problem, err);
    *out = value;
    return 0;
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

json_t *lp_json_string(const char *text)
{
    if (!text)
        return json_null();
    LP_AUTO(lp_freep) char *plain = is_ascii(text) ? NULL : lp_sanitize_utf8(text);
    return json_string_nocheck(plain ? plain : text);
}

json_t *lp_json_double(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *lp_json_integer(uint64_t value)
{
    assert(value <= INT64_MAX);
    return json_integer((json_int_t)value);
}

void lp_json_put(json_t *object, const char *key, json_t *value)
{
    LP_AUTO(lp_freep) char *plain = is_ascii(key) ? NULL : lp_sanitize_utf8(key);
    json_object_set_new_nocheck(object, plain ? plain : key, value);
}

json_t *lp_json_at(const json_t *object, const char *path)
{
    for (;; path++) {
        size_t size = strcspn(path, ".");
        json_t *value = json_object_getn(object, path, size);
        path += size;
        if (!*path)
            return value;
        object = value;
    }
}

const char *lp_json_text_at(const json_t *object, const char *path)
{
    return json_string_value(lp_json_at(object, path));
}

bool lp_json_has_text(const json_t *object, const char *path, const char *text)
{
    const char *value = lp_json_text_at(object, path);
    return value && text && strcmp(value, text) == 0;
}
