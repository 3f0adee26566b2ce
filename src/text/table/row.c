#include "text/table/row.h"

#include <stdlib.h>

#include "base/memory.h"
#include "text/limits.h"
#include "text/scan.h"

#define QUOTE_OF(number) #number
#define TEXT_OF(macro) QUOTE_OF(macro)

void lp_csv_row_done(struct lp_csv_row *row)
{
    free(row->fields);
    free(row->scratch);
    *row = (struct lp_csv_row){0};
}

static inline void add(struct lp_csv_row *row, struct lp_slice field)
{
    if (row->count == row->capacity) {
        row->capacity = 2 * row->capacity + 16;
        row->fields = lp_resize(row->fields, row->capacity, sizeof *row->fields);
    }
    row->fields[row->count++] = field;
}

void lp_csv_row_add(struct lp_csv_row *row, struct lp_slice field)
{
    add(row, field);
}

size_t lp_csv_row_width(const struct lp_csv_row *row)
{
    size_t width = row->count;
    while (width > 0 && row->fields[width - 1].size == 0)
        width--;
    return width;
}

/* The closing quote, or else a zero byte. */
static const char *find_closing(struct lp_csv_row *row, const char *at, bool *doubled)
{
    for (;; at++) {
        at = lp_scan_line_for(at, '"');
        if (*at == '\n') {
            row->lines++;
        } else if (*at == '"' && at[1] == '"') {
            *doubled = true;
            at++;
        } else {
            return at;
        }
    }
}

static void undouble_quotes(struct lp_csv_row *row)
{
    char *out = row->scratch = lp_resize(row->scratch, row->size, 1);
    for (size_t i = 0; i < row->count; i++) {
        struct lp_slice field = row->fields[i];
        char *start = out;
        for (size_t at = 0; at < field.size; at++) {
            *out++ = field.data[at];
            at += at + 1 < field.size && field.data[at] == '"' && field.data[at + 1] == '"';
        }
        row->fields[i] = (struct lp_slice){start, (size_t)(out - start)};
    }
}

static inline const char *pass_spaces(const char *at)
{
    while (*at == ' ')
        at++;
    return at;
}

/* Text pasted from a page also brings no-break spaces. */
static struct lp_slice trim(struct lp_slice field)
{
    const size_t size = strlen(LP_NO_BREAK_SPACE);
    for (;;) {
        field = lp_slice_trim(field);
        if (lp_slice_starts(field, LP_NO_BREAK_SPACE))
            field = lp_slice_after(field, size);
        else if (field.size >= size &&
                 lp_slice_is(lp_slice_after(field, field.size - size), LP_NO_BREAK_SPACE))
            field.size -= size;
        else
            return field;
    }
}

static inline void add_trimmed(struct lp_csv_row *row, const char *start, const char *end)
{
    struct lp_slice field = {start, (size_t)(end - start)};
    bool bare = start == end || ((signed char)*start > ' ' && (signed char)end[-1] > ' ');
    add(row, bare ? field : trim(field));
}

static enum lp_csv_row_status why_unclosed(bool stopped_early, bool ended)
{
    return stopped_early ? LP_CSV_ZERO_BYTE : ended ? LP_CSV_OPEN_QUOTE : LP_CSV_UNFINISHED;
}

enum lp_csv_row_status lp_csv_row_split(struct lp_csv_row *row, struct lp_slice text, bool ended,
                                        char separator)
{
    const char *at = text.data, *end = text.data + text.size;
    bool doubled = false;
    row->count = 0;
    row->lines = 0;
    for (;; at++) {
        const char *start = pass_spaces(at);
        if (*start == '"') {
            at = find_closing(row, start + 1, &doubled);
            if (*at != '"')
                return why_unclosed(at < end, ended);
            add_trimmed(row, start + 1, at);
            at = pass_spaces(at + 1);
        } else {
            at = lp_scan_line_for(start, separator);
            add_trimmed(row, start, at);
        }
        if (*at != separator)
            break;
        if (row->count == LP_LIMIT_COLUMNS)
            return LP_CSV_TOO_WIDE;
    }
    if (*at != '\n' && at < end)
        return *at ? LP_CSV_AFTER_QUOTE : LP_CSV_ZERO_BYTE;
    if (at == end && !ended)
        return LP_CSV_UNFINISHED;
    row->lines += at < end;
    row->size = (size_t)(at - text.data) + (at < end);
    row->in_scratch = doubled;
    if (doubled)
        undouble_quotes(row);
    return LP_CSV_WHOLE;
}

const char *lp_csv_row_describe(enum lp_csv_row_status status)
{
    switch (status) {
    case LP_CSV_OPEN_QUOTE:
        return "a quote in this row is never closed; is the file cut short?";
    case LP_CSV_AFTER_QUOTE:
        return "text follows a closing quote in this row; write a quote inside a field as two";
    case LP_CSV_ZERO_BYTE:
        return "this row has a zero byte, so the file is damaged or is not text";
    default:
        return "this row has more fields than the limit, " TEXT_OF(LP_LIMIT_COLUMNS);
    }
}
