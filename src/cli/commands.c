#include "cli/commands.h"

#include <string.h>

#include "cli/help/usage.h"

static const struct lp_command *find_command(const char *name)
{
    for (const struct lp_command_row *row = lp_commands; row->command; row++)
        if (strcmp(row->command->name, name) == 0)
            return row->command;
    return NULL;
}

/* The command that the program stands for under this path, or NULL. */
static const struct lp_command *find_linked_command(const char *path)
{
    for (const struct lp_command_row *row = lp_commands; path && row->command; row++)
        if (row->command->link && strcmp(row->command->link, basename(path)) == 0)
            return row->command;
    return NULL;
}

/* Says that the word typed is no command, and what is near it among the commands and the words
 * already offered. */
static int refuse(const struct lp_program *program, struct lp_suggestion *suggestion)
{
    for (const struct lp_command_row *row = lp_commands; row->command; row++)
        lp_suggest_offer(suggestion, row->command->name);
    struct lp_error err;
    if (lp_command_is_typo(suggestion))
        lp_error_write(&err, 0, "unknown command \"%s\"; did you mean \"%s\"? See longpole help",
                       suggestion->typed, suggestion->nearest);
    else
        lp_error_write(&err, 0, "unknown command \"%s\"; %s", suggestion->typed,
                       program->unknown_hint);
    return lp_command_fail(LP_EXIT_USAGE, &err);
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static void print_overview(const struct lp_program *program, FILE *out)
{
    lp_usage_overview(out);
    fputs(program->help_footer, out);
}

static int write_topic(const struct lp_help_topic *topic, const char *folder)
{
    if (topic->print) {
        topic->print(stdout);
        return LP_EXIT_OK;
    }
    struct lp_error err;
    int rc = folder ? topic->save(folder, &err)
                    : lp_error_invalid(&err, "help %s: name a folder for the pages", topic->name);
    return rc < 0 ? lp_command_fail(LP_EXIT_USAGE, &err) : LP_EXIT_OK;
}

/* `words` are what followed "help", and end with NULL. */
static int help(const struct lp_program *program, char *const *words)
{
    if (!words[0] || asks_for_help(words[0])) {
        print_overview(program, stdout);
        return LP_EXIT_OK;
    }
    struct lp_suggestion suggestion = {.typed = words[0]};
    for (size_t i = 0; i < program->topic_count; i++) {
        lp_suggest_offer(&suggestion, program->topics[i].name);
        if (strcmp(words[0], program->topics[i].name) == 0)
            return write_topic(&program->topics[i], words[1]);
    }
    const struct lp_command *command = find_command(words[0]);
    if (!command)
        return refuse(program, &suggestion);
    lp_usage_command(stdout, command);
    return LP_EXIT_OK;
}

static int dispatch(const struct lp_program *program, int argc, char **argv)
{
    const char *name = argv[0];
    if (asks_for_help(name))
        return help(program, argv + 1);
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        puts("longpole " LP_VERSION);
        return LP_EXIT_OK;
    }
    const struct lp_command *command = find_command(name);
    if (!command) {
        struct lp_suggestion suggestion = {.typed = name};
        lp_suggest_offer(&suggestion, "help");
        lp_suggest_offer(&suggestion, "--version");
        return refuse(program, &suggestion);
    }

    struct lp_error err;
    LP_AUTO(lp_arguments_done) struct lp_arguments arguments;
    lp_arguments_init(&arguments, command);
    if (lp_arguments_parse(&arguments, command, argc, argv, &err) < 0) {
        lp_command_fail(LP_EXIT_USAGE, &err);
        fprintf(stderr, "See longpole help %s\n", name);
        return LP_EXIT_USAGE;
    }
    if (lp_arguments_has(&arguments, "help")) {
        lp_usage_command(stdout, command);
        return LP_EXIT_OK;
    }
    if (program->apply_flags && program->apply_flags(&arguments, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    return command->run(&arguments);
}

int lp_program_main(const struct lp_program *program, int argc, char **argv)
{
    const struct lp_command *linked = find_linked_command(argv[0]);
    LP_AUTO(lp_freep) char *linked_name = linked ? lp_strdup(linked->name) : NULL;
    if (linked) {
        argv[0] = linked_name;
    } else if (argc < 2) {
        print_overview(program, stderr);
        return LP_EXIT_USAGE;
    }
    int status = linked ? dispatch(program, argc, argv) : dispatch(program, argc - 1, argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status <= LP_EXIT_FAILED) {
        perror("longpole: write standard output");
        return LP_EXIT_INCOMPLETE;
    }
    return status;
}
