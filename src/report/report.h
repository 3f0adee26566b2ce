/* Results, drawn for people and for programs. Each kind of result builds one view (view/view.h)
 * and every renderer draws any view, so no two formats can disagree. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "result/result.h"

struct lp_renderer;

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
