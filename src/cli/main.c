#include <string.h>

#include "cli/commands.h"
#include "cli/help/help.h"
#include "cli/help/usage.h"

static int dispatch(int argc, char **argv)
{
    const char *name = argv[0];
    if (lp_help_is_asked(name))
        return lp_help((const char *const *)argv + 1);
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        puts("longpole " LP_VERSION);
        return LP_EXIT_OK;
    }
    const struct lp_command *command = lp_commands_find(name);
    if (!command) {
        struct lp_suggestion suggestion = {.typed = name};
        lp_suggest_offer(&suggestion, "help");
        lp_suggest_offer(&suggestion, "--version");
        return lp_commands_refuse(&suggestion);
    }

    struct lp_error err;
    LP_AUTO(lp_arguments_done) struct lp_arguments arguments;
    lp_arguments_init(&arguments, command);
    if (lp_arguments_parse(&arguments, command, argc, argv, &err) < 0) {
        lp_command_fail(LP_EXIT_USAGE, &err);
        fprintf(stderr, "See longpole help %s\n", name);
        return LP_EXIT_USAGE;
    }
    if (!lp_arguments_has(&arguments, "help"))
        return command->run(&arguments);
    lp_usage_command(stdout, command);
    return LP_EXIT_OK;
}

int main(int argc, char **argv)
{
    const struct lp_command *linked = lp_commands_find_linked(argv[0]);
    LP_AUTO(lp_freep) char *linked_name = linked ? lp_strdup(linked->name) : NULL;
    if (linked) {
        argv[0] = linked_name;
    } else if (argc < 2) {
        lp_usage_overview(stderr);
        return LP_EXIT_USAGE;
    }
    int status = linked ? dispatch(argc, argv) : dispatch(argc - 1, argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status <= LP_EXIT_FAILED) {
        perror("longpole: write standard output");
        return LP_EXIT_INCOMPLETE;
    }
    return status;
}
