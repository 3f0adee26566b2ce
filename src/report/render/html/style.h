/* The page's style sheet. */
#pragma once

/* Series take the classes c0, c1 and so on, in turn. */
#define LP_HTML_COLOURS 6

extern const char lp_html_style[];
