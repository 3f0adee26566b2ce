/* Values in a command's arguments. "{name}" stands for one, and "{{name}}" for the text "{name}".
 * Any other brace is itself, as is the shell's "${name}". */
#pragma once

#include "base/interner.h"
#include "base/node.h"
#include "scale/grow/shell.h"

/* How much of the text's start is a value's name. */
size_t lp_grow_name_size(const char *text);
/* Finds the next value from *at on, and moves past it. */
bool lp_grow_next_value(const char **at, struct lp_slice *out_name);

struct lp_grow_values {
    const struct lp_interner *names;
    const char *const *texts; /* One for each name; NULL for a value that was never saved. */
};

/* Whether every value that a document uses, at any depth, is there. `node` may be NULL. */
bool lp_grow_can_fill(const struct lp_grow_values *values, const struct lp_node *node);
/* A new string. */
char *lp_grow_fill(const struct lp_grow_values *values, const char *text);
/* The same in place, for every text of a document. */
void lp_grow_fill_all(const struct lp_grow_values *values, struct lp_node *node);

/* Both lists end with NULL. */
struct lp_grow_command {
    char **argv, **environment;
    size_t argv_count, environment_count;
};

/* The quotes around each value in one command's script, found on its first use. Starts zeroed. */
struct lp_grow_quotings {
    enum lp_quoting *items;
    size_t count;
};

/* Fills a zeroed command. Saved values reach a shell's script as scale/grow/shell.h describes; this
 * fails for one that would not arrive intact. */
int lp_grow_command_fill(const struct lp_grow_values *values, const struct lp_node *list,
                         struct lp_grow_quotings *quotings, struct lp_grow_command *command,
                         struct lp_error *err);
void lp_grow_command_done(struct lp_grow_command *command);
