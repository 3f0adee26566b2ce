#include "result/inputs_json.h"

json_t *lp_inputs_json(const struct lp_inputs *inputs)
{
    json_t *list = json_array();
    for (size_t i = 0; i < inputs->count; i++) {
        json_t *object = json_object();
        lp_json_fields_write(object, lp_input_fields, &inputs->items[i]);
        json_array_append_new(list, object);
    }
    return list;
}

void lp_inputs_json_read(struct lp_cursor list, struct lp_inputs *inputs)
{
    for (size_t i = 0; i < lp_json_field_length(list); i++)
        lp_json_fields_read(lp_cursor_item(list, i), lp_input_fields,
                            LP_APPEND(inputs->items, inputs->count));
}

void lp_inputs_json_read_without_ids(struct lp_cursor list, struct lp_inputs *inputs)
{
    for (size_t i = 0; i < lp_json_field_length(list); i++)
        lp_json_fields_read(lp_cursor_item(list, i), lp_input_fields_optional_id,
                            LP_APPEND(inputs->items, inputs->count));
}
