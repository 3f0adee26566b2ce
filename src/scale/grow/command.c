/* `longpole grow`: reads a plan, checks that this machine can run it, and runs it. */
#include "scale/grow/command.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/sanitize.h"
#include "command/flag_values.h"
#include "command/outputs.h"
#include "command/progress_display.h"
#include "plan/secrets.h"
#include "providers/kubernetes/operations.h"
#include "providers/openstack/operations.h"
#include "result/origin.h"
#include "scale/command.h"
#include "scale/grow/grow.h"
#include "scale/grow/isolate.h"
#include "scale/grow/plan.h"
#include "text/yaml.h"

#define PLAN_BYTES_MAX (16U << 20)

static bool is_on_path(const char *program)
{
    LP_AUTO(lp_freep) char *folders = lp_strdup(getenv("PATH"));
    for (char *rest = folders, *folder = NULL; (folder = strsep(&rest, ":"));) {
        LP_AUTO(lp_freep) char *path = lp_format("%s/%s", *folder ? folder : ".", program);
        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

static int check_program(const struct lp_grow_plan *plan, const struct lp_node *program,
                         struct lp_error *err)
{
    const char *text = program->text;
    if (strchr(text, '{') || (strchr(text, '/') && plan->setup)) /* It may yet be made. */
        return 0;
    if (strchr(text, '/') ? access(text, X_OK) == 0 : *text && is_on_path(text))
        return 0;
    return lp_node_invalid(program, err, "there is no program \"%s\" to run%s", text,
                           strchr(text, ' ') ? "; each argument is its own item of the list" : "");
}

static int check_entry(const struct lp_grow_plan *plan, const struct lp_grow_entry *entry,
                       struct lp_error *err)
{
    int rc = 0;
    if (entry->run)
        rc = check_program(plan, entry->run->items[0], err);
    else if (entry->openstack)
        rc = lp_openstack_operation_check(entry->openstack, entry->with, err);
    else if (entry->kubernetes)
        rc = lp_kube_operation_check(entry->kubernetes, entry->with, err);
    for (size_t i = 0; rc == 0 && i < entry->children.count; i++)
        rc = check_entry(plan, &entry->children.items[i], err);
    return rc;
}

/* Checks the built-in operations, and that each program exists. It adds the folders of system
 * programs to PATH, where an ordinary user's lacks them. */
static int preflight(const struct lp_grow_plan *plan, struct lp_error *err)
{
    const char *path = getenv("PATH");
    LP_AUTO(lp_freep) char *longer = lp_format("%s:/usr/sbin:/sbin", path ? path : "/usr/bin:/bin");
    setenv("PATH", longer, true);

    int rc = check_entry(plan, &plan->no_op, err);
    for (size_t phase = 0; phase < LP_GROW_PHASES; phase++)
        for (size_t i = 0; rc == 0 && i < plan->phases[phase].count; i++)
            rc = check_entry(plan, &plan->phases[phase].items[i], err);
    return rc;
}

static const struct lp_flag flags[] = {
    {"set", .value = "KEY=VALUE",
     .help = "Change a top-level key of the plan, such as count. The value null removes it."},
    {"budget", .value = "TIME",
     .help = "Go on past count until the long pole is settled, or adding has taken this long."},
    {"dry-run", .help = "Print the resolved plan and what it would run; run nothing."},
    {0},
};

static int apply_set(struct lp_node *document, const char *assignment, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *key = NULL;
    LP_AUTO(lp_node_freep) struct lp_node *value = NULL;
    int rc = lp_flag_assignment_read(assignment, &key, &value, err);
    if (rc < 0)
        return rc;
    if (!lp_keys_find(lp_grow_keys, key)) {
        lp_keys_unknown(lp_grow_keys, LP_SCOPE_ALL, key, err);
        return lp_error_wrap(err, -EINVAL, "--set %s", key);
    }
    /* The command line is saved in the result, and a command may hold a secret. */
    if (value->kind == LP_NODE_LIST)
        return lp_error_invalid(err, "--set %s: commands are given only in the plan's file", key);
    if (value->kind == LP_NODE_NULL)
        lp_node_remove(document, key);
    else
        lp_node_put(document, key, LP_TAKE(value));
    return 0;
}

/* YAML reads {n} without quotes as a map. In a manifest it stands for the item's number as a
 * number, where "{n}" is text. */
static void read_bare_numbers(struct lp_node *node)
{
    for (size_t i = 0; i < node->count; i++) {
        const struct lp_node *item = node->items[i];
        const struct lp_node *n = item->count == 1 ? lp_node_get(item, "n") : NULL;
        if (item->key && n && n->kind == LP_NODE_NULL) {
            LP_AUTO(lp_freep) char *key = lp_strdup(item->key);
            lp_node_put(node, key, lp_node_scalar("{n}", item->location));
        }
        read_bare_numbers(node->items[i]);
    }
}

static int load_manifests(struct lp_node *node, struct lp_error *err)
{
    struct lp_node *arguments = lp_node_get(node, "kubernetes") ? lp_node_get(node, "with") : NULL;
    int rc = arguments ? lp_kube_operation_load(arguments, err) : 0;
    if (lp_node_get(arguments, "manifest"))
        read_bare_numbers(lp_node_get(arguments, "manifest"));
    for (size_t i = 0; rc == 0 && !arguments && i < node->count; i++)
        rc = load_manifests(node->items[i], err);
    return rc;
}

int lp_grow_plan_resolve(const struct lp_arguments *arguments, const char *own_set,
                         struct lp_node *document, struct lp_grow_plan *plan, struct lp_error *err)
{
    if (document->kind != LP_NODE_MAP)
        return lp_node_invalid(document, err,
                               "a grow plan is a map with the keys \"count\" and \"add\"; this "
                               "file holds %s",
                               lp_node_describe(document));
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        if (strcmp(given->option->name, "set") == 0)
            rc = apply_set(document, given->value, err);
        else if (strcmp(given->option->name, "budget") == 0)
            lp_node_put(document, "budget", lp_node_scalar(given->value, "--budget"));
    }
    for (size_t i = 0; own_set && rc == 0 && i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].option->name, own_set) == 0)
            rc = apply_set(document, arguments->given[i].value, err);
    if (rc == 0)
        rc = load_manifests(document, err);
    if (rc == 0)
        rc = lp_secrets_refuse_masks(document, err);
    if (rc == 0)
        rc = lp_grow_plan_read(document, plan, err);
    return rc < 0 ? rc : preflight(plan, err);
}

static int read_document(const char *path, struct lp_node **out, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read(path, PLAN_BYTES_MAX, &input, err);
    return rc < 0 ? rc : lp_yaml_parse(&input, out, err);
}

static int check_controls(const struct lp_grow *grow, struct lp_error *err)
{
    const struct lp_grow_plan *plan = grow->plan;
    for (size_t i = 0; i < grow->options.control_count; i++) {
        const char *name = grow->options.controls[i];
        if (!strpbrk(name, "*?[") && !lp_grow_entries_find(plan->phases[LP_GROW_ADD], name) &&
            !lp_grow_entries_find(plan->phases[LP_GROW_REMOVE], name) &&
            !(plan->no_op.run && strcmp(name, LP_GROW_CONTROL) == 0))
            return lp_error_invalid(err, "--control: the plan has no entry \"%s\"", name);
    }
    return 0;
}

static int check_outputs(const struct lp_arguments *arguments, const struct lp_grow_plan *plan,
                         const struct lp_outputs *outputs, struct lp_error *err)
{
    const char *const paths[] = {outputs->result_path, outputs->html_path,
                                 lp_arguments_value(arguments, "metrics")};
    for (size_t i = 0; plan->isolate && i < LP_COUNT(paths); i++)
        if (paths[i] && lp_isolate_hides(paths[i]))
            return lp_error_invalid(err, "%s would be lost, since isolate covers /run", paths[i]);
    return lp_outputs_check(outputs, arguments->operands, 1, err);
}

void lp_grow_plan_describe(const struct lp_grow_plan *plan)
{
    LP_AUTO(lp_node_freep) struct lp_node *resolved = lp_grow_plan_write(plan);
    lp_yaml_write(stdout, resolved);
    printf("# This would add %u item%s, and then %s.\n", plan->count, plan->count == 1 ? "" : "s",
           plan->remove ? "remove each"
           : plan->uses_openstack || plan->uses_kubernetes
               ? "remove only what built-in operations made"
               : "leave each in place");
    if (plan->budget_ns)
        printf("# Until the long pole is settled, it would go on adding for up to %s in all.\n",
               lp_units_exact_integer(plan->budget_ns, LP_UNIT_DURATION).text);
    printf("# Its commands would run %s.\n",
           plan->isolate ? "in network and mount namespaces of their own" : "on this machine");
}

static void print_error_output(char *words)
{
    if (words)
        fputs("The first command to fail wrote:\n", stderr);
    for (const char *line; (line = strsep(&words, "\n"));) {
        LP_AUTO(lp_freep) char *hidden = lp_secrets_hide_urls(line);
        LP_AUTO(lp_freep) char *plain = lp_sanitize_line(hidden);
        fprintf(stderr, "  %s\n", plain);
    }
}

static int run_plan(struct lp_grow *grow, const struct lp_outputs *outputs)
{
    struct lp_error err;
    struct lp_progress_display display;
    lp_interrupt_catch();
    lp_progress_display_init(&display);
    grow->progress = lp_monitor_progress(grow->monitor, &display.progress);
    grow->save_path = outputs->result_path;
    LP_AUTO(lp_older_outputs_done) struct lp_older_outputs older = lp_outputs_set_aside(outputs);
    int rc = lp_grow_run(grow, &err);
    lp_progress_display_done(&display);
    grow->progress = NULL;
    if (rc < 0)
        lp_older_outputs_restore(&older);
    if (rc < 0 && lp_interrupt_signal())
        return LP_EXIT_SIGNAL + lp_interrupt_signal();
    if (rc < 0)
        return lp_command_fail(rc == -EINVAL ? LP_EXIT_USAGE : LP_EXIT_INCOMPLETE, &err);
    int status = lp_outputs_deliver(outputs, &grow->result);
    lp_older_outputs_remove(&older);
    print_error_output(grow->error_output);
    return status;
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    LP_AUTO(lp_grow_plan_done) struct lp_grow_plan plan = {0};
    LP_AUTO(lp_scale_flags_done) struct lp_scale_options options = {0};
    if (lp_scale_flags_read(arguments, &options, &err) < 0 ||
        read_document(arguments->operands[0], &document, &err) < 0 ||
        lp_grow_plan_resolve(arguments, NULL, document, &plan, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    LP_AUTO(lp_grow_done) struct lp_grow grow = {&plan, .options = options};
    lp_origin_record(&grow.result, arguments->command_line);
    struct lp_outputs outputs = lp_outputs_from(arguments);
    outputs.result_kind = LP_FILE_RESULT_OF("grow");
    LP_AUTO(lp_freep) char *default_path = lp_format("longpole-%s.json", grow.result.run_id);
    if (!outputs.result_path)
        outputs.result_path = default_path;
    if (check_controls(&grow, &err) < 0 || check_outputs(arguments, &plan, &outputs, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    bool is_dry = lp_arguments_has(arguments, "dry-run");
    if ((is_dry ? lp_monitor_check(arguments, &err)
                : lp_monitor_open(arguments, &grow.result, plan.name, &grow.monitor, &err)) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    if (!is_dry) {
        int status = run_plan(&grow, &outputs);
        return lp_monitor_close(grow.monitor, &grow.result, status);
    }
    const struct lp_kube_needs needs = lp_grow_plan_cluster(&plan);
    int rc =
        plan.uses_kubernetes ? lp_kube_operations_rehearse(&needs, grow.result.run_id, &err) : 0;
    if (rc < 0)
        return lp_command_fail(rc == -EINVAL ? LP_EXIT_USAGE : LP_EXIT_INCOMPLETE, &err);
    lp_grow_plan_describe(&plan);
    lp_outputs_describe(&outputs);
    return LP_EXIT_OK;
}

const struct lp_command lp_command_grow = {
    .name = "grow",
    .summary = "Time operations as their number rises, and name the long pole",
    .operands = "PLAN",
    .operands_min = 1,
    .operands_max = 1,
    .flags = {flags, lp_scale_flags, lp_monitor_flags, lp_output_flags},
    .example = "longpole grow examples/grow-kernel.yaml --html growth.html",
    .run = run,
};
