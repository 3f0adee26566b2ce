#include "scale/grow/preflight.h"

#include <stdlib.h>
#include <unistd.h>

#include "providers/openstack/operations.h"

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
    for (size_t i = 0; rc == 0 && i < entry->children.count; i++)
        rc = check_entry(plan, &entry->children.items[i], err);
    return rc;
}

int lp_grow_preflight(const struct lp_grow_plan *plan, struct lp_error *err)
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
