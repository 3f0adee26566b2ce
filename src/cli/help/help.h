/* `longpole help`. All that it prints is written from the tables that the parsers use. */
#pragma once

/* `words` are what followed "help", and end with NULL. Gives the exit status. */
int lp_help(const char *const *words);
