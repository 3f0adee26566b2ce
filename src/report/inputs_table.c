#include "report/inputs_table.h"

#include <inttypes.h>

static void put_input(struct lp_table *table, const struct lp_input_summary *account,
                      bool with_latency)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase reasons = {0};
    FILE *out = lp_phrase_open(&reasons);
    for (size_t i = 0; i < account->reason_count; i++)
        fprintf(out, "%s%s %" PRIu64, i ? ", " : "", account->left_out[i].reason,
                account->left_out[i].count);

    lp_table_add_row(table, LP_TONE_PLAIN);
    lp_table_put_text(table, "file", "%s", account->name);
    lp_table_put_text(table, "format", "%s", account->format);
    if (with_latency)
        lp_table_put_text(table, "latency", "%s", account->latency ? account->latency : "-");
    lp_table_put_count(table, "records used", account->used);
    lp_table_put_text(table, "left out", "%s",
                      account->reason_count ? lp_phrase_text(&reasons) : "0");
    table->detail &= account->reason_count == 0;
}

void lp_inputs_add_table(struct lp_view *view, const struct lp_inputs *inputs)
{
    struct lp_table table = {.title = lp_words("Inputs"), .detail = true};
    bool with_latency = false;
    for (size_t i = 0; i < inputs->count; i++)
        with_latency |= inputs->items[i].latency != NULL;
    for (size_t i = 0; i < inputs->count; i++)
        put_input(&table, &inputs->items[i], with_latency);
    lp_view_add_table(view, &table);
}
