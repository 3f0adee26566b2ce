/* Results of the kind "trace": where the time of one trace, or of many, goes. Plain data that owns
 * all it points to. docs/trace.md describes the fields. */
#pragma once

#include "result/inputs.h"
#include "result/result.h"

/* With fewer traces, the slowest are not compared with the median. */
#define LP_TRACE_TAIL_LEAST 10

struct lp_trace_summary {
    char *id;
    double duration_s;
    uint64_t spans;
};

struct lp_trace_operation {
    char *name, *service; /* The service may be NULL, here and below. */
    uint64_t calls, failed;
    double critical_s; /* Its own time on the critical path. */
    double share;      /* Of the time of all traces. */
    double total_s;    /* The lengths of its spans, added. */
    double unawaited_s;
};

/* An operation's own time on the path, for each trace. */
struct lp_trace_difference {
    char *name, *service;
    double median_s, slow_s;
};

/* All the traces, or those that begin with one operation. */
struct lp_trace_group {
    char *name, *service; /* NULL for all. */
    uint64_t traces;
    double total_s, p50_s, p99_s, max_s;
    /* The mean lengths of the middle tenth and of the slowest hundredth; NAN for too few. */
    double median_s, slow_s;
    uint64_t slow_traces;
    struct lp_trace_difference *differences; /* The largest rise first. */
    size_t difference_count;
};

/* A box of the flame graph. Its descendants follow it. */
struct lp_trace_frame {
    char *name, *service;
    uint32_t depth;
    double critical_s; /* With its descendants'. */
};

enum lp_trace_role {
    LP_TRACE_CRITICAL,
    LP_TRACE_PARALLEL,
    LP_TRACE_UNAWAITED,
};

struct lp_trace_row {
    char *name, *service;
    uint32_t depth;
    enum lp_trace_role role;
    double start_s, duration_s, critical_s;
};

struct lp_trace_waterfall {
    char *id;
    char *which; /* "slowest", "median" or "only" */
    uint64_t spans;
    struct lp_trace_row *rows; /* A span's descendants follow it. The shortest may be left out. */
    size_t row_count;
};

struct lp_trace {
    uint64_t spans, skewed_spans;
    struct lp_trace_group all;
    struct lp_trace_operation *operations; /* By falling critical_s. */
    size_t operation_count;
    struct lp_trace_group *roots; /* By falling total_s. */
    size_t root_count;
    struct lp_trace_frame *frames;
    size_t frame_count;
    struct lp_trace_waterfall *waterfalls;
    size_t waterfall_count;
    struct lp_trace_summary *traces; /* The slowest first. */
    size_t trace_count;
    struct lp_inputs inputs;
};

extern const struct lp_result_kind lp_trace_kind;

struct lp_trace_options {
    const char *format; /* A format's name, in place of the sniff; or NULL. */
    const char *id;     /* Only this trace; or NULL. */
    const char *root;   /* Only the traces that begin with this operation; or NULL. */
};

/* Reads the files, "-" for standard input, and makes `result` their analysis. Any failure is bad
 * input, as are files with no usable span. */
int lp_trace_from_files(const char *const *paths, size_t count,
                        const struct lp_trace_options *options, struct lp_result *result,
                        struct lp_error *err);

struct lp_span_set;

/* Fills all but the inputs, from joined spans. */
void lp_trace_analyse(const struct lp_span_set *spans, const struct lp_trace_options *options,
                      struct lp_trace *out);
void lp_trace_view(const struct lp_result *result, struct lp_view *view);
/* A new string that is safe to show: "SERVICE: NAME". */
char *lp_trace_label(const char *name, const char *service);
