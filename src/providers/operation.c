#include "providers/operation.h"

#include <string.h>

int lp_operation_check_keys(const struct lp_node *name, const char *required, const char *optional,
                            const struct lp_node *arguments, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *all = lp_format("%s%s", required, optional + 1);
    for (size_t i = 0; arguments && i < arguments->count; i++) {
        const struct lp_node *item = arguments->items[i];
        LP_AUTO(lp_freep) char *spaced = lp_format(" %s ", item->key);
        if (!strstr(all, spaced))
            return lp_node_invalid(item, err, "%s has no argument \"%s\"; it takes:%.*s",
                                   name->text, item->key, all[1] ? (int)strlen(all) - 1 : 5,
                                   all[1] ? all : " none");
    }
    LP_AUTO(lp_freep) char *keys = lp_strdup(required);
    char *rest = NULL;
    for (char *key = strtok_r(keys, " ", &rest); key; key = strtok_r(NULL, " ", &rest))
        if (!lp_node_get(arguments, key))
            return lp_node_invalid(name, err, "%s needs the argument \"%s\"", name->text, key);
    return 0;
}
