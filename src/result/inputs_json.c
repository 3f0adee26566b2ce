#include "result/inputs_json.h"

#include "result/fields.h"

static json_t *records_json(const struct lp_input_summary *account)
{
    json_t *reasons = json_object();
    for (size_t i = 0; i < account->reason_count; i++)
        lp_json_put(reasons, account->left_out[i].reason,
                    lp_json_integer(account->left_out[i].count));
    json_t *object = json_object();
    lp_json_put(object, "read", lp_json_integer(account->used + lp_input_left_out(account)));
    lp_json_put(object, "used", lp_json_integer(account->used));
    lp_json_put(object, "left_out", reasons);
    return object;
}

json_t *lp_inputs_json(const struct lp_inputs *inputs)
{
    json_t *list = json_array();
    for (size_t i = 0; i < inputs->count; i++) {
        const struct lp_input_summary *account = &inputs->items[i];
        json_t *object = json_object();
        lp_json_put(object, "name", lp_json_string(account->name));
        lp_json_put(object, "format", lp_json_string(account->format));
        lp_json_put(object, "id", lp_json_string(account->id));
        lp_json_put(object, "latency", lp_json_string(account->latency));
        lp_json_put(object, "records", records_json(account));
        json_array_append_new(list, object);
    }
    return list;
}

static void read_records(struct lp_cursor at, struct lp_input_summary *account)
{
    account->used = lp_cursor_integer(lp_cursor_field(at, "used"), UINT32_MAX);
    struct lp_cursor reasons = lp_cursor_field(at, "left_out");
    if (!lp_cursor_is_object(reasons))
        return;
    const char *reason = NULL;
    const json_t *count = NULL;
    json_object_foreach (reasons.value, reason, count)
        lp_input_leave_out(account, reason,
                           lp_cursor_integer(lp_cursor_field(reasons, reason), UINT32_MAX));
}

static void read_inputs(struct lp_cursor list, bool with_ids, struct lp_inputs *inputs)
{
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        struct lp_input_summary *account = LP_APPEND(inputs->items, inputs->count);
        account->name = lp_strdup(lp_cursor_text(lp_cursor_field(at, "name")));
        account->format = lp_strdup(lp_cursor_text(lp_cursor_field(at, "format")));
        account->id = with_ids ? lp_strdup(lp_cursor_text(lp_cursor_field(at, "id"))) : NULL;
        account->latency = lp_cursor_copy_or_null(lp_cursor_field(at, "latency"));
        read_records(lp_cursor_field(at, "records"), account);
    }
}

void lp_inputs_json_read(struct lp_cursor list, struct lp_inputs *inputs)
{
    read_inputs(list, true, inputs);
}

void lp_inputs_json_read_without_ids(struct lp_cursor list, struct lp_inputs *inputs)
{
    read_inputs(list, false, inputs);
}
