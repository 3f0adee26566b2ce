/* The charts that are drawn in SVG: plots and heat maps. */
#include <math.h>
#include <string.h>

#include "report/html/page.h"
#include "report/html/pixel_scale.h"

/* What every chart has around its data: the SVG element, the axes and their labels. */

/* The usual advance of a character in a chart, for judging what fits. */
#define FRAME_CHARACTER_PX 7.5

/* In the units of the view box, which the page scales to fit. */
struct layout {
    int width, height;
    int left; /* 0 for as much as the labels need. */
    const char *attributes;
};

static const struct layout usual = {440, 290, 0, ""};
/* A strip is drawn twice, since one picture would scale its text out of all use. */
static const struct layout wide_strip = {1040, 170, 72, ""};
static const struct layout narrow_strip = {400, 190, 72, " class=\"narrow\""};

struct frame {
    struct layout layout;
    struct lp_pixel_scale x, y;
};

#define TOP 20
#define RIGHT 12
#define BOTTOM 26
#define LINE 16
/* Among more ticks than this, labels are picked from a crowd and would run together. */
#define CROWDED_TICKS 24

static double frame_text_px(const char *text)
{
    return (double)lp_words_width(text, strlen(text)) * FRAME_CHARACTER_PX;
}

/* `attributes` is markup. */
static void frame_text(FILE *out, double x_px, double y_px, const char *attributes,
                       const char *text)
{
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" %s", x_px, y_px, attributes);
    lp_html_wrap(out, ">", text, "</text>\n");
}

static double left_margin(const struct frame *frame, const struct lp_chart *chart)
{
    double widest = 0;
    for (size_t i = 0; i < frame->y.ticks.count; i++)
        widest = fmax(widest, frame_text_px(frame->y.ticks.items[i].text));
    return fmin(widest, frame->layout.width / 3.0) + 12 + (chart->y.title ? LINE + 4 : 0);
}

/* A label that would touch the one before it is left out. */
static void write_x_ticks(FILE *out, const struct frame *frame)
{
    double taken_px = -INFINITY;
    double marked_px = -INFINITY;
    const double gap_px = frame->x.ticks.count > CROWDED_TICKS ? 14 : 6;
    for (size_t i = 0; i < frame->x.ticks.count; i++) {
        const struct lp_tick *tick = &frame->x.ticks.items[i];
        double at = lp_pixel_scale_place(&frame->x, tick->at);
        double half = frame_text_px(tick->text) / 2;
        double middle = fmin(at, frame->layout.width - half);
        if (at < marked_px + 3)
            continue;
        marked_px = at;
        fprintf(out, "<path class=\"axis\" d=\"M%.1f %.1fv4\"/>\n", at, frame->y.from_px);
        if (middle - half < taken_px + gap_px)
            continue;
        frame_text(out, middle, frame->y.from_px + LINE + 2, "class=\"middle\"", tick->text);
        taken_px = middle + half;
    }
}

static void write_y_ticks(FILE *out, const struct frame *frame, bool grid)
{
    double taken_px = INFINITY;
    for (size_t i = 0; i < frame->y.ticks.count; i++) {
        const struct lp_tick *tick = &frame->y.ticks.items[i];
        double at = lp_pixel_scale_place(&frame->y, tick->at);
        if (at > taken_px - LINE)
            continue;
        if (grid)
            fprintf(out, "<path class=\"grid\" d=\"M%.1f %.1fH%.1f\"/>\n", frame->x.from_px, at,
                    frame->x.to_px);
        frame_text(out, frame->x.from_px - 7, at + 4, "class=\"end\"", tick->text);
        taken_px = at;
    }
}

/* Gives the scales their pixels, and writes all that lies behind the data. */
static void frame_open(FILE *out, struct frame *frame, const struct lp_chart *chart, bool grid)
{
    const struct layout *layout = &frame->layout;
    frame->x.from_px = layout->left ? layout->left : left_margin(frame, chart);
    frame->x.to_px = layout->width - RIGHT;
    frame->y.from_px =
        layout->height - BOTTOM - (chart->is_strip && !chart->x.title ? 0 : LINE + 2);
    frame->y.to_px = TOP;

    fprintf(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\"%s", layout->width, layout->height,
            layout->attributes);
    lp_html_wrap(out, " aria-label=\"", chart->title, "\">\n");
    write_y_ticks(out, frame, grid);
    write_x_ticks(out, frame);
    fprintf(out, "<path class=\"axis\" d=\"M%.1f %.1fH%.1f\"/>\n", frame->x.from_px,
            frame->y.from_px, frame->x.to_px);
    if (chart->x.title)
        frame_text(out, (frame->x.from_px + frame->x.to_px) / 2, layout->height - 6,
                   "class=\"middle\"", chart->x.title);
    if (chart->y.title)
        frame_text(out, -(frame->y.from_px + frame->y.to_px) / 2, LINE - 4,
                   "class=\"middle\" transform=\"rotate(-90)\"", chart->y.title);
}

/* Ends the SVG element and releases the scales. */
static void frame_close(FILE *out, struct frame *frame)
{
    fputs("</svg>\n", out);
    lp_pixel_scale_done(&frame->x);
    lp_pixel_scale_done(&frame->y);
}

/* Lines and points. Series differ in shape as well as colour, and so do doubtful and bad points. */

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
/* Beyond this many points, each few neighbours share a marker and a hover. */
#define MARKERS_MAX 250
/* Of a curve whose lone points get markers. Those of a longer one are dots, which cost less. */
#define SHORT_CURVE 200

/* One series of a chart, being drawn. */
struct drawing {
    const struct lp_chart *chart;
    const struct frame *frame;
    const struct lp_series *series;
    size_t index;
};

static void fit(struct frame *frame, const struct lp_chart *chart)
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
    for (size_t i = 0; i < chart->limits.count; i++) {
        bottom = fmin(bottom, chart->limits.items[i].at);
        top = fmax(top, chart->limits.items[i].at);
    }
    if (chart->span.from < chart->span.to) {
        left = chart->span.from;
        right = chart->span.to;
    }
    if (chart->is_strip && chart->x.quantity != LP_QUANTITY_TIME)
        lp_pixel_scale_init_exact(&frame->x, chart->x.quantity, left, right);
    else
        lp_pixel_scale_init(&frame->x, &chart->x, left, right);
    lp_pixel_scale_init(&frame->y, &chart->y, bottom, top);
}

static void write_rules(FILE *out, const struct frame *frame, const struct lp_chart *chart)
{
    const struct lp_ticks *rules = &chart->rules;
    double taken_px = -INFINITY;
    for (size_t i = 0; i < rules->count; i++) {
        double x = lp_pixel_scale_place(&frame->x, rules->items[i].at);
        fprintf(out, "<path class=\"rule\" d=\"M%.1f %.1fV%.1f\"/>\n", x, frame->y.from_px,
                frame->y.to_px - 3);
        double half = frame_text_px(rules->items[i].text) / 2 + 3;
        /* On a strip it names what begins there. */
        x = fmin(chart->is_strip ? x + half - 3 : x, frame->layout.width - half);
        if (x - half < taken_px) /* It would touch the label before it. */
            continue;
        frame_text(out, x, frame->y.to_px - 7, "class=\"middle strong\"", rules->items[i].text);
        taken_px = x + half;
    }
}

/* A label stands above its line, or below it at the top or where the one before it is in the way.
 */
static void write_limits(FILE *out, const struct frame *frame, const struct lp_chart *chart)
{
    double taken_px = frame->y.to_px - 4;
    for (size_t i = chart->limits.count; i-- > 0;) {
        const struct lp_tick *limit = &chart->limits.items[i];
        const double y = lp_pixel_scale_place(&frame->y, limit->at);
        fprintf(out, "<path class=\"limit\" d=\"M%.1f %.1fH%.1f\"/>\n", frame->x.from_px, y,
                frame->x.to_px);
        LP_AUTO(lp_freep)
        char *text = lp_format("%s%slimit %s", lp_words_shorten(limit->text, 24).text,
                               *limit->text ? ": " : "",
                               lp_quantity_label(limit->at, chart->y.quantity).text);
        taken_px = y - 4 >= taken_px + LINE - 3 ? y - 4 : fmax(y, taken_px) + LINE - 3;
        frame_text(out, frame->x.from_px + 4, taken_px, "class=\"limit\"", text);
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
    const bool is_long =
        series->point_count > (drawing->chart->is_strip ? HOVERS_MAX : MARKERS_MAX);
    const struct lp_point *highest = NULL;
    for (size_t i = 0; i < series->point_count; i++) {
        const struct lp_point *point = &series->points[i];
        highest = !highest || point->y > highest->y ? point : highest;
        if (point->hover && !is_long)
            write_hover(out, drawing, point);
        if ((i + 1) % few != 0 && i + 1 < series->point_count)
            continue;
        if (highest->hover ? is_long : !series->is_fitted)
            write_hover(out, drawing, highest);
        highest = NULL;
    }
}

static void write_point(FILE *out, const struct drawing *drawing, const struct lp_point *point,
                        bool marked)
{
    const struct frame *frame = drawing->frame;
    double x = lp_pixel_scale_place(&frame->x, point->x);
    if (point->low < point->high && drawing->series->style != LP_SERIES_BAND)
        fprintf(out, "<path class=\"spread\" d=\"M%.1f %.1fh8m-4 0V%.1fm-4 0h8\"/>", x - 4,
                lp_pixel_scale_place(&frame->y, point->low),
                lp_pixel_scale_place(&frame->y, point->high));
    if (marked || point->tone != LP_TONE_PLAIN)
        write_marker(out, x, lp_pixel_scale_place(&frame->y, point->y), drawing->index,
                     point->tone);
}

static void write_line(FILE *out, const struct frame *frame, const struct lp_series *series)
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

static void write_band(FILE *out, const struct frame *frame, const struct lp_series *series)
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

static void write_cloud(FILE *out, const struct frame *frame, const struct lp_series *series)
{
    fputs("<path class=\"cloud\" d=\"", out);
    for (size_t i = 0; i < series->point_count; i++)
        if (series->style != LP_SERIES_CURVE || is_lone(series, i))
            fprintf(out, "M%.1f %.1fh0", lp_pixel_scale_place(&frame->x, series->points[i].x),
                    lp_pixel_scale_place(&frame->y, series->points[i].y));
    fputs("\"/>\n", out);
}

static void write_column(FILE *out, const struct frame *frame, const struct lp_point *point)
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
        (series->style == LP_SERIES_DOTS && series->point_count > MARKERS_MAX) ||
        (series->style == LP_SERIES_CURVE && series->point_count > SHORT_CURVE))
        write_cloud(out, drawing->frame, series);
    if (is_joined(series))
        write_line(out, drawing->frame, series);
    const size_t few = (series->point_count + MARKERS_MAX - 1) / MARKERS_MAX;
    size_t next[LP_TONE_BAD + 1] = {0}; /* By tone, so that a rare one is never left out. */
    for (size_t i = 0; i < series->point_count; i++) {
        const struct lp_point *point = &series->points[i];
        if (series->style == LP_SERIES_BARS) {
            write_column(out, drawing->frame, point);
        } else if (i >= next[point->tone] || marks_curve(series, i)) {
            write_point(out, drawing, point, is_marked(series) || marks_curve(series, i));
            next[point->tone] = i + few;
        }
    }
    if (series->style != LP_SERIES_BARS)
        write_hovers(out, drawing);
    fputs("</g>\n", out);
}

/* The first is drawn on top, but bars under all the rest, which they would hide. */
static void write_all_series(FILE *out, const struct lp_chart *chart, const struct frame *frame)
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

static void write_picture(FILE *out, const struct lp_chart *chart, struct layout layout)
{
    struct frame frame = {.layout = layout};
    fit(&frame, chart);
    frame_open(out, &frame, chart, true);
    write_rules(out, &frame, chart);
    write_all_series(out, chart, &frame);
    write_limits(out, &frame, chart);
    frame_close(out, &frame);
}

void lp_html_plot(FILE *out, const struct lp_chart *chart)
{
    write_picture(out, chart, chart->is_strip ? wide_strip : usual);
    if (chart->is_strip)
        write_picture(out, chart, narrow_strip);

    fputs("<ul class=\"legend\">\n", out);
    for (size_t i = 0; i < chart->series_count; i++)
        if (chart->series[i].point_count > 0)
            write_series_key(out, &chart->series[i], i);
    write_tone_key(out, chart, LP_TONE_BAD, chart->bad_means);
    write_tone_key(out, chart, LP_TONE_DOUBT, chart->doubt_means);
    fputs("</ul>\n", out);
}

/* A grid of cells in one hue, darker for more, so that it reads without colour vision. */

/* Values that span more than this factor are shaded by their logarithm. */
#define LOG_SPAN 20

struct shading {
    double low, high;
    bool log;
};

static struct shading shading_of(const struct lp_series *cells)
{
    struct shading shading = {NAN, NAN, false};
    for (size_t i = 0; i < cells->point_count; i++) {
        shading.low = fmin(shading.low, cells->points[i].shade.value);
        shading.high = fmax(shading.high, cells->points[i].shade.value);
    }
    shading.log = shading.low > 0 && shading.high > LOG_SPAN * shading.low;
    /* From zero, so that values a hair apart do not take the two ends of the range. */
    if (!shading.log)
        shading.low = 0;
    return shading;
}

/* From 0 to 1. */
static double depth_of(struct shading shading, double value)
{
    if (shading.log)
        return log(value / shading.low) / log(shading.high / shading.low);
    return shading.high > 0 ? value / shading.high : 0;
}

static void write_colour(FILE *out, double depth)
{
    fprintf(out, "hsl(208,70%%,%.0f%%)", 93 - 70 * depth);
}

static void write_cell(FILE *out, const struct frame *frame, struct shading shading,
                       const struct lp_point *cell)
{
    double x = lp_pixel_scale_place(&frame->x, cell->x - 0.5);
    double y = lp_pixel_scale_place(&frame->y, cell->y + 0.5);
    double width = lp_pixel_scale_place(&frame->x, cell->x + 0.5) - x;
    double height = lp_pixel_scale_place(&frame->y, cell->y - 0.5) - y;
    double depth = isfinite(cell->shade.value) ? depth_of(shading, cell->shade.value) : 0;

    fputs(depth > 0.65 ? "<g class=\"cell deep\">" : "<g class=\"cell\">", out);
    lp_html_wrap(out, "<title>", cell->hover, "</title>");
    fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"", x, y, width,
            height);
    if (isfinite(cell->shade.value))
        write_colour(out, depth);
    else
        fputs("#bbb", out);
    fputs("\"/>", out);
    if (cell->tone == LP_TONE_BAD)
        fprintf(out, "<path class=\"cross\" d=\"M%.1f %.1fl6 6m0-6l-6 6\"/>", x + 4, y + 4);
    struct lp_label label = lp_figure_label(cell->shade);
    /* One size for all cells, or only the short labels would show. */
    double size = fmin(1, width / frame_text_px(" 00.0 ms "));
    LP_AUTO(lp_freep) char *attributes = lp_format("class=\"middle\" font-size=\"%.2fem\"", size);
    if (size >= 0.6 && height > 16)
        frame_text(out, x + width / 2, y + height / 2 + 4, attributes, label.text);
    fputs("</g>\n", out);
}

static void write_legend(FILE *out, const struct lp_chart *chart, struct shading shading)
{
    const struct lp_series *cells = chart->series;
    enum lp_quantity quantity = cells->points->shade.quantity;
    fprintf(out, "<ul class=\"legend\">\n<li>%s<span style=\"background:linear-gradient(90deg,",
            lp_quantity_label(shading.low, quantity).text);
    write_colour(out, 0);
    fputc(',', out);
    write_colour(out, 0.5);
    fputc(',', out);
    write_colour(out, 1);
    fprintf(out, ")\"></span>%s%s</li>\n", lp_quantity_label(shading.high, quantity).text,
            shading.log ? " (log scale)" : "");

    bool any_bad = false;
    for (size_t i = 0; i < cells->point_count; i++)
        any_bad |= cells->points[i].tone == LP_TONE_BAD;
    if (any_bad)
        lp_html_wrap(out, "<li>&#215; ", chart->bad_means, "</li>\n");
    fputs("</ul>\n", out);
}

void lp_html_heat_map(FILE *out, const struct lp_chart *chart)
{
    struct shading shading = shading_of(chart->series);
    struct frame frame = {.layout = usual};
    lp_pixel_scale_init_bands(&frame.x, &chart->x);
    lp_pixel_scale_init_bands(&frame.y, &chart->y);
    frame_open(out, &frame, chart, false);
    for (size_t i = 0; i < chart->series->point_count; i++)
        write_cell(out, &frame, shading, &chart->series->points[i]);
    frame_close(out, &frame);
    write_legend(out, chart, shading);
}
