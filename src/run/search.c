#include "run/search.h"

#include <assert.h>
#include <math.h>

#include "load/limits.h"
#include "run/judge.h"

/* How often a value may be paused or starved before the search gives up. */
#define DISTURBED_MAX 3

/* The runs at one value. */
struct trial {
    const struct lp_step *steps; /* NULL for no trial. */
    size_t count;
    size_t held, broken, own_limit;
    bool ran_out_of_data;
};

struct bracket {
    struct trial low;  /* The highest below `high`. It held, or only lacked load. */
    struct trial high; /* The lowest that failed, or is not settled. */
};

static struct trial read_trial(const struct lp_load *load, size_t first)
{
    struct trial trial = {.steps = &load->steps[first], .count = lp_load_repeats(load, first)};
    for (const struct lp_step *step = trial.steps; step < trial.steps + trial.count; step++) {
        trial.held += lp_step_is_judged(step) && step->broken_count == 0;
        trial.broken += lp_step_is_judged(step) && step->broken_count > 0;
        trial.own_limit += lp_step_hit_own_limit(step);
        trial.ran_out_of_data |= lp_step_ran_out_of_data(step);
    }
    return trial;
}

static size_t failures(const struct trial *trial)
{
    return trial->broken + trial->own_limit;
}

static bool holds(const struct trial *trial)
{
    return trial->held > failures(trial);
}

static bool is_hopeless(const struct trial *trial)
{
    return trial->ran_out_of_data || trial->count - trial->held - failures(trial) >= DISTURBED_MAX;
}

/* Whether one outcome has come more often than the other, and at least `times`. */
static bool is_settled(const struct trial *trial, uint32_t repeats, size_t times)
{
    return trial->held != failures(trial) && LP_MAX(trial->held, failures(trial)) >= times &&
           trial->held + failures(trial) >= repeats;
}

static struct bracket find_bracket(const struct lp_load *load, uint32_t repeats)
{
    struct bracket bracket = {0};
    for (size_t first = 0; first < load->step_count && !bracket.high.steps;) {
        const struct trial trial = read_trial(load, first);
        /* Until something holds, falling short of a minimum rate calls for more load. */
        bool lacks_load = !holds(&bracket.low) && trial.broken > 0 && trial.own_limit == 0 &&
                          lp_limits_only_too_slow(trial.steps, trial.count);
        bool passes = is_settled(&trial, repeats, 1) && (holds(&trial) || lacks_load);
        *(passes ? &bracket.low : &bracket.high) = trial;
        first += trial.count;
    }
    return bracket;
}

static double value_of(const struct trial *trial)
{
    return trial->steps->values[0].number;
}

static double bound(const struct lp_step_axis *axis, size_t index)
{
    return lp_step_axis_number(axis, axis->values->items[index]);
}

/* The nearest value that the key takes, with no more digits than the search's precision needs. */
static double tidy(const struct lp_step_axis *axis, double value)
{
    if (axis->key->unit == LP_UNIT_BYTES) { /* As aligned as the lower bound is. */
        double block = 4096;
        while (block > 1 && fmod(bound(axis, 0), block) != 0)
            block /= 2;
        return round(value / block) * block;
    }
    double exponent = floor(log10(value * axis->search / 2));
    if (axis->key->field != LP_FIELD_DOUBLE)
        exponent = fmax(exponent, 0);
    double scale = pow(10, fabs(exponent));
    return exponent < 0 ? round(value * scale) / scale : round(value / scale) * scale;
}

/* NAN if the bracket is as narrow as it can be. */
static double next_value(const struct lp_step_axis *axis, const struct bracket *bracket)
{
    if (!bracket->low.steps)
        return bracket->high.steps ? NAN : bound(axis, 0);
    double low = value_of(&bracket->low);
    if (!bracket->high.steps)
        return low < bound(axis, 1) ? fmin(2 * low, bound(axis, 1)) : NAN;
    double high = value_of(&bracket->high);
    double middle = tidy(axis, sqrt(low * high));
    return high > low * (1 + axis->search) && middle > low && middle < high ? middle : NAN;
}

static bool repeat(const struct trial *trial, const struct lp_load *load,
                   struct lp_search_step *out)
{
    *out = (struct lp_search_step){value_of(trial), trial->steps[trial->count - 1].repeat + 1,
                                   (size_t)(trial->steps - load->steps) + trial->count};
    return !is_hopeless(trial);
}

bool lp_search_next(const struct lp_step_axis *axis, uint32_t repeats, const struct lp_load *so_far,
                    struct lp_search_step *out)
{
    const struct bracket bracket = find_bracket(so_far, repeats);
    const struct trial *low = &bracket.low;
    if (bracket.high.steps && !is_settled(&bracket.high, repeats, axis->breaks))
        return repeat(&bracket.high, so_far, out);
    double value = next_value(axis, &bracket);
    if (isnan(value))
        return holds(low) && !is_settled(low, repeats, 2) && repeat(low, so_far, out);
    size_t position = low->steps ? (size_t)(low->steps - so_far->steps) + low->count : 0;
    *out = (struct lp_search_step){value, 1, position};
    return true;
}

static struct lp_value copy_value(const struct trial *trial)
{
    return (struct lp_value){lp_strdup(trial->steps->values[0].text), value_of(trial)};
}

/* Why it did not hold: the latest such reason. */
static const char *reason(const struct trial *trial, bool is_targets)
{
    for (const struct lp_step *step = trial->steps + trial->count; step-- > trial->steps;)
        if (is_targets ? step->broken_count > 0 : step->disturbed != NULL)
            return is_targets ? step->broken_limits[0] : step->disturbed;
    return "it was cut short";
}

static char *describe(const struct lp_load *load, const struct bracket *bracket, bool has_broken)
{
    const char *key = lp_load_key_name(load, 0);
    const char *held = load->search.highest_held.text;
    const struct trial *high = &bracket->high;
    assert(high->steps || bracket->low.steps); /* A search that is over has run something. */
    if (!high->steps && held)
        return lp_format("The limits still hold at the search's upper bound, %s %s, so the highest "
                         "value was not found: raise \"to\".",
                         key, held);
    if (!high->steps)
        return lp_format("Nothing holds up to the search's upper bound, %s %s (%s).", key,
                         bracket->low.steps->values[0].text, reason(&bracket->low, true));
    const char *next = high->steps->values[0].text;
    const char *why = reason(high, has_broken);
    if (!has_broken && held)
        return lp_format("The limits hold up to at least %s %s. The highest value was not found, "
                         "since at %s %s.",
                         key, held, next, why);
    if (!has_broken)
        return lp_format("The search found nothing, since at %s %s %s.", key, next, why);
    if (held)
        return lp_format(
            "The highest %s that holds the limits is %s, confirmed by a repeat. At %s, "
            "%s.",
            key, held, next, why);
    if (bracket->low.steps)
        return lp_format("Nothing holds: at %s %s, %s; at %s, %s.", key,
                         bracket->low.steps->values[0].text, reason(&bracket->low, true), next,
                         why);
    return lp_format("The limits already break at the search's lower bound, %s %s (%s): lower "
                     "\"from\".",
                     key, next, why);
}

void lp_search_conclude(const struct lp_step_axis *axis, uint32_t repeats, struct lp_load *load)
{
    if (lp_search_next(axis, repeats, load, &(struct lp_search_step){0}))
        return;
    struct bracket bracket = find_bracket(load, repeats);
    const struct trial *high = &bracket.high;
    bool has_broken =
        high->steps && is_settled(high, repeats, axis->breaks) && high->broken > high->own_limit;
    struct lp_search *search = &load->search;
    const struct lp_value none = {NULL, NAN};
    *search = (struct lp_search){
        .ran = true,
        .highest_held = holds(&bracket.low) ? copy_value(&bracket.low) : none,
        .lowest_broken = has_broken ? copy_value(high) : none,
    };
    if (holds(&bracket.low) && !is_settled(&bracket.low, repeats, 2)) {
        const struct trial *last = high->steps && is_hopeless(high) ? high : &bracket.low;
        search->answer =
            lp_format("%s %s held once, but that could not be confirmed, since %s.",
                      lp_load_key_name(load, 0), search->highest_held.text, reason(last, false));
        return;
    }
    search->answer = describe(load, &bracket, has_broken);
}
