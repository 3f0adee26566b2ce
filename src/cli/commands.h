/* The table of commands, in the order and the groups in which help lists them. */
#pragma once

#include "command/command.h"

struct lp_command_row {
    const char *group; /* Only on the first row of each. */
    const struct lp_command *command;
};

/* Ends with a row that has no command. */
extern const struct lp_command_row lp_commands[];

/* NULL if there is none. */
const struct lp_command *lp_commands_find(const char *name);
/* Says that the word typed is no command, and what is near it among the commands and the words
 * already offered. Gives the exit status. */
int lp_commands_refuse(struct lp_suggestion *suggestion);
/* The command that the program stands for under this path, or NULL. */
const struct lp_command *lp_commands_find_linked(const char *program);
