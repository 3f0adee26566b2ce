/* The files of this folder that go into a page as they are. cmake/embed.cmake makes them strings.
 */
#pragma once

/* How many series colours the style sheet has: the classes c0, c1 and so on. */
#define LP_HTML_COLOURS 6

extern const char lp_html_style[];        /* style.css */
extern const char lp_html_gantt_script[]; /* gantt.js */
