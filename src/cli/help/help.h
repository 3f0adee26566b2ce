/* `longpole help`. All that it prints is written from the tables that the parsers use. */
#pragma once

#include <stdbool.h>

/* Whether the word is "help", or a flag that means it. */
bool lp_help_is_asked(const char *word);
/* `words` are what followed "help", and end with NULL. Gives the exit status. */
int lp_help(const char *const *words);
