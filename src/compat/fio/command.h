/* `longpole fio`: fio's command line, and fio's reports. */
#pragma once

#include "command/command.h"

extern const struct lp_command lp_command_fio;

struct lp_fio_words {
    char **items; /* Ends with NULL. */
    size_t count;
};

/* fio takes hundreds of job options as flags, with one dash or two, and with or without "=". If a
 * program's arguments are for this command, this copies them with each such option spelt
 * --option=NAME=VALUE, which the command's table can declare. Otherwise it gives no items. */
struct lp_fio_words lp_fio_command_respell(int argc, char *const *argv);
void lp_fio_words_done(struct lp_fio_words *words);
