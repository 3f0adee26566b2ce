/* Tasks over time. Where there are more tasks than rows of pixels, a row shows the one that waited
 * longest over the span of the rest, so that no long wait is lost. gantt.js adds zoom and hover. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/html/charts.h"
#include "report/html/markup.h"
#include "report/html/strip.h"

enum {
    WIDTH = 1000,
    ROWS_MAX = 400,
    NAMED_MAX = 60,
    /* Beyond this many, the script's times are coarser, to keep the page small. */
    PRECISE_MAX = 20000,
    LABEL_BYTES_MAX = 1200 * 1000,
};

struct layout {
    const struct lp_chart *chart;
    struct lp_pixel_scale scale;
    size_t rows;
};

enum layer {
    OTHERS,
    WAITING,
    RUNNING,
    MARKED,
};

static double wait_of(const struct lp_bar *bar)
{
    return bar->middle - bar->from;
}

static void write_box(FILE *out, const struct layout *layout, double from, double to, size_t row)
{
    if (!(to > from))
        return;
    double left = lp_pixel_scale_place(&layout->scale, from) * WIDTH / 100;
    double right = lp_pixel_scale_place(&layout->scale, to) * WIDTH / 100;
    double gap = layout->rows * 4 <= ROWS_MAX ? 0.15 : 0;
    fprintf(out, "M%.1f %gh%.1fv%gH%.1fz", left, (double)row + gap, fmax(right - left, 1),
            1 - 2 * gap, left);
}

static void write_row(FILE *out, const struct layout *layout, enum layer layer, size_t row)
{
    const struct lp_chart *chart = layout->chart;
    const struct lp_bar *first = chart->bars + row * chart->bar_count / layout->rows;
    const struct lp_bar *end = chart->bars + (row + 1) * chart->bar_count / layout->rows;
    const struct lp_bar *longest = first;
    double from = NAN, to = NAN, marked_from = NAN, marked_to = NAN;
    for (const struct lp_bar *bar = first; bar < end; bar++) {
        longest = wait_of(bar) > wait_of(longest) ? bar : longest;
        from = fmin(from, bar->from);
        to = fmax(to, bar->to);
        if (bar->tone == LP_TONE_BAD) {
            marked_from = fmin(marked_from, bar->from);
            marked_to = fmax(marked_to, bar->to);
        }
    }
    if (layer == OTHERS && end - first > 1)
        write_box(out, layout, from, to, row);
    else if (layer == WAITING)
        write_box(out, layout, longest->from, longest->middle, row);
    else if (layer == RUNNING)
        write_box(out, layout, longest->middle, longest->to, row);
    else if (layer == MARKED)
        write_box(out, layout, marked_from, marked_to, row);
}

static void write_picture(FILE *out, const struct layout *layout)
{
    static const char *const classes[] = {"others", "waiting", "running", "marked"};
    const struct lp_chart *chart = layout->chart;
    bool named = chart->bar_count <= NAMED_MAX;
    fputs("<div class=\"rows\"><div class=\"names name\">", out);
    for (size_t i = 0; named && i < chart->bar_count; i++)
        lp_html_wrap(out, "<div class=\"name\">", chart->bars[i].name ? chart->bars[i].name : "",
                     "</div>");
    fprintf(out, "</div>\n<div class=\"field\" style=\"height:%g%s\">",
            named ? 1.1 * (double)layout->rows : ROWS_MAX, named ? "rem" : "px");
    fprintf(out, "<svg viewBox=\"0 0 %d %zu\" preserveAspectRatio=\"none\" role=\"img\"", WIDTH,
            layout->rows);
    lp_html_wrap(out, " aria-label=\"", chart->title, "\">\n");
    for (enum layer layer = OTHERS; layer <= MARKED; layer++) {
        fprintf(out, "<path class=\"%s\" d=\"", classes[layer]);
        for (size_t row = 0; row < layout->rows; row++)
            write_row(out, layout, layer, row);
        fputs("\"/>\n", out);
    }
    fputs("</svg></div>\n", out);
    lp_strip_ruler(out, &layout->scale);
    fputs("</div>\n", out);
}

static int by_importance(const void *left, const void *right, void *bars)
{
    const struct lp_bar *a = (const struct lp_bar *)bars + *(const size_t *)left;
    const struct lp_bar *b = (const struct lp_bar *)bars + *(const size_t *)right;
    if ((a->tone == LP_TONE_BAD) != (b->tone == LP_TONE_BAD))
        return a->tone == LP_TONE_BAD ? -1 : 1;
    return (wait_of(a) < wait_of(b)) - (wait_of(a) > wait_of(b));
}

/* A new array: which bars have room for their text. The marked come first, then the longest waits.
 */
static bool *choose_labelled(const struct lp_chart *chart)
{
    LP_AUTO(lp_freep) size_t *order = lp_alloc_array(chart->bar_count, sizeof *order);
    for (size_t i = 0; i < chart->bar_count; i++)
        order[i] = i;
    qsort_r(order, chart->bar_count, sizeof *order, by_importance, chart->bars);
    bool *labelled = lp_alloc_array(chart->bar_count, sizeof *labelled);
    for (size_t i = 0, size = 0; i < chart->bar_count && size < LABEL_BYTES_MAX; i++) {
        const struct lp_bar *bar = &chart->bars[order[i]];
        size += 4 + (bar->name ? strlen(bar->name) : 0) + (bar->hover ? strlen(bar->hover) : 0);
        labelled[order[i]] = true;
    }
    return labelled;
}

static void write_data(FILE *out, const struct lp_chart *chart, double origin, double unit)
{
    LP_AUTO(lp_freep) bool *labelled = choose_labelled(chart);
    double last = 0;
    fputs("<div class=\"data\" hidden>", out);
    for (size_t i = 0; i < chart->bar_count; i++) {
        const struct lp_bar *bar = &chart->bars[i];
        double from = round((bar->from - origin) / unit);
        fprintf(out, "%.0f\t%.0f\t%.0f", from - last, round(wait_of(bar) / unit),
                round((bar->to - bar->middle) / unit));
        last = from;
        if (labelled[i] || bar->tone == LP_TONE_BAD)
            fputs(bar->tone == LP_TONE_BAD ? "\t1" : "\t", out);
        if (labelled[i]) {
            lp_html_wrap(out, "\t", bar->name ? bar->name : "", "");
            lp_html_wrap(out, "\t", bar->hover, "");
        }
        fputc('\n', out);
    }
    fputs("</div>\n", out);
}

static void write_legend(FILE *out, const struct layout *layout)
{
    const struct lp_chart *chart = layout->chart;
    fputs("<ul class=\"legend\">\n", out);
    lp_strip_key(out, "waiting", "waiting");
    lp_strip_key(out, "running", "running");
    if (lp_strip_has_tone(chart, LP_TONE_BAD))
        lp_strip_key(out, "marked", chart->bad_means ? chart->bad_means : "critical path");
    if (layout->rows < chart->bar_count)
        lp_strip_key(out, "others", "the rest of a row's tasks, which waited less");
    if (chart->x.quantity == LP_QUANTITY_TIME)
        fprintf(out, "<li>From %s UTC</li>\n",
                lp_quantity_label(layout->scale.low, LP_QUANTITY_TIME).text);
    fputs("</ul>\n", out);
}

void lp_html_gantt(FILE *out, const struct lp_chart *chart)
{
    double low = NAN, high = NAN;
    for (size_t i = 0; i < chart->bar_count; i++) {
        low = fmin(low, chart->bars[i].from);
        high = fmax(high, chart->bars[i].to);
    }
    struct layout layout = {.chart = chart, .rows = LP_MIN(chart->bar_count, ROWS_MAX)};
    lp_strip_init(&layout.scale, &chart->x, low, high);

    double second = chart->x.quantity == LP_QUANTITY_DURATION ? 1e9 : 1;
    double span = layout.scale.high - layout.scale.low;
    double unit = pow(10, ceil(log10(span)) - (chart->bar_count > PRECISE_MAX ? 6 : 9));
    fprintf(out,
            "<div class=\"gantt\" data-origin=\"%.6f\" data-unit=\"%g\" data-width=\"%d\" "
            "data-rows=\"%d\" data-named=\"%d\"%s>\n",
            low / second, unit / second, WIDTH, ROWS_MAX, NAMED_MAX,
            chart->x.quantity == LP_QUANTITY_TIME ? " data-clock" : "");
    write_picture(out, &layout);
    write_data(out, chart, low, unit);
    write_legend(out, &layout);
    fputs("</div>\n", out);
    lp_pixel_scale_done(&layout.scale);
}
