/* What a chart shows, in the data's own units. Pixels and colours are the renderer's. */
#pragma once

#include <stdint.h>

#include "report/view/figure.h"
#include "report/view/tone.h"
#include "report/view/words.h"

enum lp_axis_scale {
    LP_AXIS_LINEAR, /* From zero, unless it has ticks of its own. */
    LP_AXIS_LOG,
};

/* A named place on an axis. */
struct lp_tick {
    double at;
    char *text;
};

struct lp_ticks {
    struct lp_tick *items;
    size_t count;
};

struct lp_axis {
    char *title;
    enum lp_axis_scale scale;
    enum lp_quantity quantity;
    bool whole;            /* It counts things, so no tick falls between two numbers. */
    struct lp_ticks ticks; /* With none, the renderer picks round ones. */
};

struct lp_point {
    double x, y;
    double low, high;       /* The spread of y; none unless low < high. */
    double x_end;           /* Of a bar, which begins at x. */
    struct lp_figure shade; /* In a heat map, the cell's value. */
    enum lp_tone tone;
    bool after_gap; /* Not joined to the point before: nothing was measured between them. */
    char *hover;    /* NULL for just its x and y. */
};

enum lp_series_style {
    LP_SERIES_LINE,  /* Marked points, joined. */
    LP_SERIES_DOTS,  /* Marked points with no order between them. */
    LP_SERIES_CURVE, /* Joined, and marked only where the tone is not plain. */
    LP_SERIES_GUIDE, /* Something to compare with, such as what was asked for. */
    LP_SERIES_CLOUD, /* Many small dots: raw samples. */
    LP_SERIES_BAND,  /* A curve through y, shaded from low to high: a fit and its interval. */
    LP_SERIES_BARS,  /* A histogram. */
};

struct lp_series {
    char *name;
    enum lp_series_style style;
    bool is_fitted; /* Its points only trace a curve, and are no figures to show on hovering. */
    struct lp_point *points;
    size_t point_count;
};

enum lp_chart_kind {
    LP_CHART_PLOT,
    LP_CHART_HEAT_MAP, /* One series; x and y count the axes' ticks from 0. */
    /* These draw `bars` along the x axis, and no series. */
    LP_CHART_TREE,      /* A box for each bar, `depth` rows down. */
    LP_CHART_INTERVALS, /* A row for each: an estimate at `middle`, against its own bands. */
    LP_CHART_GANTT,     /* A row for each: waiting until `middle`, then running. Bad is marked. */
};

struct lp_bar {
    char *name;
    char *hover; /* May be NULL. A Gantt shows it after the name, the wait and the run. */
    double from, middle, to;
    double doubt_from, bad_from; /* Of an interval: where each band begins; NAN for none. */
    uint32_t depth;
    enum lp_tone tone;
};

struct lp_chart {
    enum lp_chart_kind kind;
    char *title;
    char *caption; /* May be NULL. */
    struct lp_axis x, y;
    struct lp_series *series;
    size_t series_count;
    size_t lead_series;  /* The one that stands for the chart when results are overlaid. */
    struct lp_bar *bars; /* In the order they are drawn. */
    size_t bar_count;
    struct lp_ticks rules; /* Places on x to point out. */
    /* What a point of that tone means here. Static text. */
    const char *bad_means, *doubt_means;
};

void lp_chart_done(struct lp_chart *chart);
/* Borrowed until the next series is added. */
struct lp_series *lp_chart_add_series(struct lp_chart *chart, enum lp_series_style style,
                                      const char *name);
/* Takes the hover text. A point that was not measured is dropped; the rest are kept by rising x. */
void lp_series_add(struct lp_series *series, struct lp_point point);
/* Takes the name and the hover text. */
void lp_chart_add_bar(struct lp_chart *chart, struct lp_bar bar);
bool lp_chart_is_empty(const struct lp_chart *chart);

/* Keeps ticks by rising place, and only the first at each. */
void lp_ticks_add(struct lp_ticks *ticks, double at, const char *text);
void lp_ticks_done(struct lp_ticks *ticks);
