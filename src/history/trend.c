#include "history/trend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "stats/median.h"
#include "stats/student.h"

/* Of the Student's t whose negative log-likelihood is the loss. */
#define FREEDOM 4.0
#define T_SCALE 0.9 /* Its scale, in standard deviations. */
/* A change must lower the loss by PENALTY_BASE + ln(runs), times what correlation adds. */
#define PENALTY_BASE 3
/* No run costs more than this share of a change, so it takes three to pay for two changes. */
#define LOSS_CAP 0.8
#define LEVEL_RUNS_MIN 3
/* Candidate levels lie this many deviations apart, or further where there would be too many. */
#define LEVEL_SPACING 0.3
#define LEVELS_MAX 2048
#define CORRELATION_MAX 0.8
/* Residuals are cut off at this many deviations wherever squares are taken. */
#define CLIP 2.5
/* How far from where the segmentation put it a step is looked for. */
#define SEARCH_RUNS 12
/* The last run alone is a change, unconfirmed, if it lies this many deviations out. */
#define LONE_RUN_DEVIATIONS 7
/* Differences below this share of the level are rounding. */
#define NOISE_MIN 1e-5

#define NOISE_PENALTY 12
#define NOISE_RUNS_MIN 12
#define NOISE_RATIO_MIN 1.7

#define DRIFT_RUNS_MIN 10
/* A step stands out from a drift if it jumps by this many standard errors more than the drift. */
#define JUMP_ERRORS 3.5
#define JUMP_RUNS 6

/* Where each part begins, and after them the number of runs. */
struct parts {
    size_t *starts;
    size_t count;
};

struct fit {
    size_t count;
    double *y;     /* The values on the axis. */
    double *noise; /* The standard deviation at each run. */
    double *model; /* The level at each run. */
    double *scratch;
    double noise_min;
    double correlation;
    double inflation; /* By how much correlation multiplies the variance of a mean. */
    double penalty;
    struct parts levels, noises;
    struct lp_trend *trend;
};

static void fit_done(struct fit *fit)
{
    free(fit->y);
    free(fit->noise);
    free(fit->model);
    free(fit->scratch);
    free(fit->levels.starts);
    free(fit->noises.starts);
}

void lp_trend_done(struct lp_trend *trend)
{
    free(trend->levels);
    free(trend->steps);
    free(trend->drifts);
    free(trend->noise_changes);
    *trend = (struct lp_trend){0};
}

double lp_trend_distance(const struct lp_trend *trend, double from, double to)
{
    return trend->logarithmic ? log(to / from) : to - from;
}

static double loss(double deviations)
{
    const double z = deviations / T_SCALE;
    return (FREEDOM + 1) / 2 * log1p(z * z / FREEDOM);
}

static double clip(double value, double limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}

/* The standard deviation that these distances from zero show, which it reorders. It rests on the
 * mean of the smallest nine tenths, which suits rounded values better than the median does. The
 * median only bounds it, for a few runs among which are a step and a spike. */
static double deviation_of(double *distances, size_t count)
{
    if (count == 0)
        return 0;
    const size_t kept = LP_MAX(count * 9 / 10, 1);
    lp_select_rank(distances, count, kept - 1);
    double sum = 0;
    for (size_t i = 0; i < kept; i++)
        sum += distances[i];
    const double by_mean = sum / (double)kept / 0.6573;
    const double by_median = lp_select_rank(distances, kept, LP_MIN(count / 2, kept - 1)) / 0.6745;
    return by_median > 0 ? fmin(by_mean, 1.5 * by_median) : by_mean;
}

/* From the differences between neighbours, which know nothing of levels. */
static double noise_of_differences(const struct fit *fit, size_t from, size_t to)
{
    for (size_t i = from + 1; i < to; i++)
        fit->scratch[i - from - 1] = fabs(fit->y[i] - fit->y[i - 1]);
    return fmax(deviation_of(fit->scratch, to - from - 1) / M_SQRT2, fit->noise_min);
}

/* Segmentation. Each run is in one of `state_count` states, at a loss that `losses` writes for all
 * of them, and each change of state costs the penalty. The cheapest path is found in one pass. */

typedef void losses_function(const void *context, size_t run, double *out);

static struct parts segment(size_t count, size_t state_count, double penalty,
                            losses_function *losses, const void *context)
{
    LP_AUTO(lp_freep) double *costs = lp_alloc_array(2 * state_count, sizeof *costs);
    LP_AUTO(lp_freep) size_t *since = lp_alloc_array(state_count, sizeof *since);
    LP_AUTO(lp_freep) size_t *last_start = lp_alloc_array(count, sizeof *last_start);
    double *added = costs + state_count;
    double best = 0;
    size_t cheapest = 0;
    for (size_t run = 0; run < count; run++) {
        losses(context, run, added);
        const double afresh = best + penalty;
        /* Written without branches, which the processor would guess wrong half of the time. */
        for (size_t state = 0; state < state_count; state++) {
            const double cost = costs[state];
            const size_t restarts = -(size_t)(cost > afresh);
            since[state] = (run & restarts) | (since[state] & ~restarts);
            costs[state] = (cost < afresh ? cost : afresh) + added[state];
        }
        best = costs[cheapest];
        for (size_t state = 0; state < state_count; state++)
            if (__builtin_expect(costs[state] < best, 0))
                best = costs[cheapest = state];
        last_start[run] = since[cheapest];
    }
    struct parts parts = {0};
    for (size_t end = count; end > 0; end = last_start[end - 1])
        parts.count++;
    parts.starts = lp_alloc_array(parts.count + 1, sizeof *parts.starts);
    parts.starts[parts.count] = count;
    for (size_t i = parts.count; i > 0; i--)
        parts.starts[i - 1] = last_start[parts.starts[i] - 1];
    return parts;
}

/* Joins each part of fewer runs to the next. The last may be as short as `last_runs_min`. */
static void join_short_parts(struct parts *parts, size_t runs_min, size_t last_runs_min)
{
    const size_t end = parts->starts[parts->count];
    size_t kept = 1;
    for (size_t i = 1; i < parts->count; i++)
        if (parts->starts[i] - parts->starts[kept - 1] >= runs_min &&
            end - parts->starts[i] >= last_runs_min)
            parts->starts[kept++] = parts->starts[i];
    parts->starts[parts->count = kept] = end;
}

/* Noise. */

#define NOISE_STATES 17

struct noise_states {
    const double *y;
    double least_difference;
    double deviations[NOISE_STATES], logarithms[NOISE_STATES];
};

static void noise_losses(const void *context, size_t run, double *out)
{
    const struct noise_states *states = context;
    const double difference =
        fmax(fabs(states->y[run] - states->y[run ? run - 1 : 1]), states->least_difference);
    /* A normal likelihood that stops growing at three deviations: a step or a spike is no noise. */
    for (size_t i = 0; i < NOISE_STATES; i++) {
        const double z = difference / states->deviations[i];
        out[i] = states->logarithms[i] + (z < 3 ? z * z / 2 : 4.5);
    }
}

static void find_noise_parts(struct fit *fit)
{
    struct noise_states states = {.y = fit->y, .least_difference = INFINITY};
    /* Rounded values that agree may differ by half of the rounding. */
    for (size_t i = 1; i < fit->count; i++)
        if (fit->y[i] != fit->y[i - 1])
            states.least_difference =
                fmin(states.least_difference, fabs(fit->y[i] - fit->y[i - 1]) / 2);
    const double overall = M_SQRT2 * noise_of_differences(fit, 0, fit->count);
    states.least_difference = isinf(states.least_difference) ? overall : states.least_difference;
    for (size_t i = 0; i < NOISE_STATES; i++) {
        states.deviations[i] = fmax(overall * exp2((double)i / 2 - 4), states.least_difference);
        states.logarithms[i] = log(states.deviations[i]);
    }
    struct parts *parts = &fit->noises;
    *parts = segment(fit->count, NOISE_STATES, NOISE_PENALTY + log((double)fit->count),
                     noise_losses, &states);
    join_short_parts(parts, NOISE_RUNS_MIN, NOISE_RUNS_MIN);

    size_t kept = 1;
    for (size_t i = 1; i < parts->count; i++) {
        const size_t at = parts->starts[i];
        const double ratio = noise_of_differences(fit, parts->starts[kept - 1], at) /
                             noise_of_differences(fit, at, parts->starts[i + 1]);
        if (fmax(ratio, 1 / ratio) >= NOISE_RATIO_MIN)
            parts->starts[kept++] = at;
    }
    parts->starts[parts->count = kept] = fit->count;
}

/* Differences understate correlated noise, and the residuals of a close fit understate any. */
static void measure_noise(struct fit *fit, bool has_model)
{
    for (size_t part = 0; part < fit->noises.count; part++) {
        const size_t from = fit->noises.starts[part];
        const size_t to = fit->noises.starts[part + 1];
        double noise = noise_of_differences(fit, from, to);
        for (size_t i = from; has_model && i < to; i++)
            fit->scratch[i - from] = fabs(fit->y[i] - fit->model[i]);
        if (has_model)
            noise = fmax(noise, deviation_of(fit->scratch, to - from));
        for (size_t i = from; i < to; i++)
            fit->noise[i] = noise;
    }
}

static double clipped_residual(const struct fit *fit, size_t run)
{
    return clip((fit->y[run] - fit->model[run]) / fit->noise[run], CLIP);
}

static void set_correlation(struct fit *fit, double correlation)
{
    const double count = (double)fit->count;
    fit->correlation = fmin(fmax(correlation, 0), CORRELATION_MAX);
    fit->inflation = (1 + fit->correlation) / (1 - fit->correlation);
    /* A few runs show their noise only roughly. The power is below 1 because a step is a jump
     * between neighbours too, which correlation makes plainer. */
    fit->penalty = (PENALTY_BASE + log(count) + 30 / count) * pow(fit->inflation, 0.7);
}

static void measure_correlation(struct fit *fit)
{
    double products = 0;
    double squares = 0;
    double before = 0;
    for (size_t i = 0; i < fit->count; i++) {
        const double residual = clipped_residual(fit, i);
        products += residual * before;
        squares += residual * residual;
        before = residual;
    }
    /* Each level that was fitted takes some correlation out of the residuals. Residuals far below
     * the noise are rounding. */
    set_correlation(fit,
                    squares < 0.01 * (double)fit->count
                        ? 0
                        : products / squares + 2 * (double)fit->levels.count / (double)fit->count);
}

/* Levels. */

#define LOSS_STEPS 16 /* For each deviation. */
#define LOSS_ENTRIES ((size_t)64 * LOSS_STEPS)

struct level_states {
    const struct fit *fit;
    const double *levels;
    size_t count;
    const double *losses;
    double cap;
};

static const double *loss_table(void)
{
    static _Thread_local double table[LOSS_ENTRIES];
    for (size_t i = 0; i < LOSS_ENTRIES && table[LOSS_ENTRIES - 1] == 0; i++)
        table[i] = i + 1 < LOSS_ENTRIES ? loss((double)i / LOSS_STEPS) : INFINITY;
    return table;
}

static void level_losses(const void *context, size_t run, double *out)
{
    const struct level_states *states = context;
    const double y = states->fit->y[run];
    const double cap = states->cap;
    const double steps = LOSS_STEPS / states->fit->noise[run];
    for (size_t i = 0; i < states->count; i++) {
        const double entry = fabs(y - states->levels[i]) * steps + 0.5;
        const double cost =
            states->losses[(int)(entry < LOSS_ENTRIES - 1 ? entry : LOSS_ENTRIES - 1)];
        out[i] = cost < cap ? cost : cap;
    }
}

/* The level at which the loss of these runs is least. */
static double level_of(const struct fit *fit, size_t from, size_t to)
{
    memcpy(fit->scratch, fit->y + from, (to - from) * sizeof *fit->y);
    const double median = lp_select_rank(fit->scratch, to - from, (to - from) / 2);
    double level = median;
    for (int round = 0; round < 4; round++) {
        double sum = 0;
        double weights = 0;
        for (size_t i = from; i < to; i++) {
            const double distance = fit->y[i] - level;
            const double weight =
                1 / (FREEDOM * fit->noise[i] * fit->noise[i] + distance * distance);
            sum += weight * distance;
            weights += weight;
        }
        level += weights > 0 ? sum / weights : 0;
    }
    return fabs(level - median) < fit->noise_min ? median : level;
}

static void fit_flat(struct fit *fit, size_t from, size_t to)
{
    const double level = level_of(fit, from, to);
    for (size_t i = from; i < to; i++)
        fit->model[i] = level;
}

static void fit_levels(struct fit *fit)
{
    for (size_t part = 0; part < fit->levels.count; part++)
        fit_flat(fit, fit->levels.starts[part], fit->levels.starts[part + 1]);
}

/* Gives whether they differ from those that it had. */
static bool find_levels(struct fit *fit, const double *sorted)
{
    double spacing = INFINITY;
    for (size_t i = 0; i < fit->noises.count; i++)
        spacing = fmin(spacing, LEVEL_SPACING * fit->noise[fit->noises.starts[i]]);
    struct level_states states = {fit, fit->scratch, .losses = loss_table(),
                                  .cap = LOSS_CAP * fit->penalty};
    do {
        states.count = 0;
        for (size_t i = 0; i < fit->count; i++)
            if (i == 0 || sorted[i] - fit->scratch[states.count - 1] > spacing)
                fit->scratch[states.count++] = sorted[i];
        spacing *= 2;
    } while (states.count > LEVELS_MAX);
    LP_AUTO(lp_freep) size_t *old_starts = fit->levels.starts;
    const size_t old_count = fit->levels.count;
    fit->levels = segment(fit->count, states.count, fit->penalty, level_losses, &states);
    join_short_parts(&fit->levels, LEVEL_RUNS_MIN, 2);
    fit_levels(fit);
    return !old_starts || old_count != fit->levels.count ||
           memcmp(old_starts, fit->levels.starts, old_count * sizeof *old_starts) != 0;
}

/* Where a step lies. */

/* The loss of what is new in a run, if it and the run before it are at those levels. */
static double innovation_loss(const struct fit *fit, size_t run, double level, double level_before)
{
    const double carried =
        fit->correlation * clip((fit->y[run - 1] - level_before) / fit->noise[run - 1], CLIP);
    const double fresh = (fit->y[run] - level) / fit->noise[run] - carried;
    return fmin(loss(fresh / sqrt(1 - fit->correlation * fit->correlation)),
                LOSS_CAP * fit->penalty);
}

/* Weighs each run near `at` as the first of the new level. The answer is the run with the most
 * weight on and near it. `from` and `to` bound the two levels. */
static struct lp_shift locate_step(const struct fit *fit, size_t from, size_t at, size_t to)
{
    const double before = fit->model[at - 1];
    const double after = fit->model[at];
    const size_t first = at - LP_MIN((size_t)SEARCH_RUNS, (at - from) / 2);
    const size_t count = at + LP_MIN((size_t)SEARCH_RUNS, (to - at - 1) / 2) + 1 - first;
    double weights[2 * SEARCH_RUNS + 1] = {0};
    double least = INFINITY;
    double passed = 0;
    for (size_t i = 0; i < count; i++) {
        const double as_after = innovation_loss(fit, first + i, after, after);
        weights[i] = passed + innovation_loss(fit, first + i, after, before) - as_after;
        passed += innovation_loss(fit, first + i, before, before) - as_after;
        least = fmin(least, weights[i]);
    }
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += weights[i] = exp(least - weights[i]);

    struct lp_shift step = {.index = at, .earliest = first, .latest = first};
    double best = 0;
    double seen = 0;
    for (size_t i = 0; i < count; i++) {
        double score = weights[i] * 0.05;
        for (size_t j = i < 2 ? 0 : i - 2; j < count && j <= i + 2; j++)
            score += weights[j];
        if (score > best) {
            best = score;
            step.index = first + i;
        }
        step.earliest = seen <= 0.025 * total ? first + i : step.earliest;
        step.latest = seen < 0.975 * total ? first + i : step.latest;
        seen += weights[i];
    }
    step.earliest = LP_MIN(step.earliest, step.index);
    step.latest = LP_MAX(step.latest, step.index);
    return step;
}

/* Drifts. A drift comes out of the segmentation as steps in one direction. A ramp between two flat
 * levels replaces them if it fits about as well, and none of them jumps. */

/* Sums over the runs before each, of the weight w, the run's place x and its value y. */
struct sums {
    double w, wx, wxx, wy, wxy;
};

struct ramp {
    size_t from, to; /* The last run at the old level, and the first at the new. */
    double before, after;
    double explained; /* The weighted sum of squares that it accounts for. */
    double error;     /* Of after - before, for independent runs. */
};

static struct ramp ramp_between(const struct sums *sums, size_t count, size_t from, size_t to)
{
    const struct sums *a = &sums[from];
    const struct sums *b = &sums[to];
    const struct sums *all = &sums[count];
    const double x = (double)from;
    const double length = (double)(to - from);
    /* The same sums for r, which rises from 0 to 1 along the ramp. */
    const double wr = (b->wx - a->wx - x * (b->w - a->w)) / length + all->w - b->w;
    const double wrr =
        (b->wxx - a->wxx - 2 * x * (b->wx - a->wx) + x * x * (b->w - a->w)) / (length * length) +
        all->w - b->w;
    const double wry = (b->wxy - a->wxy - x * (b->wy - a->wy)) / length + all->wy - b->wy;
    const double spread = wrr - wr * wr / all->w;
    const double rise = (wry - wr * all->wy / all->w) / spread;
    const double before = (all->wy - rise * wr) / all->w;
    return (struct ramp){from,
                         to,
                         before,
                         before + rise,
                         all->wy * all->wy / all->w + rise * rise * spread,
                         1 / sqrt(spread)};
}

/* On a coarse grid, and then on finer ones around the best. */
static struct ramp best_ramp(const struct sums *sums, size_t count)
{
    struct ramp best = ramp_between(sums, count, 0, count - 1);
    size_t reach = count;
    for (size_t stride = count / 16 + 1; reach > 1; reach = stride, stride = stride / 4 + 1) {
        const struct ramp around = best;
        for (size_t from = around.from - LP_MIN(reach, around.from);
             from <= around.from + reach && from < count; from += stride)
            for (size_t to = LP_MIN(around.to + reach, count - 1);
                 to > from && to + reach >= around.to; to -= LP_MIN(stride, to)) {
                const struct ramp ramp = ramp_between(sums, count, from, to);
                best = ramp.explained > best.explained ? ramp : best;
            }
    }
    return best;
}

static double ramp_at(const struct ramp *ramp, size_t run)
{
    const double along = ((double)run - (double)ramp->from) / (double)(ramp->to - ramp->from);
    return ramp->before + (ramp->after - ramp->before) * fmin(fmax(along, 0), 1);
}

static double without_spike(const struct fit *fit, size_t run)
{
    return fit->model[run] + fit->noise[run] * clipped_residual(fit, run);
}

/* `out_misfit` is by how much its loss exceeds that of the steps. */
static struct ramp fit_ramp(const struct fit *fit, size_t from, size_t to, double *out_misfit)
{
    LP_AUTO(lp_freep) struct sums *sums = lp_alloc_array(to - from + 1, sizeof *sums);
    const double origin = fit->model[from];
    double squares = 0;
    for (size_t i = 0; i < to - from; i++) {
        const double x = (double)i;
        const double y = without_spike(fit, from + i) - origin;
        const double w = 1 / (fit->noise[from + i] * fit->noise[from + i]);
        sums[i + 1] = (struct sums){sums[i].w + w, sums[i].wx + w * x, sums[i].wxx + w * x * x,
                                    sums[i].wy + w * y, sums[i].wxy + w * x * y};
        squares += w * y * y - pow(clipped_residual(fit, from + i), 2);
    }
    struct ramp ramp = best_ramp(sums, to - from);
    *out_misfit = (squares - ramp.explained) / 2;
    ramp.from += from;
    ramp.to += from;
    ramp.before += origin;
    ramp.after += origin;
    return ramp;
}

/* In standard errors, by how much the runs just after `at` lie further from those just before it
 * than the ramp allows. */
static double jump_at(const struct fit *fit, const struct ramp *ramp, size_t from, size_t at,
                      size_t to)
{
    const size_t runs = LP_MIN((size_t)JUMP_RUNS, LP_MIN(at - from, to - at));
    double sum = 0;
    for (size_t i = 0; i < runs; i++)
        sum += without_spike(fit, at + i) - ramp_at(ramp, at + i) -
               (without_spike(fit, at - 1 - i) - ramp_at(ramp, at - 1 - i));
    return copysign(1, ramp->after - ramp->before) * sum /
           (fmax(fit->noise[at - 1], fit->noise[at]) * sqrt(2 * (double)runs));
}

static double value_of(const struct fit *fit, double on_axis)
{
    return fit->trend->logarithmic ? exp(on_axis) : on_axis;
}

static double error_of_level(const struct fit *fit, size_t from, size_t to)
{
    double weights = 0;
    for (size_t i = from; i < to; i++)
        weights += 1 / (fit->noise[i] * fit->noise[i]);
    return sqrt(fmin(fit->inflation, (double)(to - from)) / weights);
}

static void set_size(const struct fit *fit, struct lp_shift *shift, double before, double after,
                     double error)
{
    const double half = error * lp_student_quantile(0.975, (double)fit->count / 2);
    shift->before = value_of(fit, before);
    shift->after = value_of(fit, after);
    shift->low = after - before - half;
    shift->high = after - before + half;
}

/* Gives the drift's last run, where the next may begin. */
static size_t add_drift(struct fit *fit, const struct ramp *ramp, size_t from, size_t to)
{
    struct lp_shift *drift = LP_APPEND(fit->trend->drifts, fit->trend->drift_count);
    *drift = (struct lp_shift){ramp->from + 1, ramp->from + 1, ramp->to, .confirmed = true};
    set_size(fit, drift, ramp->before, ramp->after, ramp->error * sqrt(fit->inflation));
    for (size_t i = from; i < to; i++)
        fit->model[i] = ramp_at(ramp, i);
    return ramp->to;
}

/* Among the steps numbered from `first` up to `end`, which go one way, marks those that are parts
 * of a drift. No drift may begin before `*free_from`, which it moves on. */
static void find_drifts_among(struct fit *fit, size_t first, size_t end, bool *is_drift,
                              size_t *free_from)
{
    const size_t *starts = fit->levels.starts;
    while (first < end) {
        const size_t from = LP_MAX(starts[first - 1], *free_from);
        const size_t to = starts[end];
        if (to - from <= DRIFT_RUNS_MIN)
            return;
        double misfit = 0;
        const struct ramp ramp = fit_ramp(fit, from, to, &misfit);
        size_t sharpest = first;
        double jump = -INFINITY;
        for (size_t i = first; i < end; i++) {
            const double own = jump_at(fit, &ramp, from, starts[i], to);
            sharpest = own > jump ? i : sharpest;
            jump = fmax(jump, own);
        }
        /* One step is likelier than a ramp that fits as well; several are not. */
        const double saved = fit->penalty * (0.5 * (double)(end - first - 1) - 0.3);
        if (ramp.to - ramp.from >= DRIFT_RUNS_MIN && misfit < saved &&
            jump < JUMP_ERRORS + log((double)(end - first)) / 2) {
            memset(is_drift + first, true, end - first);
            *free_from = add_drift(fit, &ramp, from, to);
            return;
        }
        find_drifts_among(fit, first, sharpest, is_drift, free_from);
        first = sharpest + 1;
    }
}

/* Leaves in `levels` only the steps that are no part of a drift. */
static void find_drifts(struct fit *fit)
{
    /* More in a row are taken in lots of this many, which bounds the work. */
    const size_t steps_max = 256;
    struct parts *parts = &fit->levels;
    LP_AUTO(lp_freep) bool *rises = lp_alloc_array(parts->count, sizeof *rises);
    LP_AUTO(lp_freep) bool *is_drift = lp_alloc_array(parts->count, sizeof *is_drift);
    for (size_t i = 1; i < parts->count; i++)
        rises[i] = fit->model[parts->starts[i]] > fit->model[parts->starts[i] - 1];
    size_t free_from = 0;
    for (size_t first = 1, end = 1; first < parts->count; first = end) {
        while (end < parts->count && rises[end] == rises[first] && end - first < steps_max)
            end++;
        find_drifts_among(fit, first, end, is_drift, &free_from);
    }
    size_t kept = 1;
    for (size_t i = 1; i < parts->count; i++)
        if (!is_drift[i])
            parts->starts[kept++] = parts->starts[i];
    parts->starts[parts->count = kept] = fit->count;
}

/* The findings. */

static void add_steps(struct fit *fit)
{
    struct lp_trend *trend = fit->trend;
    size_t *starts = fit->levels.starts;
    for (size_t i = 1; i < fit->levels.count; i++) {
        const size_t at = starts[i];
        const struct lp_shift step = locate_step(fit, starts[i - 1], at, starts[i + 1]);
        const double level = fit->model[step.index < at ? at : at - 1];
        for (size_t j = LP_MIN(at, step.index); j < LP_MAX(at, step.index); j++)
            fit->model[j] = level;
        starts[i] = step.index;
        *LP_APPEND(trend->steps, trend->step_count) = step;
    }
    const size_t last = fit->count - 1;
    if (starts[fit->levels.count - 1] + LEVEL_RUNS_MIN <= last &&
        fabs(fit->y[last] - fit->model[last]) >
            fit->noise[last] * LONE_RUN_DEVIATIONS * (1 + 10 / (double)fit->count)) {
        *LP_APPEND(trend->steps, trend->step_count) =
            (struct lp_shift){last, last, last, .confirmed = false};
        fit->model[last] = fit->y[last];
    }
}

static void add_level(struct fit *fit, size_t from, size_t to, bool drifts)
{
    if (from >= to)
        return;
    if (!drifts)
        fit_flat(fit, from, to);
    /* The end of a fitted line is half as sure as its middle. */
    *LP_APPEND(fit->trend->levels, fit->trend->level_count) =
        (struct lp_level){from,
                          to,
                          value_of(fit, fit->model[from]),
                          value_of(fit, fit->model[to - 1]),
                          error_of_level(fit, from, to) * (drifts ? 2 : 1),
                          drifts};
}

/* Between each step and the next, the drifts and the flat levels around them. A flat end of a few
 * runs belongs to its drift. */
static void add_levels(struct fit *fit)
{
    struct lp_trend *trend = fit->trend;
    size_t drift = 0;
    for (size_t i = 0, from = 0; i <= trend->step_count; i++) {
        const size_t to = i < trend->step_count ? trend->steps[i].index : fit->count;
        for (; drift < trend->drift_count && trend->drifts[drift].index < to; drift++) {
            const struct lp_shift *own = &trend->drifts[drift];
            const size_t start = own->index < from + LP_TREND_RUNS_MIN ? from : own->index;
            const size_t end = own->latest + LP_TREND_RUNS_MIN > to ? to : own->latest;
            add_level(fit, from, start, false);
            add_level(fit, start, end, true);
            from = LP_MAX(from, end);
        }
        add_level(fit, from, to, false);
        from = to;
    }
    const struct lp_level *level = trend->levels;
    for (size_t i = 0; i < trend->step_count; i++) {
        struct lp_shift *step = &trend->steps[i];
        while (level->from < step->index)
            level++;
        set_size(fit, step, fit->model[step->index - 1], fit->model[step->index],
                 hypot(level[-1].error, level->error));
        step->confirmed = fit->count - step->index >= LP_TREND_RUNS_TO_CONFIRM;
    }
}

static void add_noise(struct fit *fit)
{
    struct lp_trend *trend = fit->trend;
    measure_noise(fit, true);
    for (size_t i = 1; i < fit->noises.count; i++) {
        const size_t at = fit->noises.starts[i];
        *LP_APPEND(trend->noise_changes, trend->noise_change_count) =
            (struct lp_noise_change){at, fit->noise[at - 1], fit->noise[at]};
    }
    trend->noise = fit->noise[fit->count - 1];
    trend->is_exact = trend->noise <= fit->noise_min;
    trend->noise_runs = fit->count - fit->noises.starts[fit->noises.count - 1];
    trend->correlation = fit->correlation;
}

struct lp_trend lp_trend_find(const double *values, size_t count)
{
    struct lp_trend trend = {.noise = NAN};
    LP_AUTO(lp_freep) double *sorted = lp_alloc_array(count, sizeof *sorted);
    memcpy(sorted, values, count * sizeof *values);
    lp_sort_values(sorted, count);
    trend.logarithmic = sorted[0] > 0;
    if (count < LP_TREND_RUNS_MIN) {
        const double median = lp_median(sorted, count);
        *LP_APPEND(trend.levels, trend.level_count) =
            (struct lp_level){0, count, median, median, NAN, false};
        return trend;
    }

    const double largest = fmax(fabs(sorted[0]), fabs(sorted[count - 1]));
    LP_AUTO(fit_done)
    struct fit fit = {
        .count = count,
        .y = lp_alloc_array(count, sizeof(double)),
        .noise = lp_alloc_array(count, sizeof(double)),
        .model = lp_alloc_array(count, sizeof(double)),
        .scratch = lp_alloc_array(count, sizeof(double)),
        .noise_min = NOISE_MIN * (trend.logarithmic ? 1 : fmax(largest * NOISE_MIN, 1e-100)),
        .trend = &trend,
    };
    for (size_t i = 0; i < count; i++) {
        fit.y[i] = trend.logarithmic ? log(values[i]) : values[i];
        sorted[i] = trend.logarithmic ? log(sorted[i]) : sorted[i];
    }
    find_noise_parts(&fit);
    measure_noise(&fit, false);
    /* The first pass supposes some correlation. Each later one takes it from the pass before. */
    set_correlation(&fit, 0.2);
    find_levels(&fit, sorted);
    for (int pass = 0; pass < 2; pass++) {
        measure_noise(&fit, true);
        measure_correlation(&fit);
        if (!find_levels(&fit, sorted))
            break;
    }
    find_drifts(&fit);
    add_steps(&fit);
    add_levels(&fit);
    add_noise(&fit);
    return trend;
}
