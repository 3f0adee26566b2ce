/* An output format. A renderer draws views and knows nothing of the results behind them. */
#pragma once

#include "report/view/view.h"

struct lp_renderer {
    const char *name;
    const char *ending;             /* Of its files, besides its name; may be NULL. */
    struct lp_view_omissions omits; /* What it never draws. */
    /* `details` asks for the detail tables in a format that leaves them out to stay short. */
    void (*write)(FILE *out, const struct lp_view *views, size_t count, bool details);
};

extern const struct lp_renderer lp_renderer_text;
extern const struct lp_renderer lp_renderer_csv;
extern const struct lp_renderer lp_renderer_html;
extern const struct lp_renderer lp_renderer_markdown;
extern const struct lp_renderer lp_renderer_junit;
