#include "web/ui/command.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "command/arguments.h"
#include "web/server.h"
#include "web/ui/actions.h"
#include "web/ui/processes.h"
#include "web/ui/relay.h"

#define DEFAULT_ADDRESS "127.0.0.1:8090"
#define DEFAULT_IDLE "1h"

extern const char lp_html_style[], lp_live_page[], lp_live_script[], lp_live_style[], lp_ui_page[],
    lp_ui_script[], lp_ui_style[], lp_ui_openapi[];

static unsigned status_of(int rc)
{
    return rc == -EINVAL ? 400 : rc == -ENOENT ? 404 : rc == -EBUSY ? 409 : 500;
}

/* Takes the process, and gives what the API shows of it. */
static json_t *without_private_members(json_t *process)
{
    json_object_del(process, "pid");
    json_object_del(process, "fleet");
    return process;
}

/* Replies itself if there is none. */
static json_t *find_process(struct lp_web_request *request)
{
    json_t *process = lp_ui_process_find(lp_web_request_segment(request));
    if (!process)
        lp_web_reply_error(request, 404, "no process has this id");
    return process;
}

static void get_folder(struct lp_web_request *request, void *context)
{
    struct lp_ui *ui = context;
    json_auto_t *processes = lp_ui_processes_list();
    json_auto_t *unfinished = json_object();
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (lp_ui_process_is_running(process) && lp_json_has_text(process, "command", "run"))
            lp_json_put(unfinished, lp_json_text_at(process, "output.id") ?: "", json_true());
    }
    json_t *listing = json_pack("{sosb}", "path", lp_json_string(ui->path), "can_change",
                                lp_web_request_has_token(request));
    lp_ui_folder_list(&ui->folder, unfinished, listing);
    lp_web_reply_json(request, 200, listing);
}

static void get_processes(struct lp_web_request *request, void *context)
{
    (void)context;
    json_t *processes = lp_ui_processes_list();
    for (size_t i = 0; i < json_array_size(processes); i++)
        without_private_members(json_array_get(processes, i));
    lp_web_reply_json(request, 200, json_pack("{so}", "processes", processes));
}

static void get_process(struct lp_web_request *request, void *context)
{
    (void)context;
    json_t *process = find_process(request);
    if (!process)
        return;
    LP_AUTO(lp_freep) char *log = lp_ui_process_log(process);
    lp_json_put(process, "log", lp_json_string(log));
    lp_web_reply_json(request, 200, without_private_members(process));
}

static void post_process(struct lp_web_request *request, void *ui)
{
    struct lp_error err;
    const struct lp_slice text = lp_web_request_body(request);
    json_error_t syntax;
    json_auto_t *body = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &syntax);
    json_t *process = NULL;
    int rc = body
                 ? lp_ui_action_start(ui, body, &process, &err)
                 : lp_error_invalid(&err, "the body, at byte %d: %s", syntax.position, syntax.text);
    if (rc < 0)
        lp_web_reply_error(request, status_of(rc), "%s", err.text);
    else
        lp_web_reply_json(request, 201, without_private_members(process));
}

static void post_stop(struct lp_web_request *request, void *context)
{
    (void)context;
    struct lp_error err;
    json_auto_t *process = find_process(request);
    if (!process)
        return;
    int rc = lp_ui_process_stop(process, &err);
    if (rc < 0)
        lp_web_reply_error(request, status_of(rc), "%s", err.text);
    else
        lp_web_reply_json(request, 202, json_pack("{sb}", "stopping", true));
}

/* A report is shown in a frame, so its error is a page too. */
static void reply_error_page(struct lp_web_request *request, unsigned status, const char *text)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer page = {0};
    lp_buffer_add_text(&page, "<!DOCTYPE html><title>No report</title><style>");
    lp_buffer_add_text(&page, lp_html_style);
    lp_buffer_add_text(&page, "</style><p class=\"finding bad\">");
    for (; *text; text++)
        lp_buffer_add_text(&page, *text == '<'   ? "&lt;"
                                  : *text == '&' ? "&amp;"
                                                 : (char[]){*text, '\0'});
    lp_web_reply(request, status, LP_WEB_REPORT, lp_buffer_slice(&page));
}

static void get_report(struct lp_web_request *request, void *ui)
{
    struct lp_error err;
    json_auto_t *ids = json_array();
    LP_AUTO(lp_freep) char *list = lp_strdup(lp_web_request_query(request, "files") ?: "");
    for (char *rest = list, *id; (id = strsep(&rest, ","));)
        json_array_append_new(ids, lp_json_string(id));
    LP_AUTO(lp_freep) char *page = NULL;
    int rc = lp_ui_action_report(ui, ids, lp_web_request_query(request, "trend"), &page, &err);
    if (rc < 0)
        reply_error_page(request, status_of(rc), err.text);
    else
        lp_web_reply(request, 200, LP_WEB_REPORT, lp_slice_of(page));
}

/* A handler that passes a request on to the same path of a run's own server. */
#define RELAY(name, path, type)                                                                    \
    static void name(struct lp_web_request *request, void *context)                                \
    {                                                                                              \
        (void)context;                                                                             \
        json_auto_t *process = find_process(request);                                              \
        if (process)                                                                               \
            lp_ui_relay(request, process, path, type);                                             \
    }
RELAY(relay_run, "/api/v1/run", LP_WEB_JSON)
RELAY(relay_timeline, "/api/v1/run/timeline", LP_WEB_JSON)
RELAY(relay_end, "/api/v1/run/end", LP_WEB_JSON)
RELAY(relay_metrics, "/metrics", LP_WEB_METRICS)
RELAY(relay_report, "/report", LP_WEB_REPORT)

static const struct lp_web_route routes[] = {
    {"GET", "/", .text = lp_ui_page, .type = LP_WEB_PAGE},
    {"GET", "/ui.js", .text = lp_ui_script, .type = LP_WEB_SCRIPT},
    {"GET", "/ui.css", .text = lp_ui_style, .type = LP_WEB_STYLE},
    {"GET", "/report.css", .text = lp_html_style, .type = LP_WEB_STYLE},
    {"GET", "/report", .handle = get_report, .blocks = true},
    {"GET", "/api/v1/openapi.json", .text = lp_ui_openapi, .type = LP_WEB_JSON},
    {"GET", "/api/v1/folder", .handle = get_folder, .blocks = true},
    {"GET", "/api/v1/processes", .handle = get_processes},
    {"POST", "/api/v1/processes", .handle = post_process, .blocks = true},
    {"GET", "/api/v1/processes/*", .handle = get_process},
    {"POST", "/api/v1/processes/*/stop", .handle = post_stop},

    {"GET", "/live/*/", .text = lp_live_page, .type = LP_WEB_PAGE},
    {"GET", "/live/*/live.js", .text = lp_live_script, .type = LP_WEB_SCRIPT},
    {"GET", "/live/*/live.css", .text = lp_live_style, .type = LP_WEB_STYLE},
    {"GET", "/live/*/report.css", .text = lp_html_style, .type = LP_WEB_STYLE},
    {"GET", "/live/*/report", .handle = relay_report, .blocks = true},
    {"GET", "/live/*/metrics", .handle = relay_metrics, .blocks = true},
    {"GET", "/live/*/api/v1/run", .handle = relay_run, .blocks = true},
    {"GET", "/live/*/api/v1/run/timeline", .handle = relay_timeline, .blocks = true},
    {"GET", "/live/*/api/v1/run/end", .handle = relay_end, .blocks = true},
    {"POST", "/live/*/api/v1/run/stop", .handle = post_stop},
    {0},
};

static void ui_done(struct lp_ui *ui)
{
    lp_ui_folder_done(&ui->folder);
    free(ui->program);
    free(ui->path);
}

static int enter_folder(struct lp_ui *ui, const char *folder, struct lp_error *err)
{
    uint64_t idle_ns = 0;
    if (lp_units_parse_integer(ui->idle, LP_UNIT_DURATION, &idle_ns, err) < 0)
        return lp_error_wrap(err, -EINVAL, "--idle");
    if (!(ui->program = realpath("/proc/self/exe", NULL)))
        return lp_error_errno(err, errno, "find this program");
    if (chdir(folder) < 0 || !(ui->path = getcwd(NULL, 0)))
        return lp_error_errno(err, errno, "open the folder %s", folder);
    return lp_ui_relay_init(err);
}

static void tell_what_goes_on(void)
{
    json_auto_t *processes = lp_ui_processes_list();
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (lp_ui_process_is_running(process))
            fprintf(stderr, "longpole %s (%s) goes on; start the UI again to watch or stop it\n",
                    lp_json_text_at(process, "command"), lp_json_text_at(process, "id"));
    }
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(ui_done)
    struct lp_ui ui = {.idle = lp_arguments_value(arguments, "idle") ?: DEFAULT_IDLE,
                       .folder.lock = PTHREAD_MUTEX_INITIALIZER};
    if (enter_folder(&ui, arguments->operand_count ? arguments->operands[0] : ".", &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    lp_interrupt_catch();
    struct lp_web_server *server = NULL;
    if (lp_web_server_open(lp_arguments_value(arguments, "listen") ?: DEFAULT_ADDRESS, routes, &ui,
                           &server, &err) < 0) {
        lp_error_prefix(&err, "--listen");
        return lp_command_fail(LP_EXIT_USAGE, &err);
    }
    printf("open %s\n", lp_web_server_url(server));
    fflush(stdout);
    while (!lp_interrupt_signal())
        nanosleep(&(struct timespec){.tv_nsec = 500 * LP_MS}, NULL);
    lp_web_server_close(server);
    tell_what_goes_on();
    return LP_EXIT_OK;
}

static const struct lp_flag flags[] = {
    {"listen", .value = "ADDR:PORT",
     .help =
         "The only address to listen on; port 0 is any free one. Default: " DEFAULT_ADDRESS "."},
    {"idle", .value = "TIME",
     .help = "Tear a staged fleet down after so long without a run. Default: " DEFAULT_IDLE "."},
    {0},
};

const struct lp_command lp_command_ui = {
    .name = "ui",
    .summary = "Browse and run the plans, results and history in a folder",
    .about = "It prints an address with a token, which is needed to start or stop anything. Runs "
             "and staged fleets go on after it ends, and it finds them when it starts again.",
    .operands = "[DIR]",
    .operands_max = 1,
    .flags = {flags},
    .example = "longpole ui perf --listen 127.0.0.1:8090",
    .run = run,
};
