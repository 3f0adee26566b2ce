/* The charts that are made of bars: trees, waterfalls, intervals and Gantt charts. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/html/page.h"
#include "report/html/pixel_scale.h"

/* What the charts of bars share. They are laid out in percent of the page's width, not in an SVG
 * that scales, so that their text can be read on a phone. */

/* A label this near an end, in percent, is set flush with its tick so as to stay inside. */
#define EDGE 4

/* Covers exactly `low` to `high`, from 0 to 100. */
static void init_percent_scale(struct lp_pixel_scale *scale, const struct lp_axis *axis, double low,
                               double high)
{
    lp_pixel_scale_init_exact(scale, axis->quantity, low, high);
    scale->to_px = 100;
}

/* An element over those values, left open after its attributes. */
static void open_bar(FILE *out, const struct lp_pixel_scale *scale, const char *class,
                     enum lp_tone tone, double from, double to)
{
    double left = lp_pixel_scale_place(scale, from);
    fprintf(out, "<div class=\"%s %s\" style=\"left:%.2f%%", class, lp_html_tone(tone), left);
    if (to > from)
        fprintf(out, ";width:%.2f%%", lp_pixel_scale_place(scale, to) - left);
    fputc('"', out);
}

static void write_ruler(FILE *out, const struct lp_pixel_scale *scale)
{
    fputs("<div class=\"ruler\">", out);
    for (size_t i = 0; i < scale->ticks.count; i++) {
        double at = lp_pixel_scale_place(scale, scale->ticks.items[i].at);
        const char *class = at < EDGE ? "first" : at > 100 - EDGE ? "last" : "";
        fprintf(out, "<span class=\"%s\" style=\"left:%.2f%%\"", class, at);
        lp_html_wrap(out, ">", scale->ticks.items[i].text, "</span>");
    }
    fputs("</div>\n", out);
}

/* An item of a legend; nothing if `meaning` is NULL. */
static void write_key(FILE *out, const char *classes, const char *meaning)
{
    if (!meaning)
        return;
    fprintf(out, "<li><span class=\"key %s\"></span>", classes);
    lp_html_wrap(out, "", meaning, "</li>\n");
}

static bool has_tone(const struct lp_chart *chart, enum lp_tone tone)
{
    for (size_t i = 0; i < chart->bar_count; i++)
        if (chart->bars[i].tone == tone)
            return true;
    return false;
}

static void fit_bars(struct lp_pixel_scale *scale, const struct lp_chart *chart)
{
    double low = NAN, high = NAN;
    for (size_t i = 0; i < chart->bar_count; i++) {
        low = fmin(low, chart->bars[i].from);
        high = fmax(high, chart->bars[i].to);
    }
    init_percent_scale(scale, &chart->x, low, high);
}

/* A tree of boxes, each under its parent and as wide as its share. */

static void write_level(FILE *out, const struct lp_chart *chart, const struct lp_pixel_scale *scale,
                        uint32_t depth)
{
    fputs("<div class=\"track\">", out);
    for (const struct lp_bar *bar = chart->bars; bar < chart->bars + chart->bar_count; bar++) {
        if (bar->depth != depth || !(bar->to > bar->from))
            continue;
        open_bar(out, scale, "box name", bar->tone, bar->from, bar->to);
        lp_html_wrap(out, " title=\"", bar->hover ? bar->hover : bar->name, "\"");
        lp_html_wrap(out, ">", bar->name, "</div>\n");
    }
    fputs("</div>\n", out);
}

void lp_html_tree(FILE *out, const struct lp_chart *chart)
{
    uint32_t deepest = 0;
    for (size_t i = 0; i < chart->bar_count; i++)
        deepest = LP_MAX(deepest, chart->bars[i].depth);
    LP_AUTO(lp_pixel_scale_done) struct lp_pixel_scale scale = {0};
    fit_bars(&scale, chart);
    for (uint32_t depth = 0; depth <= deepest; depth++)
        write_level(out, chart, &scale, depth);
    if (chart->x.title)
        write_ruler(out, &scale);

    fputs("<ul class=\"legend\">\n", out);
    lp_html_wrap(out, "<li>", chart->x.title, "</li>\n");
    write_key(out, "box bad", has_tone(chart, LP_TONE_BAD) ? chart->bad_means : NULL);
    write_key(out, "box doubt", has_tone(chart, LP_TONE_DOUBT) ? chart->doubt_means : NULL);
    fputs("</ul>\n", out);
}

/* Spans over time, a row for each. */

/* Deeper names are set in no further, or there would be no room for them. */
#define INDENT_MOST 16

void lp_html_waterfall(FILE *out, const struct lp_chart *chart)
{
    LP_AUTO(lp_pixel_scale_done) struct lp_pixel_scale scale = {0};
    fit_bars(&scale, chart);
    fputs("<div class=\"rows waterfall\">\n", out);
    for (const struct lp_bar *bar = chart->bars; bar < chart->bars + chart->bar_count; bar++) {
        fprintf(out, "<div class=\"name\" style=\"padding-left:%.1frem\"",
                0.5 * LP_MIN(bar->depth, INDENT_MOST));
        lp_html_wrap(out, " title=\"", bar->name, "\"");
        lp_html_wrap(out, ">", bar->name, "</div>");
        fputs("<div class=\"track\"", out);
        lp_html_wrap(out, " title=\"", bar->hover, "\"");
        fputc('>', out);
        open_bar(out, &scale, "span", bar->tone, bar->from, bar->to);
        fputs("></div></div>\n", out);
    }
    write_ruler(out, &scale);
    fputs("</div>\n<ul class=\"legend\">\n", out);
    lp_html_wrap(out, "<li>", chart->x.title, "</li>\n");
    write_key(out, "span bad", has_tone(chart, LP_TONE_BAD) ? chart->bad_means : NULL);
    write_key(out, "span plain", has_tone(chart, LP_TONE_PLAIN) ? "beside it" : NULL);
    write_key(out, "span doubt", has_tone(chart, LP_TONE_DOUBT) ? chart->doubt_means : NULL);
    fputs("</ul>\n", out);
}

/* Estimates with their intervals, a row for each, against the bands that judge them. */

/* One wild row may stretch the axis to this many times the farthest band, and is then cut off. */
#define REACH 4

static void fit_intervals(struct lp_pixel_scale *scale, const struct lp_chart *chart)
{
    double low = 0, high = 0, band = NAN;
    for (const struct lp_bar *bar = chart->bars; bar < chart->bars + chart->bar_count; bar++) {
        const double values[] = {bar->from, bar->middle, bar->to, bar->doubt_from, bar->bad_from};
        for (size_t i = 0; i < LP_COUNT(values); i++) {
            low = isfinite(values[i]) ? fmin(low, values[i]) : low;
            high = isfinite(values[i]) ? fmax(high, values[i]) : high;
        }
        band = fmax(band, fmax(bar->doubt_from, bar->bad_from));
    }
    if (band > 0) {
        low = fmax(low, -REACH * band);
        high = fmin(high, REACH * band);
    }
    double margin = 0.1 * (high - low);
    init_percent_scale(scale, &chart->x, low - margin, high + margin);
}

static void write_piece(FILE *out, const struct lp_pixel_scale *scale, const char *class,
                        enum lp_tone tone, double from, double to)
{
    if (isnan(from))
        return;
    open_bar(out, scale, class, tone, from, to);
    fputs("></div>", out);
}

static void write_interval(FILE *out, const struct lp_pixel_scale *scale, const struct lp_bar *bar)
{
    lp_html_wrap(out, "<div class=\"label\">", bar->name, "</div>");
    fputs("<div class=\"track\"", out);
    lp_html_wrap(out, " title=\"", bar->hover, "\"");
    fputc('>', out);
    write_piece(out, scale, "zone", LP_TONE_DOUBT, bar->doubt_from, INFINITY);
    write_piece(out, scale, "zone", LP_TONE_BAD, bar->bad_from, INFINITY);
    write_piece(out, scale, "zero", LP_TONE_PLAIN, 0, 0);
    if (bar->to > bar->from)
        write_piece(out, scale, "whisker", bar->tone, bar->from, bar->to);
    write_piece(out, scale, "estimate", bar->tone, bar->middle, bar->middle);
    fputs("</div>\n", out);
}

void lp_html_intervals(FILE *out, const struct lp_chart *chart)
{
    LP_AUTO(lp_pixel_scale_done) struct lp_pixel_scale scale = {0};
    fit_intervals(&scale, chart);
    bool is_cut = false;
    fputs("<div class=\"rows\">\n", out);
    for (size_t i = 0; i < chart->bar_count; i++) {
        write_interval(out, &scale, &chart->bars[i]);
        is_cut |= fmax(chart->bars[i].to, chart->bars[i].middle) > scale.high ||
                  fmin(chart->bars[i].from, chart->bars[i].middle) < scale.low;
    }
    write_ruler(out, &scale);
    fputs("</div>\n<ul class=\"legend\">\n", out);
    lp_html_wrap(out, "<li>", chart->x.title, "</li>\n");
    write_key(out, "zone doubt", chart->doubt_means ? chart->doubt_means : "warns");
    write_key(out, "zone bad", chart->bad_means ? chart->bad_means : "fails");
    if (is_cut)
        fputs("<li>What touches an end of the axis goes beyond it.</li>\n", out);
    fputs("</ul>\n", out);
}

/* Tasks over time. Where there are more tasks than rows of pixels, a row shows the one that waited
 * longest over the span of the rest, so that no long wait is lost. gantt.js adds zoom and hover. */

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

static void write_gantt_row(FILE *out, const struct layout *layout, enum layer layer, size_t row)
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
            write_gantt_row(out, layout, layer, row);
        fputs("\"/>\n", out);
    }
    fputs("</svg></div>\n", out);
    write_ruler(out, &layout->scale);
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
    write_key(out, "waiting", "waiting");
    write_key(out, "running", "running");
    if (has_tone(chart, LP_TONE_BAD))
        write_key(out, "marked", chart->bad_means ? chart->bad_means : "critical path");
    if (layout->rows < chart->bar_count)
        write_key(out, "others", "the rest of a row's tasks, which waited less");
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
    init_percent_scale(&layout.scale, &chart->x, low, high);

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
