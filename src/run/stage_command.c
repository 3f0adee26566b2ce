#include "run/stage_command.h"

#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "command/progress_display.h"
#include "run/measure.h"
#include "run/run.h"
#include "run/stage_socket.h"
#include "run/staged_fleet.h"
#include "text/stream.h"
#include "web/monitor.h"

#define POLL_NS (100 * LP_MS)

static const struct lp_flag flags[] = {
    {"name", .value = "NAME", .help = "What runs call the fleet. Default: default."},
    {"idle", .value = "TIME", .help = "Tear it down after so long without a run. Default: 1h."},
    {"listen", .value = "ADDR:PORT", .help = "Serve the progress of staging and teardown here."},
    {0},
};

static int execute(int argc, char **argv, void *staged)
{
    struct lp_error err;
    LP_AUTO(lp_arguments_done) struct lp_arguments arguments;
    lp_arguments_init(&arguments, &lp_command_run);
    if (lp_arguments_parse(&arguments, &lp_command_run, argc, argv, &err) < 0 ||
        lp_stream_set_encoding(lp_arguments_value(&arguments, "encoding"), &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    int status = lp_run_command_execute(&arguments, staged);
    lp_stream_set_encoding(NULL, &err); /* It borrows the name. */
    return status;
}

/* Until a signal, a fault, or `idle_ns` without a run. */
static int serve(struct lp_staged_fleet *staged, int listener, uint64_t idle_ns,
                 struct lp_error *err)
{
    for (uint64_t used_ns = lp_now_ns(); lp_now_ns() - used_ns < idle_ns;) {
        int rc = lp_coordinator_poll(staged->fleet->coordinator, POLL_NS, err);
        if (rc < 0 || lp_interrupt_signal())
            return rc;
        int status = 0;
        int connection = lp_stage_socket_serve(listener, execute, staged, &status);
        if (connection < 0 && (rc = lp_staged_fleet_watch(staged, err)) < 0)
            return lp_error_wrap(err, rc, "the fleet is torn down");
        if (connection < 0)
            continue;
        rc = staged->is_damaged
                 ? lp_error_set(err, -EIO, "it lost an agent or a host in its last run")
                 : lp_staged_fleet_reset(staged, err);
        if (lp_interrupt_signal())
            rc = lp_error_set(err, -EINTR, "longpole stage was told to stop");
        lp_stage_socket_answer(connection, status, rc < 0 ? err->text : NULL);
        if (rc < 0)
            return lp_error_wrap(err, rc, "the fleet is torn down");
        fprintf(stderr, "a run ended with status %d\n", status);
        used_ns = lp_now_ns();
    }
    fprintf(stderr, "no run came for %s\n", lp_units_exact_integer(idle_ns, LP_UNIT_DURATION).text);
    return 0;
}

static int hold(struct lp_run *run, int *listener, const char *name, uint64_t idle_ns)
{
    struct lp_error err;
    struct lp_progress_display display;
    struct lp_staged_fleet staged = {.fleet = &run->fleet};
    lp_interrupt_catch();
    lp_progress_display_init(&display);
    lp_monitor_start(run->monitor);
    int rc =
        lp_staged_fleet_start(&staged, lp_monitor_progress(run->monitor, &display.progress), &err);
    lp_progress_display_done(&display);
    lp_warnings_print(&run->step_warnings);
    int status = rc == -EINTR ? LP_EXIT_SIGNAL + lp_interrupt_signal() : LP_EXIT_OK;
    if (rc == 0) {
        printf("The fleet is staged. Use it with: longpole run PLAN --staged %s\n"
               "Ctrl-C tears it down, and so does %s without a run.\n",
               name, lp_units_exact_integer(idle_ns, LP_UNIT_DURATION).text);
        fflush(stdout);
        struct lp_progress *page = lp_monitor_progress(run->monitor, &lp_progress_silent);
        page->show(page, &(struct lp_progress_event){LP_PHASE_PREPARE, "the fleet is staged",
                                                     .fraction = 1});
        lp_monitor_progress(run->monitor, &display.progress);
        rc = serve(&staged, *listener, idle_ns, &err);
    }
    if (rc < 0 && rc != -EINTR)
        status = lp_command_fail(rc == -EINVAL ? LP_EXIT_USAGE : LP_EXIT_INCOMPLETE, &err);

    fputs("Tearing the fleet down.\n", stderr);
    lp_closep(&(int){lp_take_fd(listener)}); /* Runs that are waiting learn of it now. */
    rc = lp_fleet_run_stop(&run->fleet, &run->result.staging, &err);
    lp_progress_display_done(&display);
    return rc < 0 ? lp_command_fail(LP_EXIT_INCOMPLETE, &err) : status;
}

static int read_idle(const char *text, uint64_t *out_ns, struct lp_error *err)
{
    if (lp_units_parse_integer(text ? text : "1h", LP_UNIT_DURATION, out_ns, err) < 0)
        return lp_error_wrap(err, -EINVAL, "--idle");
    return *out_ns < LP_S ? lp_error_invalid(err, "--idle: %s is below the minimum, 1s", text) : 0;
}

static int check_fleet(const char *path, const struct lp_plan *plan, struct lp_error *err)
{
    if (!plan->fleet_map)
        return lp_error_invalid(err, "%s has no fleet to stage", path);
    if (!lp_providers[plan->fleet.provider]->stage_hosts)
        return lp_error_invalid(err, "%s: its agents are yours to start, so nothing is staged",
                                path);
    return 0;
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *path = arguments->operands[0];
    const char *name = lp_arguments_value(arguments, "name") ?: "default";
    uint64_t idle_ns = 0;
    lp_stage_socket_reserve();
    LP_AUTO(lp_plan_file_done) struct lp_plan_file file = {0};
    if (read_idle(lp_arguments_value(arguments, "idle"), &idle_ns, &err) < 0 ||
        lp_monitor_check(arguments, &err) < 0 || lp_plan_file_read(path, &file, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    const struct lp_measure measure = {.document = file.document, .resolve = file.resolve};
    LP_AUTO(lp_run_done) struct lp_run planned = {0};
    if (lp_measure_check(arguments, &measure, &planned, &err) < 0 ||
        check_fleet(path, &planned.plan, &err) < 0)
        return lp_command_fail(planned.unreachable ? LP_EXIT_INCOMPLETE : LP_EXIT_USAGE, &err);
    if (lp_arguments_has(arguments, "dry-run")) {
        lp_run_describe(&planned, stdout);
        return LP_EXIT_OK;
    }
    LP_AUTO(lp_closep) int listener = lp_stage_socket_listen(name, &err);
    if (listener < 0 ||
        lp_monitor_open(arguments, &planned.result, planned.plan.name, &planned.monitor, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    int status = hold(&planned, &listener, name, idle_ns);
    if (status == LP_EXIT_OK)
        planned.result.status = LP_STATUS_COMPLETE;
    return lp_monitor_close(planned.monitor, &planned.result, status);
}

const struct lp_command lp_command_stage = {
    .name = "stage",
    .summary = "Stage a plan's fleet, and keep it for any number of runs",
    .about = "It goes on until Ctrl-C, and then tears the fleet down. Meanwhile, longpole run "
             "--staged runs any plan on it that needs no more than this one.",
    .operands = "PLAN",
    .operands_min = 1,
    .operands_max = 1,
    .flags = {flags, lp_measure_flags},
    .example = "longpole stage fleet.yaml --name rack1 --idle 30m",
    .run = run,
};
