/* longpole-agent: the commands that a fleet's hosts run, and no others. It is linked statically, so
 * only what these commands use needs a static library. */
#include "cli/commands.h"
#include "providers/provider.h"

/* For `cleanup`. A cloud's provider needs libcurl, which cannot be linked statically. */
#define PROVIDERS(ROW) ROW(local) ROW(static) ROW(netns)

LP_DEFINE_PROVIDERS(PROVIDERS)

const struct lp_command_row lp_commands[] = {
    {"Fleet", &lp_command_agent},
    {NULL, &lp_command_serve},
    {NULL, &lp_command_cleanup},
    {0},
};

int main(int argc, char **argv)
{
    static const struct lp_program program = {
        .help_footer = "this is longpole-agent, and the other commands are in longpole itself.\n",
        .unknown_hint = "longpole-agent has only agent, serve and cleanup, so use longpole",
    };
    return lp_program_main(&program, argc, argv);
}
