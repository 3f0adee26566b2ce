#include "cli/help/help.h"

#include <string.h>

#include "cli/commands.h"
#include "cli/help/completion.h"
#include "cli/help/key_reference.h"
#include "cli/help/man.h"
#include "cli/help/plan_schema.h"
#include "cli/help/usage.h"

static const struct {
    const char *name;
    void (*write)(FILE *out);
} topics[] = {
    {"plan", lp_key_reference_write},
    {"plan-schema", lp_plan_schema_write},
    {"bash", lp_completion_bash},
    {"zsh", lp_completion_zsh},
};

static int write_man_pages(const char *folder)
{
    struct lp_error err;
    int rc = folder ? lp_man_write_all(folder, &err)
                    : lp_error_invalid(&err, "help man: name a folder for the pages");
    return rc < 0 ? lp_command_fail(LP_EXIT_USAGE, &err) : LP_EXIT_OK;
}

bool lp_help_is_asked(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

int lp_help(const char *const *words)
{
    if (!words[0] || lp_help_is_asked(words[0])) {
        lp_usage_overview(stdout);
        return LP_EXIT_OK;
    }
    if (strcmp(words[0], "man") == 0)
        return write_man_pages(words[1]);
    struct lp_suggestion suggestion = {.typed = words[0]};
    for (size_t i = 0; i < LP_COUNT(topics); i++) {
        lp_suggest_offer(&suggestion, topics[i].name);
        if (strcmp(words[0], topics[i].name) == 0) {
            topics[i].write(stdout);
            return LP_EXIT_OK;
        }
    }
    const struct lp_command *command = lp_commands_find(words[0]);
    if (!command)
        return lp_commands_refuse(&suggestion);
    lp_usage_command(stdout, command);
    return LP_EXIT_OK;
}
