/* Results, drawn for people and for programs. Each kind of result builds one view (view.h)
 * and every renderer draws any view, so no two formats can disagree. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "report/view.h"
#include "result/inputs.h"
#include "result/result.h"

/* An output format. A renderer draws views and knows nothing of the results behind them. */
struct lp_renderer {
    const char *name;
    const char *ending;             /* Of its files, besides its name; may be NULL. */
    struct lp_view_omissions omits; /* What it never draws. */
    /* About how many bytes it writes for a view. NULL if it draws any number of them whole;
     * otherwise it is given some of them abridged. */
    size_t (*size_of)(const struct lp_view *view);
    /* `details` asks for the detail tables in a format that leaves them out to stay short. */
    void (*write)(FILE *out, const struct lp_view *views, size_t count, bool details);
};

extern const struct lp_renderer lp_renderer_text;
extern const struct lp_renderer lp_renderer_csv;
extern const struct lp_renderer lp_renderer_html;
extern const struct lp_renderer lp_renderer_markdown;
extern const struct lp_renderer lp_renderer_junit;

/* Lists the files that a result was made from, with the records used and left out. The table is
 * a detail, unless some record was left out. */
void lp_inputs_add_table(struct lp_view *view, const struct lp_inputs *inputs);

/* Fills an empty view with what all kinds of result share, around what its own kind adds. The
 * view borrows nothing from the result. */
void lp_result_view(const struct lp_result *result, struct lp_view *view);

/* "text", "html" and so on; NULL if unknown. */
const struct lp_renderer *lp_renderer_find(const char *name);
/* "markdown" for a file that ends in "md"; NULL if unknown. */
const char *lp_renderer_name_for(const char *ending);

struct lp_report_options {
    bool percentiles;         /* Add each job's full percentile table to the text. */
    bool omit_warnings;       /* The command prints them to standard error itself. */
    const char *const *names; /* One for each result, to tell them apart; may be NULL. */
};

/* Several results follow one another, in one page or one CSV. The caller checks the stream. */
void lp_report_write(FILE *out, const struct lp_renderer *renderer, const struct lp_result *results,
                     size_t count, const struct lp_report_options *options);
