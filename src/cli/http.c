#include "cli/flag_plan.h"
#include "cli/measure.h"
#include "model/plan.h"

static const struct lp_flag flags[] = {
    {"connections", 'c', "N",
     "Connections, over all threads. Default: 10; with a rate, enough to keep it.",
     .means = "parallelism"},
    {"duration", 'd', "TIME", .means = "duration"},
    {"threads", 't', "N", .means = "shards"},
    {"rate", 'R', "RATE", .means = "rate"},
    {"header", 'H', "TEXT", "Add \"Name: value\" to each request.", .means = "headers"},
    {"latency", 'L', .help = "Print all percentiles."},
    {0},
};

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(lp_flag_plan_done) struct lp_flag_plan plan;
    lp_flag_plan_init(&plan, "http", "http");
    if (arguments->operand_count > 0)
        lp_node_put(plan.job, "url", lp_node_string(arguments->operands[0], "http"));
    if (!lp_arguments_has(arguments, "rate"))
        lp_node_put(plan.job, "parallelism", lp_node_scalar("10", "http"));
    if (lp_flag_plan_read(&plan, arguments, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    return lp_measure(arguments, &(struct lp_measure){
                                     .document = plan.document,
                                     .percentiles = lp_arguments_has(arguments, "latency"),
                                 });
}

const struct lp_command lp_command_http = {
    .name = "http",
    .summary = "Load a URL, or longpole's own target if none is given",
    .operands = "[URL]",
    .operands_max = 1,
    .flags = {flags, lp_measure_flags, lp_output_flags},
    .keys = {{lp_job_keys, LP_TYPE(HTTP), .except = "type"}, {lp_plan_keys, LP_SCOPE_ALL}},
    .example = "longpole http http://127.0.0.1:8080/ -c 100 -d 10s -R 1k,10k,50k",
    .run = run,
};
