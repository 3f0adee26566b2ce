/* For a terminal: the findings, the tables and the warnings, short enough for one screen. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "report/report.h"

#define PROSE_WIDTH 80
#define TABLE_WIDTH 100
#define GAP 2

static size_t width_of(const char *text)
{
    return lp_words_width(text, strlen(text));
}

/* Colour only repeats what the words say. False if none was begun. */
static bool begin_colour(FILE *out, enum lp_tone tone)
{
    static const char *const codes[] = {
        [LP_TONE_GOOD] = "32", [LP_TONE_DOUBT] = "33", [LP_TONE_BAD] = "31"};
    const char *unwanted = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if (!codes[tone] || (unwanted && *unwanted) || !terminal || strcmp(terminal, "dumb") == 0 ||
        fileno(out) < 0 || !isatty(fileno(out)))
        return false;
    fprintf(out, "\033[%sm", codes[tone]);
    return true;
}

static void end_colour(FILE *out, bool begun)
{
    if (begun)
        fputs("\033[0m", out);
}

/* A word and, after a number, its unit: "1.2 ms" is not split over two lines. */
static size_t unbroken_size(const char *text)
{
    static const char *const units[] = {"ns", "us",  "ms",    "s",     "min",
                                        "h",  "B/s", "KiB/s", "MiB/s", "GiB/s"};
    size_t size = strcspn(text, " ");
    if (text[size] == '\0')
        return size;
    const char *next = text + size + 1;
    size_t next_size = strcspn(next, " ,;:.)");
    for (size_t i = 0; i < LP_COUNT(units); i++)
        if (strlen(units[i]) == next_size && strncmp(next, units[i], next_size) == 0)
            return size + 1 + strcspn(next, " ");
    return size;
}

/* Lines after the first are indented, so that each paragraph's start stands out. The colour turns
 * to that of bad news at `bad`, which may be NULL. */
static void write_paragraph(FILE *out, const char *lead, const char *text, enum lp_tone tone,
                            const char *bad)
{
    bool coloured = begin_colour(out, tone);
    fputs(lead, out);
    size_t column = width_of(lead);
    for (bool first = true; *text; first = false) {
        size_t size = unbroken_size(text);
        size_t width = lp_words_width(text, size);
        if (!first) {
            bool fits = column + 1 + width <= PROSE_WIDTH;
            fputs(fits ? " " : "\n  ", out);
            column = fits ? column + 1 : 2;
        }
        if (text == bad)
            coloured |= begin_colour(out, LP_TONE_BAD);
        fwrite(text, 1, size, out);
        column += width;
        text += size + strspn(text + size, " ");
    }
    fputc('\n', out);
    end_colour(out, coloured);
}

static void write_wrapped(FILE *out, const char *lead, const char *text)
{
    write_paragraph(out, lead, text, LP_TONE_PLAIN, NULL);
}

/* A table that wraps cannot be read. */
static size_t table_width(FILE *out)
{
    struct winsize terminal = {0};
    int fd = fileno(out);
    return fd >= 0 && ioctl(fd, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0 ? terminal.ws_col
                                                                                   : TABLE_WIDTH;
}

/* A new array, with 0 for each column that is left out. */
static size_t *column_widths(const struct lp_table *table, size_t room)
{
    size_t *widths = lp_alloc_array(table->column_count, sizeof *widths);
    size_t total = 0;
    for (size_t j = 0; j < table->column_count; j++) {
        widths[j] = LP_MAX(width_of(table->columns[j].name), 1);
        for (size_t i = 0; i < table->row_count; i++)
            widths[j] = LP_MAX(widths[j], width_of(table->rows[i].cells[j].text));
        total += widths[j] + GAP;
    }
    for (size_t j = table->column_count; j-- > 0 && total > room + GAP;) {
        if (table->columns[j].optional) {
            total -= widths[j] + GAP;
            widths[j] = 0;
        }
    }
    return widths;
}

/* Where it does not fit beside the other columns, prose goes below them. */
static bool has_long_prose(const struct lp_table *table, const size_t *widths, size_t room)
{
    size_t total = 0;
    for (size_t j = 0; j < table->column_count; j++)
        total += widths[j] + GAP;
    return table->columns[table->column_count - 1].prose && total > room + GAP;
}

/* With no cells, the headings. */
static void write_line(FILE *out, const struct lp_table *table, const size_t *widths,
                       const struct lp_cell *cells)
{
    size_t owed = 0; /* Spaces are held back until text follows them. */
    for (size_t j = 0; j < table->column_count; j++) {
        if (widths[j] == 0)
            continue;
        const char *text = cells ? cells[j].text : table->columns[j].name;
        size_t spare = widths[j] - width_of(text);
        size_t before = table->columns[j].numeric ? spare : 0;
        owed += before;
        if (*text) {
            fprintf(out, "%*s%s", (int)owed, "", text);
            owed = 0;
        }
        owed += spare - before + GAP;
    }
    fputc('\n', out);
}

static void write_table(FILE *out, const struct lp_table *table, struct lp_marks *marks)
{
    LP_AUTO(lp_freep) size_t *widths = column_widths(table, table_width(out));
    const size_t last = table->column_count - 1;
    const bool below = has_long_prose(table, widths, table_width(out));
    if (below)
        widths[last] = 0;
    fputc('\n', out);
    if (table->title)
        fprintf(out, "%s\n", table->title);
    write_line(out, table, widths, NULL);
    for (size_t i = 0; i < table->row_count; i++) {
        bool coloured = begin_colour(out, table->rows[i].tone);
        write_line(out, table, widths, table->rows[i].cells);
        if (below && *table->rows[i].cells[last].text)
            write_wrapped(out, "  ", table->rows[i].cells[last].text);
        end_colour(out, coloured);
    }
    for (size_t j = 0; j < table->column_count; j++)
        if (widths[j] > 0)
            lp_table_find_marks(table, j, marks);
}

static void write_footnote(FILE *out, const struct lp_view *view, struct lp_marks marks)
{
    if (view->method || marks.at_least || marks.scarce)
        fputc('\n', out);
    if (marks.at_least)
        write_wrapped(out, "", lp_figure_at_least_legend);
    if (marks.scarce)
        write_wrapped(out, "", lp_figure_scarce_legend);
    if (view->method)
        write_wrapped(out, "", view->method);
}

static void write_view(FILE *out, const struct lp_view *view, bool details)
{
    for (size_t i = 0; i < view->finding_count; i++) {
        const struct lp_finding *finding = &view->findings[i];
        write_paragraph(out, "", finding->text, finding->tone,
                        finding->bad_from ? finding->text + finding->bad_from : NULL);
    }
    if (view->target)
        write_wrapped(out, "Target: ", view->target);

    struct lp_marks marks = {0};
    for (size_t i = 0; i < view->table_count; i++)
        if (details || !view->tables[i].detail)
            write_table(out, &view->tables[i], &marks);
    write_footnote(out, view, marks);
    for (size_t i = 0; i < view->warnings.count; i++)
        write_wrapped(out, "warning: ", view->warnings.items[i]);
}

static void write_text(FILE *out, const struct lp_view *views, size_t count, bool details)
{
    for (size_t i = 0; i < count; i++) {
        if (count > 1)
            fprintf(out, "%s== %s: %s ==\n", i ? "\n" : "", views[i].label, views[i].title);
        write_view(out, &views[i], details);
    }
}

const struct lp_renderer lp_renderer_text = {
    .name = "text", .omits = {.charts = true, .records = true}, .write = write_text};
