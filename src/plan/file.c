#include "plan/file.h"

#include "compat/fio/job.h"
#include "compat/io_tester/file.h"
#include "compat/io_tester/translate.h"
#include "text/yaml.h"

#define PLAN_BYTES_MAX (16U << 20)

struct format {
    bool (*sniff)(const struct lp_input *input);
    int (*read)(const struct lp_input *input, struct lp_node **out, struct lp_warnings *warnings,
                struct lp_error *err);
    lp_plan_resolve *settle;
};

static int read_own(const struct lp_input *input, struct lp_node **out,
                    struct lp_warnings *warnings, struct lp_error *err)
{
    (void)warnings;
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
    *out = LP_TAKE(root);
    return 0;
}

/* The last row has no sniff: it takes the rest, and so says what is wrong with a broken file. */
static const struct format formats[] = {
    {lp_io_tester_sniff, lp_io_tester_read, lp_io_tester_resolve},
    {lp_fio_job_sniff, lp_fio_job_read, NULL},
    {.read = read_own},
};

int lp_plan_file_read(const char *path, struct lp_plan_file *file, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read(path, PLAN_BYTES_MAX, &input, err);
    if (rc < 0)
        return rc;
    const struct format *format = formats;
    while (format->sniff && !format->sniff(&input))
        format++;
    file->settle = format->settle;
    return format->read(&input, &file->document, &file->warnings, err);
}

void lp_plan_file_done(struct lp_plan_file *file)
{
    lp_node_free(file->document);
    lp_warnings_done(&file->warnings);
}
