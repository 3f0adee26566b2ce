/* For a pull request or a job summary: GitHub's and GitLab's Markdown. */
#include <ctype.h>
#include <string.h>

#include "report/report.h"

/* Forges find mentions, references, emoji and bare URLs after escapes are undone, so only a space
 * of no width stops them. */
static bool may_start_link(const char *text, const char *at)
{
    if (*at == '.')
        return at - text >= 3 && strncasecmp(at - 3, "www", 3) == 0;
    if (*at == ':')
        return at[1] == '/' ||
               (islower((unsigned char)at[1]) && at[1 + strcspn(at + 1, ": =,")] == ':');
    return strchr("@#!", *at) && at[1] != ' ';
}

/* Whatever the text holds, it makes no link, tag, list, mention or new cell. */
static void write_text(FILE *out, const char *text)
{
    for (; *text == ' '; text++)
        fputs("&nbsp;", out);
    const char *list_mark = text + strspn(text, "0123456789");
    for (const char *at = text; *at; at++) {
        if (strchr("\\`*_[]<>|~&#$!", *at) ||
            (at == list_mark && strchr(at == text ? "+-=" : ".)", *at) &&
             (at[1] == ' ' || at[1] == *at)))
            fputc('\\', out);
        fputc(*at, out);
        if (may_start_link(text, at))
            fputs("&#8203;", out);
    }
}

static void write_between(FILE *out, const char *open, const char *text, const char *close)
{
    if (!text)
        return;
    fputs(open, out);
    write_text(out, text);
    fputs(close, out);
}

static void write_table(FILE *out, const struct lp_table *table, struct lp_marks *marks)
{
    write_between(out, "#### ", table->title, "\n\n");
    for (size_t j = 0; j < table->column_count; j++) {
        write_between(out, "| ", table->columns[j].name, " ");
        lp_table_find_marks(table, j, marks);
    }
    fputs("|\n", out);
    for (size_t j = 0; j < table->column_count; j++)
        fputs(table->columns[j].numeric ? "|--:" : "|---", out);
    fputs("|\n", out);
    for (size_t i = 0; i < table->row_count; i++) {
        for (size_t j = 0; j < table->column_count; j++) {
            const char *text = table->rows[i].cells[j].text;
            bool bold = table->rows[i].tone == LP_TONE_BAD && text[0] && text[0] != ' ' &&
                        text[strlen(text) - 1] != ' ';
            write_between(out, bold ? "| **" : "| ", text, bold ? "** " : " ");
        }
        fputs("|\n", out);
    }
    fputc('\n', out);
}

static void write_view(FILE *out, const struct lp_view *view, bool details)
{
    fputs("### ", out);
    write_between(out, "", view->label, ": ");
    write_between(out, "", view->title, "\n\n");
    write_between(out, "Target: ", view->target, "\n\n");
    for (size_t i = 0; i < view->finding_count; i++)
        write_between(out, "", view->findings[i].text, "\n\n");
    for (size_t i = 0; i < view->warnings.count; i++)
        write_between(out, "> **Warning:** ", view->warnings.items[i], "\n\n");
    struct lp_marks marks = {0};
    for (size_t i = 0; i < view->table_count; i++)
        if (details || !view->tables[i].detail)
            write_table(out, &view->tables[i], &marks);
    write_between(out, "", marks.at_least ? lp_figure_at_least_legend : NULL, "\n\n");
    write_between(out, "", marks.scarce ? lp_figure_scarce_legend : NULL, "\n\n");
    write_between(out, "", view->method, "\n\n");

    fputs("<details><summary>Origin</summary>\n\n", out);
    for (size_t i = 0; i < view->fact_count; i++) {
        write_between(out, "- ", view->facts[i].name, ": ");
        write_between(out, "", view->facts[i].value, "\n");
    }
    for (size_t i = 0; i < view->listing_count; i++) {
        const struct lp_lines *lines = &view->listings[i].lines;
        write_between(out, "\n", view->listings[i].title, ":\n\n");
        for (size_t j = 0; j < lines->count; j++) /* Indented, since no text can end that. */
            fprintf(out, "    %s\n", lines->items[j]);
    }
    fputs("\n</details>\n", out);
}

static void write_markdown(FILE *out, const struct lp_view *views, size_t count, bool details)
{
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "\n" : "", out);
        write_view(out, &views[i], details);
    }
}

const struct lp_renderer lp_renderer_markdown = {.name = "markdown",
                                                 .ending = "md",
                                                 .omits = {.charts = true, .records = true},
                                                 .write = write_markdown};
