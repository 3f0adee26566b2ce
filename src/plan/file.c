#include "plan/file.h"

#include "text/format.h"
#include "text/yaml.h"

#define PLAN_BYTES_MAX (16U << 20)

static int read_own(const struct lp_input *input, struct lp_plan_file *file, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *root = NULL;
    int rc = lp_yaml_parse(input, &root, err);
    if (rc < 0)
        return rc;
    if (root->kind != LP_NODE_MAP)
        return lp_node_invalid(root, err,
                               "a plan is a map with the key \"jobs\"; this file holds %s",
                               lp_node_describe(root));
    if (lp_node_get(root, "format") && lp_node_get(root, "run_id"))
        return lp_node_invalid(root, err, "this is a result, not a plan; longpole report draws it");
    file->document = LP_TAKE(root);
    return 0;
}

int lp_plan_file_read(const char *path, struct lp_plan_file *file, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read(path, PLAN_BYTES_MAX, &input, err);
    if (rc < 0)
        return rc;
    return lp_file_format_sniff_input(LP_CONTENT_PLAN, &input)->read_plan(&input, file, err);
}

void lp_plan_file_done(struct lp_plan_file *file)
{
    lp_node_free(file->document);
    lp_warnings_done(&file->warnings);
}

const struct lp_file_format lp_plan_format = {
    .name = "longpole",
    .read_plan = read_own,
};
