#include "formats/plan_file.h"

#include "syntax/yaml.h"

#define PLAN_BYTES_MAX (16U << 20)

int lp_plan_file_read(const char *path, struct lp_node **out, struct lp_warnings *warnings,
                      struct lp_error *err)
{
    (void)warnings;
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_node_freep) struct lp_node *root = NULL;
    int rc = lp_input_read(path, PLAN_BYTES_MAX, &input, err);
    if (rc == 0)
        rc = lp_yaml_parse(&input, &root, err);
    if (rc < 0)
        return rc;
    if (root->kind != LP_NODE_MAP)
        return lp_node_invalid(root, err,
                               "a plan is a map with the key \"jobs\"; this file holds %s",
                               lp_node_describe(root));
    if (lp_node_get(root, "format") && lp_node_get(root, "run_id"))
        return lp_node_invalid(root, err, "this is a result, not a plan; longpole report draws it");
    *out = LP_TAKE(root);
    return 0;
}
