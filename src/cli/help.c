#include "cli/help.h"

#include <string.h>

#include "model/progression.h"

enum {
    WIDTH = 80,
    HELP_COLUMN = 26
};

void lp_help_overview(FILE *out, const struct lp_command *const *commands)
{
    fputs("longpole finds what breaks first as a system grows.\n\n"
          "Usage: longpole COMMAND [ARGUMENTS]\n\n",
          out);
    for (; *commands; commands++)
        if ((*commands)->run)
            fprintf(out, "  %-11s %s\n", (*commands)->name, (*commands)->summary);
    fputs("\nlongpole help COMMAND shows a command's flags and an example;\n"
          "longpole help plan lists the keys of a plan.\n",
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

static void write_choices(FILE *out, const struct lp_key *key, uint32_t mask, const char *quote)
{
    const char *separator = "";
    for (size_t i = 0; key->choices[i]; i++) {
        if (mask & 1U << i) {
            fprintf(out, "%s%s%s%s", separator, quote, key->choices[i], quote);
            separator = ", ";
        }
    }
}

static char *describe_option(const struct lp_option *option, const struct lp_command *command)
{
    if (option->flag && option->flag->help)
        return lp_strdup(option->flag->help);
    const struct lp_key *key = option->key;
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fputs(key->help, out);
    if (key->choices) {
        fputs(" One of ", out);
        write_choices(out, key, key->choices == lp_job_type_names ? command->keys[0].scope : ~0U,
                      "");
        fputc('.', out);
    }
    if (key->fallback || key->absent)
        fprintf(out, " Default: %s.", key->fallback ? key->fallback : key->absent);
    fclose(out);
    return text;
}

void lp_help_command(FILE *out, const struct lp_command *command)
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
        LP_AUTO(lp_freep) char *text = describe_option(option, command);
        write_wrapped(out, column, text);
    }
    fprintf(out, "\nExample:\n  %s\n", command->example);
}

static void write_key(FILE *out, const struct lp_key *key)
{
    fprintf(out, "| `%s` | ", key->name);
    if (key->fallback)
        fprintf(out, "`%s`", key->fallback);
    else
        fputs(key->required ? "required" : key->absent ? key->absent : "", out);
    fputs(" | ", out);
    if (key->choices)
        write_choices(out, key, ~0U, "`");
    else if (key->field == LP_FIELD_BOOL)
        fputs("`true`, `false`", out);
    else if (key->max)
        fprintf(out, "%s to %s", key->min ? key->min : "0", key->max);
    else if (key->min)
        fprintf(out, "from %s", key->min);
    fprintf(out, " | %s", key->help);
    if (key->field == LP_FIELD_DISTRIBUTION)
        fputs(" May be a distribution.", out);
    if (key->scope) {
        fputs(" For ", out);
        write_choices(out, lp_keys_find(lp_job_keys, "type"), key->scope, "`");
        fputc('.', out);
    }
    fputs(key->traits & LP_KEY_SHARD_INFO ? " Also in `shard_info`. |\n" : " |\n", out);
}

void lp_help_plan_keys(FILE *out)
{
    const struct {
        const char *title;
        const struct lp_key *keys;
    } tables[] = {
        {"The plan", lp_plan_keys},        {"A job", lp_job_keys},
        {"`steps`", lp_steps_keys},        {"`limits`", lp_limit_keys},
        {"`probes`", lp_probe_keys},       {"`io_properties`", lp_io_property_keys},
        {"`sched_groups`", lp_class_keys},
    };
    fputs("# Plan keys\n\nThis page is the output of `longpole help plan`.\n", out);
    for (size_t i = 0; i < LP_COUNT(tables); i++) {
        fprintf(out, "\n## %s\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n",
                tables[i].title);
        for (const struct lp_key *key = tables[i].keys; key->name; key++)
            write_key(out, key);
    }
}
