/* All that a report says about one result, in no particular format. A view owns what it points
 * to, and a zeroed one is empty. Its text comes from lp_words(). */
#pragma once

#include "report/view/chart.h"
#include "report/view/table.h"

struct lp_finding {
    enum lp_tone tone;
    char *text; /* Whole sentences. */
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
    char *label;  /* Tells it from the other views of a report; NULL where it is alone. */
    char *method; /* One sentence on how the figures were got; may be NULL. */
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
