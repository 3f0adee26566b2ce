/* A measured number, with what a reader must know to trust it. */
#pragma once

#include <stdbool.h>

#include "base/units.h"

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
