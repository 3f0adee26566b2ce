#include "cli/commands.h"

#include <string.h>

/* clang-format off */
const struct lp_command_row lp_commands[] = {
    {"Measure", &lp_command_run},
    {NULL,      &lp_command_disk},
    {NULL,      &lp_command_http},
    {NULL,      &lp_command_grow},
    {NULL,      &lp_command_compare},
    {"Explain", &lp_command_scale},
    {NULL,      &lp_command_tasks},
    {NULL,      &lp_command_merge},
    {NULL,      &lp_command_report},
    {"Decide",  &lp_command_gate},
    {NULL,      &lp_command_baseline},
    {"Fleet",   &lp_command_agent},
    {NULL,      &lp_command_serve},
    {NULL,      &lp_command_cleanup},
    {"Drop-in", &lp_command_io_tester},
    {NULL,      &lp_command_kloudbuster},
    {0},
};
/* clang-format on */

const struct lp_command *lp_commands_find(const char *name)
{
    for (const struct lp_command_row *row = lp_commands; row->command; row++)
        if (strcmp(row->command->name, name) == 0)
            return row->command;
    return NULL;
}

int lp_commands_refuse(struct lp_suggestion *suggestion)
{
    for (const struct lp_command_row *row = lp_commands; row->command; row++)
        lp_suggest_offer(suggestion, row->command->name);
    struct lp_error err;
    if (lp_command_is_typo(suggestion))
        lp_error_write(&err, 0, "unknown command \"%s\"; did you mean \"%s\"? See longpole help",
                       suggestion->typed, suggestion->nearest);
    else
        lp_error_write(&err, 0, "unknown command \"%s\"; longpole help lists them",
                       suggestion->typed);
    return lp_command_fail(LP_EXIT_USAGE, &err);
}

const struct lp_command *lp_commands_find_linked(const char *program)
{
    for (const struct lp_command_row *row = lp_commands; program && row->command; row++)
        if (row->command->link && strcmp(row->command->link, basename(program)) == 0)
            return row->command;
    return NULL;
}
