#include "cli/help/man.h"

#include <ctype.h>
#include <string.h>

#include "base/atomic_file.h"
#include "cli/commands.h"
#include "cli/help/key_reference.h"
#include "cli/help/usage.h"

static const char ending[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nDone; a gate passed or only warned.\n"
    ".TP\n1\nA gate failed, a probe was breached, or no step held its limits.\n"
    ".TP\n2\nBad usage or input. Nothing was run or changed.\n"
    ".TP\n3\nThe measurement is incomplete, or memory ran out.\n"
    ".TP\n4\nA gate or a comparison is inconclusive.\n"
    ".TP\n128 + signal\nInterrupted, after saving and cleaning up.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B NO_COLOR\nSwitches colour off.\n"
    ".TP\n.B LONGPOLE_STATE_DIR\nWhere journals are kept for \\fBcleanup\\fR.\n"
    ".TP\n.B LONGPOLE_REDIS_PASSWORD\nThe password of a static fleet's Redis.\n"
    ".SH SEE ALSO\n"
    ".BR longpole\\-plan (5),\nand the manual in share/doc/longpole.\n";

/* One line of text, with Markdown's `names` in bold. */
static void write_text(FILE *out, const char *text)
{
    bool bold = false;
    fputs("\\&", out); /* Or a dot would begin a request. */
    for (; *text; text++) {
        if (*text == '`')
            fputs((bold = !bold) ? "\\fB" : "\\fR", out);
        else if (strchr("-\\'\n", *text))
            fputs(*text == '-'    ? "\\-"
                  : *text == '\\' ? "\\e"
                  : *text == '\n' ? "\n\\&"
                                  : "\\(aq",
                  out);
        else
            fputc(*text, out);
    }
}

static void write_line(FILE *out, const char *request, const char *format, ...) LP_PRINTF(3, 4);
static void write_line(FILE *out, const char *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *text = lp_vformat(format, arguments);
    va_end(arguments);
    fputs(request, out);
    write_text(out, text);
    fputc('\n', out);
}

static void write_heading(FILE *out, const char *name, int section, const char *summary)
{
    fputs(".TH ", out);
    for (const char *at = name; *at; at++)
        fputc(toupper((unsigned char)*at), out);
    fprintf(out, " %d \"\" \"longpole " LP_VERSION "\"\n.nh\n.ad l\n.SH NAME\n%s \\- ", section,
            name);
    write_line(out, "", "%c%s", tolower((unsigned char)summary[0]), summary + 1);
}

static void write_overview(FILE *out, const char *name, const struct lp_command *unused)
{
    (void)unused;
    write_heading(out, name, 1, "Find what breaks first as a system grows");
    write_line(out, ".SH SYNOPSIS\n", "`longpole` COMMAND [ARGUMENTS]");
    write_line(out, ".SH DESCRIPTION\n",
               "longpole makes disk and HTTP load from one thread or a fleet, finds the operation "
               "that will not survive growth, explains where CI time goes, and gates all of it "
               "against a baseline. `longpole-agent` has only the commands of a fleet's hosts, and "
               "is linked statically for copying to them.");
    fputs(".SH COMMANDS\n", out);
    for (const struct lp_command_row *row = lp_commands; row->command; row++) {
        if (row->group)
            write_line(out, ".SS ", "%s", row->group);
        write_line(out, ".TP\n", "`longpole-%s`(1)", row->command->name);
        write_line(out, "", "%s.", row->command->summary);
    }
    fputs(ending, out);
}

static void write_command(FILE *out, const char *name, const struct lp_command *command)
{
    write_heading(out, name, 1, command->summary);
    write_line(out, ".SH SYNOPSIS\n", "`longpole %s` %s [FLAGS]", command->name, command->operands);
    if (command->about)
        write_line(out, ".SH DESCRIPTION\n", "%s", command->about);
    fputs(".SH OPTIONS\n", out);
    LP_AUTO(lp_arguments_done) struct lp_arguments arguments;
    lp_arguments_init(&arguments, command);
    for (size_t i = 0; i < arguments.option_count; i++) {
        const struct lp_option *option = &arguments.options[i];
        const char letter[] = {'-', option->letter, ',', ' ', '\0'};
        write_line(out, ".TP\n", "`%s--%s` %s", option->letter ? letter : "", option->name,
                   option->value ? option->value : "");
        LP_AUTO(lp_freep) char *text = lp_usage_describe(option, command);
        write_line(out, "", "%s", text);
    }
    write_line(out, ".SH EXAMPLE\n", "%s", command->example);
    write_line(out, ".SH SEE ALSO\n", "`longpole`(1)");
}

static void write_plan(FILE *out, const char *name, const struct lp_command *unused)
{
    (void)unused;
    write_heading(out, name, 5, "The keys of longpole's plans");
    write_line(
        out, ".SH DESCRIPTION\n",
        "A plan is a YAML file for `longpole-run`(1) or `longpole-grow`(1). Sizes are powers "
        "of 1024, and times take a unit from ns to h.");
    for (const struct lp_key_section *section = lp_key_sections(); section->title; section++) {
        write_line(out, ".SS ", "%s", section->title);
        for (const struct lp_key *key = section->keys; key->name; key++) {
            LP_AUTO(lp_key_words_done) struct lp_key_words words = lp_key_words_of(section, key);
            write_line(out, ".TP\n", "`%s`", key->name);
            write_line(out, "", "%s", words.meaning);
            if (*words.values)
                write_line(out, "", "Values: %s.", words.values);
            if (*words.default_value)
                write_line(out, "", "Default: %s.", words.default_value);
        }
    }
}

static int save(const char *folder, const char *name, int section,
                void (*write)(FILE *out, const char *name, const struct lp_command *command),
                const struct lp_command *command, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    write(out, name, command);
    fclose(out);
    LP_AUTO(lp_freep) char *path = lp_format("%s/%s.%d", folder, name, section);
    return lp_atomic_file_write(path, text, size, err);
}

int lp_man_write_all(const char *folder, struct lp_error *err)
{
    int rc = save(folder, "longpole", 1, write_overview, NULL, err);
    if (rc == 0)
        rc = save(folder, "longpole-plan", 5, write_plan, NULL, err);
    for (const struct lp_command_row *row = lp_commands; rc == 0 && row->command; row++) {
        LP_AUTO(lp_freep) char *name = lp_format("longpole-%s", row->command->name);
        rc = save(folder, name, 1, write_command, row->command, err);
        if (rc == 0 && row->command->link)
            rc = save(folder, row->command->link, 1, write_command, row->command, err);
    }
    return rc;
}
