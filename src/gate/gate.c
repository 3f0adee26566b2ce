#include "gate/gate.h"

#include <math.h>
#include <stdlib.h>

#include "gate/gate_json.h"
#include "gate/view.h"

const char *const lp_gate_verdict_names[] = {
    [LP_GATE_UNMEASURED] = "unmeasured",     [LP_GATE_OK] = "ok",     [LP_GATE_WARN] = "warn",
    [LP_GATE_INCONCLUSIVE] = "inconclusive", [LP_GATE_FAIL] = "fail", NULL,
};

const char *const lp_gate_reason_names[] = {
    [LP_GATE_BY_BANDS] = "bands",
    [LP_GATE_NO_BASELINE] = "no_baseline",
    [LP_GATE_NOT_REPORTED] = "not_reported",
    [LP_GATE_MISSING_JOB] = "missing_job",
    [LP_GATE_FEW_SAMPLES] = "few_samples",
    [LP_GATE_NO_BINS] = "no_bins",
    [LP_GATE_LOWER_BOUND] = "lower_bound",
    [LP_GATE_INCOMPLETE] = "incomplete",
    [LP_GATE_UNPROVEN] = "growth_not_shown",
    [LP_GATE_LOOSE_FIT] = "loose_fit",
    NULL,
};

void lp_gate_done(struct lp_gate *gate)
{
    for (size_t i = 0; i < gate->count; i++) {
        free(gate->metrics[i].job);
        free(gate->metrics[i].name);
        free(gate->metrics[i].got.runs);
        free(gate->metrics[i].want.runs);
    }
    free(gate->metrics);
    lp_free_texts(gate->missing_jobs, gate->missing_count);
    lp_free_texts(gate->failures, gate->failure_count);
    free(gate->baseline);
    free(gate->baseline_origin);
    free(gate->baseline_reason);
    free(gate->arms.a);
    free(gate->arms.b);
    free(gate->arms.order);
    lp_inputs_done(&gate->inputs);
    *gate = (struct lp_gate){0};
}

enum lp_gate_verdict lp_gate_weight(const struct lp_gate *gate, const struct lp_gate_metric *metric)
{
    bool lenient = !gate->strict && lp_metric_rule(metric->name)->tail;
    return metric->verdict == LP_GATE_INCONCLUSIVE && lenient ? LP_GATE_WARN : metric->verdict;
}

size_t lp_gate_count(const struct lp_gate *gate, enum lp_gate_verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < gate->count; i++)
        count += gate->metrics[i].verdict == verdict;
    return count;
}

bool lp_gate_has_gaps(const struct lp_gate *gate)
{
    return gate->count == 0 || gate->missing_count > 0 ||
           lp_gate_count(gate, LP_GATE_UNMEASURED) > 0;
}

size_t lp_gate_side_reported(const struct lp_gate_side *side)
{
    size_t count = 0;
    for (size_t i = 0; i < side->run_count; i++)
        count += isnan(side->runs[i]) ? 0 : 1;
    return count;
}

static void done(struct lp_result *result)
{
    lp_gate_done(lp_gate_of(result));
}

const struct lp_result_kind lp_gate_kind = {
    .name = "gate",
    .body_size = sizeof(struct lp_gate),
    .done = done,
    .view = lp_gate_view,
    .write = lp_gate_json_write,
    .read = lp_gate_json_read,
};
