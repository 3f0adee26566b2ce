#include "report/probes_view.h"

#include <inttypes.h>
#include <math.h>

static char *describe_breach(const struct lp_probe_record *record)
{
    LP_AUTO(lp_freep)
    char *when =
        isnan(record->first_breach_s)
            ? lp_strdup("before any load")
            : lp_format("%s into the load",
                        lp_quantity_label(record->first_breach_s * 1e9, LP_QUANTITY_DURATION).text);
    return lp_format("failed %" PRIu64 " of %" PRIu64 " attempts, first %s: %s", record->breaches,
                     record->samples, when,
                     record->first_breach ? record->first_breach : "cause not recorded");
}

void lp_probes_view_findings(const struct lp_probe_records *records, struct lp_view *view)
{
    for (size_t i = 0; i < records->count; i++) {
        const struct lp_probe_record *record = &records->items[i];
        if (record->breaches == 0) {
            lp_view_add_check(view, LP_CHECK_PASSED, "probes", record->name, "%" PRIu64 " attempts",
                              record->samples);
            continue;
        }
        LP_AUTO(lp_freep) char *breach = describe_breach(record);
        lp_view_add_finding(view, LP_TONE_BAD, "The probe \"%s\" %s.", record->name, breach);
        lp_view_add_check(view, LP_CHECK_FAILED, "probes", record->name, "%s", breach);
    }
}

void lp_probes_view_table(const struct lp_probe_records *records, struct lp_view *view)
{
    struct lp_table table = {.title = lp_words("Probes")};
    for (size_t i = 0; i < records->count; i++) {
        const struct lp_probe_record *record = &records->items[i];
        lp_table_add_row(&table, record->breaches ? LP_TONE_BAD : LP_TONE_PLAIN);
        lp_table_put_text(&table, "probe", "%s", record->name);
        lp_table_put_count(&table, "attempts", record->samples);
        lp_table_put_count(&table, "breaches", record->breaches);
        lp_table_put_figure(&table, "slowest",
                            (struct lp_figure){record->samples ? (double)record->max_ns : NAN,
                                               LP_QUANTITY_DURATION,
                                               .at_least = record->max_ns >= record->within_ns});
        lp_table_put_number(&table, "bound", (double)record->within_ns, LP_QUANTITY_DURATION);
    }
    lp_view_add_table(view, &table);
}
