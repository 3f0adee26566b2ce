#include "cli/help/usage.h"

#include <string.h>

#include "cli/commands.h"
#include "cli/help/key_reference.h"
#include "model/plan/job.h"

enum {
    WIDTH = 80,
    HELP_COLUMN = 26
};

void lp_usage_overview(FILE *out)
{
    fputs("longpole finds what breaks first as a system grows, and whether it got worse.\n\n"
          "Usage: longpole COMMAND [ARGUMENTS]\n",
          out);
    for (const struct lp_command_row *row = lp_commands; row->command; row++) {
        if (row->group)
            fprintf(out, "\n%s\n", row->group);

        fprintf(out, "  %-12s %s\n", row->command->name, row->command->summary);
    }
    fputs("\nlongpole help COMMAND shows a command's flags and an example;\n"
          "longpole help plan lists the keys of a plan, and plan-schema their JSON Schema;\n"
          "longpole help bash, zsh or man FOLDER writes completions or manual pages.\n",
          out);
}

static void write_wrapped(FILE *out, int column, const char *text)
{
    while (*text) {
        int size = (int)strcspn(text, " ");
        if (column + 1 + size > WIDTH)
            column = fprintf(out, "\n") - 1;
        column += fprintf(out, "%*s%.*s", LP_MAX(HELP_COLUMN - column, 1), "", size, text);
        text += size;
        text += strspn(text, " ");
    }
    fputc('\n', out);
}

uint32_t lp_usage_choices(const struct lp_key *key, const struct lp_command *command)
{
    return key->choices == lp_job_type_names ? command->keys[0].scope : ~0U;
}

char *lp_usage_describe(const struct lp_option *option, const struct lp_command *command)
{
    if (option->flag && option->flag->help)
        return lp_strdup(option->flag->help);
    const struct lp_key *key = option->key;
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fputs(key->help, out);
    if (key->choices) {
        LP_AUTO(lp_freep)
        char *choices = lp_key_choices(key, lp_usage_choices(key, command), "", ", ");
        fprintf(out, " One of %s.", choices);
    }
    if (key->fallback || key->absent)
        fprintf(out, " Default: %s.", key->fallback ? key->fallback : key->absent);
    fclose(out);
    return text;
}

void lp_usage_command(FILE *out, const struct lp_command *command)
{
    fprintf(out, "%s.\n\nUsage: longpole %s %s%s[FLAGS]\n\n", command->summary, command->name,
            command->operands, *command->operands ? " " : "");
    LP_AUTO(lp_arguments_done) struct lp_arguments arguments;
    lp_arguments_init(&arguments, command);
    for (size_t i = 0; i < arguments.option_count; i++) {
        const struct lp_option *option = &arguments.options[i];
        int column =
            option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
        column += fprintf(out, "--%s%s%s", option->name, option->value ? " " : "",
                          option->value ? option->value : "");
        LP_AUTO(lp_freep) char *text = lp_usage_describe(option, command);
        write_wrapped(out, column, text);
    }
    fprintf(out, "\nExample:\n  %s\n", command->example);
}
