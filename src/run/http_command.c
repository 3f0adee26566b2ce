#include <ctype.h>
#include <string.h>

#include "plan/plan.h"
#include "run/flag_plan.h"
#include "run/measure.h"
#include "workloads/http/keys.h"

/* wrk's and wrk2's. */
static const struct lp_flag flags[] = {
    {"connections", 'c', "N",
     "Connections, over all threads. Default: 10; with a rate, enough to keep it.",
     .means = "parallelism"},
    {"duration", 'd', "TIME", .means = "duration"},
    {"threads", 't', "N", .means = "shards"},
    {"rate", 'R', "RATE", .means = "rate"},
    {"header", 'H', "TEXT", "Add \"Name: value\" to each request.", .means = "headers"},
    {"timeout", 'T', "TIME", .means = "timeout"},
    {"latency", 'L', .help = "Print all percentiles, and the connections held."},
    {"u_latency", 'U', .help = "The same. What wrk2 calls uncorrected latency is service time."},
    {"batch_latency", 'B', .help = "Does nothing, as in wrk2 without a script."},
    {"script", 's', "FILE", "A Lua script for wrk. What follows the URL are its arguments.",
     .means = "script"},
    {"replay", .value = "FILE", .help = "Send an access log or a HAR file at its recorded times."},
    {"speed", .value = "N", .help = "With --replay: 2 takes half the recorded time."},
    {"methods", .value = "LIST", .help = "With --replay: the methods to send. Default: GET,HEAD."},
    {"data", .value = "NAME=FILE[,ORDER]",
     .help = "Rows for {{NAME.COLUMN}}, in_order, shuffled, zipf or unique. May be repeated."},
    {"search", .help = "Find the highest rate that holds the limits, to within 5%; -R LOW,HIGH "
                       "sets the bounds."},
    {"p99", .value = "TIME", .help = "A limit on the 99th percentile of latency."},
    {"version", 'v', .help = "Print the version."},
    {0},
};

/* wrk takes a suffix in either case: -c 1m is a million, and -d 1M a minute. */
static void fold_suffix(struct lp_node *value, int (*fold)(int))
{
    size_t digits = value && value->text ? strspn(value->text, "0123456789") : 0;
    if (digits > 0 && strlen(value->text) == digits + 1)
        value->text[digits] = (char)fold((unsigned char)value->text[digits]);
}

static void fold_suffixes(struct lp_flag_plan *plan)
{
    fold_suffix(lp_node_get(plan->job, "parallelism"), toupper);
    fold_suffix(lp_node_get(plan->job, "rate"), toupper);
    fold_suffix(lp_node_get(plan->job, "timeout"), tolower);
    fold_suffix(lp_node_get(plan->document, "duration"), tolower);
}

/* As in wrk, a script's arguments follow its one URL. */
static void add_operands(struct lp_node *job, const struct lp_arguments *arguments)
{
    bool has_script = lp_arguments_has(arguments, "script");
    bool has_one_url =
        arguments->operand_count == 1 || (has_script && arguments->operand_count > 0);
    if (has_one_url)
        lp_node_put(job, "url", lp_node_string(arguments->operands[0], "http"));
    if (arguments->operand_count <= 1)
        return;
    struct lp_node *list =
        lp_node_put(job, has_script ? "script_args" : "urls", lp_node_new(LP_NODE_LIST, "http"));
    for (size_t i = has_one_url; i < arguments->operand_count; i++) {
        LP_AUTO(lp_freep) char *location = lp_format("http: URL %zu", i + 1);
        lp_node_append(list, lp_node_string(arguments->operands[i], location));
    }
}

static int add_replay(struct lp_node *job, const struct lp_arguments *arguments,
                      struct lp_error *err)
{
    static const struct {
        const char *flag, *path;
    } parts[] = {
        {"--replay", "replay.file"}, {"--speed", "replay.speed"}, {"--methods", "replay.methods"}};
    for (size_t i = 0; i < LP_COUNT(parts); i++) {
        const char *value = lp_arguments_value(arguments, parts[i].flag + strlen("--"));
        if (value && !lp_arguments_has(arguments, "replay"))
            return lp_error_invalid(err, "%s needs --replay", parts[i].flag);
        if (value)
            lp_node_put_path(job, parts[i].path, lp_node_scalar(value, parts[i].flag));
    }
    return 0;
}

static int add_data(struct lp_node *document, const struct lp_arguments *arguments,
                    struct lp_error *err)
{
    size_t count = 0;
    LP_AUTO(lp_freep) const char **values = lp_arguments_values(arguments, "data", &count);
    struct lp_node *data =
        count ? lp_node_put(document, "data", lp_node_new(LP_NODE_MAP, "--data")) : NULL;
    for (size_t i = 0; i < count; i++) {
        LP_AUTO(lp_freep) char *name = lp_strdup(values[i]);
        char *file = strchr(name, '=');
        if (!file)
            return lp_error_invalid(err, "--data: expected NAME=FILE, as in user=users.csv");
        *file++ = '\0';
        struct lp_node *entry = lp_node_put(data, name, lp_node_new(LP_NODE_MAP, "--data"));
        char *order = strrchr(file, ',');
        if (order && !strpbrk(order, "./")) {
            *order++ = '\0';
            lp_node_put(entry, "order", lp_node_string(order, "--data"));
        }
        lp_node_put(entry, "file", lp_node_string(file, "--data"));
    }
    return 0;
}

/* These flags set the rate themselves, and connections are then added as it needs them. */
static bool is_open_loop(const struct lp_arguments *arguments)
{
    return lp_arguments_has(arguments, "rate") || lp_arguments_has(arguments, "replay") ||
           lp_arguments_has(arguments, "search");
}

static int run(const struct lp_arguments *arguments)
{
    if (lp_arguments_has(arguments, "version")) { /* Given a URL, wrk goes on to run. */
        fputs("longpole " LP_VERSION "\n", arguments->operand_count ? stderr : stdout);
        if (arguments->operand_count == 0)
            return LP_EXIT_OK;
    }

    struct lp_error err;
    LP_AUTO(lp_flag_plan_done) struct lp_flag_plan plan;
    lp_flag_plan_init(&plan, "http", "http");
    add_operands(plan.job, arguments);
    if (!is_open_loop(arguments))
        lp_node_put(plan.job, "parallelism", lp_node_scalar("10", "http"));
    if (lp_flag_plan_read(&plan, arguments, &err) < 0 ||
        add_replay(plan.job, arguments, &err) < 0 || add_data(plan.document, arguments, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    fold_suffixes(&plan);
    const char *p99 = lp_arguments_value(arguments, "p99");
    if (p99)
        lp_node_put_path(plan.document, "limits.p99", lp_node_scalar(p99, "--p99"));
    bool percentiles =
        lp_arguments_has(arguments, "latency") || lp_arguments_has(arguments, "u_latency");
    return lp_measure(arguments,
                      &(struct lp_measure){.document = plan.document, .percentiles = percentiles});
}

const struct lp_command lp_command_http = {
    .name = "http",
    .summary = "Load URLs, or longpole's own target if none is given",
    .about =
        "It takes wrk's and wrk2's flags. A comma list in a flag makes steps, and two make a grid.",
    .operands = "[URL]...",
    .operands_max = SIZE_MAX,
    .flags = {flags, lp_measure_flags, lp_monitor_flags, lp_output_flags},
    .keys = {{lp_job_keys, LP_TYPE(HTTP), .except = "type"}, {lp_plan_keys, LP_SCOPE_ALL}},
    .example = "longpole http http://127.0.0.1:8080/ -c 100 -d 10s -R 1k,10k,50k",
    .run = run,
};
