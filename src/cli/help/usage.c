#include "cli/help/usage.h"

#include <string.h>

#include "cli/commands.h"
#include "plan/job.h"

enum {
    WIDTH = 80,
    HELP_COLUMN = 26,
    SUMMARY_COLUMN = 15
};

/* Goes on from `column`, and starts no line before `margin`. */
static void write_wrapped(FILE *out, int column, int margin, const char *text)
{
    for (int gap = column > 0 ? 2 : 0; *text; gap = 1) {
        int size = (int)strcspn(text, " ");
        if (column + gap + size > WIDTH || (gap == 2 && column + gap > margin)) {
            fputc('\n', out);
            column = gap = 0;
        }
        column += fprintf(out, "%*s%.*s", LP_MAX(margin - column, gap), "", size, text);
        text += size;
        text += strspn(text, " ");
    }
    fputc('\n', out);
}

void lp_usage_overview(FILE *out)
{
    fputs("longpole finds what breaks first as a system grows, and whether it got worse.\n\n"
          "Usage: longpole COMMAND [ARGUMENTS]\n",
          out);
    for (const struct lp_command_row *row = lp_commands; row->command; row++) {
        if (row->group)
            fprintf(out, "\n%s\n", row->group);
        write_wrapped(out, fprintf(out, "  %s", row->command->name), SUMMARY_COLUMN,
                      row->command->summary);
    }
    fputs("\nlongpole help COMMAND shows a command's flags and an example;\n", out);
}

char *lp_usage_choices(const struct lp_option *option, const struct lp_command *command,
                       const char *separator)
{
    const char *const *choices = option->flag ? option->flag->choices : NULL;
    if (option->key)
        choices = option->key->choices;
    uint32_t mask = choices == lp_job_type_names ? command->keys[0].scope : ~0U;
    return option->value && choices ? lp_choices_list(choices, mask, "", separator) : NULL;
}

/* The command's own flag for the key, which may give it another default. */
static const struct lp_flag *own_flag(const struct lp_key *key, const struct lp_command *command)
{
    for (const struct lp_flag *flag = command->flags[0]; flag && flag->name; flag++)
        if (flag->means && strcmp(flag->means, key->name) == 0)
            return flag;
    return NULL;
}

char *lp_usage_describe(const struct lp_option *option, const struct lp_command *command)
{
    if (!option->flag && option->key && own_flag(option->key, command))
        return lp_format("The same as --%s.", own_flag(option->key, command)->name);
    const char *own_help = option->flag ? option->flag->help : NULL;
    const struct lp_key *key = own_help ? NULL : option->key;
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fputs(key ? key->help : own_help, out);
    LP_AUTO(lp_freep) char *choices = lp_usage_choices(option, command, ", ");
    if (choices)
        fprintf(out, " One of %s.", choices);
    if (key && option->value && (key->default_value || key->absent))
        fprintf(out, " Default: %s.", key->default_value ? key->default_value : key->absent);
    fclose(out);
    return text;
}

void lp_usage_command(FILE *out, const struct lp_command *command)
{
    LP_AUTO(lp_freep)
    char *lead = lp_format("%s. %s", command->summary, command->about ? command->about : "");
    write_wrapped(out, 0, 0, lead);
    fprintf(out, "\nUsage: longpole %s %s%s[FLAGS]\n\n", command->name, command->operands,
            *command->operands ? " " : "");
    LP_AUTO(lp_arguments_done) struct lp_arguments arguments;
    lp_arguments_init(&arguments, command);
    for (size_t i = 0; i < arguments.option_count; i++) {
        const struct lp_option *option = &arguments.options[i];
        int column =
            option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
        column += fprintf(out, "--%s%s%s", option->name, option->value ? " " : "",
                          option->value ? option->value : "");
        LP_AUTO(lp_freep) char *text = lp_usage_describe(option, command);
        write_wrapped(out, column, HELP_COLUMN, text);
    }
    fprintf(out, "\nExample:\n  %s\n", command->example);
}
