#include "run/flag_plan.h"

#include <string.h>

#include "command/flag_values.h"
#include "load/load.h"
#include "plan/plan.h"
#include "text/yaml.h"

void lp_flag_plan_init(struct lp_flag_plan *plan, const char *name, const char *type)
{
    plan->document = lp_node_new(LP_NODE_MAP, name);
    struct lp_node *jobs = lp_node_put(plan->document, "jobs", lp_node_new(LP_NODE_LIST, name));
    plan->job = lp_node_append(jobs, lp_node_new(LP_NODE_MAP, name));
    lp_node_put(plan->job, "name", lp_node_string(name, name));
    lp_node_put(plan->job, "type", lp_node_string(type, name));
}

void lp_flag_plan_done(struct lp_flag_plan *plan)
{
    lp_node_free(plan->document);
}

/* On a command line a bare time is seconds, as it is for wrk and fio. */
static struct lp_node *make_value(const struct lp_argument *argument, const char *text)
{
    bool is_time = argument->option->key->unit == LP_UNIT_DURATION;
    LP_AUTO(lp_freep) char *whole = lp_flag_with_unit(text, is_time ? "s" : "");
    return lp_node_scalar(whole, argument->location);
}

static struct lp_node *list_in(struct lp_node *map, const char *key, const char *location)
{
    struct lp_node *list = lp_node_get(map, key);
    return list ? list : lp_node_put(map, key, lp_node_new(LP_NODE_LIST, location));
}

static int add_steps(struct lp_flag_plan *plan, struct lp_node *owner,
                     const struct lp_argument *argument, struct lp_error *err)
{
    const char *location = argument->location;
    const char *name = argument->option->key->name;
    struct lp_node *steps = list_in(plan->document, "steps", location);
    if (steps->count == LP_AXES_MAX)
        return lp_error_invalid(err, "%s: at most two flags can have a list of values", location);
    struct lp_node *axis = lp_node_append(steps, lp_node_new(LP_NODE_MAP, location));
    LP_AUTO(lp_freep)
    char *path = owner == plan->job ? lp_format("%s.%s", lp_node_text(plan->job, "name"), name)
                                    : lp_strdup(name);
    lp_node_put(axis, "vary", lp_node_string(path, location));

    struct lp_node *values = list_in(axis, "values", location);
    LP_AUTO(lp_freep) char *copy = lp_strdup(argument->value);
    for (char *rest = copy; rest;)
        lp_node_append(values, make_value(argument, strsep(&rest, ",")));
    /* The plan must make sense by itself, too. */
    lp_node_put_path(owner, name, lp_node_copy(values->items[0]));
    return 0;
}

static int add_structure(struct lp_node *owner, const struct lp_argument *argument,
                         struct lp_error *err)
{
    struct lp_node *value = NULL;
    int rc = lp_yaml_parse_value(argument->value, argument->location, &value, err);
    if (rc == 0)
        lp_node_put_path(owner, argument->option->key->name, value);
    return rc;
}

/* A map or a list, written as in a plan. */
static bool is_structure(const struct lp_key *key, const char *value)
{
    return (key->field == LP_FIELD_DISTRIBUTION || key->field == LP_FIELD_NODE) &&
           (*value == '{' || *value == '[');
}

static bool is_overruled(const struct lp_arguments *arguments, size_t index)
{
    for (size_t i = index + 1; i < arguments->given_count; i++)
        if (arguments->given[i].option->key == arguments->given[index].option->key)
            return true;
    return false;
}

int lp_flag_plan_read(struct lp_flag_plan *plan, const struct lp_arguments *arguments,
                      struct lp_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++) {
        const struct lp_argument *argument = &arguments->given[i];
        const struct lp_key *key = argument->option->key;
        if (!key)
            continue;
        struct lp_node *owner =
            argument->option->key_table == lp_job_keys ? plan->job : plan->document;
        if (!argument->value)
            lp_node_put_path(owner, key->name, make_value(argument, "true"));
        else if (key->traits & LP_KEY_REPEATS)
            lp_node_append(list_in(owner, key->name, argument->location),
                           make_value(argument, argument->value));
        else if (is_overruled(arguments, i))
            continue;
        else if (is_structure(key, argument->value))
            rc = add_structure(owner, argument, err);
        else if (strchr(argument->value, ',') && !(key->traits & LP_KEY_FIXED))
            rc = add_steps(plan, owner, argument, err);
        else
            lp_node_put_path(owner, key->name, make_value(argument, argument->value));
    }
    return rc;
}
