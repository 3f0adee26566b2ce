/* What a report says about one result, in no particular format: findings, tables and charts. */
#pragma once

#include <stdint.h>

#include "report/words.h"

/* How a finding, a table row or a point should strike the reader. */

enum lp_tone {
    LP_TONE_PLAIN,
    LP_TONE_GOOD,
    LP_TONE_DOUBT,
    LP_TONE_BAD,
};

/* A table of typed cells. It is filled row by row, and each cell names its column, so that a
 * heading and its values are written in one place. The first row defines the columns. */

enum lp_cell_kind {
    LP_CELL_TEXT,
    LP_CELL_COUNT,
    LP_CELL_FIGURE,
};

struct lp_cell {
    enum lp_cell_kind kind;
    char *text; /* As people read it, whatever the kind. */
    struct lp_figure figure;
};

struct lp_column {
    char *name;
    bool numeric;  /* Set flush right. */
    bool optional; /* May be left out where there is no room. */
    bool prose;    /* Long text, which may be wrapped. Only the last column can be. */
};

struct lp_table_row {
    enum lp_tone tone;
    struct lp_cell *cells;
    size_t cell_count;
};

struct lp_table {
    char *title; /* May be NULL. */
    bool detail; /* Shown only where there is room, or on request. */
    struct lp_column *columns;
    size_t column_count;
    struct lp_table_row *rows;
    size_t row_count;
};

void lp_table_done(struct lp_table *table);
void lp_table_add_row(struct lp_table *table, enum lp_tone tone);
/* Leaves only the columns. */
void lp_table_clear(struct lp_table *table);
/* Each adds a cell to the last row and gives its column, borrowed until the next call. */
struct lp_column *lp_table_put_text(struct lp_table *table, const char *column, const char *format,
                                    ...) LP_PRINTF(3, 4);
struct lp_column *lp_table_put_count(struct lp_table *table, const char *column, uint64_t count);
struct lp_column *lp_table_put_figure(struct lp_table *table, const char *column,
                                      struct lp_figure figure);
struct lp_column *lp_table_put_number(struct lp_table *table, const char *column, double value,
                                      enum lp_quantity quantity);

/* The marks that a reader needs explained. */
struct lp_marks {
    bool at_least, scarce;
};
/* Adds those that a column uses. */
void lp_table_find_marks(const struct lp_table *table, size_t column, struct lp_marks *marks);

/* What a chart shows, in the data's own units. Pixels and colours are the renderer's. */

enum lp_axis_scale {
    LP_AXIS_LINEAR, /* From zero, unless it has ticks of its own. */
    LP_AXIS_LOG,
    LP_AXIS_RANGE, /* Linear, over little more than its values. */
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
    LP_CHART_WATERFALL, /* A row for each, with its name set in by `depth`. */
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
    struct lp_ticks rules;  /* Places on x to point out. */
    struct lp_ticks limits; /* Places on y; see lp_chart_add_limit(). */
    struct {
        double from, to;
    } span;        /* If from < to, what x covers in place of its points' range. */
    bool is_strip; /* Low and as wide as the page, to line up with the strips beside it. */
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
/* Draws a limit across a plot. `whose` may be empty; those of one value share a line. */
void lp_chart_add_limit(struct lp_chart *chart, double at, const char *whose);
bool lp_chart_is_empty(const struct lp_chart *chart);

/* Keeps ticks by rising place, and only the first at each. */
void lp_ticks_add(struct lp_ticks *ticks, double at, const char *text);
void lp_ticks_done(struct lp_ticks *ticks);

/* All that a report says about one result, in no particular format. A view owns what it points
 * to, and a zeroed one is empty. Its text comes from lp_words(). */

struct lp_finding {
    enum lp_tone tone;
    char *text;      /* Whole sentences. */
    size_t bad_from; /* Unless 0, the text from this sentence on is bad news, whatever the tone. */
};

struct lp_fact {
    char *name;
    char *value;
};

/* Text to be shown as it is laid out: a command, a plan. */
struct lp_listing {
    char *title;
    struct lp_lines lines;
};

enum lp_check_outcome {
    LP_CHECK_PASSED,
    LP_CHECK_FAILED,
    LP_CHECK_UNDECIDED, /* It should have given an answer, and could not. */
    LP_CHECK_SKIPPED,
};

/* One thing that was judged, for a CI system's list of tests. */
struct lp_check {
    char *group, *name;
    enum lp_check_outcome outcome;
    char *detail;
};

/* Parts that nobody will read, and that need not be made where that is costly. */
struct lp_view_omissions {
    bool charts, records;
};

struct lp_view {
    struct lp_view_omissions omits; /* Set before it is filled. */
    char *title;
    char *target;     /* What was measured; may be NULL. */
    char *label;      /* Tells it from the other views of a report; NULL where it is alone. */
    char *method;     /* One sentence on how the figures were got; may be NULL. */
    bool is_abridged; /* By lp_view_abridge(). */
    struct lp_finding *findings;
    size_t finding_count;
    struct lp_lines warnings;
    struct lp_chart *charts;
    size_t chart_count;
    struct lp_table *tables;
    size_t table_count;
    struct lp_fact *facts;
    size_t fact_count;
    struct lp_listing *listings;
    size_t listing_count;
    struct lp_check *checks;
    size_t check_count;
    struct lp_table records; /* The raw figures, one observation a row, for programs. */
};

void lp_view_done(struct lp_view *view);
/* Frees all but the label and the headline, to stand for one result among very many. */
void lp_view_abridge(struct lp_view *view);
/* The first bad finding; or else the first, unless that is good and another is in doubt. NULL if
 * there is none. */
const struct lp_finding *lp_view_headline(const struct lp_view *view);
bool lp_view_has_bad_news(const struct lp_view *view);
void lp_view_add_finding(struct lp_view *view, enum lp_tone tone, const char *format, ...)
    LP_PRINTF(3, 4);
void lp_view_add_fact(struct lp_view *view, const char *name, const char *format, ...)
    LP_PRINTF(3, 4);
void lp_view_add_check(struct lp_view *view, enum lp_check_outcome outcome, const char *group,
                       const char *name, const char *format, ...) LP_PRINTF(5, 6);
void lp_view_add_listing(struct lp_view *view, const char *title, const char *text);
/* These take what the argument holds, and drop it if it has nothing to show. */
void lp_view_add_table(struct lp_view *view, struct lp_table *table);
void lp_view_add_chart(struct lp_view *view, struct lp_chart *chart);
