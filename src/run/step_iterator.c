#include "run/step_iterator.h"

#include <stdlib.h>
#include <string.h>

#include "load/limits.h"
#include "plan/secrets.h"
#include "run/judge.h"
#include "run/search.h"

_Static_assert(LP_STEP_AXES_MAX <= LP_AXES_MAX, "a result holds every key that a plan can vary");

static bool is_beyond_broken(const struct lp_step_iterator *iterator)
{
    for (size_t i = 0; i < iterator->broken_count; i++)
        if (lp_progression_is_beyond(iterator->progression, iterator->index, iterator->broken[i]))
            return true;
    return false;
}

/* Until some setting has held, one that only falls short of a minimum rate may lack load rather
 * than have too much, so it rules nothing out. */
static bool rules_out_more(const struct lp_load *so_far, size_t first, size_t count)
{
    const struct lp_step *steps = so_far->steps + first;
    enum lp_verdict verdict = lp_steps_verdict(steps, count);
    if (verdict == LP_VERDICT_UNJUDGED)
        return lp_step_hit_own_limit(steps);
    return verdict == LP_VERDICT_BROKEN &&
           (lp_load_any_held(so_far) || !lp_limits_only_too_slow(steps, count));
}

/* Whether the step at the iterator's position is of its setting. */
static bool has_setting(const struct lp_step_iterator *iterator, const struct lp_load *so_far)
{
    if (iterator->position >= so_far->step_count)
        return false;
    LP_AUTO(lp_step_done) struct lp_step wanted = {0};
    lp_progression_values(iterator->progression, iterator->setting, wanted.values);
    for (size_t i = 0; i < iterator->progression->axis_count; i++)
        if (strcmp(wanted.values[i].text, so_far->steps[iterator->position].values[i].text) != 0)
            return false;
    return true;
}

static bool next_setting(struct lp_step_iterator *iterator, const struct lp_load *so_far)
{
    const struct lp_progression *progression = iterator->progression;
    if (iterator->setting) {
        size_t count = iterator->position - iterator->first_repeat;
        if (count > 0 && rules_out_more(so_far, iterator->first_repeat, count))
            *LP_APPEND(iterator->broken, iterator->broken_count) = iterator->index;
        iterator->index++;
        lp_node_free(LP_TAKE(iterator->setting));
    }
    iterator->first_repeat = iterator->position;
    iterator->repeat = 0;
    for (; iterator->index < progression->setting_count; iterator->index++, iterator->skipped++) {
        iterator->setting = lp_progression_setting(progression, iterator->index);
        if (!is_beyond_broken(iterator) || has_setting(iterator, so_far))
            return true;
        lp_node_free(LP_TAKE(iterator->setting));
    }
    return false;
}

static bool next_listed(struct lp_step_iterator *iterator, const struct lp_load *so_far)
{
    if (iterator->setting && iterator->position < so_far->step_count &&
        lp_step_ran_out_of_data(&so_far->steps[iterator->position]))
        return false;
    do {
        if (iterator->setting && iterator->position < so_far->step_count)
            iterator->position++;
        bool repeats = iterator->setting && iterator->repeat < iterator->repeats;
        if (!repeats && !next_setting(iterator, so_far))
            return false;
        iterator->repeat++;
    } while (has_setting(iterator, so_far) &&
             so_far->steps[iterator->position].repeat == iterator->repeat);
    iterator->number = iterator->index * iterator->repeats + iterator->repeat;
    return true;
}

static bool next_searched(struct lp_step_iterator *iterator, const struct lp_load *so_far)
{
    const struct lp_step_axis *axis = &iterator->progression->axes[0];
    struct lp_search_step step;
    if (!lp_search_next(axis, iterator->repeats, so_far, &step))
        return false;
    lp_node_free(iterator->setting);
    iterator->setting = lp_node_new(LP_NODE_MAP, "steps");
    lp_node_put(
        iterator->setting, axis->path,
        lp_node_scalar(lp_units_exact(step.value, axis->key->unit).text, axis->values->location));
    iterator->repeat = step.repeat;
    iterator->position = step.position;
    iterator->number = so_far->step_count + 1;
    return true;
}

bool lp_step_iterator_next(struct lp_step_iterator *iterator, const struct lp_load *so_far)
{
    return (iterator->progression->axes[0].search > 0 ? next_searched : next_listed)(iterator,
                                                                                     so_far);
}

void lp_step_iterator_done(struct lp_step_iterator *iterator)
{
    lp_node_free(iterator->setting);
    free(iterator->broken);
}

void lp_progression_describe(const struct lp_progression *progression, struct lp_load *load)
{
    load->varied_count = progression->axis_count;
    for (size_t i = 0; i < progression->axis_count; i++) {
        const struct lp_step_axis *axis = &progression->axes[i];
        load->varied[i] = (struct lp_varied){lp_strdup(axis->path), axis->numeric, axis->key->unit};
    }
}

static char *text_of(const struct lp_node *value)
{
    if (value->text)
        return lp_strdup(value->text);
    char *text = lp_strdup(value->kind == LP_NODE_NULL ? "default" : "");
    for (size_t i = 0; i < value->count; i++) {
        LP_AUTO(lp_freep) char *before = text;
        LP_AUTO(lp_freep) char *item = text_of(value->items[i]);
        const char *key = value->items[i]->key;
        text = lp_format("%s%s%s%s%s", before, i ? "," : "", key ? key : "", key ? ":" : "", item);
    }
    return text;
}

/* Values that differ only in their secrets are told apart by their places in the list. */
static char *label_of(const struct lp_step_axis *axis, const struct lp_node *value)
{
    LP_AUTO(lp_node_freep) struct lp_node *hidden = lp_node_copy(value);
    lp_secrets_name_value(axis->path, hidden);
    LP_AUTO(lp_freep) char *whole = text_of(value);
    LP_AUTO(lp_freep) char *label = text_of(hidden);
    for (size_t i = 0; strcmp(whole, label) != 0 && i < axis->values->count; i++) {
        LP_AUTO(lp_freep) char *listed = text_of(axis->values->items[i]);
        if (strcmp(listed, whole) == 0)
            return lp_format("%s #%zu", label, i + 1);
    }
    return LP_TAKE(label);
}

void lp_progression_values(const struct lp_progression *progression, const struct lp_node *setting,
                           struct lp_value *values)
{
    for (size_t i = 0; i < progression->axis_count; i++) {
        const struct lp_step_axis *axis = &progression->axes[i];
        const struct lp_node *value = lp_node_get(setting, axis->path);
        values[i].number = lp_step_axis_number(axis, value);
        values[i].text = axis->numeric
                             ? lp_strdup(lp_units_exact(values[i].number, axis->key->unit).text)
                             : label_of(axis, value);
    }
}
