/* A command line, read against a command's tables. */
#pragma once

#include "command/command.h"

/* A flag that a command takes, from either kind of table. */
struct lp_option {
    char *name; /* Without the dashes. */
    char letter;
    const char *value; /* As in lp_flag. */
    const struct lp_flag *flag;
    const struct lp_key *key, *key_table; /* For a flag that sets a key. */
};

struct lp_argument {
    const struct lp_option *option;
    const char *value; /* Inside `words`. */
    char *location;    /* As it was spelt: "-c" or "--parallelism". */
    uint32_t choice;   /* The value's index among its flag's choices. */
};

struct lp_arguments {
    struct lp_option *options;
    size_t option_count;
    struct lp_argument *given; /* In order. */
    size_t given_count;
    const char **operands;
    size_t operand_count;
    char *command_line; /* Quoted for a shell, secrets removed. */
    char **words;       /* A copy of argv as it was given. */
    size_t word_count;
};

/* Fills in `options` alone. */
void lp_arguments_init(struct lp_arguments *arguments, const struct lp_command *command);
void lp_arguments_done(struct lp_arguments *arguments);
/* argv[0] is the command's name. Overwrites the secrets in argv, and so in the process list. */
int lp_arguments_parse(struct lp_arguments *arguments, const struct lp_command *command, int argc,
                       char **argv, struct lp_error *err);

/* A shell command as it may be saved, in a new text. If a word in it suggests a secret, only the
 * program is left. */
char *lp_arguments_hide_shell_command(const char *command);

bool lp_arguments_has(const struct lp_arguments *arguments, const char *name);
/* The value that the flag was last given, or NULL. */
const char *lp_arguments_value(const struct lp_arguments *arguments, const char *name);
/* That value's index among the flag's choices; 0 without the flag. */
uint32_t lp_arguments_choice(const struct lp_arguments *arguments, const char *name);
/* Every value of a flag that may be repeated, in a new array; NULL if there is none. */
const char **lp_arguments_values(const struct lp_arguments *arguments, const char *name,
                                 size_t *out_count);
