#include "text/table/header.h"

#include "text/limits.h"
#include "text/table/row.h"

static const char separators[] = ",;\t|";

/* The next byte that counts in a name, in lower case; 0 at the end. */
static unsigned next_folded(struct lp_slice text, size_t *at)
{
    while (*at < text.size) {
        const unsigned char *c = (const unsigned char *)text.data + (*at)++;
        if (*c == 0xc2 && *at < text.size && c[1] == 0xa0) { /* A no-break space. */
            (*at)++;
        } else if (*c > ' ' && *c != '_' && *c != '-' && *c != '#') {
            bool accented_capital = *at > 1 && c[-1] == 0xc3 && *c <= 0x9e;
            return (*c >= 'A' && *c <= 'Z') || accented_capital ? *c | 0x20U : *c;
        }
    }
    return 0;
}

bool lp_header_is(struct lp_slice header, struct lp_slice name)
{
    for (size_t in_header = 0, in_name = 0, count = 0;; count++) {
        unsigned c = next_folded(header, &in_header);
        if (c != next_folded(name, &in_name))
            return false;
        if (c == 0)
            return count > 0 || (name.size > 0 && lp_slice_equal(header, name));
    }
}

uint32_t lp_header_fingerprint(struct lp_slice header)
{
    uint32_t sum = 0;
    size_t at = 0;
    for (unsigned c; (c = next_folded(header, &at)) != 0;)
        sum = 31 * sum + c;
    return sum;
}

struct lp_slice lp_header_split(struct lp_slice header, struct lp_slice *out_unit)
{
    const char *end = header.data + header.size, *open = NULL;
    if (header.size > 0 && (end[-1] == ')' || end[-1] == ']'))
        open = memrchr(header.data, end[-1] == ')' ? '(' : '[', header.size);
    *out_unit = lp_slice_of("");
    if (!open)
        return header;
    *out_unit = lp_slice_trim((struct lp_slice){open + 1, (size_t)(end - open - 2)});
    return (struct lp_slice){header.data, (size_t)(open - header.data)};
}

bool lp_header_next_name(const char **names, struct lp_slice *out)
{
    if (!*names || !**names)
        return false;
    *out = (struct lp_slice){*names, strcspn(*names, "|")};
    *names += out->size + ((*names)[out->size] == '|');
    return true;
}

bool lp_header_matches(struct lp_slice header, const char *names)
{
    struct lp_slice unit, bare = lp_header_split(header, &unit);
    for (struct lp_slice name; lp_header_next_name(&names, &name);)
        if (lp_header_is(header, name) || (bare.size < header.size && lp_header_is(bare, name)))
            return true;
    return false;
}

struct candidate {
    struct lp_header_location place;
    size_t width;
    bool like_next; /* It has several fields, and as many as the row below. */
};

static bool is_better(const struct candidate *a, const struct candidate *b)
{
    if (a->place.matches != b->place.matches)
        return a->place.matches > b->place.matches;
    if ((a->width > 1) != (b->width > 1) || b->width == 0)
        return a->width > b->width;
    if (a->like_next != b->like_next &&
        (a->place.matches == 0 || a->place.offset == b->place.offset))
        return a->like_next;
    return a->place.offset == b->place.offset && a->width > b->width;
}

static struct candidate judge(const struct lp_stream *stream, struct lp_header_location place,
                              const char *names, struct lp_csv_row *row)
{
    struct candidate candidate = {.place = place};
    struct lp_slice text = lp_slice_after(lp_stream_peek(stream), place.offset);
    if (lp_csv_row_split(row, text, stream->ended, place.separator) != LP_CSV_WHOLE)
        return candidate;
    candidate.width = lp_csv_row_width(row);
    for (size_t i = 0; i < candidate.width; i++)
        candidate.place.matches += lp_header_matches(row->fields[i], names);
    size_t count = row->count;
    text = lp_slice_after(text, row->size);
    candidate.like_next =
        candidate.width > 1 &&
        lp_csv_row_split(row, text, stream->ended, place.separator) == LP_CSV_WHOLE &&
        row->count == count;
    return candidate;
}

struct lp_header_location lp_header_locate(const struct lp_stream *stream, const char *names)
{
    LP_AUTO(lp_csv_row_done) struct lp_csv_row row = {0};
    struct lp_slice head = lp_stream_peek(stream);
    struct candidate best = {0};
    struct lp_header_location place = {0};
    for (; place.lines_above <= LP_LIMIT_TITLE_LINES; place.lines_above++) {
        for (const char *separator = separators; *separator; separator++) {
            place.separator = *separator;
            struct candidate candidate = judge(stream, place, names, &row);
            if (is_better(&candidate, &best))
                best = candidate;
        }
        const char *end = memchr(head.data + place.offset, '\n', head.size - place.offset);
        if (!end)
            break;
        place.offset = (size_t)(end + 1 - head.data);
    }
    return best.place;
}
