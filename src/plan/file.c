#include "plan/file.h"

#include <string.h>
#include <unistd.h>

#include "text/format.h"
#include "text/yaml.h"

#define PLAN_BYTES_MAX (16U << 20)

static void look_beside(const char *plan_path, struct lp_node *name)
{
    const char *slash = strrchr(plan_path, '/');
    if (!slash || !name || !name->text || !*name->text || *name->text == '/' ||
        strcmp(name->text, "-") == 0 || access(name->text, F_OK) == 0)
        return;
    LP_AUTO(lp_freep)
    char *beside = lp_format("%.*s/%s", (int)(slash - plan_path), plan_path, name->text);
    if (access(beside, F_OK) == 0) {
        free(name->text);
        name->text = LP_TAKE(beside);
    }
}

/* For a key that takes FILE or {file: FILE}. */
static struct lp_node *file_of(struct lp_node *node)
{
    return node && node->kind == LP_NODE_MAP ? lp_node_get(node, "file") : node;
}

/* A file that is only read, and that the current folder lacks, may lie beside the plan. */
static void find_inputs(const char *plan_path, struct lp_node *root)
{
    static const char *const files[] = {"body_file", "ca_file",  "cert_file", "key_file",
                                        "script",    "protoset", "replay"};
    static const char *const lists[] = {"urls", "session", "setup"};
    look_beside(plan_path, lp_node_get(root, "io_properties"));
    const struct lp_node *data = lp_node_get(root, "data");
    for (size_t i = 0; data && i < data->count; i++)
        look_beside(plan_path, file_of(data->items[i]));
    const struct lp_node *jobs = lp_node_get(root, "jobs");
    for (size_t j = 0; jobs && j < jobs->count; j++) {
        for (size_t k = 0; k < LP_COUNT(files); k++)
            look_beside(plan_path, file_of(lp_node_get(jobs->items[j], files[k])));
        for (size_t k = 0; k < LP_COUNT(lists); k++) {
            const struct lp_node *list = lp_node_get(jobs->items[j], lists[k]);
            for (size_t i = 0; list && i < list->count; i++)
                look_beside(plan_path, lp_node_get(list->items[i], "body_file"));
        }
    }
}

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
    find_inputs(input->name, root);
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
