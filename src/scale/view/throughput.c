#include "scale/view/throughput.h"

#include <math.h>

#include "report/report.h"
#include "report/words.h"
#include "scale/measure.h"

#define MOST_NAMED 4
#define CURVE_STEPS 64
/* Beyond this miss the law is no description of the samples. */
#define POOR_FIT 0.12
/* So far above what was measured, a coherency too small to show would lower the ceiling much. */
#define FAR_CEILING 1.5

static const char *concurrency_words(const struct lp_scale *scale)
{
    return scale->scale_name ? scale->scale_name : "concurrency";
}

static const struct lp_scale_point *best_point(const struct lp_scale_operation *operation)
{
    const struct lp_scale_point *best = NULL;
    for (size_t i = 0; i < operation->point_count; i++)
        if (operation->points[i].throughput > (best ? best->throughput : 0))
            best = &operation->points[i];
    return best;
}

static void add_finding(const struct lp_scale *scale, const struct lp_scale_operation *operation,
                        struct lp_view *view)
{
    const struct lp_usl *usl = &operation->usl;
    const struct lp_scale_point *best = best_point(operation);
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    if (usl->miss > POOR_FIT)
        fprintf(out, "does not follow the Universal Scalability Law, which misses it by %.0f%%",
                usl->miss * 100);
    else if (!isnan(usl->peak_at))
        fprintf(out, "peaks at %s, with %s %s%s", lp_scale_label(usl->peak).text,
                concurrency_words(scale), lp_scale_label(usl->peak_at).text,
                usl->peak_at > operation->max_scale ? ", which is beyond the range measured"
                                                    : ", and falls beyond that");
    else if (best && usl->peak > FAR_CEILING * best->throughput)
        fprintf(out, "is still rising, towards at most %s; a lower peak is not ruled out",
                lp_scale_label(usl->peak).text);
    else if (!isnan(usl->peak))
        fprintf(out, "levels off towards %s, and no fall is shown", lp_scale_label(usl->peak).text);
    else
        fprintf(out, "rises in proportion to %s, and no limit is shown", concurrency_words(scale));
    if (usl->miss <= POOR_FIT)
        fprintf(out, ". Contention is %.3g and coherency %.3g", usl->contention, usl->coherency);
    if (best)
        fprintf(out, ". The most measured is %s, at %s", lp_scale_label(best->throughput).text,
                lp_scale_label(best->scale).text);
    lp_view_add_finding(view, usl->miss > POOR_FIT ? LP_TONE_DOUBT : LP_TONE_PLAIN,
                        "The throughput of %s %s.", operation->name, lp_phrase_text(&phrase));
}

static void add_chart(const struct lp_scale *scale, const struct lp_scale_operation *operation,
                      struct lp_view *view)
{
    struct lp_chart chart = {
        .title = lp_words("%s, throughput", operation->name),
        .caption = lp_words("Points are means. The curve is the Universal Scalability Law."),
        .x = {.title = lp_words("%s", concurrency_words(scale))},
        .y = {.title = lp_words("throughput")},
    };
    struct lp_series *series = lp_chart_add_series(&chart, LP_SERIES_DOTS, "measured");
    for (size_t i = 0; i < operation->point_count; i++)
        if (!isnan(operation->points[i].throughput))
            lp_series_add(series, (struct lp_point){.x = operation->points[i].scale,
                                                    .y = operation->points[i].throughput});
    series = lp_chart_add_series(&chart, LP_SERIES_CURVE, "fit");
    series->is_fitted = true;
    double to =
        fmin(fmax(operation->max_scale, 1.2 * operation->usl.peak_at), 4 * operation->max_scale);
    for (int step = 0; step <= CURVE_STEPS; step++) {
        double n = pow(to, (double)step / CURVE_STEPS);
        lp_series_add(series,
                      (struct lp_point){.x = n, .y = lp_usl_throughput(&operation->usl, n)});
    }
    if (operation->usl.peak_at <= to)
        lp_ticks_add(&chart.rules, operation->usl.peak_at, "peak");
    lp_view_add_chart(view, &chart);
}

static void put_row(struct lp_table *table, const struct lp_scale_operation *operation)
{
    const struct lp_usl *usl = &operation->usl;
    lp_table_add_row(table, usl->miss > POOR_FIT ? LP_TONE_DOUBT : LP_TONE_PLAIN);
    lp_table_put_text(table, "operation", "%s", operation->name);
    lp_table_put_number(table, "peak", usl->peak, LP_QUANTITY_NUMBER);
    lp_table_put_number(table, "peak_at", usl->peak_at, LP_QUANTITY_NUMBER);
    lp_table_put_number(table, "single", usl->single, LP_QUANTITY_NUMBER);
    lp_table_put_number(table, "contention", usl->contention, LP_QUANTITY_NUMBER);
    lp_table_put_number(table, "coherency", usl->coherency, LP_QUANTITY_NUMBER);
    lp_table_put_number(table, "miss", usl->miss, LP_QUANTITY_FRACTION);
}

void lp_scale_view_throughput(const struct lp_scale *scale, struct lp_view *view)
{
    const bool alone = lp_measure_is_rate(scale->unit);
    struct lp_table table = {0};
    for (size_t i = 0; i < scale->count; i++) {
        const struct lp_scale_operation *operation = &scale->operations[i];
        if (alone)
            put_row(&view->records, operation);
        if (isnan(operation->usl.single) || table.row_count == LP_SCALE_MOST_DRAWN)
            continue;
        if (table.row_count < MOST_NAMED)
            add_finding(scale, operation, view);
        add_chart(scale, operation, view);
        put_row(&table, operation);
    }
    if (table.row_count > 0) {
        table.title = lp_words("Universal Scalability Law");
        lp_view_add_table(view, &table);
    } else if (alone) {
        lp_view_add_finding(view, LP_TONE_DOUBT, "No throughput has three concurrencies to fit.");
    }
    if (alone)
        view->method = lp_words("The Universal Scalability Law, fitted to relative misses. "
                                "Contention is the share of work that queues, and coherency the "
                                "cost of each pair's keeping in step.");
}
