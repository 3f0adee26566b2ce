/* What the two programs share: finding a command in the program's table, and running it. */
#pragma once

#include "command/arguments.h"

struct lp_command_row {
    const char *group; /* Only on the first row of each. */
    const struct lp_command *command;
};

/* In the order and the groups in which help lists them; ends with a row that has no command.
 * main.c and agent_main.c each define their own. */
extern const struct lp_command_row lp_commands[];

/* Something other than a command that `help NAME` writes. */
struct lp_help_topic {
    const char *name;
    void (*print)(FILE *out);
    int (*save)(const char *folder, struct lp_error *err); /* If there is no `print`. */
};

struct lp_program {
    const struct lp_help_topic *topics;
    size_t topic_count;
    const char *help_footer;  /* Follows the list of commands. */
    const char *unknown_hint; /* Follows `unknown command "x"; `. */
    /* Acts on the flags that all commands share. May be NULL. */
    int (*apply_flags)(const struct lp_arguments *arguments, struct lp_error *err);
};

/* Gives the exit status. */
int lp_program_main(const struct lp_program *program, int argc, char **argv);
