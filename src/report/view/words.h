/* How text enters a view. Everything passes through here, so no renderer meets a control
 * character or broken UTF-8, and each need only escape what is special to its own format. */
#pragma once

#include "base/memory.h"
#include "base/units.h"

/* A new string, safe on one line. */
char *lp_words(const char *format, ...) LP_PRINTF(1, 2);
char *lp_words_v(const char *format, va_list arguments) LP_PRINTF(1, 0);
/* How many characters the first `size` bytes hold. */
size_t lp_words_width(const char *text, size_t size);

/* For figures and fixed words only: it is cut to fit, and not made safe. */
struct lp_label lp_words_label(const char *format, ...) LP_PRINTF(1, 2);
/* "135,000" */
struct lp_label lp_words_count(uint64_t count);

struct lp_short_name {
    char text[256];
};

/* The name, with its middle taken out if it is wider than `width`, which is from 4 to 60. */
struct lp_short_name lp_words_shorten(const char *name, size_t width);

struct lp_lines {
    char **items;
    size_t count;
};

void lp_lines_add(struct lp_lines *lines, const char *format, ...) LP_PRINTF(2, 3);
/* Leaves an empty list. */
void lp_lines_done(struct lp_lines *lines);

/* A sentence written piece by piece to `out`. It must not move while it is open. */
struct lp_phrase {
    FILE *out;
    char *text;
    size_t size;
};

FILE *lp_phrase_open(struct lp_phrase *phrase);
/* What has been written so far. Borrowed until the next write. */
const char *lp_phrase_text(struct lp_phrase *phrase);
void lp_phrase_done(struct lp_phrase *phrase);

/* What goes before item `index` of `count` in "a, b and c". */
const char *lp_words_joint(size_t index, size_t count);
/* "s" unless there is exactly one. */
const char *lp_words_plural(size_t count);
