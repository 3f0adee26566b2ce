#include <stdlib.h>
#include <string.h>

#include "base/atomic_file.h"
#include "compat/kloudbuster/flags.h"
#include "compat/kloudbuster/keys.h"
#include "compat/kloudbuster/prompt.h"
#include "compat/kloudbuster/result.h"
#include "compat/kloudbuster/summary.h"
#include "compat/kloudbuster/summary_view.h"
#include "load/load.h"
#include "report/renderer.h"
#include "run/measure.h"

struct session {
    struct lp_measure measure;
    struct lp_kb_config config;
    struct lp_warnings warnings;
    const char *json_path;
    json_t *stages;
    struct lp_kloudbuster_prompt prompt;
    unsigned kept; /* Interactive rounds that are in `stages`. */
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

static void add_stages(const struct session *session, const struct lp_result *result)
{
    lp_kb_result_add_stages(session->stages, &session->config, lp_load_of(result),
                            session->prompt.label[0] ? session->prompt.label : NULL);
}

static bool save_json(const struct session *session, const struct lp_result *result)
{
    json_t *root = lp_kb_result_json(&session->config, result, json_incref(session->stages));
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_json_write(out, root);
    fclose(out);
    json_decref(root);
    struct lp_error err;
    int rc = lp_atomic_file_write(session->json_path, text, size, &err);
    if (rc < 0)
        lp_command_fail(LP_EXIT_INCOMPLETE, &err);
    return rc == 0;
}

static bool prints_json(const struct session *session)
{
    return session->json_path &&
           (strcmp(session->json_path, "-") == 0 || strcmp(session->json_path, "/dev/stdout") == 0);
}

/* Each round is a run to `gate` and `report`, so it gets an id and a file of its own. */
static void keep_round(struct lp_kloudbuster_prompt *prompt, const struct lp_result *result)
{
    struct session *session = LP_CONTAINER(prompt, struct session, prompt);
    add_stages(session, result);
    session->kept = prompt->begun;
    if (session->json_path && !lp_atomic_file_is_stream(session->json_path))
        save_json(session, result);
    LP_AUTO(lp_freep) char *run_id = lp_format("%s-%u", result->run_id, prompt->begun);
    LP_AUTO(lp_freep) char *path = lp_format("longpole-%s.json", run_id);
    struct lp_result round = *result;
    struct lp_load load = *lp_load_of(result);
    round.body = &load;
    round.run_id = run_id;
    round.status = LP_STATUS_COMPLETE;
    if (prompt->label[0])
        load.name = prompt->label;
    lp_outputs_deliver(
        &(struct lp_outputs){.result_path = path, .text = prints_json(session) ? "" : NULL},
        &round);
}

static int deliver(const struct lp_measure *measure, const struct lp_outputs *outputs,
                   const struct lp_result *result)
{
    const struct session *session = LP_CONTAINER(measure, struct session, measure);
    bool is_kept = session->kept > 0 && session->kept == session->prompt.begun;
    if (!is_kept)
        add_stages(session, result);
    bool saved = !session->json_path || save_json(session, result);
    struct lp_outputs ours = *outputs;
    if (is_kept || prints_json(session))
        ours.text = "";
    int status = lp_outputs_deliver(&ours, result);
    return saved || status >= LP_EXIT_SIGNAL ? status : LP_EXIT_INCOMPLETE;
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
        .measure = {.warnings = &session.warnings,
                    .warns_first = true,
                    .always_saves = true,
                    .outputs = &outputs,
                    .deliver = deliver},
        .json_path = lp_arguments_value(arguments, "json"),
        .stages = json_array(),
        .prompt = {.interactive = lp_arguments_has(arguments, "interactive"), .keep = keep_round},
    };
    int rc = translate(arguments, &session, &err);
    if (rc < 0) {
        lp_warnings_print(&session.warnings);
        return lp_command_fail(LP_EXIT_USAGE, &err);
    }
    lp_kloudbuster_prompt_init(&session.prompt);
    if (session.prompt.interactive || session.config.prompt)
        session.measure.rounds = &session.prompt.rounds;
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
