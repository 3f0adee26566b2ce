#include "load/view/reading.h"

#include <string.h>

#include "base/interner.h"
#include "load/load_json.h"
#include "result/result_json.h"
#include "text/json/parse.h"

/* The sources of one row. */
struct unread {
    size_t step, row;
    struct lp_slice text;
};

/* Leaves empty lists in their places. */
static struct unread *take_unread(json_t *root, size_t *count)
{
    struct unread *all = NULL;
    const json_t *steps = json_object_get(root, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *rows = json_object_get(json_array_get(steps, i), "jobs");
        for (size_t j = 0; j < json_array_size(rows); j++) {
            json_t *row = json_array_get(rows, j);
            struct lp_slice text;
            if (!lp_json_is_deferred(json_object_get(row, "sources"), &text))
                continue;
            *LP_APPEND(all, *count) = (struct unread){i, j, text};
            json_object_set_new(row, "sources", json_array());
        }
    }
    return all;
}

/* Whether a later setting has samples of the same job and operation, so that lp_load_add_tail()
 * will not look at this row. Rows must come from the last to the first. `shown` has, for each name
 * in `tracks`, the last step with such samples. */
static bool is_superseded(const struct lp_load *load, const struct unread *unread,
                          struct lp_interner *tracks, const struct lp_step **shown)
{
    const struct lp_step *step = &load->steps[unread->step];
    const struct lp_row *row = &step->rows[unread->row];
    LP_AUTO(lp_freep) char *name = lp_format("%zu %s%s", strlen(row->op), row->op, row->name);
    const struct lp_step **last = &shown[lp_interner_add(tracks, lp_slice_of(name))];
    if (!*last && row->latency.count > 0 && lp_step_is_judged(step))
        *last = step;
    return *last && !lp_load_same_setting(load, *last, step);
}

static void read_sources(const struct lp_load *load, const struct unread *unread,
                         struct lp_json_reading *reading)
{
    const struct lp_cursor steps = lp_cursor_field((struct lp_cursor){.reading = reading}, "steps");
    const struct lp_cursor rows = lp_cursor_field(lp_cursor_item(steps, unread->step), "jobs");
    struct lp_cursor list = lp_cursor_field(lp_cursor_item(rows, unread->row), "sources");
    json_auto_t *value = lp_json_load(unread->text, 0, NULL);
    list.value = value;
    lp_load_json_read_sources(list, &load->steps[unread->step].rows[unread->row]);
}

int lp_load_parse_for_view(const struct lp_input *input, struct lp_result *out,
                           struct lp_error *err)
{
    static const char *const path[] = {"steps", "jobs", "sources", NULL};
    if (lp_json_check_size(input, err) < 0)
        return -EINVAL;
    json_auto_t *root = lp_json_load_deferring((struct lp_slice){input->data, input->size}, path,
                                               JSON_REJECT_DUPLICATES, NULL);
    if (!root)
        return lp_result_json_parse(input, out, err); /* It words the error. */
    size_t count = 0;
    LP_AUTO(lp_freep) struct unread *unread = take_unread(root, &count);
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    int rc = lp_result_json_from_value(root, input->name, &result, err);
    if (rc < 0)
        return rc;

    struct lp_json_reading reading = {.err = err};
    LP_AUTO(lp_interner_done) struct lp_interner tracks = {0};
    LP_AUTO(lp_freep) const struct lp_step **shown = lp_alloc_array(count, sizeof(void *));
    for (size_t i = count; result.kind == &lp_load_kind && reading.rc == 0 && i-- > 0;)
        if (!is_superseded(lp_load_of(&result), &unread[i], &tracks, shown))
            read_sources(lp_load_of(&result), &unread[i], &reading);
    if (reading.rc < 0)
        return lp_error_wrap(err, reading.rc, "%s", input->name);
    *out = LP_MOVE(result);
    return 0;
}
