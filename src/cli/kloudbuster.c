#include <stdlib.h>
#include <string.h>

#include "base/atomic_file.h"
#include "cli/kloudbuster_flags.h"
#include "cli/measure.h"
#include "formats/kloudbuster/keys.h"
#include "formats/kloudbuster/result.h"
#include "formats/kloudbuster/summary.h"
#include "report/kloudbuster/summary_view.h"
#include "report/render/renderer.h"

struct session {
    struct lp_measure measure;
    struct lp_kb_config config;
    struct lp_warnings warnings;
    const char *json_path;
    json_t *stages;
};

static void session_done(struct session *session)
{
    lp_node_free(session->measure.document);
    lp_kb_config_done(&session->config);
    lp_warnings_done(&session->warnings);
    json_decref(session->stages);
}

static int draw_saved(const struct lp_arguments *arguments, const char *path, struct lp_error *err)
{
    const char *html_path = lp_arguments_value(arguments, "html");
    LP_AUTO(lp_kb_summary_done) struct lp_kb_summary summary = {0};
    int rc = lp_output_check("--html", html_path, &path, 1, err);
    if (rc == 0)
        rc = lp_kb_summary_read(path, &summary, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_view_done) struct lp_view view = {0};
    lp_kb_summary_view(&summary, lp_arguments_value(arguments, "label"), &view);
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    (html_path ? &lp_renderer_html : &lp_renderer_text)->write(out, &view, 1, false);
    fclose(out);
    return lp_atomic_file_write(html_path ? html_path : "-", text, size, err);
}

static int deliver(const struct lp_measure *measure, const struct lp_outputs *outputs,
                   const struct lp_result *result)
{
    const struct session *session = LP_CONTAINER(measure, struct session, measure);
    if (!session->json_path)
        return lp_outputs_deliver(outputs, result);
    lp_kb_result_add_stages(session->stages, &session->config, &result->load, NULL);
    json_t *root = lp_kb_result_json(&session->config, result, json_incref(session->stages));
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_json_write(out, root);
    fclose(out);
    json_decref(root);

    struct lp_outputs ours = *outputs;
    struct lp_error err;
    int rc = 0;
    if (strcmp(session->json_path, "-") == 0)
        ours.text = text;
    else
        rc = lp_atomic_file_write(session->json_path, text, size, &err);
    int status = lp_outputs_deliver(&ours, result);
    if (rc < 0)
        lp_command_fail(LP_EXIT_INCOMPLETE, &err);
    return rc < 0 && status < LP_EXIT_SIGNAL ? LP_EXIT_INCOMPLETE : status;
}

static int check_outputs(const struct lp_arguments *arguments, const struct lp_kb_files *files,
                         const struct lp_kb_venue *venue, struct lp_error *err)
{
    static const char *const flags[] = {"json", "html", "output"};
    const char *taken[5 + LP_COUNT(flags)] = {files->scale, files->topology, files->tenants,
                                              venue->tested_cloud, venue->testing_cloud};
    size_t inputs = LP_COUNT(taken) - LP_COUNT(flags);
    for (size_t i = 0; i < LP_COUNT(flags); i++) {
        LP_AUTO(lp_freep) char *flag = lp_format("--%s", flags[i]);
        const char *path = taken[inputs + i] = lp_arguments_value(arguments, flags[i]);
        for (size_t j = 0; path && j < i; j++)
            if (taken[inputs + j] && (strcmp(path, taken[inputs + j]) == 0 ||
                                      lp_atomic_file_same(path, taken[inputs + j])))
                return lp_error_invalid(err, "--%s and %s both name %s", flags[j], flag, path);
        int rc = lp_output_check(flag, path, taken, inputs, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int translate(const struct lp_arguments *arguments, struct session *session,
                     struct lp_error *err)
{
    const struct lp_kb_files files = {
        .scale = lp_arguments_value(arguments, "config"),
        .topology = lp_arguments_value(arguments, "topology"),
        .tenants = lp_arguments_value(arguments, "tenants-list"),
        .is_storage = lp_arguments_has(arguments, "storage"),
    };
    LP_AUTO(lp_kloudbuster_venue_done) struct lp_kloudbuster_venue venue = {0};
    int rc = lp_kb_config_read(&files, &session->config, &session->warnings, err);
    if (rc == 0)
        rc = lp_kloudbuster_venue_init(&venue, arguments, &session->config, err);
    if (rc == 0)
        rc = check_outputs(arguments, &files, &venue.venue, err);
    return rc < 0 ? rc
                  : lp_kb_plan(&session->config, &venue.venue, &session->measure.document,
                               &session->warnings, err);
}

static int run_test(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const struct lp_outputs outputs = {.result_path = lp_arguments_value(arguments, "output"),
                                       .html_path = lp_arguments_value(arguments, "html")};
    LP_AUTO(session_done)
    struct session session = {
        .measure = {.always_saves = true, .outputs = &outputs, .deliver = deliver},
        .json_path = lp_arguments_value(arguments, "json"),
        .stages = json_array(),
    };
    session.measure.warnings = &session.warnings;
    if (translate(arguments, &session, &err) < 0) {
        lp_warnings_print(&session.warnings); /* An ignored key may be the one that is missed. */
        return lp_command_fail(LP_EXIT_USAGE, &err);
    }
    LP_AUTO(lp_freep) char *command_line = lp_kloudbuster_hide_passwords(arguments);
    struct lp_arguments clean = *arguments;
    clean.command_line = command_line;
    return lp_measure(&clean, &session.measure);
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *saved = lp_arguments_value(arguments, "charts-from-json");
    int rc = lp_kloudbuster_flags_check(arguments, &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    if (lp_arguments_has(arguments, "version"))
        puts("longpole " LP_VERSION);
    else if (lp_arguments_has(arguments, "show-config"))
        lp_kb_defaults_write(stdout);
    else if (saved)
        rc = draw_saved(arguments, saved, &err);
    else
        return run_test(arguments);
    return rc < 0 ? lp_command_fail(LP_EXIT_USAGE, &err) : LP_EXIT_OK;
}

const struct lp_command lp_command_kloudbuster = {
    .name = "kloudbuster",
    .link = "kloudbuster",
    .summary = "Stand in for KloudBuster: its flags, its files and its result format",
    .operands = "",
    .flags = {lp_kloudbuster_flags, lp_kloudbuster_extra_flags},
    .example = "longpole kloudbuster --tested-rc admin-openrc.sh -c scale.yaml --json out.json",
    .run = run,
};
