/* Users' text, made safe to show. */
#pragma once

/* A new string in which each byte that is not UTF-8 is "?". */
char *lp_sanitize_utf8(const char *text);
/* The same, and control characters too, so that it cannot control a terminal or start a line. */
char *lp_sanitize_line(const char *text);
