/* The findings of a gate or a comparison; docs/gate.md defines each. Plain data that owns all it
 * points to. NAN is "unknown", and null in JSON. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "result/inputs.h"
#include "result/metric_rules.h"
#include "result/result.h"

/* The most runs a side that the gate will suggest. */
#define LP_GATE_RUNS_MAX 1000

/* Where several apply, the later one is the whole gate's. */
enum lp_gate_verdict {
    LP_GATE_UNMEASURED,
    LP_GATE_OK,
    LP_GATE_WARN,
    LP_GATE_INCONCLUSIVE,
    LP_GATE_FAIL,
};
extern const char *const lp_gate_verdict_names[]; /* Ends with NULL. */

/* Why the verdict is not simply that of the bands. */
enum lp_gate_reason {
    LP_GATE_BY_BANDS,
    LP_GATE_NO_BASELINE,
    LP_GATE_NOT_REPORTED,
    LP_GATE_MISSING_JOB,
    LP_GATE_FEW_SAMPLES,
    LP_GATE_NO_BINS,
    LP_GATE_LOWER_BOUND,
    LP_GATE_INCOMPLETE,
    LP_GATE_NO_SHARED_SCALE,
    LP_GATE_OLD_BASELINE, /* It was recorded before this figure was kept. */
    LP_GATE_SHORT_RUN,    /* Too short to have met the baseline's tail. */
    /* With these, and with few samples, it is inconclusive. */
    LP_GATE_DISTURBED,     /* longpole itself was paused or starved. */
    LP_GATE_OTHER_STORAGE, /* It improved, but on another disk. A slight change is ok. */
    LP_GATE_NOISY_RUN,     /* One run is beyond the band by less than the noise that is known. */
    /* With these it is inconclusive too, or warns where the plain time held. */
    LP_GATE_UNPROVEN,  /* The operation is not shown to grow. */
    LP_GATE_LOOSE_FIT, /* One run's fit leaves room for a value that would pass. */
};
extern const char *const lp_gate_reason_names[]; /* Ends with NULL. */

/* One side of a judgement. */
struct lp_gate_side {
    double value; /* The median of the runs. */
    bool at_least, scarce;
    double *runs; /* In their order; NAN where one did not report it. */
    size_t run_count;
};

struct lp_gate_metric {
    char *job, *name;
    struct lp_gate_side got, want;
    /* How far it moved the bad way: a fraction of `want` or, by an absolute rule, a difference. */
    double regression;
    double low, high;  /* With repeats, the regression's interval. */
    double resolution; /* With repeats, the smallest change that stands out from the noise. */
    double scale;      /* At which an operation's time was compared. */
    struct lp_band band;
    enum lp_gate_verdict verdict;
    enum lp_gate_reason reason;
    bool required; /* It is unmeasured, and the gate cannot pass without it. */
    /* If inconclusive: how many more runs should decide it, and how many more of the baseline. */
    uint32_t repeats_needed, baseline_repeats_needed;
};

/* The two plans of a comparison. */
struct lp_gate_arms {
    char *a, *b; /* NULL for a gate. */
    bool same;
    char *order; /* Which ran first in each finished pair: "ABBA". */
};

struct lp_gate {
    enum lp_gate_verdict verdict;
    bool strict, paired;
    char *method; /* In sentences, where it is not the usual one; or NULL. */
    struct lp_gate_metric *metrics;
    size_t count;
    char **missing_jobs; /* In the baseline, and in no run. */
    size_t missing_count;
    char **failures; /* What fails the runs whatever their figures, in sentences. */
    size_t failure_count;

    char *baseline, *baseline_origin, *baseline_reason; /* Any may be NULL. */
    struct lp_gate_arms arms;
    struct lp_inputs inputs;
};

/* What the metric counts as in the whole verdict: unless the gate is strict, doubt about a tail
 * only warns where it moved by less than twice its fail band. */
enum lp_gate_verdict lp_gate_weight(const struct lp_gate *gate,
                                    const struct lp_gate_metric *metric);
size_t lp_gate_count(const struct lp_gate *gate, enum lp_gate_verdict verdict);
size_t lp_gate_count_required(const struct lp_gate *gate);
/* Whether something that should have been judged was not, which a strict gate does not allow. */
bool lp_gate_has_gaps(const struct lp_gate *gate);
/* Whether the figures neither pass nor fail, since a job or a required metric is missing, or the
 * gate is strict. */
bool lp_gate_is_incomplete(const struct lp_gate *gate);
/* How many of a side's runs reported the metric. */
size_t lp_gate_side_reported(const struct lp_gate_side *side);

extern const struct lp_result_kind lp_gate_kind;

/* The figures of a result of this kind. */
static inline struct lp_gate *lp_gate_of(const struct lp_result *result)
{
    return lp_result_body(result, &lp_gate_kind);
}
