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
    {"script", 's', "FILE", .help = "Refused: there is no Lua. Says what to use in its place."},
    {"version", 'v', .help = "Print the version."},
    {0},
};

static int refuse_script(void)
{
    struct lp_error err;
    lp_error_write(&err, 0,
                   "-s: longpole runs no Lua. For wrk.method, wrk.body and wrk.headers use "
                   "--method, --body or --body-file, and -H; for several requests give several "
                   "URLs, or a plan with urls and weights; for delay() use -R; for done() use "
                   "--json");
    return lp_command_fail(LP_EXIT_USAGE, &err);
}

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

static void add_urls(struct lp_node *job, const struct lp_arguments *arguments)
{
    if (arguments->operand_count == 1)
        lp_node_put(job, "url", lp_node_string(arguments->operands[0], "http"));
    if (arguments->operand_count <= 1)
        return;
    struct lp_node *urls = lp_node_put(job, "urls", lp_node_new(LP_NODE_LIST, "http"));
    for (size_t i = 0; i < arguments->operand_count; i++) {
        LP_AUTO(lp_freep) char *location = lp_format("http: URL %zu", i + 1);
        lp_node_append(urls, lp_node_string(arguments->operands[i], location));
    }
}

static int run(const struct lp_arguments *arguments)
{
    if (lp_arguments_has(arguments, "script"))
        return refuse_script();
    if (lp_arguments_has(arguments, "version")) { /* Given a URL, wrk goes on to run. */
        fputs("longpole " LP_VERSION "\n", arguments->operand_count ? stderr : stdout);
        if (arguments->operand_count == 0)
            return LP_EXIT_OK;
    }

    struct lp_error err;
    LP_AUTO(lp_flag_plan_done) struct lp_flag_plan plan;
    lp_flag_plan_init(&plan, "http", "http");
    add_urls(plan.job, arguments);
    if (!lp_arguments_has(arguments, "rate"))
        lp_node_put(plan.job, "parallelism", lp_node_scalar("10", "http"));
    if (lp_flag_plan_read(&plan, arguments, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    fold_suffixes(&plan);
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
    .flags = {flags, lp_measure_flags, lp_output_flags},
    .keys = {{lp_job_keys, LP_TYPE(HTTP), .except = "type"}, {lp_plan_keys, LP_SCOPE_ALL}},
    .example = "longpole http http://127.0.0.1:8080/ -c 100 -d 10s -R 1k,10k,50k",
    .run = run,
};
