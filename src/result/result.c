#include "result/result.h"

#include <stdlib.h>
#include <string.h>

const char *const lp_status_names[] = {
    [LP_STATUS_COMPLETE] = "complete",
    [LP_STATUS_INCOMPLETE] = "incomplete",
    [LP_STATUS_INTERRUPTED] = "interrupted",
    NULL,
};

void lp_origin_done(struct lp_origin *origin)
{
    free(origin->host);
    free(origin->kernel);
    free(origin->cpu);
    free(origin->build);
    free(origin->command);
    free(origin->start_time);
    free(origin->commit);
    free(origin->branch);
    free(origin->runner);
    lp_node_free(origin->labels);
    *origin = (struct lp_origin){0};
}

struct lp_origin lp_origin_copy_machine(const struct lp_origin *origin)
{
    return (struct lp_origin){
        .host = lp_strdup(origin->host),
        .kernel = lp_strdup(origin->kernel),
        .cpu = lp_strdup(origin->cpu),
        .cpus = origin->cpus,
        .build = lp_strdup(origin->build),
        .start_time = lp_strdup(origin->start_time),
        .commit = lp_strdup(origin->commit),
        .branch = lp_strdup(origin->branch),
        .runner = lp_strdup(origin->runner),
        .labels = origin->labels ? lp_node_copy(origin->labels) : NULL,
    };
}

static bool is_first_sight(struct lp_warnings *warnings, const char *code, const char *message)
{
    LP_AUTO(lp_freep) char *text = lp_format("%s: %s", code, message);
    const uint32_t before = warnings->seen.count;
    return lp_interner_add(&warnings->seen, lp_slice_of(text)) == before;
}

void lp_warnings_add(struct lp_warnings *warnings, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *message = lp_vformat(format, arguments);
    va_end(arguments);

    for (; warnings->seen_count < warnings->count; warnings->seen_count++)
        is_first_sight(warnings, warnings->items[warnings->seen_count].code,
                       warnings->items[warnings->seen_count].message);
    if (!is_first_sight(warnings, code, message))
        return;
    *LP_APPEND(warnings->items, warnings->count) =
        (struct lp_warning){lp_strdup(code), LP_TAKE(message)};
    warnings->seen_count++;
}

#define LP_JSON_STRUCT struct lp_warning
static const struct lp_json_field warning_fields[] = {
    LP_JSON_FIELD(TEXT, code),
    LP_JSON_FIELD(TEXT, message),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_warnings
const struct lp_json_field lp_warnings_fields[] = {
    LP_JSON_FIELD_ARRAY("warnings", LIST, items, count, .fields = warning_fields),
    {0},
};
#undef LP_JSON_STRUCT

void lp_warnings_done(struct lp_warnings *warnings)
{
    lp_json_fields_free(lp_warnings_fields, warnings);
    lp_interner_done(&warnings->seen);
    *warnings = (struct lp_warnings){0};
}

static void free_body(struct lp_result *result)
{
    if (result->kind)
        result->kind->done(result);
    free(result->body);
}

void *lp_result_set_kind(struct lp_result *result, const struct lp_result_kind *kind)
{
    free_body(result);
    result->kind = kind;
    result->body = lp_alloc(kind->body_size);
    return result->body;
}

void lp_result_done(struct lp_result *result)
{
    free(result->run_id);
    lp_origin_done(&result->origin);
    free(result->error);
    lp_warnings_done(&result->warnings);
    lp_staging_done(&result->staging);
    lp_probe_records_done(&result->probes);
    free_body(result);
    *result = (struct lp_result){0};
}

bool lp_result_has_seed(const struct lp_result *result)
{
    return result->kind->has_seed ? result->kind->has_seed(result) : result->origin.seed != 0;
}
