/* The findings of a scaling analysis; docs/scale.md defines each figure. Plain data that owns all
 * it points to. NAN is "unknown", and null in JSON. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "result/inputs.h"
#include "result/result.h"
#include "scale/timings.h"

#define LP_SCALE_MOST_DRAWN 200 /* Operations that a report draws. */

/* From LP_GROWTH_LOG to LP_GROWTH_CUBIC are the classes, of which a later one is worse. */
enum lp_growth {
    LP_GROWTH_FLAT,
    LP_GROWTH_UNDECIDED,
    LP_GROWTH_LOG,
    LP_GROWTH_LINEAR,
    LP_GROWTH_NLOGN,
    LP_GROWTH_QUADRATIC,
    LP_GROWTH_CUBIC,
    LP_GROWTH_POWER, /* A power of the scale that lies between the classes. */
    LP_GROWTH_STEP,
};
#define LP_GROWTH_COUNT (LP_GROWTH_STEP + 1)
extern const char *const lp_growth_names[]; /* Ends with NULL. */

static inline bool lp_growth_grows(enum lp_growth growth)
{
    return growth >= LP_GROWTH_LOG;
}

/* The curve's term at scale n: log n, n, n log n, n^2 or n^3; 0 for what is no class. Below 1,
 * those with a logarithm go on as the straight line n - 1. */
double lp_growth_term(enum lp_growth growth, double n);

/* Why the verdict is what it is. */
enum lp_growth_reason {
    LP_REASON_GROWS,
    LP_REASON_NO_RISE,    /* Flat: any rise is too small to matter. */
    LP_REASON_FALLS,      /* Flat: it gets quicker. */
    LP_REASON_NO_SAMPLES, /* The rest are undecided. */
    LP_REASON_ONE_SCALE,
    LP_REASON_FEW_POINTS,
    LP_REASON_NOISE,      /* The scatter leaves room for a rise, and for none. */
    LP_REASON_DRIFT,      /* It rises, but as the machine's drift would. */
    LP_REASON_SMALL_RISE, /* It rises, but by too little to be told from drift. */
    LP_REASON_ONE_END,    /* It rises only at one end, as a warm-up or a stall would. */
    LP_REASON_CONTROL,    /* A control is not judged. */
    LP_REASON_ONE_SWEEP,  /* A modest rise, with nothing to tell it from a steady drift. */
    LP_REASON_THROUGHPUT, /* It has the Universal Scalability Law in place of a verdict. */
};
extern const char *const lp_growth_reason_names[]; /* Ends with NULL. */

/* A figure with its 95% interval. `high` may be INFINITY, which is null in JSON. */
struct lp_estimate {
    double value, low, high;
};

/* The samples at one scale, or at neighbouring ones. */
struct lp_scale_point {
    double scale;
    uint64_t samples;
    double median_s, min_s, max_s; /* As measured. */
    double throughput;             /* The mean, or NAN. */
    double judged_s;               /* What the verdict saw: robust, and the control's drift out. */
    bool set_aside;                /* As a warm-up or a stall. */
};

#define LP_MOST_EXPONENT 6.0 /* The steepest power that is fitted. */

/* The verdict's curve, and the band of every plausible one, at one scale. */
struct lp_scale_trace {
    double scale;
    struct lp_estimate seconds;
};

/* throughput(n) = single * n / (1 + contention * (n - 1) + coherency * n * (n - 1)) */
struct lp_usl {
    double single; /* NAN where the law was not fitted. */
    double contention, coherency;
    /* Without coherency there is no peak_at, and `peak` is the ceiling, if there is one. */
    double peak_at, peak;
    double miss; /* The typical distance of a sample from the law, as a share of it. */
};

double lp_usl_throughput(const struct lp_usl *usl, double n);

struct lp_scale_operation {
    char *name;
    uint64_t samples;
    double min_scale, max_scale;
    bool control;
    double total_s; /* Of all its samples. */

    /* Ordinary least squares on the samples as they were read. */
    double slope_s, intercept_s, r, r2;
    double slope_error_s; /* The slope's standard error. */
    double doubling_scale;
    bool candidate;
    double own_slope_s;        /* What its children do not account for. */
    double calls, calls_slope; /* For each run of its parent: the mean, and the slope. */
    double cpu_slope_s;

    enum lp_growth growth;
    enum lp_growth_reason reason;
    bool asynchronous; /* Nobody waits for it, so it is never the long pole. */
    bool controlled;   /* A control was timed beside it. */
    bool sequential;   /* The scales came one after another, so drift can pass for growth. */
    /* A bit (1 << growth) for each curve that the data do not rule out, LP_GROWTH_FLAT too. */
    uint32_t plausible;
    /* The projection follows curve_base_s + lower_factor_s * lower(n) + curve_factor_s * curve(n).
     * `curve` is the verdict where that is a class or a power, and otherwise what follows the step,
     * or flat or linear. `lower` is flat unless the curve is a sum of two terms. */
    enum lp_growth curve, lower;
    double curve_base_s, curve_factor_s, lower_factor_s;
    double exponent; /* Of a power. */
    /* A slower growth that fits about as well, or flat; its exponent and its projection. */
    enum lp_growth alternative;
    double alternative_exponent, alternative_s;
    /* A term that is neither shown nor ruled out, or flat; and the scale that would settle both. */
    enum lp_growth open_term;
    double settle_scale;
    /* The last scale before a step and the first after it, and the times there. */
    double step_after, step_at, step_from_s, step_to_s;
    struct lp_usl usl;
    /* A robust line through the same samples, whatever the verdict, with drift allowed for. The
     * slope changes with the machine's speed; the other two, like `growth`, do not. */
    struct lp_estimate robust_slope_s;
    /* Slope over the time at the smallest scale: 1 / doubling scale, more or less, but defined
     * for a flat or a falling series too. */
    struct lp_estimate relative_slope;
    /* The time at the largest scale over that at the smallest, less 1. */
    struct lp_estimate rise;

    struct lp_estimate projected_s; /* At lp_scale.at. */
    double beyond;                  /* lp_scale.at over max_scale. */

    struct lp_scale_point *points; /* By rising scale; a few dozen at most. */
    size_t point_count;
    struct lp_scale_trace *trace; /* From min_scale to the projection. */
    size_t trace_count;

    struct lp_scale_operation *children; /* Largest slope first. */
    size_t child_count;
};

/* Names from a root down. */
struct lp_scale_path {
    char **names;
    size_t count;
};

/* One routine's own slope, summed over every place it is called. */
struct lp_scale_routine {
    char *name;
    double slope_s;
    double share;    /* Of all positive own slopes. */
    uint64_t places; /* Where in the tree it appears. */
    uint64_t roots;  /* Under how many top-level operations. */
    bool grows;      /* Shown to, in at least one place. */
};

struct lp_scale {
    double at;
    double threshold;
    double min_rise;
    char *measure;    /* What was fitted: "wall", "cpu", or a column's or a metric's name. */
    char *unit;       /* Of every figure named _s; NULL for seconds. See scale/measure.h. */
    char *scale_name; /* Or NULL. */
    struct lp_inputs inputs;

    struct lp_scale_operation *operations; /* The roots, largest slope first. */
    size_t count;
    struct lp_scale_path *descents;
    size_t descent_count;
    struct lp_scale_path long_pole; /* Empty when nothing is shown to grow. */
    struct lp_scale_path rival;     /* What may yet be slower at `at`; or empty. */
    bool settled;                   /* Larger scales are not expected to change the long pole. */
    struct lp_scale_routine *by_name;
    size_t routine_count;

    struct lp_timings samples; /* What `grow` measured. */
};

void lp_scale_done(struct lp_scale *scale);

/* An operation with every figure unknown. It takes the name. */
struct lp_scale_operation lp_scale_operation_unknown(char *name);
/* The operation at the first `depth` names of a path, or NULL. */
const struct lp_scale_operation *lp_scale_find(const struct lp_scale *scale,
                                               const struct lp_scale_path *path, size_t depth);
/* Whether it, or anything under it, is shown to grow. */
bool lp_scale_holds_growth(const struct lp_scale_operation *operation);

/* The operation's curve at a scale. */
double lp_scale_curve_at(const struct lp_scale_operation *operation, double n);

/* Roughly the power of the scale by which the time grows; NAN for undecided. */
double lp_growth_rank(enum lp_growth growth);
/* The class's name; NULL for what is no class's rank. */
const char *lp_growth_rank_name(double rank);

extern const struct lp_result_kind lp_scale_kind;

/* The figures of a result of this kind. */
static inline struct lp_scale *lp_scale_of(const struct lp_result *result)
{
    return lp_result_body(result, &lp_scale_kind);
}
