#include "result/staging_json.h"

#include "result/fields.h"

static json_t *record_json(const struct lp_staging_record *record)
{
    json_t *object = json_object();
    lp_json_put(object, "id", lp_json_string(record->id));
    lp_json_put(object, "operation", lp_json_string(record->operation));
    lp_json_put(object, "scale", lp_json_integer(record->scale));
    lp_json_put(object, "ready_s", lp_json_double(record->ready_s));
    lp_json_put(object, "start_s", lp_json_double(record->start_s));
    lp_json_put(object, "finish_s", lp_json_double(record->finish_s));
    lp_json_put(object, "depends_on", lp_json_texts(record->depends_on, record->depends_on_count));
    lp_json_put(object, "teardown", json_boolean(record->teardown));
    lp_json_put(object, "failed", json_boolean(record->failed));
    return object;
}

void lp_staging_json_write(json_t *root, const struct lp_staging *staging)
{
    if (staging->count == 0)
        return;
    json_t *list = json_array();
    for (size_t i = 0; i < staging->count; i++)
        json_array_append_new(list, record_json(&staging->records[i]));
    lp_json_put(root, "staging", list);
}

static void read_record(struct lp_cursor at, struct lp_staging_record *record)
{
    record->id = lp_strdup(lp_cursor_text(lp_cursor_field(at, "id")));
    record->operation = lp_strdup(lp_cursor_text(lp_cursor_field(at, "operation")));
    record->scale = lp_cursor_integer(lp_cursor_field(at, "scale"), INT64_MAX);
    record->ready_s = lp_cursor_double_or_nan(lp_cursor_field(at, "ready_s"));
    record->start_s = lp_cursor_double(lp_cursor_field(at, "start_s"));
    record->finish_s = lp_cursor_double(lp_cursor_field(at, "finish_s"));
    lp_json_texts_read(lp_cursor_field(at, "depends_on"), &record->depends_on,
                       &record->depends_on_count);
    record->teardown = lp_cursor_bool_or_false(lp_cursor_field(at, "teardown"));
    record->failed = lp_cursor_bool_or_false(lp_cursor_field(at, "failed"));
}

void lp_staging_json_read(struct lp_cursor root, struct lp_staging *staging)
{
    struct lp_cursor list = lp_cursor_field(root, "staging");
    for (size_t i = 0; i < lp_json_field_length(list); i++)
        read_record(lp_cursor_item(list, i), LP_APPEND(staging->records, staging->count));
}
