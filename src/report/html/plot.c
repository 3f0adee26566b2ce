/* Lines and points. Series differ in shape as well as colour, and so do doubtful and bad points. */
#include <math.h>

#include "report/html/assets.h"
#include "report/html/charts.h"
#include "report/html/frame.h"
#include "report/html/markup.h"

/* Paths that start from the point's middle. */
static const char *const shapes[LP_HTML_COLOURS] = {
    "m-3.6 0a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0",
    "m-3.2-3.2h6.4v6.4h-6.4z",
    "m0-4.4l4.2 7.4h-8.4z",
    "m0-4.4l4.4 4.4l-4.4 4.4l-4.4-4.4z",
    "m0 4.4l4.2-7.4h-8.4z",
    "m4.4 0l-7.4 4.2v-8.4z",
};
static const char cross[] = "m-4.5-4.5l9 9m0-9l-9 9";

#define HOVERS_MAX 60
/* Of a curve whose lone points get markers. Those of a longer one are dots, which cost less. */
#define SHORT_CURVE 200

/* One series of a chart, being drawn. */
struct drawing {
    const struct lp_chart *chart;
    const struct lp_frame *frame;
    const struct lp_series *series;
    size_t index;
};

static void fit(struct lp_frame *frame, const struct lp_chart *chart)
{
    double left = NAN, right = NAN, bottom = NAN, top = NAN;
    for (size_t i = 0; i < chart->series_count; i++) {
        for (size_t j = 0; j < chart->series[i].point_count; j++) {
            const struct lp_point *point = &chart->series[i].points[j];
            bool spread = point->low < point->high;
            if (point->x > 0 || chart->x.scale != LP_AXIS_LOG)
                left = fmin(left, point->x);
            right = fmax(right, chart->series[i].style == LP_SERIES_BARS ? point->x_end : point->x);
            double low = spread ? point->low : point->y;
            if (low > 0 || chart->y.scale != LP_AXIS_LOG)
                bottom = fmin(bottom, low);
            top = fmax(top, spread ? point->high : point->y);
        }
    }
    lp_pixel_scale_init(&frame->x, &chart->x, left, right);
    lp_pixel_scale_init(&frame->y, &chart->y, bottom, top);
}

static void write_rules(FILE *out, const struct lp_frame *frame, const struct lp_ticks *rules)
{
    double taken_px = -INFINITY;
    for (size_t i = 0; i < rules->count; i++) {
        double x = lp_pixel_scale_place(&frame->x, rules->items[i].at);
        fprintf(out, "<path class=\"rule\" d=\"M%.1f %.1fV%.1f\"/>\n", x, frame->y.from_px,
                frame->y.to_px - 3);
        double half = lp_frame_text_px(rules->items[i].text) / 2 + 3;
        if (x - half < taken_px) /* It would touch the label before it. */
            continue;
        lp_frame_text(out, x, frame->y.to_px - 7, "class=\"middle strong\"", rules->items[i].text);
        taken_px = x + half;
    }
}

static void write_marker(FILE *out, double x, double y, size_t series, enum lp_tone tone)
{
    if (tone == LP_TONE_BAD)
        fprintf(out, "<path class=\"cross\" d=\"M%.1f %.1f%s\"/>", x, y, cross);
    else
        fprintf(out, "<path class=\"%s\" d=\"M%.1f %.1f%s\"/>",
                tone == LP_TONE_DOUBT ? "hollow" : "solid", x, y, shapes[series % LP_HTML_COLOURS]);
}

/* A point with no words of its own gives its two values. */
static void write_hover(FILE *out, const struct drawing *drawing, const struct lp_point *point)
{
    const struct lp_chart *chart = drawing->chart;
    fprintf(out, "<circle class=\"hover\" cx=\"%.1f\" cy=\"%.1f\" r=\"8\">",
            lp_pixel_scale_place(&drawing->frame->x, point->x),
            lp_pixel_scale_place(&drawing->frame->y, point->y));
    LP_AUTO(lp_freep)
    char *values = lp_format("%s: %s at %s", drawing->series->name,
                             lp_quantity_label(point->y, chart->y.quantity).text,
                             lp_quantity_label(point->x, chart->x.quantity).text);
    lp_html_wrap(out, "<title>", point->hover ? point->hover : values, "</title></circle>\n");
}

/* Of a long series, only the highest among each few neighbours, to keep the page small. */
static void write_hovers(FILE *out, const struct drawing *drawing)
{
    const struct lp_series *series = drawing->series;
    size_t few = (series->point_count + HOVERS_MAX - 1) / HOVERS_MAX;
    const struct lp_point *highest = NULL;
    for (size_t i = 0; i < series->point_count; i++) {
        const struct lp_point *point = &series->points[i];
        highest = !highest || point->y > highest->y ? point : highest;
        if (point->hover)
            write_hover(out, drawing, point);
        if ((i + 1) % few != 0 && i + 1 < series->point_count)
            continue;
        if (!highest->hover && !series->is_fitted)
            write_hover(out, drawing, highest);
        highest = NULL;
    }
}

static void write_point(FILE *out, const struct drawing *drawing, const struct lp_point *point,
                        bool marked)
{
    const struct lp_frame *frame = drawing->frame;
    double x = lp_pixel_scale_place(&frame->x, point->x);
    if (point->low < point->high && drawing->series->style != LP_SERIES_BAND)
        fprintf(out, "<path class=\"spread\" d=\"M%.1f %.1fh8m-4 0V%.1fm-4 0h8\"/>", x - 4,
                lp_pixel_scale_place(&frame->y, point->low),
                lp_pixel_scale_place(&frame->y, point->high));
    if (marked || point->tone != LP_TONE_PLAIN)
        write_marker(out, x, lp_pixel_scale_place(&frame->y, point->y), drawing->index,
                     point->tone);
}

static void write_line(FILE *out, const struct lp_frame *frame, const struct lp_series *series)
{
    fputs("<path class=\"line\" d=\"", out);
    for (size_t i = 0; i < series->point_count; i++)
        fprintf(out, i && !series->points[i].after_gap ? "L%.1f %.1f" : "M%.1f %.1fh0",
                lp_pixel_scale_place(&frame->x, series->points[i].x),
                lp_pixel_scale_place(&frame->y, series->points[i].y));
    fputs("\"/>\n", out);
}

static void open_series(FILE *out, const struct lp_series *series, size_t index)
{
    if (series->style == LP_SERIES_GUIDE)
        fputs("<g class=\"guide\">", out);
    else
        fprintf(out, "<g class=\"c%zu\">", index % LP_HTML_COLOURS);
}

static void write_band(FILE *out, const struct lp_frame *frame, const struct lp_series *series)
{
    fputs("<path class=\"band\" d=\"", out);
    for (size_t i = 0, count = series->point_count; i < 2 * count; i++) {
        const struct lp_point *point = &series->points[i < count ? i : 2 * count - 1 - i];
        double edge = i < count ? point->high : point->low;
        fprintf(out, "%c%.1f %.1f", i ? 'L' : 'M', lp_pixel_scale_place(&frame->x, point->x),
                lp_pixel_scale_place(&frame->y, point->low < point->high ? edge : point->y));
    }
    fputs("z\"/>\n", out);
}

/* Joined to no other, so that the line shows only a speck. */
static bool is_lone(const struct lp_series *series, size_t i)
{
    return (i == 0 || series->points[i].after_gap) &&
           (i + 1 == series->point_count || series->points[i + 1].after_gap);
}

static void write_cloud(FILE *out, const struct lp_frame *frame, const struct lp_series *series)
{
    fputs("<path class=\"cloud\" d=\"", out);
    for (size_t i = 0; i < series->point_count; i++)
        if (series->style == LP_SERIES_CLOUD || is_lone(series, i))
            fprintf(out, "M%.1f %.1fh0", lp_pixel_scale_place(&frame->x, series->points[i].x),
                    lp_pixel_scale_place(&frame->y, series->points[i].y));
    fputs("\"/>\n", out);
}

static void write_column(FILE *out, const struct lp_frame *frame, const struct lp_point *point)
{
    double left = lp_pixel_scale_place(&frame->x, point->x);
    /* One count among a million still shows. */
    double top = fmin(lp_pixel_scale_place(&frame->y, point->y), frame->y.from_px - 2);
    if (!(point->y > 0))
        return;
    fprintf(out, "<path class=\"column\" d=\"M%.1f %.1fV%.1fH%.1fV%.1fz\">", left, frame->y.from_px,
            top, fmax(lp_pixel_scale_place(&frame->x, point->x_end), left + 1.5), frame->y.from_px);
    lp_html_wrap(out, "<title>", point->hover, "</title>");
    fputs("</path>\n", out);
}

static bool is_joined(const struct lp_series *series)
{
    return series->style != LP_SERIES_DOTS && series->style != LP_SERIES_CLOUD &&
           series->style != LP_SERIES_BARS;
}

static bool is_marked(const struct lp_series *series)
{
    return series->style == LP_SERIES_LINE || series->style == LP_SERIES_DOTS;
}

/* A curve has a marker at its end, by which the legend names it. */
static bool marks_curve(const struct lp_series *series, size_t i)
{
    return series->style == LP_SERIES_CURVE &&
           (i + 1 == series->point_count ||
            (series->point_count <= SHORT_CURVE && is_lone(series, i)));
}

static void write_series(FILE *out, const struct drawing *drawing)
{
    const struct lp_series *series = drawing->series;
    open_series(out, series, drawing->index);
    if (series->style == LP_SERIES_BAND)
        write_band(out, drawing->frame, series);
    if (series->style == LP_SERIES_CLOUD ||
        (series->style == LP_SERIES_CURVE && series->point_count > SHORT_CURVE))
        write_cloud(out, drawing->frame, series);
    if (is_joined(series))
        write_line(out, drawing->frame, series);
    for (size_t i = 0; i < series->point_count; i++) {
        if (series->style == LP_SERIES_BARS)
            write_column(out, drawing->frame, &series->points[i]);
        else
            write_point(out, drawing, &series->points[i],
                        is_marked(series) || marks_curve(series, i));
    }
    if (series->style != LP_SERIES_BARS)
        write_hovers(out, drawing);
    fputs("</g>\n", out);
}

/* The first is drawn on top, but bars under all the rest, which they would hide. */
static void write_all_series(FILE *out, const struct lp_chart *chart, const struct lp_frame *frame)
{
    for (int bars = 1; bars >= 0; bars--) {
        for (size_t i = chart->series_count; i-- > 0;) {
            const struct lp_series *series = &chart->series[i];
            if (series->point_count > 0 && (series->style == LP_SERIES_BARS) == bars)
                write_series(out, &(struct drawing){chart, frame, series, i});
        }
    }
}

static void write_series_key(FILE *out, const struct lp_series *series, size_t index)
{
    fputs("<li><svg viewBox=\"0 0 24 12\">", out);
    open_series(out, series, index);
    if (series->style == LP_SERIES_BAND || series->style == LP_SERIES_BARS)
        fprintf(out, "<path class=\"%s\" d=\"M1 0h22v12h-22z\"/>",
                series->style == LP_SERIES_BAND ? "band" : "solid");
    if (series->style == LP_SERIES_CLOUD)
        fputs("<path class=\"cloud\" d=\"M6 8h0M12 4h0M18 7h0\"/>", out);
    if (is_joined(series))
        fputs("<path class=\"line\" d=\"M1 6h22\"/>", out);
    if (is_marked(series) || series->style == LP_SERIES_CURVE)
        write_marker(out, 12, 6, index, LP_TONE_PLAIN);
    lp_html_wrap(out, "</g></svg>", series->name, "</li>\n");
}

static bool has_tone(const struct lp_chart *chart, enum lp_tone tone)
{
    for (size_t i = 0; i < chart->series_count; i++)
        for (size_t j = 0; j < chart->series[i].point_count; j++)
            if (chart->series[i].points[j].tone == tone)
                return true;
    return false;
}

static void write_tone_key(FILE *out, const struct lp_chart *chart, enum lp_tone tone,
                           const char *meaning)
{
    if (!meaning || !has_tone(chart, tone))
        return;
    fputs("<li><svg viewBox=\"0 0 24 12\">", out);
    write_marker(out, 16, 6, 0, tone);
    lp_html_wrap(out, "</svg>", meaning, "</li>\n");
}

void lp_html_plot(FILE *out, const struct lp_chart *chart)
{
    struct lp_frame frame;
    fit(&frame, chart);
    lp_frame_open(out, &frame, chart, true);
    write_rules(out, &frame, &chart->rules);
    write_all_series(out, chart, &frame);
    lp_frame_close(out, &frame);

    fputs("<ul class=\"legend\">\n", out);
    for (size_t i = 0; i < chart->series_count; i++)
        if (chart->series[i].point_count > 0)
            write_series_key(out, &chart->series[i], i);
    write_tone_key(out, chart, LP_TONE_BAD, chart->bad_means);
    write_tone_key(out, chart, LP_TONE_DOUBT, chart->doubt_means);
    fputs("</ul>\n", out);
}
