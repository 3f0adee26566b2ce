#include "scale/grow/plan.h"

#include <stdlib.h>

#include "base/suggest.h"
#include "plan/secrets.h"
#include "scale/grow/substitute.h"

#define PLAN(member) LP_FIELD(struct lp_grow_plan, member)
#define ENTRY(member) LP_FIELD(struct lp_grow_entry, member)

const struct lp_key lp_grow_keys[] = {
    {"name", PLAN(name), .absent = "none", .help = "Names the experiment in its result."},
    {"items", PLAN(items), .default_value = "items",
     .help = "What is counted, as the report calls it."},
    {"count", PLAN(count), .required = true, .min = "1", .max = "1M",
     .help = "How many items to add."},
    {"budget", PLAN(budget_ns), .unit = LP_UNIT_DURATION, .absent = "adding stops at `count`",
     .min = "1ms", .max = "168h",
     .help = "Go on past `count` until the long pole is settled, or adding has taken this long."},
    {"max_count", PLAN(max_count), .default_value = "1M", .min = "1", .max = "1M",
     .help = "The most items that a `budget` may lead to."},
    {"timeout", PLAN(timeout_ns), .unit = LP_UNIT_DURATION, .default_value = "5m", .min = "1ms",
     .max = "168h", .help = "How long one command, or a wait for Kubernetes, may take."},
    {"isolate", PLAN(isolate), .default_value = "false",
     .help = "Run the commands in new network and mount namespaces, with an empty /run."},
    {"cloud", PLAN(cloud), .absent = "`OS_CLOUD` or the `OS_*` variables",
     .help = "The entry of clouds.yaml for the `openstack` operations."},
    {"kubeconfig", PLAN(kubeconfig), .absent = "`KUBECONFIG`, or ~/.kube/config",
     .help = "The files for the `kubernetes` operations."},
    {"context", PLAN(context), .absent = "the current one", .help = "Their context."},
    {"namespace", PLAN(namespace),
     .absent = "one made for the run or, without that right, the context's",
     .help = "An existing namespace, for the objects that name none."},
    {"labels", PLAN(labels), .holds_text = true, .absent = "none",
     .help = "A map of labels for the Kubernetes objects that are not from a manifest."},
    {"control", PLAN(control), .holds_text = true, .absent = "`[true]`",
     .help = "The no-op that is timed before each item, as an argument list; or `none`."},
    {"setup", PLAN(setup), .absent = "none", .help = "Entries that run once, first, untimed."},
    {"add", PLAN(add), .required = true, .help = "Entries that add item n, for n from 1 up."},
    {"remove", PLAN(remove), .absent = "items stay",
     .help = "Entries that remove item n, for n from `count` down."},
    {"teardown", PLAN(teardown), .absent = "none", .help = "Entries that run once, last, untimed."},
    {0},
};

const struct lp_key lp_grow_entry_keys[] = {
    {"name", ENTRY(name), .required = true, .help = "The operation's name."},
    {"run", ENTRY(run), .holds_text = true,
     .help = "A program and its arguments, in which `{n}`, `{run_id}` and saved values are filled "
             "in."},
    {"openstack", ENTRY(openstack), .help = "A built-in OpenStack operation, in place of `run`."},
    {"kubernetes", ENTRY(kubernetes), .help = "A built-in Kubernetes operation, likewise."},
    {"with", ENTRY(with), .help = "The arguments of that operation, filled in likewise."},
    {"steps", ENTRY(steps), .help = "Nested entries, in place of `run`."},
    {"save", ENTRY(save),
     .help = "Keeps the command's output, or the id of what the operation made, under this name."},
    {"undoes", ENTRY(undoes), .absent = "any entry",
     .help = "In `remove` or `teardown`: the entry without which a half-made item skips this one."},
    {"timeout", ENTRY(timeout_ns), .unit = LP_UNIT_DURATION, .absent = "the plan's", .min = "1ms",
     .max = "168h", .help = "How long the command may run."},
    {0},
};

struct reading {
    struct lp_grow_plan *plan;
    enum lp_grow_phase phase;
    struct lp_error *err;
};

static void entries_done(struct lp_grow_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        entries_done(&entries->items[i].children);
    free(entries->items);
}

void lp_grow_plan_done(struct lp_grow_plan *plan)
{
    for (size_t i = 0; i < LP_GROW_PHASES; i++)
        entries_done(&plan->phases[i]);
    lp_node_free(plan->default_no_op);
    lp_node_free(plan->in_namespace);
    lp_interner_done(&plan->values);
}

const struct lp_grow_entry *lp_grow_entries_find(struct lp_grow_entries entries, const char *name)
{
    const struct lp_grow_entry *found = NULL;
    for (size_t i = 0; !found && i < entries.count; i++)
        found = strcmp(entries.items[i].name, name) == 0
                    ? &entries.items[i]
                    : lp_grow_entries_find(entries.items[i].children, name);
    return found;
}

static int check_text(const struct reading *reading, const struct lp_node *node, bool is_program)
{
    if (node->kind != LP_NODE_SCALAR)
        return lp_node_invalid(node, reading->err,
                               "an argument is a single value, not %s; put it in quotes, as in "
                               "\"{n}\"",
                               lp_node_describe(node));
    const struct lp_grow_plan *plan = reading->plan;
    bool has_item = reading->phase == LP_GROW_ADD || reading->phase == LP_GROW_REMOVE;
    struct lp_slice name;
    for (const char *at = node->text; lp_grow_next_value(&at, &name);) {
        uint32_t value = lp_interner_find(&plan->values, name);
        if (value == LP_NO_NAME) {
            LP_AUTO(lp_freep) char *typed = lp_strndup(name.data, name.size);
            struct lp_suggestion suggestion = {.typed = typed};
            for (uint32_t i = 0; i < plan->values.count; i++)
                lp_suggest_offer(&suggestion, lp_interner_text(&plan->values, i));
            return lp_node_invalid(node, reading->err,
                                   "no earlier entry saves {%s}; did you mean {%s}? For the braces "
                                   "themselves, write {{%s}}",
                                   typed, suggestion.nearest, typed);
        }
        if (!has_item && (value == LP_GROW_VALUE_N || value >= plan->shared_count))
            return lp_node_invalid(node, reading->err,
                                   "{%.*s} belongs to an item, and there is none in setup or "
                                   "teardown",
                                   LP_SLICE_ARGUMENTS(name));
        if (is_program && value > LP_GROW_VALUE_RUN_ID)
            return lp_node_invalid(node, reading->err,
                                   "a saved value is data, and cannot name the program");
    }
    return 0;
}

static int check_texts(const struct reading *reading, const struct lp_node *node)
{
    int rc = node->text ? check_text(reading, node, false) : 0;
    for (size_t i = 0; rc == 0 && i < node->count; i++)
        rc = check_texts(reading, node->items[i]);
    return rc;
}

static int check_command(const struct reading *reading, const char *key, const struct lp_node *list)
{
    if (list->kind != LP_NODE_LIST || list->count == 0)
        return lp_node_invalid(list, reading->err,
                               "%s: expected a program and its arguments as a list, such as [ip, "
                               "netns, add, \"t{n}\"]; no shell splits it",
                               key);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < list->count; i++)
        rc = check_text(reading, list->items[i], i == 0);
    return rc;
}

static int check_kind(const struct reading *reading, const struct lp_node *map,
                      const struct lp_grow_entry *entry)
{
    struct lp_error *err = reading->err;
    const struct lp_node *operation = entry->openstack ?: entry->kubernetes;
    if (!!entry->run + !!entry->openstack + !!entry->kubernetes + !!entry->steps != 1)
        return lp_node_invalid(map, err,
                               "\"%s\" needs exactly one of run, openstack, kubernetes and steps",
                               entry->name);
    if (entry->with && (!operation || entry->with->kind != LP_NODE_MAP))
        return lp_node_invalid(entry->with, err,
                               "with: is a map of arguments to openstack or kubernetes");
    if (operation && operation->kind != LP_NODE_SCALAR)
        return lp_node_invalid(operation, err, "%s: expected an operation's name", operation->key);
    if (operation && reading->plan->isolate)
        return lp_node_invalid(operation, err, "with isolate, no cloud can be reached");
    if (entry->timeout_ns && !entry->run && !entry->kubernetes)
        return lp_node_invalid(map, err,
                               "timeout: applies only to an entry with run or kubernetes");
    if (entry->save && entry->steps)
        return lp_node_invalid(map, err, "save: steps have no output; put it on one of them");
    int rc = entry->run ? check_command(reading, "run", entry->run) : 0;
    for (size_t i = 0; rc == 0 && entry->with && i < entry->with->count; i++)
        rc = entry->kubernetes ? check_texts(reading, entry->with->items[i])
                               : check_text(reading, entry->with->items[i], false);
    return rc;
}

static int read_save(const struct reading *reading, const struct lp_node *node)
{
    struct lp_grow_plan *plan = reading->plan;
    if (lp_grow_name_size(node->text) != strlen(node->text))
        return lp_node_invalid(node, reading->err,
                               "save: a name is a letter, then letters, digits and \"_\"");
    uint32_t before = plan->values.count;
    if (lp_interner_add(&plan->values, lp_slice_of(node->text)) != before)
        return lp_node_invalid(node, reading->err, "save: {%s} has a value already", node->text);
    if (reading->phase == LP_GROW_SETUP)
        plan->shared_count++;
    return 0;
}

static int read_undoes(const struct reading *reading, const struct lp_node *node,
                       struct lp_grow_entry *entry)
{
    if (reading->phase < LP_GROW_REMOVE)
        return lp_node_invalid(node, reading->err, "undoes: applies only in remove and teardown");
    bool of_item = reading->phase == LP_GROW_REMOVE;
    entry->undone = lp_grow_entries_find(
        reading->plan->phases[of_item ? LP_GROW_ADD : LP_GROW_SETUP], entry->undoes);
    return entry->undone ? 0
                         : lp_node_invalid(node, reading->err, "undoes: %s has no entry \"%s\"",
                                           of_item ? "add" : "setup", entry->undoes);
}

static int read_entries(const struct reading *reading, const struct lp_node *list,
                        struct lp_grow_entries *out)
{
    if (list->kind != LP_NODE_LIST || list->count == 0)
        return lp_node_invalid(list, reading->err, "%s: expected a list of one entry or more",
                               list->key);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < list->count; i++) {
        const struct lp_node *map = list->items[i];
        struct lp_grow_entry *entry = LP_APPEND(out->items, out->count);
        entry->number = reading->plan->entry_count++;
        rc = lp_keys_read(lp_grow_entry_keys, LP_SCOPE_ALL, "an entry", map, entry, reading->err);
        if (rc == 0)
            rc = check_kind(reading, map, entry);
        if (rc == 0 && entry->save)
            rc = read_save(reading, lp_node_get(map, "save"));
        if (rc == 0 && entry->undoes)
            rc = read_undoes(reading, lp_node_get(map, "undoes"), entry);
        if (rc == 0 && entry->steps)
            rc = read_entries(reading, entry->steps, &entry->children);
        reading->plan->uses_openstack |= entry->openstack != NULL;
        reading->plan->uses_kubernetes |= entry->kubernetes != NULL;
        if (rc == 0 && entry->kubernetes && !lp_node_get(entry->with, "namespace"))
            lp_node_put(reading->plan->in_namespace, entry->kubernetes->text,
                        lp_node_new(LP_NODE_NULL, "grow"));
    }
    return rc;
}

static int read_control(struct lp_grow_plan *plan, struct lp_error *err)
{
    const struct lp_node *list = plan->control;
    if (list && list->kind == LP_NODE_SCALAR && strcmp(list->text, "none") == 0)
        return 0;
    if (!list) {
        list = plan->default_no_op = lp_node_new(LP_NODE_LIST, "control");
        lp_node_append(plan->default_no_op, lp_node_string("true", "control"));
    }
    plan->no_op =
        (struct lp_grow_entry){LP_GROW_CONTROL, .run = list, .number = plan->entry_count++};
    return check_command(&(struct reading){plan, LP_GROW_ADD, err}, "control", list);
}

/* Two top-level entries of one name would be fitted as one operation. */
static int check_names(const struct lp_grow_plan *plan, struct lp_error *err)
{
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    if (plan->no_op.run)
        lp_interner_add(&names, lp_slice_of(LP_GROW_CONTROL));
    const struct lp_node *const lists[] = {plan->add, plan->remove};
    for (size_t i = 0; i < LP_COUNT(lists); i++) {
        for (size_t j = 0; lists[i] && j < lists[i]->count; j++) {
            const struct lp_node *name = lp_node_get(lists[i]->items[j], "name");
            uint32_t before = names.count;
            if (lp_interner_add(&names, lp_slice_of(name->text)) != before)
                return lp_node_invalid(name, err, "another operation is named \"%s\"", name->text);
        }
    }
    return 0;
}

int lp_grow_plan_read(const struct lp_node *document, struct lp_grow_plan *plan,
                      struct lp_error *err)
{
    if (lp_node_get(document, "jobs"))
        return lp_node_invalid(document, err, "this plan has jobs, and is for longpole run");
    int rc = lp_keys_read(lp_grow_keys, LP_SCOPE_ALL, "a grow plan", document, plan, err);
    lp_interner_add(&plan->values, lp_slice_of("n"));
    lp_interner_add(&plan->values, lp_slice_of("run_id"));
    plan->shared_count = plan->values.count;
    plan->in_namespace = lp_node_new(LP_NODE_MAP, "grow");
    if (rc == 0 && plan->labels && plan->labels->kind != LP_NODE_MAP)
        return lp_node_invalid(plan->labels, err, "labels: expected a map such as {team: perf}");
    if (rc == 0)
        rc = read_control(plan, err);
    const struct lp_node *const lists[] = {plan->setup, plan->add, plan->remove, plan->teardown};
    for (enum lp_grow_phase phase = 0; rc == 0 && phase < LP_GROW_PHASES; phase++)
        if (lists[phase])
            rc = read_entries(&(struct reading){plan, phase, err}, lists[phase],
                              &plan->phases[phase]);
    return rc < 0 ? rc : check_names(plan, err);
}

static void mark_text(const struct lp_node *entries)
{
    for (size_t i = 0; entries && i < entries->count; i++) {
        lp_keys_mark_text(lp_grow_entry_keys, entries->items[i]);
        mark_text(lp_node_get(entries->items[i], "steps"));
    }
}

struct lp_node *lp_grow_plan_write(const struct lp_grow_plan *plan)
{
    static const char *const phases[LP_GROW_PHASES] = {"setup", "add", "remove", "teardown"};
    struct lp_node *map = lp_keys_write(lp_grow_keys, LP_SCOPE_ALL, plan);
    for (size_t i = 0; i < LP_GROW_PHASES; i++)
        mark_text(lp_node_get(map, phases[i]));
    lp_secrets_hide_all(map);
    return map;
}

struct lp_kube_needs lp_grow_plan_cluster(const struct lp_grow_plan *plan)
{
    return (struct lp_kube_needs){
        {plan->kubeconfig, plan->context}, plan->namespace, plan->labels, plan->in_namespace};
}
