#include "workloads/http/protocols/parser.h"

#include <string.h>
#include <strings.h>

#include "base/memory.h"

enum state {
    FIRST_LINE,
    HEADER,
    BODY,
    BODY_TO_CLOSE,
    CHUNK_SIZE,
    CHUNK,
    CHUNK_END,
    TRAILER
};

/* Of a long line, this much of the end is kept: a request line's version, a last "chunked". */
enum {
    TAIL_SIZE = 24
};

struct slice {
    const char *data;
    size_t size;
};

void lp_http_parser_start(struct lp_http_parser *parser, enum lp_http_kind kind,
                          struct lp_http_listener *listener)
{
    memset(parser, 0, offsetof(struct lp_http_parser, listener));
    parser->kind = (uint8_t)kind;
    parser->listener = listener;
}

bool lp_http_parser_ends_at_close(const struct lp_http_parser *parser)
{
    return parser->state == BODY_TO_CLOSE;
}

uint64_t lp_http_parser_opaque_bytes(const struct lp_http_parser *parser)
{
    if (parser->state == BODY_TO_CLOSE)
        return UINT64_MAX;
    return parser->state == BODY || parser->state == CHUNK ? parser->left : 0;
}

size_t lp_http_parser_gathered_bytes(const struct lp_http_parser *parser)
{
    return parser->listener ? LP_MIN(parser->header_size, parser->listener->buffer_size) : 0;
}

bool lp_http_parser_is_in_body(const struct lp_http_parser *parser)
{
    return parser->state > HEADER;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline struct slice trim(const char *start, const char *end)
{
    while (start < end && (*start == ' ' || *start == '\t'))
        start++;
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return (struct slice){start, (size_t)(end - start)};
}

/* In any case. Give the usual one, which compiles to a comparison with no call. */
static inline bool is_word(struct slice text, const char *word)
{
    return text.size == strlen(word) && (memcmp(text.data, word, strlen(word)) == 0 ||
                                         strncasecmp(text.data, word, text.size) == 0);
}

/* Takes the next item of a comma-separated list; false at its end. */
static inline bool next_item(struct slice *list, struct slice *item)
{
    if (list->size == 0)
        return false;
    const char *end = list->data + list->size;
    const char *comma = memchr(list->data, ',', list->size);
    *item = trim(list->data, comma ? comma : end);
    *list = comma ? trim(comma + 1, end) : (struct slice){0};
    return true;
}

static bool read_version(struct lp_http_parser *parser, const char *text)
{
    parser->is_old = text[7] == '0';
    return memcmp(text, "HTTP/1.", 7) == 0 && is_digit(text[7]);
}

static bool read_status_line(struct lp_http_parser *parser, struct slice line)
{
    const char *text = line.data;
    if (line.size < 12 || !read_version(parser, text) || text[8] != ' ' || text[9] == '0' ||
        !is_digit(text[9]) || !is_digit(text[10]) || !is_digit(text[11]) ||
        (line.size > 12 && text[12] != ' '))
        return false;
    parser->status = (uint16_t)((text[9] - '0') * 100 + (text[10] - '0') * 10 + text[11] - '0');
    return true;
}

static bool starts_method(char c)
{
    return c > ' ' && c <= '~';
}

static bool read_request_line(struct lp_http_parser *parser, struct slice line)
{
    if (line.size < strlen("X / HTTP/1.1") || !starts_method(line.data[0]) ||
        line.data[line.size - 9] != ' ')
        return false;
    parser->is_head = memcmp(line.data, "HEAD ", 5) == 0;
    return read_version(parser, line.data + line.size - 8);
}

/* A length may be repeated, in a list or in another header, but not contradicted. */
static bool read_length(struct lp_http_parser *parser, struct slice list)
{
    if (list.size == 0)
        return false;
    for (struct slice item; next_item(&list, &item);) {
        uint64_t length = 0;
        for (size_t i = 0; i < item.size; i++) {
            if (!is_digit(item.data[i]) || length > UINT64_MAX / 16)
                return false;
            length = length * 10 + (uint64_t)(item.data[i] - '0');
        }
        if (item.size == 0 || (parser->has_length && length != parser->left))
            return false;
        parser->has_length = true;
        parser->left = length;
    }
    return true;
}

static bool read_header(struct lp_http_parser *parser, struct slice line)
{
    const char *colon = memchr(line.data, ':', line.size);
    if (!colon) /* Unless it continues the line before, or its colon was cut out. */
        return line.data[0] == ' ' || line.data[0] == '\t' || line.size >= sizeof parser->line - 1;
    char initial = (char)(line.data[0] | 0x20);
    if (initial != 'c' && initial != 't')
        return colon > line.data;

    /* RFC 9112, section 5.1: space before the colon spoils a request, and is cut from a reply. */
    const struct slice name = trim(line.data, colon);
    if (parser->kind == LP_HTTP_REQUEST && name.data + name.size != colon)
        return false;
    struct slice value = {colon + 1, line.size - (size_t)(colon + 1 - line.data)};
    struct slice item;
    if (is_word(name, "Content-Length"))
        return read_length(parser, value);
    if (is_word(name, "Connection")) {
        while (next_item(&value, &item)) {
            parser->says_close |= is_word(item, "close");
            parser->says_keep_alive |= is_word(item, "keep-alive");
        }
    } else if (is_word(name, "Transfer-Encoding")) {
        parser->encoded = true;
        while (next_item(&value, &item))
            if (item.size > 0)
                parser->chunked = is_word(item, "chunked");
    }
    return true;
}

/* RFC 9112, section 6.3. */
static enum lp_http_progress end_head(struct lp_http_parser *parser)
{
    bool is_request = parser->kind == LP_HTTP_REQUEST;
    if (parser->status == 101) /* No upgrade was asked for. */
        return LP_HTTP_MALFORMED;
    if (!is_request && parser->status < 200) {
        uint32_t head_bytes = parser->head_bytes; /* Interim replies cannot go on for ever. */
        lp_http_parser_start(parser, parser->kind, parser->listener);
        parser->started = true;
        parser->head_bytes = head_bytes;
        return LP_HTTP_MORE;
    }
    parser->keep_alive = !parser->says_close && (!parser->is_old || parser->says_keep_alive);
    if (parser->kind == LP_HTTP_REPLY_TO_HEAD || parser->status == 204 || parser->status == 304)
        return LP_HTTP_DONE;
    if (parser->encoded && (parser->has_length || (is_request && !parser->chunked)))
        return LP_HTTP_MALFORMED;

    parser->head_bytes = 0;
    if (parser->chunked) {
        parser->state = CHUNK_SIZE;
    } else if (parser->has_length || is_request) {
        parser->state = BODY;
        return parser->left == 0 ? LP_HTTP_DONE : LP_HTTP_MORE;
    } else {
        parser->state = BODY_TO_CLOSE;
        parser->keep_alive = false;
    }
    return LP_HTTP_MORE;
}

static bool read_chunk_size(struct lp_http_parser *parser, struct slice line)
{
    uint64_t size = 0;
    size_t digits = 0;
    for (; digits < line.size; digits++) {
        char c = line.data[digits];
        char letter = (char)(c | 0x20);
        if (!is_digit(c) && (letter < 'a' || letter > 'f'))
            break;
        if (size >> 59)
            return false;
        size = size * 16 + (uint64_t)(is_digit(c) ? c - '0' : letter - 'a' + 10);
    }
    const struct slice rest = trim(line.data + digits, line.data + line.size);
    parser->left = size;
    parser->state = size > 0 ? CHUNK : TRAILER;
    parser->head_bytes = 0;
    return digits > 0 && (rest.size == 0 || rest.data[0] == ';');
}

static enum lp_http_progress read_line(struct lp_http_parser *parser, struct slice line)
{
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        line.size--;
    bool valid = true;
    switch (parser->state) {
    case FIRST_LINE:
        if (line.size == 0) /* Some peers follow a body with a spare line end. */
            break;
        parser->state = HEADER;
        valid = parser->kind == LP_HTTP_REQUEST ? read_request_line(parser, line)
                                                : read_status_line(parser, line);
        break;
    case HEADER:
        if (line.size == 0)
            return end_head(parser);
        valid = read_header(parser, line);
        break;
    case CHUNK_SIZE:
        valid = read_chunk_size(parser, line);
        break;
    case CHUNK_END:
        parser->state = CHUNK_SIZE;
        valid = line.size == 0;
        break;
    default:
        if (line.size == 0)
            return LP_HTTP_DONE;
    }
    return valid ? LP_HTTP_MORE : LP_HTTP_MALFORMED;
}

/* Keeps the start of a line and, past the room for it, its last TAIL_SIZE bytes. */
static void keep_line(struct lp_http_parser *parser, const char *data, size_t size)
{
    size_t fits = LP_MIN(size, sizeof parser->line - parser->line_size);
    memcpy(parser->line + parser->line_size, data, fits);
    parser->line_size = (uint8_t)(parser->line_size + fits);

    size_t fresh = LP_MIN(size - fits, TAIL_SIZE);
    char *tail = parser->line + sizeof parser->line - TAIL_SIZE;
    memmove(tail, tail + fresh, TAIL_SIZE - fresh);
    memcpy(tail + TAIL_SIZE - fresh, data + size - fresh, fresh);
}

/* A peer that speaks another protocol may never send the end of a line. */
static bool may_be_http(const struct lp_http_parser *parser)
{
    static const char start[] = "HTTP/1.";
    if (parser->state != FIRST_LINE || parser->line[0] == '\r')
        return true;
    if (parser->kind == LP_HTTP_REQUEST)
        return starts_method(parser->line[0]);
    return memcmp(parser->line, start, LP_MIN(parser->line_size, sizeof start - 1)) == 0;
}

/* The rest of a line that was not wanted is not the start of a header, whatever it looks like. */
static bool is_wanted(const struct lp_http_parser *parser, struct slice piece)
{
    return parser->listener->initials & LP_HTTP_INITIAL(piece.data[0]) && piece.data[0] > ' ' &&
           parser->line_size == 0 && parser->status / 100 != 1;
}

/* Takes the next piece of a wanted header, and tells the listener once it is whole. */
static void report_header(struct lp_http_parser *parser, struct slice line, bool ends)
{
    struct lp_http_listener *listener = parser->listener;
    if (!ends || parser->header_size > 0) {
        size_t used = LP_MIN(parser->header_size, listener->buffer_size);
        memcpy(listener->buffer + used, line.data, LP_MIN(line.size, listener->buffer_size - used));
        line = (struct slice){listener->buffer, parser->header_size + line.size};
        parser->header_size = ends ? 0 : (uint32_t)line.size;
    }
    if (!ends)
        return;

    bool is_cut = line.size > listener->buffer_size;
    const char *end = line.data + LP_MIN(line.size, listener->buffer_size);
    const char *colon = memchr(line.data, ':', (size_t)(end - line.data));
    if (!colon)
        return;
    const struct slice name = trim(line.data, colon);
    const struct slice value = trim(colon + 1, end - (end[-1] == '\r'));
    listener->header(
        listener, &(struct lp_http_header){name.data, value.data, name.size, value.size, is_cut});
}

static enum lp_http_progress take_line(struct lp_http_parser *parser, const char *data,
                                       size_t *size)
{
    const char *newline = memchr(data, '\n', *size);
    struct slice line = {data, newline ? (size_t)(newline - data) : *size};
    *size -= line.size + (newline != NULL);
    if (line.size + (newline != NULL) > LP_HTTP_HEAD_MAX - parser->head_bytes)
        return LP_HTTP_OVERSIZED;
    parser->head_bytes += (uint32_t)line.size + (newline != NULL);
    if (parser->listener && parser->state == HEADER &&
        (parser->header_size > 0 || is_wanted(parser, line)))
        report_header(parser, line, newline != NULL);

    /* A long line is cut the same way whether or not it came whole. */
    if (!newline || parser->line_size > 0 || line.size > sizeof parser->line) {
        keep_line(parser, line.data, line.size);
        if (!newline)
            return may_be_http(parser) ? LP_HTTP_MORE : LP_HTTP_MALFORMED;
        line = (struct slice){parser->line, parser->line_size};
        parser->line_size = 0;
    }
    return read_line(parser, line);
}

static enum lp_http_progress take_body(struct lp_http_parser *parser, const char *data,
                                       size_t *size)
{
    uint64_t taken = *size;
    if (parser->state != BODY_TO_CLOSE) {
        taken = LP_MIN(taken, parser->left);
        parser->left -= taken;
    }
    *size -= taken;
    parser->body_bytes += taken;
    if (parser->listener && parser->listener->body)
        parser->listener->body(parser->listener, data, taken);
    if (parser->state == CHUNK && parser->left == 0)
        parser->state = CHUNK_END;
    return parser->state == BODY && parser->left == 0 ? LP_HTTP_DONE : LP_HTTP_MORE;
}

static enum lp_http_progress parse(struct lp_http_parser *parser, const char *data, size_t *size,
                                   enum state last)
{
    enum lp_http_progress progress = LP_HTTP_MORE;
    size_t whole = *size;
    size_t left = whole; /* A local, so that it can stay in a register. */
    parser->started |= whole > 0;
    while (progress == LP_HTTP_MORE && left > 0 && parser->state <= last)
        progress = lp_http_parser_opaque_bytes(parser) > 0
                       ? take_body(parser, data ? data + (whole - left) : NULL, &left)
                       : take_line(parser, data + (whole - left), &left);
    *size = left;
    return progress;
}

enum lp_http_progress lp_http_parse(struct lp_http_parser *parser, const char *data, size_t *size)
{
    return parse(parser, data, size, TRAILER);
}

static void report_known_headers(struct lp_http_parser *parser, struct slice head)
{
    const char *end = head.data + head.size;
    for (const char *at = head.data, *newline = NULL; at < end; at = newline + 1) {
        newline = memchr(at, '\n', (size_t)(end - at));
        const struct slice line = {at, (size_t)(newline - at)};
        if (at > head.data && is_wanted(parser, line))
            report_header(parser, line, true);
    }
}

enum lp_http_progress lp_http_parse_known(struct lp_http_parser *parser,
                                          struct lp_http_known_head *known, const char *data,
                                          size_t *size)
{
    const size_t state_size = offsetof(struct lp_http_parser, listener);
    size_t whole = *size;
    if (parser->started || whole == 0)
        return lp_http_parse(parser, data, size);
    if (known->size > 0 && known->size <= whole && known->after.kind == parser->kind &&
        memcmp(known->bytes, data, known->size) == 0) {
        memcpy(parser, &known->after, state_size);
        *size -= known->size;
        if (parser->listener && parser->listener->initials)
            report_known_headers(parser, (struct slice){data, known->size});
    } else {
        known->progress = parse(parser, data, size, HEADER);
        bool has_ended = known->progress != LP_HTTP_MORE || parser->state > HEADER;
        /* Not one that follows a spare line end or an interim reply. */
        bool is_valid = (known->progress == LP_HTTP_MORE || known->progress == LP_HTTP_DONE) &&
                        has_ended && data[0] == 'H' && data[strlen("HTTP/1.1 ")] != '1';
        known->size = is_valid && whole - *size <= sizeof known->bytes ? whole - *size : 0;
        memcpy(known->bytes, data, known->size);
        memcpy(&known->after, parser, state_size);
    }
    return known->progress == LP_HTTP_MORE ? lp_http_parse(parser, data + (whole - *size), size)
                                           : known->progress;
}

bool lp_http_next_header(struct lp_slice *lines, struct lp_slice *name, struct lp_slice *value)
{
    const char *end = lines->size ? memchr(lines->data, '\n', lines->size) : NULL;
    const char *colon = end ? memchr(lines->data, ':', (size_t)(end - lines->data)) : NULL;
    if (!colon)
        return false;
    *name = (struct lp_slice){lines->data, (size_t)(colon - lines->data)};
    *value = lp_slice_trim((struct lp_slice){colon + 1, (size_t)(end - colon - 1)});
    *lines = lp_slice_after(*lines, (size_t)(end + 1 - lines->data));
    return true;
}
