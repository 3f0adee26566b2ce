#include "gate/wording.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "scale/scale.h"

struct lp_label lp_gate_value_label(const char *name, const struct lp_gate_side *side)
{
    static const struct {
        enum lp_quantity quantity;
        double factor;
    } units[] = {
        [LP_METRIC_RATE] = {LP_QUANTITY_RATE, 1},
        [LP_METRIC_MS] = {LP_QUANTITY_DURATION, 1e6},
        [LP_METRIC_SECONDS] = {LP_QUANTITY_DURATION, 1e9},
        [LP_METRIC_SHARE] = {LP_QUANTITY_FRACTION, 1},
        [LP_METRIC_NUMBER] = {LP_QUANTITY_NUMBER, 1},
    };
    enum lp_metric_unit unit = lp_metric_rule(name)->unit;
    if (unit == LP_METRIC_BYTES)
        return isnan(side->value) ? lp_words_label("-")
                                  : lp_units_round(side->value, LP_UNIT_BYTES);
    if (unit == LP_METRIC_GROWTH) {
        const char *growth = lp_growth_rank_name(side->value);
        return lp_words_label("%s", growth ? growth : "-");
    }
    return lp_figure_label((struct lp_figure){side->value * units[unit].factor,
                                              units[unit].quantity, side->at_least, side->scarce});
}

/* To a tenth, so that 25.3% does not seem to lie on the edge of 25%. */
static struct lp_label percent_number(double fraction, bool fine)
{
    double percent = fabs(fraction) * 100;
    if (percent >= 100 && percent < 1e6)
        return lp_words_label("%.0f", percent);
    if (percent >= 100 || fine)
        return lp_units_round(percent, LP_UNIT_COUNT);
    return lp_words_label("%g", round(percent * 10) / 10);
}

struct lp_label lp_gate_amount_label(const char *name, double amount)
{
    bool absolute = lp_metric_rule(name)->absolute;
    return lp_words_label("%s%s", percent_number(amount, absolute).text,
                          absolute ? " points" : "%");
}

struct lp_label lp_gate_change_label(const char *name, double regression)
{
    const struct lp_metric_rule *rule = lp_metric_rule(name);
    const char *way = regression > 0 ? "worse" : "better";
    if (rule->either_way || lp_metric_is_status(name))
        way = rule->either_way ? "different" : regression > 0 ? "higher" : "lower";
    if (!isfinite(regression))
        return lp_words_label("-");
    if (regression == 0 || (!rule->absolute && fabs(regression) < 0.0005))
        return lp_words_label("same");
    if (rule->unit == LP_METRIC_GROWTH)
        return lp_words_label("%s", way);
    if (!rule->absolute && !rule->higher_is_better && regression >= 9)
        return lp_words_label("%sx %s",
                              regression + 1 >= 999.5
                                  ? lp_words_label("%.0f", regression + 1).text
                                  : lp_units_round(regression + 1, LP_UNIT_COUNT).text,
                              rule->either_way ? "larger" : way);
    return lp_words_label("%s %s", lp_gate_amount_label(name, regression).text, way);
}

static struct lp_label signed_percent(double fraction, bool absolute)
{
    const char *sign = fraction < 0 ? "-" : "+";
    return lp_words_label("%s%s%s", fraction == 0 ? "" : sign,
                          percent_number(fraction, absolute).text, absolute ? "" : "%");
}

struct lp_label lp_gate_interval_label(const struct lp_gate_metric *metric)
{
    bool absolute = lp_metric_rule(metric->name)->absolute;
    if (!isfinite(metric->low) || !isfinite(metric->high))
        return lp_words_label("-");
    return lp_words_label("%s to %s", signed_percent(metric->low, absolute).text,
                          signed_percent(metric->high, absolute).text);
}

const char *lp_gate_reason_words(const struct lp_gate *gate, enum lp_gate_reason reason)
{
    static const char *const words[] = {
        [LP_GATE_BY_BANDS] = "",
        [LP_GATE_NO_BASELINE] = "no baseline",
        [LP_GATE_NOT_REPORTED] = "not reported",
        [LP_GATE_MISSING_JOB] = "job missing",
        [LP_GATE_FEW_SAMPLES] = "too few samples",
        [LP_GATE_NO_BINS] = "needs fio's json+",
        [LP_GATE_LOWER_BOUND] = "only a lower bound",
        [LP_GATE_INCOMPLETE] = "run incomplete",
        [LP_GATE_NO_SHARED_SCALE] = "no scale in common",
        [LP_GATE_OLD_BASELINE] = "the baseline is too old",
        [LP_GATE_SHORT_RUN] = "the run is too short",
        [LP_GATE_DISTURBED] = "longpole was paused or starved",
        [LP_GATE_OTHER_STORAGE] = "measured on another disk",
        [LP_GATE_NOISY_RUN] = "within one run's noise",
        [LP_GATE_UNPROVEN] = "not shown to grow",
        [LP_GATE_LOOSE_FIT] = "the fit is loose",
    };
    return gate->arms.a && reason == LP_GATE_NO_BASELINE ? "not in A" : words[reason];
}

/* "about 4 more repeats", and what the baseline needs. */
static char *needs_of(const struct lp_gate *gate, const struct lp_gate_metric *metric)
{
    const char *noun = gate->paired ? "pair" : "repeat";
    const bool endless =
        lp_gate_side_reported(&metric->got) + metric->repeats_needed >= LP_GATE_RUNS_MAX;
    if (endless && !gate->paired && metric->regression > 1.2 * metric->band.fail)
        return lp_strdup(
            "pairs of runs, as `longpole compare` makes, since the machine is unsteady");
    if (endless)
        return lp_format("more than %d %ss, since it lies so near the band's edge",
                         LP_GATE_RUNS_MAX, noun);
    LP_AUTO(lp_freep)
    char *also = lp_format(", and a baseline of %" PRIu32 " more", metric->baseline_repeats_needed);
    return lp_format("about %" PRIu32 " more %s%s%s", metric->repeats_needed, noun,
                     lp_words_plural(metric->repeats_needed),
                     metric->baseline_repeats_needed ? also : "");
}

static void describe_verdict(FILE *out, const struct lp_gate *gate,
                             const struct lp_gate_metric *metric)
{
    const char *name = metric->name;
    if (metric->reason != LP_GATE_BY_BANDS) {
        fprintf(out, "; %s%s", metric->verdict == LP_GATE_UNMEASURED ? "not gated: " : "",
                lp_gate_reason_words(gate, metric->reason));
        fputs(metric->reason >= LP_GATE_NOISY_RUN && lp_gate_side_reported(&metric->got) < 3
                  ? ", so gate three or more repeats"
                  : "",
              out);
    } else if (metric->verdict == LP_GATE_INCONCLUSIVE && metric->low > metric->band.fail) {
        LP_AUTO(lp_freep) char *needs = needs_of(gate, metric);
        fprintf(out,
                "; but runs that scatter so much can differ as far by chance or drift. Settling it "
                "takes %s",
                needs);
    } else if (metric->verdict == LP_GATE_INCONCLUSIVE) {
        LP_AUTO(lp_freep) char *needs = needs_of(gate, metric);
        fprintf(out,
                "; it could be anywhere from %s to %s, and fails above %s. Settling it takes %s",
                lp_gate_change_label(name, metric->low).text,
                lp_gate_change_label(name, metric->high).text,
                lp_gate_amount_label(name, metric->band.fail).text, needs);
    } else if (metric->verdict == LP_GATE_FAIL && isnan(metric->regression) &&
               metric->want.value == 0) {
        fputs(", and was 0", out);
    } else if (metric->verdict != LP_GATE_OK && lp_metric_rule(name)->unit != LP_METRIC_GROWTH) {
        bool fails = metric->verdict == LP_GATE_FAIL;
        fprintf(out, "; it %s above %s", fails ? "fails" : "warns",
                lp_gate_amount_label(name, fails ? metric->band.fail : metric->band.warn).text);
    }
}

char *lp_gate_describe(const struct lp_gate *gate, const struct lp_gate_metric *metric)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    struct lp_label got = lp_gate_value_label(metric->name, &metric->got);
    struct lp_label want = lp_gate_value_label(metric->name, &metric->want);
    struct lp_label change = lp_gate_change_label(metric->name, metric->regression);
    fprintf(out, "%s of %s ", metric->name, metric->job);
    if (!isnan(metric->scale))
        fprintf(out, "at scale %.15g ", metric->scale);
    fputs("is ", out);
    if (isfinite(metric->regression))
        fprintf(out, "%s%s %s%s against %s)", strcmp(change.text, "same") == 0 ? "the " : "",
                change.text, gate->paired ? "in the median pair (overall, " : "(", got.text,
                want.text);
    else
        fputs(isnan(metric->got.value) ? "unknown" : got.text, out);
    describe_verdict(out, gate, metric);
    return lp_strdup(lp_phrase_text(&phrase));
}

enum lp_tone lp_gate_tone(enum lp_gate_verdict verdict)
{
    static const enum lp_tone tones[] = {
        [LP_GATE_UNMEASURED] = LP_TONE_PLAIN, [LP_GATE_OK] = LP_TONE_GOOD,
        [LP_GATE_WARN] = LP_TONE_DOUBT,       [LP_GATE_INCONCLUSIVE] = LP_TONE_DOUBT,
        [LP_GATE_FAIL] = LP_TONE_BAD,
    };
    return tones[verdict];
}
