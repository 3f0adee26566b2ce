#include "web/monitor.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/sanitize.h"
#include "command/outputs.h"
#include "net/address.h"
#include "web/line_file.h"
#include "web/prometheus.h"
#include "web/run_json.h"
#include "web/server.h"

/* How long the exit waits for a page that is taking the report. */
#define HANDOVER_NS LP_S
#define LINGER_POLL_NS (50 * LP_MS)
/* A page that has been closed still holds its place among those that wait for the end. */
#define WAITING_MAX 64
#define TIMELINES_AT_END 16

extern const char lp_html_style[], lp_live_page[], lp_live_script[], lp_live_style[],
    lp_live_openapi[];

const struct lp_flag lp_monitor_flags[] = {
    {"listen", .value = "ADDR:PORT",
     .help = "Serve a live page, /metrics and a JSON API here. Port 0 takes any that is free."},
    {"linger", .value = "TIME", .help = "Go on serving for this long after the end."},
    {"metrics", .value = "FILE", .help = "Write the final metrics in Prometheus's text format."},
    {"jsonl", .value = "FILE", .help = "Write the timeline as it is measured, as JSON Lines."},
    {0},
};

struct lp_monitor {
    struct lp_progress progress, *display;
    struct lp_interval_subscriber subscriber;
    uint64_t start_ns, linger_ns;
    struct lp_web_server *server;
    struct lp_line_file *lines;
    const char *metrics_path;
    bool has_started;
    size_t waiting; /* Requests for the end. Only the server's thread uses it. */

    pthread_mutex_t lock; /* For the rest. */
    struct lp_run_state state;
    char *report; /* Once the run has finished with a result; it never changes after that. */
};

/* Gives the time for the state. */
static double lock(struct lp_monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    return lp_seconds(lp_now_ns() - monitor->start_ns);
}

static void unlock(struct lp_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->lock);
}

static struct lp_buffer metrics_text(struct lp_monitor *monitor)
{
    struct lp_buffer text = {0};
    double now_s = lock(monitor);
    lp_prometheus_write(&text, &monitor->state, now_s);
    unlock(monitor);
    return text;
}

/* Requests */

static void get_metrics(struct lp_web_request *request, void *monitor)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer text = metrics_text(monitor);
    lp_web_reply(request, 200, LP_WEB_METRICS, lp_buffer_slice(&text));
}

static void get_run(struct lp_web_request *request, void *context)
{
    struct lp_monitor *monitor = context;
    double now_s = lock(monitor);
    json_t *run = lp_run_json(&monitor->state, now_s);
    unlock(monitor);
    lp_web_reply_json(request, 200, run);
}

/* 0 if it is absent, and NAN unless it is a number from 0 up. */
static double query_number(const struct lp_web_request *request, const char *name)
{
    const char *text = lp_web_request_query(request, name);
    if (!text)
        return 0;
    char *end = NULL;
    double value = strtod(text, &end);
    return lp_is_digit(*text) && !*end && isfinite(value) ? value : NAN;
}

static void get_timeline(struct lp_web_request *request, void *context)
{
    struct lp_monitor *monitor = context;
    double job = query_number(request, "job");
    double from_s = query_number(request, "from_s");
    if (job != floor(job) || isnan(from_s)) {
        lp_web_reply_error(request, 400,
                           "job is a place in the run's jobs, from 0, and from_s is in seconds");
        return;
    }
    lock(monitor);
    json_t *timeline = job < (double)monitor->state.job_count
                           ? lp_run_json_timeline(&monitor->state, (size_t)job, from_s)
                           : NULL;
    unlock(monitor);
    if (timeline)
        lp_web_reply_json(request, 200, timeline);
    else
        lp_web_reply_error(request, 404, "the run has no job %g yet", job);
}

static json_t *end_json(const struct lp_monitor *monitor)
{
    const struct lp_run_state *state = &monitor->state;
    json_t *timelines = json_array();
    for (size_t i = 0; i < LP_MIN(state->job_count, TIMELINES_AT_END); i++)
        json_array_append_new(timelines, lp_run_json_timeline(state, i, 0));
    LP_AUTO(lp_freep) char *report = monitor->report ? lp_sanitize_utf8(monitor->report) : NULL;
    return json_pack("{so so ss?}", "run", lp_run_json(state, state->end_s), "timelines", timelines,
                     "report", report);
}

/* One reply has all that a page needs, since the server is gone soon after. */
static void get_end(struct lp_web_request *request, void *context)
{
    struct lp_monitor *monitor = context;
    lock(monitor);
    json_t *end = monitor->state.activity == LP_ACTIVITY_FINISHED ? end_json(monitor) : NULL;
    unlock(monitor);
    if (end) {
        lp_web_reply_json(request, 200, end);
    } else if (!lp_web_request_defer(request)) {
        lp_web_reply_json(request, 202, json_object());
    } else if (++monitor->waiting > WAITING_MAX) {
        monitor->waiting = 0;
        lp_web_server_wake(monitor->server);
    }
}

static void get_report(struct lp_web_request *request, void *context)
{
    struct lp_monitor *monitor = context;
    lock(monitor);
    const char *report = monitor->report;
    unlock(monitor);
    if (report)
        lp_web_reply(request, 200, LP_WEB_REPORT, lp_slice_of(report));
    else
        lp_web_reply_error(request, 404, "there is no report before the run has a result");
}

static void post_stop(struct lp_web_request *request, void *context)
{
    struct lp_monitor *monitor = context;
    lock(monitor);
    monitor->state.is_stopping = true;
    unlock(monitor);
    lp_web_reply_json(request, 202, json_pack("{sb}", "stopping", true));
    kill(getpid(), SIGINT);
}

static const struct lp_web_route routes[] = {
    {"GET", "/", .text = lp_live_page, .type = LP_WEB_PAGE},
    {"GET", "/live.js", .text = lp_live_script, .type = LP_WEB_SCRIPT},
    {"GET", "/live.css", .text = lp_live_style, .type = LP_WEB_STYLE},
    {"GET", "/report.css", .text = lp_html_style, .type = LP_WEB_STYLE},
    {"GET", "/report", .handle = get_report},
    {"GET", "/metrics", .handle = get_metrics},
    {"GET", "/api/v1/openapi.json", .text = lp_live_openapi, .type = LP_WEB_JSON},
    {"GET", "/api/v1/run", .handle = get_run},
    {"GET", "/api/v1/run/timeline", .handle = get_timeline},
    {"GET", "/api/v1/run/end", .handle = get_end},
    {"POST", "/api/v1/run/stop", .handle = post_stop},
    {0},
};

/* Files */

/* Takes the value. */
static void write_line(struct lp_monitor *monitor, json_t *value)
{
    LP_AUTO(lp_freep) char *line = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(value);
    if (line)
        lp_line_file_add(monitor->lines, line);
}

static void write_point(struct lp_run_state *state, const struct lp_live_job *job,
                        const struct lp_live_point *point)
{
    write_line(LP_CONTAINER(state, struct lp_monitor, state), lp_run_json_point_event(job, point));
}

static void write_step(struct lp_run_state *state, const struct lp_live_step *step)
{
    write_line(LP_CONTAINER(state, struct lp_monitor, state), lp_run_json_step_event(step));
}

static void write_breach(struct lp_run_state *state, const struct lp_live_probe *probe)
{
    write_line(LP_CONTAINER(state, struct lp_monitor, state), lp_run_json_breach_event(probe));
}

static int write_metrics(struct lp_monitor *monitor, struct lp_error *err)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer text = metrics_text(monitor);
    int rc = lp_output_write(monitor->metrics_path, text.data, text.size, err);
    return rc < 0 ? lp_error_wrap(err, rc, "--metrics") : 0;
}

static int check_file(const struct lp_arguments *arguments, const char *name, const char *kind,
                      struct lp_error *err)
{
    const char *path = lp_arguments_value(arguments, name);
    if (!path)
        return 0;
    LP_AUTO(lp_freep) char *flag = lp_format("--%s", name);
    if (lp_output_is_standard(path))
        return lp_error_invalid(err, "%s: standard output is for the report; name a file or a pipe",
                                flag);
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        if (given->option->value && strcmp(given->option->value, "FILE") == 0 &&
            strcmp(given->option->name, name) != 0 && lp_atomic_file_same(given->value, path))
            return lp_error_invalid(err, "%s and %s both name %s", given->location, flag, path);
    }
    int rc = lp_output_check(flag, path, arguments->operands, arguments->operand_count, err);
    if (rc == 0 && (rc = lp_file_kind_check(path, kind, err)) < 0)
        lp_error_prefix(err, "%s", flag);
    return rc;
}

/* Opening */

static int read_linger(const struct lp_arguments *arguments, uint64_t *out_ns, struct lp_error *err)
{
    const char *text = lp_arguments_value(arguments, "linger");
    int rc = text ? lp_units_parse_integer(text, LP_UNIT_DURATION, out_ns, err) : 0;
    if (rc == 0 && text && !lp_arguments_has(arguments, "listen"))
        rc = lp_error_invalid(err, "without --listen nothing is served");
    return rc < 0 ? lp_error_wrap(err, rc, "--linger") : 0;
}

int lp_monitor_check(const struct lp_arguments *arguments, struct lp_error *err)
{
    const char *address = lp_arguments_value(arguments, "listen");
    struct lp_address parsed;
    int rc = address ? lp_address_parse(address, &parsed, err) : 0;
    if (rc < 0)
        return lp_error_wrap(err, rc, "--listen");
    uint64_t linger_ns = 0;
    rc = read_linger(arguments, &linger_ns, err);
    if (rc == 0)
        rc = check_file(arguments, "metrics", LP_FILE_METRICS, err);
    if (rc == 0)
        rc = check_file(arguments, "jsonl",
                        LP_FILE_JSON " that begins with \"" LP_RUN_JSON_EVENT "\"", err);
    return rc;
}

static void show(struct lp_progress *progress, const struct lp_progress_event *event)
{
    struct lp_monitor *monitor = LP_CONTAINER(progress, struct lp_monitor, progress);
    lock(monitor);
    lp_run_state_show(&monitor->state, event);
    unlock(monitor);
    monitor->display->show(monitor->display, event);
}

static void receive(struct lp_interval_subscriber *subscriber,
                    const struct lp_interval_event *event)
{
    struct lp_monitor *monitor = LP_CONTAINER(subscriber, struct lp_monitor, subscriber);
    double now_s = lock(monitor);
    lp_run_state_add_interval(&monitor->state, event, now_s);
    unlock(monitor);
}

/* To the millisecond, since the times of points count from it. */
static char *clock_time(void)
{
    uint64_t now_ns = lp_clock_ns(CLOCK_REALTIME);
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&(time_t){(time_t)(now_ns / LP_S)}, &parts));
    return lp_format("%s.%03uZ", text, (unsigned)(now_ns % LP_S / LP_MS));
}

static int open_outputs(struct lp_monitor *monitor, const struct lp_arguments *arguments,
                        struct lp_error *err)
{
    const char *address = lp_arguments_value(arguments, "listen");
    int rc = address ? lp_web_server_bind(address, routes, monitor, &monitor->server, err) : 0;
    if (rc < 0)
        return lp_error_wrap(err, rc, "--listen");
    /* If the run is killed, an earlier one's figures must not pass for its own. */
    const char *metrics_path = monitor->metrics_path;
    if (metrics_path && !lp_atomic_file_is_stream(metrics_path) &&
        (rc = write_metrics(monitor, err)) < 0)
        return rc;
    const char *lines_path = lp_arguments_value(arguments, "jsonl");
    if (!lines_path)
        return 0;
    rc = lp_line_file_open(lines_path, &monitor->lines, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "--jsonl");
    monitor->state.point_closed = write_point;
    monitor->state.step_ended = write_step;
    monitor->state.first_breach = write_breach;
    write_line(monitor, lp_run_json_start_event(&monitor->state));
    return 0;
}

static void free_monitor(struct lp_monitor *monitor)
{
    lp_web_server_close(monitor->server);
    lp_run_state_done(&monitor->state);
    free(monitor->report);
    free(monitor);
}

int lp_monitor_open(const struct lp_arguments *arguments, const struct lp_result *result,
                    const char *name, struct lp_monitor **out, struct lp_error *err)
{
    bool is_wanted = false;
    for (const struct lp_flag *flag = lp_monitor_flags; flag->name; flag++)
        is_wanted |= lp_arguments_has(arguments, flag->name);
    *out = NULL;
    int rc = lp_monitor_check(arguments, err);
    if (rc < 0 || !is_wanted)
        return rc;

    struct lp_monitor *monitor = lp_alloc(sizeof *monitor);
    *monitor = (struct lp_monitor){
        .progress = {show},
        .subscriber = {.receive = receive},
        .start_ns = lp_now_ns(),
        .metrics_path = lp_arguments_value(arguments, "metrics"),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .state = {.run_id = result ? lp_strdup(result->run_id) : NULL,
                  .name = name ? lp_sanitize_utf8(name) : NULL,
                  .command = lp_sanitize_utf8(arguments->command_line),
                  .start_time = clock_time()},
    };
    rc = read_linger(arguments, &monitor->linger_ns, err);
    if (rc == 0)
        rc = open_outputs(monitor, arguments, err);
    if (rc < 0) {
        free_monitor(monitor);
        return rc;
    }
    lp_interrupt_catch(); /* Whoever reads the line may ask for a stop at once. */
    if (monitor->server)
        fprintf(stderr, "watch it at %s\n", lp_web_server_url(monitor->server));
    *out = monitor;
    return 0;
}

void lp_monitor_start(struct lp_monitor *monitor)
{
    if (!monitor || monitor->has_started)
        return;
    monitor->has_started = true;
    struct lp_error err;
    if (monitor->server && lp_web_server_start(monitor->server, &err) < 0)
        fprintf(stderr, "warning: the run cannot be watched: %s\n", err.text);
    if (monitor->lines)
        lp_line_file_start(monitor->lines);
}

/* While it runs */

struct lp_progress *lp_monitor_progress(struct lp_monitor *monitor, struct lp_progress *display)
{
    if (!monitor)
        return display;
    monitor->display = display;
    return &monitor->progress;
}

void lp_monitor_set_arm(struct lp_monitor *monitor, char arm)
{
    if (!monitor)
        return;
    lock(monitor);
    monitor->state.arm = arm;
    unlock(monitor);
}

struct lp_interval_subscriber *
lp_monitor_begin_step(struct lp_monitor *monitor, const struct lp_plan *plan, uint64_t interval_ns,
                      const struct lp_coordinator *coordinator, struct lp_interval_subscriber *next)
{
    if (!monitor)
        return next;
    double now_s = lock(monitor);
    lp_run_state_begin_step(&monitor->state, plan, interval_ns, coordinator, now_s);
    unlock(monitor);
    monitor->subscriber.next = next;
    return &monitor->subscriber;
}

void lp_monitor_end_step(struct lp_monitor *monitor, const struct lp_step *step)
{
    if (!monitor)
        return;
    double now_s = lock(monitor);
    lp_run_state_end_step(&monitor->state, step, now_s);
    unlock(monitor);
}

void lp_monitor_add_timing(struct lp_monitor *monitor, const char *name, uint64_t duration_ns,
                           bool is_ok)
{
    if (!monitor)
        return;
    double now_s = lock(monitor);
    lp_run_state_add_timing(&monitor->state, name, duration_ns, is_ok, now_s);
    unlock(monitor);
}

void lp_monitor_add_attempt(struct lp_monitor *monitor, const char *name, const char *breach)
{
    if (!monitor)
        return;
    double now_s = lock(monitor);
    lp_run_state_add_attempt(&monitor->state, name, breach, now_s);
    unlock(monitor);
}

/* Closing */

static char *draw_report(const struct lp_result *result)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_report_write(out, lp_renderer_find("html"), result, 1, &(struct lp_report_options){0});
    fclose(out);
    return text;
}

static int complete_files(struct lp_monitor *monitor, int exit_status)
{
    struct lp_error err;
    int failure = exit_status < LP_EXIT_SIGNAL ? LP_EXIT_INCOMPLETE : exit_status;
    if (monitor->lines)
        write_line(monitor, lp_run_json_end_event(&monitor->state));
    if (lp_line_file_close(monitor->lines, &err) < 0) {
        lp_error_prefix(&err, "--jsonl");
        lp_command_fail(LP_EXIT_INCOMPLETE, &err);
        exit_status = failure;
    }
    if (monitor->metrics_path && write_metrics(monitor, &err) < 0) {
        lp_command_fail(LP_EXIT_INCOMPLETE, &err);
        exit_status = failure;
    }
    return exit_status;
}

static void linger(const struct lp_monitor *monitor)
{
    if (monitor->linger_ns == 0 || lp_interrupt_signal())
        return;
    fprintf(stderr, "serving for %s more; Ctrl-C ends that\n",
            lp_units_exact_integer(monitor->linger_ns, LP_UNIT_DURATION).text);
    for (uint64_t start_ns = lp_now_ns();
         lp_now_ns() - start_ns < monitor->linger_ns && !lp_interrupt_signal();)
        nanosleep(&(struct timespec){.tv_nsec = LINGER_POLL_NS}, NULL);
}

int lp_monitor_close(struct lp_monitor *monitor, const struct lp_result *result, int exit_status)
{
    if (!monitor)
        return exit_status;
    if (exit_status == LP_EXIT_USAGE || !result->kind)
        result = NULL;
    char *report = monitor->server && result ? draw_report(result) : NULL;
    double now_s = lock(monitor);
    lp_run_state_finish(&monitor->state, result, exit_status, now_s);
    monitor->report = report;
    unlock(monitor);
    exit_status = complete_files(monitor, exit_status);
    if (monitor->server) {
        lp_web_server_wake(monitor->server);
        if (result)
            linger(monitor);
        lp_web_server_flush(monitor->server, lp_now_ns() + HANDOVER_NS);
    }
    free_monitor(monitor);
    return exit_status;
}
