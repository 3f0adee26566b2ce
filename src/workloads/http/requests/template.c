#include "workloads/http/requests/template.h"

#include "text/number.h"
#include "workloads/http/requests/data.h"

enum {
    NAME_BYTES_MAX = 200,
    UUID_BYTES = 36
};

enum escape {
    ESCAPE_NOTHING,
    ESCAPE_COMPONENT,
    ESCAPE_URL,
    ESCAPE_HEADER,
    ESCAPE_JSON,
    ESCAPE_XML,
};

/* A value, and the constant text before it. */
struct lp_template_piece {
    size_t constants_end;
    enum lp_template_kind kind;
    enum escape escape;
    uint32_t index, column;
    int64_t low;
    uint64_t span;
};

static const char upper_hex[] = "0123456789ABCDEF";
static const char lower_hex[] = "0123456789abcdef";

static inline bool is_unreserved(unsigned char c)
{
    return (unsigned)((c | 0x20) - 'a') < 26 || lp_is_digit((char)c) || c == '-' || c == '.' ||
           c == '_' || c == '~';
}

static inline bool is_plain(unsigned char c, enum escape escape)
{
    switch (escape) {
    case ESCAPE_COMPONENT:
        return is_unreserved(c);
    case ESCAPE_URL:
        return c > ' ' && c < 0x7f && c != '#';
    case ESCAPE_HEADER:
        return (c >= ' ' && c != 0x7f) || c == '\t';
    case ESCAPE_JSON:
        return c >= ' ' && c != '"' && c != '\\';
    case ESCAPE_XML:
        return c != '<' && c != '>' && c != '&' && c != '"' && c != '\'';
    case ESCAPE_NOTHING:
        break;
    }
    return true;
}

static char *write_escaped(char *at, unsigned char c, enum escape escape)
{
    if (escape == ESCAPE_JSON && c >= ' ') {
        *at++ = '\\';
        *at++ = (char)c;
        return at;
    }
    at = stpcpy(at, escape == ESCAPE_JSON ? "\\u00" : escape == ESCAPE_XML ? "&#x" : "%");
    *at++ = upper_hex[c >> 4];
    *at++ = upper_hex[c & 15];
    if (escape == ESCAPE_XML)
        *at++ = ';';
    return at;
}

static void add_escaped(struct lp_buffer *out, struct lp_slice value, enum escape escape)
{
    for (size_t at = 0; at < value.size; at++) {
        size_t start = at;
        while (at < value.size && is_plain((unsigned char)value.data[at], escape))
            at++;
        lp_buffer_add(out, (struct lp_slice){value.data + start, at - start});
        if (at == value.size)
            break;
        char *end = lp_buffer_room(out, strlen("\\u0000"));
        out->size += (size_t)(write_escaped(end, (unsigned char)value.data[at], escape) - end);
    }
}

void lp_template_escape_component(struct lp_slice value, struct lp_buffer *out)
{
    add_escaped(out, value, ESCAPE_COMPONENT);
}

void lp_template_escape_url(struct lp_slice value, struct lp_buffer *out)
{
    add_escaped(out, value, ESCAPE_URL);
}

/* Version 4 of RFC 9562. */
static void add_uuid(struct lp_buffer *out, const uint64_t random[2])
{
    const uint64_t halves[] = {(random[0] & ~UINT64_C(0xf000)) | 0x4000,
                               random[1] >> 2 | UINT64_C(1) << 63};
    char *at = lp_buffer_room(out, UUID_BYTES);
#pragma GCC unroll 32
    for (int digit = 0; digit < 32; digit++) {
        if (digit == 8 || digit == 12 || digit == 16 || digit == 20)
            *at++ = '-';
        *at++ = lower_hex[halves[digit / 16] >> (60 - 4 * (digit % 16)) & 15];
    }
    out->size += UUID_BYTES;
}

static void add_random(struct lp_buffer *out, const struct lp_template_piece *piece,
                       struct lp_random *random)
{
    uint64_t value = (uint64_t)piece->low + lp_random_below(random, piece->span);
    if ((int64_t)value < 0) {
        lp_buffer_add_byte(out, '-');
        value = -value;
    }
    lp_buffer_add_decimal(out, value);
}

static void add_value(struct lp_buffer *out, const struct lp_template_piece *piece,
                      const struct lp_template_values *values)
{
    switch (piece->kind) {
    case LP_TEMPLATE_COLUMN:
        add_escaped(out, lp_data_field(values->rows[piece->index], piece->column), piece->escape);
        break;
    case LP_TEMPLATE_SAVED:
        add_escaped(out, lp_buffer_slice(&values->saved[piece->index]), piece->escape);
        break;
    case LP_TEMPLATE_SHARED:
        add_escaped(out, lp_buffer_slice(&values->shared[piece->index]), piece->escape);
        break;
    case LP_TEMPLATE_NUMBER:
        lp_buffer_add_decimal(out, values->number);
        break;
    case LP_TEMPLATE_SESSION:
        lp_buffer_add_decimal(out, values->session);
        break;
    case LP_TEMPLATE_UUID:
        add_uuid(out, values->uuid);
        break;
    case LP_TEMPLATE_RANDOM:
        add_random(out, piece, values->random);
        break;
    case LP_TEMPLATE_CONSTANT:
        break;
    }
}

struct lp_slice lp_template_fill(const struct lp_template *template,
                                 const struct lp_template_values *values, struct lp_buffer *scratch)
{
    struct lp_slice constants = lp_buffer_slice(&template->constants);
    if (template->piece_count == 0)
        return constants;
    scratch->size = 0;
    size_t taken = 0;
    for (size_t i = 0; i < template->piece_count; i++) {
        const struct lp_template_piece *piece = &template->pieces[i];
        lp_buffer_add(scratch,
                      (struct lp_slice){constants.data + taken, piece->constants_end - taken});
        taken = piece->constants_end;
        add_value(scratch, piece, values);
    }
    lp_buffer_add(scratch, lp_slice_after(constants, taken));
    return lp_buffer_slice(scratch);
}

void lp_template_done(struct lp_template *template)
{
    lp_buffer_done(&template->constants);
    free(template->pieces);
    *template = (struct lp_template){0};
}

void lp_template_add_constant(struct lp_template *template, struct lp_slice text)
{
    lp_buffer_add(&template->constants, text);
}

struct compiler {
    struct lp_template *template;
    enum lp_template_syntax syntax;
    struct lp_template_scope *scope;
    bool in_string, after_backslash; /* Of JSON. */
    struct lp_error *err;
};

/* Even a raw value must not be able to end the line that it is in. */
static enum escape choose_escape(const struct compiler *compiler, bool is_raw)
{
    switch (compiler->syntax) {
    case LP_TEMPLATE_URL:
        return is_raw ? ESCAPE_URL : ESCAPE_COMPONENT;
    case LP_TEMPLATE_HEADER:
        return ESCAPE_HEADER;
    case LP_TEMPLATE_FORM:
        return is_raw ? ESCAPE_NOTHING : ESCAPE_COMPONENT;
    case LP_TEMPLATE_JSON:
        return is_raw || !compiler->in_string ? ESCAPE_NOTHING : ESCAPE_JSON;
    case LP_TEMPLATE_XML:
        return is_raw ? ESCAPE_NOTHING : ESCAPE_XML;
    case LP_TEMPLATE_TEXT:
        break;
    }
    return ESCAPE_NOTHING;
}

static struct lp_slice between(const char *start, const char *end)
{
    return lp_slice_trim((struct lp_slice){start, (size_t)(end - start)});
}

static int read_random(struct lp_slice call, struct lp_template_piece *piece, struct lp_error *err)
{
    const char *last = call.data + call.size - 1;
    const char *comma = memchr(call.data, ',', call.size);
    int64_t high = 0;
    int64_t span = 0;
    if (*last != ')' || !comma ||
        !lp_number_parse_integer(between(call.data + strlen("random("), comma), &piece->low) ||
        !lp_number_parse_integer(between(comma + 1, last), &high) || high < piece->low ||
        __builtin_sub_overflow(high, piece->low, &span))
        return lp_error_invalid(err, "expected two whole numbers, the lower first, as in "
                                     "{{random(1, 100)}}");
    piece->kind = LP_TEMPLATE_RANDOM;
    piece->span = (uint64_t)span + 1;
    return 0;
}

static bool could_be_name(struct lp_slice name)
{
    for (size_t i = 0; i < name.size; i++)
        if ((unsigned char)name.data[i] < ' ' || strchr("\"'{}:=", name.data[i]))
            return false;
    return name.size > 0;
}

static int add_name(struct compiler *compiler, struct lp_slice name)
{
    const char *bar = memchr(name.data, '|', name.size);
    if (bar && !lp_slice_is(between(bar + 1, name.data + name.size), "raw"))
        return lp_error_invalid(compiler->err, "only \"raw\" may follow the | in a template");
    name = between(name.data, bar ? bar : name.data + name.size);

    struct lp_template *template = compiler->template;
    struct lp_template_piece piece = {.constants_end = template->constants.size,
                                      .escape = choose_escape(compiler, bar != NULL)};
    int rc = 0;
    if (lp_slice_starts(name, "random(")) {
        rc = read_random(name, &piece, compiler->err);
    } else {
        LP_AUTO(lp_freep) char *text = lp_strndup(name.data, name.size);
        struct lp_template_name found = {0};
        rc = compiler->scope->find(compiler->scope, text, &found, compiler->err);
        if (rc == 0 && found.kind == LP_TEMPLATE_CONSTANT) {
            add_escaped(&template->constants, found.constant, piece.escape);
            return 0;
        }
        piece.kind = found.kind;
        piece.index = found.index;
        piece.column = found.column;
    }
    if (rc < 0)
        return rc;
    template->uses |= 1U << piece.kind;
    if (piece.kind == LP_TEMPLATE_COLUMN)
        template->data_files |= 1U << piece.index;
    *LP_APPEND(template->pieces, template->piece_count) = piece;
    return 0;
}

static int add_byte(struct compiler *compiler, char c)
{
    if (compiler->syntax == LP_TEMPLATE_URL && ((unsigned char)c <= ' ' || c == 0x7f))
        return lp_error_invalid(compiler->err,
                                "a URL holds no space or control character; write %%%02X",
                                (unsigned char)c);
    compiler->in_string ^= c == '"' && !compiler->after_backslash;
    compiler->after_backslash = c == '\\' && !compiler->after_backslash;
    lp_buffer_add_byte(&compiler->template->constants, c);
    return 0;
}

/* Takes a name, two braces or one byte from the start of the text. */
static int add_next(struct compiler *compiler, struct lp_slice *text)
{
    if (lp_slice_starts(*text, "{{{{")) {
        *text = lp_slice_after(*text, 4);
        lp_buffer_add_text(&compiler->template->constants, "{{");
        return 0;
    }
    if (!lp_slice_starts(*text, "{{") || lp_slice_starts(*text, "{{{")) {
        *text = lp_slice_after(*text, 1);
        return add_byte(compiler, text->data[-1]);
    }
    const char *start = text->data + 2;
    const char *end = memmem(start, LP_MIN(text->size - 2, NAME_BYTES_MAX), "}}", 2);
    if (!end || !could_be_name(between(start, end)))
        return lp_error_invalid(compiler->err, "expected a name and }} after {{; for the two "
                                               "braces themselves, write {{{{");
    *text = lp_slice_after(*text, (size_t)(end + 2 - text->data));
    return add_name(compiler, between(start, end));
}

int lp_template_add(struct lp_template *template, struct lp_slice text,
                    enum lp_template_syntax syntax, struct lp_template_scope *scope,
                    struct lp_error *err)
{
    const struct lp_template before = *template;
    struct compiler compiler = {.template = template, .syntax = syntax, .scope = scope, .err = err};
    int rc = 0;
    while (rc == 0 && text.size > 0 && !(syntax == LP_TEMPLATE_URL && *text.data == '#'))
        rc = add_next(&compiler, &text);
    if (rc < 0) {
        template->uses = before.uses;
        template->data_files = before.data_files;
        template->constants.size = before.constants.size;
        template->piece_count = before.piece_count;
    }
    return rc;
}
