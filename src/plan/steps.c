#include "plan/steps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "plan/path.h"

enum {
    SETTINGS_MAX = 10000
};

struct steps {
    const char *vary;
    const struct lp_node *values, *from, *to, *by;
    double times, search;
    uint32_t breaks;
};

#define FIELD(member) LP_FIELD(struct steps, member)

/* clang-format off */
const struct lp_key lp_steps_keys[] = {
    {"vary", FIELD(vary), .required = true, .help = "A key of the plan, or JOB.KEY."},
    {"values", FIELD(values), .help = "The list of values, in the order to run them."},
    {"from", FIELD(from), .help = "In place of values: the first of a range."},
    {"to", FIELD(to), .help = "The range's bound, included if a step lands on it."},
    {"by", FIELD(by), .help = "What each step of the range adds."},
    {"times", FIELD(times), .min = "1.001", .help = "In place of by: what each step multiplies by."},
    {"search", FIELD(search), .unit = LP_UNIT_FRACTION, .min = "0.1%", .max = "100%",
     .help = "In place of by: find the highest value in the range that holds the limits, to within this share."},
    {"breaks", FIELD(breaks), .default_value = "2", .min = "1", .max = "10",
     .help = "In a search: how often a value must break the limits to count as broken."},
    {0},
};
/* clang-format on */

void lp_progression_done(struct lp_progression *progression)
{
    for (size_t i = 0; i < LP_STEP_AXES_MAX; i++)
        lp_node_free(progression->axes[i].values);
    *progression = (struct lp_progression){0};
}

bool lp_key_takes_numbers(const struct lp_key *key)
{
    return !key->choices && key->field != LP_FIELD_BOOL && key->field != LP_FIELD_TEXT &&
           key->field != LP_FIELD_NODE;
}

/* A list of distributions is not a list of numbers. */
static bool is_numeric(const struct lp_step_axis *axis)
{
    for (size_t i = 0; axis->key->field == LP_FIELD_DISTRIBUTION && i < axis->values->count; i++)
        if (!axis->values->items[i]->text)
            return false;
    return lp_key_takes_numbers(axis->key);
}

static int read_number(const struct lp_step_axis *axis, const struct lp_node *node, double *out,
                       struct lp_error *err)
{
    if (!node->text)
        return lp_node_invalid(node, err, "%s: expected a single value, not %s", axis->path,
                               lp_node_describe(node));
    int rc = lp_units_parse(node->text, axis->key->unit, out, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: %s", node->location, axis->path);
    if (axis->key->unit == LP_UNIT_BYTES || axis->key->unit == LP_UNIT_DURATION)
        *out = round(*out);
    return 0;
}

static int expand_range(struct lp_step_axis *axis, const struct steps *steps,
                        const struct lp_node *map, struct lp_error *err)
{
    if (!steps->from || !steps->to ||
        (steps->by != NULL) + (steps->times > 0) + (steps->search > 0) != 1)
        return lp_node_invalid(map, err,
                               "steps: give values, or from, to and one of by, times and search");
    if (!lp_key_takes_numbers(axis->key))
        return lp_node_invalid(map, err, "steps: %s is not a number; list its values", axis->path);
    double from = 0;
    double to = 0;
    double by = 0;
    int rc = read_number(axis, steps->from, &from, err);
    if (rc == 0)
        rc = read_number(axis, steps->to, &to, err);
    if (rc == 0 && steps->by)
        rc = read_number(axis, steps->by, &by, err);
    if (rc < 0)
        return rc;
    if (to < from)
        return lp_node_invalid(steps->to, err, "steps: to is below from; to go down, list values");
    if (steps->by ? by == 0 : from == 0)
        return lp_node_invalid(steps->by ? steps->by : steps->from, err,
                               "steps: with 0 here the range never ends");

    axis->values = lp_node_new(LP_NODE_LIST, map->location);
    axis->search = steps->search;
    if (steps->search > 0) {
        lp_node_append(axis->values, lp_node_copy(steps->from));
        lp_node_append(axis->values, lp_node_copy(steps->to));
        return 0;
    }
    double last = -1;
    for (size_t i = 0; axis->values->count <= SETTINGS_MAX; i++) {
        double value = steps->by ? from + (double)i * by : from * pow(steps->times, (double)i);
        if (!steps->by && axis->key->field != LP_FIELD_DOUBLE)
            value = round(value); /* 1, 1.5, 2.25 ... of an integer key */
        if (value > to * (1 + 1e-12))
            break;
        if (value > last)
            lp_node_append(axis->values, lp_node_scalar(lp_units_exact(value, axis->key->unit).text,
                                                        steps->from->location));
        last = value;
    }
    return 0;
}

static int read_values(struct lp_step_axis *axis, const struct steps *steps,
                       const struct lp_node *map, struct lp_error *err)
{
    if (!steps->values)
        return expand_range(axis, steps, map, err);
    if (steps->from || steps->to || steps->by || steps->times > 0 || steps->search > 0)
        return lp_node_invalid(map, err, "steps: give values or a range, not both");
    if (steps->values->kind != LP_NODE_LIST || steps->values->count == 0)
        return lp_node_invalid(steps->values, err, "values: expected a list such as [1, 4, 16]");
    axis->values = lp_node_copy(steps->values);
    return 0;
}

static int read_axis(const struct lp_plan *plan, const struct lp_node *map,
                     struct lp_step_axis *axis, struct lp_error *err)
{
    struct steps steps = {0};
    int rc = lp_keys_read(lp_steps_keys, LP_SCOPE_ALL, "steps", map, &steps, err);
    if (rc < 0)
        return rc;
    if (steps.search == 0 && lp_node_get(map, "breaks"))
        return lp_node_invalid(lp_node_get(map, "breaks"), err, "steps: breaks needs search");
    axis->path = steps.vary;
    axis->breaks = steps.breaks;
    rc = lp_plan_path_key(plan->document, steps.vary, &axis->key, err);
    if (rc == 0 && axis->key->traits & LP_KEY_FIXED)
        rc = lp_error_invalid(err, "%s is the same for every step", steps.vary);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: vary", lp_node_get(map, "vary")->location);
    rc = read_values(axis, &steps, map, err);
    if (rc < 0)
        return rc;

    axis->numeric = is_numeric(axis);
    axis->rising = axis->numeric && strcmp(axis->path, "seed") != 0;
    double last = -INFINITY;
    for (size_t i = 0; rc == 0 && axis->numeric && i < axis->values->count; i++) {
        double number = NAN;
        rc = read_number(axis, axis->values->items[i], &number, err);
        axis->rising &= number > last;
        last = number;
    }
    return rc;
}

static bool leaves_out(const struct lp_job *job, const char *op)
{
    for (uint32_t i = 0; i < job->op_count; i++)
        if (strcmp(job->ops[i].name, op) == 0)
            return job->ops[i].share == 0 && !job->ops[i].is_follow_up;
    return false;
}

/* A setting that cannot be read is reported when its plan is checked. */
static bool is_always_left_out(const struct lp_progression *progression, const struct lp_plan *plan,
                               size_t job, const char *op)
{
    for (size_t i = 0; i < progression->setting_count; i++) {
        LP_AUTO(lp_plan_done) struct lp_plan at = {0};
        if (lp_progression_plan(progression, plan, i, &at, &(struct lp_error){0}) < 0 ||
            job >= at.job_count || !leaves_out(&at.jobs[job], op))
            return false;
    }
    return true;
}

static int check_named_latencies(const struct lp_progression *progression,
                                 const struct lp_plan *plan, struct lp_error *err)
{
    for (size_t i = 0; i < plan->job_count; i++) {
        const struct lp_job *job = &plan->jobs[i];
        for (const struct lp_op *op = job->ops; job->op_count > 1 && op < job->ops + job->op_count;
             op++) {
            const struct lp_node *limit =
                lp_limits_of_part(&job->limits, LP_LIMIT_OP, op->name)->named_latency;
            if (limit && is_always_left_out(progression, plan, i, op->name))
                return lp_error_invalid(
                    err,
                    "%s: limits: %s would check nothing here, as the mix of job \"%s\" has no %s",
                    limit->key_location, limit->key, job->name, op->name);
        }
    }
    return 0;
}

int lp_progression_read(const struct lp_plan *plan, struct lp_progression *out,
                        struct lp_error *err)
{
    LP_AUTO(lp_progression_done) struct lp_progression progression = {.setting_count = 1};
    const struct lp_node *steps = plan->steps;
    bool is_list = steps && steps->kind == LP_NODE_LIST;
    size_t count = is_list ? steps->count : steps != NULL;
    if (count > LP_STEP_AXES_MAX)
        return lp_node_invalid(steps, err,
                               "steps: expected {vary: KEY, values: [...]}, or a list "
                               "of two of those");
    for (size_t i = 0; i < count; i++) {
        const struct lp_node *map = is_list ? steps->items[i] : steps;
        struct lp_step_axis *axis = &progression.axes[progression.axis_count++];
        int rc = read_axis(plan, map, axis, err);
        if (rc < 0)
            return rc;
        if (axis->search > 0 && count > 1)
            return lp_node_invalid(map, err, "steps: a search varies only one key");
        if (i > 0 && lp_plan_path_same(plan->document, axis->path, progression.axes[0].path))
            return lp_node_invalid(map, err, "steps: %s is varied twice", axis->path);
        progression.setting_count *= axis->values->count;
        if (progression.setting_count > SETTINGS_MAX)
            return lp_node_invalid(map, err, "steps: more than %d", SETTINGS_MAX);
    }
    int rc = check_named_latencies(&progression, plan, err);
    if (rc == 0)
        *out = LP_MOVE(progression);
    return rc;
}

/* Which of the axis's values the listed setting has. */
static size_t position(const struct lp_progression *progression, size_t index, size_t axis)
{
    for (size_t i = progression->axis_count - 1; i > axis; i--)
        index /= progression->axes[i].values->count;
    return index % progression->axes[axis].values->count;
}

struct lp_node *lp_progression_setting(const struct lp_progression *progression, size_t index)
{
    struct lp_node *setting = lp_node_new(LP_NODE_MAP, "steps");
    for (size_t i = 0; i < progression->axis_count; i++) {
        const struct lp_step_axis *axis = &progression->axes[i];
        lp_node_put(setting, axis->path,
                    lp_node_copy(axis->values->items[position(progression, index, i)]));
    }
    return setting;
}

int lp_setting_apply(const struct lp_node *setting, struct lp_node *document, struct lp_error *err)
{
    for (size_t i = 0; i < setting->count; i++) {
        const struct lp_node *value = setting->items[i];
        int rc = lp_plan_path_set(document, value->key, value, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "%s", value->location);
    }
    return 0;
}

int lp_setting_plan(const struct lp_node *setting, const struct lp_plan *plan, struct lp_plan *out,
                    struct lp_error *err)
{
    /* The steps may list thousands of values, so they are not copied only to be removed. */
    LP_AUTO(lp_node_freep)
    struct lp_node *document = lp_node_new(LP_NODE_MAP, plan->document->location);
    for (size_t i = 0; i < plan->document->count; i++)
        if (strcmp(plan->document->items[i]->key, "steps") != 0)
            lp_node_append(document, lp_node_copy(plan->document->items[i]));
    int rc = lp_setting_apply(setting, document, err);
    return rc < 0 ? rc : lp_plan_take(LP_TAKE(document), plan->shards, out, err);
}

int lp_progression_plan(const struct lp_progression *progression, const struct lp_plan *plan,
                        size_t index, struct lp_plan *out, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *setting = lp_progression_setting(progression, index);
    return lp_setting_plan(setting, plan, out, err);
}

/* A search ends at the edge of its limits, so with the usual default its answer would be up to a
 * tenth more than the target can finish. */
static void set_backlog_of_search(struct lp_node *document)
{
    const struct lp_node *steps = lp_node_get(document, "steps");
    if (steps && steps->kind == LP_NODE_LIST && steps->count > 0)
        steps = steps->items[0];
    if (!steps || !lp_node_get(steps, "search"))
        return;
    struct lp_node *limits = lp_node_get(document, "limits");
    if (!limits || limits->kind == LP_NODE_NULL)
        limits = lp_node_put(document, "limits", lp_node_new(LP_NODE_MAP, steps->location));
    if (limits->kind == LP_NODE_MAP && !lp_node_get(limits, "backlog"))
        lp_node_put(limits, "backlog", lp_node_scalar("1%", steps->location));
}

int lp_progression_read_plan(const struct lp_node *document, uint32_t usable_cpus,
                             struct lp_plan *out, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *first = lp_node_copy(document);
    set_backlog_of_search(first);
    int rc = lp_plan_read(first, usable_cpus, out, err);
    if (rc == 0)
        return 0;
    const struct lp_plan unread = {.document = first, .steps = lp_node_get(document, "steps")};
    LP_AUTO(lp_progression_done) struct lp_progression progression = {0};
    struct lp_error unused; /* What is wrong with the plan as written is the better message. */
    if (lp_progression_read(&unread, &progression, &unused) < 0)
        return rc;
    LP_AUTO(lp_node_freep) struct lp_node *setting = lp_progression_setting(&progression, 0);
    if (lp_setting_apply(setting, first, &unused) < 0 ||
        lp_plan_read(first, usable_cpus, out, &unused) < 0)
        return rc;
    return 0;
}

double lp_step_axis_number(const struct lp_step_axis *axis, const struct lp_node *value)
{
    double number = NAN;
    return axis->numeric && read_number(axis, value, &number, &(struct lp_error){0}) == 0 ? number
                                                                                          : NAN;
}

bool lp_progression_is_beyond(const struct lp_progression *progression, size_t index, size_t other)
{
    for (size_t i = 0; i < progression->axis_count; i++) {
        size_t ours = position(progression, index, i);
        size_t theirs = position(progression, other, i);
        if (progression->axes[i].rising ? ours < theirs : ours != theirs)
            return false;
    }
    return true;
}
