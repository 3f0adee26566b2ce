/* `longpole io-tester`: the command line of Seastar's io_tester, as keys of a plan. */
#include <string.h>

#include "command/arguments.h"
#include "command/flag_values.h"
#include "compat/io_tester/file.h"
#include "compat/io_tester/report.h"
#include "compat/io_tester/translate.h"
#include "plan/file.h"
#include "plan/job.h"
#include "run/measure.h"
#include "text/yaml.h"

/* The choices of --format. */
enum format {
    FORMAT_YAML,
    FORMAT_TEXT,
};

static const char *const formats[] = {[FORMAT_YAML] = "yaml", [FORMAT_TEXT] = "text", NULL};

static const struct lp_flag flags[] = {
    {"conf", .value = "FILE", .help = "The list of jobs. Default: conf.yaml."},
    {"storage", .value = "PATH",
     .help = "A directory, a block device or /dev/null. Default: the current directory."},
    {"duration", .value = "SECONDS", .help = "How long to measure. Default: 10."},
    {"keep-files", .value = "BOOL", .help = "Leave the files, for the next run to reuse."},
    {"smp", 'c', "N", .help = "How many shards. Default: the usable CPUs."},
    {"cpuset", .value = "LIST", .help = "CPUs to pin the shards to, such as 0-3,8."},
    {"task-quota-ms", .value = "MS",
     .help = "How long cpu jobs may hold a shard before it looks at its I/O. Default: 0.5."},
    {"io-properties-file", .value = "FILE", .help = "What the disks can do, as iotune writes it."},
    {"io-properties", .value = "YAML", .help = "The same, given in place."},
    {"sched-groups", .value = "FILE", .help = "A list of groups for the jobs' class."},
    {"reactor-backend", .value = "NAME",
     .help = "io_uring; or linux-aio or epoll, which are both kernel AIO here."},
    {"kernel-page-cache", .value = "BOOL", .help = "Go through the page cache, without O_DIRECT."},
    {"format", .value = "WORD", .choices = formats,
     .help = "The report: as today, which is the default, or the older text."},
    {0},
};

#define IGNORED .help = "Ignored, with a warning."

/* Those that are only warned about. */
static const struct lp_flag seastar_flags[] = {
    {"memory", 'm', "SIZE", IGNORED},
    {"reserve-memory", .value = "SIZE", IGNORED},
    {"hugepages", .value = "PATH", IGNORED},
    {"lock-memory", .value = "BOOL", IGNORED},
    {"mbind", .value = "BOOL", IGNORED},
    {"thread-affinity", .value = "BOOL", IGNORED},
    {"allow-cpus-in-remote-numa-nodes", .value = "BOOL", IGNORED},
    {"async-workers-cpuset", .value = "LIST", IGNORED},
    {"overprovisioned", IGNORED},
    {"poll-mode", IGNORED},
    {"poll-aio", .value = "BOOL", IGNORED},
    {"idle-poll-time-us", .value = "N", IGNORED},
    {"num-io-groups", .value = "N", IGNORED},
    {"num-io-queues", .value = "N", IGNORED},
    {"max-io-requests", .value = "N", IGNORED},
    {"io-latency-goal-ms", .value = "MS", IGNORED},
    {"io-flow-rate-threshold", .value = "N", IGNORED},
    {"io-completion-notify-ms", .value = "MS", IGNORED},
    {"relaxed-dma", IGNORED},
    {"linux-aio-nowait", .value = "BOOL", IGNORED},
    {"force-aio-syscalls", .value = "BOOL", IGNORED},
    {"aio-fsync", .value = "BOOL", IGNORED},
    {"unsafe-bypass-fsync", .value = "BOOL", IGNORED},
    {"max-networking-io-control-blocks", .value = "N", IGNORED},
    {"reserve-io-control-blocks", .value = "N", IGNORED},
    {"max-task-backlog", .value = "N", IGNORED},
    {"blocked-reactor-notify-ms", .value = "MS", IGNORED},
    {"blocked-reactor-reports-per-minute", .value = "N", IGNORED},
    {"blocked-reactor-report-format-oneline", .value = "BOOL", IGNORED},
    {"abort-on-seastar-bad-alloc", IGNORED},
    {"abort-on-too-long-task-queue", .value = "BOOL", IGNORED},
    {"dump-memory-diagnostics-on-alloc-failure-kind", .value = "WORD", IGNORED},
    {"no-handle-interrupt", IGNORED},
    {"network-stack", .value = "NAME", IGNORED},
    {"default-log-level", .value = "WORD", IGNORED},
    {"logger-log-level", .value = "TEXT", IGNORED},
    {"logger-stdout-timestamps", .value = "WORD", IGNORED},
    {"logger-ostream-type", .value = "WORD", IGNORED},
    {"log-to-stdout", .value = "BOOL", IGNORED},
    {"log-to-syslog", .value = "BOOL", IGNORED},
    {"log-with-color", .value = "BOOL", IGNORED},
    {0},
};

/* A flag that is a key of the plan by another name. */
static void set_key(const struct lp_argument *argument, struct lp_node *document)
{
    static const struct {
        const char *flag, *key;
        const char *unit; /* Of a bare number. */
    } keys[] = {
        {"storage", "storage", ""},
        {"duration", "duration", "s"},
        {"keep-files", "keep_files", ""},
        {"smp", "shards", ""},
        {"cpuset", "cpuset", ""},
        {"task-quota-ms", "task_quota", "ms"},
        {"io-properties-file", "io_properties", ""},
    };
    for (size_t i = 0; i < LP_COUNT(keys); i++) {
        if (strcmp(argument->option->name, keys[i].flag) != 0)
            continue;
        LP_AUTO(lp_freep) char *text = lp_flag_with_unit(argument->value, keys[i].unit);
        lp_node_put(document, keys[i].key, lp_node_scalar(text, argument->location));
    }
}

static int set_properties(const struct lp_argument *argument, struct lp_plan_file *file,
                          struct lp_error *err)
{
    LP_AUTO(lp_input_done)
    struct lp_input input = {.name = argument->location,
                             .data = lp_strdup(argument->value),
                             .size = strlen(argument->value)};
    LP_AUTO(lp_node_freep) struct lp_node *properties = NULL;
    int rc = lp_yaml_parse(&input, &properties, err);
    if (rc < 0)
        return rc;
    if (properties->kind != LP_NODE_MAP)
        return lp_error_invalid(err, "--io-properties takes YAML with the key \"disks\"; a path "
                                     "goes to --io-properties-file");
    lp_node_put(file->document, "io_properties", LP_TAKE(properties));
    return 0;
}

static int set_groups(const struct lp_argument *argument, struct lp_plan_file *file,
                      struct lp_error *err)
{
    struct lp_node *groups = NULL;
    int rc = lp_io_tester_read_groups(argument->value, &groups, &file->warnings, err);
    if (rc == 0)
        lp_node_put(file->document, "sched_groups", groups);
    return rc;
}

static int set_backend(const struct lp_argument *argument, struct lp_plan_file *file,
                       struct lp_error *err)
{
    const char *name = argument->value;
    bool ring = strcmp(name, "io_uring") == 0 || strcmp(name, "asymmetric_io_uring") == 0;
    if (!ring && strcmp(name, "linux-aio") != 0 && strcmp(name, "epoll") != 0)
        return lp_error_invalid(err, "%s: \"%s\" is not one of io_uring, linux-aio, epoll",
                                argument->location, name);
    lp_node_put(file->document, "backend",
                lp_node_scalar(ring ? "io_uring" : "epoll", argument->location));
    return 0;
}

static int set_page_cache(const struct lp_argument *argument, struct lp_plan_file *file,
                          struct lp_error *err)
{
    static const struct lp_key flag = {"the page cache", .field = LP_FIELD_BOOL};
    bool cached = false;
    LP_AUTO(lp_node_freep)
    struct lp_node *value = lp_node_scalar(argument->value, argument->location);
    int rc = lp_key_read(&flag, value, &cached, err);
    if (cached)
        lp_io_tester_default(file->document, "options.direct", "false", argument->location);
    return rc;
}

static int apply(const struct lp_argument *argument, struct lp_plan_file *file,
                 struct lp_error *err)
{
    static const struct {
        const char *flag;
        int (*set)(const struct lp_argument *argument, struct lp_plan_file *file,
                   struct lp_error *err);
    } setters[] = {
        {"io-properties", set_properties},
        {"sched-groups", set_groups},
        {"reactor-backend", set_backend},
        {"kernel-page-cache", set_page_cache},
    };
    for (size_t i = 0; i < LP_COUNT(setters); i++)
        if (strcmp(argument->option->name, setters[i].flag) == 0)
            return setters[i].set(argument, file, err);
    for (const struct lp_flag *flag = seastar_flags; flag->name; flag++)
        if (argument->option->flag == flag)
            lp_warnings_add(&file->warnings, "ignored",
                            "ignored %s, a Seastar flag that means nothing here",
                            argument->location);
    set_key(argument, file->document);
    return 0;
}

static int apply_flags(const struct lp_arguments *arguments, struct lp_plan_file *file,
                       struct lp_error *err)
{
    if (lp_arguments_has(arguments, "io-properties") &&
        lp_arguments_has(arguments, "io-properties-file"))
        return lp_error_invalid(err, "give --io-properties or --io-properties-file, not both");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++)
        rc = apply(&arguments->given[i], file, err);
    return rc;
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *conf = lp_arguments_value(arguments, "conf");
    LP_AUTO(lp_plan_file_done) struct lp_plan_file file = {0};
    struct lp_measure measure = {
        .warnings = &file.warnings,
        .write_step = lp_arguments_choice(arguments, "format") == FORMAT_TEXT
                          ? lp_io_tester_write_text
                          : lp_io_tester_write_yaml,
    };
    if (lp_plan_file_read(conf ? conf : "conf.yaml", &file, &err) < 0 ||
        apply_flags(arguments, &file, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    measure.document = file.document;
    measure.resolve = file.resolve;
    return lp_measure(arguments, &measure);
}

const struct lp_command lp_command_io_tester = {
    .name = "io-tester",
    .link = "io_tester",
    .summary = "Stand in for Seastar's io_tester: its flags, files and report",
    .operands = "",
    .flags = {flags, lp_measure_flags, lp_monitor_flags, lp_output_flags, seastar_flags},
    .example = "longpole io-tester --conf conf.yaml --storage /mnt/data --duration 30 -c2",
    .run = run,
};
