#include "cli/help/completion.h"

#include <string.h>

#include "cli/commands.h"
#include "cli/help/usage.h"

/* A new list, separated by spaces, or NULL if the value is free. */
static char *choices_of(const struct lp_option *option, const struct lp_command *command)
{
    bool is_bool = option->value && option->key && option->key->field == LP_FIELD_BOOL;
    return is_bool ? lp_strdup("true false") : lp_usage_choices(option, command, " ");
}

static void write_bash_cases(FILE *out, const struct lp_command *command)
{
    LP_AUTO(lp_arguments_done) struct lp_arguments arguments;
    lp_arguments_init(&arguments, command);
    for (size_t i = 0; i < arguments.option_count; i++) {
        LP_AUTO(lp_freep) char *choices = choices_of(&arguments.options[i], command);
        if (choices)
            fprintf(out, "    '%s --%s '*) words='%s' ;;\n", command->name,
                    arguments.options[i].name, choices);
    }
    fprintf(out, "    '%s '*' -'*) words='", command->name);
    for (size_t i = 0; i < arguments.option_count; i++)
        fprintf(out, "%s--%s", i ? " " : "", arguments.options[i].name);
    fputs("' ;;\n", out);
}

void lp_completion_bash(FILE *out)
{
    fputs("# Completion for longpole; the output of `longpole help bash`.\n"
          "_longpole() {\n    local words= commands='help",
          out);
    for (const struct lp_command_row *row = lp_commands; row->command; row++)
        fprintf(out, " %s", row->command->name);
    fputs("'\n    case \"${COMP_WORDS[1]} $3 $2\" in\n"
          "    'help help '*) words=\"$commands plan plan-schema bash zsh man\" ;;\n",
          out);
    for (const struct lp_command_row *row = lp_commands; row->command; row++)
        write_bash_cases(out, row->command);
    fputs("    esac\n"
          "    ((COMP_CWORD > 1)) || words=\"$commands --version\"\n"
          "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n"
          "}\n"
          "complete -o default -F _longpole longpole\n",
          out);
}

/* The first sentence, safe inside '[...]'. */
static void write_zsh_text(FILE *out, const char *text)
{
    for (; text && *text && !(text[0] == '.' && (text[1] == ' ' || !text[1])); text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void write_zsh_option(FILE *out, const struct lp_option *option,
                             const struct lp_command *command, const char *flag)
{
    LP_AUTO(lp_freep) char *text = lp_usage_describe(option, command);
    LP_AUTO(lp_freep) char *choices = choices_of(option, command);
    fprintf(out, "    '*%s%s[", flag, !option->value ? "" : flag[1] == '-' ? "=" : "+");
    write_zsh_text(out, text);
    fputc(']', out);
    if (option->value) {
        fputc(':', out);
        write_zsh_text(out, option->value);
        if (choices)
            fprintf(out, ":(%s)", choices);
        else
            fputs(":_files", out);
    }
    fputs("' \\\n", out);
}

static void write_zsh_case(FILE *out, const struct lp_command *command)
{
    LP_AUTO(lp_arguments_done) struct lp_arguments arguments;
    lp_arguments_init(&arguments, command);
    fprintf(out, "%s) _arguments \\\n", command->name);
    for (size_t i = 0; i < arguments.option_count; i++) {
        const struct lp_option *option = &arguments.options[i];
        LP_AUTO(lp_freep) char *flag = lp_format("--%s", option->name);
        write_zsh_option(out, option, command, flag);
        if (option->letter)
            write_zsh_option(out, option, command, (const char[]){'-', option->letter, '\0'});
    }
    fputs("    '*:file:_files' ;;\n", out);
}

void lp_completion_zsh(FILE *out)
{
    fputs("#compdef longpole\n# The output of `longpole help zsh`.\n"
          "local -a subcommands=(\n    'help:Show a command or a topic'\n",
          out);
    for (const struct lp_command_row *row = lp_commands; row->command; row++) {
        fprintf(out, "    '%s:", row->command->name);
        write_zsh_text(out, row->command->summary);
        fputs("'\n", out);
    }
    fputs(")\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
          "    _describe command subcommands\n    return\nfi\n"
          "shift words\n((CURRENT--))\ncase $words[1] in\n",
          out);
    for (const struct lp_command_row *row = lp_commands; row->command; row++)
        write_zsh_case(out, row->command);
    fputs("esac\n", out);
}
