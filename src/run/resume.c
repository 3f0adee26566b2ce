#include "run/resume.h"

#include <string.h>

#include "base/atomic_file.h"
#include "result/result_json.h"
#include "run/judge.h"
#include "run/warnings.h"
#include "text/json/json.h"

/* A killed run does not say how many numbers it drew. This many last a million requests a second
 * for eleven days. */
#define NUMBERS_A_RUN 1e12

/* A new string, the path of the first difference; NULL if there is none. */
static char *find_difference(json_t *ours, json_t *theirs, const char *path)
{
    if (json_equal(ours, theirs))
        return NULL;
    const char *key = NULL;
    json_t *value = NULL;
    json_t *const sides[] = {ours, theirs};
    for (size_t i = 0; json_is_object(ours) && json_is_object(theirs) && i < LP_COUNT(sides); i++) {
        json_object_foreach (sides[i], key, value) {
            LP_AUTO(lp_freep) char *inner = lp_format("%s%s%s", path, *path ? "." : "", key);
            char *found =
                find_difference(json_object_get(ours, key), json_object_get(theirs, key), inner);
            if (found)
                return found;
        }
    }
    for (size_t i = 0; i < LP_MIN(json_array_size(ours), json_array_size(theirs)); i++) {
        LP_AUTO(lp_freep) char *inner = lp_format("%s[%zu]", path, i);
        char *found = find_difference(json_array_get(ours, i), json_array_get(theirs, i), inner);
        if (found)
            return found;
    }
    return lp_strdup(*path ? path : "every key");
}

static json_t *saved_plan(const struct lp_result *result)
{
    json_auto_t *root = json_object();
    lp_json_fields_write(root, lp_load_kind.fields,
                         &(struct lp_load){.plan = lp_load_of(result)->plan});
    return json_incref(json_object_get(root, "plan"));
}

int lp_resume_read(const char *path, struct lp_result *out, struct lp_error *err)
{
    if (lp_result_json_read(path, out, err) < 0)
        return lp_error_wrap(err, -EINVAL, "--resume");
    if (out->kind != &lp_load_kind || lp_load_of(out)->inputs.count > 0)
        return lp_error_invalid(err, "--resume %s: this is not the result of a run", path);
    return 0;
}

void lp_resume_skip_numbers(const struct lp_result *earlier, struct lp_node *document)
{
    const char *text = lp_node_text(lp_load_of(earlier)->plan, "first_n");
    double first = 1;
    if (text)
        lp_units_parse(text, LP_UNIT_COUNT, &first, &(struct lp_error){0});
    LP_AUTO(lp_freep) char *later = lp_format("%.0f", first + NUMBERS_A_RUN);
    if (document->kind == LP_NODE_MAP)
        lp_node_put(document, "first_n", lp_node_scalar(later, "--resume"));
}

/* Nothing records which rows a killed run took last, so unique rows must come from another file.
 * That difference is taken out of the two plans. */
static int check_unique_data(json_t *ours, json_t *theirs, struct lp_error *err)
{
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(ours, "data"), name, entry) {
        json_t *earlier = json_object_get(json_object_get(theirs, "data"), name);
        const char *order = json_string_value(json_object_get(entry, "order"));
        const char *file = json_string_value(json_object_get(entry, "file"));
        const char *earlier_file = json_string_value(json_object_get(earlier, "file"));
        if (!order || strcmp(order, "unique") != 0 || !file || !earlier_file)
            continue;
        if (lp_atomic_file_same(file, earlier_file))
            return lp_error_invalid(err,
                                    "the unique rows of \"%s\" would be used a second time; name "
                                    "a file of new rows in the plan",
                                    name);
        json_object_del(entry, "file");
        json_object_del(earlier, "file");
    }
    return 0;
}

static int check(const struct lp_run *run, const struct lp_result *earlier, struct lp_error *err)
{
    json_auto_t *ours = saved_plan(&run->result);
    json_auto_t *theirs = saved_plan(earlier);
    json_object_del(ours, "first_n");
    json_object_del(theirs, "first_n");
    int rc = check_unique_data(ours, theirs, err);
    LP_AUTO(lp_freep) char *difference = rc == 0 ? find_difference(ours, theirs, "") : NULL;
    if (difference)
        return lp_error_invalid(err, "it was made by another plan, which differs in %s",
                                difference);
    return rc;
}

int lp_run_resume(struct lp_run *run, struct lp_result *earlier, struct lp_error *err)
{
    int rc = check(run, earlier, err);
    if (rc < 0)
        return rc;

    struct lp_load *from = lp_load_of(earlier);
    struct lp_load *load = lp_load_of(&run->result);
    for (struct lp_step *step = from->steps; step != from->steps + from->step_count; step++)
        if (lp_step_is_judged(step) || lp_step_hit_own_limit(step))
            *LP_APPEND(load->steps, load->step_count) = LP_MOVE(*step);
    run->earlier_probes = LP_MOVE(earlier->probes);
    for (size_t i = 0; i < earlier->warnings.count; i++)
        if (!lp_run_warns_of(earlier->warnings.items[i].code))
            lp_warnings_add(&run->step_warnings, earlier->warnings.items[i].code, "%s",
                            earlier->warnings.items[i].message);
    if (load->step_count == 0 || !earlier->run_id)
        return 0;
    /* The id tells merge that the two results overlap. */
    run->staging_id = run->result.run_id;
    run->result.run_id = LP_TAKE(earlier->run_id);
    lp_warnings_add(&run->step_warnings, "resumed",
                    "%zu step%s measured on %s, before the run was resumed as %s", load->step_count,
                    load->step_count == 1 ? " was" : "s were",
                    earlier->origin.host ? earlier->origin.host : "an unknown host",
                    run->staging_id);
    return 0;
}
