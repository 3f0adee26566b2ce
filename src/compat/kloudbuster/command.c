/* `longpole kloudbuster`: takes KloudBuster's flags and files, and writes its result format. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/slice.h"
#include "command/arguments.h"
#include "command/progress_display.h"
#include "compat/kloudbuster/config.h"
#include "compat/kloudbuster/multicast.h"
#include "compat/kloudbuster/plan.h"
#include "compat/kloudbuster/result.h"
#include "compat/kloudbuster/summary.h"
#include "load/load.h"
#include "providers/openstack/credentials.h"
#include "providers/provider.h"
#include "report/report.h"
#include "run/interactive.h"
#include "run/measure.h"

struct clouds {
    struct lp_kb_options options; /* Its clouds are the two below. */
    char *tested_cloud, *testing_cloud;
};

struct prompt {
    struct lp_rounds rounds;
    bool interactive; /* Otherwise it waits for Enter once, and there is one round. */
    /* Saves the result of an interactive round that has ended. */
    void (*keep)(struct prompt *prompt, const struct lp_result *result);
    unsigned begun;  /* How many rounds have begun. */
    char label[128]; /* The last round's. */
    char typed[128];
    size_t typed_size;
};

/* The command line. */

static const struct lp_flag original_flags[] = {
    {"config", 'c', "FILE", .help = "A scale file, laid over KloudBuster's defaults."},
    {"topology", 't', "FILE", .help = "A topology file: the hosts of the servers and the clients."},
    {"tenants-list", 'l', "FILE", .help = "A tenants file: an existing project and its users."},
    {"storage", .help = "Run the storage test, not the HTTP one."},
    {"multicast", .help = "Run the multicast test, not the HTTP one."},
    {"tested-rc", .value = "FILE", .help = "The openrc file of the cloud that holds the servers."},
    {"rc", .value = "FILE", .help = "The same as --tested-rc."},
    {"testing-rc", .value = "FILE",
     .help = "That of a second cloud, for the clients: north-south."},
    {"tested-passwd", .value = "TEXT", .help = "The password, if the openrc file has none."},
    {"passwd", .value = "TEXT", .help = "The same as --tested-passwd."},
    {"testing-passwd", .value = "TEXT", .help = "The second cloud's."},
    {"no-env", .help = "Ignore the OS_* variables."},
    {"interactive", .help = "Stay staged, and ask for a label before each run; q ends."},
    {"json", .value = "FILE", .help = "Write the result in KloudBuster's format."},
    {"html", .value = "FILE", .help = "Write the report as one HTML page."},
    {"csv", .value = "FILE", .help = "Write the multicast test's cases as CSV."},
    {"label", .value = "TEXT", .help = "The report's title."},
    {"headless", .help = "Accepted: no browser is ever opened."},
    {"charts-from-json", .value = "FILE", .help = "Run nothing; draw a result in that format."},
    {"show-config", .help = "Print the default scale file."},
    {"version", .help = "Print the version."},
    {0},
};

static const struct lp_flag extra_flags[] = {
    {"output", 'o', "FILE",
     .help = "Save longpole's own result here, not as longpole-RUN_ID.json."},
    {"provider", .value = "WORD", .help = "netns or local rehearses the test on this machine."},
    {"set", .value = "KEY=VALUE", .help = "Set a key of the plan's fleet, such as fleet.image."},
    {"dry-run", .help = "Print the test as a plan, and what it would create; touch nothing."},
    {0},
};

static bool starts_with(const char *text, const char *start)
{
    return lp_slice_starts(lp_slice_of(text), start);
}

/* KloudBuster's result repeats the files' settings, so nothing else may change the load. */
static int check_set(const struct lp_argument *given, struct lp_error *err)
{
    const char *value = given->value;
    if (strcmp(given->option->name, "set") != 0 || starts_with(value, "storage=") ||
        (starts_with(value, "fleet.") && !starts_with(value, "fleet.agents")))
        return 0;
    return lp_error_invalid(
        err,
        "--set %.*s: here it sets only storage and the fleet's keys; change the "
        "scale file, or give the plan that --dry-run prints to longpole run",
        (int)strcspn(value, "="), value);
}

/* Refuses flags that contradict each other. */
static int check_flags(const struct lp_arguments *arguments, struct lp_error *err)
{
    bool is_multicast = lp_arguments_has(arguments, "multicast");
    if (is_multicast && lp_arguments_has(arguments, "storage"))
        return lp_error_invalid(err, "--multicast and --storage are two tests; give one");
    if (lp_arguments_has(arguments, "csv") && !is_multicast)
        return lp_error_invalid(err, "--csv is for the multicast test; "
                                     "longpole report --format csv converts any other result");
    if (lp_arguments_has(arguments, "testing-passwd") && !lp_arguments_has(arguments, "testing-rc"))
        return lp_error_invalid(err, "--testing-passwd needs --testing-rc");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++)
        rc = check_set(&arguments->given[i], err);
    return rc;
}

static const char *either(const struct lp_arguments *arguments, const char *flag, const char *alias)
{
    const char *value = lp_arguments_value(arguments, flag);
    return value ? value : lp_arguments_value(arguments, alias);
}

/* A plan tells an openrc file from a name in clouds.yaml by its slash. */
static char *as_cloud(const char *path)
{
    if (!path)
        return NULL;
    const char *home = getenv("HOME");
    if (home && starts_with(path, "~/"))
        return lp_format("%s%s", home, path + 1);
    return lp_format("%s%s", strchr(path, '/') ? "" : "./", path);
}

static int check_provider(const char *name, struct lp_error *err)
{
    if (lp_provider_find(name))
        return 0;
    LP_AUTO(lp_freep) char *names = lp_choices_list(lp_provider_names, ~0U, "", ", ");
    return lp_error_invalid(err, "--provider: \"%s\" is not one of %s", name, names);
}

static void offer_passwords(const struct clouds *clouds, const struct lp_arguments *arguments,
                            const struct lp_kb_config *config)
{
    const char *tested = either(arguments, "tested-passwd", "passwd");
    const char *testing = lp_arguments_value(arguments, "testing-passwd");
    if (lp_arguments_has(arguments, "no-env"))
        lp_os_credentials_ignore_environment();
    if (tested)
        lp_os_credentials_offer_password(clouds->tested_cloud, tested);
    if (testing)
        lp_os_credentials_offer_password(clouds->testing_cloud, testing);
    if (config->tenants) {
        setenv(LP_KB_SERVER_PASSWORD_VARIABLE, config->server.password, true);
        setenv(LP_KB_CLIENT_PASSWORD_VARIABLE, config->client.password, true);
    }
}

/* Also hands the passwords, of flags and of the tenants file, to the provider. */
static int clouds_init(struct clouds *clouds, const struct lp_arguments *arguments,
                       const struct lp_kb_config *config, struct lp_error *err)
{
    const char *tested = either(arguments, "tested-rc", "rc");
    clouds->tested_cloud = as_cloud(tested ? tested : config->openrc_file);
    clouds->testing_cloud = as_cloud(lp_arguments_value(arguments, "testing-rc"));
    const char *provider = lp_arguments_value(arguments, "provider") ?: "openstack";
    clouds->options = (struct lp_kb_options){.provider = provider,
                                             .tested_cloud = clouds->tested_cloud,
                                             .testing_cloud = clouds->testing_cloud,
                                             .label = lp_arguments_value(arguments, "label")};
    if (strcmp(provider, "openstack") == 0)
        offer_passwords(clouds, arguments, config);
    return check_provider(provider, err);
}

static void clouds_done(struct clouds *clouds)
{
    free(clouds->tested_cloud);
    free(clouds->testing_cloud);
}

/* KloudBuster's two questions to its user: --interactive, and prompt_before_run. */

static void pause_for_user(struct lp_rounds *rounds, const struct lp_result *result,
                           struct lp_progress *progress)
{
    struct prompt *prompt = LP_CONTAINER(rounds, struct prompt, rounds);
    lp_progress_display_done(LP_CONTAINER(progress, struct lp_progress_display, progress));
    if (prompt->interactive && prompt->begun > 0)
        prompt->keep(prompt, result);
    if (prompt->interactive)
        fputs("Staged. Type a label for the next run, or q to end:\n", stderr);
    else if (prompt->begun == 0)
        fputs("Staged. Press Enter to start the load.\n", stderr);
}

/* Gives 1 once a line is in `typed`, 0 while it is not, and -1 at the end of the input. A byte at
 * a time, so that piped answers to later questions stay unread. */
static int read_line(struct prompt *prompt)
{
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0) {
        char byte = '\n';
        if (read(STDIN_FILENO, &byte, 1) <= 0 && prompt->typed_size == 0)
            return -1;
        if (byte == '\n') {
            prompt->typed[prompt->typed_size] = '\0';
            prompt->typed_size = 0;
            return 1;
        }
        if (byte != '\r' && prompt->typed_size + 1 < sizeof prompt->typed)
            prompt->typed[prompt->typed_size++] = byte;
    }
    return 0;
}

static enum lp_round_word ask(struct lp_rounds *rounds)
{
    struct prompt *prompt = LP_CONTAINER(rounds, struct prompt, rounds);
    if (!prompt->interactive && prompt->begun > 0)
        return LP_ROUND_STOP;
    int got = read_line(prompt);
    if (got == 0)
        return LP_ROUND_WAIT;
    if (prompt->interactive && (got < 0 || strcasecmp(prompt->typed, "q") == 0))
        return LP_ROUND_STOP;
    if (prompt->interactive)
        memcpy(prompt->label, prompt->typed, sizeof prompt->label);
    prompt->begun++;
    return LP_ROUND_GO;
}

/* Fills in `rounds`. */
static void prompt_init(struct prompt *prompt)
{
    prompt->rounds = (struct lp_rounds){pause_for_user, ask};
}

/* The command. */

struct session {
    struct lp_measure measure;
    struct lp_kb_config config;
    struct lp_warnings warnings;
    const char *json_path, *csv_path;
    json_t *stages;
    struct prompt prompt;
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
    return lp_output_write(html_path ? html_path : "-", text, size, err);
}

static void add_stages(const struct session *session, const struct lp_result *result)
{
    lp_kb_result_add_stages(session->stages, &session->config, lp_load_of(result),
                            session->prompt.label[0] ? session->prompt.label : NULL);
}

static bool save(const char *path, const char *text, size_t size)
{
    struct lp_error err;
    int rc = lp_atomic_file_write(path, text, size, &err);
    if (rc < 0)
        lp_command_fail(LP_EXIT_INCOMPLETE, &err);
    return rc == 0;
}

static bool save_csv(const struct session *session)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_kb_multicast_write_csv(out, session->stages);
    fclose(out);
    return save(session->csv_path, text, size);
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
    return save(session->json_path, text, size);
}

static bool is_standard_output(const char *path)
{
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0);
}

static bool prints_data(const struct session *session)
{
    return is_standard_output(session->json_path) || is_standard_output(session->csv_path);
}

/* Each round is a run to `gate` and `report`, so it gets an id and a file of its own. */
static void keep_round(struct prompt *prompt, const struct lp_result *result)
{
    struct session *session = LP_CONTAINER(prompt, struct session, prompt);
    add_stages(session, result);
    session->kept = prompt->begun;
    if (session->json_path && !lp_atomic_file_is_stream(session->json_path))
        save_json(session, result);
    if (session->csv_path && !lp_atomic_file_is_stream(session->csv_path))
        save_csv(session);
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
        &(struct lp_outputs){.result_path = path, .text = prints_data(session) ? "" : NULL},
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
    saved &= !session->csv_path || save_csv(session);
    struct lp_outputs ours = *outputs;
    if (is_kept || prints_data(session))
        ours.text = "";
    int status = lp_outputs_deliver(&ours, result);
    return saved || status >= LP_EXIT_SIGNAL ? status : LP_EXIT_INCOMPLETE;
}

static int check_outputs(const struct lp_arguments *arguments, const struct lp_kb_files *files,
                         const struct lp_kb_options *clouds, struct lp_error *err)
{
    static const char *const flags[] = {"json", "csv", "html", "output"};
    static const char *const shown[] = {"--json", "--csv", "--html", "-o"};
    const char *taken[5 + LP_COUNT(flags)] = {files->scale, files->topology, files->tenants,
                                              clouds->tested_cloud, clouds->testing_cloud};
    size_t inputs = LP_COUNT(taken) - LP_COUNT(flags);
    for (size_t i = 0; i < LP_COUNT(flags); i++) {
        const char *flag = shown[i];
        const char *path = taken[inputs + i] = lp_arguments_value(arguments, flags[i]);
        for (size_t j = 0; path && j < i; j++)
            if (taken[inputs + j] && (strcmp(path, taken[inputs + j]) == 0 ||
                                      lp_atomic_file_same(path, taken[inputs + j])))
                return lp_error_invalid(err, "%s and %s both name %s", shown[j], flag, path);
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
        .is_multicast = lp_arguments_has(arguments, "multicast"),
    };
    LP_AUTO(clouds_done) struct clouds clouds = {0};
    int rc = lp_kb_config_read(&files, &session->config, &session->warnings, err);
    if (rc == 0)
        rc = clouds_init(&clouds, arguments, &session->config, err);
    if (rc == 0)
        rc = check_outputs(arguments, &files, &clouds.options, err);
    return rc < 0 ? rc
                  : lp_kb_plan(&session->config, &clouds.options, &session->measure.document,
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
        .csv_path = lp_arguments_value(arguments, "csv"),
        .stages = json_array(),
        .prompt = {.interactive = lp_arguments_has(arguments, "interactive"), .keep = keep_round},
    };
    int rc = translate(arguments, &session, &err);
    if (rc < 0) {
        lp_warnings_print(&session.warnings);
        return lp_command_fail(LP_EXIT_USAGE, &err);
    }
    session.measure.own_output = session.json_path ?: session.csv_path;
    prompt_init(&session.prompt);
    if (session.prompt.interactive || session.config.prompt)
        session.measure.rounds = &session.prompt.rounds;
    return lp_measure(arguments, &session.measure);
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *saved = lp_arguments_value(arguments, "charts-from-json");
    int rc = check_flags(arguments, &err);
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
    .flags = {original_flags, extra_flags, lp_monitor_flags},
    .example = "longpole kloudbuster --tested-rc admin-openrc.sh -c scale.yaml --json out.json",
    .run = run,
};
