/* Saved values in a shell's script, as in [sh, -c, "rm {file}"].
 *
 * A value goes into the environment, and the script gets a reference to it. How that is spelled
 * depends on the quotes around it, which the shell itself is asked for: with -n, which runs
 * nothing, it checks the script with text in the value's place that is an error in only one kind
 * of quotes. Where no reference works, as in a here-document with a quoted delimiter or between
 * backquotes in bash, the value is written out if it would arrive intact. */
#pragma once

#include "base/node.h"
#include "base/slice.h"

enum lp_quoting {
    LP_QUOTING_UNKNOWN, /* The shell could not tell. */
    LP_QUOTING_NONE,
    LP_QUOTING_SINGLE,
    LP_QUOTING_DOUBLE,
    LP_QUOTING_TEXT, /* Quotes mean nothing there, as in a here-document or a comment. */
};

/* The first operand after a shell's -c, wherever in the list the shell is; 0 if there is none. */
size_t lp_shell_find_script(const struct lp_node *list, const char **out_shell);
/* Of the place between the two halves of a script. */
enum lp_quoting lp_shell_quoting(const char *shell, const char *before, const char *after);
/* A new string that stands for the value there, and refers to `variable` where it can. NULL if
 * nothing would arrive intact. */
char *lp_shell_spell(const char *script, enum lp_quoting quoting, const char *variable,
                     const char *value);
