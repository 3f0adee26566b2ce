#include <string.h>

#include "base/suggest.h"
#include "cli/help.h"

static const struct lp_command *const commands[] = {
    &lp_command_run,
    &lp_command_disk,
    &lp_command_http,
    &lp_command_grow,
    &lp_command_compare,
    &lp_command_scale,
    &lp_command_tasks,
    &lp_command_merge,
    &lp_command_report,
    &lp_command_gate,
    &lp_command_baseline,
    &lp_command_agent,
    &lp_command_serve,
    &lp_command_cleanup,
    &lp_command_io_tester,
    &lp_command_kloudbuster,
    NULL,
};

static const struct lp_command *find_command(const char *name, struct lp_error *err)
{
    struct lp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(commands[i]->name, name) == 0 && commands[i]->run)
            return commands[i];
        lp_suggest_offer(&suggestion, commands[i]->name);
    }
    lp_error_write(err, 0, "unknown command \"%s\"; did you mean \"%s\"? See longpole help", name,
                   suggestion.nearest);
    return NULL;
}

static int help(const char *topic)
{
    struct lp_error err;
    if (!topic)
        lp_help_overview(stdout, commands);
    else if (strcmp(topic, "plan") == 0)
        lp_help_plan_keys(stdout);
    else if (find_command(topic, &err))
        lp_help_command(stdout, find_command(topic, &err));
    else
        return lp_command_fail(LP_EXIT_USAGE, &err);
    return LP_EXIT_OK;
}

static int dispatch(int argc, char **argv)
{
    const char *name = argv[0];
    if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return help(argv[1]);
    if (strcmp(name, "--version") == 0) {
        puts("longpole " LP_VERSION);
        return LP_EXIT_OK;
    }

    struct lp_error err;
    const struct lp_command *command = find_command(name, &err);
    if (!command)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    LP_AUTO(lp_arguments_done) struct lp_arguments arguments;
    lp_arguments_init(&arguments, command);
    if (lp_arguments_parse(&arguments, command, argc, argv, &err) < 0) {
        lp_command_fail(LP_EXIT_USAGE, &err);
        fprintf(stderr, "See longpole help %s\n", name);
        return LP_EXIT_USAGE;
    }
    return lp_arguments_has(&arguments, "help") ? help(name) : command->run(&arguments);
}

/* The name of the command that the program stands for under this path, as a new string; or NULL. */
static char *linked_command(const char *program)
{
    for (size_t i = 0; program && commands[i]; i++)
        if (commands[i]->link && strcmp(commands[i]->link, basename(program)) == 0)
            return lp_strdup(commands[i]->name);
    return NULL;
}

int main(int argc, char **argv)
{
    LP_AUTO(lp_freep) char *linked = linked_command(argv[0]);
    if (linked) {
        argv[0] = linked;
    } else if (argc < 2) {
        lp_help_overview(stderr, commands);
        return LP_EXIT_USAGE;
    }
    int status = linked ? dispatch(argc, argv) : dispatch(argc - 1, argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status <= LP_EXIT_FAILED) {
        perror("longpole: write standard output");
        return LP_EXIT_INCOMPLETE;
    }
    return status;
}
