#include "workloads/http/requests/excerpt.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/sanitize.h"
#include "plan/secrets.h"

enum {
    SHOWN_BYTES = 200,
    /* Anything shorter would be found in ordinary words. */
    SECRET_BYTES_MIN = 4,
    /* A word this long that has a digit is taken for a token. */
    TOKEN_BYTES_MIN = 16,
    SEARCHED_BYTES_MAX = 64 * 1024
};

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || (unsigned char)c >= 0x80;
}

/* Whether the word is in the text as a whole, and is not there the name of a field. */
static bool is_value_in(struct lp_slice text, struct lp_slice word)
{
    const char *end = text.data + LP_MIN(text.size, SEARCHED_BYTES_MAX);
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), word.data, word.size));
         at++) {
        struct lp_slice after = {at + word.size, (size_t)(end - at) - word.size};
        bool is_whole = (at == text.data || !is_in_word(at[-1])) &&
                        (after.size == 0 || !is_in_word(*after.data));
        bool is_name = lp_slice_starts(after, "\":") || lp_slice_starts(after, ": ") ||
                       (after.size > 1 && *after.data == '=' && !strchr("=\r;", after.data[1]));
        if (is_whole && !is_name)
            return true;
    }
    return false;
}

static bool is_secret(const struct lp_http_request *request, struct lp_slice word)
{
    bool has_digit = false;
    for (size_t i = 0; i < word.size; i++)
        has_digit |= lp_is_digit(word.data[i]);
    if (has_digit && word.size >= TOKEN_BYTES_MIN)
        return true;
    const char *query = memchr(request->path.data, '?', request->path.size);
    struct lp_slice values = lp_slice_after(
        request->path, query ? (size_t)(query - request->path.data) : request->path.size);
    return word.size >= SECRET_BYTES_MIN &&
           (is_value_in(values, word) || is_value_in(request->headers, word) ||
            is_value_in(request->body, word));
}

static void mark_secrets(const struct lp_http_request *request, struct lp_slice text,
                         const struct lp_slice *secrets, size_t secret_count, bool *hidden)
{
    for (const struct lp_slice *secret = secrets; secret_count > 0; secret_count--, secret++)
        for (size_t at = 0; secret->size >= SECRET_BYTES_MIN && at + secret->size <= text.size;
             at++)
            if (memcmp(text.data + at, secret->data, secret->size) == 0)
                memset(hidden + at, true, secret->size);
    for (size_t at = 0; at < text.size; at++) {
        size_t start = at;
        while (at < text.size && is_in_word(text.data[at]))
            at++;
        if (is_secret(request, (struct lp_slice){text.data + start, at - start}))
            memset(hidden + start, true, at - start);
    }
}

char *lp_http_excerpt(const struct lp_http_request *request, uint16_t status, struct lp_slice body,
                      const struct lp_slice *secrets, size_t secret_count)
{
    bool is_cut = body.size >= LP_HTTP_EXCERPT_SOURCE_BYTES;
    body = lp_slice_trim(body);
    LP_AUTO(lp_freep)
    char *start = lp_strndup(body.data, LP_MIN(body.size, LP_HTTP_EXCERPT_SOURCE_BYTES));
    LP_AUTO(lp_freep) char *known_hidden = lp_secrets_hide_text(start);
    struct lp_slice text = lp_slice_of(known_hidden);
    LP_AUTO(lp_freep) bool *hidden = lp_alloc_array(text.size, sizeof *hidden);
    mark_secrets(request, text, secrets, secret_count, hidden);
    if (is_cut) /* A secret that was cut in two has not been recognised. */
        text.size -= text.size / 4;

    LP_AUTO(lp_buffer_done) struct lp_buffer line = {0};
    lp_buffer_add_decimal(&line, status);
    lp_buffer_add_text(&line, text.size > 0 ? " " : "");
    size_t at = 0;
    for (; at < text.size && line.size < SHOWN_BYTES + ((text.data[at] & 0xc0) == 0x80 ? 3 : 0);
         at++) {
        if (hidden[at])
            lp_buffer_add_text(&line, at > 0 && hidden[at - 1] ? "" : LP_SECRET_MASK);
        else if (!lp_is_space(text.data[at]))
            lp_buffer_add_byte(&line, text.data[at]);
        else if (line.data[line.size - 1] != ' ')
            lp_buffer_add_byte(&line, ' ');
    }
    lp_buffer_add_text(&line, at < text.size || is_cut ? "..." : "");
    return lp_sanitize_line(lp_buffer_terminate(&line).data);
}
