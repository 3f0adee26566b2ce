/* The text of a report: safe strings, sentences, and figures with their units. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "base/units.h"

/* How text enters a view. Everything passes through here, so no renderer meets a control
 * character or broken UTF-8, and each need only escape what is special to its own format. */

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

/* A measured number, with what a reader must know to trust it. */

enum lp_quantity {
    LP_QUANTITY_NUMBER,
    LP_QUANTITY_DURATION, /* Nanoseconds. */
    LP_QUANTITY_RATE,
    LP_QUANTITY_BANDWIDTH, /* Bytes a second. */
    LP_QUANTITY_FRACTION,
    LP_QUANTITY_TIME, /* Seconds since 1970, shown in UTC. */
};

struct lp_figure {
    double value; /* NAN: not measured. */
    enum lp_quantity quantity;
    bool at_least; /* The true value may be higher. */
    bool scarce;   /* It rests on too few samples. */
};

/* What the marks in lp_figure_label() mean. */
extern const char lp_figure_at_least_legend[];
extern const char lp_figure_scarce_legend[];

/* "1.2 ms", "160 MiB/s"; "-" for NAN. */
struct lp_label lp_quantity_label(double value, enum lp_quantity quantity);
/* For a table: ">=5 s", "1.2 ms*". */
struct lp_label lp_figure_label(struct lp_figure figure);
/* For a sentence: "at least 5 s", "1.2 ms (few samples)". */
struct lp_label lp_figure_words(struct lp_figure figure);
